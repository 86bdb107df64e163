"""`apply`: writes a benchmark with the decisions that were made in its audit's report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, StringConstraints

from swt_audit.auditing.decisions import decisive_findings
from swt_audit.auditing.findings import GRADER, TaskAudit
from swt_audit.auditing.waivers import Waiver, as_toml, waivers_beside
from swt_audit.benchmarks.dataset_format import Dataset
from swt_audit.benchmarks.facts import TaskTexts
from swt_audit.benchmarks.records import read_document, read_rows, versioned
from swt_audit.benchmarks.sources import SPLITS, load_dataset, refuse_unknown
from swt_audit.core.cache import Cache, digest
from swt_audit.core.errors import InputError
from swt_audit.core.tables import Figures
from swt_audit.core.text import counted
from swt_audit.engine.results.folder import FORMAT, TEXTS, Folder
from swt_audit.engine.results.origin import RunInputs
from swt_audit.engine.results.run_file import finished_run
from swt_audit.workflows.audit.export import Export
from swt_audit.workflows.audit.folder import EXPORT_FORMATS, repaired_rows
from swt_audit.workflows.finished import Finished
from swt_audit.workflows.options import DefaultFolder, result_folder

_STEM = "tasks"


class _Waived(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: str
    rule: str
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _Decision(BaseModel):
    model_config = ConfigDict(extra="forbid")

    instance_id: str
    repair: str | None = None  # the digest of the repair that was accepted
    drop: bool = False
    waivers: list[_Waived] = []


class _Decisions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    tasks: list[_Decision]


def repair_digest(row: TaskAudit) -> str:
    """Changes if the task's repair does, so that nobody accepts one that they have not seen."""
    descriptions = [one.repair for one in row.findings if one.repair]
    return digest(asdict(row.repair) if row.repair else descriptions)[:12]


def _read_decisions(path: Path, rows: Mapping[str, TaskAudit]) -> dict[str, _Decision]:
    given = versioned(path, read_document(path), _Decisions).tasks
    for name, count in Counter(one.instance_id for one in given).items():
        if count > 1:
            raise InputError(f"{path} has {count} decisions on {name}")
    refuse_unknown((one.instance_id for one in given), rows, f"{path}: that audit has no task")
    for one in given:
        found = {(finding.kind, finding.rule) for finding in rows[one.instance_id].findings}
        for kind, rule in sorted({(waived.kind, waived.rule) for waived in one.waivers} - found):
            raise InputError(f"{path}: {one.instance_id} has no finding {kind} {rule} to waive")
    return {one.instance_id: one for one in given}


def _waivers(row: TaskAudit, decision: _Decision) -> Iterator[Waiver]:
    """Yields the new waivers, and those that the audit already had."""
    name = None if row.instance_id == GRADER else row.instance_id
    new = {(one.kind, one.rule): one.reason for one in decision.waivers}
    reasons = {(f.kind, f.rule): new.get((f.kind, f.rule), f.waiver) for f in row.findings}
    for (kind, rule), reason in reasons.items():
        if reason and not decision.drop:
            yield Waiver(instance_id=name, kind=kind, rule=rule, reason=reason)


def _is_open(row: TaskAudit, decision: _Decision) -> bool:
    waived = {(one.kind, one.rule) for one in decision.waivers}
    left = (f for f in decisive_findings(row.findings) if (f.kind, f.rule) not in waived)
    return not decision.drop and any(not (decision.repair and one.repair) for one in left)


