"""Updates a failing test's expected value to the one that its failure's message reports."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from more_itertools import unique_everseen
from tree_sitter import Node

from swt_audit.auditing.differential.copies.changes import InputChange
from swt_audit.auditing.differential.copies.literals import (
    Literal,
    is_exactly_expected,
    is_expected,
    is_message,
    literals,
    name_of,
)
from swt_audit.source.grammars import ancestors, descendants, text_of

_PLACES = re.compile(r"(?m)^\s+at .*$|\S+\.\w+:\d+(:\d+)?:?|thread '.*' .*panicked( at)?")
# Rust adds its note to whichever test panics first. Go's heap and goroutines differ by run.
_OF_ONE_RUN = re.compile(r"note: run with `RUST_BACKTRACE.*|\b0xc[0-9a-f]{9}\b|goroutine \d+")
_LOGGED_FIRST = re.compile(r"(?s)\A.*?(?=\S+_test\.go:\d+: )")
_ACTUAL = re.compile(
    r"(?im)(?:\b(?:got|actual|received(?: \w+(?=:))?|(?:left|right)(?=:)|but was|have|returned)\b"
    r"|\bexpected(?= .* to )|^\s*\+ |\) =)[ :=]*(.+)"
)
_REST = re.compile(r"[,;]? +(- )?(want|expected|but|instead|to (be|equal|deeply))\b.*")
_QUOTED = re.compile(r""""(?:[^"\\\n]|\\.)*"|(?<!\w)'((?:[^'\\\n]|\\.)*)'""")
_NUMBER = re.compile(r"(?<![\w.])-?(?:0|[1-9]\d*)(?:\.\d+)?(?!\w|\.\d)")
_OF_ERRORS = re.compile(r"(?i)err|throw|message|msg|warn")
_COMPARISONS = ("binary_expression", "expression_statement", "keyed_element", "pair")
_COLLECTIONS = ("array", "object")
_JSON_VALUE = re.compile(r"(?m)^actual value: ([\[{].*)$")
# Rust prints these as they are written in code.
_DEBUG_PART = r"""[-\d.,()\[\] ]|"(?:[^"\\]|\\.)*"|'.'|true|false|Some|None"""
_DEBUG_LIST = re.compile(rf"(?m)^ *(?:left|right): `?(\[(?:{_DEBUG_PART})*\])")
_STRING = r'"[^"]*"'
_MOST_VALUES = 2
_MOST_UNNAMED = 3  # expected values to try, where the message does not say which one failed


def without_places(message: str) -> str:
    """Returns a failure's message without its log, stack trace, line numbers and addresses."""
    return _OF_ONE_RUN.sub("", _PLACES.sub("", _LOGGED_FIRST.sub("", message))).rstrip()


def _values(literal: Literal, message: str) -> Iterator[str]:
    """Yields literals of the same kind, for what the message may say that the code gave."""
    if literal.kind == "boolean":
        yield "false" if literal.value == "true" else "true"
        return
    for said in (_REST.sub("", rest).strip() for rest in _ACTUAL.findall(message)):
        if literal.kind == "number":
            yield from reversed(_NUMBER.findall(said))
        elif found := list(_QUOTED.finditer(said)):
            inner = found[-1][1]
            yield found[-1][0] if inner is None else '"' + inner.replace('"', '\\"') + '"'
        else:
            yield json.dumps(said, ensure_ascii=False)


def _is_named(literal: Literal, message: str) -> bool:
    if literal.kind == "string":
        return literal.value in message and bool(literal.value or is_expected(literal.node))
    return literal.value in [*_NUMBER.findall(message), *re.findall("true|false", message)]


def _is_key(literal: Literal) -> bool:
    pairs = (one for one in ancestors(literal.node) if one.type in ("keyed_element", "pair"))
    return any(one.start_byte == literal.node.start_byte for one in islice(pairs, 1))


def _is_of_an_error(literal: Literal) -> bool:
    """Whether it is compared with the text of an error or a warning."""
    node = literal.node
    around = [one for one in ancestors(node) if one.type in _COMPARISONS][:1]
    code = "".join(text_of(one).replace(literal.code, "") for one in around)
    return bool(_OF_ERRORS.search(f"{name_of(node)} {re.sub(_STRING, '', code)}"))


def _collections(body: Node) -> Iterator[Node]:
    """Yields the outermost lists and objects that the test expects something to equal."""
    for node in descendants(body):
        # In a macro, only what stands before its brackets tells a list from an index.
        is_list = node.type == "token_tree" and text_of(node).startswith("[")
        is_list &= text_of(node.prev_sibling) in ("!", ",", "&", "(")
        is_argument = node.parent and (
            node.parent.type == "arguments" or text_of(node.parent).startswith("(")
        )
        if (is_list or node.type in _COLLECTIONS) and is_argument and is_exactly_expected(node):
            yield node


def _whole_values(body: Node, message: str) -> Iterator[InputChange]:
    """Yields changes that expect the whole list or object that the message reports."""
    nodes = list(_collections(body))
    for node in nodes if len(nodes) <= _MOST_UNNAMED else ():
        old, form = text_of(node), _DEBUG_LIST if node.type == "token_tree" else _JSON_VALUE
        for new in form.findall(message):
            is_other = new[0] == old[0] and re.sub(r"\s", "", new) != re.sub(r"\s", "", old)
            if is_other and not _OF_ERRORS.search(new):
                yield InputChange([node.byte_range], old, new)


def reassertions(body: Node, message: str, changed: str) -> Iterator[InputChange]:
    """Yields changes that may make the test pass. `changed` is the code of its new input."""
    yield from _whole_values(body, message)
    values = [one for one in literals(body) if not (is_message(one) or _is_key(one))]
    # A helper takes its expected values as plain arguments.
    expected = [one for one in values if is_expected(one.node)]
    candidates = expected or [one for one in values if one.code != changed]
    named = [one for one in candidates if _is_named(one, message)]
    for literal in named or (expected if len(expected) <= _MOST_UNNAMED else ()):
        others = (new for new in _values(literal, message) if new.strip('"') != literal.value)
        for new in islice(unique_everseen(others), _MOST_VALUES):
            # A right fix may word an error in its own way.
            if not (literal.kind == "string" and _is_of_an_error(literal)):
                yield InputChange([literal.span], literal.code, new)
