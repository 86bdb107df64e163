"""Tasks from what developers asked their agents."""

import json
import random
import string
from pathlib import Path

import pytest

from helpers import CALC, CLAMP_TEST
from history import TESTS, History
from sessions import claude_code, codex, write_session
from swt_audit.claims.requests import read_requests
from swt_audit.source.git.repository import Repository
from swt_audit.workflows.mine.drop_reasons import Dropped
from swt_audit.workflows.mine.history import history as read_history
from swt_audit.workflows.mine.transcripts.prompts import Prompts
from swt_audit.workflows.mine.transcripts.secrets import REMOVED, redacted
from swt_audit.workflows.mine.transcripts.tracing import traces

ASK = "clamp should give the limit for numbers above it"
CLAMP = [
    ("calc.py", "        return number\n", "        return LIMIT\n"),
    (TESTS, "", CLAMP_TEST),
]
both_formats = pytest.mark.parametrize("form", [claude_code, codex])


def at(day, hour=9):
    """A time before the commit of that day. The first commit is on the 16th."""
    return f"2025-01-{day}T{hour:02}:00:00Z"


def function(name, factor=3):
    body = f"    scaled = number * {factor}\n    return scaled + len('{name}')\n"
    return f"\n\ndef {name}(number):\n{body}"


def adds(name, factor=3):
    return ("calc.py", "", function(name, factor))


def statements(history, form, *sessions):
    """Each change's subject, with its statement or the reason why it has none."""
    for number, turns in enumerate(sessions):
        write_session(Path(f"sessions/{number}.jsonl"), form, turns)
    repository = Repository("calc", history.path)
    commits = read_history(repository, "HEAD", None, None)
    found = traces(repository, commits, read_requests(["sessions"], print))
    prompts, said = Prompts(found, redact=True), {}
    for change in (trace.change for trace in found):
        try:
            said[change.subject] = prompts.text_of(change.sha, "")
        except Dropped as dropped:
            said[change.subject] = dropped.step.name
    return said


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "calc")


@both_formats
def test_each_commit_gets_its_own_request(history, form):
    history.fix_clamp("Clamp")
    history.commit("By hand", appended={"calc.py": function("manual")})
    history.commit("Triple", appended={"calc.py": function("triple")})
    turns = [
        (at(16), ASK, CLAMP),
        (at(17), "What does the limit mean?", []),
        (at(18), "Now add a function that triples a number", [adds("triple")]),
        (at(19), "Write the manual function once more", [adds("manual")]),
    ]
    assert statements(history, form, turns) == {
        "Clamp": ASK,
        "By hand": "UNTRACED",
        "Triple": "Now add a function that triples a number",
    }


@both_formats
@pytest.mark.parametrize("undo", [["git checkout -- calc.py"], []])
def test_an_abandoned_attempt_is_left_out(history, form, undo):
    history.commit("Triple", appended={"calc.py": function("triple")})
    abandoned = [(at(16, 7), "Add a function that scales by seven", [adds("triple", 7), *undo])]
    accepted = [(at(16), "Add a function that scales by three", [adds("triple")])]
    assert statements(history, form, abandoned, accepted) == {"Triple": accepted[0][1]}


@both_formats
def test_a_squashed_commit_has_all_of_its_requests(history, form):
    history.commit("Both", appended={"calc.py": function("triple") + function("halve", 0.5)})
    first = [(at(16, 7), "Add a function that triples", [adds("triple")])]
    second = [(at(16), "Add a function that halves", [adds("halve", 0.5)])]
    assert statements(history, form, second, first) == {"Both": f"{first[0][1]}\n\n{second[0][1]}"}


def test_the_task_has_the_code_that_was_accepted_in_the_end(history):
    history.commit("Triple", appended={"calc.py": function("triple", 4)})
    history.commit("Touch up", {"calc.py": CALC["calc.py"] + function("triple")})
    history.commit("Test", appended={TESTS: "\n\ndef test_triple():\n    assert calc.triple(1)\n"})
    test = (TESTS, "", "def test_triple():\n    assert calc.triple(1)\n")
    turns = [(at(16), "Add a function that triples", [adds("triple", 4), test])]
    assert statements(history, claude_code, turns) == {"Triple": turns[0][1]}


