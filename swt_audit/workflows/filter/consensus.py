"""What the differential tests say of a fix: whom it behaves like, and what speaks against it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from swt_audit.core.text import quoted
from swt_audit.workflows.filter.matrix import (
    ERROR,
    NO_VALUE,
    NOT_REACHED,
    Fix,
    Matrix,
)

_PROMPT = "the prompt's example"
_TOO_MANY_FOR_ONE = 5  # fixes; one rival's result is too little to call so many wrong


def alike(fix: Fix, rivals: Sequence[Fix]) -> list[Fix]:
    """Returns the rivals that no input told apart from the fix."""
    return [one for one in rivals if one.behaviour == fix.behaviour]


def _is_outvoted(agreeing: int, others: int) -> bool:
    return agreeing == 1 and others >= _TOO_MANY_FOR_ONE


def without_lone_passes(matrix: Matrix) -> Matrix:
    """Sets aside the generated tests that one fix passes and many fail, as it does flaky ones.

    Such a test is likely to ask for that fix's own way of doing things.
    """
    passes = Counter(test for fix in matrix.viable for test in fix.passed)
    lone = {test for test, n in passes.items() if _is_outvoted(n, len(matrix.viable) - n)}
    return replace(matrix, flaky=matrix.flaky | lone) if lone else matrix


def why_wrong(matrix: Matrix, fix: Fix) -> str:
    """Says how the fix leaves the prompt's example wrong or breaks old behaviour, if it does."""
    for given, own, results in zip(
        matrix.inputs, fix.results, matrix.results_by_input, strict=False
    ):
        is_outvoted = _is_outvoted(results[given.before], results[ERROR])
        had_value = given.before not in NO_VALUE
        if given.wanted and own not in (*given.wanted, NOT_REACHED):
            if (had_value and own == given.before) or results.keys() & set(given.wanted):
                return f"in {given.code} it gives {quoted(own)}, and not {quoted(given.wanted[0])}"
        elif own == ERROR and had_value and given.before in results and not is_outvoted:
            return f"it crashes in {given.code}, which works before it and with another fix"
    return ""


def with_prompt_as_test(matrix: Matrix) -> Matrix:
    """Counts the prompt's examples as a generated test, if they fail and no fix mends another."""
    asked = [n for n, given in enumerate(matrix.inputs) if given.wanted]
    is_failing = any(matrix.inputs[n].before not in matrix.inputs[n].wanted for n in asked)
    if not is_failing or any(map(matrix.steadily_fixed_by, matrix.viable)):
        return matrix

    def tested(fix: Fix) -> Fix:
        passes = fix.results and all(fix.results[n] in matrix.inputs[n].wanted for n in asked)
        return replace(fix, passed=fix.passed | {_PROMPT}) if passes else fix

    fixes = list(map(tested, matrix.fixes))
    return replace(matrix, fixes=fixes, before={**matrix.before, _PROMPT: False})
