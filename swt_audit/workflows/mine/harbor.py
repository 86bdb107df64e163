"""Builds the files of a Harbor task folder for a mined task. It runs without swt-audit."""

import json
from pathlib import Path

from swt_audit.benchmarks.task import Task
from swt_audit.core.resources import HARNESS
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.engine.session import Session
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.install import project
from swt_audit.languages.python.runners.selection import invocation
from swt_audit.source.changes import File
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
    return "\n".join([*lines, "ENTRYPOINT []", ""])


def statement_files(task: Task, fix_commit: str, statement_source: str) -> dict[str, File]:
    """Returns the files of a task's Harbor folder that depend on its statement."""
    facts = {"repo": task.repo, "base_commit": task.base_commit, "created_at": task.created_at}
    facts |= {"fix_commit": fix_commit, "statement_source": statement_source}
    pairs = (f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in facts.items())
    tables = ["[verifier]", "timeout_sec = 1800", "", "[environment]", 'workdir = "/testbed"']
    settings = "\n".join(['schema_version = "1.4"', "", "[metadata]", *pairs, "", *tables, ""])
    texts = {"instruction.md": task.problem_statement + "\n", "task.toml": settings}
    return {path: File(text.encode(errors="replace")) for path, text in texts.items()}


def harbor_files(task: Task, environment: Environment, session: Session) -> dict[str, File]:
    """Returns the folder's other files: the Dockerfile, the tree, the solution and the verifier."""
    if environment.installer:
        raise Dropped(DropReason.UNWRITABLE, "Harbor folders are written only for Python tasks")
    prepared = PreparedTask(session.backends.site(task, is_locked=True), session)
    tree = prepared.tree
    start = invocation(environment, tree, prepared.graded_files, Path("python"))
    seed = {"PYTHONHASHSEED": str(environment.seed)}
    config = {
        "FAIL_TO_PASS": task.fail_to_pass,
        "PASS_TO_PASS": task.pass_to_pass,
        "required": sorted(GoldRuns(prepared, environment).graded_tests()),
        "files": list(prepared.tests),
        "command": start.argv,
        "variables": environment.variables | start.variables | seed,
    }
    texts = {
        "environment/Dockerfile": _dockerfile(tree, environment),
        "solution/gold.patch": task.patch,
        "tests/test.patch": task.test_patch,
        "tests/config.json": json.dumps(config, indent=2) + "\n",
        "tests/sitecustomize.py": _SITECUSTOMIZE,
        **{f"environment/tree/{path}": text for path, text in environment.build_files.items()},
    }
    files = {f"environment/tree/{path}": tree.file(path) for path in tree.paths}
    files |= {f"tests/files/{path}": file for path, file in prepared.tests.items()}
    for script in HARNESS.glob("*.py"):
        files[f"tests/swt_audit_harness/{script.name}"] = File(script.read_bytes())
    files |= {path: File(text.encode(errors="replace")) for path, text in texts.items()}
    files["tests/test.sh"] = File(_TEST_SCRIPT.encode(), "executable")
    files["solution/solve.sh"] = File(_SOLVE_SCRIPT.encode(), "executable")
    return {path: file for path, file in files.items() if file}
