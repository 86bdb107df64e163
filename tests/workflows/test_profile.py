"""A benchmark beside real work."""

import json
import random
from datetime import date
from pathlib import Path

import pytest

from helpers import diff, write_lines
from history import History
from sessions import codex, write_session
from swt_audit import InputError, load_tasks
from swt_audit.source.patches.line_changes import LineChanges
from swt_audit.workflows.profile.differences import Contrast
from swt_audit.workflows.profile.dimensions import dimensions
from swt_audit.workflows.profile.effects import effect
from swt_audit.workflows.profile.kinds import kind_of_change, kind_of_request
from swt_audit.workflows.profile.outcomes import read_outcomes
from swt_audit.workflows.profile.reweighting import Weights
from swt_audit.workflows.profile.work import Work

DIMENSIONS = dimensions(date(2026, 1, 1))
BUG, FEATURE = "clamp crashes when the list is empty", "Add support for cubes"


def drawn(rng, bugs=0.5):
    return Work(
        set="a",
        id=str(rng.random()),
        repo=rng.choice("aabc"),
        day=f"202{rng.randrange(6)}-01-01",
        kind="bug" if rng.random() < bugs else "feature",
        language=rng.choice(["Go", "Python"]),
        lines=int(rng.lognormvariate(3, 1)) + 1,
        words=rng.randrange(300),
    )


def differing(tasks, reference):
    contrast = Contrast("a", tasks, reference, DIMENSIONS)
    return [row["dimension"] for row in contrast.rows() if row["differs"]]


def test_halves_of_one_set_do_not_differ_and_a_planted_skew_does():
    rng = random.Random(0)
    work = [drawn(rng) for _ in range(200)]
    halves = (rng.sample(work, 200) for _ in range(20))
    assert sum(bool(differing(one[:100], one[100:])) for one in halves) <= 1
    skewed = [drawn(rng, bugs=0.85) for _ in range(100)]
    assert differing(skewed, work) == ["kind"]
    assert "over-represents work of the kind bug" in next(
        Contrast("a", skewed, work, DIMENSIONS).sentences()
    )


def test_the_effect_sizes():
    assert effect("ordinal", [1, 2, 3, 4], [2, 2]).size == pytest.approx((4 - 2) / 8)
    assert effect("nominal", list("aaab"), list("abbc")).size == pytest.approx(0.5)
    assert effect("concentration", list("aaaa"), list("aabb")).size == pytest.approx(1 - 1 / 3)


def test_the_interval_of_a_distance_has_zero_for_like_samples():
    rng = random.Random(0)
    pairs = ([rng.choices("abcdef", k=250) for _ in range(2)] for _ in range(40))
    assert sum(effect("nominal", *pair).low > 0 for pair in pairs) <= 3


def test_a_run_of_another_benchmark_counts_only_on_the_shared_tasks(cli):
    rows = ({"instance_id": name, "resolved": True} for name in ("bench-0", "bench-1", "other-0"))
    given = ("--reference", dataset("ours", 9, 0), "--results", write_lines("model.jsonl", rows))
    assert "2/2 100.0%" in cli("profile", dataset("bench", 9, 0), *given).out


def test_reweighting_recovers_a_known_score():
    rng, chances = random.Random(0), {"a": 0.8, "b": 0.5, "c": 0.2}
    truth, estimates = 0.2 * 0.8 + 0.3 * 0.5 + 0.5 * 0.2, []
    for _ in range(1000):
        tasks = dict(enumerate(rng.choices("abc", (7, 2, 1), k=200)))
        weights = Weights(tasks, rng.choices("abc", (2, 3, 5), k=300))
        estimates.append(weights.score({t: rng.random() < chances[s] for t, s in tasks.items()}))
    assert sum(one.value for one in estimates) / 1000 == pytest.approx(truth, abs=0.005)
    assert 940 <= sum(one.low <= truth <= one.high for one in estimates) <= 980


@pytest.mark.parametrize(
    ("text", "path", "added", "kind"),
    [
        ("Avoid a crash on empty lists", "a/b.py", ["if not items:", "    return 0"], "bug"),
        ("Add an option for cubes", "b.go", ["func Cube(n int) int {", "}"], "feature"),
        ("Refactor the parser", "b.ts", ["const b = parse(a)"], "refactor"),
        ("Cover the parser", "tests/test_b.py", ["def test_b(): ..."], "tests"),
        ("Explain limits", "docs/limits.md", ["Numbers are limited."], "docs"),
        ("Clarify a docstring", "b.py", ["    The limit that is used for all numbers."], "docs"),
        ("Newer runners", ".github/workflows/ci.yml", ["os: new"], "other"),
    ],
)
def test_the_kind_of_a_change(text, path, added, kind):
    assert (
        kind_of_change(text, [LineChanges(path, tuple(added), ("old = 1",) * (kind != "docs"))])
        == kind
    )


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Review my last commit", "review"),
        ("why is it slow", "question"),
        ("Run the build", "other"),
    ],
)
def test_the_kind_of_a_request_with_no_edit(text, kind):
    assert kind_of_request(text, []) == kind


