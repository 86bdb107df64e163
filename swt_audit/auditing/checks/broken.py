"""Finds tasks whose tests do not behave as FAIL_TO_PASS and PASS_TO_PASS say."""

from swt_audit.auditing.check import Check
from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.drafts import DraftFinding, Repair, Reported, Skipped
from swt_audit.auditing.experiments import Conditions, Experiment, ends_as_expected, why_cut_short
from swt_audit.core.text import some
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.listed_tests import Difference, Mismatch, describe, real_tests
from swt_audit.grading.outcome import FAILING, REWARD, TestStatus

_AGAIN = Conditions(repeat=1)
_RULES = {
    Mismatch.FAILS: "gold-fails",
    Mismatch.MISSING: "missing-test",
    Mismatch.PASSES_BEFORE: "passes-before",
}


def _reported(
    gold: GoldRuns, rule: str, summary: str, proof: Experiment, repair: Repair | None = None
) -> Reported:
    """Yields a finding, with its proof if that holds. An inferred environment proves nothing."""
    if gold.is_inferred:
        yield DraftFinding(rule, f"{summary}, in an inferred environment")
    elif is_shown := ends_as_expected(gold, proof):
        yield DraftFinding(rule, summary, proof=[proof], repair=repair)
    else:
        yield DraftFinding(rule, summary)
        if is_shown is None:
            yield Skipped(f"the run to confirm {rule} was cut short", partial=True)


def _against_lists(gold: GoldRuns, kind: Mismatch, found: list[Difference]) -> Reported:
    # A test that gold does not pass has no repair: without it, more wrong fixes would pass.
    first, tests = found[0].test, tuple(difference.test for difference in found)
    repair = None
    if kind is Mismatch.PASSES_BEFORE:
        proof = Experiment("empty", {}, "passes", first, conditions=_AGAIN)
        repair = Repair(description=f"list {some(list(tests))} as pass-to-pass", listed=tests)
    elif kind is Mismatch.MISSING:
        proof = Experiment("gold", gold.prepared.fix, "absent", first, conditions=_AGAIN)
    else:
        proof = Experiment("gold", gold.prepared.fix, "fails", first, conditions=_AGAIN)
    return _reported(gold, _RULES[kind], describe(found), proof, repair)


def _ungraded(gold: GoldRuns) -> Reported:
    """Finds tests that gold turns from failing to passing, and that neither list has."""
    after, before, graded = gold.after(), gold.before(), gold.graded_tests()
    flipped = [
        report.id
        for report in after.outcome.tests
        if report.status is TestStatus.PASSED and report.id not in graded
        # A file that cannot be imported fails all its tests, and says nothing of any one.
        if any(earlier.status in FAILING for earlier in before.reports(report.id))
    ]
    if not flipped or REWARD in graded:
        return
    proof = [
        Experiment("empty", {}, "fails", flipped[0], conditions=_AGAIN),
        Experiment("gold", gold.prepared.fix, "passes", flipped[0], conditions=_AGAIN),
    ]
    is_shown = ends_as_expected(gold, *proof)
    if is_shown is None:
        yield Skipped("the runs to confirm an ungraded test were cut short")
    elif is_shown:
        summary = f"gold makes {some(flipped)} pass, and neither list grades that"
        repair = Repair(description=f"grade {some(flipped)}", listed=tuple(flipped))
        yield DraftFinding("ungraded", summary, proof=proof, repair=repair)


def check(context: CheckContext) -> Reported:
    task, gold = context.task, context.gold
    if not (real_tests(task.fail_to_pass) or context.has_own_grader):
        yield DraftFinding("no-tests", "it lists no fail-to-pass test, so any patch passes")
    if gold is None:
        if context.gold_fails:
            yield DraftFinding("gold-fails", context.why_not_run)
        yield Skipped(context.why_not_run)
        return
    before = gold.before()
    if cut_short := why_cut_short(before.outcome):
        fails = any(before.status(test) in FAILING for test in gold.graded_task().fail_to_pass)
        yield Skipped(f"without the fix, {cut_short}", partial=fails)
    passes_empty = not (
        cut_short or gold.differences_after() or gold.tests_failed_by(before.outcome)
    )
    if passes_empty:
        proof = Experiment("empty", {}, "accepted")
        yield from _reported(
            gold, "empty-passes", "the empty patch passes every listed test", proof
        )
    for kind in _RULES:
        found = [difference for difference in gold.differences() if difference.kind == kind]
        if found and not passes_empty:
            yield from _against_lists(gold, kind, found)
    unrun = [d for d in gold.differences() if d.kind in (Mismatch.NEEDS_NETWORK, Mismatch.SKIPPED)]
    if unrun:
        yield Skipped(describe(unrun))
    yield from _ungraded(gold)


CHECK = Check(
    run=check,
    description="The task's own fix and tests do not behave as listed.",
    method="The listed tests ran with gold and with no fix.",
    question="harness",
    is_needed_to_keep=True,
)
