"""Writes an audit's result folder: run.json, the rows, the shared grader's row and the summary."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

from swt_audit.auditing.findings import TaskAudit
from swt_audit.auditing.task_auditor import GOLD_RUNS
from swt_audit.benchmarks.facts import TaskTexts
from swt_audit.benchmarks.records import read_records
from swt_audit.benchmarks.rows import task_from
from swt_audit.engine.results.folder import FORMAT, TEXTS, Folder, Shard
from swt_audit.engine.results.origin import RunInputs
from swt_audit.workflows.audit.inputs import BaselineRow
from swt_audit.workflows.audit.summary import AuditSummary

BASELINE = "baseline.jsonl"
_OURS = ("witnesses", "kept", BASELINE, "shared.jsonl", GOLD_RUNS, TEXTS)
EXPORT_FORMATS = ("json", "jsonl", "parquet", "csv", "tsv")
_STEMS = ("kept", "repaired", "partly-repaired")
EXPORTS = [f"{stem}.{end}" for stem in _STEMS for end in EXPORT_FORMATS]


def repaired_rows(
    folder: Path, checked: Callable[[Path], Path] = Path
) -> dict[str, Mapping[str, Any]]:
    """Returns each wholly or partly repaired task's row, by its id. `checked` may refuse a file."""
    files = (folder / name for name in EXPORTS if "repaired" in name and (folder / name).is_file())
    records = (record for file in files for record in read_records(checked(file)))
    return {task_from(record).instance_id: record.value for record in records}


class AuditFolder(Folder):
    def __init__(
        self,
        path: Path,
        backend: str,
        origin: RunInputs,
        texts: Iterable[TaskTexts],
        dataset: str,
        cutoff: date | None,
        sample: int,
        shard: Shard | None = None,
        split: str = "",
    ) -> None:
        run: dict[str, object] = {"command": "audit", "backend": backend}
        run |= {"cutoff": cutoff and str(cutoff), "sample": sample, "dataset": dataset}
        run |= {"split": split} if split else {}
        super().__init__(path, run, shard, (*_OURS, *EXPORTS), origin)
        self.write_by_task(TEXTS, texts)

    def write_baseline(self, rows: Sequence[BaselineRow]) -> None:
        if rows:
            self.write(BASELINE, (json.dumps(row.model_dump()) + "\n" for row in rows))

    def finish(self, rows: Sequence[TaskAudit], shared: TaskAudit, summary: AuditSummary) -> None:
        self.write("shared.jsonl", [json.dumps(shared.to_json()), "\n"])
        self.complete((row.to_json() for row in rows), {"format": FORMAT} | asdict(summary))
