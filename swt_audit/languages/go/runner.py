"""Runs `go test -json`, and reads its events."""

import re
from collections import defaultdict
from collections.abc import Iterator

from swt_audit.grading.outcome import Report, TestStatus
from swt_audit.languages.common.files import folder_of, relative
from swt_audit.languages.common.language import TestRun
from swt_audit.languages.common.reports import (
    Ran,
    Results,
    TestCommand,
    failed_group,
    first_error,
    message_of,
)
from swt_audit.languages.events import read_events
from swt_audit.languages.go.layout import module_folder, split_id, tags_for, tests_in

_STATUSES = {"pass": TestStatus.PASSED, "fail": TestStatus.FAILED, "skip": TestStatus.SKIPPED}
_NOT_BUILT = re.compile(r"(?m)^FAIL\s+(\S+) \[(?:build|setup) failed\]")
_FRAME = re.compile(r"(?m)^\s*(=== [A-Z]+|--- [A-Z]+:) .*\n")
_KILLED = re.compile(r"(?m)^(\S+: )?signal: killed$")


def _report(package: str, name: str, status: TestStatus, output: str) -> Report:
    text = "" if status is TestStatus.PASSED else _FRAME.sub("", output)
    return Report(
        id=f"{package}.{name}",
        status=status,
        message=message_of(text, from_start="panic: " in text),
        aliases=(name, f"{package}::{name}", f"{package}/{name}"),
    )


def read_results(ran: Ran) -> Results:
    results, printed = Results(), list[str]()
    outputs: dict[tuple[str, str], list[str]] = defaultdict(list)
    running: dict[tuple[str, str], None] = {}
    for event in read_events(ran.report.encode()):
        action, text = str(event.get("Action")), str(event.get("Output", ""))
        package, name = key = str(event.get("Package", "")), str(event.get("Test", ""))
        printed.append(text)
        outputs[key].append(text)
        if name and action == "run":
            running[key] = None
        elif name and action in _STATUSES:
            running.pop(key, None)
            results.tests.append(_report(*key, _STATUSES[action], "".join(outputs[key])))
        elif action in ("pass", "fail"):
            whole = "".join(
                line for at, lines in outputs.items() if at[0] == package for line in lines
            )
            # A test binary that reaches its end says so on a line of its own.
            if not re.search(r"(?m)^(PASS|FAIL)$", whole):
                results.groups.append(failed_group(package, message_of(whole)))
                results.was_killed |= bool(_KILLED.search(whole[-500:]))
    results.log = "".join(printed)
    results.tests += (_report(*key, TestStatus.ERROR, "".join(outputs[key])) for key in running)
    # Before Go 1.24, a compiler's errors are not events.
    unbuilt = _NOT_BUILT.findall(f"{results.log}\n{ran.report}")
    if unbuilt or (ran.code and not (results.tests or results.groups)):
        errors = ran.output + "".join(outputs["", ""])
        results.compiler_error = first_error(errors)
        results.was_killed |= bool(_KILLED.search(errors))
        others = [group for group in results.groups if group.id not in unbuilt]
        message = message_of(errors, from_start=True)
        results.groups = [*others, *(failed_group(name, message) for name in unbuilt or [""])]
    results.finished = not (results.groups or running)
    return results


def test_commands(run: TestRun) -> Iterator[TestCommand]:
    """Yields a command for each module and set of tags. One that fails leaves the others to run."""
    trial, files = run.trial, run.files
    wanted = {split_id(test)[1] for test in trial.chosen or trial.listed}
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for path in (path for path in trial.files if path in files):
        groups[module_folder(files, path), tags_for(files, path, run.hints)].append(path)
    for (folder, tags), paths in groups.items():
        names = {
            path: [name for name in tests_in(files.text(path)) if name in wanted or not wanted]
            + [f"Test_{control.name}" for control in run.controls if control.path == path]
            for path in paths
        }
        packages = {relative(folder_of(p), folder) for p in paths if names[p]}
        pattern = "|".join(sorted({name for own in names.values() for name in own}))
        # Go's own time limit counts waits for a busy machine, which the trial's does not.
        options = ["-json", "-count=1", "-timeout=0", f"-tags={','.join(tags)}"]
        options += [*trial.environment.runner_options, f"-run=^({pattern})$"]
        if packages:
            argv = ["go", "test", *options, *sorted(packages)]
            yield TestCommand(argv, folder, read_results, prints_report=True)
