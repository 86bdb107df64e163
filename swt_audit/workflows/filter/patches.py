"""Applies candidate fixes and generated tests, and drops the changes that should not count."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from swt_audit.benchmarks.task import Prediction
from swt_audit.engine.evaluation import set_aside
from swt_audit.engine.evaluation.generated_tests import files_to_run
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.engine.session import Session
from swt_audit.languages.backends.choice import Site
from swt_audit.languages.python.tampering import harness_reference
from swt_audit.source.changes import Changes, without
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.patches.headers import mentioned_paths
from swt_audit.source.patches.refusal import PatchRefused
from swt_audit.source.python_source import Function, Source, is_python
from swt_audit.source.syntax import parse
from swt_audit.workflows.filter.equivalence import equivalence_digest, scratch_files


class PreparedIssue(PreparedTask):
    """A task with no gold patch. The candidate fixes show which of its projects is meant."""

    def __init__(self, site: Site, session: Session, fixes: Sequence[Prediction]) -> None:
        super().__init__(site, session)
        self.fixed_paths = sorted({path for fix in fixes for path in mentioned_paths(fix.patch)})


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
    behaviour: str  # a digest; fixes that share it share their runs
    essence: str  # the same without docstrings and documents; fixes that share it vote together


@dataclass(frozen=True)
class UnusableFix:
    """A fix that cannot be right, whatever the tests say."""

    reason: str


def _applied(prepared: PreparedTask, prediction: Prediction) -> Changes:
    if prediction.fault or not prediction.patch.strip():
        raise PatchRefused(prediction.fault or "the patch is empty")
    try:
        changes = prepared.patcher.apply_with_repairs(prediction.patch).changes
    except PatchRefused as refusal:
        raise PatchRefused(f"the patch does not apply: {refusal}") from refusal
    if all(file == prepared.tree.file(path) for path, file in changes.items()):
        raise PatchRefused("the patch changes nothing; does the commit hold it already?")
    return changes


def _functions(source: Source | None) -> set[tuple[str, str]]:
    definitions = source.definitions if source else ()
    return {(node.name, ast.dump(node)) for _, node in definitions if isinstance(node, Function)}


def _test_patch(prepared: PreparedTask, prediction: Prediction) -> TestPatch:
    changes, _ = set_aside.tests_of(prepared, _applied(prepared, prediction))
    if not (files := files_to_run(prepared, changes)):
        script = prepared.session.settings.script
        wanted = script or "test file (a reproduction script needs --script)"
        raise PatchRefused(f"it adds or changes no {wanted}")
    edited = EditedTree(prepared.tree, changes).files.values()
    new = (_functions(file.source) - _functions(file.old_source) for file in edited)
    return TestPatch(changes, files, frozenset(name for pairs in new for name, _ in pairs))


def test_patches(
    prepared: PreparedTask, tests: Sequence[Prediction]
) -> tuple[list[TestPatch], list[str]]:
    """Returns the distinct test patches, sorted by digest, and a warning for each unusable one."""
    distinct, warnings = {}, []
    for prediction in tests:
        try:
            patch = _test_patch(prepared, prediction)
        except PatchRefused as refusal:
            warnings.append(f"left out the tests of {prediction.model}: {refusal}")
        else:
            distinct[equivalence_digest(prepared.tree, patch.changes, keeps_prose=True)] = patch
    return [distinct[key] for key in sorted(distinct)], warnings


def fix_patch(
    prepared: PreparedTask, prediction: Prediction, tests: Sequence[TestPatch]
) -> FixPatch | UnusableFix:
    """Applies a fix without its tests and scratch files, or says why it cannot be right."""
    try:
        changes = _applied(prepared, prediction)
    except PatchRefused as refusal:
        return UnusableFix(str(refusal))
    tree = prepared.tree
    changes = without(changes, set_aside.from_fix(prepared, changes))
    changes = without(changes, scratch_files(tree, changes, (one.changes for one in tests)))
    if reason := harness_reference(changes, lambda path: [tree.file(path)]):
        return UnusableFix(reason)
    if not (behaviour := equivalence_digest(tree, changes, keeps_prose=True)):
        return UnusableFix("it changes only tests, their settings, scripts, comments or layout")
    for path, file in sorted(changes.items()):
        old = tree.read(path) if path.endswith(".py") else None
        if file and old and not is_python(file.content) and parse(old):
            return UnusableFix(f"it leaves {path} with a syntax error")
    vote = equivalence_digest(tree, changes, keeps_prose=False) or behaviour
    return FixPatch(changes, EditedTree(tree, changes), behaviour, vote)
