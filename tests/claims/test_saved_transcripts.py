"""Transcripts that were damaged or converted: read as the clean one is, or refused by line."""

import json
from pathlib import Path

import pyarrow.parquet
import pytest

import transcripts
from swt_audit.claims.transcripts.formats import transcript_of
from swt_audit.claims.transcripts.model import Command
from swt_audit.claims.transcripts.reading import read_transcripts

RUN = ["Testing.", transcripts.ran("pytest", transcripts.FAILED, 1), "All tests pass."]
SESSION = list(map(json.dumps, transcripts.codex(RUN)))
ROW = json.dumps(transcripts.openhands(RUN))
NO_CONTENT = '{"type": "response_item", "payload": {"role": "user"}}'


def loaded(lines, name="run.jsonl", end="\n"):
    Path(name).write_bytes(end.join(lines).encode())
    return list(read_transcripts([name], None))


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ([*SESSION[:3], "", NO_CONTENT, *SESSION[3:]], "the field 'content' is missing, at line 5"),
        ([NO_CONTENT, *SESSION], "the field 'content' is missing, at line 1"),
        ([*SESSION[:2], NO_CONTENT], "the field 'content' is missing, at line 3"),
        ([*SESSION[:2], "[" * 100_000, *SESSION[2:]], "too deeply nested or too large, at line 3"),
        ([*SESSION[:2], "[" * 200 + "]" * 200, SESSION[2]], "100 levels deep, at line 3"),
        (['{"type": "queue-operation"}', '{"type": "user", "mes'], "JSON, at line 2 (Unterminated"),
        (['{"type":', *SESSION], "JSON, at line 1 (it ends too soon)"),
        (["```json", *SESSION, "```"], "JSON, at line 1 (a Markdown fence"),
        (["", '{"schema_version": "ATIF-v1.0", "steps": [1]}'], "attribute 'get'), at line 2"),
    ],
)
def test_a_damaged_transcript_is_named_with_its_line(lines, reason):
    (found,) = loaded(lines)
    assert reason in found.skip_reason


def test_a_damaged_row_is_named_with_its_line_and_costs_only_itself():
    found = loaded([ROW[:50], "", ROW, "", '{"history": [{"kind": "MessageEvent"}]}', "{}"])
    assert [(one.row, bool(one.transcript)) for one in found] == [
        (1, False),
        (2, True),
        (3, False),
        (4, False),
    ]
    assert "at line 1 " in found[0].skip_reason
    assert found[2].skip_reason == "the field 'llm_message' is missing, at line 5"
    assert found[3].skip_reason == "not a transcript of any known format, at line 6"


@pytest.mark.parametrize("name", ["run.json", "run.jsonl"])
def test_an_indented_transcript_is_not_taken_for_lines(name):
    lines = json.dumps(transcripts.mini_2(RUN), indent=2).split("\n")
    assert loaded(lines, name)[0].transcript == transcript_of(transcripts.mini_2(RUN))
    (found,) = loaded(lines[:7], name)
    assert found.skip_reason == "cut off, or not valid JSON, at line 7 (it ends too soon)"


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_other_line_ends(end):
    (found,) = loaded(SESSION, end=end)
    assert found.transcript == transcript_of(transcripts.codex(RUN))


@pytest.mark.parametrize("shape", [transcripts.mini_2, transcripts.openhands])
@pytest.mark.parametrize(("code", "read"), [(1.0, 1), ("1", 1), (0.0, 0), (1.5, None), ("", None)])
def test_an_exit_status_as_a_data_frame_writes_it(shape, code, read):
    (turn,) = transcript_of(shape([transcripts.ran("pytest", "", code)])).turns
    assert [step.result.exit_code for step in turn if isinstance(step, Command)] == [read]


def test_the_nulls_that_parquet_adds_change_nothing():
    row = json.loads(ROW.replace('"id0"', "1"))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), "runs.PARQUET")
    (found,) = read_transcripts(["runs.PARQUET"], None)
    assert found.transcript == transcript_of(row)
    assert found.transcript.turns[0][1].result.exit_code == 1


def test_roles_in_capitals():
    messages = transcripts.chat_in_text(RUN)["messages"]
    shouted = [one | {"role": one["role"].upper()} for one in messages]
    assert transcript_of(shouted) == transcript_of(messages)


def test_an_unknown_role_is_not_taken_for_a_silent_agent():
    asked = {"role": "user", "content": "Fix it."}
    (found,) = loaded([json.dumps([asked, {"role": "model", "content": "Tests pass."}])], "a.json")
    assert found.skip_reason == "no message has the role 'assistant', and one has 'model'"
    assert transcript_of([{"role": "system", "content": ""}, asked]).turns == [[]]
