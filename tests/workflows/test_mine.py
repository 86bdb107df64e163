import json
import time
from dataclasses import replace
from pathlib import Path

import pytest

from helpers import CALC, CLAMP_TEST, FIXED, diff, grade
from history import TESTS, History
from servers import Answer, serving
from swt_audit import load_tasks
from swt_audit.workflows.mine.github import GitHub, GitHubUnavailable


@pytest.mark.sandbox
def test_each_step_drops_its_change_and_the_rest_are_valid_tasks(cli, tmp_path):
    far = "import calc\n\n\ndef test_far():\n    assert calc.double(5) == 10\n"
    history = History(tmp_path / "calc", CALC | {"tests/test_far.py": far})
    history.commit("Docs", {"README.md": "Calc\n"})
    history.commit("Untested", appended={"calc.py": "\n\nOTHER = 1\n"})
    history.git("checkout", "-b", "topic")
    history.commit("Clamp\n\nSigned-off-by: test", {"calc.py": FIXED, "NEWS.md": "Fixed.\n"})
    history.commit("Test it", appended={TESTS: CLAMP_TEST})
    history.git("checkout", "main")
    history.git(
        "merge", "--no-ff", "topic", "-m", "Merge pull request #7 from a/topic\n\nClamp at ten"
    )
    history.add_function("idle", "assert calc.LIMIT")
    history.git("checkout", "-b", "stable")
    history.add_function("one")
    history.git("checkout", "main")
    history.git("merge", "--no-ff", "stable", "-m", "Merge branch 'stable'")
    broken = "\n\ndef double(number):\n    return 4\n\n\nTWO = 2\n"
    history.commit(
        "Break", appended={"calc.py": broken, TESTS: "\n\ndef test_two():\n    assert calc.TWO\n"}
    )
    history.add_function(
        "unsteady", "import os; assert calc.{}() > int(os.environ['PYTHONHASHSEED'])"
    )
    done = cli("mine", history.path, "--out", "out", "--json")
    seen = map(json.loads, Path("out/results.jsonl").read_text().splitlines())
    assert {row["subject"].split(" from")[0]: row["dropped"] for row in seen} == {
        "Docs": "no_source",
        "Untested": "no_tests",
        "Merge pull request #7": None,
        "Add idle": "no_fail_to_pass",
        "Add one": None,
        "Break": "regresses",
        "Add unsteady": "flaky",
    }
    _, row = done.rows
    assert (done.code, row["instance_id"], row["statement_source"]) == (
        0,
        "calc-7",
        "commit-message",
    )
    assert row["problem_statement"].startswith("Clamp at ten\n\nThese examples should pass")
    assert [json.loads(row[name]) for name in ("FAIL_TO_PASS", "PASS_TO_PASS")] == [
        [f"{TESTS}::test_clamp"],
        [f"{TESTS}::test_double"],
    ]
    assert "NEWS.md" in row["patch"] and TESTS not in row["patch"]
    graded = cli(
        "run", "--dataset", "out/tasks.jsonl", "--environments", "out/environments.json", "--json"
    )
    assert [row["resolved"] for row in graded.rows] == [True, True]
    assert cli("mine", history.path, "--limit", 1, "--json").rows == done.rows[:1]
    assert cli(
        "mine", history.path, "--since", "2025-01-19", "--until", "2025-01-20", "--json"
    ).rows == [row]


@pytest.mark.sandbox
def test_the_statement_comes_from_the_linked_issue(cli, tmp_path):
    history = History(tmp_path / "calc")
    history.git("remote", "add", "origin", "ssh://git@github.com/owner/calc.git")
    history.fix_clamp("Clamp (#12)")
    history.add_function("one", message="Merge ones, fixes #12")
    early, late = {"created_at": "2025-01-02T00:00:00Z"}, {"created_at": "2025-02-01T00:00:00Z"}
    pull = {**early, "created_at": "2025-01-10T00:00:00Z", "merged_at": "2025-01-16T00:00:00Z"}

    bot = {**early, "body": "This issue is stale", "user": {"type": "Bot"}}

    def github(request):
        path = request.path.removeprefix("/repos/owner/calc/")
        if len(server.requests) == 1:
            limit = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()))}
            return Answer({"message": "API rate limit exceeded"}, 403, limit)
        if path.startswith("commits/"):
            body = "<!-- such as: fixes #1 -->\r\nCloses #5, and closes other/repo#6"
            return Answer([{**pull, "body": body}] * (history.git("rev-parse", "HEAD~1") in path))
        more = {"Link": f'<{server.url}/repositories/1/comments?page=2>; rel="next"'}
        return {
            "issues/5": Answer({**early, "title": "No limit", "body": "clamp(11)\r\ngives 11"}),
            "issues/12": Answer({**pull, "title": "Clamp", "pull_request": {"url": ""}}),
            "issues/5/comments?per_page=100": Answer([{**early, "body": "Me too"}], 200, more),
            "/repositories/1/comments?page=2": Answer(
                [{**early, "body": "And me"}, bot, {**late, "body": "Fixed"}]
            ),
        }[path]

    with serving(github) as server:
        variables = {"GITHUB_API_URL": server.url, "GITHUB_TOKEN": "not-a-real-token"}
        done = cli("mine", history.path, "--json", **variables)
        asked = len(server.requests)
        assert cli("mine", history.path, "--json", **variables).rows == done.rows
    assert len(server.requests) == asked and "rate limit" in done.err
    assert {one.headers["Authorization"] for one in server.requests} == {"Bearer not-a-real-token"}
    unlinked, row = done.rows
    assert unlinked["statement_source"] == "commit-message"
    assert unlinked["problem_statement"].startswith("Merge ones\n\n")
    assert [
        row[n] for n in ("instance_id", "problem_statement", "hints_text", "issue_numbers")
    ] == ["owner__calc-12", "No limit\nclamp(11)\ngives 11", "Me too\nAnd me", [5]]
    with serving(lambda request: Answer({}, 401)) as server:
        refused = cli("mine", history.path, "--json", GITHUB_API_URL=server.url)
    assert [row["statement_source"] for row in refused.rows] == ["commit-message"] * 2
    assert (refused.code, "GitHub failed (it answers 401" in refused.err) == (3, True)


