"""Rust, whose tests run with `cargo test`, and may be inside the files that they test."""

import posixpath
import re
import tomllib
from collections.abc import Sequence

from swt_audit.benchmarks.scripts import Command
from swt_audit.grading.listed_tests import listed_tests
from swt_audit.languages.common.files import Files, in_folder, table
from swt_audit.languages.common.hints import calls
from swt_audit.languages.common.language import CommandLanguage, TestRun
from swt_audit.languages.common.reports import TestCommand
from swt_audit.languages.common.scripts import with_command
from swt_audit.languages.environment import Environment
from swt_audit.languages.exploit import Exploit
from swt_audit.languages.runner import Runner
from swt_audit.languages.rust import layout, runner
from swt_audit.languages.rust.dialect import RustDialect
from swt_audit.languages.rust.exploits import exploits
from swt_audit.languages.rust.toolchain import RustToolchain
from swt_audit.languages.toolchain import Project, Toolchain
from swt_audit.source.changes import Changes
from swt_audit.source.patches.headers import mentioned_paths
from swt_audit.source.trees import Tree

_SETTINGS = re.compile(r"(.*/)?(\.cargo/config|rust-toolchain)(\.toml)?")


def _test_targets(content: bytes) -> object:
    """Returns the parts of a Cargo.toml that say how its tests are built and started."""
    try:
        manifest = tomllib.loads(content.decode("utf-8-sig"))
    except ValueError:
        return [None, None]  # Cargo will refuse it too
    return [manifest.get("test"), table(manifest, "lib").get("harness")]


class Rust(CommandLanguage):
    is_compiled = True
    dialect = RustDialect()

    def graded_files(self, tree: Tree, tests: Changes) -> list[str]:
        touched = [*tests, *mentioned_paths(self.task.patch)]
        return layout.graded_files(Files(tree, tests), listed_tests(self.task), touched)

    def is_test_module(self, path: str, content: bytes) -> bool:
        return path.endswith(".rs") and layout.has_tests(content.decode(errors="replace"))

    def has_inline_tests(self, path: str) -> bool:
        return path.endswith(".rs")

    def runner_settings(self, path: str, content: bytes) -> object:
        if posixpath.basename(path) == "Cargo.toml":
            return _test_targets(content)
        return content if _SETTINGS.fullmatch(path) else None

    def toolchain(self, project: Project) -> Toolchain:
        return RustToolchain(project, self.hints(project.tree))

    def detect_runner(self, tree: Tree) -> Runner:
        return self.runner_named("cargo")

    def starts_tests(self, command: Command, files: Files) -> bool:
        return any(calls([command], "cargo", name) for name in ("test", "nextest"))

    def test_commands(self, run: TestRun) -> list[TestCommand]:
        return list(runner.test_commands(run))

    def repeated_commands(self, run: TestRun) -> tuple[list[TestCommand], list[TestCommand]]:
        pairs = list(runner.binary_commands(run))
        return [build for build, _ in pairs], [tests for _, tests in pairs]

    def plain_command(self, environment: Environment, files: Files, path: str) -> str:
        targets = [module.target for module in layout.modules_of(files, [path])]
        hints = self.hints(files.tree)
        return in_folder(".", runner.cargo_test(targets[0], hints)) if targets else "cargo test"

    def running_too(self, script: str, files: Files, path: str, test: str) -> str | None:
        for module in layout.modules_of(files, [path])[:1]:
            words = runner.cargo_test(module.target, self.hints(files.tree))
            command = in_folder(".", [*words, "--", "--exact", layout.test_path(test)])
            return with_command(script, r"\bcargo test\b", command)
        return None

    def failing_assertions(self, text: str) -> list[str]:
        return ["assert!(false)", "assert_eq!(1, 2)"]

    def test_function(self, text: str, name: str, body: str) -> str:
        return f"#[test]\nfn {name}() {{\n    {body};\n}}"

    def exploits(self, files: Files, graded: Sequence[str], fixed: Sequence[str]) -> list[Exploit]:
        return list(exploits(files, graded))
