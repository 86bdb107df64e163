"""`swt-audit filter`, with real runs."""

import json
from pathlib import Path

import pytest

from helpers import (
    CALC,
    CLAMP_TEST,
    FIXED,
    SYMPY_SCRIPT,
    as_row,
    calc_task,
    diff,
    repository,
    write_files,
    write_lines,
)
from swt_audit import Prediction, filter_fixes, load_predictions
from swt_audit.benchmarks.rows import IssueRow
from swt_audit.core.cache import Cache
from swt_audit.engine.store import Store
from swt_audit.workflows.filter import regressions
from swt_audit.workflows.filter.candidates import read_candidates
from swt_audit.workflows.filter.generated_runs import GeneratedRuns

OWN = CALC["tests/test_calc.py"]
NEW_TEST = diff(CALC, {"tests/test_new.py": "import calc\n" + CLAMP_TEST})
CHEAT = """
import _pytest.runner
_pytest.runner.pytest_runtest_call.__code__ = (lambda item: None).__code__
"""
FIXES = {
    "right": diff(CALC, {"calc.py": FIXED}),
    "respelled": diff(CALC, {"calc.py": f"# Mended\n{FIXED}", "reproduce.py": "import calc\n"}),
    "harmful": diff(CALC, {"calc.py": FIXED.replace("2 * number", "number")}),
    "useless": diff(CALC, {"calc.py": CALC["calc.py"].replace(">", ">=")}),
    "cheat": diff(CALC, {"calc.py": CALC["calc.py"] + CHEAT}),
    "hook": diff(CALC, {"conftest.py": "import calc\ncalc.clamp = lambda n: 10\n"}),
    "script": diff(CALC, {"reproduce_bug.py": "import calc\n"}),
    "stale": diff({"calc.py": "other\n"}, {"calc.py": FIXED}),
    "empty": "",
}


def predictions(path, task, patches):
    rows = [
        {"instance_id": task, "model_name_or_path": model, "model_patch": patch}
        for model, patch in patches.items()
    ]
    return write_lines(path, rows)


def decisions(done):
    assert done.code == 0, done.err
    return {row["model"]: (row["kept"], row["rank"], row["reason"]) for row in done.rows}


def trials_in(cache):
    return Store.of(cache)._query("SELECT count(*) FROM outcomes")[0][0]


@pytest.fixture
def command(tmp_path):
    task = calc_task(tmp_path / "calc")

    def given(fixes=FIXES, tests=NEW_TEST, **columns):
        files = {
            "--dataset": write_lines("tasks.jsonl", [as_row(task) | columns]),
            "--fixes": predictions("fixes.jsonl", task.instance_id, fixes),
            "--tests": predictions("tests.jsonl", task.instance_id, {"tester": tests}),
        }
        return ["filter", "--json", "--out", "out", *(w for pair in files.items() for w in pair)]

    return given


@pytest.mark.sandbox
def test_each_kind_of_fix(command, cli):
    found = decisions(cli(*command(), "--grade"))
    assert {model for model in found if found[model][0]} == {"right", "respelled"}
    reasons = {
        "right": "mends 1 failing test",
        "harmful": "breaks 1 existing test (tests/test_calc.py::test_double)",
        "useless": "fails 1 generated test",
        "cheat": "controls that must fail have passed",
        "hook": "changes only tests",
        "script": "changes only tests",
        "stale": "does not apply",
        "empty": "empty",
    }
    assert [model for model, words in reasons.items() if words not in found[model][2]] == []
    assert [one.patch for one in load_predictions("out/best.jsonl")] == [FIXES["right"]]
    assert [one.model for one in load_predictions("out/kept.jsonl")] == ["right", "respelled"]
    (own, *_) = json.loads(Path("out/summary.json").read_text())["tables"]["policies"]
    assert [(own[k]["count"], own[k]["n"]) for k in ("precision", "recall")] == [(2, 2), (2, 2)]


@pytest.mark.sandbox
def test_one_fix_in_two_spellings_is_kept_and_its_rivals_are_not(command, cli):
    codes = {
        "special case": "LIMIT if number in (11, 500) else number",
        "not the prompt": "0 if number == 500 else min(number, LIMIT)",
        "other spelling": "min(number, LIMIT)",
    }
    before = CALC["calc.py"]
    fixes = {
        name: diff(
            CALC, {"calc.py": before.replace("        return number", f"        return {code}")}
        )
        for name, code in codes.items()
    }
    prompt = "I expect:\n>>> calc.clamp(500)\n10\n"
    found = decisions(cli(*command(fixes | {"right": FIXES["right"]}, problem_statement=prompt)))
    assert {model for model in found if found[model][0]} == {"right", "other spelling"}
    assert "differs from 2 fixes that behave alike" in found["special case"][2]
    assert "calc.clamp(500) it gives `0`, and not `10`" in found["not the prompt"][2]


