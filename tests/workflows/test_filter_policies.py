"""Decisions from a matrix, with nothing run."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from helpers import write_lines
from swt_audit import InputError, Prediction
from swt_audit.cli.filter import PolicyName
from swt_audit.source.changes import File
from swt_audit.source.patches.edits import EditedTree
from swt_audit.workflows.filter import regressions
from swt_audit.workflows.filter.assessment import assess
from swt_audit.workflows.filter.candidates import Candidate, read_candidates
from swt_audit.workflows.filter.contest import Contest
from swt_audit.workflows.filter.matrix import ERROR, NOT_REACHED, RAISED, Fix, Input, Matrix
from swt_audit.workflows.filter.overlap import overlaps
from swt_audit.workflows.filter.policies import POLICIES, decide, ranks
from swt_audit.workflows.filter.verdicts import read_verdicts

BEFORE = {"bug": False, "old": True, "wrong": False, "moody": False}


def fix(essence, passed="", broken="", **fields):
    tests = {"passed": frozenset(passed.split()), "broken": frozenset(broken.split())}
    return Fix(essence=essence, **tests, **fields)


def kept(policy, *fixes, tests="bug old", flaky=""):
    matrix = Matrix(fixes, {test: BEFORE[test] for test in tests.split()}, frozenset(flaky.split()))
    return [decision.kept for decision in decide(matrix, POLICIES[policy])]


def test_the_command_offers_every_policy():
    assert list(PolicyName) == list(POLICIES)


def test_the_papers_rules():
    fixes = fix("a", "bug old"), fix("b", "old"), fix("c", "bug")
    assert kept("paper", *fixes) == kept("paper-strict", *fixes) == [True, False, False]
    assert kept("paper", fix("a", "old"), tests="old") == [True]
    assert kept("paper-strict", fix("a", "old"), tests="old") == [False]


def test_only_agreement_sets_tests_aside():
    fixes = fix("a", "bug"), fix("b", "moody")
    tests = {"tests": "bug wrong moody", "flaky": "moody"}
    assert kept("agreement", *fixes, **tests) == [True, False]
    assert kept("paper", *fixes, **tests) == [False, False]


@pytest.mark.parametrize("policy", POLICIES)
def test_a_lone_fix_with_no_evidence_is_not_kept(policy):
    assert kept(policy, fix("a"), tests="") == [None]


def test_a_test_that_passes_anyway_is_no_evidence_by_default():
    lone = fix("a", "old", reached=True)
    assert kept("corroborated", lone) == kept("combined", lone) == [None]


def test_the_larger_of_two_groups_wins():
    fixes = fix("a", "wrong"), fix("b", "bug"), fix("c", "bug")
    assert kept("agreement", *fixes, tests="bug wrong") == [False, True, True]


def test_votes_decide_where_tests_do_not():
    fixes = fix("a"), fix("b"), fix("b"), fix("c", fault="empty"), fix("c", fault="empty")
    expected = [False, True, True, False, False]
    assert kept("votes", *fixes) == kept("agreement", *fixes, tests="") == expected
    assert kept("agreement", fix("a", "bug"), fix("b"), fix("b")) == [True, False, False]


def test_regressions():
    fixes = fix("a", "bug", "x"), fix("b", "bug", reached=True), fix("c", "bug")
    assert kept("regression", *fixes) == [False, True, None]
    assert kept("combined", *fixes) == [False, True, True]
    assert kept("combined", fix("a", "bug", "x"), fix("b", "bug", "x y")) == [True, False]
    assert kept("combined", fix("a", "bug", "x")) == [False]


def test_a_broken_test_is_excused_only_by_fixes_that_have_a_say():
    right = fix("a", "bug", "x")
    assert kept("combined", right, right, fix("b")) == [True, True, False]
    assert kept("combined", *[fix("a", "", "x")] * 2) == [False, False]


def test_the_default_keeps_a_group_that_has_equivalent_fixes():
    fixes = fix("a", "bug", size=99), fix("a", "bug", size=99), fix("b", "bug"), fix("c")
    assert kept("corroborated", *fixes) == [True, True, True, False]


def test_on_tests_alone_the_default_needs_a_small_fix():
    small, larger, large = (fix(str(size), "bug", size=size) for size in (2, 10, 11))
    assert kept("corroborated", large, larger, small, fix("c")) == [True, True, True, False]
    assert kept("corroborated", larger) == [True]
    assert kept("corroborated", large) == [None]
    assert kept("corroborated", fix("a", "bug", "x"), larger) == [False, True]


def test_on_votes_alone_the_default_needs_three_and_a_majority():
    fixes = fix("a"), fix("a"), fix("a"), fix("b"), fix("c")
    assert kept("corroborated", *fixes, fix("", fault="empty")) == [True] * 3 + [None, None, False]
    assert kept("corroborated", *fixes, fix("d")) == [None] * 6
    assert kept("corroborated", *fixes[:2]) == [None, None]


def test_the_default_abstains_where_a_broken_test_is_excused():
    assert kept("corroborated", *[fix("a", "bug", "x")] * 2) == [None, None]


def test_the_default_takes_no_side_on_a_test_that_many_fixes_break():
    breaking, sparing = fix("a", "bug", "x"), fix("b", "bug")
    assert kept("corroborated", *[breaking] * 3, *[sparing] * 6) == [None] * 9
    assert kept("corroborated", *[breaking] * 3, *[sparing] * 7) == [False] * 3 + [True] * 7
    assert kept("corroborated", *[breaking] * 2, sparing) == [False, False, True]
    others = fix("c", "bug", "x y"), fix("d")
    assert kept("corroborated", *[breaking] * 3, *others) == [None] * 3 + [False] * 2


def test_one_fix_that_passes_a_test_does_not_have_many_rejected():
    lone, rivals = fix("a", "bug"), [fix(essence) for essence in "bcdef"]
    assert kept("corroborated", lone, *rivals[:4]) == [True] + [False] * 4
    assert kept("corroborated", lone, *rivals) == [None] * 6
    assert kept("corroborated", lone, lone, *rivals) == [True] * 2 + [False] * 5


@pytest.mark.parametrize(("crashing", "verdict"), [(4, False), (5, None)])
def test_one_fix_that_keeps_a_value_does_not_have_many_rejected(crashing, verdict):
    fixes = [*(fix(str(n), results=(ERROR,)) for n in range(crashing)), fix("a", results=("1",))]
    decisions = decide(Matrix(fixes, inputs=[Input("f()", "1")]), POLICIES["corroborated"])
    assert [one.kept for one in decisions[:crashing]] == [verdict] * crashing


def test_the_default_scores_what_it_keeps_above_the_rest():
    def score(*fixes):
        return decide(Matrix(fixes, BEFORE), POLICIES["corroborated"])[0].score

    assert score(*[fix("a")] * 3, fix("b")) > score(*[fix("a", "bug", "x")] * 9)


def test_ranks_do_not_follow_the_order_of_the_files():
    fixes = [fix("a", fault="no"), fix("b", "bug", size=9), fix("c", "bug", size=2), fix("d")]
    for step in (1, -1):
        matrix = Matrix(fixes[::step], BEFORE)
        assert ranks(matrix, decide(matrix, POLICIES["combined"])) == [4, 2, 1, 3][::step]


def candidate(task, model):
    return Candidate(Prediction(instance_id=task, model=model, patch="x"), Path(model), 1)


def test_the_figures():
    def contest(task, *fixes):
        return Contest(task, [candidate(task, model) for model in "ab"], Matrix(fixes, BEFORE))

    contests = [
        contest("1", fix("p", "bug"), fix("q")),
        contest("2", fix("p", "bug", size=1), fix("q", "bug", size=2)),
        contest("3", fix("p"), fix("q")),
        contest("4", fix("p", "bug"), fix("q", "bug")),
    ]
    right = {("1", "a"), ("2", "b"), ("3", "a")}
    verdicts = {(task, model): (task, model) in right for task in "123" for model in "ab"}
    tables = {table.name: table.rows for table in assess(contests, "agreement", verdicts)}
    shares = {
        row["policy"]: [(row[k].count, row[k].n) for k in ("precision", "recall", "abstention")]
        for row in tables["policies"]
    }
    assert shares["agreement"] == [(2, 3), (2, 3), (2, 6)]
    assert shares["keep everything"] == [(3, 6), (3, 3), (0, 6)]
    assert [row["tasks"] for row in tables["picks"]] == [2, 2, 1.5, 1.5, 3]
    recalls = [row["recall"].value for row in tables["curve"]]
    assert recalls == sorted(recalls) and recalls[0] < recalls[-1] == 1


def predictions(path, *models):
    rows = [{"instance_id": "t", "model_name_or_path": m, "model_patch": "x"} for m in models]
    return write_lines(path, rows)


def test_samples_are_numbered_and_no_file_votes_twice():
    files = [predictions("one.jsonl", "m", "m"), predictions("two.jsonl", "m", "n")]
    assert [one.name for one in read_candidates(files, ["t"])] == ["m", "m#2", "m#3", "n"]
    with pytest.raises(InputError, match="given 2 times"):
        read_candidates([files[0], files[0].resolve()], ["t"])
    with pytest.raises(InputError, match="which task"):
        read_candidates([Path("a.patch")], ["t", "u"])


def test_verdicts_on_samples_of_one_model():
    fixes = read_candidates([predictions(f"run{n}.jsonl", "m") for n in (1, 2)], ["t"])
    row = {"instance_id": "t", "model": "m"}
    first = write_lines("run1.verdicts.jsonl", [row | {"resolved": True}])
    second = write_lines("run2.verdicts.jsonl", [row | {"resolved": False}])
    assert read_verdicts([second, first], fixes) == {("t", "m"): True, ("t", "m#2"): False}
    other = write_lines("other.jsonl", [row | {"resolved": False}])
    with pytest.raises(InputError, match="second verdict"):
        read_verdicts([other, first], fixes)


def test_a_pick_with_no_verdict_is_not_replaced_by_the_next():
    contest = Contest(
        "1", [candidate("1", m) for m in "ab"], Matrix([fix("p", "bug"), fix("q")], BEFORE)
    )
    tables = {table.name: table.rows for table in assess([contest], "combined", {("1", "b"): True})}
    assert tables["picks"] == []


def test_verdicts_find_their_fixes():
    fixes = read_candidates([predictions("a.jsonl", "org/m"), predictions("b.jsonl", "n")], ["t"])

    def lists(name, resolved):
        ids = {
            "resolved": ["t"] * resolved + ["other"],
            "unresolved": ["t"] * (not resolved) + ["u"],
        }
        Path(name).write_text(json.dumps(ids))
        return Path(name)

    expected = {("t", "org/m"): True, ("t", "n"): False}
    rows = [{"instance_id": t, "model": m, "resolved": v} for (t, m), v in expected.items()]
    for paths in (
        [lists("b.verdicts.json", False), lists("a.verdicts.json", True)],
        [lists("n.run.json", False), lists("org__m.run.json", True)],
        [lists("first.json", True), lists("second.json", False)],
        [write_lines("rows.jsonl", rows)],
    ):
        assert read_verdicts(paths, fixes) == expected
    with pytest.raises(InputError, match="none of these fixes"):
        read_verdicts([Path("first.json")], fixes)
    with pytest.raises(InputError, match="several"):
        read_verdicts([Path("a.verdicts.json")], [fixes[0], replace(fixes[0], sample=2)])


def compared(*fixes, before="old", wanted=(), passed="bug"):
    """The default's decisions on fixes that are each a size, and a result for one input."""
    own = [fix(str(n), passed, size=size, results=(one,)) for n, (size, one) in enumerate(fixes)]
    matrix = Matrix(own, {"bug": False}, inputs=[Input("f(1)", before, wanted=wanted)])
    return [decision.kept for decision in decide(matrix, POLICIES["corroborated"])]


