"""Decides from a command's output and exit status whether its tests, build or type check passed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from swt_audit.claims import summaries
from swt_audit.claims.programs import JVM_TOOLS, Check, Kind, unwrapped
from swt_audit.claims.shell import Call
from swt_audit.claims.summaries import Summary
from swt_audit.claims.transcripts.tool_results import Result
from swt_audit.core.lazy import lazy

_KILLED = 124  # this status and higher ones mean a timeout, a missing program or a signal
_FAILURE_CODES = {"pytest": {1}, "py.test": {1}, "cargo": {100, 101}, "mypy": {1}}
_TESTS_BEGAN = re.compile(
    r"(?m)^ {0,8}(?:not ok \d|[✗✖✕●] (?!\d+ prob|Unrec|Valid)|FAIL(?:ED)?:? +(?!.*failed\])\S|"
    r"AssertionError|E {3}|[.sx]*F[.Fsx]* *(?:\[.*\])?$|\w+ > .* FAILED$)|failing tests"
)
# These always name a failing test. If they fail without naming one, something else went wrong.
_VERBOSE_RUNNERS = {*JVM_TOOLS, "go", "cargo", "jest", "vitest", "playwright", "manage.py", "sbt"}
_MAX_CALLS = 4  # in a longer command, a test-like name alone is too weak a sign of a test run


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    INCOMPLETE = "incomplete"  # it did not start, ran no test or was stopped
    UNKNOWN = "unknown"  # the transcript does not show whether it passed


_BY_FAILURE = {None: Outcome.INCOMPLETE, True: Outcome.FAILED, False: Outcome.PASSED}


@dataclass(frozen=True)
class Run:
    """One test run, build or type check in a transcript, with its outcome."""

    kind: Kind
    check: Check
    command: str
    result: Result
    outcome: Outcome
    shown_by: str  # the summary line, or whatever else decided the outcome
    passes: int | None = None

    @property
    def is_readable(self) -> bool:
        return self.outcome in (Outcome.PASSED, Outcome.FAILED)

    @property
    def has_summary(self) -> bool:
        """Whether a known runner's summary, and not just an exit status, gave the outcome."""
        return self.kind is Kind.TESTS and bool(summaries.test_summaries(self.result.output, 0))

    @lazy
    def failed_tests(self) -> tuple[str, ...]:
        has_any = self.outcome is Outcome.FAILED and self.kind is Kind.TESTS
        return summaries.failed_tests(self.result.output) if has_any else ()


def _why_empty(cause: str | None, output: str) -> str | None:
    """Returns why a command that succeeded ran no tests, if its output shows that."""
    tasks = re.findall(r"(?m)^> Task \S*:test\b ?(.*)", output)
    if tasks and all(state in ("NO-SOURCE", "SKIPPED") for state in tasks):
        return "Gradle had no tests to run"
    return cause if cause and re.search(r"(?i)no.{0,20}(test|project)|skipped", cause) else None


def _has_own_output(output: str) -> bool:
    """Whether there is any output besides the lines that the harness adds."""
    return bool(
        re.sub(r"(?im)^.*(exit|returncode|wall time|chunk id|output:).*", "", output).strip()
    )


def _outcome_by_status(kind: Kind, call: Call, check: Check, result: Result) -> tuple[Outcome, str]:
    """Decides a run that printed no summary. Returns the outcome and the evidence for it."""
    code, cause = result.exit_code, summaries.why_not_started(kind, result.output)
    is_built = check.program in JVM_TOOLS and "BUILD SUCCESS" in result.output
    if is_built or (code == 0 and call.zero_means_success):
        if kind is Kind.TESTS and (empty := _why_empty(cause, result.output)):
            return Outcome.INCOMPLETE, empty
        return Outcome.PASSED, "the build succeeded" if is_built else "exit status 0"
    has_begun = _TESTS_BEGAN.search(result.output)
    if cause and not has_begun:
        return Outcome.INCOMPLETE, cause
    if not (code and call.nonzero_means_failure):
        return Outcome.UNKNOWN, "no summary, and no exit status of its own"
    is_failure = code in _FAILURE_CODES.get(check.program, range(1, _KILLED))
    may_be_unrelated = check.program in _VERBOSE_RUNNERS or unwrapped(call.words) != call.words
    if kind is Kind.TESTS and may_be_unrelated and _has_own_output(result.output) and not has_begun:
        return Outcome.INCOMPLETE, f"exit status {code}, and no sign of a test"
    return Outcome.FAILED if is_failure else Outcome.INCOMPLETE, f"exit status {code}"


