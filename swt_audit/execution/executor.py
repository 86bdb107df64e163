"""Run trials in the sandbox, each at most once."""

import json
import shutil
from collections.abc import Mapping, Sequence

from swt_audit.backends.base import Backend, Build
from swt_audit.benchmarks.task import Verifier
from swt_audit.cache import Cache, digest
from swt_audit.environments.environment import ImageEnvironment, Runner
from swt_audit.environments.needs import needs_network
from swt_audit.environments.network import network_access
from swt_audit.errors import Status, blame_full_disk, says_disk_is_full
from swt_audit.execution import own_verifier
from swt_audit.execution.events import read_outcome
from swt_audit.execution.runners import invocation
from swt_audit.execution.store import Store
from swt_audit.execution.trial import Trial
from swt_audit.execution.turns import Turns
from swt_audit.grading.outcome import SCRIPT, Outcome
from swt_audit.patches.apply import Patcher
from swt_audit.repositories.changes import fingerprint, write_file
from swt_audit.repositories.roles import is_compiler_input
from swt_audit.sandboxes.base import MB, Command, Completed, Limits, Mount

_NEARLY_FULL = 500 * MB  # a test may have filled this much, and removed it


def _hard_limits(limits: Limits, build: Build) -> dict[str, int]:
    hard = {"RLIMIT_CORE": 0, "RLIMIT_FSIZE": limits.memory_mb * MB}
    # Threads count too; and with no namespace, so would all of the user's other processes.
    return hard | ({"RLIMIT_NPROC": 4 * limits.processes} if build.has_own_users else {})


def _specification(trial: Trial, build: Build, *, rebuild: bool) -> dict[str, object]:
    start = invocation(trial.environment, trial.tree, trial.files, build.python)
    variables = start.variables | {"PYTHONHASHSEED": str(trial.environment.seed)}
    if trial.has_controls:
        variables["SWT_AUDIT_CONTROL"] = digest(fingerprint(trial.changes))[:10]
    changes = {path: file and str(n) for n, (path, file) in enumerate(trial.changes.items())}
    if isinstance(trial.environment, ImageEnvironment):
        changes[".git"] = None  # its history may hold the fix
    return {
        "changes": changes,
        "rebuild": dict(build.rebuild_variables) if rebuild else None,
        "lines": trial.lines,
        "command": start.argv,
        "script": SCRIPT if trial.environment.runner is Runner.SCRIPT else None,
        "variables": variables | dict(trial.variables),
        "takes_notes": trial.takes_notes,
        "rlimits": _hard_limits(trial.limits, build),
    }


def _needs_rebuild(trial: Trial) -> bool:
    is_built = trial.environment.install and trial.tree.is_compiled
    return is_built and any(map(is_compiler_input, trial.changes))


def is_lasting(trial: Trial, outcome: Outcome) -> bool:
    """Whether the outcome is a fact about the trial, and not about the machine just now."""
    is_offline = trial.network and needs_network(outcome.log)
    return not (outcome.was_killed or is_offline or says_disk_is_full(outcome.log))


