"""The policies by which `filter` keeps, rejects or abstains on a fix, and how it ranks fixes."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from swt_audit.core.text import counted
from swt_audit.workflows.filter.consensus import (
    alike,
    why_wrong,
    with_prompt_as_test,
    without_lone_passes,
)
from swt_audit.workflows.filter.matrix import Fix, Matrix

# Both were chosen by cross-validation: docs/measurements.md.
_MOST_LINES_ON_TESTS_ALONE = 10
_FEWEST_VOTES_ALONE = 3


@dataclass(frozen=True)
class Decision:
    kept: bool | None  # None: there is no evidence either way
    score: float  # higher is likelier to be right
    reason: str
    is_by_votes: bool = False  # no test told the fix from its rivals


Policy = Callable[[Matrix, Fix], Decision]


def _abstention(matrix: Matrix, reason: str) -> Decision:
    return Decision(None, 0, f"no evidence: {matrix.error or reason}")


def paper(matrix: Matrix, fix: Fix) -> Decision:
    """SWT-Bench's rule: keeps a fix with which every generated test passes."""
    if not matrix.before:
        return _abstention(matrix, "no generated test ran")
    if failing := frozenset(matrix.before) - fix.passed:
        score = -len(failing) / len(matrix.before)
        return Decision(False, score, f"fails {counted(failing, 'generated test')}")
    return Decision(True, 1, f"passes {counted(fix.passed, 'generated test')}")


def paper_strict(matrix: Matrix, fix: Fix) -> Decision:
    """Like `paper`, but at least one of the tests must fail without the fix."""
    decision = paper(matrix, fix)
    if not decision.kept:
        return decision
    if fixed := matrix.fixed_by(fix):
        return Decision(True, 1, f"mends {counted(fixed, 'failing test')}, and passes the rest")
    return Decision(False, 0, "every generated test passes without it too")


def regression(matrix: Matrix, fix: Fix) -> Decision:
    """Keeps a fix that the repository's own tests cover, if it breaks none of them."""
    if fix.broken:
        return Decision(False, -1, f"breaks {counted(fix.broken, 'existing test')}")
    if not fix.reached:
        return _abstention(matrix, "none of the repository's tests that were run reaches it")
    return Decision(True, 1, "the repository's tests reach it, and none breaks")


def votes(matrix: Matrix, fix: Fix) -> Decision:
    """Majority vote: keeps the largest group of equivalent fixes."""
    count, most = matrix.votes(fix), max(map(matrix.votes, matrix.viable))
    score = (count - 1) / len(matrix.viable)
    if most == 1:
        return Decision(None, score, "no evidence: no two fixes are equivalent")
    if count < most:
        return Decision(False, score, f"{most} other fixes are equivalent to each other")
    return Decision(True, score, f"it is one of {count} equivalent fixes")


def _agreement_among(matrix: Matrix, fix: Fix, rivals: Sequence[Fix]) -> Decision:
    """Groups `rivals` by the tests that they pass, and keeps the fix if its group is best."""

    def merit(group: frozenset[str], size: int) -> tuple[float, int]:
        fixed = sum(matrix.before[test] is False for test in group)
        return fixed * math.sqrt(size), len(group)

    groups = Counter(matrix.group_of(one) for one in rivals)
    own, best = matrix.group_of(fix), max(groups, key=lambda one: merit(one, groups[one]))
    fixed = matrix.steadily_fixed_by(fix)
    fixable = {test for one in rivals for test in matrix.steadily_fixed_by(one)}
    score = merit(own, groups[own])[0] / (max(len(fixable), 1) * math.sqrt(len(matrix.viable)))
    score += (matrix.votes(fix) - 1) / len(matrix.viable)
    if merit(own, groups[own]) < merit(best, groups[best]):
        lost = best - own
        reason = f"fails {counted(lost, 'generated test')} that other fixes pass"
        return Decision(False, score - 2, reason if lost else "more fixes agree on other tests")
    if fixed:
        company = f", like {groups[own] - 1} more" if groups[own] > 1 else ""
        return Decision(True, score, f"mends {counted(fixed, 'failing test')}{company}")
    leading = [one for one in rivals if len(matrix.group_of(one)) == len(own)]
    by_votes = votes(Matrix(leading), fix)
    if by_votes.kept is not None:
        return Decision(by_votes.kept, score, by_votes.reason, is_by_votes=True)
    return _abstention(matrix, "it mends no failing test, and no other fix is equivalent")


def agreement(matrix: Matrix, fix: Fix) -> Decision:
    """Keeps the fixes that agree on the best set of passing tests, weighted by their number."""
    return _agreement_among(matrix, fix, matrix.viable)


def _outdated_tests(matrix: Matrix) -> frozenset[str]:
    """Returns the existing tests that several fixes all break, which must be meant to change."""
    fixing = [one for one in matrix.viable if matrix.steadily_fixed_by(one)]
    # A fix that makes no failing test pass has a say only if no fix does.
    judges = fixing or list({one.essence: one for one in matrix.viable}.values())
    if len(judges) < 2:
        return frozenset()
    return frozenset.intersection(*(one.broken for one in judges))


