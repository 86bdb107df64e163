"""Finds a test's literals, and tells its inputs from its expected values and its messages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal as OneOf

from tree_sitter import Node

from swt_audit.source.grammars import ancestors, descendants, text_of

Kind = OneOf["number", "boolean", "string"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("int_literal", "integer_literal", "float_literal", "number"), "number"),
    **dict.fromkeys(("true", "false", "boolean_literal"), "boolean"),
    **dict.fromkeys(("interpreted_string_literal", "raw_string_literal"), "string"),
    **dict.fromkeys(("string_literal", "string", "template_string"), "string"),
}
_QUOTED = re.compile(r"""(?s)(b?r?(#*)(["'`]))(.*)(\3\2)""")
_DECIMAL = re.compile(r"(0|[1-9]\d*)(\.\d+)?")
_CALLS = ("call_expression", "macro_invocation", "new_expression")
_COMPARES = re.compile(r"to[A-Z]\w*|\w*[eE]q(ual\w*|l)?|assert_ne|Len|Contains|Exactly|is|match")
_EQUALS = re.compile(r"toBe|\w*[eE]q(ual|l)?|Exactly|is")
_INEXACT = re.compile(r"(?i)(\bnot\.[\w.]*|(not|greater|less)\w*)$")
_REPORTS = re.compile(
    r"(Error|Fatal|Log|Skip|Print)(f|ln)?|Run|(e?println|panic|fail|log|skip|require)"
)
_TAKES_A_MESSAGE = re.compile(r"(assert|require)(\W.*)?|.*\.expect")
_HELPER = re.compile(r"(?i)(expect|assert|check|test|verify|run)\w+|check")
_FORMAT = re.compile(r" (\{[\w:?#]*\}|%[+#]?[a-z])")
_EXPECTED_NAME = re.compile(r"(?i)(want|exp(ect|\b)|should|out\b|result)\w*|\w*output")
_LABEL_NAME = re.compile(r"(?i)(test_?)?name|desc(ription)?|title|label")
_NAMED = {
    *("keyed_element", "pair", "field_initializer"),
    *("variable_declarator", "let_declaration", "short_var_declaration", "const_spec", "var_spec"),
}


@dataclass(frozen=True)
class Literal:
    node: Node
    kind: Kind
    value: str  # as it is written, without its quotes
    quotes: tuple[str, str] = ("", "")

    @property
    def code(self) -> str:
        return self.written(self.value)

    @property
    def span(self) -> tuple[int, int]:
        is_negative = self.kind == "number" and self.value.startswith("-")
        return self.node.start_byte - is_negative, self.node.end_byte

    def written(self, value: str) -> str:
        return value.join(self.quotes)


def literals(code: Node) -> Iterator[Literal]:
    for node in descendants(code):
        kind, text = _KINDS.get(node.type), text_of(node)
        if kind == "string" and (found := _QUOTED.fullmatch(text)) and "${" not in text:
            yield Literal(node, kind, found[4], (found[1], found[5]))
        elif kind == "boolean":
            yield Literal(node, kind, text)
        elif kind == "number" and _DECIMAL.fullmatch(text):
            sign = node.prev_sibling
            is_negative = sign and sign.type == "-" and sign.end_byte == node.start_byte
            yield Literal(node, kind, f"-{text}" if is_negative else text)


def callee_of(call: Node) -> str:
    """Returns what a call or a macro calls, such as `assert.Equal`, or "" for other code."""
    return text_of(call.named_children[0]) if call.type in _CALLS else ""


def last_name(callee: str) -> str:
    return re.split(r"\W+", callee)[-1]


def _call_around(node: Node) -> tuple[str, Node] | None:
    """Returns the callee of the innermost call that has the node in an argument, and those."""
    for above in ancestors(node):
        if "block" in above.type:
            break
        before = above.prev_named_sibling
        if above.parent and before and (callee := callee_of(above.parent)):
            return callee, above
        # A macro's arguments are not parsed, so there a call is a name with brackets after it.
        is_call = before and above.type == "token_tree" and before.end_byte == above.start_byte
        if before and is_call and text_of(before) not in ("Some", "Ok"):
            return text_of(before), above
    return None


def name_of(node: Node) -> str:
    """Returns the key or the variable that the node is, or is part of, the value of."""
    named = (one for one in ancestors(node) if one.type in _NAMED or "block" in one.type)
    owner = next(named, None)
    return text_of(owner.named_children[0]) if owner and owner.type in _NAMED else ""


def slot_of(node: Node) -> tuple[str, str, int]:
    """Returns where a value goes: the callee, the key or variable, and the argument's place."""
    callee, given = _call_around(node) or ("", node)
    earlier = (one for one in given.named_children if one.end_byte <= node.start_byte)
    return last_name(callee), name_of(node) if not callee else "", sum(1 for _ in earlier)


def is_message(literal: Literal) -> bool:
    """Whether it only describes the test, or its failure."""
    callee, given = _call_around(literal.node) or ("", None)
    if _REPORTS.fullmatch(last_name(callee)) or _LABEL_NAME.fullmatch(name_of(literal.node)):
        return " " in literal.value or bool(_REPORTS.fullmatch(last_name(callee)))
    is_last = bool(given and len(given.named_children) > 2) or callee.endswith(".expect")
    is_said = bool(given and given.named_children[-1] == literal.node and " " in literal.value)
    # In a macro, the message's own arguments follow it.
    is_said |= bool(given and given == literal.node.parent and _FORMAT.search(literal.value))
    return is_last and is_said and bool(_TAKES_A_MESSAGE.fullmatch(callee))


def is_index(node: Node) -> bool:
    """Whether it only picks a part of a value, as in `found[0]` or `pair.1`."""
    before, parent = node.prev_sibling, node.parent
    if before and before.type == ".":
        return True
    is_macro_part = parent and parent.type == "token_tree" and len(parent.named_children) == 1
    if parent and is_macro_part and text_of(parent).startswith("["):
        return bool(parent.prev_sibling and parent.prev_sibling.type == "identifier")
    return bool(parent and parent.type in ("index_expression", "subscript_expression"))


def _is_last_for_a_helper(node: Node) -> bool:
    """Whether it is in `check(input, expected)`, the usual form of a project's own assertion."""
    for above in (node, *ancestors(node)):
        given = above.parent
        call = given.parent if given else None
        if "block" in above.type or not (given and call and call.parent):
            return False
        if call.parent.type == "expression_statement" and _HELPER.fullmatch(callee_of(call)):
            values = [one for one in given.named_children if text_of(one) != "t"]
            is_compared = _COMPARES.fullmatch(callee_of(call))
            return not is_compared and "argument" in given.type and values[1:][-1:] == [above]
    return False


def is_expected_name(name: str) -> bool:
    return bool(_EXPECTED_NAME.fullmatch(name))


def is_expected(node: Node) -> bool:
    """Whether the test compares something with it."""
    parent, (callee, _) = node.parent, _call_around(node) or ("", None)
    operator = parent.child_by_field_name("operator") if parent else None
    keys = (one.named_children[0] for one in ancestors(node) if one.type in _NAMED)
    return bool(
        text_of(operator) in ("==", "!=", "===", "!==")
        or _COMPARES.fullmatch(last_name(callee))
        or _is_last_for_a_helper(node)
        or any(is_expected_name(text_of(key)) for key in keys)
    )


def is_exactly_expected(node: Node) -> bool:
    """Whether the test asserts that something equals it, and so allows no other value."""
    callee, _ = _call_around(node) or ("", None)
    operator = node.parent.child_by_field_name("operator") if node.parent else None
    if operator:
        # A test fails on a condition in Go, and passes on one elsewhere.
        is_go = node.type in ("int_literal", "interpreted_string_literal")
        return text_of(operator) in (("!=",) if is_go else ("==", "==="))
    return bool(_EQUALS.fullmatch(last_name(callee))) and not _INEXACT.search(callee)
