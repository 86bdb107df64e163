"""Tries a patch on the tests that the project wrote for the same code in later commits.

Each is copied into the task's version of its file. Most need later features, and fail with gold.
"""

import ast
import copy
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential import probe_runtime
from swt_audit.auditing.differential.added_tests import TestFile, is_test
from swt_audit.auditing.differential.distinguishing import DistinguishingTest, verified
from swt_audit.auditing.differential.probe_code import HangLimits
from swt_audit.auditing.differential.ungraded_tests import failed_test
from swt_audit.auditing.experiments import holds, run_tests
from swt_audit.auditing.mutation.equivalent_patches import harmless_rewrite
from swt_audit.engine.fork_server import MutantBatch
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.prepared_task import function_of
from swt_audit.grading.outcome import FAILING, passed_ids
from swt_audit.source.changes import Changes
from swt_audit.source.git.history import commits_changing
from swt_audit.source.patches.edits import EditedFile
from swt_audit.source.python_source import Function, Source, lines_of, names_bound, names_in
from swt_audit.source.related_tests import changed_names
from swt_audit.source.syntax import compiles

_MOST_COMMITS = 16
_MOST_FILES = 3
_MOST_TESTS = 60
_TRIES = 2
_BUILTINS = {"staticmethod", "classmethod", "object", "range", "str", "int", "float", "list"}


@dataclass(frozen=True)
class _Copy:
    """A later test, ready to go into the task's version of its file."""

    file: TestFile
    after: Function  # the test that it goes after
    owner: ast.ClassDef | None
    test: Function  # as the later file has it
    imports: Sequence[str]  # what its file lacks; it has them itself, so that it fails alone
    name: str
    code: str
    commit: str

    def added(self, *, alone: bool) -> Changes:
        code = self.code if self.owner else f"\n{self.code}"
        return self.file.extended([(self.after, code)], alone=alone)

    def limited(self) -> str:
        """Returns its code with a limit, since a test of a later speed-up can hang with gold."""
        (limit,) = ast.parse(f"with witness_probe.fails_if_hung({tuple(HangLimits())}): pass").body
        assert isinstance(limit, ast.With)
        limit.body = [*ast.parse("\n".join(self.imports)).body, *self.test.body]
        function = copy.copy(self.test)
        function.name, function.body = self.name, [limit]
        return self.file.indented_like(self.after, self.owner, ast.unparse(function))


def _imports(later: Source, names: set[str]) -> Iterator[str]:
    """Yields the later file's imports of these names."""
    for node in later.tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                only = type(node)(**{**vars(node), "names": [alias]})
                if names_bound(only) & names:
                    yield ast.unparse(only)


def _code(later: Source, test: Function, name: str, imports: Sequence[str]) -> str:
    """Returns the test as it was written, but under that name and starting with the imports."""
    start, end = (later.start_of(line) for line in (lines_of(test).start, lines_of(test).stop))
    lines = later.content[start:end].decode(later.encoding).splitlines()
    first = next(
        (one for one in test.body if not isinstance(getattr(one, "value", 0), ast.Constant)),
        test.body[0],
    )
    place = lines_of(first).start - lines_of(test).start
    indent = lines[place][: first.col_offset]
    lines[place:place] = [indent + line for line in imports]
    return re.sub(rf"\bdef {test.name}\b", f"def {name}", "\n".join(lines), count=1)


def _copies(file: TestFile, edited: EditedFile, commit: str, taken: set[str]) -> Iterator[_Copy]:
    """Yields the tests that a commit adds or changes, if the task's file has a place for them."""
    later, own = edited.source, dict(file.source.definitions)
    known = set().union(*map(names_bound, file.source.tree.body)) | _BUILTINS
    for dotted, test in later.definitions if later else ():
        if not is_test(test) or dotted.count(".") > 1 or edited.added.isdisjoint(lines_of(test)):
            continue
        owner = own.get(dotted.rpartition(".")[0]) if "." in dotted else file.source.tree
        at_import = set().union(*map(names_in, [*test.decorator_list, test.args]))
        is_new = dotted not in own or ast.dump(own[dotted]) != ast.dump(test)
        siblings = list(filter(is_test, owner.body)) if owner else []
        if later and siblings and is_new and at_import <= known:
            names = (test.name if n == 1 else f"{test.name}_{n}" for n in count(1))
            name = next(one for one in names if one not in taken)
            imports = list(_imports(later, names_in(test) - known))
            code = _code(later, test, name, imports)
            is_aligned = siblings[-1].col_offset == test.col_offset
            if is_aligned and compiles(f"if 1:\n{textwrap.indent(code, ' ')}"):
                taken.add(name)
                in_class = owner if isinstance(owner, ast.ClassDef) else None
                yield _Copy(file, siblings[-1], in_class, test, imports, name, code, commit)


