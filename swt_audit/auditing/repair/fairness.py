"""Checks that a repair's tests reject no fix that may be right."""

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.evidence import Evidence
from swt_audit.auditing.experiments import Experiment, holds, run_tests
from swt_audit.auditing.mutation.equivalent_patches import harmless_rewrite
from swt_audit.auditing.supplied_fixes import supplied_fixes
from swt_audit.engine.gold import GoldRuns


def rejects_only_wrong_fixes(context: CheckContext, repaired: GoldRuns) -> bool:
    """Whether its new tests pass with gold's harmless rewrite, and each undoubted supplied fix."""
    gold = context.gold
    assert gold
    if changes := harmless_rewrite(context.fix, context.is_required_name):
        rewrite = context.gold_with(changes)
        # The old tests may reject it too, so only the tests that it newly fails count.
        was, now = (set(by.tests_failed_by(run_tests(by, rewrite))) for by in (gold, repaired))
        if now - was:
            return False
    evidence = Evidence(context, gold)
    return all(
        holds(repaired, Experiment("right", one.changes, "accepted"))
        or any(evidence.against(one.changes))
        for one in supplied_fixes(context.plan, gold)
        if one.resolved and one.changes
    )
