"""The parts that turn a difference into a short test, and that add it to a task."""

import ast
import sys
import unittest
from dataclasses import dataclass
from fractions import Fraction
from textwrap import dedent
from types import SimpleNamespace

import pytest

from swt_audit.auditing.differential.added_tests import TestSource
from swt_audit.auditing.differential.plain.assertions import Recording, Style, expectations
from swt_audit.auditing.differential.plain.cuts import cuts_at, statements_of
from swt_audit.auditing.differential.plain.names import name_for
from swt_audit.auditing.differential.plain.prompt_test import prompt_test
from swt_audit.auditing.differential.probes import Probe
from swt_audit.auditing.repair.commands import Unrepairable
from swt_audit.auditing.repair.merging import after_earlier_repairs
from swt_audit.core.resources import HARNESS
from swt_audit.source.changes import File
from swt_audit.source.python_source import Source

sys.path.insert(0, str(HARNESS.parent))

from harness.value_parts import parts_of  # noqa: E402


def function_of(code):
    return ast.parse(dedent(code)).body[0]


def value_cuts(code, mark, turn=0):
    """The body of each cut at the last statement with `mark`, ending in the value to check."""
    function = function_of(code)
    *_, target = (node for node in statements_of(function.body) if mark in ast.unparse(node))
    cuts = (cut for cut in cuts_at(function, target, turn) if isinstance(cut.last, ast.expr))
    bodies = (cut.filled("t", [ast.Expr(cut.last)]).body for cut in cuts)
    return list(dict.fromkeys("; ".join(map(ast.unparse, body)) for body in bodies))


def test_a_cut_keeps_what_its_value_needs_and_then_every_call():
    code = """
        def test(self):
            unused = 1
            create("row")
            box = Box()
            box.add(2)
            self.assertEqual(box.pop(), 2)
            with self.assertRaises(Empty):
                box.pop()
            self.assertEqual(box.size(), 0)
            later()
        """
    assert value_cuts(code, "size") == [
        "box = Box(); box.add(2); box.pop(); box.size()",
        "create('row'); box = Box(); box.add(2); box.pop(); box.size()",
    ]


def test_a_loop_is_cut_to_the_turn_that_differed():
    code = """
        def test(self):
            cases = [(1, "a"), (2, "b")]
            for number, text in cases:
                with self.subTest(number):
                    self.assertEqual(spell(number), "?")
        """
    assert value_cuts(code, "spell", turn=1) == ["number = 2; spell(number)"]
    unspelled = code.replace("in cases", "in load()")
    assert value_cuts(unspelled, "spell", turn=1) == [
        "number, text = list(load())[1]; spell(number)"
    ]


def test_each_case_of_a_table_is_a_cut_that_keeps_its_fixtures():
    code = """
        @pytest.mark.parametrize("n, want", [(1, 2), pytest.param(3, 6, id="big")])
        def test(n, want, scale):
            assert scale(n) == 0
        """
    assert value_cuts(code, "scale") == ["n = 1; scale(n)", "n = 3; scale(n)"]
    function = function_of(code)
    cut = next(cuts_at(function, function.body[0], 0)).filled("t", [ast.Pass()])
    assert ast.unparse(cut).startswith("def t(scale):")


def test_a_block_that_sets_things_up_stays_around_the_cut():
    code = """
        def test():
            with settings(debug=True), warns(Old):
                if ready():
                    assert run() == 1
        """
    assert value_cuts(code, "run") == ["with settings(debug=True):\n    if ready():\n        run()"]


@pytest.mark.parametrize(
    "code",
    [
        "def test():\n for n in ns:\n  if n: continue\n  assert run(n) == 1",
        "@parametrize('db', ['sqlite'], indirect=True)\ndef test(db):\n assert run(db) == 1",
    ],
)
def test_no_cut_is_made_that_would_not_run(code):
    assert value_cuts(code, "run") == []


def test_an_order_that_the_test_ignores_is_not_pinned():
    code = "def test(self):\n self.assertCountEqual(tags(), ['a'])"
    assert value_cuts(code, "tags") == ["sorted(tags(), key=repr)"]


@dataclass
class Point:
    x: object
    _cache: object = None


def first_check(gold, other, is_unittest=False, names=None):
    gold, other = (Recording(number=0, parts=parts_of(one, names or {})) for one in (gold, other))
    for one in expectations(gold, gold, other):
        return Style(is_unittest, frozenset()).comparing(
            one.path.format("v"), one.how, one.expected
        )
    return None


