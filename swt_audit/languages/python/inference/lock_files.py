"""Reads names and versions from uv.lock, poetry.lock, pdm.lock and pylock.toml.

A lock file's addresses are never used: packages come from the user's own index.
"""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from swt_audit.core.requirements import name_of
from swt_audit.languages.common.files import join, table
from swt_audit.languages.python.inference import poetry
from swt_audit.languages.python.inference.toml_files import Table, read_toml, strings, tables
from swt_audit.source.trees import Tree

_NAMES = ["uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"]
_NAMES += (f"pylock.{purpose}.toml" for purpose in ("test", "tests", "dev"))
_PDM_SOURCES = {"path", "url", "git", "hg", "svn", "bzr"}
_PYLOCK_SOURCES = {"directory", "vcs", "archive"}
_ON_EXTRA_OR_GROUP = re.compile(
    r"""\bextra\s*[=!]=\s*['"][\w.-]*['"]"""
    r"""|['"][\w.-]*['"]\s*(?:not\s+)?in\s+(?:extras|dependency_groups)\b"""
)

_log = logging.getLogger(__name__)


def _marker_variables(minor: int, platform: str) -> dict[str, str]:
    """Returns the sandbox's values, as those of the machine that reads the file may differ."""
    version = f"3.{minor}.99"  # the newest patch release is installed
    return {
        "python_version": f"3.{minor}",
        "python_full_version": version,
        "implementation_name": "cpython",
        "implementation_version": version,
        "os_name": "posix",
        "sys_platform": "linux",
        "platform_system": "Linux",
        "platform_release": "",
        "platform_version": "",
        "platform_python_implementation": "CPython",
        "platform_machine": "x86_64" if platform.endswith("-64") else platform.partition("-")[2],
    }


def _holds(marker: str, variables: dict[str, str]) -> bool:
    # The project's requirements decide what is installed, so any extra or group may be wanted.
    try:
        return Marker(_ON_EXTRA_OR_GROUP.sub("os_name == 'posix'", marker)).evaluate(variables)
    except (ValueError, KeyError, RecursionError):
        return False


def _allows(ranges: Iterable[str], minor: int) -> bool:
    """Whether any of these ranges has a release of Python 3.`minor`. No range allows all."""
    try:
        wanted = [SpecifierSet(one) for text in ranges for one in poetry.specifiers(text)]
        return not wanted or any(f"3.{minor}.{n}" in one for one in wanted for n in (0, 99))
    except ValueError:
        return True


@dataclass(frozen=True)
class _Package:
    name: str
    version: Version
    markers: list[str]  # it applies if there is none, or if any holds
    pythons: list[str]

    def applies(self, minor: int, variables: dict[str, str]) -> bool:
        is_selected = not self.markers or any(_holds(one, variables) for one in self.markers)
        return is_selected and _allows(self.pythons, minor)


@dataclass(frozen=True)
class LockFile:
    path: str
    pythons: list[str]  # the ranges of Python that it was made for
    packages: list[_Package]  # only those from an index

    def allows(self, minor: int) -> bool:
        return _allows(self.pythons, minor)

    def pins(self, minor: int, platform: str, requirements: Iterable[str] = ()) -> dict[str, str]:
        """Returns `name==version` by name, for Python 3.`minor` on conda's `platform`.

        Where markers leave several versions, it takes the newest that `requirements` allow.
        """
        variables = _marker_variables(minor, platform)
        wanted: dict[str, SpecifierSet] = {}
        for one in map(Requirement, requirements):
            if not one.marker or _holds(str(one.marker), variables):
                name = name_of(one.name)
                wanted[name] = wanted.get(name, SpecifierSet()) & one.specifier

        def rank(package: _Package) -> tuple[bool, Version]:
            allowed = wanted.get(package.name, SpecifierSet())
            return allowed.contains(package.version, prereleases=True), package.version

        best_last = sorted(
            (one for one in self.packages if one.applies(minor, variables)), key=rank
        )
        return dict(sorted({one.name: f"{one.name}=={one.version}" for one in best_last}.items()))


def _package(entry: Table, markers: object, pythons: object = None) -> Iterator[_Package]:
    """Yields the entry's package, unless its name or its version is malformed."""
    name, version = entry.get("name"), entry.get("version")
    if not (isinstance(name, str) and isinstance(version, str)):
        return
    try:
        # A local version, such as 2.1+cpu, exists only on the index that the project chose.
        name, public = canonicalize_name(name, validate=True), Version(Version(version).public)
        Requirement(f"{name}=={public}")
    except ValueError:
        return
    yield _Package(name, public, strings(markers), strings(pythons))


_Contents = tuple[list[str], list[_Package]]


def _from_uv(document: Table) -> _Contents:
    return strings(document.get("requires-python")), [
        package
        for entry in tables(document.get("package"))
        if table(entry, "source").keys() <= {"registry"}
        for package in _package(entry, entry.get("resolution-markers"))
    ]


def _from_poetry(document: Table) -> _Contents:
    def markers(entry: Table) -> object:
        by_group = table(entry, "markers")
        if not by_group:
            return entry.get("markers")
        # A group that is not listed needs the package everywhere.
        return [*by_group.values()] if set(strings(entry.get("groups"))) <= {*by_group} else None

    return strings(table(document, "metadata").get("python-versions")), [
        package
        for entry in tables(document.get("package"))
        if table(entry, "source").get("type", "legacy") == "legacy"  # its word for an index
        for package in _package(entry, markers(entry), entry.get("python-versions"))
    ]


def _from_pdm(document: Table) -> _Contents:
    targets = tables(table(document, "metadata").get("targets"))
    return strings([target.get("requires_python") for target in targets]), [
        package
        for entry in tables(document.get("package"))
        if _PDM_SOURCES.isdisjoint(entry)
        for package in _package(entry, entry.get("marker"), entry.get("requires_python"))
    ]


def _from_pylock(document: Table) -> _Contents:
    return strings(document.get("requires-python")), [
        package
        for entry in tables(document.get("packages"))
        if _PYLOCK_SOURCES.isdisjoint(entry)
        for package in _package(entry, entry.get("marker"), entry.get("requires-python"))
    ]


_READERS: dict[str, Callable[[Table], _Contents]] = {
    "uv.lock": _from_uv,
    "poetry.lock": _from_poetry,
    "pdm.lock": _from_pdm,
}


def first_lock_file(tree: Tree, paths: Iterable[str]) -> LockFile | None:
    """Returns the first of these files that pins a package."""
    for path in filter(tree.entries.__contains__, paths):
        read = _READERS.get(path.rpartition("/")[2], _from_pylock)
        pythons, packages = read(read_toml(tree, path))
        if packages:
            return LockFile(path, pythons, packages)
        _log.info("%s is not used: it is malformed, or pins no package from an index", path)
    return None


def find_lock_file(tree: Tree, folders: Iterable[str]) -> LockFile | None:
    """Returns the lock file of the first folder that has a usable one."""
    paths = (join(folder, name) for folder in dict.fromkeys(folders) for name in _NAMES)
    return first_lock_file(tree, paths)
