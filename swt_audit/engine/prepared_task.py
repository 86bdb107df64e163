"""A task with its tree checked out and its patches applied, from which trials are made."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from swt_audit.benchmarks.task import Task
from swt_audit.core.errors import Status, TaskError
from swt_audit.core.lazy import lazy
from swt_audit.engine.executor import is_lasting
from swt_audit.engine.session import Session
from swt_audit.grading.listed_tests import listed_tests
from swt_audit.grading.outcome import Outcome
from swt_audit.languages.backends.choice import Site
from swt_audit.languages.base import Feature
from swt_audit.languages.environment import Environment
from swt_audit.languages.registry import language_of
from swt_audit.languages.runner import Runner
from swt_audit.languages.toolchain import Project, Toolchain
from swt_audit.languages.trial import Trial
from swt_audit.sandboxes.base import Limits
from swt_audit.source.assertions import contains_tests
from swt_audit.source.changes import Changes, File
from swt_audit.source.classifier import FileClassifier
from swt_audit.source.inline_tests import differs_only_in_order, with_tests_of
from swt_audit.source.patches.apply import Patcher
from swt_audit.source.patches.edits import EditedFile
from swt_audit.source.patches.headers import mentioned_paths
from swt_audit.source.patches.lines import ChangedLines, Lines, changed_lines
from swt_audit.source.patches.merging import merged
from swt_audit.source.patches.refusal import PatchRefused
from swt_audit.source.python_source import is_python
from swt_audit.source.roles import has_test_name, is_compiler_input
from swt_audit.source.snapshots import changed

_TEST_FOLDER = re.compile(r"(?i)(.*/)?(unit)?test(s|ing)?/")
_SMALL_SUITE = 10  # test files
_SLOWDOWN = 10  # a run that takes this many times as long as its reference has hung
_SHORTEST_LIMIT = 180  # seconds


def function_of(test: str) -> str:
    """Returns the name of a test's function, from any form of its id."""
    return re.split(r"::|\.", re.split(r"[\[ ]", test.partition("::")[2] or test)[0])[-1]


class Clash(TaskError):
    """A prediction cannot be combined with the task's own patch, so no run can judge it."""

    def __init__(self, reason: str) -> None:
        super().__init__(Status.INCONCLUSIVE, reason)


