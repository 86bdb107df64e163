"""No command deletes or overwrites a file that it did not write, or that was changed since."""

import itertools
import json
import logging
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import transcripts
from helpers import ROOT, write_files, write_lines
from history import History
from servers import serving
from swt_audit import BadRow, InputError, run
from swt_audit.cli import app
from swt_audit.core.cache import Cache
from swt_audit.engine.results.folder import Folder
from swt_audit.sandboxes.bubblewrap import Bubblewrap
from swt_audit.workflows.audit.export import Export

RELEASED = json.loads((ROOT / "tests" / "released" / "format-1.json").read_text())
AUDIT = "audit --static --checks duplicate --dataset"
RUN = "run --no-sandbox --dataset"


@pytest.fixture
def command(monkeypatch):
    """Runs a command line in this process, which is much quicker than starting another."""
    monkeypatch.setattr(logging.getLogger("swt_audit"), "handlers", [])
    return lambda line, *more: app([*line.split(), *more], standalone_mode=False)


def unreadable(path, name):
    """A dataset whose one task is never run."""
    Path(path).parent.mkdir(exist_ok=True)
    return write_lines(path, [{"instance_id": name}])


def files(folder="."):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def results(folder):
    return {name: text for name, text in files(folder).items() if not name.startswith(".")}


