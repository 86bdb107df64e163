"""Prompts, the fixes that they propose, and the issues that a change closes."""

import ast
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from fuzzing import cases, damaged, misshapen, some, tree_of
from helpers import CALC, FIXED, diff
from swt_audit import Task
from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.proposals import _candidates
from swt_audit.auditing.static.prompt import Prompt
from swt_audit.core.cache import Cache
from swt_audit.source.changes import File
from swt_audit.source.patches.apply import Patcher
from swt_audit.workflows.mine.history import Commit
from swt_audit.workflows.mine.statements.issues import Issues

pytestmark = pytest.mark.filterwarnings("ignore:invalid .*escape sequence")

CALLS = {"f(1)": "2", "g('é', k=[3])": "'x'", "a.b(-1.5 + c)": "[1, 2]", "h(f'{x}', 0)": "None"}
SHOWINGS = [
    ">>> {code}\n{shown}\n",
    "```pycon\n  >>> {code}\n  {shown}\n```",
    "In [1]: {code}\nOut[1]: {shown}\n",
    "I think `{code}` should return `{shown}`.",
    "```python\n{code}  # expected: {shown}\n```",
]
ASIDES = ["It is wrong.", "<!-- Show it, as in\n`no(1)` -->", "### Versions", "a < b"]


def prompt(rng):
    meant = {code: CALLS[code] for code in some(rng, CALLS, 1)}
    parts = (rng.choice(SHOWINGS).format(code=code, shown=shown) for code, shown in meant.items())
    text = "".join(f"{rng.choice(ASIDES)}\n{part}\n" for part in parts)
    return meant, text.replace("\n", rng.choice(["\n", "\r\n"]))


@cases(200)
def test_a_prompts_examples_read_back(rng):
    meant, text = prompt(rng)
    read = Prompt(text)
    assert {example.source: example.shown for example in read.examples} == meant, text
    assert all(map(read.quotes, meant)) and not read.quotes("Show it")


def parses(code):
    try:
        ast.parse(code)
    except (SyntaxError, ValueError):
        return False
    return True


@cases(1000)
def test_a_damaged_prompt_gives_only_examples_that_parse(rng):
    read = Prompt(damaged(rng, prompt(rng)[1]))
    assert [example.source for example in read.examples if not parses(example.source)] == []


@cases(200)
def test_damage_after_a_prompts_examples_loses_none_of_them(rng):
    meant, text = prompt(rng)
    read = Prompt(f"{text}\n\nAlso:\n{damaged(rng, 'It is Wrong.')}")
    assert {example.source for example in read.examples} >= set(meant), text


def proposal(rng):
    """The text, and the file that it means."""
    body = f"    return min(number, {rng.randrange(100)})\n"
    old = "    if number > LIMIT:\n        return number\n    return number\n"
    meant = CALC["calc.py"].replace(old, body)
    patch = diff(CALC, {"calc.py": meant}).replace(" a/", " ").replace(" b/", " ")
    code = rng.choice([patch, patch.replace("    ", "\t"), f"def clamp(number):\n{body}"])
    return f"{rng.choice(ASIDES)}\nI suggest this:\n```\n{code}```\n", meant


def proposed(text):
    tree = tree_of(CALC)
    fix = {"calc.py": File(FIXED.encode())}
    prepared = SimpleNamespace(tree=tree, fix=fix, patcher=Patcher(tree, Cache.open(None)))
    unused = dict.fromkeys(["instance_id", "repo", "base_commit", "patch", "test_patch"], "")
    task = Task(**unused, fail_to_pass=(), problem_statement=text)
    return [one["calc.py"].content for one in _candidates(CheckContext(task, lambda: prepared))]


@cases(60)
def test_a_proposed_fix_reads_back_unless_it_was_only_tried(rng):
    text, meant = proposal(rng)
    assert proposed(text) == [meant.encode()], text
    assert proposed(text.replace("I suggest", "I tried to fix")) == []


@cases(400)
def test_a_damaged_proposal_gives_python_or_nothing(rng):
    files = proposed(damaged(rng, proposal(rng)[0]))
    assert [file for file in files if not parses(file) or file == CALC["calc.py"].encode()] == []


CLOSINGS = ["Fixes #{}", "closes: o/r#{}", "Resolved https://github.com/o/r/issues/{}", "fix GH-{}"]
MENTIONS = ["See #7", "Fixes other/r#7", "prefixes #7", "<!-- fixes #7 -->"]


def post(text):
    when = "2020-01-01T00:00:00Z"
    return {"title": text, "body": "Body", "created_at": when, "merged_at": when}


def statement(rng, numbers, harm):
    words = [rng.choice(CLOSINGS).format(n) for n in numbers]
    pull = post(f"{rng.choice(MENTIONS)}\r\n{', '.join(words)}.")
    github = SimpleNamespace(
        name="o/r",
        items=lambda path: [harm(pull if path.endswith("pulls") else post("Hint"))],
        pages=lambda path: [harm(post(path))],
    )
    commit = Commit("abc", ("def",), datetime(2021, 1, 1, tzinfo=UTC), "Mend it")
    return Issues(github).of(commit, [])


@cases(200)
def test_a_statement_is_the_issues_that_the_change_closes(rng):
    numbers = some(rng, range(10, 2000), 1, 5)
    read = statement(rng, numbers, dict)
    assert read.issues == tuple(numbers)
    assert read.text == "\n\n".join(f"issues/{n}\nBody" for n in numbers)


@cases(600)
def test_damaged_answers_give_a_statement(rng):
    read = statement(rng, [1, 2], lambda one: misshapen(rng, one) if rng.random() < 0.3 else one)
    assert read.issues if read.source == "issue" else read.text == "Mend it"


@pytest.mark.parametrize("code", ["1" + " + 1" * 600, "0x" + "f" * 4000], ids=["sum", "number"])
def test_code_that_cannot_be_written_again_is_no_example_and_no_fix(code):
    text = f"I suggest:\n```\ndef clamp(number):\n    return {code}\n```\n`f({code})` or `g(1)`"
    assert [example.source for example in Prompt(text).examples] == ["g(1)"]
    assert proposed(text) == []


def test_a_comment_that_never_ends_is_kept():
    assert Prompt("a<!-- b -->c<!-- d <!-- e").text == "ac<!-- d <!-- e"
