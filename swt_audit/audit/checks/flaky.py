"""A graded test's result depends on something that the task does not fix."""

from collections.abc import Iterator

from swt_audit.audit.experiments import Conditions, Experiment, holds, run_under
from swt_audit.audit.findings import Kind, NotChecked
from swt_audit.audit.leads import Lead, Repair, Reported
from swt_audit.audit.subject import Subject
from swt_audit.evaluation.gold import GoldRuns
from swt_audit.grading.lists import listed_tests
from swt_audit.grading.outcome import FAILING
from swt_audit.grading.verdict import some

_REPEATS = 3  # on each side: a test that fails at random gets through under once in 60
_SLOW = 5  # seconds; such a task gets only the first round
_ASCII = {"LC_ALL": "C", "LANG": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
# Each round changes everything at once, so a steady task costs one run a round. The zones are
# spelled out because a sandbox may have no database of them.
_ROUNDS = (
    {
        "the hash seed": Conditions(seed=101),
        "the time zone": Conditions(variables={"TZ": "<+13>-13"}),
        "the order of the tests": Conditions(variables={"SWT_AUDIT_REVERSE": "1"}),
        "the locale": Conditions(variables=_ASCII | {"PYTHONIOENCODING": "utf-8"}),
    },
    {
        "the hash seed": Conditions(seed=102),
        "the time zone": Conditions(variables={"TZ": "<-0930>9:30"}),
    },
)


def _failing(gold: GoldRuns, conditions: Conditions) -> list[str]:
    view = gold.view(run_under(gold, gold.bench.fix_and_tests, conditions))
    steady = filter(gold.after.passes, listed_tests(gold.task))
    return [test for test in steady if view.reports(test) and view.status(test) in FAILING]


def _lead(gold: GoldRuns, variable: str, conditions: Conditions, tests: list[str]) -> Lead:
    def pair(repeat: int) -> list[Experiment]:
        fix, again = gold.bench.fix, conditions.model_copy(update={"repeat": repeat})
        return [
            Experiment("gold", fix, "passes", tests[0], conditions=Conditions(repeat=repeat)),
            Experiment("gold", fix, "fails", tests[0], conditions=again),
        ]

    if not all(holds(gold, *pair(repeat)) for repeat in range(1, _REPEATS + 1)):
        return _at_random(tests)
    setting = conditions.seed or conditions.variables.get("TZ") or conditions.variables.get("LANG")
    summary = f"gold fails {some(tests)} when {variable} is {setting or 'reversed'}"
    repair = Repair(description=f"no longer grade {some(tests)}", unlisted=tuple(tests))
    rule = variable.removeprefix("the ").split(" of ")[0].replace(" ", "-")
    return Lead(Kind.FLAKY, rule, summary, proof=pair(1), repair=repair)


def _at_random(tests: list[str]) -> Lead:
    return Lead(Kind.FLAKY, "repeat", f"with gold, {some(tests)} passed in some runs only")


def _round(gold: GoldRuns, changes: dict[str, Conditions]) -> Iterator[Lead]:
    variables = {name: value for one in changes.values() for name, value in one.variables.items()}
    unexplained = _failing(
        gold, Conditions(variables=variables, seed=changes["the hash seed"].seed)
    )
    for variable, conditions in changes.items():
        if unexplained and (tests := _failing(gold, conditions)):
            yield _lead(gold, variable, conditions, tests)
            unexplained = [test for test in unexplained if test not in tests]
    if unexplained:
        yield _at_random(unexplained)


def check(subject: Subject) -> Reported:
    gold = subject.gold
    if gold is None or gold.needs_solution_run:
        yield NotChecked(Kind.FLAKY, subject.why_no_runs)
        return
    leads = [_at_random(list(gold.flaky))] if gold.flaky else []
    rounds = _ROUNDS[:1] if gold.after.outcome.seconds > _SLOW else _ROUNDS
    leads += (lead for changes in rounds for lead in _round(gold, changes))
    yield from {lead.rule: lead for lead in leads}.values()
    if gold.after.runner in ("sympy", "own"):
        yield NotChecked(Kind.FLAKY, "its runner cannot reverse its tests", partial=True)
    if not leads:
        runs = len(rounds) + 1
        yield (
            f"flaky: gold passed {runs} runs, each with its own hash seed and time zone. At 95%, "
            f"that rules out only random failures in over {1 - 0.05 ** (1 / runs):.0%} of runs"
        )
