"""Makes probes: copies of a test that record the values that it asserts on."""

import ast
import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from swt_audit.auditing.differential.probe_runtime import Observation
from swt_audit.auditing.static.prompt import Example
from swt_audit.core.text import describe_replacement, quoted
from swt_audit.source.python_source import Function, called_name
from swt_audit.source.syntax import parse

# Where a probe's input is from: a test as it is, a test with one input changed, the prompt's code,
# or a test's calls of changed functions, repeated with other arguments.
Origin = Literal["test", "input", "prompt", "call"]

ASSERTING = re.compile(r"_?(assert|check_)\w*|raises|warns\w*|subTest|deprecated_call")
_ABOUT_TRUTH = {"assertTrue", "assertFalse", "assert_"}
_ABOUT_TWO = re.compile(
    r"assert_?(\w*([Ee]qual|close|identical)s?|Is|IsNot|In|NotIn|Less|Greater|Regex|IsNone"
    r"|IsNotNone)"
)


@dataclass(frozen=True)
class Probe:
    """A copy of the test `original`, to be added beside it."""

    origin: Origin
    original: Function
    owner: ast.ClassDef | None
    function: Function  # the copy, before it is instrumented
    varied: tuple[ast.expr, ast.expr] | None = None  # the input that was changed: old, and new
    setup: str = ""  # a statement for the probe to start with
    examples: Sequence[Example] = ()  # the prompt's code, if that is what it runs
    # For a copy of a fail-to-pass test: the values that the test checks, as gold gives them.
    fixed_results: frozenset[Observation] = frozenset()

    @property
    def is_prompt_as_given(self) -> bool:
        return self.origin == "prompt" and self.varied is None

    @property
    def place(self) -> str:
        """Describes the test and its changed input."""
        test = "the prompt's code" if self.origin == "prompt" else self.original.name
        if self.varied is None:
            return test
        old, new = map(ast.unparse, self.varied)
        if old == new:
            return f"{test} with {quoted(old)} again at the end"
        return f"{test} with {describe_replacement(new, old)}"


def _statement(code: str) -> ast.stmt:
    tree = parse(code)
    assert tree
    return tree.body[0]


def expression(code: str) -> ast.expr:
    statement = _statement(code)
    assert isinstance(statement, ast.Expr)
    return statement.value


def is_assertion(node: ast.AST) -> bool:
    match node:
        case ast.Expr(value=call) | ast.With(items=[ast.withitem(context_expr=call), *_]):
            return bool(ASSERTING.fullmatch(called_name(call))) and called_name(call) != "subTest"
    return isinstance(node, ast.Assert)


def expects_an_error(node: ast.AST) -> bool:
    """Whether it is a block such as `with pytest.raises(...)`."""
    return (
        isinstance(node, ast.With) and "raises" in called_name(node.items[0].context_expr).lower()
    )


def is_wait(node: ast.AST) -> bool:
    """Whether it is a call of `sleep`, whose argument is no input of the code under test."""
    return called_name(node) == "sleep"


def _is_literal(node: ast.AST) -> bool:
    return not any(isinstance(n, ast.Name | ast.Attribute) for n in ast.walk(node))


def asserted_values(node: ast.stmt) -> list[ast.expr] | None:
    """Returns the values that an assertion checks, or None if they cannot be taken out of it."""
    match node:
        case ast.Assert(test=ast.Compare(left=left, comparators=rest) as whole):
            values, truth = [left, *rest], ast.unparse(whole)
        case ast.Assert(test=test):
            values, truth = [], ast.unparse(test)
        case ast.Expr(value=ast.Call(args=[first, *_]) as call) if (
            called_name(call) in _ABOUT_TRUTH
        ):
            values, truth = [], ast.unparse(first)
        case ast.Expr(value=ast.Call(args=args) as call) if _ABOUT_TWO.fullmatch(called_name(call)):
            values, truth = args[:2], ""
        case _:
            return None
    values = [value for value in values if not _is_literal(value)]
    if values and not {"hash", "id"} & set(map(called_name, values)):
        return values
    return [expression(f"bool(({truth}))")] if truth else None


def step_label(node: ast.stmt) -> str:
    """Returns the label under which a probe records an assertion."""
    whole = node.body[-1] if isinstance(node, ast.With) else node
    code = ", ".join(map(ast.unparse, asserted_values(node) or ()))
    return quoted(code or ast.unparse(whole), 120)


def without_count(label: str) -> tuple[str, int]:
    """Splits a label into its code, and how often a probe had recorded that code before."""
    repeat = re.fullmatch(r"(.*) \(#(\d+)\)", label, re.DOTALL)
    return (repeat[1], int(repeat[2]) - 1) if repeat else (label, 0)


def assertions_labelled(function: Function, label: str) -> Iterator[ast.stmt]:
    nodes = (node for node in ast.walk(function) if isinstance(node, ast.stmt))
    code, _ = without_count(label)
    return (node for node in nodes if is_assertion(node) and step_label(node) == code)


def is_unordered(node: ast.stmt) -> bool:
    """Whether it is an assertion that ignores the order of items."""
    return "Count" in called_name(getattr(node, "value", node))


class _Instrumenter(ast.NodeTransformer):
    """Rewrites each assertion as a step of the probe, which records values or an exception."""

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, Function | ast.ClassDef | ast.expr):
            return node
        if isinstance(node, ast.With) and node.items[1:]:  # each may need another treatment
            inner = ast.copy_location(ast.With(node.items[1:], node.body), node)
            node = ast.copy_location(ast.With(node.items[:1], [inner]), node)
        if isinstance(node, ast.With) and called_name(node.items[0].context_expr) == "subTest":
            return self._step("`a subtest`", list(map(self.visit, node.body)))
        if not (isinstance(node, ast.stmt) and is_assertion(node)):
            return self.generic_visit(node)
        label, values = step_label(node), asserted_values(node)
        if isinstance(node, ast.With) and expects_an_error(node):
            return self._step(label, list(map(self.visit, node.body)))
        if values is None:
            return self._step(label, [node])
        texts = list(map(ast.unparse, values))
        recorded = ", ".join(
            f"sorted(({text}), key=repr)" if is_unordered(node) else text for text in texts
        )
        return self._step(label, [_statement(f"seen_ += [{recorded}]")])

    def _step(self, label: str, body: Sequence[ast.AST]) -> ast.stmt:
        step = _statement(f"with probe_.step({label!r}) as seen_: pass")
        assert isinstance(step, ast.With)
        step.body = [node for node in body if isinstance(node, ast.stmt)]
        return step


def instrumented_body(function: Function) -> list[ast.stmt]:
    """Returns a test's body, with its assertions rewritten to record what they check."""
    body = [_Instrumenter().visit(node) for node in copy.deepcopy(function.body)]
    return [node for node in body if isinstance(node, ast.stmt)]


def parametrizations(function: Function) -> list[ast.Call]:
    calls = (one for one in function.decorator_list if isinstance(one, ast.Call))
    return [call for call in calls if called_name(call) == "parametrize" and len(call.args) > 1]


def parameter_names(table: ast.Call) -> list[str]:
    """Returns the parameters that one of `parametrizations` sets."""
    texts = [one.value for one in ast.walk(table.args[0]) if isinstance(one, ast.Constant)]
    return ",".join(map(str, texts)).replace(",", " ").split()
