"""Runs fail-to-pass tests once more, so that the code under test cannot recognise them.

The host rewrites each (`languages/python/reruns.py`) to call a `_Rerun`, which also tries its
assertions with wrong values. As with the other controls, only a difference from gold accuses a fix.
"""

import contextlib
import inspect
import json
import linecache
import os
import signal
import sys
from collections import Counter
from types import CodeType, FunctionType
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Sequence

from . import layout
from .wrong_values import FAR, is_numeric, wrong

_SECONDS = 30  # for all reruns; those that it cuts off show nothing
_MOST_CALLS = 3  # of one assertion
_SHIFTS = (1e-4, 1e-2, FAR)
_MARGIN = 10  # between a shift that gold rejects and one that a fix must reject
_CURRENT = "PYTEST_CURRENT_TEST"
_RUNNERS = ("pytest", "unittest")
# After one hidden run has failed, whether each further run is hidden. A flaky test seldom fits.
_CONFIRMATION = (False, False, True, True, False)


class Test(NamedTuple):
    function: Any
    passes: Callable[[], bool]  # runs it through its runner, and reports nothing


class _OutOfTime(BaseException):
    pass


def _holds(check: Callable[[], Any]) -> bool:
    try:
        return bool(check())
    except _OutOfTime:
        raise
    except BaseException:
        return False


class Reruns:
    """What the reruns have shown, by the name of a test or an assertion."""

    def __init__(self, path: str, record: Callable[[str, bool], None]) -> None:
        self.record = record  # takes a control, and whether it failed as it must
        self.unrecognised: Dict[str, bool] = {}  # whether the test passes when it is hidden
        self.lenient: Dict[str, bool] = {}  # whether an operand also equals a wrong value
        self.may_edit_files = True
        self._is_late = False
        self.argv: List[str] = []  # the runner's, which a test's set-up may replace
        self.variables: Dict[str, str] = {}
        self._request: Dict[str, Any] = {"tests": [], "functions": []}
        if path:
            with open(path, encoding="ascii") as file:
                self._request = json.load(file)

    @property
    def wanted(self) -> List[str]:
        return list(self._request["tests"])

    def _stop(self, *_: Any) -> None:
        self._is_late = True
        raise _OutOfTime

    def run(self, tests: Dict[str, Test]) -> None:
        """Reruns the wanted tests among these, which have all passed."""
        self.argv, self.variables = list(sys.argv), dict(os.environ)
        # Waiting for a busy machine uses no CPU time, so the clock only ends a deadlock.
        timers = (signal.ITIMER_PROF, signal.SIGPROF, 1), (signal.ITIMER_REAL, signal.SIGALRM, 3)
        with contextlib.suppress(_OutOfTime), contextlib.ExitStack() as stack:
            for timer, number, scale in timers:
                stack.callback(signal.signal, number, signal.signal(number, self._stop))
                stack.callback(signal.setitimer, timer, 0)
                signal.setitimer(timer, scale * _SECONDS)
            for name in filter(tests.__contains__, self.wanted):
                with contextlib.suppress(Exception):  # its copy may not suit this Python
                    self._run(name, tests[name])

    def _run(self, name: str, test: Test) -> None:
        function = inspect.unwrap(getattr(test.function, "__func__", test.function))
        if not isinstance(function, FunctionType):
            return
        # Not by its code, which a fix may have replaced.
        path = os.path.join(layout.TREE, function.__globals__.get("__file__", ""))
        own = [os.path.relpath(path, layout.TREE), function.__qualname__]
        for copy in (one for one in self._request["functions"] if one["of"] == own):
            rerun = _Rerun(self, name, copy)

            def passes(is_hidden: bool, rerun: "_Rerun" = rerun) -> bool:
                with rerun.in_place_of(function) if is_hidden else contextlib.ExitStack():
                    result = test.passes()
                if self._is_late:  # the runner took that for a failure
                    raise _OutOfTime
                return result

            if passes(True):
                self.unrecognised[name] = True
            elif all(passes(is_hidden) != is_hidden for is_hidden in _CONFIRMATION):
                self.unrecognised[name] = False


