"""Every command gives the same rows on one machine, in merged shards and on a cluster."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from helpers import CALC, CLAMP_TEST, FIXED, as_row, calc_task, diff, write_lines
from history import History
from servers import block, serving
from swt_audit.engine.results.outputs import RECORD

TEST = "def test_limit():\n    assert calc.clamp(12) == 10"


def contents(folder):
    """The folder's files, but for times, logs, and what says where it ran."""
    found = {}
    for path in Path(folder).rglob("*"):
        is_varying = path.suffix == ".log" or path.name in (RECORD, "run.json")
        if path.is_file() and not is_varying:
            found[str(path.relative_to(folder))] = re.sub(
                rb'"seconds": [\d.]+', b"", path.read_bytes()
            )
    return found


@pytest.fixture
def inputs(tmp_path):
    task = replace(calc_task(tmp_path / "calc"), problem_statement="Have clamp stop at the limit.")
    tasks = [
        replace(task, instance_id=f"calc-{n}", patch=diff(CALC, {"calc.py": f"{FIXED}N = {n}\n"}))
        for n in range(3)
    ]
    write_lines("tasks.jsonl", [*map(as_row, tasks), {"instance_id": "broken"}])

    def predictions(file, **patches):
        rows = (
            {"instance_id": t.instance_id, "model_name_or_path": name, "model_patch": patch}
            for t in tasks
            for name, patch in patches.items()
        )
        write_lines(file, rows)

    predictions(
        "fixes.jsonl",
        right=diff(CALC, {"calc.py": FIXED}),
        wrong=diff(CALC, {"calc.py": FIXED.replace("10", "9")}),
    )
    predictions("tests.jsonl", tester=diff({}, {"tests/test_new.py": "import calc" + CLAMP_TEST}))


@pytest.mark.parametrize(
    "command",
    [
        "run --fixes fixes.jsonl",
        "audit --fixes fixes.jsonl --checks broken,weak,duplicate",
        "filter --fixes fixes.jsonl --tests tests.jsonl --grade",
        "generate --method libro --samples 2",
    ],
)
def test_one_machine_two_shards_and_a_cluster_that_loses_a_worker(
    cli, inputs, machines, empty_store, command
):
    for name in "ab":
        machines.add_worker(name)
    with serving(lambda request: block(TEST)) as server:
        words = [*command.split(), "--dataset", "tasks.jsonl"]
        words += server.options if words[0] == "generate" else ()
        alone = cli(*words, "--out", "alone")
        for number in "12":
            empty_store()
            cli(*words, "--shard", f"{number}/2", "--out", number)
        merged = cli("merge", "1", "2", "--out", "merged")
        machines.client.wait_for_workers(2)
        machines.lose_a_busy_worker()
        remote = cli(
            *words, "--scheduler", machines.address, "--out", "remote", SWT_AUDIT_CACHE="own"
        )
    assert "is run again" in remote.err, remote.err
    assert alone.code == merged.code == remote.code, (alone.err, merged.err, remote.err)
    assert len(contents("alone")["results.jsonl"].splitlines()) >= 4
    expected, shards = contents("alone"), contents("merged")
    if words[0] == "generate":  # both shards pay for the prompts that their tasks have in common
        del expected["summary.json"], shards["summary.json"]
    assert {name: shards.get(name) for name in expected} == expected
    assert contents("remote") == contents("alone")


@pytest.mark.sandbox
def test_the_shards_of_a_history_give_its_tasks(cli, tmp_path):
    history = History(tmp_path / "calc", CALC)
    history.fix_clamp()
    command = ("mine", history.path, "--format", "harbor")
    cli(*command, "--out", "alone")
    for number in "12":
        cli(*command, "--shard", f"{number}/2", "--out", number)
    assert cli("merge", "1", "2", "--out", "merged").code == 0
    assert len(contents("alone")["tasks.jsonl"].splitlines()) == 1
    assert contents("merged") == contents("alone")


def test_the_shards_of_a_probe_give_its_rows(cli):
    with serving(lambda request: "calc.py") as server:
        command = ("probe", "--split", "sample", *server.options)
        cli(*command, "--out", "alone")
        for number in "12":
            cli(*command, "--shard", f"{number}/2", "--out", number)
    assert cli("merge", "1", "2", "--out", "merged").code == 0
    assert contents("merged")["results.jsonl"] == contents("alone")["results.jsonl"] != b""
