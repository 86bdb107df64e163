"""What an audit finds without running anything, and the files around it."""

import ast
import json
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import pyarrow.parquet
import pytest

import swt_audit
from helpers import CALC, FIXED, as_row, calc_task, diff, make_task, write_lines
from swt_audit.auditing.check import all_checks
from swt_audit.auditing.differential.probes import instrumented_body
from swt_audit.auditing.drafts import DraftFinding, Repair
from swt_audit.auditing.findings import TaskAudit
from swt_audit.auditing.static.new_code import NewCode
from swt_audit.auditing.static.prompt import Prompt
from swt_audit.auditing.static.stated_outputs import outputs_agree
from swt_audit.workflows.audit.summary import summarise

PROMPT = "Large numbers come back from clamp as they went in, and should be held at the limit."
RAISES = CALC["calc.py"].replace("        return number", "        raise {}")


@pytest.fixture
def audit(cli):
    def found(*tasks, options=()):
        dataset = write_lines("tasks.jsonl", map(as_row, tasks))
        done = cli("audit", "--static", "--dataset", dataset, "--json", *options)
        assert done.code == 0, done.err
        rows = {row["instance_id"]: row for row in done.rows}
        return [[(f["kind"], f["rule"]) for f in rows[t.instance_id]["findings"]] for t in tasks]

    return found


def planted(folder, fix, test, prompt=PROMPT, files=None):
    tests = {"tests/test_calc.py": CALC["tests/test_calc.py"] + dedent(test)}
    task = make_task(folder, CALC | (files or {}), fix, tests, ["tests/test_calc.py::test_new"])
    return replace(task, problem_statement=prompt)


def test_a_new_name_is_strict_unless_the_prompt_or_the_tree_has_it(tmp_path, audit):
    def task(name, **fields):
        fix = {"calc.py": RAISES.format(f"TooBig  # {name}") + "class TooBig(Exception): ...\n"}
        return planted(tmp_path / name, fix, "def test_new():\n    calc.TooBig\n", **fields)

    told = task("told", prompt="Have clamp give up with a new TooBig.")
    usual = task("usual", files={"docs.txt": "Overflows are called TooBig.\n"})
    longer = task("longer", files={"docs.txt": "NotTooBig and TooBigger\n"})
    part = task("part", prompt="Have clamp give up as MuchTooBigForThis does.")
    strict = [("strict", "name")]
    assert audit(task("a"), told, usual, longer, part) == [strict, [], [], strict, strict]


def test_wording_is_strict_unless_the_prompt_quotes_it(tmp_path, audit):
    def task(name, **fields):
        fix = {"calc.py": RAISES.format(f'ValueError(f"{{number}} is far too large")  # {name}')}
        test = "def test_new():\n    raises(ValueError, match='is far too')\n"
        return planted(tmp_path / name, fix, test, **fields)

    told = task("told", prompt="It should say that the number 'is far\ntoo' big.")
    assert audit(task("a"), told) == [[("strict", "wording")], []]


def test_one_word_of_a_message_is_strict_too(tmp_path, audit):
    fix = {"calc.py": RAISES.format('ValueError("that is excessive")')}
    test = "def test_new():\n    raises(ValueError, match='excessive')\n"
    tasks = [planted(tmp_path / n, fix, test, f"{PROMPT} It is {n}.") for n in ("bad", "excessive")]
    assert audit(*tasks, options=["--checks", "strict"]) == [[("strict", "wording")], []]


def test_only_python_divides_with_two_slashes():
    def added(path):
        return NewCode.of(diff({path: "a\n"}, {path: "a // b\n"})).added(1)

    assert (added("a.py"), added("a.go")) == ({("/",), ("b",)}, set())


def test_leaked_code_stands_together():
    rest = "".join(f"line_{n} = f({n})\n" for n in range(20))
    before, after = (f"{one}\n{rest}{two}\n" for one, two in (("a", "b"), ("a.x(y)", "b + z[0]")))
    patch = diff({"a.py": before}, {"a.py": after})
    code, far = NewCode.of(patch), " and so on" * 20
    assert code.share_in(patch) == 1
    assert code.share_in(f"a.x(y){far} b + z[0]") > 0.8
    assert code.share_in(far.join([" a.x ", " x(y ", " b + z ", " [0] "])) < 0.5


