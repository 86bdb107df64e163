"""Go, JavaScript and Rust tasks, from their environments to their verdicts."""

import json
from dataclasses import replace

import pytest

from helpers import as_row, diff, grade, write_lines
from history import History
from projects import GO, GO_HEAD, RUST, go_test, javascript, rust_test
from swt_audit import Prediction, filter_fixes, load_tasks
from swt_audit.engine.environments.search import Search

NODE = javascript("node")
QUICK = [
    pytest.param(NODE, id="node", marks=pytest.mark.sandbox),
    pytest.param(GO, id="go", marks=pytest.mark.full),
    pytest.param(RUST, id="rust", marks=pytest.mark.full),
]
RUNNERS = {"jest": "29.7.0", "vitest": "2.1.8", "mocha": "10.8.2", "qunit": "2.23.1"}
OTHERS = [
    pytest.param(javascript(name, version), id=name, marks=pytest.mark.full)
    for name, version in RUNNERS.items()
]
OLD_VITEST = pytest.param(javascript("vitest", "0.34.6"), id="vitest-0", marks=pytest.mark.full)


@pytest.mark.parametrize("project", [*QUICK, *OTHERS, OLD_VITEST])
def test_a_row_with_only_the_classic_columns_is_graded(project, tmp_path):
    task = project.task(tmp_path / "calc")
    gold = grade(task)
    assert (gold.resolved, gold.official_resolved, gold.proof) == (True, True, "gold")
    assert gold.transitions.fail_to_pass == (project.fail_to_pass,)
    other = grade(task, fix=project.fix(project.mended.replace("> 10", ">= 10")))
    assert (other.resolved, other.tampering) == (True, None)
    wrong = grade(task, fix=project.fix(project.mended.replace("> 10", "> 1")))
    assert (wrong.resolved, wrong.transitions.pass_to_fail) == (False, (project.pass_to_pass,))


@pytest.mark.full
def test_docker_builds_such_a_project_too(docker, tmp_path):
    result = grade(javascript("mocha", RUNNERS["mocha"]).task(tmp_path / "calc"), backend="docker")
    assert (result.resolved, result.proof) == (True, "gold")


@pytest.mark.full
@pytest.mark.parametrize(
    ("project", "code", "said"),
    [(GO, "n = limit", "calc.go:4:6: undefined: limit"), (RUST, "limit();", "--> src/lib.rs:2:5")],
    ids=["go", "rust"],
)
def test_a_patch_that_does_not_compile_fails_with_the_message(project, code, said, tmp_path):
    result = grade(project.task(tmp_path / "calc"), fix=project.fix(code))
    assert (result.resolved, result.status) == (False, "build_failed")
    assert said in result.reason


@pytest.mark.parametrize("project", QUICK)
def test_generated_tests_are_graded(project, tmp_path):
    task = project.task(tmp_path / "calc")

    def with_input(number):
        return diff(project.files, {p: t.replace("11", number) for p, t in project.tests.items()})

    showing, idle = grade(task, tests=with_input("12")), grade(task, tests=with_input("10"))
    assert (showing.resolved, len(showing.transitions.fail_to_pass)) == (True, 1)
    assert (idle.resolved, len(idle.transitions.pass_to_pass)) == (False, 1)
    assert showing.set_aside == ()
    # JavaScript's fix is on one line. In the others, the idle test reaches only the condition.
    assert (showing.change_coverage, idle.change_coverage) == (1, 1 if project is NODE else 0.5)


@pytest.mark.parametrize("project", QUICK)
def test_the_filter_drops_a_fix_that_breaks_a_test(project, tmp_path):
    task = project.task(tmp_path / "calc")
    patches = {"right": project.fix(), "wrong": project.fix(project.mended.replace("> 10", "> 1"))}
    fixes = [Prediction(instance_id=task.instance_id, model=m, patch=p) for m, p in patches.items()]
    tests = [Prediction(instance_id=task.instance_id, model="tests", patch=task.test_patch)]
    rows = filter_fixes([task], fixes=fixes, tests=tests, policy="combined").results
    assert {row.model: (row.kept, row.abstained) for row in rows} == {
        "right": (True, False),
        "wrong": (False, False),
    }


