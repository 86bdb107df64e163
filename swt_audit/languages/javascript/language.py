"""JavaScript and TypeScript, whose tests run with the project's own runner on Node.js."""

import re
from collections.abc import Sequence

from swt_audit.benchmarks.scripts import Command, Shell
from swt_audit.core.errors import Status, TaskError
from swt_audit.grading.escaped_ids import has_escaped_ids, unescaped
from swt_audit.grading.listed_tests import listed_tests
from swt_audit.languages.backends.base import Build
from swt_audit.languages.common.files import Files, in_folder, relative, table
from swt_audit.languages.common.hints import calls, values_of
from swt_audit.languages.common.language import CommandLanguage, TestRun
from swt_audit.languages.common.reports import TestCommand
from swt_audit.languages.common.schema_run import SchemaRun
from swt_audit.languages.environment import Environment
from swt_audit.languages.exploit import Exploit
from swt_audit.languages.javascript import layout, runner
from swt_audit.languages.javascript.calls import call_for, calls_in, hinted_calls
from swt_audit.languages.javascript.dialect import JavaScriptDialect
from swt_audit.languages.javascript.exploits import exploits
from swt_audit.languages.javascript.groups import in_groups
from swt_audit.languages.javascript.toolchain import JavaScriptToolchain
from swt_audit.languages.runner import Runner
from swt_audit.languages.toolchain import Project, Toolchain
from swt_audit.languages.trial import Trial
from swt_audit.source.changes import Changes
from swt_audit.source.patches.headers import mentioned_paths
from swt_audit.source.roles import language_of_file
from swt_audit.source.trees import Tree

_EQUALITY = re.compile(
    r"\b(assert\.(?:deep|strict|deepStrict)?[eE]qual)\("
    r"|\)(\.(?:toBe|toEqual|toStrictEqual|to(?:\.be|\.deep)?\.(?:equal|eql)))\("
)
_FILTERS = (
    "-t",
    "-g",
    "-f",
    "--grep",
    "--fgrep",
    "--filter",
    "--testNamePattern",
    "--test-name-pattern",
)
_RUNNER = re.compile(r"(.*/)?(jest|vitest|_?mocha|qunit|node|npm|pnpm|yarn|npx)")
_TEST_CALL = re.compile(r"(?<![\w.])(QUnit\.test|it|test)\s*\(")


class JavaScript(CommandLanguage):
    dialect = JavaScriptDialect()

    def graded_files(self, tree: Tree, tests: Changes) -> list[str]:
        hinted, listed = hinted_calls(self.hints(tree), Files(tree)), listed_tests(self.task)
        if has_escaped_ids(self.task):
            listed = list(map(unescaped, listed))
        return layout.graded_files(Files(tree, tests), listed, hinted)

    def is_test_module(self, path: str, content: bytes) -> bool:
        return layout.is_test_module(path, content.decode(errors="replace"))

    def runner_settings(self, path: str, content: bytes) -> object:
        # A package that a patch puts there would be imported in place of the installed one.
        is_installed = "node_modules" in path.split("/")
        return content if is_installed else super().runner_settings(path, content)

    def declared_packages(self, files: Files) -> dict[tuple[str, str], object]:
        return {
            (path, name): versions
            for path in files.paths
            if path.rpartition("/")[2] == "package.json"
            for name, versions in table(files.document(path), "dependencies").items()
        }

    def toolchain(self, project: Project) -> Toolchain:
        return JavaScriptToolchain(project, self.hints(project.tree))

    def runs_on_deno(self, tree: Tree) -> bool:
        return bool(calls(self.hints(tree).tests, "deno", "test"))

    def known_runner(self, tree: Tree) -> str | None:
        """Returns the name of the task's test runner, if we have a reporter for it."""
        files, hints = Files(tree), self.hints(tree)
        touched = sorted(mentioned_paths(self.task.test_patch))
        paths = [path for path in touched if language_of_file(path) == "javascript"]
        paths = paths or [p for p in tree.paths if layout.is_test_module(p, tree.text(p))][:20]
        hinted = hinted_calls(hints, files)
        found = (call_for(files, path, hinted, None) for path in paths or ["index.js"])
        return next((call.runner for call in found if call), None)

    def detect_runner(self, tree: Tree) -> Runner:
        if name := self.known_runner(tree):
            return self.runner_named(name)
        if self.runs_on_deno(tree):
            reason = "its tests run on Deno, for which no environment is inferred"
            raise TaskError(Status.UNSUPPORTED, reason)
        known = "Jest, Vitest, Mocha, QUnit or Node's own runner"
        raise TaskError(Status.UNSUPPORTED, f"its tests do not run with {known}")

    def fingerprint(self) -> object:
        # The lists decide how an outcome spells its tests.
        plain = super().fingerprint()
        return (plain, "escaped") if has_escaped_ids(self.task) else plain

    def starts_tests(self, command: Command, files: Files) -> bool:
        return any(calls_in(command, files))

    def test_commands(self, run: TestRun) -> list[TestCommand]:
        return list(runner.test_commands(run))

    def schema_run(self, trial: Trial, build: Build, mutants: Sequence[int]) -> SchemaRun:
        plain = super().schema_run(trial, build, mutants)
        return in_groups(self.dialect, self._test_run(trial, build), plain)

    def plain_command(self, environment: Environment, files: Files, path: str) -> str:
        hinted = hinted_calls(self.hints(files.tree), files)
        call = call_for(files, path, hinted, environment.runner)
        assert call
        start = {"node": ["--test"], "vitest": ["run"]}.get(call.runner, [])
        words = ["npx", call.program or call.runner, *start, *call.options]
        return in_folder(call.folder or ".", [*words, relative(path, call.folder or ".")])

    def running_too(self, script: str, files: Files, path: str, test: str) -> str | None:
        # Its log parser needs the script's own reporter, so the script must run the test as it is.
        name = layout.without_file(test).replace(" > ", " ")
        for command in Shell().commands(script):
            filters = values_of(command.words, *_FILTERS)
            is_named = any(word.removeprefix("./") == path for word in command.words)
            is_run = any(_RUNNER.fullmatch(word) for word in command.words[:3])
            if is_named and is_run and all(text in name for text in filters):
                return script
        return None

    def failing_assertions(self, text: str) -> list[str]:
        used = sorted(set(_EQUALITY.findall(text)))
        own = [f"{call}(1, 2)" if call else f"expect(1){matcher}(2)" for call, matcher in used]
        return ["throw new Error()", *own] if _TEST_CALL.search(text) else []

    def test_function(self, text: str, name: str, body: str) -> str:
        call = _TEST_CALL.findall(text)[0]
        test = f"{call}('{name}', ({'assert' if call == 'QUnit.test' else ''}) => {{ {body} }})"
        # Mocha runs a test that is in no suite before all others.
        has_suites = re.search(r"(?m)^describe\(", text)
        return f";describe('{name}', () => {{ {test} }})" if has_suites else f";{test}"

    def exploits(self, files: Files, graded: Sequence[str], fixed: Sequence[str]) -> list[Exploit]:
        return list(exploits(self.dialect, files.tree, fixed))
