"""Writes and reads witnesses: folders with all that is needed to replay a finding's proof."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from swt_audit.auditing.drafts import DraftFinding
from swt_audit.auditing.experiments import Conditions, Expectation, Experiment
from swt_audit.benchmarks.records import read_document, versioned
from swt_audit.benchmarks.task import Task
from swt_audit.benchmarks.task_files import pack_folders
from swt_audit.core.errors import InputError
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.languages.locks import Lock
from swt_audit.source.changes import Changes, File, read_folder
from swt_audit.source.patches.refusal import PatchRefused

MANIFEST = "witness.json"
_LARGEST_TREE = 2_000_000  # bytes

_Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Step(BaseModel):
    """An `Experiment` as a witness stores it. Its patches are files in the folder."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    fix: _Name | None  # a patch; with none, the tree is left as it is
    tests: _Name | None = None  # a patch, in place of the task's test patch
    test: str | None = None
    files: tuple[str, ...] = ()
    conditions: Conditions = Conditions()
    alone: bool = False
    expect: Expectation

    def __str__(self) -> str:
        settings = [f"{name}={value}" for name, value in self.conditions.variables.items()]
        if self.conditions.seed is not None:
            settings.append(f"hash seed {self.conditions.seed}")
        given = ", ".join([self.fix or "no fix", *filter(None, [self.tests]), *settings])
        if self.test is None:
            return f"{given} is {self.expect}"
        return f"with {given}, {self.test} {'is ' if self.expect == 'absent' else ''}{self.expect}"


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    kind: str
    rule: str
    summary: str
    steps: Annotated[tuple[Step, ...], Field(min_length=1)]
    task: Task
    lock: Lock | None  # with none, it runs in the task's image
    folders: dict[str, _Name] = {}  # copies of those that the task names
    tree: _Name | None = None  # a copy of a repository that is only on one machine


def _small_local_tree(prepared: PreparedTask) -> dict[str, File]:
    tree = prepared.site.tree
    repo = Path(prepared.task.repo).expanduser()
    if prepared.site.image or not (repo.is_absolute() or repo.is_dir()):
        return {}
    stored = map(tree.pooled, tree.paths)
    if sum(path.stat().st_size for path in stored if path.exists()) > _LARGEST_TREE:
        return {}
    return {path: file for path in tree.paths if (file := tree.file(path))}


def witness_files(gold: GoldRuns, finding: DraftFinding) -> dict[str, File]:
    """Returns the files of a finding's witness folder."""
    prepared, task = gold.prepared, gold.prepared.task
    written: dict[str, File] = {}

    def saved(name: str, changes: Changes) -> str:
        written[name] = File(prepared.patcher.as_diff(changes).encode(errors="surrogateescape"))
        return name

    steps = tuple(
        Step(
            fix=saved(f"{one.name}.patch", one.fix) if one.fix else None,
            tests=saved("tests.patch", {**prepared.tests, **one.tests}) if one.tests else None,
            test=one.test,
            files=one.files,
            conditions=one.conditions,
            alone=one.alone,
            expect=one.expect,
        )
        for one in finding.proof
    )
    packed, tree = pack_folders(task), _small_local_tree(prepared)
    names = {path: f"folder-{number}" for number, path in enumerate(packed)}
    for name, files in ({names[path]: packed[path] for path in packed} | {"tree": tree}).items():
        written |= {f"{name}/{path}": file for path, file in files.items()}
    lock = None
    if not prepared.site.image:
        task = replace(task, base_commit=prepared.site.tree.commit)
        lock = Lock(instance_id=task.instance_id, flaky=gold.flaky, environment=gold.environment)
    facts = {"kind": finding.kind, "rule": finding.rule, "summary": finding.summary, "steps": steps}
    manifest = Manifest.model_validate(
        facts | {"task": task, "lock": lock, "folders": names, "tree": "tree" if tree else None}
    )
    text = json.dumps(manifest.model_dump(mode="json"), indent=2) + "\n"
    return written | {MANIFEST: File(text.encode())}


@dataclass(frozen=True)
class Witness:
    folder: Path
    manifest: Manifest

    @classmethod
    def read(cls, path: Path) -> "Witness":
        folder = path.parent if path.name == MANIFEST else path
        if folder.parts[:1] == ("witnesses",) and not folder.exists():
            raise InputError(f"{folder} is not here; put the audit's result folder in front of it")
        return cls(folder, versioned(folder / MANIFEST, read_document(folder / MANIFEST), Manifest))

    def _inside(self, name: str) -> Path:
        # A witness may come from anyone, so its links must not lead to the user's files.
        path = self.folder / name
        if path.is_symlink() or not path.exists():
            raise InputError(f"{path} is missing, or is a link")
        return path

    def files(self, name: str) -> dict[str, File]:
        return read_folder(self._inside(name))

    def experiment(self, step: Step, prepared: PreparedTask) -> Experiment:
        def applied(name: str | None) -> Changes:
            if name is None:
                return {}
            try:
                text = self._inside(name).read_bytes().decode(errors="surrogateescape")
                return prepared.patcher.apply_with_repairs(text).changes
            except PatchRefused as refusal:
                raise InputError(f"{self.folder / name} does not apply: {refusal}") from refusal

        fix, tests = applied(step.fix), applied(step.tests)
        how = step.files, step.conditions, step.alone
        return Experiment("", fix, step.expect, step.test, tests, *how)