def test_an_expected_text_is_suspected_until_many_solve_the_task(tmp_path, audit):
    test = "def test_new():\n    assert calc.clamp('an input of some length') == '{}'\n"

    def expecting(name, text, code="WORDS = 'at the {}'"):
        return planted(
            tmp_path / name, {"calc.py": f"{FIXED}{code}\n{name} = 1\n"}, test.format(text)
        )

    task = expecting("a", "ten, at the very most")
    others = [
        expecting("short", "ten"),
        expecting("echo", "input-of-some-length"),
        expecting("name", "ten_at_the_very_most"),
        expecting("computed", "ten, at the very most", code=""),
    ]
    assert audit(task, *others) == [[("strict", "exact-text")], [], [], [], []]

    def solved_by(count):
        systems = list("abcdefgh")[:count]
        rows = [{"instance_id": t.instance_id, "solved_by": systems} for t in (task, others[-1])]
        return ["--solved-by", write_lines("solved.jsonl", rows)]

    assert audit(task, others[-1], options=solved_by(8)) == [[], []]
    unsolved = [("strict", "exact-text"), ("underspecified", "unsolved")]
    assert audit(task, others[-1], options=solved_by(0)) == [unsolved, unsolved]


def test_tests_that_look_at_how_gold_does_it(tmp_path, audit):
    watching = """
        def test_new():
            with mock.patch("math.floor") as floor:
                calc.clamp(11)
            floor.assert_called_once()
        """
    failing = "def test_new():\n    raises(OverflowError, calc.clamp, 11)\n"
    flooring, raising = FIXED + "math.floor(1)\n", RAISES.format("OverflowError()")
    tasks = [
        planted(tmp_path / "a", {"calc.py": flooring}, watching),
        planted(tmp_path / "b", {"calc.py": flooring}, watching, f"{PROMPT} Use floor."),
        planted(tmp_path / "c", {"calc.py": raising}, failing),
        planted(tmp_path / "d", {"calc.py": raising}, failing, f"{PROMPT} No: OverflowError."),
    ]
    expected = [[("strict", "mock")], [], [("strict", "error-type")], []]
    assert audit(*tasks, options=["--checks", "strict"]) == expected


def test_a_number_that_only_gold_and_the_tests_have(tmp_path, audit):
    def task(name, number, prompt=PROMPT):
        fix = {"calc.py": f"{FIXED}WIDTH = {number}\n"}
        return planted(tmp_path / name, fix, f"def test_new():\n    pad() == {number}\n", prompt)

    tasks = [
        task("untold", 72),
        task("told", 72, f"{PROMPT} Wrap at 72."),
        task("octal", "0o644", f"{PROMPT} The mode is 0o644."),
        task("unit", 3600),
    ]
    found = audit(*tasks, options=["--checks", "underspecified"])
    assert found == [[("underspecified", "value")], [], [], []]


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("`clamp( 11 )` should return `9`.", "9"),
        ("```\nclamp(11)  # expected: 9\n```", "9"),
        ("`clamp(11)` returns `9`.", ""),
        ("`clamp(11)` should be `LIMIT`.", ""),
    ],
)
def test_a_wish_in_words(words, shown):
    assert [example.shown for example in Prompt(words).examples] == [shown]


def test_misleading_prompts(tmp_path, audit):
    def task(name, lead_in):
        prompt = f"{PROMPT} {lead_in}\n\n>>> calc.clamp(11)\n9\n"
        test = "def test_new():\n    assert calc.clamp(11) == 10\n"
        return planted(tmp_path / name, {"calc.py": f"{FIXED}{name} = 1\n"}, test, prompt)

    fix = {"calc.py": FIXED + "def upper_limit(): ...\n"}
    test = "def test_new():\n    calc.upper_limit()\n"
    near = planted(tmp_path / "near", fix, test, "Please add upper_lim() to the module.")
    assert audit(task("wish", "Expected:"), task("complaint", "Instead I get:"), near) == [
        [("misleading", "example")],
        [],
        [("strict", "name"), ("misleading", "near-miss")],
    ]


