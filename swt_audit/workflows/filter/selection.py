"""Selects, of the repository's tests, those that run the code which a fix changes."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import filterfalse

from more_itertools import unique_everseen

from swt_audit.auditing.mutation.reaching import with_idle_calls
from swt_audit.engine.environments.own_tests import OwnRuns
from swt_audit.engine.fork_server import NO_MUTANT, Edit, ForkServer, MutantBatch, WorkLimits
from swt_audit.grading.outcome import Outcome, passed_ids
from swt_audit.languages.base import Feature
from swt_audit.source.changes import File
from swt_audit.source.patches.edits import EditedFile
from swt_audit.source.python_source import Function, Source
from swt_audit.workflows.filter.equivalence import DOCUMENT
from swt_audit.workflows.filter.patches import FixPatch

_FEWEST_FIXES = 3  # with fewer, the survey costs more than it saves
_FEWEST_TESTS = 20
# Python makes some four million calls a second.
_CALLS_A_SURVEY = 64_000_000
_CALLS_A_TEST = 1 << 23
_CALLS_A_FIX = 16_000_000
_IMPORT = re.compile(rb"\s*((from \S+ )?import |#|$)")
_AFTER_THE_FILE = re.compile(r"::.*|(\.\w+){2}$")  # in a test's id


def _owners(file: EditedFile, old: Source) -> Iterator[str]:
    """Yields the old functions and classes that are edited, and "" for the module itself."""
    undone = EditedFile(file.path, File(file.after), File(file.before))
    known = dict(old.definitions)
    for edit in (*file.edits, *(one for one in undone.edits if one.new)):
        owner = edit.owner
        while owner not in known and "." in owner:
            owner = owner.rpartition(".")[0]
        adds_imports = edit in file.edits and not edit.old and all(map(_IMPORT.match, edit.new))
        if owner in known or (edit.is_code and not (owner or adds_imports)):
            yield owner


def _marked_file(file: EditedFile, old: Source) -> File | None:
    """Returns a harmless mutant of the edited functions, or None if others may notice the edit."""
    marked: dict[Function, None] = {}
    for owner in set(_owners(file, old)):
        inside = (node for name, node in old.definitions if f"{name}.".startswith(f"{owner}."))
        functions = [node for node in inside if isinstance(node, Function)]
        if with_idle_calls(old, functions) == old.content:
            return None
        marked |= dict.fromkeys(functions)
    return File(with_idle_calls(old, marked))


def _marked(fix: FixPatch) -> Edit:
    """Returns a harmless mutant of the code that a fix changes, or none if any test may notice."""
    marked = {}
    for path in filterfalse(DOCUMENT.fullmatch, fix.changes):
        file = fix.edits.files.get(path)
        if not (file and file.old_source and (mutant := _marked_file(file, file.old_source))):
            return NO_MUTANT
        if not file.is_new:
            marked[path] = mutant
    return marked


def selected_tests(own: OwnRuns, fixes: Sequence[FixPatch]) -> list[Sequence[str]]:
    """Returns the tests to run with each fix. No tests means all."""
    prepared, before = own.prepared, own.after().outcome
    tests = passed_ids(before)
    is_worth_it = len(fixes) >= _FEWEST_FIXES and len(tests) >= _FEWEST_TESTS
    if own.stand_ins or before.stopped or not (is_worth_it and prepared.has(Feature.FORKS)):
        return [()] * len(fixes)
    names = sorted({name.strip("_").lower() for fix in fixes for _, name in fix.edits.functions})
    work = WorkLimits(_CALLS_A_SURVEY, _CALLS_A_TEST, _CALLS_A_FIX, names)
    batch = MutantBatch(own.trial(own.files()), tests, (), len(tests), work, only_lists=True)
    server = ForkServer(prepared.session.executor, prepared.session.store, prepared.backend)
    surveyed, *answers = server.run(batch, [NO_MUTANT, *map(_marked, fixes)])
    if not isinstance(surveyed, Outcome):
        return [()] * len(fixes)
    # One test of each file shows whether that file still imports.
    first = list(unique_everseen(tests, key=partial(_AFTER_THE_FILE.sub, "")))
    # Code that also runs before the tests do may affect any of them.
    reaching = (one if isinstance(one, Outcome) and one.finished else surveyed for one in answers)
    return [sorted({*one.notes, *first}) for one in reaching]
