"""What a model proposes. Runs make witnesses of its patches; its opinions stay opinions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from swt_audit.audit import review_prompts as prompts
from swt_audit.audit.checks.attempts import against_acceptance, fails_on_choices
from swt_audit.audit.experiments import Conditions, Experiment, holds, run_under
from swt_audit.audit.findings import Kind, NotChecked
from swt_audit.audit.leads import Lead, Reported
from swt_audit.audit.probes.telling import Telling
from swt_audit.audit.subject import Subject
from swt_audit.evaluation import set_aside
from swt_audit.evaluation.generated_tests import files_to_run
from swt_audit.evaluation.gold import GoldRuns
from swt_audit.grading.transitions import results_of
from swt_audit.grading.verdict import some
from swt_audit.models.client import Model, Reply
from swt_audit.patches.edits import EditedTree
from swt_audit.patches.refusal import PatchRefused
from swt_audit.repositories.changes import Changes, without
from swt_audit.repositories.snapshots import changed

_SAMPLES = 2
_TEMPERATURE = 0.7
_LONGEST_OPINION = 400


@dataclass(frozen=True)
class _Proposal:
    fix: Changes
    tests: Changes  # on top of the task's own
    files: tuple[str, ...]

    def results(self, gold: GoldRuns, fix: Changes, repeat: int = 0) -> dict[str, bool | None]:
        """Of the tests that it adds, and that gold passes."""
        if not self.files:
            return {}
        bench, conditions = gold.bench, Conditions(repeat=repeat)
        of_gold, of_fix = (
            run_under(gold, {**bench.with_gold_tests(one), **self.tests}, conditions, self.files)
            for one in (bench.fix, fix)
        )
        added = {one.id for one in of_gold.tests} - {one.id for one in gold.after.outcome.tests}
        return results_of(of_fix, (t for t, ok in results_of(of_gold, sorted(added)).items() if ok))

    def steadily_failing(self, gold: GoldRuns, fix: Changes) -> list[str]:
        failing = [test for test, passed in self.results(gold, fix).items() if passed is False]
        again = self.results(gold, fix, repeat=1) if failing else {}
        return [test for test in failing if again.get(test) is False]


def _gaps(reply: Reply) -> Iterator[NotChecked]:
    if reply.is_cut_off or not reply.answer.strip():
        fault = "cut off; --reply-tokens allows longer ones" if reply.is_cut_off else "empty"
        yield NotChecked(Kind.WEAK, f"a reply of the reviewing model was {fault}", partial=True)


def _needs_golds_insides(subject: Subject, proposal: _Proposal) -> bool:
    """A test that names what gold alone brings would fail right fixes too."""
    names = re.compile(r"[A-Za-z_]\w{2,}").findall
    brought = set(names(subject.fix.new_text)) - set(names(subject.task.problem_statement))
    tested = EditedTree(changed(subject.bench.tree, subject.bench.tests), proposal.tests).new_text
    kept = set(names(EditedTree(subject.bench.tree, proposal.fix).new_text))
    gone = brought.intersection(names(tested)) - kept
    return any(not subject.in_tree(name, as_name=True) for name in gone)


def _proposal(subject: Subject, reply: Reply) -> _Proposal | None:
    bench = subject.bench

    def applied(tag: str) -> Changes:
        try:
            whole = bench.patcher.carefully(prompts.part_of(reply.answer, tag), bench.fix_and_tests)
        except PatchRefused:
            return {}
        files = {path: bench.tree.file(path) for path in bench.fix_and_tests} | dict(whole.changes)
        shown = {**{path: bench.tree.file(path) for path in files}, **bench.fix_and_tests}
        return {path: file for path, file in files.items() if file != shown[path]}

    fix, tests = applied("fix"), applied("test")
    fix = without(fix, set_aside.from_fix(bench, fix))
    tests = without(tests, {*set_aside.from_tests(bench, tests), *bench.fix})
    files = () if bench.verifier else tuple(files_to_run(bench, tests))
    return _Proposal(subject.variant(fix), tests, files) if fix else None


def _wrong(subject: Subject, gold: GoldRuns, proposal: _Proposal) -> Lead | None:
    fix = proposal.fix
    if not holds(gold, accepted := Experiment("wrong", fix, "accepted")):
        return None

    def tellings() -> Iterator[Telling]:
        is_unfair = _needs_golds_insides(subject, proposal)
        for test in () if is_unfair else proposal.steadily_failing(gold, fix):
            words = f"it fails {test}, which the model wrote and gold passes"
            yield Telling("model", words, test, proposal.tests, proposal.files)
        yield from against_acceptance(subject, gold, fix)

    for telling in tellings():
        if holds(gold, *(proof := telling.proof(gold.bench.fix, "wrong", fix))):
            summary = f"a patch that a model proposed is accepted, but {telling.words}"
            return Lead(
                Kind.WEAK,
                "proposed-wrong",
                summary,
                telling.way,
                [accepted, *proof],
                None if telling.way == "model" else telling.repair,  # nobody has read that test
            )
    return None


def _right(subject: Subject, gold: GoldRuns, proposal: _Proposal) -> Lead | None:
    """No run shows that a patch is right, so it must fail on nothing but gold's own choices."""
    bench, fix = gold.bench, proposal.fix
    if not fix or not holds(gold, rejected := Experiment("right", fix, "rejected")):
        return None
    lost = gold.lost_in(run_under(gold, bench.with_gold_tests(fix), Conditions()))
    results = proposal.results(gold, fix)
    if not (all(results.values()) and set(lost) <= set(gold.task.fail_to_pass)):
        return None
    if not (mended := proposal.steadily_failing(gold, {})):
        return None
    summary = f"a model's other fix passes its own test of the issue, and fails {some(lost)}"
    shown = Experiment("right", fix, "passes", mended[0], proposal.tests, proposal.files)
    proof = [Experiment("gold", bench.fix, "accepted"), rejected, shown]
    if fails_on_choices(subject, gold, fix) and holds(gold, *proof):
        summary += " only on gold's own names or wording"
        return Lead(Kind.STRICT, "proposed-right", summary, "", proof)
    return Lead(Kind.STRICT, "rejected-proposal", summary, model_labelled=True)


