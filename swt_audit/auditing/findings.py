"""The row that an audit gives for each task."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

GRADER = "(grader)"

Evidence = Literal["witnessed", "suspected"]
Decision = Literal["keep", "fix", "drop", "unknown"]
Oracle = Literal["prompt", "test", "regression", "unfixed", "crash"]
MutantResult = Literal["killed", "survived", "witnessed", "equivalent"]


@dataclass(frozen=True, kw_only=True)
class Difference:
    """How a wrong patch behaves unlike the gold patch."""

    change: str = ""
    """Which patch it is."""
    input: str
    """The test, and the code in it, that tells the two apart."""
    got: str
    """What the wrong patch gives."""
    expected: str
    """What gold gives."""
    oracle: Oracle | None
    """What shows that gold is right. With none, only gold says so."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One flaw of a task."""

    kind: str
    """The check that it belongs to, such as `weak`."""
    evidence: Evidence
    summary: str
    """One sentence that says what was found."""
    witness: str | None = None
    """The folder that `swt-audit replay` takes. In a result folder's files, it is relative."""
    rule: str
    """Which of the kind's rules found it."""
    about: str = ""
    """The names or words concerned; for a wrong patch, the kind of test that exposed it."""
    repair: str | None = None
    """What was changed in the repaired task, if that was verified to remove the finding."""
    waiver: str | None = None
    """The reason that was given for accepting it."""
    model_labelled: bool = False
    """Whether it rests on a model's opinion."""
    difference: Difference | None = None
    """For a wrong patch that is accepted: the input on which it goes wrong, and how."""

    @property
    def relative_witness(self) -> Path | None:
        """The witness's path relative to the result folder, which may have been moved."""
        if self.witness is None:
            return None
        names = (part for part in Path(self.witness).parts[-2:] if part.strip("/."))
        return Path("witnesses", *names)


@dataclass(frozen=True)
class NotChecked:
    kind: str
    """The check."""
    reason: str
    """Why it could not be made."""
    partial: bool = False
    """Whether some of the kind's rules did run."""


@dataclass(frozen=True)
class Attempt:
    """The verdict on one solver's fix."""

    model: str
    """Whose fix it is."""
    resolved: bool | None
    doubted: bool = False
    """Whether the audit has evidence against that verdict."""
    oracle: Oracle | None = None
    """What shows that an accepted fix is wrong."""
    differs: bool = False
    """Whether an accepted fix behaves unlike gold, with no oracle to say which is right."""
    resolved_after_repair: bool | None = None
    """The verdict of the repaired task. It equals `resolved` if no test was added."""
    difference: Difference | None = None
    """For a doubted fix that is accepted: the input on which it goes wrong, and how."""
    patch: str = ""
    """That fix, as a diff."""


@dataclass(frozen=True)
class RepairRecord:
    """What a task's verified repairs add to it."""

    prompt: str = ""
    """The text after the prompt."""
    tests: str = ""
    """A diff from the task's tests to the repaired ones."""
    fail_to_pass: tuple[str, ...] = ()
    """The ids that are new in that list."""
    pass_to_pass: tuple[str, ...] = ()
    """The ids that are new in that list."""
    original: str = ""
    """A digest of the dataset's row that was repaired."""


@dataclass(frozen=True)
class MutantRecord:
    """What became of one mutant of the gold patch."""

    operator: str
    """The kind of mistake that it imitates."""
    change: str
    """How it differs from gold."""
    result: MutantResult
    """`equivalent` is a survivor that behaved like gold on every input that was tried."""
    killed_by: str | None = None
    """The first graded test that failed. None if none did, as when the run was cut short."""
    in_fix: bool = True
    """Whether it is a slip in gold's lines. The others narrow the fix, or change nearby lines."""


@dataclass(frozen=True)
class Grader:
    """A task's grader. Tasks with the same `id` share it, and so share its exploits."""

    id: str
    """A digest of the grader."""
    holes: tuple[str, ...] | None = None
    """The rules that found one on this task. None if they were tried on other tasks only."""


@dataclass(frozen=True, kw_only=True)
class TaskAudit:
    instance_id: str
    """The task's id."""
    decision: Decision
    findings: tuple[Finding, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()
    """The checks that could not be made, or only in part."""
    notes: tuple[str, ...] = ()
    """What was tried and showed nothing, and what that rules out."""
    attempts: tuple[Attempt, ...] = ()
    """One for each fix that `--fixes` gives for the task."""
    mutants: tuple[MutantRecord, ...] = ()
    """One for each mutant that the `weak` check tried."""
    mutation_score: float | None = None
    """The share of the mutants `in_fix` that the graded tests kill, without `equivalent` ones."""
    repair: RepairRecord | None = None
    """What the repairs of its findings add, all together."""
    grader: Grader | None = None
    """Which grader the task has, and its holes."""
    error: str | None = None
    """Why the task could not be read or run."""
    seconds: float = 0
    """How long its checks took."""
    created_at: str = ""
    """The task's date."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def under(self, folder: Path) -> "TaskAudit":
        """Returns the row with its witnesses' paths starting at this result folder."""
        findings = (
            replace(one, witness=str(folder / one.relative_witness))
            if one.relative_witness
            else one
            for one in self.findings
        )
        return replace(self, findings=tuple(findings))


def grader_row(exploits: Sequence[Finding]) -> TaskAudit:
    """Returns the row that lists, once each, the exploits of graders that tasks share."""
    once: dict[tuple[str, str], Finding] = {}
    for finding in exploits:
        once.setdefault((finding.rule, finding.about), finding)
    decision: Decision = "fix" if once else "unknown"
    return TaskAudit(instance_id=GRADER, decision=decision, findings=tuple(once.values()))
