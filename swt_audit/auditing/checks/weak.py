"""Finds tests that accept a wrong fix, by mutation testing of the gold patch.

A surviving mutant may be equivalent to gold, so it counts only once another test tells the two
apart.
"""

import ast
from collections.abc import Iterator, Sequence

from swt_audit.auditing.check import Check
from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.probes import is_wait
from swt_audit.auditing.differential.wrong_patch import wrong_patch_finding
from swt_audit.auditing.drafts import DraftFinding, Note, Reported, Skipped
from swt_audit.auditing.mutation.limits import MOST_MUTANTS, most_around
from swt_audit.auditing.mutation.search import MOST_REJECTIONS, WitnessSearch
from swt_audit.auditing.mutation.uncovered import always_true, unrun_lines
from swt_audit.core.text import some
from swt_audit.engine.gold import GoldRuns
from swt_audit.languages.base import Feature

_NO_MUTANT = "no mutant can be made of its gold patch"


def _uncovered(context: CheckContext, gold: GoldRuns) -> Iterator[DraftFinding]:
    gaps = []
    if lines := list(unrun_lines(gold)):
        gaps.append(f"runs gold's {some(lines)}")
    if conditions := list(always_true(context, gold.after().outcome)):
        gaps.append(f"finds the condition at {some(conditions)} false")
    if gaps:
        yield DraftFinding("uncovered", f"no graded test {', or '.join(gaps)}")


def _tested_values(context: CheckContext) -> Sequence[object]:
    """Returns two short constants of the new tests, for mutants to hard-code."""
    nodes = (node for _, node, above in context.tests.new_nodes() if not any(map(is_wait, above)))
    values = [node.value for node in nodes if isinstance(node, ast.Constant)]
    return [v for v in dict.fromkeys(values) if type(v) in (int, str) and len(repr(v)) < 30][:2]


def _doubt(context: CheckContext, gold: GoldRuns, search: WitnessSearch, total: int) -> str | None:
    """Returns why the tests may still be weak, though no survivor was shown to be wrong."""
    unrun = set(unrun_lines(gold))
    surviving = [one.mutant for one in search.survivors()]
    untested = [one for one in surviving if one.place in unrun or one.omits_behaviour()]
    for mutant in untested[: MOST_REJECTIONS * context.effort]:
        if search.is_accepted(mutant):
            return f"a part of gold is untested: a patch that {mutant.description} passes"
    if not search.survivors():
        return None
    if gold.prepared.has(Feature.SCHEMATA):
        count = f"{len(search.survivors())} of {total} mutants of gold"
        return f"{count} pass the likeliest tests, and no input showed whether they are wrong"
    if not search.tried_inputs:
        first = search.survivors()[0].mutant.description
        return f"a patch that {first} passes, and could not be tried on other inputs"
    if 2 * len(search.survivors()) > total:
        return f"{len(search.survivors())} of {total} mutants of gold pass, and may be wrong"
    return None


def check(context: CheckContext) -> Reported:
    gold = context.passing_gold()
    if gold is None:
        yield Skipped(context.why_no_runs)
        return
    language = gold.prepared.language
    if language.has_own_grader:
        gap = "its verifier is its own, so no lines were counted and no other inputs were tried"
        yield Skipped(gap, partial=True)
    yield from _uncovered(context, gold)
    mutants = language.mutants(context.fix, _tested_values(context), MOST_MUTANTS * context.effort)
    around = language.mutants_around(context.fix, most_around(context, len(mutants)))
    if not (mutants or around):
        yield Skipped(_NO_MUTANT)
        return
    search = WitnessSearch(context, gold, [*mutants, *around])
    found = list(search.witnesses())
    if not ((total := search.tried_in_fix) or found):
        yield Skipped("no mutant of its gold patch compiles" if mutants else _NO_MUTANT)
        return
    doubt = None if found else _doubt(context, gold, search, total)
    yield from search.records()
    for mutant, test in found:
        subject, fix = f"a patch that {mutant.description}", context.gold_with(mutant.changes)
        yield wrong_patch_finding(context, "wrong-patch", subject, fix, test)
    if found:
        return
    if doubt:
        yield Skipped(doubt)
    if search.survivors():
        yield Note(
            f"weak: of {total} mutants of gold, {len(search.survivors())} pass the tests "
            "that reach them, and no input was found that shows one to be wrong"
        )
    else:
        yield Note(f"weak: the tests reject every mutant of gold, {total} in all")


CHECK = Check(
    run=check,
    description="The tests may accept a wrong fix.",
    method="Mutants of gold met the graded tests, and survivors met other tests and inputs.",
    question="verifier",
    cost="medium",
    lead_rules={"uncovered"},
    is_needed_to_keep=True,
)
