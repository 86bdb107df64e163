"""Cuts a test down to one of its statements, and what that statement needs."""

import ast
import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

from swt_audit.auditing.differential.probes import (
    asserted_values,
    expects_an_error,
    is_assertion,
    is_unordered,
    parameter_names,
    parametrizations,
)
from swt_audit.source.python_source import Function, called_name, names_bound, names_in
from swt_audit.source.syntax import compiles

_MOST_CASES = 3
_Block = ast.With | ast.For | ast.If | ast.Try


@dataclass(frozen=True)
class Cut:
    """A test that ends at `last`, one of its statements or values, to be checked somehow."""

    function: Function  # where `last` goes, it has a statement that is only the name `_HOLE`
    last: ast.stmt | ast.expr

    def filled(self, name: str, statements: Sequence[ast.stmt]) -> Function:
        """Returns the test under that name, with these statements in place of `last`."""
        function = copy.deepcopy(self.function)
        function.name = name
        for node in ast.walk(function):
            for body in (getattr(node, "body", None), getattr(node, "orelse", None)):
                if isinstance(body, list) and body and _is_hole(body[-1]):
                    body[-1:] = statements
        return ast.fix_missing_locations(function)


_HOLE = "the_checked_statement"


def _is_hole(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and getattr(node.value, "id", "") == _HOLE


def _has_call(node: ast.AST) -> bool:
    return any(isinstance(one, ast.Call) for one in ast.walk(node))


def _only_checks(item: ast.withitem) -> bool:
    """Whether a context manager only checks or labels its block, and binds no name."""
    is_check = (
        is_assertion(ast.Expr(item.context_expr)) or called_name(item.context_expr) == "subTest"
    )
    return is_check and item.optional_vars is None


def _without_checks(body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """Returns the statements with each assertion reduced to the calls that it makes."""
    kept: list[ast.stmt] = []
    for node in body:
        if isinstance(node, ast.With) and expects_an_error(node):
            kept += [] if all(map(_only_checks, node.items)) else [node]
        elif isinstance(node, _Block):
            kept += _with_body(node, _without_checks(node.body))
        elif is_assertion(node):
            kept += (ast.Expr(one) for one in asserted_values(node) or () if _has_call(one))
        else:
            kept.append(node)
    return kept


def _with_body(block: _Block, body: list[ast.stmt]) -> list[ast.stmt]:
    block = copy.copy(block)
    block.body = body or [ast.Pass()]
    if isinstance(block, ast.With):
        block.items = [item for item in block.items if not _only_checks(item)]
        return [block] if block.items else body
    return [block] if body or not isinstance(block, ast.For) else []


def _assignments(target: ast.expr, value: ast.expr) -> list[ast.stmt]:
    """Returns `target = value`, as one assignment for each name where it can."""
    if called_name(value) == "param" and isinstance(value, ast.Call) and value.args:  # pytest's
        value = ast.Tuple(value.args, ast.Load()) if value.args[1:] else value.args[0]
    match target, value:
        case ast.Tuple(elts=names), ast.Tuple(elts=values) | ast.List(elts=values):
            if len(names) == len(values):
                return [
                    one for pair in zip(names, values, strict=True) for one in _assignments(*pair)
                ]
    return [ast.Assign([target], value, lineno=0)]


def _item(table: ast.expr, index: int, earlier: Sequence[ast.stmt]) -> ast.expr:
    """Returns code for one item of an iterable: the item itself, if the test spells it out."""
    spelled = table
    for node in earlier:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == ast.unparse(table):
            spelled = node.value
    if isinstance(spelled, ast.List | ast.Tuple) and index < len(spelled.elts):
        return spelled.elts[index]
    return ast.Subscript(ast.Call(ast.Name("list"), [table], []), ast.Constant(index))


def _up_to(
    body: Sequence[ast.stmt], target: ast.stmt, turn: int, earlier: Sequence[ast.stmt] = ()
) -> list[ast.stmt]:
    """Returns what runs before the target, and the hole. A loop is reduced to its `turn`."""
    place = next(n for n, node in enumerate(body) if target in ast.walk(node))
    before, node = _without_checks(body[:place]), body[place]
    if node is target:
        return [*before, ast.Expr(ast.Name(_HOLE))]
    assert isinstance(node, _Block)
    earlier = [*earlier, *before]
    inner = _up_to(node.body, target, turn, earlier)
    if isinstance(node, ast.For):
        loops = (one for one in ast.walk(node) if isinstance(one, ast.For) and one is not node)
        is_outer = any(target in ast.walk(loop) for loop in loops)
        item = _item(node.iter, 0 if is_outer else turn, earlier)
        return [*before, *_assignments(node.target, item), *inner]
    return before + _with_body(node, inner)


def _needed(
    body: Sequence[ast.stmt], names: set[str], variables: set[str], *, keeps_calls: bool
) -> list[ast.stmt]:
    """Returns the statements that `names` depend on, and adds to it the names that they read.

    A statement that uses one of the test's own `variables` may change it.
    """
    kept: list[ast.stmt] = []
    for node in reversed(body):
        if any(map(_is_hole, ast.walk(node))):
            if isinstance(node, _Block):
                node = copy.copy(node)
                node.body = _needed(node.body, names, variables, keeps_calls=keeps_calls)
        elif isinstance(node, ast.Assign) and all(isinstance(t, ast.Name) for t in node.targets):
            if not (names_bound(node) & names or (keeps_calls and _has_call(node))):
                continue
            names -= names_bound(node)
        elif not (keeps_calls or (names_bound(node) | names_in(node) & variables) & names):
            continue
        names |= names_in(node)
        kept.insert(0, node)
    return kept


def _cases(function: Function, changed: ast.expr | None) -> Iterator[Function]:
    """Yields a copy of a test for each of its first cases, which assigns the case's parameters.

    If one case has the `changed` input, the others are left out.
    """
    tables, rows = parametrizations(function), []
    for table in tables:
        if any(keyword.arg == "indirect" for keyword in table.keywords):
            return  # its values go to a fixture
        names: list[ast.expr] = [ast.Name(word, ast.Store()) for word in parameter_names(table)]
        target = names[0] if len(names) == 1 else ast.Tuple(names, ast.Store())
        count = min(_MOST_CASES, len(getattr(table.args[1], "elts", range(_MOST_CASES))))
        items = [_item(table.args[1], n, ()) for n in range(count)]
        items = [item for item in items if changed in set(ast.walk(item))] or items
        rows.append([_assignments(target, item) for item in items])
    for chosen in islice(product(*rows), _MOST_CASES):
        setup = [node for nodes in chosen for node in nodes]
        bound = set().union(*map(names_bound, setup))
        case = copy.copy(function)
        case.args = copy.copy(function.args)
        case.args.args = [one for one in function.args.args if one.arg not in bound]
        case.decorator_list = [one for one in function.decorator_list if one not in tables]
        case.body = [*setup, *function.body]
        yield case


def statements_of(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """Yields the statements at which a test can be cut."""
    for node in body:
        if not isinstance(node, _Block) or is_assertion(node):
            yield node
        if isinstance(node, _Block) and not expects_an_error(node):
            yield from statements_of(node.body)


def _endings(target: ast.stmt) -> Iterator[tuple[list[ast.stmt], ast.stmt | ast.expr]]:
    """Yields what to check of a statement, each with any statements to run first."""
    if is_assertion(target):
        yield [], target
    if isinstance(target, ast.With) and expects_an_error(target):
        *first, last = target.body
        yield first, last.value if isinstance(last, ast.Expr | ast.Assign) else last
    elif is_assertion(target):
        for value in asserted_values(target) or ():
            by_text = [ast.keyword("key", ast.Name("repr"))]
            yield (
                [],
                ast.Call(ast.Name("sorted"), [value], by_text) if is_unordered(target) else value,
            )
    elif isinstance(target, ast.Expr | ast.Assign):
        is_print = called_name(target.value) == "print" and isinstance(target.value, ast.Call)
        values = target.value.args if is_print and isinstance(target.value, ast.Call) else []
        yield from (([], value) for value in values or [target.value])


def cuts_at(
    function: Function, target: ast.stmt, turn: int, changed: ast.expr | None = None
) -> Iterator[Cut]:
    """Yields ways to cut the test at the target, the shortest first. Some may not run."""
    for keeps_calls, case, (first, last) in product(
        (False, True), _cases(function, changed), _endings(target)
    ):
        whole = copy.copy(case)
        whole.body = _up_to(case.body, target, turn)
        cut = Cut(whole, last)
        short = cut.filled(whole.name, [*first, ast.Expr(ast.Name(_HOLE))])
        variables = names_in(short, ast.Store) | {one.arg for one in short.args.args} - {"self"}
        short.body = _needed(short.body, names_in(last), variables, keeps_calls=keeps_calls)
        if compiles(ast.unparse(short)):  # or it would stop the other cuts in its file
            yield replace(cut, function=short)
