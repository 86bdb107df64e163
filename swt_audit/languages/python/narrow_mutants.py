"""Makes mutants that apply the fix in one case only, and run the old code in the others.

The case is one that the code already branches on. A mutant that singled out a tested input would
survive any tests, and so show nothing about them.
"""

import ast
import builtins
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from more_itertools import roundrobin, unique_everseen

from swt_audit.languages.mutant import Mutant
from swt_audit.source.patches.edits import EditedFile, EditedTree
from swt_audit.source.python_source import (
    Function,
    Source,
    called_name,
    is_docstring,
    lines_of,
    names_in,
)

_MOST_LINES = 12  # of the statements to put under a condition
_LONGEST_CONDITION = 60
_ASKING = re.compile(r"(is|has)\w*|len|get|getattr|callable|any|all|(start|end)swith")


class _Hunk(NamedTuple):
    """Neighbouring statements that the fix writes, and those that they replace."""

    new: Sequence[ast.stmt]
    old: Sequence[ast.stmt]

    @property
    def changed_fields(self) -> list[str]:
        """The fields that differ, if one statement replaces another of its kind."""
        if not (len(self.new) == len(self.old) == 1 and type(self.new[0]) is type(self.old[0])):
            return []
        fields = ast.iter_fields(self.new[0])
        return [name for name, own in fields if _dump(own) != _dump(getattr(self.old[0], name))]


def _dump(value: object) -> object:
    if isinstance(value, list):
        return list(map(_dump, value))
    return ast.dump(value) if isinstance(value, ast.AST) else value


def _hunk(new: Sequence[ast.stmt], old: Sequence[ast.stmt]) -> _Hunk:
    """Returns the fewest statements that hold every difference between two blocks."""
    new, old = ([node for node in block if not is_docstring(node)] for block in (new, old))
    for end in (0, -1):
        while new and old and _dump(new[end]) == _dump(old[end]):
            del new[end], old[end]
    hunk = _Hunk(new, old)
    match hunk.changed_fields:
        case ["body" | "orelse" as field] if isinstance(getattr(new[0], field), list):
            inner = _hunk(getattr(new[0], field), getattr(old[0], field))
            return inner if inner.new else hunk
    return hunk


def _is_pure(test: ast.expr) -> bool:
    """Whether the condition can be tested once more, with no effect."""
    calls = (called_name(node) for node in ast.walk(test) if isinstance(node, ast.Call))
    suspends = any(
        isinstance(node, ast.NamedExpr | ast.Await | ast.Yield) for node in ast.walk(test)
    )
    return all(map(_ASKING.fullmatch, calls)) and not suspends


def _conditions(code: ast.AST) -> Iterator[ast.expr]:
    """Yields what the code branches on, split at `and`, `or` and `not`."""
    queue = [node.test for node in ast.walk(code) if isinstance(node, ast.If | ast.IfExp)]
    for test in queue:
        if isinstance(test, ast.BoolOp):
            # A later operand about the same variable may rely on the earlier ones.
            subjects = [names_in(value) - {"self"} for value in test.values]
            queue += (
                value
                for number, value in enumerate(test.values)
                if all(map(subjects[number].isdisjoint, subjects[:number]))
            )
        elif isinstance(test, ast.UnaryOp):
            queue.append(test.operand)
        elif _is_pure(test):
            yield test


