"""Reads records from JSON, JSON Lines, CSV (plain or compressed), Parquet and saved datasets."""

import gzip
import json
import re
import reprlib
import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from swt_audit.benchmarks import sizes
from swt_audit.benchmarks.cells import Number, json_constant
from swt_audit.benchmarks.syntax import json_fault
from swt_audit.benchmarks.tables import TABLE_SUFFIXES, find_header, read_table
from swt_audit.core.errors import InputError, TooNew

COMPRESSED = r"(?:\.gz|\.zst)?"  # a regex for the suffix of a compressed file

_JSON_START = re.compile(r"\s*[\[{]")
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")

_Row = TypeVar("_Row")
# These replace pydantic's messages that name Python's types or our classes.
_PLAIN_MESSAGES = {
    "model_type": "Input should be an object",
    "tuple_type": "Input should be a valid list",
    "extra_forbidden": "no such key is known; check its spelling, or remove it",
}
# These also show the value. No field that may hold a password has such an error.
_WANTED = {
    "bool_parsing": "true or false",
    "int_parsing": "a whole number",
    "float_parsing": "a number",
    "finite_number": "a finite number",
    "date_from_datetime_parsing": "a date as YYYY-MM-DD",
    "date_from_datetime_inexact": "a date as YYYY-MM-DD",
}


@dataclass(frozen=True)
class Record:
    place: str  # for messages, such as "tasks.jsonl, line 3"
    value: Any


