"""Uses solvers' own fixes to find tests that accept a wrong fix or reject a right one."""

from dataclasses import replace

from swt_audit.auditing.check import Check
from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.evidence import Evidence
from swt_audit.auditing.differential.wrong_patch import wrong_patch_finding
from swt_audit.auditing.drafts import Reported, Skipped
from swt_audit.auditing.experiments import Experiment, holds
from swt_audit.auditing.false_rejections import RULE, false_rejection
from swt_audit.auditing.findings import Attempt
from swt_audit.auditing.supplied_fixes import supplied_fixes
from swt_audit.source.changes import Changes

_PROVEN = f"{RULE}, proven"


def _on_accepted(evidence: Evidence, model: str, fix: Changes, shown: set[str]) -> Reported:
    """Fixes that go wrong on one input share a finding. `shown` has the inputs that have one."""
    test = next(evidence.against(fix), None)
    if not (test and holds(evidence.gold, Experiment("wrong", fix, "accepted"))):
        yield Attempt(model, True, differs=evidence.differs(fix))
        return
    subject, patch = f"the fix of {model}", evidence.gold.prepared.patcher.as_unicode_diff(fix)
    difference = replace(test.difference, change=subject)
    yield Attempt(model, True, True, difference.oracle, difference=difference, patch=patch)
    if test.difference.input not in shown:
        shown.add(test.difference.input)
        yield wrong_patch_finding(evidence.context, "accepted-fix", subject, fix, test)


def _on_rejected(evidence: Evidence, model: str, fix: Changes, shown: set[str]) -> Reported:
    """The task gets one finding with a proof, and at most one before that without."""
    finding = false_rejection(evidence, model, fix)
    yield Attempt(model, False, doubted=finding is not None)
    if finding and shown.isdisjoint([_PROVEN, _PROVEN if finding.proof else RULE]):
        shown.add(_PROVEN if finding.proof else RULE)
        yield finding


def check(context: CheckContext) -> Reported:
    gold = context.passing_gold()
    if gold is None:
        if context.plan.attempts:
            reason = f"the given fixes were not looked into: {context.why_no_runs}"
            yield Skipped(reason, partial=True)
        return
    evidence, shown = Evidence(context, gold), set[str]()
    for fix in supplied_fixes(context.plan, gold):
        if fix.changes is None:
            yield Attempt(fix.model, fix.resolved)
        else:
            examine = _on_accepted if fix.resolved else _on_rejected
            yield from examine(evidence, fix.model, fix.changes, shown)


CHECK = Check(
    run=check,
    description="Solvers' fixes show the tests to be weak or strict.",
    question="verifier",
    cost="high",
    lead_rules={RULE},
    adds_to="weak",
    is_asked_for=lambda plan: bool(plan.attempts),
)
