"""Harbor tasks without Docker, and those whose verifier runs apart."""

import json
import subprocess
from pathlib import Path

import pytest

from helpers import CALC, CLAMP_TEST, FIXED, WHEN, diff, grade, repository, write_files
from swt_audit import load_tasks
from swt_audit.benchmarks.recipe import Recipe
from swt_audit.languages.backends.base import Layout
from swt_audit.languages.environment import Environment
from swt_audit.languages.own_verifier import running
from swt_audit.languages.python.inference import from_recipe, guess
from swt_audit.languages.python.inference.metadata import read_metadata
from swt_audit.languages.python.runners.selection import plain_command, runner_named
from swt_audit.source.changes import File
from swt_audit.source.trees import Trees

BARE = {"task.toml": "", "tests/test.sh": "true\n", "solution/solve.sh": "true\n"}
SEPARATE = "[environment]\ndocker_image = 'base'\n[verifier]\nenvironment_mode = 'separate'\n"
TAKES_PATCH = {"tests/test.sh": "git apply /logs/artifacts/model.patch\n"}
CLONE = "FROM base\nWORKDIR /app\nRUN git clone https://example.invalid/calc .\n"


def loaded(files):
    write_files("task", BARE | files)
    return load_tasks(dataset="task")[0]


def recipe_of(dockerfile, script="true\n"):
    task = loaded({"environment/Dockerfile": dockerfile, "tests/test.sh": script})
    return task.install_config["recipe"]


def python_task(repo, files, fix, tests, lists, dockerfile=CLONE, script="pytest\n"):
    settings = f"{SEPARATE}[metadata]\nrepository_url = '{repo}'\nbase_commit_hash = 'main'\n"
    config = {"f2p_node_ids": lists[:1], "p2p_node_ids": lists[1:]}
    return loaded(
        {
            **TAKES_PATCH,
            "task.toml": settings,
            "environment/Dockerfile": dockerfile,
            "tests/config.json": json.dumps(config),
            "tests/test.patch": diff(files, tests | {"test.sh": script}),
            "solution/solution.patch": diff(files, fix),
        }
    )


@pytest.mark.sandbox
def test_a_task_with_junit_ids_runs_where_and_as_its_scripts_say(tmp_path):
    old = (
        "import os, pathlib, subprocess, sys, pytest\n\n"
        "@pytest.mark.parametrize('path', [str(pathlib.Path(__file__).parent)])\n"
        "def test_place(path, pytestconfig):\n"
        "    assert (os.environ['MODE'], pytestconfig.getini('xfail_strict')) == ('a b', True)\n\n"
        "def test_left_out():\n    os._exit(1)\n"
    )
    files = CALC | {"tests/test_old.py": old}
    tests = {
        "tests/test_new.py": f"import calc\n{CLAMP_TEST}",
        "fixtures/input.py": "import os\nos._exit(1)\n",
    }
    script = (
        "SKIP=tests/test_old.py::test_left_out\n"
        "if [ $1 = base ]; then\n"
        "  MODE='a b' pytest -x -o xfail_strict=true -k 'not test_clamp' --deselect $SKIP\n"
        "else\n  pytest tests/test_new.py\nfi\n"
    )
    lists = ["tests.test_new.test_clamp", "tests.test_old.test_place[/app/tests]"]
    repo = repository(tmp_path / "calc", files)
    task = python_task(repo, files, {"calc.py": FIXED}, tests, lists, script=script)
    gold = grade(task)
    assert (gold.resolved, gold.proof) == (True, "gold")
    assert grade(task, fix=diff(files, {"calc.py": CALC["calc.py"] + "# no\n"})).resolved is False


