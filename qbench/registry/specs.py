"""The `name:key=value:key=value` syntax, shared by the command line, TOML and Python."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches

from qbench.errors import QbenchError


@dataclass(frozen=True)
class Spec:
    name: str
    options: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return ":".join([self.name, *(f"{key}={value}" for key, value in self.options.items())])


def parse_spec(text: str) -> Spec:
    """Split a spec into its name and options. The longest existing path is taken as the name."""
    pieces = text.split(":")
    length = next((n for n in range(len(pieces), 0, -1) if exists(":".join(pieces[:n]))), 1)
    name = ":".join(pieces[:length])
    name = name if exists(name) else name.strip()
    if not name:
        raise QbenchError(f"The spec {text!r} has no name. Write name:key=value.")
    options: dict[str, str] = {}
    for piece in pieces[length:]:
        key, _, value = (part.strip() for part in piece.partition("="))
        if not key or not value:
            raise QbenchError(f"In {text!r}, {piece!r} is not an option. Write key=value.")
        if key in options:
            raise QbenchError(f"In {text!r}, the option {key!r} is given twice.")
        options[key] = value
    return Spec(name, options)


def split_list(text: str) -> list[str]:
    """Split at commas, other than those inside an existing path."""
    pieces = text.split(",")
    items = []
    while pieces:
        joined = (",".join(pieces[:n]) for n in range(min(len(pieces), 8), 1, -1))
        item = next((run for run in joined if _comma_is_in_path(run)), pieces[0])
        items.append(item.strip())
        pieces = pieces[item.count(",") + 1 :]
    return [item for item in items if item]


def _comma_is_in_path(text: str) -> bool:
    pieces = text.split(":")
    paths = (":".join(pieces[:n]) for n in range(len(pieces), 0, -1))
    return any(exists(path) for path in paths if len(path) > text.rindex(","))


def exists(path: str) -> bool:
    # Unlike Path.exists, this is false for text that is too long to be a path.
    return "\0" not in path and os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111


def unknown(what: str, name: str, valid: Iterable[str]) -> QbenchError:
    """The error for a name that is not among the valid ones."""
    names = sorted(valid)
    guess = "".join(f" Did you mean {n!r}?" for n in get_close_matches(name.lower(), names, 1))
    choices = f"Valid: {', '.join(names)}." if names else "There are none."
    return QbenchError(f"Unknown {what} {name!r}.{guess} {choices}")
