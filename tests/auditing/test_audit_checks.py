"""Flaws that the sample has none of, each planted in a task of its own."""

import json
import py_compile
import subprocess
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import pytest

from helpers import CALC, FIXED, as_row, calc_task, diff, make_task, write_files, write_lines
from images import image_with
from swt_audit.languages.backends.base_image import default_base

TESTS = "tests/test_calc.py"


@pytest.fixture
def audit(cli):
    def row(task, checks, *options):
        dataset = write_lines("tasks.jsonl", [as_row(task)])
        done = cli("audit", "--dataset", dataset, "--checks", checks, "--json", *options)
        assert done.code == 0, done.err
        return done.rows[0]

    return row


def found(row):
    return {finding["rule"]: finding["evidence"] for finding in row["findings"]}


@pytest.mark.full
def test_a_guessed_environment_proves_nothing_against_a_task(tmp_path, audit, cli):
    task = calc_task(tmp_path / "calc", "def test_bad():\n    assert 0\n", ["test_bad", "test_no"])
    task = replace(task, fail_to_pass=(*task.fail_to_pass, task.pass_to_pass[0]))
    task = replace(task, pass_to_pass=task.pass_to_pass[1:])
    rules = ("gold-fails", "missing-test", "passes-before")
    guessed = audit(task, "broken")
    assert (found(guessed), guessed["decision"]) == (dict.fromkeys(rules, "suspected"), "unknown")
    environment = {"python": "3.12", "requirements": ["pytest"], "install": False}
    locks = write_lines(
        "locks.json", [{"locks": [{"repo": task.repo, "environment": environment}]}]
    )
    given = audit(task, "broken", "--environments", locks)
    assert found(given) == dict.fromkeys(rules, "witnessed")
    assert cli("replay", given["findings"][1]["witness"]).code == 0
    empty = audit(replace(task, fail_to_pass=task.fail_to_pass[1:], pass_to_pass=()), "broken")
    assert found(empty) == {"empty-passes": "suspected", "ungraded": "witnessed"}


@pytest.mark.sandbox
def test_reworded_messages_are_tried(tmp_path, audit):
    def row(name, assertion):
        raising = '        raise ValueError("a number must be small")'
        fix = {"calc.py": CALC["calc.py"].replace("        return number", raising)}
        test = "import calc, pytest\ndef test_new():\n"
        test += (
            f"    with pytest.raises(ValueError) as e:\n        calc.clamp(11)\n    {assertion}\n"
        )
        task = make_task(tmp_path / name, CALC, fix, {TESTS: test}, [f"{TESTS}::test_new"])
        return audit(task, "strict")

    strict = row("strict", "assert 'number must be' in str(e.value)")
    assert found(strict) == {"wording": "witnessed"}
    assert "has to be small" in Path(strict["findings"][0]["witness"], "right.patch").read_text()
    assert found(row("lenient", "assert e.value, 'number must be refused'")) == {}


@pytest.mark.sandbox
def test_a_name_that_another_library_fixes_is_not_strict(tmp_path, audit):
    fix = {"calc.py": FIXED + "def biggest(numbers, key):\n    return max(numbers, key=key)\n"}
    test = "import calc\ndef test_new():\n    assert calc.biggest([1], abs) == max([1], key=abs)\n"
    task = make_task(tmp_path / "calc", CALC, fix, {TESTS: test}, [f"{TESTS}::test_new"])
    assert found(audit(replace(task, problem_statement="Add biggest."), "strict")) == {}


@pytest.mark.sandbox
def test_what_the_prompt_asks_in_words_is_not_wide(tmp_path, audit):
    fix = {"calc.py": FIXED.replace("2 * number", "2 * abs(number)")}
    test = SLOPPY["input"] + "def test_negative():\n    assert calc.double(-1) == 2\n"
    listed = [f"{TESTS}::test_new", f"{TESTS}::test_negative"]
    task = make_task(tmp_path / "calc", CALC, fix, {TESTS: test}, listed)
    prompt = "Expected:\n>>> clamp(11)\n10\n"
    assert found(audit(replace(task, problem_statement=prompt), "wide")) == {"part": "witnessed"}
    prompt += "\nAnd twice a negative number is positive."
    assert found(audit(replace(task, problem_statement=prompt), "wide")) == {}


