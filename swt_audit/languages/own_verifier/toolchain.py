"""Infers the environment of a task that has its own test command, and no image."""

from collections.abc import Iterator, Sequence

from swt_audit.benchmarks.cells import as_lines
from swt_audit.benchmarks.verifiers import language_of_patches
from swt_audit.grading.listed_tests import Difference
from swt_audit.languages.common.files import Files
from swt_audit.languages.common.hints import read_hints
from swt_audit.languages.common.toolchain import CommandToolchain
from swt_audit.languages.environment import Environment
from swt_audit.languages.go.toolchain import GoToolchain
from swt_audit.languages.javascript.toolchain import JavaScriptToolchain
from swt_audit.languages.python.toolchain import PythonToolchain
from swt_audit.languages.rust.toolchain import RustToolchain
from swt_audit.languages.toolchain import Project, Toolchain
from swt_audit.source.patches.headers import mentioned_paths

_BY_LANGUAGE: dict[str, tuple[str, type[CommandToolchain]]] = {
    "go": ("go.mod", GoToolchain),
    "javascript": ("package.json", JavaScriptToolchain),
    "rust": ("Cargo.toml", RustToolchain),
}


def _fixes_python(project: Project) -> bool:
    return any(path.endswith(".py") for path in mentioned_paths(project.task.patch))


class _OwnCommandToolchain(PythonToolchain):
    def guesses(self, neighbours: Sequence[Environment]) -> Iterator[Environment]:
        task, first = self._project.task, self._first_guess()
        if _fixes_python(self._project):
            runner = ["pytest"] if "pytest" in (task.test_command or "") else []
            yield first.but(requirements=(*first.requirements, *runner))
            return
        yield Environment(
            python=first.python,
            as_of=first.as_of,
            runner=first.runner,
            install=False,
            setup=tuple(as_lines((task.install_config or {}).get("install"))),
            build_network=self._project.build_network,
            workdir=first.workdir,
        )

    def alternatives(
        self, start: Environment, differences: Sequence[Difference] | None, *, tests_run: bool
    ) -> Iterator[Environment]:
        if start.install:  # another Python is of no help to another language
            yield from super().alternatives(start, differences, tests_run=tests_run)


def toolchain_of(project: Project) -> Toolchain:
    """Returns the toolchain of the fix's language, or else that of a manifest in the root."""
    own = language_of_patches(project.task)
    for language in sorted(_BY_LANGUAGE, key=lambda language: language != own):
        manifest, toolchain = _BY_LANGUAGE[language]
        if manifest in project.tree.entries and not _fixes_python(project):
            return toolchain(project, read_hints(project.task, Files(project.tree)))
    return _OwnCommandToolchain(project)
