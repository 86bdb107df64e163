"""How a Go, JavaScript or Rust test is cut down, varied, and given gold's value."""

import pytest

from swt_audit.auditing.differential.copies.cases import cases_of
from swt_audit.auditing.differential.copies.changes import Harvest, input_changes
from swt_audit.auditing.differential.copies.reassertion import reassertions, without_places
from swt_audit.languages.common.marked_code import blamed, marked
from swt_audit.languages.go.dialect import GoDialect
from swt_audit.languages.javascript.dialect import JavaScriptDialect
from swt_audit.languages.rust.dialect import RustDialect
from swt_audit.source.changes import File
from swt_audit.source.grammars import syntax_of

DIALECTS = {"a.go": GoDialect(), "a.ts": JavaScriptDialect(), "a.rs": RustDialect()}
TABLE = """func TestPad(t *testing.T) {
	tests := []struct{ name, text, want string }{
		{name: "one word", text: "a", want: "a."},
		{name: "two words", text: "b c", want: "b c."},
	}
	for _, test := range tests {
		if got := Pad(test.text); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}"""
JEST = "it('pads', () => {\n  expect(pad('a', -3)[0]).toBe('a..')\n})"
RUST = '#[test]\nfn pads() {\n    assert_eq!(pad("a", 3).0, "a..", "for {} columns", 3);\n}'


def body(path, code):
    (test,) = DIALECTS[path].tests(syntax_of(path, code.encode()))
    return test.body


def changes(path, code, hints=()):
    harvest = Harvest.of(hints, syntax_of(path, code.encode()))
    return list(input_changes(code.encode(), body(path, code), harvest))


def test_each_row_of_a_table_is_a_case():
    first, second = cases_of(TABLE.encode(), body("a.go", TABLE))
    assert (b"one word" in first, b"two words" in first) == (True, False)
    assert (b"one word" in second, b"two words" in second) == (False, True)


def test_each_of_many_like_assertions_is_a_case_with_the_set_up():
    code = (
        "it('a', () => {\n  const f = g()\n" + "".join(f"  check(f, {n})\n" for n in "123") + "})"
    )
    cases = [case.decode() for case in cases_of(code.encode(), body("a.ts", code))]
    assert cases == [f"it('a', () => {{\n  const f = g()\n  check(f, {n})\n}})" for n in "123"]


@pytest.mark.parametrize(
    ("path", "code", "inputs"),
    [
        ("a.go", TABLE, {'"a"', '"b c"'}),
        ("a.ts", JEST, {"'a'", "-3"}),
        ("a.rs", RUST, {'"a"', "3"}),
        ("a.go", 'func TestA(t *testing.T) { checkPad(t, "a", 3, []int{int(4)}) }', {'"a"', "3"}),
    ],
    ids=[*DIALECTS, "helper"],
)
def test_inputs_are_varied_and_names_messages_indexes_and_expected_values_are_not(
    path, code, inputs
):
    replaced = {one.old for one in changes(path, code) if one.old and one.new}
    assert replaced == inputs


def test_a_hint_is_tried_and_an_escape_stays_whole():
    news = {one.new for one in changes("a.ts", JEST.replace("'a',", r"'a\u00e9',"), ["7", "--all"])}
    assert {"7", "-4", "3"} <= news
    assert all(r"\u00e9" in new for new in news if "\\" in new)


@pytest.mark.parametrize(
    ("path", "code", "message", "wanted"),
    [
        ("a.go", TABLE, 'a_test.go:8: got "b!", want "b c."', ('"b c."', '"b!"')),
        ("a.ts", JEST, 'Expected: "a.."\nReceived: "a"\n    at a.ts:2:3', ("'a..'", '"a"')),
        ("a.ts", JEST, "AssertionError: expected 'a' to be 'a..'", ("'a..'", '"a"')),
        ("a.rs", RUST, '`left == right` failed\n  left: "a"\n right: "a.."', ('"a.."', '"a"')),
    ],
    ids=["go", "jest", "vitest", "rust"],
)
def test_the_expected_value_becomes_what_the_message_reports(path, code, message, wanted):
    found = reassertions(body(path, code), without_places(message), "")
    assert [(one.old, one.new) for one in found] == [wanted]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            "thread 't' (42) panicked at a.rs:7:9:\n  left: 12\n right: 10",
            "thread 't' (43) panicked at a.rs:9:9:\n  left: 12\n right: 10\n"
            "note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace",
        ),
        ("a_test.go:8: got 0xc000012340, want 12", "a_test.go:9: got 0xc0000a2010, want 12"),
        ("10:15 read\n  a_test.go:8: got 12", "10:16 read\n  a_test.go:9: got 12"),
        ("panic: 12\ngoroutine 7 [running]:", "panic: 12\ngoroutine 19 [running]:"),
    ],
)
def test_a_failure_reads_the_same_in_every_run(first, second):
    assert without_places(first) == without_places(second)
    assert without_places(first) != without_places(second.replace(" 12", " 13"))


def test_a_sign_of_gold_is_put_in_and_the_prompts_like_code_is_tried_whole():
    code = JEST.replace("'a',", "'f(a, b)',")
    news = {one.new for one in changes("a.ts", code, [r"\r", "f(a = 1)", "if x: y"])}
    assert "'f(a = 1)'" in news and "'if x: y'" not in news
    assert "'f(a, b)'" in {new.replace(r"\r", "") for new in news if r"\r" in new}


def test_the_wording_of_an_error_is_not_pinned():
    code = "it('a', () => { expect(() => f(1)).toThrow('is too small') })"
    message = 'Expected: "is too small"\nReceived message: "must not be negative"'
    assert list(reassertions(body("a.ts", code), message, "1")) == []


def test_a_compilers_error_is_traced_to_its_own_piece_of_code():
    code = "a" + marked("copy", 1, "b\nc") + "\nd" + marked("copy", 2, "e") + "\n"
    files = {"pkg/a.go": File(code.encode())}
    found = [blamed(f"./a.go:{line}:1: wrong", files, "copy") for line in range(1, 6)]
    assert found == [set(), {1}, {1}, set(), {2}]
    assert blamed("./a.go:2:1: wrong", files, "mutant") == set()
    assert blamed("    a.go:2: a test's own message", files, "copy") == set()


def test_a_short_error_is_not_pinned_either():
    code = "it('a', () => { expect(() => f(1)).toThrow('comma') })"
    assert list(reassertions(body("a.ts", code), 'Expected: "comma"\nReceived: "EOF"', "1")) == []


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ('  left: [("a", Some(2))]\n right: [("a", None)]', ['[("a", Some(2))]']),
        ('  left: [Token { kind: 1 }]\n right: [("a", None)]', []),
    ],
)
def test_a_list_that_rust_prints_as_code_can_be_expected(said, expected):
    code = b'#[test]\nfn a() { assert_eq!(split(&["b"])[0], vec![("a", None)]); }'
    (test,) = RustDialect().tests(syntax_of("a.rs", code))
    changes = reassertions(test.body, said, "")
    assert [one.new for one in changes if one.old.startswith("[")] == expected
