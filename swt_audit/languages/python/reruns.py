"""Rewrites fail-to-pass tests for `harness/reruns.py`, which runs them once more as controls.

A copy has another name, other variables and no constants, so a fix cannot read the expected value
from its caller. Its assertions go through the harness, which also tries them with wrong values.
"""

import ast
import copy
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import TypeGuard

from more_itertools import map_reduce, roundrobin

from swt_audit.core.cache import digest
from swt_audit.core.text import quoted
from swt_audit.source.python_source import (
    Function,
    Source,
    called_name,
    is_docstring,
    lines_of,
    names_in,
)

_MOST_TESTS = 12
_HELPER = re.compile(r"(?i)_*(assert|expect|verify|check|compare|ensure|must|should)\w*")
_EQUALITY = re.compile(r"(?i)\w*(equal|close|same|identical)\w*|(\w+_)?eq")
_OF_OTHER_THINGS = re.compile(r"(?i)not|less|greater|raise|warn|call|log")
_PREDICATE = re.compile(r"(all|is)_?close|array_equal")
_SCOPES = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda


def _expression(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


class _Rewriter(ast.NodeTransformer):
    """Rewrites a test's own statements, and leaves its inner functions and classes as they are."""

    def __init__(self, name: str, renamed: Mapping[str, str], under_test: Collection[str]) -> None:
        self._name, self._renamed, self._under_test = name, renamed, under_test
        self.constants: list[str] = []
        self.assertions: list[str] = []

    def _through(self, method: str, code: str, *arguments: ast.expr) -> ast.Call:
        self.assertions.append(f"{quoted(code, 80)} (assertion {len(self.assertions) + 1})")
        number = ast.Constant(len(self.assertions) - 1)
        return ast.Call(_expression(f"{self._name}.{method}"), [number, *arguments], [])

    def _wrapped(self, call: ast.expr, code: str, *, is_predicate: bool) -> None:
        name = called_name(call)
        if not isinstance(call, ast.Call) or name in self._under_test:
            return
        has_two = len([one for one in call.args[:2] if not isinstance(one, ast.Starred)]) == 2
        is_equality = bool(_EQUALITY.fullmatch(name))
        is_known = (
            _PREDICATE.fullmatch(name) if is_predicate else is_equality or _HELPER.fullmatch(name)
        )
        if has_two and is_known and not _OF_OTHER_THINGS.search(name):
            flags = map(ast.Constant, (is_equality, is_predicate))
            call.func = self._through("helper", code, call.func, *flags)

    def _compared(self, test: ast.expr, code: str) -> ast.expr:
        match test:
            case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
                for value, expected in ((left, right), (right, left)):
                    if called_name(expected) == "approx":
                        return self._through("approximately", code, value, expected)
                return self._through("equal", code, left, right)
            case ast.Compare(left=left, ops=[ast.In()], comparators=[right]):
                return self._through("contains", code, left, right)
            case ast.BoolOp(op=ast.And(), values=values):
                return ast.BoolOp(ast.And(), [self._compared(one, code) for one in values])
        self._wrapped(test, code, is_predicate=True)
        return test

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, _SCOPES | ast.JoinedStr | ast.pattern) or is_docstring(node):
            return node
        if isinstance(node, ast.Name):
            return ast.Name(self._renamed.get(node.id, node.id), node.ctx)
        if isinstance(node, ast.Constant) and type(node.value) in (int, float, str, bytes):
            self.constants.append(ast.unparse(node))
            return _expression(f"{self._name}.constants[{len(self.constants) - 1}]")
        code = ast.unparse(node) if isinstance(node, ast.Assert | ast.Expr) else ""
        self.generic_visit(node)
        if isinstance(node, ast.Assert):
            node.test = self._compared(node.test, code)
        elif isinstance(node, ast.Expr):
            self._wrapped(node.value, code, is_predicate=False)
        return node


