"""Kept and repaired rows go back in the shape that they came in."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import pytest

from helpers import CALC, FIXED, diff, repository, write_lines
from swt_audit import load_tasks
from swt_audit.auditing.findings import TaskAudit
from swt_audit.benchmarks.records import read_rows
from swt_audit.benchmarks.sources import load_dataset
from swt_audit.core.cache import Cache
from swt_audit.workflows.audit.export import Export
from swt_audit.workflows.audit.triage import repair_digest

ROW = {
    "instance_id": "a-1",
    "repo": "a/b",
    "base_commit": "abc",
    "patch": diff({"a.py": "x = 1\n"}, {"a.py": "x = 2\n"}),
    "test_patch": diff({}, {"test_a.py": "assert x\n"}),
    "problem_statement": "Add a limit.",
    "interface": "clamp(value)",
    "version": "3.10",
    "FAIL_TO_PASS": '["test_a.py::test_x"]',
}


def nemo(row):
    metadata = {"problem_statement": row["problem_statement"], "instance_dict": json.dumps(row)}
    return {"responses_create_params": {"input": [], "metadata": metadata}}


def sheet(rows):
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])
    Path("tasks.csv").write_bytes(text.getvalue().encode("utf-8-sig"))
    return "tasks.csv"


def exported(source):
    """The kept and the repaired file of a dataset's one task."""
    dataset = load_dataset(None, source, (), (), Cache.open())
    (task,) = dataset.tasks
    prompt = f"{task.problem_statement}\n\nIt is 10.\n"
    mended = replace(task, problem_statement=prompt, pass_to_pass=("test_a.py::test_y",))
    Path("out").mkdir()
    export = Export({"a-1": task}, dataset.originals, str(source), Path("out"))
    return export.chosen("kept", ["a-1"]), export.repaired({"a-1": mended})[0]


def saved(text, name="tasks.json"):
    Path(name).write_text(text + "\n")
    return name


def keyed(row, *, has_id=False):
    cells = dict(reversed(row.items()))
    return {"key": cells} if has_id else {cells.pop("instance_id"): cells}


SOURCES = {
    "list": lambda: saved(json.dumps([ROW])),
    "lines called .json": lambda: saved(json.dumps(ROW)),
    "keyed": lambda: saved(json.dumps(keyed(ROW))),
    "keyed, with its own id": lambda: saved(json.dumps(keyed(ROW, has_id=True))),
    "rebench": lambda: write_lines("tasks.jsonl", [ROW]),
    "csv": lambda: sheet([{"": "0"} | ROW]),
    "nemo": lambda: write_lines("tasks.jsonl", [nemo(ROW)]),
    "nemo in csv": lambda: sheet([{key: json.dumps(cell) for key, cell in nemo(ROW).items()}]),
    "pro": lambda: write_lines(
        "tasks.jsonl", [ROW | {"dockerhub_tag": "a", "problem_statement": '"Add a limit."'}]
    ),
}


@pytest.mark.parametrize("shape", SOURCES)
def test_rows_are_read_back_with_each_part_of_the_prompt_once(shape):
    source = Path(SOURCES[shape]())
    kept, repaired = exported(source)
    assert (kept.suffix, kept.read_bytes()) == (source.suffix, source.read_bytes())
    (task,) = load_tasks(dataset=repaired)
    assert task.problem_statement == (
        "Add a limit.\n\nIt is 10.\n\n\nNew interfaces introduced:\nclamp(value)"
    )
    assert (task.pass_to_pass, task.version) == (("test_a.py::test_y",), "3.10")


def test_every_copy_in_a_nested_row_is_repaired():
    _, repaired = exported(write_lines("tasks.jsonl", [nemo(ROW) | ROW]))
    row = json.loads(repaired.read_text())
    metadata = row["responses_create_params"]["metadata"]
    copies = (row, metadata, json.loads(metadata["instance_dict"]))
    assert {copy["problem_statement"] for copy in copies} == {"Add a limit.\n\nIt is 10.\n"}
    assert copies[2]["PASS_TO_PASS"] == ["test_a.py::test_y"]


def test_an_audit_of_a_sheet_takes_the_interfaces_names_as_stated(tmp_path, cli):
    row = ROW | {"repo": repository(tmp_path / "calc", CALC), "base_commit": "main"}
    row["patch"] = diff(CALC, {"calc.py": FIXED + "def upper_limit(): ...\n"})
    row["test_patch"] = diff({}, {"test_a.py": "def test_x():\n    calc.upper_limit()\n"})
    for number, (interface, is_strict) in enumerate([("upper_limit()", False), ("", True)]):
        source, out = sheet([row | {"interface": interface}]), Path(f"out-{number}")
        (result,) = cli("audit", "--dataset", source, "--static", "--json", "--out", out).rows
        assert any(found["kind"] == "strict" for found in result["findings"]) is is_strict
        assert (out / "kept.csv").read_bytes().startswith(b"\xef\xbb\xbfinstance_id;repo;")


def test_a_suffix_in_capitals_still_names_the_format():
    kept, _ = exported(saved(json.dumps([ROW]), "TASKS.JSON"))
    assert (kept.name, json.loads(kept.read_text())) == ("kept.json", [ROW])


def test_a_row_that_loses_its_password_keeps_its_key_and_version():
    row = ROW | {"repo": "https://me:secret@example.org/a/b"}
    text = json.dumps(keyed(row)).replace('"3.10"', "3.10")
    kept, _ = exported(saved(text))
    assert kept.read_text() == text.replace("me:secret@", "") + "\n"


def test_apply_and_merge_keep_a_dataset_keyed_by_id(tmp_path, cli):
    row = ROW | {"repo": repository(tmp_path / "calc", CALC), "base_commit": "main"}
    row["patch"] = diff(CALC, {"calc.py": FIXED + "def upper_limit(): ...\n"})
    row["test_patch"] = diff({}, {"test_a.py": "def test_x():\n    calc.upper_limit()\n"})
    del row["instance_id"]
    broken = {"instance_id": None}
    tasks = {"a-1": row, "a-2": row, "a-3": row, "a-4": broken, "a-5": broken}
    audit = ("audit", "--dataset", saved(json.dumps(tasks)), "--static")
    for number in (1, 2):
        cli(*audit, "--shard", f"{number}/2", "--out", f"part-{number}")
    cli("merge", "part-1", "part-2", "--out", "out")
    files = [json.loads(file.read_text()) for file in Path("out").glob("*repaired.json")]
    assert {name for rows in files for name in rows} == {"a-1", "a-2", "a-3"}

    first = read_rows(Path("out/results.jsonl"), TaskAudit)[0]
    decisions = [
        {"instance_id": "a-1", "repair": repair_digest(first)},
        {"instance_id": "a-2 ", "drop": True},
    ]
    saved(json.dumps({"format": 1, "tasks": decisions}), "decisions.json")
    assert cli("apply", "decisions.json", "--audit", "out", "--out", "settled").code == 0
    settled = json.loads(Path("settled/tasks.json").read_text())
    prompt = settled["a-1"]["problem_statement"]
    assert "`upper_limit`" in prompt
    del tasks["a-2"]
    assert settled == tasks | {"a-1": row | {"problem_statement": prompt}}
