"""`apply`: writes a benchmark with the decisions that were made in its audit's report."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, StringConstraints

from swt_audit.auditing.decisions import decisive_findings
from swt_audit.auditing.findings import GRADER, TaskAudit
from swt_audit.auditing.waivers import Waiver, as_toml, read_waivers, waivers_beside
from swt_audit.benchmarks.facts import TaskTexts
from swt_audit.benchmarks.records import read_document, read_rows, versioned
from swt_audit.benchmarks.rows import Name
from swt_audit.benchmarks.sources import SPLITS, load_dataset, refuse_unknown
from swt_audit.core.cache import Cache, digest
from swt_audit.core.errors import InputError
from swt_audit.core.tables import Figures
from swt_audit.core.text import counted
from swt_audit.engine.results.folder import FORMAT, TEXTS, Folder
from swt_audit.engine.results.origin import RunInputs
from swt_audit.engine.results.run_file import finished_run
from swt_audit.workflows.audit.export import SCRIPTS, Export
from swt_audit.workflows.audit.folder import EXPORT_FORMATS, repaired_rows
from swt_audit.workflows.finished import Finished
from swt_audit.workflows.options import DefaultFolder, result_folder

_STEM = "tasks"


class _Waived(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Name
    rule: Name
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _Decision(BaseModel):
    model_config = ConfigDict(extra="forbid")

    instance_id: Name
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
    return digest(asdict(replace(row.repair, original="")) if row.repair else descriptions)[:12]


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
    """Yields the new waivers, and those that the row's findings already had."""
    new = {(one.kind, one.rule): one.reason for one in decision.waivers}
    reasons = {(f.kind, f.rule): new.get((f.kind, f.rule), f.waiver) for f in row.findings}
    for (kind, rule), reason in reasons.items():
        if reason:
            yield Waiver(instance_id=row.instance_id, kind=kind, rule=rule, reason=reason)


def _is_open(row: TaskAudit, decision: _Decision) -> bool:
    waived = {(one.kind, one.rule) for one in decision.waivers}
    left = (f for f in decisive_findings(row.findings) if (f.kind, f.rule) not in waived)
    return not decision.drop and any(not (decision.repair and one.repair) for one in left)


@dataclass(frozen=True)
class _Audit:
    folder: Path
    rows: Mapping[str, TaskAudit]

    def export(self, split: str | None, dataset: str | None, cache: Cache, out: Path) -> Export:
        """Reads the audited dataset as it is now, since tasks may have been mended by hand."""
        run = finished_run(self.folder, "audit")
        if run.dataset in SPLITS and not (run.split or dataset):
            split = split or run.dataset
        else:
            split, dataset = split or run.split or None, dataset or run.dataset
        if not (split or dataset):
            raise InputError("that audit does not name its tasks; give them with --dataset")
        try:
            loaded = load_dataset(split, dataset or None, (), (), cache)
        except InputError as error:
            raise InputError(f"{error}. --dataset says where the audited tasks are") from error
        tasks = {task.instance_id: task for task in loaded.tasks}
        return Export(tasks, loaded.originals, dataset or split or "", out)

    def _is_as_audited(self, name: str, export: Export) -> bool:
        if repair := self.rows[name].repair:
            return repair.original == export.digest_of(name)
        now = TaskTexts.of(export.tasks[name])  # an earlier release recorded no more than this
        return any(
            replace(now, repo=t.repo) == t for t in read_rows(self.folder / TEXTS, TaskTexts)
        )

    def accepted(
        self, decisions: Iterable[_Decision], export: Export
    ) -> dict[str, Mapping[str, object]]:
        """Returns the repaired rows that the decisions accept."""
        repaired = repaired_rows(self.folder)
        seen = {one.instance_id: one.repair for one in decisions if one.repair and not one.drop}
        if other := [
            n for n in seen if n not in repaired or seen[n] != repair_digest(self.rows[n])
        ]:
            raise InputError(
                f"{self.folder} does not have the repair that was accepted for {counted(other)}; "
                "load the decisions in its report, and read those again"
            )
        if changed := [
            n for n in seen if n not in export.tasks or not self._is_as_audited(n, export)
        ]:
            raise InputError(
                f"{export.source} has changed since the audit in {counted(changed)}, and the "
                "repair would undo that; audit it again"
            )
        return {name: repaired[name] for name in seen}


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
    origin = RunInputs.of(folder, also_read=[file])
    export = audit.export(split, dataset, cache, Path())
    repaired, source = audit.accepted(given.values(), export), Path(export.source).expanduser()
    dropped = {name for name in given if given[name].drop and name in export.tasks}
    # Those beside the dataset may be for tasks or checks that this audit left out.
    earlier = (
        read_waivers(beside) if (beside := waivers_beside(source.absolute())).is_file() else []
    )
    new = (one for name, row in audit.rows.items() for one in _waivers(row, decisions[name]))
    by_scope = {(one.instance_id, one.kind, one.rule): one for one in (*earlier, *new)}
    waivers = [one for one in by_scope.values() if one.instance_id not in dropped]
    rows: list[dict[str, object]] = [one.model_dump() for one in given.values()]

    origin = replace(origin, inputs=(*origin.inputs, source, beside))
    path = result_folder(out, f"{folder.resolve().name}-settled", origin)
    if any(path.resolve().is_relative_to(one.resolve()) for one in (folder, source)):
        raise InputError(f"{path} is in the audit's folder or the dataset; choose another --out")
    names = [
        _STEM,
        SCRIPTS,
        waivers_beside(Path(_STEM)).name,
        *(f"{_STEM}.{e}" for e in EXPORT_FORMATS),
    ]
    content = origin.including(rows, list(map(export.digest_of, export.tasks)), as_toml(waivers))
    written = Folder(path, {"command": "apply"}, None, names, content)
    kept = [name for name in export.tasks if name not in dropped]
    benchmark = replace(export, out=path).whole(_STEM, kept, repaired)
    written.write(waivers_beside(benchmark).name, [as_toml(waivers)])
    counts = {
        "tasks": len(kept),
        "repaired": len(repaired),
        "dropped": len(dropped),
        "waivers": len(waivers),
    }
    written.complete(rows, summary := {"format": FORMAT, **counts})
    notes = [" ".join(f"{name.capitalize()}: {count:,}." for name, count in counts.items())]
    still = [name for name, row in audit.rows.items() if _is_open(row, decisions[name])]
    if tasks := [name for name in still if name != GRADER]:
        notes.append(f"Findings are still open in {counted(tasks)}, which stay as they were.")
    if GRADER in still:
        notes.append("A hole is still open in the grader that the tasks share.")
    outputs = [f"For --dataset: {benchmark}. An audit of it reads the waivers beside it."]
    return Finished(
        results=rows,
        summary=summary,
        folder=path,
        all_ran=True,
        figures=Figures([], notes),
        outputs=outputs,
    )
