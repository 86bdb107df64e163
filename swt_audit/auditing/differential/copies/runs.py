"""Runs copies of tests, and finds those that pass with gold."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count, islice

from more_itertools import ncycles

from swt_audit.auditing.differential.copies.amplification import amplified, inlined, printing
from swt_audit.auditing.differential.copies.making import COPY, Copy, for_search, search_name
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.schemata import Schemata
from swt_audit.grading.outcome import FAILING, Outcome, Report, TestStatus
from swt_audit.languages.common.marked_code import blamed
from swt_audit.languages.trial import Trial
from swt_audit.source.changes import Changes

_MOST_RUNS = 7  # of one set of copies; some only find those that do not compile
_MOST_ENDED = 4  # runs that one of the copies ends
_MOST_ROUNDS = 3
_REASSERTIONS = 3  # of one failure
_LEAST_YIELD = 0.05
_MOST_AT_ONCE = 600
_REPEATS = 12


def _ids(copies: Mapping[int, Copy]) -> dict[int, str]:
    return {number: one.id_as(search_name(one, number)) for number, one in copies.items()}


def trial_of(gold: GoldRuns, fix: Changes, copies: Mapping[int, Copy]) -> Trial:
    prepared, tests = gold.prepared, for_search(copies)
    environment = gold.environment.but(only_listed=False)
    limits = prepared.limits(gold.after().outcome)
    trial = prepared.trial(environment, prepared.with_more_tests(fix, tests), list(tests), limits)
    return replace(trial, chosen=list(_ids(copies).values()))


def reports_of(outcome: Outcome, copies: Mapping[int, Copy]) -> dict[int, Report]:
    """Returns each copy's result, with the messages of its subtests."""
    by_id, found = {report.id: report for report in outcome.tests}, {}
    failures = [report for report in outcome.tests if report.status in FAILING]
    for number, test in _ids(copies).items():
        if report := by_id.get(test):
            said = [one.message for one in failures if one.id.startswith(f"{test}/")]
            found[number] = report.model_copy(
                update={"message": "\n".join([*said, report.message])}
            )
    return found


def _worth_another_run(copies: Mapping[int, Copy], reports: Mapping[int, Report]) -> list[int]:
    """Returns the copies to run again, after one hung or ended the run."""
    unrun = [number for number in copies if number not in reports]
    if not reports:  # Jest and Vitest report only at their end, so try half
        return unrun[1::2]
    # If no result names it, it is the first that has none.
    named = [number for number, one in reports.items() if one.status is TestStatus.ERROR]
    ending = named or unrun[:1]
    # Rust prints the failures' messages only at its end.
    silent = [n for n, one in reports.items() if one.status in FAILING and not one.message]
    again = [number for number in sorted(silent + unrun) if number not in ending]
    # Other copies of the same test would often do the same.
    tests = {copies[number].original.id for number in ending}
    return [number for number in again if copies[number].original.id not in tests] or again


def _with_gold(gold: GoldRuns, copies: Mapping[int, Copy]) -> dict[int, Report]:
    """Returns the results of the copies that compile and end."""
    waiting, found, ended = dict(copies), dict[int, Report](), 0
    for _ in range(_MOST_RUNS):
        if not waiting or ended == _MOST_ENDED:
            break
        trial = trial_of(gold, gold.prepared.fix, waiting)
        outcome = Schemata(gold).once(trial)
        if outcome.compiler_error:
            wrong = blamed(outcome.log, trial.changes, COPY)
            waiting = {n: one for n, one in waiting.items() if wrong and n not in wrong}
            continue
        reports, ended = reports_of(outcome, waiting), ended + 1
        found |= reports
        if outcome.finished:
            break
        waiting = {number: waiting[number] for number in _worth_another_run(waiting, reports)}
    return found


def _passed(reports: Mapping[int, Report]) -> Iterator[int]:
    return (number for number, one in reports.items() if one.status is TestStatus.PASSED)


def passing_with_gold(gold: GoldRuns, copies: Iterable[Copy]) -> dict[int, Copy]:
    """Runs the copies. One that fails is tried again, expecting what its message reports."""
    numbers, passing = count(1), dict[int, Copy]()
    for _ in range(_MOST_ROUNDS):
        waiting = dict(zip(numbers, copies, strict=False))
        reports = _with_gold(gold, waiting)
        passing |= {number: waiting[number] for number in _passed(reports)}
        # Where hardly any new expected value was right, further ones would not be.
        tried = [number for number in reports if waiting[number].failure is not None]
        if sum(number in passing for number in tried) < _LEAST_YIELD * len(tried):
            break
        copies = [
            one
            for number, report in reports.items()
            if report.status is TestStatus.FAILED
            for one in islice(waiting[number].reasserted(report.message), _REASSERTIONS)
        ][:_MOST_AT_ONCE]
    return passing


def passing_amplified(gold: GoldRuns, copies: Iterable[Copy]) -> dict[int, Copy]:
    """Returns the copies that pass with gold once their assertions are amplified."""
    whole = dict(enumerate(map(inlined, copies), 1))
    printers = {number: one for number, copy in whole.items() if (one := printing(copy))}
    reports = _with_gold(gold, printers).items()
    written = {n: one for n, report in reports if (one := amplified(whole[n], report.message))}
    return {number: written[number] for number in sorted(_passed(_with_gold(gold, written)))}


def always_pass(gold: GoldRuns, copies: Mapping[int, Copy]) -> list[int]:
    """Returns those that pass with gold many times over. A value may be in a random order."""
    repeats = dict(enumerate(ncycles(copies, _REPEATS), 1))
    passed = set(_passed(_with_gold(gold, {n: copies[own] for n, own in repeats.items()})))
    unsteady = {own for number, own in repeats.items() if number not in passed}
    return [number for number in copies if number not in unsteady]