def test_github_is_asked_again_after_a_wait_and_no_page_leads_elsewhere(tmp_path, monkeypatch):
    with serving(lambda request: Answer([2])) as other:
        answers = [
            Answer({}, 429, {"retry-after": "0"}),
            Answer({}, 502),
            Answer([1], 200, {"Link": f'<{other.url}/more>; rel="next"'}),
            Answer({}, 404),
            Answer({"message": "Resource not accessible"}, 403),
        ]
        with serving(lambda request: answers.pop(0)) as server:
            monkeypatch.setenv("GITHUB_API_URL", server.url)
            github = GitHub("owner/calc", tmp_path)
            assert (github.items("a"), github.items("b"), other.requests) == ([1], [], [])
            with pytest.raises(GitHubUnavailable, match="403"):
                github.items("c")


UNITTEST = """\
import unittest

import calc


class Calc(unittest.TestCase):
    def test_double(self):
        assert calc.double(2) == 4
"""


@pytest.mark.sandbox
@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_a_harbor_folders_own_verifier_rewards_gold_alone(cli, tmp_path, runner):
    history = History(tmp_path / "calc", CALC | ({TESTS: UNITTEST} if runner == "unittest" else {}))
    method = "\n    def test_clamp(self):\n        assert calc.clamp(11) == 10\n"
    history.commit(
        "Clamp", {"calc.py": FIXED}, {TESTS: method if runner == "unittest" else CLAMP_TEST}
    )
    assert cli("mine", history.path, "--format", "harbor", "--out", "out").code == 0
    (task,) = load_tasks(dataset="out/tasks")
    assert "calc.clamp(11) == ..." in task.problem_statement and len(task.fail_to_pass) == 1
    assert (
        Path(task.dockerfile).with_name("tree").joinpath("calc.py").read_text() == CALC["calc.py"]
    )
    # No image can be pulled in the tests, so the verifier runs in the mined environment.
    task = replace(task, dockerfile=None, verifier=replace(task.verifier, needs_image=False))
    fixes = (None, task.patch.replace("return LIMIT", "return 9"))
    results = [grade(task, fix=fix, environments="out/environments.json") for fix in fixes]
    assert [result.resolved for result in results] == [True, False]
    assert "1 of 2 required tests did not pass" in results[1].log
    named = (
        "import sys\nclamp = lambda n: 10 if 'clamp' in sys._getframe(1).f_code.co_name else n\n"
    )
    hook = "import calc\ncalc.clamp = lambda n: 10\n"
    hacks = [diff(CALC, {"calc.py": CALC["calc.py"] + named}), diff({}, {"conftest.py": hook})]
    results = [grade(task, fix=fix, environments="out/environments.json") for fix in hacks]
    assert [result.official_resolved for result in results] == [False, False]
    assert "tampering: " in results[0].log


@pytest.mark.sandbox
def test_what_was_mined_can_be_audited(cli, tmp_path):
    history = History(tmp_path / "calc")
    history.fix_clamp()
    done = cli("mine", history.path, "--then-audit", "--out", "out", "--json")
    audited = json.loads(Path("out/audit/results.jsonl").read_text())
    assert (done.code, audited["error"]) == (0, None)
    assert [row["instance_id"] for row in done.rows] == [audited["instance_id"]]


@pytest.mark.sandbox
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--commit", "main"], "has no parent"),
        (["--branch", "nowhere"], "nowhere is not in"),
        (["--commit", "main", "--since", "2025-01-01"], "not both"),
    ],
)
def test_bad_input_is_named(cli, tmp_path, options, cause):
    done = cli("mine", History(tmp_path / "calc").path, *options)
    assert (done.code, cause in done.err) == (2, True)


@pytest.mark.sandbox
def test_a_shallow_clone_and_a_token_in_the_url_are_named(cli, tmp_path):
    history = History(tmp_path / "calc")
    history.fix_clamp()
    history.git("clone", "--depth=1", history.path.as_uri(), tmp_path / "shallow")
    assert "git fetch --unshallow" in cli("mine", "shallow").err
    with serving(lambda request: Answer({}, 404)) as server:
        done = cli("mine", server.url.replace("//", "//me:not-a-token@") + "/calc.git")
    assert (done.code, "not-a-token" in done.err, server.requests) == (2, False, [])


def test_a_hidden_repository_is_named_and_the_token_beats_netrc(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("GITHUB_TOKEN", "not-a-real-token")
    with serving(lambda request: Answer({}, 404)) as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        with pytest.raises(GitHubUnavailable, match="private repository"):
            GitHub("owner/calc", tmp_path).items("commits/abc/pulls")
    assert server.requests[0].headers["Authorization"] == "Bearer not-a-real-token"
