"""What the toolchain asks of the resolver, for projects with a lock file or a workspace."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from test_lock_files import uv_lock
from test_workspaces import MONOREPO, project

from helpers import make_task
from swt_audit.benchmarks.recipe import Recipe
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.install import resolution, uv
from swt_audit.languages.python.runners.selection import runner_named
from swt_audit.languages.python.toolchain import PythonToolchain
from swt_audit.languages.toolchain import Project
from swt_audit.source.changes import File
from swt_audit.source.trees import Trees

LOCKED = {"pyproject.toml": project("calc", "idna"), "uv.lock": uv_lock(idna="3.1", six="1.15.0")}


class RecordingBackend:
    """Resolves every request to its constraints, after failing once with each of `failures`."""

    platform = "linux-64"

    def __init__(self, *failures):
        self.failures, self.inputs = list(failures), {}

    def run_uv(self, tree, environment, arguments, inputs):
        self.inputs = inputs
        return SimpleNamespace(stdout=(inputs["constraints.txt"] + "pytest==8.0\n").encode())

    def install(self, tree, environment):
        if self.failures:
            raise uv.UvFailed(self.failures.pop(0))


@pytest.fixture
def toolchain_of(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(resolution, "pin_conda_packages", lambda _, environment, __: environment)

    def make(files, backend, fix=None, **fields):
        task = make_task(tmp_path / "repo", files, {}, {}, [])
        tree = Trees(cache).at(task.repo, "main")
        changes = {path: File(text.encode()) for path, text in (fix or {}).items()}
        return PythonToolchain(
            Project(
                task=replace(task, **fields),
                tree=tree,
                built_tree=tree,
                fix=changes,
                tests={},
                test_files=[],
                fixed_paths=list(changes),
                runner=runner_named("pytest"),
                backend=backend,
                cache=cache,
                build_network=False,
            )
        )

    return make


def test_the_lock_file_comes_first_and_other_dates_are_free_of_it(toolchain_of):
    toolchain = toolchain_of(LOCKED, RecordingBackend())
    locked, usual = toolchain.guesses([])
    assert (locked.optional, usual.optional) == (("idna==3.1", "six==1.15.0"), ())
    others = toolchain.alternatives(locked, None, tests_run=False)
    assert {one.optional for one in others if one.as_of != locked.as_of} == {()}


def test_a_version_that_does_not_build_is_dropped_alone(toolchain_of):
    backend = RecordingBackend("error: Failed to build `six==1.15.0`")
    assert next(toolchain_of(LOCKED, backend).guesses([])).optional == ("idna==3.1",)


def test_a_lock_file_that_cannot_be_installed_leaves_the_usual_guess(toolchain_of):
    (usual,) = toolchain_of(LOCKED, RecordingBackend(*["error: no"] * 9)).guesses([])
    assert (usual.optional, usual.packages) == ((), ())


def test_a_recipe_gets_the_versions_of_indirect_requirements_too(toolchain_of):
    config = Recipe(projects={".": []}, lock_files=["uv.lock"]).as_install_config()
    guesses = toolchain_of(LOCKED, RecordingBackend(), install_config=config).guesses([])
    assert next(guesses).optional == ("idna==3.1", "six==1.15.0")
    assert next(guesses).optional == ("idna==3.1",)


def test_no_member_comes_from_an_index_not_even_one_that_the_fix_adds(toolchain_of):
    backend = RecordingBackend()
    fix = {"libs/calc/src/calc/__init__.py": "", "libs/new/pyproject.toml": project("new")}
    toolchain = toolchain_of(MONOREPO, backend, fix)
    toolchain.resolve(Environment(python="3.12", folder="libs/calc", optional=("new",)))
    assert backend.inputs["excluded.txt"].split() == ["calc", "new", "shop-extras", "six"]
