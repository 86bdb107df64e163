"""The fail-to-pass tests as examples for a statement, with some of their values withheld."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.copies.literals import is_expected, is_message, literals
from swt_audit.auditing.differential.copies.making import originals
from swt_audit.auditing.differential.found_tests import FoundTest, find_tests, reproducing
from swt_audit.auditing.differential.probes import asserted_values, parametrizations
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.schemata import Schemata
from swt_audit.languages.base import Feature
from swt_audit.source.grammars import with_replaced
from swt_audit.source.python_source import Span, is_docstring, lines_of, names_in

WITHHELD = "..."
COMPARES = re.compile(r"(?i)assert|==|!=|expect|want")  # in a failure's message

_LONGEST = 40  # lines
_AROUND, _ENDING = 3, 10  # lines kept of a longer test: around its new ones, and at its end
_LINK = re.compile(r"(?m)^[ \t]*(#|//) .*(https?://\S+/(issues|pull)/|[ (]#\d+).*\n")
_TOKEN = re.compile(rb"(?<![\w\\\x80-\xff])\w+(?![\w\x80-\xff])")


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{3,}", text.lower())) - {"true", "false", "none", "null", "nil"}


def without_links(code: str) -> str:
    """Removes the comments that point to an issue or a pull request, where the fix can be read."""
    return _LINK.sub("", code)


@dataclass(frozen=True)
class Value:
    """A literal on one of a test's new lines."""

    span: Span
    text: str  # without quotes
    is_expected: bool

    @property
    def pattern(self) -> re.Pattern[str]:
        """Finds it in a failure's message."""
        forms = "|".join(map(re.escape, (repr(self.text)[1:-1], self.text)))
        return re.compile(rf"(?<![\w.-])(?:{forms})(?![\w-])")


@dataclass(frozen=True)
class Example:
    ids: Sequence[str]
    path: str
    content: bytes  # of the file
    span: Span
    added: frozenset[int]  # the file's new lines
    values: Sequence[Value]
    withheld: Sequence[Value] = ()

    @property
    def _lines(self) -> range:
        first, last = (self.content.count(b"\n", 0, offset) + 1 for offset in self.span)
        return range(first, last + 1)

    @property
    def is_long(self) -> bool:
        return len(self._lines) > _LONGEST

    @property
    def is_new(self) -> bool:
        return not self.added.isdisjoint(self._lines)

    def withholding(self, failure: str, others: str) -> "Example":
        """Withholds what a solver would have to hard-code: best, the value that is now wrong.

        `others` is the code of the other examples.
        """
        expected = [one for one in self.values if one.is_expected]
        said = failure if COMPARES.search(failure) else ""
        failing = [one for one in expected if one.text and one.pattern.search(said)]
        some = slice(-1 if len(self.ids) > 1 else None, None)  # each row of a table fails
        whole = replace(self, withheld=failing or expected[some] or self.values[some])
        known = _words(f"{others}\n{whole.code()}")
        derivable = [one for one in whole.withheld if _words(one.text) <= known]
        if len(derivable) == len(whole.withheld) or not expected:
            return whole
        # A solver cannot guess new words, so they stay.
        inputs = [one for one in self.values if not one.is_expected]
        echoes = [part for one in whole.withheld for part in self._echoes(one, inputs)]
        return replace(self, withheld=derivable or echoes or inputs[-1:] or whole.withheld)

    def _echoes(self, value: Value, inputs: Sequence[Value]) -> Iterator[Value]:
        """Yields the words and numbers of an expected value that come from the inputs."""
        given = {word for one in inputs for word in re.findall(r"\w+", one.text)}
        for found in _TOKEN.finditer(self.content, *value.span):
            if (word := found[0].decode()) in given:
                yield Value(found.span(), word, is_expected=True)

    def code(self) -> str:
        # Each withheld value keeps its line ends, so that the lines keep their numbers.
        blanks = (
            (one.span, WITHHELD + "\n\0" * self.content.count(b"\n", *one.span))
            for one in self.withheld
        )
        text = with_replaced(self.content, blanks).decode(errors="replace").replace("\r\n", "\n")
        lines, own = text.split("\n"), self._lines
        near = {line + step for line in self.added for step in range(-_AROUND, _AROUND + 1)}
        near |= {*own[:_AROUND], *own[-_ENDING:]}
        shown = [n for n in own if n in near][: 2 * _LONGEST] if self.is_long else own
        parts = []
        for number, following in zip(shown, [*shown[1:], own.stop], strict=True):
            line = lines[number - 1]
            gap = line[: len(line) - len(line.lstrip())] + WITHHELD
            parts += [line] if following == number + 1 else [line, gap]
        return without_links(textwrap.dedent("\n".join(parts).replace("\n\0", "")))


