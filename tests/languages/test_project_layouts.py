"""What is read from the files and scripts of Go, JavaScript and Rust tasks, with nothing run."""

import json
from dataclasses import replace

import pytest

from helpers import diff, make_task
from projects import GO, GO_HEAD, RUST, go_test, javascript
from swt_audit.benchmarks.verifiers import language_of_patches
from swt_audit.grading.outcome import Report
from swt_audit.languages.common.files import Files
from swt_audit.languages.common.mutation import mutants_of
from swt_audit.languages.common.reports import Ran, Results, TestCommand, read_outcome
from swt_audit.languages.environment import Environment
from swt_audit.languages.go import runner as go_runner
from swt_audit.languages.go.layout import required_tags, split_id, tags_for
from swt_audit.languages.installer import installer_of
from swt_audit.languages.javascript.calls import call_for, hinted_calls
from swt_audit.languages.registry import language_of
from swt_audit.languages.rust import runner as rust_runner
from swt_audit.languages.rust.layout import Target, modules_of
from swt_audit.languages.toolchain import Project
from swt_audit.sandboxes import conda
from swt_audit.sandboxes.base import Completed
from swt_audit.source.changes import File
from swt_audit.source.inline_tests import differs_only_in_order, with_tests_of
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.trees import Trees
from swt_audit.workflows.filter.equivalence import scratch_files


def as_changes(files):
    return {path: File(text.encode()) for path, text in files.items()}


@pytest.fixture
def opened(tmp_path, cache):
    """Returns the language and the tree of a task with these files."""

    def open_task(files, tests, listed=(), when="2025-01-15T12:00:00Z", **fields):
        task = make_task(tmp_path / "calc", files, {"NEWS": "x\n"}, tests, listed, when=when)
        tree = Trees(cache).at(task.repo, "main")
        return language_of(replace(task, **fields), cache, tree), tree

    return open_task


@pytest.fixture
def first_guess(opened, cache, monkeypatch):
    monkeypatch.setattr(conda, "pin", lambda _, name, series="99", **kw: f"{series}.9")

    def guess(files, tests, **fields):
        language, tree = opened(files, tests, **fields)
        project = Project(
            task=language.task,
            tree=tree,
            built_tree=tree,
            fix={},
            tests=as_changes(tests),
            test_files=language.graded_files(tree, as_changes(tests)),
            fixed_paths=[],
            runner=language.detect_runner(tree),
            backend=type("Backend", (), {"platform": ""}),
            cache=cache,
            build_network=False,
        )
        return next(language.toolchain(project).guesses(()))

    return guess


MOCHA = javascript("mocha", "10.0.0")
GO_AS_FOUND = "module a\n\ngo {}\n"
IN_2022 = "2022-05-20T12:00:00Z"


@pytest.mark.parametrize(
    ("project", "files", "toolchain", "installer"),
    [
        (MOCHA, {}, "nodejs=16.9", "npm"),
        (MOCHA, {".nvmrc": "\ufeffv14.17.0\r\n"}, "nodejs=14.9", "npm"),
        (MOCHA, {"yarn.lock": "# yarn lockfile v1\n"}, "nodejs=16.9", "yarn@1"),
        (MOCHA, {"yarn.lock": "__metadata:\r\n  version: 8\r\n"}, "nodejs=18.9", "yarn@4"),
        (MOCHA, {"pnpm-lock.yaml": "lockfileVersion: 5.4\n"}, "nodejs=16.9", "pnpm@7"),
        (GO, {"go.mod": GO_AS_FOUND.format("1.13")}, "go-nocgo=1.18.9", "go"),
        (GO, {"go.mod": GO_AS_FOUND.format("1.21.10")}, "go-nocgo=1.22.9", "go"),
        (RUST, {"Cargo.lock": "\n"}, "rust=1.70.9", "cargo"),
        (RUST, {"rust-toolchain.toml": '[toolchain]\nchannel = "1.75"\n'}, "rust=1.75.9", "cargo"),
    ],
)
def test_the_toolchain_follows_the_projects_files_and_date(
    first_guess, project, files, toolchain, installer
):
    guess = first_guess(project.files | files, project.tests, when=IN_2022)
    assert (guess.conda[0], guess.installer) == (toolchain, installer)


