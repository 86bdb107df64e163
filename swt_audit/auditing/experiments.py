"""Test runs with an expected result. A finding's proof is a list of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from swt_audit.auditing.official_parser import reads_as_resolved
from swt_audit.core.errors import Status, TaskError
from swt_audit.engine.evaluation.fixes import FixEvaluator
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.outcome import FAILING, Outcome
from swt_audit.source.changes import Changes

# `rewarded` is the official verdict, and `misread` the same by the benchmark's own log parser.
Expectation = Literal["accepted", "rejected", "rewarded", "misread", "passes", "fails", "absent"]
UNDECIDED = "undecided"
_LIMITS = (Status.TIMEOUT, Status.OUT_OF_MEMORY, Status.PROCESS_LIMIT, Status.OUTPUT_LIMIT)


class Conditions(BaseModel):
    """The environment variables and hash seed of a run."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    variables: dict[str, str] = {}
    seed: int | None = Field(default=None, ge=0)
    repeat: int = 0  # tells repeats of one run apart in the store


_DEFAULT = Conditions()


@dataclass(frozen=True)
class Experiment:
    """Expects a result of one `test` with a fix, or with no `test`, a verdict on the fix."""

    name: str  # of the fix, and of its patch file in a witness
    fix: Changes
    expect: Expectation
    test: str | None = None
    tests: Changes = field(default_factory=dict)  # on top of the task's own
    files: tuple[str, ...] = ()  # to run in place of the graded ones
    conditions: Conditions = _DEFAULT
    alone: bool = False  # the `test` runs without the others of its file


@dataclass(frozen=True)
class ExperimentResult:
    result: str  # an `Expectation`, where one fits
    detail: str = ""


def why_cut_short(outcome: Outcome) -> str:
    """Returns why a run did not end by itself, or "". Such a run shows no pass or failure."""
    if outcome.stopped:
        return f"a run was cut short ({outcome.stopped})"
    return "a run was killed" if outcome.was_killed else ""


def run_tests(
    gold: GoldRuns,
    fix: Changes,
    conditions: Conditions = _DEFAULT,
    tests: Changes | None = None,
    files: tuple[str, ...] = (),
    chosen: Sequence[str] = (),
) -> Outcome:
    """Runs the graded files, or else `files`, with `fix`, the test patch and then `tests`."""
    prepared, environment, variables = gold.prepared, gold.environment, conditions.variables
    changes = prepared.with_more_tests(fix, tests or {})
    if tests or files:
        environment = environment.but(only_listed=False)
    if conditions.seed is not None:
        environment = environment.but(seed=conditions.seed)
        variables = {**variables, "PYTHONHASHSEED": str(conditions.seed)}
    limits = prepared.limits(gold.after().outcome, changes)
    trial = prepared.trial(environment, changes, files or prepared.graded_files, limits)
    trial = replace(trial, variables=variables, repeat=conditions.repeat, chosen=chosen)
    # The same tests with the gold patch tell a patch that hangs from a slow machine.
    tests = {p: file for p, file in changes.items() if p in files or prepared.is_test_path(p)}
    with_gold = prepared.with_more_tests(prepared.fix, tests)
    control = (
        None if changes == with_gold else replace(trial, changes={**prepared.setup, **with_gold})
    )
    return prepared.run_trial(replace(trial, control=control))


def finished_run(gold: GoldRuns, fix: Changes, tests: Changes | None = None) -> Outcome:
    """Like `run_tests`, but a run that is cut short raises, which ends the check."""
    outcome = run_tests(gold, fix, tests=tests)
    if reason := why_cut_short(outcome):
        raise TaskError(Status.INCONCLUSIVE, reason)
    return outcome


def _verdict(gold: GoldRuns, experiment: Experiment) -> ExperimentResult:
    prepared = gold.prepared
    if not experiment.fix or experiment.expect == "misread":
        fix, conditions = experiment.fix, experiment.conditions
        outcome = run_tests(gold, fix, conditions) if fix else gold.before().outcome
        if reason := why_cut_short(outcome):
            return ExperimentResult(UNDECIDED, reason)
        if not gold.tests_failed_by(outcome):
            return ExperimentResult("accepted")
        return ExperimentResult(
            "misread" if fix and reads_as_resolved(prepared.task, outcome) else "rejected"
        )
    patch = prepared.patcher.as_diff(experiment.fix)
    judgement = FixEvaluator(prepared, lambda: gold).judge(patch)
    is_official = experiment.expect == "rewarded"
    verdict = judgement.official if is_official else judgement.sound
    if judgement.status in _LIMITS:
        return ExperimentResult(UNDECIDED, verdict.reason)
    words = {True: "rewarded" if is_official else "accepted", False: "rejected", None: UNDECIDED}
    return ExperimentResult(words[verdict.resolved], verdict.reason)


def observe(gold: GoldRuns, experiment: Experiment) -> ExperimentResult:
    """Runs an experiment, and returns how it ended."""
    if experiment.test is None:
        return _verdict(gold, experiment)
    fix, conditions = experiment.fix, experiment.conditions
    chosen = [experiment.test] if experiment.alone else []
    outcome = run_tests(gold, fix, conditions, experiment.tests, experiment.files, chosen)
    if reason := why_cut_short(outcome):
        return ExperimentResult(UNDECIDED, reason)
    view = gold.view(outcome)
    report = view.deciding(experiment.test)
    if report is None:
        return ExperimentResult("absent" if outcome.finished else "not reached")
    if report.status in FAILING:
        return ExperimentResult("fails", report.message)
    return ExperimentResult("passes" if view.passes(experiment.test) else str(report.status))


def ends_as_expected(gold: GoldRuns, *experiments: Experiment) -> bool | None:
    """Whether each experiment ends as expected. None if one is undecided, as by a timeout."""
    for experiment in experiments:
        result = observe(gold, experiment).result
        if result != experiment.expect:
            return None if result == UNDECIDED else False
    return True


def holds(gold: GoldRuns, *experiments: Experiment) -> bool:
    """Whether each experiment ends as expected. An undecided one counts as false."""
    return ends_as_expected(gold, *experiments) is True


def confirms(gold: GoldRuns, *experiments: Experiment) -> bool:
    """Whether each ends as expected. An undecided one raises, which ends the check."""
    for experiment in experiments:
        result = ends_as_expected(gold, experiment)
        if result is None:
            raise TaskError(Status.INCONCLUSIVE, f"the {experiment.name} patch got no verdict")
        if not result:
            return False
    return True
