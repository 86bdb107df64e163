"""Join the result folders of an audit's shards."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from swt_audit.auditing.findings import Finding, TaskAudit, grader_row
from swt_audit.auditing.task_auditor import GOLD_RUNS
from swt_audit.benchmarks.records import read_records
from swt_audit.benchmarks.rows import task_from
from swt_audit.core.cache import file_name
from swt_audit.core.errors import InputError
from swt_audit.engine.results.outputs import copy_output
from swt_audit.engine.results.shards import (
    Part,
    backends_of,
    copy_folders,
    copy_replies,
    origin_of,
    placed_rows,
    texts_of,
)
from swt_audit.workflows.audit.export import write_rows
from swt_audit.workflows.audit.folder import BASELINE, EXPORTS, AuditFolder
from swt_audit.workflows.audit.inputs import read_baseline
from swt_audit.workflows.audit.summary import summarise
from swt_audit.workflows.audit.workflow import Audit

_row_from = TypeAdapter(TaskAudit).validate_python


def _with_witness_in(out: Path, part: Part, finding: Finding) -> Finding:
    """Copies the finding's witness, and returns the finding with its relative path."""
    inside = finding.relative_witness
    if inside is None:
        return finding
    if len(inside.parts) < 3 or not (part.folder / inside).is_dir():
        raise InputError(f"{part.folder} lacks its witness {inside}")
    copy_output(part.folder / inside, out / inside)
    return replace(finding, witness=str(inside))


def _join_exports(parts: Sequence[Part], order: Mapping[str, int], out: Path) -> None:
    for name in EXPORTS:
        if files := [part.folder / name for part in parts if (part.folder / name).is_file()]:
            records = [record for file in files for record in read_records(file)]
            records.sort(key=lambda record: order.get(task_from(record).instance_id, 0))
            rows = [record.value for record in records]
            write_rows(out / name, rows, files[0], rows)
    copy_folders(parts, out, "kept", GOLD_RUNS)
    copy_replies(parts, out)


def merge_audits(parts: Sequence[Part], out: Path) -> Audit:
    placed, first = placed_rows(parts, _row_from), parts[0].run
    holes = {
        finding: part
        for part in parts
        for row in part.read("shared.jsonl", _row_from)
        for finding in row.findings
    }
    origin = origin_of(parts)
    tasks = (texts_of(parts), first.dataset)
    folder = AuditFolder(
        out, backends_of(parts), origin, *tasks, first.cutoff, first.sample, split=first.split
    )
    rows = [
        replace(row, findings=tuple(_with_witness_in(out, part, one) for one in row.findings))
        for part, row in placed
    ]
    order = {row.instance_id: number for number, row in enumerate(rows)}
    by_folder = {file_name(name): number for name, number in order.items()}
    # As in one audit, a hole's witness is that of the first task that shows it.
    once = grader_row(
        sorted(holes, key=lambda one: by_folder.get(Path(one.witness or "").parent.name, 0))
    ).findings
    shared = grader_row([_with_witness_in(out, holes[finding], finding) for finding in once])
    _join_exports(parts, order, out)
    if (baseline := parts[0].folder / BASELINE).is_file():
        folder.write_baseline(read_baseline(baseline))
    summary = summarise(rows, first.cutoff, first.sample)
    folder.finish(rows, shared, summary)
    whole = out.absolute()
    return Audit(
        results=[row.under(whole) for row in rows],
        summary=summary,
        shared=shared.under(whole),
        folder=out,
    )
