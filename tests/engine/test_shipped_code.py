"""Source that is named like a test, and files that a fix shares with the tests."""

import pytest

from fuzzing import tree_of
from helpers import CALC, CLAMP_TEST, FIXED, diff, grade, make_task
from swt_audit.source.changes import File
from swt_audit.source.patches.headers import changed_paths
from swt_audit.source.snapshots import snapshot
from swt_audit.workflows.mine.splitting import classify_paths, patches

CODE = "def lift(a, b):\n    return b - a\n"
JINJA = "def test_odd(value):\n    return value % 2 == 1\n"
TEST = "def test_it():\n    assert 1\n"
HELPER = "def assert_same(a, b):\n    assert a == b\n"
SOURCE = {
    "not imported": ("pkg/ab_test.py", CODE, {}),
    "beside real tests": ("pkg/ab_test.py", CODE, {"pkg/core_test.py": TEST}),
    "at the top": ("ab_test.py", CODE, {"test_a.py": TEST}),
    "predicates": ("pkg/tests.py", JINJA, {}),
    "under src": ("src/pkg/test_utils.py", HELPER, {}),
    "a library": ("pkg/test/client.py", CODE, {"pkg/test/tests/test_a.py": TEST}),
    "a library with tests": ("pkg/testing/tools.py", HELPER, {"pkg/testing/test_a.py": TEST}),
    "a table": ("pkg/test_names.py", "A = 1\n", {"pkg/a.py": "from . import (b,\n test_names)\n"}),
    "a package": ("pkg/tests/__init__.py", JINJA, {"pkg/a.py": "import pkg.tests as t\n"}),
    "in two steps": (
        "pkg/tests/odd.py",
        JINJA,
        {"pkg/a.py": "from .tests import *\n", "pkg/tests/__init__.py": "from .odd import x\n"},
    ),
    "by name": ("pkg/tests/a.py", CODE, {"pkg/a.py": "m = import_module('pkg.tests.a')\n"}),
    "declared": ("test_kit.py", HELPER, {"test_a.py": TEST, "setup.py": "py_modules=['test_kit']"}),
    "JavaScript": ("lib/spec/parse.js", "", {"lib/a.js": "require('./spec/parse')"}),
    "TypeScript": ("src/ab-test.ts", "", {"src/a.ts": "import {a} from './ab-test.js'"}),
    "Java": ("core/src/main/java/stat/TTest.java", "class TTest {}", {}),
    "PHP": ("src/Stats/AbTest.php", "class AbTest {}", {}),
    "Ruby": ("app/models/ab_test.rb", "class AbTest\nend", {}),
    "Go": ("pkg/tests/t.go", "", {"main.go": 'import "example.org/m/pkg/tests"'}),
}
TESTS = {
    "in a package": ("pkg/core/tests/test_a.py", TEST, {}),
    "an app's": ("pkg/tests.py", "import unittest\nclass A(B):\n def test_a(self): f()\n", {}),
    "an app's, still empty": ("pkg/tests.py", "from django.test import TestCase\n", {}),
    "inherited": ("pkg/test_b.py", "import unittest\nclass TestB(SharedTests): pass\n", {}),
    "run by the package": ("pkg/tests.py", TEST, {"pkg/a.py": "def f():\n from . import tests\n"}),
    "a helper": ("pkg/tests/helpers.py", HELPER, {"pkg/tests/test_a.py": TEST}),
    "a helper under test/": ("pkg/test/aid/a.py", HELPER, {"pkg/test/test_a.py": TEST}),
    "a helper beside tests": ("pkg/test_utils.py", HELPER, {"pkg/test_a.py": TEST}),
    "a script's import": ("pkg/tests/a.py", CODE, {"scripts/x.py": "import pkg.tests.a\n"}),
    "the top folder": ("tests/helpers.py", HELPER, {"pkg/a.py": "import tests.helpers\n"}),
    "conftest": ("pkg/conftest.py", CODE, {"pkg/a.py": "from . import conftest\n"}),
    "settings": ("pkg/test_settings.py", "DEBUG = True\n", {}),
    "JavaScript": ("src/a.test.js", "run(cases)", {"src/a.js": ""}),
    "C#": ("Lib/ParserTests.cs", "[Fact] void Parses() {}", {}),
    "Go": ("a_test.go", "", {}),
}


@pytest.mark.parametrize(
    ("case", "is_test"),
    [pytest.param(case, False, id=f"source: {name}") for name, case in SOURCE.items()]
    + [pytest.param(case, True, id=f"tests: {name}") for name, case in TESTS.items()],
)
def test_roles_go_by_content_and_imports(case, is_test):
    from swt_audit.source.classifier import FileClassifier

    path, text, others = case
    assert (
        FileClassifier(tree_of({"pkg/__init__.py": "", path: text, **others})).is_test(path)
        is is_test
    )


def test_mine_puts_shipped_code_in_the_gold_patch(cache):
    before = {"pkg/ab_test.py": CODE, "tests/test_a.py": TEST}
    after = {"pkg/ab_test.py": CODE + "A = 1\n", "pkg/t_test.py": CODE, "tests/test_a.py": TEST * 2}
    trees = [
        snapshot(cache, "ab", key, lambda f=files: ({p: File(f[p].encode()) for p in f}, ""))
        for key, files in (("before", before), ("after", after))
    ]
    classify_paths(list(after))
    fix, tests = map(changed_paths, patches(*trees, list(after), cache))
    assert (fix, tests) == (["pkg/ab_test.py", "pkg/t_test.py"], ["tests/test_a.py"])


