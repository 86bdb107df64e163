"""`Grader` and `swt-audit serve`: calls, deadlines, limits, and what a reply may show."""

import asyncio
import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import httpx
import psutil
import pytest

from fuzzing import tree_of
from helpers import CALC, FIXED, as_row, calc_task, diff, write_files, write_lines
from service import serving
from swt_audit import Grader, InputError, Status
from swt_audit.adapters.client import Client
from swt_audit.engine.executor import Executor
from swt_audit.engine.slots import Slots
from swt_audit.source.changes import File
from swt_audit.source.working_folder import changes_in
from swt_audit.workflows.reward.shared_calls import SharedCalls

sandbox = pytest.mark.sandbox


def fix(text, note=""):
    return diff(CALC, {"calc.py": f"{text}# {note}\n"})


RIGHT, WRONG = fix(FIXED), fix(CALC["calc.py"])
HANGS = fix("import time\ntime.sleep(1000)\n")


def sandboxes(pid=None):
    children = psutil.Process(pid).children()
    return [child for child in children if child.name() == "bwrap" and child.is_running()]


def wait_until(condition):
    end = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return calc_task(tmp_path_factory.mktemp("grader") / "calc")


@pytest.fixture
def grader(task):
    with Grader([task], jobs=1, extra_tests=False) as opened:
        assert [result.reward for result in opened.prepare()] == [1]
        yield opened


def test_work_is_cancelled_when_its_last_caller_leaves():
    calls, started = SharedCalls(), []
    first, second = (calls.join("key", started.append) for _ in range(2))
    (work,) = started
    first.cancel()
    assert wait([first], timeout=60).done == {first}
    assert not work.cancelled.is_set() and not second.done()
    second.cancel()
    assert work.cancelled.is_set() and len(calls) == 0
    third = calls.join("key", lambda new: new.result.set_result(3))
    assert (third.result(), len(calls)) == (3, 0)


def test_an_overdue_trial_gives_its_slot_back_once():
    slots = Slots(1, overdue=1)
    for _ in range(2):
        with slots.together(patience=0), slots.together():
            assert not slots._free.acquire(blocking=False)
    assert [slots._free.acquire(blocking=False) for _ in range(2)] == [True, False]


def test_a_folders_changes_leave_out_what_the_base_commit_ignores(tmp_path):
    files = {
        ".gitignore": "*.log\n!\n[z-a]\nbuild/\n",
        "a.py": "1\n",
        "gone.py": "",
        "build/kept.py": "1\n",
    }
    folder = tmp_path / "work"
    new = {"a.py": "2\n", "b.py": "", "x.log": "", "build/out.py": "", "build/kept.py": "2\n"}
    write_files(folder, files | new | {".git/config": "", "__pycache__/a.pyc": "", "pipe": ""})
    (folder / "gone.py").unlink()
    (folder / "pipe").unlink()
    os.mkfifo(folder / "pipe")
    (folder / "link").symlink_to(tmp_path)
    tree = tree_of(files)
    assert changes_in(tree, folder) == {
        "a.py": File(b"2\n"),
        "b.py": File(b""),
        "build/kept.py": File(b"2\n"),
        "gone.py": None,
        "link": File(os.fsencode(tmp_path), "link"),
    }
    for wrong, cause in ((folder / "__pycache__", "none of the task's"), (folder / "no", "cannot")):
        with pytest.raises(InputError, match=cause):
            changes_in(tree, wrong)


@sandbox
def test_diffs_and_folders_get_rewards(grader, task, tmp_path):
    write_files(tmp_path / "work", CALC | {"calc.py": FIXED})
    patches = [RIGHT, tmp_path / "work", WRONG, "", "no diff at all"]
    assert [grader.grade(task.instance_id, one).reward for one in patches] == [1, 1, 0, 0, 0]
    assert asyncio.run(grader.grade_async(task.instance_id, tmp_path / "work")).reward == 1
    with pytest.raises(InputError, match="not one of"):
        grader.grade("other", RIGHT)


