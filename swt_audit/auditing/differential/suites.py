"""Builds probe suites from the prompt's code, and from the tests that reach gold's change."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import filterfalse

from more_itertools import roundrobin

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.added_tests import TestFile
from swt_audit.auditing.differential.found_tests import FoundTest, find_tests, reproducing
from swt_audit.auditing.differential.harvest import words_in
from swt_audit.auditing.differential.input_change import InputChange
from swt_audit.auditing.differential.inputs import plain_copy
from swt_audit.auditing.differential.probe_code import COUNT_WORK, HangLimits, Observations
from swt_audit.auditing.differential.probe_suite import ProbeSuite
from swt_audit.auditing.differential.probes import Probe, is_wait
from swt_audit.auditing.differential.prompt_probes import prompt_probe, varied_prompts
from swt_audit.auditing.differential.selection import (
    affordable,
    aimed_changes,
    flags_of,
    hints_of,
    nearby_changes,
    words_of,
)
from swt_audit.engine.gold import GoldRuns
from swt_audit.source.patches.edits import EditedTree

_FEW_TESTS = 6
_MOST_TESTS = 12
_MOST_FILES = 2
_INPUTS = 96
_PROMPT_INPUTS = 16
_MOST_CALLS = 4_000_000  # a few seconds' worth, for all of a suite's changed inputs


def prompt_suite(context: CheckContext, gold: GoldRuns) -> ProbeSuite | None:
    """Returns a probe that runs the prompt's code beside a fail-to-pass test, with its imports."""
    for test in find_tests(context, reproducing(gold)):
        if probe := prompt_probe(context.prompt.examples, test.function, test.owner):
            file = TestFile(test.path, test.source, gold, test.runs_in)
            return ProbeSuite(file, [probe], context.fix.functions)
    return None


def fixed_by_gold(prompt: ProbeSuite) -> Observations:
    """Returns what the prompt's code gives with gold, wherever it gives something else before."""
    before = prompt.unfixed()
    return {key: one for key, one in prompt.stable().items() if before.get(key, one) != one}


def varied_prompt_suites(context: CheckContext, prompt: ProbeSuite) -> Iterator[ProbeSuite]:
    """Yields copies of the prompt's code with one input changed, if that code shows the bug."""
    fixed = {key.label: value for key, value in fixed_by_gold(prompt).items()}
    given = replace(prompt.probes[0], fixed_results=frozenset(fixed.values()))
    hints, most = hints_of(context.prompt, [context.fix]), _PROMPT_INPUTS * context.effort
    if probes := list(varied_prompts(given, fixed, hints, most)):
        yield replace(prompt, probes=probes)


def unchanged_suites(
    context: CheckContext, gold: GoldRuns, found: Sequence[FoundTest]
) -> Iterator[ProbeSuite]:
    """Yields a suite for each file, with plain copies of the first of these tests."""
    fixed = {(test.path, test.function.lineno) for test in find_tests(context, reproducing(gold))}

    def waits(test: FoundTest) -> bool:
        """Whether it is an old test that sleeps, which each copy of it would do again."""
        is_old = (test.path, test.function.lineno) not in fixed
        return is_old and any(map(is_wait, ast.walk(test.function)))

    tests = list(filterfalse(waits, found)) if len(found) > _FEW_TESTS else found
    tests = tests[:_MOST_TESTS]
    for path in list(dict.fromkeys(test.path for test in tests))[:_MOST_FILES]:
        own = [test for test in tests if test.path == path]
        new_lines = _new_lines(context, path)
        copies = (plain_copy(test.function, test.owner, new_lines) for test in own)
        plain = [replace(probe, setup=COUNT_WORK) for probe in copies]
        # They are tests that pass, so they may take as long as a whole run.
        whole_run = gold.prepared.limits().seconds
        limits = {test.function: HangLimits(whole_run, whole_run) for test in own}
        file = TestFile(path, own[0].source, gold, own[0].runs_in)
        suite = ProbeSuite(file, plain, context.fix.functions, limits)
        probes = [
            replace(probe, fixed_results=suite.gold_results(number))
            if (path, probe.original.lineno) in fixed
            else probe
            for number, probe in enumerate(plain)
        ]
        yield replace(suite, probes=probes, unchanged=suite)


def _new_lines(context: CheckContext, path: str) -> set[int]:
    edited = context.tests.files.get(path)
    return edited.added if edited else set()


def _flags(context: CheckContext, *patches: EditedTree) -> list[ast.keyword]:
    return flags_of(patches, partial(context.in_tree, as_name=True))


def _aimed_changes(
    context: CheckContext, plain: ProbeSuite, flags: Sequence[ast.keyword], words: set[str]
) -> list[InputChange]:
    source = plain.file.source
    return aimed_changes(plain.probes, source, context.prompt, flags, words, context.effort)


def _with_changes(
    context: CheckContext, plain: ProbeSuite, own: Sequence[Probe], changes: Iterable[InputChange]
) -> ProbeSuite:
    """Returns a suite of the `own` probes, and of as many changes as fit in its budget of calls."""
    varied = affordable(changes, plain.work_in(plain.first_run()), _MOST_CALLS * context.effort)
    probes = [replace(probe, setup="") for probe in (*own, *varied)]
    return replace(plain, probes=probes, limits=plain.limits_from(plain.first_run()))


def varied_suites(
    context: CheckContext, gold: GoldRuns, tests: Sequence[FoundTest], patch: EditedTree
) -> Iterator[ProbeSuite]:
    """Yields copies of the tests, as they are and with one input changed, aimed at the patch."""
    hints = hints_of(context.prompt, [context.fix])
    for plain in unchanged_suites(context, gold, tests):
        new_lines = _new_lines(context, plain.file.path)
        nearby = nearby_changes(plain.probes, new_lines, hints, _INPUTS * context.effort)
        aimed = _aimed_changes(context, plain, _flags(context, patch), words_of(patch))
        yield _with_changes(context, plain, plain.probes, roundrobin(nearby, aimed))


def aimed_suites(
    context: CheckContext, gold: GoldRuns, tests: Sequence[FoundTest], others: Sequence[EditedTree]
) -> Iterator[ProbeSuite]:
    """Yields copies of the tests with the inputs that only the other patches call for."""
    of_gold = {ast.unparse(flag) for flag in _flags(context, context.fix)}
    flags = [flag for flag in _flags(context, *others) if ast.unparse(flag) not in of_gold]
    words = set().union(*map(words_of, others)) - words_of(context.fix)
    for plain in unchanged_suites(context, gold, tests) if flags or words else ():
        changes = _aimed_changes(context, plain, flags, words)
        wanted = words.union(*(words_in(flag.arg or "") for flag in flags))
        added = (
            (one, words_in(ast.unparse(one.new)) - words_in(ast.unparse(one.old)))
            for one in changes
        )
        if aimed := [change for change, new_words in added if new_words & wanted]:
            yield _with_changes(context, plain, [], aimed)


def suites_of_calls(
    context: CheckContext, gold: GoldRuns, tests: Sequence[FoundTest]
) -> Iterator[ProbeSuite]:
    """Yields probes that repeat each call of a changed function with other arguments."""
    start = f"probe_.watch({hints_of(context.prompt, [context.fix])!r})"
    for plain in unchanged_suites(context, gold, tests):
        watching = [replace(probe, origin="call", setup=start) for probe in plain.probes]
        yield replace(plain, probes=watching, limits=plain.limits_from(plain.first_run()))
