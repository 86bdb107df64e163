"""Patches unittest's text runner, which Django's uses too, to send results down the channel."""

import itertools
import os
import re
from typing import Any, Callable, Dict, Iterable, Set

from . import layout
from .channel import Channel, describe
from .chosen import chosen_tests
from .import_hooks import after_import

_FIXTURE = re.compile(r"(setUp|tearDown)(?:Class|Module) \((.+)\)")
_IMPORT_FAILURE = "unittest.loader._FailedTest."
_SKIPPED_MODULE = "unittest.loader.ModuleSkipped."


class _Listener:
    """Has the methods of a TestResult, and each is called after the real result's."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.classes: Set[Any] = set()
        self.suspects: Dict[str, Any] = {}
        self.passed: Dict[str, Any] = {}  # each test's class and method

    def keep_for_controls(self, test: Any) -> None:
        """Saves what the controls will check, since the suite drops each test that has run."""
        self.classes.add(type(test))
        method = getattr(test, "_testMethodName", "")
        self.passed[test.id()] = type(test), method
        self.suspects["the test " + test.id()] = getattr(type(test), method, None)
        for name, value in vars(test).items():
            if name.startswith(("assert", "fail")) and callable(value):
                self.suspects[f"{name} of {test.id()}"] = value

    def report(self, test: Any, status: str, message: str = "", subtest: bool = False) -> None:
        name = test.id()
        fixture = _FIXTURE.fullmatch(name)
        if fixture:
            phase = "collect" if fixture.group(1) == "setUp" else "teardown"
            self.channel.result(fixture.group(2), status, phase, message)
        elif name.startswith((_IMPORT_FAILURE, _SKIPPED_MODULE)):
            self.channel.result(name.split(".", 3)[3], status, "collect", message)
        else:
            title = test.shortDescription() or ""
            self.channel.result(name, status, "call", message, title=title, subtest=subtest)

    def addSuccess(self, test: Any) -> None:
        self.keep_for_controls(test)
        self.report(test, "passed")

    def addFailure(self, test: Any, err: Any) -> None:
        self.report(test, "failed", describe(err))

    def addError(self, test: Any, err: Any) -> None:
        self.report(test, "error", describe(err))

    def addSkip(self, test: Any, reason: str) -> None:
        is_subtest = type(test).__name__ == "_SubTest"
        self.report(test.test_case if is_subtest else test, "skipped", str(reason))

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.report(test, "xfailed")

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.report(test, "xpassed")

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err is not None:
            status = "failed" if issubclass(err[0], test.failureException) else "error"
            self.report(test, status, describe(err), subtest=True)


def _chain(original: Callable[..., None], listener: Callable[..., None]) -> Callable[..., None]:
    def both(*args: Any, **kwargs: Any) -> None:
        original(*args, **kwargs)
        listener(*args, **kwargs)

    return both


def _reverse(suite: Any) -> None:
    """Reverses the tests within each class. A runner may depend on the order of the classes."""
    groups = itertools.groupby(getattr(suite, "_tests", ()), type)
    parts = [part for _, group in groups for part in reversed(list(group))]
    for part in parts:
        _reverse(part)
    if parts:
        suite._tests = parts


def _keep_chosen(suite: Any, chosen: Set[str]) -> None:
    """Drops the other tests. A failed import stays, to say why its tests did not run."""
    parts = getattr(suite, "_tests", [])
    for part in parts:
        _keep_chosen(part, chosen)
    parts[:] = [
        part
        for part in parts
        if not hasattr(part, "id") or part.id() in chosen or part.id().startswith(_IMPORT_FAILURE)
    ]


def _reruns(listener: _Listener, wanted: Iterable[str]) -> Dict[str, Any]:
    import unittest

    from .reruns import Test

    def as_test(case: Any, method: str) -> Test:
        def passes() -> bool:
            result = unittest.TestResult()
            unittest.TestSuite([case(method)]).run(result)
            return result.wasSuccessful() and not result.skipped

        return Test(getattr(case, method, None), passes)

    return {test: as_test(*listener.passed[test]) for test in wanted if test in listener.passed}


def install() -> None:
    channel, chosen = Channel.inherited(), chosen_tests()
    controls = None
    if "SWT_AUDIT_CONTROL" in os.environ:
        from .controls import REQUEST, Controls

        controls = Controls(*REQUEST)

    def patch(module: Any) -> None:
        runner = module.TextTestRunner
        run = runner.run

        def run_and_report(self: Any, suite: Any) -> Any:
            runner.run = run  # runners that the tests themselves start stay silent
            result = self._makeResult()
            self._makeResult = lambda: result
            if os.path.exists(layout.MUTANTS):
                from .forked_runners import serve_unittest

                serve_unittest(channel, suite, result, lambda chosen: run(self, chosen))
            if chosen is not None:
                _keep_chosen(suite, chosen)
            if os.environ.pop("SWT_AUDIT_REVERSE", None):
                _reverse(suite)
            listener = _Listener(channel)
            for name in dir(listener):
                if name.startswith("add"):
                    setattr(result, name, _chain(getattr(result, name), getattr(listener, name)))
            try:
                outcome = run(self, suite)
            finally:
                runner.run = run_and_report
            if controls:
                passed = _reruns(listener, controls.reruns.wanted)
                controls.run(channel.send, listener.classes, None, listener.suspects, passed)
            channel.send("finished")
            return outcome

        runner.run = run_and_report

    after_import("unittest.runner", patch)
