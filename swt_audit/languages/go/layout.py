"""Finds the tests, packages and build tags of Go files."""

import os
import re
from collections.abc import Sequence

from swt_audit.benchmarks.scripts import Command
from swt_audit.languages.common.files import Files, folder_of, is_under, join
from swt_audit.languages.common.hints import Hints, calls, values_of
from swt_audit.source.paths import shared_depth

_TEST = re.compile(r"(?m)^func (?!TestMain\()((?:Test|Example|Fuzz)(?![a-z])\w*)\(")
# A subtest's name and an import path can each look like the other, so the order matters.
_LISTED = [
    re.compile(rf"{start}((?:Test|Example|Fuzz)\w*)(?:/.*)?")
    for start in ("()", r"(\S+?)(?:::|[. ])", r"(\S+?)/")
]
_CONSTRAINT = re.compile(r"(?m)^//(?:go:build| \+build) (.*)")
# The go command sets these itself, from the system, the CPU and its options.
_BUILT_IN_TAG = re.compile(
    r"aix|android|darwin|dragonfly|\w+bsd|hurd|illumos|ios|js|linux|nacl|plan9|solaris|wasip1|zos"
    r"|windows|unix|386|amd64\w*|arm\w*|loong64|mips\w*|ppc\w*|riscv\w*|s390\w*|sparc\w*|wasm"
    r"|gc|gccgo|tinygo|cgo|race|msan|asan|ignore|go1\.\d+|goexperiment\.\w+"
)


def tests_in(text: str) -> list[str]:
    return _TEST.findall(text)


def split_id(test: str) -> tuple[str, str]:
    """Returns the import path that an id names, if any, and the test's function."""
    found = next(filter(None, (form.fullmatch(test) for form in _LISTED)), None)
    return (found[1], found[2]) if found else ("", "")


def module_folder(files: Files, path: str) -> str:
    return [*files.folders_with(path, "go.mod"), "."][0]


def import_path(files: Files, path: str) -> str:
    folder = module_folder(files, path)
    module = re.search(r'(?m)^module\s+"?([^\s"]+)', files.text(join(folder, "go.mod")))
    return join(module[1] if module else ".", os.path.relpath(folder_of(path), folder))


def required_tags(text: str) -> set[str]:
    """Returns the tags of the project's own that a file's build constraint asks for."""
    constraints = " ".join(_CONSTRAINT.findall(re.split(r"(?m)^package ", text)[0]))
    wanted = re.findall(r"(?<![!\w.])[\w.]+", re.sub(r"!\([^)]*\)", "", constraints))
    return {tag for tag in wanted if not _BUILT_IN_TAG.fullmatch(tag)}


def names_package(call: Command, path: str) -> bool:
    """Whether a `go test` command covers the package of this file."""
    patterns = [word for word in call.words if word.startswith(".")] or ["."]
    return any(
        is_under(path, join(call.folder, pattern.removesuffix("...")))
        if pattern.endswith("...")
        else join(call.folder, pattern) == folder_of(path)
        for pattern in patterns
    )


def tags_for(files: Files, path: str, hints: Hints) -> tuple[str, ...]:
    """Returns the fewest tags with which the task tests this file, or those that it requires."""
    required = required_tags(files.text(path))
    given = [
        set(re.findall(r"[\w.]+", " ".join(values_of(call.words, "-tags", "--tags"))))
        for call in calls(hints.tests, "go", "test")
        if names_package(call, path)
    ]
    enough = (tags for tags in given if tags >= required)
    return tuple(sorted(min(enough, key=len, default=required)))


def graded_files(
    files: Files, listed: Sequence[str], touched: Sequence[str], hints: Hints
) -> list[str]:
    """Returns the files that define the listed tests. `touched` are the patches' paths."""
    own = [path for path in files.changes if path.endswith("_test.go") and path in files]
    if not listed:
        return [path for path in own if tests_in(files.text(path))]
    defining: dict[str, list[str]] = {}
    for path in (path for path in files.paths if path.endswith("_test.go")):
        for name in tests_in(files.text(path)):
            defining.setdefault(name, []).append(path)
    commands = calls(hints.tests, "go", "test")

    def likelihood(path: str) -> tuple[bool, int]:
        depth = shared_depth(folder_of(path), map(folder_of, touched))
        return any(names_package(call, path) for call in commands), depth

    found: set[str] = set()
    for package, name in dict.fromkeys(map(split_id, listed)):
        paths = defining.get(name, [])
        paths = [path for path in paths if import_path(files, path) == package] or paths
        best = max(map(likelihood, paths), default=None) if len(paths) > 1 else None
        found.update(path for path in paths if best is None or likelihood(path) == best)
    return sorted(found, key=lambda path: (path not in own, path))