@sandbox
def test_a_wrong_patch_ends_at_its_first_failure_unless_the_share_is_wanted(tmp_path):
    task = calc_task(tmp_path / "calc", "\n\ndef test_last():\n    pass\n", ["test_last"])
    with Grader([task], extra_tests=False) as grader:
        early, full = (grader.grade(task.instance_id, WRONG, share=one) for one in (False, True))
    assert (early.reward, early.passed_share, "later tests" in early.reason) == (0, None, True)
    assert (full.reward, full.passed_share) == (0, pytest.approx(2 / 3))


@sandbox
def test_equal_patches_run_once(grader, task, monkeypatch):
    runs, execute, patch = [], Executor._execute, fix(FIXED, "a group")
    monkeypatch.setattr(Executor, "_execute", lambda *given: runs.append(1) or execute(*given))

    async def group():
        return await asyncio.gather(
            *(grader.grade_async(task.instance_id, patch) for _ in range(8))
        )

    assert ([result.reward for result in asyncio.run(group())], len(runs)) == ([1] * 8, 1)


@sandbox
def test_a_patch_that_hangs_holds_up_no_other_and_ends_with_its_call(grader, task):
    patient = grader.submit(task.instance_id, HANGS)
    late = grader.grade(task.instance_id, HANGS, deadline=0.2)
    assert (late.reward, late.status, late.retryable) == (None, Status.DEADLINE, True)
    wait_until(sandboxes)
    assert grader.grade(task.instance_id, fix(FIXED, "meanwhile")).reward == 1
    assert not patient.done() and sandboxes()
    patient.cancel()
    wait_until(lambda: not sandboxes())


@sandbox
def test_closing_answers_the_waiting_calls(grader, task):
    waiting = grader.submit(task.instance_id, HANGS)
    wait_until(sandboxes)
    grader.close()
    assert (waiting.result().status, waiting.result().retryable) == (Status.CANCELLED, True)
    assert not sandboxes()


@sandbox
def test_a_pruned_cache_costs_no_patch_its_reward(task, cache):
    planted = replace(task, setup_patch=diff({}, {"notes.txt": "planted\n"}))
    with Grader([planted], extra_tests=False) as grader:
        assert grader.grade(task.instance_id, RIGHT).reward == 1
        home = cache.of_repository(task.repo, "files").parent
        for part in ("files", "snapshots"):
            shutil.rmtree(home / part, ignore_errors=True)
        assert grader.grade(task.instance_id, fix(FIXED, "pruned")).reward == 1


@sandbox
def test_our_own_failure_is_a_null_that_a_retry_mends(task, tmp_path):
    moved = replace(task, repo=str(tmp_path / "later"))
    with Grader([moved], extra_tests=False) as grader:
        missing = grader.grade(task.instance_id, WRONG)
        (tmp_path / "later").symlink_to(task.repo)
        again = grader.grade(task.instance_id, WRONG)
    assert (missing.reward, missing.retryable) == (None, True)
    assert (missing.status, again.reward) == (Status.REPOSITORY_UNAVAILABLE, 0)


def test_tasks_stay_with_their_workers_and_outlive_one(machines, tmp_path):
    tasks = [calc_task(tmp_path / name) for name in ("one", "two")]
    for name in "ab":
        machines.add_worker(name)
    machines.client.wait_for_workers(2)
    with Grader(tasks, scheduler=machines.address, extra_tests=False) as grader:
        calls = [grader.submit(t.instance_id, fix(FIXED, n)) for t in tasks for n in range(4)]
        assert [call.result().reward for call in calls] == [1] * 8
        homes = {name: machines.proved_by(name) for name in "ab"}
        assert sum(map(len, homes.values())) == 2
        machines.lose_a_busy_worker()
        assert grader.grade(tasks[0].instance_id, WRONG).reward == 0


@pytest.fixture
def rows(task):
    return write_lines("rows.jsonl", [as_row(task)])


