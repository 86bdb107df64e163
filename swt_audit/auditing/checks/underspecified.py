"""Finds prompts that do not say enough to solve the task."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from swt_audit.auditing.check import Check
from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.drafts import DraftFinding, Repair, Reported
from swt_audit.auditing.experiments import Experiment, confirms
from swt_audit.auditing.mutation.equivalent_patches import fails_only_new_tests, with_expression
from swt_audit.auditing.static.expected_values import unstated_numbers
from swt_audit.core.text import quoted

_LINK = re.compile(r"https?://\S+|(?<!\w)#\d{3,}")
_STANDARD = re.compile(
    r"\b(RFC|PEP|ISO|IEEE|POSIX|HTTP)(?![a-zA-Z])|(?i:\b(standard|spec(ification)?)s?\b)"
)
_FEWEST_WORDS = 5
_FEWEST_BESIDE_A_LINK = 40


def _values(context: CheckContext) -> Iterator[DraftFinding]:
    """Finds numbers in gold that the tests need and the prompt does not give."""
    # It is only suspected where the prompt points to a standard, which may fix the number.
    gold, text = context.passing_gold(), context.prompt.text
    points_elsewhere = _STANDARD.search(text) or _LINK.search(text)
    for number in islice(unstated_numbers(context), 3):
        other = context.gold_with(
            with_expression(context.fix, number.file, number.node, "({} + 2)")
        )
        summary = f"the tests need the number in gold's {quoted(number.line)}"
        summary += ", which the prompt never gives"
        finding = DraftFinding("value", summary, number.line)
        if gold:
            proof = [
                Experiment("gold", gold.prepared.fix, "accepted"),
                Experiment("other", other, "rejected"),
            ]
            if not confirms(gold, *proof):
                continue
            if not points_elsewhere and fails_only_new_tests(gold, other):
                repair = Repair(description="say so in the prompt", prompt=f"Use `{number.line}`.")
                finding = replace(finding, proof=proof, repair=repair)
        yield finding


def check(context: CheckContext) -> Reported:
    text = context.prompt.text
    words = len(_LINK.sub("", text).split())
    if words < _FEWEST_WORDS:
        yield DraftFinding("no-prompt", "it has next to no prompt")
    elif words < _FEWEST_BESIDE_A_LINK and (link := _LINK.search(text)):
        summary = f"its prompt has {words} words, and leaves the rest to {link[0]}"
        yield DraftFinding("elsewhere", summary)
    if context.solvers == 0:
        yield DraftFinding("unsolved", "no known system solves it")
    if not context.is_often_solved:
        yield from islice(_values(context), 1)


CHECK = Check(
    run=check,
    description="The prompt lacks something that a solver needs.",
    method="The prompt's length, its links and the numbers that the tests need were read.",
    question="task",
    lead_rules={"value", "elsewhere", "unsolved"},
)
