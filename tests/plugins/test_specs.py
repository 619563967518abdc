from functools import partial
from pathlib import Path
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import PositiveInt

from qbench import QbenchError
from qbench.registry.catalog import Catalog
from qbench.registry.choice import Entry
from qbench.registry.specs import Spec, parse_spec, split_list

words = st.text("abcXYZ019-_é", min_size=1, max_size=8)
specs = st.builds(Spec, words, st.dictionaries(words, words, max_size=3))


def typed(
    n_features,
    count: PositiveInt = 1,
    rate: float = 0.5,
    flag: bool = False,
    kind: Literal["a", "b"] = "a",
    order: Literal[1, 2] = 1,
    limit: int | None = None,
): ...


def untyped(n_features, count=1, flag=False, word="a", anything=None): ...


def quoted(n_features, count: "PositiveInt" = 1, odd: "Missing" = 1) -> "Missing": ...  # noqa: F821


def options(factory, text):
    return Entry("encoder", "e", factory, "a test").choose(parse_spec(f"e:{text}").options).options


@given(specs)
def test_a_spec_survives_printing(spec):
    assert parse_spec(str(spec)) == spec
    assert parse_spec(f" {spec} ".replace(":", " : ").replace("=", " = ")) == spec


@given(st.text(":=, ~a.\0é", max_size=12) | st.text())
def test_any_text_is_parsed_or_refused(text):
    assert all(item and item in text for item in split_list(text))
    try:
        spec = parse_spec(text)
    except QbenchError as error:
        assert repr(text) in str(error)
    else:
        assert parse_spec(str(spec)) == spec


@given(st.lists(specs, max_size=12), st.sampled_from([",", " , ", ",,"]))
def test_a_list_splits_into_its_specs(items, comma):
    assert split_list(comma.join(map(str, items))) == list(map(str, items))


def test_an_existing_path_is_taken_whole():
    Path("a,b:c=d.py").touch()
    assert parse_spec("a,b:c=d.py:k=v") == Spec("a,b:c=d.py", {"k": "v"})
    assert split_list("angle,a,b:c=d.py:k=v,hybrid") == ["angle", "a,b:c=d.py:k=v", "hybrid"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "no name"), (":a=1", "no name"), ("e:a", "key=value"), ("e:a=1:a=2", "twice")],
)
def test_a_bad_spec_names_its_cause(text, cause):
    with pytest.raises(QbenchError, match=cause):
        parse_spec(text)


@given(st.integers(1), st.floats(allow_nan=False, allow_infinity=False), st.booleans())
def test_options_arrive_as_their_types(count, rate, flag):
    found = options(typed, f"count={count}:rate={rate}:flag={flag}:order=2:limit=None")
    assert found == {"count": count, "rate": rate, "flag": flag, "order": 2, "limit": None}
    assert list(map(type, found.values()))[:3] == [int, float, bool]


def test_options_without_annotations_follow_their_defaults():
    found = options(untyped, "count=1.5:flag=no:word=7:anything=3")
    assert found == {"count": 1.5, "flag": False, "word": "7", "anything": 3}


@pytest.mark.parametrize(
    ("factory", "text"),
    [
        *((typed, text) for text in ("count=0", "count=1.5", "rate=nan", "rate=inf", "rate=1+1")),
        *((typed, text) for text in ("flag=2", "kind=c", "order=3", "count=none")),
        (untyped, "count=many"),
        (untyped, "count=nan"),
        (quoted, "count=0"),
        (partial(quoted, odd=2), "count=0"),
    ],
)
def test_a_bad_value_is_named(factory, text):
    with pytest.raises(QbenchError) as caught:
        options(factory, text)
    assert f"Bad option {text} of encoder 'e'" in str(caught.value)


def test_unknown_and_missing_options_are_named():
    with pytest.raises(QbenchError, match=r"Did you mean 'count'\? Valid: .*pca"):
        options(typed, "cont=1")
    with pytest.raises(QbenchError, match="needs the option 'depth'"):
        options(lambda n_features, depth: None, "pca=2")


def test_a_factory_keeps_an_option_that_preprocessing_also_has():
    entry = Entry("encoder", "e", lambda n_features, scale=1.0: None, "a test")
    choice = entry.choose({"scale": "2", "pca": "3"})
    assert (choice.options, choice.preprocessing) == ({"scale": 2}, {"pca": 3})


def test_an_unknown_name_lists_the_valid_ones():
    with pytest.raises(QbenchError, match=r"Did you mean 'angle'\? Valid: amplitude, angle"):
        Catalog().choose("encoder", "angel")
