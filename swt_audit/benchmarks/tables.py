"""Reads and writes CSV and TSV files of tasks, predictions or verdicts."""

import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swt_audit.benchmarks import sizes
from swt_audit.benchmarks.cells import DamagedCell, parse_cell
from swt_audit.core.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv")

_SPELLINGS = {"instance_id": "instance[ _-]?id|responses_create_params"}
_HEADER_WITHIN = 100_000  # characters
_CELL_LIMITS = (32_767, 50_000)  # Excel's and Google Sheets'
_FORMULA_ERRORS = ("#NAME?", "#ERROR!", "#VALUE!")
_ID_COLUMNS = ("fail_to_pass", "pass_to_pass")
_WHOLE_ID = re.compile(r"[^\s\[]+(\[.*\])?|\w+ \([\w.]+\)")


@dataclass(frozen=True)
class Layout:
    """The delimiter, headings and byte order mark with which a table is written."""

    delimiter: str
    headings: Mapping[str, str]  # by column name
    has_bom: bool

    @property
    def suffix(self) -> str:
        return ".tsv" if self.delimiter == "\t" else ".csv"


class TableRow(dict[str, Any]):
    """A row that remembers its table's layout, so that it can be written back alike."""

    def __init__(self, cells: Mapping[str, Any], layout: Layout) -> None:
        super().__init__(cells)
        self.layout = layout


def _column_name(heading: str, position: int) -> str:
    name = re.sub(r"[\s-]+", "_", heading.strip())
    if name in ("FAIL_TO_PASS", "PASS_TO_PASS"):
        return name
    if name.lower() == "instanceid":
        return "instance_id"
    return name.lower() or f"Unnamed: {position}"  # pandas' index has no heading


def _restore_line_ends(text: str) -> str:
    """Undoes a conversion of the whole file's line ends, which also changes those in its cells."""
    if "\n" not in text:
        return text.replace("\r", "\n")
    return text.replace("\r\n", "\n") if text.count("\n") == text.count("\r\n") else text


def find_header(text: str, key: str) -> re.Match[str] | None:
    """Finds the first line that names the column. A title, or Excel's `sep=;`, may be above it."""
    column = rf"""["']?(?:{_SPELLINGS.get(key, key)})["']?"""
    header = re.compile(rf"(?im)^(?:[^\r\n]*?([,;\t|]) *+| *+){column} *+(?:([,;\t|])|\r?$)")
    return header.search(text, 0, _HEADER_WITHIN)


def _split(text: str, path: Path, key: str) -> tuple[str, list[tuple[int, list[str]]]]:
    """Returns the delimiter, and the line number and cells of each row from the header on."""
    header = find_header(text, key)
    if not header:
        raise InputError(f"{path}: no header with the column {key}")
    delimiter = header[1] or header[2] or ","
    above, table = text.count("\n", 0, header.start()), text[header.start() :]
    is_spaced = f"{delimiter} " in table[: table.find("\n")]
    reader = csv.reader(
        io.StringIO(table, newline=""), delimiter=delimiter, skipinitialspace=is_spaced, strict=True
    )
    rows, line = [], above + 1
    usual_limit = csv.field_size_limit(min(sizes.LARGEST_FILE, 2**31 - 1))
    try:
        for cells in reader:
            rows.append((line, cells))
            line = above + reader.line_num + 1
    except csv.Error as error:
        fault = "a quoted cell is not closed, or has a quotation mark that is not doubled"
        raise InputError(f"{path}, line {line}: not valid CSV ({fault})") from error
    finally:
        csv.field_size_limit(usual_limit)
    return delimiter, rows


