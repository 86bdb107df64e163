"""The ways in which a changed input is put into a copy of a test."""

import ast
import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeVar

from swt_audit.auditing.differential.probes import Probe, is_assertion
from swt_audit.source.python_source import Function, lines_of

# The fields in which a string can be spelled, so that it can be renamed everywhere.
SPELLINGS: dict[type, Sequence[str]] = {
    ast.Constant: ["value"],
    ast.Name: ["id"],
    ast.Attribute: ["attr"],
    ast.keyword: ["arg"],
}

_Code = TypeVar("_Code", bound=ast.AST)


def _position(node: ast.AST) -> object:
    ends = ("lineno", "col_offset", "end_lineno", "end_col_offset")
    return type(node), *(getattr(node, end, None) for end in ends)


class _Replacing(ast.NodeTransformer):
    def __init__(self, old: ast.expr, new: ast.expr) -> None:
        self._position, self._new = _position(old), new

    def visit(self, node: ast.AST) -> ast.AST:
        return self._new if _position(node) == self._position else self.generic_visit(node)


def with_replaced(code: _Code, old: ast.expr, new: ast.expr) -> _Code:
    """Returns a copy of the code, with `new` in the place of `old`."""
    code = copy.deepcopy(code)
    _Replacing(old, new).visit(code)
    return code


def blocks_of(function: Function) -> list[list[ast.stmt]]:
    """Returns a test's body, and those of the `with` statements in it."""
    blocks = [function.body]
    for block in blocks:
        blocks += (
            node.body for node in block if isinstance(node, ast.With) and not is_assertion(node)
        )
    return blocks


def sole_expression(node: ast.stmt) -> ast.expr | None:
    """Returns the expression of a statement that only evaluates or asserts one."""
    match node:
        case ast.Expr(value=value) | ast.Assert(test=value):
            return value
    return None


@dataclass(frozen=True)
class InputChange:
    """A possible change to one input of a test."""

    base: Probe
    old: ast.expr
    new: ast.expr

    def applied(self) -> Probe:
        varied = self.old, self.new
        return replace(self.base, origin="input", function=self._changed(), varied=varied)

    def _changed(self) -> Function:
        function = copy.copy(self.base.function)
        # A long test is mostly assertions that stand alone, and only the changed one is of use.
        others = [n for n in function.body if self.old.lineno not in lines_of(n)]
        if len(others) < len(function.body):
            is_in_assertion = any(map(is_assertion, set(function.body) - set(others)))
            function.body = [
                node
                for node in function.body
                if node not in others
                or not (is_in_assertion or node.lineno < self.old.lineno)
                or (node.lineno < self.old.lineno and not is_assertion(node))
            ]
        return with_replaced(function, self.old, self.new)


class ChangeEverywhere(InputChange):
    """Changes each use of a constant, and the variables and attributes that are spelled like it."""

    def _changed(self) -> Function:
        function = copy.deepcopy(self.base.function)
        old, new = map(ast.literal_eval, (self.old, self.new))
        for node in chain.from_iterable(map(ast.walk, function.body)):
            for field in SPELLINGS.get(type(node), ()):
                if repr(getattr(node, field)) == repr(old):
                    setattr(node, field, new)
        return function


class WatchedArgument(InputChange):
    """Keeps a container in the variable `new`, to see at the end whether the code altered it."""

    def _changed(self) -> Function:
        function = with_replaced(self.base.function, self.old, self.new)
        place = next(n for n, one in enumerate(function.body) if self.old.lineno in lines_of(one))
        name, value = map(ast.unparse, (self.new, self.old))
        kept, check = ast.parse(f"{name} = {value}\nassert {name} == None").body
        function.body.insert(place, ast.increment_lineno(kept, function.body[place].lineno - 1))
        function.body.append(ast.increment_lineno(check, lines_of(function).stop))
        return function


class RepeatedCall(InputChange):
    """Repeats a statement at the end of its block, in the state that the later ones leave.

    Both `old` and `new` are the statement's expression.
    """

    def _changed(self) -> Function:
        function = copy.deepcopy(self.base.function)
        block, statement = next(
            (block, node)
            for block in blocks_of(function)
            for node in block
            if _position(sole_expression(node) or node) == _position(self.old)
        )
        block.append(copy.deepcopy(statement))
        return function
