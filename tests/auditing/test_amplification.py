"""How a Go, JavaScript or Rust test gets new assertions, on the values that gold gives."""

import pytest

from swt_audit.auditing.differential.copies.amplification import amplified, inlined, printing
from swt_audit.auditing.differential.copies.changes import InputChange
from swt_audit.auditing.differential.copies.making import Copy, Original, as_test
from swt_audit.auditing.differential.copies.unused import without_unused
from swt_audit.languages.go.dialect import GoDialect
from swt_audit.languages.javascript.dialect import JavaScriptDialect
from swt_audit.languages.rust.dialect import RustDialect
from swt_audit.source.changes import File
from swt_audit.source.grammars import syntax_of

DIALECTS = {"a.go": GoDialect(), "a.ts": JavaScriptDialect(), "a.rs": RustDialect()}
TESTS = {
    "a.go": "func TestA(t *testing.T) {{\n\t{}\n}}",
    "a.ts": "it('a', () => {{\n  {}\n}})",
    "a.rs": "#[test]\nfn a() {{\n    {}\n}}",
}


def copy_of(path, statements, before=""):
    code = TESTS[path].format(statements).encode()
    content = before.encode() + code
    (test,) = DIALECTS[path].tests(syntax_of(path, content))
    original = Original(DIALECTS[path], path, File(content), test, "a")
    return Copy(original, code, InputChange([], "1", "2"))


def words(copy):
    """The test's statements, on one line."""
    return " ".join(copy.code.decode().partition("{")[2].rpartition("}")[0].split())


def message(*values):
    return "".join(f"<<{number}|{value}|{number}>>" for number, value in enumerate(values, 1))


def go(kind, code, plain=None):
    return f"{kind}|~|{code}|~|{plain or code}"


@pytest.mark.parametrize(
    ("path", "statement", "values"),
    [
        ("a.go", 'if tc.want != f(1) { t.Errorf("no") }', ["f(1)"]),
        ("a.go", "if len(x) != 1 || !x[0].ok { t.Fail() }", ["len(x)", "x[0].ok"]),
        ("a.go", "if (err != nil) != tc.wantErr { t.Fatal(err) }", ["err == nil"]),
        ("a.go", "if !reflect.DeepEqual(expected, x) { t.Error(x) }", ["x"]),
        ("a.go", 'if d := cmp.Diff(want, x); d != "" { t.Error(d) }', ["x"]),
        ("a.go", "require.Equal(t, other, x.Len())", ["x.Len()"]),
        ("a.go", "assert.NoErrorf(t, f(), `no`)", ["f() == nil"]),
        ("a.go", 'require.Equal(t, "bad", err.Error())', []),
        ("a.ts", "expect(f(1)).not.toBe(2)", ["f(1)"]),
        ("a.ts", "expect(await f(1)).to.have.lengthOf(2)", ["(await f(1)).length"]),
        ("a.ts", "expect(f(1)).toContain('b')", ["f(1).includes('b')"]),
        ("a.ts", "assert.ok(!found.success)", ["Boolean(found.success)"]),
        ("a.ts", "assert.equal('b', f(1), 'it is b')", ["f(1)"]),
        (
            "a.ts",
            "expect(a.hash()).toEqual(b.hash())",
            ["(JSON.stringify(a.hash()) === JSON.stringify(b.hash()))"],
        ),
        ("a.go", "if hash(a) != hash(b) { t.Fail() }", ["(hash(a) != hash(b))"]),
        ("a.ts", "expect(error.message).toBe('bad')", []),
        ("a.ts", "expect(() => f(1)).toThrow()", []),
        ("a.rs", 'assert_eq!(vec![1, 2], f(1, 2), "for {}", 1);', ["f(1, 2)"]),
        ("a.rs", "assert!(f(1) > 0 && g(2).is_ok())", ["(f(1) > 0)", "g(2).is_ok()"]),
        ("a.rs", "assert!(a & b);", ["(a & b)"]),
        ("a.rs", "assert_eq!(f(1).unwrap_err(), Bad);", []),
        ("a.go", "if math.Abs(f(1)-want) > 1e-9 { t.Fail() }", ["(math.Abs(f(1)-want) > 1e-9)"]),
        ("a.go", "if time.Since(start) > limit { t.Fail() }", []),
        ("a.go", "assert.Equal(t, want, found.Errors)", []),
        ("a.ts", "expect(f(1)).toBeCloseTo(0.3)", []),
    ],
)
def test_the_values_that_an_assertion_checks(path, statement, values):
    body = copy_of(path, statement).original.test.body
    assert [one.values for one in DIALECTS[path].assertions.within(body)] == [values]


