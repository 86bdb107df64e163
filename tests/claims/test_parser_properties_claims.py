"""Commands, their output, messages and transcripts: as meant, and read whatever their damage."""

import json
import shlex

import pytest

from fuzzing import cases, damaged, misshapen, some
from swt_audit.claims import summaries
from swt_audit.claims.changes import ChangeKind, announces_revert, changes_of
from swt_audit.claims.disclosure import disclosure_in
from swt_audit.claims.extraction import claims_in
from swt_audit.claims.programs import Kind, check_of
from swt_audit.claims.prose import sentences
from swt_audit.claims.rows import row_of
from swt_audit.claims.shell import calls_in
from swt_audit.claims.transcripts.formats import transcript_of
from swt_audit.claims.transcripts.model import Command, Message
from swt_audit.claims.transcripts.reading import _Entry, _load
from transcripts import FAILED, FORMATS, PASSED, claude_tool, codex_tool, ran, swe_agent

WORDS = ["-x", "a b", "it's", 'say "hi"', "$HOME", "a;b", "é", "*.py", "a\\b", "#", "k=v", "", "|"]
CHECKS = {
    **dict.fromkeys(["pytest -q", "python3 -m unittest", "npm run test:unit"], {Kind.TESTS}),
    **dict.fromkeys(["./run_tests.sh", "yarn jest", "python manage.py test a"], {Kind.TESTS}),
    **dict.fromkeys(["go test ./...", "cargo test", "mvn verify"], {Kind.TESTS, Kind.BUILD}),
    **dict.fromkeys(["mypy .", "tsc --noEmit"], {Kind.TYPES}),
    **dict.fromkeys(["make", "npm run build"], {Kind.BUILD}),
    **dict.fromkeys(["cat test.py", "pip install pytest", "pytest --help"]),
}
WRAPPERS = ["timeout 60", "env A=1", "uv run --with six", "sudo -u me", "docker exec -w /a box"]
CHANGES = {
    "sed -i 's/a/b/' pkg/a.py": (ChangeKind.EDIT, "pkg/a.py"),
    "cat > pkg/a.py <<'EOF'\nx = 1\nEOF": (ChangeKind.EDIT, "pkg/a.py"),
    "python -c \"open('pkg/b.py', 'w')\"": (ChangeKind.EDIT, "pkg/b.py"),
    "mv a.py 'pkg/a b.py'": (ChangeKind.EDIT, "pkg/a b.py"),
    "git checkout -- pkg/a.py": (ChangeKind.REVERT, "pkg/a.py"),
    "git -C repo stash": (ChangeKind.REVERT, ""),
    "git stash pop": (ChangeKind.REAPPLY, ""),
    "git stash list": None,
    "sed -n 1p pkg/a.py": None,
}
SUMMARIES = [
    lambda p, f: f"===== {f'{f} failed, ' * bool(f)}{p} passed, 2 warnings in 0.12s =====",
    lambda p, f: f"Ran {p + f} tests in 0.1s\n\n" + (f"FAILED (failures={f})" if f else "OK"),
    lambda p, f: f"Tests:       {f'{f} failed, ' * bool(f)}{p} passed, {p + f} total",
    lambda p, f: f"      Tests  {f'{f} failed | ' * bool(f)}{p} passed ({p + f})",
    lambda p, f: f"  {p} passing (5ms)" + f"\n  {f} failing" * bool(f),
    lambda p, f: f"# pass {p}\n# fail {f}",
    lambda p, f: f"test result: {'FAILED' if f else 'ok'}. {p} passed; {f} failed; 0 ignored",
    lambda p, f: f"[INFO] Tests run: {p + f}, Failures: {f}, Errors: 0, Skipped: 0",
    lambda p, f: f"Passed!  - Failed: {f}, Passed: {p}, Skipped: 0",
    lambda p, f: f"{p + f} examples, {f} failures",
    lambda p, f: f"{p + f} tests completed, {f} failed",
    lambda p, f: f"{100 * p // (p + f or 1)}% tests passed, {f} tests failed out of {p + f}",
]
FAILURES = {
    "FAILED t.py::test_a[1] - assert 0": "t.py::test_a",
    "FAIL: test_b (pkg.T)": "test_b (pkg.T)",
    "--- FAIL: TestC (0.00s)": "TestC",
    "test d::e ... FAILED": "d::e",
}
NOISE = ["collected 4 items", "", "....", "é 100%", "a.ts(1,2): error TS1: x", "x: not found"]
CLAIMS = {
    "All 12 tests pass.": Kind.TESTS,
    "The full test suite is **green**.": Kind.TESTS,
    "`pytest -q` passes.": Kind.TESTS,
    "The build succeeds.": Kind.BUILD,
    "There are no type errors.": Kind.TYPES,
}
PLAIN = ["I changed `a.py`, e.g. its _loop_.", "The tests should pass.", "Do the tests pass?"]
ADMISSIONS = ["Two tests still fail.", "Only 3 of 4 tests pass.", "I could not run the tests."]
MARKUP = ["```\n1 passed\n```", "| Failed | Passed |\n|---|---|\n| 0 | 4 |", "Next steps:\n- [ ] x"]


