"""Finds tests that require more than the prompt asks for.

It undoes some of the gold patch's edits, and looks at which tests then fail and whether the code
examples in the prompt (the problem statement) still work. A `part` is what remains of gold, and an
`owner` is the function or class that an edit is in. `lost` and `kept` are the fail-to-pass tests
that a part fails and passes.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from swt_audit.auditing.check import Check
from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.evidence import prompt_proof
from swt_audit.auditing.differential.suites import fixed_by_gold, prompt_suite
from swt_audit.auditing.drafts import DraftFinding, Reported, Skipped
from swt_audit.auditing.experiments import Experiment, ends_as_expected, run_tests, why_cut_short
from swt_audit.auditing.static.prompt import stems
from swt_audit.auditing.static.unstated_names import required_names
from swt_audit.core.text import some
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.listed_tests import real_tests
from swt_audit.grading.outcome import Outcome
from swt_audit.source.changes import Changes
from swt_audit.source.grammars import has_grammar
from swt_audit.source.patches.edits import Edit

_MOST_PARTS = 4
_MOST_EDITS = 6
_FILLERS = stems("the and for with when not are from that should")
_BEFORE_NAME = re.compile(r"^(\S+\.[cm]?[jt]sx?\b|(\S*\.)?Test|test)")  # a file, package or prefix


class _CutShort(Exception):
    """A run ended early, so it does not show which tests need a part of gold."""


def _parts(context: CheckContext) -> Iterator[tuple[str, Changes]]:
    """Yields each owner that the prompt does not name, and gold without that owner's edits."""
    edits = context.fix.edits
    for path, owner in dict.fromkeys((edit.path, edit.owner) for edit in edits if edit.owner):
        name = owner.rpartition(".")[2]
        if stems(owner if name.startswith("__") else name) <= context.prompt.stems:
            continue
        dropped: list[Edit] = [edit for edit in edits if (edit.path, edit.owner) == (path, owner)]
        word = re.compile(rb"\b%b\b" % re.escape(name.encode()))
        if not word.search(context.fix.files[path].before):  # it is new, so its uses must go too
            dropped += (edit for edit in edits if any(map(word.search, edit.new)))
        if any(edit not in dropped for edit in edits) and (undone := context.fix.undoing(dropped)):
            yield owner, context.gold_with(undone)


def _words(tests: Sequence[str]) -> set[str]:
    """Returns the word stems in the tests' names and parameters."""
    names = (_BEFORE_NAME.sub("", test.rpartition("::")[2].partition(" (")[0]) for test in tests)
    return stems(" ".join(names)) - _FILLERS


def _is_unrelated(context: CheckContext, test: str) -> bool:
    """Whether the prompt has no word of the test's name, apart from changed functions' names."""
    words = _words([test]) - stems(" ".join(edit.owner for edit in context.fix.edits))
    return bool(words) and words.isdisjoint(context.prompt.stems)


def _is_on_topic(context: CheckContext, test: str) -> bool:
    words = _words([test])
    return 2 * len(words & context.prompt.stems) >= len(words) and not _is_unrelated(context, test)


def _is_off_topic(context: CheckContext, lost: Sequence[str], kept: Sequence[str]) -> bool:
    is_kept_asked = any(_is_on_topic(context, test) for test in kept)
    return is_kept_asked and all(_is_unrelated(context, test) for test in lost)


def _completed(outcome: Outcome) -> Outcome:
    if reason := why_cut_short(outcome):
        raise _CutShort(reason)
    return outcome


def _lost_and_kept(gold: GoldRuns, fix: Changes) -> tuple[list[str], list[str]]:
    """Returns the fail-to-pass tests that the fix fails and passes; none if it breaks others."""
    reproducing = real_tests(gold.graded_task().fail_to_pass)
    lost = gold.tests_failed_by(_completed(run_tests(gold, fix)))
    kept = [test for test in reproducing if test not in lost]
    return (lost, kept) if set(lost) <= set(reproducing) else ([], [])


