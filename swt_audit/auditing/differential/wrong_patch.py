"""Makes the finding for a patch that the graded tests accept, and that another test rejects."""

from dataclasses import replace

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.distinguishing import DistinguishingTest
from swt_audit.auditing.differential.plain.writer import plain_test
from swt_audit.auditing.differential.probe_runtime import OPENINGS
from swt_audit.auditing.drafts import DraftFinding, Repair
from swt_audit.auditing.experiments import Experiment
from swt_audit.auditing.findings import Difference
from swt_audit.core.text import quoted
from swt_audit.source.changes import Changes

_VERBS = {"a pass": "passes", "a failure": "fails"}


def _as_verb(result: str) -> str:
    """Returns what some code does, such as "gives 3" or "raises ValueError"."""
    if result.startswith(failure := OPENINGS["failure"]):
        return f"fails with {quoted(result.removeprefix(failure))}"
    if result in _VERBS:
        return _VERBS[result]
    return result if result.startswith(tuple(OPENINGS.values())) else f"gives {result}"


def in_words(test: DistinguishingTest, difference: Difference) -> str:
    if test.origin == "ungraded":
        return f"it fails the repository's own {test.test}, which is not graded"
    if test.origin == "later":
        return f"it fails {difference.input}, which the project added later and gold passes"
    if test.origin == "model":
        return f"it fails {test.test}, which the model wrote and gold passes"
    got = _as_verb(difference.got) + (
        ", as without any fix" if difference.oracle == "unfixed" else ""
    )
    agreeing = {"regression": ", as before the fix", "prompt": ", as the prompt does"}
    expected = _as_verb(difference.expected) + agreeing.get(difference.oracle or "", "")
    return f"in {difference.input} {got}, and gold {expected}"


def wrong_patch_finding(
    context: CheckContext, rule: str, subject: str, fix: Changes, test: DistinguishingTest
) -> DraftFinding:
    """Returns the finding that `fix`, which `subject` describes, is accepted but wrong."""
    assert context.gold
    test = plain_test(context, test, fix) or test
    difference = replace(test.difference, change=subject)
    summary = f"{subject} is accepted, but {in_words(test, difference)}"
    proof = [Experiment("wrong", fix, "accepted"), *test.proof(context.gold, fix)]
    repair = Repair(description=f"grade {test.test}", tests=test.tests, listed=(test.test,))
    return DraftFinding(rule, summary, test.origin, proof, repair, difference=difference)
