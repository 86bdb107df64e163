"""Finds graded tests whose results vary between runs that the benchmark itself could make."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from swt_audit.auditing.check import Check
from swt_audit.auditing.conditions import benchmark_conditions, has_fixed_time_zone, pinned_seed
from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.drafts import DraftFinding, Note, Reported, Skipped
from swt_audit.auditing.experiments import (
    Conditions,
    Experiment,
    ends_as_expected,
    run_tests,
    why_cut_short,
)
from swt_audit.core.text import some
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.listed_tests import listed_tests, real_tests
from swt_audit.languages.base import Feature
from swt_audit.source.changes import Changes

_SEEDS = range(101, 109)
_WHOLE_RUNS = 3  # the other seeds get a sample of the tests
_SAMPLE = 20  # tests
_RUNS_WITHOUT_FIX = 2
_REPEATS = 3  # on each side: a test that fails at random gets through under once in 60
_ASCII = {"LC_ALL": "C", "LANG": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
_ZONES = ("<-0930>9:30", "<+13>-13")  # spelled out, since a sandbox may have no database of zones
# A benchmark's image and command fix these, so they give notes and no findings.
_FIXED_BY_BENCHMARK = {
    "in another time zone": {"TZ": _ZONES[0]},
    "in reversed order": {"SWT_AUDIT_REVERSE": "1"},
    "in the C locale": _ASCII | {"PYTHONIOENCODING": "utf-8"},
}


@dataclass
class _Runs:
    """The results of some listed tests under one fix, over several runs."""

    gold: GoldRuns
    fix: Changes
    tests: Sequence[str]
    passed: dict[str, Conditions] = field(default_factory=dict)  # the first run in which each did
    lost: dict[str, Conditions] = field(default_factory=dict)  # failed, skipped or never reached
    whole: int = 0  # how many runs had all the tests
    cut_short: str = ""

    def not_passing(self, conditions: Conditions, tests: Sequence[str] = ()) -> list[str]:
        """Runs `tests`, or else the graded files. Returns none if the run is cut short."""
        gold = self.gold
        chosen = [report.id for test in tests for report in gold.after().reports(test)]
        outcome = run_tests(gold, self.fix, conditions, chosen=chosen)
        if reason := why_cut_short(outcome):
            self.cut_short = reason
            return []
        view = gold.view(outcome)
        return [test for test in tests or self.tests if not view.passes(test)]

    def record(self, conditions: Conditions, not_passing: Sequence[str]) -> None:
        self.whole += 1
        for test in self.tests:
            (self.lost if test in not_passing else self.passed).setdefault(test, conditions)

    def run(self, conditions: Conditions) -> None:
        not_passing = self.not_passing(conditions)
        if not self.cut_short:
            self.record(conditions, not_passing)

    def sample(self, conditions: Conditions) -> None:
        """Runs a sample of the tests, and all of them only if it shows a new result."""
        # The benchmark runs no tests alone, so a sample's own results do not count.
        tests = self.tests[:_SAMPLE]
        is_small = len(self.gold.after().outcome.tests) <= _SAMPLE
        if is_small or not self.whole:
            self.run(conditions)
            return
        lost = self.not_passing(conditions, tests)
        is_new = any(test not in (self.lost if test in lost else self.passed) for test in tests)
        if is_new and not self.cut_short:
            self.run(conditions)

    @property
    def varying(self) -> list[str]:
        return [test for test in self.tests if test in self.passed and test in self.lost]


def _gather(gold: GoldRuns, fix: Changes, tests: Sequence[str], whole: int, most: int) -> _Runs:
    """Tries up to `most` hash seeds, then other time zones, until a result varies."""
    # The first `whole` seeds get all the tests, and the others a sample.
    runs = _Runs(gold, fix, tests)
    # Runs that are already stored. The search for an environment compares seeds 0 and 1.
    for seed in dict.fromkeys([gold.environment.seed, *([0, 1] if gold.flaky else [])]):
        conditions = benchmark_conditions(gold, seed)
        if conditions.seed == seed and not conditions.variables:
            earlier = replace(gold, environment=gold.environment.but(seed=seed))
            view = earlier.after() if fix else earlier.before()
            if not why_cut_short(view.outcome):
                runs.record(conditions, [test for test in tests if not view.passes(test)])
    if not gold.prepared.has(Feature.HASH_SEEDS):
        most = whole = min(most, _WHOLE_RUNS)
    for number, seed in enumerate(_SEEDS[:most]):
        if runs.cut_short or runs.varying or not tests:
            break
        step = runs.run if number < whole else runs.sample
        step(benchmark_conditions(gold, seed))
    for zone in _ZONES if fix and tests and not has_fixed_time_zone(gold) else ():
        if not (runs.cut_short or runs.varying):
            usual = benchmark_conditions(gold, _SEEDS[0])
            runs.run(usual.model_copy(update={"variables": {**usual.variables, "TZ": zone}}))
    return runs


def _findings(runs: _Runs) -> Reported:
    """Reports a varying test. It gets a proof only if it follows the hash seed or time zone."""
    if not runs.varying:
        return
    gold, test = runs.gold, runs.varying[0]
    name, given = ("gold", "with gold") if runs.fix else ("empty", "without any fix")
    good, bad = runs.passed[test], runs.lost[test]
    if zone := bad.variables.get("TZ"):
        good = benchmark_conditions(gold, _SEEDS[0])

    def pair(repeat: int) -> list[Experiment]:
        first, second = (one.model_copy(update={"repeat": repeat}) for one in (good, bad))
        return [
            Experiment(name, runs.fix, "passes", test, conditions=first),
            Experiment(name, runs.fix, "fails", test, conditions=second),
        ]

    repeats = [experiment for repeat in range(1, _REPEATS + 1) for experiment in pair(repeat)]
    has_cause = bool(zone or good.seed != bad.seed) and ends_as_expected(gold, *repeats)
    if has_cause:
        summary = f"{given}, {test} passes with hash seed {good.seed} and fails with {bad.seed}"
        if zone:
            summary = f"{given}, {test} fails in the time zone {zone}, and the task fixes no zone"
        if others := runs.varying[1:]:
            summary += f"; {some(others)} also varied"
        yield DraftFinding("time-zone" if zone else "hash-seed", summary, proof=pair(1))
        return
    if has_cause is None:
        yield Skipped("a repeat was cut short, so it has no witness", partial=True)
    yield DraftFinding("repeat", f"{given}, {some(runs.varying)} passed in some runs only")


def _notes(gold: GoldRuns, stable: Sequence[str]) -> Iterator[Note]:
    """Notes the tests that fail under settings which the benchmark's own runs never have."""
    # One run changes all settings at once, and only a failure is traced to its cause.
    together = {name: value for one in _FIXED_BY_BENCHMARK.values() for name, value in one.items()}
    runs = _Runs(gold, gold.prepared.fix, stable)
    if not (stable and runs.not_passing(Conditions(variables=together))):
        return
    for words, variables in _FIXED_BY_BENCHMARK.items():
        if tests := runs.not_passing(Conditions(variables=variables)):
            yield Note(
                f"flaky: gold does not pass {some(tests)} {words}. That is no finding, since the "
                "benchmark's own runs do not meet it"
            )


