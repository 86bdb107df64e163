"""Mutants in forks, against the verdict of an ordinary run."""

import sys
from dataclasses import replace
from textwrap import dedent

import pytest

from helpers import ROOT, SYMPY_SCRIPT, make_task
from swt_audit import Settings
from swt_audit.auditing.mutation.runner import MutantRunner
from swt_audit.engine.environments.prove import prove
from swt_audit.engine.executor import Executor
from swt_audit.engine.fork_server import NO_MUTANT, MutantBatch, WorkLimits, fails_a_test
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.engine.session import Session
from swt_audit.source.changes import File

sys.path.insert(0, str(ROOT))

from harness.code_changes import CannotSwap, CodeChange  # noqa: E402

GOLD = """\
import functools

LIMIT = 10
seen = []

def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)
    return wrapper

def twice(number):
    return 2 * number

FOUR = twice(2)

@logged
def clamp(number, limit=LIMIT):
    return min(number, limit)

class Box:
    def size(self):
        return 3

def remember(word):
    seen.append(word)

def recall():
    return seen[-1]

def unused():
    return 1

def late():
    import lazily
    return lazily.VALUE

def elsewhere():
    return 5
"""
BODIES = {
    "a_remember": "calc.remember('a')",
    "b_recall": "assert calc.recall() == 'a'",
    "box": "assert calc.Box().size() == 3",
    "clamp": "assert clamp(11) == 10",
    "elsewhere": "subprocess.check_call([sys.executable, '-c', CHECK])",
    "four": "assert calc.FOUR == 4",
    "late": "assert calc.late() == 1",
    "not_listed": "assert calc.unused() == 1",
}
HEAD = """\
import subprocess, sys, unittest
import calc
from calc import clamp
CHECK = 'import calc; assert calc.elsewhere() == 5'
"""
FUNCTIONS = HEAD + "".join(f"def test_{name}(): {body}\n" for name, body in BODIES.items())
METHODS = HEAD + "class T(unittest.TestCase):\n"
METHODS += "".join(f"    def test_{name}(self): {body}\n" for name, body in BODIES.items())
SYMPY = {"bin/test": SYMPY_SCRIPT, "requirements.txt": "sympy==1.12\n"}
RUNNERS = {
    "pytest": ("tests/test_calc.py", FUNCTIONS, "tests/test_calc.py::test_{}", {}),
    "unittest": ("tests/test_calc.py", METHODS, "test_{} (tests.test_calc.T)", {}),
    "sympy": ("sympy/tests/test_calc.py", FUNCTIONS, "test_{}", SYMPY),
}
# An edit, the test that it fails, and whether a fork can show that.
CASES = [
    (("min(number", "max(number"), "clamp", True),
    (("return min(", "\n\n    return -min("), "clamp", True),
    (("return function(", "return -function("), "clamp", True),
    (("return function(*arguments)", "return 0"), "clamp", False),  # its closure changes
    (("return 3", "return 4"), "box", True),
    (("return 3", "return 3.0"), None, False),
    (("return 3", "import os; os._exit(0)"), "box", True),
    (("return 5", "return 6"), "elsewhere", True),
    (("return 5", "return 4 + 1"), None, False),
    (("2 * number", "3 * number"), "four", False),
    (("LIMIT = 10", "LIMIT = 9"), "clamp", False),
    (("limit=LIMIT", "limit=9"), "clamp", False),
    (("seen[-1]", "seen[0]"), None, False),  # its test fails alone, whatever the code
    (("seen.append(word)", "pass"), "b_recall", False),  # its test does not reach the change
    (("return 1\n", "return 2\n"), None, False),
]


def variants_of(folder, runner, when="2025-01-15", backend="local"):
    path, tests, spelling, more = RUNNERS[runner]
    files = {"calc.py": GOLD.replace("min(number, limit)", "number"), "lazily.py": "VALUE = 1\n"}
    files |= {"tests/__init__.py": "", **more}
    listed = [spelling.format(name) for name in BODIES if name not in ("clamp", "not_listed")]
    failing, when = [spelling.format("clamp")], f"{when}T12:00:00Z"
    task = make_task(folder, files, {"calc.py": GOLD}, {path: tests}, failing, listed, when)
    session = Session(Settings(backend=backend))
    gold, proof = prove(PreparedTask(session.backends.site(task, is_locked=False), session), None)
    assert proof == "gold"
    return MutantRunner(gold)


def edited(old, new):
    assert GOLD.count(old) == 1
    return {"calc.py": File(GOLD.replace(old, new).encode())}


@pytest.mark.full
@pytest.mark.parametrize(
    ("runner", "when"),
    [
        ("pytest", "2018-02-01"),
        ("pytest", "2025-01-15"),
        ("unittest", "2025-01-15"),
        ("sympy", "2025-01-15"),
    ],
)
def test_each_variant_gets_the_verdict_of_a_full_run(tmp_path, runner, when):
    variants = [edited(*edit) for edit, _, _ in CASES] + [{"lazily.py": File(b"VALUE = 2\n")}]
    expected = [*(case[1:] for case in CASES), ("late", True)]
    mutants = variants_of(tmp_path / "calc", runner, when)
    answers = mutants.in_forks(variants)
    for variant, answer, (killer, is_forked) in zip(variants, answers, expected, strict=True):
        failed = getattr(answer, "tests", ())
        assert bool(failed) is is_forked, answer
        if is_forked:
            assert f"test_{killer}" in failed[0].id
        else:
            assert mutants.survives(variant) is (killer is None)


