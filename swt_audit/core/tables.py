"""Renders tables of statistics for a terminal, and as JSON, CSV or Markdown."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rich import table as rich
from rich.console import Console
from rich.text import Text

from swt_audit.core.estimates import Estimate
from swt_audit.core.text import percent, printable

Cell = str | bool | int | float | Estimate | None
Row = Mapping[str, Cell]

_HEADINGS = {
    "fail_to_any": "F→x",
    "fail_to_pass": "F→P",
    "pass_to_pass": "P→P",
    "mcnemar_p": "McNemar's p",
    "holm_p": "Holm's p",
    "fisher_p": "Fisher's p",
    "kendall_tau": "Kendall's tau",
    "kendall_p": "Its p",
    "pearson_r": "Pearson's r",
    "pass_at_k": "Pass@k",
    "k": "k",
}
_WIDTH_OF_A_FILE = 200


def shown(cell: Cell) -> str:
    match cell:
        case Estimate(value=value, low=low, high=high) if value is not None:
            assert low is not None and high is not None
            rows = "" if cell.count is None else f"{cell.count}/{cell.n} "
            return f"{rows}{percent(value)} ({100 * low:.1f} to {100 * high:.1f})"
        case None | Estimate():
            return "-"
        case bool():
            return "yes" if cell else "no"
        case float():
            return f"{cell:.3g}"
    return printable(str(cell))


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    rows: Sequence[Row]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    @property
    def lines(self) -> list[list[str]]:
        """The cells as text: the headings, then each row."""
        headings = [_HEADINGS.get(c, c.replace("_", " ").capitalize()) for c in self.columns]
        return [headings, *([shown(row.get(c)) for c in self.columns] for row in self.rows)]

    def json_rows(self) -> list[dict[str, Any]]:
        return [
            {name: vars(cell) if isinstance(cell, Estimate) else cell for name, cell in row.items()}
            for row in self.rows
        ]


@dataclass(frozen=True)
class Figures:
    """The tables and notes of one report."""

    tables: Sequence[Table]
    notes: Sequence[str] = ()

    @property
    def _filled(self) -> list[Table]:
        return [table for table in self.tables if table.rows]

    def print(self, console: Console) -> None:
        if not console.is_terminal:
            console.width = _WIDTH_OF_A_FILE
        for table in self._filled:
            headings, *rows = table.lines
            columns = (rich.Column(Text(heading), overflow="fold") for heading in headings)
            grid = rich.Table(*columns, box=None, pad_edge=False)
            for row in rows:
                grid.add_row(*map(Text, row))
            console.print(Text(f"\n{printable(table.title)}", "bold"))
            console.print(grid, soft_wrap=False)
        console.print("".join(f"\n{printable(note)}" for note in self.notes))

    def to_json(self) -> dict[str, Any]:
        tables = {table.name: table.json_rows() for table in self._filled}
        titles = {table.name: table.title for table in self._filled}
        return {"tables": tables, "titles": titles, "notes": list(self.notes)}

    def json_lines(self) -> Iterator[dict[str, Any]]:
        yield from ({"table": t.name} | row for t in self.tables for row in t.json_rows())
        yield from ({"table": "notes", "note": note} for note in self.notes)

    def as_csv(self) -> str:
        """Returns one sheet, with the columns of all tables."""
        rows = [dict(_flattened(row)) for row in self.json_lines()]
        text = io.StringIO()
        writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
        return text.getvalue()

    def as_markdown(self) -> str:
        parts = []
        for table in self._filled:
            headings, *rows = ([escaped(cell) for cell in line] for line in table.lines)
            lines = (f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))
            parts += [f"## {escaped(table.title)}", "\n".join(lines)]
        parts += (f"- {escaped(printable(note))}" for note in self.notes)
        return "\n\n".join(parts) + "\n"


def _flattened(row: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, cell in row.items():
        if isinstance(cell, dict):
            yield from ((f"{name}_{key}".removesuffix("_value"), cell[key]) for key in cell)
        elif isinstance(cell, str):
            is_formula = cell.lstrip().startswith(("=", "+", "-", "@"))  # a spreadsheet runs it
            yield name, f"'{printable(cell)}" if is_formula else printable(cell)
        else:
            yield name, cell


def escaped(text: str) -> str:
    """Escapes text for Markdown, and keeps GitHub from linking `@name` or `#12` in it."""
    plain = re.sub(r"[\\`*_\[\]<>|&~$]|:(?=//)|^(#|[+-](?= ))", r"\\\g<0>", text)
    plain = re.sub(r"^(\d+)(?=[.)] )", r"\1\\", plain)
    return re.sub(r"(?<!\w)[@#](?=\w)", "\\g<0>\u200b", plain)


def cells(estimate: Estimate) -> list[str]:
    """Formats an estimate as three cells: count, percentage and interval."""
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return ["0", "", ""]
    rows = str(estimate.n) if estimate.count is None else f"{estimate.count}/{estimate.n}"
    return [rows, percent(estimate.value), f"{percent(estimate.low)} to {percent(estimate.high)}"]