class Executor:
    def __init__(self, cache: Cache, store: Store, jobs: int) -> None:
        self._cache = cache
        self._store = store
        self._jobs = jobs
        self._turns = Turns(jobs)

    def run(self, trial: Trial, backend: Backend) -> Outcome:
        key = trial.digest(backend.identity(trial.environment))
        if stored := self._store.outcome(key, trial.limits.seconds):
            return stored
        build = backend.build(trial.tree, trial.environment)
        with self._turns.together():
            outcome = self._execute(trial, build)
        # Docker does not tell a trial's own limit from the machine's running out.
        may_be_load = outcome.stopped is Status.TIMEOUT or (
            outcome.stopped is Status.OUT_OF_MEMORY and backend.name == "docker"
        )
        if (may_be_load and self._jobs > 1 and not trial.is_optional) or outcome.was_killed:
            with self._turns.alone():
                outcome = self._execute(trial, build)
        if is_lasting(trial, outcome):
            self._store.save_outcome(key, outcome)
        elif shutil.disk_usage(self._cache.root).free < _NEARLY_FULL:
            blame_full_disk(outcome.log)
        return outcome

    def serve(
        self, trial: Trial, backend: Backend, request: object, files: dict[str, str]
    ) -> Completed:
        """The trial's runner becomes a fork server, which tries the variants in the request."""
        build = backend.build(trial.tree, trial.environment)
        with self._turns.together():
            return self._start_runner(trial, build, {"fork_server": request}, files)

    def shell(self, trial: Trial, backend: Backend, command: str, seconds: float) -> Completed:
        """A command in place of the runner. Nothing of it is stored."""
        build = backend.build(trial.tree, trial.environment)
        spec = _specification(trial, build, rebuild=False) | {"seconds": seconds}
        inputs = {"trial.json": json.dumps(spec), "command.sh": command}
        with self._turns.together():
            return self._in_sandbox(trial, build, build.harness("shell"), build.mounts, inputs)

    def attach(
        self,
        trial: Trial,
        backend: Backend,
        argv: Sequence[str],
        variables: Mapping[str, str],
        *,
        is_interactive: bool,
    ) -> Completed:
        """A command of the user's own, on our input and output."""
        build, rebuild = backend.build(trial.tree, trial.environment), _needs_rebuild(trial)
        seed = {"PYTHONHASHSEED": str(trial.environment.seed)}
        own = {
            "command": argv,
            "variables": {**seed, **variables},
            "is_interactive": is_interactive,
        }
        inputs = {"trial.json": json.dumps(_specification(trial, build, rebuild=rebuild) | own)}
        start, mounts = (
            build.harness("terminal"),
            (rebuild and build.rebuild_mounts) or build.mounts,
        )
        streams = {"is_attached": True, "is_interactive": is_interactive}
        return self._in_sandbox(trial, build, start, mounts, inputs, **streams)

    def _execute(self, trial: Trial, build: Build) -> Outcome:
        if trial.verifier:
            return self._verify(trial, trial.verifier, build)
        return read_outcome(self._start_runner(trial, build, {}, {}))

    def _start_runner(
        self, trial: Trial, build: Build, extra: dict[str, object], files: dict[str, str]
    ) -> Completed:
        rebuild = _needs_rebuild(trial)
        inputs = {"trial.json": json.dumps(_specification(trial, build, rebuild=rebuild) | extra)}
        inputs |= {"chosen.json": json.dumps(trial.chosen)} if trial.chosen else {}
        mounts = (rebuild and build.rebuild_mounts) or build.mounts
        return self._in_sandbox(trial, build, build.harness("trial"), mounts, inputs | files)

    def _verify(self, trial: Trial, verifier: Verifier, build: Build) -> Outcome:
        layout = build.layout
        patch = (
            Patcher(trial.tree, self._cache).as_diff(trial.changes) if verifier.patch_file else ""
        )
        inputs = own_verifier.scripts(verifier, trial.changes, layout, patch)
        mounts = [*build.mounts, *own_verifier.mounts(verifier, layout)]
        done = self._in_sandbox(trial, build, own_verifier.argv(layout), mounts, inputs)
        return own_verifier.read_outcome(done, verifier, layout)

    def _in_sandbox(
        self,
        trial: Trial,
        build: Build,
        argv: list[str],
        mounts: Sequence[Mount],
        inputs: dict[str, str],
        **streams: bool,
    ) -> Completed:
        certificates, variables = network_access() if trial.network else ([], {})
        variables |= {**build.variables, **trial.environment.variables}
        variables |= trial.variables if trial.verifier else {}
        with self._cache.scratch(inputs) as folder:
            for index, file in enumerate(trial.changes.values()):
                if file is not None:
                    write_file(folder / str(index), file)
            visible = [*certificates, *mounts, Mount(folder, build.layout.at("input"))]
            command = Command(
                argv, build.layout.tree, visible, variables, trial.network, trial.limits, **streams
            )
            return build.sandbox.run(command)