def _optional_parameters(function: Function) -> Iterator[str]:
    arguments = function.args
    pairs = [
        *zip(reversed(arguments.args), reversed(arguments.defaults), strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    for parameter, default in pairs:
        if isinstance(default, ast.Constant) and isinstance(default.value, bool | None):
            yield parameter.arg + " is None" * (default.value is None)


def _cases(source: Source, function: Function, hunk: _Hunk) -> Iterator[str]:
    """Yields conditions that can be tested where the hunk starts, the nearest first."""
    start = hunk.new[0].lineno
    stores = (node for node in ast.walk(function) if isinstance(node, ast.Name))
    bound = {one.id for one in stores if isinstance(one.ctx, ast.Store) and one.lineno < start}
    bound |= {one.arg for one in ast.walk(function.args) if isinstance(one, ast.arg)}
    unbound = names_in(function, ast.Store) - bound
    written = {ast.unparse(test) for node in hunk.new for test in _conditions(node)}
    own = sorted(_conditions(function), key=lambda test: abs(test.lineno - start))
    classes = (node for _, node in source.around(start) if isinstance(node, ast.ClassDef))
    of_class = (ast.unparse(test) for owner in classes for test in _conditions(owner))
    cases = [
        *(ast.unparse(test) for test in own if not names_in(test) & unbound),
        *_optional_parameters(function),
        *(code for code in of_class if re.fullmatch(r"self\.[a-z]\w*( is( not)? None)?", code)),
    ]
    for case in unique_everseen(cases, key=lambda code: code.replace(" is not ", " is ")):
        if case not in written and len(case) <= _LONGEST_CONDITION:
            yield case


def _narrowed(source: Source, hunk: _Hunk, case: str) -> bytes:
    first, old = hunk.new[0], list(hunk.old)
    test = ast.parse(case, mode="eval").body
    if isinstance(first, ast.If) and hunk.changed_fields == ["test"]:
        assert isinstance(old[0], ast.If)
        either = ast.unparse(ast.IfExp(test, first.test, old[0].test))
        return source.replaced([(source.span(first.test), f"({either})")])
    code = ast.unparse(ast.If(test, list(hunk.new), old))
    if source.text(first).startswith("elif"):
        code = f"else:\n{textwrap.indent(code, '    ')}"
    start, end = source.span(first)[0], source.span(hunk.new[-1])[1]
    indent = source.content[source.start_of(first.lineno) : start].decode(errors="replace")
    return source.replaced([((start, end), code.replace("\n", f"\n{indent}"))])


def _can_be_narrowed(source: Source, hunk: _Hunk) -> bool:
    if not hunk.new or lines_of(hunk.new[-1]).stop - hunk.new[0].lineno > _MOST_LINES:
        return False
    after = source.content[source.span(hunk.new[-1])[1] :].lstrip(b" \t")
    nodes = (node for one in (*hunk.new, *hunk.old) for node in ast.walk(one))
    if after.startswith(b";") or any(isinstance(node, ast.Global | ast.Nonlocal) for node in nodes):
        return False
    # The old code cannot run without a name that the fix took away, such as an import.
    needed = set().union(*map(names_in, hunk.old)) - set(dir(builtins))
    needed -= set().union(*(names_in(node, ast.Store) for node in hunk.old))
    return needed <= set(re.findall(r"\w+", source.content.decode(errors="replace")))


def _of_function(fix: EditedTree, file: EditedFile, dotted: str) -> Iterator[Mutant]:
    source, before = file.source, file.old_source
    if not (source and before):
        return
    new, old = (dict(one.definitions).get(dotted) for one in (source, before))
    if not (isinstance(new, Function) and isinstance(old, Function)):
        return
    hunk = _hunk(new.body, old.body)
    if not _can_be_narrowed(source, hunk):
        return
    place = f"{file.path}:{hunk.new[0].lineno}"
    for case in _cases(source, new, hunk):
        for code, word in ((case, "if"), (f"not ({case})", "unless")):
            if Source.of(content := _narrowed(source, hunk, code)):
                words = f"makes the change at {place} only {word} `{case}`"
                changes = fix.rewritten(file.path, content)
                yield Mutant("narrower condition", words, changes, place, is_in_fix=False)


def narrow_mutants(fix: EditedTree) -> Iterator[Mutant]:
    """Yields mutants round-robin over the changed functions."""
    return roundrobin(*(_of_function(fix, fix.files[path], name) for path, name in fix.owners))