@pytest.mark.sandbox
def test_a_fix_that_adds_an_entry_point_is_installed_again(tmp_path):
    settings = "[metadata]\nname = calc\nversion = 1\n[options]\npy_modules = calc\n"
    files = CALC | {"setup.py": "import setuptools\nsetuptools.setup()\n", "setup.cfg": settings}
    fix = {"setup.cfg": f"{settings}[options.entry_points]\ncalc.ops =\n    double = calc:double\n"}
    test = "from importlib.metadata import entry_points\n\ndef test_found():\n"
    test += "    assert entry_points(group='calc.ops')\n"
    repo, lists = repository(tmp_path / "plugins", files), ["tests.test_new.test_found"]
    script = "pip install -e . >/dev/null\npytest\n"
    gold = grade(python_task(repo, files, fix, {"tests/test_new.py": test}, lists, script=script))
    assert (gold.resolved, gold.proof) == (True, "gold")


@pytest.mark.sandbox
def test_a_second_project_of_the_dockerfile_has_its_entry_points(tmp_path):
    settings = "[metadata]\nname = calc-plugin\nversion = 1\n[options]\npy_modules = plugin\n"
    settings += "[options.entry_points]\ncalc.ops =\n    half = plugin:half\n"
    old = "from importlib.metadata import entry_points\n\ndef test_found():\n"
    old += "    assert [one.load()(4) for one in entry_points(group='calc.ops')] == [2]\n"
    files = CALC | {
        "extra/setup.py": "import setuptools\nsetuptools.setup()\n",
        "extra/setup.cfg": settings,
        "extra/plugin.py": "def half(n):\n    return n // 2\n",
        "tests/test_old.py": old,
    }
    tests = {"tests/test_new.py": f"import calc\n{CLAMP_TEST}"}
    lists = ["tests.test_new.test_clamp", "tests.test_old.test_found"]
    repo, dockerfile = repository(tmp_path / "two", files), f"{CLONE}RUN pip install -e extra\n"
    gold = grade(python_task(repo, files, {"calc.py": FIXED}, tests, lists, dockerfile))
    assert (gold.resolved, gold.proof) == (True, "gold")


@pytest.mark.sandbox
def test_a_project_that_the_dockerfile_leaves_out_needs_none_of_its_requirements(tmp_path):
    files = CALC | {"pyproject.toml": "[project]\nname = 'calc'\ndependencies = ['six<0']\n"}
    tests = {"tests/test_new.py": f"import calc, six\n{CLAMP_TEST}"}
    dockerfile = f"{CLONE}RUN python -m venv /opt/venv && pip install pytest six\n"
    repo, lists = repository(tmp_path / "stale", files), ["tests.test_new.test_clamp"]
    gold = grade(python_task(repo, files, {"calc.py": FIXED}, tests, lists, dockerfile))
    assert (gold.resolved, gold.proof) == (True, "gold")


@pytest.mark.parametrize(
    ("steps", "is_left_out"),
    [
        ("uv venv /env && uv pip install six", True),
        ("pip install -r plain.txt", True),
        ("pip install -r own.txt", False),
        ("pip install six .", False),
        ("pip install six && python setup.py develop", False),
        ("true", False),
    ],
)
def test_whether_a_dockerfile_leaves_the_project_out(steps, is_left_out, cache, tmp_path):
    files = {"setup.py": "", "plain.txt": "six\n", "own.txt": "-e .\n"}
    tree = Trees(cache).at(repository(tmp_path / "calc", files), "main")
    recipe = Recipe.model_validate(recipe_of(f"{CLONE}RUN {steps}\n"))
    assert from_recipe.leaves_project_out(recipe, tree) is is_left_out


