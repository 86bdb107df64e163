"""A trial: one sandboxed run of some tests on a changed tree. Its outcome is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from swt_audit.core.cache import digest
from swt_audit.languages.backends.base import Build
from swt_audit.languages.base import Language
from swt_audit.languages.environment import Environment, ImageEnvironment
from swt_audit.sandboxes.base import MB, Limits
from swt_audit.source.changes import Changes, fingerprint
from swt_audit.source.trees import Tree

# Raise it whenever `harness/` or the executor could give a trial another outcome.
HARNESS_VERSION = 6


@dataclass(frozen=True)
class Trial:
    language: Language
    tree: Tree
    environment: Environment
    changes: Changes
    files: Sequence[str]  # the test files; none means the whole suite
    limits: Limits
    lines: Mapping[str, Sequence[int]] = field(default_factory=dict)  # to count, for coverage
    network: bool = False
    has_controls: bool = False  # add tests that must fail, which expose tampering
    reruns: str = ""  # `Language.reruns`, which are among the controls
    decisive: Sequence[str] = ()  # the ids of tests whose failure may end the run at once
    repeat: int = 0  # tells apart runs that are otherwise the same
    variables: Mapping[str, str] = field(default_factory=dict)  # for the tests, and not the build
    takes_notes: bool = False  # collect what probes, or counters in instrumented code, record
    chosen: Sequence[str] = ()  # the ids of the files' tests to run; none means all
    listed: Sequence[str] = ()  # the same by published ids, where `Environment.only_listed` is set
    is_optional: bool = False  # no verdict rests on it, so a timeout is not worth a retry
    # A similar run that is known to finish. It is repeated to tell a hang from a slow machine.
    control: "Trial | None" = None

    def digest(self, backend: str) -> str:
        """Returns the key of its outcome in the store."""
        # The time limit is left to the store: a run that finished holds under any longer one.
        limits = (self.limits.memory_mb, self.limits.processes, self.limits.output_mb)
        return digest(
            *(HARNESS_VERSION, backend, self.language.fingerprint(), self.environment.key),
            *(self.tree.key, fingerprint(self.changes), list(self.files), list(self.chosen)),
            *(limits, self.network, self.variables, self.repeat),
            *(self.lines, self.has_controls, self.takes_notes, self.reruns, list(self.decisive)),
            *self.listed,
        )


def tree_and_limits(trial: Trial, build: Build) -> dict[str, object]:
    """Returns the part of trial.json that `set_up` in `harness/trial.py` applies."""
    # The input folder holds each changed file under its number. None deletes the path.
    changes = {path: file and str(n) for n, (path, file) in enumerate(trial.changes.items())}
    if isinstance(trial.environment, ImageEnvironment):
        changes[".git"] = None  # its history may hold the fix
    hard = {"RLIMIT_CORE": 0, "RLIMIT_FSIZE": trial.limits.memory_mb * MB}
    # Threads count too; and with no namespace, so would all of the user's other processes.
    if build.has_user_namespace:
        hard["RLIMIT_NPROC"] = 4 * trial.limits.processes
    return {"changes": changes, "rlimits": hard}
