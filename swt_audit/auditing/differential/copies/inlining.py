"""Puts the body of a test's own assertion helper in the place of its call."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

from tree_sitter import Node

from swt_audit.languages.common.assertions import Assertions, arguments_of
from swt_audit.source.grammars import Replacement, descendants, text_of, with_replaced

_FUNCTIONS = ("function_declaration", "function_item", "arrow_function")
_STRING = re.compile(r"""(?s)(["'`]).*?(?<!\\)\1""")
_MOST_CALLS = 3


def helpers_in(root: Node, assertions: Assertions) -> dict[str, Node]:
    """Returns the file's functions that assert something of a value, by name."""
    found: dict[str, Node] = {}
    for node in (one for one in descendants(root) if one.type in _FUNCTIONS):
        owner = node.parent if node.type == "arrow_function" and node.parent else node
        name, body = owner.child_by_field_name("name"), node.child_by_field_name("body")
        if name and body and "block" in body.type:
            found |= {text_of(name): node for one in assertions.within(body) if one.values}
    return found


def _parameters(helper: Node) -> Iterator[tuple[str, str]]:
    """Yields each parameter's name, and the start of the statement that gives it a value."""
    listed = helper.child_by_field_name("parameters")
    is_generic = helper.child_by_field_name("type_parameters")
    for one in listed.named_children if listed else ():
        kind = text_of(one.child_by_field_name("type"))
        name = text_of(one.child_by_field_name("pattern") or one)
        if one.type == "parameter_declaration":
            names = map(text_of, one.children_by_field_name("name"))
            yield from ((own, f"var {own} {kind}") for own in names)
        elif helper.type == "function_item":
            yield name, f"let {name}" if is_generic or "impl " in kind else f"let {name}: {kind}"
        else:
            yield name, f"let {name}"


def _inlined(statement: Node, helpers: Mapping[str, Node]) -> Iterator[Replacement]:
    call = statement.named_children[0]
    call = call.named_children[0] if call.type == "await_expression" else call
    if not (helper := helpers.get(text_of(call.child_by_field_name("function")))):
        return
    parameters, given = list(_parameters(helper)), list(map(text_of, arguments_of(call)))
    if len(parameters) != len(given):
        return
    pairs = [(name, start, value) for (name, start), value in zip(parameters, given, strict=True)]
    bound = [one for one in pairs if one[0] != one[2]]
    for place, (*_, value) in enumerate(bound):
        # The argument would then mean the parameter, and not the test's own variable.
        if any(
            re.search(rf"\b{re.escape(name)}\b", _STRING.sub("", value))
            for name, *_ in bound[:place]
        ):
            return
    body = text_of(helper.child_by_field_name("body"))[1:-1].lstrip("\r\n")
    indent = body[: len(body) - len(body.lstrip())]
    end = ";" if text_of(statement).endswith(";") else ""
    lines = [f"{start} = {value}{end}" for _, start, value in bound]
    code = f"\n{indent}".join([*lines, body.strip()])
    is_alone = not (statement.prev_named_sibling or statement.next_named_sibling)
    yield statement.byte_range, code if is_alone else f"{{\n{indent}{code}\n{indent}}}"


def with_helpers_inlined(code: bytes, body: Node, helpers: Mapping[str, Node]) -> bytes:
    statements = (one for one in descendants(body) if one.type == "expression_statement")
    edits = [edit for statement in statements for edit in _inlined(statement, helpers)]
    are_apart = all(first[0][1] <= second[0][0] for first, second in pairwise(edits))
    return with_replaced(code, edits) if are_apart and len(edits) <= _MOST_CALLS else code
