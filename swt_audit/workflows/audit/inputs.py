"""Reads the files of an audit's `--solved-by`, `--baseline` and `--against`."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from swt_audit.benchmarks.records import read_rows
from swt_audit.benchmarks.rows import Name, TestIds
from swt_audit.benchmarks.sources import load_split_or_dataset
from swt_audit.benchmarks.task import BadRow, Task
from swt_audit.core.errors import InputError
from swt_audit.engine.results.run_file import finished_run

Known = set[tuple[str, str, str]]  # findings, each as (instance id, kind, rule)


class _SolvedByRow(BaseModel):
    instance_id: Name
    solved_by: TestIds


class BaselineRow(BaseModel):
    class Found(BaseModel):
        kind: str
        rule: str

    instance_id: Name
    decision: str | None = None
    findings: list[Found]


def read_solvers(path: Path) -> dict[str, set[str]]:
    """Returns the models that solve each task."""
    solvers: dict[str, set[str]] = {}
    for row in read_rows(path, _SolvedByRow):
        if row.instance_id in solvers:
            raise InputError(f"{path}: {row.instance_id} has two rows; join their lists")
        solvers[row.instance_id] = set(row.solved_by)
    if not solvers:
        raise InputError(f"{path}: holds no rows of instance_id and solved_by")
    return solvers


def read_baseline(path: Path) -> list[BaselineRow]:
    """Returns the rows of an earlier audit's folder, or of a file of them."""
    if path.is_dir():
        finished_run(path, "audit")
    files = [path / "results.jsonl", path / "shared.jsonl"] if path.is_dir() else [path]
    return [row for file in files for row in read_rows(file, BaselineRow)]


def known_findings(rows: Sequence[BaselineRow]) -> Known:
    return {(row.instance_id, found.kind, found.rule) for row in rows for found in row.findings}


def read_other_datasets(names: Sequence[str]) -> dict[str, list[Task]]:
    """Loads the splits and datasets in which to look for duplicates."""
    loaded = {name: load_split_or_dataset(name) for name in names}
    for name, tasks in loaded.items():
        for task in tasks:
            if isinstance(task, BadRow):
                raise InputError(f"--against {name} cannot be searched whole: {task.reason}")
    return {name: [t for t in tasks if isinstance(t, Task)] for name, tasks in loaded.items()}
