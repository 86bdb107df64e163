"""Changes an environment that does not reproduce a task, mostly from its error messages."""

import posixpath
import re
from collections.abc import Iterator
from datetime import date, timedelta

from swt_audit.core.requirements import name_of
from swt_audit.grading.failure_causes import (
    distribution,
    python_minors_named,
    read_needs,
    tries_to_download,
)
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.inference.guess import (
    allowed_minors,
    usable_from,
    with_import_path,
    with_python,
)
from swt_audit.languages.python.inference.metadata import Metadata
from swt_audit.languages.python.inference.workspace import Workspace
from swt_audit.source.trees import Tree

_YEAR = timedelta(days=365)
_SYSTEM_SWITCH = re.compile(r"^#\s*((?:use_)?system_(\w+))\s*=\s*False\s*$", re.MULTILINE)
_NO_MODULE = re.compile(r"No module named '([\w.]+)'")
_DJANGO_SETTINGS = "DJANGO_SETTINGS_MODULE"
_DEFAULT_SETTINGS = re.compile(rf"""{_DJANGO_SETTINGS}['"],\s*['"]([\w.]+)""")


def own_modules(tree: Tree, mentioned: set[str]) -> set[str]:
    """Returns the names that an import may find in the tree, which must not come from PyPI."""
    parts = (path.removesuffix(".py").split("/") for path in tree.paths if path.endswith(".py"))
    containers = ("src", "lib", "tests", "test", "testing")
    names = {name for part in parts for name in part[: 2 if part[0] in containers else 1]}
    # A test folder is often named after the package that it needs.
    return {name for name in names if name.lower() not in mentioned}