class KeyedRow(dict[str, Any]):
    """A row of a JSON object that is keyed by id. The key is its id, unless it has its own."""

    def __init__(self, key: str, cells: Mapping[str, Any]) -> None:
        super().__init__({"instance_id": key, **cells})
        self.key = key
        self._columns = list(cells)

    def stored(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """Returns this row or an edited copy as the file would have it under the key."""
        in_order = {name: row[name] for name in self._columns if name in row}
        return in_order | {name: cell for name, cell in row.items() if name != "instance_id"}


class LineRow(dict[str, Any]):
    """A row of JSON Lines in a file called .json, as `datasets` writes it."""


def as_json(value: Any) -> str:
    """Returns JSON text in which each `Number` is spelled as it was read."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)}: {as_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_json, value)) + "]"
    return value if isinstance(value, Number) else json.dumps(value, default=str)


def explain(error: ValidationError) -> str:
    """Returns the first validation error as one line for the user."""
    first = error.errors()[0]
    field = ".".join(map(str, first["loc"]))
    if first["type"] == "missing":
        return f"{field} is missing"
    is_null = first["input"] is None and first["type"].endswith("_type")
    if field and (is_null or first["type"] == "string_too_short"):
        return f"{field} is empty"
    fault = _PLAIN_MESSAGES.get(first["type"], first["msg"].removeprefix("Value error, "))
    if wanted := _WANTED.get(first["type"], first.get("ctx", {}).get("expected")):
        given = first["input"]
        shown = given if isinstance(given, Number) else reprlib.repr(given)
        fault = f"Input should be {wanted}, and not {shown}"
    return f"{field}: {fault}".removeprefix(": ")


def data_suffix(path: Path) -> str:
    """Returns the suffix that names the file's format, in lower case: .json for A.JSON.gz."""
    return Path(re.sub(f"{COMPRESSED}$", "", path.name.lower())).suffix


def _opened(path: Path) -> IO[bytes] | gzip.GzipFile:
    if path.suffix.lower() == ".zst":
        import pyarrow

        return cast(IO[bytes], pyarrow.input_stream(path, compression="zstd"))
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _decoded(path: Path, errors: str = "strict") -> str:
    try:
        data, size = bytearray(), path.stat().st_size
        with _opened(path) as file:
            while max(size, len(data)) <= sizes.LARGEST_FILE:
                if not (part := file.read(1 << 20)):
                    return data.decode("utf-8", errors)
                data += part
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    raise InputError(f"{path}: over the limit of {sizes.LARGEST_FILE:,} bytes; split it")


def read_text(path: Path, errors: str = "strict") -> str:
    return _decoded(path, errors).removeprefix("\ufeff")


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` for `json` that raises KeyError on a repeated key."""
    if len(found := dict(pairs)) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return found


def _json_values(text: str, path: Path) -> list[Record]:
    """Returns each JSON value in the text: one for a .json file, many for JSON Lines."""
    decoder = json.JSONDecoder(
        parse_float=Number, parse_constant=json_constant, object_pairs_hook=unique_keys
    )
    values: list[Record] = []
    start = end = 0
    line = 1
    while True:
        previous, start = start, json.decoder.WHITESPACE.match(text, end).end()  # type: ignore[attr-defined]
        if start == len(text):
            return values
        line += text.count("\n", previous, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # A record of JSON Lines that was cut short is only noticed on the next line.
            at = line if data_suffix(path) == ".jsonl" else error.lineno
            raise InputError(f"{path}, line {at}: not valid JSON ({json_fault(error)})") from error
        except KeyError as error:
            raise InputError(f"{path}, line {line}: an object has the key {error} twice") from error
        except (RecursionError, ValueError) as error:
            raise InputError(f"{path}, line {line}: too deeply nested or too large") from error
        values.append(Record(f"{path}, line {line}", value))


def read_document(path: Path) -> Any:
    values = _json_values(read_text(path), path)
    if len(values) != 1:
        raise InputError(f"{path}: expected one JSON document, found {len(values)}")
    return values[0].value


def numbered(source: object, rows: list[Any]) -> list[Record]:
    return [Record(f"{source}, row {number}", row) for number, row in enumerate(rows, 1)]


def _is_keyed_by_id(value: Any) -> bool:
    if not isinstance(value, dict) or "responses_create_params" in value:  # a row of NeMo Gym
        return False
    return all(isinstance(row, dict) for row in value.values())


def _read_json(text: str, path: Path, key: str) -> list[Record]:
    values = _json_values(text, path)
    whole = values[0].value if len(values) == 1 else None
    if isinstance(whole, dict) and isinstance(whole.get(key), dict | list):
        raise InputError(
            f"{path}: has an entry for each column, and needs one for each row; "
            'in pandas, save it with orient="records"'
        )
    if isinstance(whole, list):
        return numbered(path, whole)
    if not all(_is_keyed_by_id(one.value) for one in values):
        if data_suffix(path) == ".json" and all(isinstance(one.value, dict) for one in values):
            return [Record(one.place, LineRow(one.value)) for one in values]
        return values
    # A file has several such objects if the official reports of several tasks were concatenated.
    return [
        Record(f"{path if len(values) == 1 else one.place}, key {name}", KeyedRow(name, row))
        for one in values
        for name, row in one.value.items()
    ]


def _read_text_file(path: Path, key: str) -> list[Record]:
    whole = _decoded(path)
    text = whole.removeprefix("\ufeff")
    has_table_suffix = data_suffix(path) in TABLE_SUFFIXES
    # A pipe has no suffix, and Excel names its tab-separated files .txt.
    if has_table_suffix or (not _JSON_START.match(text) and find_header(text, key)):
        rows = read_table(text, path, key, has_bom=len(text) < len(whole))
        return [Record(place, row) for place, row in rows]
    return _read_json(text, path, key)


def _read_parquet(path: Path) -> list[Record]:
    import pyarrow.parquet

    try:
        return numbered(path, pyarrow.parquet.read_table(path).to_pylist())
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from error


def _read_folder(path: Path, split: str) -> list[Record]:
    if (path / "dataset_dict.json").exists():
        path /= split
    if (path / "state.json").exists():
        import datasets

        try:
            return numbered(path, datasets.load_from_disk(str(path)).to_list())
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"{path}: not a readable saved dataset ({error})") from error
    files = sorted([*path.glob(f"{split}*.parquet"), *path.glob(f"data/{split}*.parquet")])
    if not files:
        raise InputError(f"{path}: holds no saved dataset, no {split}.parquet and no task folders")
    return [record for file in files for record in _read_parquet(file)]


def read_records(path: Path, split: str = "test", *, key: str = "instance_id") -> list[Record]:
    """`key` is a column that a table's header must have."""
    if path.is_dir():
        return _read_folder(path, split)
    if path.suffix.lower() in _WORKBOOKS:
        raise InputError(f"{path}: a workbook cannot be read; save its sheet as CSV, in UTF-8")
    return _read_parquet(path) if path.suffix.lower() == ".parquet" else _read_text_file(path, key)


def validated(records: list[Record], shape: type[_Row]) -> list[_Row]:
    adapter, rows = TypeAdapter(shape), []
    for record in records:
        try:
            rows.append(adapter.validate_python(record.value))
        except ValidationError as error:
            raise InputError(f"{record.place}: {explain(error)}") from error
    return rows


def versioned(path: Path, document: Any, shape: type[_Row], latest: int = 1) -> _Row:
    """Validates a file that we wrote, or raises TooNew if its `format` is above `latest`."""
    # The version is checked first, since a later format may have any other fields.
    version = document.get("format") if isinstance(document, dict) else None
    if isinstance(version, int) and version > latest:
        raise TooNew(path)
    return validated([Record(str(path), document)], shape)[0]


def read_rows(path: Path, shape: type[_Row]) -> list[_Row]:
    return validated(read_records(path), shape)