@pytest.mark.sandbox
def test_a_hang_costs_one_fork_and_verdicts_are_stored(tmp_path, backend, monkeypatch):
    variants = variants_of(tmp_path / "calc", "pytest", backend=backend)
    batch = [
        edited("return 3", "while True: pass"),
        edited("min(", "max("),
        edited("def unused", "def"),
    ]
    hang, wrong, broken = answers = variants.in_forks(batch)
    assert [(report.id, report.message) for report in hang.tests + wrong.tests] == [
        ("tests/test_calc.py::test_box", "timeout"),
        ("tests/test_calc.py::test_clamp", ""),
    ]
    assert "invalid syntax" in broken.reason
    monkeypatch.delattr(Executor, "run_command")
    assert variants.in_forks(batch) == answers


@pytest.mark.sandbox
def test_the_server_stops_at_the_failure_that_was_asked_for(tmp_path, monkeypatch):
    variants = variants_of(tmp_path / "calc", "pytest")
    edits = [("return 1\n", "return 2\n"), ("min(", "max("), ("return 3", "pass")]
    changes = [edited(*edit) for edit in edits]
    batch = MutantBatch(variants._trial({}), variants._graded(), most_tests=5)
    first = variants.against(batch, changes, most_failures=1)
    assert [len(answer.tests) for answer in first] == [0, 1]
    assert [len(answer.tests) for answer in variants.against(batch, changes, 2)] == [0, 1, 1]
    monkeypatch.delattr(Executor, "run_command")
    assert variants.against(batch, changes, most_failures=1) == first


@pytest.mark.sandbox
def test_a_variant_that_ends_the_server_costs_no_other(tmp_path):
    variants = variants_of(tmp_path / "calc", "pytest")
    fatal = edited("return 3", "import os; os.kill(os.getppid(), 9); os._exit(0)")
    first, second, third = variants.in_forks(
        [edited("min(", "max("), fatal, edited("return 3", "pass")]
    )
    assert second.reason == "it ended the fork server"
    assert (len(first.tests), len(third.tests)) == (1, 1)


@pytest.mark.sandbox
def test_what_one_fork_leaves_in_the_tree_kills_no_other_variant(tmp_path):
    litter = edited("return 3", "open('lazily.py', 'w').write('VALUE = 22'); return 3")
    harmless = edited("lazily.VALUE", "+lazily.VALUE")
    assert not fails_a_test(
        variants_of(tmp_path / "calc", "pytest").in_forks([litter, harmless])[1]
    )


@pytest.mark.sandbox
def test_only_python_source_is_swapped(tmp_path):
    others = [
        {"new.py": File(b"")},
        {"lazily.py": None},
        {"lazily.py": replace(File(b"calc.py"), kind="link")},
        {"tests/test_calc.py": File(b"")},
    ]
    answers = variants_of(tmp_path / "calc", "pytest").in_forks(others)
    assert [answer.reason for answer in answers] == [
        *["it adds or removes a file"] * 3,
        "it changes data or tests",
    ]


def change(old, new):
    return CodeChange(*(compile(dedent(text), "m.py", "exec") for text in (old, new)))


@pytest.mark.parametrize(
    "new",
    ["def f(a, b): return a", "def f(*a): return a", "def f(a): yield a", "def f(a): 'Doc'"],
)
def test_what_a_decorator_can_see_is_not_swapped(new):
    with pytest.raises(CannotSwap):
        change("def f(a): return a", new)


def test_the_first_text_in_a_comprehension_is_no_docstring():
    assert change(*(f"def f(a): return list({text!r} + b for b in a)" for text in "xy")).lines


def test_only_changed_functions_are_watched():
    found = change(GOLD, GOLD.replace("return 3", "size = 3\n        return size"))
    assert found.lines == {GOLD.split("\n").index("        return 3") + 1}
    assert change(GOLD, f"# A comment.\n{GOLD}").lines == set()
    assert change(GOLD, GOLD.replace("@logged\n", "")).lines == {0}


COSTLY = """\
import calc
def spend(calls):
    for _ in range(calls):
        abs(1)
def test_a_endless():
    while calc.Box().size():
        pass
def test_b_dear():
    spend(300_000)
    assert calc.Box().size() == 3
def test_c_exempt():
    spend(300_000)
"""
COSTLY += "".join(f"def test_d{n}(): spend(40_000); calc.Box().size()\n" for n in range(20))
COSTLY += "def test_z_size(): assert calc.Box().size() == 3\n"


@pytest.mark.sandbox
def test_limits_on_work_leave_out_slow_tests_and_keep_the_likeliest(tmp_path):
    variants = variants_of(tmp_path / "calc", "pytest")
    path, plain = "tests/test_costly.py", variants._trial({})
    trial = replace(plain, changes={**plain.changes, path: File(COSTLY.encode())}, files=[path])
    limits = WorkLimits(
        survey=5 * 2**17,
        test=2**18,
        mutant=10**5,
        words=["size"],
        exempt=[f"{path}::test_c_exempt"],
    )
    changes = [NO_MUTANT, edited("return 3", "return 4"), edited("return 3", "return int('3')")]
    batch = MutantBatch(trial, None, most_tests=50, work=limits)
    surveyed, wrong, harmless = variants.against(batch, changes)

    def names(tests):
        return [test.removeprefix(f"{path}::test_") for test in tests]

    # The two that are too dear take 2**18 each from the budget, and each of the others 2**15.
    assert names(surveyed.notes) == ["c_exempt", "z_size", "d0", "d1", "d2", "d3"]
    assert names(report.id for report in wrong.tests) == ["z_size"]
    assert names(harmless.notes) == ["z_size", "d0", "d1", "d2"]
