"""Removes the variables that a cut-down test no longer uses, since Go refuses them."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from swt_audit.auditing.differential.copies.cases import whole_lines
from swt_audit.auditing.differential.copies.literals import is_expected_name
from swt_audit.source.grammars import (
    Replacement,
    ancestors,
    descendants,
    syntax_of,
    text_of,
    with_replaced,
)

_GO_BINDINGS = ("short_var_declaration", "range_clause", "assignment_statement")
_DECLARATIONS = ("var_spec", "let_declaration", "variable_declarator")
_NAMES = ("identifier", "shorthand_property_identifier")
_MOST_ROUNDS = 12


def _bound(node: Node) -> list[Node]:
    """Returns the names that a statement declares or assigns to."""
    if node.type in _GO_BINDINGS and (left := node.child_by_field_name("left")):
        names = left.named_children
    else:
        names = node.named_children[:1] if node.type in _DECLARATIONS else []
    return [name for name in names if name.type == "identifier" and text_of(name) != "_"]


def _scope(node: Node) -> Node:
    holders = ("block", "statement_block", "if_statement", "for_statement")
    return next((one for one in ancestors(node) if one.type in holders), node)


def _is_read(name: Node, binding: Node) -> bool:
    word, scope = text_of(name), _scope(binding)
    if re.search(rf'"[^"\n]*\{{{word}[:}}]', text_of(scope)):  # as Rust formats a string
        return True
    same = [one for one in descendants(scope) if one.type in _NAMES and text_of(one) == word]
    owners = {one: next((up for up in ancestors(one) if one in _bound(up)), None) for one in same}
    shadowed = [
        range(owner.end_byte, _scope(owner).end_byte)
        for owner in owners.values()
        if owner and owner.type != "assignment_statement" and _scope(owner) != scope
    ]
    reads = (one.start_byte for one, owner in owners.items() if not owner)
    return any(at > name.end_byte and not any(at in span for span in shadowed) for at in reads)


def _has_no_effect(binding: Node, name: Node) -> bool:
    value = binding.named_children[-1]
    is_function = text_of(value).startswith("func(")
    waits = re.search(r"<-|\bawait\b|\+\+|--", text_of(value))
    has_call = any("call" in one.type or "new_" in one.type for one in descendants(value))
    return is_function or not (waits or (has_call and not is_expected_name(text_of(name))))


def _declares_none(binding: Node) -> bool:
    """Whether all the names of a `:=` are blank, or were declared before it."""
    siblings = binding.parent.named_children if binding.parent else []
    before = (one for one in siblings if one.end_byte <= binding.start_byte)
    declared = (one for node in before for one in (node, *node.named_children[:1]))
    known = {text_of(name) for node in declared for name in _bound(node)}
    return known >= {text_of(name) for name in _bound(binding)}


def _edits(code: bytes, root: Node, is_go: bool) -> Iterator[Replacement]:
    """Yields edits, of which only the first is sure to fit."""
    for node in (one for one in descendants(root) if one.type != "assignment_statement"):
        signs = [one for one in node.children if one.type == ":="]
        if signs and node.type in _GO_BINDINGS and _declares_none(node):
            yield signs[0].byte_range, "="
        for name in (one for one in _bound(node) if not _is_read(one, node)):
            is_part = node.type in ("var_spec", "variable_declarator")
            statement = node.parent if is_part and node.parent else node
            is_alone = node.type in _DECLARATIONS or len(node.named_children[0].children) == 1
            is_alone &= not (is_part and statement.named_children[1:])
            is_held = statement.parent and statement.parent.type.endswith(
                ("block", "statement_list")
            )
            if is_alone and is_held and _has_no_effect(node, name):
                yield whole_lines(code, statement), ""
            elif is_go:
                yield name.byte_range, "_"


def without_unused(path: str, code: bytes) -> bytes:
    """Returns a test without its unused variables. In Go, one whose value may matter is blank."""
    for _ in range(_MOST_ROUNDS):
        root = syntax_of(path, code)
        if not (edit := next(_edits(code, root, path.endswith(".go")), None) if root else None):
            break
        code = with_replaced(code, [edit])
    return code