def test_a_scripts_build_is_repeated_after_the_patch_and_its_install_is_not(first_guess):
    scripts = {"scripts": {"build": "tsc", "lint": "eslint", "test": "mocha"}}
    files = MOCHA.files | {"package.json": json.dumps(scripts) + "\n"}
    script = "npm install\nnpm run lint\nnpx eslint .\nnpm run build\n(npx mocha -g clamp) | cat\n"
    guess = first_guess(files, MOCHA.tests, eval_script=script)
    assert (guess.before_tests, guess.only_listed) == (("npm run build",), True)


def test_a_workspace_of_pnpm_needs_no_package_json_in_its_root(first_guess):
    files, tests = ({f"lib/{p}": t for p, t in one.items()} for one in (MOCHA.files, MOCHA.tests))
    guess = first_guess(files | {"pnpm-workspace.yaml": "packages: [lib]\n"}, tests)
    assert (guess.folder, guess.installer) == (".", "pnpm@10")


def test_a_python_lock_is_written_without_the_other_languages_fields():
    assert "installer" not in Environment(python="3.9").model_dump()
    with pytest.raises(ValueError, match="installer"):
        Environment(python="3.9", installer="pnpm@1; curl example.invalid")


def test_downloads_do_not_see_settings_that_name_a_program(opened, monkeypatch):
    own = {".npmrc": "git=./run.sh\nshamefully-hoist=true\n", ".pnpmfile.cjs": "run()\n"}
    _, tree = opened(MOCHA.files | own, MOCHA.tests)
    environment = Environment(python="3.11", installer="pnpm@9")
    (step,) = installer_of(environment).downloads(tree, environment)
    assert (step.files[".npmrc"], step.files[".pnpmfile.cjs"]) == ("shamefully-hoist=true", None)
    monkeypatch.setenv("npm_config_registry", "https://me:secret@packages.example/npm/")
    given = installer_of(environment).download_variables()
    assert given["npm_config_registry"] == "https://packages.example/npm/"


@pytest.mark.parametrize(
    ("fix", "tests", "language"),
    [
        ("a.go", "testdata/case.txt", "go"),
        ("src/a.ts", "test/a.spec.ts", "javascript"),
        ("src/a.rs", "resources/case.py", "rust"),
        ("lib/a.rb", "spec/a_spec.rb", None),
        ("static/a.js", "tests/test_a.py", "python"),
    ],
)
def test_the_language_is_that_of_the_tests_or_else_of_the_fix(tmp_path, fix, tests, language):
    task = replace(GO.task(tmp_path / "calc"), fail_to_pass=(), pass_to_pass=())
    task = replace(task, patch=diff({}, {fix: "x\n"}), test_patch=diff({}, {tests: "x\n"}))
    assert language_of_patches(task) == language


@pytest.mark.parametrize(
    ("test", "parts"),
    [
        ("TestA/b.TestC", ("", "TestA")),
        ("example.test/Testify/v2.TestA/1.5", ("example.test/Testify/v2", "TestA")),
        ("gate.builds", ("", "")),
    ],
)
def test_a_go_id_gives_its_package_and_function(test, parts):
    assert split_id(test) == parts


def test_a_go_test_is_found_in_the_package_that_the_script_names_with_its_tags(opened):
    same = GO_HEAD + go_test("Same", "false")
    tagged = {"b/new_test.go": f"//go:build new && !windows\n\n{GO_HEAD}{go_test('New', 'false')}"}
    files = GO.files | {"a/a_test.go": same, "b/b_test.go": same}
    script = "go test ./b\ngo test -tags 'new lean' ./b/...\n"
    language, tree = opened(files, tagged, ["TestNew", "TestSame/1"], eval_script=script)
    graded = language.graded_files(tree, as_changes(tagged))
    tags = [tags_for(Files(tree, as_changes(tagged)), p, language.hints(tree)) for p in graded]
    assert (graded, tags) == (["b/new_test.go", "b/b_test.go"], [("lean", "new"), ()])
    assert required_tags("// +build linux,go1.18 !slow\n\npackage a\n//go:build late\n") == set()


def go_events(*events):
    names = ("Action", "Test", "Output")
    return "\n".join(
        json.dumps({"Package": "p"} | dict(zip(names, e, strict=False))) for e in events
    )


