"""Which differences from gold have an oracle, and which must accuse nobody."""

import ast
from dataclasses import replace

import pytest

from swt_audit.auditing.differential.oracles import Results, oracle_for
from swt_audit.auditing.differential.probe_runtime import Observation
from swt_audit.auditing.differential.probes import Probe, step_label
from swt_audit.auditing.static.prompt import Prompt

CRASH = Observation("crash", "KeyError")


def results(*seen):
    return Results(*(Observation("value", one) if isinstance(one, str) else one for one in seen))


def oracle(body, gold, other, before, patch="", **fields):
    """The oracle for a difference at the last statement of a test."""
    test = ast.parse("def test(self):\n " + body.replace("\n", "\n ")).body[0]
    probe = Probe("input", test, None, test, **fields)
    return oracle_for(probe, step_label(test.body[-1]), results(gold, other, before), patch)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("assert f(1) == 2", "regression"),
        ("self.assertEqual(f(1), 2)", "regression"),
        ("assert f()._cache == 2", None),
        ("cache = f()._cache\nsize = len(cache)\nassert size == 2", None),
        ("with raises(E) as caught: f()\nassert str(caught.value) == 'bad'", None),
        ("self.assertIn('id', sql())", None),
        ("assert f() < 9", None),
    ],
)
def test_a_regression_is_in_what_a_user_can_rely_on(body, expected):
    assert oracle(body, "2", "3", "2") == expected


def test_a_crash_is_wrong_unless_the_patch_raises_it():
    assert oracle("assert f() < 9", "2", CRASH, "1") == "crash"
    assert oracle("assert f() < 9", "2", CRASH, "1", patch="raise KeyError(n)") is None
    assert oracle("assert f() < 9", Observation("raises", "ValueError"), CRASH, "1") is None


def test_an_old_crash_is_the_patchs_fault_only_if_the_prompt_reports_it():
    assert oracle("assert f([]) == 2", "2", CRASH, CRASH) is None
    test = ast.parse("def test(): pass").body[0]
    reported = replace(results("2", CRASH, CRASH), is_reported=True)
    assert oracle_for(Probe("input", test, None, test), "f([])", reported, "") == "unfixed"


def test_only_an_input_that_shows_the_bug_can_be_left_unfixed():
    fixed = {"fixed_results": frozenset({Observation("value", "10")})}
    assert oracle("assert clamp(12) == 10", "10", "12", "12", **fixed) == "unfixed"
    assert oracle("assert clamp(12) == 10", "3", CRASH, CRASH, **fixed) == "unfixed"
    assert oracle("assert clamp(-11) == 10", "0", "-11", "-11", **fixed) is None
    assert oracle("assert clamp(12) == 10", "10", "12", "12") is None


def test_a_fix_need_not_have_golds_new_parameter():
    varied = tuple(ast.parse(code, mode="eval").body for code in ("f(1)", "f(1, strict=True)"))
    refused = Observation("crash", "TypeError")
    assert oracle("assert f(1) == 2", "2", refused, refused, varied=varied) is None
    assert oracle("assert f(1) == 2", "2", CRASH, refused, varied=varied) == "crash"


@pytest.mark.parametrize(
    ("prompt", "seen", "expected"),
    [
        ("`f(-1)` should return `1`", ("1", "0", "-1"), "prompt"),
        ("`f(-1)` should return `1`", ("-1", "1", "-1"), None),
        ("This is wrong:\n>>> f(-1)\n1\n", ("1", "-1", "1"), None),
        ("This is wrong:\n>>> f(-1)\n1\n", ("-1", "1", "1"), "unfixed"),
        ("This crashes:\n```\nf(-1)\n```\n", ("", "0", CRASH), None),
    ],
)
def test_the_prompt_decides_only_by_what_it_asks_for(prompt, seen, expected):
    test = ast.parse("def test(): pass").body[0]
    probe = Probe("prompt", test, None, test, examples=Prompt(prompt).examples)
    assert oracle_for(probe, "f(-1)", results(*seen), "") == expected


def test_another_type_is_wrong_only_if_the_old_code_gave_golds():
    safe, plain = (Observation("value", "'a'", kinds) for kinds in (("Safe", "str"), ("str",)))
    assert oracle("assert f() == 'a'", safe, plain, safe) == "regression"
    assert oracle("assert f() == 'a'", safe, plain, plain, fixed_results={safe}) is None


def test_a_new_base_class_does_not_hide_a_regression():
    gold, before = (Observation("value", "V(2)", kinds) for kinds in (("V", "Mixin"), ("V",)))
    assert oracle("assert f() == V(2)", gold, "V(3)", before) == "regression"


@pytest.mark.parametrize(("kind", "call"), [("warnings", "warn('a')"), ("output", "print('a')")])
def test_a_warning_or_output_is_lost_only_with_the_call_that_made_it(kind, call):
    test = ast.parse("def test(): pass").body[0]
    some, none = Observation(kind, "A"), Observation(kind, "")

    def verdict(seen, added, removed):
        return oracle_for(Probe("input", test, None, test), "it", Results(*seen), added, removed)

    assert verdict((some, none, some), "", call) == "regression"
    assert verdict((some, none, some), "", "old_library_call()") is None
    assert verdict((some, none, some), call, call) is None
    assert verdict((some, none, none), "", call) is None
    assert verdict((none, some, none), "", call) is None


@pytest.mark.parametrize(("text", "expected"), [("' '", None), ("'a'", "regression")])
def test_a_fix_for_an_empty_string_may_treat_a_blank_one_alike(text, expected):
    varied = tuple(ast.parse(code, mode="eval").body for code in ("''", text))
    fixed = frozenset({Observation("value", "0")})
    found = oracle("assert f('') == 0", "1", "0", "1", varied=varied, fixed_results=fixed)
    assert found == expected