class Remedies:
    """Proposes changed environments for one project. None means that a remedy does not apply."""

    def __init__(
        self,
        tree: Tree,
        metadata: Metadata,
        workspace: Workspace | None = None,
        *,
        build_network: bool = False,
    ) -> None:
        """`build_network` is the user's consent to builds that reach the network."""
        self._build_network = build_network
        self._tree = tree
        self._metadata = metadata
        self._workspace = workspace or Workspace(tree, metadata.folder)

    def supply(self, environment: Environment, messages: list[str]) -> Environment | None:
        """Adds the packages, programs, Python or settings that the messages say are missing."""
        mentioned = {name_of(line) for line in self._metadata.mentioned}
        needs = read_needs(messages, mentioned, own_modules(self._tree, mentioned))
        known = {name_of(line) for line in environment.packages} | {self._metadata.name}
        supplied = environment
        wanted = self._from_workspace(needs.packages, messages)
        packages = [
            line
            for line in sorted(wanted - set(environment.optional))
            if name_of(line) not in known or line != name_of(line)
        ]
        if packages:
            supplied = supplied.unresolved(optional=(*environment.optional, *packages))
        if programs := needs.programs - {spec.split("=")[0] for spec in environment.conda}:
            supplied = supplied.but(conda=(*environment.conda, *sorted(programs)))
        minor = needs.python_minor
        if minor > environment.minor and minor in allowed_minors(self._metadata):
            supplied = with_python(supplied, minor)
        if any(_DJANGO_SETTINGS in message for message in messages):
            supplied = self._with_django_settings(supplied)
        return None if supplied == environment else supplied

    def _from_workspace(self, packages: frozenset[str], messages: list[str]) -> set[str]:
        """Puts the workspace's projects in place of the packages named after their modules."""
        wanted = set(packages)
        for module in {module for message in messages for module in _NO_MODULE.findall(message)}:
            if self._workspace.providing(module.partition(".")[0]):
                wanted.discard(distribution(module))
                wanted.update(self._workspace.providing(module))
        return wanted

    def older_python(self, environment: Environment, skip_reasons: list[str]) -> Environment | None:
        """Picks an older Python if listed tests skip on this one and ask for no later one."""
        named = [minor for reason in skip_reasons for minor in python_minors_named(reason)]
        if not named or max(named) > environment.minor:
            return None
        minor = min(max(named), environment.minor - 1)
        return with_python(environment, minor) if minor in allowed_minors(self._metadata) else None

    def _with_django_settings(self, environment: Environment) -> Environment:
        """Adds the settings that manage.py names, with its folder on the import path."""
        variables = environment.variables
        scripts = (path for path in self._tree.paths if posixpath.basename(path) == "manage.py")
        for script in sorted(scripts, key=lambda path: ("test" not in path, len(path))):
            named = _DEFAULT_SETTINGS.search(self._tree.text(script))
            if named and _DJANGO_SETTINGS not in variables:
                configured = environment.but(variables=variables | {_DJANGO_SETTINGS: named[1]})
                return with_import_path(configured, [posixpath.dirname(script)])
        return environment

    def for_build(self, environment: Environment, log: str) -> Environment | None:
        """Adds what a failed build's log says that it lacks."""
        if tries_to_download(log):
            found = self._system_libraries(environment)
            if found is None and not environment.build_network:
                found = self.supply(environment, [log])
                if found is None and self._build_network:
                    found = environment.but(build_network=True)
            return found
        errors = re.findall(r"^.*(?:Error|error|ERROR): .*", log, re.MULTILINE)
        return self.supply(environment, errors) or self._cython(environment)

    def _cython(self, environment: Environment) -> Environment | None:
        """Adds Cython if the tree has .pyx files: build scripts report its lack in many ways."""
        has_cython = "cython" in map(name_of, environment.packages + environment.optional)
        if has_cython or not any(path.endswith(".pyx") for path in self._tree.paths):
            return None
        return environment.unresolved(optional=(*environment.optional, "cython"))

    def learned_from(self, neighbour: Environment, guess: Environment) -> Environment:
        """Adds to a guess what a neighbouring commit turned out to need."""
        declared = set(map(name_of, guess.optional))
        packages = [n for n in neighbour.optional if n == name_of(n) and n not in declared]
        if neighbour.build_files:
            guess = self._system_libraries(guess) or guess
        have = {spec.split("=")[0] for spec in guess.conda}
        programs = [spec for spec in neighbour.conda if spec.split("=")[0] not in have]
        return guess.but(optional=(*guess.optional, *packages), conda=(*guess.conda, *programs))

    def _system_libraries(self, environment: Environment) -> Environment | None:
        """Turns on a settings template's switches for system libraries in place of downloads."""
        top_level = [path for path in self._tree.paths if "/" not in path]
        scripts = "\n".join(self._tree.text(path) for path in top_level if path.endswith(".py"))
        for template in (path for path in top_level if path.endswith(".template")):
            settings, text = template.removesuffix(".template"), self._tree.text(template)
            libraries = [name for _, name in _SYSTEM_SWITCH.findall(text)]
            if libraries and settings not in environment.build_files:
                specs = []
                for name in libraries:
                    constant = rf"(?i)(?:{name}\w*version|version\w*{name})\w* = ['\"]([\d.]+)['\"]"
                    version = re.search(constant, scripts)
                    specs.append(f"{name}={version.group(1)}" if version else name)
                files = {settings: _SYSTEM_SWITCH.sub(r"\1 = True", text)}
                return environment.but(
                    conda=tuple(dict.fromkeys([*environment.conda, *specs])),
                    build_files=environment.build_files | files,
                )
        return None

    def fallbacks(self, environment: Environment, *, builds: bool) -> Iterator[Environment]:
        """Yields what to try when no message names a cause: other dates, Pythons and options."""
        if environment.command:
            yield environment.but(command=None)
        if builds and environment.runner == "sympy" and not environment.runner_options:
            yield environment.but(runner_options=("--no-cache",))
        # Plugins load themselves, and some change how every test runs.
        plain = [line for line in environment.optional if not name_of(line).startswith("pytest-")]
        if len(plain) < len(environment.optional):
            yield environment.unresolved(optional=tuple(plain))
        day = environment.as_of or date.today()
        minors = allowed_minors(self._metadata)
        newer = [minor for minor in minors if minor > environment.minor]
        older = [minor for minor in minors if minor < environment.minor]
        if newer:
            yield with_python(environment, newer[0])
        yield environment.unresolved(as_of=min(day + _YEAR, date.today()))
        if not builds and not self._tree.is_compiled:
            yield environment.but(install=False)
        if newer[1:]:
            yield with_python(environment, newer[1])
        if older:
            yield with_python(environment, older[-1])
        yield environment.unresolved(as_of=min(day + 3 * _YEAR, date.today()))
        if newer[2:]:
            yield with_python(environment, newer[2])
        if day - _YEAR / 2 >= usable_from(environment.minor):
            yield environment.unresolved(as_of=day - _YEAR / 2)