def _rows(test: FoundTest) -> list[ast.expr]:
    return [
        row for call in parametrizations(test.function) for row in getattr(call.args[1], "elts", ())
    ]


def _expected_parts(test: FoundTest) -> Iterator[ast.expr]:
    """Yields what the test compares its results with."""
    compared: list[ast.expr] = []
    for node in ast.walk(test.function):
        if isinstance(node, ast.stmt) and (checked := asserted_values(node)):
            whole = node.test if isinstance(node, ast.Assert) else getattr(node, "value", node)
            sides = [whole.left, *whole.comparators] if isinstance(whole, ast.Compare) else []
            sides = sides or (
                [] if isinstance(node, ast.Assert) else getattr(whole, "args", [])[:2]
            )
            compared += (side for side in sides if side is not checked[0] and sides[1:])
    variables = {one.id for one in compared if isinstance(one, ast.Name)}
    yield from (one for one in compared if not isinstance(one, ast.Name))
    for node in ast.walk(test.function):
        if isinstance(node, ast.Assign) and names_in(node, ast.Store) & variables:
            yield node.value
    yield from (
        row.elts[-1] for row in _rows(test) if isinstance(row, ast.Tuple | ast.List) and row.elts
    )


def _constants(node: ast.AST) -> Iterator[ast.Constant]:
    """Yields the literals that are data: no docstring, index, annotation or part of an f-string."""
    if isinstance(node, ast.Constant):
        yield from [node] if node.value is not None else []
    elif not (is_docstring(node) or isinstance(node, ast.JoinedStr | ast.arguments)):
        parts = [node.value] if isinstance(node, ast.Subscript) else ast.iter_child_nodes(node)
        yield from (one for part in parts for one in _constants(part))


def _python_values(test: FoundTest, added: set[int]) -> Iterator[Value]:
    def value(node: ast.expr, *, is_expected: bool) -> Iterator[Value]:
        if not added.isdisjoint(lines_of(node)):
            text = str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)
            yield Value(test.source.span(node), text, is_expected)

    expected = [part for part in _expected_parts(test) if any(_constants(part))]
    inside = {node for part in expected for node in ast.walk(part) if node is not part}
    for part in dict.fromkeys(part for part in expected if part not in inside):
        yield from value(part, is_expected=True)
    for node in (one for part in (*_rows(test), *test.function.body) for one in _constants(part)):
        yield from value(node, is_expected=False) if node not in {*inside, *expected} else ()


def _added(context: CheckContext, path: str) -> set[int]:
    return file.added if (file := context.tests.files.get(path)) else set()


def _python_examples(context: CheckContext, ids: Sequence[str]) -> Iterator[Example]:
    for test in find_tests(context, ids):
        source, added = test.source, _added(context, test.path)
        own = [one for one in ids if one.split("[")[0].endswith(test.function.name)]
        span = source.start_of(lines_of(test.function).start), source.span(test.function)[1]
        values = list(_python_values(test, added))
        yield Example(own, test.path, source.content, span, frozenset(added), values)


def _other_examples(context: CheckContext, gold: GoldRuns, ids: Sequence[str]) -> Iterator[Example]:
    for one in originals(context, Schemata(gold).dialect, ids):
        content, span, added = one.file.content, one.test.span, _added(context, one.path)
        found = (literal for literal in literals(one.test.body) if not is_message(literal))
        values = [
            Value(literal.span, literal.value, is_expected(literal.node))
            for literal in found
            if literal.node.start_point.row + 1 in added
        ]
        own = [one.id, *(test for test in ids if test.startswith(f"{one.id}/"))]
        yield Example(own, one.path, content, span, frozenset(added), values)


def examples_of(context: CheckContext, gold: GoldRuns) -> list[Example]:
    """Returns the fail-to-pass tests whose code is found, the new and changed ones first."""
    ids, is_python = reproducing(gold), not gold.prepared.has(Feature.SCHEMATA)
    found = _python_examples(context, ids) if is_python else _other_examples(context, gold, ids)
    return sorted(found, key=lambda one: not one.is_new)