def test_going_to_another_branch_undoes_nothing(history):
    history.fix_clamp("Clamp")
    turns = [(at(16), ASK, [*CLAMP, "git checkout -b clamp origin/main", "git checkout main"])]
    assert statements(history, claude_code, turns) == {"Clamp": ASK}


def test_writing_a_whole_file_does_not_claim_its_old_lines(history):
    by_hand = CALC["calc.py"] + function("manual")
    history.commit("By hand", {"calc.py": by_hand})

    def with_original(turns):
        for line in claude_code(turns):
            yield line | {"toolUseResult": {"originalFile": by_hand}}

    turns = [(at(16), "Add a docstring to the module", [("calc.py", None, f'"Calc"\n{by_hand}')])]
    assert statements(history, with_original, turns) == {"By hand": "UNTRACED"}


def test_a_reverted_change_was_not_accepted(history):
    history.commit("Triple", appended={"calc.py": function("triple")})
    sha = history.git("rev-parse", "HEAD")
    history.commit("Docs", {"README.md": "All about calc\n"})
    history.commit(f"Revert\n\nThis reverts commit {sha}.", CALC)
    turns = [(at(16), "Add a function that triples", [adds("triple")])]
    assert set(statements(history, codex, turns).values()) == {"UNTRACED"}


@both_formats
@pytest.mark.parametrize(
    ("earlier", "request_", "expected"),
    [
        ("Why is clamp(11) not 10?", "ok, fix it", "Why is clamp(11) not 10?\n\nok, fix it"),
        ("How could we limit numbers?", "Go with option 2", "NEEDS_CONTEXT"),
        (
            "Plan how to limit numbers",
            "Implement the plan.",
            "Plan how to limit numbers\n\nImplement the plan.",
        ),
        ("Explain the limit to me", "<command-name>/next</command-name>", "NEEDS_CONTEXT"),
        ("Explain the limit to me", f"<b> {ASK}", f"<b> {ASK}"),
        (None, "fix it", "NEEDS_CONTEXT"),
        ("Hello, how are you?", ASK, ASK),
    ],
)
def test_a_request_keeps_the_turns_that_it_needs(history, form, earlier, request_, expected):
    history.fix_clamp("Clamp")
    turns = [(at(16, 8), earlier, []), (at(16), request_, CLAMP)]
    assert statements(history, form, turns if earlier else turns[1:]) == {"Clamp": expected}


def test_a_request_that_follows_on_from_another_change_is_dropped(history):
    history.commit("Triple", appended={"calc.py": function("triple")})
    history.commit("Halve", appended={"calc.py": function("halve", 0.5)})
    turns = [
        (at(16), "Add a function that triples", [adds("triple")]),
        (at(17), "Do the same for halves", [adds("halve", 0.5)]),
    ]
    assert statements(history, codex, turns)["Halve"] == "NEEDS_CONTEXT"


def test_what_the_harness_adds_is_not_the_developers_words(history):
    history.fix_clamp("Clamp")
    typed = (
        f"<ide_opened_file>calc.py</ide_opened_file>\n{ASK}<system-reminder>Hi</system-reminder>"
    )
    turns = [(at(16), typed, CLAMP)]
    assert statements(history, claude_code, turns, turns) == {"Clamp": ASK}


def token(length, letters=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(letters, k=length))


