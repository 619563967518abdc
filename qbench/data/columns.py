"""Reading one column of a frame as numbers or as labels."""

from collections import Counter, defaultdict
from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd

from qbench.data.cells import DecimalMark, Number, evident_marks, is_missing, parse_number
from qbench.data.wording import listing
from qbench.errors import QbenchError

LetterCase = Literal["ignore", "keep"]

# Narrower than a feature's gaps, because 'None' and 'Na' can be classes.
MISSING_LABELS = {"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"}
LONGEST_CODE = 2


def distinct_cells(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's index into the column's distinct cells, as text, so that each is read once."""
    codes, values = pd.factorize(column)
    texts = [" ".join(str(value).split()) for value in values.tolist()]
    return np.where(codes < 0, len(texts), codes), [*texts, ""]


def holds_plain_numbers(column: pd.Series) -> bool:
    return column.dtype.kind in "iufb"


def read_numbers(column: pd.Series, decimal: DecimalMark | None) -> np.ndarray | None:
    """The column's numbers, with NaN in its gaps, or None if it holds mostly text."""
    if holds_plain_numbers(column):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    if decimal != "comma" and isinstance(column.dtype, pd.StringDtype):
        with suppress(ValueError):  # Often only a header or a total, now removed, made it text.
            return column.to_numpy(dtype=np.float64, na_value=np.nan)
    return _read_cell_by_cell(column, decimal)


def _read_cell_by_cell(column: pd.Series, decimal: DecimalMark | None) -> np.ndarray | None:
    codes, texts = distinct_cells(column)
    numbers = [parse_number(text) for text in texts]
    is_number = np.array([number is not None for number in numbers])[codes]
    is_text = ~is_number & ~np.array([is_missing(text) for text in texts])[codes]
    if is_text.sum() > is_number.sum():
        return None
    _refuse(column, is_text, f"is not a number. {_remedy(column)}")
    _require_one_unit(column, codes, numbers, is_number)
    if len(marks := evident_marks(numbers)) == 1:
        decimal = marks.pop()
    values = np.array([number and number.value(decimal) for number in numbers], dtype=float)[codes]
    _refuse(
        column,
        is_number & np.isnan(values),
        "could have a decimal mark or a thousands mark. Add decimal=point or decimal=comma",
    )
    return values


def read_labels(column: pd.Series, case: LetterCase | None) -> tuple[pd.Series, list[str]]:
    """The column's labels, with NA in its gaps, and notes on the spellings that were merged."""
    if holds_plain_numbers(column):
        return column, []
    codes, texts = distinct_cells(column)
    gaps = MISSING_LABELS if "+" in texts else MISSING_LABELS | {"-"}
    counts: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(codes, minlength=len(texts)), strict=True):
        if text not in gaps:
            counts[text] += count
    merged = {} if case == "keep" else _usual_spellings(counts, case, str(column.name))
    labels = pd.Series([None if text in gaps else merged.get(text, text) for text in texts])
    numbers = pd.to_numeric(labels, errors="coerce")
    labels = numbers if np.isfinite(numbers).sum() == labels.count() else labels
    notes = [f"Labels that differ only in letter case were merged: {listing(merged)}."]
    return labels.take(codes).set_axis(column.index), notes if merged else []


def _usual_spellings(counts: Counter[str], case: LetterCase | None, name: str) -> dict[str, str]:
    """Maps 'Setosa' to the commoner 'setosa'. Short codes such as 'Aa' and 'aa' may differ."""
    groups = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        groups[text.casefold()].append(text)
    for folded, spellings in groups.items():
        if len(spellings) > 1 and len(folded) <= LONGEST_CODE and folded != "no" and case is None:
            raise QbenchError(
                f"The labels {listing(spellings)} in column {name!r} differ only in letter case. "
                "Add case=ignore if they are one class, or case=keep if they are not."
            )
    return {other: usual for usual, *others in groups.values() for other in others}


def _require_one_unit(
    column: pd.Series, codes: np.ndarray, numbers: list[Number | None], is_number: np.ndarray
) -> None:
    """Scaling cancels a unit that a whole column shares, but not one that varies."""
    units = [number.unit if number else None for number in numbers]
    unit_codes = pd.factorize(pd.Series(units))[0][codes]
    usual = np.bincount(unit_codes[is_number], minlength=1).argmax()
    problem = f"is not in the unit of the other rows. {_remedy(column)}"
    _refuse(column, is_number & (unit_codes != usual), problem)


def _refuse(column: pd.Series, faulty: np.ndarray, problem: str) -> None:
    if faulty.any():
        first = faulty.argmax()
        cell = (
            f"Row {column.index[first]}, column {column.name!r}: {str(column.iloc[first])[:80]!r}"
        )
        raise QbenchError(f"{cell} {problem}.")


def _remedy(column: pd.Series) -> str:
    return f"Correct it, or leave the column out (drop={column.name})"
