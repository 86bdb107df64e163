"""An audit's report and `apply`, on small folders with just the findings in question."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pytest
from selenium.webdriver import Keys

from helpers import CALC, FIXED, as_row, diff, make_task, write_files, write_lines
from swt_audit.auditing.findings import TaskAudit
from swt_audit.auditing.waivers import Waiver, as_toml, read_waivers, waivers_beside
from swt_audit.benchmarks.records import read_rows
from swt_audit.workflows.audit.triage import repair_digest

MARKUP = "</script><img src=x onerror=document.title=1> {0} {{1}}"


@pytest.fixture
def audited(cli, tmp_path):
    """A static audit of a CSV file: one task needs an unstated name, and one quotes its fix."""
    code = {"calc.py": FIXED + "\n\ndef triple(number):\n    return 3 * number\n"}
    tests = {"tests/test_triple.py": "import calc\n\n\ndef test_it():\n    assert calc.triple(1)\n"}
    task = make_task(tmp_path / "calc", CALC, code, tests, ["tests/test_triple.py::test_it"])
    row = as_row(task) | {"problem_statement": "Please add a way to multiply numbers by three."}
    fixed = CALC["calc.py"].replace("2 * number", "sum([number, number], start=0)")
    quoting = {"patch": diff(CALC, {"calc.py": fixed}), "problem_statement": f"{MARKUP}\n{fixed}"}
    rows = [row | {"instance_id": "named"}, row | quoting | {"instance_id": "quoted"}]
    columns = ["instance_id", "repo", "base_commit", "patch", "test_patch", "problem_statement"]
    with open("tasks.csv", "w", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerow([*columns, "FAIL_TO_PASS", "Owner"])
        writer.writerows(
            [*map(one.get, columns), json.dumps(list(task.fail_to_pass)), "me"] for one in rows
        )
    assert cli("audit", "--dataset", "tasks.csv", "--static", "--out", "out").code == 0
    return {row.instance_id: row for row in read_rows(Path("out/results.jsonl"), TaskAudit)}


def applied(cli, *tasks, out="settled"):
    Path("decisions.json").write_text(json.dumps({"format": 1, "tasks": tasks}))
    return cli("apply", "decisions.json", "--audit", "out", "--out", out)


def waiver(row, reason="Easy on purpose"):
    return [{"kind": one.kind, "rule": one.rule, "reason": reason} for one in row.findings]


def test_decisions_are_written_in_the_datasets_own_format(cli, audited):
    accepted = {"instance_id": "named", "repair": repair_digest(audited["named"])}
    done = applied(
        cli, accepted, {"instance_id": "quoted", "waivers": waiver(audited["quoted"], MARKUP)}
    )
    assert done.code == 0 and "still open" not in done.out
    with open("settled/tasks.csv", newline="") as file:
        named, quoted = csv.DictReader(file, delimiter=";")
    assert "`triple`" in named["problem_statement"] and quoted["Owner"] == "me"
    again = cli("audit", "--dataset", "settled/tasks.csv", "--static", "--fail-on", "any", "--json")
    assert again.code == 0 and "waived by" in again.err
    assert {
        (row["instance_id"], one["waiver"]) for row in again.rows for one in row["findings"]
    } == {("quoted", MARKUP)}


def test_a_task_with_no_decision_stays_and_is_named(cli, audited):
    done = applied(cli, {"instance_id": "quoted", "drop": True})
    assert "Tasks: 1. Repaired: 0. Dropped: 1." in done.out and "open in 1 task (named)" in done.out


@pytest.mark.parametrize(
    ("decisions", "cause"),
    [
        ([{"instance_id": "name", "drop": True}], "Did you mean named?"),
        ([{"instance_id": "named", "repair": "another"}], "read those again"),
        ([{"instance_id": "named", "dropped": True}], "dropped"),
        ([{"instance_id": "named"}] * 2, "2 decisions on named"),
        (
            [{"instance_id": "named", "waivers": [{"kind": "a", "rule": "b", "reason": " "}]}],
            "reason",
        ),
        (
            [{"instance_id": "named", "waivers": [{"kind": "a", "rule": "b", "reason": "c"}]}],
            "no finding a b",
        ),
    ],
)
def test_bad_decisions_write_nothing(cli, audited, decisions, cause):
    done = applied(cli, *decisions)
    assert (done.code, cause in done.err, Path("settled").exists()) == (2, True, False)


def test_a_hand_edit_is_kept_and_no_repair_undoes_it(cli, audited):
    assert "choose another --out" in applied(cli, out="out").err
    Path("tasks.csv").write_bytes(Path("tasks.csv").read_bytes().replace(b";me", b";you"))
    accepted = {"instance_id": "named", "repair": repair_digest(audited["named"])}
    assert "has changed since the audit in 1 task (named)" in applied(cli, accepted).err
    assert applied(cli).code == 0
    assert Path("settled/tasks.csv").read_bytes().count(b";you") == 2


def test_a_second_round_keeps_the_waivers_of_tasks_that_it_left_out(cli, audited):
    applied(cli, {"instance_id": "quoted", "waivers": waiver(audited["quoted"])}, out="first")
    cli("audit", "--dataset", "first/tasks.csv", "-i", "named", "--static", "--out", "out")
    assert applied(cli, out="second").code == 0
    first, second = (read_waivers(Path(name, "tasks.waivers.toml")) for name in ("first", "second"))
    assert first and second == first
    assert waivers_beside(Path("bench-1.2.jsonl.gz")) == Path("bench-1.2.waivers.toml")


def test_a_split_of_parquet_and_its_types_are_kept(cli, audited):
    row = {"instance_id": "a", "repo": "", "base_commit": "", "patch": "", "FAIL_TO_PASS": ["t"]}
    table = pyarrow.Table.from_pylist([row]).append_column("n", pyarrow.array([1], pyarrow.int8()))
    Path("rows").mkdir()
    pyarrow.parquet.write_table(table, "rows/dev.parquet")
    for given, out in ((("rows", "--split", "dev"), "split"), (("rows/dev.parquet",), "file")):
        cli("audit", "--dataset", *given, "--static", "--out", "out")
        assert "Tasks: 1." in applied(cli, out=out).out
    assert pyarrow.parquet.read_table("file/tasks.parquet") == table


def test_task_folders_keep_what_they_share(cli):
    for name in ("a", "b"):
        files = {"task.toml": "", "instruction.md": name, "environment/Dockerfile": "FROM scratch"}
        write_files(Path("bench", name), files | {"tests/data": ""})
        Path("bench", name, "tests/test.sh").symlink_to("../../common/test.sh")
    write_files(Path("bench"), {"common/test.sh": "exit 1"})
    cli("audit", "--dataset", "bench", "--static", "--out", "out")
    assert applied(cli, {"instance_id": "a", "drop": True}).code == 0
    assert sorted(path.name for path in Path("settled/tasks").iterdir()) == ["b", "common"]
    assert Path("settled/tasks/b/tests/test.sh").read_text() == "exit 1"


def with_findings(*findings_of_tasks):
    rows = (
        {
            "instance_id": f"{MARKUP}{n}",
            "decision": "fix",
            "findings": [
                {"kind": kind, "evidence": evidence, "rule": rule, "summary": MARKUP, **more}
                for kind, evidence, rule, more in findings
            ],
        }
        for n, findings in enumerate(findings_of_tasks)
    )
    write_lines("out/results.jsonl", rows)


def test_filters_hold_for_one_finding_and_find_all_that_the_plot_counts(opened, audited):
    weak, leak = ("weak", "witnessed", "wrong-patch", {}), ("leak", "suspected", "copy", {})
    with_findings(
        [weak, leak],
        [("leak", "witnessed", "copy", {"waiver": MARKUP})],
        [("leak", "suspected", "hints", {})],
    )
    page = opened("out")
    assert "leak\n2/3" in page.having("figure", "of those checked").text
    assert page.wrong_counts(fewest=30) == []
    page.go("#list")
    page.choose(Findings="leak")
    assert page.names == [f"{MARKUP}{n}" for n in range(3)]
    page.choose(Evidence="witnessed")
    assert page.names == [f"{MARKUP}1"]
    page.follow(MARKUP)
    assert page.facts("Leak")["Waived"] == MARKUP


def test_a_repair_of_the_prompt_is_a_diff_and_decisions_can_be_loaded(opened, audited, cli):
    page = opened("out")
    page.go("#task?id=named")
    assert page.marked("The prompt", "added") == ["+Use these names for what you add: `triple`."]
    page.press("d", "u")
    assert page.texts("#standing") == ["Open: strict name. Settled: 0 of 1."]
    applied(
        cli, {"instance_id": "named", "repair": "another"}, {"instance_id": "quoted", "drop": True}
    )
    page.go("#triage")
    page.all("#load")[0].send_keys(str(Path("decisions.json").resolve()))
    page.until(lambda: page.texts("#loaded") == ["Decisions loaded: 2."])
    page.go("#list?Triage=open")
    assert page.names == ["named"]


def test_a_narrower_audit_loses_no_decision_and_an_outdated_drop_lapses(opened, audited, cli):
    page, whole = opened("out"), Path("out/results.jsonl").read_text()
    page.go("#task?id=named")
    page.press("a")
    page.go("#task?id=quoted")
    page.press("w", "Easy", Keys.ENTER, "d")
    for rows, standing in (
        ([{"instance_id": name, "decision": "keep"} for name in audited], "Settled: 0 of 0."),
        (map(json.loads, whole.splitlines()), "Dropped. Settled: 0 of 1."),
    ):
        write_lines("out/results.jsonl", rows)
        assert cli("report", "out").code == 0
        page.reload()
        assert page.texts("#standing") == [standing]
        page.go("#task?id=named")
        page.press("d", "u", "a")
        page.go("#task?id=quoted")


def test_every_count_of_a_real_audit_is_the_length_of_its_list(opened, cli, shared, tmp_path):
    subprocess.run([sys.executable, shared / "tools" / "release_tasks.py", tmp_path], check=True)
    mirrors = {"SWT_AUDIT_MIRRORS": str(tmp_path / "mirrors")}
    done = cli("audit", "--dataset", "tasks.jsonl", "--static", "--out", "real", **mirrors)
    assert done.code == 0, done.err
    assert opened("real").wrong_counts(fewest=40) == []


@pytest.mark.parametrize("count", [0, 1])
def test_a_waiver_can_be_appended_to_those_that_apply_writes(count):
    written = as_toml([Waiver(instance_id="a", kind="weak", reason="short")] * count)
    Path("w.toml").write_text(
        f'{written}[[waiver]]\ninstance_id = "b"\nkind = "leak"\nreason = "known"\n'
    )
    assert [one.instance_id for one in read_waivers(Path("w.toml"))] == ["a"] * count + ["b"]
