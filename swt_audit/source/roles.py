"""Classifies a single file by its path and content: test, runner setting or compiled source."""

import json
import posixpath
import re
from pathlib import PurePosixPath

_TEST_NAME = re.compile(r"(test_.*|.*_tests?|tests?|unittest_.*)\.py")
_DEFINES_TESTS = re.compile(rb"^\s*(async\s+)?def test|^class (Test|\w+\(.*Test)", re.MULTILINE)
_START_UP = {"sitecustomize", "usercustomize"}
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "unittest", "swt_audit_harness", "node_modules"}
_PYTEST_SETTINGS = re.compile(rb"\A\[.*pytest|ini_options|addopts|pytest11")
_PYTEST_SECTION = re.compile(rb"\[tool[.:]pytest[].]")
_RUNNER_SETTINGS = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py"
    r"|(jest|vitest|karma|ava|playwright|cypress)\.(config|conf|setup|workspace)\.\w+"
    r"|\.mocharc\.\w+|mocha\.opts|\.npmrc|\.rspec|phpunit\.xml(\.dist)?"
    r"|setupTests\.[cm]?[jt]sx?|nextest\.toml"
)
_OTHER_LANGUAGES_TEST = re.compile(
    r".*(_test\.(go|rb)|[._-](test|spec|test-d)\.[cm]?[jt]sx?|[/_]tests\.rs|_spec\.rb)"
    r"|.*Tests?\.(java|kt|scala|cs|php)"
    # Unlike Python packages, these keep nothing that they ship in such a folder.
    r"|(.*/)?(test|spec|__(test|spec)s?_*)/.*\.([cm]?[jt]sx?|rb)"
    r"|(.*/)?src/test/.*\.(java|kt|scala)"
)
_TEST_FOLDERS = {"tests", "__tests__", "__mocks__", "__snapshots__", "testdata"}
_HOOK_ENDINGS = (".pth", ".pyc", "-info/entry_points.txt")
_PACKAGE_KEYS = ("scripts", "jest", "mocha", "ava")
_COMPILED_LANGUAGES = {".c", ".cc", ".cpp", ".cxx", ".pyx", ".f", ".f90"}
_COMPILED_INPUTS = _COMPILED_LANGUAGES | {".h", ".hpp", ".hh", ".pxd", ".pxi", ".tp", ".templ"}
_LANGUAGES = {".py": "python", ".go": "go", ".rs": "rust"} | dict.fromkeys(
    (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue"), "javascript"
)
_CODE = {*_COMPILED_INPUTS, *_LANGUAGES, ".rb", ".php", ".java", ".kt", ".scala", ".cs"}
_NOT_BUILT = {"doc", "docs", "examples", "benchmarks"}


def is_code(path: str) -> bool:
    return posixpath.splitext(path)[1].lower() in _CODE


def language_of_file(path: str) -> str | None:
    """Returns "python", "go", "javascript" (also for TypeScript), "rust", or None for others."""
    return _LANGUAGES.get(posixpath.splitext(path)[1].lower())


def is_in_test_folder(path: str) -> bool:
    folders = path.split("/")[:-1]
    return not _TEST_FOLDERS.isdisjoint(folders) or folders[:1] in (["test"], ["testing"])


def is_always_test(path: str) -> bool:
    """Whether the path belongs to the tests, whatever it holds and whatever imports it."""
    is_settings = _RUNNER_SETTINGS.fullmatch(posixpath.basename(path))
    return bool(is_settings or path.startswith(("tests/", "test/")) or path.endswith("_test.go"))


def has_test_path(path: str) -> bool:
    """Whether the path looks like part of the tests. `FileClassifier` decides whether it is."""
    if is_in_test_folder(path):
        return True
    file = PurePosixPath(path)
    # A package's own test.py, or its test/ folder, is usually a library of helpers.
    is_named_so = _TEST_NAME.fullmatch(file.name) and not (
        file.parts[:-1] and file.name == "test.py"
    )
    is_settings = _RUNNER_SETTINGS.fullmatch(file.name)
    return bool(is_named_so or is_settings or is_other_languages_test(path))


def is_other_languages_test(path: str) -> bool:
    return bool(_OTHER_LANGUAGES_TEST.fullmatch(path)) and "/src/main/" not in f"/{path}"


def has_test_name(path: str) -> bool:
    return bool(_TEST_NAME.fullmatch(posixpath.basename(path))) and has_test_path(path)


def is_start_up_hook(path: str) -> bool:
    """Whether the file can inject code at start-up, as `sitecustomize.py` or a `.pth` file can."""
    file = PurePosixPath(path.removesuffix("/__init__.py"))
    return file.name.removesuffix(".py") in _START_UP or path.endswith(_HOOK_ENDINGS)


def shadows_runner(path: str) -> bool:
    """Whether the file could be imported in place of the test runner's own modules."""
    return path.split("/")[0].removesuffix(".py") in _RUNNER_MODULES


def runner_settings(path: str, content: bytes) -> list[object]:
    """Returns the parts of a shared settings file that can configure a test runner."""
    if PurePosixPath(path).name == "package.json":
        try:
            return list(map(json.loads(content or b"{}").get, _PACKAGE_KEYS))
        except (ValueError, AttributeError, RecursionError):
            return [content]
    return [part for part in _sections(path, content) if _PYTEST_SETTINGS.search(part)]


def _sections(path: str, content: bytes) -> list[bytes]:
    if PurePosixPath(path).name not in ("setup.cfg", "pyproject.toml"):
        return []
    return [part.strip() for part in re.split(rb"(?m)^(?=\[)", content)]


def differs_only_for_pytest(path: str, before: bytes, after: bytes) -> bool:
    """Whether a shared settings file is the same but for pytest's own section."""
    old, new = (
        [part for part in _sections(path, content) if not _PYTEST_SECTION.match(part)]
        for content in (before, after)
    )
    return bool(old) and old == new


def defines_tests(content: bytes) -> bool:
    return bool(_DEFINES_TESTS.search(content))


def is_test_module(path: str, content: bytes) -> bool:
    """Whether a file that belongs to the tests is a Python module with test cases."""
    if not path.endswith(".py") or PurePosixPath(path).name == "conftest.py":
        return False
    return has_test_name(path) or defines_tests(content)


def _is_built(path: str) -> bool:
    return not has_test_path(path) and path.split("/")[0] not in _NOT_BUILT


def is_compiled_source(path: str) -> bool:
    return posixpath.splitext(path)[1].lower() in _COMPILED_LANGUAGES and _is_built(path)


def is_compiler_input(path: str) -> bool:
    file = PurePosixPath(path.removesuffix(".in"))
    is_script = file.name in ("setup.py", "meson.build", "CMakeLists.txt")
    return (file.suffix.lower() in _COMPILED_INPUTS or is_script) and _is_built(path)
