"""SWE-bench's task repositories: `sweb.yaml`, and a folder for each task under `tasks/`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from swt_audit.benchmarks.dataset_format import Dataset, Format
from swt_audit.benchmarks.records import Record, explain
from swt_audit.benchmarks.rows import IssueRow, task_from, warn_of_dates
from swt_audit.benchmarks.task import BadRow, Task
from swt_audit.benchmarks.task_folders import TaskFolder, dataset_of_folders, name_of, task_folders
from swt_audit.core.errors import InputError

_ISSUE_FILES = {
    "eval_script": "eval.sh",
    "problem_statement": "problem_statement.md",
    "hints_text": "hints.md",
}
_REQUIRED = ("gold.patch", "test.patch", "tests.json")
_NULLS = ("", "~", "null", "Null", "NULL")


def is_task_repository(folder: Path) -> bool:
    return bool(task_folders(folder, "task.yaml"))


def _settings(folder: TaskFolder) -> dict[str, Any]:
    name = "task.yaml"
    try:
        # Every value stays text: version 1.10 is not version 1.1.
        found = yaml.load(folder.text(name), yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{folder.path / name}: {' '.join(str(error).split())}") from error
    if not isinstance(found, dict):
        raise InputError(f"{folder.path / name}: expected keys and values")
    return {key: value for key, value in found.items() if value not in _NULLS}


def _row(folder: TaskFolder, settings: dict[str, Any]) -> dict[str, Any]:
    """Returns the task's columns, but for its gold patch, gold tests and test lists."""
    texts = {column: folder.text(name) for column, name in _ISSUE_FILES.items()}
    return {"instance_id": name_of(folder.path)} | settings | texts


def _with_dockerfile(task: Task, folder: TaskFolder) -> Task:
    dockerfile = folder.find("Dockerfile")
    return replace(task, dockerfile=str(dockerfile)) if dockerfile else task


def _without_gold(folder: TaskFolder) -> Task:
    try:
        row = IssueRow.model_validate(_row(folder, _settings(folder)))
    except ValidationError as error:
        raise InputError(f"{folder.path}: {explain(error)}") from error
    return _with_dockerfile(row.blank_task(), folder)


def _task(folder: TaskFolder, settings: dict[str, Any]) -> Task | BadRow:
    for name in _REQUIRED:
        if not folder.find(name):
            raise InputError(f"{folder.path} has no {name}")
    gold = {"patch": folder.text("gold.patch"), "test_patch": folder.text("test.patch")}
    row = _row(folder, settings) | gold | folder.document("tests.json")
    task = task_from(Record(str(folder.path), row))
    if isinstance(task, BadRow):
        return task
    if folder.find("test_assets"):
        task = replace(task, left_out="the files of its test_assets")
    return _with_dockerfile(task, folder)


def _read(root: Path, split: str, named: Collection[str]) -> Dataset | None:
    """Reads the tasks of the split, and the `named` ones of any split."""
    if not (paths := task_folders(root, "task.yaml")):
        return None
    tasks: dict[Path, Task | BadRow] = {}
    splits = set()
    for path in paths:
        folder, name = TaskFolder(path, root), name_of(path)
        try:
            settings = _settings(folder)
            name = str(settings.get("instance_id", name))
            splits.add(own := str(settings.get("split", "test")))
            if own == split or name in named:
                tasks[path] = _task(folder, settings)
        except InputError as error:
            tasks[path] = BadRow(instance_id=name, reason=str(error))
    if not tasks:
        raise InputError(f"{root} has no split {split}, only {', '.join(sorted(splits))}")
    warn_of_dates(tasks.values())
    return dataset_of_folders(root, tasks, _without_gold)


FORMAT = Format(read=_read, entry_files=("task.yaml", "sweb.yaml"))
