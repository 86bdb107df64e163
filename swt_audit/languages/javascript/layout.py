"""Finds the JavaScript and TypeScript files that hold a task's listed tests."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch

from swt_audit.languages.common.files import Files, folder_of, is_under, join
from swt_audit.languages.javascript.calls import Call
from swt_audit.source.roles import is_other_languages_test, language_of_file

_TEST_PATH = re.compile(r"(.*/)?(__tests__|tests?|specs?)/.*|(.*/)?tests?\.\w+|.*\.tests\.\w+")
_NO_TESTS_PATH = re.compile(
    r"(.*/)?(node_modules|_*fixtures_*|__mocks__)/.*|.*\.(test-)?d\.[cm]?ts"
)
_DEFINES = re.compile(r"""\b(it|test|specify|describe|suite)(\.\w+)*\s*(\(\s*['"`\[]|`)""")
_TITLE = re.compile(r"""\b(?:it|test|specify)(?:\.\w+)*\(\s*(['"`])((?:\\.|(?!\1)[^\\\n])+)\1""")
_FILE_IN_ID = re.compile(r"(?:\./)?(\S+\.[cm]?[jt]sx?)(?:::|: | > | \| )")
_EXTENSION = re.compile(r"\.[cm]?[jt]sx?$")


def is_test_module(path: str, text: str) -> bool:
    if language_of_file(path) != "javascript" or _NO_TESTS_PATH.fullmatch(path):
        return False
    if re.search(r"[._-](test|spec)\.\w+$", path):
        return True
    is_placed = _TEST_PATH.fullmatch(path) or is_other_languages_test(path)
    return bool(is_placed and _DEFINES.search(text))


def without_file(test: str) -> str:
    found = _FILE_IN_ID.match(test)
    return test[found.end() :] if found else test


def _stem(path: str) -> str:
    return _EXTENSION.sub("", path.rpartition("/")[2])


def compiled_path(files: Files, path: str, calls: Sequence[Call]) -> str:
    """Returns the file to run for a test's source, which differs if the task compiles it first."""
    targets = (join(call.folder or ".", target) for call in calls for target in call.targets)
    for target in (one for one in targets if one.endswith("js") and one not in files):
        beside = (p for p in files.paths if folder_of(p) == folder_of(path))
        if path.endswith("ts") and _stem(target) in map(_stem, beside):
            return join(folder_of(target), f"{_stem(path)}.{target.rpartition('.')[2]}")
    return path


def _targeted(files: Files, tests: Sequence[str], calls: Sequence[Call]) -> Iterator[str]:
    """Yields the test files that the task's commands run. With no target, they run all."""
    for call in (call for call in calls if call.folder):
        own = [path for path in tests if is_under(path, call.folder or ".")]
        for target in [join(call.folder or ".", target) for target in call.targets] or ["."]:
            found = [path for path in own if is_under(path, target) or fnmatch(path, target)]
            yield from found or (path for path in own if _stem(path) == _stem(target))


def _titles(text: str) -> set[str]:
    return {re.sub(r"\\(.)", r"\1", title).strip() for _, title in _TITLE.findall(text)}


def _longest_ending(test: str, titles: dict[str, list[str]]) -> list[str]:
    starts = (0, *(space.end() for space in re.finditer(" ", test)))
    return next((titles[test[n:]] for n in starts if test[n:] in titles), [])


def _by_titles(files: Files, tests: Sequence[str], listed: Sequence[str]) -> Iterator[list[str]]:
    """Yields, for each id, the files that have a test with its title and the most of its words."""
    titles: dict[str, list[str]] = {}
    for path in tests:
        for title in _titles(files.text(path)):
            titles.setdefault(title, []).append(path)
    for test in listed:
        yield _longest_ending(test, titles)


def graded_files(files: Files, listed: Sequence[str], calls: Sequence[Call]) -> list[str]:
    """Returns the test patch's test files, and any other that a listed test is in."""
    tests = [path for path in files.paths if is_test_module(path, files.text(path))]
    own = [path for path in tests if path in files.changes]
    if not listed:
        return own
    named = {found[1] for found in map(_FILE_IN_ID.match, listed) if found}
    by_path = [path for path in tests if any(f"/{path}".endswith(f"/{end}") for end in named)]
    if by_path:
        # An id's path may start in any package, so prefer those that the task's tests are in.
        packages = {one for path in own for one in files.folders_with(path, "package.json")[:1]}
        near = [p for p in by_path if any(p == join(one, end) for one in packages for end in named)]
        left = {end for end in named if not any(f"/{path}".endswith(f"/{end}") for path in near)}
        others = [p for p in by_path if any(f"/{p}".endswith(f"/{end}") for end in left)]
        return sorted({*near, *others}, key=lambda path: (path not in own, path))
    found = dict.fromkeys(_targeted(files, tests, calls))
    if found:
        return sorted(found, key=lambda path: (path not in own, path))
    found = dict.fromkeys(own)
    for candidates in _by_titles(files, tests, listed):
        if found.keys().isdisjoint(candidates):
            found |= dict.fromkeys(candidates)
    return list(found)
