"""Reads records from JSON, JSON Lines, CSV (plain or compressed), Parquet and saved datasets."""

import gzip
import json
import re
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from swt_audit.benchmarks import sizes
from swt_audit.benchmarks.cells import Number, json_constant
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
}


@dataclass(frozen=True)
class Record:
    place: str  # for messages, such as "tasks.jsonl, line 3"
    value: Any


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
    fault = _PLAIN_MESSAGES.get(first["type"], first["msg"].removeprefix("Value error, "))
    return f"{field}: {fault}".removeprefix(": ")


def _opened(path: Path) -> IO[bytes] | gzip.GzipFile:
    if path.suffix == ".zst":
        import pyarrow

        return cast(IO[bytes], pyarrow.input_stream(path, compression="zstd"))
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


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
            at = line if ".jsonl" in path.suffixes else error.lineno
            fault = error.msg.removesuffix(" at").removesuffix(" starting")
            raise InputError(f"{path}, line {at}: not valid JSON ({fault})") from error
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


def _read_json(text: str, path: Path) -> list[Record]:
    values = _json_values(text, path)
    if len(values) == 1 and isinstance(values[0].value, list):
        return numbered(path, values[0].value)
    if not all(_is_keyed_by_id(one.value) for one in values):
        return values
    # A file has several such objects if the official reports of several tasks were concatenated.
    return [
        Record(f"{path if len(values) == 1 else one.place}, key {key}", {"instance_id": key} | row)
        for one in values
        for key, row in one.value.items()
    ]


def _read_text_file(path: Path, key: str) -> list[Record]:
    whole = _decoded(path)
    text = whole.removeprefix("\ufeff")
    has_table_suffix = re.sub(f"{COMPRESSED}$", "", path.name).lower().endswith(TABLE_SUFFIXES)
    # A pipe has no suffix, and Excel names its tab-separated files .txt.
    if has_table_suffix or (not _JSON_START.match(text) and find_header(text, key)):
        rows = read_table(text, path, key, has_bom=len(text) < len(whole))
        return [Record(place, row) for place, row in rows]
    return _read_json(text, path)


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
    return _read_parquet(path) if path.suffix == ".parquet" else _read_text_file(path, key)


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
