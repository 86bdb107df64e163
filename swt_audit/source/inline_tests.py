"""Separates the tests in a Rust source file from its code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from swt_audit.source.grammars import syntax_of, text_of

_ONLY_IN_TESTS = re.compile(r"#\[cfg\(\s*(all\((?:[^()]|\([^()]*\))*?)?\btest\s*[,)]")
_IS_TEST = re.compile(r"#\[\s*([\w:]+::)?(test|rstest|test_case|quickcheck)\b")


class _Item(NamedTuple):
    """An item that is compiled only for tests, with its attributes."""

    start: int
    end: int
    name: str  # or its text, if it has none
    holds_tests: bool  # or else it is a helper, which the code may use too


def _test_items(root: Node) -> Iterator[_Item]:
    attributes: list[Node] = []
    for node in root.named_children:
        if node.type == "attribute_item":
            attributes.append(node)
        elif not node.type.endswith("comment"):
            text = "".join(map(text_of, attributes))
            is_test = node.type == "function_item" and bool(_IS_TEST.search(text))
            if is_test or _ONLY_IN_TESTS.search(text):
                name = text_of(node.child_by_field_name("name") or node)
                holds_tests = is_test or node.type == "mod_item"
                yield _Item(attributes[0].start_byte, node.end_byte, name, holds_tests)
            attributes = []


def _items(content: bytes) -> list[_Item]:
    root = syntax_of("lib.rs", content)
    return list(_test_items(root)) if root else []


def inline_tests(content: bytes) -> list[bytes]:
    """Returns the text of each test module and test function at the file's top level."""
    return [content[item.start : item.end] for item in _items(content) if item.holds_tests]


def with_tests_of(code: bytes, other: bytes) -> bytes:
    """Returns a file with its tests replaced by those of another version, and their helpers."""
    own = _items(code)
    kept = {item.name for item in own if not item.holds_tests}
    theirs = {
        item.name: other[item.start : item.end]
        for item in _items(other)
        if item.holds_tests or item.name not in kept
    }
    parts, position = [], 0
    for item in (item for item in own if item.holds_tests):
        parts += [code[position : item.start], theirs.pop(item.name, b"")]
        position = item.end
    return b"".join([*parts, code[position:], *(b"\n%s\n" % text for text in theirs.values())])
