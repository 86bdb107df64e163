"""Works out which test runner a project starts, in which folder, and with which options."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from swt_audit.benchmarks.scripts import Command, Shell
from swt_audit.languages.common.files import Files, is_under, join, table
from swt_audit.languages.common.hints import Hints

_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_PROGRAM = re.compile(r"_?(jest|vitest|mocha|qunit)(\.[cm]?js)?")
_NOT_A_RUN = {"echo", "printf", "log", "test", "[", "command", "which", "require_cmd", "rm", "ls"}
_INSTALLS = {"install", "i", "ci", "add", "remove", "config", "rebuild"}
_CHOOSES_PACKAGE = re.compile(r"--filter(=.*)?|-F|-r|--recursive|-w|workspace|--workspaces?(=.*)?")
_IMPORTED = re.compile(r"""(?:from |require\()['"](?:(vitest|qunit)|(node):test|@(jest)/globals)""")
_DEEPEST_SCRIPT = 4

# The options that decide how tests load, with a value and without. Output and selection are ours.
_KEPT = {
    "jest": (
        r"-c|--(config|env|testEnvironment|testTimeout|rootDir|preset|setupFiles\w*|testRegex)",
        r"--(runInBand|no-cache)|-i",
    ),
    "vitest": (
        r"-c|-r|--(config|environment|project|root|dir|pool|testTimeout|mode)",
        r"--(globals|dom|no-threads|no-isolate)",
    ),
    "mocha": (
        r"-r|-t|-u|-n|--(require|timeout|ui|config|file|loader|import|node-option|compilers|opts)",
        r"--(no-config|no-package|check-leaks|delay|expose-gc|experimental-.*)",
    ),
    "node": (
        r"-r|-C|--(require|import|loader|experimental-loader|conditions|env-file)",
        r"--(experimental-(?!test-coverage).*|expose-gc|no-warnings|enable-source-maps)",
    ),
    "qunit": (r"--require", r""),
}
_FILTERS = re.compile(r"--(grep|fgrep|testNamePattern)(=.*)?|-g|-f")
_WITH_VALUE = re.compile(r"-[gftR]|--(grep|fgrep|reporters?|exclude|ignore|test\w*Patterns?)")


@dataclass(frozen=True)
class Call:
    """One start of a test runner."""

    runner: str
    folder: str | None  # None if the package manager chooses it
    program: str = ""  # what starts Node's own runner, such as tsx
    arguments: Sequence[str] = ()
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def options(self) -> list[str]:
        with_value, flags = _KEPT[self.runner]
        kept = []
        for word, following in zip(self.arguments, [*self.arguments[1:], ""], strict=False):
            if re.fullmatch(with_value, word.partition("=")[0]):
                kept += [word] if "=" in word else [word, following]
            elif word and re.fullmatch(flags, word):
                kept.append(word)
        return kept

    @property
    def targets(self) -> list[str]:
        """The files, folders and patterns that it is to run."""
        takes_value = re.compile(f"{_KEPT[self.runner][0]}|{_WITH_VALUE.pattern}").fullmatch
        pairs = zip(["", *self.arguments], self.arguments, strict=False)
        words = (word for before, word in pairs if word[:1] != "-" and not takes_value(before))
        return [word for word in words if word not in ("run", "")]

    def names(self, path: str) -> bool:
        return any(join(self.folder or ".", target) == path for target in self.targets)

    @property
    def has_filter(self) -> bool:
        by_name = self.runner != "mocha" and "-t" in self.arguments
        return by_name or any(map(_FILTERS.fullmatch, self.arguments))


def scripts_in(files: Files, folder: str) -> dict[str, str]:
    scripts = table(files.document(join(folder, "package.json")), "scripts")
    return {name: text for name, text in scripts.items() if isinstance(text, str)}


def without_corepack(words: Sequence[str]) -> Sequence[str]:
    return words[1:] if words[0] == "corepack" and words[1:] else words


def script_named(words: Sequence[str]) -> str | None:
    """Returns the word that would name a script, if this is a package manager's command."""
    words = without_corepack(words)
    names = [word for word in words[1:] if word[:1] != "-" and word not in ("run", "run-script")]
    return names[0] if words[0] in _MANAGERS and names and names[0] not in _INSTALLS else None


def _direct_call(command: Command, folder: str | None) -> Call | None:
    words = command.words
    for n, word in enumerate(words):
        name = posixpath.basename(word)
        is_node = name in ("node", "tsx") and "--test" in words[n:]
        if is_node or (program := _PROGRAM.fullmatch(name)):
            assigned = (one.split("=", 1) for one in words[:n] if re.match(r"[A-Z_]+=", one))
            variables = command.variables | dict(assigned)
            if is_node:
                return Call("node", folder, name, words[n + 1 :], variables)
            if flags := [one for one in words[:n] if re.match("--(experimental|max.old)", one)]:
                variables["NODE_OPTIONS"] = " ".join([variables.get("NODE_OPTIONS", ""), *flags])
            assert program
            return Call(program[1], folder, "", words[n + 1 :], variables)
        if word in _INSTALLS or word in ("-t", "-e") or script_named(words) == word != "exec":
            return None
    return None


def calls_in(command: Command, files: Files, depth: int = 0) -> Iterator[Call]:
    """Yields the runners that a command starts, also through the scripts of package.json."""
    words = without_corepack(command.words)
    if words[0] in _NOT_A_RUN or depth > _DEEPEST_SCRIPT or "--version" in words:
        return
    is_elsewhere = words[0] in _MANAGERS and any(map(_CHOOSES_PACKAGE.fullmatch, words))
    name, scripts = script_named(words), scripts_in(files, command.folder)
    if name in scripts and not is_elsewhere:
        more = [word for word in words[words.index(name) + 1 :] if word != "--"]
        for inner in Shell(command.folder, command.variables).commands(
            f"{scripts[name]} {shlex.join(more)}"
        ):
            yield from calls_in(inner, files, depth + 1)
        return
    starts = (n for n, word in enumerate(words) if _PROGRAM.fullmatch(word))
    start = next(starts, 0) if name else 0  # as in `yarn jest` and `pnpm exec vitest`
    folder = None if is_elsewhere else command.folder
    if call := _direct_call(replace(command, words=tuple(words[start:])), folder):
        yield call


def hinted_calls(hints: Hints, files: Files) -> list[Call]:
    return [call for command in hints.tests for call in calls_in(command, files)]


def _of_package(files: Files, folder: str) -> Iterator[Call]:
    """Yields the calls of the package's scripts, the likeliest first."""
    names = sorted(scripts_in(files, folder), key=lambda n: (n != "test", "unit" not in n, len(n)))
    for name in (name for name in names if re.search("test|jest|mocha|spec", name)):
        yield from calls_in(Command(("npm", "run", name), folder, {}), files)
    for runner in ("vitest", "jest"):
        configs = (f"{runner}.config.{end}" for end in ("js", "cjs", "mjs", "ts", "mts", "json"))
        if any(join(folder, name) in files for name in configs):
            yield Call(runner, folder)


def _by_dependency(files: Files, path: str, packages: Sequence[str]) -> Iterator[Call]:
    for groups in _IMPORTED.findall(files.text(path)):
        yield Call("".join(groups), packages[0])
    for folder in packages:
        manifest = files.document(join(folder, "package.json"))
        named = {*table(manifest, "devDependencies"), *table(manifest, "dependencies")}
        yield from (Call(name, folder) for name in _KEPT if name in named - {"node"})


def call_for(files: Files, path: str, hinted: Sequence[Call], runner: str | None) -> Call | None:
    """Returns how to start the tests of a file: as the task does, or else as its package does."""
    packages = files.folders_with(path, "package.json") or ["."]
    own = [call if call.folder else replace(call, folder=packages[0]) for call in hinted]
    # Files that share a process can disturb each other, so each stays with the call that names it.
    own.sort(key=lambda call: (-len(call.folder or ""), not call.names(path)))
    scripted = (call for folder in packages for call in _of_package(files, folder))
    calls = [*own, *scripted, *_by_dependency(files, path, packages)]
    if not (runner or own) and (imported := _IMPORTED.search(files.text(path))):
        runner = "".join(imported.groups(""))
    fitting = (call for call in calls if runner in (None, call.runner))
    found = next((call for call in fitting if is_under(path, call.folder or ".")), None)
    return found or (Call(runner, packages[0]) if runner in _KEPT else None)
