"""JavaScript whose test runner we have no reporter for, so the verifier's script runs the tests."""

from collections.abc import Sequence

from swt_audit.benchmarks.task import Task
from swt_audit.core.cache import Cache
from swt_audit.grading.listed_tests import Difference, Mismatch
from swt_audit.languages.backends.choice import WITHOUT_VERIFIER, Site
from swt_audit.languages.base import Feature
from swt_audit.languages.common.files import Files
from swt_audit.languages.common.language import TestRun
from swt_audit.languages.common.reports import TestCommand
from swt_audit.languages.common.script_checks import reporting_scripts, whole_commands
from swt_audit.languages.environment import Environment
from swt_audit.languages.javascript.language import JavaScript
from swt_audit.languages.runner import Runner
from swt_audit.source.changes import Changes
from swt_audit.source.roles import language_of_file
from swt_audit.source.trees import Tree


class ScriptedJavaScript(JavaScript):
    """Results come from the JUnit or CTRF reports that the script writes."""

    features = frozenset[Feature]()

    def graded_files(self, tree: Tree, tests: Changes) -> list[str]:
        # The script chooses what runs, and its tests need not look like any runner's.
        return [p for p, file in tests.items() if file and language_of_file(p) == "javascript"]

    def detect_runner(self, tree: Tree) -> Runner:
        return self.runner_named("own")

    def test_commands(self, run: TestRun) -> list[TestCommand]:
        scripts, files = reporting_scripts(self.task), Files(run.trial.tree)
        return whole_commands(scripts, run.hints, files, run.build.layout)

    def plain_command(self, environment: Environment, files: Files, path: str) -> str:
        return self.task.test_command or ""

    def known_gaps(self, differences: Sequence[Difference]) -> list[str]:
        gap = (
            "only its verifier's script can run its tests, and that ran without the verifier's "
            "other files and its image's own programs"
        )
        return [gap] if any(one.kind is Mismatch.MISSING for one in differences) else []

    def warnings(self, site: Site) -> Sequence[str]:
        own = (
            "its test runner is unknown, so its verifier's script ran the tests, "
            "with no control tests against tampering"
        )
        return [*(one for one in site.warnings if one != WITHOUT_VERIFIER), own]

    @property
    def has_own_grader(self) -> bool:
        return True

    def grader_scripts(self) -> list[str]:
        return reporting_scripts(self.task)


def javascript_of(task: Task, cache: Cache, tree: Tree) -> JavaScript:
    """Returns the language with our own reporters, unless only the verifier's script will do."""
    language = JavaScript(task, cache)
    if not reporting_scripts(task) or language.runs_on_deno(tree) or language.known_runner(tree):
        return language
    return ScriptedJavaScript(task, cache)
