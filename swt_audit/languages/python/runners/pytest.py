"""pytest, which also runs every project that no other runner claims."""

import re
from collections.abc import Sequence

from swt_audit.grading.id_style import IdStyle
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.runners.base import Arguments, PythonRunner
from swt_audit.languages.python.runners.project_files import (
    CONFTEST,
    SETTINGS_VARIABLE,
    configures_django,
    django_script,
    text_of_files,
)
from swt_audit.source.trees import Tree

PYTEST_PLUGIN = "swt_audit_harness.pytest_reporter"
PYTEST_OPTIONS = ("--continue-on-collection-errors", "--maxfail=0")
_DEFAULT_SETTINGS = re.compile(rf"""{SETTINGS_VARIABLE}["']\s*(?:,|\]\s*=)\s*["']([\w.]+)["']""")


def _django_variables(tree: Tree, environment: Environment) -> dict[str, str]:
    """Gives pytest-django the settings that manage.py would use, if nothing else names any."""
    script = django_script(tree)
    named = _DEFAULT_SETTINGS.search(tree.text(script)) if script else None
    if named is None or SETTINGS_VARIABLE in environment.variables or configures_django(tree):
        return {}
    conftests = text_of_files(tree, CONFTEST)
    is_set_up = re.search(rf"{SETTINGS_VARIABLE}|settings\.configure", conftests)
    return {} if is_set_up else {SETTINGS_VARIABLE: named[1]}


def _arguments(environment: Environment, tree: Tree, files: Sequence[str]) -> Arguments:
    variables = {"PYTEST_PLUGINS": PYTEST_PLUGIN} if environment.command else {}
    variables |= _django_variables(tree, environment)
    variables |= {"SWT_AUDIT_START_IN": environment.start_in} if environment.start_in else {}
    return Arguments(["-m", "pytest", "-p", PYTEST_PLUGIN], files, PYTEST_OPTIONS, variables)


RUNNER = PythonRunner(
    name="pytest",
    id_style=IdStyle.PYTEST,
    arguments=_arguments,
    detect=lambda tree, listed: True,
    commands=["pytest", "py.test"],
    packages=["pytest"],
)
