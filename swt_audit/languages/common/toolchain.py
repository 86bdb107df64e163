"""The part of guessing and repairing an environment that Go, JavaScript and Rust share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from swt_audit.benchmarks.cells import as_lines
from swt_audit.core.errors import TaskError, Unreachable
from swt_audit.grading.failure_causes import programs_named
from swt_audit.grading.listed_tests import Difference
from swt_audit.languages.common.files import Files
from swt_audit.languages.common.hints import Hints
from swt_audit.languages.common.script_checks import script_checks
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.install.interpreter import pin_conda_packages
from swt_audit.languages.toolchain import Project
from swt_audit.sandboxes import conda

C_COMPILERS = ("gxx=12", "make")

_HARNESS_PYTHON = "3.11"  # the last with distutils, which older node-gyp imports
_NEEDS_COMPILERS = re.compile(
    r"CGO_ENABLED|requires cgo|build constraints exclude all Go files|C compiler"
    r"|Could not locate the bindings file|No native build was found|Cannot find module.*\.node'"
)
_MISSING_PROGRAM = re.compile(
    r"\b(git|make|cmake|perl|protoc|pkg-config|curl|openssl|tar|gpg)\b[`'\"]?:? "
    r"(?:command not found|not found|executable file not found|ENOENT|could not be found)"
)
_CONDA_NAMES = {"protoc": "libprotobuf", "gpg": "gnupg"}

Version = tuple[int, ...]


def version_in(text: object) -> Version:
    """Returns the first version number in the text, or ()."""
    found = re.search(r"\d{1,4}(\.\d{1,4}){0,2}", text if isinstance(text, str) else "")
    return tuple(map(int, found[0].split("."))) if found else ()


class CommandToolchain(ABC):
    program: ClassVar[str]  # the conda package of the compiler or the runtime
    manifest_names: ClassVar[re.Pattern[str]]  # the files that say what to download

    def __init__(self, project: Project, hints: Hints) -> None:
        self._project = project
        self._hints = hints
        self._files = Files(project.tree, {**project.fix, **project.tests})
        # With no gold tests, those around the fixed files are going to be run.
        self._tested = list(project.test_files or project.fixed_paths)

    @property
    @abstractmethod
    def folder(self) -> str: ...

    @abstractmethod
    def _first_guess(self, environment: Environment) -> Environment:
        """Completes an environment that has all that does not depend on the language."""

    def _pinned(self, series: Iterable[str], least: Version = ()) -> str:
        """Returns the spec of the first of these series that conda-forge has, or of the newest."""
        cache, platform = self._project.cache, self._project.backend.platform
        for one in series:
            try:
                version = conda.pin(cache, self.program, one, platform=platform)
            except Unreachable:
                raise
            except TaskError:
                continue
            if version_in(version) >= least:
                return f"{self.program}={version}"
        return f"{self.program}={conda.pin(cache, self.program, platform=platform)}"

    def _with_program(self, environment: Environment, spec: str) -> Environment:
        others = (one for one in environment.conda if one.partition("=")[0] != self.program)
        return environment.but(conda=(spec, *others))

    def guesses(self, neighbours: Sequence[Environment]) -> Iterator[Environment]:
        project, files = self._project, self._files
        changed = (path for path in files.changes if path in files)
        manifests = [p for p in changed if self.manifest_names.fullmatch(p.rpartition("/")[2])]
        common = Environment(
            python=_HARNESS_PYTHON,
            as_of=project.tree.date,
            folder=self.folder,
            runner=project.runner.name,
            workdir=self._hints.workdir,
            manifests={path: files.text(path) for path in sorted(manifests)},
        )
        first = self._first_guess(common)
        if script_checks(project.task):  # they run only in trials that are given the lists
            first = first.but(only_listed=True)
        yield first
        given = as_lines((project.task.install_config or {}).get("install"))
        if given and project.build_network:
            yield first.but(setup=(*given, *first.setup), build_network=True)

    def resolve(self, environment: Environment) -> Environment:
        project = self._project
        if environment.runner in (None, "own"):
            environment = environment.but(runner=project.runner.name)
        if environment.installer is None:  # a lock by hand says only what it has to
            given = environment.model_dump(exclude_defaults=True, exclude={"python"})
            guess = next(self.guesses(()))
            named = {spec.partition("=")[0] for spec in environment.conda}
            kept = (spec for spec in guess.conda if spec.partition("=")[0] not in named)
            environment = guess.but(**given | {"conda": (*environment.conda, *kept)})
        return pin_conda_packages(project.cache, environment, project.backend.platform)

    def after_failed_build(self, environment: Environment, log: str) -> Environment | None:
        return self.supply(environment, [log[-3000:]])

    def supply(self, environment: Environment, messages: list[str]) -> Environment | None:
        text = "\n".join(messages)
        wanted = [_CONDA_NAMES.get(name, name) for name in _MISSING_PROGRAM.findall(text)]
        lines = (line for line in text.splitlines() if re.search("not found|ENOENT", line))
        wanted += sorted(programs_named("\n".join(lines)))
        wanted += C_COMPILERS if _NEEDS_COMPILERS.search(text) else ()
        present = {spec.partition("=")[0] for spec in environment.conda}
        new = [spec for spec in dict.fromkeys(wanted) if spec.partition("=")[0] not in present]
        return environment.but(conda=(*environment.conda, *new)) if new else None

    def after_run(
        self, environment: Environment, messages: list[str], differences: Sequence[Difference]
    ) -> Environment | None:
        return self.supply(environment, messages)

    def alternatives(
        self, start: Environment, differences: Sequence[Difference] | None, *, tests_run: bool
    ) -> Iterator[Environment]:
        """Yields the newest toolchain, which an image that was built later would have."""
        yield self._with_program(start, self._pinned(()))

    def missing_optional_packages(self, environment: Environment, messages: list[str]) -> list[str]:
        return []