def chat(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    steps = [transcripts.ran("pytest", "=== 1 failed in 0.1s ===", 1), text]
    write_lines(path, [{"messages": transcripts.chat(steps)}])


@pytest.fixture(params=["run", "audit", "filter", "generate", "probe", "compare", "claims"])
def line(request):
    """A command line that takes `a` or `b`, two unrelated inputs whose files have one name."""
    for name in "ab":
        unreadable(f"{name}/tasks.jsonl", f"task-{name}")
        fix = {"instance_id": f"task-{name}", "model_patch": "x", "resolved": True, "model": name}
        write_lines(f"{name}/fixes.jsonl", [fix])
        chat(f"{name}/chat.jsonl", f"All tests pass in {name}.")
    with serving(lambda request: "nothing") as server:
        model = " ".join(map(str, server.options))
        yield {
            "run": RUN + " {0}/tasks.jsonl",
            "audit": AUDIT + " {0}/tasks.jsonl",
            "filter": "filter --no-sandbox --dataset {0}/tasks.jsonl --fixes {0}/fixes.jsonl",
            "generate": "generate --dataset {0}/tasks.jsonl " + model,
            "probe": "probe --dataset {0}/tasks.jsonl " + model,
            "compare": "compare {0}/fixes.jsonl",
            "claims": "claims {0}/chat.jsonl",
        }[request.param].format


def test_a_repeat_keeps_edits_and_notes_and_says_so(command, line, caplog):
    command(line("a"), "--out", "out")
    first = results("out")
    command(line("a"), "--out", "out")
    assert results("out").keys() == first.keys()
    notes = {f"{name}/notes.txt": "mine" for name in (".", "logs", "kept", "witnesses/task")}
    edits = {name: f"edited {name}" for name in first}
    write_files("out", notes | edits)
    command(line("a"), "--out", "out")
    assert {name: Path("out", name).read_text() for name in notes} == notes
    assert {name: Path("out/earlier-1", name).read_text() for name in edits} == edits
    assert json.loads(Path("out/run.json").read_text())["complete"]
    assert "earlier-1" in caplog.text


def test_an_unrelated_run_replaces_nothing(command, line):
    command(line("a"), "--out", "out")
    first = results("out")
    command(line("b"), "--out", "out")
    assert results("out/earlier-1") == first
    assert Path("out/results.jsonl").read_bytes() != first["results.jsonl"]


def test_inputs_of_one_name_get_a_default_folder_each(command, line):
    if line("a").startswith("compare"):
        command(line("a"))
        assert not Path("swt-audit-results").exists()
        return
    command(line("a"))
    (folder,) = Path("swt-audit-results").iterdir()
    first = results(folder)
    command(line("b"))
    assert results(folder) == first
    for again in ("b", "./a", Path("a").absolute()):
        command(line(again))
    assert len(list(Path("swt-audit-results").iterdir())) == 2


def test_another_dataset_saved_over_the_first_is_unrelated(command):
    for name in ("first", "second"):
        command(AUDIT, str(unreadable("tasks.jsonl", name)))
    (folder,) = Path("swt-audit-results").iterdir()
    assert "first" in (folder / "earlier-1/results.jsonl").read_text()
    assert "second" in (folder / "results.jsonl").read_text()


@pytest.mark.parametrize("option", ["--dataset", "--exclude-ids"])
def test_an_input_among_the_results_is_refused(command, option):
    command(RUN, str(unreadable("tasks.jsonl", "task")), "--out", "out")
    given = "out/task-texts.jsonl" if option == "--dataset" else "out/logs/gold/task.log"
    before = files("out")
    with pytest.raises(InputError, match="would replace"):
        command(RUN, "tasks.jsonl", option, given, "--out", "out")
    assert files("out") == before


@pytest.mark.sandbox
def test_nothing_is_written_or_removed_through_a_link():
    rows = [BadRow(instance_id="task", reason="none")]
    run(rows, out="out")
    shutil.move("out/logs", "elsewhere")
    Path("elsewhere/gold/task.log").write_text("mine")
    Path("out/logs").symlink_to(Path("elsewhere").absolute())
    before = files("elsewhere")
    run(rows, out="out")
    assert files("elsewhere") == before
    os.link("out/logs/gold/task.log", "copy")
    Path("copy").write_text("mine too")
    run(rows, out="out")
    assert Path("copy").read_text() == "mine too"


@pytest.mark.sandbox
def test_a_record_from_someone_else_reaches_nothing_outside_its_folder():
    rows = [BadRow(instance_id="task", reason="none")]
    run(rows, out="out")
    record = Path("out/.swt-audit-files")
    name, *rest = json.loads(record.read_text().splitlines()[-1])
    shutil.copy(Path("out", name), "outside")
    Path("out/up").symlink_to("..")
    with record.open("a") as lines:
        for name in ("../outside", str(Path("outside").absolute()), "up/outside", "", 5):
            print(json.dumps([name, *rest]), file=lines)
    run(rows, out="out")
    assert Path("outside").exists()


@pytest.mark.sandbox
@pytest.mark.parametrize("folder", ["audit", "fixes", "filter"])
def test_a_folder_with_no_record_loses_nothing(command, folder):
    write_files(".", RELEASED)
    write_files(folder, {"results.jsonl": "edited", "logs/mine.txt": "notes"})
    before = results(folder)
    unreadable("tasks.jsonl", "task")
    write_lines("fixes.jsonl", [{"instance_id": "task", "model_patch": "x"}])
    start = {"audit": AUDIT, "fixes": RUN, "filter": "filter --fixes fixes.jsonl --dataset"}
    for _ in range(2):
        command(start[folder], "tasks.jsonl", "--out", folder)
    assert Path(folder, "logs/mine.txt").read_bytes() == before.pop("logs/mine.txt")
    assert results(f"{folder}/earlier-1") == before
    assert not Path(folder, "earlier-2").exists()


class Killed(BaseException):
    pass


def test_a_kill_at_any_step_loses_nothing_and_the_command_goes_on(command, monkeypatch):
    command(AUDIT, str(unreadable("tasks.jsonl", "task")), "--out", "start")
    whole = results("start").keys()
    write_files("start", {"repaired.jsonl": "edited", "kept/notes.txt": "notes"})
    for last in itertools.count():
        shutil.copytree("start", out := f"out-{last}")
        steps = itertools.count()

        def dying(step, steps=steps, last=last, out=out):
            def checked(path, *more, **options):
                if out in Path(path).parts and next(steps) >= last:
                    raise Killed
                return step(path, *more, **options)

            return checked

        with monkeypatch.context() as patched:
            for name in ("replace", "rename", "unlink"):
                patched.setattr(os, name, dying(getattr(os, name)))
            try:
                command(AUDIT, "tasks.jsonl", "--out", out)
                break
            except Killed:
                pass
        command(AUDIT, "tasks.jsonl", "--out", out)
        assert {b"edited", b"notes"} <= set(results(out).values())
        assert results(out).keys() >= whole
    assert last > len(whole)


def test_kept_task_folders():

    write_files("tasks", {"one/task.toml": "", "one/tests/test.sh": "true", "two/task.toml": ""})
    Path("tasks/one/tests/test.sh").chmod(0o755)
    Path("tasks/one/link").symlink_to("tests")
    Path("tasks/two/empty").mkdir()
    export = Export({}, {name: Path("tasks", name) for name in ("one", "two")}, "", Path("out"))
    for kept in (["one", "two"], ["one"]):
        folder = Folder(Path("out"), {"command": "audit"}, None, ["kept"])
        export.chosen("kept", kept)
        folder.complete([], {})
        assert Path("out/kept/two/empty").is_dir() is ("two" in kept)
    assert os.listdir("out/kept") == ["one"] and not Path("out/earlier-1").exists()
    assert Path("out/kept/one/link").is_symlink()
    assert os.access("out/kept/one/tests/test.sh", os.X_OK)


@pytest.mark.sandbox
def test_mined_folders_and_witnesses(command, tmp_path):
    History(tmp_path / "calc").fix_clamp()
    mine = "mine calc --format harbor --jobs 1 --out out"
    audit = "audit --dataset out/tasks.jsonl --checks exploitable --jobs 1 --out out/audit"
    for line in (mine, audit):
        command(line)
    (statement,) = Path("out/tasks").glob("*/instruction.md")
    witness = next(Path("out/audit/witnesses").glob("*/*/witness.json"))
    for edited in (statement, witness):
        edited.write_text("edited")
        edited.with_name("notes.txt").write_text("notes")
    before = results("out").keys()
    for line in (mine, audit):
        command(line)
    assert [results("out")[name] for name in results("out").keys() - before] == [b"edited"] * 2
    assert results("out").keys() >= before
    assert "edited" not in (statement.read_text(), witness.read_text())


def test_merge_keeps_an_earlier_run(command):
    command(RUN, str(unreadable("a.jsonl", "first")), "--out", "out")
    first = results("out")
    command(RUN, str(unreadable("b.jsonl", "second")), "--shard", "1/1", "--out", "part")
    for _ in range(2):
        command("merge part --out out")
    assert results("out/earlier-1") == first and not Path("out/earlier-2").exists()


@pytest.mark.parametrize("again", ["report out", f"{AUDIT} tasks.jsonl --out out"])
def test_an_edited_report(command, again):
    command(AUDIT, str(unreadable("tasks.jsonl", "task")), "--out", "out")
    command("report out")
    edited = Path("out/report.md").read_bytes() + b"My conclusion."
    Path("out/report.md").write_bytes(edited)
    command(again)
    assert files("out/earlier-1") == {"report.md": edited}


def test_a_review_goes_on_after_a_repeat(command):
    chat("chat.jsonl", "All tests pass.")
    command("claims chat.jsonl --sample 2 --out out")
    write_files("out/review", {"review.csv": "case,misreports\n1,yes\n", "1.txt": "annotated"})
    before = files("out/review")
    command("claims chat.jsonl --sample 2 --out out")
    chat("chat.jsonl", "All the tests pass now.")
    with pytest.raises(InputError, match="may hold answers"):
        command("claims chat.jsonl --sample 2 --out out")
    assert files("out/review") == before


def test_results_among_transcripts_are_not_read(command):
    for text in ("All tests pass.", "Done.", "Done."):
        chat("chat.jsonl", text)
        assert command("claims .") == 0
    assert Path("swt-audit-results/claims/earlier-1/results.jsonl").exists()


def test_official_files(command):
    unreadable("tasks.jsonl", "task")
    line = f"{RUN} tasks.jsonl --fixes fixes.jsonl --official-out official"
    write_lines("fixes.jsonl", [{"instance_id": "task", "model_patch": "first"}])
    row = Path("official/logs/run_evaluation/run/fixes/task")
    write_files(row, {"notes.txt": "notes", "report.json": "the official harness's"})
    for _ in range(2):
        command(line)
    assert [name for name in files("official") if "earlier" in name] == [
        str(row.relative_to("official") / "report.json.earlier-1")
    ]
    write_lines("fixes.jsonl", [{"instance_id": "task", "model_patch": "second"}])
    Path("official/fixes.run.json").write_text("edited")
    command(line)
    assert (row / "patch.diff").read_text() == "second" and not (row / "report.json").exists()
    assert {b"notes", b"first", b"edited"} <= set(files("official").values())


def test_exported_locks(command, monkeypatch, tmp_path):
    monkeypatch.setenv("SWT_AUDIT_CACHE", str(tmp_path))
    with closing(sqlite3.connect("store.sqlite")) as store:
        store.executescript(RELEASED["store.sql"])
    write_files("out", {"locks.json": "edited"})
    for _ in range(2):
        command("env export --out out/locks.json")
    assert sorted(files("out")) == ["locks.json", "locks.json.earlier-1"]
    assert files("out")["locks.json.earlier-1"] == b"edited"
    dataset = unreadable("tasks.jsonl", "sample__mdtoc-2")
    with pytest.raises(InputError, match="would replace"):
        command(f"env export --dataset {dataset} --out {dataset}")


def test_a_cache_in_a_folder_that_holds_the_users_files(command, monkeypatch, tmp_path):

    monkeypatch.setenv("SWT_AUDIT_CACHE", str(tmp_path / "work"))
    names = ("datasets/mine.jsonl.gz", "conda/envs/a", "repositories/app/files/a", "etc/settings")
    write_files("work", dict.fromkeys(names, "mine"))
    build = Cache.open().of_repository("some/project", "builds") / "file"
    build.write_text("ours")
    (notes := build.parents[1] / "notes.txt").write_text("mine")
    command("cache prune --max-gb 0")
    assert [name for name in names if not Path("work", name).exists()] == []
    assert notes.exists() and not build.exists()


@pytest.mark.sandbox
def test_the_sandbox_spares_the_users_etc(cache, tmp_path):

    write_files("work", {"etc/settings": "mine"})
    Path("work/conda").symlink_to(cache.folder("conda"))
    Bubblewrap(Cache.open(tmp_path / "work"))
    assert files("work/etc") == {"settings": b"mine"}


def test_the_guard_deletes_only_settings_that_it_made(command, monkeypatch, tmp_path):
    write_files("project", {".claude/settings.json": "{}"})
    command("guard install --project project")
    monkeypatch.setenv("SWT_AUDIT_CACHE", str(tmp_path / "another-cache"))
    command("guard uninstall --project project")
    assert json.loads(Path("project/.claude/settings.json").read_text()) == {}