@pytest.mark.parametrize("around", ["My key is {}.", "export A_TOKEN={}", '{{"auth": "{}"}}', "{}"])
@pytest.mark.parametrize(
    "secret",
    [
        "AKIA" + token(16, string.ascii_uppercase),
        "ghp_" + token(36),
        "sk-ant-api03-" + token(95),
        "hf_" + token(34, string.ascii_letters),
        "xoxb-1234567890-1234567890-" + token(24),
        token(40, "0123456789abcdef"),
        f"-----BEGIN RSA PRIVATE KEY-----\n{token(64)}\nabc\n-----END RSA PRIVATE KEY-----",
    ],
    ids=lambda secret: secret[:4],
)
def test_a_key_is_removed(secret, around):
    cleaned = redacted(f"Please log in.\n{around.format(secret)}\nThen go on.")
    assert REMOVED in cleaned and secret[-12:] not in cleaned
    assert cleaned.startswith("Please log in.\n") and cleaned.endswith("\nThen go on.")


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("The password is hunter22.", f"The password is {REMOVED}."),
        ("Use postgres://app:s3!cret@db/x", f"Use postgres://app:{REMOVED}@db/x"),
        ("DB_PASSWORD=swordfish make", f"DB_PASSWORD={REMOVED} make"),
        ("password=SuperSecretPass", f"password={REMOVED}"),
        ("db_password: Tr0ub4dor(3x", f"db_password: {REMOVED}"),
        ("DB_PASS=Xk9mQ2zLp", f"DB_PASS={REMOVED}"),
        ("mysql -u root -pS3cr3tPw9", f"mysql -u root -p{REMOVED}"),
        ("the password for staging is Xk9!mQ2zLp", f"the password for staging is {REMOVED}"),
        ("/var/home/dana/.claude/-home-dana-shop/a", "~/.claude/~-shop/a"),
        ("See /home/dana/a.py and /Users/dana/b", "See ~/a.py and ~/b"),
        ("In C:\\Users\\Dana Lee\\calc.py", "In ~\\calc.py"),
    ],
)
def test_a_password_or_a_home_folder_is_removed(text, cleaned):
    assert redacted(text) == cleaned


@pytest.mark.parametrize(
    "text",
    [
        "test_parse_iso8601_with_utc_offset fails in src/dateutil/parser/isoparser.py",
        "The token parser should treat password fields like getHTTPResponseCode2 does",
        "Add basic HTTP/2 support to GET /home/settings, and fix password reset/change",
        "Set max_tokens=16384 in src/api/v2/s3/S3ClientV2Impl.java, with password: str = None",
        "Add an api_key argument, and read token = next(tokens) from app/home/views.py",
    ],
)
def test_ordinary_words_stay(text):
    assert redacted(text) == text


@pytest.mark.sandbox
def test_tasks_are_made_of_requests_and_refreshed(cli, history):
    secret, leaked = "ghp_" + token(36), "ghp_" + token(37)[:36]
    history.fix_clamp("Clamp")
    history.add_function("manual")
    code = f"\n\ndef key():\n    return '{leaked}'\n"
    history.commit(
        "Key", appended={"calc.py": code, TESTS: "\n\ndef test_key():\n    calc.key()\n"}
    )
    turns = [
        (at(16), f"{ASK}. Push with {secret} from /home/dana/calc", CLAMP),
        (at(18), "Add a function for the key", [("calc.py", "", code)]),
    ]
    write_session(Path("sessions/old.jsonl"), claude_code, turns)
    options = ("mine", history.path, "--transcripts", "sessions", "--json")
    (first,) = cli(*options, "--out", "one", "--format", "harbor").rows
    assert first["problem_statement"] == f"{ASK}. Push with {REMOVED} from ~/calc"
    assert (first["statement_source"], first["statement_leaks"]) == ("transcript", [])
    seen = map(json.loads, Path("one/results.jsonl").read_text().splitlines())
    assert [row["dropped"] for row in seen] == ["secret", "untraced", None]
    written = b"".join(path.read_bytes() for path in Path("one").rglob("*") if path.is_file())
    assert not any(word.encode() in written for word in (secret, leaked, "/home/dana"))

    Path("sessions/old.jsonl").unlink()
    history.add_function("one")
    steps = [("calc.py", "", "def one():\n    return 1\n")]
    write_session(Path("sessions/new.jsonl"), codex, [(at(19), "Add a unit function", steps)])
    (new,) = cli(*options, "--refresh", "one", "--out", "two").rows
    assert new["problem_statement"].endswith("Use these names for what you add: `one`.")
    assert list(map(json.loads, Path("two/tasks.jsonl").read_text().splitlines())) == [first, new]
    assert Path("two/tasks", first["instance_id"], "instruction.md").is_file()
    retired = cli(*options, "--refresh", "two", "--retire-before", "2025-01-18", "--out", "three")
    assert (retired.code, json.loads(Path("three/tasks.jsonl").read_text())) == (0, new)
    refused = cli(*options, "--refresh", "two", "--out", "two")
    assert refused.code == 2 and "choose another --out" in refused.err