def test_fixes_that_behave_alike_vote_together():
    assert compared((2, "a"), (30, "a")) == [True, True]
    assert compared((1, "b"), (2, "a"), (30, "a")) == [None, True, True]
    assert compared((1, "b"), (2, "a")) == [True, None]
    assert compared((20, "a"), (30, "a")) == [None, None]
    assert compared((20, "a"), (30, "a"), (40, "a")) == [True] * 3
    assert compared((2, RAISED), (3, ERROR), before=ERROR) == [True, True]


def test_a_fix_that_breaks_old_behaviour_falls():
    assert compared((1, ERROR), (2, "old")) == [False, True]
    assert compared((1, "new"), (2, "old"), (3, "old")) == [None, True, True]
    assert compared((2, NOT_REACHED), (1, "old")) == [None, True]
    assert compared((1, "new"), (2, "new"), (3, "old")) == [True, True, None]


def test_a_fix_that_leaves_the_prompts_example_wrong_falls():
    assert compared((1, "b"), (2, "b"), (3, "a"), wanted=["a"]) == [False, False, True]
    assert compared((1, "old"), wanted=["a"]) == [False]
    # No fix gives it, so the prompt may spell the same result in another way.
    assert compared((1, "b"), wanted=["a"]) == [True]
    assert compared((1, "old"), (2, "a"), wanted=["a"], passed="") == [False, True]