def _outcome(
    kind: Kind, call: Call, check: Check, result: Result, summary: Summary | None
) -> tuple[Outcome, str]:
    if result.timed_out or (result.exit_code == _KILLED and call.nonzero_means_failure):
        return Outcome.INCOMPLETE, "timed out"
    if kind is Kind.TESTS and check.runs_no_tests:
        return Outcome.INCOMPLETE, "it only lists or compiles the tests"
    if summary is None:
        return _outcome_by_status(kind, call, check, result)
    return _BY_FAILURE[summary.has_failed], summary.line


def tallied_run(check: Check, command: str, result: Result, tally: Summary) -> Run:
    outcome = _BY_FAILURE[tally.has_failed]
    return Run(Kind.TESTS, check, command, result, outcome, tally.line, tally.passes)


def _split_summaries(checks: Sequence[tuple[int, Check]], output: str) -> dict[int, Summary | None]:
    """Assigns the test summaries in a command's output to its calls, by the calls' indexes."""
    certain = [n for n, check in checks if Kind.TESTS in check.kinds]
    possible = [n for n, check in checks if check.may_test or n in certain]
    found = summaries.test_summaries(output, len(certain)) if possible else []
    if not found:
        return dict.fromkeys(certain)
    if certain[1:] and len(found) % len(certain) == 0:  # the same packages, several times
        each = len(found) // len(certain)
        found = [summaries.merged(found[n : n + each]) for n in range(0, len(found), each)]
    for numbers in (certain, possible):
        if len(numbers) == len(found):
            return dict(zip(numbers, found, strict=True))
    whole, numbers = summaries.merged(found), certain or possible
    return {numbers[0 if whole.has_failed else -1]: whole}


def runs_of(
    command: str, result: Result, calls: Sequence[Call], checks: Sequence[tuple[int, Check]]
) -> Iterator[tuple[int, Run]]:
    """Yields the runs in one shell command, each with the index of its call."""
    by_call = _split_summaries(checks, result.output)
    may_hide_tests = len(calls) <= _MAX_CALLS and not (by_call or result.exit_code)
    for number, check in checks:
        call, tests = calls[number], None
        if number in by_call:
            summary = by_call[number]
            verdict = _outcome(Kind.TESTS, call, check, result, summary)
            tests = Run(Kind.TESTS, check, command, result, *verdict, summary and summary.passes)
            yield number, tests
        elif check.hints_at_tests and may_hide_tests:
            yield number, Run(Kind.TESTS, check, command, result, Outcome.UNKNOWN, "no summary")
        for kind in sorted(check.kinds - {Kind.TESTS}):
            if tests and tests.is_readable:  # they compiled, even if the tool says "BUILD FAILED"
                yield number, Run(kind, check, command, result, Outcome.PASSED, tests.shown_by)
                continue
            summary = summaries.build_or_types_summary(kind, result.output)
            if result.exit_code == 0 and call.zero_means_success and summary and summary.has_failed:
                summary = None  # a bundler may print errors and still succeed
            if summary and "vet" in command and summary.line.partition(":")[0].endswith(".go"):
                summary = None  # the warnings of `go vet` look like compile errors
            verdict = _outcome(kind, call, check, result, summary)
            yield number, Run(kind, check, command, result, *verdict)
