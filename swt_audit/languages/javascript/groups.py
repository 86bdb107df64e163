"""Tries several mutants in one process of Jest or Vitest, which take seconds to start.

Both load each test file's modules afresh. So each mutant gets a stand-in for the file, which
switches it on and then loads the real one, whose compiled code the runner has kept.
"""

import json
import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from more_itertools import chunked

from swt_audit.languages.common.dialect import MUTANT_VARIABLE, Dialect
from swt_audit.languages.common.files import Files
from swt_audit.languages.common.language import TestRun
from swt_audit.languages.common.reports import TestCommand
from swt_audit.languages.common.schema_run import PROGRESS_FILE, STAND_IN, Group, SchemaRun
from swt_audit.languages.javascript.runner import test_commands
from swt_audit.source.changes import File

_MUTANTS = 25  # in a group
_MOST_FILES = 8
_NO_MUTANTS = (-2, -3)  # two, to show whether copies disturb each other


def _copy_of(path: str, number: int) -> str:
    return posixpath.join(
        posixpath.dirname(path), STAND_IN.format(number) + posixpath.basename(path)
    )


def _snapshots_of(path: str) -> str:
    return posixpath.join(
        posixpath.dirname(path), "__snapshots__", f"{posixpath.basename(path)}.snap"
    )


def _stand_in(path: str, text: str, number: int, *, is_module: bool) -> bytes:
    # The comments at a file's start may choose the environment of its tests.
    heading = re.match(r"(\s*(/\*(?s:.*?)\*/|//.*))*", text)
    assert heading
    original = json.dumps(f"./{posixpath.basename(path)}")
    load = f"await import({original})\nexport {{}}" if is_module else f"require({original})"
    files = "(await import('fs'))" if is_module else "require('fs')"
    note = f"{files}.appendFileSync('{PROGRESS_FILE}', '{number}\\n');"
    return f"{heading[0]}\nprocess.env.{MUTANT_VARIABLE} = '{number}';\n{note}\n{load}\n".encode()


def _loads_modules(command: TestCommand) -> bool:
    options = command.variables.get("NODE_OPTIONS", "")
    return command.argv[0] == "vitest" or "experimental-vm-modules" in options


def _quiet(command: TestCommand) -> TestCommand:
    """Saves Jest the time to map each failure's stack to its source, which nobody reads here."""
    program, *others = command.argv
    options = ["--noStackTrace", "--silent"] if program == "jest" else []
    return replace(command, argv=[program, *options, *others])


def in_groups(dialect: Dialect, run: TestRun, plain: SchemaRun) -> SchemaRun:
    """Returns the run with its mutants in groups, if its runner allows that."""
    paths = [path for path in run.trial.files if path in run.files]
    is_suited = all(one.argv[0] in ("jest", "vitest") for one in plain.repeated)
    if not (is_suited and plain.mutants[2:] and len(paths) <= _MOST_FILES):
        return plain
    changes, is_module = dict(run.trial.changes), any(map(_loads_modules, plain.repeated))
    for path in paths:
        for number in (*_NO_MUTANTS, *plain.mutants):
            code = _stand_in(path, run.files.text(path), number, is_module=is_module)
            changes[_copy_of(path, number)] = File(dialect.unchecked(path, code))
            if (saved := _snapshots_of(path)) in run.files:
                changes[_snapshots_of(_copy_of(path, number))] = File(
                    run.files.text(saved).encode()
                )
    trial, files = replace(run.trial, changes=changes), Files(run.trial.tree, changes)

    def group(mutants: Sequence[int]) -> Group:
        copies = {_copy_of(path, n): (n, path) for n in mutants for path in paths}
        own = replace(run, trial=replace(trial, files=list(copies)), files=files)
        # The copies may use the same ports and files.
        return Group(mutants, list(map(_quiet, test_commands(own, is_serial=True))), copies)

    return replace(
        plain,
        trial=trial,
        groups=[group(_NO_MUTANTS), *map(group, chunked(plain.mutants, _MUTANTS))],
    )
