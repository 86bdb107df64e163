"""Runs trials in the sandbox, and reuses stored outcomes.

A trial that was killed or timed out is retried once. If it times out again, its control (a similar
trial that is known to finish) is run to tell a hang from a slow machine.
"""

import shutil
import threading
from collections.abc import Callable
from dataclasses import replace
from weakref import WeakValueDictionary

from swt_audit.core.cache import Cache
from swt_audit.core.errors import DiskFull, Status, TaskError
from swt_audit.engine.slots import Slots
from swt_audit.engine.store import Store
from swt_audit.grading.failure_causes import needs_network
from swt_audit.grading.outcome import Outcome
from swt_audit.languages.backends.base import Backend, Build
from swt_audit.languages.base import Launch
from swt_audit.languages.trial import Trial
from swt_audit.sandboxes.base import MB, Command, Completed, Mount
from swt_audit.sandboxes.network import network_access
from swt_audit.source.changes import write_file

_NEARLY_FULL = 500 * MB  # a test may have filled this much, and removed it
_PATIENCE = 2  # times the usual seconds and one; it changes only the order of the work
_CONTROL_SHARE = 0.5  # of a time limit; a control that needs more leaves too little margin


def is_lasting(trial: Trial, outcome: Outcome) -> bool:
    """Whether the outcome is a fact about the trial, and not about the machine just now."""
    is_offline = trial.network and needs_network(outcome.log)
    may_be_slow = outcome.stopped is Status.TIMEOUT and trial.control is None
    is_disk_full = DiskFull.is_shown_by(outcome.log)
    return not (outcome.was_killed or may_be_slow or is_offline or is_disk_full)


def _may_be_disturbed(trial: Trial, outcome: Outcome) -> bool:
    if outcome.stopped is Status.TIMEOUT:
        return not trial.is_optional
    return outcome.was_killed or (not outcome.finished and "KeyboardInterrupt" in outcome.log)