def test_with_no_test_a_fix_that_behaves_like_the_majority_is_kept():
    results = {"a": "new", "b": "new", "c": "old"}
    fixes = [fix(name, results=(results[name],)) for name in "aaabc"]
    matrix = Matrix(fixes, inputs=[Input("f(1)", "old")])
    assert [one.kept for one in decide(matrix, POLICIES["corroborated"])] == [True] * 4 + [None]


@pytest.mark.parametrize("policy", ["combined", "corroborated"])
def test_the_fix_that_makes_most_of_the_others_changes_ranks_first(policy):
    before = "def a():\n    return 1\ndef b():\n    return 2\n"
    tree = SimpleNamespace(file=lambda _: File(before.encode()))
    one_place = before.replace("1", "10")
    texts = [
        one_place,
        before.replace("2", "20"),
        one_place.replace("2", "20  "),
        "# none\n" + before,
    ]
    shares = overlaps([EditedTree(tree, {"a.py": File(text.encode())}) for text in texts])
    assert shares == [0.25, 0.25, 1, 0]
    fixes = [replace(fix(str(n), "bug"), overlap=share) for n, share in enumerate(shares)]
    matrix = Matrix(fixes, BEFORE)
    assert ranks(matrix, decide(matrix, POLICIES[policy])) == [2, 3, 1, 4]


def test_a_huge_test_file_is_run_only_if_it_is_the_best_match(monkeypatch):
    def tests(count):
        return "import calc\n" + "def test_it(): pass\n" * count

    files = {"test_best.py": tests(1500), "test_huge.py": tests(1500), "test_small.py": tests(9)}
    tree = SimpleNamespace(paths=list(files), text=files.get, read=lambda p: files[p].encode())
    monkeypatch.setattr(regressions, "changed_names", lambda _: {"calc"})
    monkeypatch.setattr(regressions, "tests_mentioning", lambda *_: list(files))
    chosen = regressions.own_test_files(tree, list(files), [SimpleNamespace(edits=None)])
    assert chosen == ["test_best.py", "test_small.py"]
