"""Assertion amplification: a copy's assertions are written anew, to expect what gold gives.

The copy first runs with each assertion replaced by code that prints the values that it checks.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from more_itertools import map_reduce
from tree_sitter import Node

from swt_audit.auditing.differential.copies.cases import whole_lines
from swt_audit.auditing.differential.copies.inlining import with_helpers_inlined
from swt_audit.auditing.differential.copies.making import Copy
from swt_audit.auditing.differential.copies.unused import without_unused
from swt_audit.languages.common.assertions import Assertion
from swt_audit.source.grammars import Replacement, with_replaced

_PRINTED = re.compile(r"(?s)<<(\d+)\|((?:(?!<<\d+\|).)*?)\|\1>>")
_CALLS_BACK = re.compile(rb"\bdone\b")  # so its assertions run after its body has ended
_MOST_DEPTH = 2  # of helpers that call helpers


def _body(copy: Copy) -> Node | None:
    test = copy.original.parsed(copy.code)
    return test.body if test and "block" in test.body.type else None


def _numbered(copy: Copy, body: Node) -> Iterator[tuple[Assertion, dict[int, str]]]:
    numbers = count(1)
    for assertion in copy.original.dialect.assertions.within(body):
        yield assertion, {next(numbers): value for value in assertion.values}


def _edited(copy: Copy, edits: Sequence[Replacement]) -> Copy | None:
    code = without_unused(copy.original.path, with_replaced(copy.code, edits))
    return replace(copy, code=code) if copy.original.parsed(code) else None


def inlined(copy: Copy) -> Copy:
    """Returns the copy with the assertions of its file's helpers in its own body."""
    for _ in range(_MOST_DEPTH):
        if body := _body(copy):
            copy = replace(copy, code=with_helpers_inlined(copy.code, body, copy.original.helpers))
    return copy


def printing(copy: Copy) -> Copy | None:
    """Returns a copy that fails with the checked values as its message, if it checks any."""
    body, forms = _body(copy), copy.original.dialect.assertions
    found = list(_numbered(copy, body)) if body and not _CALLS_BACK.search(copy.code) else []
    if not (body and any(values for _, values in found)):
        return None
    edits = [(one.statement.byte_range, forms.printing(one.statement, own)) for one, own in found]
    return _edited(copy, [*edits, *forms.failing(body)])


def _steady(message: str) -> Mapping[int, str]:
    """Returns the printed values by number, apart from those that changed in a loop."""
    printed = map_reduce(_PRINTED.findall(message), lambda one: int(one[0]), lambda one: one[1])
    return {number: values[0] for number, values in printed.items() if len(set(values)) == 1}


def amplified(copy: Copy, message: str) -> Copy | None:
    """Returns a copy that expects the values in the message of its `printing` form."""
    body, forms, seen = _body(copy), copy.original.dialect.assertions, _steady(message)
    edits: list[Replacement] = []
    for (statement, _), values in _numbered(copy, body) if body else ():
        if edits and statement.start_byte < edits[-1][0][1]:
            continue
        printed = {value: seen[number] for number, value in values.items() if number in seen}
        code, end = forms.expecting(statement, printed), statement.end_byte
        if forms.is_last(printed) and statement.parent:
            end = statement.parent.named_children[-1].end_byte
        start = statement.start_byte if code else whole_lines(copy.code, statement)[0]
        edits.append(((start, end), code))
    return _edited(replace(copy, failure=""), edits) if any(code for _, code in edits) else None
