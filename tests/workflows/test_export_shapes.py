"""Kept and repaired rows go back in the shape that they came in."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import pytest

from helpers import CALC, FIXED, diff, repository, write_lines
from swt_audit import load_tasks
from swt_audit.benchmarks.sources import load_dataset
from swt_audit.core.cache import Cache
from swt_audit.workflows.audit.export import Export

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


SOURCES = {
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
