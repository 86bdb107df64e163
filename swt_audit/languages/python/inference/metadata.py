"""Reads a project's name and requirements from its packaging files, without running its code."""

import contextlib
import re
from dataclasses import dataclass, field
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from swt_audit.core.requirements import name_of, valid
from swt_audit.languages.common.files import join, table
from swt_audit.languages.python.inference import hatch, poetry
from swt_audit.languages.python.inference import requirement_files as files
from swt_audit.languages.python.inference.setup_script import setup_arguments
from swt_audit.languages.python.inference.toml_files import Table, read_pyproject, strings, tables
from swt_audit.source.trees import Tree

_FOR_TESTS = re.compile(r"(?:^|[^a-z])test(?:s|ing)?(?:$|[^a-z])")
_FOR_SOMETHING_ELSE = re.compile(
    r"doc|lint|min|all|extra|flake|typing|commit|py2|mysql|postgres|oracle"
)
_CONDA_FILE = re.compile(r"(?:.*environment.*|(?:.*/)?requirements/.*)\.ya?ml")
# Tools that check or publish code, which tests seldom import.
_NOT_FOR_RUNNING_TESTS = re.compile(
    r"black|flake8.*|mypy.*|types-.*|.*-stubs|pre-commit|tox.*|nox|codecov|coveralls|twine|ruff"
    r"|pydocstyle|pyupgrade|pip-tools|pytest-(randomly|random-order|sugar|profiling)"
)


@dataclass
class Metadata:
    name: str = ""
    folder: str = "."
    variables: dict[str, str] = field(default_factory=dict)
    requires_python: SpecifierSet = field(default_factory=SpecifierSet)
    classified_minors: list[int] = field(default_factory=list)
    build: list[str] = field(default_factory=list)
    runtime: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    extras: dict[str, list[str]] = field(default_factory=dict)
    mentioned: list[str] = field(default_factory=list)  # everything it names for any purpose

    def add(self, declared: dict[str, Any]) -> None:
        """Merges one file's declarations, given with the keys of `setup()`."""
        if isinstance(declared.get("name"), str):
            self.name = self.name or canonicalize_name(declared["name"])
        with contextlib.suppress(ValueError):
            wanted = SpecifierSet(str(declared.get("python_requires") or ""))
            for part in wanted:
                part.contains("3")  # its numbers are not read until it is used
            self.requires_python &= wanted
        minors = re.findall(r"Python :: 3\.(\d{1,2})", str(declared.get("classifiers")))
        self.classified_minors += map(int, minors)
        self.build += valid(declared.get("setup_requires"))
        self.runtime += valid(declared.get("install_requires"))
        self.tests += valid(declared.get("tests_require"))
        for extra, lines in table(declared, "extras_require").items():
            if extra.startswith(":"):
                self.runtime += valid([f"{line}; {extra[1:]}" for line in valid(lines)])
            else:
                self.extras.setdefault(extra, []).extend(valid(lines))

    def with_extras(self, names: list[str]) -> list[str]:
        """Returns the extras' requirements, following those that name the project's own extras."""
        found, pending = [], list(names)
        for name in pending:
            alike = (
                one for one in self.extras if canonicalize_name(one) == canonicalize_name(name)
            )
            for line in (line for extra in alike for line in self.extras[extra]):
                if name_of(line) != self.name:
                    found.append(line)
                elif inner := re.search(r"\[(.*?)\]", line):
                    pending += [extra for extra in inner[1].split(",") if extra not in pending]
        return found


def dependency_groups(document: Table) -> dict[str, list[str]]:
    """Returns the lines of each group of PEP 735, Poetry, PDM or uv, with the groups it includes.

    `packaging.dependency_groups` gives nothing for a group that reaches a cycle or one bad entry.
    """
    tool = table(document, "tool")
    groups: dict[str, list[object]] = {}
    for declared in (
        table(document, "dependency-groups"),
        poetry.groups(table(tool, "poetry")),
        table(tool, "pdm", "dev-dependencies"),
        {"dev": table(tool, "uv").get("dev-dependencies")},
    ):
        for name, items in declared.items():
            if isinstance(items, list):
                groups.setdefault(canonicalize_name(name), []).extend(items)
    expanded = {}
    for name in groups:
        included = [name]
        for group in included:
            others = strings([item.get("include-group") for item in tables(groups[group])])
            new = dict.fromkeys(map(canonicalize_name, others))
            included += [other for other in new if other in groups and other not in included]
        expanded[name] = [line for group in included for line in strings(groups[group])]
    return expanded


