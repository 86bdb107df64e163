"""Runs `cargo test` on one test binary at a time, and reads the log file of its results."""

import json
import re
from collections.abc import Iterator
from functools import partial

from more_itertools import map_reduce

from swt_audit.grading.outcome import Report, TestStatus
from swt_audit.languages.common.files import join
from swt_audit.languages.common.hints import Hints
from swt_audit.languages.common.language import TestRun
from swt_audit.languages.common.reports import (
    Ran,
    Results,
    TestCommand,
    failed_group,
    first_error,
    message_of,
    read_build,
)
from swt_audit.languages.rust.layout import Module, Target, feature_options, modules_of, test_path

_STATUSES = {"ok": TestStatus.PASSED, "failed": TestStatus.FAILED, "ignored": TestStatus.SKIPPED}
# A reason may stand between the result and the name, and may have several lines.
_RESULT = re.compile(
    r"(?ms)^(ok|failed|ignored)(?:: (.*?))? (\S+)\n(?=(?:ok|failed|ignored)[ :]|\Z)"
)
_PRINTED = re.compile(r"(?ms)^---- (\S+) stdout ----\n(.*?)(?=^---- |^failures:$)")
_RUNNING = re.compile(r"(?m)^\s+Running \S")
# Cargo runs this in place of a test binary. It writes a script that starts the binary as Cargo
# would have, with the same variables and in the same folder.
_RECORD = (
    '{ export -p; printf "cd %q\\necho \' Running it\'\\n" "$PWD"; '
    'printf "exec %q \\"\\$@\\"\\n" "$1"; } > "$0"'
)


def read_results(target: Target, ran: Ran) -> Results:
    results, printed = Results(), dict(_PRINTED.findall(ran.output))
    for status, reason, name in _RESULT.findall(ran.report):
        binary = target.binary_id
        report = Report(
            id=f"{target.root}::{name}",
            status=_STATUSES[status],
            message=message_of(printed.get(name) or reason),
            aliases=(name, f"{binary}: {name}", f"{binary} {name}", f"{binary}::{name}"),
        )
        results.tests.append(report)
    results.was_killed = bool(re.search(r"\(signal: 9, SIGKILL", ran.output[-2000:]))
    if ran.code and not _RUNNING.search(ran.output):
        error = re.search(r"(?m)^error", ran.output)
        errors = ran.output[error.start() if error else 0 :]
        results.compiler_error = first_error(errors)
        results.groups.append(failed_group(target.root, message_of(errors, from_start=True)))
    elif not re.search(r"(?m)^test result: ", ran.output):
        results.groups.append(failed_group(target.root, message_of(ran.output)))
    results.finished = not results.groups
    return results


def cargo_test(target: Target, hints: Hints) -> list[str]:
    """Returns the command that builds and runs one test binary, from the tree's root."""
    manifest = f"--manifest-path={join(target.folder, 'Cargo.toml')}"
    return ["cargo", "test", manifest, *target.arguments, *feature_options(target, hints)]


def _filters(run: TestRun, modules: list[Module]) -> list[str]:
    """Returns what selects the tests to run in these modules."""
    if not (wanted := run.trial.chosen or run.trial.listed):
        starts = ["::".join([*module.names, ""]) for module in modules]
        return starts if all(starts) else []
    paths = {module.path: module.names for module in modules}
    names = [test_path(test) for test in wanted]
    names += ("::".join([*paths[c.path], c.name]) for c in run.controls if c.path in paths)
    return ["--exact", *dict.fromkeys(names)]


def _binaries(run: TestRun) -> Iterator[tuple[Target, list[str], list[str]]]:
    """Yields each test binary, with Cargo's command and the binary's own arguments."""
    by_target = map_reduce(modules_of(run.files, run.trial.files), lambda module: module.target)
    # Tests share the standard output, and can print what looks like a result.
    report = f"--logfile={run.build.layout.at('state') / 'report'}"
    for target, modules in by_target.items():
        cargo = [*cargo_test(target, run.hints), *run.trial.environment.runner_options]
        yield target, cargo, [report, *_filters(run, modules)]


def test_commands(run: TestRun) -> Iterator[TestCommand]:
    for target, cargo, arguments in _binaries(run):
        yield TestCommand([*cargo, "--", *arguments], ".", partial(read_results, target))


def binary_commands(run: TestRun) -> Iterator[tuple[TestCommand, TestCommand]]:
    """Yields, for each test binary, the commands that compile it and that run it without Cargo."""
    for number, (target, cargo, arguments) in enumerate(_binaries(run)):
        script = str(run.build.layout.at("state") / f"{number}.sh")
        runner = (
            f"--config=target.'cfg(all())'.runner={json.dumps(['bash', '-c', _RECORD, script])}"
        )
        yield (
            TestCommand([*cargo, runner], ".", read_build),
            TestCommand(["bash", script, *arguments], ".", partial(read_results, target)),
        )
