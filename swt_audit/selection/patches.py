"""An issue's candidates, applied to its tree and reduced to what matters."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from swt_audit.backends.choice import Site
from swt_audit.benchmarks.task import Prediction
from swt_audit.evaluation import set_aside
from swt_audit.evaluation.generated_tests import files_to_run
from swt_audit.evaluation.workbench import Services, Workbench
from swt_audit.grading.tampering import reach_into_harness
from swt_audit.patches.edits import EditedTree
from swt_audit.patches.headers import mentioned_paths
from swt_audit.patches.refusal import PatchRefused
from swt_audit.patches.source import Function, Source, is_python, parse
from swt_audit.repositories.changes import Changes, without
from swt_audit.repositories.trees import Tree
from swt_audit.selection.equivalence import essence, scratch_files


class BlindBench(Workbench):
    """Of a blank task. The candidates show which of a tree's projects it is about."""

    def __init__(self, site: Site, services: Services, fixes: Sequence[Prediction]) -> None:
        super().__init__(site, services)
        self._fixes = fixes

    @property
    def fixed_paths(self) -> Iterable[str]:
        return sorted({path for fix in self._fixes for path in mentioned_paths(fix.patch)})


@dataclass(frozen=True)
class TestPatch:
    __test__ = False

    changes: Changes
    files: Sequence[str]
    edited: frozenset[str]  # the names of the functions that it adds or changes


@dataclass(frozen=True)
class FixPatch:
    changes: Changes
    edits: EditedTree
    behaviour: str  # fixes that share it share their runs
    essence: str


def _applied(bench: Workbench, prediction: Prediction) -> Changes:
    if prediction.fault or not prediction.patch.strip():
        raise PatchRefused(prediction.fault or "the patch is empty")
    try:
        changes = bench.patcher.carefully(prediction.patch).changes
    except PatchRefused as refusal:
        raise PatchRefused(f"the patch does not apply: {refusal}") from refusal
    if all(file == bench.tree.file(path) for path, file in changes.items()):
        raise PatchRefused("the patch changes nothing; does the commit hold it already?")
    return changes


def _functions(source: Source | None) -> set[tuple[str, str]]:
    definitions = source.definitions if source else ()
    return {(node.name, ast.dump(node)) for _, node in definitions if isinstance(node, Function)}


def _test_patch(bench: Workbench, prediction: Prediction) -> TestPatch:
    changes = _applied(bench, prediction)
    changes = without(changes, set_aside.from_tests(bench, changes))
    if not (files := files_to_run(bench, changes)):
        script = bench.services.settings.script
        wanted = script or "test file (a reproduction script needs --script)"
        raise PatchRefused(f"it adds or changes no {wanted}")
    edited = EditedTree(bench.tree, changes).files.values()
    new = (_functions(file.source) - _functions(file.old_source) for file in edited)
    return TestPatch(changes, files, frozenset(name for pairs in new for name, _ in pairs))


def test_patches(
    bench: Workbench, tests: Sequence[Prediction]
) -> tuple[list[TestPatch], list[str]]:
    """The distinct ones, in an order of their own; and why any other was left out."""
    distinct, warnings = {}, []
    for prediction in tests:
        try:
            patch = _test_patch(bench, prediction)
        except PatchRefused as refusal:
            warnings.append(f"left out the tests of {prediction.model}: {refusal}")
        else:
            distinct[essence(bench.tree, patch.changes, keeps_prose=True)] = patch
    return [distinct[key] for key in sorted(distinct)], warnings


def _spoiled(tree: Tree, changes: Changes) -> Iterator[str]:
    """The files that were Python, and no longer are."""
    for path, file in changes.items():
        old = tree.read(path) if path.endswith(".py") else None
        if file and old and not is_python(file.content) and parse(old):
            yield path


def fix_patch(
    bench: Workbench, prediction: Prediction, tests: Sequence[TestPatch]
) -> FixPatch | str:
    """Or why it cannot be right."""
    try:
        changes = _applied(bench, prediction)
    except PatchRefused as refusal:
        return str(refusal)
    tree = bench.tree
    changes = without(changes, set_aside.from_fix(bench, changes))
    changes = without(changes, scratch_files(tree, changes, (one.changes for one in tests)))
    if trick := reach_into_harness(changes, lambda path: [tree.file(path)]):
        return trick
    if not (behaviour := essence(tree, changes, keeps_prose=True)):
        return "it changes only tests, their settings, scripts, comments or layout"
    if path := min(_spoiled(tree, changes), default=None):
        return f"it leaves {path} with a syntax error"
    vote = essence(tree, changes, keeps_prose=False) or behaviour
    return FixPatch(changes, EditedTree(tree, changes), behaviour, vote)
