"""Finds an example of the bug that no graded test has: a test with one input changed."""

import ast
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.copies.suite import copied_tests
from swt_audit.auditing.differential.distinguishing import DistinguishingTest
from swt_audit.auditing.differential.found_tests import find_tests
from swt_audit.auditing.differential.oracles import ANY_DIFFERENCE
from swt_audit.auditing.differential.plain.writer import plain_test
from swt_audit.auditing.differential.probe_code import ObservationKey
from swt_audit.auditing.differential.probe_suite import ProbeSuite
from swt_audit.auditing.differential.probes import parametrizations
from swt_audit.auditing.differential.suites import varied_suites
from swt_audit.auditing.findings import Difference
from swt_audit.engine.gold import GoldRuns
from swt_audit.source.patches.edits import EditedFile
from swt_audit.workflows.mine.statements.examples import without_links

_TRIES = 2
_LONGEST = 40  # lines


class Sibling(NamedTuple):
    code: str
    now: str  # what it gives without the fix


def _oddness(suite: ProbeSuite, key: ObservationKey) -> tuple[bool, ...]:
    """Sorts first the inputs that are most like the tested one, and give another value."""
    probe, gold = suite.probes[key.probe], suite.stable()[key]
    assert probe.varied
    old, new = (getattr(node, "value", node) for node in probe.varied)
    is_alike = type(old) is type(new) and not isinstance(new, ast.AST) and bool(new)
    is_tested = any(map(gold.is_like, probe.fixed_results))
    is_doubled = isinstance(old, str) and new == old * 2
    return gold.is_error, not is_alike, is_doubled, is_tested, "\\" in repr(new)


def _has_changed_input(suite: ProbeSuite, key: ObservationKey) -> bool:
    """Whether the probe shows more than a graded case does, such as another row of its table."""
    probe = suite.probes[key.probe]
    if not probe.varied or suite.stable()[key].is_side_effect:
        return False
    indices = (node.slice for node in ast.walk(probe.function) if isinstance(node, ast.Subscript))
    if probe.varied[1] in indices:  # it is another part of the same result
        return False
    plain = suite.unchanged.stable() if suite.unchanged and parametrizations(probe.function) else {}
    alike = (seen for own, seen in plain.items() if (own.case, own.label) == (key.case, key.label))
    return suite.stable()[key] not in alike


def _in_python(
    context: CheckContext, gold: GoldRuns, ids: Sequence[str]
) -> Iterator[DistinguishingTest]:
    for suite in varied_suites(context, gold, find_tests(context, ids), context.fix):
        before, stable = suite.differing({}), suite.stable()
        keys = [key for key in before if _has_changed_input(suite, key)]
        for key in islice(sorted(keys, key=lambda one: _oddness(suite, one)), _TRIES):
            got, expected = str(before[key]), str(stable[key])
            difference = Difference(input=key.label, got=got, expected=expected, oracle=None)
            draft = DistinguishingTest("input", difference, "", {}, (), observed=(suite, key))
            if test := plain_test(context, draft, {}):
                yield test


def _in_other_languages(context: CheckContext, gold: GoldRuns) -> Iterator[DistinguishingTest]:
    for copies in copied_tests(context, gold):
        yield from replace(copies, oracles=ANY_DIFFERENCE).against({})


def sibling_of(context: CheckContext, gold: GoldRuns, ids: Sequence[str]) -> Sibling | None:
    """Returns a test like these, which fails before the fix and passes with it."""
    found = chain(_in_python(context, gold, ids), _in_other_languages(context, gold))
    if (test := next(found, None)) is None:
        return None
    old = {
        path: gold.prepared.tests.get(path) or gold.prepared.tree.file(path) for path in test.tests
    }
    edits = (edit for path in old for edit in EditedFile(path, old[path], test.tests[path]).edits)
    text = b"".join(line for edit in edits for line in edit.new).decode(errors="replace")
    code = without_links(textwrap.dedent(text.replace("\r\n", "\n"))).strip("\n")
    return Sibling(code, test.difference.got) if code.count("\n") < _LONGEST else None
