"""Reads how a task's own scripts build it and start its tests."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from swt_audit.benchmarks.cells import as_lines
from swt_audit.benchmarks.recipe import Recipe, portable
from swt_audit.benchmarks.scripts import Command, Shell, added_scripts, instructions
from swt_audit.benchmarks.task import Task
from swt_audit.languages.common.files import Files
from swt_audit.languages.environment import DEFAULT_WORKDIR, can_hold_tree

# These place the tools' caches and registries, or report to the image's own programs.
_TOOL_VARIABLE = re.compile(
    r"(?i)GO(?!WORK|EXPERIMENT|DEBUG)[A-Z0-9]+|(CARGO|RUSTUP|NPM|PNPM|YARN|COREPACK|BUN|NVM)_\w+"
    r"|NODE_(PATH|ENV|VERSION)|PYTHONPATH"
)


@dataclass(frozen=True)
class Hints:
    """The commands' folders are relative to the tree."""

    workdir: str
    images: Sequence[str]  # that its Dockerfile starts from
    builds: Sequence[Command]  # of its Dockerfile, or its `install_config`
    tests: Sequence[Command]  # of its test scripts
    scripts: str  # the text of those


def _in_tree(commands: Iterable[Command], workdir: str, files: Files) -> Iterator[Command]:
    for command in commands:
        parts = posixpath.relpath(command.folder, workdir).split("/")
        # Every branch of a script is read, so the same `cd` may have been followed twice.
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        folder = next((one for one in endings if one in files.folders), ".")
        kept = portable(command.variables).items()
        variables = {name: value for name, value in kept if not _TOOL_VARIABLE.fullmatch(name)}
        yield replace(command, folder=folder, variables=variables)


def commands_of(script: str, workdir: str, files: Files) -> list[Command]:
    """Returns a script's commands in order, with their folders relative to the tree."""
    return list(_in_tree(Shell(workdir).commands(script), workdir, files))


def read_hints(task: Task, files: Files) -> Hints:
    recipe = Recipe.of(task.install_config) or Recipe()
    workdir = (task.workdir or recipe.workdir or DEFAULT_WORKDIR).rstrip("/") or "/"
    dockerfile = Path(task.dockerfile).read_text(errors="replace") if task.dockerfile else ""
    steps, image = list(instructions(dockerfile)), Shell(workdir)
    builds = [command for step in steps for command in image.follow(*step)]
    builds += Shell(workdir).commands(
        "\n".join(as_lines((task.install_config or {}).get("install")))
    )
    given = [(task.eval_script or "").replace(task.test_patch.strip(), ""), task.test_command or ""]
    scripts = [*given, *task.verifier_scripts, *added_scripts(task.test_patch)]
    tests = [one for text in scripts for one in Shell(workdir, image.exported).commands(text)]
    return Hints(
        workdir=workdir if can_hold_tree(workdir) else DEFAULT_WORKDIR,
        images=[rest for keyword, rest in steps if keyword == "FROM"],
        builds=list(_in_tree(builds, workdir, files)),
        tests=list(_in_tree(tests, workdir, files)),
        scripts="\n".join(scripts),
    )


def calls(commands: Iterable[Command], *start: str) -> list[Command]:
    """Returns the commands that run `start`, even behind `timeout 60`, with only its arguments."""
    return [
        replace(command, words=command.words[n + len(start) :])
        for command in commands
        if command.words[0] not in ("echo", "printf", "log")
        for n in range(len(command.words))
        if command.words[n : n + len(start)] == start
    ]


def values_of(words: Sequence[str], *options: str) -> list[str]:
    """Returns the values of an option, written as `-name value` or `-name=value`."""
    pairs = zip(words, [*words[1:], ""], strict=False)
    return [
        word.partition("=")[2] if "=" in word else following
        for word, following in pairs
        if word.partition("=")[0] in options
    ]