@pytest.mark.sandbox
def test_tests_that_miss_their_files_are_started_in_the_scripts_folder(tmp_path):
    old = "LIMIT = open('limit.txt').read()\n\ndef test_limit():\n    assert LIMIT == '10\\n'\n"
    files = CALC | {"tests/data/test_old.py": old, "tests/data/limit.txt": "10\n"}
    tests = {"tests/test_new.py": f"import calc\n{CLAMP_TEST}"}
    lists = ["tests.test_new.test_clamp", "tests.data.test_old.test_limit"]
    script = "pytest tests/test_new.py\n(cd tests/data && python -m pytest test_old.py)\n"
    repo = repository(tmp_path / "placed", files)
    task = python_task(repo, files, {"calc.py": FIXED}, tests, lists, script=script)
    right = grade(task, fix=diff(files, {"calc.py": f"{FIXED}# mine\n"}))
    assert (right.resolved, right.proof) == (True, "gold")
    assert grade(task, fix=diff(files, {"calc.py": CALC["calc.py"] + "# no\n"})).resolved is False


def test_a_person_is_told_the_folder_in_which_pytest_starts(cache, tmp_path):
    tree = Trees(cache).at(repository(tmp_path / "calc", CALC), "main")
    environment = Environment(python="3.11", runner="pytest", start_in="tests/data")
    command = plain_command(environment, tree, "tests/test_new.py")
    assert command == "cd ./tests/data && python -m pytest ./../test_new.py"
    with pytest.raises(ValueError, match="outside the tree"):
        Environment(python="3.11", start_in="../up")


