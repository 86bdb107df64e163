"""The mutants of a Python patch, and the part of a file that each one changes."""

from textwrap import dedent
from types import SimpleNamespace

import pytest

from swt_audit.languages.python.mutant_scope import scope_of
from swt_audit.languages.python.mutation import mutants_around, mutants_of
from swt_audit.languages.python.narrow_mutants import narrow_mutants
from swt_audit.source.changes import File
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.python_source import Source

CODE = dedent("""\
    LIMIT = 10

    class Box:
        def total(self, items):
            if self.closed:
                return 0
            total = sum(
                item for item in items)
            return total

    def other():
        return 1
    """)


class Before:
    def file(self, path):
        return File(CODE.replace("in items)", "in items[1:])").encode())


FIX = EditedTree(Before(), {"box.py": File(CODE.encode())})


def test_a_mutant_handles_only_the_first_item():
    (mutant,) = [one for one in mutants_of(FIX, (), 100) if one.operator == "one case only"]
    assert b"for item in (list(items)[:1])" in mutant.changes["box.py"].content
    assert mutant.is_in_fix


def test_mutants_around_the_fix_stay_in_its_function_and_the_nearest_come_first():
    around = [one for one in mutants_around(FIX, 100) if one.operator != "narrower condition"]
    assert list(dict.fromkeys(one.place for one in around)) == ["box.py:6", "box.py:9", "box.py:5"]
    assert not any(one.is_in_fix for one in around)


def narrowed(before, after):
    """The function `f` of each narrower mutant, by its condition."""
    tree = SimpleNamespace(file=lambda _: File(dedent(before).encode()))
    functions = {}
    for mutant in narrow_mutants(EditedTree(tree, {"a.py": File(dedent(after).encode())})):
        exec(mutant.changes["a.py"].content, names := {})
        functions[mutant.description.partition(" only ")[2]] = names["f"]
    return functions


BRANCHES = """
    def f(n, exact=False):
        if n < 0:
            return "negative"
        elif n > 9:
            return "big"
        return "small"
    """


@pytest.mark.parametrize(
    ("old", "new", "fixed", "unfixed"),
    [
        ('return "small"', 'return "tiny"', "tiny", "small"),
        ("n > 9", "n > 4", "big", "small"),
        ('n > 9:\n            return "big"', 'n > 4:\n            return "huge"', "huge", "small"),
        ('return "small"', "n = 1\n        return n", 1, "small"),
    ],
    ids=["a statement", "a condition", "an elif", "two statements"],
)
def test_a_narrower_mutant_runs_the_old_code_in_the_other_case(old, new, fixed, unfixed):
    functions = narrowed(BRANCHES, BRANCHES.replace(old, new))
    only_if, unless = functions["if `exact`"], functions["unless `exact`"]
    assert (only_if(5, True), only_if(5), only_if(-1, True)) == (fixed, unfixed, "negative")
    assert (unless(5), unless(5, True), unless(-1)) == (fixed, unfixed, "negative")


def test_a_narrower_mutant_uses_no_name_that_is_unbound():
    code = "def f(n):\n    n += 1\n    late = n\n    if late or n:\n        return n\n"
    assert list(narrowed(code, code.replace("+= 1", "+= 2"))) == ["if `n`", "unless `n`"]
    imported = "from math import e\n" + code.replace("+= 1", "+= e")
    assert narrowed(imported, code) == {}


@pytest.mark.parametrize(
    ("body", "cases"),
    [
        ("n += 1\n if o is not None and o.big: pass", ["o is not None"]),
        ("n += 1\n if o.pop(): pass", []),
        ("n += 1; n *= 9\n if o: pass", []),
        ("n += 1\n if o: pass\ndef g(n): return " + "+".join("n" * 350), ["o"]),
    ],
    ids=["a guarded operand", "a side effect", "a shared line", "deep code elsewhere"],
)
def test_a_narrower_mutant_does_only_what_it_says(body, cases):
    code = f"def f(n, o):\n {body}\n"
    found = narrowed(code, code.replace("+= 1", "+= 2"))
    assert list(found) == [f"{word} `{case}`" for case in cases for word in ("if", "unless")]


def test_a_scope_keeps_every_line_number():
    mutant = CODE.replace("sum(\n            item for item in items)", "0")
    scope = scope_of(Source.of(CODE.encode()), mutant.encode())
    assert scope.lines == range(7, 9)
    for text, expected in ((scope.old, 3), (scope.new, 0)):
        names = {}
        exec(text, names)
        assert names["Box"].total.__code__.co_firstlineno == 4
        assert names["Box"].total(type("Open", (), {"closed": False}), [1, 2]) == expected
    assert scope.whole.splitlines().index(b"def other():") == 10


@pytest.mark.parametrize(
    ("old", "new"),
    [("= 10", "= 11"), ("self, items", "self"), ("return 0", "pass\n            return 0")],
    ids=["outside a function", "a signature", "an added line"],
)
def test_other_changes_have_no_scope(old, new):
    assert scope_of(Source.of(CODE.encode()), CODE.replace(old, new).encode()) is None
