"""Reads prediction files and patch files."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, ValidationError

from swt_audit.benchmarks.cells import DamagedCell
from swt_audit.benchmarks.records import COMPRESSED, Record, explain, read_records, read_text
from swt_audit.benchmarks.rows import Name
from swt_audit.benchmarks.sizes import excess
from swt_audit.benchmarks.task import Prediction
from swt_audit.core.errors import InputError

_DATA_SUFFIXES = re.compile(rf"(?<=.)(\.(jsonl?|parquet|[ct]sv))?{COMPRESSED}$", re.IGNORECASE)
_UTF_16_MARKS = ("\udcff\udcfe", "\udcfe\udcff")  # as PowerShell's `>` writes


class _Names(BaseModel):
    instance_id: Name
    model_name_or_path: str | None = None


class _Patch(BaseModel):
    model_patch: str | None


def _keyed_by_id(records: list[Record]) -> list[Record]:
    """Expands a lone object keyed by task id, whose values may be records, patches or null."""
    whole = records[0].value if len(records) == 1 else None
    if not isinstance(whole, dict) or whole.keys() & {*_Names.model_fields, *_Patch.model_fields}:
        return records
    rows = {
        key: row if isinstance(row, dict) else {"model_patch": row} for key, row in whole.items()
    }
    place = records[0].place
    return [Record(f"{place}, key {key}", {"instance_id": key} | row) for key, row in rows.items()]


def _prediction(record: Record, default_model: str) -> Prediction:
    if not isinstance(record.value, dict):
        raise InputError(f"{record.place}: a prediction must be a JSON object")
    try:
        names = _Names.model_validate(record.value)
    except ValidationError as error:
        raise InputError(f"{record.place}: {explain(error)}") from error
    patch, fault = "", None
    try:
        patch = _Patch.model_validate(record.value).model_patch or ""
    except ValidationError as error:
        fault = f"{record.place}: {explain(error)}"
    if isinstance(cell := record.value.get("model_patch"), DamagedCell):
        patch, fault = "", f"{record.place}: model_patch {cell.cause}"
    if too_much := excess(patch):
        patch, fault = "", f"{record.place}: {too_much}"
    model = (names.model_name_or_path or "").strip() or default_model
    return Prediction(instance_id=names.instance_id, model=model, patch=patch, fault=fault)


def without_data_suffix(file: Path) -> str:
    """Returns the file's name without data suffixes, which is the default name of its model."""
    return _DATA_SUFFIXES.sub("", file.name)


def _read_with_places(file: Path) -> list[tuple[str, Prediction]]:
    records = _keyed_by_id(read_records(file))
    placed = [(record.place, _prediction(record, without_data_suffix(file))) for record in records]
    faults = [prediction.fault for _, prediction in placed]
    if all(faults):
        raise InputError(faults[0] if faults else f"{file}: holds no predictions")
    return placed


def read_patch(file: Path) -> str:
    """Reads a patch. Bytes that are not UTF-8 are kept, since sources come in any encoding."""
    patch = read_text(file, errors="surrogateescape")
    if patch.startswith(_UTF_16_MARKS):
        raise InputError(f"{file}, line 1: not UTF-8 text but UTF-16; save it as UTF-8")
    if fault := excess(patch):
        raise InputError(f"{file}: {fault}")
    return patch


def read_samples(file: Path) -> list[Prediction]:
    """Reads predictions, of which a model may have several for one task."""
    return [prediction for _, prediction in _read_with_places(file)]


def read_predictions(file: Path, on_repeat: Callable[[str], object]) -> list[Prediction]:
    """Reads one prediction per task and model. A repeat calls `on_repeat`, and then wins."""
    predictions: dict[tuple[str, str], Prediction] = {}
    places: dict[tuple[str, str], str] = {}
    for place, found in _read_with_places(file):
        key = (found.instance_id, found.model)
        if key in places:
            repeat = f"{found.model} already has a patch for {found.instance_id} at {places[key]}"
            on_repeat(f"{place}: {repeat}")
        predictions[key], places[key] = found, place
    return list(predictions.values())


def _refuse(repeat: str) -> None:
    raise InputError(repeat)


def load_predictions(path: str | os.PathLike[str]) -> list[Prediction]:
    """Reads JSON Lines, a JSON list, a JSON object keyed by id, CSV or Parquet."""
    return read_predictions(Path(path), _refuse)
