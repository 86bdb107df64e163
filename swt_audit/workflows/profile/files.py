"""What a changed file is for, and its language, by its path."""

import posixpath
import re
from typing import Literal

from swt_audit.source.roles import has_test_path

Role = Literal["source", "tests", "docs", "generated", "settings"]

_EXTENSIONS = {
    "Python": "py pyi pyx pxd",
    "JavaScript": "js jsx mjs cjs ts tsx mts cts vue svelte",
    "Go": "go",
    "Rust": "rs",
    "Java": "java",
    "Kotlin": "kt",
    "Scala": "scala",
    "C or C++": "c h cc cpp cxx hpp hh",
    "C#": "cs",
    "Ruby": "rb",
    "PHP": "php",
    "Swift": "swift",
    "Dart": "dart",
    "Elixir": "ex exs",
    "Lua": "lua",
    "R": "r",
    "Julia": "jl",
    "SQL": "sql",
    "Shell": "sh bash",
    "HTML or CSS": "html css scss less",
}
_LANGUAGES = {f".{end}": name for name, ends in _EXTENSIONS.items() for end in ends.split()}
_GENERATED = re.compile(
    r"(?i)(.*/)?(.*\.lock|.*-lock\.\w+|go\.sum|.*\.min\.\w+|.*\.pb\.go|.*_pb2\.py|.*\.map|"
    r"(changelog|changes|history|news|authors|whats.?new)(\.(md|rst|txt))?|\.mailmap|"
    r"(vendor|node_modules|dist|\.changeset|changelog(\.d)?|newsfragments|whats.?new)/.*)"
)
_DOCS = re.compile(
    r"(?i)(.*/)?((docs?|documentation|examples?|tutorials?|website|galleries)/.*|"
    r".*\.(mdx?|rst|adoc|ipynb)|(readme|license)[^/]*|mkdocs\.yml)"
)
_SETTINGS = re.compile(r"(.*/)?(\.[^/]+/.*|setup\.py|[^/]*\.config\.\w+|\.[^/]*)")


def language_of(path: str) -> str | None:
    """TypeScript counts as JavaScript, since projects mix them."""
    return _LANGUAGES.get(posixpath.splitext(path)[1].lower())


def role_of(path: str) -> Role:
    """Lock files and release notes count as generated, since changes of every kind touch them."""
    if _GENERATED.fullmatch(path):
        return "generated"
    if has_test_path(path):
        return "tests"
    if _DOCS.fullmatch(path):
        return "docs"
    return "source" if language_of(path) and not _SETTINGS.fullmatch(path) else "settings"
