"""How well a benchmark's scores predict each model's outcomes in real use."""

import math
import re
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Annotated

from more_itertools import map_reduce
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, FiniteFloat
from scipy import stats

from swt_audit.benchmarks.records import read_records, validated
from swt_audit.benchmarks.rows import Name
from swt_audit.core.errors import InputError
from swt_audit.core.tables import Cell, Row

FEWEST_MODELS = 3

_WORDS = {"true": 1, "yes": 1, "false": 0, "no": 0}


def _number(cell: object) -> object:
    """Reads a number as a spreadsheet shows it."""
    if not isinstance(cell, str):
        return cell
    text = re.sub(r"\s", "", cell).lower().replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+%?", text):
        raise ValueError(f"the comma in {cell} may mark thousands or decimals; use a point")
    number = text.removesuffix("%").replace(",", ".")
    if text in _WORDS or not re.fullmatch(r"[-+]?\d*\.?\d+(e[-+]?\d+)?", number):
        return _WORDS.get(text, cell)
    return float(number) / (100 if text.endswith("%") else 1)


class _Outcome(BaseModel):
    model: Name = Field(validation_alias=AliasChoices("model", "system", "model_name_or_path"))
    outcome: Annotated[FiniteFloat, BeforeValidator(_number)]


def read_outcomes(path: Path) -> dict[str, float]:
    """Returns each model's mean outcome. Higher is better."""
    rows = validated(read_records(path, key="outcome"), _Outcome)
    if not rows:
        raise InputError(f"{path} has no rows of `model` and `outcome`")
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
