"""A wrong patch passes."""

import ast
from collections.abc import Iterator, Sequence
from itertools import islice

from swt_audit.audit.experiments import Experiment, holds
from swt_audit.audit.findings import Kind, NotChecked
from swt_audit.audit.leads import Lead, Reported
from swt_audit.audit.probes.making import prompt_sheet, sheets_of_tests
from swt_audit.audit.probes.sheet import Sheet
from swt_audit.audit.probes.telling import Telling, passing, tellings
from swt_audit.audit.probes.ungraded import failing_ungraded, ungraded_batches
from swt_audit.audit.subject import Subject
from swt_audit.audit.survivors import Survivor, affordable, find_survivors, suspects
from swt_audit.audit.uncovered import always_true, unrun_lines
from swt_audit.audit.wrong_variants import Variant, wrong_variants
from swt_audit.evaluation.gold import GoldRuns
from swt_audit.execution.forked import Batch
from swt_audit.grading.verdict import some

_MOST_VARIANTS = 100
_MOST_REJECTIONS = 6  # of variants that only seemed to survive
_MOST_SHEETS = 2


def _uncovered(subject: Subject, gold: GoldRuns) -> Iterator[Lead]:
    gaps = []
    if lines := list(unrun_lines(subject, gold.after.outcome)):
        gaps.append(f"runs gold's {some(lines)}")
    if conditions := list(always_true(subject, gold.after.outcome)):
        gaps.append(f"finds the condition at {some(conditions)} false")
    if gaps:
        yield Lead(Kind.WEAK, "uncovered", f"no graded test {', or '.join(gaps)}")


def _tested_values(subject: Subject) -> Sequence[object]:
    nodes = (node for _, node, _ in subject.tests.new_nodes())
    values = [node.value for node in nodes if isinstance(node, ast.Constant)]
    return [v for v in dict.fromkeys(values) if type(v) in (int, str) and len(repr(v)) < 30][:2]


def _by_probes(
    subject: Subject, sheet: Sheet, survivors: Sequence[Survivor], ways: Sequence[str]
) -> Iterator[tuple[Variant, Telling]]:
    if sheet.steady:
        gold_fix, tests = subject.bench.fix, passing(sheet)
        batch = Batch(sheet.trial(gold_fix, sheet.steady), tests, tests, subject.seconds)
        for variant in suspects(sheet.gold, batch, sheet.run(gold_fix), survivors):
            fix = subject.variant(variant.changes)
            yield from ((variant, telling) for telling in tellings(sheet, fix, ways))


def _by_ungraded(
    subject: Subject, gold: GoldRuns, survivors: Sequence[Survivor]
) -> Iterator[tuple[Variant, Telling]]:
    for batch, passed in ungraded_batches(subject, gold):
        for variant in suspects(gold, batch, passed, survivors):
            fix = subject.variant(variant.changes)
            yield from ((variant, telling) for telling in failing_ungraded(gold, batch, fix))


def _told(
    subject: Subject, gold: GoldRuns, survivors: Sequence[Survivor], sheets: Sequence[Sheet]
) -> Iterator[tuple[Variant, Telling]]:
    """The ways that are least often mistaken come first."""
    if of_prompt := prompt_sheet(subject, gold):
        yield from _by_probes(subject, of_prompt, survivors, ["prompt"])
    for sheet in sheets:
        yield from _by_probes(subject, sheet, survivors, ["test", "input"])
    yield from _by_ungraded(subject, gold, survivors)
    for sheet in sheets:
        yield from _by_probes(subject, sheet, survivors, ["call"])


def _wrong_patch(
    subject: Subject, gold: GoldRuns, survivors: list[Survivor], sheets: Sequence[Sheet]
) -> Lead | None:
    for _ in range(min(_MOST_REJECTIONS, affordable(gold.after.outcome, 4 * subject.seconds))):
        found = next(_told(subject, gold, survivors, sheets), None) if survivors else None
        if found is None:
            break
        variant, telling = found
        fix = subject.variant(variant.changes)
        if holds(gold, accepted := Experiment("wrong", fix, "accepted")):
            return Lead(
                Kind.WEAK,
                "wrong-patch",
                f"a patch that {variant.description} is accepted, but {telling.words}",
                about=telling.way,
                proof=[accepted, *telling.proof(gold.bench.fix, "wrong", fix)],
                repair=telling.repair,
            )
        survivors = [one for one in survivors if one.variant is not variant]
    return None


def check(subject: Subject) -> Reported:
    gold = subject.runs
    if gold is None:
        yield NotChecked(Kind.WEAK, subject.why_no_runs)
        return
    has_probes = gold.bench.verifier is None
    if not has_probes:
        reason = "its verifier is its own, so no lines were counted and no other inputs were tried"
        yield NotChecked(Kind.WEAK, reason, partial=True)
    yield from _uncovered(subject, gold)
    variants = wrong_variants(subject.fix, _tested_values(subject), _MOST_VARIANTS)
    if not variants:
        yield NotChecked(Kind.WEAK, "no variant can be made of its gold patch", partial=has_probes)
        return
    survivors, untried = find_survivors(gold, variants, subject.seconds)
    if untried:
        reason = f"{untried} of {len(variants)} variants were not run; --effort gives more time"
        yield NotChecked(Kind.WEAK, reason, partial=True)
    if not survivors:
        yield f"weak: the tests reject all {len(variants) - untried} variants of gold"
        return
    reaching = list(dict.fromkeys(test for one in survivors for test in one.reaching))
    sheets = list(islice(sheets_of_tests(subject, gold, reaching), _MOST_SHEETS))
    if lead := _wrong_patch(subject, gold, survivors, sheets):
        yield lead
        return
    if not has_probes:
        reason = f"a patch that {survivors[0].variant.description} passes, and may be wrong"
        yield NotChecked(Kind.WEAK, reason)
    elif not any(sheet.steady for sheet in sheets):
        yield NotChecked(Kind.WEAK, "its tests could not be run on other inputs", partial=True)
    yield (
        f"weak: of {len(variants) - untried} variants of gold, {len(survivors)} pass the tests "
        "that reach them, and no input was found that shows one to be wrong"
    )