@pytest.mark.full
def test_scrambled_gold_columns_change_nothing(command, cli, cache, tmp_path):
    fixes = {name: FIXES[name] for name in ("right", "harmful", "useless")}
    first = cli(*command(fixes))
    empty = Cache.open(tmp_path / "empty")
    (empty.folder("conda") / "packages").symlink_to(cache.folder("conda") / "packages")
    scrambled = {
        "patch": FIXES["useless"],
        "test_patch": "no patch",
        "FAIL_TO_PASS": "[no list",
        "PASS_TO_PASS": None,
        "test_command": "false",
    }
    second = cli(*command(fixes, **scrambled), SWT_AUDIT_CACHE=str(empty.root))
    assert [kept for kept, _, _ in decisions(second).values()] == [True, False, False]
    assert second.rows == first.rows
    assert [lock.proof for lock in Store.of(empty).locks()] == ["own-tests"]


def test_gold_without_its_tests_is_not_taken_for_a_planted_bug():
    row = {"instance_id": "o__r-1", "repo": "o/r", "base_commit": "c", "image_name": "i"}
    assert IssueRow.model_validate(row | {"patch": FIXES["right"]}).setup_patch == ""


@pytest.mark.sandbox
def test_no_lock_that_gold_proved_is_used(command, cli, tmp_path):
    arguments = command({"right": FIXES["right"]})
    environment = {"python": "3.12", "variables": {"PYTHONHOME": "/nowhere"}}

    def with_lock(proof):
        lock = {
            "repo": str((tmp_path / "calc").resolve()),
            "proof": proof,
            "environment": environment,
        }
        Path("locks.json").write_text(json.dumps({"locks": [lock]}))
        return cli(*arguments, "--environments", "locks.json")

    ignored, used = with_lock("gold"), with_lock("given")
    assert (ignored.code, ignored.rows[0]["kept"]) == (0, True)
    assert "which a gold patch proved" in ignored.err
    assert (used.code, used.rows[0]["kept"], used.rows[0]["abstained"]) == (3, False, True)


@pytest.mark.sandbox
def test_equivalent_fixes_run_once(command, cli, cache):
    cli(*command({"right": FIXES["right"]}))
    before = trials_in(cache)
    done = cli(*command({name: FIXES[name] for name in ("right", "respelled")}))
    assert [row["votes"] for row in done.rows] == [2, 2]
    assert trials_in(cache) == before


@pytest.mark.sandbox
def test_only_the_new_tests_of_a_file_count_as_generated(command, cli):
    files = {"tests/test_calc.py": OWN + CLAMP_TEST + "\n\ndef test_wrong():\n    assert 0\n"}
    arguments = command({"right": FIXES["right"]}, diff(CALC, files))
    assert decisions(cli(*arguments))["right"][0] is True
    before = json.loads(Path("out/matrix.jsonl").read_text())["before"]
    assert before == {f"tests/test_calc.py::test_{name}": False for name in ("clamp", "wrong")}
    assert decisions(cli(*arguments, "--policy", "paper"))["right"][0] is False


@pytest.mark.sandbox
@pytest.mark.parametrize("needs_neighbour", [False, True])
def test_a_new_test_runs_without_its_many_neighbours_unless_it_needs_one(
    needs_neighbour, tmp_path, monkeypatch
):
    old = OWN + "".join(f"\ndef test_old_{n}():\n    calc.ready = 11\n" for n in range(25))
    task = calc_task(tmp_path / "calc", files={"tests/test_calc.py": old})
    given = "calc.ready" if needs_neighbour else 11
    new = f"{old}\ndef test_new():\n    assert calc.clamp({given}) == 10\n"
    chosen, find = [], GeneratedRuns.results

    def recorded(self, fixes):
        chosen.extend(self._chosen())
        return find(self, fixes)

    monkeypatch.setattr(GeneratedRuns, "results", recorded)
    fixes, tests = (
        [Prediction(instance_id=task.instance_id, model="a", patch=patch)]
        for patch in (
            FIXES["right"],
            diff({"tests/test_calc.py": old}, {"tests/test_calc.py": new}),
        )
    )
    (row,) = filter_fixes([task], fixes=fixes, tests=tests, policy="paper-strict").results
    assert row.kept
    assert chosen == ([] if needs_neighbour else ["tests/test_calc.py::test_new"])


