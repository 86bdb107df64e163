"""Starts Jest, Vitest, Mocha, QUnit or Node's own runner, and reads its report."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from swt_audit.grading.escaped_ids import escaped, has_escaped_ids, unescaped
from swt_audit.grading.outcome import Report, TestStatus
from swt_audit.languages.common.files import Files, join, relative, table
from swt_audit.languages.common.language import TestRun
from swt_audit.languages.common.reports import Ran, Results, TestCommand, failed_group, message_of
from swt_audit.languages.common.toolchain import version_in
from swt_audit.languages.events import read_events, read_json
from swt_audit.languages.javascript.calls import Call, call_for, hinted_calls
from swt_audit.languages.javascript.layout import compiled_path, without_file

_STATUSES = {"passed": TestStatus.PASSED, "failed": TestStatus.FAILED, "error": TestStatus.ERROR}
# Several times the runners' own limit, which a test on a busy machine can exceed.
_TEST_MILLISECONDS = 30_000
_HAS_TIMEOUT_OPTION = {"jest": (25,), "vitest": (0, 34)}
_LONGEST_PATTERN = 100_000  # Linux limits the length of one argument
_NOT_IN_ARGUMENTS = re.compile("[\0\ud800-\udfff]")
_LONGEST_VALUE = 600
_WORKERS = 2


class _Assertion(BaseModel):
    ancestorTitles: list[str] = []
    title: str
    status: str
    failureMessages: list[str | None] | None = None
    failureDetails: list[Any] | None = None

    @property
    def message(self) -> str:
        """Ends with the list or object that was compared, of which Jest prints only a diff."""
        said = "\n".join(filter(None, self.failureMessages or ()))
        for detail in self.failureDetails or ():
            actual = table(detail, "matcherResult").get("actual")
            if (
                isinstance(actual, list | dict)
                and len(text := json.dumps(actual)) <= _LONGEST_VALUE
            ):
                return f"{message_of(said, from_start=True)[:_LONGEST_VALUE]}\nactual value: {text}"
        return said


class _File(BaseModel):
    name: str
    status: str = ""
    message: str = ""
    assertionResults: list[_Assertion] = []


class _JestReport(BaseModel):
    """Vitest writes the same."""

    testResults: list[_File]


class _Event(BaseModel):
    """A line of `harness/js_reporter.cjs`."""

    file: str = ""
    names: list[str] = []
    status: Literal["passed", "failed", "error", "skipped"] = "skipped"
    message: str = ""
    is_suite: bool = False
    finished: bool = False


@dataclass(frozen=True)
class _Naming:
    """Makes reports with the ids that the benchmarks give a test."""

    root: str  # of the tree, in the sandbox
    folder: str
    sources: dict[str, str]  # by the path that is run
    escapes: bool = False  # as `has_escaped_ids`

    def path(self, reported: str) -> str:
        path = os.path.relpath(join(self.root, self.folder, reported), self.root)
        # QUnit names no file, and Node did not before version 20.
        return self.sources.get(path, path) if reported else next(iter(self.sources.values()))

    def report(self, file: str, names: Sequence[str], status: str, message: str) -> Report:
        path = self.path(file)
        if not self.escapes:  # escaped ids keep outer spaces, and those around an empty title
            names = [name.strip() for name in names if name.strip()] or [""]
        nested, spaced, near = (
            " > ".join(names),
            " ".join(names),
            os.path.relpath(path, self.folder),
        )
        aliases = [nested, spaced, names[-1], f"{near}: {nested}", f"{near} > {nested}"]
        aliases += [f"{near} | {spaced}", f"{path} | {spaced}", f"{path} > {nested}"]
        return Report(
            id=f"{path}::{nested}",
            status=_STATUSES.get(status, TestStatus.SKIPPED),
            message=message_of(message, from_start=True),
            aliases=tuple(dict.fromkeys(map(escaped, aliases) if self.escapes else aliases)),
        )

    def ended_early(self, results: Results, ran: Ran) -> Results:
        """Blames the files that have no result for a run that did not reach its end."""
        seen = {report.id.partition("::")[0] for report in results.tests}
        error = re.search(r"(?m)^.*\w*Error\b", ran.output)
        message = message_of(ran.output[error.start() if error else 0 :], from_start=bool(error))
        results.groups += (failed_group(p, message) for p in self.sources.values() if p not in seen)
        results.finished = False
        return results


def _read_jest_report(naming: _Naming, ran: Ran) -> Results:
    try:
        report = _JestReport.model_validate(read_json(ran.report.encode()))
    except (ValidationError, ValueError, RecursionError):
        return naming.ended_early(Results(), ran)
    results = Results()
    for file in report.testResults:
        for test in file.assertionResults:
            names = [*test.ancestorTitles, test.title]
            results.tests.append(naming.report(file.name, names, test.status, test.message))
        if file.status == "failed" and not any(t.status == "failed" for t in file.assertionResults):
            message = message_of(file.message, from_start=True)
            results.groups.append(failed_group(naming.path(file.name), message))
    results.finished = not results.groups
    return results if report.testResults else naming.ended_early(results, ran)


def _read_events(naming: _Naming, ran: Ran) -> Results:
    results, events = Results(), list(map(_Event.model_validate, read_events(ran.report.encode())))
    is_whole = any(event.finished for event in events)
    for event in (event for event in events if event.names):
        # Node reports a file that fails to load as a test, and a failed hook as its suite's result.
        if event.names[0] and naming.path(event.names[0]) in naming.sources.values():
            is_whole &= event.status != "failed"
        elif event.status == "error":
            is_whole = False
            results.groups.append(failed_group(naming.path(event.file), message_of(event.message)))
        elif not event.is_suite:
            results.tests.append(
                naming.report(event.file, event.names, event.status, event.message)
            )
    return results if is_whole else naming.ended_early(results, ran)


def _name_pattern(run: TestRun) -> str | None:
    """Returns a regular expression for the full names of the tests to run, or None for all."""
    tests = run.trial.chosen or run.trial.listed
    if not run.trial.chosen and has_escaped_ids(run.trial.language.task):
        tests = list(map(unescaped, tests))
    names = [without_file(test).split(" ") for test in tests]
    escape: Callable[[str], str] = partial(re.sub, r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>")
    spelled = [r"[\s>]+".join(escape(word) for word in name if word != ">") for name in names]
    pattern = f"({'|'.join([*spelled, *(control.name for control in run.controls)])})\\s*$"
    is_passable = not _NOT_IN_ARGUMENTS.search(pattern) and len(pattern.encode()) < _LONGEST_PATTERN
    return pattern if tests and is_passable else None


def _limit_options(files: Files, call: Call) -> Iterator[str]:
    """Yields options that lift Jest's and Vitest's limits on a test's time and on failures."""
    folders = [call.folder or ".", *files.above(call.folder or ".")]
    named = re.compile(rf"(.*/)?({call.runner}|vite)\.(config|workspace)\.\w+")
    settings = [*filter(named.fullmatch, files.paths), *(join(f, "package.json") for f in folders)]
    text = " ".join([*map(files.text, settings), *call.options])
    manifests = (files.document(join(folder, "package.json")) for folder in folders)
    ranges = (table(manifest, "devDependencies").get(call.runner) for manifest in manifests)
    version = next(filter(None, map(version_in, ranges)), None)
    if "testTimeout" not in text and (version or (99,)) >= _HAS_TIMEOUT_OPTION[call.runner]:
        yield f"--testTimeout={_TEST_MILLISECONDS}"
    if re.search(r"""\bbail["']?:""", text):
        yield "--no-bail" if call.runner == "jest" else "--bail=0"