class Executor:
    def __init__(self, cache: Cache, store: Store, jobs: int, overdue: int = 0) -> None:
        """Up to `overdue` trials that seem to hang make room for others, and go on running."""
        self._cache = cache
        self._store = store
        self._jobs = jobs
        self._slots = Slots(jobs, overdue)
        self._has_room = bool(overdue)
        # Timeouts with no control. They are not stored, yet one job should not wait for one twice.
        self._timeouts: dict[tuple[str, float], Outcome] = {}
        self._in_flight: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._registering = threading.Lock()

    def forget_timeouts(self) -> None:
        self._timeouts.clear()

    def run(self, trial: Trial, backend: Backend) -> Outcome:
        """Returns the stored outcome, or runs the trial. Equal trials wait for the first of them.

        A trial with a control times out only if it hangs; on a slow machine, this raises.
        """
        key = trial.digest(backend.identity(trial.environment))
        with self._registering:
            in_flight = self._in_flight.setdefault(key, threading.Lock())
        with in_flight:
            return self._stored_or_run(trial, backend, key)

    def _stored_or_run(self, trial: Trial, backend: Backend, key: str) -> Outcome:
        seconds = trial.limits.seconds
        if stored := self._store.outcome(key, seconds):
            return stored
        outcome = self._timeouts.get((key, seconds)) or self._with_retry(trial, backend)
        if outcome.stopped is Status.TIMEOUT:
            if trial.control is None:
                self._timeouts[key, seconds] = outcome
            elif not self._control_finishes(trial.control, backend, _CONTROL_SHARE * seconds):
                reason = (
                    f"the tests did not finish in {seconds:.0f} s, and those known to finish took "
                    "over half of that: this machine may be too slow for it; raise --timeout"
                )
                raise TaskError(Status.TIMEOUT, reason, outcome.log)
        if is_lasting(trial, outcome):
            self._store.save_outcome(key, outcome)
        elif (
            DiskFull.is_shown_by(outcome.log)
            and shutil.disk_usage(self._cache.root).free < _NEARLY_FULL
        ):
            raise DiskFull(outcome.log)
        return outcome

    def _with_retry(self, trial: Trial, backend: Backend) -> Outcome:
        build = backend.build(trial.tree, trial.environment)
        usual, patience = trial.limits.usual_seconds, None
        if self._has_room and usual is not None:
            patience = _PATIENCE * (usual + 1)
            trial = replace(trial, limits=replace(trial.limits, patience=patience))
        with self._slots.together(patience):
            first = self._execute(trial, build)
        # Docker does not tell a trial's own limit from the machine's running out.
        may_be_crowded = (
            first.stopped is Status.OUT_OF_MEMORY and backend.name == "docker" and self._jobs > 1
        )
        if not (_may_be_disturbed(trial, first) or (may_be_crowded and not trial.is_optional)):
            return first
        # Other trials may have used up the memory. They cannot explain a timeout, whose limit is
        # many times what the tests need, so they are not held up for one.
        is_late = first.stopped is Status.TIMEOUT
        with self._slots.together(patience) if is_late else self._slots.alone(patience):
            outcome = self._execute(trial, build, first.was_killed)
        is_unexplained = outcome.was_killed or (may_be_crowded and outcome.stopped is first.stopped)
        if is_unexplained and self._slots.has_overdue:
            reason = "the tests were killed twice, while others that may hang held on to memory"
            raise TaskError(Status.CRASH, reason, outcome.log)
        # If the signal's sender is unknown, blame the trial when it dies twice and a control lives.
        if first.was_killed and outcome.was_killed and outcome.signalled_itself is None:
            control = trial.control
            if control and self._control_finishes(control, backend, trial.limits.seconds):
                outcome = outcome.model_copy(update={"signalled_itself": True})
        if outcome.signalled_itself and outcome.exit_code is None and not outcome.stopped:
            # It killed the harness. How far its tests got after that is a race, so none counts.
            return Outcome(
                stopped=Status.CRASH,
                signalled_itself=True,
                seconds=outcome.seconds,
                log=outcome.log,
            )
        return outcome

    def _control_finishes(self, control: Trial, backend: Backend, seconds: float) -> bool:
        """Runs the control anew, bypassing the store, to measure the machine as it is now."""
        build = backend.build(control.tree, control.environment)
        limited = replace(control, limits=replace(control.limits, seconds=seconds))
        with self._slots.together():
            outcome = self._execute(limited, build)
        return not (outcome.stopped or outcome.was_killed)

    def run_command(
        self,
        trial: Trial,
        backend: Backend,
        launch: Callable[[Trial, Build], Launch],
        **streams: bool,
    ) -> Completed:
        """Runs another command than the tests on a trial's tree. Nothing of it is stored."""
        build = backend.build(trial.tree, trial.environment)
        with self._slots.together():
            return self._in_sandbox(trial, build, launch(trial, build), **streams)

    def _execute(self, trial: Trial, build: Build, observes_signals: bool = False) -> Outcome:
        launch = trial.language.launch(trial, build, observes_signals=observes_signals)
        return trial.language.read_outcome(self._in_sandbox(trial, build, launch), trial, build)

    def _in_sandbox(self, trial: Trial, build: Build, launch: Launch, **streams: bool) -> Completed:
        certificates, variables = network_access() if trial.network else ([], {})
        variables |= {**build.variables, **trial.environment.variables, **launch.variables}
        with self._cache.scratch(launch.inputs) as folder:
            for index, file in enumerate(trial.changes.values()):
                if file is not None:
                    write_file(folder / str(index), file)
            mounts = [*certificates, *launch.mounts, Mount(folder, build.layout.at("input"))]
            tree, network = build.layout.tree, trial.network
            command = Command(
                launch.argv, tree, mounts, variables, network, trial.limits, **streams
            )
            return build.sandbox.run(command)
