"""Loads transcripts from files, folders and Hugging Face. A bad one does not stop the rest."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from swt_audit.benchmarks.hub import HUB_NAME, read_hub
from swt_audit.benchmarks.records import COMPRESSED, read_records, read_text
from swt_audit.benchmarks.sizes import excess
from swt_audit.claims.transcripts.formats import UnknownFormat, is_transcript_line, transcript_of
from swt_audit.claims.transcripts.model import Transcript
from swt_audit.core.cache import Cache
from swt_audit.core.errors import InputError
from swt_audit.engine.results.outputs import EARLIER, RECORD

_FILE = re.compile(rf".*\.((jsonl?|traj){COMPRESSED}|parquet)", re.IGNORECASE)
_RESULT_FILES = ("run.json", "results.jsonl", "summary.json", "review/key.json")
_RESULT_NAMES = {Path(name).name for name in _RESULT_FILES}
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


def _parsed(text: str, line: int | None = None) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        return _Broken(f"cut off, or not valid JSON, at line {line or error.lineno}")
    except (RecursionError, ValueError):
        return _Broken("too deeply nested or too large")


def _values(path: Path) -> list[Any]:
    """Returns one JSON value for each transcript in a file, or `_Broken` in its place."""
    if path.suffix == ".parquet":
        return [record.value for record in read_records(path)]
    text = read_text(path)
    if not text.strip():
        return [_Broken("empty")]
    whole = _parsed(text)
    if isinstance(whole, _Broken):
        lines = ((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
        if not isinstance(_parsed(text.lstrip().partition("\n")[0]), dict | list):
            return [whole]
        whole = [_parsed(line, number) for number, line in lines]
    elif not isinstance(whole, list):
        whole = [whole]
    if any(map(is_transcript_line, whole)):
        return [next((line for line in whole if isinstance(line, _Broken)), whole)]
    return whole or [None]


def _load(file: str, row: int | None, value: Any) -> Loaded:
    if isinstance(value, _Broken):
        return Loaded(file, row, skip_reason=value.reason)
    if skip_reason := excess(value):
        return Loaded(file, row, skip_reason=skip_reason)
    try:
        transcript = transcript_of(value)
    except UnknownFormat:
        return Loaded(file, row, skip_reason="not a transcript of any known format")
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError, re.error) as error:
        return Loaded(file, row, skip_reason=f"a field is missing or of the wrong type ({error})")
    named = _TASK_ID.search(Path(file).name[:255])  # SWE-agent may give the id only here
    if named and not (transcript.instance_id or row):
        transcript = replace(transcript, instance_id=named[0])
    return Loaded(file, row, transcript)


def _load_all(file: str, values: Sequence[Any]) -> Iterable[Loaded]:
    """Loads each value. If none is a transcript, the file is reported once and not by row."""
    found = [_load(file, n if len(values) > 1 else None, one) for n, one in enumerate(values, 1)]
    return found if any(one.transcript for one in found) else [replace(found[0], row=None)]


def _load_file(path: Path) -> Iterable[Loaded]:
    try:
        return _load_all(str(path), _values(path) or [None])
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
            yield from _load_all(source, [record.value for record in records] or [None])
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