def combined(matrix: Matrix, fix: Fix) -> Decision:
    """Applies `agreement` among the fixes that break no existing test, outdated ones apart."""
    viable, outdated = matrix.viable, _outdated_tests(matrix)
    if broken := fix.broken - outdated:
        score = agreement(matrix, fix).score - 2
        return Decision(False, score, f"breaks {counted(broken, 'existing test')}")
    decision = _agreement_among(matrix, fix, [one for one in viable if one.broken <= outdated])
    if fix.broken:
        waived = f"; it breaks {counted(fix.broken, 'existing test')}, as its rivals do"
        return replace(decision, reason=decision.reason + waived)
    return decision


def _why_uncorroborated(matrix: Matrix, fix: Fix, group: Sequence[Fix]) -> str:
    """Returns why the evidence for a kept fix is too weak, or an empty string."""
    sizes = Counter(one.behaviour for one in group)
    own, most = alike(fix, group), max(sizes.values())
    if len(own) < most:
        return f"on other inputs it differs from {most} fixes that behave alike"
    has_equivalents = len({one.essence for one in own}) < len(own)
    if has_equivalents or (fix.results and len(own) >= _FEWEST_VOTES_ALONE):
        return ""
    leading = (one for one in group if sizes[one.behaviour] == most)
    smallest = min(leading, key=lambda one: (one.size, one.essence))
    if smallest.size > _MOST_LINES_ON_TESTS_ALONE:
        return f"it changes {fix.size} lines, and no two fixes that pass are equivalent"
    return "" if smallest in own else "on other inputs it differs from a fix as small or smaller"


def _why_votes_are_too_few(matrix: Matrix, fix: Fix, group: Sequence[Fix]) -> str:
    """Returns an empty string if the fix is, or visibly behaves like, one of a clear majority."""
    needed = max(_FEWEST_VOTES_ALONE, len(matrix.viable) // 2 + 1)
    has_effect = any(
        own != one.before for own, one in zip(fix.results, matrix.inputs, strict=False)
    )
    votes_of = map(matrix.votes, alike(fix, group) if has_effect else [fix])
    return "" if max(votes_of) >= needed else f"with no test to mend, it takes {needed}"


def _disputed_tests(matrix: Matrix) -> frozenset[str]:
    """Returns the existing tests that so many fixes break that they may well assert the bug."""
    breaks = Counter(test for fix in matrix.viable for test in fix.broken)
    needed = max(_FEWEST_VOTES_ALONE, len(matrix.viable) / 3)
    return frozenset(test for test in breaks if breaks[test] >= needed)


def _with_excused(matrix: Matrix, tests: frozenset[str]) -> Matrix:
    return replace(matrix, fixes=[replace(fix, broken=fix.broken - tests) for fix in matrix.fixes])


def corroborated(matrix: Matrix, fix: Fix) -> Decision:
    """Keeps what `combined` keeps if like fixes or a small size support it, or abstains.

    About half of the fixes that have only a generated test behind them are wrong.
    """
    place, disputed = matrix.fixes.index(fix), _disputed_tests(matrix)
    matrix = without_lone_passes(_with_excused(matrix, disputed) if disputed else matrix)
    matrix = with_prompt_as_test(matrix)
    fix = matrix.fixes[place]
    decision = combined(matrix, fix)
    # Other fixes being equivalent is too little to call this one wrong.
    if decision.kept is False and not decision.is_by_votes:
        return decision
    if reason := why_wrong(matrix, fix):
        return Decision(False, decision.score - 2, reason)
    # Not the number of fixes that behave alike: where strong models disagree, most are often wrong.
    score = bool(matrix.steadily_fixed_by(fix)) + fix.overlap
    if disputed:
        broken = counted(disputed, "existing test")
        return Decision(None, score, f"too little evidence: many of the fixes break {broken}")
    if decision.kept is None:
        return replace(decision, score=score)
    agreeing = (one for one in matrix.viable if matrix.group_of(one) == matrix.group_of(fix))
    group = [one for one in agreeing if not (one.broken or why_wrong(matrix, one))]
    why_unsure = _why_votes_are_too_few if decision.is_by_votes else _why_uncorroborated
    if doubt := "they may all be wrong" if fix.broken else why_unsure(matrix, fix, group):
        return Decision(None, score, f"too little evidence: {decision.reason}; {doubt}")
    reason = decision.reason if decision.kept else f"{decision.reason}, and it behaves like them"
    return Decision(True, score + 3, reason)  # above every fix that is not kept


POLICIES: dict[str, Policy] = {
    "corroborated": corroborated,
    "combined": combined,
    "agreement": agreement,
    "paper": paper,
    "paper-strict": paper_strict,
    "regression": regression,
    "votes": votes,
}
_LOWEST = -5.0


def decide(matrix: Matrix, policy: Policy) -> list[Decision]:
    def decision(fix: Fix) -> Decision:
        if fix.fault:
            return Decision(False, _LOWEST, fix.fault)
        if matrix.is_cut_short:  # votes could keep a fix that the tests would have rejected
            return Decision(None, votes(matrix, fix).score, f"not decided: {matrix.error}")
        return policy(matrix, fix)

    return list(map(decision, matrix.fixes))


def ranks(matrix: Matrix, decisions: Sequence[Decision]) -> list[int]:
    """Returns each fix's rank, from 1. Ties go by overlap and size, and not to the earlier file."""

    def merit(number: int) -> tuple[object, ...]:
        fix, decision = matrix.fixes[number], decisions[number]
        verdict = (True, None, False).index(decision.kept)
        return verdict, -decision.score, -fix.overlap, fix.size, fix.essence

    places = {n: place for place, n in enumerate(sorted(range(len(decisions)), key=merit), 1)}
    return [places[number] for number in range(len(decisions))]