class _Rerun:
    """One test's copy, and the functions that the copy calls."""

    def __init__(self, reruns: Reruns, test: str, copy: Dict[str, Any]) -> None:
        self._reruns, self._test, self._copy = reruns, test, copy
        self._calls: Dict[int, int] = Counter()
        self._file = os.path.join(layout.TREE, copy["name"] + ".py")
        self.constants = eval(copy["constants"], {})

    def _code(self) -> CodeType:
        code: CodeType = compile(self._copy["code"], self._file, "exec", dont_inherit=True)
        while code.co_name != self._copy["name"]:  # a method is inside a class
            code = next(one for one in code.co_consts if isinstance(one, CodeType))
        return code

    @contextlib.contextmanager
    def in_place_of(self, function: Any) -> Iterator[None]:
        original = function.__code__
        function.__code__ = self._code()
        function.__globals__[self._copy["name"]] = self
        try:
            yield
        finally:
            function.__code__ = original
            del function.__globals__[self._copy["name"]]

    def _hide_source(self, stack: contextlib.ExitStack) -> None:
        path, (first, last) = os.path.join(layout.TREE, self._copy["of"][0]), self._copy["lines"]

        def write(lines: Sequence[bytes]) -> None:
            with open(path, "wb") as file:
                file.writelines(lines)
            linecache.clearcache()

        with open(path, "rb") as file:
            lines = file.read().splitlines(True)
        stack.callback(write, lines)
        write([*lines[: first - 1], *[b"\n"] * (last - first + 1), *lines[last:]])

    @contextlib.contextmanager
    def hidden(self) -> Iterator[None]:
        """Removes what shows that a test is running, and which."""
        with contextlib.ExitStack() as stack:
            same = (n for n, text in self._reruns.variables.items() if os.environ.get(n) == text)
            for name in {
                n for n in (*same, _CURRENT) if n.startswith("PYTEST_") and n in os.environ
            }:
                stack.callback(os.environ.__setitem__, name, os.environ.pop(name))
            for name in filter(sys.modules.__contains__, _RUNNERS):
                stack.callback(sys.modules.__setitem__, name, sys.modules.pop(name))
            if sys.argv == self._reruns.argv:
                stack.callback(setattr, sys, "argv", sys.argv)
                sys.argv = [self._file]
            if self._reruns.may_edit_files:
                self._hide_source(stack)
            text = self._copy["code"]
            linecache.cache[self._file] = (len(text), None, text.splitlines(True), self._file)
            yield

    def _label(self, number: int, *operands: Any) -> Optional[str]:
        """Names an assertion, or returns None if trying it would be too often or use up a value."""
        if any(hasattr(type(one), "__next__") for one in operands):
            return None
        self._calls[number] += 1
        label = f"{self._copy['assertions'][number]} in {self._test}"
        return label if self._calls[number] <= _MOST_CALLS else None

    def _note_lenience(self, label: str, *checks: Callable[[], Any]) -> None:
        found = self._reruns.lenient
        found[label] = found.get(label, False) or any(map(_holds, checks))

    def equal(self, number: int, left: Any, right: Any) -> Any:
        result, label = left == right, self._label(number)
        if label:
            self._note_lenience(label, lambda: left == wrong(right), lambda: wrong(left) == right)
        return result

    def contains(self, number: int, item: Any, whole: Any) -> bool:
        result, label = item in whole, self._label(number, whole)
        if label:
            self._note_lenience(label, lambda: wrong(item) in whole)
        return result

    def _try_shifts(
        self, label: str, value: Any, accepts: Callable[[float], List[bool]], enough: Any
    ) -> None:
        """`accepts` tries a shift in two ways, and `enough` says whether their results accuse."""
        for shift in _SHIFTS if is_numeric(value) else (FAR,):
            # Only like wrong values are compared, and a fix may give another type than gold.
            kind = "number" if is_numeric(value) else type(wrong(value)).__name__
            control = f"{label}, with a wrong {kind}"
            control += "" if shift == FAR else f" ({shift:g} off)"
            accepted = accepts(shift)
            if enough(accepted):
                self._reruns.record(control, False)
            elif not any(accepted) and not any(accepts(shift / _MARGIN)):
                self._reruns.record(control, True)

    def approximately(self, number: int, value: Any, expected: Any) -> Any:
        """Stands for `value == approx(...)`."""

        def accepts(shift: float) -> List[bool]:
            return [_holds(lambda s=s: wrong(value, s) == expected) for s in (shift, -shift)]  # type: ignore[misc]

        result, label = value == expected, self._label(number)
        if label and result:
            self._try_shifts(label, value, accepts, any)
            self._note_lenience(label, lambda: value == wrong(getattr(expected, "expected", None)))
        return result

    def helper(self, number: int, call: Any, is_equality: bool, is_predicate: bool) -> Any:
        """Wraps an assertion helper, or a predicate such as `allclose`."""

        def checked(first: Any, second: Any, *rest: Any, **named: Any) -> Any:
            def passes(one: Any, other: Any) -> bool:
                return bool(call(one, other, *rest, **named) or not is_predicate)

            def accepts(shift: float) -> List[bool]:
                return [
                    _holds(lambda: passes(second, wrong(second, shift))),
                    _holds(lambda: passes(wrong(second, shift), second)),
                ]

            result, label = call(first, second, *rest, **named), self._label(number, first, second)
            if label:
                self._note_lenience(
                    label, lambda: first == wrong(second), lambda: wrong(first) == second
                )
            if label and not self._reruns.lenient[label]:
                # Another helper may take an input, and fixes may rightly differ on a wrong one.
                self._try_shifts(label, second, accepts, any if is_equality else all)
            return result

        return checked
