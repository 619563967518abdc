"""Column names: matching them as people type them, and what they say about a column."""

import re
from collections.abc import Iterable, Sequence

from qbench.data.wording import listing
from qbench.errors import QbenchError

LABEL_NAMES = ("label", "labels", "class", "target", "class label", "class name")
LIKELY_LABEL_NAMES = ("species", "variety", "category", "diagnosis", "outcome", "y")


def words(name: str) -> list[str]:
    """'SampleID', 'sample_id' and ' Sample id' all give ['sample', 'id']."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def is_one_of(name: str, usual_names: Sequence[str]) -> bool:
    return " ".join(words(name)) in usual_names


def distinct_names(names: Iterable[object]) -> list[str]:
    """Names without padding. A blank one is called after its place, and a repeat gets its place."""
    distinct: dict[str, None] = {}
    for place, given in enumerate(names, start=1):
        name = " ".join(str(given).split()) or f"unnamed {place}"
        while name in distinct:
            name = f"{name} ({place})"
        distinct[name] = None
    return list(distinct)


def find_columns(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """Each wanted column's real name. Case, spaces and punctuation count only where they must."""
    exact = set(names)
    return [name if name in exact else _find_alike(name, names) for name in wanted]


def _find_alike(wanted: str, names: Sequence[str]) -> str:
    alike = [name for name in names if "".join(words(name)) == "".join(words(wanted))]
    if len(alike) > 1:
        raise QbenchError(f"The column {wanted!r} could be any of {listing(alike)}.")
    if not alike:
        raise QbenchError(f"There is no column {wanted!r}. The columns are {listing(names)}.")
    return alike[0]
