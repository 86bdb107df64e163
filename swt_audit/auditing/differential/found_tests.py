"""Finds the source of tests, given the ids that their runner reports."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from swt_audit.auditing.context import CheckContext
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.listed_tests import real_tests
from swt_audit.languages.base import Feature
from swt_audit.source.python_source import Function, Source

_MOST_REPRODUCING = 6


@dataclass(frozen=True)
class FoundTest:
    path: str
    source: Source
    function: Function
    owner: ast.ClassDef | None
    runs_in: str  # another file than `path` if the test is inherited


def reproducing(gold: GoldRuns) -> list[str]:
    """Returns the runner's ids of the fail-to-pass tests."""
    listed = real_tests(gold.graded_task().fail_to_pass)
    return [report.id for test in listed for report in gold.after().reports(test)]


def _is_module_of(path: str, parts: Sequence[str]) -> bool:
    """Whether a test's id, split at its dots, names this file."""
    return PurePosixPath(path).stem in (PurePosixPath(part).name for part in parts)


def find_tests(
    context: CheckContext, ids: Sequence[str], files: Sequence[str] = ()
) -> list[FoundTest]:
    """Finds the tests' definitions in these files, or else in the graded ones.

    It finds none if the task's verifier would not run copies of them.
    """
    prepared, sources = context.prepared, {}
    for path in (files or prepared.graded_files) if prepared.has(Feature.PROBES) else ():
        edited, file = context.tests.files.get(path), prepared.tree.file(path)
        sources[path] = edited.source if edited else file and Source.of(file.content)
    found: dict[tuple[str, str], FoundTest] = {}
    for test in ids:
        parts = test.split("[")[0].replace("::", ".").split(".")
        candidates = [
            (dotted.split(".")[0] in parts, _is_module_of(path, parts), path, dotted, node)
            for path, source in sources.items()
            for dotted, node in (source.definitions if source else ())
            if isinstance(node, Function) and node.name == parts[-1] and dotted.count(".") < 2
        ]
        if candidates:  # its class may have inherited it
            *_, path, dotted, node = max(candidates, key=lambda one: one[:2])
            source = sources[path]
            assert source
            owner = dict(source.definitions).get(dotted.rpartition(".")[0])
            if owner is None or isinstance(owner, ast.ClassDef):
                named = [one for one in (path, *sources) if _is_module_of(one, parts)]
                found.setdefault(
                    (path, dotted), FoundTest(path, source, node, owner, [*named, path][0])
                )
    return list(found.values())


def with_reproducing(context: CheckContext, gold: GoldRuns, ids: Sequence[str]) -> list[FoundTest]:
    """Finds some of the fail-to-pass tests, and then these graded tests."""
    return find_tests(context, [*reproducing(gold)[:_MOST_REPRODUCING], *ids])