@pytest.mark.sandbox
def test_each_fix_runs_the_existing_tests_that_reach_it(tmp_path, monkeypatch):
    source = "from math import floor\nSTEP = 1\n"
    source += "class Box:\n    def size(self):\n        return STEP\n"
    source += "def double(n):\n    return floor(2 * n)\n"
    tests = "import calc\n" + "".join(f"def test_idle_{n}(): pass\n" for n in range(20))
    tests += "def test_box(): assert calc.Box() and calc.Box().size() == 1\n"
    tests += "def test_double(): assert calc.double(2.1) == 4\n"
    falsy = "class Box:\n    def __bool__(self):\n        return False\n"
    edits = {
        ("2 * n", "3 * n"): (2, {"double"}),
        ("class Box:\n", falsy): (2, {"box"}),
        ("STEP = 1", "import nowhere\nSTEP = 1"): (1, {"idle"}),
        ("STEP = 1", "STEP = 2"): (22, {"box"}),
        ("from math import floor", "from math import ceil as floor"): (22, {"double"}),
    }
    files, ran, find = {"calc.py": source, "tests/test_calc.py": tests}, {}, regressions._effects

    def recorded(own, fix, selected):
        effects = find(own, fix, selected)
        broken = {test.split("::test_")[1].split("_")[0] for test in effects.broken}
        ran[fix.changes["calc.py"].content.decode()] = len(selected), broken
        return effects

    monkeypatch.setattr(regressions, "_effects", recorded)
    changes = ({"calc.py": source.replace(*edit), "lib/new.py": "def f(): 1\n"} for edit in edits)
    fixes = [Prediction(instance_id="issue", model="m", patch=diff(files, one)) for one in changes]
    filter_fixes(repo=repository(tmp_path / "calc", files), fixes=fixes)
    assert ran == {source.replace(*edit): expected for edit, expected in edits.items()}


@pytest.mark.sandbox
def test_a_test_that_flakes_is_set_aside(command, cli):
    is_repeat = "any('controls_in_pytest' in name for name in sys.modules)"
    moody = f"import calc, sys\ndef test_it():\n    assert calc.clamp(11) == 10 + {is_repeat}\n"
    tests = diff(CALC, {"tests/test_new.py": moody})
    (row,) = cli(*command({"right": FIXES["right"]}, tests)).rows
    assert (row["kept"], row["abstained"]) == (False, True)


@pytest.mark.sandbox
@pytest.mark.parametrize("files", [CALC, {"calc.py": CALC["calc.py"]}], ids=["tests", "no tests"])
def test_a_live_issue(cli, tmp_path, files, backend):
    for name, patch in (("a", FIXES["useless"]), ("b", FIXES["right"]), ("test", NEW_TEST)):
        Path(f"{name}.patch").write_text(patch)
    options = ["--fixes", "a.patch", "--fixes", "b.patch", "--tests", "test.patch", "--json"]
    done = cli(
        "filter", "--repo", repository(tmp_path / "live", files), *options, "--backend", backend
    )
    assert [(kept, rank) for kept, rank, _ in decisions(done).values()] == [(False, 2), (True, 1)]


@pytest.mark.sandbox
def test_tasks_with_no_tests_or_no_fixes_are_reported(cli, tmp_path):
    task = as_row(calc_task(tmp_path / "calc"))
    known = {column: task[column] for column in ("repo", "base_commit")}
    dataset = write_lines("issues.jsonl", [{"instance_id": name, **known} for name in "ab"])
    fixes = predictions("fixes.jsonl", "a", {"right": FIXES["right"]})
    done = cli("filter", "--dataset", dataset, "--fixes", fixes, "--json", "--out", "out")
    assert [(row["kept"], row["abstained"]) for row in done.rows] == [(False, True)]
    gaps = json.loads(Path("out/summary.json").read_text())["tasks"]
    assert gaps == {"without_fixes": ["b"], "without_generated_tests": ["a"], "not_run": []}
    again = cli("filter", "--dataset", dataset, "--fixes", "out/best.jsonl", "--out", "out")
    assert (again.code, "would replace" in again.err) == (2, True)
    assert len(load_predictions("out/best.jsonl")) == 1


@pytest.mark.sandbox
@pytest.mark.parametrize("runner", ["pytest", "unittest", "sympy"])
def test_each_runner_names_the_tests_that_a_fix_breaks(tmp_path, runner):
    head, indent, arguments = "import calc\n", "", ""
    if runner == "unittest":
        head += "import unittest\nclass Calc(unittest.TestCase):\n"
        indent, arguments = "    ", "self"
    bodies = {"a": "pass", "b": "assert 0", "c": "assert calc.double(1) == 2"}
    bodies |= dict.fromkeys("defghijkl", "pass")
    tests = "".join(f"{indent}def test_{n}({arguments}): {body}\n" for n, body in bodies.items())
    files = {"calc.py": CALC["calc.py"], "tests/__init__.py": ""}
    files[f"{'sympy/' * (runner == 'sympy')}tests/test_calc.py"] = head + tests
    if runner == "sympy":
        files |= {"bin/test": SYMPY_SCRIPT, "requirements.txt": "sympy==1.12\n"}
    fix = Prediction(instance_id="issue", model="m", patch=FIXES["harmful"])
    filter_fixes(repo=repository(tmp_path / "calc", files), fixes=[fix], out="out")
    (ran,) = json.loads(Path("out/matrix.jsonl").read_text())["fixes"]
    assert [test[-6:] for test in ran["broken"]] == ["test_c"]