def test_a_go_test_that_ends_the_process_is_an_error_and_a_kill_is_noticed():
    start = [("run", "TestA"), ("pass", "TestA"), ("run", "TestB")]
    ended = go_runner.read_results(Ran(code=1, output="", report=go_events(*start, ("fail",))))
    assert [(one.id, one.status) for one in ended.tests] == [
        ("p.TestA", "passed"),
        ("p.TestB", "error"),
    ]
    assert (ended.finished, ended.was_killed, ended.compiler_error) == (False, False, "")
    killed = go_events(*start, ("output", "TestB", "signal: killed\n"), ("fail",))
    assert go_runner.read_results(Ran(code=1, output="", report=killed)).was_killed


def test_rust_results_come_from_the_log_file_and_not_from_the_output():
    report = "ok a::one\nfailed: did not panic\nas expected a::two\nignored: slow a::three\n"
    output = "     Running tests/t.rs\ntest a::two ... ok\ntest result: FAILED.\n"
    target = Target("calc", ".", "test", "t", "tests/t.rs")
    results = rust_runner.read_results(target, Ran(code=101, output=output, report=report))
    assert [(one.aliases[1], one.status) for one in results.tests] == [
        ("calc::t: a::one", "passed"),
        ("calc::t: a::two", "failed"),
        ("calc::t: a::three", "skipped"),
    ]


def test_a_rust_file_is_found_through_the_modules_of_its_target(opened):
    files = {
        "Cargo.toml": "[workspace]\n",
        "cli/Cargo.toml": '[package]\nname = "cli"\n[[test]]\nname = "all"\npath = "t/main.rs"\n',
        "cli/t/main.rs": '#[path = "by/copy.rs"]\n#[cfg(unix)]\nmod test_cp;\nmod other;\n',
        "cli/t/other.rs": "#[test]\nfn same() {}\n",
    }
    tests = {"cli/t/by/copy.rs": "#[test]\nfn same() {}\n"}
    language, tree = opened(files, tests, ["test_cp::same"])
    assert language.graded_files(tree, as_changes(tests)) == list(tests)
    (module,) = modules_of(Files(tree, as_changes(tests)), list(tests))
    assert (module.target.binary_id, module.names) == ("cli::all", ("test_cp",))


def test_inline_tests_are_replaced_and_the_codes_own_helpers_kept():
    own = b"fn f() {}\n#[cfg(test)]\nfn now() { 1 }\n#[cfg(not(test))]\nmod real {}\n"
    own += b"#[cfg(all(unix, test))]\nmod mine { }\n#[tokio::test]\nasync fn t() { own() }\n"
    other = b"fn g() {}\n#[cfg(test)]\nfn now() { 2 }\n#[test]\nfn t() { official() }\n"
    assert with_tests_of(own, other, b"").split() == [
        *own[: own.index(b"#[cfg(all")].split(),
        *b"#[test] fn t() { official() }".split(),
    ]


def test_helpers_that_the_official_tests_change_are_replaced_and_twin_modules_kept():
    base = b"#[cfg(test)]\nuse a::B;\n#[cfg(test)]\nfn make(a) {}\n"
    other = b"#[cfg(test)]\nuse a::{B, C};\n#[cfg(test)]\nfn make(a, b) {}\n"
    other += b"#[cfg(all(test, unix))]\nmod t {}\n#[cfg(all(test, windows))]\nmod t {}\n"
    assert differs_only_in_order(
        with_tests_of(b"fn f() {}\n" + base, other, base), b"fn f() {}\n" + other
    )


def test_a_python_application_with_a_package_json_is_python(opened):
    files = {"package.json": "{}\n", "app.py": "\n", "views.py": "\n", "static/a.js": "\n"}
    assert type(opened(files, {}, patch="")[0]).__name__ == "Python"


def test_a_control_that_did_not_run_has_not_failed():
    ran = json.dumps({"event": "ran", "code": 1, "output": "", "report": ""}).encode()
    command = TestCommand([], ".", lambda _: Results([Report(id="b.case_1", status="failed")]))
    outcome = read_outcome(Completed(0, ran, "", 0), [command], {"case_0": "a", "case_1": "b"})
    assert (outcome.controls.failed, outcome.tests) == ({"a": False, "b": True}, ())


