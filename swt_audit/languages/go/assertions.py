"""Go's assertions: an `if` that reports a failure, and the calls of testify and its likes."""

import json
import re
from collections.abc import Mapping, Sequence

from tree_sitter import Node

from swt_audit.languages.common.assertions import Assertions, arguments_of, checked_in, compared
from swt_audit.source.grammars import text_of

_REPORT = re.compile(r"\{\s*(\w+)\.(Errorf?|Fatalf?|Fail(Now)?)\(")
_LIBRARY = re.compile(r"(?:assert|require)\.(\w+?)f?\((\w+),")
_IS_NIL = " == nil"
_DEFAULT_TYPES = ("string", "int", "bool")
_NUMBER_TYPE = re.compile(r"u?int\d*|float\d+")
_ADDRESS = re.compile(r"\b0x[0-9a-f]{6,}")


def _of_library(name: str, given: Sequence[Node]) -> list[str]:
    if re.fullmatch(r"(Not)?Equal(Values)?|Exactly", name) and given[1:]:
        return [compared(given[1], given[0])]
    if re.fullmatch(r"(No)?Error|EqualError|Error(Is|Contains)|(Not)?Nil", name):
        return [text_of(given[0]) + _IS_NIL]
    if name in ("True", "False"):
        return list(checked_in(given[0]))
    if name in ("Len", "Empty", "NotEmpty"):
        length = f"len({text_of(given[0])})"
        return [length if name == "Len" else f"({length} == 0)"]
    return [text_of(given[0])] if name == "Zero" else []


def _tester(statement: Node) -> str:
    """Returns the name of the `*testing.T` that an assertion reports to."""
    if found := _REPORT.match(text_of(statement.child_by_field_name("consequence"))):
        return found[1]
    call = _LIBRARY.match(text_of(statement))
    assert call
    return call[2]


def _as_if(statement: Node, condition: str, code: str) -> str:
    indent = "\t" * statement.start_point.column
    first = statement.child_by_field_name("initializer")
    start = f"{text_of(first)}; " if first else ""
    return f"if {start}{condition} {{\n{indent}\t{code}\n{indent}}}"


def _differing(value: str, printed: str) -> str | None:
    """Returns the condition that the value is not what was printed, if one can be written."""
    kind, code, plain = printed.split("|~|") if printed.count("|~|") == 2 else ("", "", "")
    if value.endswith(_IS_NIL):
        return value.replace(_IS_NIL, " != nil") if code == "true" else value
    if kind == "bool":
        return f"{value} != {code}"
    if _NUMBER_TYPE.fullmatch(kind) and kind not in _DEFAULT_TYPES:
        return f"{value} != {kind}({plain})"
    if re.fullmatch(r'".*"|-?\d+', code):
        return f"{value} != {code}"
    if not kind or "\n" in plain or _ADDRESS.search(plain) or "rror" in kind:
        return None
    return f"fmt.Sprint({value}) != {json.dumps(plain, ensure_ascii=False)}"


class GoAssertions(Assertions):
    def checked_by(self, node: Node) -> Sequence[str] | None:
        if node.type == "expression_statement" and (call := _LIBRARY.match(text_of(node))):
            given = arguments_of(node.named_children[0])[1:]
            return _of_library(call[1], given) if given else []
        condition, first = map(node.child_by_field_name, ("condition", "initializer"))
        reports = _REPORT.match(text_of(node.child_by_field_name("consequence")))
        if not (condition and reports) or node.child_by_field_name("alternative"):
            return None
        made = first.named_children[-1].named_children if first else []
        if made and ".Diff(" in text_of(made[0]) and (given := arguments_of(made[0]))[1:]:
            return [compared(given[1], given[0])]
        return list(checked_in(condition))

    def printing(self, statement: Node, values: Mapping[int, str]) -> str:
        calls = (
            f'{_tester(statement)}.Errorf("<<{n}|%[1]T|~|%#[1]v|~|%[1]v|{n}>>", {value})'
            for n, value in values.items()
        )
        return _as_if(statement, "true", "; ".join(calls))

    def expecting(self, statement: Node, printed: Mapping[str, str]) -> str:
        conditions = {value: _differing(value, said) for value, said in printed.items()}
        shown = [value.removesuffix(_IS_NIL) for value in conditions if conditions[value]]
        if not shown:
            first = statement.child_by_field_name("initializer")
            return f"{{ {text_of(first)} }}" if first else ""
        report = f'{_tester(statement)}.Fatalf("got{" %v" * len(shown)}", {", ".join(shown)})'
        return _as_if(statement, " || ".join(filter(None, conditions.values())), report)

    def is_last(self, printed: Mapping[str, str]) -> bool:
        errors = (said for value, said in printed.items() if re.search(r"(?i)err\d* == nil", value))
        return any(said.endswith("false") for said in errors)
