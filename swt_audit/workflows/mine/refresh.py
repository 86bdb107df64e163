"""The tasks of an earlier `mine`, which a refresh carries over."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from swt_audit.benchmarks.facts import day_of
from swt_audit.benchmarks.records import read_records, validated
from swt_audit.core.errors import InputError
from swt_audit.engine.results.outputs import copy_output
from swt_audit.engine.results.run_file import finished_run
from swt_audit.languages.locks import Lock, LockFile
from swt_audit.workflows.mine.drop_reasons import DropReason
from swt_audit.workflows.mine.folder import FOLDERS, LOCKS, ROWS, MiningFolder
from swt_audit.workflows.mine.history import Commit


class _MinedRow(BaseModel):
    instance_id: str
    base_commit: str
    fix_commit: str
    created_at: str
    statement_source: str


@dataclass(frozen=True)
class EarlierTasks:
    folder: Path | None = None
    rows: Mapping[str, dict[str, Any]] = field(default_factory=dict)  # by the fix's commit
    locks: Mapping[str, Lock] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        finished_run(folder, "mine")
        records = read_records(folder / ROWS) if (folder / ROWS).stat().st_size else []
        checked = validated(records, _MinedRow)
        rows = {row.fix_commit: one.value for row, one in zip(checked, records, strict=True)}
        locks = {str(lock.instance_id): lock for lock in LockFile.read(folder / LOCKS).locks}
        if missing := [row.instance_id for row in checked if row.instance_id not in locks]:
            raise InputError(f"{folder / LOCKS} has no lock for {missing[0]}")
        return cls(folder, rows, locks)

    @property
    def has_harbor_folders(self) -> bool:
        return bool(self.folder and (self.folder / FOLDERS).is_dir())

    def commits(self, history: Sequence[Commit]) -> set[str]:
        """Returns the commits that the tasks are made of, which may be several each."""
        parents, found = {one.sha: one.parents[0] for one in history}, set(self.rows)
        for sha, row in self.rows.items():
            while sha in parents and (sha := parents[sha]) != row["base_commit"]:
                found.add(sha)
        return found

    def carry_over(self, to: MiningFolder, retire_before: date | None) -> None:
        """Copies the tasks as they are, with any edits that were made to them."""
        for commit, task in self.rows.items():
            name, day = task["instance_id"], day_of(task["created_at"])
            row = {"commit": commit, "subject": "", "instance_id": name, "dropped": None}
            if retire_before and day and day < retire_before:
                retired = {"instance_id": None, "dropped": DropReason.RETIRED.name.lower()}
                to.add_row(row | retired | {"reason": name})
                continue
            to.add_row(row | {"reason": "it was mined before"})
            to.add_task(task, self.locks[name])
            own = Path(FOLDERS, Path(name).name)
            if self.folder and (self.folder / own).is_dir():
                copy_output(self.folder / own, to.path / own)
