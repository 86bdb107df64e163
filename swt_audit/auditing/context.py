"""The task under audit, with the analyses that its checks share."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from swt_audit.auditing.plan import Plan
from swt_audit.auditing.static.prompt import Prompt
from swt_audit.benchmarks.task import Task
from swt_audit.core.lazy import lazy, memoized
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import EditedTree

_NOT_TEXT = re.compile(r".*\.(po|mo|png|jpe?g|gif|svg|pdf|ico|gz|zip|fits|woff2?|ttf|npz|eps|pyc)")


@dataclass
class CheckContext:
    task: Task
    open_prepared: Callable[[], PreparedTask]
    gold: GoldRuns | None = None  # None if tests cannot or may not run; `why_not_run` says why
    why_not_run: str = ""
    gold_fails: bool = False  # `gold` is None through the task's fault, not our environment's
    plan: Plan = field(default_factory=Plan)
    surveys: Mapping[str, Any] = field(default_factory=dict)  # by check; see `Check.survey`
    has_own_grader: bool = False

    @property
    def effort(self) -> int:
        return self.plan.effort

    @property
    def solvers(self) -> int | None:
        """How many models are known to solve the task, if the user has said."""
        solvers = self.plan.solvers.get(self.task.instance_id)
        return None if solvers is None else len(solvers)

    @property
    def is_often_solved(self) -> bool:
        return (self.solvers or 0) > self.plan.few_solvers

    @lazy
    def prepared(self) -> PreparedTask:
        """The repository, opened on first use so that some checks can run without it."""
        return self.gold.prepared if self.gold else self.open_prepared()

    @lazy
    def prompt(self) -> Prompt:
        return Prompt(self.task.problem_statement)

    @lazy
    def fix(self) -> EditedTree:
        return EditedTree(self.prepared.tree, self.prepared.fix)

    @lazy
    def tests(self) -> EditedTree:
        return EditedTree(self.prepared.tree, self.prepared.tests)

    @memoized
    def passing_gold(self) -> GoldRuns | None:
        """Returns the gold runs if gold passes, so that other patches can be compared with it."""
        gold = self.gold
        is_sound = gold and not gold.differences_after() and not gold.needs_solution_run
        return gold if is_sound else None

    @property
    def why_no_runs(self) -> str:
        return self.why_not_run or "the gold patch does not pass its tests here"

    def gold_with(self, changes: Changes) -> Changes:
        """Returns the gold patch with these further changes, as a patch to the base commit."""
        whole = {**self.prepared.fix, **changes}
        return {path: file for path, file in whole.items() if file != self.prepared.tree.file(path)}

    def in_tree(self, text: str, *, as_name: bool = False) -> bool:
        """Whether the text is in the repository before the fix, where a solver could read it."""
        wanted = text.encode(errors="replace")
        name = re.compile(re.escape(wanted) + rb"(?!\w)(?<!\w.{%d})" % len(wanted))

        def has(content: bytes) -> bool:
            return wanted in content and (not as_name or bool(name.search(content)))

        nearest = (*self.fix.files.values(), *self.tests.files.values())
        return any(has(file.before) for file in nearest) or any(map(has, self._texts))

    def is_required_name(self, name: str) -> bool:
        """Whether a solver has no choice of this name: the tree, the prompt or a test has it."""
        given = (*self.prompt.names, *re.findall(r"\w+", self.tests.new_text))
        return name in given or self.in_tree(name, as_name=True)

    @lazy
    def _texts(self) -> list[bytes]:
        tree = self.prepared.tree
        return [tree.read(path) or b"" for path in tree.paths if not _NOT_TEXT.fullmatch(path)]
