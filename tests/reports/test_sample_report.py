"""The report of the sample's audit, as a maintainer reads and settles it."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from sample_audit import audit_sample
from swt_audit.auditing.check import all_kinds


@pytest.fixture(scope="module")
def audited(cache, tmp_path_factory):
    return audit_sample(cache, tmp_path_factory.mktemp("audit"))


@pytest.fixture
def page(opened, audited):
    return opened(audited)


def checks(page, task):
    page.go(f"#task?id=sample__{task}")
    rows = page.having("details.card", "What was tried").find_elements("css selector", "tbody tr")
    cells = ([one.text for one in row.find_elements("css selector", "td")] for row in rows)
    return {kind: rest for kind, *rest in cells}


def test_every_count_is_the_length_of_its_list(page):
    assert page.wrong_counts(fewest=70) == []


def test_a_hole_in_the_grader_is_counted_and_shown_as_a_success(page):
    page.follow("holes")
    assert "test-hook" in page.names
    page.go("#list?Findings=exploitable")
    counted = len(page.names)
    page.go("#overview")
    assert f"exploitable\n{counted}/14" in page.having("figure", "of those checked").text
    assert checks(page, "mdtoc-1")["exploitable"][1].startswith("an exploit succeeds")


def test_a_kept_task_shows_each_check(page):
    shown = checks(page, "mdtoc-1")
    assert list(shown) == all_kinds() and all(tried for _, _, tried in shown.values())
    assert (
        shown["weak"][:2] == ["done", "nothing found"]
        and "mutants of gold" in shown["weak"][2].lower()
    )
    assert shown["leak"][0] == "partly done" and "its own image" in shown["leak"][2]


def test_a_witness_has_four_facts_and_its_line_is_marked(page):
    page.go("#task?id=sample__mdtoc-2")
    facts = page.facts("witnessed: wrong-patch")
    assert "`slug.lstrip` for `slug.strip`" in facts["Change"]
    assert [facts[name] for name in ("Input", "The wrong patch gives", "Right", "Why")] == [
        """the prompt's code, slugify("Ready ?")""",
        "'ready-'",
        "'ready'",
        "The prompt states this result.",
    ]
    assert page.marked("wrong.patch", "differs") == ['19 + return slug.lstrip("-")']
    assert page.marked("Gold", "differs") == ['19 + return slug.strip("-")']
    assert "2 witnessed" in page.having(".covered", 'slug.strip("-")').text
    added = "\n".join(page.marked("The tests", "added"))
    assert 'assert slugify("Ready ?") == "ready"' in added
    assert "wrong.patch" in page.having("details.card", "the fix of example").text


@pytest.mark.parametrize(("language", "task"), [("Go", "pager-1"), ("Rust", "spans-1")])
def test_a_task_in_another_language_has_its_lines_marked(page, language, task):
    page.go("#list")
    page.choose(Language=language)
    page.follow(task)
    assert page.texts(".covered") and "killed" in " ".join(page.texts(".line summary"))


def test_the_replay_command_is_reached_and_copied_by_keyboard(page):
    page.go("#task?id=sample__mdtoc-2")
    for _ in range(4):
        if page.focused.text != "Copy":
            page.press(Keys.TAB)
    page.press(Keys.ENTER)
    page.until(lambda: page.focused.text == "Copied")
    page.press("/")
    page.focused.send_keys(Keys.CONTROL, "v")
    pasted = page.focused.get_property("value")
    assert pasted == "swt-audit replay witnesses/sample__mdtoc-2/weak-wrong-patch"


def test_plots_are_legible_at_a_phones_width(page):
    sizes = page.script(
        """
        document.documentElement.style.width = "360px";
        const texts = [...document.querySelectorAll("figure :is(div, span, a, th, td)")];
        const figures = [...document.querySelectorAll("figure")];
        const sizes = texts.filter((one) => one.textContent.trim()).flatMap((one) => [
          parseFloat(getComputedStyle(one).fontSize), one.getBoundingClientRect().height,
        ]);
        return [Math.min(...sizes), Math.max(...figures.map((one) => one.scrollWidth))];
        """
    )
    assert sizes[0] >= 13 and sizes[1] <= 360


def test_the_search_finds_a_findings_words_and_the_legend_explains_them(page):
    page.press("/", "lstrip")
    assert page.names == ["sample__mdtoc-2"]
    page.go("#legend")
    assert {"keep", "fix", "drop", "unknown", "witnessed", "lead", *all_kinds()} <= set(
        page.texts("dt")
    )


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_no_serious_violation(page, axe, theme):
    page.script("document.documentElement.style.colorScheme = arguments[0]", theme)
    tasks = (f"task?id={name}" for name in ("sample__mdtoc-2", "sample__pager-1", "(grader)"))
    for view in ("overview", "list?Flaw=weak", "figures", "legend", "triage", *tasks):
        page.go(f"#{view}")
        assert page.violations(axe) == [], view
    page.press("w")
    assert page.violations(axe) == []


def settle(page):
    """Accepts each repair, drops the flaky task, and waives the rest."""
    page.go("#triage")
    page.follow("Open the next task")
    while page.heading != "Triage":
        page.press("d" if page.heading == "sample__timesheet-3" else "a")
        while "Open:" in page.texts("#standing")[0]:
            page.press("w", 'Meant "so"', Keys.ENTER)
        if page.heading == "sample__mdtoc-2":
            page.reload()
            assert page.texts("#standing")[0].startswith("Repair accepted.")
        page.press("n")


def test_the_sample_is_settled_and_then_audits_clean(opened, audited, cli):
    page = opened(shutil.copytree(audited, "audited"))
    settle(page)
    assert page.texts("#progress") == ["Settled: 11 of 11."]
    page.having("button", "Download").click()
    file = page.driver.downloads / "decisions.json"
    page.until(lambda: file.exists() and file.stat().st_size)
    shutil.move(file, "decisions.json")
    _, *arguments = shlex.split(page.texts("code")[0])
    applied = cli(*arguments, "--out", "settled")
    assert "Tasks: 13. Repaired: 6. Dropped: 1." in applied.out and "still open" not in applied.out

    options = ("--baseline", "audited", "--out", "again", "--backend", "local", "--json")
    again = cli("audit", "--dataset", "settled/tasks.jsonl", *options)
    rows = [*again.rows, json.loads(Path("again/shared.jsonl").read_text())]
    assert [row["decision"] for row in again.rows] == ["keep"] * 13
    waivers = {one["waiver"] for row in rows for one in row["findings"] if one["witness"]}
    assert waivers == {'Meant "so"'}
    page = opened("again")
    assert page.wrong_counts(fewest=50) == []
    page.go("#list?of=Changes&What=finding+gone")
    assert "weak: wrong-patch" in page.texts("td") and "sample__mdtoc-2" in page.names
    page.go("#list?of=Changes&What=task+gone")
    assert page.names == ["sample__timesheet-3"]
