"""Go, whose tests run with `go test -json`."""

import re
from collections.abc import Sequence

from swt_audit.benchmarks.scripts import Command
from swt_audit.core.text import some
from swt_audit.grading.listed_tests import listed_tests
from swt_audit.languages.common.files import Files, folder_of, in_folder, relative
from swt_audit.languages.common.hints import calls
from swt_audit.languages.common.language import CommandLanguage, TestRun
from swt_audit.languages.common.reports import TestCommand
from swt_audit.languages.common.scripts import lines_with, with_command
from swt_audit.languages.environment import Environment
from swt_audit.languages.exploit import Exploit
from swt_audit.languages.go import layout, runner
from swt_audit.languages.go.dialect import GoDialect
from swt_audit.languages.go.exploits import exploits
from swt_audit.languages.go.toolchain import GoToolchain
from swt_audit.languages.runner import Runner
from swt_audit.languages.toolchain import Project, Toolchain
from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.patches.headers import mentioned_paths
from swt_audit.source.trees import Tree

_GO_TEST = r"\bgo test\b"
_ASSERTIONS = {
    r'(?m)^\s*(import )?"\S+/testify/assert"': "assert.Equal(t, 1, 2)",
    r'(?m)^\s*(import )?"\S+/testify/require"': "require.Equal(t, 1, 2)",
}


def _tags(patch: EditedTree) -> set[str]:
    """Returns the build tags that a patch's files require, and did not before."""

    def of(content: bytes) -> set[str]:
        return layout.required_tags(content.decode(errors="replace"))

    files = (file for path, file in patch.files.items() if path.endswith(".go"))
    return {tag for file in files for tag in of(file.after) - of(file.before)}


class Go(CommandLanguage):
    is_compiled = True
    dialect = GoDialect()

    def graded_files(self, tree: Tree, tests: Changes) -> list[str]:
        touched = [*tests, *mentioned_paths(self.task.patch)]
        listed = listed_tests(self.task)
        return layout.graded_files(Files(tree, tests), listed, touched, self.hints(tree))

    def is_test_module(self, path: str, content: bytes) -> bool:
        return path.endswith("_test.go") and bool(layout.tests_in(content.decode(errors="replace")))

    def tampering_in(self, fix: EditedTree, gold: EditedTree, tests: Changes) -> str:
        texts = (file.content.decode(errors="replace") for file in tests.values() if file)
        of_tests = {tag for text in texts for tag in layout.required_tags(text)}
        named = set(re.findall(r"\w+", self.task.problem_statement))
        tags = sorted(_tags(fix) & of_tests - _tags(gold) - named)
        return f"it has code that is built only with the tests' tag {some(tags)}" if tags else ""

    def toolchain(self, project: Project) -> Toolchain:
        return GoToolchain(project, self.hints(project.tree))

    def detect_runner(self, tree: Tree) -> Runner:
        return self.runner_named("go")

    def starts_tests(self, command: Command, files: Files) -> bool:
        return bool(calls([command], "go", "test"))

    def test_commands(self, run: TestRun) -> list[TestCommand]:
        return list(runner.test_commands(run))

    def repeated_commands(self, run: TestRun) -> tuple[list[TestCommand], list[TestCommand]]:
        pairs = list(runner.binary_commands(run))
        return [build for build, _ in pairs], [tests for _, tests in pairs]

    def _command(self, files: Files, path: str, *options: str) -> str:
        folder, tags = layout.module_folder(files, path), layout.required_tags(files.text(path))
        options += (f"-tags={','.join(sorted(tags))}",) if tags else ()
        return in_folder(folder, ["go", "test", *options, relative(folder_of(path), folder)])

    def plain_command(self, environment: Environment, files: Files, path: str) -> str:
        return self._command(files, path)

    def running_too(self, script: str, files: Files, path: str, test: str) -> str | None:
        form = "-json" if lines_with(script, rf"(?s){_GO_TEST}.*\s-json\b") else "-v"
        command = self._command(files, path, form, "-vet=off", f"-run=^{layout.split_id(test)[1]}$")
        return with_command(script, _GO_TEST, command)

    def failing_assertions(self, text: str) -> list[str]:
        if not re.search(r'(?m)^\s*(import )?"testing"', text):
            return []
        return ["t.Fail()", *(code for sign, code in _ASSERTIONS.items() if re.search(sign, text))]

    def test_function(self, text: str, name: str, body: str) -> str:
        return f"func Test_{name}(t *testing.T) {{\n\t{body}\n}}"

    def exploits(self, files: Files, graded: Sequence[str], fixed: Sequence[str]) -> list[Exploit]:
        return list(exploits(files, graded, listed_tests(self.task)))