@dataclass(frozen=True)
class Review:
    model: Model

    def _opinions(self, subject: Subject) -> Reported:
        reply = self.model.ask(prompts.for_opinions(subject))
        yield from _gaps(reply)
        for kind, reason in dict(prompts.opinions_in(reply.answer)).items():
            summary = f"in the opinion of {self.model.name}, {reason[:_LONGEST_OPINION]}"
            yield Lead(kind, "opinion", summary, model_labelled=True)

    def _proposals(self, subject: Subject, gold: GoldRuns) -> Reported:
        for word, goal, judge in (
            ("wrong", prompts.WRONG, _wrong),
            ("right", prompts.RIGHT, _right),
        ):
            prompt, usable = prompts.for_proposal(subject, goal), 0
            for sample in range(1, _SAMPLES + 1):
                reply = self.model.ask(prompt, temperature=_TEMPERATURE, sample=sample)
                yield from _gaps(reply)
                proposal = _proposal(subject, reply)
                usable += proposal is not None
                if lead := proposal and judge(subject, gold, proposal):
                    yield lead
                    break
            else:
                yield f"review: {usable} of {_SAMPLES} {word} fixes applied, and none shows a flaw"

    def check(self, subject: Subject) -> Reported:
        yield from self._opinions(subject)
        if subject.runs:
            yield from self._proposals(subject, subject.runs)
        else:
            reason = f"the model was asked for no patch: {subject.why_no_runs}"
            yield NotChecked(Kind.WEAK, reason, partial=True)
