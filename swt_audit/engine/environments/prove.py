"""Finds a task's environment (its image, a lock, or a search) and checks it with gold."""

from dataclasses import replace

from swt_audit.core.cache import digest
from swt_audit.core.errors import GoldFails, Status, TaskError
from swt_audit.core.settings import Settings
from swt_audit.engine.environments.search import Search
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.grading.failure_causes import needs_network
from swt_audit.grading.id_style import IdStyle
from swt_audit.grading.listed_tests import (
    Difference,
    Mismatch,
    describe,
    differences_after,
    listed_tests,
)
from swt_audit.grading.outcome import REWARD, Outcome
from swt_audit.languages.backends.choice import Site
from swt_audit.languages.backends.docker import DockerBackend
from swt_audit.languages.environment import Environment, Proof
from swt_audit.languages.locks import Lock
from swt_audit.sandboxes import conda

_WORTH_A_PROBE = 200  # tests in a full run
_PROBED_TESTS = 20


class GoldSearch(Search[GoldRuns]):
    """Searches for an environment that reproduces the FAIL_TO_PASS and PASS_TO_PASS lists."""

    starting_proofs = (Proof.GIVEN, Proof.GOLD, Proof.PARTIAL)
    _has_repeated = False

    def _runs_in(self, environment: Environment) -> GoldRuns:
        return GoldRuns(self._prepared, environment)

    def _repeated(self, runs: GoldRuns) -> GoldRuns:
        """Reruns once with another seed, so that flaky tests are recorded and not tuned away."""
        suspects = (Mismatch.FAILS, Mismatch.PASSES_BEFORE, Mismatch.FAILS_BEFORE)
        if self._has_repeated or not any(d.kind in suspects for d in runs.differences()):
            return runs
        self._has_repeated = True
        again = GoldRuns(self._prepared, runs.environment.but(seed=1))
        differing = [{difference.test for difference in one.differences()} for one in (runs, again)]
        flaky = tuple(sorted(differing[0] ^ differing[1]))
        better = again if self._is_better(again, runs) else runs
        return GoldRuns(self._prepared, better.environment, flaky)

    def _probe(self, environment: Environment) -> list[Difference] | None:
        """Runs only a few of the differing tests, which may spare a long run of all of them."""
        best, prepared = self._best, self._prepared
        if best is None or best.after().id_style is not IdStyle.PYTEST:
            return None
        by_cause = {difference.message: difference for difference in best.differences_after()}
        probed = [difference.test for difference in by_cause.values()][:_PROBED_TESTS]
        reports = [best.after().reports(test) for test in probed]
        if len(best.after().outcome.tests) < _WORTH_A_PROBE or not reports or not all(reports):
            return None
        functions = sorted({group[0].id.partition("[")[0] for group in reports})
        trial = prepared.trial(environment, prepared.fix_and_tests, functions, prepared.limits())
        view = best.view(prepared.run_trial(trial))
        left = [found for found in differences_after(prepared.task, view) if found.test in probed]
        is_lacking = self._toolchain.supply(environment, self._evidence(left, Outcome()))
        return left if is_lacking or len(left) == len(probed) else None


def _require_working(runs: GoldRuns) -> None:
    """Raises unless the gold patch's run is good enough to grade predictions against."""
    outcome = runs.after().outcome
    status = Status.ENVIRONMENT_FAILED
    if outcome.stopped:
        reason = f"the gold patch's own run ended early ({outcome.stopped})"
        if outcome.stopped is not Status.BUILD_FAILED:
            status = outcome.stopped
    elif outcome.was_killed:
        raise TaskError(Status.CRASH, "the gold patch's own run was killed, twice", outcome.log)
    elif fault := runs.prepared.language.why_gold_unusable(
        runs.after(), listed_tests(runs.graded_task())
    ):
        reason = f"with the gold patch, {fault}"
        if needs_network(outcome.log):
            reason += "; it needs the network, which --network allows"
    elif runs.passes_nothing():
        cause = "" if outcome.tests or outcome.groups else outcome.log.strip().rpartition("\n")[2]
        cause = outcome.compiler_error or cause[:200] or describe(runs.differences_after())
        reason = f"no test passes with the gold patch: {cause}"
    else:
        return
    error = GoldFails(status, "; ".join([reason, *runs.known_gaps()]), outcome.log)
    error.environment = runs.environment
    raise error


def _in_image(prepared: PreparedTask) -> GoldRuns:
    language, is_inferred = prepared.language, bool(prepared.task.left_out)
    tried = []
    for environment in language.image_environments(prepared.site, prepared.runner):
        runs = GoldRuns(prepared, environment, is_inferred=is_inferred)
        if language.has_solution_script and not runs.after().passes(REWARD):
            return replace(runs, needs_solution_run=True)
        if not runs.differences_after():
            return runs
        tried.append(runs)
    return min(tried, key=lambda runs: len(runs.differences_after()))


def lock_key(site: Site, given_lock: Lock | None, settings: Settings) -> str:
    """Returns the key of a task's lock. It is part of the store's format, and may not change."""
    task, backend = site.task, site.backend
    is_foreign = isinstance(backend, DockerBackend) and backend.platform != conda.host_platform()
    return digest(
        *(task.instance_id, task.repo, site.tree.key, task.patch, task.test_patch),
        *(task.fail_to_pass, task.pass_to_pass, task.install_config, settings.network),
        given_lock and given_lock.model_dump_json(),
        *filter(None, (task.test_command, task.setup_patch, is_foreign and backend.platform)),
        *(["build network"] if settings.build_network else []),
    )


def prove(prepared: PreparedTask, given_lock: Lock | None) -> tuple[GoldRuns, Proof]:
    """Returns the gold runs in the task's environment. `given_lock` is a lock from the user."""
    task, session = prepared.task, prepared.session
    if prepared.site.image:
        runs = _in_image(prepared)
        _require_working(runs)
        return runs, Proof.GIVEN
    key = lock_key(prepared.site, given_lock, session.settings)
    stored = session.store.lock(key)
    if stored and stored.proof is Proof.PARTIAL and session.settings.retry_partial:
        stored = None
    if stored and stored.environment.runner == "own" and not prepared.language.has_own_grader:
        stored = None  # it is for the task's own command, which our reporters now stand in for
    if stored:
        runs = GoldRuns(prepared, stored.environment, stored.flaky, is_inferred=not given_lock)
    elif given_lock:
        environment = prepared.toolchain.resolve(given_lock.environment)
        runs = GoldRuns(prepared, environment, given_lock.flaky, is_inferred=False)
    else:
        runs = GoldSearch(prepared).run()
    _require_working(runs)
    proof = Proof.GIVEN if given_lock else Proof.PARTIAL if runs.differences() else Proof.GOLD
    may_improve = proof is Proof.PARTIAL and prepared.session.transient_errors
    if not (stored or may_improve):
        lock = Lock(
            instance_id=task.instance_id,
            repo=task.repo,
            proof=proof,
            flaky=runs.flaky,
            environment=runs.environment,
        )
        session.store.save_lock(key, prepared.tree.date, lock)
    return runs, proof
