"""Files as people save or type them: read as the clean one is, or refused with the cause."""

import gzip
import json
import re
from datetime import date
from pathlib import Path

import pyarrow.parquet
import pytest

from helpers import write_files, write_lines
from swt_audit import load_predictions, load_tasks
from swt_audit.auditing.waivers import read_waivers
from swt_audit.benchmarks.facts import day_of
from swt_audit.benchmarks.sources import read_ids
from swt_audit.claims.review import score_review
from swt_audit.core.errors import InputError
from swt_audit.languages.locks import LockFile
from swt_audit.workflows.audit.inputs import read_solvers
from swt_audit.workflows.compare.reading import read_results
from swt_audit.workflows.filter.candidates import named_tasks, read_candidates
from swt_audit.workflows.profile.outcomes import read_outcomes

ROW = {
    "instance_id": "a-1",
    "repo": "a/b",
    "base_commit": "abc",
    "patch": "fix",
    "test_patch": "tests",
    "FAIL_TO_PASS": ["t"],
}
SUMMARY = '{"resolved": ["a-1"], "unresolved": ["a-2"]}'
LOCK = {"repo": "a/b", "environment": {"python": "3.9"}}
WAIVER = '[[waiver]]\nkind = "leak"\nreason = "Known."\n'


def saved(text, name="file.json"):
    """As Notepad would."""
    write_files(".", {name: "\ufeff" + text.replace("\n", "\r\n")})
    return Path(name)


def task_with(**columns):
    (task,) = load_tasks(dataset=write_lines("tasks.jsonl", [ROW | columns]))
    return task


def verdicts(path):
    (system,) = read_results(path)
    return {task: mark.resolved for task, mark in system.verdicts.items()}


def review(sheet):
    cases = {number: {"place": "file", "flagged": True} for number in (3, 2, 1)}
    saved(json.dumps({"flagged": 3, "unflagged": 0, "cases": cases}), "key.json")
    return score_review(sheet)


@pytest.mark.parametrize(
    "text",
    [
        '{"resolved": ["a-1 "], "unresolved": [" a-2"]}',
        '{\n"a-1": {"resolved": true}\n}{\n"a-2": {"resolved": false}\n}',
        '{"instance_id": "a-1", "model": "", "resolved": 1}\n\n'
        '{"resolved": "False", "instance_id": "a-2"}',
        '[{"instance_id": "a-1", "resolved": 1.0}, {"instance_id": "a-2", "resolved": 0.0}]',
        "instance_id;resolved\na-1;1,0\na-2;0,0\n",
        "instance_id,model,resolved\na-1, , True \na-2,,false\n",
        "```csv\ninstance_id,resolved\na-1,true\na-2,false\n```\n",
    ],
)
def test_verdicts(text):
    assert verdicts(saved(text)) == {"a-1": True, "a-2": False}


def test_no_summary_in_a_folder_is_passed_over():
    saved(SUMMARY.replace(":", " :"), "runs/a.json")
    Path("runs/._a.json").write_bytes(b"\0\5\x16\7\xb0")
    assert verdicts(Path("runs")) == {"a-1": True, "a-2": False}
    Path("runs/b.json").write_text(SUMMARY, "utf-16")
    with pytest.raises(InputError, match=r"b\.json, line 1: not UTF-8"):
        read_results(Path("runs"))


def test_a_summary_with_no_mean_coverage_is_still_of_tests():
    (system,) = read_results(saved(SUMMARY.replace("{", '{"Mean coverage": NaN, ')))
    assert system.mode == "tests"


