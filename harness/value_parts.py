"""Breaks a value into parts that a plain assertion can check, and notes them.

swt-audit copies this file beside the tests that it drafts, so it imports nothing of the harness.
"""

import ast
import builtins
import contextlib
import itertools
import json
import keyword
import math
import os
import re
import time
from typing import Any, Dict, Iterator, List, Optional, Tuple

# An expression in which `{}` stands for the whole value, how to compare it, and with what code.
Part = Tuple[str, str, str]

_LONGEST_CODE = 160
_LONGEST_TEXT = 4000
_MOST_ITEMS = 12
_MOST_PARTS = 120
_DEPTH = 4
_DURATION = r"\d\.\d+ ?([mu]?s|secs?|seconds)\b"
_PLACES = ["/tmp/", "/(bin|lib)/python", re.escape(os.getcwd())]
_OF_THIS_RUN = re.compile("|".join([" at 0x", _DURATION, *_PLACES, time.strftime("%Y")]))


def _is_literal(value: Any) -> bool:
    """Whether its `repr` is code for it that is the same in every run. A float's is too exact."""
    if isinstance(value, dict):
        return all(map(_is_literal, value.items())) and _reads_back(value, None)
    if isinstance(value, (list, tuple)):
        return all(map(_is_literal, value)) and _reads_back(value, None)
    return (value is None or isinstance(value, (int, str, bytes))) and _reads_back(value, None)


def _reads_back(value: Any, names: Optional[Dict[str, Any]]) -> bool:
    """Whether its `repr` is short and gives an equal value: with these names, or as a literal."""
    try:
        code = repr(value)
        if len(code) > _LONGEST_CODE:
            return False
        again = ast.literal_eval(code) if names is None else eval(code, dict(names))
        return (again == value) is True and (names is None or type(again) is type(value))
    except Exception:
        return False


def _defines(value: Any, method: str) -> bool:
    return any(method in vars(kind) for kind in type(value).__mro__[:-1])


def _is_public(name: str) -> bool:
    return name.isidentifier() and not (name.startswith("_") or keyword.iskeyword(name))


def _inner(value: Any) -> Iterator[Tuple[str, Any]]:
    """Yields the values that a caller can get from this one, each with its expression."""
    if isinstance(value, (list, tuple)):
        yield "len({})", len(value)
        yield from ((f"{{}}[{n}]", item) for n, item in enumerate(value[:_MOST_ITEMS]))
    elif isinstance(value, dict):
        keys = sorted(filter(_is_literal, value), key=repr)
        yield from ((f"{{}}[{key!r}]", value[key]) for key in keys[:_MOST_ITEMS])
        yield "len({})", len(value)
        yield "sorted({})", sorted(value)
    elif isinstance(value, (set, frozenset)):
        yield "len({})", len(value)
        yield "sorted({})", sorted(value)
    else:
        if _defines(value, "tolist"):
            yield "{}.tolist()", value.tolist()
        elif _defines(value, "__iter__"):
            items = list(itertools.islice(value, 100))
            yield from [("list({})", items)] if len(items) < 100 else []
        names = sorted(name for name in getattr(value, "__dict__", ()) if _is_public(name))
        yield from ((f"{{}}.{n}", getattr(value, n)) for n in names)
        if isinstance(value, BaseException):  # its wording is no behaviour
            yield "type({}).__name__", type(value).__name__
            return
        if _defines(value, "__str__"):
            yield "str({})", str(value)
        if _defines(value, "__repr__"):
            yield "repr({})", repr(value)


def _is_named(kind: type, names: Dict[str, Any]) -> bool:
    return names.get(kind.__name__, getattr(builtins, kind.__name__, None)) is kind


def parts_of(value: Any, names: Dict[str, Any]) -> List[Part]:
    """Returns the value's parts, the least nested first. `names` are those that the test has."""
    parts: List[Part] = []
    if _is_named(type(value), names):
        parts.append((f"isinstance({{}}, {type(value).__name__})", "is", "True"))
    queue = [("{}", value, 0)]
    for path, one, depth in itertools.islice(queue, 10 * _MOST_PARTS):
        if one is None or isinstance(one, bool):
            parts.append((path, "is", repr(one)))
        elif isinstance(one, float):
            parts += [(path, "close", f"{one:.6g}")] if math.isfinite(one) else []
        elif type(one) is tuple:  # a right fix may as well give a list
            queue.append((f"list({path})", list(one), depth))
        elif isinstance(one, str) and not _is_literal(one):
            parts.append((path, "contains", one[:_LONGEST_TEXT]))
        elif _is_literal(one) or (
            not isinstance(one, (set, frozenset, dict)) and _reads_back(one, names)
        ):
            parts.append((path, "equal", repr(one)))
        elif depth < _DEPTH:
            with contextlib.suppress(Exception):
                for step, inner in _inner(one):
                    queue.append((step.replace("{}", path, 1), inner, depth + 1))
    return [part for part in parts if not _OF_THIS_RUN.search(part[2])][:_MOST_PARTS]


def _importing(kind: type, names: Dict[str, Any]) -> str:
    """Returns the import that a test needs to name an exception's class, if it needs one."""
    return "" if _is_named(kind, names) else f"from {kind.__module__} import {kind.__name__}"


@contextlib.contextmanager
def recording(number: int, names: Dict[str, Any]) -> Iterator[List[Any]]:
    """Notes the parts of the value that is put in the list, or else the exception."""
    values: List[Any] = []
    note: Dict[str, Any] = {"number": number}
    try:
        yield values
        note["parts"] = parts_of(values[0], names) if values else []
    except BaseException as error:
        note.update(error=type(error).__name__, importing=_importing(type(error), names))
    with open(os.environ["SWT_AUDIT_NOTES"], "a") as file:
        file.write(json.dumps(note) + "\n")
