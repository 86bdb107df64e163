"""Reads a project's TOML files. What is malformed, or of the wrong type, reads as empty."""

import tomllib
from typing import Any

from swt_audit.languages.common.files import join
from swt_audit.source.trees import Tree

Table = dict[str, Any]


def read_toml(tree: Tree, path: str) -> Table:
    try:
        return tomllib.loads(tree.text(path))
    except (ValueError, RecursionError):
        return {}


def read_pyproject(tree: Tree, folder: str) -> Table:
    return read_toml(tree, join(folder, "pyproject.toml"))


def tables(value: object) -> list[Table]:
    """Returns the tables in an array, or the value itself if it is a table."""
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]


def strings(value: object) -> list[str]:
    """Returns the strings in an array, or the value itself if it is a string."""
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str)]
