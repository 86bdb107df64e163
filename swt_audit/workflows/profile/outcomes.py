"""How well a benchmark's scores predict each model's outcomes in real use."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Annotated

from more_itertools import map_reduce
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, FiniteFloat
from scipy import stats

from swt_audit.benchmarks.records import Record, read_records, validated
from swt_audit.benchmarks.rows import Name
from swt_audit.benchmarks.tables import layout_of
from swt_audit.core.errors import InputError
from swt_audit.core.tables import Cell, Row

FEWEST_MODELS = 3

_WORDS = {"true": 1, "yes": 1, "false": 0, "no": 0}
_IN_THOUSANDS = r"[-+]?[1-9]\d{{0,2}}(\{0}\d{{3}})+"  # format it with the mark


def _text(cell: object) -> str:
    return re.sub(r"\s", "", str(cell)).lower().replace("\N{MINUS SIGN}", "-")


def _number(cell: object) -> object:
    """Reads a number as a spreadsheet shows it."""
    if not isinstance(cell, str):
        return cell
    text = _text(cell)
    for thousands, decimals in (",.", ".,"):  # with both marks, the last is the decimal one
        if re.fullmatch(rf"{_IN_THOUSANDS.format(thousands)}\{decimals}\d+%?", text):
            text = text.replace(thousands, "")
    if re.fullmatch(f"{_IN_THOUSANDS.format(',')}%?", _text(cell)):
        raise ValueError(f"the comma in {cell} may mark thousands or decimals; use a point")
    number = text.removesuffix("%").replace(",", ".")
    if text in _WORDS or not re.fullmatch(r"[-+]?\d*\.?\d+(e[-+]?\d+)?", number):
        return _WORDS.get(text, cell)
    return float(number) / (100 if text.endswith("%") else 1)


class _Outcome(BaseModel):
    model: Name = Field(validation_alias=AliasChoices("model", "system", "model_name_or_path"))
    outcome: Annotated[FiniteFloat, BeforeValidator(_number)]


def _refuse_unclear(records: Sequence[Record], rows: Sequence[_Outcome]) -> None:
    """Refuses a number that the rest of its column gives two readings."""
    texts = [_text(record.value["outcome"]) for record in records]
    layout = layout_of(record.value for record in records)
    doubtful = {text for text in texts if re.fullmatch(f"{_IN_THOUSANDS.format('.')}%?", text)}
    marks = {found[1] for text in {*texts} - doubtful if (found := re.search(r".*([.,])", text))}
    # Spreadsheets separate cells with semicolons where the comma marks decimals.
    may_mark_thousands = "," in marks or (not marks and layout and layout.delimiter == ";")
    has_percentages = any(text.endswith("%") for text in texts)
    for record, row, text in zip(records, rows, texts, strict=True):
        if may_mark_thousands and text in doubtful:
            raise InputError(
                f"{record.place}: the point in {text} may mark thousands or decimals; "
                f"write {text.replace('.', '')}, or add a 0 to its decimals"
            )
        if has_percentages and not text.endswith("%") and abs(row.outcome) > 1:
            raise InputError(
                f"{record.place}: {text} has no %, and other outcomes do; give all in one unit"
            )


def read_outcomes(path: Path) -> dict[str, float]:
    """Returns each model's mean outcome. Higher is better."""
    records = read_records(path, key="outcome")
    rows = validated(records, _Outcome)
    if not rows:
        raise InputError(f"{path} has no rows of `model` and `outcome`")
    _refuse_unclear(records, rows)
    return map_reduce(rows, lambda row: row.model, lambda row: row.outcome, fmean)


def prediction(scores: Mapping[str, float], outcomes: Mapping[str, float]) -> Row:
    """Correlates the two for the models that have both. A figure that they cannot give is None."""
    pairs = [(score, outcomes[name]) for name, score in scores.items() if name in outcomes]
    signs = [(a[0] - b[0]) * (a[1] - b[1]) for a, b in combinations(pairs, 2)]
    row: dict[str, Cell] = {
        "models": len(pairs),
        "pairs_in_order": f"{sum(s > 0 for s in signs)} of {len(signs)}",
    }
    if len(pairs) < FEWEST_MODELS or any(len(set(side)) == 1 for side in zip(*pairs, strict=True)):
        return row | dict.fromkeys(("kendall_tau", "kendall_p", "pearson_r", "low", "high"))
    sides = list(zip(*pairs, strict=True))
    ranks, linear = stats.kendalltau(*sides), stats.pearsonr(*sides)
    low, high = linear.confidence_interval()
    figures = {"kendall_tau": ranks.statistic, "kendall_p": ranks.pvalue}
    figures |= {"pearson_r": linear.statistic, "low": low, "high": high}
    return {**row, **{name: None if math.isnan(v) else float(v) for name, v in figures.items()}}
