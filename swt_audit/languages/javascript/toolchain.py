"""Guesses the environment of a JavaScript project: its Node.js, package manager and builds."""

import re
from collections.abc import Iterator, Sequence
from datetime import date

from swt_audit.benchmarks.scripts import Command
from swt_audit.core.errors import Status, TaskError
from swt_audit.grading.listed_tests import Difference
from swt_audit.languages.common.files import in_folder, join, table
from swt_audit.languages.common.toolchain import CommandToolchain, Version, version_in
from swt_audit.languages.environment import Environment
from swt_audit.languages.javascript.calls import (
    calls_in,
    hinted_calls,
    script_named,
    scripts_in,
    without_corepack,
)
from swt_audit.languages.javascript.installer import LOCK_FILES

_ROOTS = ("package.json", "pnpm-workspace.yaml")  # a workspace of pnpm needs only the second
_OLDEST_NODE = 10
_PNPM_BY_LOCK: dict[Version, int] = {(5, 3): 6, (5, 4): 7, (6, 0): 8, (6, 1): 8}
_YARN_BY_LOCK = {4: "2", 5: "3", 6: "3"}
# The oldest Node.js that each of these runs on.
_NODE_NEEDED = {"pnpm@7": 14, "pnpm@8": 16, "pnpm@9": 18, "pnpm@10": 18, "pnpm@11": 22}
_NODE_NEEDED |= {"yarn@3": 12, "yarn@4": 18}
_NODE_TEST = 20  # the first whose own runner tells a reporter each test's file
_CHECKS_STYLE = re.compile(
    r"lint\b|^(format|prettier|biome|test)\b(?!.*build)|^--(noEmit|version)$"
)
_UNBUILT = re.compile(
    r"Failed to resolve entry for package|Cannot find module.*\b(dist|lib|build)\b"
    r"|Could not locate module|Failed to (load url|resolve import).*\b(dist|lib|build)\b"
)


def _node_on(day: date) -> int:
    """Returns the long-term release of that day. One began each October, from 4 in 2015."""
    return 2 * (day.year - 2013 - (day.month < 11))


class JavaScriptToolchain(CommandToolchain):
    program = "nodejs"
    manifest_names = re.compile(r"package(-lock)?\.json|yarn\.lock|bun\.lock|pnpm-\w+\.yaml")

    @property
    def _subject(self) -> str:
        return [*self._tested, "package.json"][0]

    @property
    def folder(self) -> str:
        """The folder of the lock file, or else of the outermost package."""
        packages = self._files.folders_with(self._subject, *_ROOTS)
        locked = self._files.folders_with(self._subject, *LOCK_FILES)
        return next((one for one in locked if one in packages), packages[-1] if packages else ".")

    def _installer(self) -> str:
        files, folder = self._files, self.folder
        named = str(files.document(join(folder, "package.json")).get("packageManager"))
        if found := re.match(r"(pnpm|yarn)@\d+\.\d+\.\d+|npm|bun", named):
            return found[0]
        file = next((name for name in LOCK_FILES if join(folder, name) in files), "")
        text, name = files.text(join(folder, file)), LOCK_FILES.get(file, "npm")
        if name == "pnpm" or (not file and join(folder, "pnpm-workspace.yaml") in files):
            recent = 10 if self._project.tree.date.year > 2024 else 9  # both write version 9
            return f"pnpm@{_PNPM_BY_LOCK.get(version_in(text), recent)}"
        if name == "yarn":
            berry = re.search(r"__metadata:\s+version: (\d+)", text)
            return f"yarn@{_YARN_BY_LOCK.get(int(berry[1]), '4') if berry else '1'}"
        return name

    def _node(self, installer: str) -> tuple[int, Version]:
        """Returns the major version to use, and the least version that the project allows."""
        files, folder = self._files, self.folder
        manifest = files.document(join(folder, "package.json"))
        asked = re.findall(r"\bnode:(\d+)", " ".join(self._hints.images))
        asked += [files.text(join(folder, name)) for name in (".nvmrc", ".node-version")]
        asked += re.findall(r"(?m)^node(?:js)? (.*)", files.text(".tool-versions"))
        versions = map(version_in, [*asked, table(manifest, "volta").get("node")])
        major = next(filter(None, versions), (_node_on(self._project.tree.date),))[0]
        least = max(
            version_in(table(manifest, "engines").get("node")),
            (_NODE_NEEDED.get(installer.partition(".")[0], _OLDEST_NODE),),
            (_NODE_TEST if self._project.runner.name == "node" else 0,),
        )
        return max(major, least[0]), least

    def _builds(self, commands: Sequence[Command]) -> tuple[str, ...]:
        """Returns the commands that run a package's script or program, other than its tests."""
        found = []
        for command in commands:
            words, name = without_corepack(command.words), script_named(command.words)
            scripts = scripts_in(self._files, command.folder)
            is_own = name in scripts and not _CHECKS_STYLE.search(name or "")
            is_program = words[0] == "npx" and not any(map(_CHECKS_STYLE.search, words))
            if (is_own or is_program) and not any(calls_in(command, self._files)):
                found.append(in_folder(command.folder, words))
        return tuple(dict.fromkeys(found))

    def _first_guess(self, environment: Environment) -> Environment:
        if not any(join(self.folder, name) in self._files for name in _ROOTS):
            raise TaskError(Status.UNSUPPORTED, "its JavaScript has no package.json")
        installer = self._installer()
        major, least = self._node(installer)
        node = self._pinned(map(str, range(major, major + 5)), least)
        # A script that is run whole makes its own builds, and its runner would pass for one.
        scripted = () if environment.runner == "own" else self._hints.tests
        return environment.but(
            installer=installer,
            conda=(node, "bun") if installer == "bun" else (node,),
            setup=self._builds(self._hints.builds),
            before_tests=self._builds(scripted),
            only_listed=any(call.has_filter for call in hinted_calls(self._hints, self._files)),
        )

    def _with_build(self, environment: Environment) -> Environment | None:
        """Adds the project's own build, for tests that import what it writes."""
        manager = (environment.installer or "npm").partition("@")[0]
        for folder in self._files.folders_with(self._subject, "package.json")[::-1]:
            scripts = scripts_in(self._files, folder)
            for name in (n for n in ("pretest", "build", "compile", "prepare") if n in scripts):
                command = in_folder(folder, [manager, "run", name])
                is_new = not environment.before_tests
                return environment.but(before_tests=(command,)) if is_new else None
        return None

    def supply(self, environment: Environment, messages: list[str]) -> Environment | None:
        is_unbuilt = any(map(_UNBUILT.search, messages))
        supplied = super().supply(environment, messages)
        return supplied or (self._with_build(environment) if is_unbuilt else None)

    def alternatives(
        self, start: Environment, differences: Sequence[Difference] | None, *, tests_run: bool
    ) -> Iterator[Environment]:
        if differences is not None:
            # What a build writes may be out of date once the patch is applied.
            if start.setup:
                yield start.but(before_tests=(*start.setup, *start.before_tests))
            if built := self._with_build(start):
                yield built
        elif start.installer != "npm":
            yield start.but(installer="npm")
        major = self._node(start.installer or "")[0]
        for other in (major + 2, major + 4, major - 2) if tests_run else (major + 2,):
            yield self._with_program(start, self._pinned([str(other)]))
        if not any(join(self.folder, name) in self._files for name in LOCK_FILES):
            yield self._with_program(start.but(as_of=None), self._pinned(()))
