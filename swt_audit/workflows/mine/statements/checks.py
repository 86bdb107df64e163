"""Audits a statement for leaks of the fix, and adds the names and wording that the tests need."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from swt_audit.auditing.checks.leak import leaks_in_prompt
from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.static.described_fix import internals_of
from swt_audit.auditing.static.prompt import normalized
from swt_audit.auditing.static.unstated_names import (
    names_hint,
    required_names,
    required_wordings,
    wording_hint,
)
from swt_audit.benchmarks.task import Task


@dataclass(frozen=True)
class Demands:
    """What a task's tests need from any statement, and what none should tell."""

    names: Sequence[str] = ()
    wordings: Sequence[tuple[str, str]] = ()  # the phrase that is needed, and gold's whole text
    internals: frozenset[str] = frozenset()  # names in the fix that no test uses

    @classmethod
    def of(cls, context: CheckContext) -> Self:
        """The context's task has no statement yet."""
        wordings = [(one.phrase, one.text) for one in required_wordings(context)]
        tests = " ".join(
            file.after.decode(errors="replace") for file in context.tests.files.values()
        )
        owners = (name for _, dotted in context.fix.owners for name in dotted.split("."))
        internals = internals_of(context.task.patch).union(owners) - set(re.findall(r"\w+", tests))
        return cls(required_names(context), wordings, frozenset(internals))

    def unstated_in(self, text: str) -> list[str]:
        """Returns a paragraph for the names that the text lacks, and one for the wording."""
        names = [name for name in self.names if not re.search(rf"\b{re.escape(name)}\b", text)]
        texts = [whole for phrase, whole in self.wordings if phrase not in normalized(text)]
        return [*([names_hint(names)] if names else []), *([wording_hint(texts)] if texts else [])]


def leaks(task: Task, text: str) -> list[str]:
    """Returns a sentence for each way in which the text gives the task's fix away."""
    return [one.summary for one in leaks_in_prompt(replace(task, problem_statement=text))]