@pytest.mark.parametrize(
    "text",
    [
        "model,outcome\na,0.5\nb,1\nb,0\n",
        "\ufeffSystem;Outcome\r\na;0,5\r\nb;50 %\r\n;\r\n",
        "model\toutcome\na \t.5\nb\tTRUE\nb\tno\n",
    ],
)
def test_outcomes_as_spreadsheets_save_them(text):
    Path("real.csv").write_bytes(text.encode())
    assert read_outcomes(Path("real.csv")) == {"a": 0.5, "b": 0.5}


@pytest.mark.parametrize(
    ("cell", "cause"), [('"1,234"', "thousands"), ("nan", "finite"), ("", "outcome")]
)
def test_an_unclear_outcome_is_refused(cell, cause):
    Path("real.csv").write_text(f"model,outcome\na,{cell}\n")
    with pytest.raises(InputError, match=cause):
        read_outcomes(Path("real.csv"))


def dataset(name, bugs, features, path="calc.py"):
    def row(number, prompt):
        patch = diff({path: "a = 1\n"}, {path: "a = 2\n"})
        given = {"instance_id": f"{name}-{number}", "repo": "o/r", "base_commit": "main"}
        return given | {
            "patch": patch,
            "test_patch": "",
            "FAIL_TO_PASS": ["t"],
            "problem_statement": prompt,
        }

    prompts = [BUG] * bugs + [FEATURE] * features
    write_lines(f"{name}.jsonl", (row(number, prompt) for number, prompt in enumerate(prompts)))
    return f"{name}.jsonl"


def verdicts(**solved):
    rows = (
        {"instance_id": f"bench-{n}", "model": model, "resolved": n in own}
        for model, own in solved.items()
        for n in range(200)
    )
    write_lines("verdicts.jsonl", rows)
    return "--results", "verdicts.jsonl"


def test_scores_are_reweighted_predict_outcomes_and_give_a_subset(cli):
    results = verdicts(mender=range(160), builder=range(150, 200), idle=range(10))
    Path("real.csv").write_text("model,outcome\nmender,0.3\nbuilder,0.7\nidle,0.1\n")
    given = (dataset("bench", 160, 40), "--reference", dataset("ours", 20, 80), *results)
    done = cli("profile", *given, "--outcomes", "real.csv", "--subset", 30, "--out", "out")
    tables = json.loads(Path("out/summary.json").read_text())["tables"]
    assert "bench over-represents work of the kind bug (80.0% against 20.0%)" in done.out
    assert [
        (row["model"], row["rank"], row["reweighted_rank"], round(row["reweighted"]["value"], 4))
        for row in tables["scores"]
    ] == [("mender", 1, 2, 0.2), ("builder", 2, 1, 0.8125), ("idle", 3, 3, 0.0125)]
    assert [(row["first"], row["real"]) for row in tables["reversals"]] == [("builder", True)]
    assert [row["pairs_in_order"] for row in tables["prediction"]] == ["2 of 3", "3 of 3"]
    prompts = [task.problem_statement for task in load_tasks(dataset="out/subsets/bench.jsonl")]
    assert (prompts.count(BUG), prompts.count(FEATURE)) == (6, 24)


@pytest.mark.parametrize(
    ("bench", "path", "why"),
    [((160, 40), "calc.go", "only 0.0%"), ((197, 3), "calc.py", "effective sample")],
)
def test_a_thin_overlap_is_refused(cli, bench, path, why):
    given = (dataset("bench", *bench), "--reference", dataset("ours", 20, 80, path))
    done = cli("profile", *given, *verdicts(mender=range(160)), "--out", "out")
    (row,) = json.loads(Path("out/summary.json").read_text())["tables"]["scores"]
    assert (done.code, row["reweighted"]) == (0, None) and why in done.out


def test_a_history_and_transcripts_are_real_work(cli, tmp_path):
    history = History(tmp_path / "calc")
    history.fix_clamp("fix: clamp at the limit")
    history.commit("Explain", {"README.md": "Calc\n"})
    turns = [
        ("2025-01-16T09:00:00Z", "Why does private_word fail?", ["grep -r a . 2>/dev/null"]),
        ("2025-01-17T09:00:00Z", f"{FEATURE} in the calculator", []),
        ("2025-01-17T10:00:00Z", "yes, go ahead", [("calc.go", None, "func Cube() {\n}\n")]),
    ]
    write_session(Path("sessions/a.jsonl"), codex, turns)
    real = ("--repo", history.path, "--transcripts", "sessions")
    done = cli("profile", dataset("bench", 9, 0), *real, "--json", "--out", "out")
    assert [
        (row["kind"], row["language"], row["lines"], row["has_like_task"]["bench"])
        for row in done.rows
        if row["set"] == "reference"
    ] == [
        ("docs", None, 1, False),
        ("bug", "Python", 2, True),
        ("question", None, None, False),
        ("feature", "Go", 2, False),
    ]
    assert "75.0% of the reference's work has no task" in done.err
    assert not any("private_word" in path.read_text() for path in Path("out").glob("*.json*"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "name the real work"),
        (("--repo", "nowhere"), "not a Git repository"),
        (("--transcripts", "bench.jsonl"), "no transcript"),
    ],
)
def test_bad_input_names_its_cause(cli, options, cause):
    done = cli("profile", dataset("bench", 3, 0), *options)
    assert done.code == 2 and cause in done.err
