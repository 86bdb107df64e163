"""Compares the compiled code of a module and its mutant, to find the functions to swap."""

import dis
import inspect
from collections import Counter
from types import CodeType
from typing import Any, Dict, Iterator, List, Set, Tuple

from .line_counter import LOADED

Key = Tuple[str, int]  # a function's name and first line

_BODY = ("co_code", "co_names", "co_varnames", "co_cellvars", "co_exceptiontable")
_COUNTS = ("co_argcount", "co_posonlyargcount", "co_kwonlyargcount")


class CannotSwap(Exception):
    """The mutant cannot be swapped into a running process, and needs a new one."""


def key_of(code: CodeType) -> Key:
    return code.co_name, code.co_firstlineno


def _children(code: CodeType) -> List[CodeType]:
    return [value for value in code.co_consts if isinstance(value, CodeType)]


def _walk(code: CodeType) -> Iterator[CodeType]:
    yield code
    for child in _children(code):
        yield from _walk(child)


def _as_text(value: Any) -> str:
    """Constants are compared as text, because 1, 1.0 and True are equal."""
    return value.co_name if isinstance(value, CodeType) else repr(value)


def _is_function(code: CodeType) -> bool:
    return bool(code.co_flags & inspect.CO_OPTIMIZED)


def _declaration(code: CodeType) -> Tuple[Any, ...]:
    """Returns what a decorator can see of a function without calling it."""
    counts = [getattr(code, name, 0) for name in _COUNTS]
    stars = bin(code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)).count("1")
    names = code.co_varnames[: counts[0] + counts[2] + stars]
    is_named = not code.co_name.startswith("<")  # a comprehension's first constant may be any
    docstring = [value for value in code.co_consts[:1] if is_named and isinstance(value, str)]
    return counts, names, docstring, code.co_flags & ~inspect.CO_NOFREE, code.co_freevars


def _body(code: CodeType) -> List[Any]:
    if "__firstlineno__" in code.co_names and not _is_function(code):
        # From Python 3.13 a class records its line, which any edit above it moves.
        steps = [(step.opname, _as_text(step.argval)) for step in dis.get_instructions(code)]
        del steps[steps.index(("STORE_NAME", "'__firstlineno__'")) - 1]
        return steps
    return [*(getattr(code, name, None) for name in _BODY), *map(_as_text, code.co_consts)]


def _own_lines(code: CodeType) -> Set[int]:
    lines = {line for _, line in dis.findlinestarts(code) if line}
    return lines - {code.co_firstlineno} or lines


class CodeChange:
    """The difference between two compiled versions of a module.

    `lines` are the old module's lines in changed code. As long as none of them has run, giving
    the old functions their new code is the same as having imported the new module.
    """

    def __init__(self, old: CodeType, new: CodeType) -> None:
        self.lines: Set[int] = set()
        self.codes: Dict[Key, CodeType] = {}  # the new code, by the old function
        self.needed: Set[Key] = set()  # those that change; the others only move
        self._uses = Counter(map(key_of, _walk(old)))
        self._compare(old, new)

    def _compare(self, old: CodeType, new: CodeType) -> bool:
        if _is_function(old) and _declaration(old) != _declaration(new):
            raise CannotSwap(f"it changes how {old.co_name} is declared")
        is_changed = _body(old) != _body(new)
        if is_changed:
            self.lines |= _own_lines(old) if _is_function(old) else {LOADED}
        else:
            # A list, so that every child is compared even after the first change.
            is_changed = any(list(map(self._compare, _children(old), _children(new))))
        key = key_of(old)
        if is_changed and self._uses[key] > 1:
            raise CannotSwap(f"line {old.co_firstlineno} has several functions")
        if is_changed:
            self.needed.add(key)
        if is_changed or (key != key_of(new) and self._uses[key] == 1):
            self.codes[key] = new
        return is_changed