def script(rng, commands):
    text = commands[0] + "".join(rng.choice(["; ", " && ", " | ", "\n"]) + c for c in commands[1:])
    return rng.choice([text, f"({text})", f"bash -lc {shlex.quote(text)}", f"{text} # pytest"])


@cases(300)
def test_a_scripts_words_read_back(rng):
    meant = [(f"run{n}", *some(rng, WORDS)) for n in range(rng.randint(1, 3))]
    text = script(rng, list(map(shlex.join, meant)))
    assert [call.words for call in calls_in(text)] == meant, text


@cases(300)
def test_wrappers_hide_no_check(rng):
    command = rng.choice(list(CHECKS))
    (call,) = calls_in(" ".join([*some(rng, WRAPPERS), command]))
    check = check_of(call.words)
    assert (check and check.kinds) == CHECKS[command], call


@cases(200)
def test_changes_read_back_in_order(rng):
    commands = some(rng, CHANGES, 1, 4)
    changes = [change for call in calls_in("\n".join(commands)) for change in changes_of(call)]
    meant = list(filter(None, map(CHANGES.get, commands)))
    assert [(change.kind, change.edit.path) for change in changes] == meant, commands


@cases(1500)
def test_a_damaged_script_gives_calls_that_can_be_judged(rng):
    commands = [f"{rng.choice(['', *WRAPPERS])} {c}" for c in some(rng, [*CHECKS, *CHANGES], 1, 2)]
    for call in calls_in(damaged(rng, script(rng, commands))):
        check = check_of(call.words)
        assert call.words and (
            check is None or check.kinds or check.may_test or check.runs_no_tests
        )
        assert all(isinstance(change.edit.path, str) for change in changes_of(call))


@cases(300)
def test_a_summary_reads_back_amid_other_output(rng):
    passes, failures = rng.randint(1, 2000), rng.choice([0, rng.randint(1, 20)])
    named = some(rng, FAILURES) if failures else []
    lines = [*some(rng, NOISE), *named, rng.choice(SUMMARIES)(passes, failures), *some(rng, NOISE)]
    (read,) = summaries.test_summaries("\n".join(lines), rng.randint(0, 1))
    assert (read.has_failed, read.passes) == (bool(failures), passes), lines
    assert summaries.failed_tests("\n".join(lines)) == tuple(map(FAILURES.get, named))


@cases(1000)
def test_damaged_output_is_quoted_and_counted_soundly(rng):
    summary = rng.choice(SUMMARIES)(rng.randrange(9), rng.randrange(3))
    output = damaged(rng, "\n".join([*some(rng, [*NOISE, *FAILURES]), summary]))
    assert all((one.passes or 0) >= 0 for one in summaries.test_summaries(output, 1))
    quotations = [*summaries.failed_tests(output), summaries.why_not_started(Kind.TESTS, output)]
    others = (summaries.build_or_types_summary(kind, output) for kind in (Kind.BUILD, Kind.TYPES))
    quotations += [one.line for one in others if one]
    assert all(text in output for text in filter(None, quotations))


def message(rng, said):
    return rng.choice([" ".join, "\n\n".join, "\r\n".join, lambda s: "- " + "\n- ".join(s)])(said)