def test_leaks(tmp_path, audit):
    line = "        return min(number, LIMIT, key=magnitude)"
    fix = {"calc.py": CALC["calc.py"].replace("        return number", line)}

    def task(name, **fields):
        return planted(tmp_path / name, fix, "def test_new(): ...\n", **fields)

    said = f"Why not write `{line.strip()}` there?"
    tasks = [
        task("prompt", prompt=said),
        replace(task("hints"), hints_text=said),
        task("traceback", prompt=f'  File "other.py", line 3, in f\n{line}\nTypeError'),
        task("copy", files={"build/lib/calc.py": fix["calc.py"]}),
        task("old-copy", files={"build/lib/calc.py": CALC["calc.py"]}),
        task("bytecode", files={"__pycache__/calc.cpython-312.pyc": "\0clamp\0magnitude\0"}),
        task("old-bytecode", files={"__pycache__/calc.cpython-312.pyc": "\0clamp\0"}),
        task("other-bytecode", files={"__pycache__/calculus.cpython-312.pyc": "\0magnitude\0"}),
    ]
    copy = [("leak", "copy")]
    expected = [[("leak", "prompt")], [("leak", "hints")], [], copy, [], copy, [], []]
    assert audit(*tasks, options=["--checks", "leak"]) == expected


def test_duplicates_in_the_dataset_and_in_another(tmp_path, audit):
    task = replace(calc_task(tmp_path / "calc"), problem_statement=PROMPT)
    twin = replace(task, instance_id="twin", patch=task.patch.replace("@@ -3", "@@ -4"))
    assert twin.patch != task.patch
    assert audit(task, twin) == [[], [("duplicate", "same-task")]]
    alike = replace(
        task, instance_id="alike", fail_to_pass=("other",), problem_statement=PROMPT * 2
    )
    assert audit(task, alike) == [[], []]
    training = write_lines("training.jsonl", [as_row(twin)])
    assert audit(task, options=["--against", training]) == [[("duplicate", "same-task")]]


def test_a_task_in_another_language_is_read_too(tmp_path, audit):
    files = {"sum.go": "package sum\n", "sum_test.go": "package sum\n"}
    fix = {"sum.go": "package sum\nfunc AddUp() int { return 3 }\n"}
    tests = {"sum_test.go": "package sum\nfunc TestSum(t *T) { AddUp() }\n"}
    task = make_task(tmp_path / "go", files, fix, tests, ["TestSum"])
    assert audit(replace(task, problem_statement=PROMPT, test_command="go test")) == [
        [("strict", "name")]
    ]


def test_without_its_repository_a_task_still_gets_what_its_text_shows(tmp_path, cli):
    task = replace(calc_task(tmp_path / "calc"), repo=str(tmp_path / "gone"))
    rows = [
        as_row(replace(task, problem_statement="So `if number > LIMIT: return LIMIT` it is.")),
        {"a": 1},
    ]
    done = cli("audit", "--static", "--dataset", write_lines("tasks.jsonl", rows), "--json")
    bad, row = sorted(done.rows, key=lambda one: bool(one["findings"]))
    assert (done.code, bad["decision"], row["findings"][0]["kind"]) == (3, "unknown", "leak")
    assert any(g["kind"] == "strict" and "not a Git" in g["reason"] for g in row["not_checked"])


def test_a_check_that_breaks_off_has_not_verified_a_repair(tmp_path, monkeypatch):
    def check(context):
        if "Say so" in context.task.problem_statement:
            raise RuntimeError
        yield DraftFinding("name", "", repair=Repair(description="said", prompt="Say so"))

    monkeypatch.setitem(all_checks(), "strict", replace(all_checks()["strict"], run=check))
    finished = swt_audit.audit([calc_task(tmp_path / "calc")], static=True, checks="strict")
    assert [one.repair for one in finished.results[0].findings] == [None]
    assert (finished.folder / "repaired.jsonl").read_text() == ""


