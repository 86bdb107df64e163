"""Tells test files from source that is only named like them, by what a project ships or imports."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from swt_audit.core.lazy import lazy
from swt_audit.source.assertions import assertion_helpers, contains_tests, imports_test_framework
from swt_audit.source.changes import Changes
from swt_audit.source.imports import imports
from swt_audit.source.roles import (
    defines_tests,
    has_test_name,
    has_test_path,
    is_always_test,
    is_code,
    is_in_test_folder,
    is_other_languages_test,
)
from swt_audit.source.trees import Tree

_PACKAGING = ("pyproject.toml", "setup.cfg", "setup.py", "package.json")
_FOR_DEVELOPERS = re.compile(
    r"(.*/)?(docs?|examples?|benchmarks?|scripts|tools|ci|e2e|cypress|\w*(mock|fixture)s?_*)/.*"
    r"|(.*/)?(setup|manage|tasks|fabfile|run_?tests?|setupTests|.*\.(config|stories))\.\w+"
)
_TEST_WORD = re.compile(r"(?<![a-zA-Z])(test|spec|mock|fixture|e2e)|Test|unittest")
_DEFINITION = re.compile(rb"^(async def|def|class) ", re.MULTILINE)
_OTHER_LANGUAGES_TESTS = re.compile(
    rb"\b(describe|context|it|test|suite)(\.\w+)? ?[( ]\s*['\"`]|\bdescribe [A-Z]|\bdef test_"
    rb"|@\w*Test\b|\[(Test|Fact|Theory)|TestCase|Minitest|PHPUnit|junit|scalatest|kotest"
    rb"|\b(function|void) test|\bassert[A-Z_]"
)
_CLASS_PER_FILE = (".java", ".kt", ".scala", ".cs", ".php", ".rb")  # loaded by name, not imported


class FileClassifier:
    """Classifies the files of a tree after some changes. A deleted file keeps its old role."""

    def __init__(self, tree: Tree, changes: Changes | None = None) -> None:
        self._tree = tree
        self._changed = {path: file for path, file in (changes or {}).items() if file}
        self._holds_tests_by_path: dict[str, bool] = {}

    def is_test(self, path: str) -> bool:
        """Whether the file belongs to the tests, as a test, a helper, data or settings."""
        return (has_test_path(path) or self._is_in_test_suite(path)) and not self.is_source(path)

    def is_test_file(self, path: str) -> bool:
        """Whether it is a Python file that is named like a test, and is not source."""
        return has_test_name(path) and not self.is_source(path)

    def is_source(self, path: str) -> bool:
        """Whether a file whose path looks like a test's is really shipped or imported code."""
        if is_always_test(path) or path not in self._files:
            return False
        if is_in_test_folder(path) and has_test_name(path) and defines_tests(self._content(path)):
            return False
        return self._ships(path) or path in self._imported

    @lazy
    def _files(self) -> set[str]:
        return {*self._tree.paths, *self._changed}

    @lazy
    def _named_as_tests(self) -> dict[str, list[str]]:
        """The Python files that are named like tests, by folder."""
        found = defaultdict(list)
        for path in filter(has_test_name, self._files):
            found[posixpath.dirname(path)].append(path)
        return dict(found)

    def _content(self, path: str) -> bytes:
        file = self._changed.get(path)
        return file.content if file else self._tree.read(path) or b""

    def _holds_tests(self, path: str) -> bool:
        if path not in self._holds_tests_by_path:
            has_tests = contains_tests if path.endswith(".py") else _OTHER_LANGUAGES_TESTS.search
            self._holds_tests_by_path[path] = bool(has_tests(self._content(path)))
        return self._holds_tests_by_path[path]

    def _has_tests(self, folder: str) -> bool:
        return any(map(self._holds_tests, self._named_as_tests.get(folder, ())))

    def _is_in_test_suite(self, path: str) -> bool:
        """Whether it is in a folder `test` that holds tests, and not a library like Django's."""
        return any(
            self._has_tests(other)
            for folder in PurePosixPath(path).parents
            if folder.name == "test"
            for other in self._named_as_tests
            if f"{other}/".startswith(f"{folder}/")
            if not is_in_test_folder(f"{other.removeprefix(str(folder))}/")
        )

    def _ships(self, path: str) -> bool:
        """Whether the file is meant for the project's users, even if no source imports it."""
        if is_in_test_folder(path) or self._is_in_test_suite(path) or not is_code(path):
            return False
        folder, name = posixpath.split(path)
        if path.endswith(".rs"):  # most hold both code and its tests
            return not is_other_languages_test(path)
        if not path.endswith(".py"):
            if path.endswith(_CLASS_PER_FILE):
                return not (_TEST_WORD.search(folder) or self._holds_tests(path))
            return not _TEST_WORD.search(path)
        content = self._content(path)
        if self._holds_tests(path) or not _DEFINITION.search(content):
            return False
        if self._is_in_testing_package(path) or (folder and not self._has_tests(folder)):
            return True
        # Beside tests, `test_utils.py` serves them, while `ab_test.py` may be what they test.
        asserts = imports_test_framework(content) or assertion_helpers(content)
        return not (asserts or _TEST_WORD.match(name) or _TEST_WORD.search(folder))

    def _is_in_testing_package(self, path: str) -> bool:
        folders = (folder for folder in PurePosixPath(path).parents if folder.name == "testing")
        return any(f"{folder.parent}/__init__.py" in self._files for folder in folders)

    def _is_plain_source(self, path: str) -> bool:
        if not is_code(path) or _FOR_DEVELOPERS.fullmatch(path) or is_always_test(path):
            return False
        # What a library for tests imports, such as `pkg.testing`, may serve the tests alone.
        return not (has_test_path(path) or _TEST_WORD.search(path))

    def _packaged_files(self) -> Iterator[str]:
        """Yields the files of the modules and entry points that the packaging files name."""
        text = "\n".join(self._content(path).decode(errors="replace") for path in _PACKAGING)
        lists = re.findall(r"py[_-]modules\s*=\s*(\[[^]]*\]|.*(?:\n[ \t]+\S.*)*)", text)
        modules = [name for listed in lists for name in re.findall(r"[\w.]+", listed)]
        modules += re.findall(r"""=\s*["']?([\w.]+):\w+["']?,?\s*$""", text, re.MULTILINE)
        code = "".join(f"import {module}\n" for module in modules)
        yield from (found.path for found in imports("setup.py", code, self._files))
        yield from re.findall(r'"(?:main|module)":\s*"(?:\./)?([^"]+)"', text)

    def _go_packages(self, text: str) -> Iterator[str]:
        """Yields the Go files under `tests` that the text imports. Go imports whole folders."""
        for name in re.findall(r'"([\w./-]*/tests(?:/[\w./-]+)?)"', text):
            for path in self._files:
                if path.endswith(".go") and name.endswith(f"/{posixpath.dirname(path)}"):
                    yield path

    def _imported_by(self, path: str) -> Iterator[str]:
        versions = (self._content(path), self._tree.read(path) or b"")
        for text in {content.decode(errors="replace") for content in versions}:
            if path.endswith(".go"):
                yield from self._go_packages(text)
            for other, is_unconditional in imports(path, text, self._files):
                # A function that runs the package's tests does not make them source.
                if is_unconditional or not (has_test_path(other) and self._holds_tests(other)):
                    yield other

    @lazy
    def _imported(self) -> set[str]:
        """The files that the source imports, directly or not."""
        found = {path for path in self._packaged_files() if not is_always_test(path)}
        pending = [*found, *filter(self._is_plain_source, self._files)]
        seen = set(pending)
        while pending:
            new = {path for path in self._imported_by(pending.pop()) if not is_always_test(path)}
            found |= new
            pending += new - seen
            seen |= new
        return found
