"""Rust's assertions: `assert!`, `assert_eq!` and `assert_ne!`."""

import re
from collections.abc import Iterator, Mapping, Sequence

from tree_sitter import Node

from swt_audit.languages.common.assertions import (
    Assertions,
    arguments_of,
    checked_in,
    compared,
    on_lines,
)
from swt_audit.source.grammars import Replacement, descendants, syntax_of, text_of

_MACRO = re.compile(r"(?s)(assert\w*)!\s*\((.*)\);?")
_LITERAL = re.compile(r'-?\d+|"(?:[^"\\]|\\.)*"')
# A hash map prints in any order, and an error has its wording in it.
_UNFIT = re.compile(r"(?<!\w )\{|Err(or)?\b|\b0x[0-9a-f]{6,}")


def _arguments(code: str) -> list[Node]:
    """Returns a macro's arguments as expressions, which the grammar leaves as tokens."""
    root = syntax_of("call.rs", f"fn f() {{ f({code}) }}".encode())
    calls = (one for one in descendants(root) if one.type == "call_expression") if root else ()
    return next(map(arguments_of, calls), [])


def _expecting(value: str, printed: str) -> Iterator[str]:
    if printed in ("true", "false"):
        yield f"assert!({value});" if printed == "true" else f"assert!(!{value});"
    elif _LITERAL.fullmatch(printed):
        yield f"assert_eq!({value}, {printed});"
    elif not _UNFIT.search(_LITERAL.sub("", printed)):
        yield f'assert_eq!(format!("{{:?}}", {value}), r#"{printed}"#);'


class RustAssertions(Assertions):
    def checked_by(self, node: Node) -> Sequence[str] | None:
        is_statement = node.type in ("expression_statement", "macro_invocation")
        is_statement &= bool(node.parent and node.parent.type == "block")
        if not (found := _MACRO.fullmatch(text_of(node)) if is_statement else None):
            return None
        given = _arguments(found[2])
        if found[1] in ("assert_eq", "assert_ne") and given[1:]:
            return [compared(given[0], given[1])]
        return list(checked_in(given[0])) if found[1] == "assert" and given else []

    def printing(self, statement: Node, values: Mapping[int, str]) -> str:
        return " ".join(f'println!("<<{n}|{{:?}}|{n}>>", {value});' for n, value in values.items())

    def failing(self, body: Node) -> Iterator[Replacement]:
        # What a test prints is shown only if it fails.
        end = max(one.statement.end_byte for one in self.within(body))
        end = next(one.end_byte for one in body.named_children if one.end_byte >= end)
        yield (end, end), "; assert!(false);"

    def expecting(self, statement: Node, printed: Mapping[str, str]) -> str:
        return on_lines(statement, [one for pair in printed.items() for one in _expecting(*pair)])