def _headings(cells: list[str], place: str) -> dict[str, str]:
    names = [_column_name(heading, position) for position, heading in enumerate(cells)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{place}: the header has the column {name} twice")
    return dict(zip(names, cells, strict=True))


def _utf16_length(cell: str) -> int:
    """Returns the length as spreadsheets count it, in UTF-16 units."""
    return len(cell.encode("utf-16-le")) // 2


def _split_id(cell: str) -> str | None:
    """Returns an id of an unquoted list that may have been split at a comma inside it."""
    with contextlib.suppress(ValueError):
        if isinstance(ids := parse_cell(cell), list) and len(ids) > 1:
            return next((one for one in map(str, ids) if not _WHOLE_ID.fullmatch(one)), None)
    return None


class _DamageDetector:
    """Marks the cells that a spreadsheet or DuckDB has damaged, judging by the whole table."""

    def __init__(self, rows: list[dict[str, str]]) -> None:
        # A file with a longer cell has not been through that spreadsheet.
        longest = max((len(cell) for row in rows for cell in row.values()), default=0)
        self._limit = next((n for n in _CELL_LIMITS if n / 2 <= longest <= n), None)
        # Older versions of DuckDB quote no item of a list, not even one with a comma.
        lists = (row[name] for row in rows for name in row if name.lower() in _ID_COLUMNS)
        self._quotes_ids = any(re.match(r"""\s*\[\s*['"]""", cell) for cell in lists)

    def value(self, column: str, cell: str) -> str | None:
        if cell in _FORMULA_ERRORS:
            return DamagedCell.of(
                cell, f"is {cell}, since a spreadsheet took its text for a formula"
            )
        if self._limit and self._limit in (len(cell), _utf16_length(cell)):
            return DamagedCell.of(cell, "was cut short at a spreadsheet's limit for a cell")
        if column.lower() in _ID_COLUMNS and not self._quotes_ids and (one := _split_id(cell)):
            return DamagedCell.of(cell, f"has no quotes to show where {one!r} ends")
        # CSV cannot tell a missing value from empty text. A task may have no test patch.
        return cell if cell or column == "test_patch" else None


def _is_note(cells: list[str]) -> bool:
    """Whether the row is only some words in its first cell, such as "Exported on Monday"."""
    return len(cells[0].split()) > 1 and not any(map(str.strip, cells[1:]))


def read_table(text: str, path: Path, key: str, *, has_bom: bool) -> list[tuple[str, TableRow]]:
    """Returns each row's place in the file and its cells, which all stay text."""
    if not text.strip():
        return []
    text = _restore_line_ends(text)
    delimiter, ((header_line, header), *rows) = _split(text, path, key)
    layout = Layout(delimiter, _headings(header, f"{path}, line {header_line}"), has_bom)
    columns = list(layout.headings)
    placed = []
    for line, cells in rows:
        place = f"{path}, line {line}"
        is_header = [cell.removeprefix("\ufeff") for cell in cells] == header  # of a joined file
        is_fence = len(cells) == 1 and cells[0].strip() == "```"  # pasted from Markdown
        if is_header or is_fence or not any(map(str.strip, cells)):
            continue
        counts = f"{len(cells)} cells, and the header has {len(columns)}"
        if any(map(str.strip, cells[len(columns) :])):
            raise InputError(
                f"{place}: {counts}; put quotes around a cell with {delimiter!r} in it"
            )
        if len(cells) < len(columns) and line == rows[-1][0] and not text.endswith("\n"):
            raise InputError(f"{place}: {counts}; the file is cut off")
        if len(columns) > 1 and _is_note(cells):
            raise InputError(f"{place}: has only {cells[0][:60]!r}; remove it, or fill in its row")
        padded = cells + [""] * (len(columns) - len(cells))
        placed.append((place, dict(zip(columns, padded, strict=False))))
    reader = _DamageDetector([row for _, row in placed])
    return [
        (place, TableRow({name: reader.value(name, cell) for name, cell in row.items()}, layout))
        for place, row in placed
    ]


def layout_of(rows: Iterable[object]) -> Layout | None:
    """Returns the layout of the table that the rows came from, if they came from one."""
    return next((row.layout for row in rows if isinstance(row, TableRow)), None)


def as_table(rows: Sequence[Mapping[str, Any]], layout: Layout | None = None) -> str:
    """Returns the rows as CSV or TSV, by default in their own layout. New columns come last."""
    layout = layout or layout_of(rows) or Layout(",", {"instance_id": "instance_id"}, False)
    headings = dict(layout.headings)
    headings |= {column: column for row in rows for column in row if column not in headings}
    table = io.StringIO(newline="")
    if layout.has_bom:
        table.write("\ufeff")
    writer = csv.writer(table, delimiter=layout.delimiter)
    writer.writerow(headings.values())
    writer.writerows([row.get(column) for column in headings] for row in rows)
    return table.getvalue()