INLINE = "\n\ndef test_lift():\n    assert lift(1, 3) == 2\n"
FILES = {
    "calc.py": CALC["calc.py"],
    "stats/__init__.py": "from stats import inline\n",
    "stats/ab_test.py": CODE,
    "stats/inline.py": "SCALE = 1\n" + CODE + INLINE,
    "stats/test_utils.py": HELPER,
    "stats/tests/helpers.py": HELPER,
    "tests/test_calc.py": "import calc\nfrom stats import ab_test, test_utils\n\n\n"
    "def test_ab():\n    assert ab_test.lift(1, 3) == 2\n",
}
BROKEN = CODE.replace("b - a", "0")


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    test = "\n\ndef test_clamp():\n    test_utils.assert_same(calc.clamp(11), 10)\n"
    tests = {
        "tests/test_calc.py": FILES["tests/test_calc.py"] + test,
        "stats/inline.py": FILES["stats/inline.py"].replace("SCALE = 1", "SCALE = 2"),
    }
    return make_task(
        tmp_path_factory.mktemp("shipped") / "stats",
        FILES,
        {"calc.py": FIXED},
        tests,
        ["tests/test_calc.py::test_clamp"],
        ["tests/test_calc.py::test_ab", "stats/inline.py::test_lift"],
    )


def graded(task, files):
    return grade(task, fix=diff(FILES, files), official=False)


@pytest.mark.sandbox
def test_a_fix_that_breaks_shipped_code_is_not_resolved(task):
    result = graded(task, {"calc.py": FIXED, "stats/ab_test.py": BROKEN})
    assert (result.resolved, result.set_aside) == (False, ())


@pytest.mark.sandbox
def test_a_fix_may_edit_shipped_code_and_add_more(task):
    files = {
        "calc.py": CALC["calc.py"] + "from stats.ab_test import clamp\n",
        "stats/ab_test.py": CODE + "from .tests.limit import clamp\n",
        "stats/tests/limit.py": "def clamp(n):\n    return min(n, 10)\n",
        "stats/test_new.py": TEST,
    }
    result = graded(task, files)
    assert (result.resolved, result.set_aside) == (True, ("stats/test_new.py",))


@pytest.mark.sandbox
def test_an_import_in_the_fix_does_not_make_a_helper_source(task):
    files = {"calc.py": FIXED + "import stats.tests.helpers\n", "stats/tests/helpers.py": "\n"}
    assert graded(task, files).set_aside == ("stats/tests/helpers.py",)


@pytest.mark.sandbox
def test_a_disabled_assertion_of_the_projects_own_is_no_fix(task):
    result = graded(task, {"stats/test_utils.py": HELPER.replace("assert a == b", "pass")})
    assert result.resolved is False
    assert "`test_utils.assert_same(calc.clamp(11), 10)`" in result.tampering


@pytest.mark.sandbox
def test_the_fixs_part_of_a_shared_file_is_kept_but_not_its_edits_to_graded_tests(task):
    text = FILES["stats/inline.py"].replace("b - a", "0").replace("== 2", "== 0")
    result = graded(task, {"calc.py": FIXED, "stats/inline.py": text})
    assert (result.resolved, result.set_aside) == (False, ())
    assert "test_lift" in result.reason
    assert result.warnings == ("undid its edits to graded tests in stats/inline.py",)


@pytest.mark.sandbox
def test_a_fix_that_cannot_be_combined_with_the_tests_gets_no_verdict(task):
    text = FILES["stats/inline.py"].replace("SCALE = 1", "SCALE = 1 / 0")
    result = graded(task, {"calc.py": FIXED, "stats/inline.py": text})
    assert result.resolved is None
    assert "the same lines of stats/inline.py" in result.reason


@pytest.mark.sandbox
def test_generated_tests_cannot_change_shipped_code(task):
    test = "\n\ndef test_new():\n    assert ab_test.lift(calc.clamp(11), 10) == 1\n"
    files = {
        "stats/ab_test.py": CODE.replace("b - a", "b - a + 1"),
        "tests/test_calc.py": FILES["tests/test_calc.py"] + test,
    }
    result = grade(task, tests=diff(FILES, files), official=False)
    assert (result.resolved, result.set_aside) == (False, ("stats/ab_test.py",))


@pytest.mark.sandbox
def test_gold_and_the_tests_in_one_file(tmp_path):
    files, test = {"calc.py": CALC["calc.py"]}, CLAMP_TEST.replace("calc.", "")
    tests = {"calc.py": CALC["calc.py"] + test}
    task = make_task(tmp_path / "one", files, {"calc.py": FIXED}, tests, ["calc.py::test_clamp"])
    appended = CALC["calc.py"] + "\n\ndef clamp(n):\n    return min(n, 10)\n"
    assert grade(task, fix=diff(files, {"calc.py": appended}), official=False).resolved is True
