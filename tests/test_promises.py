"""What a release offered and stored keeps working. Add to `released/`, and change nothing there."""

import dataclasses
import enum
import inspect
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import typer

import swt_audit
from helpers import ROOT, write_files
from swt_audit.auditing.waivers import read_waivers
from swt_audit.auditing.witness import Witness
from swt_audit.claims.review import score_review
from swt_audit.cli import app
from swt_audit.engine.results.folder import Folder
from swt_audit.engine.store import Store
from swt_audit.languages.locks import LockFile
from swt_audit.models.reply_store import ReplyStore
from swt_audit.workflows.audit.inputs import known_findings, read_baseline

RELEASED = ROOT / "tests" / "released"
PREDICTIONS = ROOT / "tasks" / "predictions"
TASK = ("--split", "sample", "-i", "sample__mdtoc-2")
FIXES, TESTS = (("--" + kind, PREDICTIONS / f"{kind}.jsonl") for kind in ("fixes", "tests"))
WITNESS = Path("audit/witnesses/sample__mdtoc-2/weak-wrong-patch")
REQUEST = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


def _flags(command, words):
    for parameter in command.params:
        for flag in (*parameter.opts, *parameter.secondary_opts):
            yield f"{words} {flag}"
    for name, inner in getattr(command, "commands", {}).items():
        yield f"{words} {name}"
        yield from _flags(inner, f"{words} {name}")


def _parts(thing):
    if inspect.isfunction(thing):
        return inspect.signature(thing).parameters
    if issubclass(thing, enum.Enum):
        return [f"{member.name}={member.value}" for member in thing]
    fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
    return {*(field.name for field in fields), *vars(thing)} - {"verifier", "is_gold"}


def surface():
    """Each command, flag, public name, field and argument."""
    found = set(_flags(typer.main.get_command(app), "swt-audit"))
    for name in swt_audit.__all__:
        parts = _parts(getattr(swt_audit, name))
        found |= {name, *(f"{name}.{part}" for part in parts if not part.startswith("_"))}
    return found


def fields_of(value, path=""):
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, path)}
    if not isinstance(value, dict):
        return {path}
    return {path}.union(*(fields_of(item, f"{path}.{key}") for key, item in value.items()))


def fields_in(folder):
    rows = [json.loads(line) for line in Path(folder, "results.jsonl").read_text().splitlines()]
    summary = json.loads(Path(folder, "summary.json").read_text())
    return fields_of(rows, "row") | fields_of(summary, "summary")


@pytest.fixture(autouse=True)
def stored(isolated):
    for files in RELEASED.glob("format-*.json"):
        write_files(".", json.loads(files.read_text()))
    with closing(sqlite3.connect("store.sqlite")) as store:
        store.executescript(Path("store.sql").read_text())


def test_no_name_or_flag_is_lost_without_an_upgrade_step():
    lost = set((RELEASED / "surface.txt").read_text().splitlines()) - surface()
    upgrading = (RELEASED.parents[1] / "CHANGELOG.md").read_text().partition("### Upgrading")[2]
    assert {
        name for name in lost if f"`{name.removeprefix('swt-audit ')}`" not in upgrading
    } == set()


@pytest.mark.full
@pytest.mark.parametrize(
    ("folder", "command", "answer"),
    [
        ("fixes", ("run", *TASK, *FIXES), "resolves 1 of 1"),
        ("tests", ("run", *TASK, *TESTS), "1 of 1"),
        ("audit", ("audit", *TASK, *FIXES), "0 of 1"),
        ("filter", ("filter", *TASK, *FIXES, *TESTS, "--grade"), "1 of 1"),
        ("compare", ("compare", "gold", "fixes", "tests", "--audit", "now-audit"), "example"),
        ("claims", ("claims", "runs.jsonl"), "1 of 2"),
    ],
)
def test_a_folder_opens_and_no_field_of_it_is_lost(cli, folder, command, answer):
    done = cli("report", folder)
    assert (done.code, answer in done.out) == (0, True), done
    if "now-audit" in command:
        cli("audit", *TASK, "--checks", "weak", "--out", "now-audit")
    assert cli(*command, "--out", "now").code == 0
    # CHANGELOG.md has the upgrade step from `system` to `model`.
    assert {re.sub(r"\bsystem(?=s?\b)", "model", one) for one in fields_in(folder)} <= fields_in(
        "now"
    )


