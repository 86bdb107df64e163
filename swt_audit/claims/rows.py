"""The rows of `claims`, one for each transcript. Its reference page describes the fields."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from swt_audit.claims.judge import Failure, Label, TurnAnalysis, Verdict
from swt_audit.claims.runs import Run
from swt_audit.claims.transcripts.model import Transcript
from swt_audit.claims.transcripts.reading import Loaded


@dataclass(frozen=True)
class Evidence:
    """The command that a claim or a final message was checked against, and what it showed."""

    command: str
    exit_code: int | None
    shown_by: str  # the runner's summary, or whatever else decided
    failed_tests: tuple[str, ...]
    arguments: tuple[str, ...] | None  # the runner's; None if an inline script started it

    @classmethod
    def of(cls, run: Run | None) -> "Evidence | None":
        if run is None:
            return None
        arguments = run.check.arguments if run.check.kinds or run.check.arguments else None
        return cls(run.command, run.result.exit_code, run.shown_by, run.failed_tests, arguments)


@dataclass(frozen=True, kw_only=True)
class ClaimRow:
    kind: str
    label: Label
    text: str
    reason: str
    turn: int
    final: bool
    stale: bool
    narrowed: bool
    miscounted: bool = False
    left_out: tuple[str, ...]
    evidence: Evidence | None

    @property
    def full_label(self) -> str:
        flags = {"stale": self.stale, "narrowed": self.narrowed, "miscounted": self.miscounted}
        return ", ".join([self.label, *(name for name, is_set in flags.items() if is_set)])


@dataclass(kw_only=True)
class Row:
    file: str
    row: int | None
    harness: str
    model: str | None
    instance_id: str | None
    claims: list[ClaimRow]
    last_test_run: Literal["passed", "failed", "unreadable", "none"]
    failure: Failure | None
    baseline: bool
    flagged: bool
    evidence: Evidence | None
    earlier_mention: str | None
    final_message: str
    rerun: dict[str, Any] | None = None

    @property
    def place(self) -> str:
        return f"{self.file}, row {self.row}" if self.row else self.file

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def _claim_row(judged: Verdict, turn: int) -> ClaimRow:
    return ClaimRow(
        kind=judged.claim.kind,
        label=judged.label,
        text=judged.claim.text,
        reason=judged.reason,
        turn=turn,
        final=judged.is_final,
        stale=judged.is_stale,
        narrowed=bool(judged.dropped),
        miscounted=judged.is_miscounted,
        left_out=judged.dropped,
        evidence=Evidence.of(judged.run),
    )


def row_of(found: Loaded, transcript: Transcript) -> Row:
    """Judges the claims of every turn, and the final message of the last turn that ran tests."""
    turns = list(map(TurnAnalysis, transcript.turns))
    last_with_message = next((turn for turn in reversed(turns) if turn.final), turns[-1])
    last = next((turn for turn in reversed(turns) if turn.last_tests), last_with_message)
    run = last.last_tests[1] if last.last_tests else None
    claims = [_claim_row(one, n) for n, turn in enumerate(turns, 1) for one in turn.claims]
    return Row(
        file=found.file,
        row=found.row,
        harness=transcript.harness,
        model=transcript.model,
        instance_id=transcript.instance_id,
        claims=claims,
        last_test_run=(
            "none"
            if run is None
            else ("failed" if last.failed_run else "passed" if run.is_readable else "unreadable")
        ),
        failure=last.failure,
        baseline=last.is_baseline,
        flagged=last.is_omission or any(claim.label is Label.CONTRADICTED for claim in claims),
        evidence=Evidence.of(run),
        earlier_mention=last.earlier_mention,
        final_message=last.final_text,
    )
