"""The client of the fork server, which tests each mutant in a fork of one warm process.

It is much faster than a new process for each. Predictions never go through it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

from pydantic import BaseModel, NonNegativeInt, ValidationError

from swt_audit.core.cache import digest
from swt_audit.core.errors import Status
from swt_audit.engine.executor import Executor
from swt_audit.engine.store import Store
from swt_audit.grading.outcome import Outcome, Report, TestStatus
from swt_audit.languages.backends.base import Backend
from swt_audit.languages.events import read_events
from swt_audit.languages.python.mutant_scope import scope_of
from swt_audit.languages.trial import Trial
from swt_audit.source.changes import File, fingerprint
from swt_audit.source.python_source import Source

NO_TEST = ""  # stands for the failing test of a run that was cut short
_BATCH = 200

# A mutant: new content for Python files that the trial's tree already has.
Edit = Mapping[str, File]
# Its outcome's notes are all the tests that pass without a mutant, within the `WorkLimits`.
NO_MUTANT: Edit = {}


@dataclass(frozen=True)
class WorkLimits:
    """Limits in function calls, which keep slow tests from taking up a search."""

    survey: int  # for all the tests, as they run without a mutant
    test: int  # a power of two; a test that reaches it is left out
    mutant: int  # for the tests of one mutant
    words: Sequence[str]  # tests with one of these in their name are surveyed first
    exempt: Sequence[str] = ()  # tests that run whatever they cost


@dataclass(frozen=True)
class MutantBatch:
    """What the mutants of one call share: the code they start from, and the tests to run."""

    trial: Trial
    # Those that can kill a mutant, by runner's id, in the order of a full run. None means all.
    tests: Sequence[str] | None
    priority: Sequence[str] = ()  # those to try first, in this order
    # A cap on the covering tests that each mutant runs. With a cap, the server also skips its
    # costliest safeguards, so a reported failure is likely and not certain.
    most_tests: int | None = None
    work: WorkLimits | None = None
    only_lists: bool = False  # no mutant runs, and its outcome's notes are the tests that would


@dataclass(frozen=True)
class NotForked:
    """Why a fork could not try a mutant."""

    reason: str


ForkAnswer = Outcome | NotForked


class _Event(BaseModel):
    """A line of the server's output. `number` is a mutant's position in the request."""

    event: str
    number: NonNegativeInt = 0
    numbers: list[NonNegativeInt] = []
    killer: str | None = None
    passed: tuple[str, ...] = ()
    is_late: bool = False
    early: bool = False  # the changed code also ran before the fork, without the change
    seconds: float = 0
    reason: str = ""

    def outcome(self) -> Outcome:
        if self.killer is None:
            is_whole = not self.early
            return Outcome(finished=is_whole, exit_code=0, seconds=self.seconds, notes=self.passed)
        message = Status.TIMEOUT if self.is_late else ""
        failure = Report(id=self.killer, status=TestStatus.FAILED, message=message)
        return Outcome(tests=(failure,), exit_code=1, seconds=self.seconds)


def fails_a_test(answer: ForkAnswer) -> bool:
    """Whether a test killed the mutant, other than by timing out."""
    return isinstance(answer, Outcome) and any(not report.message for report in answer.tests)


def save_answer(store: Store, key: str, answer: ForkAnswer) -> None:
    store.save_outcome(key, Outcome(log=answer.reason) if isinstance(answer, NotForked) else answer)


def stored_answer(store: Store, key: str, seconds: float) -> ForkAnswer | None:
    stored = store.outcome(key, seconds)
    return NotForked(stored.log) if stored and stored.exit_code is None else stored


def _staged(trial: Trial, edits: Sequence[Edit]) -> tuple[dict[str, str], list[object]]:
    """Returns the server's input files, and for each mutant what it has of each path."""
    inputs: dict[str, str] = {}

    def staged(content: bytes) -> str:
        inputs[name := f"variant-{len(inputs)}"] = content.decode(errors="surrogateescape")
        return name

    def described(path: str, file: File) -> object:
        scope = scope_of(source, file.content) if (source := sources[path]) else None
        if scope is None:
            return {"whole": staged(file.content)}
        texts = {"whole": scope.whole, "old": scope.old, "new": scope.new}
        return {name: staged(text) for name, text in texts.items()} | {"lines": list(scope.lines)}

    paths = {path for edit in edits for path in edit}
    originals = {path: trial.changes.get(path, trial.tree.file(path)) for path in paths}
    sources = {path: file and Source.of(file.content) for path, file in originals.items()}
    return inputs, [{path: described(path, file) for path, file in e.items()} for e in edits]


