"""Finds which of a workspace's test binaries, and which module of it, each Rust file is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from swt_audit.languages.common.files import Files, folder_of, is_under, join, table
from swt_audit.languages.common.hints import Hints, calls, values_of
from swt_audit.source.inline_tests import TEST_ATTRIBUTE

_MODULE = re.compile(
    r'(?m)^\s*(?:#\[path\s*=\s*"([^"]+)"\]\s*(?:#\[[^\n]*\]\s*)*)?(?:pub(?:\([^)]*\))?\s+)?'
    r"mod\s+(?:r#)?(\w+)\s*;"
)
_FEATURE_FLAGS = ("--all-features", "--no-default-features")


@dataclass(frozen=True)
class Target:
    """A library, program or integration test, each of which makes one test binary."""

    package: str
    folder: str
    kind: str  # "lib", "bin" or "test"
    name: str
    root: str  # the path of its first file
    features: tuple[str, ...] = ()  # that it requires

    @property
    def binary_id(self) -> str:
        """Its name in nextest's reports."""
        own = {"lib": "", "bin": f"::bin/{self.name}", "test": f"::{self.name}"}
        return self.package + own[self.kind]

    @property
    def arguments(self) -> list[str]:
        return ["--lib"] if self.kind == "lib" else [f"--{self.kind}={self.name}"]


@dataclass(frozen=True)
class Module:
    target: Target
    path: str
    names: tuple[str, ...]  # its path within the target


def has_tests(text: str) -> bool:
    return bool(TEST_ATTRIBUTE.search(text))


def _default_roots(files: Files, folder: str, kind: str) -> dict[str, str]:
    """Returns the first file of each target that Cargo finds unasked, by the target's name."""
    home = join(folder, "tests" if kind == "test" else "src/bin")
    pattern = re.compile(rf"{re.escape(home)}/([^/]+?)(?:/main)?\.rs")
    return {found[1]: found[0] for found in map(pattern.fullmatch, files.paths) if found}


def _targets(files: Files, folder: str) -> Iterator[Target]:
    manifest = files.document(join(folder, "Cargo.toml"))
    package = table(manifest, "package")
    if not isinstance(name := package.get("name"), str):
        return
    root = join(folder, str(table(manifest, "lib").get("path", "src/lib.rs")))
    if root in files:
        yield Target(name, folder, "lib", name, root)
    for kind in ("bin", "test"):
        found = _default_roots(files, folder, kind)
        if kind == "bin" and join(folder, "src/main.rs") in files:
            found[name] = join(folder, "src/main.rs")
        entries = manifest.get(kind)
        roots = set()
        for entry in map(table, entries if isinstance(entries, list) else ()):
            own, required = str(entry.get("name")), entry.get("required-features")
            root = join(folder, str(entry["path"])) if "path" in entry else found.get(own, "")
            features = tuple(map(str, required)) if isinstance(required, list) else ()
            roots.add(root)
            yield Target(name, folder, kind, own, root, features)
        if package.get(f"auto{kind}s") is not False:
            yield from (
                Target(name, folder, kind, n, p) for n, p in found.items() if p not in roots
            )


def _modules(files: Files, target: Target) -> Iterator[Module]:
    waiting, seen = [(Module(target, target.root, ()), folder_of(target.root))], set()
    while waiting:
        module, home = waiting.pop()
        if module.path in seen or module.path not in files:
            continue
        seen.add(module.path)
        yield module
        for given, name in _MODULE.findall(files.text(module.path)):
            names, inner = (*module.names, name), join(home, name)
            if given:
                path = join(folder_of(module.path), given)
                waiting.append((Module(target, path, names), folder_of(path)))
            else:
                waiting += [
                    (Module(target, inner + end, names), inner) for end in (".rs", "/mod.rs")
                ]


def modules_in(files: Files, folder: str) -> list[Module]:
    """Returns the modules of a package's targets, its library's first."""
    return [module for target in _targets(files, folder) for module in _modules(files, target)]


def modules_of(files: Files, paths: Sequence[str]) -> list[Module]:
    """Returns the module that each of these files is. One that several targets share is in all."""
    folders = {one for path in paths for one in files.folders_with(path, "Cargo.toml")[:1]}
    return [one for f in sorted(folders) for one in modules_in(files, f) if one.path in paths]


def cargo_calls(hints: Hints) -> list[Sequence[str]]:
    commands = [*calls(hints.tests, "cargo", "test"), *calls(hints.tests, "nextest", "run")]
    return [command.words for command in commands]


def feature_options(target: Target, hints: Hints) -> list[str]:
    """Returns the features that the target requires, and those that the task tests it with."""
    every = cargo_calls(hints)
    own = [words for words in every if target.package in values_of(words, "-p", "--package")]
    if not own and target.folder == ".":
        own = [words for words in every if not values_of(words, "-p", "--package")]
    named = [words for words in own if target.name in values_of(words, "--test", "--bin")]
    words = (named or own or [()])[0]
    given = re.findall(r"[\w/-]+", " ".join(values_of(words, "--features", "-F")))
    features = ",".join(dict.fromkeys([*target.features, *given]))
    flags = [flag for flag in _FEATURE_FLAGS if flag in words]
    return [*flags, f"--features={features}"] if features else flags


def _split_id(test: str) -> tuple[str, tuple[str, ...]]:
    """Returns the binary or first file that an id names, if any, and the test's path in it."""
    found = re.fullmatch(r"(\S+?\.rs)::(\S+)|(\S+?):? (\S+)", test)
    owner, path = (found[1] or found[3], found[2] or found[4]) if found else ("", test)
    return owner, tuple(path.split("::"))


def test_path(test: str) -> str:
    return "::".join(_split_id(test)[1])


def graded_files(files: Files, listed: Sequence[str], touched: Sequence[str]) -> list[str]:
    """Returns the files that define the listed tests. `touched` are the patches' paths."""
    own = [path for path in files.changes if path.endswith(".rs") and path in files]
    if not listed:
        return [path for path in own if has_tests(files.text(path))]
    folders = [folder_of(path) for path in files.paths if path.rpartition("/")[2] == "Cargo.toml"]
    by_names: dict[tuple[str, ...], list[Module]] = {}
    for module in (module for folder in folders for module in modules_in(files, folder)):
        by_names.setdefault(module.names, []).append(module)
    words: dict[str, set[str]] = {}

    def likelihood(module: Module, name: str) -> tuple[bool, int, bool, bool]:
        if module.path not in words:
            words[module.path] = set(re.findall(r"\w+", files.text(module.path)))
        is_near = any(is_under(path, module.target.folder) for path in touched)
        return name in words[module.path], len(module.names), module.path in touched, is_near

    found = set()
    for owner, names in map(_split_id, listed):
        modules = [one for n in range(len(names)) for one in by_names.get(names[:n], ())]
        modules = [m for m in modules if owner in ("", m.target.binary_id, m.target.root)]
        best = max(modules, key=lambda module: likelihood(module, names[-1]), default=None)
        # A macro may make up a test's name, so a module of its path is enough.
        if best and (owner or any(likelihood(best, names[-1])[:3])):
            found.add(best.path)
    return sorted(found, key=lambda path: (path not in touched, path))
