"""Reads requirements from pip's requirement files, tox.ini and conda's files."""

import configparser
import posixpath
import re
from collections.abc import Iterable

import yaml

from swt_audit.core.requirements import name_of, valid
from swt_audit.source.trees import Tree

_INCLUDE = re.compile(r"(?:-r|--requirement[ =])\s*(?:\{toxinidir\}/)?(\S+)")
_OWN_PROJECT = re.compile(r"(?m)^(?:(?:-e|--editable)[ =]*)?(\.[\w./-]*)(?:\[(.*?)\])?")
_TOX_FACTORS = re.compile(r"([\w{},!.-]+):\s+(.*)")


def read_ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return {}
    return {name: dict(section) for name, section in parser.items()}


def _expand(tree: Tree, lines: Iterable[str], folder: str, seen: set[str]) -> list[str]:
    """Returns the valid requirements among the lines, following `-r` includes."""
    found = []
    for line in lines:
        if include := _INCLUDE.match(line.strip()):
            path = posixpath.normpath(posixpath.join(folder, include.group(1)))
            if path not in seen:
                seen.add(path)
                found += _expand(tree, tree.text(path).splitlines(), posixpath.dirname(path), seen)
        else:
            found += valid([line])
    return found


def from_pip_file(tree: Tree, path: str) -> list[str]:
    return _expand(tree, [f"-r {path}"], "", set())


def projects_in_pip_file(tree: Tree, path: str) -> list[tuple[str, list[str]]]:
    """Returns the tree's folders that the file installs, as in `-e .[cli]`, with their extras."""
    found = _OWN_PROJECT.findall(tree.text(path))
    return [(posixpath.normpath(at), re.findall(r"[\w.-]+", extras)) for at, extras in found]


def from_tox(tree: Tree) -> tuple[list[str], list[str]]:
    """Returns the requirements, and the extras and groups, of tox's default environment."""
    section = read_ini(tree.text("tox.ini")).get("testenv", {})

    def unconditional(key: str) -> list[str]:
        lines = []
        for line in section.get(key, "").splitlines():
            factors = _TOX_FACTORS.fullmatch(line.strip())
            if not factors:
                lines.append(line.strip())
            elif re.fullmatch(r"py\{?3[\d,]*\}?", factors.group(1)):
                lines.append(factors.group(2))
        return lines

    groups = unconditional("extras") + unconditional("dependency_groups")
    extras = [name for line in groups for name in re.findall(r"[\w.-]+", line)]
    return _expand(tree, unconditional("deps"), "", set()), extras


def variables_from_tox(tree: Tree) -> dict[str, str]:
    """Returns tox's variables that name a settings module. The rest tune tox's own runs."""
    section = read_ini(tree.text("tox.ini")).get("testenv", {})
    return dict(re.findall(r"(?m)^(\w*SETTINGS\w*)\s*=\s*([\w.]+)$", section.get("setenv", "")))


def from_conda_file(tree: Tree, path: str) -> list[str]:
    """Returns a conda file's packages without conda's versions, which are not PyPI's."""
    try:
        # This loader makes only text, so that no date or number can be malformed.
        document = yaml.load(tree.text(path), yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        return []
    items = document.get("dependencies") if isinstance(document, dict) else None
    names = []
    for item in items if isinstance(items, list) else ():
        if isinstance(item, dict):
            names += valid(item.get("pip"))
        elif isinstance(item, str):
            names += valid([re.split(r"[ <>=!~]", item)[0].removesuffix("-base")])
    return [name for name in names if name_of(name) not in ("python", "pip")]
