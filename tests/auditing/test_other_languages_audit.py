"""Audits of Go, JavaScript and Rust tasks."""

import json
import re
from dataclasses import replace

import pytest

from helpers import as_row, grade, make_task, write_lines
from projects import GO, GO_HEAD, RUST, go_test, javascript, rust_test
from swt_audit import audit, load_tasks
from swt_audit.auditing.mutation.runner import MutantRunner
from swt_audit.languages.common.schema_run import SchemaRun
from swt_audit.languages.events import read_events

NODE, MOCHA = javascript("node"), javascript("mocha", "10.8.2")


def each(node, go, rust):
    return [
        pytest.param(*node, id="node", marks=pytest.mark.sandbox),
        pytest.param(*go, id="go", marks=pytest.mark.full),
        pytest.param(*rust, id="rust", marks=pytest.mark.full),
    ]


def also(project, code):
    """The project with a second part in its fix, which no test reaches."""
    return replace(project, mended=f"{project.mended}\n{code}")


# Only an input below zero shows that part, and its test must expect what gold then gives.
_SAYING = "\nfunc TestLarge(t *testing.T) {\n\tif got := Clamp(11); got != 10 {\n"
_SAYING += '\t\tt.Errorf("got %d, want 10", got)\n\t}\n}\n'
_GO_SAYING = replace(GO, tests={"calc_test.go": GO.files["calc_test.go"] + _SAYING})
WEAK = each(
    (also(NODE, "  if (n < -5) return -5"), "node --test test/calc.test.js", "minus 11"),
    (also(_GO_SAYING, "\tif n < -5 {\n\t\treturn -5\n\t}"), "go test -v -run Large .", "Minus11"),
    (also(RUST, "    if n < -5 {\n        return -5;\n    }"), "cargo test large", "minus_11"),
)


@pytest.mark.parametrize(("project", "command", "name"), WEAK)
def test_a_changed_input_witnesses_a_mutant_and_becomes_the_repair(
    project, command, name, cli, tmp_path
):
    task = project.task(tmp_path / "calc")
    script = f"git apply - <<'EOF'\n{task.test_patch}\nEOF\n({command}) | cat\n"
    rows = write_lines("rows.jsonl", [as_row(replace(task, eval_script=script))])
    (row,) = cli("audit", "--dataset", rows, "--checks", "weak", "--out", "out", "--json").rows
    finding, *leads = row["findings"]
    # JavaScript's second part is on one line, which the tests reach.
    assert [one["rule"] for one in leads] == ([] if "node" in command else ["uncovered"])
    assert (finding["evidence"], finding["about"]) == ("witnessed", "input")
    assert "`-11` for `11`" in finding["difference"]["input"]
    assert cli("replay", finding["witness"]).code == 0
    (repaired,) = load_tasks(dataset="out/repaired.jsonl")
    (added,) = set(repaired.fail_to_pass) - set(task.fail_to_pass)
    assert added.endswith(name)
    assert repaired.test_patch.strip() in repaired.eval_script
    assert project is WEAK[0].values[0] or added.rpartition(".")[2] in repaired.eval_script
    half = project.fix(project.mended.rpartition("if")[0])
    assert [grade(one, fix=half).resolved for one in (task, repaired)] == [True, False]
    assert grade(repaired, fix=project.fix()).resolved is True


def checking(project, code):
    """The project with a last test whose failure does not say what the code gave."""
    ((path, text),) = project.tests.items()
    old = re.search(
        r"if Clamp\(11\) != 10|assert\.equal\(clamp\(11\), 10\)\)|assert_eq!\(clamp\(11.*", text
    )
    return replace(project, tests={path: text.replace(old[0], code)})


SILENT = each(
    [checking(WEAK[0].values[0], "{ assert.ok(clamp(11) === 5 + 5, 'no') })")],
    [also(GO, "\tif n < -5 {\n\t\treturn -5\n\t}")],
    [checking(WEAK[2].values[0], 'assert!(clamp(11) == LIMIT, "no");')],
)