def _argv(run: TestRun, call: Call, paths: Sequence[str], workers: int) -> list[str]:
    layout, pattern = run.build.layout, _name_pattern(run)
    report, reporter = str(layout.at("state") / "report"), str(layout.harness / "js_reporter.cjs")
    options = [*call.options, *run.trial.environment.runner_options]
    if call.runner in ("jest", "vitest"):
        options += [f"--outputFile={report}", *_limit_options(Files(run.trial.tree), call)]
        options += [f"--testNamePattern={pattern}"] if pattern else []
    if call.runner == "jest":
        most = [] if {"-i", "--runInBand"} & set(options) else [f"--maxWorkers={workers}"]
        ours = ["--json", "--coverage=false", "--watchman=false", "--forceExit", *most]
        return ["jest", *options, *ours, "--runTestsByPath", *paths]
    if call.runner == "vitest":
        plain = [path.removeprefix("./") if path[2:3] != "-" else path for path in paths]
        return ["vitest", "run", *options, "--reporter=json", "--no-coverage", *plain]
    if call.runner == "mocha":
        options += [f"--grep={pattern}"] if pattern else []
        return ["mocha", *options, "--exit", "--reporter", reporter, *paths]
    if call.runner == "qunit":
        return ["qunit", *options, "--reporter", reporter, *paths]
    return [call.program or "node", *options, "--test", f"--test-reporter={reporter}", *paths]


def _vitest_workers(most: int) -> dict[str, str]:
    variables = {f"VITEST_MAX_{kind}": str(most) for kind in ("THREADS", "FORKS", "WORKERS")}
    return variables | {f"VITEST_MIN_{kind}": "1" for kind in ("THREADS", "FORKS")}


def test_commands(run: TestRun, *, is_serial: bool = False) -> Iterator[TestCommand]:
    """Yields a command for each package. How they start is read from the tree without the patch."""
    layout, original = run.build.layout, Files(run.trial.tree)
    hinted, workers = hinted_calls(run.hints, original), 1 if is_serial else _WORKERS
    escapes = has_escaped_ids(run.trial.language.task)
    groups: list[tuple[Call, list[str]]] = []
    for path in (path for path in run.trial.files if path in run.files):
        call = call_for(original, path, hinted, run.trial.environment.runner)
        assert call
        same = next((paths for other, paths in groups if other == call), None)
        if same is None or call.runner == "qunit":
            groups.append((call, [path]))
        else:
            same.append(path)
    for call, paths in groups:
        folder = call.folder or "."
        sources = {compiled_path(run.files, path, hinted): path for path in paths}
        programs = [
            layout.tree / one / "node_modules/.bin" for one in (folder, *Files.above(folder))
        ]
        variables = _vitest_workers(workers) | call.variables
        variables["PATH"] = os.pathsep.join([*map(str, programs), run.build.variables["PATH"]])
        variables["SWT_AUDIT_RUNNER"] = call.runner
        variables["SWT_AUDIT_REPORT"] = str(layout.at("state") / "report")
        if run.trial.takes_notes:
            given = variables.get("NODE_OPTIONS", "")
            variables["NODE_OPTIONS"] = f"{given} --require={layout.harness / 'js_counter.cjs'}"
        argv = _argv(run, call, [relative(path, folder) for path in sources], workers)
        read = _read_jest_report if call.runner in ("jest", "vitest") else _read_events
        naming = _Naming(str(layout.tree), folder, sources, escapes)
        yield TestCommand(argv, folder, partial(read, naming), variables)