@dataclass(frozen=True)
class _Audit:
    folder: Path
    rows: Mapping[str, TaskAudit]

    def dataset(self, split: str | None, dataset: str | None, cache: Cache) -> tuple[Dataset, str]:
        """Returns the audited dataset and its source, having checked that it is as it was."""
        if not (split or dataset):
            source = finished_run(self.folder, "audit").dataset
            split, dataset = (source, None) if source in SPLITS else (None, source)
            if not source:
                raise InputError("that audit does not name its tasks; give them with --dataset")
        try:
            loaded = load_dataset(split, dataset, (), (), cache)
        except InputError as error:
            raise InputError(f"{error}. --dataset says where the audited tasks are") from error
        now = {task.instance_id: TaskTexts.of(task) for task in loaded.tasks}
        audited = read_rows(self.folder / TEXTS, TaskTexts)
        same = {
            t.instance_id
            for t in audited
            if t.instance_id in now and replace(now[t.instance_id], repo=t.repo) == t
        }
        if changed := {one.instance_id for one in audited} - same:
            raise InputError(
                f"{dataset or split} has changed since the audit, in {counted(changed)}"
            )
        return loaded, dataset or split or ""

    def accepted(self, decisions: Sequence[_Decision]) -> dict[str, Mapping[str, object]]:
        """Returns the repaired rows that the decisions accept."""
        repaired, names = (
            repaired_rows(self.folder),
            [d.instance_id for d in decisions if d.repair and not d.drop],
        )
        seen = {one.instance_id: one.repair for one in decisions}
        if other := [
            n for n in names if n not in repaired or seen[n] != repair_digest(self.rows[n])
        ]:
            raise InputError(
                f"{self.folder} does not have the repair that was accepted for {counted(other)}; "
                "load the decisions in its report, and read those again"
            )
        return {name: repaired[name] for name in names}


def apply(
    file: Path,
    folder: Path,
    *,
    split: str | None,
    dataset: str | None,
    cache: Cache,
    out: Path | DefaultFolder,
) -> Finished[dict[str, object]]:
    """Returns a row for each task with a decision. The other tasks are written as they were."""
    finished_run(folder, "audit")
    both = (
        row
        for name in ("results.jsonl", "shared.jsonl")
        for row in read_rows(folder / name, TaskAudit)
    )
    audit = _Audit(folder, {row.instance_id: row for row in both})
    given = _read_decisions(file, audit.rows)
    decisions = {name: given.get(name) or _Decision(instance_id=name) for name in audit.rows}
    loaded, source = audit.dataset(split, dataset, cache)
    repaired, dropped = audit.accepted(list(given.values())), {n for n in given if given[n].drop}
    waivers = [one for name, row in audit.rows.items() for one in _waivers(row, decisions[name])]
    rows: list[dict[str, object]] = [one.model_dump() for one in given.values()]

    origin = RunInputs.of(folder, also_read=[file, source])
    path = result_folder(out, f"{folder.resolve().name}-settled", origin)
    if path.resolve() == folder.resolve():
        raise InputError(f"this would replace the audit in {folder}; choose another --out")
    names = [_STEM, waivers_beside(Path(_STEM)).name, *(f"{_STEM}.{end}" for end in EXPORT_FORMATS)]
    written = Folder(
        path,
        {"command": "apply"},
        None,
        names,
        origin.including(rows, [list(r.items()) for r in repaired.values()]),
    )
    tasks = {task.instance_id: task for task in loaded.tasks}
    kept = [name for name in tasks if name not in dropped]
    benchmark = Export(tasks, loaded.originals, source, path).chosen(_STEM, kept, repaired)
    written.write(waivers_beside(benchmark).name, [as_toml(waivers)])
    counts = {
        "tasks": len(kept),
        "repaired": len(repaired),
        "dropped": len(dropped),
        "waivers": len(waivers),
    }
    written.complete(rows, summary := {"format": FORMAT, **counts})
    notes = [" ".join(f"{name.capitalize()}: {count:,}." for name, count in counts.items())]
    if still := [name for name, row in audit.rows.items() if _is_open(row, decisions[name])]:
        notes.append(f"Findings are still open in {counted(still)}, which stay as they were.")
    outputs = [f"For --dataset: {benchmark}. An audit of it reads the waivers beside it."]
    return Finished(
        results=rows,
        summary=summary,
        folder=path,
        all_ran=True,
        figures=Figures([], notes),
        outputs=outputs,
    )
