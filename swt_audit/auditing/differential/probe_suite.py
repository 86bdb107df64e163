"""Runs probes with the gold patch and with other fixes, and compares what they observe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from swt_audit.auditing.differential.added_tests import TestFile
from swt_audit.auditing.differential.probe_code import (
    NAME_PART,
    ObservationKey,
    Observations,
    ProbeCode,
)
from swt_audit.auditing.differential.probe_runtime import TOO_SLOW, Observation, differs
from swt_audit.core.lazy import memoized
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.outcome import Outcome
from swt_audit.languages.trial import Trial
from swt_audit.source.changes import Changes


def _only_fails(observed: Sequence[Observation]) -> bool:
    """Whether no value is usable. The last, how the test ended, counts only if it is alone."""
    return all(one.has_failed for one in observed[:-1] or observed)


@dataclass(frozen=True)
class ProbeSuite(ProbeCode):
    """The probes for one of a task's test files."""

    file: TestFile
    unchanged: "ProbeSuite | None" = None  # the same tests with their own inputs

    @property
    def gold(self) -> GoldRuns:
        return self.file.gold

    def tests(self, expected: Observations, *, alone: bool) -> Changes:
        """Returns test files that assert `expected`. `alone` hides the file's own tests."""
        return self.written(self._tables(expected), alone=alone, is_search=False)

    def _tables(self, expected: Observations | None) -> Mapping[int, object]:
        """Returns what each probe expects. Given None, each usable probe only observes."""
        tables: dict[int, dict[str, dict[str, object]]] = {}
        for key, value in (expected or {}).items():
            tables.setdefault(key.probe, {}).setdefault(key.case, {})[key.label] = tuple(value)
        return dict.fromkeys(self._usable()) if expected is None else tables

    def trial(self, fix: Changes, expected: Observations | None = None) -> Trial:
        tables = self._tables(expected)
        # Each probe ends its own hang, so the trial's limit is only for a runner that hangs.
        trial = self.file.trial(fix, self.written(tables, alone=True, is_search=True), len(tables))
        return replace(trial, takes_notes=expected is None)

    def run(self, fix: Changes) -> Outcome:
        trial, gold_fix = self.trial(fix), self.gold.prepared.fix
        if fix != gold_fix:  # it may hang before any probe begins, such as on import
            trial = replace(trial, control=self.trial(gold_fix))
        return self.gold.prepared.run_trial(trial)

    def test_ids(self) -> list[str]:
        """Returns the runner's ids of the probes."""
        return [report.id for report in self.first_run().tests if NAME_PART in report.id]

    def real_id(self, number: int) -> str:
        return next((test for test in self.test_ids() if self.name(number) in test), "")

    def observations(self, fix: Changes) -> Observations:
        return self.observed_in(self.run(fix))

    def differing(self, fix: Changes) -> dict[ObservationKey, Observation]:
        """Returns the fix's observations that differ from gold's."""
        gold, other = self.expected(), self.observations(fix)
        both = (key for key in gold if key in other)
        unlike = (key for key in both if differs(gold[key], other[key]))
        return {key: other[key] for key in unlike if key in self.stable()}

    @memoized
    def unfixed(self) -> Observations:
        return self.observations({})

    @memoized
    def first_run(self) -> Outcome:
        """Runs every probe with the gold patch, under another hash seed than later runs."""
        prepared = self.gold.prepared
        trial = self.file.trial(prepared.fix, self.observing(), len(self.probes), seed=1)
        return prepared.run_trial(replace(trial, takes_notes=True))

    @memoized
    def _first(self) -> Observations:
        return self.observed_in(self.first_run())

    def gold_results(self, number: int) -> frozenset[Observation]:
        return frozenset(value for key, value in self._first().items() if key.probe == number)

    @memoized
    def _usable(self) -> list[int]:
        """Returns the numbers of the probes whose input is valid for gold."""
        by_probe: dict[int, list[Observation]] = {}
        for key, observed in self._first().items():
            if not observed.is_side_effect:
                by_probe.setdefault(key.probe, []).append(observed)
        return [
            number
            for number, observed in by_probe.items()
            if self.probes[number].is_prompt_as_given
            or (TOO_SLOW not in observed[-1:] and not _only_fails(observed))
        ]

    def expected(self) -> Observations:
        """Returns what the usable probes observed in one run with gold."""
        usable = set(self._usable())
        return {key: value for key, value in self._first().items() if key.probe in usable}

    @memoized
    def stable(self) -> Observations:
        """Returns gold's observations that were equal in two runs with different hash seeds."""
        second = self.observations(self.gold.prepared.fix) if self._usable() else {}
        return {
            key: observed for key, observed in self._first().items() if second.get(key) == observed
        }
