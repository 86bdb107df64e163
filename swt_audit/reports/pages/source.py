"""Reads a result folder for a report. The folder may come from anyone, so it is not trusted."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from swt_audit.benchmarks.facts import TaskTexts
from swt_audit.benchmarks.records import Record, read_rows, read_text, validated
from swt_audit.core.errors import InputError
from swt_audit.core.estimates import Estimate
from swt_audit.core.lazy import lazy
from swt_audit.core.tables import Figures, Table
from swt_audit.engine.results.folder import TEXTS
from swt_audit.engine.results.run_file import RunFile
from swt_audit.grading.marks import Marks

_Shape = TypeVar("_Shape")
_RENAMED = {"systems": "models", "system": "model"}  # a table and a column of earlier releases


class _Tables(BaseModel):
    tables: dict[str, list[dict[str, Estimate | bool | int | float | str | None]]]
    titles: dict[str, str] = {}
    notes: list[str]


@dataclass
class ReportSource:
    """A finished result folder, with readers that refuse any path that leads out of it."""

    folder: Path
    run: RunFile

    @property
    def name(self) -> str:
        name, shard = self.folder.resolve().name, self.run.shard
        return f"{name}, shard {shard.index}/{shard.count}" if shard else name

    def inside(self, path: Path) -> Path:
        """Refuses a link out of the folder: it could put a private file into a shared page."""
        if not path.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"{path} leads out of {self.folder}; remove it, or copy the file in")
        return path

    def rows(self, name: str, shape: type[_Shape]) -> list[_Shape]:
        return read_rows(self.inside(self.folder / name), shape)

    def optional_rows(self, name: str, shape: type[_Shape]) -> list[_Shape]:
        return self.rows(name, shape) if (self.folder / name).exists() else []

    def document(self, path: Path, shape: type[_Shape]) -> _Shape:
        try:
            value = json.loads(read_text(self.inside(path)))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: not valid JSON") from error
        return validated([Record(str(path), value)], shape)[0]

    def summary(self, shape: type[_Shape]) -> _Shape:
        return self.document(self.folder / "summary.json", shape)

    def text(self, path: Path) -> str:
        return self.inside(path).read_bytes().decode(errors="replace") if path.is_file() else ""

    def marks(self, path: Path) -> Marks:
        return self.document(path, Marks) if path.is_file() else Marks()

    @lazy
    def _texts(self) -> dict[str, TaskTexts]:
        return {one.instance_id: one for one in self.optional_rows(TEXTS, TaskTexts)}

    def task(self, instance_id: str) -> TaskTexts:
        """Returns a task's prompt, gold patch and repository, which are empty if not stored."""
        return self._texts.get(instance_id) or TaskTexts(instance_id)

    @lazy
    def figures(self) -> Figures:
        read = self.summary(_Tables)
        tables = []
        for name, stored in read.tables.items():
            rows = [{_RENAMED.get(key, key): cell for key, cell in row.items()} for row in stored]
            tables.append(Table(_RENAMED.get(name, name), read.titles.get(name, name), rows))
        return Figures(tables, read.notes)

    def table(self, name: str) -> Table:
        """Returns a table of summary.json, which is empty if the summary lacks it."""
        return next((one for one in self.figures.tables if one.name == name), Table(name, "", []))
