"""Writes an audit's kept and repaired tasks in the format that the dataset came in."""

import json
import os
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from swt_audit.benchmarks.cells import Number
from swt_audit.benchmarks.dataset_format import plain_row, written_back
from swt_audit.benchmarks.formats.swe_bench_pro import is_pro
from swt_audit.benchmarks.records import KeyedRow, LineRow, Record, as_json, data_suffix
from swt_audit.benchmarks.rows import TestIds, task_from
from swt_audit.benchmarks.tables import TABLE_SUFFIXES, as_table, layout_of
from swt_audit.benchmarks.task import BadRow, Task
from swt_audit.core.cache import digest
from swt_audit.core.urls import Address
from swt_audit.engine.results.origin import task_contents
from swt_audit.engine.results.outputs import copy_output, write_output
from swt_audit.source.patches.headers import changed_paths

_SUFFIXES = (".json", ".jsonl", ".parquet")
SCRIPTS = "run_scripts"  # the folder beside SWE-bench Pro's rows
_REPAIRABLE = ("problem_statement", "test_patch", "fail_to_pass", "pass_to_pass", "eval_script")
_COMMAND_COLUMNS = ("test_cmd", "test_cmds", "test_command")


def _task_as_row(task: Task) -> dict[str, Any]:
    """Returns a SWE-bench row for a task that was not read from one."""
    row = {name: value for name, value in asdict(task).items() if value not in (None, "")}
    return {name.upper() if name.endswith("_pass") else name: row[name] for name in row}


def _without_password(row: Mapping[str, Any], task: Task) -> Mapping[str, Any]:
    """Removes credentials from the repository's URL, also where a script or a nested row has it."""
    if not isinstance(task.repo, Address) or task.repo.full == task.repo:
        return row
    full, clean = (as_json(address)[1:-1] for address in (task.repo.full, str(task.repo)))
    return dict(json.loads(as_json(row).replace(full, clean), parse_float=Number))


def _encoded_like(cell: Any, value: Any) -> Any:
    """Returns a list or an object as JSON text, if the cell that it replaces is text."""
    return json.dumps(value) if isinstance(cell, str) else value


def _with_command(row: Mapping[str, Any], old: Task, new: Task) -> dict[str, Any]:
    """Returns the row with the repaired test command, in each column that holds its lines."""
    before, after = ((task.test_command or "").split("\n") for task in (old, new))
    lines = dict(zip(before, after, strict=True))

    def changed(cell: Any) -> Any:
        if isinstance(cell, str):
            return "\n".join(lines.get(line, line) for line in cell.split("\n"))
        return [changed(one) for one in cell] if isinstance(cell, list | tuple) else cell

    def with_command(table: Mapping[str, Any]) -> dict[str, Any]:
        return {k: changed(cell) if k in _COMMAND_COLUMNS else cell for k, cell in table.items()}

    repaired = with_command(row)
    if old.install_config and (config := with_command(old.install_config)) != old.install_config:
        repaired["install_config"] = _encoded_like(row.get("install_config"), config)
    return repaired


def _repaired_row(original: Mapping[str, Any], old: Task, new: Task) -> Mapping[str, Any] | None:
    """Returns the original row with the repair written into it.

    Returns None if that row would not load as the repaired task, as in formats that derive columns.
    """
    row = plain_row(original)
    repaired = dict(row)
    for name in _REPAIRABLE:
        before, after = getattr(old, name), getattr(new, name)
        column = name.upper() if name.endswith("_pass") and name not in row else name
        if before != after and name == "problem_statement":
            repaired[column] = f"{row.get(column) or ''}{after.removeprefix(before)}"
        elif before != after:
            like = row.get(column)
            like = (
                row.get("FAIL_TO_PASS", row.get("fail_to_pass"))
                if row.get(column, ()) is None
                else like
            )
            is_packed = isinstance(after, tuple) and isinstance(like, str)
            repaired[column] = json.dumps(after) if is_packed else after
    if old.test_command != new.test_command:
        repaired = _with_command(repaired, old, new)
    had = changed_paths(old.test_patch)
    added = [path for path in changed_paths(new.test_patch) if path not in had]
    if added and row.get("test_files"):
        files = TypeAdapter(TestIds).validate_python(row["test_files"])
        repaired["test_files"] = _encoded_like(row["test_files"], [*files, *added])
    if is_pro(repaired) and old.test_patch != new.test_patch:
        return None  # its harness takes the tests from a commit, and not from the test patch
    written = written_back(original, repaired)
    read = task_from(Record("", written))
    compared = ("patch", "setup_patch", "test_command", *_REPAIRABLE[1:])
    return written if all(getattr(read, n, None) == getattr(new, n) for n in compared) else None


def _keyed_json(rows: list[Mapping[str, Any]], keyed: Mapping[str, KeyedRow]) -> list[str]:
    """Returns an object with each row under its key. `keyed` has the source's rows, by id."""
    members = []
    for row in rows:
        name = str(row["instance_id"])
        read = row if isinstance(row, KeyedRow) else keyed.get(name) or KeyedRow(name, row)
        members.append(f"{json.dumps(read.key)}: {as_json(read.stored(row))}")
    return ["{", ",\n".join(members), "}\n"]