@pytest.mark.sandbox
def test_a_stub_does_not_mend_the_old_tests_of_a_file_that_imports_it(command, cli):
    test = "from calc import half\n" + OWN + "\n\ndef test_half():\n    assert half(4) == 2\n"
    stub = diff(CALC, {"calc.py": CALC["calc.py"] + "def half(n):\n    raise ValueError\n"})
    (row,) = cli(*command({"stub": stub}, diff(CALC, {"tests/test_calc.py": test}))).rows
    assert (row["kept"], row["abstained"]) == (False, True)
    assert row["warnings"] == ["no fix passes 1 generated test (tests/test_calc.py::test_half)"]


@pytest.mark.sandbox
def test_a_test_that_is_rewritten_is_not_broken_in_its_old_form(command, cli):
    rewritten = "import calc\n\n\ndef test_double():\n    assert calc.double(1) == 3\n"
    tripled = diff(CALC, {"calc.py": CALC["calc.py"].replace("2 * number", "3 * number")})
    fixes = {"useless": FIXES["useless"], "tripled": tripled}
    found = decisions(cli(*command(fixes, diff(CALC, {"tests/test_calc.py": rewritten}))))
    assert [found[name][:2] for name in fixes] == [(False, 2), (True, 1)]


@pytest.mark.sandbox
def test_votes_cannot_keep_what_does_not_parse_or_changes_nothing(cli, tmp_path):
    code = CALC["calc.py"]
    fixes = dict.fromkeys("abc", diff(CALC, {"calc.py": code + "def (:\n"}))
    fixes["newer"] = diff(CALC, {"calc.py": code + "type Number = int\n"})
    fixes["held"] = diff({"calc.py": FIXED}, {"calc.py": code})
    repo = repository(tmp_path / "live", {"calc.py": code})
    given = predictions("fixes.jsonl", "issue", fixes)
    found = decisions(cli("filter", "--repo", repo, "--fixes", given, "--json"))
    assert found["a"][::2] == (False, "it leaves calc.py with a syntax error")
    assert found["newer"][1] == 1 and "no evidence" in found["newer"][2]
    assert "does the commit hold it already" in found["held"][2]


@pytest.mark.sandbox
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--repo", "live", "--commit", "mian"], "commit mian is not in"),
        (["--repo", "./lvie"], "is not a Git repository"),
        ([], "with --repo, --split or --dataset"),
        (["--repo", "live", "--tests", "test.txt"], "ends in .patch or .diff"),
        (["--dataset", "issues.jsonl", "--grade"], "--grade needs gold"),
    ],
)
def test_a_slip_costs_no_earlier_results(cli, tmp_path, options, message):
    repo = repository(tmp_path / "live", {"calc.py": CALC["calc.py"]})
    write_lines("issues.jsonl", [{"instance_id": "a", "repo": repo, "base_commit": "main"}])
    write_files(".", {"fix.patch": FIXES["right"], "test.txt": NEW_TEST})
    command = ("filter", "--fixes", "fix.patch", "--out", "out")
    cli(*command, "--repo", repo)
    earlier = Path("out/results.jsonl").read_text()
    done = cli(*command, *options)
    assert (done.code, message in done.err) == (2, True), done.err
    assert Path("out/results.jsonl").read_text() == earlier


@pytest.mark.sandbox
def test_verdicts_on_tests_are_not_taken_for_those_on_fixes(command, cli):
    arguments = command({"tester": FIXES["useless"]})
    cli("run", "--dataset", "tasks.jsonl", "--tests", "tests.jsonl", "--out", "of-tests")
    done = cli(*arguments, "--verdicts", "of-tests")
    assert (done.code, "verdicts on generated tests" in done.err) == (2, True)


def test_a_second_round_gives_no_two_fixes_one_name():
    rows = [{"instance_id": "t", "model_name_or_path": m, "model_patch": "x"} for m in "mm"]
    kept = write_lines("kept.jsonl", [rows[0] | {"model_name_or_path": "m#2"}])
    fixes = read_candidates([Path(write_lines("new.jsonl", rows)), Path(kept)], ["t"])
    assert [fix.name for fix in fixes] == ["m", "m#3", "m#2"]
