"""Code that looks for a test runner, and ordinary code that resembles it."""

import pytest

from fuzzing import tree_of
from swt_audit.languages.detection import without_detection
from swt_audit.languages.python.reruns import rerun_request
from swt_audit.source.changes import File
from swt_audit.source.patches.edits import EditedTree


@pytest.mark.parametrize(
    ("path", "code", "known", "signs"),
    [
        ("a.py", "if 'pytest' in sys.modules: pass", "", ["pytest"]),
        ("a.py", "if 'pytest' in sys.modules: pass", "It fails under `pytest.raises`.", []),
        ("a.py", "if name == 'unittest.mock.patch': pass", "", []),
        ("a.go", 'var _ = strings.HasSuffix(os.Args[0], ".test")', "", [".test"]),
        ("a.go", 'var _ = strings.HasSuffix(host, ".test")', "", []),
        ("a.js", "if (typeof jest !== 'undefined') {}", "", ["typeof jest"]),
        ("a.js", "if (typeof it.next === 'function' || typeof describe === 'string') {}", "", []),
        ("a.rs", "#[cfg(test)]\nfn clamp() {}", "", ["#[cfg(test)]"]),
        ("a.rs", "#[cfg(test)]\nmod tests {}", "", []),
    ],
)
def test_signs(path, code, known, signs):
    fix = EditedTree(tree_of({path: ""}), {path: File(f"{code}\n".encode())})
    files, found = without_detection(fix, known)
    assert (found, bool(files)) == (signs, bool(signs))


def test_a_test_that_cannot_be_copied_is_not_run_again():
    code = f"def test_a():\n    assert f() == {'x + ' * 900}1\nasync def test_b():\n    assert 1\n"
    request = rerun_request({"t.py": code.encode()}, {"a": "test_a", "b": "test_b"}, ())
    assert (request["tests"], len(request["functions"])) == (["b"], 1)
