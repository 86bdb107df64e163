"""Resolves an environment's packages with uv, loosening the request until it can be met."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from swt_audit.core.cache import Cache
from swt_audit.core.requirements import name_of, valid
from swt_audit.languages.backends.base import Backend
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.inference.guess import INSTALLERS
from swt_audit.languages.python.install import uv
from swt_audit.languages.python.install.interpreter import pin_conda_packages
from swt_audit.source.trees import Tree

_MOST_ADJUSTMENTS = 25
# No release by that day, or only ones whose metadata today's tools refuse.
_NEEDS_LATER = re.compile(
    r"`([\w.-]+)` (?:was filtered by `exclude-newer`|\(v[^)]+\) could not be parsed)"
)
_NAME = re.compile(r"[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?")


@dataclass
class _Request:
    """What is asked of the resolver, loosened step by step until it can be met."""

    required: list[str]
    optional: list[str]
    excluded: set[str]
    constraints: dict[str, str] = field(default_factory=dict)  # pins by name; they add no package
    undated: set[str] = field(default_factory=set)
    wheels_only: set[str] = field(default_factory=set)

    def loosen(self, log: str) -> bool:
        """Relaxes whatever uv's log blames. Returns False if nothing is left to relax."""
        if failed := uv.BUILD_FAILURE.search(log):
            return self._avoid_building(name_of(failed.group(1)))
        if too_new := set(map(name_of, _NEEDS_LATER.findall(log))) - self.undated:
            self.undated |= too_new
            return True
        words = [name_of(word) for word in _NAME.findall(log)]
        if pinned := [name for name in words if name in self.constraints]:
            # uv's summary is prose, in which a word such as "packaging" may be no package.
            quoted = [name for name in pinned if self.constraints[name] in log]
            del self.constraints[(quoted or pinned)[0]]
            return True
        blamed = [line for line in self.optional if name_of(line) in words] or self.optional
        if not blamed:
            return False
        dropped = blamed[-1]
        self.optional.remove(dropped)
        if dropped != name_of(dropped) and ";" not in dropped:
            self.optional.insert(0, name_of(dropped))  # it may be only the version that clashes
        return True

    def _avoid_building(self, name: str) -> bool:
        is_optional = name in set(map(name_of, self.optional)) - set(map(name_of, self.required))
        if name in self.constraints:
            del self.constraints[name]
        elif name not in self.wheels_only:
            self.wheels_only.add(name)
            self.undated.add(name)  # its first wheels may be younger than the commit
        elif is_optional:
            self.optional = [line for line in self.optional if name_of(line) != name]
        elif name not in self.excluded:
            self.excluded.add(name)
        else:
            return False
        return True


class PackageResolver:
    def __init__(self, tree: Tree, cache: Cache, backend: Backend) -> None:
        self._tree = tree
        self._cache = cache
        self._backend = backend

    def resolve(
        self, environment: Environment, *projects: str, constraints: Iterable[str] = ()
    ) -> Environment:
        """Pins every package to a version that installs. `projects` are the names to leave out.

        A package that is needed gets its version from the pins in `constraints`, if that installs.
        """
        environment = pin_conda_packages(self._cache, environment, self._backend.platform)
        required = list(dict.fromkeys([*INSTALLERS, *environment.requirements]))
        pins = {name_of(pin): pin for pin in constraints if name_of(pin) not in INSTALLERS}
        request = _Request(required, list(environment.optional), {*projects} - {*INSTALLERS}, pins)
        if "pytest" in required and "pytest" not in pins:
            # Left alone, the resolver goes back years to avoid one dependency that is too new.
            wanted = [line for line in required if name_of(line) == "pytest"]
            with contextlib.suppress(uv.UvFailed):  # as for a pin that is younger than the commit
                newest = self._compile(environment, _Request(wanted, [], set()), "--no-deps")
                request.optional.insert(0, f"pytest>={newest[0].partition('==')[2]}")
        for adjustments_left in reversed(range(_MOST_ADJUSTMENTS)):
            try:
                resolved = environment.but(packages=self._compile(environment, request))
                self._backend.install(self._tree, resolved)
                break
            except uv.UvFailed as failure:
                if not (adjustments_left and request.loosen(failure.log)):
                    raise
        return resolved

    def _compile(
        self, environment: Environment, request: _Request, *options: str
    ) -> tuple[str, ...]:
        arguments = ["pip", "compile", "wanted.txt", "--excludes", "excluded.txt", *options]
        arguments += ["--constraints", "constraints.txt", "--no-header", "--no-annotate"]
        arguments += uv.dates(environment, request.undated)
        arguments += uv.wheels_only(request.wheels_only)
        inputs = {
            "wanted.txt": uv.as_file(request.required + request.optional),
            "constraints.txt": uv.as_file(request.constraints.values()),
            "excluded.txt": uv.as_file(sorted(request.excluded)),
        }
        done = self._backend.run_uv(self._tree, environment, arguments, inputs)
        return tuple(valid(done.stdout.decode()))