@pytest.mark.usefixtures("short_search")
@pytest.mark.sandbox
def test_a_missing_submodule_and_steps_that_were_not_run_are_named(tmp_path):
    old = "import pytest\n\ndef test_data():\n    pytest.skip('the folder is empty')\n"
    files = CALC | {"tests/test_old.py": old}
    files[".gitmodules"] = '[submodule "s"]\npath = tests/suite\nurl = /nowhere\n'
    repo = repository(tmp_path / "partial", files)
    git = ["git", "-C", repo, "-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    entry = f"160000,{'1' * 40},tests/suite"
    subprocess.run([*git, "update-index", "--add", "--cacheinfo", entry], check=True)
    subprocess.run([*git, "commit", "-qm", "Add"], check=True, env={"GIT_COMMITTER_DATE": WHEN})
    tests = {"tests/test_new.py": f"import calc\n{CLAMP_TEST}"}
    lists = ["tests.test_old.test_data", "tests.test_new.test_clamp"]
    dockerfile = f"{CLONE}RUN make data && pip install -e plugin\n"
    gold = grade(python_task(repo, files, {"calc.py": FIXED}, tests, lists, dockerfile))
    assert gold.resolved is None
    assert "its submodule tests/suite is missing" in gold.reason
    assert "also installs plugin, which here is only on the import path" in gold.reason
    assert "make data" in gold.reason


def test_what_a_dockerfile_installs():
    dockerfile = (
        "ARG V=3.11\r\nFROM python:${V}-slim\r\nENV PATH=/x:$PATH MODE=fast\r\nENV OLD one two\r\n"
        "WORKDIR /src\r\nRUN git clone --depth 1 https://example.invalid/calc.git\r\n"
        "RUN --mount=type=cache,target=/c apt-get install -y graphviz && cd calc \\\r\n"
        "  # why\r\n"
        "  && python3 -m pip install -i https://i --requirement=dev.txt 'six<2' -e './a[b,c]'\r\n"
        "WORKDIR calc\r\nRUN <<EOF\r\nuv sync --group test\r\nuv pip install six==1\r\nEOF\r\n"
        'RUN ["make", "data"]\r\n'
    )
    assert recipe_of(dockerfile) == {
        "python": "3.11",
        "workdir": "/src/calc",
        "packages": ["six==1", "six<2"],
        "requirement_files": ["dev.txt"],
        "projects": {"a": ["b", "c"], ".": ["dev", "test"]},
        "lock_files": ["uv.lock"],
        "system_packages": ["graphviz"],
        "variables": {"MODE": "fast", "OLD": "one two"},
        "other_steps": ["make data"],
    }


def test_how_a_script_starts_pytest():
    script = (
        'require_cmd pytest\nexport PYTHONPATH="src:$PYTHONPATH"\nMORE=(--engine fast -W error)\n'
        'cd lib\nPYTEST_ADDOPTS="--junitxml=/logs/a.xml -p no:cacheprovider" timeout 60 \\\n'
        '  uv run pytest -n 4 -vx --tb short --slow tests/a "${MORE[@]}" 2>&1 | tee log\n'
    )
    recipe = recipe_of(CLONE, script)
    assert recipe["pytest_options"] == [["--slow"], ["--engine", "fast"], ["-W", "error"]]
    assert recipe["variables"] == {"PYTHONPATH": "/app/lib/src:/app/lib"}


@pytest.mark.parametrize("folder", ["/usr/src/app", "/opt/env", "/app/../..", "/", "app"])
def test_a_tree_never_hides_the_system_or_leaves_its_root(folder):
    assert Layout.under(Path("/root"), folder).tree == Path("/root/testbed")


def test_a_separate_verifier_runs_in_its_own_image_which_agents_do_not_get():
    tools = {"task.toml": SEPARATE, "tests/Dockerfile": "FROM base\nRUN pip install judge\n"}
    task = loaded(tools | TAKES_PATCH)
    assert (task.image, task.verifier.dockerfile) == (
        "base",
        str(Path.cwd() / "task/tests/Dockerfile"),
    )
    assert "another image" in loaded(tools).reason
    copies = "FROM base\nCOPY test.sh /tests/test.sh\nRUN chmod +x /tests/test.sh\n"
    assert loaded(tools | {"tests/Dockerfile": copies}).verifier.dockerfile is None
    named = {"task.toml": f"{SEPARATE}[verifier.environment]\ndocker_image = 'judge'\n"}
    task = loaded(named | TAKES_PATCH)
    assert (task.image, task.verifier.image) == ("base", "judge")


def test_only_artifacts_reach_a_separate_verifier():
    changes = dict.fromkeys(("src/a.py", "src/cache/b.py", "out.txt", "conftest.py"), File(b""))
    artifacts = "artifacts = ['/app/out.txt', {source = '/app/src', exclude = ['cache']}]\n"

    def applied(settings):
        verifier, layout = loaded({"task.toml": settings}).verifier, Layout(Path("/"), Path("/app"))
        script = running.scripts(verifier, changes, layout, "")["change_tree.sh"]
        return [path for path in changes if f"./{path}" in script]

    assert applied(artifacts + SEPARATE) == ["src/a.py", "out.txt"]
    assert applied(f"{artifacts}[verifier.environment]\n") == ["src/a.py", "out.txt"]
    assert applied(artifacts) == list(changes)


def test_the_first_guess_follows_groups_locks_and_a_monorepos_other_projects(cache, tmp_path):
    files = {
        "pyproject.toml": "[project]\nname = 'calc'\ndependencies = ['six']\n[dependency-groups]\n"
        "dev = [{include-group = 'test'}, 'ruff']\ntest = ['pytest', {include-group = 'dev'}]\n",
        "uv.lock": "[[package]]\nname = 'six'\nversion = '1.9'\n"
        "[[package]]\nname = 'pytest'\nversion = '7.0'\n",
        "core/pyproject.toml": "[project]\nname = 'core'\ndependencies = ['attrs']\n",
    }
    tree = Trees(cache).at(repository(tmp_path / "mono", files), "main")
    task = loaded({"environment/Dockerfile": f"{CLONE}RUN uv sync && uv pip install -e core\n"})
    metadata = read_metadata(tree)
    first = guess.first_guess(metadata, tree.date, runner_named("pytest")).but(workdir="/app")
    found = next(from_recipe.guesses(first, Recipe.of(task.install_config), task, metadata, tree))
    assert found.optional == ("ruff", "pytest", "attrs", "pytest==7.0", "six==1.9")
    assert "pytest==7.0" in found.requirements
    assert found.variables == {"PYTHONPATH": "/app/core:/app/core/src"}
