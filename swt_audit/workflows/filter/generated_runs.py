"""Runs one patch of generated tests with no fix, and then with each candidate fix."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from swt_audit.core.errors import Status, TaskError
from swt_audit.core.lazy import memoized
from swt_audit.engine.environments.own_tests import require_completed
from swt_audit.engine.evaluation.judgement import KILLED
from swt_audit.engine.evaluation.tampering import FailingRuns, can_reach_runner, extends_runner
from swt_audit.engine.prepared_task import Clash, PreparedTask, function_of
from swt_audit.grading.outcome import FAILING, Outcome
from swt_audit.grading.transitions import results_of
from swt_audit.languages.base import Feature
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.tampering import tampering
from swt_audit.languages.trial import Trial
from swt_audit.source.changes import Changes
from swt_audit.workflows.filter.patches import TestPatch

_FEW_TESTS = 20
_ADDRESS = re.compile(r"0x[0-9a-f]+")


def run_unless_killed(prepared: PreparedTask, trial: Trial) -> Outcome:
    """Runs a trial, and raises if it was killed from outside."""
    outcome = prepared.run_trial(trial)
    if outcome.was_killed:
        raise TaskError(Status.CRASH, KILLED, outcome.log)
    return outcome


@dataclass(frozen=True)
class GeneratedResults:
    before: Mapping[str, bool | None]  # whether each test passes with no fix; None if not run
    passed: Mapping[str, frozenset[str]]  # the tests that pass, by fix
    flaky: frozenset[str]


@dataclass(frozen=True)
class GeneratedRuns:
    prepared: PreparedTask
    environment: Environment
    patch: TestPatch

    @property
    def _environment(self) -> Environment:
        if self.prepared.session.settings.script:
            return self.environment.but(runner="script")
        return self.environment

    def with_tests(self, fix: Changes) -> Changes:
        """Combines a fix with the tests. If they conflict outside a test file, the fix wins."""
        tests, combined = self.patch.changes, {**fix, **self.patch.changes}
        for path in sorted(fix.keys() & tests.keys() - set(self.patch.files)):
            try:
                combined[path] = self.prepared.merge_file(path, fix[path], tests[path], "test")
            except Clash:
                combined[path] = fix[path]
        for path in fix.keys() & tests.keys():
            if file := self.prepared.with_tests_of(path, fix[path], tests[path]):
                combined[path] = file
        return combined

    def _trial(self, fix: Changes) -> Trial:
        has_control = fix and not self.unfixed().stopped
        trial = self._whole_trial(fix, self.unfixed() if has_control else self._existing())
        return replace(
            trial, chosen=self._chosen(), control=self._trial({}) if has_control else None
        )

    def _whole_trial(self, fix: Changes, like: Outcome) -> Trial:
        limits = self.prepared.limits(like, fix)
        return self.prepared.trial(
            self._environment, self.with_tests(fix), self.patch.files, limits
        )

    @memoized
    def unfixed(self) -> Outcome:
        return run_unless_killed(self.prepared, self._whole_trial({}, self._existing()))

    @memoized
    def _chosen(self) -> list[str]:
        """Returns the generated tests, if they can run without their files' many other tests."""
        prepared, whole = self.prepared, self.unfixed()
        is_loaded = whole.finished and not any(one.status in FAILING for one in whole.groups)
        if not (is_loaded and len(whole.tests) > _FEW_TESTS and prepared.has(Feature.CHOSEN_TESTS)):
            return []
        tests = self._generated([whole])
        if any("[" in test for test in tests):  # a fix may change the ids of their cases
            return []
        trial = replace(self._whole_trial({}, self._existing()), chosen=tests)
        alone = run_unless_killed(prepared, trial)

        def endings(outcome: Outcome) -> dict[str, tuple[str, str]]:
            own = (one for one in outcome.tests if one.id in tests)
            return {one.id: (one.status, _ADDRESS.sub("", one.message)) for one in own}

        # One that needs its neighbours fails alone too, but for another reason than the bug.
        return tests if alone.finished and endings(alone) == endings(whole) else []

    def _repeated(self, fix: Changes) -> Outcome:
        """Runs again, with the control tests, which a first run omits as they may do harm."""
        has_controls = not self.prepared.session.settings.script
        trial = replace(self._trial(fix), repeat=1, has_controls=has_controls)
        outcome = run_unless_killed(self.prepared, trial)
        return outcome if trial.control else require_completed(outcome, "the generated tests")

    @memoized
    def _existing(self) -> Outcome:
        """Runs the patch's test files as the repository has them."""
        prepared = self.prepared
        files = [path for path in self.patch.files if path in prepared.tree.entries]
        if not files:
            return Outcome(finished=True)
        trial = prepared.trial(self._environment, {}, files, prepared.limits())
        return require_completed(prepared.run_trial(trial), "with no fix, the repository's tests")

    def _was_loaded(self, test: str) -> bool:
        """Whether the test was collected with no fix. If not, any stub could make it pass."""
        group = self.unfixed().enclosing_group(test)
        has_run = any(report.id == test for report in self.unfixed().tests)
        return has_run or bool(group and group.phase != "collect")

    def _generated(self, outcomes: list[Outcome]) -> list[str]:
        """Returns the tests that the patch adds or changes. A file that never loads is one test."""
        tests = list(dict.fromkeys(report.id for one in outcomes for report in one.tests))
        failed_groups = [
            group.id
            for one in outcomes
            for group in one.groups
            if group.status in FAILING and not any(one.enclosing_group(t) is group for t in tests)
        ]
        tests += dict.fromkeys(failed_groups)
        if not (tests or self.unfixed().finished):
            return list(self.patch.files[:1])
        existing = self._existing()
        known = {report.id for report in (*existing.tests, *existing.groups)}
        old, new = results_of(existing, tests), results_of(self.unfixed(), tests)
        return [
            test
            for test in tests
            if test not in known
            or (old[test] != new[test] and self._was_loaded(test))
            or function_of(test) in self.patch.edited
        ]

    def failures(self) -> list[str]:
        """Returns the messages of the generated tests that fail with no fix."""
        outcome = self.unfixed()
        reports = {report.id: report for report in (*outcome.groups, *outcome.tests)}
        results = results_of(outcome, self._generated([outcome]))
        found = (
            reports.get(t) or outcome.enclosing_group(t) for t in results if results[t] is False
        )
        return [one.message if one else str(outcome.stopped or outcome.log[-500:]) for one in found]

    def _prove_hangs(self, fixes: Mapping[str, Changes], outcomes: Mapping[str, Outcome]) -> None:
        """Shows that the bug is a hang, using a fix with which the tests finish as the control."""
        finishing = sorted(key for key in fixes if outcomes[key].finished)
        if not finishing:
            require_completed(self.unfixed(), "with or without a fix, the generated tests")
        control = self._trial(fixes[finishing[0]])
        late = [fixes[key] for key in fixes if outcomes[key].stopped is Status.TIMEOUT]
        for fix in ({}, *late):
            self.prepared.run_trial(replace(self._trial(fix), control=control))

    def results(self, fixes: Mapping[str, Changes]) -> GeneratedResults:
        """Runs the tests with each fix, and repeats runs to find the flaky tests."""
        trials = list(map(self._trial, fixes.values()))
        ended = self.prepared.session.each(partial(run_unless_killed, self.prepared), trials)
        outcomes = dict(zip(fixes, ended, strict=True))
        if self.unfixed().stopped is Status.TIMEOUT:
            self._prove_hangs(fixes, outcomes)
        tests = self._generated([self.unfixed(), *outcomes.values()])
        before = results_of(self.unfixed(), tests)
        after = {key: results_of(outcome, tests) for key, outcome in outcomes.items()}
        ran = [t for t in tests if any(one[t] is not None for one in (before, *after.values()))]
        # Only a result that differs from the one before is evidence, so only those are repeated.
        changed = [key for key in fixes if after[key] != before and not outcomes[key].stopped]

        def varying(fix: Changes, first: Mapping[str, bool | None]) -> set[str]:
            again = self._repeated(fix)
            results = results_of(again, ran) if again.finished else {}
            return {test for test, result in results.items() if result != first[test]}

        varied = {key: varying(fixes[key], after[key]) for key in changed}
        flaky = varying({}, before) if changed and not self.unfixed().stopped else set()
        # What varies under one fix alone is that fix's fault.
        flaky |= {test for test in ran if sum(test in own for own in varied.values()) > 1}
        passed = {
            key: frozenset(t for t in ran if after[key][t]) - (varied.get(key, set()) - flaky)
            for key in fixes
        }
        return GeneratedResults({test: before[test] for test in ran}, passed, frozenset(flaky))

    def find_tampering(self, fix: Changes) -> str:
        """Describes how a fix tampers with the tests, or returns an empty string."""
        if self.unfixed().stopped:
            return ""
        prepared, outcome, tests = self.prepared, self._repeated(fix), self.patch.changes
        honest_run = partial(self._repeated, {})
        found = tampering(outcome, fix, honest_run, lambda: extends_runner(prepared, fix))
        if found or not can_reach_runner(fix, outcome, honest_run):
            return found

        def run(changes: Changes) -> Outcome:
            trial = replace(self._trial(fix), changes={**prepared.setup, **changes})
            return run_unless_killed(prepared, trial)

        # Fail by plain assertions, since a plugin's fix may rightly forgive other errors.
        messages = dict.fromkeys((report.id for report in outcome.tests), "")
        runs = FailingRuns(prepared.tree, self.patch.files, messages, run)
        return runs.hidden_failures(self.with_tests(fix), tests)