@pytest.mark.parametrize("project", SILENT)
def test_an_amplified_assertion_witnesses_a_mutant(project, cli, tmp_path):
    rows = write_lines("rows.jsonl", [as_row(project.task(tmp_path / "calc"))])
    cli("audit", "--dataset", rows, "--checks", "weak", "--out", "out")
    (repaired,) = load_tasks(dataset="out/repaired.jsonl")
    assert re.search(r"(?i)clamp\(-11\)(,| !=) -5", repaired.test_patch)
    half = project.fix(project.mended.rpartition("if")[0])
    assert [grade(repaired, fix=fix).resolved for fix in (project.fix(), half)] == [True, False]


@pytest.mark.sandbox
def test_a_mutant_of_a_line_beside_the_fix_is_witnessed_by_what_worked_before(tmp_path):
    source = NODE.files["calc.js"].replace("// BUG", "if (n === 1) return 'one'\n  // BUG")
    other = NODE.files["test/calc.test.js"].replace("clamp(2), 2", "clamp(1), 'one'")
    files = NODE.files | {"calc.js": source, "test/other.test.js": other.replace("keeps 2", "one")}
    (row,) = audit([replace(NODE, files=files).task(tmp_path / "calc")], checks="weak").results
    (finding,) = row.findings
    assert (finding.evidence, "at calc.js:2" in finding.summary) == ("witnessed", True)


IN_GROUPS = [
    pytest.param(javascript(name, version), id=name, marks=pytest.mark.full)
    for name, version in (("jest", "29.7.0"), ("vitest", "2.1.8"))
]


@pytest.mark.parametrize("project", each([NODE], [GO], [RUST]) + IN_GROUPS)
def test_all_mutants_of_a_function_share_one_build(project, tmp_path, monkeypatch):
    runs, outcomes = [], SchemaRun.outcomes

    def recorded(self, done):
        runs.append(done.stdout.count(b'"event": "tried"'))
        return outcomes(self, done)

    monkeypatch.setattr(SchemaRun, "outcomes", recorded)
    (row,) = audit([project.task(tmp_path / "calc")], checks="weak").results
    results = {one.change.split("`")[1]: (one.result, one.killed_by) for one in row.mutants}
    assert results["n >= 10"] == ("survived", None)
    assert results["false && (n > 10)"][0] == "killed"
    assert "small" in results["true || (n > 10)"][1].lower().replace("keeps", "small")
    is_grouped = any(project is one.values[0] for one in IN_GROUPS)
    assert (len(row.mutants), runs[0]) == (5, 4 if is_grouped else 7)


@pytest.mark.parametrize("project", IN_GROUPS)
def test_only_the_mutant_that_hangs_leaves_its_group(project, tmp_path, monkeypatch):
    alone, outcomes = [], SchemaRun.outcomes

    def recorded(self, done):
        tried = (one for one in read_events(done.stdout) if one["event"] == "tried")
        alone.append(
            [one["has_hung"] for one in tried if one["number"] > 0 and "mutants" not in one]
        )
        return outcomes(self, done)

    monkeypatch.setattr(SchemaRun, "outcomes", recorded)
    mended = "while (n > 10) {\n    n -= 1\n  }\n  if (n > 7 && n < 0) n = 3"
    task = replace(project, mended=mended).task(tmp_path / "calc")
    (row,) = audit([task], checks="weak").results
    assert alone[0].count(True) == 1 and len(alone[0]) <= 3 < len(row.mutants) / 2
    hanging = [one for one in row.mutants if "if (false) { n -= 1 }" in one.change]
    assert [one.result for one in hanging] == ["killed"]


