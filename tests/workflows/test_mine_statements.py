"""Statements for changes that have no issue."""

from dataclasses import replace

import pytest

from helpers import CALC, FIXED, diff
from history import TESTS, History
from servers import serving
from swt_audit import Task
from swt_audit.workflows.mine.statements.checks import leaks
from swt_audit.workflows.mine.statements.messages import summary_of

NOISE = """
Fixes #12

- [x] I have read the guidelines

Summary by CodeRabbit

* Bug fixes: numbers are limited.
"""
TRAILERS = (
    "\n\n🤖 Generated with [Claude Code](https://example.invalid)\n\nCo-authored-by: A <a@b.c>"
)


@pytest.mark.parametrize(
    ("message", "summary"),
    [
        (f"fix(calc): limit large numbers (#7)\n{NOISE}", "Limit large numbers"),
        (f"Limit large numbers{TRAILERS}\nChange-Id: I12", "Limit large numbers"),
        ("Fixed #3 -- Limited large numbers.", "Limited large numbers."),
        ("Limit large numbers by returning early", "Limit large numbers"),
        ("Use min for large numbers", ""),
        (
            "Large numbers got through.\n\nNow `_bound` is applied. Add tests.",
            "Large numbers got through.",
        ),
        ("Limit numbers\n\n`clamp(11)` gave\n11", "Limit numbers\n\n`clamp(11)` gave 11."),
    ],
)
def test_a_summary_says_what_changes_and_not_how(message, summary):
    assert summary_of(message, {"_bound"}) == summary


def test_a_sentence_that_describes_the_fix_is_a_leak():
    before, after = "def f(a):\n    return a.lower()\n", "def f(a):\n    return a.casefold()\n"
    patch = diff({"m.py": before}, {"m.py": after})
    task = Task(
        instance_id="a", repo="", base_commit="", patch=patch, test_patch="", fail_to_pass=()
    )
    assert "says how to fix it" in leaks(task, "Use `casefold` for German names.")[0]
    assert leaks(task, "German names compare wrongly, unlike with `casefold`.") == []
    tested = replace(task, test_patch="+    assert casefold\n")
    assert leaks(tested, "Use `casefold` for German names.") == []


@pytest.mark.sandbox
def test_a_statement_shows_the_behaviour_but_not_the_graded_value(cli, tmp_path):
    history = History(tmp_path / "calc")
    test = "\n\ndef test_clamp():\n    # See https://example.invalid/a/pull/9\n"
    test += "    assert calc.clamp(4321) == 1234\n"
    fixed = FIXED.replace("return LIMIT", "return int(str(number)[::-1])")
    history.commit(f"Use int(str(number)[::-1]){TRAILERS}", {"calc.py": fixed}, {TESTS: test})
    (row,) = cli("mine", history.path, "--json").rows
    text = row["problem_statement"]
    assert "assert calc.clamp(4321) == ...\n" in text and "So should this one" in text
    assert not any(word in text for word in ("1234", "::-1", "Claude", "pull/9"))
    assert (row["statement_leaks"], row["statement_model"]) == ([], None)

    replies = {
        "Numbers above the limit should come back with their digits reversed.": "scripted",
        "For large numbers such as 4321, clamp should give 1234 and not the number.": None,
        "When the number is above the limit, please return int(str(number)[::-1]).": None,
    }
    for number, (reply, model) in enumerate(replies.items()):
        with serving(lambda request, reply=reply: reply) as server:
            (row,) = cli("mine", history.path, "--json", "--out", number, *server.options).rows
        assert (row["problem_statement"], row["statement_model"]) == (
            reply if model else text,
            model,
        )
        assert "::-1" not in server.requests[0].prompt


@pytest.mark.sandbox
def test_of_several_tests_one_is_withheld_and_new_names_are_given(cli, tmp_path):
    history = History(tmp_path / "calc")
    code = CALC["calc.py"] + "\n\ndef cube(number):\n    return number**3\n"
    tests = "".join(f"\n\ndef test_{n}():\n    assert calc.cube({n}) == {n**3}\n" for n in (5, 9))
    history.commit("Add cubes", {"calc.py": code}, {TESTS: tests})
    (row,) = cli("mine", history.path, "--json").rows
    text = row["problem_statement"]
    assert text.startswith("Add cubes\n") and "calc.cube(5) == 125" in text
    assert "729" not in text and "has no attribute 'cube'" in text


@pytest.mark.sandbox
def test_a_helper_is_shown_with_its_import(cli, tmp_path):
    history = History(tmp_path / "calc")
    tests = "\n\nfrom shapes import cube\n\n\ndef volume(side):\n    return cube(side)\n"
    tests += "\n\ndef test_volume():\n    assert volume(5) == 125\n"
    code = {"shapes.py": "def cube(number):\n    return number**3\n"}
    history.commit("Add cubes", code, {TESTS: tests})
    (row,) = cli("mine", history.path, "--json").rows
    assert "from shapes import cube\ndef volume(side):" in row["problem_statement"]


@pytest.mark.sandbox
def test_words_that_cannot_be_guessed_stay_and_the_cause_goes(cli, tmp_path):
    history = History(tmp_path / "calc")
    code = CALC["calc.py"].replace("def clamp(number):", "def clamp(number, unit=''):")
    code = code.replace("unit=''):", "unit=''):\n    if unit:\n        return f'<b>{unit} maximum'")
    test = "\n\ndef test_unit():\n    assert calc.clamp(1, 'metres') == '<b>metres maximum'\n"
    message = "Limits can have a unit\n\nThe old code had no branch for it."
    history.commit(message, {"calc.py": code}, {TESTS: test})
    (row,) = cli("mine", history.path, "--json").rows
    text = row["problem_statement"]
    assert "calc.clamp(1, 'metres') == '<b>... maximum'" in text
    assert text.startswith("Limits can have a unit\n") and "branch" not in text


@pytest.mark.sandbox
def test_the_other_example_is_no_graded_row_of_a_table(cli, tmp_path):
    history = History(tmp_path / "calc")
    test = "\n\nimport pytest\n@pytest.mark.parametrize('number, held', [(4321, 1234), (3, 3)])\n"
    test += "def test_clamp(number, held):\n    assert calc.clamp(number) == held\n"
    fixed = FIXED.replace("return LIMIT", "return int(str(number)[::-1])")
    history.commit("Large numbers are reversed", {"calc.py": fixed}, {TESTS: test})
    (row,) = cli("mine", history.path, "--json").rows
    assert "So should this one" in row["problem_statement"]
    assert "1234" not in row["problem_statement"]
