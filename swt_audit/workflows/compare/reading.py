"""Reads models' verdicts from our result folders, from official ones, or from a plain file."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Annotated

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from swt_audit.benchmarks.facts import TaskMetadata
from swt_audit.benchmarks.predictions import without_data_suffix
from swt_audit.benchmarks.records import read_records, read_rows, validated
from swt_audit.benchmarks.rows import Name
from swt_audit.benchmarks.task import Mode
from swt_audit.core.errors import InputError, Status
from swt_audit.engine.results.folder import FACTS
from swt_audit.engine.results.run_file import finished_run
from swt_audit.grading.result import Result
from swt_audit.workflows.compare.model_results import ModelResults, Verdict
from swt_audit.workflows.compare.official import is_summary, read_official, read_summary
from swt_audit.workflows.run.folder import patch_path


def _filled(cell: object) -> object:
    return (cell.strip() or None) if isinstance(cell, str) else cell


def _truth(cell: object) -> object:
    """Also reads 1.0 and 0.0, as pandas writes a column of verdicts that has a gap."""
    cell = _filled(cell)
    return cell[0] if isinstance(cell, str) and re.fullmatch(r"[01][.,]0+", cell) else cell


class _VerdictRow(BaseModel):
    instance_id: Name
    model: Annotated[Name | None, BeforeValidator(_filled)] = Field(
        None, validation_alias=AliasChoices("model", "model_name_or_path")
    )
    resolved: Annotated[bool | None, BeforeValidator(_truth)]


def _verdict_of(folder: Path, row: Result, *, of_tests: bool, official: bool) -> Verdict:
    resolved = row.official_resolved if official else row.resolved
    if not of_tests:
        patch = patch_path(folder, row)
        return Verdict(resolved, row.applied, patch=patch if patch.is_file() else None)
    changes = row.transitions
    coverage = row.official_change_coverage if official else row.change_coverage
    return Verdict(
        resolved,
        row.applied,
        fail_to_any=bool(changes.fail_to_pass or changes.fail_to_fail),
        fail_to_pass=bool(changes.fail_to_pass),
        pass_to_pass=bool(changes.pass_to_pass),
        coverage=0 if coverage is None and row.status is not Status.GRADED else coverage,
    )


def _read_run_folder(folder: Path, *, official: bool) -> list[ModelResults]:
    of_tests = finished_run(folder, "run").mode == "tests"
    mode: Mode = "tests" if of_tests else "fixes"
    facts = {one.instance_id: one for one in read_rows(folder / FACTS, TaskMetadata)}
    verdicts: dict[str, dict[str, Verdict]] = defaultdict(dict)
    for row in read_rows(folder / "results.jsonl", Result):
        verdicts[row.model][row.instance_id] = _verdict_of(
            folder, row, of_tests=of_tests, official=official
        )
    return [
        ModelResults(model, folder, own, mode, frozenset(facts), facts, official)
        for model, own in verdicts.items()
    ]


def _read_file(path: Path) -> list[ModelResults]:
    """Reads an official summary, or rows of `instance_id`, `resolved` and perhaps `model`."""
    records = read_records(path)
    if len(records) == 1 and is_summary(records[0].value):
        return [read_summary(path, records[0].value)]
    verdicts: dict[str | None, dict[str, Verdict]] = defaultdict(dict)
    for record, row in zip(records, validated(records, _VerdictRow), strict=True):
        own = verdicts[row.model]
        if row.instance_id in own:
            raise InputError(f"{record.place}: a second verdict on {row.instance_id}")
        own[row.instance_id] = Verdict(row.resolved)
    stem = without_data_suffix(path).removesuffix(".verdicts")
    if stem in ("verdicts", "results"):  # a generic name, so the folder names the model
        stem = path.resolve().parent.name or stem
    return [
        ModelResults(name or stem, path, own, has_model_name=bool(name))
        for name, own in verdicts.items()
    ]


def folder_or_file(path: Path) -> Path:
    """Returns the result folder if `path` is its results.jsonl, and otherwise `path`."""
    is_ours = path.name == "results.jsonl" and path.with_name("run.json").is_file()
    return path.parent if is_ours else path


def read_results(path: Path, *, official: bool = False) -> list[ModelResults]:
    """Reads each model in `path`. With `official`, our folders give their official verdicts."""
    path = folder_or_file(path)
    if not path.is_dir():
        models = _read_file(path)
    elif (path / "results.jsonl").exists():
        models = _read_run_folder(path, official=official)
    else:
        models = read_official(path)
    if not models:
        raise InputError(f"{path} holds no results of `swt-audit run` or of an official harness")
    return models