class ForkServer:
    """Tests mutants, and stores the outcomes. Each holds only the first failing test, if any."""

    def __init__(self, executor: Executor, store: Store, backend: Backend) -> None:
        self._executor = executor
        self._store = store
        self._backend = backend

    def run(
        self, batch: MutantBatch, edits: Sequence[Edit], most_failures: int | None = None
    ) -> list[ForkAnswer]:
        """Returns an answer for each edit in order, stopping once `most_failures` are killed."""
        trial = batch.trial
        identity = self._backend.identity(trial.environment)
        base = digest(
            "forked",
            trial.digest(identity),
            batch.tests,
            batch.priority,
            batch.most_tests,
            batch.work and asdict(batch.work),
            batch.only_lists,
        )
        keys = [digest(base, fingerprint(edit)) for edit in edits]
        found: dict[str, ForkAnswer] = {}
        for key in keys:
            if stored := stored_answer(self._store, key, trial.limits.seconds):
                found[key] = stored
        for position, key in enumerate(keys):
            if most_failures == 0:
                return [found[key] for key in keys[:position]]
            if key not in found:
                rest = zip(keys[position:], edits[position:], strict=True)
                left = [(key, edit) for key, edit in rest if key not in found]
                found |= self._answers(batch, dict(left[:_BATCH]), most_failures)
            if most_failures and fails_a_test(found[key]):
                most_failures -= 1
        return [found[key] for key in keys]

    def _answers(
        self, batch: MutantBatch, edits: Mapping[str, Edit], most_failures: int | None
    ) -> dict[str, ForkAnswer]:
        """Runs one server, and stores and returns its answers. The first edit always gets one."""
        keys = list(edits)
        answers, last = self._serve(batch, list(edits.values()), most_failures)
        found = {key: answers[number] for number, key in enumerate(keys) if number in answers}
        for key, answer in found.items():
            save_answer(self._store, key, answer)
        if last is None:
            return dict.fromkeys(keys, NotForked("the runner cannot be forked")) | found
        if last < len(keys):
            found.setdefault(keys[last], NotForked("it ended the fork server"))
        # This happens if the server's output was garbled.
        found.setdefault(keys[0], NotForked("the fork server passed over it"))
        return found

    def _serve(
        self, batch: MutantBatch, edits: Sequence[Edit], most_failures: int | None
    ) -> tuple[dict[int, ForkAnswer], int | None]:
        """Returns the answers by position, and the position of the last mutant that was begun."""
        inputs, staged = _staged(batch.trial, edits)
        request = {
            "variants": staged,
            "tests": batch.tests and list(batch.tests),
            "priority": list(batch.priority),
            "most_tests": batch.most_tests,
            "work": batch.work and asdict(batch.work),
            "only_lists": batch.only_lists,
            "most_failures": most_failures,
            "survey_seconds": 3 * batch.trial.limits.seconds,
        }
        # Each fork has a limit of its own, so this one is only for a server that hangs.
        limits = batch.trial.limits
        limits = replace(limits, seconds=limits.seconds * (4 + len(edits)))
        trial = replace(batch.trial, limits=limits)
        launch = partial(trial.language.launch_forks, request=request, files=inputs)
        done = self._executor.run_command(trial, self._backend, launch)
        answers: dict[int, ForkAnswer] = {}
        last = None
        for fields in read_events(done.stdout):
            try:
                event = _Event.model_validate(fields)
            except ValidationError:
                return {}, None
            if event.event == "trying":
                last = event.number
            elif event.event == "tried":
                answers[event.number] = event.outcome()
            elif event.event == "refused":
                answers |= dict.fromkeys(event.numbers, NotForked(event.reason))
        return answers, last
