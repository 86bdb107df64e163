"""Reads which values a test's assertions check, and writes assertions on those values."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tree_sitter import Node

from swt_audit.source.grammars import Replacement, text_of

_EQUALITIES = ("==", "!=", "===", "!==")
_EQUALS = re.compile(r"\w+\.(Deep)?Equal")
_EXPECTED = re.compile(
    r"""(?is)[&*]?(\w+\.)*(want|exp).*|([\d"'`\[{-]|r#*"|vec!|dedent`|Some\(|Ok\().*"""
    r"|true|false|nil|null|undefined|None|(u?int|float)\d*\(-?[\d.]+\)"
    r"|len\((\w+\.)*(want|exp).*"
)
# A right fix may word an error in its own way, and a timing depends on the machine.
_UNFIT = re.compile(
    r"(?i)\.Error\(\)|message|msg|warn|stderr|\.stack\b|unwrap_err|\b(e|\w*err\w*)\.to_?string"
    r"|err(or)?s?(\[\w+\])?$|\bnow\(\)|\bsince\(|elapsed"
)


class Assertion(NamedTuple):
    statement: Node
    values: Sequence[str]  # the code of each value that it checks


def _actual(usual: Node, other: Node) -> Node:
    """Returns which of two compared values is under test. `usual` is the one by convention."""
    is_swapped = _EXPECTED.fullmatch(text_of(usual)) and not _EXPECTED.fullmatch(text_of(other))
    return other if is_swapped else usual


def _last_called(node: Node) -> str:
    return re.split(r"\W+", text_of(node.child_by_field_name("function")))[-1]


def are_like_calls(one: Node, other: Node) -> bool:
    """Whether both call one function. Of two hashes, say, a test demands only their relation."""
    return _last_called(one) == _last_called(other) != ""


def compared(usual: Node, other: Node, relation: str = "({} == {})") -> str:
    """Returns the code of what an assertion of equality checks."""
    if are_like_calls(usual, other):
        return relation.format(text_of(usual), text_of(other))
    return text_of(_actual(usual, other))


def arguments_of(call: Node) -> list[Node]:
    given = call.child_by_field_name("arguments")
    return [one for one in given.named_children if "comment" not in one.type] if given else []


def checked_in(condition: Node) -> Iterator[str]:
    """Yields the code of the values that a condition tests."""
    left, operator, right = map(condition.child_by_field_name, ("left", "operator", "right"))
    callee, given = text_of(condition.child_by_field_name("function")), arguments_of(condition)
    is_negated = condition.type == "unary_expression" and text_of(condition).startswith("!")
    if is_negated or condition.type == "parenthesized_expression":
        yield from checked_in(condition.named_children[-1])
    elif left and right and text_of(operator) in ("&&", "||"):
        yield from (*checked_in(left), *checked_in(right))
    elif left and right and text_of(right) == "nil":
        yield f"{text_of(left)} == nil"
    elif left and right and text_of(operator) in _EQUALITIES:
        if are_like_calls(left, right):
            yield f"({text_of(condition)})"
        else:
            yield from checked_in(_actual(left, right))
    elif _EQUALS.fullmatch(callee) and given[1:]:
        yield compared(given[0], given[1], callee + "({}, {})")
    elif operator:  # of a bound or a tolerance, only whether it holds is demanded
        yield f"({text_of(condition)})"
    elif not _EXPECTED.fullmatch(text_of(condition)):
        yield text_of(condition)


def on_lines(statement: Node, statements: Sequence[str]) -> str:
    """Returns code that takes the statement's place, with each of these on a line."""
    return f"\n{' ' * statement.start_point.column}".join(statements)


class Assertions(ABC):
    """One language's forms of assertion."""

    def within(self, node: Node) -> Iterator[Assertion]:
        """Yields the assertions under a node, without their errors' wording and timings."""
        for child in node.named_children:
            if (values := self.checked_by(child)) is None:
                yield from self.within(child)
            else:
                kept = (value for value in dict.fromkeys(values) if not _UNFIT.search(value))
                yield Assertion(child, list(kept))

    @abstractmethod
    def checked_by(self, node: Node) -> Sequence[str] | None:
        """Returns the code of the values that a statement checks, or None if it is no assertion."""

    @abstractmethod
    def printing(self, statement: Node, values: Mapping[int, str]) -> str:
        """Returns code for an assertion's place that prints each value as `<<N|value|N>>`."""

    def failing(self, body: Node) -> Iterator[Replacement]:
        """Yields the edits that make a test fail with what it printed as its message."""
        yield from ()

    @abstractmethod
    def expecting(self, statement: Node, printed: Mapping[str, str]) -> str:
        """Returns code for an assertion's place that expects what was printed for each value."""

    def is_last(self, printed: Mapping[str, str]) -> bool:
        """Whether these values leave nothing for the statements after them to work on."""
        return False
