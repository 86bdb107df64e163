"""Reads run.json, which says what command wrote a result folder, and whether it finished."""

from datetime import date
from pathlib import Path

from pydantic import BaseModel

from swt_audit.benchmarks.records import read_document, versioned
from swt_audit.core.errors import InputError
from swt_audit.engine.results.folder import FORMAT, Shard


class RunFile(BaseModel):
    format: int
    command: str
    mode: str = ""
    backend: str = ""
    swt_audit: str
    complete: bool
    shard: Shard | None = None
    cutoff: date | None = None
    sample: int = 0
    dataset: str = ""
    split: str = ""  # of that dataset
    policy: str = ""
    model: str = ""
    repo: str = ""


def finished_run(folder: Path, *commands: str) -> RunFile:
    """Reads a folder's run.json. Raises unless one of these commands finished writing it."""
    path = folder / "run.json"
    if not path.is_file():
        raise InputError(f"{folder} is not a result folder: it has no run.json")
    run = versioned(path, read_document(path), RunFile, FORMAT)
    if run.command not in commands:
        raise InputError(
            f"{folder} is from `{run.command}`, and not from `{'` or `'.join(commands)}`"
        )
    if not run.complete:
        raise InputError(f"{folder} is unfinished; run its command again, which continues it")
    return run
