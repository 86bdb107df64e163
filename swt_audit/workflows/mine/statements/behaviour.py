"""Describes a change by what its tests do before and after it."""

import ast
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.copies.reassertion import without_places
from swt_audit.auditing.differential.found_tests import reproducing
from swt_audit.engine.gold import GoldRuns
from swt_audit.source.python_source import Definition, lines_of, names_bound
from swt_audit.source.roles import is_code
from swt_audit.workflows.mine.statements.examples import COMPARES, WITHHELD, Example, examples_of
from swt_audit.workflows.mine.statements.siblings import sibling_of

_MOST_EXAMPLES = 8
_MOST_LINES = 60  # of helpers, and of test data
_LONGEST_FAILURE = 300
_ERROR = re.compile(r"(?m)^(?:E +)?((?:[\w.]+\.)?\w*(?:Error|Exception|Warning|Failed)\b.*)")
_SANDBOX_PATH = re.compile(r" ?\((?:/[\w.-]+)+\)|(?: at )?\b0x[0-9a-f]{8,}")
_GENERAL = (
    "The behaviour should hold in general, and not only for these values. "
    f"Where an example has `{WITHHELD}`, a part is left out."
)


@dataclass(frozen=True)
class Behaviour:
    text: str = ""
    withheld: Sequence[str] = ()  # graded values that no statement should give
    has_new_tests: bool = False


def _fenced(code: str, path: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{posixpath.splitext(path)[1].lstrip('.')}\n{code}\n{fence}"


def _now(result: str) -> str:
    return f"Now:\n\n{_fenced(result[:_LONGEST_FAILURE])}" if result else ""


def _failure(gold: GoldRuns, ids: Sequence[str]) -> str:
    """Returns how the first of these tests fails without the fix."""
    before = gold.before().outcome
    own = [report.message for report in before.tests if report.id in ids and report.message]
    message = next(iter(own or [group.message for group in before.groups]), "")
    errors = _ERROR.findall(message)
    said = errors[-1] if errors else " ".join(without_places(message).split())
    return _SANDBOX_PATH.sub("", said)[:_LONGEST_FAILURE].strip()


def _without(failure: str, example: Example) -> str:
    """Returns the failure without the withheld values, or only its type if they are not found."""
    blanked = failure
    for value in sorted(example.withheld, key=lambda one: -len(one.text)):
        blanked = value.pattern.sub(WITHHELD, blanked) if value.text else blanked
    if not (example.withheld and COMPARES.search(failure)):
        return failure
    if blanked == failure or WITHHELD in failure:
        return failure.partition(":")[0] if _ERROR.match(failure) else ""
    return blanked


def _helpers(context: CheckContext, code: str) -> Iterator[str]:
    """Yields the imports, fixtures and tables that the test patch adds and the code names."""
    words = set(re.findall(r"\w+", code))
    for file, source in context.tests.sources:
        for node in source.tree.body:
            is_test = isinstance(node, Definition) and node.name.lower().startswith("test")
            is_new = not file.added.isdisjoint(lines_of(node))
            if is_test or not (is_new and names_bound(node) & words):
                continue
            start = source.start_of(lines_of(node).start)
            text = source.content[start : source.span(node)[1]].decode(errors="replace")
            if isinstance(node, ast.Assign | ast.AnnAssign):
                yield _first_half(text, [line in file.added for line in lines_of(node)])
            elif isinstance(node, ast.Import | ast.ImportFrom) or file.added.issuperset(
                lines_of(node)
            ):
                yield text


def _first_half(table: str, are_new: Sequence[bool]) -> str:
    """Returns a table's first line and half of its new ones, since the rest is to be graded."""
    head, *rest = table.split("\n")
    new = [line for line, is_new in zip(rest, are_new[1:], strict=False) if is_new]
    return (
        "\n".join([head, *new[: len(new) // 2], WITHHELD])
        if rest
        else head[: len(head) * 2 // 3] + WITHHELD
    )


def _of_data(context: CheckContext) -> Iterator[str]:
    """Shows the first half of the cases that the tests read from tables or files."""
    files = sorted(context.tests.files.values(), key=lambda file: not is_code(file.path))
    added = [(f.path, b"".join(line for e in f.edits for line in e.new)) for f in files]
    left = min(_MOST_LINES, sum(content.count(b"\n") for _, content in added) // 2)
    for path, content in added:
        if lines := content.decode(errors="replace").splitlines()[:left]:
            left -= len(lines)
            yield f"Some of the new cases, for `{path}`:\n\n" + _fenced("\n".join(lines), path)


def _parts(context: CheckContext, gold: GoldRuns, examples: Sequence[Example]) -> Iterator[str]:
    codes = [one.code() for one in examples]
    # A fixture may need an import that the examples do not name.
    shown = "\n".join([*codes, *_helpers(context, "\n".join(codes))])
    if helpers := "\n".join(_helpers(context, shown)).split("\n")[:_MOST_LINES]:
        yield _fenced("\n".join(helpers), examples[0].path) if any(helpers) else ""
    said = ""
    for example, code in zip(examples, codes, strict=True):
        yield _fenced(code, example.path)
        failure = _without(_failure(gold, example.ids), example)
        yield _now(failure) if failure != said else ""
        said = failure


def behaviour_of(context: CheckContext, gold: GoldRuns) -> Behaviour:
    """Shows the tests, but for the values that one of them checks, so that hard-coding fails."""
    found = examples_of(context, gold)
    examples = [one for one in found if one.is_new]
    if not examples:
        failure = _failure(gold, reproducing(gold))
        now = _now(failure.partition(":")[0]) if _ERROR.match(failure) else ""
        shown = [_fenced(one.code(), one.path) for one in found[:1]]
        parts = [*_of_data(context), *shown]
        return Behaviour("\n\n".join(filter(None, [*parts, now, _GENERAL])) if parts else "")
    withheld, sibling = list[str](), None
    if len(examples) <= _MOST_EXAMPLES:
        last = max(reversed(examples), key=lambda one: (bool(one.values), len(one.ids) > 1))
        others = "\n".join(one.code() for one in examples if one is not last)
        hidden = last.withholding(_failure(gold, last.ids[-1:]), others)
        examples[examples.index(last)] = hidden
        withheld = [one.text for one in hidden.withheld]
        # A copy of a long test would show most of its graded values again.
        is_wanted = withheld and (len(last.ids) > 1 or not last.is_long)
        sibling = sibling_of(context, gold, last.ids) if is_wanted else None
    parts = [
        "These examples should pass, and now fail.",
        *_parts(context, gold, examples[:_MOST_EXAMPLES]),
    ]
    if sibling:
        parts += ["So should this one:", _fenced(sibling.code, last.path), _now(sibling.now)]
    if rest := [one.ids[0] for one in examples[_MOST_EXAMPLES:] if one.ids]:
        names = (re.split(r"::|\.(?=[Tt]est)", test.partition("[")[0])[-1] for test in rest)
        parts.append("These cases should work too: " + ", ".join(f"`{n}`" for n in names) + ".")
    return Behaviour("\n\n".join(filter(None, [*parts, _GENERAL])), withheld, has_new_tests=True)
