"""Results go to standard output, and everything else to standard error."""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def tell(message: str, style: str = "") -> None:
    Console(stderr=True).print(Text(message, style), soft_wrap=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    """Numbers are set to the right, and users' text is never read as markup."""
    rows = list(rows)
    numeric = [not any(isinstance(row[i], str) for row in rows) for i in range(len(headers))]
    columns = [
        Column(h, justify="right" if n else "left", overflow="fold")
        for h, n in zip(headers, numeric, strict=True)
    ]
    table = Table(
        *columns,
        title=Text(title, "bold") if title else None,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for row in rows:
        table.add_row(
            *(
                Text("–" if v is None else f"{v:.3f}" if isinstance(v, float) else str(v))
                for v in row
            )
        )
    Console().print(table)