@pytest.mark.parametrize(
    ("script", "folder", "options"),
    [
        ("", "lib", ["--config", "own.js"]),
        ("npm test -w lib", "lib", ["--config", "own.js"]),
        ("cd lib && yarn unit --coverage", "lib", ["--config", "own.js"]),
        ("pnpm --filter lib exec jest --env=jsdom -t adds", "lib", ["--env=jsdom"]),
        ("timeout 60 npx jest --reporters default lib", ".", []),
    ],
)
def test_a_runner_starts_as_the_task_or_its_package_says(opened, script, folder, options):
    scripts = {"test": "eslint . && npm run unit", "unit": "jest --ci --config own.js"}
    files = {"package.json": "{}\n", "lib/package.json": json.dumps({"scripts": scripts}) + "\n"}
    language, tree = opened(files, {"lib/a.test.js": "it('a', () => {})\n"}, eval_script=script)
    hinted = hinted_calls(language.hints(tree), Files(tree))
    call = call_for(Files(tree), "lib/a.test.js", hinted, None)
    assert (call.runner, call.folder, call.options) == ("jest", folder, options)


@pytest.mark.parametrize("folder", ["__tests", "__test__", "__specs__"])
def test_javascript_tests_are_found_in_a_folder_of_any_usual_name(opened, folder):
    tests = {f"lib/{folder}/calc.js": "it('a', () => {})\n"}
    language, tree = opened(MOCHA.files, tests, ["a"])
    assert language.graded_files(tree, as_changes(tests)) == list(tests)


def test_files_that_the_task_runs_apart_share_no_process(opened):
    tests = dict.fromkeys(("a.test.js", "b.test.js"), "it('a', () => {})\n")
    script = "npx vitest run a.test.js\nnpx vitest run b.test.js"
    language, tree = opened({"package.json": "{}\n"}, tests, eval_script=script)
    hinted = hinted_calls(language.hints(tree), Files(tree))
    assert [call_for(Files(tree), path, hinted, None) for path in tests] == hinted


def test_a_javascript_test_outside_the_test_patch_is_found_by_its_title(opened):
    others = {"test/old.js": "it('doesn\\'t cut', f)\n", "test/far.js": "it('cut', f)\n"}
    language, tree = opened(MOCHA.files | others, MOCHA.tests, ["clamp keeps 2", "a doesn't cut"])
    assert language.graded_files(tree, as_changes(MOCHA.tests)) == [*MOCHA.tests, "test/old.js"]


@pytest.mark.parametrize("project", [GO, MOCHA, RUST], ids=["go", "javascript", "rust"])
def test_the_languages_share_their_mutation_operators(opened, project):
    _, tree = opened(project.files, project.tests)
    gold = project.with_source(project.mended)
    if project is RUST:  # its tests are not mutated
        gold[RUST.source] = gold[RUST.source].replace("use super::*;", "fn f() { g(1 < 2); }")
    mutants = mutants_of(EditedTree(tree, as_changes(gold)), 10)
    new = {one.description.split("`")[1] for one in mutants if one.place}
    assert new == {"false && (n > 10)", "true || (n > 10)", "n >= 10", "11"}


def test_a_new_file_that_the_build_or_the_code_uses_is_no_scratch_file(opened):
    _, tree = opened(GO.files, GO.tests)
    code = {"calc.go": "package calc\n", "limit.go": "package calc\n"}
    script = {"debug.go": "package main\n\nfunc main() {}\n"}
    assert scratch_files(tree, as_changes(code | script), []) == ["debug.go"]
    required = {"src/a.js": "require('../limit')\n", "limit.js": "\n"}
    assert scratch_files(tree, as_changes(required), []) == []


def test_data_tests_have_the_language_of_the_fixed_code_beside_them(tmp_path):
    task = replace(GO.task(tmp_path / "calc"), fail_to_pass=(), pass_to_pass=())
    fix = dict.fromkeys(("query/a.go", "web/a.ts", "web/b.ts"), "x\n")
    task = replace(task, patch=diff({}, fix), test_patch=diff({}, {"query/testdata/a": "x\n"}))
    assert language_of_patches(task) == "go"
