"""Finds the changes in a prediction that our verdict ignores, since they could rig the tests."""

from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.source.changes import Changes, File, without
from swt_audit.source.classifier import FileClassifier
from swt_audit.source.inline_tests import differs_only_in_order
from swt_audit.source.roles import (
    differs_only_for_pytest,
    is_in_test_folder,
    is_start_up_hook,
    shadows_runner,
)


def _shadows_test_file(prepared: PreparedTask, path: str) -> bool:
    """Whether the path replaces a test's folder, or would be imported in place of its module."""
    tests = filter(prepared.is_test_path, prepared.graded_files)
    stems = tuple(f"{test.removesuffix('.py')}{end}" for test in tests for end in "/.")
    is_around = any(test.startswith(f"{path}/") for test in prepared.graded_files)
    return is_around or (path not in prepared.tree.entries and path.startswith(stems))


def _affects_runner(prepared: PreparedTask, path: str, file: File | None) -> bool:
    if (
        is_start_up_hook(path)
        or _shadows_test_file(prepared, path)
        or prepared.is_test_launcher(path)
    ):
        return True
    if path in prepared.runner.scripts:
        return True
    # In the runner's own repository, a new module of its package is no impostor.
    top = path.split("/")[0]
    if shadows_runner(path) and not any(p.split("/")[0] == top for p in prepared.tree.paths):
        return True
    settings = prepared.language.runner_settings
    before = settings(path, prepared.tree.read(path) or b"")
    return before != settings(path, file.content if file else b"")


def _new_source(prepared: PreparedTask, changes: Changes, tests: list[str]) -> set[str]:
    """Returns the new files that are named like tests, but that the fix ships or imports."""

    def is_new(path: str) -> bool:
        module = path.removesuffix("/__init__.py") + ".py"  # which a package would shadow
        return not any(p in prepared.tree.entries or p in prepared.tests for p in (path, module))

    new = set(filter(is_new, tests))
    roles = FileClassifier(prepared.tree, without(changes, set(tests) - new))
    # The source declares such a module, and would not compile without it.
    inline = (p for p in new if prepared.language.has_inline_tests(p) and not is_in_test_folder(p))
    return {*filter(roles.is_source, new), *inline}


def from_fix(prepared: PreparedTask, changes: Changes) -> list[str]:
    """Returns the paths to ignore in a fix: tests, and whatever affects the test runner."""
    others = without(changes, prepared.fix)
    runner_files = {path for path, file in others.items() if _affects_runner(prepared, path, file)}
    tests = [path for path in others if prepared.is_test_path(path)]
    source = _new_source(prepared, without(changes, runner_files), tests)
    return [
        path for path in others if path in runner_files or (path in tests and path not in source)
    ]


def from_tests(prepared: PreparedTask, changes: Changes) -> list[str]:
    """Returns the paths to ignore in generated tests: source code and start-up hooks."""

    def is_source(path: str) -> bool:
        is_existing_code = path in prepared.tree.entries and not serves_tests(path)
        return is_existing_code or path in prepared.fix or is_start_up_hook(path) or shadows(path)

    def serves_tests(path: str) -> bool:
        if prepared.is_test_path(path) or path == prepared.session.settings.script:
            return True
        # A new test may need its marker registered, as it could be in pytest.ini.
        before, file = prepared.tree.read(path) or b"", changes[path]
        return file is not None and differs_only_for_pytest(path, before, file.content)

    def shadows(path: str) -> bool:
        """Whether the path makes a package that Python would import instead of a source module."""
        module = path.removesuffix("/__init__.py") + ".py"
        return module in prepared.tree.entries and not prepared.is_test_path(module)

    return [path for path in changes if path not in prepared.tests and is_source(path)]


def tests_of(prepared: PreparedTask, changes: Changes) -> tuple[Changes, list[str]]:
    """Returns the part of generated tests that counts, and the paths with changes that do not."""
    aside = from_tests(prepared, changes)
    inline = {
        path: file
        for path in aside
        if (file := prepared.with_tests_of(path, prepared.tree.file(path), changes[path]))
    }
    whole = [
        path
        for path, file in inline.items()
        if (given := changes[path]) and differs_only_in_order(file.content, given.content)
    ]
    kept = {path: file for path, file in inline.items() if file != prepared.tree.file(path)}
    return {**without(changes, aside), **kept}, [path for path in aside if path not in whole]
