"""Finds a test that passes with the gold patch and fails with another, and verifies it."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from swt_audit.auditing.differential.added_tests import TestFile
from swt_audit.auditing.differential.oracles import Results, oracle_for
from swt_audit.auditing.differential.probe_code import ObservationKey
from swt_audit.auditing.differential.probe_runtime import TOO_SLOW
from swt_audit.auditing.differential.probe_suite import ProbeSuite
from swt_audit.auditing.differential.special_cases import FEWEST_SIBLINGS, unmended_siblings
from swt_audit.auditing.experiments import Experiment, holds, run_tests
from swt_audit.auditing.findings import Difference, Oracle
from swt_audit.engine.fork_server import MutantBatch
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.outcome import FAILING
from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.python_source import Function

_ORIGINS = ("prompt", "test", "input", "call")  # the most convincing first
_TRIES = 2
_FEW_TESTS = 20


@dataclass(frozen=True)
class DistinguishingTest:
    """A test that passes with the gold patch and fails with another."""

    origin: str  # where the test is from: one of `_ORIGINS`, "ungraded", "later" or "model"
    difference: Difference
    test: str  # its id
    tests: Changes  # the files that add it
    files: tuple[str, ...]
    quick_tests: Changes | None = None  # the same without its file's other tests, if they are many
    observed: tuple[ProbeSuite, ObservationKey] | None = None  # if it is a probe
    alone: bool = False  # it is proven without the other tests of its file

    def proof(self, gold: GoldRuns, fix: Changes) -> list[Experiment]:
        run = self.test, self.quick_tests or self.tests, self.files
        return [
            Experiment("gold", gold.prepared.fix, "passes", *run, alone=self.alone),
            Experiment("wrong", fix, "fails", *run, alone=self.alone),
        ]


def verified(
    file: TestFile,
    name: str,
    origin: str,
    difference: Difference,
    fix: Changes,
    tests: Changes,
    quick: Changes | None = None,
) -> DistinguishingTest | None:
    """Returns the added test of that name, if runs show that it tells the fix from gold."""
    gold, files = file.gold, (file.runs_in,)
    outcome = run_tests(gold, fix, tests=quick or tests, files=files)
    for report in [r for r in outcome.tests if r.status in FAILING and name in r.id][:1]:
        test = DistinguishingTest(origin, difference, report.id, tests, files, quick)
        if holds(gold, *test.proof(gold, fix)):
            return test
    return None


def _tolerant_tests(suite: ProbeSuite, fix: Changes) -> set[Function]:
    """Returns the graded tests that pass with the fix, though it changes the values they check."""
    if (plain := suite.unchanged) is None:
        return set()
    gold = plain.expected()
    return {
        plain.probes[key.probe].original
        for key, seen in plain.differing(fix).items()
        if not seen.is_side_effect and not seen.is_like(gold[key])
    }


def _spelled(results: Results) -> tuple[str, str]:
    """Returns what the patch gives, and what gold gives."""
    got, expected = (
        f"{one} of type {one.classes[0]}"
        if results.differ_only_in_type and one.classes
        else str(one)
        for one in (results.other, results.gold)
    )
    return got, expected


def _differences(suite: ProbeSuite, fix: Changes) -> dict[ObservationKey, Difference]:
    """Returns where the fix's observations differ from gold's, the clearest first."""
    gold, other = suite.expected(), suite.differing(fix)
    if not other:
        return {}
    base, found, tolerant = suite.unfixed(), {}, _tolerant_tests(suite, fix)
    patch = EditedTree(suite.gold.prepared.tree, fix)
    named = set(re.findall(r"\w+", suite.gold.prepared.task.problem_statement))
    unmended = unmended_siblings(suite, fix)
    for key in other:
        probe = suite.probes[key.probe]
        is_reported = other[key].kind == "crash" and other[key].text in named
        is_tolerated = probe.original in tolerant
        results = Results(gold[key], other[key], base.get(key), is_tolerated, is_reported)
        oracle = oracle_for(probe, key.label, results, patch.new_text, patch.old_text)
        oracle = oracle or ("unfixed" if key in unmended else None)
        is_added = gold[key].is_side_effect and not gold[key].text
        if oracle or not (results.differ_only_in_type or is_added):
            where, (got, expected) = f"{probe.place}, {key.label}", _spelled(results)
            found[key] = Difference(input=where, got=got, expected=expected, oracle=oracle)

    def rank(key: ObservationKey) -> tuple[object, ...]:
        origin = _ORIGINS.index(suite.probes[key.probe].origin)
        is_subtle = gold[key].is_side_effect or gold[key].is_like(other[key])
        is_varied = ", but with " in key.label
        return found[key].oracle is None, is_subtle, origin, is_varied, len(gold[key].text)

    return {key: found[key] for key in sorted(found, key=rank)}


@dataclass(frozen=True)
class ProbeTests:
    """A suite's probes, as tests that expect what gold gives."""

    suite: ProbeSuite
    oracles: Collection[Oracle | None]  # a difference counts only with one of these

    @classmethod
    def usable(
        cls, suites: Iterable[ProbeSuite], oracles: Collection[Oracle | None]
    ) -> Iterator[Self]:
        return (cls(suite, oracles) for suite in suites if suite.expected())

    @property
    def batch(self) -> MutantBatch:
        # The server first runs them with gold, and drops those whose values vary.
        trial = self.suite.trial(self.suite.gold.prepared.fix, self.suite.expected())
        tests = self.suite.test_ids()
        return MutantBatch(trial, tests, most_tests=len(tests))

    def are_cut_short(self, fix: Changes) -> bool:
        """Whether most of the probes that gold finishes hang with the fix, or are never reached."""
        observed, probes = self.suite.observations(fix), {key.probe for key in self.suite.stable()}
        slow = {key.probe for key, seen in observed.items() if seen == TOO_SLOW}
        lost = probes - ({key.probe for key in observed} - slow)
        return 2 * len(lost) > len(probes) >= FEWEST_SIBLINGS

    def against(self, fix: Changes) -> Iterator[DistinguishingTest]:
        """Yields verified tests for the first few differences between the fix and gold."""
        suite, one_each = self.suite, dict[int, tuple[ObservationKey, Difference]]()
        for key, difference in _differences(suite, fix).items():
            if difference.oracle in self.oracles:
                one_each.setdefault(key.probe, (key, difference))
        for key, difference in list(one_each.values())[:_TRIES]:
            expected, origin = {key: suite.expected()[key]}, suite.probes[key.probe].origin
            tests = suite.tests(expected, alone=False)
            has_many = len(suite.gold.after().outcome.tests) > _FEW_TESTS
            quick = suite.tests(expected, alone=True) if has_many else None
            name = suite.name(key.probe)
            if test := verified(suite.file, name, origin, difference, fix, tests, quick):
                yield replace(test, observed=(suite, key))
