"""Matches pytest's node ids to the ids that some datasets take from JUnit XML: `classname.name`."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from swt_audit.source.paths import shared_depth

# XML does not allow these characters, so pytest writes their codes.
_ESCAPED = re.compile("[^\t\n\r\x20-\x7e\x80-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_DOTTED = re.compile(r"[\w-]+(\.[\w-]+)+(\[|$)")


def is_node_id(listed: str) -> bool:
    return "::" in listed.partition("[")[0]


def are_junit_ids(listed: Sequence[str]) -> bool:
    """Whether most of the listed ids, pytest's node ids aside, are JUnit ids."""
    others = [test for test in listed if not is_node_id(test)]
    return sum(bool(_DOTTED.match(test)) for test in others) > len(others) / 2


def _code(character: re.Match[str]) -> str:
    number = ord(character[0])
    return f"#x{number:02X}" if number <= 0xFF else f"#x{number:04X}"


def name_in_file(test: str) -> str:
    """Returns the part of a test's JUnit id that follows its file."""
    names, bracket, parameters = test.partition("::")[2].partition("[")
    return _ESCAPED.sub(_code, names.replace("::", ".") + bracket + parameters).strip()


class JUnitFiles:
    """Finds the file that a JUnit id begins with.

    Ids start at pytest's root folder, which in a monorepo is not the tree's. Where files in
    several folders fit, the one closest to the paths `near` is taken.
    """

    def __init__(self, paths: Iterable[str], near: Iterable[str] = ()) -> None:
        self._near = list(near)
        self._files: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for path in dict.fromkeys(paths):
            parts = path.removesuffix(".py").split("/")
            for depth in range(len(parts)):
                self._files[".".join(parts[depth:])].append((depth, path))

    def _shared_folders(self, path: str) -> int:
        return shared_depth(path, self._near)

    def find(self, listed: str) -> tuple[str, str] | None:
        """Returns the file and the rest of the id, or None if no file fits."""
        if is_node_id(listed):
            return None
        parts = listed.partition("[")[0].split(".")
        for count in range(len(parts) - 1, 0, -1):
            dotted = ".".join(parts[:count])
            if files := self._files.get(dotted):
                path = files[0][1]
                if len(files) > 1:  # an id from the tree's root wins, and then the nearest file
                    *_, path = min((d > 0, -self._shared_folders(p), d, p) for d, p in files)
                return path, listed[len(dotted) + 1 :]
        return None


def files_of(listed: Sequence[str], paths: Iterable[str], patched: Collection[str]) -> list[str]:
    """Returns the files that hold the listed tests, if these have JUnit ids.

    `patched` are the task's changed files. They come last, so that new tests cannot upset old ones.
    """
    if not are_junit_ids(listed):
        return []
    existing = set(paths)
    index = JUnitFiles(sorted(existing), patched)
    files = {found[0] for found in map(index.find, listed) if found}
    files |= existing & {test.partition("::")[0] for test in listed}
    return sorted(files, key=lambda path: (path in patched, path.split("/")))