class PreparedTask:
    """A task's tree, gold patch and test patch, and the means to run its tests.

    `site.tree` is the base commit, which gets built. `tree` adds the task's setup patch, and is
    what predictions are written against. `fix` and `tests` are the changes that the gold patch and
    the test patch make to `tree`.
    """

    def __init__(self, site: Site, session: Session) -> None:
        self.site = site
        self.session = session
        self.task = task = site.task
        self.backend = site.backend
        self.language = language_of(task, session.cache, site.tree)
        self.tree = site.tree
        self.patcher = Patcher(self.tree, session.cache)
        self.setup = self._apply("setup_patch", task.setup_patch)
        if self.setup:
            self.tree = changed(self.tree, self.setup)
            self.patcher = Patcher(self.tree, session.cache)
        solved = self.language.solution_changes(site, session.settings.network)
        self.fix = solved or self._apply("patch", task.patch)
        self.fixed_paths = list(self.fix)  # these tell which of a tree's projects is meant
        self.tests = (
            {} if self.language.brings_tests else self._apply("test_patch", task.test_patch)
        )
        self.fix_and_tests = {**self.fix, **self.tests}
        if self.fix.keys() & self.tests.keys():
            self.fix_and_tests = {**self._apply("test_patch", task.test_patch, self.fix)}

    def for_task(self, task: Task) -> "PreparedTask":
        """Returns a changed copy of the task, such as a repaired one, on the same tree."""
        return PreparedTask(replace(self.site, task=task), self.session)

    def _apply(self, column: str, patch: str, onto: Changes | None = None) -> Changes:
        try:
            return self.patcher.apply_with_repairs(patch, onto).changes if patch.strip() else {}
        except PatchRefused as refusal:
            message = f"the row's {column} does not apply to its base_commit: {refusal}"
            raise TaskError(Status.BAD_ROW, message) from refusal

    def with_gold_tests(self, changes: Changes) -> Changes:
        """Returns a fix with the test patch on top. Raises `Clash` if the two conflict."""
        if changes == self.fix:
            return self.fix_and_tests
        changes = {**changes, **self.with_tests_restored(changes)}
        inline = self._with_inline_tests(changes)
        combined = {**changes, **self.tests, **inline}
        for path in sorted(changes.keys() & self.tests.keys() - inline.keys()):
            if path in self.fix and changes[path] == self.fix[path]:
                combined[path] = self.fix_and_tests.get(path, self.tree.file(path))
            elif self.is_shared(path):
                combined[path] = self.merge_file(path, changes[path], self.tests[path], "test")
        return combined

    def with_more_tests(self, fix: Changes, tests: Changes) -> Changes:
        """Returns a fix with the test patch and then these files, of which only tests count."""
        changes = self.with_gold_tests(fix)
        added = {
            p: self.with_tests_of(p, changes.get(p), file) or file for p, file in tests.items()
        }
        return {**changes, **added}

    def _with_inline_tests(self, changes: Changes) -> Changes:
        """Returns a fix's source files that hold graded tests, with the official tests in them."""
        found = {}
        for path in filter(self.is_shared, self.graded_files):
            own = changes.get(path, self.tests.get(path) or self.tree.file(path))
            if path in changes and self._has_tests_among_code(path):
                untested = self.with_tests_of(path, own, self.tree.file(path))
                own = self.merge_file(path, untested, self.tests[path], "test")
            official = self.fix_and_tests.get(path, self.tree.file(path))
            file = self.with_tests_of(path, own, official)
            if file and (path in changes or file != own):
                found[path] = file
        return found

    def _has_tests_among_code(self, path: str) -> bool:
        """Whether the test patch changes more of a source file than its top-level tests."""
        tested = self.tests.get(path)
        file = self.with_tests_of(path, self.tree.file(path), tested)
        return bool(file and tested and not differs_only_in_order(file.content, tested.content))

    def with_tests_of(self, path: str, own: File | None, other: File | None) -> File | None:
        """Returns a source file with the tests of another version, if it can hold tests."""
        if not (own and other and self.language.has_inline_tests(path)) or self.is_test_path(path):
            return None
        base = self.tree.read(path) or b""
        return File(with_tests_of(own.content, other.content, base), own.kind)

    def holds_tests(self, path: str) -> bool:
        """Whether the file belongs to the tests, or is source that may have tests in it."""
        return self.language.has_inline_tests(path) or self.is_test_path(path)

    def is_shared(self, path: str) -> bool:
        """Whether a fix's edits are kept in this file, which the test patch changes too."""
        return path in self.fix or not self.is_test_path(path)

    def merge_file(
        self, path: str, own: File | None, other: File | None, whose: str
    ) -> File | None:
        """Merges a prediction's version of a file with the gold or test patch's (`whose`)."""
        base = self.tree.file(path)
        if own in (base, other):
            return other
        if other == base:
            return own
        if own and other and own.kind != "link":
            content = merged(base.content, own.content, other.content) if base else None
            is_python_file = path.endswith(".py") and is_python(own.content)
            if content is not None and (not is_python_file or is_python(content)):
                return File(content, own.kind)
        raise Clash(
            f"it and the {whose} patch change the same lines of {path}, so they cannot be combined"
        )

    def with_tests_restored(self, changes: Changes) -> Changes:
        """Returns the source files in which a fix edits graded tests, with those edits undone."""
        restored = {}
        for path in (path for path in self.graded_files if path in changes):
            base, file = self.tree.file(path), changes[path]
            tested = self.tests.get(path) or base
            if not (file and tested and self.is_shared(path) and contains_tests(tested.content)):
                continue
            by_gold = EditedFile(path, base, self.fix.get(path, base)).edits
            listed = map(function_of, listed_tests(self.task))
            names = {name for name in listed if name.startswith("test")}  # no doctest's function
            names -= {edit.owner.rpartition(".")[2] for edit in by_gold}
            edited = EditedFile(path, base, file)
            edits = [edit for edit in edited.edits if names.intersection(edit.owner.split("."))]
            if not edits:
                continue
            if not is_python(content := edited.without(edits)):
                raise Clash(
                    f"its edits to the graded tests in {path} cannot be undone by themselves"
                )
            restored[path] = File(content, file.kind)
        return restored

    @lazy
    def runner(self) -> Runner:
        return self.language.detect_runner(self.tree)

    def has(self, feature: Feature) -> bool:
        return feature in self.language.features

    @lazy
    def lines(self) -> ChangedLines:
        """The lines that the gold patch changes, over which change coverage is measured."""
        if not self.has(Feature.COVERAGE):
            return ChangedLines({}, {})
        return self.lines_in(lambda path: path.endswith(".py"))

    def lines_in(self, is_code: Callable[[str], bool]) -> ChangedLines:
        """Returns the lines that the gold patch changes in these files."""
        lines = changed_lines(self.gold_diff, self.tree, self.fix, is_code)
        return lines if self.gold_diff == self.task.patch else replace(lines, in_patch={})

    @lazy
    def gold_diff(self) -> str:
        """The gold patch as a text diff, even if the task has it as a binary diff or a script."""
        patch = self.task.patch
        has_binary_code = re.search(r"(?m)\.py\"?\n(.*\n){1,3}GIT binary patch$", patch)
        return patch if patch and not has_binary_code else self.patcher.as_diff(self.fix)

    @lazy
    def toolchain(self) -> Toolchain:
        project = Project(
            task=self.task,
            tree=self.tree,
            built_tree=self.site.tree,
            fix=self.fix,
            tests=self.tests,
            test_files=self.graded_files,
            fixed_paths=self.fixed_paths,
            runner=self.runner,
            backend=self.backend,
            cache=self.session.cache,
            build_network=self.session.settings.builds_use_network,
        )
        return self.language.toolchain(project)

    def exists(self, path: str, changes: Changes) -> bool:
        return changes[path] is not None if path in changes else path in self.tree.entries

    @lazy
    def graded_files(self) -> list[str]:
        """The files that hold the FAIL_TO_PASS and PASS_TO_PASS tests."""
        return self.language.graded_files(self.tree, self.tests)

    @lazy
    def small_suite(self) -> list[str] | None:
        """All of the repository's test files, if they are few enough to run for every task."""
        return self.test_files if len(self.test_files) <= _SMALL_SUITE else None

    @lazy
    def test_files(self) -> list[str]:
        """The tree's files of tests, in the task's language."""
        return self.language.test_files(self.tree, self.roles)

    @lazy
    def roles(self) -> FileClassifier:
        return FileClassifier(self.tree, self.fix_and_tests)

    @lazy
    def _test_folders(self) -> tuple[str, ...]:
        found = (_TEST_FOLDER.match(path) for path in self.graded_files if has_test_name(path))
        return tuple({folder.group() for folder in found if folder})

    @lazy
    def _paths_of_tests(self) -> set[str]:
        brought = mentioned_paths(self.task.test_patch) if self.language.has_own_grader else ()
        return {*self.graded_files, *self.tests, *brought}

    def is_test_path(self, path: str) -> bool:
        if path.startswith(self._test_folders) or path in self._paths_of_tests:
            return not self.roles.is_source(path)
        return self.roles.is_test(path)

    def is_test_launcher(self, path: str) -> bool:
        """Whether the path is a script or Makefile that the task's test command runs."""
        command = self.task.test_command or ""
        is_script = path.endswith(".sh") or "test" in Path(path).name.lower()
        if path == "Makefile":
            return bool(re.search(r"\bmake\b", command))
        return is_script and bool(
            re.search(rf"(?<![\w/-])(\./)?{re.escape(path)}(\s|;|$)", command)
        )

    def _may_build_longer(self, path: str) -> bool:
        """Whether a change to this file may take longer to compile than gold's run shows."""
        is_other = self.language.is_compiled and path not in self.fix_and_tests
        return is_other or is_compiler_input(path)

    def limits(self, reference: Outcome | None = None, changes: Changes | None = None) -> Limits:
        """Returns a trial's limits. A `reference` run's duration shortens the time limit."""
        settings = self.session.settings
        seconds = Limits().seconds
        if self.language.time_limit:
            seconds = self.language.time_limit
        elif reference is not None and not any(map(self._may_build_longer, changes or ())):
            seconds = min(seconds, max(_SHORTEST_LIMIT, _SLOWDOWN * reference.seconds))
        return Limits(seconds=settings.timeout or seconds, memory_mb=settings.memory_mb)

    def lines_to_cover(self, *, fixed: bool) -> Lines:
        """Returns the lines to measure coverage of, in a run with or without the gold fix."""
        removed, added = self.lines.removed, self.lines.added
        if not fixed:
            return removed
        # The official coverage reads the fixed code at the removed lines' numbers too.
        return {
            path: sorted({*added.get(path, ()), *removed.get(path, ())}) for path in added | removed
        }

    def trial(
        self,
        environment: Environment,
        changes: Changes,
        files: Sequence[str],
        limits: Limits,
        lines: Lines | None = None,
    ) -> Trial:
        network = self.session.settings.network
        changes = {**self.setup, **changes}
        trial = Trial(
            self.language, self.site.tree, environment, changes, files, limits, lines or {}, network
        )
        if environment.only_listed and list(files) == self.graded_files:
            return replace(trial, listed=listed_tests(self.task))
        return trial

    def run_trial(self, trial: Trial) -> Outcome:
        """Runs a trial, or returns its stored outcome."""
        outcome = self.session.executor.run(trial, self.backend)
        if not is_lasting(trial, outcome):
            self.session.transient_errors.append("a run timed out or was killed")
        return outcome
