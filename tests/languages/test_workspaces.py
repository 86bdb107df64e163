"""Workspace members and path dependencies come from the tree, and never from an index."""

import tomllib

import pytest
from test_parser_properties_environments import pyproject

from fuzzing import cases, misshapen, tree_of
from helpers import grade, make_task
from swt_audit.engine.store import Store
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.inference.from_workspace import with_projects
from swt_audit.languages.python.inference.remedies import Remedies
from swt_audit.languages.python.inference.workspace import Workspace, project_folder

BUILD = "[build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'\n"


def project(name, *dependencies, more=""):
    declared = f"name = '{name}'\nversion = '99'\ndependencies = {list(dependencies)}\n"
    return f"{BUILD}[project]\n{declared}{more}"


# PyPI has a six too, which python-dateutil needs.
MONOREPO = {
    "pyproject.toml": "[tool.uv.workspace]\nmembers = ['libs/*']\nexclude = ['libs/old']\n"
    "[dependency-groups]\ndev = ['pytest', 'idna', 'shop-extras']\n",
    "libs/calc/pyproject.toml": project("calc", "six[fast]", "python-dateutil"),
    "libs/calc/src/calc/__init__.py": "import six\n",
    "libs/six/pyproject.toml": project("six", more="optional-dependencies.fast = ['attrs']\n"),
    "libs/six/six/__init__.py": "OURS = True\n",
    "libs/extras/pyproject.toml": project("shop-extras", "toml"),
    "libs/extras/src/shop/extras.py": "",
    "libs/old/pyproject.toml": project("old"),
    "libs/calc/tests/data/pyproject.toml": project("sample"),
}
PATH_DEPENDENCIES = {
    "uv": project("calc", "core[cli]", more="[tool.uv.sources]\ncore.path = '../core'"),
    "Poetry": "[tool.poetry]\nname = 'calc'\n"
    "dependencies.core = {path = '../core', extras = ['cli']}",
    "PDM": project("calc", "core[cli] @ file:///${PROJECT_ROOT}/../core"),
    "PDM, editable": project("calc")
    + "[tool.pdm.dev-dependencies]\ndev = ['-e file:///${PROJECT_ROOT}/../core#egg=core[cli]']",
    "Hatch": project("calc")
    + "[tool.hatch.envs.test]\ndependencies = ['core[cli] @ {root:uri}/../core']",
}


def attached(files, folder, **fields):
    workspace = Workspace(tree_of(files), folder)
    start = Environment(python="3.12", folder=folder, **fields)
    return with_projects(start, workspace, workspace.project(folder).name)


def installed_folders(environment):
    return [command.rpartition(" ")[2] for command in environment.setup]


def test_members_are_those_that_the_patterns_name():
    workspace = Workspace(tree_of(MONOREPO), "libs/calc")
    assert workspace.root == "."
    assert sorted(workspace.folders.values()) == [".", "libs/calc", "libs/extras", "libs/six"]
    assert Workspace(tree_of(MONOREPO), "libs/old").folders == {}


@pytest.mark.parametrize(
    ("root", "folder"),
    [
        (MONOREPO["pyproject.toml"], "libs/calc"),
        (BUILD + MONOREPO["pyproject.toml"], "libs/calc"),
        ("[tool.ruff]\nfix = true", "libs/calc"),
        (project("all", more="[tool.uv]\npackage = false"), "libs/calc"),
        (f"{BUILD}[tool.poetry]\npackage-mode = false", "libs/calc"),
        (project("all") + MONOREPO["pyproject.toml"], "."),
    ],
)
def test_the_fixed_member_is_the_project_unless_the_root_is_a_package(root, folder):
    tree = tree_of(MONOREPO | {"pyproject.toml": root})
    assert project_folder(tree, ["uv.lock", "libs/calc/src/calc/__init__.py"]) == folder


def test_only_the_members_that_are_needed_are_installed():
    found = attached(MONOREPO, "libs/calc", requirements=("six[fast]", "python-dateutil"))
    assert found.requirements == ("python-dateutil",)
    assert found.optional == ("attrs", "hatchling", "editables")
    assert installed_folders(found) == ["./libs/six"]
    assert found.variables == {"PYTHONPATH": "/testbed/libs/six"}
    assert with_projects(found, Workspace(tree_of(MONOREPO), "libs/calc"), "calc") == found


@pytest.mark.parametrize("text", PATH_DEPENDENCIES.values(), ids=PATH_DEPENDENCIES)
def test_each_way_to_depend_on_a_path(text):
    core = project("core", "idna", "calc", more="optional-dependencies.cli = ['six']")
    files = {"app/pyproject.toml": text, "core/pyproject.toml": core, "core/src/core.py": ""}
    found = attached(files, "app")
    assert found.optional == ("idna", "six", "hatchling", "editables")
    assert installed_folders(found) == ["./core"]
    assert found.variables == {"PYTHONPATH": "/testbed/core/src"}


@pytest.mark.parametrize("path", ["../core", "/core", "core.whl"])
def test_a_path_to_no_project_of_the_tree_is_ignored(path):
    text = project("calc", more=f"[tool.uv.sources]\ncore.path = '{path}'")
    files = {"pyproject.toml": text, "core/pyproject.toml": project("core"), "core.whl": ""}
    assert attached(files, ".") == Environment(python="3.12")


@pytest.mark.parametrize(("module", "added"), [("shop.extras", ("shop-extras",)), ("shop.no", ())])
def test_a_members_missing_module_is_not_looked_for_on_an_index(module, added):
    workspace = Workspace(tree_of(MONOREPO), "libs/calc")
    remedies = Remedies(workspace.tree, workspace.project("libs/calc"), workspace)
    start = Environment(python="3.12")
    assert (remedies.supply(start, [f"No module named '{module}'"]) or start).optional == added


@cases(300)
def test_a_damaged_workspace_gives_a_valid_environment(rng):
    files = MONOREPO | {"libs/old/pyproject.toml": rng.choice(list(PATH_DEPENDENCIES.values()))}
    folder = rng.choice([".", "libs/calc", "libs/old"])
    path = rng.choice([path for path in files if path.endswith(".toml")])
    (files[path],) = pyproject(misshapen(rng, tomllib.loads(files[path]))).values()
    found = attached(files, folder, optional=("six", "calc"))
    assert Environment.model_validate_json(found.model_dump_json()) == found


@pytest.mark.sandbox
@pytest.mark.new_repository
def test_a_member_is_installed_from_the_tree_and_patches_to_it_count(cache, tmp_path):
    test = "import importlib.metadata, calc, idna, six\n\ndef test_it():\n"
    test += "    assert importlib.metadata.version('six') == '99'\n    assert calc.A and six.B\n"
    fix = {"libs/calc/src/calc/__init__.py": "A = 1\n", "libs/six/six/__init__.py": "B = 1\n"}
    path = "libs/calc/tests/test_calc.py"
    task = make_task(tmp_path / "mono", MONOREPO, fix, {path: test}, [f"{path}::test_it"])
    assert grade(task).proof == "gold"
    (lock,) = (lock for lock in Store.of(cache).locks() if lock.repo == task.repo)
    names = {pin.partition("==")[0] for pin in lock.environment.packages}
    assert {"python-dateutil", "attrs", "idna"} <= names
    assert names.isdisjoint({"six", "calc", "toml"})
