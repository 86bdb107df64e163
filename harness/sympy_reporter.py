"""Patches SymPy's runner, `bin/test`, to send each test's result down the channel."""

import contextlib
import os
from typing import Any, Dict, Iterable

from . import layout
from .channel import Channel, describe
from .chosen import chosen_tests
from .import_hooks import after_import

_STATUSES = {
    "test_pass": "passed",
    "test_fail": "failed",
    "test_exception": "error",
    "test_skip": "skipped",
    "test_xfail": "xfailed",
    "test_xpass": "xpassed",
}


def _file_id(filename: str) -> str:
    return os.path.relpath(filename, layout.TREE)


class _Listener:
    def __init__(self, channel: Channel, reporter: Any) -> None:
        self.channel = channel
        self.file = ""
        self.test = ""
        self.function: Any = None
        self.passed: Dict[str, Any] = {}  # each test's function
        self.controls: Any = None  # once set, results are those of the controls
        for name in [*_STATUSES, "entering_test", "import_error"]:
            self._listen(reporter, name)

    def _listen(self, reporter: Any, name: str) -> None:
        original = getattr(reporter, name)

        def both(*args: Any, **kwargs: Any) -> None:
            original(*args, **kwargs)
            self._report(name, args[-1] if args else None)

        setattr(reporter, name, both)

    def _report(self, name: str, detail: Any) -> None:
        if name == "entering_test":
            self.test, self.function = detail.__name__, detail
            return
        if self.controls:
            if self.test in self.controls.names:
                has_failed = _STATUSES[name] in ("failed", "error")
                self.controls.record(self.controls.names[self.test], has_failed)
            return
        message = describe(detail) if isinstance(detail, tuple) else str(detail or "")
        if name == "test_pass":
            self.passed[self.file + "::" + self.test] = self.function
        if self.test:
            self.channel.result(self.file + "::" + self.test, _STATUSES[name], "call", message)
        else:
            self.channel.result(self.file, _STATUSES.get(name, "error"), "collect", message)


def _reruns(listener: _Listener, wanted: Iterable[str]) -> Dict[str, Any]:
    from .reruns import Test

    def as_test(function: Any) -> Test:
        def passes() -> bool:
            with contextlib.suppress(Exception):
                function()
                return True
            return False

        return Test(function, passes)

    return {test: as_test(listener.passed[test]) for test in wanted if test in listener.passed}


def install() -> None:
    channel, chosen = Channel.inherited(), chosen_tests()
    controls = None
    if "SWT_AUDIT_CONTROL" in os.environ:
        from .controls import REQUEST, Controls

        controls = Controls(*REQUEST)

    def patch(module: Any) -> None:
        suite = getattr(module, "SymPyTests", None)
        if suite is None or suite.__module__ != module.__name__:
            return
        run = suite.test

        def run_and_report(self: Any, *args: Any, **kwargs: Any) -> Any:
            suite.test = run  # runners that the tests themselves start stay silent
            if os.path.exists(layout.MUTANTS):
                from .forked_runners import serve_sympy

                serve_sympy(channel, self, _file_id)
            listener = _Listener(channel, self._reporter)
            if chosen is not None:
                self.matches = lambda test: listener.file + "::" + test.__name__ in chosen
            run_file = self.test_file

            def test_file(filename: str, *args: Any, **kwargs: Any) -> Any:
                listener.file, listener.test = _file_id(filename), ""
                return run_file(filename, *args, **kwargs)

            self.test_file = test_file
            outcome = run(self, *args, **kwargs)
            if controls:
                listener.controls, file = controls, controls.file
                passed = _reruns(listener, controls.reruns.wanted)
                controls.run(channel.send, (), lambda: run_file(file), None, passed)
            channel.send("finished")
            return outcome

        suite.test = run_and_report

    after_import("sympy.utilities.runtests", patch)
    after_import("sympy.testing.runtests", patch)