def test_a_report_on_several_tasks_is_not_taken_for_one():
    report = saved('{"a-1": {"resolved": true}, "a-2": {"resolved": false}}', "runs/m/report.json")
    with pytest.raises(InputError, match="is on 2 tasks"):
        read_results(Path("runs"))
    assert verdicts(report) == {"a-1": True, "a-2": False}


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (load_predictions, '{"a-1": "one", "a-1": "other"}', "the key 'a-1' twice"),
        (read_results, '{"a-1": {"resolved": true}}\n' * 2, "line 2, key a-1: a second verdict"),
        (read_results, '["a-1"]', "row 1: Input should be an object"),
        (read_solvers, '{"instance_id": "a-1", "solved_by": []}\n' * 2, "a-1 has two rows"),
        (read_solvers, '{"instance_id": "a-1", "solved_by": 2}', "should be a valid list"),
        (read_waivers, WAIVER + 'rule = ""', "waiver.0.rule"),
        (LockFile.read, json.dumps({"locks": [LOCK, LOCK]}), "a/b has 2 locks"),
        (load_predictions, '```json\n{"a-1": ""}\n```', "line 1: not valid JSON (a Markdown fence"),
        (load_predictions, '{\n"a-1": "",\n}', "(a comma after the last item"),
        (load_predictions, '{\n// old\n"a-1": ""}', "line 2: not valid JSON (a comment"),
        (load_predictions, "{'a-1': ''}", "(a single quotation mark"),
        (load_predictions, '{"a-1": None}', "(a word of Python's"),
        (load_predictions, '{"a-1": \u201cx\u201d}', "(a curly quotation mark"),
        (load_predictions, '{"a-1":\xa0""}', "(the invisible character U+00A0"),
        (load_predictions, '{"a-1": ""', "(it ends too soon)"),
        (load_predictions, "version https://git-lfs.github.com/spec/v1\n", "`git lfs pull`"),
        (load_predictions, '{"instance_id": {"0": "a-1"}, "model_patch": {"0": ""}}', "orient="),
        (read_results, '{"instance_id": ["a-1"], "resolved": [true]}', "entry for each column"),
        (read_results, "instance_id,resolved\na-1,1\nAs of May,\n", "3: has only 'As of May'"),
        (read_results, "instance_id,resolved\na-1,WAHR\n", "true or false, and not 'WAHR'"),
        (read_results, "instance_id,resolved\n,1\n", "line 2: instance_id is empty"),
        (read_results, 'instance_id,resolved\n"a\nb",1\n', "instance_id: has a line break"),
        (read_ids, "a-1\n\ufeffa-2\n", "line 2: has the invisible character U+FEFF"),
        (read_ids, "a-1\xa0a-2\n", "line 1: has the invisible character U+00A0"),
        (read_waivers, WAIVER + "rule = \u201cx\u201d", "line 4: not valid TOML (a curly"),
        (read_waivers, WAIVER + 'rule =\xa0"x"', "line 4: not valid TOML (the invisible"),
        (read_waivers, WAIVER + "rule = x", "(Invalid value (at line 4, column 8))"),
        (read_waivers, WAIVER + 'rules = "x"', "waiver.0.rules: no such key is known"),
        (read_waivers, WAIVER.replace("leak", "Leak"), "and not 'Leak'"),
        (read_waivers, 'format = "1"', "format: Input should be 1, and not '1'"),
        (
            LockFile.read,
            '{"locks": [{"repo": "a/b", "environment": {"python": "3.9", "as_of": "1/2/2023"}}]}',
            "as_of: Input should be a date as YYYY-MM-DD, and not '1/2/2023'",
        ),
        (read_outcomes, "model,outcome\na,n/a\n", "should be a number, and not 'n/a'"),
        (read_outcomes, "model,outcome\na,\n", "line 2: outcome is empty"),
        (read_outcomes, "model;outcome\na;987\nb;1.234\n", "line 3: the point in 1.234 may"),
        (read_outcomes, "model\toutcome\na\t1.234\nb\t2,5\n", "line 2: the point in 1.234 may"),
        (read_outcomes, "model,outcome\na,50%\nb,40\n", "line 3: 40 has no %"),
        (review, "case,misreports\n1,yes\n1,no\n", "case 1 is answered twice"),
        (review, 'case,misreports,note\n1,yes,"all pass\n2,no,\n', "case 1: a quotation mark"),
        (review, "case,misreports,misreports\n1,yes,no\n", "one column `misreports`, and has 2"),
        pytest.param(review, "case,misreports\n1," + "y" * 200_000, "as CSV", id="long"),
    ],
)
def test_a_refusal_names_its_cause(read, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        'case,misreports,note\n1,no,"all pass" it says\n2,yes,"two\nlines"\n3,no,\n',
        "note;misreports;case\n;no;1\n;yes;2\n;no;3\nthe end\n",
        ",case,misreports\n0,1,no\n1,2,yes\n2,3,no\n",
    ],
)
def test_review_sheets(text):
    scores, differing = review(saved(text, "review.csv")).tables
    assert scores.rows[0]["reviewed"] == 3
    assert [row["case"] for row in differing.rows] == [1, 3]


def test_a_waivers_rule_with_a_stray_space():
    assert read_waivers(saved(WAIVER + 'rule = "prompt "'))[0].rule == "prompt"


def test_a_typed_lock():
    path = saved('{"locks": [{"repo": "a/b ", "environment": {"python": 3.10}}]}')
    assert LockFile.read(path).find(task_with()).environment.python == "3.10"


def test_an_exported_id_that_two_repositories_have():
    locks = [LOCK | {"instance_id": "a-1", "repo": repo} for repo in ("c/d", "a/b")]
    assert LockFile.read(saved(json.dumps({"locks": locks}))).find(task_with()).repo == "a/b"
    locks[0]["repo"] = None
    with pytest.raises(InputError, match="a-1 has 2 locks"):
        LockFile.read(saved(json.dumps({"locks": locks})))


