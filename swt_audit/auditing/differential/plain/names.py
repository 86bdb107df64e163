"""Names a new test for what it checks."""

import ast
import re
from collections.abc import Container
from itertools import chain, count

from swt_audit.auditing.differential.probes import Probe
from swt_audit.source.python_source import last_name

_MOST_WORDS = 4


def _words(node: ast.AST) -> list[str]:
    """Returns the names and keywords in some code, in the order in which they are written."""
    named = ((one, getattr(one, "arg", None) or last_name(one)) for one in ast.walk(node))
    ends = {
        name: ast.unparse(node).find(name)
        for one, name in named
        if name and name != "self" and not name.startswith("assert")
    }
    return sorted(ends, key=ends.__getitem__)


def _quoting(text: str) -> str:
    return " ".join(re.findall(r"[A-Za-z0-9]+", text[:30])[:_MOST_WORDS]) or "other text"


def _of_constant(new: object, old: object) -> str:
    if isinstance(new, str) and isinstance(old, str):
        kinds = {
            "empty_string": not new,
            "extra_space": new.strip() == old.strip(),
            "other_case": new.lower() == old.lower(),
            "non_ascii": old.isascii() and not new.isascii(),
        }
        return next((name for name, holds in kinds.items() if holds), _quoting(new))
    if type(new) is int and new <= 0:
        return "negative_number" if new else "zero"
    return str(new)


def _of_input(old: ast.expr, new: ast.expr) -> str:
    if old is new:
        return "repeated"
    match old, new:
        case ast.Constant(value=was), ast.Constant(value=value):
            return f"with {_of_constant(value, was)}"
        case _, ast.List(elts=[]) | ast.Tuple(elts=[]):
            return "with no items"
        case (ast.List(), ast.Tuple()) | (ast.Tuple(), ast.List()):
            return f"with {type(new).__name__}"
    if added := [word for word in _words(new) if word not in _words(old)]:
        return f"with {added[0]}"
    if gone := [word for word in _words(old) if word not in _words(new)]:
        return f"without {gone[0]}"
    return "with other items" if isinstance(new, ast.List | ast.Tuple) else "with other arguments"


def name_for(probe: Probe, checked: ast.AST, taken: Container[str]) -> str:
    """Returns a name that says how the test differs from the one that it was made from."""
    subject = " ".join(_words(checked)[:_MOST_WORDS])
    if probe.varied and probe.origin != "prompt":
        words = f"{probe.original.name} {_of_input(*probe.varied)}"
    elif probe.origin == "prompt":
        constants = (
            str(node.value) for node in ast.walk(checked) if isinstance(node, ast.Constant)
        )
        given = [f"of {_quoting(text)}" for text in constants][:1] or ["as reported"]
        words = f"test {subject} {given[0]}"
    else:
        words = f"{probe.original.name} {subject}"
    name = re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", words).lower()).strip("_")
    return next(one for one in chain([name], (f"{name}_{n}" for n in count(2))) if one not in taken)
