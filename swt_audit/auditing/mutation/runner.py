"""Runs tests on mutants of the gold patch, to find those that survive."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.mutation.limits import limited, most_alone
from swt_audit.core.lazy import memoized
from swt_audit.engine.fork_server import (
    NO_MUTANT,
    NO_TEST,
    Edit,
    ForkAnswer,
    ForkServer,
    MutantBatch,
    NotForked,
    fails_a_test,
)
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.schemata import Schemata
from swt_audit.grading.listed_tests import listed_tests
from swt_audit.grading.outcome import Outcome, passed_ids
from swt_audit.languages.base import Feature
from swt_audit.languages.mutant import Mutant
from swt_audit.languages.trial import Trial
from swt_audit.source.changes import Changes
from swt_audit.source.roles import is_compiler_input

_UNCOMPILED = (
    "(it does not compile)"  # in place of a test, for a mutant that says nothing of the tests
)
_MOST_EXEMPT = 10  # fail-to-pass tests that run whatever they cost
_MOST_SUSPECTS = 3
_MOST_UNFORKED = 10


def _nearest_first(tests: Sequence[str], chosen: set[str]) -> list[str]:
    places = [n for n, test in enumerate(tests) if test in chosen] or [0]
    order = sorted(range(len(tests)), key=lambda n: min(abs(n - place) for place in places))
    return [tests[n] for n in order]


class MutantRunner:
    """Runs mutants, each given as changes to the tree that has the gold patch and tests."""

    def __init__(self, gold: GoldRuns) -> None:
        self._gold = gold
        self._prepared = gold.prepared

    @memoized
    def _graded(self) -> list[str]:
        """Returns the runner's ids of the graded tests, in the order of a full run."""
        graded = set(self._gold.reliably_passing(listed_tests(self._gold.graded_task())))
        return [report.id for report in self._gold.after().outcome.tests if report.id in graded]

    @memoized
    def _priority(self) -> list[str]:
        """Returns the fail-to-pass tests, and then the others by their distance from one."""
        return _nearest_first(self._graded(), set(self._gold.reproducing()))

    def _trial(self, mutant: Changes) -> Trial:
        gold, prepared = self._gold, self._prepared
        changes = prepared.with_gold_tests({**prepared.fix, **mutant})
        limits = prepared.limits(gold.after().outcome, changes)
        return prepared.trial(gold.environment, changes, prepared.graded_files, limits)

    def _batch(self) -> MutantBatch:
        return MutantBatch(self._trial({}), self._graded(), self._priority())

    def likeliest(self, context: CheckContext) -> MutantBatch:
        """Returns the graded tests, within the audit's limits."""
        reproducing = set(self._gold.reproducing())
        exempt = [test for test in self._graded() if test in reproducing][:_MOST_EXEMPT]
        return limited(context, self._batch(), exempt)

    def in_forks(self, mutants: Sequence[Changes]) -> list[ForkAnswer]:
        """Runs graded tests in forks. A failure is final; a pass is not, as few tests ran."""
        return self.against(self._batch(), mutants)

    def against(
        self, batch: MutantBatch, mutants: Sequence[Changes], most_failures: int | None = None
    ) -> list[ForkAnswer]:
        """Runs the batch's tests in forks, and stops once `most_failures` mutants have failed."""
        prepared = self._prepared
        if prepared.has(Feature.SCHEMATA):
            return Schemata(self._gold).run(batch, mutants, most_failures)
        edits = [self._as_edit(mutant) for mutant in mutants]
        server = ForkServer(prepared.session.executor, prepared.session.store, prepared.backend)
        forkable = [edit for edit in edits if not isinstance(edit, NotForked)]
        answers = iter(server.run(batch, forkable, most_failures))
        found: list[ForkAnswer] = []
        for edit in edits:
            answer = edit if isinstance(edit, NotForked) else next(answers, None)
            if answer is None:
                break
            found.append(answer)
        return found

    def failed(self, mutant: Changes) -> list[str]:
        """Returns the graded tests that the mutant does not pass, in a new process."""
        outcome = self._prepared.run_trial(replace(self._trial(mutant), control=self._trial({})))
        if self._gold.fails_to_compile(outcome):
            return [_UNCOMPILED]
        is_cut_short = outcome.stopped or outcome.was_killed
        return list(self._gold.tests_failed_by(outcome)) or ([NO_TEST] if is_cut_short else [])

    def survives(self, mutant: Changes) -> bool:
        return not self.failed(mutant)

    def failed_of(self, mutant: Changes, chosen: Sequence[str]) -> list[str]:
        """Like `failed`, but runs only some of the graded tests."""
        prepared = self._prepared
        if not prepared.has(Feature.CHOSEN_TESTS) or len(chosen) == len(self._graded()):
            return self.failed(mutant)
        control = replace(self._trial({}), chosen=chosen)
        if prepared.has(Feature.SCHEMATA):
            control = Schemata(self._gold).holding(control, chosen)
        trial = replace(self._trial(mutant), chosen=chosen, files=control.files, control=control)
        outcome = prepared.run_trial(trial)
        if self._gold.fails_to_compile(outcome):
            return [_UNCOMPILED]
        lost = set(passed_ids(prepared.run_trial(control))) - set(passed_ids(outcome))
        return [test for test in chosen if test in lost]

    def _as_edit(self, mutant: Changes) -> Edit | NotForked:
        prepared = self._prepared
        if not prepared.has(Feature.FORKS):
            return NotForked("its language has no fork server")
        if prepared.tree.is_compiled and any(map(is_compiler_input, mutant)):
            return NotForked("it needs a rebuild")
        edit = {}
        for path, file in mutant.items():
            old = prepared.fix_and_tests.get(path, prepared.tree.file(path))
            if not (file and old and file.kind == old.kind != "link"):
                return NotForked("it adds or removes a file")
            if not path.endswith(".py") or prepared.is_test_path(path):
                return NotForked("it changes data or tests")
            edit[path] = file
        return edit


