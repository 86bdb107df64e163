"""The `Language` of a task that is graded by its own script or command, which is run as it is."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from swt_audit.benchmarks.task import Verifier
from swt_audit.benchmarks.verifiers import shell_scripts
from swt_audit.core.cache import digest
from swt_audit.core.errors import Status, TaskError
from swt_audit.grading.id_style import IdStyle
from swt_audit.grading.listed_tests import listed_tests
from swt_audit.grading.outcome import REWARD, Outcome
from swt_audit.grading.published_ids import PublishedView
from swt_audit.languages.backends.base import Build
from swt_audit.languages.backends.choice import Site
from swt_audit.languages.backends.docker import DockerBackend
from swt_audit.languages.base import Feature, Language, Launch
from swt_audit.languages.environment import ImageEnvironment
from swt_audit.languages.mutant import Mutant
from swt_audit.languages.own_verifier import running
from swt_audit.languages.own_verifier.log_parsers import parsers_version, why_parser_unusable
from swt_audit.languages.own_verifier.toolchain import toolchain_of
from swt_audit.languages.python.layout import files_with_tests
from swt_audit.languages.python.mutation import mutants_of
from swt_audit.languages.runner import PROJECT_SCRIPTS, Runner
from swt_audit.languages.toolchain import Project, Toolchain
from swt_audit.languages.trial import Trial
from swt_audit.sandboxes.base import Access, Completed, Mount
from swt_audit.source.changes import Changes, fingerprint, read_folder
from swt_audit.source.patches.apply import Patcher
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.roles import has_test_name
from swt_audit.source.trees import Tree

_RUNNER = Runner(name="own", id_style=IdStyle.REPORT, scripts=PROJECT_SCRIPTS)
_SOLUTION = "/solution"  # where the folder of a gold fix that is a script is mounted
_SOLVE = "if [ -x {0} ]; then {0}; else bash {0}; fi".format(f"{_SOLUTION}/solve.sh")


@dataclass(frozen=True)
class OwnVerifier(Language):
    verifier: Verifier
    features = frozenset[Feature]()

    def graded_files(self, tree: Tree, tests: Changes) -> list[str]:
        return files_with_tests(tree, tests, listed_tests(self.task))

    @property
    def brings_tests(self) -> bool:
        return self.verifier.brings_tests

    def toolchain(self, project: Project) -> Toolchain:
        return toolchain_of(project)

    def image_environments(self, site: Site, runner: Runner) -> list[ImageEnvironment]:
        assert site.image
        found = ImageEnvironment(image=site.image.id, workdir=site.image.folder, runner=runner.name)
        return [found.but(variables=dict(self.verifier.variables), command=self.task.test_command)]

    def detect_runner(self, tree: Tree) -> Runner:
        return _RUNNER

    def runner_named(self, name: str) -> Runner:
        return _RUNNER

    def launch(self, trial: Trial, build: Build, *, observes_signals: bool = False) -> Launch:
        patch = ""
        if self.verifier.patch_file:
            patch = Patcher(trial.tree, self.cache).as_diff(trial.changes)
        return running.launch(self.verifier, trial, build, patch)

    def read_outcome(self, done: Completed, trial: Trial, build: Build) -> Outcome:
        return running.read_outcome(done, self.verifier, build.layout)

    def fingerprint(self) -> object:
        """Identifies the verifier. Its folders count by their content, and not by their paths."""
        verifier = self.verifier
        folders = {
            at: fingerprint(read_folder(Path(path))) for at, path in verifier.folders.items()
        }
        parsers = verifier.log_parser and parsers_version()
        return asdict(verifier) | {"folders": folders, "solution": None, "parsers": parsers}

    @property
    def time_limit(self) -> float | None:
        return self.verifier.seconds

    def why_gold_unusable(self, gold: PublishedView, listed: Sequence[str]) -> str | None:
        if reward := gold.deciding(REWARD):
            return None if gold.passes(REWARD) else reward.message
        # Without its log parser, a task can be graded only if report files have its listed tests.
        unread = [test for test in listed if not gold.reports(test)]
        if unread and (lack := why_parser_unusable(self.verifier)):
            reason = f"{lack}; no JUnit XML or CTRF report has the listed test {unread[0]}"
            raise TaskError(Status.UNSUPPORTED, reason, gold.outcome.log)
        if self.verifier.gives_reward:
            return "its verifier gives no reward"
        if gold.outcome.tests:
            return None
        if parser := self.verifier.log_parser:
            return f"its verifier writes no report, and {parser} finds none in its log"
        return "its verifier writes no reward file, JUnit XML or CTRF"

    @property
    def has_solution_script(self) -> bool:
        return bool(self.verifier.solution)

    def solution_changes(self, site: Site, network: bool) -> Changes:
        if not self.verifier.solution:
            return {}
        assert site.image and isinstance(site.backend, DockerBackend)
        mounts = [Mount(Path(self.verifier.solution), Path(_SOLUTION), Access.THROWAWAY)]
        after, _ = site.backend.task_images.files(site.image, _SOLVE, mounts, network)
        paths = sorted({*site.tree.paths, *after})
        return {path: after.get(path) for path in paths if after.get(path) != site.tree.file(path)}

    def with_solution_script(self) -> Language:
        """Returns a verifier that first runs the solution, for changes outside the tree."""
        assert self.verifier.solution
        folders = {**self.verifier.folders, _SOLUTION: self.verifier.solution}
        command = f"{_SOLVE}\n{self.verifier.command}"
        return replace(self, verifier=replace(self.verifier, command=command, folders=folders))

    def mutants(self, fix: EditedTree, tested: Sequence[object], most: int) -> list[Mutant]:
        """Mutates Python files with every operator, and other files only by undoing edits."""
        return mutants_of(fix, tested, most)

    @property
    def has_own_grader(self) -> bool:
        return True

    def grader_id(self) -> str:
        if self.task.eval_script:  # the benchmark's harness grades its log
            return super().grader_id()
        files = {
            f"{target}/{name}": file
            for target, path in self.verifier.folders.items()
            for name, file in read_folder(Path(path)).items()
            if name.endswith((".sh", ".py")) and not has_test_name(name)
        }
        return digest(self.verifier.command, fingerprint(files))

    @property
    def grader_variables(self) -> Mapping[str, str]:
        return self.verifier.variables

    def grader_scripts(self) -> list[str]:
        return shell_scripts(self.verifier)
