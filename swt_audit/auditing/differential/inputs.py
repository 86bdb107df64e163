"""Varies the inputs of a test, one at a time."""

import ast
import copy
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from swt_audit.auditing.differential.input_change import (
    SPELLINGS,
    ChangeEverywhere,
    InputChange,
    RepeatedCall,
    WatchedArgument,
    blocks_of,
    sole_expression,
)
from swt_audit.auditing.differential.probe_runtime import neighbours
from swt_audit.auditing.differential.probes import (
    ASSERTING,
    Probe,
    asserted_values,
    expression,
    is_assertion,
    is_wait,
    parameter_names,
    parametrizations,
)
from swt_audit.source.python_source import Function, called_name, is_docstring, lines_of, names_in

_SIGNS: dict[type, type[ast.operator]] = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add}
_MOST_CASES = 3
_MOST_WATCHED = 3
_MOST_REPEATED = 3


def _settings(function: Function) -> Iterator[ast.Constant]:
    """Yields the constants in a decorator's lists, such as the settings that it overrides."""
    for call in function.decorator_list:
        for keyword in () if called_name(call) == "parametrize" else getattr(call, "keywords", ()):
            lists = (node for node in ast.walk(keyword) if isinstance(node, ast.List))
            yield from (
                item for one in lists for item in one.elts if isinstance(item, ast.Constant)
            )


def _expected_cells(function: Function) -> Iterator[ast.expr]:
    """Yields a table's values for the parameters that the test only compares its results with."""
    statements = (node for node in ast.walk(function) if isinstance(node, ast.stmt))
    compared = [pair for pair in map(asserted_values, statements) if pair and pair[1:]]
    sides = [side for pair in compared for side in pair]
    in_sides = {node for side in sides for node in ast.walk(side)}
    passed_on = {n for side in sides if isinstance(side, ast.Call) for n in ast.walk(side)}
    uses = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
    expected = {side.id for side in sides if isinstance(side, ast.Name)}
    expected -= {use.id for use in uses if use in passed_on or use not in in_sides}
    for table in parametrizations(function):
        names = parameter_names(table)
        for row in getattr(table.args[1], "elts", ()) if names[1:] else ():
            cells = getattr(row, "elts", None) or getattr(row, "args", ())
            yield from (cell for name, cell in zip(names, cells, strict=False) if name in expected)


def input_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Yields a test's nodes, apart from expected values and most options of decorators."""
    yield node
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.With) and is_assertion(node):
        children = [*node.body]
    elif isinstance(node, ast.stmt) and is_assertion(node):
        children = [*(asserted_values(node) or [])[:1]] or children
        if isinstance(node, ast.Assert) and not isinstance(node.test, ast.Compare):
            children = [node.test]
    elif is_wait(node):
        children = []
    elif isinstance(node, Function):
        tables = [call.args[1] for call in parametrizations(node)]
        children = [*tables, *_settings(node), *node.body]
    for child in children:
        if not (is_docstring(child) or isinstance(child, ast.JoinedStr | ast.Import)):
            yield from input_nodes(child)


def inputs_in_body(function: Function) -> list[ast.AST]:
    """Returns the inputs outside decorators. A bad one there would stop the file from loading."""
    return [node for statement in function.body for node in input_nodes(statement)]


def _trimmed(function: Function, new_lines: set[int]) -> Function:
    """Copies a test with only its newest few cases, and without marks such as `xfail`."""
    function = copy.deepcopy(function)
    function.body = [node for node in function.body if not is_docstring(node)] or function.body
    unsuited = re.compile(r"(?i)xfail|expectedFailure|image_comparison")
    function.decorator_list = [
        d for d in function.decorator_list if not unsuited.search(ast.unparse(d).split("(")[0])
    ]
    for table in parametrizations(function):
        if isinstance(cases := table.args[1], ast.List | ast.Tuple):
            cases.elts.sort(key=lambda case: new_lines.isdisjoint(lines_of(case)))
            del cases.elts[_MOST_CASES:]
            table.keywords = [keyword for keyword in table.keywords if keyword.arg != "ids"]
    return function


