"""What the words of an audit's report mean."""

from swt_audit.auditing.check import all_checks, all_kinds

ORACLES = {
    "prompt": "The prompt states this result.",
    "test": "One of the project's own tests asserts it.",
    "regression": "The code gave this result before the fix too.",
    "unfixed": "The wrong patch acts as the unfixed code does, on an input that shows the bug.",
    "crash": "The wrong patch crashes where gold returns.",
}
_DECISIONS = {
    "keep": "Every check that is needed finished, and found no flaw. The task may still have one.",
    "fix": "It has a flaw, which a repair or an edit can mend.",
    "drop": "It is broken beyond repair, or repeats another task.",
    "unknown": "No flaw was shown, but a check that is needed gave no answer.",
}
_EVIDENCE = {
    "witnessed": "Runs prove it, and its witness replays them.",
    "suspected": "It is inferred from reading the task.",
}
_STANDINGS = {
    "deciding": "It counts as a flaw, and decides the task's fate.",
    "lead": "Its rule is often wrong and no run confirmed it, so it counts nowhere.",
    "waived": "You accepted it. It counts in the rates, and decides nothing.",
    "model-labelled": "It is a model's opinion, and counts nowhere.",
    "in the grader": "It is a hole in the grader that the task shares. It counts in the rate.",
}
_MARKS = {
    "covered, missed": "Whether the graded test files run this line of gold.",
    "differs": "The other patch does not have this line.",
    "killed": "A graded test fails with this mutant, a small wrong change to gold.",
    "survived": "The graded tests that reach the mutant pass.",
    "equivalent": "It survived, and acted like gold on every input that was tried.",
    "witnessed": "It survived, and another test shows it to be wrong.",
}
_KEYS = {"/": "Search.", "j, k": "The next task, and the one before.", "a, w, d, u, n": "Triage."}


def legend() -> dict[str, dict[str, str]]:
    return {
        "Decisions": _DECISIONS,
        "Kinds of finding": {kind: all_checks()[kind].description for kind in all_kinds()},
        "Evidence": _EVIDENCE,
        "A finding's standing": _STANDINGS,
        "Oracles: why gold's result is the right one": ORACLES,
        "Marks in a diff": _MARKS,
        "Keys": _KEYS,
    }
