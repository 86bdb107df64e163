"""Builds the files of a Harbor task folder for a mined task. It runs without swt-audit."""

import json
from pathlib import Path

from swt_audit.benchmarks.task import Task
from swt_audit.core.resources import HARNESS
from swt_audit.engine.evaluation.tampering import extends_runner
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.engine.session import Session
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.install import project
from swt_audit.languages.python.runners.selection import invocation
from swt_audit.source.changes import Changes, File
from swt_audit.source.roles import is_start_up_hook
from swt_audit.source.trees import Tree
from swt_audit.workflows.mine.drop_reasons import Dropped, DropReason

_SITECUSTOMIZE = """\
import os

# Taken out, so that runners which the tests start do not report.
reporter = os.environ.pop("SWT_AUDIT_REPORTER", None)
if reporter:
    __import__("swt_audit_harness." + reporter, fromlist=["install"]).install()
"""
# Isolated, so that no file of the solver's is imported in place of the standard library's.
_TEST_SCRIPT = "#!/bin/bash\nexec python -I /tests/swt_audit_harness/harbor_verifier.py\n"
_SETTINGS = ("pyproject.toml", "setup.cfg")
# Agents expect a repository, and a verifier outside the container reads their changes from it.
_COMMIT = "git init -q && git add -Af && git -c user.name=base -c user.email= commit -qm base"
_SOLVE_SCRIPT = "#!/bin/bash\nset -e\ncd /testbed\ngit apply /solution/gold.patch\n"


def _run(*words: str) -> str:
    """Returns a Dockerfile's RUN line in exec form, so that no shell interprets the words."""
    return f"RUN {json.dumps(words)}"


def _dockerfile(tree: Tree, environment: Environment) -> str:
    compilers = ["gcc=12", "gxx=12", "make", "pkg-config"] if tree.is_compiled else []
    conda_packages = [f"python={environment.python}", "pip", "git", *environment.conda, *compilers]
    pip = ("python", "-m", "pip", "install", "--no-cache-dir", "--no-deps")
    lines = [
        "ARG BASE=mambaorg/micromamba:2",
        "FROM $BASE",
        "USER root",
        _run("micromamba", "create", "-y", "-p", "/opt/env", "-c", "conda-forge", *conda_packages),
        "ENV PATH=/opt/env/bin:$PATH LANG=C.UTF-8 TZ=UTC",
        *([_run(*pip, *environment.packages)] if environment.packages else []),
        "COPY tree /testbed",
        "WORKDIR /testbed",
        *(_run("env", "SWT_AUDIT_PREFIX=/opt/env", "bash", "-c", s) for s in environment.setup),
    ]
    if project.should_install(tree, environment):
        variables = project.version_variables(tree) | environment.variables
        given = (f"{name}={value}" for name, value in variables.items())
        lines.append(
            _run("env", *given, *pip, "--no-build-isolation", "-e", f"./{environment.folder}")
        )
    else:
        root = Path("/testbed", environment.folder)
        lines.append("ENV PYTHONPATH=" + json.dumps(f"{root}:{root}/src"))
    return "\n".join([*lines, _run("sh", "-c", _COMMIT), "ENTRYPOINT []", ""])


def statement_files(task: Task, fix_commit: str, statement_source: str) -> dict[str, File]:
    """Returns the files of a task's Harbor folder that depend on its statement."""
    facts = {"repo": task.repo, "base_commit": task.base_commit, "created_at": task.created_at}
    facts |= {"fix_commit": fix_commit, "statement_source": statement_source}
    pairs = (f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in facts.items())
    tables = ["[verifier]", "timeout_sec = 1800", "", "[environment]", 'workdir = "/testbed"']
    settings = "\n".join(['schema_version = "1.4"', "", "[metadata]", *pairs, "", *tables, ""])
    texts = {"instruction.md": task.problem_statement + "\n", "task.toml": settings}
    return {path: File(text.encode(errors="replace")) for path, text in texts.items()}


def _files_to_reset(prepared: PreparedTask) -> Changes:
    """Returns the tests, and the runner's settings, as they are to be when the tests run."""
    tree = prepared.tree
    others = (path for path in tree.paths if path not in prepared.fix)
    paths = (p for p in others if p in _SETTINGS or prepared.is_test_path(p) or is_start_up_hook(p))
    return {**{path: tree.file(path) for path in paths}, **prepared.tests}


def harbor_files(task: Task, environment: Environment, session: Session) -> dict[str, File]:
    """Returns the folder's other files: the Dockerfile, the tree, the solution and the verifier."""
    if environment.installer:
        raise Dropped(DropReason.UNWRITABLE, "Harbor folders are written only for Python tasks")
    prepared = PreparedTask(session.backends.site(task, is_locked=True), session)
    tree = prepared.tree
    start = invocation(environment, tree, prepared.graded_files, Path("python"))
    seed = {"PYTHONHASHSEED": str(environment.seed)}
    gold = GoldRuns(prepared, environment)
    controls = gold.run_fix(prepared.fix_and_tests).controls
    reset = _files_to_reset(prepared)
    config = {
        "FAIL_TO_PASS": task.fail_to_pass,
        "PASS_TO_PASS": task.pass_to_pass,
        "required": sorted(gold.graded_tests()),
        "files": list(reset),
        "kept": sorted({*tree.paths, *prepared.fix} - reset.keys()),
        "controls": controls and controls.model_dump(),
        "extends_runner": extends_runner(prepared, prepared.fix),
        "command": start.argv,
        "variables": environment.variables | start.variables | seed,
    }
    texts = {
        "environment/Dockerfile": _dockerfile(tree, environment),
        "solution/gold.patch": task.patch,
        "tests/test.patch": task.test_patch,
        "tests/config.json": json.dumps(config, indent=2) + "\n",
        "tests/reruns.json": gold.reruns() if controls and controls.unrecognised else "",
        "tests/sitecustomize.py": _SITECUSTOMIZE,
        **{f"environment/tree/{path}": text for path, text in environment.build_files.items()},
    }
    files = {f"environment/tree/{path}": tree.file(path) for path in tree.paths}
    files |= {f"tests/files/{path}": file for path, file in reset.items()}
    for script in HARNESS.glob("*.py"):
        files[f"tests/swt_audit_harness/{script.name}"] = File(script.read_bytes())
    files |= {path: File(text.encode(errors="replace")) for path, text in texts.items()}
    files["tests/test.sh"] = File(_TEST_SCRIPT.encode(), "executable")
    files["solution/solve.sh"] = File(_SOLVE_SCRIPT.encode(), "executable")
    return {path: file for path, file in files.items() if file}
