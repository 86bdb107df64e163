"""Chooses what to assert of a value, and writes the assertion in the style of the test's file."""

import ast
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from swt_audit.source.python_source import Function, Source, names_bound

Comparison = Literal["is", "equal", "close", "contains"]

_CONTEXT = 20  # characters of a long text to keep on each side of a difference
_FORMS: dict[str, tuple[str, str]] = {  # for unittest, and for bare assertions
    "True": ("self.assertTrue({})", "assert {}"),
    "False": ("self.assertFalse({})", "assert not ({})"),
    "None": ("self.assertIsNone({})", "assert ({}) is None"),
    "equal": ("self.assertEqual({}, {})", "assert ({}) == {}"),
    "contains": ("self.assertIn({1}, {0})", "assert {1} in ({0})"),
    "close": ("self.assertAlmostEqual({}, {}, delta={})", "assert abs(({}) - {}) < {}"),
}


class Recording(BaseModel):
    """What `harness/value_parts.py` noted of a cut's last statement or value."""

    number: int
    parts: list[tuple[str, Comparison, str]] = []
    error: str = ""  # the exception's class
    importing: str = ""  # the statement that makes that name available

    def at(self, path: str) -> str | None:
        """Returns the code of the part at that path, or how the statement failed."""
        if self.error:
            return f"raises {self.error}"
        return next((code for own, _, code in self.parts if own == path), None)


@dataclass(frozen=True)
class Style:
    is_unittest: bool
    names: frozenset[str]  # those that the file binds

    @classmethod
    def of(cls, source: Source, test: Function, owner: ast.ClassDef | None) -> "Style":
        is_unittest = bool(owner) and "self.assert" in source.text(owner or test)
        return cls(is_unittest, frozenset().union(*map(names_bound, source.tree.body)))

    def raising(self, recording: Recording, code: str) -> str:
        lines = [recording.importing]
        if self.is_unittest:
            manager = "self.assertRaises"
        elif "raises" in self.names:
            manager = "raises"
        else:
            manager = "pytest.raises"
            lines.append("" if "pytest" in self.names else "import pytest")
        body = code.replace("\n", "\n    ")
        return "\n".join([*lines, f"with {manager}({recording.error}):", f"    {body}"])

    def comparing(self, code: str, how: Comparison, expected: str) -> str:
        form = _FORMS[expected if how == "is" else how][0 if self.is_unittest else 1]
        tolerance = f"{max(abs(float(expected)) * 1e-5, 1e-9):.0e}" if how == "close" else ""
        return form.format(code, expected, tolerance)


@dataclass(frozen=True)
class Expectation:
    """A part of a value on which gold and another patch disagree."""

    path: str  # an expression in which `{}` stands for the whole value
    how: Comparison
    expected: str
    got: str | None  # None: the other value has no such part

    @property
    def is_of_type(self) -> bool:
        return self.path.startswith("isinstance(")


def _fragments(gold: str, other: str) -> tuple[str, str]:
    """Returns the words of each text around their first difference."""
    same = len(os.path.commonprefix([gold, other]))
    start = max(0, same - _CONTEXT)
    if start and (gap := re.compile(r"\s").search(gold, start, same)):
        start = gap.end()
    return repr(gold[start : same + _CONTEXT]), repr(other[start : same + _CONTEXT])


def expectations(gold: Recording, again: Recording, other: Recording) -> Iterator[Expectation]:
    """Yields the parts that two runs of gold agree on, and that the other patch has otherwise."""
    for path, how, expected in gold.parts:
        got = other.at(path)
        if again.at(path) != expected or got == expected:
            continue
        if how == "contains":
            expected, got = (
                _fragments(expected, got or "")
                if not other.error
                else (repr(expected[: 2 * _CONTEXT]), got)
            )
        yield Expectation(path, how, expected, got)