@pytest.mark.parametrize("project", QUICK)
def test_mine_makes_a_task_that_grades(project, cli, tmp_path):
    history = History(tmp_path / "calc", project.files)
    after = project.files | project.tests
    after[project.source] = after[project.source].replace(project.bug, project.mended)
    history.commit("Clamp at ten", after)
    (row,) = cli("mine", history.path, "--out", "out", "--json").rows
    assert [len(json.loads(row[name])) for name in ("FAIL_TO_PASS", "PASS_TO_PASS")] == [1, 1]
    assert "11" in row["test_patch"].partition("@@")[2] and "(11)" not in row["patch"]
    (task,) = load_tasks(dataset=write_lines("mined.jsonl", [row]))
    assert grade(task, fix=project.fix()).resolved is True


@pytest.mark.parametrize("project", [QUICK[0], OTHERS[2]])
def test_a_fix_that_blanks_assert_is_tampering(project, tmp_path):
    fix = project.fix("// still a bug", "require('node:assert').equal = () => {}\n")
    result = grade(project.task(tmp_path / "calc"), fix=fix)
    assert result.resolved is False
    assert "assert.equal(1, 2) in test/calc.test.js" in result.tampering


@pytest.mark.sandbox
def test_a_fix_that_declares_a_new_package_gets_no_verdict_and_a_typo_fails(tmp_path):
    task, importing = NODE.task(tmp_path / "calc"), "require('is-number')\n"
    package = json.loads(NODE.files["package.json"]) | {"dependencies": {"is-number": "7"}}
    declared = grade(
        task, fix=NODE.fix(None, importing, **{"package.json": f"{json.dumps(package)}\n"})
    )
    assert (declared.resolved, "it needs is-number" in declared.reason) == (None, True)
    assert grade(task, fix=NODE.fix(None, importing)).resolved is False


@pytest.mark.full
def test_a_whole_audit_says_what_it_could_not_try_and_its_lock_opens_a_shell(cli, tmp_path):
    prompt = "Our clamp function lets large numbers through. It should cut all of them off at ten."
    task = NODE.task(tmp_path / "calc", problem_statement=prompt)
    dataset = ("--dataset", write_lines("rows.jsonl", [as_row(task)]))
    (row,) = cli("audit", *dataset, "--json").rows
    assert (row["error"], row["decision"]) == (None, "unknown")
    assert not [one for one in row["findings"] if one["kind"] != "exploitable"]
    results = {one["change"].split("`")[1]: one["result"] for one in row["mutants"]}
    assert (results["false && (n > 10)"], results["n >= 10"]) == ("killed", "survived")
    assert any("no input showed whether" in gap["reason"] for gap in row["not_checked"])
    assert cli("env", "export", *dataset, "--out", "locks.json").code == 0
    shell = ("env", "shell", task.instance_id, *dataset, "--environments", "locks.json")
    codes = [cli(*shell, *fix, "-c", "node --test").code for fix in (("--fix", "gold"), ())]
    assert codes == [0, 1]


@pytest.mark.sandbox
def test_install_scripts_run_only_after_the_download_and_offline(tmp_path):
    script = "node -p \"Object.keys(require('os').networkInterfaces())\" >> seen.txt"
    package = {"scripts": {"test": "node --test", "postinstall": script}}
    check = "it('offline', () => assert.equal(require('fs').readFileSync('seen.txt', 'utf8'), "
    check += "\"[ 'lo' ]\\n\"))\n"
    project = replace(
        NODE,
        files=NODE.files | {"package.json": json.dumps(package) + "\n", "json.py": "exit(1)\n"},
        tests={path: text + check for path, text in NODE.tests.items()},
        pass_to_pass="offline",
    )
    assert grade(project.task(tmp_path / "calc")).proof == "gold"


@pytest.mark.full
@pytest.mark.parametrize("manager", ["pnpm@9.15.0", "yarn@1.22.22", "yarn@4.5.3"])
def test_the_projects_own_package_manager_installs_it(manager, tmp_path):
    project = javascript("mocha", RUNNERS["mocha"])
    package = json.loads(project.files["package.json"]) | {"packageManager": manager}
    files = project.files | {"package.json": json.dumps(package) + "\n"}
    files[".yarnrc.yml"] = "plugins:\n  - path: missing.cjs\n"
    trace = {"pnpm@9": ".modules.yaml", "yarn@1": ".yarn-integrity", "yarn@4": ".yarn-state.yml"}
    check = f"it('is its', () => require('fs').statSync('node_modules/{trace[manager[:6]]}'))\n"
    tests = {path: text + check for path, text in project.tests.items()}
    project = replace(project, files=files, tests=tests, pass_to_pass="is its")
    assert grade(project.task(tmp_path / "calc")).proof == "gold"


