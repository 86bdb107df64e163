"""A report's lists, and the numbers that link to the rows which they count."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from swt_audit.core.estimates import Estimate, share
from swt_audit.core.lazy import lazy
from swt_audit.core.tables import shown
from swt_audit.core.text import percent
from swt_audit.reports.pages.wording import count_of

if TYPE_CHECKING:
    from swt_audit.reports.pages.page import Section

Value = str | int | float | Sequence[str] | None
Where = Mapping[str, str]


@dataclass(frozen=True)
class Count:
    """Text that links to a list of exactly `number` rows."""

    text: str
    number: int
    link: str


class Sentence:
    """Text with counts in it. Each `{}` of the template takes a part, which is never a template."""

    def __init__(self, template: str, *parts: "Text") -> None:
        self.parts: list[str | Count] = []
        for piece, part in zip(template.split("{}"), (*parts, ""), strict=True):
            self.parts += [piece, *(part.parts if isinstance(part, Sentence) else [part])]


Text = str | Count | Sentence


def parts_of(text: Text) -> list[str | Count]:
    return Sentence("{}", text).parts


def plain(text: Text) -> str:
    return "".join(part if isinstance(part, str) else part.text for part in parts_of(text))


def joined(texts: Sequence[Text]) -> Sentence:
    return Sentence(", ".join(["{}"] * len(texts)), *texts)


@dataclass(frozen=True)
class Entry:
    """One row of a list. Rows with the same `key` open the same view."""

    key: str
    title: str
    cells: Mapping[str, Value]
    sections: Callable[[], Iterable["Section"]]  # lazy, to read one task's logs at a time
    tags: Mapping[str, Value] = field(default_factory=dict)  # to filter by, but not shown
    parts: Sequence[Where] = ()  # such as findings; one part must match all filters on their fields
    words: str = ""  # for the search, beside the cells


def _values(value: Value) -> list[str]:
    if isinstance(value, str | int | float | None):
        return ["" if value is None else str(value)]
    return list(value) or [""]


@dataclass(frozen=True)
class Listing:
    """`list.js` filters rows as `_matches` does."""

    noun: str  # what a row is, such as "task"
    entries: Sequence[Entry]
    filters: Sequence[str] = ()  # the fields that get a menu
    plural: str = ""

    @property
    def name(self) -> str:
        return (self.plural or f"{self.noun}s").capitalize()

    @lazy
    def part_fields(self) -> list[str]:
        return list(dict.fromkeys(name for e in self.entries for part in e.parts for name in part))

    def _matches(self, entry: Entry, where: Where) -> bool:
        joint = {name: value for name, value in where.items() if name in self.part_fields}
        own = ((name, value) for name, value in where.items() if name not in joint)
        if not all(v in _values(entry.tags.get(n, entry.cells.get(n))) for n, v in own):
            return False
        parts = entry.parts or [{}]
        return any(all(part.get(n, "") == v for n, v in joint.items()) for part in parts)

    def size(self, where: Where) -> int:
        return sum(self._matches(entry, where) for entry in self.entries)

    def link(self, text: str, number: int, where: Where) -> Count:
        query = urlencode({"of": self.name, **where}, errors="replace")
        return Count(text, number, f"#list?{query}")

    def number(self, where: Where) -> Count:
        return self.link(f"{(size := self.size(where)):,}", size, where)

    def counted(self, where: Where, noun: str = "", plural: str = "") -> Count:
        """Returns a count such as "3 tasks"."""
        names = (noun, plural) if noun else (self.noun, self.plural)
        return self.link(count_of(size := self.size(where), *names), size, where)

    def step(self, template: str, where: Where, noun: str = "") -> list[Count]:
        """Returns advice about some rows, such as "Drop {}.", or nothing if there is none."""
        count = self.counted(where, noun)
        return [self.link(template.format(count.text), count.number, where)] if count.number else []

    def rate(self, estimate: Estimate, where: Where, among: Where | None) -> Text:
        """Returns an estimate as a table shows it. `among` is None if its total is of no rows."""
        if estimate.count is None or estimate.value is None:
            return shown(estimate)
        part = self.link(f"{estimate.count:,}", estimate.count, {**(among or {}), **where})
        whole = f"{estimate.n:,}"
        total = whole if among is None else self.link(whole, estimate.n, among)
        return Sentence("{}/{} {}", part, total, shown(estimate).partition(" ")[2])

    def share(self, where: Where, among: Where) -> Estimate:
        count, total = self.size({**among, **where}), self.size(among)
        return share([True] * count + [False] * (total - count))

    def in_words(self, where: Where, among: Where) -> Sentence:
        """Returns a share such as "3 of 20 (15.0%; 95% interval 5.2% to 36.0%)"."""
        found, counts = (
            self.share(where, among),
            (self.number({**among, **where}), self.number(among)),
        )
        if found.value is None or found.low is None or found.high is None:
            return Sentence("{} of {}", *counts)
        interval = (
            f"{percent(found.value)}; 95% interval {percent(found.low)} to {percent(found.high)}"
        )
        return Sentence("{} of {} ({})", *counts, interval)
