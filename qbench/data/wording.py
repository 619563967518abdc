"""Phrases that the data layer's messages share."""

from collections.abc import Iterable

MOST_LISTED = 12


def listing(items: Iterable[object]) -> str:
    shown = [repr(item) for item in items]
    rest = f" and {len(shown) - MOST_LISTED:,} more" if len(shown) > MOST_LISTED else ""
    return ", ".join(shown[:MOST_LISTED]) + rest


def describe_shape(shape: tuple[int, ...]) -> str:
    """The size of one sample: '4 features' or '28×28 pixels'."""
    if len(shape) == 1:
        return f"{shape[0]:,} features"
    channels = f" in {shape[2]} channels" if len(shape) == 3 else ""
    return f"{shape[0]}×{shape[1]} pixels{channels}"
