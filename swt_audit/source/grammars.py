"""Parses Go, JavaScript, TypeScript and Rust with tree-sitter."""

import posixpath
from collections.abc import Iterable, Iterator, Set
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
_MEMBERS = {
    *("field_declaration", "const_spec", "var_spec", "method_elem"),
    *("enum_variant", "const_item", "static_item", "trait_item", "type_item", "mod_item"),
    *("variable_declarator", "public_field_definition", "property_signature", "enum_declaration"),
}
_BODIES = ("block", "statement_block")

Replacement = tuple[tuple[int, int], str]  # a span of bytes, and its new text


@cache
def _language(package: str, function: str) -> Language:
    return Language(getattr(import_module(f"tree_sitter_{package}"), function)())


def has_grammar(path: str) -> bool:
    return posixpath.splitext(path)[1] in _GRAMMARS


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


def ancestors(node: Node) -> Iterator[Node]:
    """Yields the nodes that hold this one, the innermost first."""
    while parent := node.parent:
        yield (node := parent)


def with_replaced(content: bytes, edits: Iterable[Replacement]) -> bytes:
    """Returns the content with each span of bytes replaced. The spans must not overlap."""
    parts, position = [], 0
    for (start, end), text in sorted(edits, key=lambda edit: edit[0]):
        parts += [content[position:start], text.encode(errors="surrogateescape")]
        position = end
    return b"".join([*parts, content[position:]])


def names_around(path: str, content: bytes, lines: Set[int]) -> set[str]:
    """Returns the names of the functions and types that these lines are in."""
    root = syntax_of(path, content)
    return {
        text_of(node.child_by_field_name("name"))
        for node in (descendants(root) if root else ())
        if node.type in _DEFINITIONS and not lines.isdisjoint(lines_of(node))
    }


def _is_definition(node: Node) -> bool:
    value = node.child_by_field_name("value") if node.type == "variable_declarator" else None
    return node.type in _DEFINITIONS or bool(value and "function" in value.type)


def owners_by_line(root: Node) -> dict[int, str]:
    """Returns the dotted name of the innermost function or type that each line is in."""
    owners: dict[int, str] = {}
    for node in filter(_is_definition, descendants(root)):
        around = [node, *filter(_is_definition, ancestors(node))]
        name = ".".join(text_of(one.child_by_field_name("name")) for one in reversed(around))
        owners |= dict.fromkeys(lines_of(node), name)
    return owners


def names_defined(root: Node, lines: Set[int]) -> Iterator[str]:
    """Yields the names that these lines define outside any function's body."""
    for node in descendants(root):
        name = node.child_by_field_name("name") if node.type in _DEFINITIONS | _MEMBERS else None
        is_on_lines = name and lines_of(name).start in lines
        if is_on_lines and not any(one.type in _BODIES for one in ancestors(node)):
            yield text_of(name)
