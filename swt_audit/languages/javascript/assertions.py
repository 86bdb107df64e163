"""JavaScript's assertions: `expect` as Jest, Vitest and Chai have it, and `assert`."""

import re
from collections.abc import Iterator, Mapping, Sequence

from tree_sitter import Node

from swt_audit.languages.common.assertions import (
    Assertions,
    are_like_calls,
    arguments_of,
    checked_in,
    compared,
    on_lines,
)
from swt_audit.source.grammars import Replacement, descendants, text_of

_ASSERTION = re.compile(r"(await )?(expect|assert)\w*[.(]")
_OF_VALUE = re.compile(
    r"(\.not)?\.to(Be|(Strict)?Equal|Be(Null|Undefined))\("
    r"|\.to(\.(not|be|deep))*\.(equal|eql|true|false|null|undefined)\b"
)
_OF_TRUTH = re.compile(r"(\.not)?\.toBe(Truthy|Falsy|Defined)\(")
_OF_LENGTH = re.compile(r"(\.not)?\.toHaveLength\(|\.to\.have\.length")
_OF_PART = re.compile(r"(\.not)?\.toContain\(|\.to(\.not)?\.(contain|include)\(")
_ALIKE = "(JSON.stringify({}) === JSON.stringify({}))"
_HAS_WORDING = re.compile(r'(?i)"\w*(message|msg|error|stack|warn)\w*":')


def _of_expect(statement: Node) -> list[str]:
    calls = [one for one in descendants(statement) if one.type == "call_expression"]
    first = next(one for one in calls if text_of(one.child_by_field_name("function")) == "expect")
    if not (given := arguments_of(first)):
        return []
    value, matcher = text_of(given[0]), text_of(statement).removeprefix(text_of(first)).lstrip()
    owner = value if re.fullmatch(r"\S+", value) else f"({value})"
    if _OF_TRUTH.match(matcher):
        return [f"Boolean({value})"]
    if _OF_LENGTH.match(matcher):
        return [f"{owner}.length"]
    if _OF_PART.match(matcher):
        return [f"{owner}.includes({text_of(part)})" for part in arguments_of(calls[0])[:1]]
    if not _OF_VALUE.match(matcher):
        return []
    # The grammar reads `expect(a).to.be.true` as no further call.
    others = arguments_of(calls[0]) if calls[0] != first else []
    if others and are_like_calls(given[0], others[0]):
        return [_ALIKE.format(value, text_of(others[0]))]
    return [value]


def _of_assert(call: Node) -> list[str]:
    callee, given = text_of(call.child_by_field_name("function")), arguments_of(call)
    if re.fullmatch(r"assert\.\w*[eE]qual", callee) and given[1:]:
        return [compared(given[0], given[1], _ALIKE)]
    if re.fullmatch(r"assert(\.(ok|notOk|isTrue|isFalse|true|false))?", callee) and given:
        is_compared = given[0].type == "binary_expression"
        return [one if is_compared else f"Boolean({one})" for one in checked_in(given[0])]
    return []


class JavaScriptAssertions(Assertions):
    def checked_by(self, node: Node) -> Sequence[str] | None:
        if node.type != "expression_statement" or not _ASSERTION.match(text_of(node)):
            return None
        is_expect = text_of(node).startswith("expect(")
        return _of_expect(node) if is_expect else _of_assert(node.named_children[0])

    def printing(self, statement: Node, values: Mapping[int, str]) -> str:
        parts = (
            f"swtAuditSeen += '<<{n}|' + JSON.stringify({value}) + '|{n}>>',"
            for n, value in values.items()
        )
        return f"void [{' '.join(parts)}];"

    def failing(self, body: Node) -> Iterator[Replacement]:
        start, end = body.start_byte + 1, body.end_byte - 1
        yield (start, start), " let swtAuditSeen = ''; try {"
        yield (end, end), "} finally { throw new Error(swtAuditSeen) } "

    def expecting(self, statement: Node, printed: Mapping[str, str]) -> str:
        code = text_of(statement)
        form = "expect({}).to.deep.equal({})" if ").to." in code else "expect({}).toEqual({})"
        form = "assert.deepEqual({}, {})" if code.startswith("assert") else form
        end = ";" if code.endswith(";") else ""
        lines = [
            form.format(*pair) + end for pair in printed.items() if not _HAS_WORDING.search(pair[1])
        ]
        if statement.parent and not statement.parent.type.endswith(("block", "case", "default")):
            return f"{{ {'; '.join(lines)} }}"
        return on_lines(statement, lines)
