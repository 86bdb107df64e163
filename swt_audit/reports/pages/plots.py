"""A report's plots. They are laid out as HTML, so their text wraps and their numbers are links.

Each function returns None if it has no data.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, sqrt
from typing import NamedTuple

from swt_audit.core.estimates import Estimate
from swt_audit.core.tables import Cell, Row, shown
from swt_audit.reports.pages.listing import Count, Text

_MOST_LABELS = 25
_COLOURS = 5


class Point(NamedTuple):
    label: str
    series: str
    estimate: Cell
    text: Text | None = None  # in place of the estimate's own


class _Mark(NamedTuple):
    """Its places are percentages of the axis."""

    series: str
    colour: int
    value: float
    low: float
    high: float
    text: Text


@dataclass(frozen=True)
class Rates:
    title: str
    top: int  # the percentage at the axis's end
    marks: Mapping[str, Sequence[_Mark]]  # by label
    kind = "rates"


@dataclass(frozen=True)
class Matrix:
    title: str
    corner: str
    columns: Sequence[str]
    rows: Mapping[str, Sequence[tuple[Text, int]]]  # each cell's text, and its shade in percent
    kind = "matrix"


@dataclass(frozen=True)
class Curve:
    """Places are (recall, precision), in percent."""

    title: str
    line: Sequence[tuple[float, float]]
    named: Mapping[tuple[float, float], str]
    kind = "curve"


Plot = Rates | Matrix | Curve


def _limit_labels(title: str, labels: Iterable[str]) -> tuple[str, list[str]]:
    """Returns the labels that fit in a plot, and a title that says if some were left out."""
    every = list(dict.fromkeys(labels))
    if len(every) > _MOST_LABELS:
        title += f" (the first {_MOST_LABELS} of {len(every):,})"
    return title, every[:_MOST_LABELS]


def rates(title: str, points: Iterable[Point]) -> Plot | None:
    """Plots estimates with their intervals."""
    known = [
        (point, point.estimate)
        for point in points
        if isinstance(point.estimate, Estimate) and point.estimate.value is not None
    ]
    title, labels = _limit_labels(title, (point.label for point, _ in known))
    series = list(dict.fromkeys(point.series for point, _ in known))
    top = max((10 * ceil(10 * (estimate.high or 0)) for _, estimate in known), default=0) or 10
    marks: dict[str, list[_Mark]] = {label: [] for label in labels}
    for point, estimate in (pair for pair in known if pair[0].label in marks):
        value, low, high = (
            round(1e4 * (x or 0) / top, 1) for x in (estimate.value, estimate.low, estimate.high)
        )
        colour = 1 + series.index(point.series) % _COLOURS
        text = point.text or shown(estimate)
        marks[point.label].append(_Mark(point.series, colour, value, low, high, text))
    return Rates(title, top, marks) if marks else None


def matrix(title: str, cells: Mapping[tuple[str, str], Count | int], corner: str) -> Plot | None:
    """Plots counts by (row, column) as a heat map. Of too many rows, the fullest are kept."""
    numbers = {at: one.number if isinstance(one, Count) else one for at, one in cells.items()}
    totals = Counter[str]()
    for (row, _), number in numbers.items():
        totals[row] += number
    title, fullest = _limit_labels(title, (row for row, _ in totals.most_common()))
    columns, most = list(dict.fromkeys(column for _, column in cells)), max([1, *numbers.values()])

    def cell(at: tuple[str, str]) -> tuple[Text, int]:
        text = cells.get(at, "")
        return f"{text:,}" if isinstance(text, int) else text, round(
            24 * sqrt(numbers.get(at, 0) / most)
        )

    rows = {row: [cell((row, column)) for column in columns] for row in totals if row in fullest}
    return Matrix(title, corner, columns, rows) if rows else None


def _recall_and_precision(row: Row) -> tuple[float, float] | None:
    recall, precision = row["recall"], row["precision"]
    if not (isinstance(recall, Estimate) and isinstance(precision, Estimate)):
        return None
    if recall.value is None or precision.value is None:
        return None
    return round(100 * recall.value, 1), round(100 * precision.value, 1)


def precision_against_recall(curve: Sequence[Row], policies: Sequence[Row]) -> Plot | None:
    line = sorted(filter(None, map(_recall_and_precision, curve)))
    named = defaultdict(list)  # policies that agree share a point
    for row in policies:
        if place := _recall_and_precision(row):
            named[place].append(str(row["policy"]))
    title = "Precision against recall, as the score's threshold moves"
    return (
        Curve(title, line, {at: ", ".join(own) for at, own in named.items()})
        if line or named
        else None
    )