def _unrelated_edits(context: CheckContext, gold: GoldRuns) -> Iterator[DraftFinding]:
    """Finds single edits that only off-topic tests need, even in a function the prompt names."""
    tests = real_tests(gold.graded_task().fail_to_pass)
    unrelated = [test for test in tests if _is_unrelated(context, test)]
    edits = [edit for edit in context.fix.edits if edit.owner]
    if not (
        1 < len(edits) <= _MOST_EDITS and unrelated and _is_off_topic(context, unrelated, tests)
    ):
        return
    for edit in edits:
        if undone := context.fix.undoing([edit]):
            part = context.gold_with(undone)
            lost, kept = _lost_and_kept(gold, part)
            is_unrelated = lost and _is_off_topic(context, lost, kept)
            if is_unrelated and _proof_by_examples(context, gold, part) != []:
                summary = f"{_need(lost)} gold's edit at {edit.place}, and the prompt is on neither"
                yield DraftFinding("off-topic", summary, edit.owner)


def _need(tests: list[str]) -> str:
    return f"{some(tests)} {'needs' if len(tests) == 1 else 'need'}"


def _is_asked_in_words(context: CheckContext, owner: str, lost: list[str], kept: list[str]) -> bool:
    """Whether the prompt has a word peculiar to the lost tests' names, or no word is peculiar."""
    others = [edit.owner for edit in context.fix.edits if edit.owner != owner]
    own = _words(lost) - _words(kept) - stems(" ".join(others))
    return not (own and own.isdisjoint(context.prompt.stems))


def _proof_by_examples(
    context: CheckContext, gold: GoldRuns, part: Changes
) -> list[Experiment] | None:
    """Returns `prompt_proof` for a part of gold, or None. A run that is cut short raises."""
    suite = prompt_suite(context, gold)
    if not suite:
        return None
    for fix in (gold.prepared.fix, {}):
        _completed(suite.run(fix))
    if fixed_by_gold(suite):
        _completed(suite.run(part))
    return prompt_proof(suite, "part", part)


def _judged(
    context: CheckContext, gold: GoldRuns, owner: str, part: Changes
) -> DraftFinding | None:
    """Returns a finding if the tests need gold's work on `owner`, and the prompt does not."""
    # The finding offers no repair: without those tests, a fix that breaks the function would pass.
    lost, kept = _lost_and_kept(gold, part)
    if not lost:
        return None
    by_examples = _proof_by_examples(context, gold, part)
    needs = f"{_need(lost)} gold's work on {owner}"
    if by_examples and not _is_asked_in_words(context, owner, lost, kept):
        proof = [*by_examples, Experiment("part", part, "rejected")]
        is_proven = ends_as_expected(gold, *proof)
        if is_proven is None:
            raise _CutShort("a run was cut short")
        if is_proven:
            summary = f"{needs}; the prompt never names that, and its own code is mended without it"
            return DraftFinding("part", summary, owner, proof)
    if by_examples is None and _is_off_topic(context, lost, kept):
        summary = f"{needs}, and the prompt speaks of neither"
        return DraftFinding("off-topic", summary, owner)
    return None


def check(context: CheckContext) -> Reported:
    """Yields at most one finding: the first with a proof, or else the first suspected one."""
    gold = context.passing_gold()
    if gold is None:
        yield Skipped(context.why_no_runs)
        return
    if not any(path.endswith(".py") or has_grammar(path) for path in context.fix.files):
        yield Skipped("its gold patch is in no language that can be taken apart")
        return
    suspected = []
    for owner, part in islice(_parts(context), _MOST_PARTS):
        try:
            finding = _judged(context, gold, owner, part)
        except _CutShort as reason:
            yield Skipped(f"without gold's work on {owner}, {reason}")
            continue
        if finding and finding.proof:
            yield finding
            return
        if finding:
            suspected.append(finding)
    # A test of gold's own helper passes without its callers, which then seem not to be asked for.
    if required_names(context):
        return
    try:
        yield from islice(suspected or _unrelated_edits(context, gold), 1)
    except _CutShort as reason:
        yield Skipped(f"without one of gold's edits, {reason}")


CHECK = Check(
    run=check,
    description="The tests demand work that the prompt never asks for.",
    method="Gold's edits were matched with what the prompt asks for.",
    question="task",
    cost="high",
    lead_rules={"off-topic"},
)
