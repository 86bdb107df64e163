"""Waivers: findings that a user has accepted, each with a reason."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import tomli_w
from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

from swt_audit.auditing.check import all_kinds
from swt_audit.auditing.findings import Finding
from swt_audit.benchmarks.records import COMPRESSED, read_text, versioned
from swt_audit.benchmarks.rows import Name
from swt_audit.benchmarks.syntax import parse_toml


def _known_kind(kind: str) -> str:
    if kind not in all_kinds():
        raise ValueError(f"it is one of {', '.join(all_kinds())}, and not {kind!r}")
    return kind


class Waiver(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    instance_id: Name | None = None  # None covers every task, and their grader
    kind: Annotated[Name, AfterValidator(_known_kind)]
    rule: Name | None = None
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

    def covers(self, instance_id: str, finding: Finding) -> bool:
        is_its_task = self.instance_id in (None, instance_id)
        return is_its_task and self.kind == finding.kind and self.rule in (None, finding.rule)


class _Waivers(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    waiver: list[Waiver] = []


def read_waivers(path: Path) -> list[Waiver]:
    return versioned(path, parse_toml(read_text(path), path), _Waivers).waiver


def waivers_beside(dataset: Path) -> Path:
    """Returns the file of waivers that an audit of this dataset reads unasked."""
    stem = re.sub(rf"(?i)\.(jsonl?|csv|tsv|parquet){COMPRESSED}$", "", dataset.name)
    return dataset.parent / f"{stem}.waivers.toml"


def as_toml(waivers: Sequence[Waiver]) -> str:
    """Writes a table for each, since TOML lets nobody append one to an inline array."""
    document = _Waivers(waiver=list(waivers)).model_dump(exclude_none=True)
    tables = [f"\n[[waiver]]\n{tomli_w.dumps(one)}" for one in document.pop("waiver")]
    return "".join([tomli_w.dumps(document), *tables])
