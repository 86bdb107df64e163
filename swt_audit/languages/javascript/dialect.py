"""The syntax of JavaScript and TypeScript for mutant schemata and for copies of tests."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile

from tree_sitter import Node

from swt_audit.languages.common.dialect import HITS_FILE, MUTANT_VARIABLE, Dialect, TestCode
from swt_audit.languages.javascript.assertions import JavaScriptAssertions
from swt_audit.source.grammars import descendants, text_of

_FUNCTIONS = {
    *("function_declaration", "function_expression", "arrow_function", "method_definition"),
    *("generator_function", "generator_function_declaration"),
}
_HOLDERS = ("statement_block", "switch_case", "switch_default")
_TEST_CALL = re.compile(r"(QUnit\.)?(it|test|specify)(\.(concurrent|serial))?")
_DIRECTIVE = re.compile(r"""['"]use \w+['"];?""")
# A bundle that is built for browsers may be tested where there is no `process`.
_IS_ON = f"typeof process === 'object' && process.env.{MUTANT_VARIABLE} === '{{}}'"


class JavaScriptDialect(Dialect):
    assertions = JavaScriptAssertions()

    def can_switch(self, node: Node) -> bool:
        # Compilers put a class's fields after the one call of `super` that they expect.
        return node.type in _FUNCTIONS and "super(" not in text_of(node)

    def switch(self, function: Node, bodies: Mapping[int, str]) -> tuple[int, str]:
        body = function.child_by_field_name("body")
        assert body
        if body.type != "statement_block":
            choices = (f"{_IS_ON.format(number)} ? ({code}) :" for number, code in bodies.items())
            return body.start_byte, " ".join(choices) + "\n"
        directives = takewhile(lambda one: _DIRECTIVE.fullmatch(text_of(one)), body.named_children)
        offset = max((one.end_byte for one in directives), default=body.start_byte + 1)
        cases = (f";if ({_IS_ON.format(n)}) {{{code}; return }}" for n, code in bodies.items())
        return offset, "".join(cases) + "\n"

    def can_count(self, node: Node) -> bool:
        # A function is declared before anything runs, wherever it stands.
        is_statement = node.type.endswith(("_statement", "_declaration"))
        is_statement &= node.type not in _FUNCTIONS
        is_held = node.parent and node.parent.type in _HOLDERS
        return bool(is_statement and is_held) and not _DIRECTIVE.fullmatch(text_of(node))

    def counter(self, number: int) -> str:
        has_counter = "typeof process === 'object' && process.swtAuditHit"
        return f";{has_counter} && process.swtAuditHit('{HITS_FILE}', {number}); "

    def unchecked(self, path: str, content: bytes) -> bytes:
        if not re.search(r"\.[cm]?tsx?$", path) or content.startswith(b"#!"):
            return content
        # After a first comment, which may choose the environment of a file's tests.
        first = re.match(rb"\s*/\*(?s:.*?)\*/\r?\n|", content)
        assert first
        return first[0] + b"// @ts-nocheck\n" + content[first.end() :]

    def tests(self, root: Node) -> Iterator[TestCode]:
        for node in (one for one in descendants(root) if one.type == "expression_statement"):
            call = node.named_children[0]
            callee, given = map(call.child_by_field_name, ("function", "arguments"))
            if not (given and _TEST_CALL.fullmatch(text_of(callee))):
                continue
            bodies = [one.child_by_field_name("body") for one in given.named_children[1:]]
            title, body = given.named_children[:1], next(filter(None, bodies), None)
            if body and "string" in title[0].type and not re.search(r"\\|\$\{", text_of(title[0])):
                span = title[0].start_byte + 1, title[0].end_byte - 1
                yield TestCode(text_of(title[0])[1:-1], span, node.byte_range, body)

    def id_of_copy(self, test: str, name: str, new_name: str) -> str | None:
        name = name.strip()
        is_own = test.endswith((f"::{name}", f" > {name}"))
        return test.removesuffix(name) + new_name.strip() if is_own else None

    def test_name(self, name: str, words: Sequence[str]) -> str:
        return " ".join([name, *words])

    def may_hold(self, path: str, test: str) -> bool:
        return test.startswith(f"{path}::")
