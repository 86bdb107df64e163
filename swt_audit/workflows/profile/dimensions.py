"""The respects in which a benchmark and a reference are compared."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from swt_audit.workflows.profile.work import Work

_DAYS_A_MONTH = 30.44


@dataclass(frozen=True)
class Dimension:
    name: str
    scale: Literal["nominal", "ordinal", "concentration"]
    value_of: Callable[[Work], str | int | None]
    phrase: str  # names the work in one band, which stands for the braces
    tops: Sequence[int] = ()  # the highest value of each band but the last

    @property
    def bands(self) -> list[str]:
        lows = [min(1, self.tops[0]), *(top + 1 for top in self.tops)] if self.tops else []
        spans = (f"{a}" if a == b else f"{a} to {b}" for a, b in zip(lows, self.tops, strict=False))
        return [*spans, f"{lows[-1]} or more"] if lows else []

    def band_of(self, work: Work) -> str | None:
        value = self.value_of(work)
        return self.bands[bisect_left(self.tops, value)] if isinstance(value, int) else value


KIND = Dimension("kind", "nominal", lambda work: work.kind, "work of the kind {}")
LANGUAGE = Dimension("language", "nominal", lambda work: work.language, "changes in {}")
SIZE = Dimension("lines", "ordinal", lambda work: work.lines, "changes of {} lines", (10, 50, 200))


def dimensions(today: date) -> list[Dimension]:
    def months(work: Work) -> int | None:
        days = work.day and (today - date.fromisoformat(work.day)).days
        return None if isinstance(days, str | None) else max(1, round(days / _DAYS_A_MONTH))

    details = "prompts with {} of five kinds of detail"
    return [
        KIND,
        LANGUAGE,
        SIZE,
        Dimension("files", "ordinal", lambda w: w.files, "changes to {} file(s)", (1, 3, 9)),
        Dimension("folders", "ordinal", lambda w: w.folders, "changes in {} folder(s)", (1, 3)),
        Dimension("words", "ordinal", lambda w: w.words, "prompts of {} words", (20, 80, 250)),
        Dimension("specificity", "ordinal", lambda w: w.specificity, details, (0, 1, 2, 3)),
        Dimension("repository", "concentration", lambda work: work.repo, "{}"),
        Dimension("age", "ordinal", months, "work that is {} months old", (6, 24, 60)),
    ]


def stratum_of(work: Work) -> tuple[str | None, ...]:
    """Is equal for work that is alike: of one kind, language and size."""
    return KIND.band_of(work), LANGUAGE.band_of(work), SIZE.band_of(work)
