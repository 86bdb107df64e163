"""Chooses, completes and audits a mined task's statement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from swt_audit.benchmarks.task import Task
from swt_audit.models.client import Model
from swt_audit.models.prompt_parts import tagged
from swt_audit.models.spending import ModelError
from swt_audit.workflows.mine.drop_reasons import Dropped, DropReason
from swt_audit.workflows.mine.statements.behaviour import Behaviour
from swt_audit.workflows.mine.statements.checks import Demands, leaks
from swt_audit.workflows.mine.statements.messages import summary_of

_REWRITE = """\
Rewrite this draft as the issue that a user of the project would file. Say what happens now, and \
what should happen in general. Keep the names of functions, options and errors exactly. Do not say \
how to change the code, and do not guess the values that the draft leaves out. Reply with the \
issue's text alone."""
_FEWEST_WORDS = 8
_SHORTEST_VALUE = 4  # characters; a shorter one may be there by chance


@dataclass(frozen=True)
class Statement:
    text: str
    source: str  # `issue`, `transcript` or `commit-message`
    hints: str = ""  # the issues' comments from before work on the fix began
    issues: tuple[int, ...] = ()
    failure: str = ""  # a warning, if GitHub or the model could not be asked
    rewritten_by: str | None = None
    leaks: Sequence[str] = ()
    is_completed: bool = False  # names or wording that the tests need were added


@dataclass(frozen=True)
class Writer:
    task: Task
    demands: Demands
    behaviour: Behaviour

    def _built(self, messages: str) -> str:
        """Returns the fullest text that does not leak: the message is the likelier to."""
        summary, examples = summary_of(messages, self.demands.internals), self.behaviour.text
        subject = summary.partition("\n")[0]
        # Where tests show a bug, a message's body adds its cause. For a feature, it adds its use.
        is_bug_shown = self.behaviour.has_new_tests and not self.demands.names
        starts = [subject, ""] if is_bug_shown else [summary, subject, ""]
        texts = ["\n\n".join(filter(None, [start, examples])) for start in starts]
        # Tests and the fix can share code, such as a table's row. That is no fault of the message.
        own = len(leaks(self.task, examples))
        return next(text for text in texts if len(leaks(self.task, text)) <= own)

    def _is_sound(self, text: str, draft: str) -> bool:
        values = (one for one in self.behaviour.withheld if len(one) >= _SHORTEST_VALUE)
        tells = any(value in text and value not in draft for value in values)
        is_leaking = len(leaks(self.task, text)) > len(leaks(self.task, draft))
        return len(text.split()) >= _FEWEST_WORDS and not (tells or is_leaking)

    def _rewritten(self, statement: Statement, model: Model) -> Statement:
        try:
            reply = model.ask(f"{_REWRITE}\n\n{tagged('draft', statement.text)}")
        except ModelError as error:
            return replace(statement, failure=f"its statement was not rewritten: {error}")
        text = reply.text.strip()
        if reply.is_cut_off or not self._is_sound(text, statement.text):
            return statement
        return replace(statement, text=text, rewritten_by=model.name)

    def written(self, found: Statement, model: Model | None) -> Statement:
        """Returns the statement for what was found: an issue, a request or commit messages."""
        if found.source == "commit-message":
            found = replace(found, text=self._built(found.text))
            found = self._rewritten(found, model) if model and found.text else found
        if not found.text:
            raise Dropped(DropReason.NO_STATEMENT)
        added = self.demands.unstated_in(found.text)
        return replace(
            found,
            text="\n\n".join([found.text, *added]),
            leaks=leaks(self.task, found.text),
            is_completed=bool(added),
        )
