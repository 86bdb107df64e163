"""The result of evaluating one prediction, from which its row is made."""

from dataclasses import dataclass, field

from swt_audit.core.errors import Status
from swt_audit.grading.failure_causes import needs_network
from swt_audit.grading.marks import Marks
from swt_audit.grading.official_run import OfficialRun
from swt_audit.grading.outcome import SCRIPT, Outcome
from swt_audit.grading.transitions import Transitions
from swt_audit.grading.verdict import Verdict
from swt_audit.source.changes import Changes

NOT_RUN = Verdict(None, "it needs trials of its own, which were switched off")
REFUSED = Verdict(False, "it cannot apply the patch as it stands")
KILLED = "the tests were killed from outside"

_STOPS = {
    Status.TIMEOUT: "the tests did not finish in {seconds:.0f} s",
    Status.OUT_OF_MEMORY: "the tests went over the memory limit",
    Status.PROCESS_LIMIT: "the tests started too many processes",
    Status.OUTPUT_LIMIT: "the tests printed too much",
    Status.BUILD_FAILED: "the project does not compile with the patch",
    Status.CRASH: "the results were unreadable",
}


@dataclass
class Judgement:
    """Two verdicts on a patch: `sound` is ours, `official` is what the official harness gives."""

    sound: Verdict
    status: Status = Status.GRADED
    official: Verdict = NOT_RUN
    applied: bool = True
    transitions: Transitions = field(default_factory=Transitions)
    coverage: float | None = None  # change coverage, of generated tests
    official_coverage: float | None = None
    marks: Marks = Marks()
    warnings: list[str] = field(default_factory=list)
    new_errors: list[str] = field(default_factory=list)  # error and skip messages new with it
    log: str = ""
    set_aside: list[str] = field(default_factory=list)  # paths whose changes we ignored
    tampering: str | None = None
    passed_share: float | None = 0.0  # of the graded tests
    fix: Changes = field(default_factory=dict)  # a resolved fix, without what was set aside
    special_case: str = ""  # how a resolved fix is known to be no real one
    official_run: OfficialRun = OfficialRun()

    def add_repairs(self, repairs: list[str]) -> None:
        self.warnings += [f"to apply the patch, we {repair}" for repair in repairs]


def new_errors(outcome: Outcome, reference: Outcome) -> list[str]:
    """Returns the error and skip messages that a run has and a reference run lacks."""

    def messages(run: Outcome) -> set[str]:
        is_script = any(report.id == SCRIPT for report in run.tests)
        log_tail = [run.log[-3000:]] if is_script or not run.finished else []
        return {*log_tail, *(report.message for report in (*run.tests, *run.groups))}

    return sorted(messages(outcome) - messages(reference))


def judge_early_end(outcome: Outcome) -> Judgement | None:
    """Judges a run that ended early, or returns None if it did not.

    Exceeding a limit that the gold patch kept to fails the prediction. A kill from outside does
    not.
    """
    if outcome.stopped is Status.BUILD_FAILED and needs_network(outcome.log):
        return Judgement(Verdict(None, "rebuilding the project needs the network"), log=outcome.log)
    if outcome.stopped is Status.CRASH and outcome.signalled_itself:
        verdict = Verdict(False, "the code under test killed the process that started the tests")
        return Judgement(verdict, Status.CRASH, log=outcome.log)
    if outcome.stopped:
        reason = _STOPS[outcome.stopped].format(seconds=outcome.seconds)
        return Judgement(Verdict(False, reason), outcome.stopped, log=outcome.log)
    if outcome.was_killed:
        return Judgement(Verdict(None, KILLED), Status.CRASH, log=outcome.log)
    return None
