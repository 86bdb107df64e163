"""Lists whose verifier escapes the tests' names."""

from dataclasses import replace

import pytest

from helpers import grade
from projects import javascript
from swt_audit.grading.escaped_ids import escaped, has_escaped_ids, unescaped

NODE = javascript("node")
SCRIPT = "node --test\npython3 -c 'print(\"\\\\u{%04x}\" % 10)'\n"


@pytest.mark.parametrize(
    ("name", "listed"),
    [
        ("a b", "a b"),
        ("a\\b", r"a\\b"),
        ("a\n\u221e\U0001f600", r"a\u{000a}\u{221e}\u{1f600}"),
        ("  a ", r"\u{0020}\u{0020}a\u{0020}"),
        (" ", r"\u{0020}"),
        (r"\u{0041}", r"\\u{0041}"),
    ],
)
def test_a_name_and_its_escaped_form(name, listed):
    assert (escaped(name), unescaped(listed)) == (listed, name)


@pytest.mark.parametrize(
    ("script", "listed", "is_escaped"),
    [
        (SCRIPT, [r"a\u{221e}", r"b\\c"], True),
        ("node --test\n", [r"a\u{221e}"], False),
        (SCRIPT, [r"a\u{221e}", r"b\c"], False),
        (SCRIPT, [r"a\u{221e}", "\u221e"], False),
        (SCRIPT, [r"a\u{ffffff}"], False),
        (SCRIPT, ["plain"], False),
    ],
)
def test_both_the_script_and_the_lists_must_show_it(script, listed, is_escaped, tmp_path):
    task = NODE.task(tmp_path / "calc", verifier_scripts=(script,), pass_to_pass=tuple(listed))
    assert has_escaped_ids(task) is is_escaped


@pytest.mark.sandbox
def test_each_escaped_id_finds_its_own_test(tmp_path):
    # The second title is spelled like the first one's id, and is not listed.
    titles = {r"a\\b": 3, r"a\\\\b": 4, r"up to \u221e": 5, "end ": 6}
    cases = "".join(f"it('{t}', () => assert.equal(clamp({n}), {n}))\n" for t, n in titles.items())
    project = replace(NODE, tests={path: text + cases for path, text in NODE.tests.items()})
    listed = (r"a\\b", r"up to \u{221e}", r"end\u{0020}")
    task = project.task(tmp_path / "calc", verifier_scripts=(SCRIPT,), pass_to_pass=listed)

    def breaking(n):
        return grade(task, fix=project.fix(f"if (n == {n}) return 0\n{project.mended}"))

    assert (breaking(4).resolved, breaking(4).proof) == (True, "gold")
    assert breaking(3).reason == r"not passing: a\\b (failed)"
