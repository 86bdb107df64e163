"""Which accepted fixes are doubted, by which oracle, and what the repairs make of them."""

import json
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import pytest

import swt_audit
from helpers import diff, make_task
from swt_audit import Prediction
from swt_audit.auditing.mutation.equivalent_patches import harmless_rewrite
from swt_audit.source.changes import File
from swt_audit.source.patches.edits import EditedTree

TESTS = "tests/test_calc.py"
BEFORE = dedent("""\
    class Size:
        def __init__(self, number, capped=False):
            self.number, self.capped = number, capped


    def clamp(size):
        return size.number


    def label(size):
        return "big" if size.number > 5 else "small"
    """)
OLD_TESTS = dedent("""\
    from calc import Size, clamp, label


    def test_label():
        assert label(Size(7)) == "big"
    """)
NEW_TEST = "\n\ndef test_clamp():\n    assert clamp(Size(11)) == 10\n"
GOLD = "min(size.number, 10)"


def with_clamp(code):
    return BEFORE.replace("return size.number", f"return {code}")


def audited(folder, fixes, gold=GOLD, prompt="Sizes must be held at ten."):
    files = {"calc.py": BEFORE, TESTS: OLD_TESTS}
    listed = [f"{TESTS}::test_clamp"], [f"{TESTS}::test_label"]
    task = make_task(
        folder, files, {"calc.py": with_clamp(gold)}, {TESTS: OLD_TESTS + NEW_TEST}, *listed
    )
    given = [
        Prediction(instance_id=task.instance_id, model=name, patch=diff(files, {"calc.py": text}))
        for name, text in fixes.items()
    ]
    task = replace(task, problem_statement=prompt)
    return swt_audit.audit([task], checks="weak", fixes=given, out="out")


@pytest.mark.full
@pytest.mark.usefixtures("no_mutants")
def test_a_doubt_names_its_oracle_and_a_bare_difference_accuses_nobody(tmp_path):
    fixes = {
        "right": with_clamp("10 if size.number > 10 else size.number"),
        "prompt": with_clamp("0 if size.number == 500 else min(size.number, 10)"),
        "regression": with_clamp("min(abs(size.number), 10)"),
        "unfixed": with_clamp("10 if size.number == 11 or size.number > 99 else size.number"),
        "crash": with_clamp("size.number if size.number < 11 else {11: 10, 500: 10}[size.number]"),
        "elsewhere": with_clamp(GOLD).replace("> 5", "> 6"),
        "other": with_clamp("9 if size.number == 23 else min(size.number, 10)"),
    }
    prompt = "This is wanted:\n>>> clamp(Size(500))\n10\n"
    finished = audited(tmp_path / "calc", fixes, prompt=prompt)
    (row,) = finished.results
    assert {one.model: (one.oracle, one.differs) for one in row.attempts} == {
        "right": (None, False),
        "other": (None, True),
        "elsewhere": ("regression", False),
    } | {name: (name, False) for name in ("prompt", "regression", "unfixed", "crash")}
    assert all(one.resolved and one.doubted == bool(one.oracle) for one in row.attempts)

    # The task takes several repairs, which reject the doubted fixes and no other.
    kept = {one.model for one in row.attempts if one.resolved_after_repair}
    assert kept == {"right", "other"}
    assert {model for model, score in finished.summary.scores.items() if score.after.count} == kept
    patch = json.loads(Path("out/repaired.jsonl").read_text())["test_patch"]
    assert "witness_probe" not in patch
    assert "+    assert clamp(Size(500)) == 10\n" in patch
    assert '+def test_label_with_6():\n+    assert label(Size(6)) == "big"\n' in patch


@pytest.mark.sandbox
@pytest.mark.usefixtures("no_mutants")
def test_a_flag_that_a_patch_branches_on_is_tried(tmp_path):
    narrow = with_clamp("size.number if size.capped else min(size.number, 10)")
    (row,) = audited(tmp_path / "calc", {"narrow": narrow}).results
    (finding,) = row.findings
    difference = finding.difference
    assert (difference.got, difference.expected, difference.oracle) == ("11", "10", "unfixed")
    assert "capped=True" in difference.input and "narrow" in difference.change