@dataclass(frozen=True)
class Survivor:
    """A mutant that passed the graded tests likeliest to fail. It has yet to pass a full run."""

    mutant: Mutant
    can_fork: bool
    runs_at_start: bool = False  # so a fork shows only a part of what it changes


def find_survivors(
    context: CheckContext, gold: GoldRuns, mutants: Sequence[Mutant], also: Sequence[Changes] = ()
) -> tuple[list[Survivor], dict[int, str]]:
    """Runs every mutant: in a fork where it can, and otherwise in a new process.

    Returns the survivors, and the test that killed each other mutant, by its `id`. The changes in
    `also` are only run, so that their outcomes are stored.
    """
    runner = MutantRunner(gold)
    batch = runner.likeliest(context)
    changes = [*also, *(mutant.changes for mutant in mutants)]
    surveyed, *answers = runner.against(batch, [NO_MUTANT, *changes])
    quick = set(surveyed.notes if isinstance(surveyed, Outcome) else ()) or batch.priority
    likeliest = [test for test in batch.priority if test in quick][: batch.most_tests]
    if gold.prepared.has(Feature.SCHEMATA):
        likeliest = list(Schemata(gold).likeliest(batch).chosen)
    survivors, killers = [], {}
    is_shared = any(isinstance(one, Outcome) and not one.compiler_error for one in answers)
    alone = most_alone(context, is_shared=is_shared)
    for mutant, answer in zip(mutants, answers[len(also) :], strict=True):
        if isinstance(answer, NotForked):
            if not (mutant.is_in_fix and alone):
                continue  # it is not worth a process of its own
            alone -= 1
        elif answer.compiler_error:
            continue
        can_fork = isinstance(answer, Outcome)
        failed = [report.id for report in answer.tests] if isinstance(answer, Outcome) else []
        is_unsure = not failed and not (isinstance(answer, Outcome) and answer.finished)
        if is_unsure and mutant.is_in_fix:
            failed = runner.failed_of(mutant.changes, likeliest)
        if failed == [_UNCOMPILED]:
            continue
        if failed:
            killers[id(mutant)] = failed[0]
        else:
            survivors.append(Survivor(mutant, can_fork, can_fork and is_unsure))
    return sorted(survivors, key=lambda one: not one.can_fork), killers


def suspects(
    gold: GoldRuns,
    batch: MutantBatch,
    survivors: Sequence[Survivor],
    effort: int,
    also: Sequence[Changes] = (),
) -> list[Mutant]:
    """Returns the survivors that may fail the batch's tests, so are worth an ordinary run.

    The changes in `also` are only run, so that their outcomes are stored.
    """
    mutants = [one.mutant for one in survivors if one.can_fork]
    changes = [*also, *(mutant.changes for mutant in mutants)]
    answers = MutantRunner(gold).against(batch, changes, _MOST_SUSPECTS * effort)[len(also) :]
    paired = list(zip(mutants, answers, strict=False))
    failing = [mutant for mutant, answer in paired if fails_a_test(answer)]
    unforked = [one.mutant for one in survivors if not one.can_fork]
    unforked += (mutant for mutant, answer in paired if isinstance(answer, NotForked))
    return failing + unforked[: _MOST_UNFORKED * effort]
