"""Go's syntax for mutant schemata and for copies of tests."""

import re
from collections.abc import Iterator, Mapping, Sequence

from tree_sitter import Node

from swt_audit.languages.common.dialect import HITS_FILE, MUTANT_FILE, Dialect, TestCode
from swt_audit.languages.common.files import folder_of, join
from swt_audit.languages.go.assertions import GoAssertions
from swt_audit.languages.go.layout import tests_in
from swt_audit.source.changes import Changes, File
from swt_audit.source.grammars import text_of

_HELPERS = """package {package}

import swtAuditOs "os"

var swtAuditMutant = func() string {{
	number, _ := swtAuditOs.ReadFile("{file}")
	return string(number)
}}()

func swtAuditHit(number string) {{
	file, _ := swtAuditOs.OpenFile("{hits}", swtAuditOs.O_APPEND|swtAuditOs.O_WRONLY, 0)
	file.WriteString(number + "\\n")
	file.Close()
}}
"""
_HOLDERS = ("block", "statement_list")
_TEST_FUNCTION = re.compile(r"\bfunc ?\w*\(([A-Za-z]\w*) \*testing\.T\) \{")
_RECOVER = r'\g<0> defer func() { if recover() != nil { \1.Fatal("it panicked") } }();'


class GoDialect(Dialect):
    assertions = GoAssertions()

    def can_switch(self, node: Node) -> bool:
        if node.type not in ("function_declaration", "method_declaration", "func_literal"):
            return False
        # `recover` works only in the deferred function itself, and a copy is inside another.
        return node.type != "func_literal" or "recover()" not in text_of(node)

    def switch(self, function: Node, bodies: Mapping[int, str]) -> tuple[int, str]:
        body, result = function.child_by_field_name("body"), function.child_by_field_name("result")
        assert body
        # In a function of its own, a copy has its own labels and named results. That cannot be
        # written where a parameter hides a package that the result's type is from.
        start, end = (
            (f"return func() {text_of(result)} ", "()") if result else ("func() ", "(); return")
        )
        given = text_of(function)[: (result or body).start_byte - function.start_byte]
        packages = re.findall(r"(\w+)\.\w", text_of(result))
        if any(re.search(rf"[(,]\s*{name}[ ,]", given) for name in packages):
            start = end = ""
        cases = (
            # Go would end the statement at the line break before a copy's mark.
            f'if swtAuditMutant == "{number}" {{{code.replace("*/ ", f"*/ {start}", 1)}{end} }};'
            for number, code in bodies.items()
        )
        return body.start_byte + 1, "".join(cases) + "\n"

    def can_count(self, node: Node) -> bool:
        is_statement = node.type.endswith(("_statement", "_declaration"))
        return is_statement and bool(node.parent and node.parent.type in _HOLDERS)

    def counter(self, number: int) -> str:
        return f'swtAuditHit("{number}"); '

    def helpers(self, path: str, content: bytes) -> Changes:
        package = re.search(r"(?m)^package (\w+)", content.decode("utf-8-sig", errors="replace"))
        code = _HELPERS.format(
            package=package[1] if package else "main", file=MUTANT_FILE, hits=HITS_FILE
        )
        return {join(folder_of(path), "swt_audit_helpers.go"): File(code.encode())}

    def tests(self, root: Node) -> Iterator[TestCode]:
        for node in root.named_children:
            name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
            if name and body and text_of(name).startswith("Test") and tests_in(text_of(node)):
                yield TestCode(text_of(name), name.byte_range, node.byte_range, body)

    def id_of_copy(self, test: str, name: str, new_name: str) -> str | None:
        found = re.fullmatch(rf"(\S+\.){name}(/.*)?", test)
        return found[1] + new_name if found else None

    def test_name(self, name: str, words: Sequence[str]) -> str:
        return name + "".join(word[:1].upper() + word[1:] for word in words)

    def with_imports(self, content: bytes) -> bytes:
        if b"fmt.Sprint(" not in content or re.search(rb'(?m)^(import)?\s*"fmt"', content):
            return content
        return re.sub(rb"(?m)^package \w+.*\n", rb'\g<0>\nimport "fmt"\n', content, count=1)

    def isolated(self, code: str) -> str:
        return _TEST_FUNCTION.sub(_RECOVER, code)