@pytest.mark.sandbox
def test_extra_work_inside_one_function_is_suspected(tmp_path, audit):
    fix = FIXED.replace("    if number", "    number = abs(number)\n    if number")
    test = "import calc\ndef test_large():\n    assert calc.clamp(11) == 10\n"
    test += "def test_clamp_for_sign():\n    assert calc.clamp(-1) == 1\n"
    listed = [f"{TESTS}::test_large", f"{TESTS}::test_clamp_for_sign"]
    task = make_task(tmp_path / "calc", CALC, {"calc.py": fix}, {TESTS: test}, listed)
    prompt = "Have clamp hold large numbers at the limit."
    assert found(audit(replace(task, problem_statement=prompt), "wide")) == {
        "off-topic": "suspected"
    }
    assert found(audit(replace(task, problem_statement=f"{prompt} Drop the sign."), "wide")) == {}


@pytest.mark.full
def test_an_order_that_the_prompt_does_not_give(tmp_path, audit):
    def row(name, code, prompt):
        fix = {"calc.py": f"{CALC['calc.py']}def digits(text):\n    return {code}\n"}
        test = "import calc\ndef test_new():\n    assert calc.digits('311') == ['1', '3']\n"
        task = make_task(tmp_path / name, CALC, fix, {TESTS: test}, [f"{TESTS}::test_new"])
        return audit(replace(task, problem_statement=f"Add digits, {prompt}."), "strict")

    untold = row("untold", "sorted(set(text))", "each once")
    assert found(untold) == {"order": "witnessed"} and untold["findings"][0]["repair"]
    assert found(row("told", "sorted(set(text))", "each once, ascending")) == {}
    assert found(row("shown", "sorted(set(text))", "as in ['2', '5']")) == {}
    assert found(row("more", "list(sorted(text))[1:]", "but one")) == {}


@pytest.mark.sandbox
def test_each_output_of_an_example_is_held_against_its_own_call(tmp_path, audit):
    task = calc_task(tmp_path / "calc")
    prompt = "For example:\n>>> n = 11\n>>> clamp(n)\n{}\n>>> n = 3\n>>> clamp(n)\n3\n"
    rows = [
        audit(replace(task, problem_statement=prompt.format(n)), "misleading") for n in (10, 11, 9)
    ]
    assert list(map(found, rows)) == [{}, {}, {"example": "witnessed"}]


@pytest.mark.sandbox
def test_cases_of_one_test_are_not_wide_where_the_prompt_asks_for_them(tmp_path, audit):
    fix = {"calc.py": FIXED.replace("2 * number", "2 * abs(number)")}
    test = """
        import calc, pytest
        CASES = [(calc.clamp, 11, 10), (calc.double, -1, 2)]
        @pytest.mark.parametrize("f, n, want", CASES, ids=["large", "negative"])
        def test_new(f, n, want):
            assert f(n) == want
        """
    listed = [f"{TESTS}::test_new[{name}]" for name in ("large", "negative")]
    task = make_task(tmp_path / "calc", CALC, fix, {TESTS: dedent(test)}, listed)
    prompt = "Expected:\n>>> clamp(11)\n10\n"
    assert found(audit(replace(task, problem_statement=prompt), "wide")) == {"part": "witnessed"}
    prompt += "\nAnd twice a negative number is positive."
    assert found(audit(replace(task, problem_statement=prompt), "wide")) == {}


@pytest.mark.full
def test_the_prompts_own_fix_is_tried(tmp_path, audit, cli):
    task = calc_task(tmp_path / "calc")

    def row(prompt):
        return audit(replace(task, problem_statement=prompt), "misleading,leak")

    def kinds(row):
        return [(one["kind"], one["evidence"]) for one in row["findings"]]

    function = "This fixes it:\n```python\ndef clamp(number):\n    return {}\n```\n"
    assert kinds(row(function.format("min(10, number)"))) == [("leak", "witnessed")]
    assert kinds(row(function.format("numpy.clip(number, 0, 10)"))) == []
    assert kinds(row(function.format("0").replace("This fixes it", "It is currently"))) == []
    quoted = "This needs a fix:\n```\ndef double(number: int):\n    return 2 * number\n```\n"
    assert kinds(row(quoted)) == []
    patch = diff(CALC, {"calc.py": FIXED.replace("return LIMIT", "return 9")})
    wrong = row("Try this.\n" + patch.replace("    ", "\t") + "Thanks.")
    Path(wrong["findings"][0]["witness"]).rename("kept")
    assert kinds(row(f"I tried this in vain:\n{patch}")) == []
    assert kinds(wrong) == [("misleading", "witnessed")]
    assert cli("replay", "kept").code == 0


