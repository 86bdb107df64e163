"""Parses Go, JavaScript, TypeScript and Rust with tree-sitter."""

import posixpath
from collections.abc import Iterator, Set
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

# By extension: the grammar's package, and the function in it.
_GRAMMARS = {
    ".go": ("go", "language"),
    ".rs": ("rust", "language"),
    ".tsx": ("typescript", "language_tsx"),
    **dict.fromkeys((".ts", ".mts", ".cts"), ("typescript", "language_typescript")),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), ("javascript", "language")),
}
_DEFINITIONS = {
    *("function_declaration", "method_declaration", "method_definition", "function_item"),
    *("class_declaration", "type_spec", "struct_item", "enum_item"),
}


@cache
def _language(package: str, function: str) -> Language:
    return Language(getattr(import_module(f"tree_sitter_{package}"), function)())


def syntax_of(path: str, content: bytes) -> Node | None:
    """Returns the root of the file's syntax tree, or None if it is in none of these languages."""
    grammar = _GRAMMARS.get(posixpath.splitext(path)[1])
    return Parser(_language(*grammar)).parse(content).root_node if grammar else None


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def lines_of(node: Node) -> range:
    return range(node.start_point.row + 1, node.end_point.row + 2)


def descendants(node: Node) -> Iterator[Node]:
    """Yields the node and all named nodes under it, in the order of the text."""
    waiting = [node]
    while waiting:
        yield (current := waiting.pop())
        waiting += reversed(current.named_children)


def names_around(path: str, content: bytes, lines: Set[int]) -> set[str]:
    """Returns the names of the functions and types that these lines are in."""
    root = syntax_of(path, content)
    return {
        text_of(node.child_by_field_name("name"))
        for node in (descendants(root) if root else ())
        if node.type in _DEFINITIONS and not lines.isdisjoint(lines_of(node))
    }
