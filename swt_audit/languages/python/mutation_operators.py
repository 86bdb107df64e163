"""Mutation operators for Python, modelled on the mistakes of a hasty solver."""

import ast
import re
from collections.abc import Iterator, Sequence

from swt_audit.source.python_source import Ancestors, Function, Located, called_name

_Replacements = Iterator[tuple[Located, str]]  # each a node, and code to replace it

_BOUNDARIES: dict[type, Sequence[type[ast.cmpop]]] = {
    ast.Lt: [ast.LtE, ast.NotEq],
    ast.LtE: [ast.Lt, ast.Eq],
    ast.Gt: [ast.GtE, ast.NotEq],
    ast.GtE: [ast.Gt, ast.Eq],
}
_SIBLINGS = {
    "all": ["any"],
    "any": ["all"],
    "min": ["max"],
    "max": ["min"],
    "strip": ["lstrip", "rstrip"],
    "lstrip": ["strip"],
    "rstrip": ["strip"],
    "rsplit": ["split"],
    "rpartition": ["partition"],
    "partition": ["rpartition"],
    "startswith": ["__contains__"],
    "endswith": ["__contains__"],
    "fullmatch": ["match"],
}
_NEEDS_ALL_ARGUMENTS = re.compile(r"is(instance|subclass)|(has|set)attr|replace|sub|super|zip")
_PATTERN_PART = re.compile(r"\(\?[=!<][^()]*\)|\\[bAZ]|(?<![\\\[(])[$^?+]|\{\d*,\d*\}")
_PATTERN_CLASS = re.compile(r"(?<!\\)\[(\\.|[^\]])+\]")


def _forced_conditions(node: ast.AST, _: Ancestors) -> _Replacements:
    tests = [node.test] if isinstance(node, ast.If | ast.IfExp) else []
    tests += [test for loop in getattr(node, "generators", ()) for test in loop.ifs]
    yield from ((test, value) for test in tests for value in ("True", "False"))


def _dropped_operands(node: ast.AST, _: Ancestors) -> _Replacements:
    match node:
        case ast.BoolOp(op=op, values=values):
            for gone in values:
                rest = [value for value in values if value is not gone]
                yield node, ast.unparse(ast.BoolOp(op, rest) if rest[1:] else rest[0])
        case ast.BinOp(left=left, op=op, right=right) if not isinstance(op, ast.Mod):
            yield from ((node, ast.unparse(side)) for side in (left, right))
        case ast.Tuple(elts=items, ctx=ast.Load()) | ast.List(elts=items) | ast.Set(elts=items):
            for gone in items if 1 < len(items) < 7 else ():
                rest = [item for item in items if item is not gone]
                yield node, ast.unparse(type(node)(elts=rest))
        case ast.Dict(keys=keys, values=values) if 1 < len(keys) < 7:
            for n in range(len(keys)):
                fewer = ast.Dict([*keys[:n], *keys[n + 1 :]], [*values[:n], *values[n + 1 :]])
                yield node, ast.unparse(fewer)
        case ast.Call(func=function, args=args, keywords=keywords):
            for keyword in keywords:
                others = [other for other in keywords if other is not keyword]
                yield node, ast.unparse(ast.Call(function, args, others))
            if args[1:] and not _NEEDS_ALL_ARGUMENTS.fullmatch(called_name(node)):
                yield node, ast.unparse(ast.Call(function, args[:-1], keywords))


def _dropped_statements(node: ast.AST, above: Ancestors) -> _Replacements:
    is_inside = any(isinstance(parent, Function) for parent in above)
    match node:
        case ast.Expr(value=ast.Call()) | ast.AugAssign() | ast.Assign() if is_inside:
            yield node, "pass"
        case ast.Raise() | ast.Continue() | ast.Break() | ast.Delete() | ast.Return():
            yield node, "pass"


def _unwrapped_calls(node: ast.AST, above: Ancestors) -> _Replacements:
    if isinstance(node, ast.Call) and not isinstance(above[-1], ast.Expr):
        inner = [*node.args[:1], *node.args[1:][-1:]]
        if isinstance(node.func, ast.Attribute):
            inner.append(node.func.value)
        for value in inner:
            if not isinstance(value, ast.Starred | ast.Constant):
                yield node, ast.unparse(value)


