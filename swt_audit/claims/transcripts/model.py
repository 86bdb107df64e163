"""The common form of a transcript. A turn is all that the agent does after one user prompt."""

from dataclasses import dataclass, field
from datetime import datetime

from swt_audit.claims.transcripts.tool_results import Reply, Result, result_of
from swt_audit.core.lazy import lazy


@dataclass(frozen=True)
class Prompt:
    text: str
    when: datetime | None = None
    has_image: bool = False
    folder: str = ""  # the agent's working folder


@dataclass(frozen=True)
class Message:
    text: str
    is_closing: bool = False  # sent on submitting the work, though more steps may follow


@dataclass
class Command:
    text: str
    replies: list[Reply] = field(default_factory=list)  # several if the agent polled it
    is_delegated: bool = False  # a sub-agent's task, whose own commands are not shown

    @lazy
    def result(self) -> Result:
        return result_of(self.replies)


@dataclass
class Edit:
    path: str
    old: str | None = None  # None where the whole file is written, or the old text is unknown
    new: str = ""
    is_removal: bool = False
    replies: list[Reply] = field(default_factory=list)


Step = Message | Command | Edit
Turn = list[Step]


@dataclass(frozen=True)
class Transcript:
    harness: str
    turns: list[Turn]
    prompts: list[list[Prompt]]  # what began each turn
    model: str | None = None
    instance_id: str | None = None
    patch: str | None = None