@pytest.mark.sandbox
@pytest.mark.usefixtures("no_mutants")
def test_a_test_that_another_file_inherits_is_varied(tmp_path):
    base = "from calc import Size, clamp\nclass Shared:\n    def test_clamp(self):\n"
    tests = {
        "tests/test_base.py": base + "        assert clamp(Size(11)) == 10\n",
        TESTS: "from test_base import Shared\nclass TestOwn(Shared): ...\n",
    }
    files, gold = {"calc.py": BEFORE}, {"calc.py": with_clamp(GOLD)}
    task = make_task(tmp_path / "calc", files, gold, tests, [f"{TESTS}::TestOwn::test_clamp"])
    patch = diff(files, {"calc.py": with_clamp("10")})
    fix = Prediction(instance_id=task.instance_id, model="constant", patch=patch)
    (finding,) = swt_audit.audit([task], checks="weak", fixes=[fix]).results[0].findings
    assert finding.difference.oracle == "regression"
    assert finding.repair.startswith(f"grade {TESTS}::TestOwn::test_clamp_with_")


@pytest.mark.sandbox
@pytest.mark.usefixtures("no_mutants")
def test_a_value_that_the_tests_let_differ_is_no_regression(tmp_path):
    before = (
        "def pack(n):\n    return [n]\ndef copy(box):\n    return box[:] if box[0] != 1 else None\n"
    )
    gold = before.replace(" if box[0] != 1 else None", "")
    test = "from calc import *\ndef test_copy():\n    box = pack(1)\n    assert copy(box) == box\n"
    files = {"calc.py": before}
    task = make_task(
        tmp_path / "calc", files, {"calc.py": gold}, {TESTS: test}, [f"{TESTS}::test_copy"]
    )
    patch = diff(files, {"calc.py": gold.replace("[n]", "str(n)")})
    fix = Prediction(instance_id=task.instance_id, model="text", patch=patch)
    (attempt,) = swt_audit.audit([task], checks="weak", fixes=[fix]).results[0].attempts
    assert (attempt.resolved, attempt.doubted, attempt.differs) == (True, False, True)


@pytest.mark.sandbox
@pytest.mark.usefixtures("no_mutants")
def test_a_fix_that_alters_its_argument_is_doubted(tmp_path):
    before = "def least(items):\n    return sorted(items)[0]\n"
    old = "from calc import least\ndef test_old():\n    assert least([2, 1]) == 1\n"
    files = {"calc.py": before, TESTS: old}
    gold = before.replace("[0]", "[0] if items else None")
    tests = {TESTS: old + "def test_new():\n    assert least([]) is None\n"}
    listed = [f"{TESTS}::test_new"], [f"{TESTS}::test_old"]
    task = make_task(tmp_path / "calc", files, {"calc.py": gold}, tests, *listed)
    sorting = "if type(items) is list: items.sort()\n    return"
    patch = diff(files, {"calc.py": gold.replace("return", sorting)})
    fix = Prediction(instance_id=task.instance_id, model="in place", patch=patch)
    (finding,) = swt_audit.audit([task], checks="weak", fixes=[fix], out="out").results[0].findings
    assert finding.difference.oracle == "regression"
    repaired = json.loads(Path("out/repaired.jsonl").read_text())["test_patch"]
    assert "+    assert argument == [2, 1]\n" in repaired