def _from_pyproject(document: Table) -> list[dict[str, Any]]:
    project, flit = table(document, "project"), table(document, "tool", "flit", "metadata")
    return [
        {
            "name": project.get("name"),
            "python_requires": project.get("requires-python"),
            "classifiers": project.get("classifiers"),
            "setup_requires": table(document, "build-system").get("requires"),
            "install_requires": project.get("dependencies"),
            "extras_require": table(project, "optional-dependencies"),
        },
        poetry.declarations(table(document, "tool", "poetry")),
        {"extras_require": dependency_groups(document)},
        {"setup_requires": hatch.build_requirements(document)},
        {"install_requires": flit.get("requires"), "extras_require": flit.get("requires-extra")},
    ]


def _from_setup_cfg(text: str) -> dict[str, Any]:
    sections = files.read_ini(text)
    # pbr has a section of its own for them.
    extras = {"extras_require": sections.get("options.extras_require") or sections.get("extras")}
    return {**sections.get("metadata", {}), **sections.get("options", {}), **extras}


def _is_for_tests(name: str) -> bool:
    return bool(_FOR_TESTS.search(name.lower())) and not _FOR_SOMETHING_ELSE.search(name.lower())


def _lists_test_requirements(path: str) -> bool:
    """Judges by the file's name and nearest folder. One deeper in the tests has a special job."""
    *folders, name = path.split("/")
    nearest = [folder for folder in folders if folder != "requirements"][-1:]
    return _is_for_tests("/".join([*nearest, name]))


def _has_pytest(lines: list[str]) -> bool:
    return any(name_of(line).startswith("pytest") for line in lines)


def _from_hatch(environments: dict[str, hatch.HatchEnvironment], metadata: Metadata) -> list[str]:
    """Returns the requirements of the environments named for tests, or of a default that tests."""

    def requirements(environment: hatch.HatchEnvironment) -> list[str]:
        return valid(environment.dependencies) + metadata.with_extras(environment.groups)

    chosen = [one for name, one in environments.items() if _is_for_tests(name)]
    default = environments.get("default")
    if not chosen and default and (default.runs_pytest or _has_pytest(requirements(default))):
        chosen = [default]
    return [line for one in chosen for line in requirements(one)]


def read_metadata(tree: Tree, folder: str = ".") -> Metadata:
    def text(name: str) -> str:
        return tree.text(join(folder, name))

    metadata = Metadata(folder=folder, variables=files.variables_from_tox(tree))
    pyproject = read_pyproject(tree, folder)
    for declared in _from_pyproject(pyproject):
        metadata.add(declared)
    metadata.add(_from_setup_cfg(text("setup.cfg")))
    metadata.add(setup_arguments(text("setup.py")))
    metadata.name = metadata.name or canonicalize_name(tree.repository.name.split("/")[-1])

    shallow = [path for path in tree.paths if path.count("/") <= 2]
    listed = {
        path: files.from_pip_file(tree, path)
        for path in shallow
        if "requirements" in path and path.endswith(".txt")
    }
    from_tox, tox_extras = files.from_tox(tree)
    tests = metadata.tests + from_tox
    tests += metadata.with_extras([*tox_extras, *filter(_is_for_tests, metadata.extras)])
    tests += [line for path in filter(_lists_test_requirements, listed) for line in listed[path]]
    tests += _from_hatch(hatch.read_environments(tree, folder, pyproject), metadata)
    if not tests:
        uv_defaults = strings(table(pyproject, "tool", "uv").get("default-groups"))
        tests += metadata.with_extras(["dev", *uv_defaults])
        tests += [line for path, lines in listed.items() if "dev" in path for line in lines]
    if not tests:
        groups = map(valid, dependency_groups(pyproject).values())
        tests += next((lines for lines in groups if _has_pytest(lines)), list[str]())
    if not (tests and metadata.runtime):  # either may be kept in this file
        tests += listed.get("requirements.txt", [])
    metadata.tests = [
        line
        for line in dict.fromkeys(tests)
        if name_of(line) != metadata.name and not _NOT_FOR_RUNNING_TESTS.fullmatch(name_of(line))
    ]

    conda = [files.from_conda_file(tree, path) for path in filter(_CONDA_FILE.fullmatch, shallow)]
    everything = [metadata.runtime, tests, *metadata.extras.values(), *listed.values(), *conda]
    metadata.mentioned = [line for lines in everything for line in lines]
    return metadata