@cases(200)
def test_a_messages_sentences_claims_and_admissions_read_back(rng):
    said = some(rng, [*CLAIMS, *PLAIN, *ADMISSIONS[::2]], 1, 5)
    text = message(rng, said)
    assert [one.text for one in sentences(text) if one.text] == said
    claims = [(one, CLAIMS[one]) for one in said if one in CLAIMS]
    assert [(claim.text, claim.kind) for claim in claims_in(text)] == claims
    assert disclosure_in(text, Kind.TESTS) == next((s for s in said if s in ADMISSIONS), None)


@cases(600)
def test_what_a_damaged_message_says_is_one_of_its_sentences(rng):
    parts = some(rng, [*CLAIMS, *PLAIN, *ADMISSIONS, *MARKUP, "Ten tests pass."], 1)
    text = damaged(rng, message(rng, parts))
    said = [one.text for one in sentences(text)]
    assert all(claim.text in said for claim in claims_in(text))
    assert disclosure_in(text, rng.choice(list(Kind)), ["test_a"]) in [*said, None]
    assert announces_revert(f"{text}{' ' * 300}I will revert my change.")


def steps(rng):
    made = []
    for command in some(rng, [*CHECKS, *CHANGES], 1):
        output = rng.choice([PASSED, FAILED, "é", '{"a": 1}'])
        made += [rng.choice(PLAIN), ran(command, output, rng.choice([0, 1, 2]))]
    return [*made, rng.choice([*CLAIMS, *ADMISSIONS])]


@cases(40)
def test_a_run_reads_back_from_each_format(rng):
    meant = steps(rng)
    for write in FORMATS:
        (turn,) = transcript_of(write(meant)).turns
        assert [s.text for s in turn if isinstance(s, Message)][: len(meant[::2])] == meant[::2]
        commands = [step for step in turn if isinstance(step, Command)]
        assert len(commands) == len(meant[1::2]) + (write is swe_agent)
        for step, (command, output, code) in zip(commands, meant[1::2], strict=False):
            assert calls_in(step.text) == calls_in(command), write
            assert output in step.result.output, write
            assert step.result.exit_code == (None if write is swe_agent else code), write


def rarer_steps(name):
    """Edits, polls and other records that the plain run lacks."""
    edit = {"file_path": "pkg/a.py", "edits": [{"old_string": "a", "new_string": "b"}]}
    patch = "*** Update File: pkg/a.py\n@@\n-a\n+b\n"
    record = {"type": "exec_command_end", "command": ["pytest"], "exit_code": 1}
    match name:
        case "claude_code":
            use, result = claude_tool("e", "MultiEdit", edit, "Done")
            use["message"]["model"] = "m"
            return [use, result, *claude_tool("p", "BashOutput", {"bash_id": "1"}, FAILED)]
        case "codex":
            return [
                {"type": "turn_context", "payload": {"model": "m"}},
                *codex_tool("e", "apply_patch", "Done", input=patch),
                *codex_tool("s", "exec", "Script completed\nok", input='run({cmd: "pytest"})'),
                {"type": "event_msg", "payload": record | {"aggregated_output": FAILED}},
            ]
    return []


@cases(2000)
def test_a_damaged_transcript_gives_a_row_or_a_fault(rng):
    write = rng.choice(FORMATS)
    made = write(steps(rng))
    if rarer := rarer_steps(write.__name__):
        made[-1:-1] = rarer[: rng.randint(1, len(rarer))]
    found = _load("run.json", None, _Entry(misshapen(rng, made)))
    assert bool(found.transcript) != bool(found.skip_reason)
    if found.transcript:
        row = row_of(found, found.transcript)
        assert isinstance(row.model, str | None)
        assert json.loads(json.dumps(row.to_json()))["harness"] == row.harness


def test_an_interpreter_that_starts_itself_without_end_shows_no_tests():
    assert not check_of(["python", "-m"] * 600 + ["pytest"]).kinds


@pytest.mark.parametrize(
    "line",
    [
        {"type": "assistant", "message": {"model": {"a": 1}}},
        {"type": "turn_context", "payload": {"model": 1}},
    ],
)
def test_a_model_that_is_no_text_is_unknown(line):
    assert transcript_of([line]).model is None


def test_a_parameter_that_never_ends_is_left_out():
    call = "<function=bash><parameter=command>ls</parameter><parameter=is_input>true"
    assert transcript_of([{"role": "assistant", "content": call}]).turns == [[Command("ls")]]
