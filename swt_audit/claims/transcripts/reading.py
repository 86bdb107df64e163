"""Loads transcripts from files, folders and Hugging Face. A bad one does not stop the rest."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from swt_audit.benchmarks.hub import HUB_NAME, read_hub
from swt_audit.benchmarks.records import COMPRESSED, Record, data_suffix, read_records, read_text
from swt_audit.benchmarks.sizes import excess
from swt_audit.benchmarks.syntax import json_fault
from swt_audit.claims.transcripts.formats import UnknownFormat, is_transcript_line, transcript_of
from swt_audit.claims.transcripts.model import Transcript
from swt_audit.core.cache import Cache
from swt_audit.core.errors import InputError
from swt_audit.engine.results.outputs import EARLIER, RECORD

_FILE = re.compile(rf".*\.((jsonl?|traj){COMPRESSED}|parquet)", re.IGNORECASE)
_RESULT_FILES = ("run.json", "results.jsonl", "summary.json", "review/key.json")
_RESULT_NAMES = {Path(name).name for name in _RESULT_FILES}
_UNKNOWN = "not a transcript of any known format"
_HUB_ID = re.compile(rf"({HUB_NAME})(?::([\w.-]+))?")
_TASK_ID = re.compile(r"[^_\s]+__(?:(?!__)\S)+-\d+(?=\.)")


@dataclass(frozen=True)
class Loaded:
    """A transcript and where it came from, or the reason why it could not be read."""

    file: str
    row: int | None  # counted from 1; None if the file holds only one
    transcript: Transcript | None = None
    skip_reason: str = ""

    @property
    def place(self) -> str:
        return f"{self.file}, row {self.row}" if self.row else self.file


@dataclass(frozen=True)
class _Broken:
    reason: str


@dataclass(frozen=True)
class _Entry:
    """The JSON value of one transcript, or `_Broken` in its place."""

    value: Any
    line: int | None = None  # in JSON Lines with a transcript on each line
    lines: Sequence[int] = ()  # of each item, in JSON Lines that are all one transcript


def _at(line: int | None) -> str:
    return f", at line {line}" if line else ""


def _parsed(text: str, line: int | None = None) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = _at(line or error.lineno)
        return _Broken(f"cut off, or not valid JSON{place} ({json_fault(error)})")
    except (RecursionError, ValueError):
        return _Broken(f"too deeply nested or too large{_at(line)}")


def _without_nulls(value: Any) -> Any:
    """Removes the keys that Parquet adds to an object because another object has them."""
    if isinstance(value, dict):
        return {key: _without_nulls(one) for key, one in value.items() if one is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _of_table(records: Iterable[Record]) -> list[_Entry]:
    return [_Entry(_without_nulls(record.value)) for record in records]


def _is_json_lines(path: Path, lines: Sequence[str]) -> bool:
    """Whether its lines are JSON values. If the first is damaged, the others and the name tell."""
    if isinstance(_parsed(lines[0]), dict | list):
        return True
    is_named_so = data_suffix(path) == ".jsonl"
    return is_named_so and any(one[0] == "{" and isinstance(_parsed(one), dict) for one in lines)


def _entries(path: Path) -> list[_Entry]:
    if path.suffix.lower() == ".parquet":
        return _of_table(read_records(path))
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    if not lines:
        return [_Entry(_Broken("empty"))]
    whole = _parsed(text)
    is_one_line = len(lines) == 1 and data_suffix(path) == ".jsonl" and not isinstance(whole, list)
    if is_one_line or (isinstance(whole, _Broken) and _is_json_lines(path, [*lines.values()])):
        entries = [_Entry(_parsed(line, number), number) for number, line in lines.items()]
    else:
        entries = list(map(_Entry, whole if isinstance(whole, list) else [whole]))
    if not any(is_transcript_line(one.value) for one in entries):
        return entries
    session = _Entry([one.value for one in entries], lines=[e.line for e in entries if e.line])
    return [next((one for one in entries if isinstance(one.value, _Broken)), session)]


def _read(value: Any) -> Transcript | str:
    """Returns the transcript, or why the value is not one."""
    if too_much := excess(value):
        return too_much
    try:
        return transcript_of(value)
    except UnknownFormat as error:
        return str(error) or _UNKNOWN
    except KeyError as error:
        return f"the field {error} is missing"
    except (AttributeError, TypeError, ValueError, RecursionError, re.error) as error:
        return f"a field is of the wrong type ({error})"


def _line_of(fault: str, entry: _Entry) -> int | None:
    """Returns the line at fault. In a session, that is the one with which the fault appears."""
    if not entry.lines or fault == _UNKNOWN:
        return entry.line
    ends = range(1, len(entry.lines))
    return entry.lines[bisect_left(ends, True, key=lambda end: _read(entry.value[:end]) == fault)]


def _load(file: str, row: int | None, entry: _Entry) -> Loaded:
    if isinstance(entry.value, _Broken):
        return Loaded(file, row, skip_reason=entry.value.reason)
    transcript = _read(entry.value)
    if isinstance(transcript, str):
        return Loaded(file, row, skip_reason=transcript + _at(_line_of(transcript, entry)))
    named = _TASK_ID.search(Path(file).name[:255])  # SWE-agent may give the id only here
    if named and not (transcript.instance_id or row):
        transcript = replace(transcript, instance_id=named[0])
    return Loaded(file, row, transcript)


def _load_all(file: str, entries: Sequence[_Entry]) -> Iterable[Loaded]:
    """Loads each entry. If none is a transcript, the file is reported once and not by row."""
    found = [_load(file, n if len(entries) > 1 else None, one) for n, one in enumerate(entries, 1)]
    if any(one.transcript for one in found):
        return found
    # A session that was cut off early has only its damaged line to show what it was.
    reasons = (one.skip_reason for one in found if not one.skip_reason.startswith(_UNKNOWN))
    return [Loaded(file, None, skip_reason=next(reasons, _UNKNOWN))]


def _load_file(path: Path) -> Iterable[Loaded]:
    try:
        return _load_all(str(path), _entries(path))
    except InputError as error:
        return [
            Loaded(str(path), None, skip_reason=str(error).removeprefix(str(path)).lstrip(",: "))
        ]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = (one for one in path.rglob("*") if _FILE.fullmatch(one.name) and one.is_file())
    return sorted(file for file in files if not (file.name.startswith("._") or _is_result(file)))


def _is_result(file: Path) -> bool:
    """Whether swt-audit wrote this file, in a result folder or among its earlier results."""
    folder = file.parent.parent if EARLIER.fullmatch(file.parent.name) else file.parent
    return file.name in _RESULT_NAMES and (folder / RECORD).exists()


def read_transcripts(sources: Sequence[str], out: Path | None) -> Iterator[Loaded]:
    """Yields each transcript, skipping our own files in `out`, which may be inside a source."""
    for source in sources:
        if not (Path(source).exists() or _hub_id(source)):
            raise InputError(f"{source}: no such file or folder")
    seen = {(out / name).resolve() for name in _RESULT_FILES if out}
    for source in sources:
        if on_hub := _hub_id(source):
            records = read_hub(on_hub[1], on_hub[2] or "train", Cache.open(None))
            yield from _load_all(source, _of_table(records))
            continue
        for path in _files(Path(source)):
            real = path.resolve()
            if real not in seen:
                seen.add(real)
                yield from _load_file(path)


def _hub_id(source: str) -> re.Match[str] | None:
    """Matches OWNER/NAME[:SPLIT], unless it looks like a path: a typo must not reach the Hub."""
    is_local = _FILE.fullmatch(source) or Path(source.partition("/")[0]).exists()
    return None if is_local else _HUB_ID.fullmatch(source)