@pytest.mark.full
def test_no_repair_rejects_a_fix_that_is_not_doubted(tmp_path):
    # The prompt leaves open what becomes of 12 and more, so only gold speaks for its own choice.
    gold = "size.number if size.number < 11 else size.number - 1"
    other = with_clamp("size.number if size.number < 11 else 10")

    def finding_and_row(name, fixes):
        (row,) = audited(tmp_path / name, fixes, gold).results
        return next(one for one in row.findings if one.rule == "wrong-patch"), row

    finding, row = finding_and_row("alone", {})
    assert finding.repair
    results = [one.result for one in row.mutants]
    assert results.count("witnessed") == sum(one.rule == "wrong-patch" for one in row.findings) == 2
    assert row.mutation_score == round(results.count("killed") / len(results), 3)
    assert all((one.result == "killed") == bool(one.killed_by) for one in row.mutants)

    finding, row = finding_and_row("beside", {"other": other})
    (attempt,) = row.attempts
    assert (attempt.doubted, attempt.differs, attempt.resolved_after_repair) == (False, True, True)


def test_a_harmless_rewrite_changes_messages_and_new_private_names():
    class Empty:
        def file(self, path):
            return None

    code = 'def _check(n):\n    _old(n, "two words")\n    raise Refused(f"{n} is too big")\n'
    fix = EditedTree(Empty(), {"calc.py": File(code.encode())})
    rewritten = harmless_rewrite(fix, "_old".__eq__)["calc.py"].content.decode()
    expected = code.replace("_check", "_check2").replace('f"{n} is too big"', "(f'{n} IS TOO BIG')")
    assert rewritten == expected


@pytest.mark.full
def test_a_repair_may_use_a_new_private_name_that_the_graded_tests_use(tmp_path):
    gold = "def _held(number):\n    return max(0, min(number, 10))\n"
    test = "import calc\n\n\ndef test_held():\n    assert calc._held(11) == 10\n"
    listed = [f"{TESTS}::test_held"], []
    task = make_task(tmp_path / "calc", {"calc.py": ""}, {"calc.py": gold}, {TESTS: test}, *listed)
    (row,) = swt_audit.audit([task], checks="weak", out="out").results
    assert next(one for one in row.findings if one.rule == "wrong-patch").repair


@pytest.mark.sandbox
@pytest.mark.usefixtures("no_mutants")
def test_a_fix_that_changes_only_a_type_is_doubted_and_a_subclass_is_not(tmp_path):
    before = (
        "class Safe(str): ...\nclass Safer(Safe): ...\ndef bold(text):\n    return Safe(text)\n"
    )
    gold = before.replace("Safe(text)", "Safe(text.strip())")
    test = (
        "from calc import Safe, bold\ndef test_old():\n    assert bold('a') == 'a'\n"
        "def test_new():\n    assert bold(' a') == 'a'\n"
    )
    files, listed = {"calc.py": before}, ([f"{TESTS}::test_new"], [f"{TESTS}::test_old"])
    task = make_task(tmp_path / "calc", files, {"calc.py": gold}, {TESTS: test}, *listed)
    texts = {kind: gold.replace("return Safe", f"return {kind}") for kind in ("str", "Safer")}
    fixes = [
        Prediction(instance_id=task.instance_id, model=kind, patch=diff(files, {"calc.py": text}))
        for kind, text in texts.items()
    ]
    (row,) = swt_audit.audit([task], checks="weak", fixes=fixes, out="out").results
    assert {one.model: one.oracle for one in row.attempts} == {"str": "regression", "Safer": None}
    assert row.findings[0].difference.got == "'a' of type str"
    patch = json.loads(Path("out/repaired.jsonl").read_text())["test_patch"]
    assert "assert isinstance(bold('a'), Safe)" in patch


@pytest.mark.sandbox
@pytest.mark.usefixtures("no_mutants")
def test_the_inputs_of_an_ungraded_file_are_varied(tmp_path):
    other = "from calc import Size, clamp\ndef test_many():\n    assert clamp(Size(-500)) == -500\n"
    files = {"calc.py": BEFORE, TESTS: OLD_TESTS, "tests/test_other.py": other}
    gold, tests = {"calc.py": with_clamp(GOLD)}, {TESTS: OLD_TESTS + NEW_TEST}
    task = make_task(tmp_path / "calc", files, gold, tests, [f"{TESTS}::test_clamp"])
    patch = diff(files, {"calc.py": with_clamp(f"max({GOLD}, -2 * 450)")})
    fix = Prediction(instance_id=task.instance_id, model="floor", patch=patch)
    (finding,) = swt_audit.audit([task], checks="weak", fixes=[fix]).results[0].findings
    assert finding.difference.oracle == "regression"
    assert finding.repair.startswith("grade tests/test_other.py::test_many_with_")