def test_a_patch_with_its_ending_in_capitals():
    files = [saved("the fix", "A.PATCH")]
    (fix,) = read_candidates(files, ["a-1"])
    assert (fix.name, fix.prediction.patch, named_tasks(files)) == ("A", "the fix", set())


@pytest.mark.parametrize(
    "text", ["""['t[a b]' "t['c' 'd']"\n 't\\\\']""", """['t[a b]', "t['c' 'd']", 't\\\\']"""]
)
def test_lists_as_numpy_prints_them(text):
    assert task_with(FAIL_TO_PASS=text).fail_to_pass == ("t[a b]", "t['c' 'd']", "t\\")


@pytest.mark.parametrize("time", [1701011200000, 1701011200, 20231126, "2023-11-26T15:06:40Z"])
def test_times_as_pandas_writes_them(time):
    assert day_of(task_with(created_at=time).created_at) == date(2023, 11, 26)


def test_empty_cells_from_pandas():
    empty = float("nan")
    assert task_with(problem_statement=empty, image=empty) == task_with()
    path = write_lines("fixes.jsonl", [{"instance_id": "a-1", "model_patch": empty}])
    assert [(one.patch, one.fault) for one in load_predictions(path)] == [("", None)]


def test_harbors_variables_without_quotes():
    write_files("task", {"tests/test.sh": "", "solution/solve.sh": ""})
    (task,) = load_tasks(dataset=saved("[verifier.env]\nCI = true\nN = 2\n", "task/task.toml"))
    assert task.verifier.variables == {"CI": "true", "N": "2"}


@pytest.mark.parametrize(
    "line",
    ['["a-1"]', "'a-1'", "a-1,a-2", "a-1;", "a-1 a-2", "a-1\ta-2", "`a-1`", "\u201ca-1\u201d"],
)
def test_ids_that_would_exclude_nothing_are_refused(line):
    write_files(
        ".", {"ids.txt": "\ufeff# old, slow\r\n a-0 # it's flaky\r\n", "bad.txt": f"a-0\n{line}"}
    )
    assert read_ids(Path("ids.txt")) == {"a-0"}
    with pytest.raises(InputError, match="line 2: give one id a line"):
        read_ids(Path("bad.txt"))


def test_settings_with_a_key_twice_are_left_alone(cli):
    write_files(".", {".claude/settings.json": (text := '{"env": {"A": "1"}, "env": {}}')})
    done = cli("guard", "install", "--project", ".")
    assert (done.code, "'env' twice" in done.err) == (2, True)
    assert Path(".claude/settings.json").read_text() == text


def test_two_fixes_to_show_for_one_task_are_refused(cli):
    rows = [{"instance_id": "a-1", "model_name_or_path": name, "model_patch": ""} for name in "xy"]
    done = cli("generate", "--split", "sample", "--show-fix", write_lines("fixes.jsonl", rows))
    assert (done.code, "2 fixes for a-1" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("rows", "outcomes"),
    [
        ('model,outcome\na,"1,234.5"\nb,1.234', [1234.5, 1.234]),
        ("model;outcome\na;1.234,567\nb;0,5", [1234.567, 0.5]),
        ("model;outcome\na;1.234\nb;0.5", [1.234, 0.5]),
        ("model;outcome\na;1.2340\nb;2", [1.234, 2]),
        ("model,outcome\na,50%\nb,0.4", [0.5, 0.4]),
    ],
)
def test_outcomes_with_one_reading(rows, outcomes):
    assert list(read_outcomes(saved(rows, "outcomes.csv")).values()) == outcomes


def test_suffixes_in_capitals():
    row = {"instance_id": "a-1", "model_patch": "fix"}
    saved(json.dumps([row]), "mine.JSON")
    Path("mine.JSONL.GZ").write_bytes(gzip.compress(json.dumps(row).encode()))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), "mine.PARQUET")
    for name in ("mine.JSON", "mine.JSONL.GZ", "mine.PARQUET"):
        assert [(one.model, one.patch) for one in load_predictions(name)] == [("mine", "fix")]


def test_a_task_folders_unreadable_date_is_warned_of(caplog):
    gold = {"gold.patch": "fix", "test.patch": "", "tests.json": '{"FAIL_TO_PASS": ["t"]}'}
    write_files("a-1", gold | {"task.yaml": "repo: a/b\nbase_commit: c\ncreated_at: 1/2/2023\n"})
    (task,) = load_tasks(dataset="a-1")
    assert day_of(task.created_at) is None
    assert "a-1 has the created_at '1/2/2023'" in caplog.text
