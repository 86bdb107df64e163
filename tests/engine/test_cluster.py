"""Jobs on a Dask cluster."""

import json
import os
from dataclasses import replace

import pytest

from helpers import CALC, FIXED, as_row, calc_task, diff, write_files, write_lines
from swt_audit import Settings, SwtAuditError, load_tasks, run
from swt_audit.benchmarks import task_files
from swt_audit.benchmarks.task import Prediction
from swt_audit.core.cache import Cache
from swt_audit.engine.cluster import coordinator
from swt_audit.source.git.repository import Entry, Repository


@pytest.fixture
def task(tmp_path, monkeypatch):
    """Its repository is in a mirror that only the coordinator knows of."""
    monkeypatch.setenv("SWT_AUDIT_MIRRORS", str(tmp_path / "mirrors"))
    return replace(calc_task(tmp_path / "mirrors" / "test__calc"), repo="test/calc")


def test_workers_give_the_same_rows_and_a_lost_ones_tasks_are_done_once(machines, task, cli):
    for name in "ab":
        machines.add_worker(name)
    machines.client.wait_for_workers(2)
    tasks = [replace(task, instance_id=f"{v}-{n}", version=v) for v in "12" for n in range(3)]
    dataset = write_lines("tasks.jsonl", [*map(as_row, tasks), {"instance_id": "broken"}])
    command = ("run", "--dataset", dataset, "--json")
    remote = cli(*command, "--scheduler", machines.address, SWT_AUDIT_CACHE="own")
    assert remote.code == 3, remote.err
    assert sorted(map(json.dumps, remote.rows)) == sorted(map(json.dumps, cli(*command).rows))
    assert sum(row["resolved"] is True for row in remote.rows) == 6
    assert sum(len(machines.proved_by(name)) for name in "ab") == 6
    assert len(json.loads(cli("env", "export", SWT_AUDIT_CACHE="own").out)["locks"]) == 6

    def slow_fix(name):
        text = (FIXED if name.endswith("0") else CALC["calc.py"]) + f"# {name}\n"
        return diff(CALC, {"calc.py": f"import time; time.sleep(0.5)\n{text}"})

    fixes = [
        {"instance_id": one.instance_id, "model_patch": slow_fix(one.instance_id)} for one in tasks
    ]
    command += ("--fixes", write_lines("fixes.jsonl", fixes), "--scheduler", machines.address)
    machines.lose_a_busy_worker()
    survived = cli(*command, SWT_AUDIT_CACHE="own")
    assert "is run again" in survived.err
    assert sorted((row["instance_id"], row["resolved"]) for row in survived.rows) == [
        (one.instance_id, one.instance_id.endswith("0")) for one in tasks
    ]

    machines.stop()
    repeated = cli(*command, SWT_AUDIT_CACHE="own")
    assert sorted(map(json.dumps, repeated.rows)) == sorted(map(json.dumps, survived.rows))
    unanswered = cli(*command, "--timeout", "99", SWT_AUDIT_CACHE="own")
    assert (unanswered.code, "no Dask scheduler answers" in unanswered.err) == (2, True)


def test_workers_that_cannot_serve(machines, task, monkeypatch):
    settings = Settings(scheduler=machines.address)
    with monkeypatch.context() as patch, pytest.raises(SwtAuditError, match="no worker came"):
        patch.setattr(coordinator, "_PATIENCE_SECONDS", 1)  # Dask takes 0 for no limit
        run([task], settings=settings)

    machines.add_worker("a")
    with monkeypatch.context() as patch, pytest.raises(SwtAuditError, match="another version"):
        patch.setattr(coordinator, "code_digest", lambda: "older")
        run([task], settings=settings)

    with monkeypatch.context() as patch:
        patch.setattr(Repository, "entries", lambda *_: [Entry("100644", "0" * 40, "../out")])
        (result,) = run([task], settings=settings).results
    assert (result.status, "unsafe path" in result.reason) == ("repository_unavailable", True)

    machines.client.run_on_scheduler(
        lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0)
    )
    machines.lose_a_busy_worker()
    (result,) = run([task], settings=settings).results
    assert (result.status, result.resolved) == ("crash", None)


def test_a_tasks_folders_travel_with_it(tmp_path):
    files = {"tests/test.sh": "a", "solution/solve.sh": "b", "environment/Dockerfile": "FROM c"}
    write_files("task", files | {"task.toml": ""})
    (task,) = load_tasks(dataset="task")
    folders = task_files.pack_folders(task)
    os.rename("task", "gone")
    moved = task_files.unpack_folders(task, folders, Cache.open(tmp_path / "worker"))
    (tests,) = moved.verifier.folders.values()
    paths = (f"{tests}/test.sh", f"{moved.verifier.solution}/solve.sh", moved.dockerfile)
    assert [tmp_path.joinpath(path).read_text() for path in paths] == list(files.values())


def test_a_row_that_needs_no_repository_stands_on_a_worker(machines, task):
    machines.add_worker("a")
    empty = Prediction(instance_id=task.instance_id, model="m", patch="")
    absent = replace(task, repo=str(machines.folder / "absent"))
    (result,) = run([absent], fixes=[empty], scheduler=machines.address).results
    assert (result.status, result.resolved) == ("empty_patch", False)