def alternatives(node: ast.AST, names: Sequence[str], hints: Sequence[object]) -> list[ast.expr]:
    """Returns expressions that could take the place of one input."""
    match node:
        case ast.Constant(value=value):
            fractions = [value + 0.5] if type(value) is int and abs(value) < 2**52 else []
            return [expression(repr(other)) for other in [*neighbours(value, hints), *fractions]]
        case ast.List(elts=[first, *rest]) | ast.Tuple(elts=[first, *rest], ctx=ast.Load()):
            options = [rest, [*rest[::-1], first], [first, *rest, first], [first, *rest][:-1]]
            distinct = options if rest else [[], [first, first]]
            lists = [type(node)(elts=items, ctx=ast.Load()) for items in distinct]
            if any(isinstance(item, ast.Slice) for item in (first, *rest)):  # no list holds one
                return [*lists]
            other_kind = ast.Tuple if isinstance(node, ast.List) else ast.List
            return [*lists, other_kind([first, *rest], ast.Load())]
        case ast.BinOp(left=left, op=op, right=right):
            other = [ast.BinOp(left, _SIGNS[type(op)](), right)] if type(op) in _SIGNS else []
            return [left, right, *other]
        case ast.UnaryOp(operand=operand):
            return [operand]
        case ast.Call(func=function, args=args, keywords=keywords):
            calls = [(args, [k for k in keywords if k is not gone]) for gone in keywords]
            if len(args) > 1:
                calls.append((args[::-1], keywords))
            for index, argument in enumerate(args):
                if isinstance(argument, ast.Name):
                    named = [ast.Name(name) for name in names if name != argument.id][:2]
                    others = [*named, ast.Constant(1)]
                    calls += [([*args[:index], o, *args[index + 1 :]], keywords) for o in others]
            return [ast.Call(function, *call) for call in calls]
    return []


def plain_copy(function: Function, owner: ast.ClassDef | None, new_lines: set[int]) -> Probe:
    return Probe("test", function, owner, _trimmed(function, new_lines))


def _consistent_changes(base: Probe, inputs: Sequence[ast.expr]) -> Iterator[InputChange]:
    """Yields changes to the inputs that the test repeats, such as a key that it sets and reads."""
    nodes = inputs_in_body(base.function)
    uses = Counter(repr(getattr(n, field)) for n in nodes for field in SPELLINGS.get(type(n), ()))
    constants = {repr(node.value): node for node in inputs if isinstance(node, ast.Constant)}
    for spelling, node in constants.items():
        value = node.value
        if uses[spelling] > 1 and isinstance(value, str) and value:
            yield ChangeEverywhere(base, node, ast.Constant(f"{value}2"))
        elif uses[spelling] > 1 and type(value) is int:
            yield ChangeEverywhere(base, node, ast.Constant(value + 2))


def _watched_arguments(base: Probe, inputs: Sequence[ast.expr]) -> list[InputChange]:
    kinds = (node for node in inputs if isinstance(node, ast.List | ast.Dict | ast.Set))
    given = [node for node in kinds if not names_in(node)]
    return [WatchedArgument(base, node, expression("argument")) for node in given[:_MOST_WATCHED]]


def _repeated_checks(base: Probe, inputs: Sequence[ast.expr]) -> list[InputChange]:
    """Returns changes that repeat an assertion on a call, after the test's later calls."""
    calls = {
        node
        for node in inputs
        if isinstance(node, ast.Call) and not ASSERTING.fullmatch(called_name(node))
    }
    checks = (
        sole_expression(node)
        for block in blocks_of(base.function)
        for node in block[:-1]
        if is_assertion(node) and not calls.isdisjoint(ast.walk(node))
    )
    return [RepeatedCall(base, one, one) for one in islice(filter(None, checks), _MOST_REPEATED)]


def input_changes(
    base: Probe, new_lines: set[int], hints: Sequence[object]
) -> list[list[InputChange]]:
    """Returns the possible changes to each input on new lines, or if none is, to every input."""
    nodes = [node for node in input_nodes(base.function) if isinstance(node, ast.expr)]
    arguments = (a for node in nodes if isinstance(node, ast.Call) for a in node.args)
    names = list(dict.fromkeys(a.id for a in arguments if isinstance(a, ast.Name)))
    # A row of another length would stop pytest from collecting the whole file.
    tables = [call.args[1] for call in parametrizations(base.function)]
    rows = {row for table in tables for row in getattr(table, "elts", ())}
    fixed = {*tables, *(row for row in rows if not isinstance(row, ast.Constant))}
    fixed.update(node for cell in _expected_cells(base.function) for node in ast.walk(cell))
    nodes = [node for node in nodes if node not in fixed]
    nodes = [node for node in nodes if node.lineno in new_lines] or nodes
    in_body = set(inputs_in_body(base.function))
    own = [node for node in nodes if node in in_body]
    single = (*_consistent_changes(base, own), *_watched_arguments(base, own))
    replaced = [
        [InputChange(base, node, new) for new in alternatives(node, names, hints)]
        for node in nodes
        if not ASSERTING.fullmatch(called_name(node)) and not is_wait(node)
    ]
    return [*([change] for change in single), *replaced, _repeated_checks(base, own)]


def flag_changes(base: Probe, flags: Sequence[ast.keyword]) -> Iterator[InputChange]:
    """Yields the test's calls of classes and with keywords, each with one of these flags added."""
    for node in inputs_in_body(base.function):
        if isinstance(node, ast.Call) and not ASSERTING.fullmatch(name := called_name(node)):
            given = {keyword.arg for keyword in node.keywords}
            for flag in flags if name[:1].isupper() or given else ():
                if flag.arg not in given:
                    yield InputChange(
                        base, node, ast.Call(node.func, node.args, [*node.keywords, flag])
                    )
