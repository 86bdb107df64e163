"""Decides whether a task is graded by its own script (a `Verifier`) or by our test reporters."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from swt_audit.benchmarks.task import Task, Verifier
from swt_audit.source.changes import read_folder
from swt_audit.source.patches.headers import mentioned_paths
from swt_audit.source.paths import nearest
from swt_audit.source.roles import (
    has_test_name,
    is_code,
    is_other_languages_test,
    language_of_file,
)

KNOWN_RUNNER = re.compile(r"\b(py\.?test|unittest|runtests\.py|manage\.py test|bin/test|tox)\b")
_OTHER_RUNNER = re.compile(r"\b(go test|cargo (test|nextest)|jest|vitest|mocha|qunit)\b")
UNITTEST_ID = re.compile(r"(\w+) \(([\w.]+)\)")
PYTEST_ID = re.compile(r"\S+\.(py|rst|txt|md)::")
# Narrower than UNITTEST_ID, which also fits "parses (3ms)" and "works (async)".
_ONLY_UNITTESTS = re.compile(r"test\w* \([A-Za-z_]\w*\.[\w.]+\)")
_PYTHON_PARSER = re.compile(r"pytest|unittest|django|sympy")
_HERE_DOCUMENT = re.compile(r"""(?ms)<<-? ?['"]?(\w+)['"]?$.*?(?:^\1$|\Z)""")


def _has_python(paths: Iterable[str]) -> bool:
    return any(path.endswith(".py") for path in paths)


def _has_another_runner(task: Task, touched: set[str]) -> bool:
    """Whether its parser or its command shows that no Python test runner gives its results.

    File names cannot show that: a linter in Rust or an interpreter in C has tests in `.py` files.
    """
    if task.log_parser:
        return not _PYTHON_PARSER.search(task.log_parser)
    command = _HERE_DOCUMENT.sub("", task.eval_script or task.test_command or "")
    if not command or KNOWN_RUNNER.search(command):
        return False
    fixed, listed = mentioned_paths(task.patch), (*task.fail_to_pass, *task.pass_to_pass)
    has_python_ids = all(map(str.isidentifier, listed)) or any(map(UNITTEST_ID.fullmatch, listed))
    has_python_fix = not fixed or _has_python(fixed)
    return not (has_python_ids and has_python_fix and any(map(has_test_name, touched)))


def has_python_tests(task: Task) -> bool:
    """Whether the task's listed tests are those of pytest, unittest, Django or SymPy."""
    listed = (*task.fail_to_pass, *task.pass_to_pass)
    if any(map(PYTEST_ID.match, listed)):
        return True
    touched = mentioned_paths(task.test_patch or task.patch)
    is_python = bool(listed) and _has_python(touched)
    if any(map(_ONLY_UNITTESTS.fullmatch, listed)):
        # JUnit's tests can be spelled alike.
        return is_python or not task.log_parser or not _has_another_runner(task, touched)
    if not is_python or _has_another_runner(task, touched):
        return False
    if any(map(is_other_languages_test, touched)) and not any(map(has_test_name, touched)):
        return False  # its Python files are fixtures or tools
    if any(map(UNITTEST_ID.fullmatch, listed)):
        return True
    # SymPy's ids are bare names. Any other form comes out of a report that only the command writes.
    return not task.test_command or all(map(str.isidentifier, listed))


def language_of_patches(task: Task) -> str | None:
    """Returns the language of the task's tests or, if those are data, of the fixed code near them.

    It is None for a language that has no runner here, and for a task with no patches.
    """
    if has_python_tests(task):
        return "python"
    tests, fixed = (sorted(mentioned_paths(patch)) for patch in (task.test_patch, task.patch))
    named = [path for path in tests if has_test_name(path) or is_other_languages_test(path)]
    code = named or nearest(list(filter(is_code, fixed)), tests) or list(filter(is_code, tests))
    return Counter(map(language_of_file, code)).most_common(1)[0][0] if code else None


def runs_without_verifier(task: Task) -> bool:
    """Whether our reporters can grade the task from its repository, patches and test lists."""
    if not (task.verifier and task.repo and task.patch):
        return False
    language = language_of_patches(task)
    if language in (None, "python"):
        return task.verifier.needs_image and bool(task.test_patch) and has_python_tests(task)
    is_understood = task.verifier.needs_image or _OTHER_RUNNER.search(task.verifier.command)
    return bool(is_understood and task.fail_to_pass)


def shell_scripts(verifier: Verifier) -> list[str]:
    """Returns the text of the shell scripts in a verifier's folders."""
    return [
        file.content.decode(errors="replace")
        for folder in verifier.folders.values()
        for path, file in sorted(read_folder(Path(folder)).items())
        if path.endswith(".sh")
    ]


def without_verifier(task: Task) -> Task:
    is_read = task.verifier and not has_python_tests(task)  # Python's are in its `install_config`
    scripts = shell_scripts(task.verifier) if task.verifier and is_read else ()
    return replace(task, verifier=None, verifier_scripts=tuple(scripts))


def verifier_for(task: Task) -> Verifier | None:
    """Returns a verifier for the row's script or command, unless our reporters can run it."""
    if has_python_tests(task):
        return None
    command = task.eval_script or task.test_command
    if not command:
        return None
    return Verifier(
        command=command,
        needs_image=bool(task.eval_script),
        brings_tests=bool(task.eval_script),
        log_parser=task.log_parser,
        parser_facts={"instance_id": task.instance_id, "repo": task.repo, "version": task.version},
    )


def run_script_verifier(folder: Path, selected: Sequence[str]) -> Verifier:
    """Returns a verifier for the script and parser that SWE-bench Pro has for each task."""
    logs = "/tmp/stdout.log /tmp/stderr.log"
    command = (
        f"bash /workspace/run_script.sh {shlex.quote(','.join(selected))} "
        ">/tmp/stdout.log 2>/tmp/stderr.log\n"
        "python=$(command -v python || command -v python3)\n"
        f'"$python" /workspace/parser.py {logs} /tmp/output.json\n'
        f"cat {logs}\n"
    )
    return Verifier(command=command, folders={"/workspace": str(folder)}, needs_image=True)


def for_generated_tests(task: Task) -> Task:
    """Drops a verifier that our reporters can stand in for, since it runs only the listed tests."""
    if task.verifier and "/workspace" in task.verifier.folders and has_python_tests(task):
        return replace(task, verifier=None, left_out="its run_script.sh")
    is_other = runs_without_verifier(task) and not has_python_tests(task)
    return without_verifier(task) if is_other else task


def activation_in(eval_script: str | None) -> str:
    """Returns the lines of an eval script that activate its environment."""
    return "\n".join(re.findall(r"(?m)^(?:source|\.|conda activate|export) .*", eval_script or ""))


def with_verifier(task: Task) -> Task:
    """Gives a task that has no verifier the one that its script or command calls for, if any."""
    return task if task.verifier else replace(task, verifier=verifier_for(task))
