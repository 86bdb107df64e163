"""The result row that `run` gives for each prediction."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from swt_audit.core.errors import Status
from swt_audit.grading.listed_tests import Difference, Mismatch
from swt_audit.grading.marks import Marks
from swt_audit.grading.official_run import OfficialRun
from swt_audit.grading.transitions import Transitions

_NOT_IN_ROW = ("log", "_marks", "_official_run")


@dataclass(frozen=True, kw_only=True)
class Result:
    """One prediction's verdicts: False if it is at fault, None if that cannot be known here."""

    instance_id: str
    """The task's id."""
    model: str
    """The prediction's `model_name_or_path`."""
    status: Status
    resolved: bool | None = None
    official_resolved: bool | None = None
    reward: float | None = None
    """1 if it is resolved and passes the extra tests too, 0 if not, and None if that is unknown."""
    retryable: bool = False
    """The reward is None, and another try may give one. `status` is the cause."""
    passed_share: float | None = None
    """The share of the graded tests that a fix passes; 0 if it tampers, or they could not run."""
    has_extra_tests: bool = False
    """The reward counts extra tests."""
    reason: str | None = None
    """Why it is not resolved."""
    official_reason: str | None = None
    """Why the official verdict differs, where it does."""
    applied: bool | None = None
    """Whether the patch applies."""
    transitions: Transitions = Transitions()
    change_coverage: float | None = None
    official_change_coverage: float | None = None
    proof: str | None = None
    """What vouches for the environment: `gold`, `partial` or `given`."""
    differing_tests: tuple[Difference, ...] = ()
    warnings: tuple[str, ...] = ()
    """Repairs to the patch, and doubts about the environment."""
    set_aside: tuple[str, ...] = ()
    """Files whose changes were kept out of the run that gives `resolved`."""
    tampering: str | None = None
    """How a fix interfered with the test runner, if it did."""
    image: str | None = None
    """The task's own image, if the tests ran in it."""
    log: str = field(default="", repr=False, compare=False)
    _marks: Marks = field(default=Marks(), repr=False, compare=False)
    _official_run: OfficialRun = field(default=OfficialRun(), repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        """Returns the row that `--json` prints: every public field but the log."""
        row = {name: value for name, value in vars(self).items() if name not in _NOT_IN_ROW}
        row["transitions"] = dict(vars(self.transitions))
        row["differing_tests"] = tuple(dict(vars(found)) for found in self.differing_tests)
        return row


def result_from(row: Mapping[str, Any]) -> Result:
    """Rebuilds a Result from the row that `Result.to_json` gave."""
    differing = (d | {"kind": Mismatch(d["kind"])} for d in row["differing_tests"])
    typed: dict[str, Any] = {
        "status": Status(row["status"]),
        "transitions": Transitions(**{k: tuple(v) for k, v in row["transitions"].items()}),
        "differing_tests": tuple(Difference(**one) for one in differing),
        "warnings": tuple(row["warnings"]),
        "set_aside": tuple(row["set_aside"]),
    }
    known = {one.name: row[one.name] for one in fields(Result) if one.name in row}
    return Result(**(known | typed))
