"""The types of tasks and predictions, which are the same for every dataset format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from swt_audit.core.urls import Address


@dataclass(frozen=True, kw_only=True)
class Verifier:
    """A task's own grading script, which is run unchanged in place of our test reporters."""

    command: str  # run by bash, in the repository
    folders: Mapping[str, str] = field(default_factory=dict)  # sandbox path -> local path
    variables: Mapping[str, str] = field(default_factory=dict)
    seconds: float | None = None  # its time limit
    needs_image: bool = False  # it can run only in the task's image
    brings_tests: bool = False  # otherwise the test patch is applied for it
    gives_reward: bool = False  # it is expected to write a score, as Harbor's reward.txt
    patch_file: str | None = None  # it wants the fix as a patch here, and the tree untouched
    solution: str | None = None  # a folder with solve.sh, in place of a gold patch
    log_parser: str | None = None  # swebench's parser that the task's test lists came from
    parser_facts: Mapping[str, str] = field(default_factory=dict)  # the columns that parsers read
    image: str | None = None  # its own, in place of the task's; agents must not see the tests in it
    dockerfile: str | None = None  # builds its own image
    # If given, it sees only changes under these paths. Each path maps to patterns to exclude.
    artifacts: Mapping[str, tuple[str, ...]] | None = None


@dataclass(frozen=True, kw_only=True)
class Task:
    """A repository at a commit, with a gold fix and the tests that tell it from no fix."""

    instance_id: str
    repo: str
    """`owner/name` on GitHub or in the mirrors, a URL, or a path."""
    base_commit: str
    patch: str
    test_patch: str
    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...] = ()
    problem_statement: str = ""
    hints_text: str = ""
    created_at: str = ""
    version: str = ""
    image: str | None = None
    """The name of the task's own Docker image."""
    eval_script: str | None = None
    """The benchmark's shell script for the tests. Python tasks are graded without running it."""
    eval_type: str = "pass_and_fail"
    """With `fail_only`, only a test that is reported as failed fails the official verdict."""
    log_parser: str | None = None
    """The name of swebench's parser for its test output."""
    install_config: Mapping[str, Any] | None = field(default=None, hash=False)
    """SWE-rebench's install recipe, which gives the first guess at an environment."""
    test_command: str | None = None
    """A shell command that runs the tests, where the task brings one."""
    setup_patch: str = ""
    """Applied to the commit first, as where a benchmark plants its bugs."""
    dockerfile: str | None = None
    """The path of a Dockerfile that builds the task's image, with its folder as the context."""
    workdir: str | None = None
    """Where the tree is in the task's image."""
    verifier: Verifier | None = field(default=None, hash=False)
    """Private: set by `load_tasks` and `run`."""
    left_out: str | None = None
    """Private: a script or files that the benchmark gives these tests, and a run here does not."""
    verifier_scripts: tuple[str, ...] = ()
    """Private: the scripts of a verifier that is not run, which tell how to start the tests."""

    def __post_init__(self) -> None:
        # A password in the URL is for Git alone, and must be in nothing that is written.
        if isinstance(self.repo, str) and (address := Address(self.repo)) != self.repo:
            object.__setattr__(self, "repo", address)


@dataclass(frozen=True, kw_only=True)
class BadRow:
    """A dataset row that cannot be read as a task. Its result says why, and the run goes on."""

    instance_id: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """A system's patch for one task: a fix, or tests."""

    instance_id: str
    model: str
    patch: str
    fault: str | None = None
    """Why its record is unusable, if it is. It then gets a `bad_row` result."""
    is_gold: bool = False
    """Private: it stands for the task's own solution, which need not be a patch."""


# Whether a run's predictions are fixes (SWE-bench) or generated tests (SWT-Bench).
Mode = Literal["fixes", "tests"]