def check(context: CheckContext) -> Reported:
    gold = context.gold
    if gold is None or gold.needs_solution_run:
        yield Skipped(context.why_no_runs)
        return
    task = gold.graded_task()
    listed = [t for t in listed_tests(task) if gold.after().passes(t) or t in gold.flaky]
    with_gold = runs = _gather(gold, gold.prepared.fix, listed, _WHOLE_RUNS, len(_SEEDS))
    # A bug that hangs would only hang again.
    if not (runs.varying or runs.cut_short or why_cut_short(gold.before().outcome)):
        reproducing = [test for test in real_tests(task.fail_to_pass) if test in listed]
        runs = _gather(gold, {}, reproducing, 0, _RUNS_WITHOUT_FIX)
    yield from _findings(runs)
    if runs.cut_short:
        yield Skipped(runs.cut_short, partial=runs is not with_gold)
    elif not runs.varying:
        yield from _without_finding(with_gold)
    stable = [test for test in with_gold.passed if test not in with_gold.lost]
    yield from _notes(gold, [test for test in stable if test not in gold.flaky])


def _without_finding(runs: _Runs) -> Iterator[Skipped | Note]:
    gold, count = runs.gold, runs.whole
    if never := [test for test in runs.tests if test not in runs.passed]:
        reason = f"gold never passed {some(never)} under the benchmark's own settings"
        yield Skipped(reason, partial=bool(runs.passed))
    if gold.flaky:
        yield Note(
            f"flaky: {some(list(gold.flaky))} varied while the environment was sought, but not "
            "with gold under the benchmark's own settings"
        )
    if runs.passed:
        seeds = "under several hash seeds" if pinned_seed(gold) is None else "at its hash seed"
        yield Note(
            f"flaky: gold gave the same results in {count} whole runs, {seeds}. At 95%, that "
            f"rules out only random failures in over {1 - 0.05 ** (1 / count):.0%} of runs"
        )


CHECK = Check(
    run=check,
    description="A graded test does not always give the same result.",
    method="Gold's tests were repeated under other conditions.",
    question="harness",
    cost="high",
)
