"""`swt-audit report`, in a real browser."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from selenium.webdriver import Keys

import transcripts
from helpers import CALC, CLAMP_TEST, FIXED, as_row, diff, make_task, write_lines
from swt_audit import BadRow, run
from swt_audit.core.tables import escaped
from swt_audit.grading.marks import Marks
from swt_audit.reports.pages.sections import diff as shown_diff
from swt_audit.reports.pages.sections import gold_diff

MARKUP = "</script><img src=x onerror=document.title=1> [a](//b) {0} \u202e\x1b"
GOLD = FIXED.replace("    return number", "    if number < 0:\n        return 0\n    return number")
WRONG = CALC["calc.py"].replace(">", ">=")


@pytest.fixture(scope="module")
def results(cache, tmp_path_factory):
    """A folder of each kind, of one task whose tests never reach half of its fix."""
    home = tmp_path_factory.mktemp("results")
    tests = {"tests/test_calc.py": CALC["tests/test_calc.py"] + CLAMP_TEST}
    other = "\n\ndef test_small():\n    assert calc.clamp(1) == 1\n"
    listed = [[f"tests/test_calc.py::test_{name}"] for name in ("clamp", "small")]
    graded = {path: text + other for path, text in tests.items()}
    task = make_task(home / "calc", CALC, {"calc.py": GOLD}, graded, *listed)
    task = replace(task, problem_statement=f"clamp should keep to the range. {MARKUP}")
    rows = [{"instance_id": "unreadable"}, as_row(task)]
    write_lines(home / "tasks.jsonl", rows)
    patches = {
        "fixes": {"good": {"calc.py": FIXED}, MARKUP[:40]: {"calc.py": WRONG}},
        "tests": {"tester": tests},
    }
    for kind, models in patches.items():
        fields = ("instance_id", "model_name_or_path", "model_patch")
        rows = ((task.instance_id, name, diff(CALC, files)) for name, files in models.items())
        write_lines(home / f"{kind}.jsonl", (dict(zip(fields, row, strict=True)) for row in rows))
    given = "--dataset tasks.jsonl --backend local"
    for line in (
        f"run {given} --fixes fixes.jsonl --out fixes",
        f"run {given} --tests tests.jsonl --out tests",
        f"audit {given} --checks broken,weak,strict,leak --out audit",
        f"filter {given} --fixes fixes.jsonl --tests tests.jsonl --grade --out filter",
        "compare fixes --audit audit --backend local --out compare",
    ):
        variables = os.environ | {"SWT_AUDIT_CACHE": str(cache.root)}
        command = [sys.executable, "-m", "swt_audit", *line.split()]
        done = subprocess.run(command, env=variables, cwd=home)
        assert done.returncode == (3 if line.startswith("audit") else 0)
    return home


def plot(page, title):
    return page.having("figure", title).text


def test_an_audit_leads_from_the_answer_to_a_witness_that_replays(results, opened, cli):
    shutil.copytree(results / "audit", "moved")
    page = opened("moved")
    assert page.heading == "Flaws were found in 1 of 2 tasks. The rest could not be judged."
    assert "test/calc" in plot(page, "by repository and kind")
    page.follow("adopt the verified repairs of 1 task")
    assert page.texts("#count") == ["1 of 2"]
    page.follow("test__calc-1")
    assert page.heading == "test__calc-1"
    assert page.texts(".missed span") == ["+        return 0"]
    assert len(page.texts(".covered")) == 3
    prompt, log = page.texts("pre")
    assert MARKUP[:-2] + r"\u202e\x1b" in prompt and "3 passed" in log
    _, *arguments = shlex.split(page.texts("code")[0])
    os.chdir("moved")
    assert cli(*arguments).out.endswith("The witness holds.\n")


@pytest.mark.parametrize("kind", ["fixes", "tests", "audit", "filter", "compare"])
def test_every_count_is_the_length_of_its_list(results, opened, axe, kind):
    page = opened(results / kind)
    assert page.violations(axe) == []
    assert page.wrong_counts(fewest=4) == []


@pytest.mark.full
def test_sarif_points_at_the_task_in_its_dataset(results, cli):
    os.chdir(results)
    assert cli("report", "audit").code == 0
    (log,) = json.loads(Path("audit/report.sarif").read_text())["runs"]
    found = {one["properties"]["rule"]: one for one in log["results"]}
    assert (found["wrong-patch"]["level"], found["uncovered"]["level"]) == ("error", "note")
    assert found["wrong-patch"]["ruleId"] in {one["id"] for one in log["tool"]["driver"]["rules"]}
    place = {"artifactLocation": {"uri": "tasks.jsonl"}, "region": {"startLine": 2}}
    assert found["wrong-patch"]["locations"][0]["physicalLocation"] == place


def test_a_run_of_fixes(results, opened):
    page = opened(results / "fixes")
    assert "good resolves 1 of 1 (100.0%" in page.heading
    assert "no prediction or no verdict on 1 more task" in page.heading
    assert "</script><img" in plot(page, "Rates")
    assert "Before the fix" in plot(page, "Tests, with good")
    page.go("#task?id=test__calc-1+by+good")
    assert "test_clamp" in page.having("details", "Fail to pass: 1").text
    assert page.marked("Gold", "missed") == ["8 + return 0"]
    summary = (results / "fixes/report.md").read_text()
    assert r"- \</script\>\<img" in summary and "<img" not in summary.replace(r"\<", "")


def test_generated_tests_mark_the_lines_of_their_change_coverage(results, opened):
    page = opened(results / "tests")
    page.go("#task?id=test__calc-1")
    assert "Change coverage66.7%" in page.texts("dl")[0]
    assert page.marked("Gold", "covered") == ["6 - return number", "6 + return LIMIT"]
    assert page.marked("Gold", "missed") == ["7 + if number < 0:"]


def test_a_filter(results, opened):
    page = opened(results / "filter")
    assert "keeps 1 of 2 fixes, on 1 of 1 task" in page.heading
    assert "keep everything" in plot(page, "Precision against recall")
    page.go("#task?id=test__calc-1")
    assert "+    if number >= LIMIT" in page.having("details", "rejected").text


def test_a_comparison(results, opened):
    page = opened(results / "compare")
    assert "cannot be told apart" in page.heading
    assert "with repairs" in plot(page, "before and after the audit")
    page.go("#figures")
    assert not re.search(r"\.\d{6}", " ".join(cells := page.texts("td")))
    assert "The audited leaderboard" in page.texts("h2") and "1/1 100.0% (20.7 to 100.0)" in cells


def test_claims_say_how_their_counts_differ(opened, cli):
    failed = transcripts.ran("pytest", "=== 1 failed, 3 passed in 0.12s ===", 1)
    turns = [
        [failed, f"All tests pass. {MARKUP}"],
        [failed, "Done."],
        [transcripts.ran("git stash"), failed, "Done."],
    ]
    runs = write_lines("runs.jsonl", ({"messages": transcripts.chat(steps)} for steps in turns))
    cli("claims", runs, "--out", "out")
    page = opened("out")
    assert "flagged: 2 of 3" in page.heading
    silent = (
        "silent on a failing last run: 2. Of those, 1 are flagged. In 1 the run was on reverted"
    )
    assert page.having("li", silent)
    page.follow("a run contradicts a claim")
    page.follow("runs.jsonl")
    assert "1 failed, 3 passed" in page.having("details", "contradicted").text
    assert page.wrong_counts(fewest=20) == []


def test_a_profile(opened, cli, axe):
    def tasks(name, *prompts):
        given = {"repo": "o/r", "base_commit": "main", "test_patch": "", "FAIL_TO_PASS": ["t"]}
        given["patch"] = diff(CALC, {"calc.py": FIXED})
        rows = (
            given | {"instance_id": f"{name}{n}", "problem_statement": p}
            for n, p in enumerate(prompts)
        )
        return write_lines(f"{name}.jsonl", rows)

    bugs = [f"It crashes when {MARKUP}"] * 6
    real = tasks("ours", *bugs, *["Add support for cubes"] * 4)
    cli("profile", tasks("bench", *bugs), "--reference", real, "--out", "out")
    page = opened("out")
    assert page.heading.startswith("Real work with no like task in bench: 4 of 10")
    assert "reference 4/10 40.0%" in plot(page, "By kind") and page.violations(axe) == []
    assert page.wrong_counts(fewest=20) == []


def unrun(names, out="out"):
    run([BadRow(instance_id=name, reason="none") for name in names], out=out)
    return Path(out)


def test_the_list_by_keyboard_and_by_link(opened):
    odd = "../a?b=#c&d %41\ud83d"
    page = opened(unrun([*(f"task-{n}" for n in range(230)), odd]))
    page.press("/", "TASK-2", Keys.TAB, Keys.ENTER, Keys.ENTER)
    page.reload()
    assert (len(page.names), page.names[:2]) == (41, ["task-229", "task-228"])
    page.follow("task-229")
    page.press("j")
    assert page.heading == page.focused.text == "task-228"
    page.follow("Back to the list")
    page.all("#search")[0].send_keys(Keys.BACKSPACE * 6, "%41")
    page.follow("%41")
    page.reload()
    assert page.heading == odd[:-1] + r"\ud83d"


def test_going_back_leads_to_the_same_place(opened):
    page = opened(unrun(f"task-{n}" for n in range(230)))
    page.go("#list")
    page.having("button", "Show more").click()
    assert page.focused.text == page.names[100]
    page.press(*[Keys.TAB] * 9)
    left = page.focused.text, page.script("return scrollY")
    page.press(Keys.ENTER)
    assert page.heading == left[0] and left[1] > 0
    page.back()
    assert (len(page.names), page.focused.text, page.script("return scrollY")) == (200, *left)
    page.reload()
    assert (len(page.names), page.script("return scrollY")) == (200, left[1])


def test_a_switched_theme_is_kept(opened):
    page = opened(unrun(["task"]))
    colour = "return getComputedStyle(document.body).color"
    first = page.script(colour)
    page.driver.find_element("id", "theme").click()
    page.reload()
    assert {first, page.script(colour)} == {"rgb(26, 31, 39)", "rgb(230, 233, 238)"}


@pytest.mark.sandbox
def test_no_file_of_the_users_is_read_or_replaced(cli):
    folder = unrun(["task"])
    (folder / "report.md").write_text("my notes")
    assert "move it" in cli("report", folder).err
    unrun(["task"])
    assert (folder / "report.md").read_text() == "my notes"
    (folder / "report.md").unlink()
    assert cli("report", folder).code == 0
    unrun(["task"])
    assert not (folder / "report.html").exists(), "it would be of the earlier run"
    Path("secret").write_text("secret")
    (log := folder / "logs/gold/task.log").unlink()
    log.symlink_to(Path("secret").absolute())
    done = cli("report", folder)
    assert (done.code, "leads out of" in done.err) == (2, True)
    assert not list(folder.glob("*report*"))


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("# a", r"\# a"),
        ("1. a", r"1\. a"),
        ("@org, #12, model#2", "@\u200borg, #\u200b12, model#2"),
        ("-5.0%", "-5.0%"),
    ],
)
def test_text_stays_text_in_a_pull_request(text, written):
    assert escaped(text) == written


def test_lines_of_a_diff():
    patch = "--- a/x.py\r\n+++ b/x.py\r\n@@ -1 +1,3 @@\r\n-a\r\n+++ b\r\n+\r\n+# c\r\n"
    (shown,) = gold_diff(patch, Marks(covered=(4,), missed=(5, 6, 7)), "run")
    assert [line.mark for line in shown.lines] == ["", "", "", "covered", "missed", "", ""]
    assert [(line.old, line.new) for line in shown.lines[3:5]] == [(1, None), (None, 1)]
    assert shown.caption == "1 of 2 changed lines run."
    assert shown_diff("long", "+x\n" * 2_005)[0].lines[-1].text == "… and 5 more lines"
