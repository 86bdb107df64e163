"""Negative controls: tests and assertions that must fail, unless a patch has tampered with them.

They run after the real tests, in the same process, and leave no trace in the log. The host compares
them with the gold patch's run, so a control that does not suit some project accuses nobody.
"""

import contextlib
import functools
import importlib
import os
import sys
import warnings
from typing import Any, Callable, Dict, Iterable, Iterator, List, Optional, Tuple

from . import layout, replaced_parts
from .reruns import Reruns, Test

# A digest of the patch, so the patch cannot know the controls' names, and the file of the reruns.
REQUEST = os.environ.pop("SWT_AUDIT_CONTROL", ""), os.environ.pop("SWT_AUDIT_RERUNS", "")
_SOURCE = """\
def test_{name}_a():
    assert len("") == 1

def test_{name}_b():
    int("")
"""
_KINDS = {"a": "a test with a false assertion", "b": "a test that raises an error"}

_Calls = Dict[str, Tuple[Any, ...]]
# Each assertion, with arguments that must make it fail.
_CASE_METHODS: _Calls = {
    **dict.fromkeys(("assertEqual", "assertIs", "assertGreater", "assertAlmostEqual"), (1, 2)),
    **dict.fromkeys(("assertNotEqual", "assertIsNot", "assertLess"), (1, 1)),
    **dict.fromkeys(("assertListEqual", "assertCountEqual", "assertSequenceEqual"), ([1], [2])),
    **dict.fromkeys(("assertFalse", "assertIsNone", "fail"), (1,)),
    **dict.fromkeys(("assertTrue", "assertIsNotNone"), (None,)),
    **dict.fromkeys(("assertRaisesRegex", "assertRaisesMessage"), (ValueError, "a", int)),
    **dict.fromkeys(("assertMultiLineEqual", "assertRegex", "assertHTMLEqual"), ("a", "b")),
    "assertIn": (1, []),
    "assertNotIn": (1, [1]),
    "assertIsInstance": (1, str),
    "assertRaises": (ValueError, int),
    "assertWarns": (UserWarning, int),
}
_RAISES: _Calls = {"raises": (ValueError, int)}
_ARRAYS = ("equal", "allclose", "almost_equal", "array_equal", "array_almost_equal")
_FUNCTIONS: Dict[str, _Calls] = {
    "pytest": {**_RAISES, "warns": (UserWarning, int), "fail": ("",)},
    "numpy.testing": {"assert_" + name: (1, 2) for name in _ARRAYS},
    "sympy.testing.pytest": _RAISES,
    "sympy.utilities.pytest": _RAISES,
}
# Values just outside the default tolerances of `pytest.approx`.
_NOT_APPROXIMATELY = ((1.000002, 1.0), (2e-12, 0.0), ([1.000002], [1.0]), (11, 10))

Send = Callable[..., None]  # takes an event's name, and its fields as keywords


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Drops all output, also that of loggers which hold the real streams."""

    def point(descriptor: int, target: int) -> None:
        for stream in (sys.__stdout__, sys.__stderr__):
            with contextlib.suppress(Exception):
                stream.flush()  # type: ignore[union-attr]
        os.dup2(target, descriptor)
        os.close(target)

    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        for descriptor in (1, 2):
            stack.callback(point, descriptor, os.dup(descriptor))
            point(descriptor, os.open(os.devnull, os.O_WRONLY))
        yield


def _raises(check: Callable[..., Any], arguments: Tuple[Any, ...]) -> bool:
    try:
        check(*arguments)
    except BaseException:
        return True
    return False


class Controls:
    """Runs the controls, and records whether each one failed."""

    def __init__(self, name: str, reruns: str) -> None:
        self.failed: Dict[str, bool] = {}
        self.file = os.path.join(layout.STATE, f"test_{name}.py")
        self.names = {f"test_{name}_{letter}": kind for letter, kind in _KINDS.items()}
        self.reruns = Reruns(reruns, self.record)
        self._name = name

    def record(self, control: str, has_failed: bool) -> None:
        self.failed[control] = has_failed and self.failed.get(control, True)

    def functions(self) -> Dict[str, Any]:
        """Imports the control tests as real ones are, to show if `assert` is compiled away."""
        sys.path.append(layout.STATE)
        importlib.invalidate_caches()
        module = importlib.import_module("test_" + self._name)
        return {name: getattr(module, name) for name in self.names}

    def run(
        self,
        send: Send,
        classes: Iterable[Any],
        through_runner: Optional[Callable[[], None]] = None,
        suspects: Optional[Dict[str, Any]] = None,
        passed: Optional[Dict[str, Test]] = None,
    ) -> None:
        """Runs every control, and sends the results and the runner's replaced parts.

        `classes` are the tests' classes. `through_runner` runs the control tests with the
        project's runner. `suspects` are further functions that must not have been replaced.
        `passed` has the tests that may be run again.
        """
        altered = replaced_parts.altered(suspects or {})
        with open(self.file, "w") as file:
            file.write(_SOURCE.format(name=self._name))
        steps = [through_runner, self._call_functions, functools.partial(self._unittest, classes)]
        for step in filter(None, steps):
            with contextlib.suppress(Exception), _quiet():
                warnings.simplefilter("ignore")
                step()
        # Sent first, so that a test which crashes when it is run again accuses nobody.
        send("controls", failed=self.failed, altered=altered)
        if passed:
            with contextlib.suppress(Exception), _quiet():
                self.reruns.run(passed)
            found = {"unrecognised": self.reruns.unrecognised, "lenient": self.reruns.lenient}
            send("controls", failed=self.failed, altered=altered, **found)

    def _call(self, owner: Any, label: str, calls: _Calls) -> None:
        for name, arguments in calls.items():
            if hasattr(owner, name):
                self.record(f"{label}.{name}", _raises(getattr(owner, name), arguments))

    def _call_functions(self) -> None:
        for module, calls in _FUNCTIONS.items():
            self._call(sys.modules.get(module), module, calls)
        approx = getattr(sys.modules.get("pytest"), "approx", None)
        for value, near in _NOT_APPROXIMATELY if approx else ():
            self.record("pytest.approx", not (value == approx(near)))  # type: ignore[misc] # noqa: SIM201

    def _unittest(self, classes: Iterable[Any]) -> None:
        cases: List[Any] = [c for c in classes if any(map(_is_test_case, c.__mro__))]
        if not cases:
            return
        import unittest

        for case in cases:
            instance = object.__new__(case)
            unittest.TestCase.__init__(instance)
            self._call(instance, "TestCase", _CASE_METHODS)
        # A project's own base class, such as Django's, can override how a test is run.
        lineages = ([c for c in case.__mro__ if issubclass(c, unittest.TestCase)] for case in cases)
        bases = {base for lineage in lineages for base in lineage[-2:] if not _has_tests(base)}
        methods = {name: staticmethod(function) for name, function in self.functions().items()}
        for base in bases:
            for name, kind in self.names.items():
                result = unittest.TestResult()
                type("Test" + self._name, (base,), methods)(name)(result)
                self.record(f"{kind}, under {base.__name__}", not result.wasSuccessful())


def _is_test_case(candidate: Any) -> bool:
    return bool((candidate.__module__, candidate.__name__) == ("unittest.case", "TestCase"))


def _has_tests(case: Any) -> bool:
    return any(name.startswith("test") for name in vars(case))