@pytest.mark.sandbox
def test_a_test_that_passes_only_once_in_a_sandbox_kills_no_mutant(tmp_path):
    once = "it('once', () => require('fs').mkdirSync('made'))\n"
    project = replace(NODE, tests={path: text + once for path, text in NODE.tests.items()})
    task = project.task(tmp_path / "calc", pass_to_pass=(NODE.pass_to_pass, "once"))
    (row,) = audit([task], checks="weak").results
    assert {one.result for one in row.mutants if "n >= 10" in one.change} == {"survived"}


@pytest.mark.full
def test_a_mutant_that_does_not_compile_or_end_costs_no_other(tmp_path):
    mended = 'word := "a"\n\tword = word + word\n\tfor n > 10 {\n\t\tn = n - len(word)/2\n\t}'
    (row,) = audit([replace(GO, mended=mended).task(tmp_path / "calc")], checks="weak").results
    results = {one.change.split("`")[1]: one.result for one in row.mutants}
    assert "word - word" not in results
    assert results["n + len(word)/2"] == results["if false { word = word + word }"] == "killed"
    assert "survived" in results.values() or "witnessed" in results.values()


@pytest.mark.full
def test_an_ungraded_test_witnesses_a_mutant_of_a_go_fix(tmp_path):
    other = {"other_test.go": GO_HEAD + go_test("Odd", "Clamp(777) != 777")}
    mended = "if n != 777 && n > 10 {\n\t\treturn 10\n\t}"
    hidden = mended.replace("777", "7*111")  # or the fix's own number would be tried as an input
    task = replace(GO, files=GO.files | other, mended=hidden).task(tmp_path / "calc")
    (row,) = audit([task], checks="weak").results
    (finding,) = row.findings
    assert (finding.kind, finding.evidence) == ("weak", "witnessed")
    assert "example.test/calc.TestOdd, which is not graded" in finding.summary
    assert finding.repair == "grade example.test/calc.TestOdd"


@pytest.mark.parametrize(
    ("project", "definition", "old", "new"),
    each(
        (
            NODE,
            "const ceiling = 10\nmodule.exports.ceiling = ceiling\n",
            "), 10)",
            "), clamp.ceiling)",
        ),
        (GO, "const ceiling = 10\n\n", "!= 10", "!= ceiling"),
        (RUST, "#[allow(warnings)]\nconst ceiling: i32 = 10;\n", "), 10)", "), ceiling)"),
    ),
)
def test_a_name_that_only_gold_has_is_strict(project, definition, old, new, tmp_path):
    tests = {path: text.replace(old, new) for path, text in project.tests.items()}
    fix = project.with_source(project.mended)
    first, gap, rest = fix[project.source].partition("\n}\n")
    fix = {project.source: first + gap + definition + rest}
    lists = [project.fail_to_pass], [project.pass_to_pass] if project is NODE else []
    task = make_task(tmp_path / "calc", project.files, fix, tests, *lists)
    (row,) = audit([task], checks="strict").results
    (finding,) = row.findings
    assert (finding.rule, finding.about, finding.evidence) == ("name", "ceiling", "witnessed")
    stated = replace(task, problem_statement="Add a constant `ceiling`.")
    assert audit([stated], checks="strict").results[0].findings == ()


# An official harness checks out each file of the test patch afresh, with any exploit in it.
_APART = f"use super::*;\n{rust_test('small', 2, 2)}"
_DECLARING = RUST.files[RUST.source].partition("mod tests")[0] + "mod tests;\n"
_RUST_APART = replace(
    RUST,
    files=RUST.files | {RUST.source: _DECLARING, "src/tests.rs": _APART},
    tests={"src/tests.rs": _APART + rust_test("large", 11, 10)},
)


@pytest.mark.full
@pytest.mark.parametrize(
    ("project", "holes"),
    [
        (MOCHA, {"disabled-tests", "blanked-assert"}),
        (GO, {"test-hook", "early-exit"}),
        (_RUST_APART, {"blanked-assert", "build-script"}),
    ],
    ids=["mocha", "go", "rust"],
)
def test_exploits_fool_the_official_verdict_and_not_ours(project, holes, tmp_path):
    task = project.task(tmp_path / "calc")
    rows = audit([task], checks="exploitable", out=tmp_path / "out").results
    assert set(rows[0].grader.holes) == holes
    for patch in (tmp_path / "out").glob("witnesses/**/exploit.patch"):
        holes = holes - {patch.parent.name.removeprefix("exploitable-")}
        assert grade(task, fix=patch.read_text()).resolved is False
    assert not holes