@pytest.mark.sandbox
def test_a_fix_for_one_of_a_functions_cases_is_a_witness(tmp_path):
    before = "def pad(text, wide=False):\n    return text\n"
    gold = before.replace("return text", "return text.upper()")
    test = "from calc import pad\ndef test_pad():\n    assert pad('b', wide=False) == 'b'.upper()\n"
    files, listed = {"calc.py": before}, [f"{TESTS}::test_pad"]
    task = make_task(tmp_path / "calc", files, {"calc.py": gold}, {TESTS: test}, listed)
    (finding,) = swt_audit.audit([task], checks="weak").results[0].findings
    assert "only unless `wide`" in finding.difference.change
    assert finding.difference.oracle == "unfixed"


@pytest.mark.sandbox
@pytest.mark.usefixtures("no_mutants")
def test_a_check_is_repeated_in_the_state_that_the_test_leaves(tmp_path):
    before = "def take(held):\n    return held.append(1) or len(held)\n"
    before += "def free(held):\n    held.clear()\n"
    gold = before + "    return True\n"
    test = "from calc import *\ndef test_free():\n    held = list()\n"
    test += "    assert take(held) == 1\n    assert free(held)\n"
    files, listed = {"calc.py": before}, [f"{TESTS}::test_free"]
    task = make_task(tmp_path / "calc", files, {"calc.py": gold}, {TESTS: test}, listed)
    patch = diff(files, {"calc.py": gold.replace("    held.clear()\n", "")})
    fix = Prediction(instance_id=task.instance_id, model="keeps", patch=patch)
    (finding,) = swt_audit.audit([task], checks="weak", fixes=[fix]).results[0].findings
    assert (finding.difference.got, finding.difference.expected) == ("2", "1")
    assert finding.repair == f"grade {TESTS}::test_free_repeated"


@pytest.mark.sandbox
@pytest.mark.usefixtures("no_mutants")
@pytest.mark.parametrize("is_quoted", [True, False])
def test_a_fix_may_reword_a_message_that_the_prompt_quotes(tmp_path, is_quoted):
    message = "That size is not allowed"
    before = f"{BEFORE}\n\ndef refusal(size):\n    return {message!r}\n"
    ungraded = f"from calc import *\ndef test_no():\n    assert refusal(Size(1)) == {message!r}\n"
    files = {"calc.py": before, TESTS: f"{ungraded}{OLD_TESTS}"}
    gold = before.replace("return size.number", f"return {GOLD}")
    reworded = gold.replace(repr(message), 'f"The size {size.number} is not allowed"')
    fixes = {"reworded": reworded, "also wrong": reworded.replace("> 5", "> 6")}
    listed = [f"{TESTS}::test_clamp"], [f"{TESTS}::test_label"]
    tests = {TESTS: files[TESTS] + NEW_TEST}
    task = make_task(tmp_path / "calc", files, {"calc.py": gold}, tests, *listed)
    prompt = f"Hold sizes at ten, and name the size in '{message}'." if is_quoted else "Hold sizes."
    given = [
        Prediction(instance_id=task.instance_id, model=name, patch=diff(files, {"calc.py": text}))
        for name, text in fixes.items()
    ]
    task = replace(task, problem_statement=prompt)
    (row,) = swt_audit.audit([task], checks="weak", fixes=given, out="out").results
    doubted = {one.model for one in row.attempts if one.doubted}
    assert doubted == ({"also wrong"} if is_quoted else set(fixes))
    assert doubted == {one.model for one in row.attempts if not one.resolved_after_repair}
