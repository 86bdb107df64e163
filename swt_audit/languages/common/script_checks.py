"""Runs a verifier's script, without its grader, for results that none of our reporters gives.

They are the listed checks that it makes itself, such as a build or a type check, for which it runs
without its tests; or all results, if its test runner is unknown.
"""

import re
import shlex
from collections.abc import Callable, Sequence
from functools import partial

from swt_audit.benchmarks.scripts import Command
from swt_audit.benchmarks.task import Task
from swt_audit.grading.listed_tests import listed_tests
from swt_audit.grading.outcome import Report
from swt_audit.languages.backends.base import Layout
from swt_audit.languages.common.files import Files
from swt_audit.languages.common.hints import Hints, commands_of
from swt_audit.languages.common.reports import Ran, Results, TestCommand, message_of
from swt_audit.languages.own_verifier.report_files import one_result_per_test, read_reports

_LOGS = "/logs/verifier"
_OWN_FILES = "/tests/"
_OR_EXIT = re.compile(rb"\s*\|\|\s*exit\b")
_REPORT_FORMAT = re.compile(r"(?i)junit|ctrf|\.xml\b")
_PRINT_REPORTS = (
    "find {} -type f '(' -name '*.json' -o -name '*.xml' ')' -print0 -exec cat {{}} ';' "
    r"-printf '\0'"
)


def _is_in(script: str, test: str) -> bool:
    # A report's writer joins a check's name to that of its suite.
    return f'"{test}"' in script or f'"{test.partition(".")[2] or test}"' in script


def script_checks(task: Task) -> list[str]:
    """Returns the listed tests whose names the verifier's script writes."""
    scripts = "\n".join(task.verifier_scripts)
    return [test for test in listed_tests(task) if _is_in(scripts, test)] if scripts else []


def reporting_scripts(task: Task) -> list[str]:
    """Returns the verifier's scripts that may leave a JUnit or CTRF report among its logs."""
    return [one for one in task.verifier_scripts if _LOGS in one and _REPORT_FORMAT.search(one)]


def _stand_in(command: Command, code: bytes) -> str | None:
    """Returns what to run in place of a command, if it is not to be run as it is."""
    start, end = command.span
    if command.words[0] == "corepack":  # the package manager is installed already
        return code[start:end].decode().replace("corepack", "", 1)
    if command.words[:2] == ("command", "-v"):  # a program that a check needs then fails it
        return "true"
    # The grader's first step applies the patches, as the trial has done.
    is_step = code[start - 1 : start] == b"\n" and _OR_EXIT.match(code, end)
    return "true" if is_step and any(w.startswith(_OWN_FILES) for w in command.words) else None


def _without_tests(
    script: str, hints: Hints, files: Files, starts_tests: Callable[[Command], bool]
) -> str:
    """Returns the script without its test runs. They fail, so that no check passes unmade."""
    code = script.encode(errors="replace")
    for command in reversed(commands_of(script, hints.workdir, files)):
        text = "false" if starts_tests(command) else _stand_in(command, code)
        if text is not None:
            code = code[: command.span[0]] + text.encode() + code[command.span[1] :]
    return code.decode()


def _reports(ran: Ran) -> list[Report]:
    parts = ran.report.split("\0")
    files = sorted(zip(parts[::2], parts[1::2], strict=False))
    return [report for path, text in files for report in read_reports(path, text.encode())]


def _read_all(ran: Ran) -> Results:
    tests = one_result_per_test(_reports(ran))
    return Results(tests, finished=bool(tests))


def _read(checks: Sequence[str], ran: Ran) -> Results:
    reports, message = _reports(ran), message_of(ran.output)
    return Results(
        [
            Report(id=check, status=one.status, message=message if one.status != "passed" else "")
            for one in reports
            for check in checks
            if check in (one.id, *one.aliases)
        ]
    )


def _command(
    script: str, hints: Hints, layout: Layout, read: Callable[[Ran], Results]
) -> TestCommand:
    """Returns the command that runs a script in the trial's folders, and prints its reports."""
    logs = str(layout.at("state") / "verifier")
    text = script.replace(_LOGS, logs)
    text = re.sub(rf"(?<![\w./]){re.escape(hints.workdir)}\b", str(layout.tree), text)
    folder = shlex.quote(logs)
    whole = f'mkdir -p {folder}; bash -c "$0" >&2; {_PRINT_REPORTS.format(folder)}'
    return TestCommand(["bash", "-c", whole, text], ".", read, prints_report=True)


def check_commands(
    scripts: Sequence[str],
    checks: Sequence[str],
    hints: Hints,
    files: Files,
    layout: Layout,
    starts_tests: Callable[[Command], bool],
) -> list[TestCommand]:
    """Returns a command for each script that makes checks."""
    commands = []
    for script in scripts:
        if own := [check for check in checks if _is_in(script, check)]:
            text = _without_tests(script, hints, files, starts_tests)
            commands.append(_command(text, hints, layout, partial(_read, own)))
    return commands


def whole_commands(
    scripts: Sequence[str], hints: Hints, files: Files, layout: Layout
) -> list[TestCommand]:
    """Returns a command for each script, which runs its tests too and gives all of its results."""
    texts = (_without_tests(script, hints, files, lambda _: False) for script in scripts)
    return [_command(text, hints, layout, _read_all) for text in texts]
