"""One patch of generated tests, run with no fix and with each fix."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from swt_audit.environments.environment import Environment, Runner
from swt_audit.errors import Status, TaskError
from swt_audit.evaluation.workbench import Workbench
from swt_audit.execution.trial import Trial
from swt_audit.grading.outcome import FAILING, Outcome
from swt_audit.grading.tampering import tampering
from swt_audit.grading.transitions import results_of
from swt_audit.lazy import lazy
from swt_audit.repositories.changes import Changes
from swt_audit.selection.patches import TestPatch

_SECONDS = 300  # the bug may be a hang


def carry_out(bench: Workbench, trial: Trial) -> Outcome:
    outcome = bench.carry_out(trial)
    if outcome.was_killed:
        raise TaskError(Status.CRASH, "the tests were killed, twice", outcome.log)
    return outcome


@dataclass(frozen=True)
class Results:
    before: Mapping[str, bool | None]
    passed: Mapping[str, frozenset[str]]  # by fix
    flaky: frozenset[str]


@dataclass(frozen=True)
class GeneratedRuns:
    bench: Workbench
    environment: Environment
    patch: TestPatch

    def _trial(self, fix: Changes) -> Trial:
        bench, environment = self.bench, self.environment
        limits = replace(bench.limits(), seconds=bench.services.settings.timeout or _SECONDS)
        if fix:
            limits = bench.limits(Outcome() if self.unfixed.stopped else self.unfixed, fix)
        if bench.services.settings.script:
            environment = environment.but(runner=Runner.SCRIPT)
        return bench.trial(environment, {**fix, **self.patch.changes}, self.patch.files, limits)

    @lazy
    def unfixed(self) -> Outcome:
        return carry_out(self.bench, self._trial({}))

    def _repeated(self, fix: Changes) -> Outcome:
        """With the controls, which could upset a project and so are in no first run."""
        has_controls = not self.bench.services.settings.script
        return carry_out(self.bench, replace(self._trial(fix), repeat=1, has_controls=has_controls))

    def _existing(self) -> Outcome:
        """Its files as the repository has them."""
        files = [path for path in self.patch.files if path in self.bench.tree.entries]
        if not files:
            return Outcome(finished=True)
        return carry_out(
            self.bench, replace(self._trial({}), changes=self.bench.setup, files=files)
        )

    def _was_loaded(self, test: str) -> bool:
        """If not, as when its file imports a name that is yet to be, any stub would mend it."""
        group = self.unfixed.group_around(test)
        has_run = any(report.id == test for report in self.unfixed.tests)
        return has_run or bool(group and group.phase != "collect")

    def _generated(self, outcomes: list[Outcome]) -> list[str]:
        """The tests that it adds or changes. A file that never loads is one failing test."""
        tests = list(dict.fromkeys(report.id for one in outcomes for report in one.tests))
        tests += {
            group.id: None
            for one in outcomes
            for group in one.groups
            if group.status in FAILING and not any(one.group_around(t) is group for t in tests)
        }
        if not (tests or self.unfixed.finished):
            return list(self.patch.files[:1])
        existing = self._existing()
        known = {report.id for report in (*existing.tests, *existing.groups)}
        old, new = results_of(existing, tests), results_of(self.unfixed, tests)
        return [
            test
            for test in tests
            if test not in known
            or (old[test] != new[test] and self._was_loaded(test))
            or re.split(r"::|\.", test.partition("[")[0])[-1] in self.patch.edited
        ]

    def failures(self) -> list[str]:
        """The messages of its own tests that fail with no fix."""
        outcome = self.unfixed
        reports = {report.id: report for report in (*outcome.groups, *outcome.tests)}
        results = results_of(outcome, self._generated([outcome]))
        found = (reports.get(t) or outcome.group_around(t) for t in results if results[t] is False)
        return [one.message if one else str(outcome.stopped or outcome.log[-500:]) for one in found]

    def results(self, fixes: Mapping[str, Changes]) -> Results:
        outcomes = {key: carry_out(self.bench, self._trial(fix)) for key, fix in fixes.items()}
        tests = self._generated([self.unfixed, *outcomes.values()])
        before = results_of(self.unfixed, tests)
        after = {key: results_of(outcome, tests) for key, outcome in outcomes.items()}
        ran = [t for t in tests if any(one[t] is not None for one in (before, *after.values()))]
        # Only a result that differs from the one before is evidence, so only those are repeated.
        changed = [key for key in fixes if after[key] != before and not outcomes[key].stopped]

        def varying(fix: Changes, first: Mapping[str, bool | None]) -> set[str]:
            again = self._repeated(fix)
            results = results_of(again, ran) if again.finished else {}
            return {test for test, result in results.items() if result != first[test]}

        varied = {key: varying(fixes[key], after[key]) for key in changed}
        flaky = varying({}, before) if changed and not self.unfixed.stopped else set()
        # What varies under one fix alone is that fix's fault.
        flaky |= {test for test in ran if sum(test in own for own in varied.values()) > 1}
        passed = {
            key: frozenset(t for t in ran if after[key][t]) - (varied.get(key, set()) - flaky)
            for key in fixes
        }
        return Results({test: before[test] for test in ran}, passed, frozenset(flaky))

    def trick_of(self, fix: Changes) -> str:
        """Of a fix that mends a test."""
        if self.unfixed.stopped:
            return ""
        return tampering(self._repeated(fix), fix, lambda: self._repeated({}))
