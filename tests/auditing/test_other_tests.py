"""Differential tests from the repository: its history, and the calls in its test files."""

import ast

import pytest

import swt_audit
from helpers import CALC, CLAMP_TEST, FIXED, diff
from history import TESTS, History
from swt_audit import Prediction, Task
from swt_audit.auditing.differential.harvest import Harvest
from swt_audit.auditing.differential.inputs import flag_changes, input_changes, plain_copy
from swt_audit.auditing.differential.prompt_probes import prompt_probe, varied_prompts
from swt_audit.auditing.static.prompt import Prompt
from swt_audit.auditing.static.stated_outputs import wanted_outputs


def task_in(history, base):
    return Task(
        instance_id="test__calc-1",
        repo=str(history.path),
        base_commit=base,
        patch=diff(CALC, {"calc.py": FIXED}),
        test_patch=diff(CALC, {TESTS: CALC[TESTS] + CLAMP_TEST}),
        fail_to_pass=(f"{TESTS}::test_clamp",),
        pass_to_pass=(f"{TESTS}::test_double",),
    )


@pytest.mark.full
@pytest.mark.usefixtures("no_mutants")
def test_a_later_test_counts_only_if_gold_passes_it(tmp_path):
    history = History(tmp_path / "calc")
    task = task_in(history, history.git("rev-parse", "HEAD"))
    history.fix_clamp()
    later = (
        "\n\ndef test_feature():\n    assert calc.clamp(None) == 0\n"
        "\n\ndef test_speed():\n    while calc.clamp(11):\n        pass\n"
        "\n\ndef test_huge():\n    assert calc.clamp(7777) == 10\n"
    )
    new = FIXED.replace("    if number", "    number = number or 0\n    if number")
    history.commit("Take None", {"calc.py": new}, {TESTS: later})
    texts = {
        "narrow": FIXED.replace("> LIMIT", "> LIMIT and str(number)[:2] != chr(55) * 2"),
        "right": FIXED.replace("> LIMIT", ">= LIMIT"),
    }
    fixes = [
        Prediction(instance_id=task.instance_id, model=name, patch=diff(CALC, {"calc.py": text}))
        for name, text in texts.items()
    ]
    (row,) = swt_audit.audit([task], checks="weak", fixes=fixes).results
    (finding,) = row.findings
    assert [(one.oracle, one.resolved_after_repair) for one in row.attempts] == [
        ("test", False),
        (None, True),
    ]
    assert (finding.about, finding.repair) == ("later", f"grade {TESTS}::test_huge")


def test_a_call_borrows_what_other_calls_of_it_are_given():
    module = ast.parse(
        "def test_a():\n    assert rows(1) == []\n"
        "def test_b():\n    own = 3\n    rows(own, strict=True).reverse()\n"
    )
    probe = plain_copy(module.body[0], None, set())
    (changes,) = Harvest([module], {"rows"}).changes(probe, {"strict"})
    # The keyword is first, since the patch has its word. `own` is unknown in this test.
    assert [ast.unparse(one.new) for one in changes] == [
        "rows(1, strict=True)",
        "rows(1).reverse()",
    ]


def test_the_prompts_inputs_are_varied_up_to_the_statement_that_shows_the_bug():
    prompt = Prompt("Expected:\n>>> n = 5\n>>> print(7)\n>>> clamp(n)\n4\n>>> double(9)\n")
    given = prompt_probe(prompt.examples, ast.parse("def test(): pass").body[0], None)
    varied = list(varied_prompts(given, {"clamp(n)"}, [], 3))
    assert {tuple(one.source for one in probe.examples) for probe in varied} == {
        ("n = 5", "print(7)", "clamp(1)"),
        ("n = 6", "print(7)", "clamp(n)"),
        ("n = 0", "print(7)", "clamp(n)"),
    }
    assert not any(one.shown for probe in varied for one in probe.examples)


def test_an_input_that_a_test_repeats_is_changed_everywhere_at_once():
    test = "def test():\n    box = Box(size=1)\n    assert read(box, 'size') == 1"
    changes = input_changes(plain_copy(ast.parse(test).body[0], None, set()), set(), [])
    assert ast.unparse(changes[0][0].applied().function) == test.replace("size", "size2")


def test_no_changed_input_stops_a_file_from_loading():
    module = ast.parse(
        "@parametrize('name', [param(1, id='x')])\n"
        "def test_a(name):\n    assert read('name', name)\n"
        "async def test_b():\n    read(await other(), param(1, 7))\n"
    )
    probe = plain_copy(module.body[0], None, set())
    groups = [
        *input_changes(probe, {3}, []),
        *Harvest([module], {"read", "other", "param"}).changes(probe, set()),
        flag_changes(probe, [ast.keyword("strict", ast.Constant(True))]),
    ]
    texts = [ast.unparse(change.applied().function) for group in groups for change in group]
    assert {text.splitlines()[0] for text in texts} == {"@parametrize('name', [param(1, id='x')])"}
    assert not any("await" in text for text in texts)


def test_a_fix_must_give_all_of_the_prompts_output():
    examples = Prompt("I expect:\n>>> f(x)\nx + 1\n").examples
    assert wanted_outputs(examples, "f(x)", ["x", "x+1", "x + 10"]) == ["x+1"]


@pytest.mark.parametrize(
    ("lead_in", "wanted"),
    [
        ("The result should be `3`. This shows where it comes from:", []),
        ("Instead, the output should be `[3]`, a list. Look at its parts:", []),
        ("It should return `2`:", ["2"]),
        ("With 0 it gives `3`. I expected this:", ["2"]),
    ],
)
def test_a_wish_for_one_value_does_not_ask_for_the_next_output(lead_in, wanted):
    examples = Prompt(f"{lead_in}\n```\n>>> f(1)\n2\n```\n").examples
    assert wanted_outputs(examples, "f(1)", ["2", "3"]) == wanted
