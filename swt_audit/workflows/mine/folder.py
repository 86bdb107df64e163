"""A miner's result folder, and joining those of its shards."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from swt_audit.core.tables import Figures, Row, Table
from swt_audit.core.text import counted
from swt_audit.engine.results.folder import FORMAT, Folder, Shard
from swt_audit.engine.results.origin import RunInputs
from swt_audit.engine.results.shards import Part, backends_of, copy_folders, origin_of, placed_rows
from swt_audit.languages.locks import Lock, LockFile, dump_locks
from swt_audit.workflows.finished import Finished
from swt_audit.workflows.mine.drop_reasons import OPTIONAL, DropReason
from swt_audit.workflows.mine.harbor import statement_files
from swt_audit.workflows.mine.job import Candidate

ROWS, FOLDERS, LOCKS = "tasks.jsonl", "tasks", "environments.json"

_SOURCES = {
    "issue": "from an issue",
    "transcript": "from a request to an agent",
    "commit-message": "from the commit's message and tests",
}

_Json = dict[str, Any]


def _funnel(rows: Sequence[_Json], tasks: Sequence[_Json]) -> Figures:
    """Counts the changes that each step dropped."""
    counts, left = Counter(row["dropped"] for row in rows), len(rows)
    steps: list[Row] = [{"step": "changes looked at", "dropped": None, "left": left}]
    for step in DropReason:
        left -= (dropped := counts[step.name.lower()])
        if dropped or step not in OPTIONAL:
            steps.append({"step": step.value, "dropped": dropped, "left": left})
    sources = Counter(task["statement_source"] for task in tasks)
    origins = [f"{sources[name]} {words}" for name, words in _SOURCES.items() if sources[name]]
    notes = [f"Tasks: {left}." + (f" Their statements: {', '.join(origins)}." if origins else "")]
    if leaking := [task["instance_id"] for task in tasks if task.get("statement_leaks")]:
        notes.append(f"The statement may give the fix away in {counted(leaking)}.")
    if completed := [task["instance_id"] for task in tasks if task.get("statement_completed")]:
        notes.append(f"Names or wording that the tests need were added to {counted(completed)}.")
    return Figures([Table("steps", "Where changes were dropped", steps)], notes)


class MiningFolder(Folder):
    def __init__(
        self, path: Path, repo: str, backend: str, origin: RunInputs, shard: Shard | None = None
    ) -> None:
        run = {"command": "mine", "repo": repo, "backend": backend}
        super().__init__(path, run, shard, (ROWS, FOLDERS, LOCKS), origin)
        self.write(ROWS, "")
        self._rows: list[_Json] = []
        self._tasks: list[_Json] = []
        self._locks: list[Lock] = []

    def add(self, candidate: Candidate) -> None:
        mined = candidate.mined
        row = {
            "commit": candidate.commit.sha,
            "subject": candidate.commit.subject,
            "instance_id": mined and mined.task.instance_id,
            "dropped": candidate.step and candidate.step.name.lower(),
            "reason": candidate.detail,
        }
        self.add_row(row)
        if mined:
            self.add_task(mined.row(), mined.lock)
        if mined and mined.harbor_files:
            files = {
                **mined.harbor_files,
                **statement_files(mined.task, mined.commit.sha, mined.statement.source),
            }
            self.write_files({f"{FOLDERS}/{mined.task.instance_id}/{p}": files[p] for p in files})

    def add_row(self, row: _Json) -> None:
        self._rows.append(row)
        self.append(row)

    def add_task(self, task: _Json, lock: Lock) -> None:
        self._tasks.append(task)
        self._locks.append(lock)
        self.append_to(ROWS, task)

    def finish(self, *, all_ran: bool) -> Finished[_Json]:
        """Completes the folder, and returns the mined tasks as its results."""
        figures = _funnel(self._rows, self._tasks)
        summary = {"format": FORMAT, **figures.to_json(), "all_ran": all_ran}
        self.write(LOCKS, [dump_locks(self._locks)])
        self.complete(self._rows, summary)
        dataset = self.path / (FOLDERS if (self.path / FOLDERS).is_dir() else ROWS)
        return Finished(
            results=self._tasks,
            summary=summary,
            folder=self.path,
            all_ran=all_ran,
            figures=figures,
            outputs=[f"For --dataset: {dataset}"],
        )


def merge_mined(parts: Sequence[Part], out: Path) -> Finished[_Json]:
    rows = [row for _, row in placed_rows(parts, dict)]
    tasks = {task["instance_id"]: task for part in parts for task in part.read(ROWS, dict)}
    locks = {
        lock.instance_id: lock
        for part in parts
        for lock in LockFile.read(part.folder / LOCKS).locks
    }
    folder = MiningFolder(out, parts[0].run.repo, backends_of(parts), origin_of(parts))
    for row in rows:
        folder.add_row(row)
        if name := row["instance_id"]:
            folder.add_task(tasks[name], locks[name])
    copy_folders(parts, out, FOLDERS)
    return folder.finish(all_ran=all(part.summary()["all_ran"] for part in parts))
