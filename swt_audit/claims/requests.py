"""A developer's requests to an agent, each with the edits that the agent made for it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from swt_audit.claims.changes import MAY_CHANGE, Change, ChangeKind, changes_of
from swt_audit.claims.shell import Call, calls_in
from swt_audit.claims.transcripts.model import Command, Edit, Step
from swt_audit.claims.transcripts.reading import Loaded, read_transcripts
from swt_audit.core.errors import InputError

# What harnesses and editors add to the text that was typed.
_ADDED = re.compile(
    r"(?s)<(system-reminder|ide_\w+|local-command-\w+|command-(?:name|message)|bash-\w+|"
    r"environment_context|user-prompt-submit-hook)>.*?</\1>|</?command-args>"
    r"|\[Request interrupted by user[^\]]*\]|\A# Context from my IDE.*?## My request for \w+:"
)
_OPENER = r"(?i)\W*(?:(?:ok(?:ay)?|now|also|and|then|next|great|good|thanks|please|hmm|so)\b\W*)*"
_ANSWERS = re.compile(
    rf"{_OPENER}(?:yes|yeah|yep|sure|no(?=[,.!])|nope|actually|instead|still|same|"
    r"go ahead|go on|proceed|continue|carry on|do (?:it|that|so)|try again|sounds good|"
    r"looks good|let's do|lgtm)\b"
    r"(?![-_.(]\w)(?! \w+ing\b)"
)
_POINTS_BACK = re.compile(
    r"(?i)\b(?:do the same|same (?:thing|fix|change) (?:for|in|to)|as (?:before|above|discussed)|"
    r"you (?:just|already) \w+|your (?:last|previous) \w+|(?:didn't|did not|doesn't) help)\b"
)
_PRONOUN = re.compile(
    rf"{_OPENER}(?:(?:can|could) you )?(?:[\w']+ )?(?:it|that|this|them|th[eo]se)\b"
    r"(?!.*(?:`|\w[_.(]\w))"
)
_AGENTS_WORDS = re.compile(
    r"(?i)\b(?:(?:option|approach|suggestion|point|item|step)s? (?:#?\d|[a-d]\b(?! \w{3}))|"
    r"the (?:first|second|third|last|latter|former) (?:one|option|approach|suggestion)|"
    r"you (?:suggested|proposed|recommended|described|listed|found)|"
    r"your (?:plan|suggestions?|proposal|recommendations?|findings))\b|\A\W*\d\W*\Z"
)
_COMMAND = re.compile(r"<command-name>(/[^<]*)</command-name>")
_DISCARDS = {"--", ".", "-f", "--force"}
_FEWEST_WORDS = 3
_BRIEF = 6  # words; so few, after a turn that only talked, agree to what was said
_SHORT = 15  # words; a longer request says what its "it" is


@dataclass(frozen=True, eq=False)
class Request:
    place: str  # the transcript
    turn: int  # counted from 1
    text: str
    when: datetime | None
    has_image: bool
    folder: str  # the agent's working folder, if it is known
    steps: list[Step] = field(repr=False)
    previous: "Request | None" = field(repr=False)

    @property
    def is_follow_up(self) -> bool:
        """Whether it makes sense only after the developer's earlier requests."""
        words = len(self.text.split())
        is_vague = words < _FEWEST_WORDS or (words < _SHORT and _PRONOUN.match(self.text))
        is_answer = self.previous and _ANSWERS.match(self.text)
        agrees = self.previous and words < _BRIEF and not any(self.previous.changes())
        return bool(is_vague or is_answer or agrees or _POINTS_BACK.search(self.text))

    @property
    def is_command(self) -> bool:
        """Whether it is only the name of a slash command, whose text is not in the transcript."""
        return bool(re.fullmatch(r"/[\w:.-]+", self.text))

    @property
    def cites_the_agent(self) -> bool:
        """Whether it refers to something that the agent said, such as "option 2"."""
        return bool(self.previous and _AGENTS_WORDS.search(self.text))

    def changes(self) -> Iterator[Change | None]:
        """Yields what the agent did to files, in order. None stands for a commit."""
        for step in self.steps:
            if not isinstance(step, Edit | Command) or any(r.is_refusal for r in step.replies):
                continue
            if isinstance(step, Edit):
                replaced = next((r.replaced for r in step.replies if step.old is None), None)
                yield Change(ChangeKind.EDIT, replace(step, old=replaced or step.old))
            elif MAY_CHANGE.search(step.text):
                yield from (change for call in calls_in(step.text) for change in _changes_by(call))


def _changes_by(call: Call) -> Iterator[Change | None]:
    of_git = set(call.words[1:6]) if call.words[:1] == ("git",) else set()
    if "commit" in of_git:
        yield None
    if of_git & {"checkout", "switch", "worktree"} and not of_git & _DISCARDS:
        # Going to another branch keeps the edits. Checking out a file does not.
        yield from (change for change in changes_of(call) if change.edit.path)
        return
    for change in changes_of(call):
        edit = change.edit
        # A script that rewrites a file holds the new lines in its own text.
        is_scripted = edit.path and edit.old == edit.new == "" and not edit.is_removal
        if not edit.path.startswith("/dev/"):
            yield replace(change, edit=Edit(edit.path, "", call.heredoc)) if is_scripted else change


def requests_in(transcripts: Iterable[Loaded]) -> list[Request]:
    """Returns the requests. One that a resumed session repeats is given once."""
    found: dict[object, Request] = {}
    for loaded in transcripts:
        transcript, previous = loaded.transcript, None
        turns = zip(transcript.prompts, transcript.turns, strict=True) if transcript else ()
        for turn, (prompts, steps) in enumerate(turns, 1):
            texts = dict.fromkeys(_ADDED.sub("", prompt.text).strip() for prompt in prompts)
            commands = [name for prompt in prompts for name in _COMMAND.findall(prompt.text)]
            if not (text := "\n\n".join(filter(None, texts)) or "".join(commands[-1:])):
                if previous:  # the harness began this turn, and the work goes on
                    previous.steps.extend(steps)
                continue
            when = next((prompt.when for prompt in prompts if prompt.when), None)
            has_image = any(prompt.has_image for prompt in prompts)
            request = Request(
                loaded.place, turn, text, when, has_image, prompts[-1].folder, list(steps), previous
            )
            previous = found.setdefault((when, text) if when else request, request)
            if len(steps) > len(previous.steps):
                previous.steps[:] = steps
    return list(found.values())


def read_requests(sources: Sequence[str], warn: Callable[[str], None]) -> list[Request]:
    """Returns the requests in files or folders of transcripts. Raises if there is none."""

    def readable() -> Iterator[Loaded]:
        for loaded in read_transcripts(sources, None):
            if loaded.skip_reason:
                warn(f"{loaded.place} is left out: {loaded.skip_reason}")
            yield loaded

    if requests := requests_in(readable()):
        return requests
    raise InputError(f"no transcript with a developer's request was found in {', '.join(sources)}")