def write_rows(
    path: Path, rows: list[Mapping[str, Any]], source: Path, read: Collection[object]
) -> Path:
    """Writes rows in the format that the path's suffix names. Parquet keeps the source's types.

    `read` are the source's rows, which show if its JSON was a list, lines or keyed by id.
    """
    keyed = {str(row["instance_id"]): row for row in read if isinstance(row, KeyedRow)}
    if path.suffix in TABLE_SUFFIXES:
        write_output(path, as_table(rows).encode())
    elif path.suffix == ".parquet":
        import pyarrow.parquet

        buffer = pyarrow.BufferOutputStream()
        schema = pyarrow.parquet.read_schema(source) if source.is_file() else None
        fits = schema and all(set(row) <= set(schema.names) for row in rows)
        table = pyarrow.Table.from_pylist(rows, schema if fits else None)
        pyarrow.parquet.write_table(table, buffer)
        write_output(path, buffer.getvalue().to_pybytes())
    elif path.suffix == ".json" and keyed:
        write_output(path, _keyed_json(rows, keyed))
    elif path.suffix == ".json" and not any(isinstance(row, LineRow) for row in read):
        write_output(path, ["[", ",\n".join(map(as_json, rows)), "]\n"])
    else:
        write_output(path, (as_json(row) + "\n" for row in rows))
    return path


def _copy_without(left_out: set[Path], source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for path in source.iterdir():
        if any(path in one.parents for one in left_out):
            _copy_without(left_out, path, target / path.name)
        elif path.resolve() not in left_out and path.name != ".git" and path.exists():
            copy_output(path, target / path.name)


@dataclass(frozen=True)
class Export:
    """Writes parts of a dataset into the folder `out`."""

    tasks: Mapping[str, Task | BadRow]
    originals: Mapping[str, Mapping[str, Any] | Path]  # each task's row, or its folder
    source: str  # the dataset's path or name, whose suffix chooses the format
    out: Path

    def _row(self, name: str) -> Any:
        original, task = self.originals.get(name), self.tasks[name]
        if isinstance(task, BadRow):
            return original
        return (
            _without_password(original, task)
            if isinstance(original, Mapping)
            else _task_as_row(task)
        )

    def digest_of(self, name: str) -> str:
        """Changes with any column of the task's row."""
        original = self.originals.get(name)
        is_row = isinstance(original, Mapping)
        return digest(as_json(original) if is_row else task_contents([self.tasks[name]]))[:12]

    def _write(self, stem: str, rows: list[Mapping[str, Any]]) -> Path:
        if layout := layout_of(self.originals.values()):
            path = self.out / (stem + layout.suffix)
            write_output(path, as_table(rows, layout).encode())
            return path
        suffix = data_suffix(Path(self.source))
        return write_rows(
            self.out / (stem + (suffix if suffix in _SUFFIXES else ".jsonl")),
            rows,
            Path(self.source).expanduser(),
            self.originals.values(),
        )

    def chosen(self, stem: str, names: Collection[str]) -> Path:
        """Writes these tasks, or copies their folders, and returns the path."""
        folders = [path for path in self.originals.values() if isinstance(path, Path)]
        if not folders:
            return self._write(stem, [self._row(name) for name in names])
        (self.out / stem).mkdir(parents=True, exist_ok=True)
        for folder in (self.originals[name] for name in names):
            assert isinstance(folder, Path)
            copy_output(folder, self.out / stem / folder.name)
        return self.out / stem

    def whole(self, stem: str, names: Collection[str], rows: Mapping[str, Any]) -> Path:
        """Writes the dataset with only these tasks, and all else that they may need.

        `rows` stand in for the rows of some.
        """
        source, kept = Path(self.source).expanduser().resolve(), set(names)
        folders = {
            n: path.resolve() for n, path in self.originals.items() if isinstance(path, Path)
        }
        if folders:
            common = Path(os.path.commonpath([path.parent for path in folders.values()]))
            root = source if source.is_dir() and common.is_relative_to(source) else common
            if source in folders.values():  # the dataset is one task's own folder
                return self.chosen(stem, names)
            _copy_without({folders[n] for n in folders.keys() - kept}, root, self.out / stem)
            return self.out / stem
        if (scripts := (source if source.is_dir() else source.parent) / SCRIPTS).is_dir():
            copy_output(scripts, self.out / SCRIPTS)
        return self._write(stem, [rows.get(name) or self._row(name) for name in names])

    def repaired(self, repairs: Mapping[str, Task], stem: str = "repaired") -> tuple[Path, int]:
        """Writes the repairs that fit in a row, and returns the path and their number."""
        rows = (
            _repaired_row(self._row(name), old, new)
            for name, new in repairs.items()
            if isinstance(old := self.tasks[name], Task)
            if not isinstance(self.originals.get(name), Path)
        )
        written: list[Mapping[str, Any]] = [row for row in rows if row]
        return self._write(stem, written), len(written)