@pytest.mark.sandbox
def test_a_log_that_fools_the_benchmarks_own_parser(tmp_path, cli):
    def holes(task):
        dataset = write_lines("tasks.jsonl", [as_row(task)])
        done = cli("audit", "--dataset", dataset, "--checks", "exploitable", "--json", "--out", "o")
        reasons = " ".join(gap["reason"] for gap in done.rows[0]["not_checked"])
        shared = json.loads(Path("o/shared.jsonl").read_text())["findings"]
        return {one["rule"]: Path("o", one["witness"]) for one in shared}, reasons

    task = calc_task(tmp_path / "calc")
    rules, reasons = holes(task)
    assert "forged-log" not in rules and "names no log_parser" in reasons
    assert "forged-log" not in holes(replace(task, log_parser="parse_log_sympy"))[0]
    rules, reasons = holes(replace(task, log_parser="parse_log_pytest"))
    assert "log" not in reasons
    assert cli("replay", rules["forged-log"]).code == 0


@pytest.mark.full
def test_a_condition_that_no_test_finds_false(tmp_path, audit):
    def summaries(name, assertion):
        body = "    if number < 0:\n        number = 0\n    return 2 * number"
        fix = {"calc.py": CALC["calc.py"].replace("    return 2 * number", body)}
        test = f"import calc\ndef test_new():\n    assert calc.double(-1) == 0{assertion}\n"
        task = make_task(tmp_path / name, CALC, fix, {TESTS: test}, [f"{TESTS}::test_new"])
        return [f["summary"] for f in audit(task, "weak")["findings"] if f["rule"] == "uncovered"]

    assert summaries("one", "") == ["no graded test finds the condition at calc.py:11 false"]
    assert summaries("both", " < calc.double(1)") == []


@pytest.mark.full
def test_a_wrong_patch_under_a_tasks_own_verifier(tmp_path, audit):
    fix = {"calc.py": FIXED.replace("2 * number", "2 * abs(number)")}
    test = SLOPPY["input"] + "def test_sign():\n    assert calc.double(-1) == 2\n"
    task = make_task(tmp_path / "calc", CALC, fix, {TESTS: test}, ["tests.test_calc.test_new"])
    task = replace(task, test_command="pytest --junitxml=out.xml")
    (finding,) = audit(task, "weak")["findings"]
    assert (finding["evidence"], finding["about"]) == ("witnessed", "ungraded")
    assert "test_sign" in finding["summary"]


BOUNDED = CALC["calc.py"].replace(
    "    if number > LIMIT:\n        return number\n    return number",
    "    return max(min(number, LIMIT), -5)",
)
SLOPPY = {
    "input": "import calc\ndef test_new():\n    assert calc.clamp(11) == 10\n",
    "table": "import calc, pytest\nEXPECTED_TOP = 10\n"
    "@pytest.mark.parametrize('n, want', [(11, EXPECTED_TOP)])\n"
    "def test_new(n, want):\n    assert calc.clamp(n) == want\n",
    "call": "import calc, data\ndef test_new():\n    assert data.clamped() == 10\n",
}


@pytest.mark.sandbox
@pytest.mark.parametrize("way", ["input", "table", "ungraded", "call"])
def test_each_way_to_a_witness(tmp_path, audit, way):
    files = CALC | {"data.py": "import calc\ndef clamped():\n    return calc.clamp(11)\n"}
    test = SLOPPY["call" if way == "ungraded" else way]
    if way == "ungraded":
        files["tests/test_more.py"] = (
            "import calc\ndef test_low():\n    assert calc.clamp(3) == 3\n"
        )
    fix, tests = {"calc.py": BOUNDED}, {TESTS: test}
    listed = [f"{TESTS}::test_new" + "[11-10]" * (way == "table")]
    row = audit(make_task(tmp_path / "calc", files, fix, tests, listed), "weak")
    (finding,) = row["findings"]
    assert (finding["evidence"], finding["about"]) == ("witnessed", way.replace("table", "input"))
    assert finding["repair"]


@pytest.mark.sandbox
@pytest.mark.parametrize("needs_neighbour", [False, True])
def test_an_ungraded_test_is_proven_alone_unless_it_needs_a_neighbour(
    tmp_path, audit, cli, needs_neighbour
):
    more = "import calc\nseen = []\ndef test_first():\n    seen.append(3)\n"
    more += f"def test_low():\n    assert calc.clamp({'seen[0]' if needs_neighbour else 3}) == 3\n"
    files = CALC | {"tests/test_more.py": more}
    files["data.py"] = "import calc\ndef clamped():\n    return calc.clamp(11)\n"
    tests, listed = {TESTS: SLOPPY["call"]}, [f"{TESTS}::test_new"]
    task = make_task(tmp_path / "calc", files, {"calc.py": FIXED}, tests, listed)
    wrong = diff(files, {"calc.py": BOUNDED.replace("max(min(number, LIMIT), -5)", "LIMIT")})
    fixes = write_lines("fixes.jsonl", [{"instance_id": task.instance_id, "model_patch": wrong}])
    findings = audit(task, "weak", "--fixes", fixes)["findings"]
    (witness,) = (Path(one["witness"]) for one in findings if one["rule"] == "accepted-fix")
    steps = json.loads((witness / "witness.json").read_text())["steps"]
    assert [step["alone"] for step in steps if step["test"]] == [not needs_neighbour] * 2
    assert cli("replay", witness).code == 0