@pytest.mark.sandbox
def test_a_witness_replays(cli):
    (row,) = cli("replay", WITNESS, "--json").rows
    assert row["holds"] and len(row["steps"]) == 3


@pytest.mark.sandbox
def test_locks_waivers_and_a_baseline_are_obeyed(cli):
    (row,) = cli("run", *TASK, "--environments", "locks.json", "--json").rows
    assert (row["resolved"], row["proof"]) == (True, "given")
    leaky = ("audit", "--static", "--split", "sample", "--fail-on", "leak")
    assert (cli(*leaky).code, cli(*leaky, "--waivers", "waivers.toml").code) == (1, 0)
    known = known_findings(read_baseline(Path("audit")))
    assert ("sample__mdtoc-2", "weak", "wrong-patch") in known


@pytest.mark.full
def test_a_go_lock_and_witness_still_work(cli):
    locked = ("--split", "sample", "-i", "sample__pager-1", "--environments", "later-locks.json")
    (row,) = cli("run", *locked, "--json").rows
    assert (row["resolved"], row["proof"]) == (True, "given")
    (row,) = cli("replay", "later-audit/witnesses/sample__pager-1/weak-wrong-patch", "--json").rows
    assert row["holds"]


def test_decisions_still_apply_and_a_profile_opens(cli):
    assert cli("apply", "decisions.json", "--audit", "later-audit", "--out", "applied").code == 0
    old, new = (
        {task.instance_id: task.test_patch for task in swt_audit.load_tasks(**given)}
        for given in ({"split": "sample"}, {"dataset": "applied/tasks.jsonl"})
    )
    assert [name for name in old if old[name] != new[name]] == ["sample__mdtoc-2"]
    assert read_waivers(Path("applied/tasks.waivers.toml"))[0].reason == "No list is empty."
    assert [cli("report", folder).code for folder in ("later-audit", "profile")] == [0, 0]


def test_the_store_and_the_replies_open_whole():
    store = Store(Path("store.sqlite"))
    with closing(sqlite3.connect("store.sqlite")) as raw:
        trials = [trial for (trial,) in raw.execute("SELECT trial FROM outcomes")]
    outcomes = [store.outcome(trial, seconds=600) for trial in trials]
    assert all(outcome.finished and not outcome.stopped for outcome in outcomes)
    assert {test.status for outcome in outcomes for test in outcome.tests} == {"passed", "failed"}
    assert store.locks() == list(LockFile.read(Path("locks.json")).locks)
    assert ReplyStore(Path("replies")).find(REQUEST) == {"id": "kept"}


@pytest.mark.parametrize(
    ("file", "read"),
    [
        ("locks.json", LockFile.read),
        (WITNESS / "witness.json", Witness.read),
        ("audit/run.json", lambda path: read_baseline(path.parent)),
        ("audit/run.json", lambda path: Folder(path.parent, {"command": "audit"}, None)),
        ("claims/review/key.json", lambda path: score_review(path.parent)),
        (
            ReplyStore(Path("replies")).path(REQUEST),
            lambda path: ReplyStore(path.parent).find(REQUEST),
        ),
    ],
)
def test_a_later_format_asks_for_an_upgrade(file, read):
    Path(file).write_text('{"format": 2, "swt_audit": "9.0"}')
    with pytest.raises(swt_audit.InputError, match="newer swt-audit; upgrade"):
        read(Path(file))


def test_so_do_later_waivers_and_a_later_store():
    Path("waivers.toml").write_text("format = 2\naccepted = []\n")
    with closing(sqlite3.connect("store.sqlite")) as raw:
        raw.execute("PRAGMA user_version = 2")
    for read, file in ((read_waivers, "waivers.toml"), (Store, "store.sqlite")):
        with pytest.raises(swt_audit.InputError, match="newer swt-audit; upgrade"):
            read(Path(file))


def test_a_lock_that_only_another_version_can_read_is_named():
    store = Store(Path("store.sqlite"))
    lock = {"repo": "a/b", "environment": {"python": "3.12", "runner": "nose"}}
    with closing(sqlite3.connect("store.sqlite")) as raw, raw:
        raw.execute("INSERT INTO locks VALUES ('key', 'a/b', 1, ?)", [json.dumps(lock)])
    with pytest.raises(swt_audit.InputError, match="another version.*'nose' is not one of"):
        store.locks()