def _all_copies(context: CheckContext, gold: GoldRuns) -> Iterator[_Copy]:
    """Yields tests of the commits that change gold's functions, and then of those on its files."""
    prepared, names = gold.prepared, changed_names(context.fix)
    paths = [file.path for file, _ in context.fix.sources]
    functions = {name for _, name in context.fix.functions} or names
    commits = commits_changing(prepared.tree, paths, later=True)
    commits.sort(key=lambda commit: not commit.names & functions)
    files: dict[str, TestFile] = {}
    taken: set[str] = set()
    for commit in commits[: _MOST_COMMITS * context.effort]:
        for path in filter(prepared.roles.is_test_file, commit.paths):
            if path not in files and len(files) < _MOST_FILES * context.effort:
                own = prepared.tests.get(path, prepared.tree.file(path))
                if own and (source := Source.of(own.content)):
                    files[path] = TestFile(path, source, gold, path)
                    taken.update(node.name for _, node in source.definitions)
            if file := files.get(path):
                yield from _copies(file, commit.edited(path), commit.id, taken)


def _is_open_to_any_fix(context: CheckContext, later: _Copy) -> bool:
    """Whether the test uses no name that only gold has."""
    shared = set(re.findall(r"\w+", later.code)) & set(re.findall(r"\w+", context.fix.new_text))
    return all(
        name in context.task.problem_statement or context.in_tree(name, as_name=True)
        for name in shared
    )


@dataclass(frozen=True)
class LaterTests:
    """Those of the later tests that pass with gold."""

    context: CheckContext
    gold: GoldRuns
    copies: Sequence[_Copy]
    tests: Changes  # the files with all of them, and without their own tests
    batch: MutantBatch

    def _passes_rewritten(self, test: DistinguishingTest) -> bool:
        """Whether gold passes the test in other words too."""
        context = self.context
        changes = harmless_rewrite(context.fix, context.is_required_name)
        passes = test.proof(self.gold, context.gold_with(changes))[1]
        return not changes or holds(self.gold, replace(passes, expect="passes"))

    def against(self, fix: Changes) -> Iterator[DistinguishingTest]:
        """Yields the first few tests that the fix fails, if runs verify that."""
        outcome = run_tests(self.gold, fix, tests=self.tests, files=tuple(self.batch.trial.files))
        failing = {report.id for report in outcome.tests if report.status in FAILING}
        names = set(map(function_of, failing.intersection(self.batch.tests or ())))
        failed = (one for one in self.copies if one.name in names)
        for one in islice((c for c in failed if _is_open_to_any_fix(self.context, c)), _TRIES):
            difference = failed_test(f"{one.name} of commit {one.commit[:10]}")
            tests, quick = one.added(alone=False), one.added(alone=True)
            test = verified(one.file, one.name, "later", difference, fix, tests, quick)
            if test and self._passes_rewritten(test):
                yield test


def later_tests(context: CheckContext, gold: GoldRuns) -> list[LaterTests]:
    copies = list(islice(_all_copies(context, gold), _MOST_TESTS * context.effort))
    if not copies:
        return []
    files = {one.file.path: one.file for one in copies}
    tests: Changes = {}
    for file in files.values():
        added = [(one.after, one.limited()) for one in copies if one.file is file]
        tests = {**tests, **file.extended(added, alone=True, helper=probe_runtime.PATH)}
    trial = replace(copies[0].file.trial(gold.prepared.fix, tests, len(copies)), files=list(files))
    names = {one.name for one in copies}
    passed = passed_ids(gold.prepared.run_trial(trial))
    passing = [test for test in passed if function_of(test) in names]
    batch = MutantBatch(trial, passing, most_tests=len(passing))
    return [LaterTests(context, gold, copies, tests, batch)] if passing else []
