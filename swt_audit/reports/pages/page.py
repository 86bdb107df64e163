"""The content of a report, before it is rendered as HTML or Markdown. Strings are plain text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from swt_audit.core.tables import Figures, Row
from swt_audit.reports.pages.listing import Listing, Text
from swt_audit.reports.pages.plots import Plot


@dataclass(frozen=True)
class DiffLine:
    text: str
    kind: Literal["added", "removed", "heading", "context"]
    mark: Literal["covered", "missed", "differs", ""] = ""
    path: str = ""
    old: int | None = None  # its number before the patch
    new: int | None = None
    note: str = ""  # stands beside it, and opens the `details`
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Diff:
    title: str
    lines: Sequence[DiffLine]
    caption: str = ""


@dataclass(frozen=True)
class Section:
    """One card in a task's own view. Its fields are shown in this order."""

    title: str
    facts: Mapping[str, Text | None] = field(default_factory=dict)
    points: Sequence[str] = ()
    command: str = ""
    diffs: Sequence[Diff] = ()  # side by side
    table: Sequence[Sequence[Text]] = ()  # the headings, and then each row
    text: str = ""
    is_folded: bool = False
    finding: str = ""  # "KIND RULE", if it is of a finding that can be waived

    @property
    def is_filled(self) -> bool:
        return any(
            (*self.facts.values(), self.points, self.command, self.diffs, self.table, self.text)
        )


@dataclass(frozen=True)
class Undecided:
    """What a maintainer has to decide about one task."""

    seen: str  # a digest of its repair, or "" if it has none to accept
    findings: Mapping[str, bool]  # whether the repair removes each, by "KIND RULE"
    leads: Sequence[str]  # they can be waived, and need not be


@dataclass(frozen=True)
class Triage:
    store: str  # the name under which the browser keeps the decisions
    command: str
    tasks: Mapping[str, Undecided]


@dataclass(frozen=True, kw_only=True)
class Page:
    title: str
    answer: Text  # the headline
    reasons: Sequence[Text] = ()
    steps: Sequence[Text] = ()  # what to do first
    command: str = ""  # it follows the last step
    plots: Sequence[Plot | None] = ()
    figures: Figures
    # A cell of the figures with links in it, given the table's name, the row and the column.
    linked: Callable[[str, Row, str], Text | None] = lambda table, row, column: None
    listings: Sequence[Listing]
    legend: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # meanings, by heading
    triage: Triage | None = None
