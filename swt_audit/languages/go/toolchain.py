"""Guesses the environment of a Go module, from its go.mod and the commit's date."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

from swt_audit.core.errors import Status, TaskError
from swt_audit.grading.listed_tests import Difference
from swt_audit.languages.common.files import folder_of, in_folder, is_under, join, relative
from swt_audit.languages.common.hints import calls
from swt_audit.languages.common.script_checks import script_checks
from swt_audit.languages.common.toolchain import CommandToolchain, version_in
from swt_audit.languages.environment import Environment
from swt_audit.languages.go.layout import module_folder, tags_for

_OLDEST = 16  # the first that needs no GOPATH and honours GOMODCACHE and GOVCS
_IMPORTS = re.compile(r'(?ms)^import\s*(\(.*?^\)|[\w. ]*"[^"]+")')


def _minor_on(day: date) -> int:
    """Go has had a release each February and August since 1.10, in 2018."""
    return 10 + (12 * (day.year - 2018) + day.month - 3) // 6


class GoToolchain(CommandToolchain):
    program = "go-nocgo"
    manifest_names = re.compile(r"go\.(mod|sum|work)|go\.work\.sum")

    @property
    def folder(self) -> str:
        subject = next((path for path in self._tested if path.endswith(".go")), "go.mod")
        return module_folder(self._files, subject)

    def _warming(self) -> Iterator[str]:
        """Yields commands that compile, and do not run, all that the tests will need."""
        files, folder = self._files, self.folder
        packages = defaultdict(set)
        for path in (p for p in self._tested if p.endswith(".go") and is_under(p, folder)):
            package = relative(folder_of(path), folder)
            if any(folder_of(other) == folder_of(path) for other in self._project.tree.paths):
                packages[",".join(tags_for(files, path, self._hints))].add(package)
        for tags, own in sorted(packages.items()):
            yield in_folder(folder, ["go", "test", "-exec=true", f"-tags={tags}", *sorted(own)])
        texts = (files.text(path) for path in files.changes if path.endswith(".go"))
        blocks = " ".join(block for text in texts for block in _IMPORTS.findall(text))
        if imports := sorted(set(re.findall(r'"(\w[^"\s]*)"', blocks))):
            yield in_folder(folder, ["go", "list", "-e", "-export", *imports])

    def _programs(self) -> tuple[str, ...]:
        """Returns those that the Dockerfile installs, for the verifier's own checks."""
        words = (word for call in calls(self._hints.builds, "go", "install") for word in call.words)
        is_needed = script_checks(self._project.task)
        return tuple(word for word in words if is_needed and re.fullmatch(r"\w\S+@\S+", word))

    def _first_guess(self, environment: Environment) -> Environment:
        manifest = self._files.text(join(self.folder, "go.mod"))
        if not manifest:
            raise TaskError(Status.UNSUPPORTED, "its Go code has no go.mod")
        stated = re.findall(r"(?m)^go (\S+)", f"{manifest}\n{self._files.text('go.work')}")
        least = max([(1, _OLDEST), *map(version_in, stated)])
        asked = re.findall(r"(?m)^toolchain go(\S+)", manifest)
        asked += re.findall(r"golang:(\d\S*)", " ".join(self._hints.images))
        wanted = max([*map(version_in, asked)] or [(1, _minor_on(self._project.tree.date))])
        minor = (*max(least, wanted), 0)[1]
        commands = calls(self._hints.tests, "go", "test")
        options = {word.partition("=")[0] for call in commands for word in call.words}
        variables = {name: value for call in commands for name, value in call.variables.items()}
        return environment.but(
            installer="go",
            conda=(self._pinned((f"1.{n}" for n in range(minor, minor + 4)), least),),
            # Or else it would depend on whether the machine has a C compiler.
            variables=variables | {"CGO_ENABLED": "0"},
            programs=self._programs(),
            setup=tuple(self._warming()),
            runner_options=("-short",) if "-short" in options else (),
            only_listed=not options.isdisjoint({"-run", "--run", "-skip"}),
        )

    def supply(self, environment: Environment, messages: list[str]) -> Environment | None:
        supplied = super().supply(environment, messages)
        if supplied and any(spec.startswith("gxx=") for spec in supplied.conda):
            return supplied.but(variables=supplied.variables | {"CGO_ENABLED": "1"})
        return supplied

    def alternatives(
        self, start: Environment, differences: Sequence[Difference] | None, *, tests_run: bool
    ) -> Iterator[Environment]:
        if not tests_run:  # vet's checks grow with each release
            yield start.but(runner_options=(*start.runner_options, "-vet=off"))
        elif not start.only_listed:  # an unlisted test may end the run, or disturb the others
            yield start.but(only_listed=True)
        yield from super().alternatives(start, differences, tests_run=tests_run)

    def missing_optional_packages(self, environment: Environment, messages: list[str]) -> list[str]:
        offline = r"(\S+): module lookup disabled by GOPROXY=off"
        return sorted(set(re.findall(offline, "\n".join(messages))))
