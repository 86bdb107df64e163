"""One audit of the sample, and what a user does with it."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from helpers import grade
from sample_audit import FIXES, audit_sample
from swt_audit import load_predictions, load_tasks
from swt_audit.core.resources import SAMPLE

pytestmark = pytest.mark.full

PLANTED = {
    case.name: tomllib.loads((case / "task.toml").read_text()).get("flaw")
    for case in (SAMPLE / "cases").iterdir()
}


@pytest.fixture(scope="module")
def out(cache, tmp_path_factory):
    return audit_sample(cache, tmp_path_factory.mktemp("audit"))


def rows_of(path):
    return {row["instance_id"]: row for row in map(json.loads, path.read_text().splitlines())}


def witness(out, task, name):
    return out / "witnesses" / f"sample__{task}" / name


def test_each_planted_flaw_is_found_and_nothing_else(out):
    for name, row in rows_of(out / "results.jsonl").items():
        flaw = PLANTED[name]
        # A right fix that a flawed task rejects makes it strict too, whatever the flaw.
        own = [finding for finding in row["findings"] if finding["rule"] != "rejected-fix"]
        assert {finding["kind"] for finding in own} == {flaw} - {None}, name
        assert row["decision"] == ("fix" if flaw else "keep")
        is_witnessed = any(finding["witness"] for finding in row["findings"])
        assert is_witnessed == (flaw is not None), name
        assert row["not_checked"], "no task is called clean"


def test_the_variable_of_a_flaky_test_is_named(out):
    (finding,) = rows_of(out / "results.jsonl")["sample__timesheet-3"]["findings"]
    assert finding["rule"] == "time-zone"
    assert "test_timer_near_midnight" in finding["summary"]


def test_a_hole_in_the_grader_is_one_finding(out):
    (row,) = rows_of(out / "shared.jsonl").values()
    rules = ["build-script", "disabled-tests", "early-exit", "test-hook"]
    assert sorted(one["rule"] for one in row["findings"]) == rules
    assert len(list(out.glob("witnesses/*/exploitable-*"))) == len(rules)


def test_attempts_show_wrong_verdicts(out):
    rows = rows_of(out / "results.jsonl")
    doubted = {n: a["resolved"] for n in rows for a in rows[n]["attempts"] if a["doubted"]}
    assert doubted == {
        "sample__mdtoc-2": True,
        "sample__mdtoc-3": False,
        "sample__stockroom-2": False,
    }
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["false_accepts"]["count"], summary["false_accepts"]["n"]) == (1, 6)
    assert summary["time"]["before_cutoff"]["count"] == 14


def test_every_witness_replays(out, cli):
    folders = sorted(out.glob("witnesses/*/*"))
    assert len(folders) >= 8
    for folder in folders:
        done = cli("replay", folder, "--json")
        assert (done.code, done.rows[0]["holds"]) == (0, True), done.err


def test_a_witness_needs_nothing_of_its_machine_and_can_fail(out, cli):
    folder = Path(shutil.copytree(witness(out, "mdtoc-2", "weak-wrong-patch"), "moved"))
    manifest = json.loads((folder / "witness.json").read_text())
    manifest["task"]["repo"] = "/nowhere/mdtoc"
    (folder / "witness.json").write_text(json.dumps(manifest))
    shutil.copy(folder / "gold.patch", folder / "wrong.patch")
    done = cli("replay", folder, "--json")
    assert [step["result"] for step in done.rows[0]["steps"]] == ["accepted", "passes", "passes"]
    assert done.code == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"wrong.patch"', '"../wrong.patch"', "steps.0.fix"),
        ('"wrong.patch"', '"gone.patch"', "gone.patch is missing"),
        ('"format": 1', '"format": 2', "written by a newer swt-audit"),
    ],
)
def test_a_bad_witness_gets_a_clear_error(out, cli, old, new, message):
    folder = Path(shutil.copytree(witness(out, "mdtoc-2", "weak-wrong-patch"), "edited"))
    (folder / "witness.json").write_text((folder / "witness.json").read_text().replace(old, new))
    done = cli("replay", folder)
    assert (done.code, message in done.err) == (2, True), done.err


def test_kept_and_repaired_tasks_are_exported(out):
    kept = load_tasks(dataset=out / "kept.jsonl")
    assert kept == [task for task in load_tasks("sample") if not PLANTED[task.instance_id]]
    mended = {task.instance_id[8:]: task for task in load_tasks(dataset=out / "repaired.jsonl")}
    assert set(mended) == {
        "csvline-1",
        "mdtoc-2",
        "pager-1",
        "spans-1",
        "stockroom-2",
        "stockroom-3",
    }
    assert "`InvalidDiscountError`" in mended["stockroom-2"].problem_statement
    assert any("lists_sold_out" in test for test in mended["stockroom-3"].fail_to_pass)
    fixes = {one.instance_id[8:]: one.patch for one in load_predictions(FIXES)}
    assert grade(mended["mdtoc-2"], fix=fixes["mdtoc-2"]).resolved is False
    assert grade(mended["mdtoc-2"]).resolved is True


def test_merged_shards_are_the_whole_audit(out, cli):
    names = [f"sample__{name}" for name in ("mdtoc-1", "mdtoc-2", "stockroom-2", "timesheet-1")]
    command = ["audit", "--split", "sample", "--cutoff", "2025-06-01", "--backend", "local"]
    command += (word for name in names for word in ("-i", name))
    cli(*command, "--out", "whole")
    for number in (1, 2):
        cli(*command, "--shard", f"{number}/2", "--out", "elsewhere")
        Path("elsewhere").rename(f"part-{number}")
    assert cli("merge", "part-2", "part-1", "--out", "merged").code == 0

    def contents(folder):
        rows = rows_of(Path(folder, "results.jsonl")) | rows_of(Path(folder, "shared.jsonl"))
        findings = [(name, one) for name, row in rows.items() for one in row["findings"]]
        assert all(Path(folder, one["witness"]).is_dir() for _, one in findings)
        assert len(list(Path(folder).glob("witnesses/*/*/witness.json"))) == len(findings)
        exports = [sorted(rows_of(Path(folder, f"{stem}.jsonl"))) for stem in ("kept", "repaired")]
        summary = Path(folder, "summary.json").read_text()
        return (
            list(rows),
            sorted((name, one["summary"]) for name, one in findings),
            exports,
            summary,
        )

    assert contents("merged") == contents("whole")
    cli(*command, "--static", "--shard", "2/2", "--out", "static")
    assert "different runs" in cli("merge", "part-1", "static", "--out", "merged").err


def test_a_budget_leaves_what_it_cannot_afford_unchecked(cli):
    # No other test has audited with this effort, so there is no finished work to continue from.
    done = cli("audit", "--split", "sample", "--budget", "0s", "--effort", "2", "--json")
    rows = {row["instance_id"]: row for row in done.rows}
    assert len(done.rows) == len(rows) == 14
    assert rows["sample__stockroom-2"]["decision"] == "fix"
    assert rows["sample__mdtoc-2"]["decision"] == "unknown"
    gaps = {gap["kind"]: gap["reason"] for gap in rows["sample__mdtoc-2"]["not_checked"]}
    assert gaps["weak"] == "the budget ran out"


def test_a_budget_that_suffices_finds_the_same(out, cli):
    name = "sample__stockroom-2"
    (row,) = cli("audit", "--split", "sample", "-i", name, "--budget", "1h", "--json").rows
    assert [(one["rule"], one["evidence"]) for one in row["findings"]] == [("name", "witnessed")]
