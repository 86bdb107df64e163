"""Finds the projects of a tree that belong together: workspace members and path dependencies."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from packaging.requirements import Requirement

from swt_audit.core.lazy import lazy
from swt_audit.core.requirements import name_of, valid
from swt_audit.languages.common.files import join, table
from swt_audit.languages.python.inference import hatch, poetry
from swt_audit.languages.python.inference.metadata import Metadata, dependency_groups, read_metadata
from swt_audit.languages.python.inference.toml_files import Table, read_pyproject, strings, tables
from swt_audit.languages.python.install.project import is_project
from swt_audit.source.trees import Tree

# As in `-e ./core[cli]`, PDM's `core @ file:///${PROJECT_ROOT}/core` and Hatch's `{root:uri}/core`.
_PATH_REQUIREMENT = re.compile(
    r"(?:-e\s+)?(?:[\w.-]+(?P<extras>\[[^]]*\])?\s*@\s*)?"
    r"(?:file:///\$\{PROJECT_ROOT\}/|\{root:uri\}/|(?:file:)?(?=\.))"
    r"(?P<path>[^\s#;\[]+)(?:#egg=[\w.-]+)?(?P<late_extras>\[[^]]*\])?"
)


def is_package(tree: Tree, folder: str) -> bool:
    """Whether a project is meant to be installed, and is not only settings and dependencies."""
    document = read_pyproject(tree, folder)
    tool = table(document, "tool")
    switches = (("uv", "package"), ("poetry", "package-mode"), ("pdm", "distribution"))
    for name, key in switches:
        if isinstance(switch := table(tool, name).get(key), bool):
            return switch
    has_setup = any(join(folder, name) in tree.entries for name in ("setup.py", "setup.cfg"))
    if has_setup or not document:
        return True
    is_described = "project" in document or not {"poetry", "flit"}.isdisjoint(tool)
    if "workspace" in table(tool, "uv"):
        return is_described and "build-system" in document
    return is_described or "build-system" in document


def project_folder(tree: Tree, fixed_paths: Iterable[str]) -> str:
    """Returns the root if it holds a package, and else the project that is being fixed."""
    if is_project(tree, ".") and is_package(tree, "."):
        return "."
    around_fix = (folder for path in fixed_paths for folder in PurePosixPath(path).parents[:-1])
    return next((str(folder) for folder in around_fix if is_project(tree, str(folder))), ".")


def _matches(folder: str, pattern: str) -> bool:
    if "**" in pattern:
        return fnmatchcase(folder, pattern)
    parts, wanted = folder.split("/"), pattern.split("/")
    return len(parts) == len(wanted) and all(map(fnmatchcase, parts, wanted))


def _members(tree: Tree, root: str) -> list[str]:
    """Returns the folders of the members of the uv workspace at `root`, if there is one."""
    workspace = table(read_pyproject(tree, root), "tool", "uv", "workspace")

    def is_listed(folder: str, key: str) -> bool:
        return any(_matches(folder, join(root, one)) for one in strings(workspace.get(key)))

    files = (posixpath.split(path) for path in (tree.paths if workspace else ()))
    folders = (folder for folder, name in files if folder and name == "pyproject.toml")
    return [one for one in folders if is_listed(one, "members") and not is_listed(one, "exclude")]


def _source_paths(document: Table) -> list[str]:
    """Returns the paths that uv's or Poetry's tables give for dependencies that have a name."""
    tool = table(document, "tool")
    by_name = [table(tool, "uv", "sources"), *poetry.dependency_tables(table(tool, "poetry"))]
    sources = (source for one in by_name for value in one.values() for source in tables(value))
    return strings([source.get("path") for source in sources])


def _path_requirements(tree: Tree, folder: str) -> Iterator[tuple[str, str]]:
    """Yields the folder of each requirement that is written as a path, and its `[extras]`."""
    document = read_pyproject(tree, folder)
    lists = [table(document, "project").get("dependencies"), *dependency_groups(document).values()]
    lists += table(document, "project", "optional-dependencies").values()
    lists += (one.dependencies for one in hatch.read_environments(tree, folder, document).values())
    for line in (line for lines in lists for line in strings(lines)):
        if found := _PATH_REQUIREMENT.match(line.strip()):
            yield join(folder, found["path"]), found["extras"] or found["late_extras"] or ""


class Workspace:
    """A project, the uv workspace that it is in, and all their path dependencies."""

    def __init__(self, tree: Tree, folder: str) -> None:
        self.tree = tree
        self.folder = folder
        self._projects: dict[str, Metadata] = {}

    @lazy
    def root(self) -> str:
        """The folder of the uv workspace, or the project's own."""
        above = map(str, PurePosixPath(self.folder).parents)
        return next((one for one in above if self.folder in _members(self.tree, one)), self.folder)

    @lazy
    def _names(self) -> dict[str, str]:
        """The name of each project by folder, or nothing if the project is alone."""
        folders = list(dict.fromkeys([self.root, *_members(self.tree, self.root)]))
        for folder in folders:
            sources = _source_paths(read_pyproject(self.tree, folder))
            paths = [join(folder, path) for path in sources]
            paths += (path for path, _ in _path_requirements(self.tree, folder))
            new = (path for path in dict.fromkeys(paths) if path not in folders)
            folders += [path for path in new if is_project(self.tree, path)]
        return {folder: self.project(folder).name for folder in folders} if folders[1:] else {}

    @lazy
    def folders(self) -> dict[str, str]:
        """The folder of each project by name, or nothing if the project is alone."""
        return {name: folder for folder, name in self._names.items() if valid([name]) == [name]}

    def project(self, folder: str) -> Metadata:
        if folder not in self._projects:
            self._projects[folder] = read_metadata(self.tree, folder)
        return self._projects[folder]

    def named(self, name: str) -> Metadata:
        return self.project(self.folders[name])

    def import_root(self, folder: str) -> str:
        """Returns the folder from which a project's modules are imported."""
        source = join(folder, "src")
        return source if any(path.startswith(f"{source}/") for path in self.tree.paths) else folder

    def holding(self, paths: Iterable[str]) -> list[str]:
        """Returns the names of the projects that these files are in."""
        found: list[str] = []
        for path in paths:
            around = (str(folder) for folder in PurePosixPath(path).parents)
            found += [self._names[folder] for folder in around if folder in self._names][:1]
        return [name for name in dict.fromkeys(found) if name in self.folders]

    def providing(self, module: str) -> list[str]:
        """Returns the names of the projects that have this module, or a part of this namespace."""

        def has_it(folder: str) -> bool:
            start = join(self.import_root(folder), module.replace(".", "/"))
            sources = (path for path in self.tree.paths if path.endswith(".py"))
            return any(path.startswith((f"{start}/", f"{start}.py")) for path in sources)

        return [name for name, folder in self.folders.items() if has_it(folder)]

    def expand(self, requirements: Iterable[str]) -> tuple[list[str], list[str]]:
        """Returns the folders that these requirements reach, and what those need from an index."""
        folders, from_index = [], []
        pending = [line for line in dict.fromkeys(requirements) if name_of(line) in self.folders]
        for line in pending:
            folders.append(folder := self.folders[name_of(line)])
            project = self.project(folder)
            paths = _path_requirements(self.tree, folder)
            needed = project.runtime + project.with_extras(sorted(Requirement(line).extras))
            needed += valid([self._names[at] + extras for at, extras in paths if at in self._names])
            for one in needed:
                if name_of(one) not in self.folders:
                    from_index.append(one)
                elif one not in pending:
                    pending.append(one)
        return list(dict.fromkeys(folders)), list(dict.fromkeys(from_index))
