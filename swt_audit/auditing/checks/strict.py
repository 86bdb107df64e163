"""Finds tests that reject a right fix, by needing gold's names, wording, order or internals.

The proof is an equivalent patch: gold with one such choice made differently, which the tests
reject.
"""

import ast
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from swt_audit.auditing.check import Check
from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.found_tests import with_reproducing
from swt_audit.auditing.differential.suites import unchanged_suites
from swt_audit.auditing.drafts import DraftFinding, Reported, Skipped, said_in_prompt
from swt_audit.auditing.experiments import Experiment, confirms, finished_run
from swt_audit.auditing.mutation.equivalent_patches import (
    fails_only_new_tests,
    renamed,
    reworded,
    with_expression,
    with_other_error,
)
from swt_audit.auditing.static.expected_values import unstated_texts
from swt_audit.auditing.static.implementation_details import (
    mocked_calls,
    replaceable_raises,
    unstated_errors,
    unstated_sorts,
)
from swt_audit.auditing.static.prompt import normalized
from swt_audit.auditing.static.unstated_names import (
    names_hint,
    required_names,
    required_prose,
    required_wordings,
    wording_hint,
)
from swt_audit.core.text import quoted, some
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.outcome import passed_ids
from swt_audit.languages.base import Feature
from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import EditedTree


def _tried(
    context: CheckContext, finding: DraftFinding, patch: Changes | None, hint: str
) -> Iterator[DraftFinding]:
    """Yields the finding, with `hint` as its repair, unless the tests accept the patch."""
    gold = context.passing_gold()
    finding = replace(finding, repair=said_in_prompt(hint))
    if gold and patch:
        right = Experiment("right", context.gold_with(patch), "rejected")
        if not confirms(gold, right):
            return
        if confirms(gold, own := Experiment("gold", gold.prepared.fix, "accepted")):
            finding = replace(finding, proof=[own, right])
    yield finding


def _can_rename(context: CheckContext) -> bool:
    """Whether a run can show that a name is free. It may carry a meaning, as in a JSON key."""
    is_python = bool(context.fix.sources and context.tests.sources)
    return is_python or context.prepared.has(Feature.SCHEMATA)


def _free_to_choose(context: CheckContext, names: list[str]) -> list[str]:
    """Returns the names that gold was free to choose: renamed in the tests too, they still pass."""
    gold = context.passing_gold()
    if not (names and gold and _can_rename(context)):
        return names
    both = EditedTree(gold.prepared.tree, gold.prepared.fix_and_tests)

    def is_free(chosen: list[str]) -> bool:
        own = renamed(context.tests, chosen).keys()
        tests = {path: file for path, file in renamed(both, chosen).items() if path in own}
        outcome = finished_run(gold, context.gold_with(renamed(context.fix, chosen)), tests)
        return len(passed_ids(outcome)) >= len(passed_ids(gold.after().outcome))

    return names if is_free(names) else [name for name in names[:4] if is_free([name])]


def _only_reorders(context: CheckContext, gold: GoldRuns, fix: Changes) -> bool:
    """Whether the values that the tests see with this fix are only reorderings of gold's."""
    pairs = [
        (str(observed), str(other.get(key, "")))
        for suite in unchanged_suites(context, gold, with_reproducing(context, gold, ()))
        for other in [suite.observations(fix)]
        for key, observed in suite.stable().items()
        if other.get(key) != observed and not observed.is_side_effect
    ]
    return bool(pairs) and all(sorted(one) == sorted(two) for one, two in pairs)


def _orders(context: CheckContext, gold: GoldRuns) -> Iterator[DraftFinding]:
    for file, node in unstated_sorts(context)[:2]:
        patch, code = with_expression(context.fix, file, node, "{}[::-1]"), ast.unparse(node)
        summary = f"the tests need the order of gold's {quoted(code)}, and the prompt gives none"
        hint = f"Give results in the order of `{code}`."
        for finding in _tried(context, DraftFinding("order", summary, code), patch, hint):
            if finding.proof and _only_reorders(context, gold, context.gold_with(patch)):
                yield finding


def _confirmed(
    context: CheckContext, finding: DraftFinding, patch: Changes | None, hint: str
) -> Iterator[DraftFinding]:
    """Like `_tried`, but gives a proof and a repair only if no old test rejects the patch."""
    gold = context.passing_gold()
    if not (gold and patch):
        yield finding
        return
    for tried in _tried(context, finding, patch, hint):
        is_shown = tried.proof and fails_only_new_tests(gold, context.gold_with(patch))
        yield tried if is_shown else finding


def _exact_text(context: CheckContext, texts: list[str]) -> Iterator[DraftFinding]:
    # Only a sentence can be reworded and stay right. Other output may have one valid form.
    prose = required_prose(context) if context.passing_gold() else []
    pairs = ((text, one) for one in prose for text in texts if one.phrase in normalized(text))
    text, wording = next(pairs, (texts[0], None))
    summary = f"a test expects {quoted(text)}, which neither the prompt nor the tree shows"
    patch = reworded(context.fix, wording) if wording else None
    hint = wording_hint([one.text for one in prose])
    return _confirmed(context, DraftFinding("exact-text", summary, text), patch, hint)


def _suspicions(context: CheckContext, *, has_wording: bool) -> Iterator[DraftFinding]:
    """Applies the unreliable rules. Few get a run, so only many solvers can refute them."""
    if not has_wording and (texts := unstated_texts(context)):
        yield from _exact_text(context, texts)
    for name in mocked_calls(context)[:1]:
        summary = f"a test watches for gold's call of {quoted(name)}, which the prompt never names"
        yield DraftFinding("mock", summary, name)
    for name in unstated_errors(context)[:1]:
        summary = f"a test expects {quoted(name)}, which neither the prompt nor gold's file names"
        patch = with_other_error(context.fix, replaceable_raises(context, name))
        finding = DraftFinding("error-type", summary, name)
        yield from _confirmed(context, finding, patch, f"Raise `{name}`.")


def check(context: CheckContext) -> Reported:
    if names := _free_to_choose(context, required_names(context)):
        listed = some(list(map(quoted, names)))
        summary = f"the tests need gold's {listed}, which neither the prompt nor the tree names"
        hint = names_hint(names)
        patch = renamed(context.fix, names) if context.fix.sources or _can_rename(context) else None
        yield from _tried(context, DraftFinding("name", summary, ", ".join(names)), patch, hint)
    if wordings := required_wordings(context):
        first = wordings[0]
        summary = f"the tests need gold's wording {quoted(first.text)}, which the prompt lacks"
        hint = wording_hint([wording.text for wording in wordings])
        patch = reworded(context.fix, first)
        yield from _tried(context, DraftFinding("wording", summary, first.text), patch, hint)
    if not context.is_often_solved:
        yield from _suspicions(context, has_wording=bool(wordings))
    if (gold := context.passing_gold()) is None:
        yield Skipped(f"no variant was run: {context.why_no_runs}", partial=True)
    else:
        yield from islice(_orders(context, gold), 1)


CHECK = Check(
    run=check,
    description="The tests may reject a right fix.",
    method="The names, wording and order that the tests need were sought in the prompt.",
    question="verifier",
    lead_rules={"exact-text", "mock", "error-type"},
    is_needed_to_keep=True,
)