def _renamable(test: Function) -> list[str]:
    """Returns the test's variables that are only ever spelled as plain names, in its own scope."""
    body = [node for statement in test.body for node in ast.walk(statement)]
    inner = (names_in(one) | names_in(one, ast.Store) for one in body if _keeps_names(one))
    fields = (getattr(one, field, None) for one in body for field in ("name", "asname"))
    declared = (name for one in body if isinstance(one, ast.Global) for name in one.names)
    own = set().union(*(names_in(one, ast.Store) for one in test.body))
    own |= {argument.arg for argument in test.args.args}
    # `super()` needs the first argument.
    kept = {"self"} if "super" in names_in(test) else set()
    return sorted(own.difference(*inner, fields, declared, kept))


def _keeps_names(node: ast.AST) -> bool:
    return isinstance(node, _SCOPES | ast.JoinedStr)


def _copy_of(
    path: str, dotted: str, test: Function, under_test: Collection[str]
) -> dict[str, object]:
    name = f"f{digest(path, dotted, ast.dump(test))[:10]}"
    renamed = {old: f"{name}_{number}" for number, old in enumerate(_renamable(test))}
    rewriter = _Rewriter(name, renamed, under_test)
    given = [one.arg for one in test.args.args if one.arg in renamed]
    lines = [*(f"{renamed[old]} = {old}; del {old}" for old in given), f"with {name}.hidden(): 0"]
    body = ast.parse("\n".join(lines)).body
    assert isinstance(block := body[-1], ast.With)
    block.body = [
        one for one in map(rewriter.visit, copy.deepcopy(test.body)) if _is_statement(one)
    ]
    function = copy.copy(test)
    function.name, function.args, function.body = name, _without_defaults(test.args), body
    function.decorator_list, function.returns = [], None
    owner = dotted.rpartition(".")[0].rpartition(".")[2]
    # Inside its class, private names and `super()` keep their meaning.
    whole = ast.ClassDef(owner, [], [], [function], []) if owner else function
    return {
        "of": [path, dotted],
        "lines": [lines_of(test)[0], lines_of(test)[-1]],
        "name": name,
        "code": ast.unparse(whole) + "\n",
        "constants": f"[{', '.join(rewriter.constants)}]",
        "assertions": rewriter.assertions,
    }


def _is_statement(node: ast.AST) -> TypeGuard[ast.stmt]:
    return isinstance(node, ast.stmt)


def _without_defaults(arguments: ast.arguments) -> ast.arguments:
    """The function keeps its own defaults and annotations, as only its code is replaced."""
    bare = copy.deepcopy(arguments)
    bare.defaults, bare.kw_defaults = [], [None] * len(bare.kwonlyargs)
    for node in ast.walk(bare):
        if isinstance(node, ast.arg):
            node.annotation = None
    return bare


def _copies(
    files: Mapping[str, bytes], names: Collection[str], under_test: Collection[str]
) -> Iterator[tuple[str, dict[str, object]]]:
    for path, content in files.items():
        source = Source.of(content) if path.endswith(".py") else None
        for dotted, node in source.definitions if source else ():
            if isinstance(node, Function) and node.name in names:
                with suppress(RecursionError, ValueError):  # as for a sum of hundreds of terms
                    yield node.name, _copy_of(path, dotted, node, under_test)


def rerun_request(
    files: Mapping[str, bytes], tests: Mapping[str, str], under_test: Collection[str]
) -> dict[str, Sequence[object]]:
    """Returns the harness's input, given the test files and each test's function by its id.

    A helper that is named in `under_test` may rightly change, so gets no wrong values.
    """
    copies = list(islice(_copies(files, set(tests.values()), under_test), _MOST_TESTS))
    names = {name for name, _ in copies}
    cases = map_reduce((test for test in tests if tests[test] in names), tests.get)
    # One case of each function comes before a second of any.
    chosen = list(islice(roundrobin(*cases.values()), _MOST_TESTS))
    return {"tests": chosen, "functions": [one for _, one in copies]}