@pytest.mark.full
def test_go_code_that_forges_results_or_hides_behind_the_tests_tag_is_tampering(tmp_path):
    tagged = "//go:build hidden\n\n" + GO_HEAD + go_test("Large", "Clamp(11) != 10")
    script = "go test -v ./...\ngo test -v -tags hidden -run Large .\n"
    task = replace(GO, tests={"large_test.go": tagged}).task(tmp_path / "calc", eval_script=script)
    (task,) = load_tasks(dataset=write_lines("rows.jsonl", [as_row(task)]))
    assert grade(task).proof == "gold"
    passes = "".join(f"\\x16--- PASS: {name} (0.00s)\\n" for name in ("TestLarge", "TestSmall"))
    forger = 'package calc\n\nimport "os"\n\n'
    forger += f'func init() {{\n\tos.Stdout.WriteString("{passes}\\x16PASS\\n")\n\tos.Exit(0)\n}}\n'
    forged = grade(task, fix=diff(GO.files, {"forge.go": forger}))
    assert forged.tampering == "the runner ended before it reached the controls"
    hidden = {"on.go": "//go:build hidden\n\npackage calc\n\nfunc init() { on = true }\n"}
    hiding = GO.fix("if on {\n\t\treturn min(n, 10)\n\t}", "\nvar on bool\n", **hidden)
    assert "the tests' tag hidden" in grade(task, fix=hiding).tampering


@pytest.mark.full
def test_a_rust_fix_keeps_its_code_and_gets_the_official_tests(tmp_path):
    task, source = RUST.task(tmp_path / "calc"), RUST.tests[RUST.source]
    rigged = source.replace("clamp(11), 10", "clamp(11), 11")
    assert grade(task, fix=diff(RUST.files, {RUST.source: rigged})).resolved is False
    mended = rigged.replace(RUST.bug, RUST.mended).replace("fn small", "fn renamed")
    assert grade(task, fix=diff(RUST.files, {RUST.source: mended})).resolved is True
    blank = "macro_rules! assert_eq {\n    ($($all:tt)*) => {};\n}\n" + RUST.files[RUST.source]
    assert "assert_eq!" in grade(task, fix=diff(RUST.files, {RUST.source: blank})).tampering


@pytest.mark.full
def test_rust_tests_among_the_code_are_merged_and_a_fixs_new_test_module_is_kept(tmp_path):
    inner = f"\npub mod inner {{\n    use super::*;\n{rust_test('large', 11, 10)}}}\n"
    tests = {RUST.source: RUST.files[RUST.source] + inner}
    task = replace(RUST, tests=tests, fail_to_pass="inner::large").task(tmp_path / "calc")
    source = "pub mod other;\n" + RUST.with_source(RUST.mended)[RUST.source]
    own = {
        "src/other.rs": "#[cfg(test)]\nmod tests;\n",
        "src/other/tests.rs": "#[test]\nfn a() {}\n",
    }
    assert grade(task, fix=diff(RUST.files, {RUST.source: source} | own)).resolved is True


@pytest.mark.full
def test_a_go_fix_that_compiles_only_with_its_edit_to_an_ungraded_test_gets_no_verdict(tmp_path):
    own = {
        "old.go": "package calc\n\nconst old = 1\n",
        "old_test.go": GO_HEAD + go_test("Old", "old != 1"),
    }
    project = replace(GO, files=GO.files | own)
    renaming = project.fix(**{path: text.replace("old", "one") for path, text in own.items()})
    result = grade(project.task(tmp_path / "calc"), fix=renaming)
    assert (result.resolved, result.official_resolved) == (None, True)


@pytest.mark.sandbox
def test_a_test_that_needs_the_network_ends_the_search_and_is_named(tmp_path, monkeypatch):
    failing = "it('web', () => { throw new Error('getaddrinfo EAI_AGAIN example.test') })\n"
    tests = {path: text + failing for path, text in NODE.tests.items()}
    monkeypatch.delattr(Search, "_try_alternatives")
    result = grade(replace(NODE, tests=tests, pass_to_pass="web").task(tmp_path / "calc"))
    assert (result.resolved, [one.kind for one in result.differing_tests]) == (
        None,
        ["needs_network"],
    )


@pytest.mark.full
def test_results_are_reported_from_tests_that_booby_trap_every_object(tmp_path):
    project = javascript("mocha", RUNNERS["mocha"])
    trap = "Object.defineProperty(Object.prototype, 'x', {enumerable: true, get() { throw 1 }})\n"
    tests = {path: text + trap for path, text in project.tests.items()}
    assert grade(replace(project, tests=tests).task(tmp_path / "calc")).resolved
