"""Which columns of a frame are features. Text, IDs and copies of the label are not."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from qbench.data.arrays import LARGEST_VALUE, as_labels
from qbench.data.cells import DecimalMark
from qbench.data.columns import read_numbers
from qbench.data.names import distinct_names, find_columns, is_one_of, words
from qbench.data.wording import listing
from qbench.errors import QbenchError
from qbench.limits import require_within_limit

ID_NAMES = ("index", "idx", "row", "rowid", "rownames", "row names", "level 0", "#", "no", "nr")
ID_WORDS = ("id", "identifier", "uid")
NUMBERING_WORDS = {"number", "no", "nr", "num", "#", "code", "key", "serial", "index", "record"}
NUMBERING_WORDS |= {"sample", "subject", "patient", "participant", "case", "customer", "specimen"}
FEWEST_ROWS_TO_JUDGE = 10


@dataclass(frozen=True, eq=False)
class Features:
    values: np.ndarray  # [N, F], with NaN in the gaps.
    columns: tuple[str, ...]
    notes: tuple[str, ...]


def with_distinct_names(frame: pd.DataFrame) -> pd.DataFrame:
    require_within_limit("rows", len(frame))
    return frame.set_axis(distinct_names(frame.columns), axis="columns")


def select_features(
    frame: pd.DataFrame,
    labels: np.ndarray | pd.Series,
    keep: Collection[str] = (),
    decimal: DecimalMark | None = None,
) -> Features:
    """Every column that measures something, and notes that name the others."""
    classes = pd.factorize(labels)[0]
    chosen: dict[str, np.ndarray] = {}
    left_out = defaultdict(list)
    for place, (name, column) in enumerate(frame.items()):
        if name in keep:
            chosen[name] = _required_numbers(column, decimal)
        elif is_named_as_id(name) and column.dtype.kind != "f":
            left_out["IDs or row numbers"].append(name)
        elif (values := read_numbers(column, decimal)) is None:
            left_out["text"].append(name)
        elif content := _other_content(name, values, classes, is_first=place == 0):
            left_out[content].append(name)
        else:
            chosen[name] = values
    notes = [f"Left out columns that hold {what}: {listing(left_out[what])}." for what in left_out]
    if not chosen:
        raise QbenchError(" ".join(["No column holds a numeric feature.", *notes]))
    notes += _possible_id_note(frame.columns[0], chosen, keep)
    return Features(np.column_stack(list(chosen.values())), tuple(chosen), tuple(notes))


def read_features(
    frame: pd.DataFrame, columns: Sequence[str], decimal: DecimalMark | None = None
) -> np.ndarray:
    """The named columns, in that order, with NaN in the gaps."""
    names = find_columns(columns, list(frame.columns))
    return np.column_stack([_required_numbers(frame[name], decimal) for name in names])


def require_complete(
    values: np.ndarray, rows: pd.Index, columns: Sequence[str], remedy: str = "remove those rows"
) -> None:
    gaps = ~(np.abs(values) <= LARGEST_VALUE)
    if gaps.any():
        row, column = np.unravel_index(gaps.argmax(), gaps.shape)
        value = values[row, column]
        fault = "the value is missing (NaN)" if np.isnan(value) else f"{value} is too large"
        raise QbenchError(
            f"Row {rows[row]}, column {columns[column]!r}: {fault}. Rows with such a gap: "
            f"{gaps.any(axis=1).sum():,} of {len(gaps):,}. Fill them in, or {remedy}."
        )


def features_beside_labels(frame: pd.DataFrame, y: Any) -> Features:
    """The features of a frame whose labels come separately."""
    frame, labels = with_distinct_names(frame), as_labels(y, "y")
    if isinstance(y, pd.Series) and _is_reordered(y.index, frame.index):
        raise QbenchError("x and y have their rows in different orders. Pass y.loc[x.index].")
    features = select_features(frame, labels)
    require_complete(features.values, frame.index, features.columns)
    return features


def named_features(frame: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """New rows for features that are already chosen. With no names, every column is one."""
    frame = with_distinct_names(frame)
    if frame.empty:
        raise QbenchError("The data frame is empty.")
    columns = columns or list(frame.columns)
    values = read_features(frame, columns)
    require_complete(values, frame.index, columns)
    return values


def is_named_as_id(name: str) -> bool:
    parts = words(name) or [""]
    return is_one_of(name, ID_NAMES) or parts[0] in ID_WORDS or parts[-1] in ID_WORDS


def _required_numbers(column: pd.Series, decimal: DecimalMark | None) -> np.ndarray:
    values = read_numbers(column, decimal)
    if values is None:
        raise QbenchError(f"Column {column.name!r} holds text, so it cannot be a feature.")
    return values


def _other_content(name: str, values: np.ndarray, classes: np.ndarray, is_first: bool) -> str:
    """What a numeric column holds, if that is not a feature."""
    present = values[~np.isnan(values)]
    if len(present) == 0:
        return "nothing"
    if not _is_whole(present):
        return ""
    if is_named_as_id(name) or _numbers_the_rows(name, present, is_first):
        return "IDs or row numbers"
    is_copy = len(values) >= FEWEST_ROWS_TO_JUDGE and np.array_equal(
        pd.factorize(values)[0], classes
    )
    return "a copy of the label" if is_copy else ""


def _numbers_the_rows(name: str, values: np.ndarray, is_first: bool) -> bool:
    parts = words(name) or [""]
    if parts[0] == "unnamed" and (is_first or parts[1:2] == ["0"]):  # As pandas saves an index.
        return True
    distinct = len(pd.unique(values))
    if parts[-1] in NUMBERING_WORDS and distinct >= 0.9 * len(values):
        return True
    if distinct < len(values) or distinct < FEWEST_ROWS_TO_JUDGE:
        return False
    steps = np.diff(values)
    return bool(np.ptp(values) == distinct - 1 or (steps > 0).all() or (steps < 0).all())


def _possible_id_note(
    first: str, chosen: dict[str, np.ndarray], keep: Collection[str]
) -> list[str]:
    values = chosen.get(first)
    if values is None or first in keep or len(values) < FEWEST_ROWS_TO_JUDGE:
        return []
    if not _is_whole(values) or len(pd.unique(values)) < len(values):
        return []
    return [
        f"Column {first!r} is a feature, though it has a different whole number in every row. "
        f"If it is an ID, leave it out (drop={first})."
    ]


def _is_whole(values: np.ndarray) -> bool:
    return bool((values == values.round()).all())


def _is_reordered(index: pd.Index, other: pd.Index) -> bool:
    return len(index) == len(other) and not index.equals(other) and index.isin(other).all()