def _over_broad(node: ast.AST, _: Ancestors) -> _Replacements:
    """Loosens or shifts a comparison, an `except`, a call or a regular expression."""
    match node:
        case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot() as op], comparators=[right]):
            if isinstance(right, ast.Constant) and right.value is None:
                yield node, f"{'not ' if isinstance(op, ast.Is) else ''}({ast.unparse(left)})"
        case ast.Compare(left=left, ops=ops, comparators=rest):
            for index, old in enumerate(ops):
                for other in _BOUNDARIES.get(type(old), ()):
                    changed = [*ops[:index], other(), *ops[index + 1 :]]
                    yield node, ast.unparse(ast.Compare(left, changed, rest))
        case ast.ExceptHandler(type=ast.expr() as caught):
            yield caught, "Exception"
        case ast.Call(func=function):
            owner = ast.unparse(function).removesuffix(called_name(node))
            yield from ((function, owner + name) for name in _SIBLINGS.get(called_name(node), ()))
        case ast.Constant(value=str(text)) if re.search(r"\\[wdsbAZ]|\(\?|\][+*]|^\^", text):
            classes = [range(*found.span()) for found in _PATTERN_CLASS.finditer(text)]
            for part in _PATTERN_PART.finditer(text):
                if not any(part.start() in span for span in classes):
                    yield node, repr(text[: part.start()] + text[part.end() :])


def _first_item(items: ast.expr) -> tuple[Located, str]:
    return items, f"list({ast.unparse(items)})[:1]"


def _one_case(node: ast.AST, _: Ancestors) -> _Replacements:
    """Handles only the first item, the exact type, the usual case or the top level."""
    for loop in getattr(node, "generators", [node] if isinstance(node, ast.For) else []):
        yield _first_item(loop.iter)
    match node:
        case ast.Call(func=ast.Name(id="isinstance"), args=[value, kind]):
            is_one_of = "in" if isinstance(kind, ast.Tuple) else "is"
            yield node, f"type({ast.unparse(value)}) {is_one_of} {ast.unparse(kind)}"
        case ast.Call(func=ast.Attribute(attr="replace"), args=[_, _], keywords=[]):
            yield node, f"{ast.unparse(node)[:-1]}, 1)"
        case ast.Call(func=ast.Attribute(attr="sub"), args=[_, _, *_], keywords=[]):
            yield node, f"{ast.unparse(node)[:-1]}, count=1)"
        case ast.Call(func=ast.Attribute(value=table, attr="get"), args=[key, *_], keywords=[]):
            yield node, ast.unparse(ast.Subscript(table, key))
        case ast.Call(func=ast.Attribute(value=module, attr="deepcopy") as function):
            yield function, f"{ast.unparse(module)}.copy"
        case ast.ExceptHandler(type=ast.expr() as caught):
            yield caught, "()"
        case ast.AugAssign(target=target, value=value):
            yield node, f"{ast.unparse(target)} = {ast.unparse(value)}"
        case ast.Continue():
            yield node, "break"
        case ast.If(test=ast.Name() | ast.Attribute() as test):
            yield test, f"{ast.unparse(test)} is not None"


def _mixed_up(node: ast.AST, _: Ancestors) -> _Replacements:
    """Takes the wrong operator, the wrong order, or the wrong end of a sequence."""
    match node:
        case ast.BoolOp(op=op, values=values):
            opposite = ast.And() if isinstance(op, ast.Or) else ast.Or()
            yield node, ast.unparse(ast.BoolOp(opposite, values))
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() | ast.Div() as op, right=right):
            yield node, ast.unparse(ast.BinOp(right, op, left))
        case ast.Subscript(slice=index) if ast.unparse(index) in ("0", "-1"):
            yield index, "0" if ast.unparse(index) == "-1" else "-1"
        case ast.Call(func=function, args=[first, second], keywords=keywords):
            yield node, ast.unparse(ast.Call(function, [second, first], keywords))


def _hard_coded(node: ast.AST, above: Ancestors, tested: Sequence[object]) -> _Replacements:
    parent = above[-1]
    if isinstance(node, ast.Constant) and isinstance(number := node.value, int):
        yield node, repr(not number if isinstance(number, bool) else number + 1)
    is_used = isinstance(parent, ast.Return | ast.Assign | ast.keyword | ast.Compare)
    is_used |= isinstance(parent, ast.Call) and node in parent.args
    is_varying = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
    if is_used and is_varying and not isinstance(getattr(node, "ctx", None), ast.Store):
        assert isinstance(node, ast.expr)
        yield from ((node, repr(value)) for value in (None, True, False, *tested))


def replacements(
    node: ast.AST, above: Ancestors, tested: Sequence[object]
) -> dict[str, _Replacements]:
    """Returns what each operator makes of a node. `tested` are constants to hard-code."""
    return {
        "forced condition": _forced_conditions(node, above),
        "dropped operand": _dropped_operands(node, above),
        "dropped statement": _dropped_statements(node, above),
        "one case only": _one_case(node, above),
        "unwrapped call": _unwrapped_calls(node, above),
        "over-broad": _over_broad(node, above),
        "mix-up": _mixed_up(node, above),
        "hard-coded value": _hard_coded(node, above, tested),
    }
