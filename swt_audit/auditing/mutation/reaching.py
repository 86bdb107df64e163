"""Finds the tests that run some functions."""

from collections.abc import Iterable, Iterator, Sequence

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.mutation.runner import MutantRunner
from swt_audit.engine.fork_server import MutantBatch
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.outcome import Outcome
from swt_audit.source.changes import Changes, File
from swt_audit.source.python_source import Function, Source, is_docstring, lines_of

_MOST_FUNCTIONS = 6


def with_idle_calls(source: Source, functions: Iterable[Function]) -> bytes:
    """Returns the source with a call that does nothing at the start of each function."""
    insertions = []
    for function in functions:
        for first in [node for node in function.body if not is_docstring(node)][:1]:
            if (line := lines_of(first).start) > function.lineno:
                start = source.start_of(line)
                indent = source.content[start : start + first.col_offset].decode(errors="replace")
                insertions.append(((start, start), f"{indent}().count(0)\n"))
    return source.replaced(insertions)


def _touched(gold: GoldRuns, functions: Sequence[tuple[str, str]]) -> Iterator[Changes]:
    """Yields a harmless mutant of each function of gold's tree."""
    prepared = gold.prepared
    for path, dotted in functions:
        file = prepared.fix.get(path, prepared.tree.file(path))
        source = Source.of(file.content) if file else None
        function = dict(source.definitions).get(dotted) if source else None
        if file and source and isinstance(function, Function):
            content = with_idle_calls(source, [function])
            if content != file.content:
                yield {path: File(content, file.kind)}


def touching(
    context: CheckContext, gold: GoldRuns, functions: Sequence[tuple[str, str]]
) -> list[Changes]:
    """Returns the harmless mutants that `tests_reaching` runs."""
    return list(_touched(gold, functions))[: _MOST_FUNCTIONS * context.effort]


def tests_reaching(
    context: CheckContext,
    gold: GoldRuns,
    functions: Sequence[tuple[str, str]],
    batch: MutantBatch | None = None,
) -> list[str]:
    """Returns the ids of such tests in the batch. Functions are (path, name).

    Without a batch, they are graded tests, the nearest to a fail-to-pass test first.
    """
    # The fork server runs only the tests that reach a mutant, and lists those that pass.
    runner, mutants = MutantRunner(gold), touching(context, gold, functions)
    answers = runner.against(batch or runner.likeliest(context), mutants)
    return list(dict.fromkeys(t for one in answers if isinstance(one, Outcome) for t in one.notes))
