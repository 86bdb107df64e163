"""Listed checks that a verifier's script makes itself."""

from dataclasses import replace

import pytest

import swt_audit
from helpers import grade
from projects import GO, javascript

NODE = javascript("node")
SCRIPT = """#!/bin/bash
set -euo pipefail
cd /testbed || exit 6
python3 /tests/grader.py prepare || exit $?
command -v converter >/dev/null || exit 127
set +e
%s | converter
%s && status=passed || status=failed
cat > /logs/verifier/checks.json <<EOF
{"results": {"tests": [{"suite": "gate", "name": "style", "status": "$status"}]}}
EOF
python3 /tests/grader.py grade
"""


def checked(project, folder, tests, check, *, is_new=False):
    task = project.task(folder, verifier_scripts=(SCRIPT % (tests, check),))
    if is_new:
        return replace(task, fail_to_pass=(*task.fail_to_pass, "gate.style"))
    return replace(task, pass_to_pass=(*task.pass_to_pass, "gate.style"))


@pytest.mark.parametrize(
    ("project", "tests", "check", "code"),
    [
        # The controls, which throw, are not yet in the test file.
        pytest.param(
            NODE, "node --test", "! grep -r throw .", "if (!n) throw n", marks=pytest.mark.sandbox
        ),
        pytest.param(GO, "go test .", "go vet .", "n = n", marks=pytest.mark.full),
    ],
    ids=["node", "go"],
)
def test_a_fix_that_fails_only_the_scripts_check_fails(project, tests, check, code, tmp_path):
    task = checked(project, tmp_path / "calc", tests, check)
    right = grade(task, fix=project.fix(project.mended.replace("> 10", ">= 10")))
    assert (right.resolved, right.proof) == (True, "gold")
    wrong = grade(task, fix=project.fix(f"{code}\n{project.mended}"))
    assert (wrong.resolved, wrong.transitions.pass_to_fail) == (False, ("gate.style",))


@pytest.mark.sandbox
@pytest.mark.parametrize("check", ["node --test", "python3 /tests/check.py", "converter"])
def test_a_check_that_cannot_be_made_here_gives_no_verdict(check, tmp_path, monkeypatch):
    monkeypatch.setattr("swt_audit.engine.environments.search.Search._try_alternatives", id)
    result = grade(checked(NODE, tmp_path / "calc", "node --test", check), fix=NODE.fix())
    assert result.resolved is None
    assert "gate.style" in result.reason


@pytest.mark.full
def test_such_a_task_is_audited_and_its_generated_tests_are_graded(tmp_path):
    weak = replace(NODE, mended=f"{NODE.mended}\n  if (n < 1) return 1")
    task = checked(weak, tmp_path / "calc", "node --test", "! grep BUG calc.js", is_new=True)
    (row,) = swt_audit.audit([task], out="out").results
    found = {one.kind: one for one in row.findings}
    assert (found["weak"].evidence, "broken" in found) == ("witnessed", False)
    assert found["weak"].repair
    showing = grade(task, tests=task.test_patch.replace("11", "12"))
    assert (showing.resolved, len(showing.transitions.fail_to_pass)) == (True, 1)
