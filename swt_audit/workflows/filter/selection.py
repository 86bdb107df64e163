"""Selects, of the repository's tests, those that run the code which a fix changes."""

import re
from collections.abc import Iterator, Sequence

from swt_audit.auditing.mutation.reaching import with_idle_calls
from swt_audit.engine.environments.own_tests import OwnRuns
from swt_audit.engine.fork_server import NO_MUTANT, Edit, ForkServer, MutantBatch, WorkLimits
from swt_audit.grading.outcome import Outcome, passed_ids
from swt_audit.languages.base import Feature
from swt_audit.source.changes import File
from swt_audit.source.patches.edits import EditedFile, EditedTree
from swt_audit.source.python_source import Function, Source
from swt_audit.workflows.filter.equivalence import DOCUMENT

_FEWEST_FIXES = 3  # with fewer, the survey costs more than it saves
_FEWEST_TESTS = 20
_ALWAYS_RUN = 3  # they show a fix that breaks on import
# Python makes some four million calls a second.
_CALLS_A_SURVEY = 64_000_000
_CALLS_A_TEST = 1 << 23
_CALLS_A_FIX = 16_000_000
_IMPORT = re.compile(rb"\s*((from \S+ )?import |#|$)")


def _changed_functions(file: EditedFile, old: Source) -> Iterator[Function]:
    """Yields the old functions that are edited, or whose class or module is outside functions."""
    undone = EditedFile(file.path, File(file.after), File(file.before))
    known = dict(old.definitions)
    for edit in (*file.edits, *undone.edits):
        owner = edit.owner
        while owner not in known and "." in owner:
            owner = owner.rpartition(".")[0]
        if owner or not all(map(_IMPORT.match, edit.old + edit.new)):
            for name, node in old.definitions:
                if isinstance(node, Function) and (not owner or f"{name}.".startswith(f"{owner}.")):
                    yield node


def _marked(fix: EditedTree) -> Edit:
    """Returns a harmless mutant of the code that a fix changes, or none if it changes data too."""
    marked = {}
    for file in fix.files.values():
        if file.old_source:
            functions = dict.fromkeys(_changed_functions(file, file.old_source))
            marked[file.path] = File(with_idle_calls(file.old_source, functions))
        elif not (file.is_new or DOCUMENT.fullmatch(file.path)):
            return NO_MUTANT
    return marked


def selected_tests(own: OwnRuns, fixes: Sequence[EditedTree]) -> list[Sequence[str]]:
    """Returns the tests to run with each fix. No tests means all."""
    prepared, before = own.prepared, own.after().outcome
    tests = passed_ids(before)
    is_worth_it = len(fixes) >= _FEWEST_FIXES and len(tests) >= _FEWEST_TESTS
    if own.stand_ins or before.stopped or not (is_worth_it and prepared.has(Feature.FORKS)):
        return [()] * len(fixes)
    names = sorted({name.strip("_").lower() for fix in fixes for _, name in fix.functions})
    work = WorkLimits(_CALLS_A_SURVEY, _CALLS_A_TEST, _CALLS_A_FIX, names)
    batch = MutantBatch(own.trial(own.files()), tests, (), len(tests), work, only_lists=True)
    server = ForkServer(prepared.session.executor, prepared.session.store, prepared.backend)
    surveyed, *answers = server.run(batch, [NO_MUTANT, *map(_marked, fixes)])
    quick = surveyed.notes if isinstance(surveyed, Outcome) else ()
    first = [test for test in tests if test in quick][:_ALWAYS_RUN]
    # Code that also runs before the tests do may affect any of them.
    return [
        sorted({*one.notes, *first}) if isinstance(one, Outcome) and one.finished else quick
        for one in answers
    ]