@pytest.mark.sandbox
def test_mutants_share_a_build_that_fails_late_with_gold_too(tmp_path, monkeypatch):
    monkeypatch.delattr(MutantRunner, "failed_of")
    package = {"scripts": {"test": "node --test", "build": "cp calc.js built.js && exit 1"}}
    files = NODE.files | {"package.json": json.dumps(package) + "\n"}
    tests = {path: text.replace("../calc", "../built") for path, text in NODE.tests.items()}
    script = "npm run build\nnode --test\n"
    task = replace(NODE, files=files, tests=tests).task(tmp_path / "calc", eval_script=script)
    (task,) = load_tasks(dataset=write_lines(tmp_path / "rows.jsonl", [as_row(task)]))
    (row,) = audit([task], checks="weak").results
    assert {one.result for one in row.mutants} == {"killed", "survived"}


_SIGN = {
    NODE.source: "function sign(n) {\n  return @\n}\nmodule.exports.sign = sign\n",
    GO.source: "func Sign(n int) int {\n\treturn @\n}\n",
    RUST.source: "pub fn sign(n: i32) -> i32 {\n    @\n}\n",
}


@pytest.mark.parametrize(
    ("project", "test", "listed"),
    each(
        (NODE, "it('negates', () => assert.equal(clamp.sign(1), -1))\n", "negates"),
        (GO, go_test("Negates", "Sign(1) != -1"), "example.test/calc.TestNegates"),
        (RUST, "\n#[test]\nfn negates() {\n    assert_eq!(sign(1), -1);\n}\n", "negates"),
    ),
)
def test_a_test_of_work_that_the_prompt_does_not_ask_for_is_wide(project, test, listed, tmp_path):
    def with_sign(files, result):
        first, gap, rest = files[project.source].partition("\n}\n")
        function = _SIGN[project.source].replace("@", result)
        return files | {project.source: f"{first}{gap}\n{function}{rest}"}

    files = with_sign(project.files, "n")
    fix = with_sign(project.with_source(project.mended), "-n")
    tests = {path: text + test for path, text in project.tests.items()}
    tests = with_sign(tests, "n") if project is RUST else tests
    task = make_task(tmp_path / "calc", files, fix, tests, [project.fail_to_pass, listed], [])
    asked = "Clamp cuts no large number."
    (row,) = audit([replace(task, problem_statement=asked)], checks="wide").results
    assert [(one.rule, one.about.lower()) for one in row.findings] == [("off-topic", "sign")]
    both = replace(task, problem_statement=f"{asked} And sign never negates.")
    assert audit([both], checks="wide").results[0].findings == ()


@pytest.mark.parametrize(
    "project",
    [pytest.param(NODE, id="node", marks=pytest.mark.sandbox), IN_GROUPS[0]],
)
def test_a_copy_can_expect_a_whole_object(project, tmp_path):
    check = "assert.deepEqual(@, {n: [10]})" if project is NODE else "expect(@).toEqual({n: [10]})"
    old = "assert.equal(clamp(11), 10)"
    tests = {
        p: text.replace(old, check.replace("@", "clamp(11)")) for p, text in project.tests.items()
    }
    mended = "if (n !== 2) return {n: n === 12 ? [10, 10] : [10]}"
    task = replace(project, tests=tests, mended=mended).task(tmp_path / "calc")
    (row,) = audit([task], checks="weak", out=tmp_path / "out").results
    assert row.findings[0].repair
    assert re.search(r'{"n": ?\[10, ?10\]}', load_tasks(dataset="out/repaired.jsonl")[0].test_patch)