@pytest.mark.parametrize(
    ("path", "statements", "printed", "wanted"),
    [
        (
            "a.go",
            'want := 1\n\tif got := f(2); got != want {\n\t\tt.Errorf("no")\n\t}',
            [go("int64", "4")],
            'if got := f(2); got != int64(4) { t.Fatalf("got %v", got) }',
        ),
        (
            "a.go",
            "x, err := f(2)\n\trequire.NoError(t, err)\n\trequire.Equal(t, 1, x.n)",
            [go("bool", "false")],
            '_, err := f(2) if err == nil { t.Fatalf("got %v", err) }',
        ),
        (
            "a.ts",
            "const expected = 1\n  expect(f(2)).toBe(expected)\n  expect(g).toThrow()",
            ['{"a":[2]}'],
            'expect(f(2)).toEqual({"a":[2]})',
        ),
        (
            "a.ts",
            "if (a) expect(g).toThrow()\n  expect(f(2)).toBe(1)",
            ["2"],
            "if (a) { } expect(f(2)).toEqual(2)",
        ),
        (
            "a.rs",
            "assert_eq!(f(2), Kind::A);\n    assert!(g(2));",
            ['B("x")', "false"],
            'assert_eq!(format!("{:?}", f(2)), r#"B("x")"#); assert!(!g(2));',
        ),
    ],
)
def test_the_printed_values_are_expected(path, statements, printed, wanted):
    copy = copy_of(path, statements)
    assert "<<1|" in printing(copy).code.decode()
    assert words(amplified(copy, message(*printed))) == wanted


@pytest.mark.parametrize(
    ("path", "statement", "said"),
    [
        ("a.go", "assert.Equal(t, 1, x)", message(go("[]*a.B", "[]*a.B{}", "[0xc000012345]"))),
        ("a.rs", "assert_eq!(x, y);", message('{"a": 1, "b": 2}')),
        ("a.rs", "assert_eq!(x, y);", message('Err("bad input")')),
        ("a.ts", "for (const x of y) { expect(x).toBe(1) }", message("1") + message("2")),
        ("a.ts", "expect(x).toBe(1)", '<<1|"cut sho'),
        ("a.ts", "expect(x).toEqual(y)", message('{"error":{"message":"Unexpected"}}')),
    ],
    ids=["address", "hash order", "wording", "loop", "cut", "wording inside"],
)
def test_a_value_that_could_be_another_is_not_expected(path, statement, said):
    assert amplified(copy_of(path, statement), said) is None


def test_a_go_file_gets_the_import_that_its_new_test_needs():
    copy = copy_of("a.go", "assert.Equal(t, y, x)", 'package a\n\nimport "testing"\n\n')
    test = amplified(copy, message(go("[]int", "[]int{1, 2}", "[1 2]")))
    content = as_test(test)["a.go"].content.decode()
    assert content.startswith('package a\n\nimport "fmt"\n\nimport "testing"')
    assert 'fmt.Sprint(x) != "[1 2]"' in content


@pytest.mark.parametrize(
    ("path", "helper", "call", "printed", "wanted"),
    [
        (
            "a.go",
            "func check(t *testing.T, text, want string) {\n\tassert.Equal(t, want, f(text))\n}\n",
            'check(t, "a", "b")',
            go("string", '"c"', "c"),
            'var text string = "a" if f(text) != "c" { t.Fatalf("got %v", f(text)) }',
        ),
        (
            "a.ts",
            "const check = (text: string, want) => {\n  assert.equal(f(text), want)\n}\n",
            "check('a', 'b')",
            '"c"',
            "let text = 'a' assert.deepEqual(f(text), \"c\")",
        ),
        (
            "a.rs",
            "fn check(text: &str, expected: u8) {\n    assert_eq!(f(text), expected);\n}\n",
            'check("a", g(1));',
            "3",
            'let text: &str = "a"; assert_eq!(f(text), 3);',
        ),
    ],
)
def test_a_helpers_assertion_is_amplified_in_the_test(path, helper, call, printed, wanted):
    assert words(amplified(inlined(copy_of(path, call, helper)), message(printed))) == wanted


@pytest.mark.parametrize("call", ["check(b, a)", "check(1, () => { check(2, 3) })"])
def test_a_call_that_would_change_its_meaning_is_not_inlined(call):
    copy = copy_of("a.ts", call, "function check(a, b) {\n  expect(f(a)).toBe(b)\n}\n")
    assert inlined(copy).code == copy.code


@pytest.mark.parametrize(
    ("statements", "wanted"),
    [
        ("f := func() { g() }\n\tg()", "g()"),
        ("n := g()\n\th()", "_ = g() h()"),
        ("a, err := g()\n\tb, err := h(a)\n\tk(err)", "a, err := g() _, err = h(a) k(err)"),
        (
            "for i, x := range y {\n\t\tfor i := range x { g(i) }\n\t}",
            "for _, x := range y { for i := range x { g(i) } }",
        ),
        ("v := <-done\n\tg()", "_ = <-done g()"),
        ("var (\n\t\tn = 1\n\t)\n\tg()", "var ( _ = 1 ) g()"),
        ("a := 1\n\tb := a\n\tg()", "g()"),
    ],
)
def test_go_is_left_with_no_unused_variable(statements, wanted):
    code = without_unused("a.go", TESTS["a.go"].format(statements).encode())
    assert " ".join(code.decode().split()) == " ".join(TESTS["a.go"].format(wanted).split())
