"""The probe that the tests of witnesses and repairs are written with."""

import ast
import io
import sys
import warnings
from collections import defaultdict

import pytest

from swt_audit.auditing.differential.input_change import with_replaced
from swt_audit.auditing.differential.inputs import (
    alternatives,
    input_changes,
    input_nodes,
    plain_copy,
)
from swt_audit.auditing.differential.probe_runtime import Observation, differs
from swt_audit.core.resources import HARNESS
from swt_audit.source.syntax import compiles

sys.path.insert(0, str(HARNESS.parent))

from harness.witness_probe import NO_ERROR, Probe, observe  # noqa: E402

FAILURE = Observation("failure", "2 != 1")


def judge(expected, body):
    with Probe("0", None, (), {"": expected}) as probe:
        for value in body():
            with probe.step("value") as seen:
                seen.append(value)


def test_a_repairs_test_passes_only_with_the_value_that_it_watches():
    judge({"value": observe(1)}, lambda: [1])
    with pytest.raises(AssertionError, match="'2'.* in place of .*'1'"):
        judge({"value": observe(1)}, lambda: [2])
    with pytest.raises(AssertionError, match="not reached.*ZeroDivisionError"):
        judge({"value": observe(1)}, lambda: 1 / 0)
    with pytest.raises(AssertionError, match="not reached.*no error"):
        judge({"value": observe(1)}, list)


def test_a_fix_need_not_make_golds_calls_but_must_not_crash():
    expected = {"call 1 of helper(number=1)": observe(2)}
    judge(expected, list)
    with pytest.raises(AssertionError, match="not reached"):
        judge(expected, lambda: 1 / 0)


@pytest.mark.parametrize(
    "other", [Observation("failure", "3 != 1"), NO_ERROR, Observation("raises", "ValueError")]
)
def test_an_assertion_that_fails_with_gold_too_shows_nothing(other):
    assert not differs(FAILURE, other)


def test_an_assertion_that_fails_only_without_gold_is_a_difference():
    assert differs(NO_ERROR, FAILURE)


class Safe(str):
    pass


@pytest.mark.parametrize(
    ("gold", "other", "is_noticed"),
    [
        (0.3, 0.1 + 0.2, False),
        (2, 2.0, False),
        (2.0, 2, False),
        ([1], (1,), False),
        (False, None, False),
        (True, "yes", False),
        (ValueError("one"), ValueError("two"), False),
        (defaultdict(int, a=1), {"a": 1}, False),
        (type("_Row", (list,), {})(), [], False),
        ("a", Safe("a"), False),
        (Safe("a"), "a", True),
        (0, None, True),
        ([], None, True),
        (True, 0, True),
        (0.3, 0.31, True),
    ],
)
def test_which_values_a_probe_tells_apart(gold, other, is_noticed):
    assert differs(observe(gold), observe(other)) is is_noticed


def test_a_probe_sees_warnings_and_output_and_so_does_the_test(capsys, recwarn):
    with Probe("0") as probe:
        print("hello", isinstance(sys.stdout, io.TextIOBase), end="")
        sys.stdout.writelines(["!"])
        warnings.warn("soon gone", FutureWarning, stacklevel=1)
        warnings.warn("left open", ResourceWarning, stacklevel=1)
    assert probe.seen["its warnings"] == Observation("warnings", "FutureWarning")
    assert probe.seen["its output"] == Observation("output", "hello True!")
    assert capsys.readouterr().out == "hello True!"
    assert recwarn.pop(FutureWarning)


def test_the_output_of_an_input_that_crashes_is_not_observed():
    with Probe("0") as probe, probe.step("value"):
        print("dividing")
        raise ZeroDivisionError
    assert "its output" not in probe.seen


def test_output_may_be_reworded():
    assert not differs(Observation("output", "a"), Observation("output", "A"))
    assert differs(Observation("output", "a"), Observation("output", ""))


@pytest.mark.parametrize("code", ["a[:, 0]", "a[1:2, ...]", "[*a, 1]", "1" * 400])
def test_every_alternative_to_an_input_compiles(code):
    tree = ast.parse(code)
    inputs = [node for node in input_nodes(tree.body[0].value) if isinstance(node, ast.expr)]
    varied = [with_replaced(tree, old, new) for old in inputs for new in alternatives(old, (), ())]
    assert varied
    assert all(compiles(ast.unparse(one)) for one in varied)


@pytest.mark.parametrize(
    ("check", "varied"),
    [
        ("assert f(given) == wanted", {"1"}),
        ("assert wanted == f(given)", {"1"}),
        ("assert f(given, wanted) == wanted", {"1", "2"}),
    ],
)
def test_a_tables_expected_values_are_no_inputs(check, varied):
    code = f"@parametrize('given, wanted', [(1, 2)])\ndef test(given, wanted):\n {check}"
    probe = plain_copy(ast.parse(code).body[0], None, set())
    changes = (one for group in input_changes(probe, set(), []) for one in group)
    assert {ast.unparse(one.old) for one in changes if isinstance(one.old, ast.Constant)} == varied


@pytest.mark.parametrize(
    ("one", "other", "is_alike"),
    [
        ("1 passed in 0.01s", "1 passed in 0.02s", True),
        ("took 1.5 seconds", "took 12.25 seconds", True),
        (["/opt/env/bin/python", "-m"], ["/opt/conda/envs/testbed/bin/python", "-m"], True),
        ("1 passed in 0.01s", "2 passed in 0.01s", False),
        ("1.5 sets", "2.5 sets", False),
    ],
)
def test_durations_and_the_place_of_python_are_not_observed(one, other, is_alike):
    assert (observe(one) == observe(other)) == is_alike