@sandbox
def test_the_service_grades_and_shows_a_policy_nothing_hidden(rows, task, tmp_path):
    write_files(tmp_path / "work" / "1", CALC | {"calc.py": FIXED})
    options = ("--dataset", rows, "--folders", tmp_path / "work", "--request-mb", "0.01")
    with serving(*options) as (url, _), httpx.Client(base_url=url, timeout=None) as http:

        def post(**fields):
            body = json.dumps({"instance_id": task.instance_id, **fields})
            return http.post("/grade", content=body, headers={"Content-Type": "application/json"})

        special = fix(CALC["calc.py"] + "clamp = lambda n: 10 if n == 11 else n\n")
        replies = [post(patch=one) for one in (fix(FIXED, "\ud83d"), WRONG, special)]
        replies.append(post(folder="1"))
        assert [reply.json()["reward"] for reply in replies] == [1, 0, 0, 1]
        assert not any(word in reply.text for reply in replies for word in ("test_calc", "clamp"))
        refused = [post(), post(patch=1), post(folder=".."), post(patch="", deadline=0)]
        refused += [post(instance_id="other", patch=""), post(patch="x" * 20_000)]
        refused += [http.post("/grade", content=iter([b" " * 9000] * 2))]
        refused += [
            http.get("/health", headers={name: "http://a.test"}) for name in ("Host", "Origin")
        ]
        assert [one.status_code for one in refused] == [422] * 4 + [404, 413, 413, 403, 403]
        assert http.get("/health").json() == {"status": "ok", "tasks": 1}
        assert "/grade" in http.get("/openapi.json").json()["paths"]
        assert 'swt_audit_grades_total{reward="0.0",status="graded"} 2' in http.get("/metrics").text
        # The patch passes only if it can connect to the service.
        port = url.rpartition(":")[2]
        reaching = f"{FIXED}import socket\nsocket.create_connection(('127.0.0.1', {port}))\n"
        assert post(patch=fix(reaching)).json()["reward"] == 0


@sandbox
def test_a_full_queue_a_token_a_client_that_leaves_and_a_shutdown(rows, task):
    options = ("--dataset", rows, "--queue", "1", "--details", "--no-extra-tests")
    with (
        serving(*options, SWT_AUDIT_TOKEN="secret") as (url, process),
        ThreadPoolExecutor() as pool,
    ):

        def post(patch, token="secret", timeout=None):
            body = {"instance_id": task.instance_id, "patch": patch}
            headers = {"Authorization": f"Bearer {token}"}
            return httpx.post(f"{url}/grade", json=body, headers=headers, timeout=timeout)

        assert post(RIGHT, token="other").status_code == 401
        assert "test_clamp" in post(WRONG).json()["reason"]
        assert asyncio.run(Client(url, "secret").grade_async(task.instance_id, RIGHT)).reward == 1
        with pytest.raises(httpx.ReadTimeout):
            post(HANGS, timeout=1)
        wait_until(lambda: post(RIGHT).is_success and not sandboxes(process.pid))
        waiting = pool.submit(post, HANGS)
        wait_until(lambda: sandboxes(process.pid))
        full = post(RIGHT)
        assert (full.status_code, full.headers["Retry-After"]) == (429, "1")
        process.terminate()
        assert (waiting.result().json()["retryable"], process.wait()) == (True, 0)
    gone = asyncio.run(Client(url, tries=2, pause=0).grade_async(task.instance_id, RIGHT))
    assert (gone.reward, gone.retryable) == (None, True)


@pytest.mark.parametrize("options", [("--host", "0.0.0.0"), ("--network",), ("--no-sandbox",)])
def test_a_service_that_others_could_reach_needs_a_token(cli, options):
    done = cli("serve", "--split", "sample", *options)
    assert (done.code, "SWT_AUDIT_TOKEN" in done.err) == (2, True)


@sandbox
def test_prepare_names_the_tasks_that_cannot_give_a_reward(cli, task):
    rows = [as_row(task), as_row(replace(task, instance_id="lost", repo="/no/such/folder"))]
    done = cli("prepare", "--dataset", write_lines("rows.jsonl", rows))
    assert (done.code, done.out) == (3, "1 of 2 tasks ready, 1 with extra tests\n")
    assert "no reward in lost" in done.err