@pytest.mark.parametrize(
    ("gold", "other", "check"),
    [
        ([1, "a"], [1], "assert (v) == [1, 'a']"),
        ((1, 2), (1,), "assert (list(v)) == [1, 2]"),
        (None, 0, "assert (v) is None"),
        (False, True, "assert not (v)"),
        (0.25, 0.5, "assert abs((v) - 0.25) < 3e-06"),
        ({"b", "a"}, {"a", "c"}, "assert (sorted(v)) == ['a', 'b']"),
        ([Point(1), Point(2)], [Point(1), Point(3)], "assert (v[1].x) == 2"),
        ({"k": Point(1)}, {"k": Point(2)}, "assert (v['k'].x) == 1"),
        ("x" * 200 + " left end", "x" * 200 + " right end", "assert 'left end' in (v)"),
        (Fraction(1, 2), Fraction(1, 3), "assert (v) == Fraction(1, 2)"),
    ],
)
def test_the_smallest_part_that_differs_is_asserted(gold, other, check):
    names = {"Fraction": Fraction}
    assert first_check(gold, other, names=names) == check
    exec(check, names | {"v": gold})
    with pytest.raises(AssertionError):
        exec(check, names | {"v": other})


def test_a_unittest_class_gets_its_own_assertions():
    assert first_check(1, 2, is_unittest=True) == "self.assertEqual(v, 1)"


def test_private_attributes_addresses_wording_and_rounding_are_not_asserted():
    class Plain:
        def __init__(self, hidden):
            self._hidden, self.mark = hidden, repr(object())

    assert first_check(Plain(1), Plain(2)) is None
    assert first_check(ValueError("too big"), ValueError("too large")) is None
    assert first_check(0.1 + 0.2, 0.3) is None
    assert first_check("1 passed in 0.01s", "1 passed in 0.02s") is None
    assert first_check("/opt/a/bin/python", "/opt/b/bin/python") is None


def test_a_part_that_varies_with_gold_is_not_asserted():
    gold, again, other = (Recording(number=0, parts=parts_of(n, {})) for n in (1, 2, 3))
    assert list(expectations(gold, again, other)) == []


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("'a'", "''", "test_parse_with_empty_string"),
        ("3", "0", "test_parse_with_zero"),
        ("Field(null=True)", "Field(null=True, unique=True)", "test_parse_with_unique"),
        ("load(text, cls=Own)", "load(text)", "test_parse_without_cls"),
        ("[1]", "[]", "test_parse_with_no_items_2"),
    ],
)
def test_a_new_test_is_named_for_its_input(old, new, name):
    test = function_of("def test_parse(): pass")
    varied = tuple(ast.parse(code, mode="eval").body for code in (old, new))
    probe = Probe("input", test, None, test, varied)
    assert name_for(probe, ast.Pass(), {"test_parse_with_no_items"}) == name


def test_the_prompts_code_gets_the_imports_that_it_lacks():
    changed = {"src/pkg/text.py": Source.of(b"def slug(text): ...\n")}

    def body(*statements):
        return list(map(ast.unparse, prompt_test(statements, {"known"}, changed, False).body))

    assert body("slug(known, len)") == ["from pkg.text import slug", "slug(known, len)"]
    assert body("from pkg import *", "sin(1)") == ["from pkg import sin", "sin(1)"]


def test_a_hidden_test_is_not_collected_and_can_still_be_looked_up():
    code = b"class Case(TestCase):\n    @skip('')\n    def test_old(self): ...\n"
    hidden = TestSource("t.py", Source.of(code)).extended([], alone=True)["t.py"].content
    names = vars(unittest).copy()
    exec(hidden, names)
    assert unittest.defaultTestLoader.getTestCaseNames(names["Case"]) == []
    assert unittest.expectedFailure(names["Case"].test_old)


BASE = "def test_a():\n    assert a()\n\n\ndef test_z():\n    assert z()\n"


def with_test(name, value):
    return BASE.replace("def test_z", f"def test_{name}():\n    assert {value}\n\n\ndef test_z")


def merged(earlier, later):
    def task(text):
        return SimpleNamespace(tests={"t.py": File(text.encode())})

    files = after_earlier_repairs(task(later).tests, task(BASE), task(earlier))
    return files["t.py"].content.decode()


def test_two_repairs_add_their_tests_to_one_file():
    tests = ast.parse(merged(with_test("b", "b()"), with_test("c", "c()"))).body
    checks = [(test.name, ast.unparse(test.body[0].test)) for test in tests]
    assert checks == [(f"test_{name}", f"{name}()") for name in "abcz"]


def test_a_helper_that_both_repairs_add_is_added_once():
    helper = "\n\ndef _load(): ...\n"
    assert merged(with_test("b", 1) + helper, with_test("c", 2) + helper).count("_load") == 1


def test_a_repair_cannot_hide_an_earlier_test_of_its_name():
    with pytest.raises(Unrepairable, match="clashes"):
        merged(with_test("b", "one()"), with_test("b", "other()"))
