"""The commands that start the harness in a Python environment."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from swt_audit.core.cache import digest
from swt_audit.grading.outcome import SCRIPT
from swt_audit.languages.backends.base import Build
from swt_audit.languages.base import Launch
from swt_audit.languages.python.install.project import needs_rebuild
from swt_audit.languages.python.runners.selection import invocation
from swt_audit.languages.trial import Trial, tree_and_limits
from swt_audit.source.changes import fingerprint


def _trial_json(trial: Trial, build: Build, *, rebuild: bool) -> dict[str, object]:
    start = invocation(trial.environment, trial.tree, trial.files, build.python)
    variables = start.variables | {"PYTHONHASHSEED": str(trial.environment.seed)}
    if trial.has_controls:
        variables["SWT_AUDIT_CONTROL"] = digest(fingerprint(trial.changes))[:10]
    if trial.reruns:
        variables["SWT_AUDIT_RERUNS"] = str(build.layout.at("input") / "reruns.json")
    return tree_and_limits(trial, build) | {
        "rebuild": dict(build.rebuild_variables) if rebuild else None,
        "lines": trial.lines,
        "command": start.argv,
        "script": SCRIPT if trial.environment.runner == "script" else None,
        "variables": variables | dict(trial.variables),
        "takes_notes": trial.takes_notes,
    }


def _launch(module: str, trial: Trial, build: Build, extra: Mapping[str, object]) -> Launch:
    rebuild = needs_rebuild(trial.tree, trial.environment, list(trial.changes))
    inputs = {"trial.json": json.dumps({**_trial_json(trial, build, rebuild=rebuild), **extra})}
    mounts = build.rebuild_mounts if rebuild and build.rebuild_mounts else build.mounts
    return Launch(build.harness(module), mounts, inputs)


def launch_tests(
    trial: Trial, build: Build, extra: Mapping[str, object], files: Mapping[str, str]
) -> Launch:
    """Starts the runner. `extra` is added to trial.json, and `files` to the input folder."""
    launch = _launch("trial", trial, build, extra)
    lists = {"chosen.json": trial.chosen, "decisive.json": trial.decisive}
    given = {name: json.dumps(tests) for name, tests in lists.items() if tests}
    given |= {"reruns.json": trial.reruns} if trial.reruns else {}
    return replace(launch, inputs={**launch.inputs, **given, **files})


def launch_command(trial: Trial, build: Build, command: str, seconds: float) -> Launch:
    """Runs a shell command in place of the runner, and reports the files that it changes."""
    specification = _trial_json(trial, build, rebuild=False) | {"seconds": seconds}
    inputs = {"trial.json": json.dumps(specification), "command.sh": command}
    return Launch(build.harness("shell"), build.mounts, inputs)


def launch_terminal(
    trial: Trial,
    build: Build,
    argv: Sequence[str],
    variables: Mapping[str, str],
    *,
    is_interactive: bool,
) -> Launch:
    """Runs a command of the user's, for a sandbox that is attached to our input and output."""
    seeded = {"PYTHONHASHSEED": str(trial.environment.seed), **variables}
    extra = {"command": argv, "variables": seeded, "is_interactive": is_interactive}
    return _launch("terminal", trial, build, extra)
