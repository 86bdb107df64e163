"""JavaScript tasks whose test runner only their verifier's script can start."""

from dataclasses import replace

import pytest

import swt_audit
from helpers import grade
from projects import javascript

SMALL = "const clamp = require('../calc')\nexports.small = () => clamp(2) === 2\n"
PROJECT = replace(
    javascript("node"),
    files={
        "package.json": '{"scripts": {"suite": "node run.js"}}\n',
        "calc.js": javascript("node").files["calc.js"],
        "test/old.js": SMALL,
    },
    tests={"test/new.js": "exports.large = () => require('../calc')(11) === 10\n"},
    fail_to_pass="new.large",
    pass_to_pass="old.small",
)
SCRIPT = """#!/bin/bash
cd /testbed || exit 6
python3 /tests/grader.py prepare || exit $?
cat > /testbed/run.js <<'EOF'
const cases = ['old', 'new'].flatMap((file) =>
  Object.entries(require(`./test/${file}`)).map(([name, test]) =>
    `<testcase classname="${file}" name="${name}">${test() ? '' : '<failure/>'}</testcase>`))
console.log(`<testsuite>${cases.join('')}</testsuite>`)
EOF
%s > /logs/verifier/all.xml
python3 /tests/grader.py grade
"""


def scripted(folder, command="node run.js"):
    return PROJECT.task(folder / "calc", verifier_scripts=(SCRIPT % command,))


@pytest.mark.sandbox
@pytest.mark.parametrize("command", ["node run.js", "npm run --silent suite"])
def test_fixes_are_graded_by_the_scripts_reports(command, tmp_path):
    task = scripted(tmp_path, command)
    right = grade(task, fix=PROJECT.fix("if (n >= 10) return 10"))
    assert (right.resolved, right.proof) == (True, "gold")
    assert "no control tests" in right.warnings[0]
    assert grade(task, fix=PROJECT.fix("return 10")).reason == "not passing: old.small (failed)"
    assert grade(task, fix=PROJECT.fix("process.exit(0)")).resolved is False


@pytest.mark.sandbox
def test_a_fix_cannot_rewrite_an_old_test(tmp_path):
    fix = PROJECT.fix("return 10", **{"test/old.js": "exports.small = () => true\n"})
    assert grade(scripted(tmp_path), fix=fix).resolved is False


@pytest.mark.sandbox
def test_a_script_that_needs_its_images_programs_gives_no_verdict(tmp_path, monkeypatch):
    monkeypatch.setattr("swt_audit.engine.environments.search.Search._try_alternatives", id)
    result = grade(scripted(tmp_path, "node run.js | converter"), fix=PROJECT.fix())
    assert (result.resolved, result.status) == (None, "environment_failed")
    assert "only its verifier's script can run its tests" in result.reason


@pytest.mark.sandbox
def test_deno_is_named(tmp_path):
    result = grade(scripted(tmp_path, "deno test"), fix=PROJECT.fix())
    assert (result.status, result.resolved) == ("unsupported", None)
    assert "its tests run on Deno" in result.reason


@pytest.mark.full
def test_an_audit_and_generated_tests_say_what_cannot_be_done(tmp_path):
    task = scripted(tmp_path)
    (row,) = swt_audit.audit([task], out="out").results
    assert "broken" not in {finding.kind for finding in row.findings}
    assert "its verifier is its own" in str(row.not_checked)
    generated = grade(task, tests=task.test_patch.replace("11", "12"))
    assert (generated.status, generated.resolved) == ("unsupported", None)
