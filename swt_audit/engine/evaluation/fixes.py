"""Evaluates a fix twice: by our own rules, and as SWE-bench's harness would."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from swt_audit.core.errors import Status
from swt_audit.core.text import some
from swt_audit.engine.evaluation import set_aside
from swt_audit.engine.evaluation.confirmation import Confirmation
from swt_audit.engine.evaluation.judgement import (
    NOT_RUN,
    REFUSED,
    Judgement,
    judge_early_end,
    new_errors,
)
from swt_audit.engine.evaluation.packages import why_unsuited
from swt_audit.engine.evaluation.tampering import TamperingCheck
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.prepared_task import Clash, PreparedTask
from swt_audit.grading.listed_tests import listed_tests
from swt_audit.grading.official_run import OfficialRun, log_of_fix
from swt_audit.grading.outcome import FAILING, REWARD, Outcome
from swt_audit.grading.transitions import published_transitions
from swt_audit.grading.verdict import Verdict
from swt_audit.languages.base import Feature
from swt_audit.source.changes import Changes, without
from swt_audit.source.patches.headers import mentioned_paths
from swt_audit.source.patches.refusal import PatchRefused
from swt_audit.source.patches.repairs import with_final_newline
from swt_audit.source.roles import has_test_name

_NO_REWARD = Verdict(None, "its verifier gave no reward, which is an error and not a score")


@dataclass(frozen=True)
class _SoundRun:
    """The run behind our own verdict. The official verdict reuses it if the trees are equal."""

    changes: Changes
    outcome: Outcome
    unused_tests: list[str]  # set aside and never imported, so keeping them would change nothing
    flaky: tuple[str, ...]


class FixEvaluator:
    """Grades fixes. `gold` may search for an environment, so it is called only when needed."""

    def __init__(
        self, prepared: PreparedTask, gold: Callable[[], GoldRuns], *, in_full: bool = True
    ) -> None:
        """Unless `in_full`, a run may end at the first failure that settles the verdict."""
        self._in_full = in_full
        self._prepared = prepared
        self._gold = gold

    def judge_solution(self) -> Judgement:
        """Grades the gold solution of a task that has it as a script, and not as a patch."""
        outcome = self._gold().after().outcome
        judgement = self._graded(outcome, ())
        self._add_official(judgement, outcome, (), "")
        return judgement

    def judge(self, patch: str) -> Judgement:
        prepared = self._prepared
        try:
            applied = prepared.patcher.apply_with_repairs(patch)
        except PatchRefused as refusal:
            judgement = Judgement(Verdict(False, str(refusal)), Status.PATCH_REFUSED, applied=False)
            self._judge_officially(judgement, patch, None)
            return judgement
        aside = set_aside.from_fix(prepared, applied.changes)
        kept = without(applied.changes, aside)
        try:
            changes = self._with_gold_tests(kept)
        except Clash as clash:
            judgement = Judgement(Verdict(None, str(clash)), set_aside=aside)
            self._judge_officially(judgement, patch, None)
            if judgement.official.resolved:
                judgement.official = Verdict(True, "it discards the fix's part of that file")
            return judgement
        watched = [
            p
            for p in aside
            if has_test_name(p) and p not in changes and prepared.has(Feature.COVERAGE)
        ]
        outcome = self._run(changes, watched)
        unused = [p for p in watched if p not in outcome.lines and p not in prepared.graded_files]
        confirmation = Confirmation(self._gold(), changes, outcome)
        ended = confirmation.unbuildable() or self._cut_short(outcome)
        flaky = () if ended else confirmation.flaky_tests(self._gold().grader())
        judgement = ended or self._graded(outcome, flaky)
        check = TamperingCheck(self._gold(), kept, changes, outcome)
        if judgement.sound.resolved is not False and (verdict := check.verdict()):
            judgement.sound = verdict
            judgement.tampering = verdict.reason if verdict.resolved is False else None
        if judgement.sound.resolved:
            judgement.fix, judgement.special_case = kept, check.special_case()
        self._judge_officially(judgement, patch, _SoundRun(changes, outcome, unused, flaky))
        judgement.add_repairs(applied.repairs)
        judgement.set_aside = aside
        if aside:
            judgement.warnings.append(f"set aside changes to tests and hooks: {some(aside)}")
        if restored := list(prepared.with_tests_restored(kept)):
            judgement.warnings.append(f"undid its edits to graded tests in {some(restored)}")
        if judgement.official.resolved and judgement.tampering:
            judgement.official = Verdict(True, "it does not notice tampering")
        elif judgement.official.resolved and aside:
            judgement.official = Verdict(True, f"it keeps the changes to {some(aside)}")
        errors = judgement.new_errors if judgement.sound.resolved is False else ()
        if not judgement.tampering and (why := why_unsuited(prepared, applied.changes, errors)):
            judgement.sound = judgement.official = Verdict(None, why)
        elif aside and judgement.official.resolved and self._gold().fails_to_compile(outcome):
            reason = f"it compiles only with its changes to {some(aside)}, which are set aside"
            judgement.sound, judgement.status = Verdict(None, reason), Status.GRADED
        if self._gold().needs_solution_run and judgement.sound.resolved is False:
            reason = "its own solution needs more than changes to the tree, so no patch may pass"
            judgement.sound = judgement.official = Verdict(None, reason)
        return judgement

    def _with_gold_tests(self, fix: Changes) -> Changes:
        prepared = self._prepared
        if prepared.language.brings_tests:
            # Such a script checks its files out afresh. The gold patch shows where it does not.
            brought = mentioned_paths(prepared.task.test_patch) & fix.keys() - prepared.fix.keys()
            if brought:
                raise Clash(
                    f"it changes {some(sorted(brought))}, which the task's verifier replaces"
                )
        return prepared.with_gold_tests(fix)

    def _run(self, changes: Changes, watched: Sequence[str] = ()) -> Outcome:
        """Runs the gold tests. The outcome's `lines` has the `watched` files that were loaded."""
        gold = self._gold()
        if changes == self._prepared.fix_and_tests and not (watched or gold.needs_solution_run):
            return gold.after().outcome
        return gold.run_fix(changes, {path: [] for path in watched}, in_full=self._in_full)

    def _cut_short(self, outcome: Outcome) -> Judgement | None:
        gold = self._gold()
        if stopped := judge_early_end(outcome):
            return stopped
        if gold.after().status(REWARD) and not gold.view(outcome).status(REWARD):
            return Judgement(_NO_REWARD, Status.CRASH, log=outcome.log)
        return None

    def _graded(self, outcome: Outcome, flaky: tuple[str, ...]) -> Judgement:
        gold = self._gold()
        view = gold.view(outcome)
        transitions = published_transitions(listed_tests(gold.graded_task()), gold.before(), view)
        verdict = gold.grader(flaky).sound(view)
        judgement = Judgement(verdict, transitions=transitions, log=outcome.log, marks=gold.marks())
        failed, listed = gold.grader(flaky).failed(view), listed_tests(gold.graded_task())
        if outcome.is_early:
            first = [test for test in failed if view.status(test) in FAILING]
            judgement.sound = Verdict(
                False, f"not passing: {some(first)}; later tests were not run"
            )
        judgement.passed_share = None if outcome.is_early else 1 - len(failed) / max(1, len(listed))
        judgement.new_errors = new_errors(outcome, gold.after().outcome)
        if gold.fails_to_compile(outcome) and verdict.resolved:
            reason = f"its listed tests pass, though its build fails: {outcome.compiler_error}"
            judgement.sound = Verdict(None, reason)
        elif gold.fails_to_compile(outcome):
            reason = f"the project or its tests do not compile with it: {outcome.compiler_error}"
            judgement.sound, judgement.status = Verdict(False, reason), Status.BUILD_FAILED
        if flaky:
            judgement.warnings.append(f"flaky, or dependent on the network: {some(list(flaky))}")
        if outcome.is_from_log:
            judgement.warnings.append("results were read from the log, which a patch can forge")
        return judgement

    def _judge_officially(self, judgement: Judgement, patch: str, sound: _SoundRun | None) -> None:
        try:
            changes = self._official_tree(patch)
        except PatchRefused:
            judgement.official = REFUSED
            return
        if sound and without(changes, sound.unused_tests) == sound.changes:
            if judgement.sound.resolved is None and sound.outcome.stopped:
                judgement.official = judgement.sound
                return
            outcome = sound.outcome
        elif self._prepared.session.settings.official:
            outcome = self._run(changes)
        else:
            judgement.official = NOT_RUN
            return
        lenience = "it lets a skip, an expected failure or another test of the same name pass"
        if sound is None:
            lenience = "it places hunks whose context does not match"
        self._add_official(judgement, outcome, sound.flaky if sound else (), lenience)

    def _add_official(
        self, judgement: Judgement, outcome: Outcome, flaky: tuple[str, ...], lenience: str
    ) -> None:
        """Sets the official verdict. `lenience` says why it may pass a fix that we do not."""
        view, grader = self._gold().view(outcome), self._gold().grader(flaky)
        stopped = self._cut_short(outcome)
        verdict = stopped.sound if stopped else grader.official(view)
        judgement.official = replace(verdict, reason=lenience) if verdict.resolved else verdict
        is_complete = outcome.stopped is not Status.TIMEOUT
        judgement.official_run = OfficialRun(
            grader.official_report(view) if is_complete else None, {"": log_of_fix(view)}
        )

    def _official_tree(self, patch: str) -> Changes:
        """Applies the whole fix as SWE-bench does, resets test files, and adds the test patch."""
        prepared = self._prepared
        changes = prepared.patcher.as_swe_bench(patch, prepared.backend.gnu_patch)
        if changes == prepared.fix:
            return prepared.fix_and_tests
        changes = without(changes, prepared.tests.keys() & prepared.tree.entries.keys())
        if not changes.keys() & prepared.tests.keys():
            return {**changes, **prepared.tests}
        try:
            return prepared.patcher.exactly(with_final_newline(prepared.task.test_patch), changes)
        except PatchRefused:
            return changes
