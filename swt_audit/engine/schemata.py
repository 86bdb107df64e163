"""Tests many mutants in one build, for the languages that have mutant schemata."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from swt_audit.core.cache import digest
from swt_audit.core.errors import Status, TaskError
from swt_audit.engine.executor import is_lasting
from swt_audit.engine.fork_server import (
    ForkAnswer,
    MutantBatch,
    NotForked,
    fails_a_test,
    save_answer,
    stored_answer,
)
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.grading.outcome import Outcome, Report, TestStatus, passed_ids
from swt_audit.languages.common.dialect import Dialect
from swt_audit.languages.common.language import CommandLanguage
from swt_audit.languages.common.marked_code import blamed
from swt_audit.languages.common.schema_run import LAST
from swt_audit.languages.common.schemata import MUTANT, MutantBody, mutant_body, schema
from swt_audit.languages.trial import Trial
from swt_audit.source.changes import Changes, fingerprint

_MOST_BUILDS = 6  # each drops the mutants that the one before could not compile
_LIKELIEST = 50
_HANG_SHARE = 1 / 6  # of a trial's time limit, for a run that has nothing to compile


def _answer(tests: Sequence[str], outcome: Outcome) -> Outcome:
    """Returns a mutant's outcome as a fork's is: with only the first test that it fails."""
    passed, ran = set(passed_ids(outcome)), {report.id for report in outcome.tests}
    lost = sorted((test for test in tests if test not in passed), key=lambda test: test not in ran)
    if not lost:
        return Outcome(finished=True, exit_code=0)
    failure = Report(id=lost[0], status=TestStatus.FAILED, message=outcome.stopped or "")
    return Outcome(tests=(failure,), exit_code=1)


@dataclass(frozen=True)
class Schemata:
    gold: GoldRuns

    @property
    def prepared(self) -> PreparedTask:
        return self.gold.prepared

    @property
    def _language(self) -> CommandLanguage:
        assert isinstance(self.prepared.language, CommandLanguage)
        return self.prepared.language

    @property
    def dialect(self) -> Dialect:
        return self._language.dialect

    def _key(self, trial: Trial) -> str:
        identity = self.prepared.backend.identity(trial.environment)
        return digest("schemata", trial.digest(identity))

    def _execute(
        self, trial: Trial, mutants: Sequence[int], most_failures: int | None = None
    ) -> dict[int, Outcome]:
        """Returns the outcomes of `SchemaRun`. Raises if the machine cut one short."""
        prepared, seconds = self.prepared, trial.limits.seconds
        build = prepared.backend.build(trial.tree, trial.environment)
        run = self._language.schema_run(trial, build, mutants)
        # A project's own build may fail at a late step, which its tests do not need.
        is_failing = self.gold.after().outcome.compiler_error
        tolerated = len(trial.environment.before_tests) if is_failing else 0
        launch = run.launch(seconds * _HANG_SHARE, most_failures, tolerated)
        # Each run has a limit of its own, so this one is only for a build that hangs.
        limits = replace(trial.limits, seconds=seconds * (4 + len(mutants)))
        whole = replace(run.trial, limits=limits)
        done = prepared.session.executor.run_command(whole, prepared.backend, lambda *_: launch)
        outcomes = run.outcomes(done)
        is_killed = any(one.was_killed for one in outcomes.values()) and not done.stopped
        if is_killed or done.was_killed or done.stopped is Status.TIMEOUT:
            prepared.session.transient_errors.append(
                why := "a run of mutants timed out or was killed"
            )
            raise TaskError(Status.INCONCLUSIVE, why, done.log)
        return outcomes

    def once(self, trial: Trial) -> Outcome:
        """Runs tests that may not compile or end. A hang costs less time than in a trial."""
        store, key = self.prepared.session.store, self._key(trial)
        if not (outcome := store.outcome(key, trial.limits.seconds)):
            outcome = self._execute(trial, [])[0]
            if not outcome.stopped and is_lasting(trial, outcome):
                store.save_outcome(key, outcome)
        return outcome

    def _with_schema(self, trial: Trial, bodies: Mapping[int, MutantBody]) -> Trial:
        prepared = self.prepared
        files = schema(self.dialect, prepared.fix, bodies)
        tested = {
            path: prepared.with_tests_of(path, file, trial.changes.get(path)) or file
            for path, file in files.items()
        }
        return replace(trial, changes={**trial.changes, **tested})

    def holding(self, trial: Trial, tests: Sequence[str]) -> Trial:
        """Returns the trial without the files that have none of these tests."""
        holds = self.dialect.may_hold
        files = [path for path in trial.files if any(holds(path, test) for test in tests)]
        return replace(trial, files=files or trial.files)

    def likeliest(self, batch: MutantBatch) -> Trial:
        """Returns the trial that runs the batch's likeliest tests."""
        tests, holds = list(batch.priority or batch.tests or ()), self.dialect.may_hold
        # Where each file costs seconds to load, only those of the very likeliest tests are run.
        trial = self.holding(batch.trial, tests[:_LIKELIEST] if batch.priority else tests)
        chosen = [test for test in tests if any(holds(path, test) for path in trial.files)]
        return replace(trial, chosen=chosen[: batch.most_tests])

    def _answers(
        self, batch: MutantBatch, bodies: Mapping[int, MutantBody], most_failures: int | None
    ) -> dict[int, ForkAnswer]:
        answers: dict[int, ForkAnswer] = {}
        for _ in range(_MOST_BUILDS):
            left = {number: body for number, body in bodies.items() if number not in answers}
            if not left:
                return answers
            trial = self._with_schema(self.likeliest(batch), left)
            outcomes = self._execute(trial, list(left), most_failures)
            plain = outcomes[0]
            if uncompiled := plain.compiler_error and blamed(plain.log, trial.changes, MUTANT):
                failure = Outcome(exit_code=1, compiler_error=plain.compiler_error)
                answers |= dict.fromkeys(uncompiled, failure)
                continue
            tried = {number: one for number, one in outcomes.items() if number > 0}
            if crashed := [number for number, one in tried.items() if one.stopped is Status.CRASH]:
                # The others of its group may have used up most of the memory or the processes.
                answers |= dict.fromkeys(crashed, NotForked("the run of all mutants ended in it"))
                continue
            passing = (set(passed_ids(one)) for number, one in outcomes.items() if number <= 0)
            steady = set.intersection(*passing)
            tests = [test for test in trial.chosen or passed_ids(plain) if test in steady]
            if 2 * len(tests) <= len(trial.chosen) or LAST not in outcomes:
                break
            return answers | {number: _answer(tests, one) for number, one in tried.items()}
        return answers

    def run(
        self, batch: MutantBatch, mutants: Sequence[Changes], most_failures: int | None = None
    ) -> list[ForkAnswer]:
        """Returns an answer for each mutant in order, stopping once `most_failures` are killed."""
        dialect, store = self.dialect, self.prepared.session.store
        base, seconds = self._key(self.likeliest(batch)), batch.trial.limits.seconds
        keys = {n: digest(base, fingerprint(mutant)) for n, mutant in enumerate(mutants, 1)}
        found: dict[int, ForkAnswer] = {}
        bodies = {}
        for number, mutant in enumerate(mutants, 1):
            if stored := stored_answer(store, keys[number], seconds):
                found[number] = stored
            elif body := mutant_body(dialect, self.prepared.fix, mutant):
                bodies[number] = body
            else:
                found[number] = NotForked("it changes more than the body of one function")
        answers: list[ForkAnswer] = []
        for number in keys:
            if most_failures == 0:
                break
            if number not in found:
                left = {n: body for n, body in bodies.items() if n not in found}
                for n, answer in self._answers(batch, left, most_failures).items():
                    found[n] = answer
                    save_answer(store, keys[n], answer)
                if number not in found:
                    found = dict.fromkeys(left, NotForked("the mutants share no build")) | found
            answers.append(found[number])
            if most_failures and fails_a_test(found[number]):
                most_failures -= 1
        return answers
