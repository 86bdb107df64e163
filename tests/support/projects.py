"""One small project in each of Go, JavaScript and Rust. Each has a `clamp` that does not clamp."""

import json
from dataclasses import dataclass, replace

from helpers import diff, make_task


@dataclass(frozen=True)
class Project:
    files: dict
    source: str  # the path of the file with the bug
    bug: str
    mended: str
    tests: dict  # the files as the test patch leaves them
    fail_to_pass: str
    pass_to_pass: str

    def with_source(self, code, added=""):
        return {self.source: self.files[self.source].replace(self.bug, code) + added}

    def fix(self, code=None, added="", **others):
        return diff(self.files, self.with_source(code or self.mended, added) | others)

    def task(self, folder, **fields):
        fix, lists = self.with_source(self.mended), ([self.fail_to_pass], [self.pass_to_pass])
        return replace(make_task(folder, self.files, fix, self.tests, *lists), **fields)


def go_test(name, condition):
    return f"\nfunc Test{name}(t *testing.T) {{\n\tif {condition} {{\n\t\tt.Fail()\n\t}}\n}}\n"


GO_HEAD = 'package calc\n\nimport "testing"\n'
_GO_TESTS = GO_HEAD + go_test("Small", "Clamp(2) != 2")
GO = Project(
    files={
        "go.mod": "module example.test/calc\n\ngo 1.22\n",
        "calc.go": "package calc\n\nfunc Clamp(n int) int {\n\t// BUG\n\treturn n\n}\n",
        "calc_test.go": _GO_TESTS,
    },
    source="calc.go",
    bug="// BUG",
    mended="if n > 10 {\n\t\treturn 10\n\t}",
    tests={"calc_test.go": _GO_TESTS + go_test("Large", "Clamp(11) != 10")},
    fail_to_pass="TestLarge",
    pass_to_pass="example.test/calc.TestSmall",
)

_HEADS = {
    "node": "const {describe, it} = require('node:test'), assert = require('node:assert')\n",
    "vitest": "import {describe, it, assert} from 'vitest'\n",
    "qunit": "const {module: describe, test: it, assert} = QUnit\n",
}


def javascript(runner, version=None):
    def tests(*cases):
        head = _HEADS.get(runner, "const assert = require('assert')\n")
        lines = (f"  it('{n}', () => assert.equal(clamp({a}), {b}))\n" for n, a, b in cases)
        body = f"describe('clamp', () => {{\n{''.join(lines)}}})\n"
        return {"test/calc.test.js": f"{head}const clamp = require('../calc')\n{body}"}

    package = {"scripts": {"test": "node --test" if runner == "node" else runner}}
    package |= {"devDependencies": {runner: version}} if version else {}
    small, large = ("keeps 2", 2, 2), ("cuts (11)", 11, 10)
    return Project(
        files={
            "package.json": json.dumps(package) + "\n",
            "calc.js": "module.exports = (n) => {\n  // BUG\n  return n\n}\n",
            **tests(small),
        },
        source="calc.js",
        bug="// BUG",
        mended="if (n > 10) return 10",
        tests=tests(small, large),
        fail_to_pass="clamp cuts (11)",
        pass_to_pass="test/calc.test.js: clamp > keeps 2",
    )


def rust_test(name, given, wanted):
    body = f"assert_eq!(clamp({given}), {wanted});"
    return f"\n    #[test]\n    fn {name}() {{\n        {body}\n    }}\n"


_RUST_CODE = "pub fn clamp(n: i32) -> i32 {\n    // BUG\n    n\n}\n\npub const LIMIT: i32 = 10;\n"
_RUST_TESTS = "\n#[cfg(test)]\nmod tests {\n    use super::*;\n" + rust_test("small", 2, 2)
RUST = Project(
    files={
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": f"{_RUST_CODE}{_RUST_TESTS}}}\n",
    },
    source="src/lib.rs",
    bug="// BUG",
    mended="if n > 10 {\n        return 10;\n    }",
    tests={"src/lib.rs": f"{_RUST_CODE}{_RUST_TESTS}{rust_test('large', 11, 10)}}}\n"},
    fail_to_pass="tests::large",
    pass_to_pass="calc: tests::small",
)
