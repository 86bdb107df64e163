"""Tells the kind of a piece of work, such as a bug fix or a review, without a language model."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from swt_audit.source.patches.line_changes import LineChanges
from swt_audit.workflows.profile.cues import cues_of
from swt_audit.workflows.profile.files import role_of

KINDS = ("bug", "feature", "refactor", "tests", "docs", "other", "review", "question")
OF_CODE = KINDS[:3]

# A logistic regression's weights, for changes to source files: docs/measurements.md.
_SCORED = (*OF_CODE, "docs")
_PRIOR = (1.8, 0.6, 1.7, -0.5)
_WEIGHTS = {
    "mends": (1.9, 0, 0, 1.6),
    "guards": (0.4, 0, 0, -0.4),
    "symptom": (0.7, -0.4, 0, 0),
    "condition": (0.9, 0.3, 0, -0.5),
    "adds": (-1.2, 0.9, -0.9, 0),
    "enables": (0.8, 2.3, -0.3, 0),
    "reshapes": (0, 0.3, 0.8, 0),
    "speeds": (0, 0, 1.3, 0),
    "of docs": (0, 0, 1.2, 2.1),
    "fault": (0.9, 0, 0, 0),
    "noted feature": (0, 0.7, 0, 0),
    "noted fix": (0, 0, -0.4, 0),
    "with tests": (0.3, 0, 0, -1.5),
    "new tests": (0, 0, -0.8, -1.5),
    "with docs": (-1.6, 0, -1.5, 0),
    "prose": (-0.8, -0.7, 0, 1.5),
    "new words": (0, 0, 0, 1.8),
    "few new words": (0, -0.5, 0.4, 0),
    "small": (0, -0.3, -1.4, 0.3),
    "large": (-0.3, 0, 0, 0.7),
    "grows": (0, 0.4, -0.6, 0.6),
    "moves": (0.3, 0, 0, 0),
    "defines": (0, 0.8, 0, -1.7),
    "undefines": (0, 0, 0.5, 0),
    "branches": (0, 0, 0, -1.8),
    "new file": (-1.4, 0, 0, 0),
    # Commits rarely have these, which issues and requests do, so they were not fitted.
    "report": (2.0, 0, 0, 0),
    "wish": (0, 1.5, 0, 0),
    "asks to refactor": (0, 0, 3.0, 0),
}
_REVIEWS = re.compile(
    r"(?i)\b(review|audit|critique|look over|proofread|sanity.check|any (bugs|issues|problems)|"
    r"(is|does) (this|it|that) (look )?(ok|right|correct|safe))\b"
)
_ASKS = re.compile(
    r"(?i)^\W*(what|why|how|where|which|who|when|is|are|does|do|explain|describe|summari[sz]e|"
    r"show|list|find|tell me|(can|could) you (explain|tell|show|find))\b"
)
_ORDERS = re.compile(r"(?i)^\W*(please|(can|could|would) you)\b")


def _best(text: str, files: Sequence[LineChanges], among: Collection[str]) -> str:
    rows = [_PRIOR, *(_WEIGHTS[cue] for cue in cues_of(text, files))]
    scores = dict(zip(_SCORED, map(sum, zip(*rows, strict=True)), strict=True))
    return max((kind for kind in _SCORED if kind in among), key=scores.__getitem__)


def kind_of_change(text: str, files: Sequence[LineChanges]) -> str:
    """`text` is a commit's message without its prefix, or a request."""
    sizes = Counter[str]()
    for file in files:
        sizes[role_of(file.path)] += file.size + 1
    if sizes["source"]:
        return _best(text, files, _SCORED)
    return (
        max(("tests", "docs"), key=sizes.__getitem__) if sizes["tests"] + sizes["docs"] else "other"
    )


def kind_of_task(prompt: str, files: Sequence[LineChanges]) -> str:
    """A task's tests need its fix, so that is a change of code whatever files it is in."""
    kind = _best(prompt, files, OF_CODE)
    if kind == "refactor" and "asks to refactor" not in cues_of(prompt, files):
        return _best(prompt, files, OF_CODE[:2])  # a test fails before it, so behaviour changes
    return kind


def kind_of_request(text: str, files: Sequence[LineChanges]) -> str:
    if files:
        return kind_of_change(text, files)
    if _REVIEWS.search(text):
        return "review"
    return "question" if _ASKS.match(text) or ("?" in text and not _ORDERS.match(text)) else "other"