def test_gates_baselines_and_waivers(cli):
    def status(*options):
        return cli("audit", "--static", "--split", "sample", *options).code

    assert status("--out", "before", "-i", "sample__timesheet-2") == 0
    assert status("--fail-on", "any") == 1
    assert status("--fail-on", "witnessed") == 0
    assert status("--fail-on", "leak", "--baseline", "before") == 0
    assert status("--fail-on", "leak, strict", "--baseline", "before") == 1
    assert status("--baseline", "before", "--out", "before") == 2
    Path("waivers.toml").write_bytes(b'\xef\xbb\xbf[[waiver]]\r\nkind = "leak"\r\nreason = "Easy"')
    assert status("--fail-on", "leak", "--waivers", "waivers.toml", "--out", "waived") == 0
    assert '"waiver": "Easy"' in Path("waived/results.jsonl").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--checks", "week"], "--checks cannot be week"),
        (["--budget", "30"], "--budget takes a time"),
        (["--waivers", "waivers.toml"], "reason is missing"),
        (["--solved-by", "/dev/null"], "holds no rows"),
        (["--out", "."], "choose another folder"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(cli, options, message):
    Path("waivers.toml").write_text('[[waiver]]\nkind = "leak"\n')
    Path("kept.jsonl").write_text("mine")
    done = cli("audit", "--static", "--split", "sample", *options)
    assert (done.code, message in done.err) == (2, True), done.err
    assert Path("kept.jsonl").read_text() == "mine"


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".parquet"])
def test_tasks_are_exported_as_they_came(tmp_path, cli, suffix):
    fix = {"calc.py": FIXED + "def upper_limit(): ...\n"}
    task = planted(tmp_path / "calc", fix, "def test_new():\n    calc.upper_limit()\n")
    row = {name: cell for name, cell in as_row(task).items() if cell} | {"difficulty": 0.25}
    path = Path(f"tasks{suffix}")
    if suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), path)
    else:
        path.write_text(json.dumps([row] if suffix == ".json" else row))
    assert cli("audit", "--static", "--dataset", path, "--out", "out").code == 0
    path = Path(f"out/repaired{suffix}")
    if suffix == ".parquet":
        (mended,) = pyarrow.parquet.read_table(path).to_pylist()
    else:
        mended = json.loads(path.read_text().strip("[]\n"))
    assert mended.pop("problem_statement").startswith(row.pop("problem_statement") + "\n\nUse")
    assert mended == row
    again = cli("audit", "--static", "--dataset", path, "--out", "out")
    assert (again.code, path.exists()) == (2, True)


@pytest.mark.parametrize(
    ("seen", "shown", "is_alike"),
    [
        ("'caf\\xe9'", "'café'", True),
        ("2", "2\nThanks for it", True),
        ("2", "2  # not 3", True),
        ("{1: 2, 3: 4}", "{3: 4, 1: 2}", True),
        ("'1.67'", "1.67", True),
        ("0.30000000000000004", "0.3", True),
        ("'1.67'", "'1.6'", False),
        ("x + y", "x - y", False),
    ],
)
def test_which_outputs_contradict_a_prompt(seen, shown, is_alike):
    assert outputs_agree(seen, shown) is is_alike


def test_a_probe_keeps_what_surrounds_an_assertion():
    code = "def test(self):\n with self.subTest(), frozen(1), self.assertRaises(E):\n  f(2)"
    (step,) = instrumented_body(ast.parse(code).body[0])
    assert ast.unparse(step).split("\n")[1:] == [
        "    with frozen(1):",
        "        with probe_.step('`f(2)`') as seen_:",
        "            f(2)",
    ]


def test_the_bound_that_a_review_gives():
    def bound(kept, drawn):
        rows = [TaskAudit(instance_id=str(n), decision="keep") for n in range(kept)]
        return summarise(rows, None, drawn).review.bound

    assert bound(5_000, 30) == pytest.approx(1 - 0.05 ** (1 / 30), abs=1e-3)
    assert (bound(10, 5), bound(4, 30), bound(0, 30)) == (0.3, None, None)


def test_the_code_in_a_prompt():
    text = dedent("""\
        It should be:
        ```
        In [1]: for n in (1, 2):
           ...:     f(n)
        Out[1]: 3
        ```
        <!-- >>> hidden() -->
        Try `g(1)` and `g('<!-- a -->')`, not `g()` or `g`, and
        ```python
        x = 1  # one
        ```
        """)
    assert [(one.source, one.shown) for one in Prompt(text).examples] == [
        ("for n in (1, 2):\n    f(n)", "3"),
        ("x = 1", ""),
        ("g(1)", ""),
        ("g('<!-- a -->')", ""),
    ]


def test_a_gate_or_a_waiver_that_can_do_nothing_is_warned_of(cli):
    waiver = '[[waiver]]\ninstance_id = "sample__mdtoc2"\nkind = "leak"\nreason = "Easy"\n'
    Path("waivers.toml").write_text(waiver)
    options = ("--fail-on", "flaky,duplicate", "--waivers", "waivers.toml")
    said = cli("audit", "--static", "--split", "sample", *options).err
    assert "cannot trip on flaky:" in said and "such as sample__mdtoc2" in said


def test_a_splits_name_in_place_of_tasks_is_explained():
    with pytest.raises(swt_audit.InputError, match="give it as split="):
        swt_audit.audit("sample")