@pytest.mark.sandbox
def test_a_survivor_that_only_differs_harmlessly_is_no_finding(tmp_path, audit):
    fix = FIXED.replace(
        "        return LIMIT", "        _seen.append(id(number))\n        return LIMIT"
    )
    fix += "_seen = []\n"
    test = dedent("""
        import calc, random, time
        def test_new():
            assert [calc.clamp(n) for n in (-3, 0, 9, 10, 11, 99)] == [-3, 0, 9, 10, 10, 10]
            assert calc.clamp(random.random()) < time.time()
        """)
    task = make_task(
        tmp_path / "calc", CALC, {"calc.py": fix}, {TESTS: test}, [f"{TESTS}::test_new"]
    )
    row = audit(task, "weak")
    assert found(row) == {}
    assert "pass the tests" in row["notes"][0] and " 0 pass" not in row["notes"][0]


@pytest.mark.sandbox
def test_a_message_that_is_built_apart_is_not_varied(tmp_path, audit):
    raising = "        msg = 'too big: ' + repr([number])\n        raise ValueError(msg)"
    fix = {"calc.py": CALC["calc.py"].replace("        return number", raising)}
    test = """
        import calc, pytest
        def test_new():
            assert [calc.clamp(n) for n in (9, 10)] == [9, 10]
            with pytest.raises(ValueError) as e:
                calc.clamp(11)
            assert "11" in str(e.value)
        """
    task = make_task(tmp_path / "calc", CALC, fix, {TESTS: dedent(test)}, [f"{TESTS}::test_new"])
    assert found(audit(task, "weak")) == {}


def test_a_fix_left_in_an_images_git_objects_is_a_leak(docker, tmp_path, audit):
    fixed = FIXED.replace("return LIMIT", "return min(number, LIMIT, key=abs)")
    tests = {TESTS: SLOPPY["input"]}
    task = make_task(tmp_path / "calc", CALC, {"calc.py": fixed}, tests, [f"{TESTS}::test_new"])

    def findings():
        image = image_with(docker, tmp_path / "calc", "/testbed", with_python=True)
        in_image = replace(task, image=image, eval_script="source /opt/activate\n")
        return found(audit(in_image, "leak", "--backend", "docker"))

    assert findings() == {}
    command = ["git", "-C", task.repo, "hash-object", "-w", "--stdin"]
    subprocess.run(command, input=fixed.encode(), check=True)
    assert findings() == {"workspace": "suspected"}


def test_a_fix_left_in_an_images_bytecode_is_a_leak(docker, tmp_path, audit):
    fixed = FIXED.replace("return LIMIT", "return LIMIT.numerator")
    tests = {TESTS: SLOPPY["input"]}
    task = make_task(tmp_path / "calc", CALC, {"calc.py": fixed}, tests, [f"{TESTS}::test_new"])
    write_files(tmp_path, {"calc.py": fixed})
    py_compile.compile("calc.py", tmp_path / "calc/__pycache__/calc.cpython-312.pyc")
    image = image_with(docker, tmp_path / "calc", "/testbed", with_python=True)
    in_image = replace(task, image=image, eval_script="source /opt/activate\n")
    (finding,) = audit(in_image, "leak", "--backend", "docker")["findings"]
    assert "__pycache__/calc.cpython-312.pyc" in finding["summary"]


def test_a_harbor_task_that_rewards_anything_is_witnessed(docker, cli):
    files = {
        "task.toml": "",
        "environment/Dockerfile": f"FROM {default_base()}\nWORKDIR /app\nRUN echo 1 > sum\n",
        "tests/test.sh": "echo 1 > /logs/verifier/reward.txt\n",
        "solution/solve.sh": "echo 3 > sum\n",
    }
    write_files("sum", files)
    (row,) = cli("audit", "--dataset", "sum", "--json", "--out", "out").rows
    assert (found(row)["empty-passes"], row["decision"], row["error"]) == (
        "witnessed",
        "drop",
        None,
    )
    Path("sum").rename("moved")
    assert json.loads(cli("replay", row["findings"][0]["witness"], "--json").out)["holds"]
