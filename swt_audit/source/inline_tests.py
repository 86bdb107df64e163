"""Separates the tests in a Rust source file from its code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from swt_audit.source.grammars import syntax_of, text_of

_ONLY_IN_TESTS = re.compile(r"#\[cfg\(\s*(all\((?:[^()]|\([^()]*\))*?)?\btest\s*[,)]")
TEST_ATTRIBUTE = re.compile(r"#\[\s*([\w:]+::)?(test|rstest|test_case|quickcheck)\b")


class _Item(NamedTuple):
    """An item that is compiled only for tests, with its attributes."""

    start: int
    text: bytes
    key: tuple[str, str]  # its `cfg` attributes, and its name or, if it has none, its text
    holds_tests: bool  # or else it is a helper, which the code may use too


def _test_items(root: Node, content: bytes) -> Iterator[_Item]:
    attributes: list[Node] = []
    for node in root.named_children:
        if node.type == "attribute_item":
            attributes.append(node)
        elif not node.type.endswith("comment"):
            text = "".join(map(text_of, attributes))
            is_test = node.type == "function_item" and bool(TEST_ATTRIBUTE.search(text))
            if is_test or _ONLY_IN_TESTS.search(text):
                name = text_of(node.child_by_field_name("name") or node)
                conditions = "".join(a for a in map(text_of, attributes) if a.startswith("#[cfg("))
                start, holds_tests = attributes[0].start_byte, is_test or node.type == "mod_item"
                yield _Item(start, content[start : node.end_byte], (conditions, name), holds_tests)
            attributes = []


def _items(content: bytes) -> list[_Item]:
    root = syntax_of("lib.rs", content)
    return list(_test_items(root, content)) if root else []


def inline_tests(content: bytes) -> list[bytes]:
    """Returns the text of each test module and test function at the file's top level."""
    return [item.text for item in _items(content) if item.holds_tests]


def with_tests_of(code: bytes, other: bytes, base: bytes) -> bytes:
    """Returns a file with its tests replaced by those of another version, and their helpers.

    Its own helpers stay, except those that it has from `base` and that the other version changed.
    """
    own, theirs = _items(code), {item.key: item.text for item in _items(other)}
    outdated = {item.text for item in _items(base)} - set(theirs.values())
    parts, position = [], 0
    for item in own:
        new = theirs.pop(item.key, b"")
        if item.holds_tests or item.text in outdated:
            parts += [code[position : item.start], new]
            position = item.start + len(item.text)
    return b"".join([*parts, code[position:], *(b"\n%s\n" % text for text in theirs.values())])


def differs_only_in_order(one: bytes, other: bytes) -> bool:
    """Whether two versions have the same words, as when `with_tests_of` has moved their tests."""
    return sorted(one.split()) == sorted(other.split())
