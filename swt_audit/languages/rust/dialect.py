"""Rust's syntax for mutant schemata and for copies of tests."""

from collections.abc import Iterator, Mapping, Sequence

from tree_sitter import Node

from swt_audit.languages.common.dialect import HITS_FILE, MUTANT_FILE, Dialect, TestCode
from swt_audit.languages.rust.assertions import RustAssertions
from swt_audit.source.grammars import ancestors, descendants, text_of
from swt_audit.source.inline_tests import TEST_ATTRIBUTE

# It names the standard library itself, since the crate may be `no_std`.
_NUMBER = (
    "{ extern crate std as s; static ON: s::sync::OnceLock<usize> = s::sync::OnceLock::new(); "
    f'*ON.get_or_init(|| s::fs::read_to_string("{MUTANT_FILE}").ok()'
    ".and_then(|number| number.parse().ok()).unwrap_or(0)) }"
)
_OWNERS = ("function_item", "const_item", "static_item", "const_block")


def _attributes(item: Node) -> Iterator[Node]:
    """Yields an item's attributes, the last first."""
    while (before := item.prev_named_sibling) and before.type == "attribute_item":
        yield (item := before)


def _is_constant(item: Node) -> bool:
    modifiers = (one for one in item.named_children if one.type == "function_modifiers")
    return item.type != "function_item" or any("const" in text_of(one) for one in modifiers)


class RustDialect(Dialect):
    assertions = RustAssertions()

    def can_switch(self, node: Node) -> bool:
        if node.type != "function_item":
            return False
        # A constant function can read no file, and each copy would give `impl` another type.
        return not (
            _is_constant(node) or "impl " in text_of(node.child_by_field_name("return_type"))
        )

    def switch(self, function: Node, bodies: Mapping[int, str]) -> tuple[int, str]:
        body = function.child_by_field_name("body")
        assert body
        arms = "".join(f"{number} => return {code}," for number, code in bodies.items())
        return (
            body.start_byte + 1,
            f"#[allow(warnings)] {{ match {_NUMBER} {{ {arms} _ => () }} }};\n",
        )

    def can_count(self, node: Node) -> bool:
        if not (node.parent and node.parent.type == "block") or node.type.endswith(
            ("item", "label")
        ):
            return False
        owners = (one for one in ancestors(node) if one.type in _OWNERS)
        return not (any(_attributes(node)) or _is_constant(next(owners, node)))

    def counter(self, number: int) -> str:
        opened = f's::fs::OpenOptions::new().append(true).open("{HITS_FILE}")'
        written = f'{opened}.map(|mut file| s::io::Write::write_all(&mut file, b"{number}\\n"))'
        return f"#[allow(warnings)] {{ extern crate std as s; let _ = {written}; }}; "

    def tests(self, root: Node) -> Iterator[TestCode]:
        for node in (one for one in descendants(root) if one.type == "function_item"):
            name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
            attributes = list(_attributes(node))
            if name and body and any(TEST_ATTRIBUTE.match(text_of(one)) for one in attributes):
                span = attributes[-1].start_byte, node.end_byte
                yield TestCode(text_of(name), name.byte_range, span, body)

    def id_of_copy(self, test: str, name: str, new_name: str) -> str | None:
        return test.removesuffix(name) + new_name if test.endswith(f"::{name}") else None

    def test_name(self, name: str, words: Sequence[str]) -> str:
        return "_".join([name, *map(str.lower, words)])
