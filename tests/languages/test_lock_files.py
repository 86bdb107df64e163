"""The versions in a project's lock file, and the environments that are made from them."""

import tomllib
from datetime import date

import pytest
from packaging.requirements import Requirement
from test_parser_properties_environments import pyproject

from fuzzing import cases, damaged, misshapen, tree_of
from helpers import calc_task, grade
from swt_audit.engine.store import Store
from swt_audit.languages.python.inference import guess
from swt_audit.languages.python.inference.lock_files import find_lock_file
from swt_audit.languages.python.inference.metadata import Metadata
from swt_audit.languages.python.runners.selection import runner_named

# Each has two versions of `forked`, a package for Windows, and two that are from no index.
LOCK_FILES = {
    "uv.lock": """
version = 1
requires-python = ">=3.9, <3.13"
[[package]]
name = "forked"
version = "1.0"
source = { registry = "https://index.invalid/simple" }
resolution-markers = ["python_full_version < '3.10'", "python_full_version == '3.10.*'"]
[[package]]
name = "forked"
version = "2.0+cpu"
source = { registry = "https://index.invalid/simple" }
resolution-markers = ["python_full_version >= '3.11' and extra == 'extra-4-calc-cpu'"]
[[package]]
name = "windows"
version = "3"
source = { registry = "https://index.invalid/simple" }
resolution-markers = ["sys_platform == 'win32'"]
[[package]]
name = "member"
version = "4"
source = { editable = "member" }
[[package]]
name = "cloned"
version = "5"
source = { git = "https://git.invalid/cloned" }
""",
    "poetry.lock": """
[[package]]
name = "Forked"
version = "1.0"
python-versions = "^2.7 || >=3.6"
groups = ["main", "dev"]
markers = { main = "python_version < '3.10'", dev = "python_version == '3.10'" }
[[package]]
name = "Forked"
version = "2.0"
python-versions = ">=3.11"
source = { type = "legacy", url = "https://index.invalid/simple" }
[[package]]
name = "windows"
version = "3"
markers = "platform_system == 'Windows'"
[[package]]
name = "member"
version = "4"
source = { type = "directory", url = "member" }
[[package]]
name = "cloned"
version = "5"
source = { type = "git", url = "https://git.invalid/cloned" }
[metadata]
python-versions = "~3.9 || >=3.10 <3.13"
""",
    "pdm.lock": """
[[metadata.targets]]
requires_python = ">=3.9,<3.11"
[[metadata.targets]]
requires_python = ">=3.11,<3.13"
[[package]]
name = "forked"
version = "1.0"
marker = "python_version < '3.11'"
[[package]]
name = "forked"
version = "2.0"
requires_python = "~=3.11"
[[package]]
name = "forked"
version = "2.0"
extras = ["more"]
requires_python = "~=3.11"
[[package]]
name = "windows"
version = "3"
marker = "os_name == 'nt'"
[[package]]
name = "member"
version = "4"
path = "./member"
[[package]]
name = "cloned"
version = "5"
git = "https://git.invalid/cloned"
""",
    "pylock.toml": """
lock-version = "1.0"
requires-python = ">=3.9,<3.13"
[[packages]]
name = "forked"
version = "1.0"
marker = "python_version < '3.11' and 'test' in dependency_groups"
[[packages]]
name = "forked"
version = "2.0"
marker = "python_version >= '3.11' and ('a' in extras or 'b' in extras)"
wheels = [{ url = "https://index.invalid/forked-2.0-py3-none-any.whl" }]
[[packages]]
name = "windows"
version = "3"
marker = "sys_platform == 'win32'"
[[packages]]
name = "member"
directory = { path = "member" }
[[packages]]
name = "cloned"
version = "5"
vcs = { type = "git", url = "https://git.invalid/cloned" }
""",
}


def read(name, text):
    return find_lock_file(tree_of({name: text}), ["."])


def uv_lock(**versions):
    entry = '[[package]]\nname = "{}"\nversion = "{}"\n'
    entry += 'source = {{ registry = "https://index.invalid/simple" }}\n'
    return "".join(entry.format(*pair) for pair in versions.items())


@pytest.mark.parametrize("name", LOCK_FILES)
def test_each_python_gets_its_own_version_of_what_is_on_an_index(name):
    found = read(name, LOCK_FILES[name])
    assert [minor for minor in range(6, 15) if found.allows(minor)] == [9, 10, 11, 12]
    assert [found.pins(minor, "linux-64") for minor in (9, 10, 11)] == [
        {"forked": f"forked=={version}"} for version in ("1.0", "1.0", "2.0")
    ]


@pytest.mark.parametrize("name", LOCK_FILES)
def test_a_bom_and_crlf_change_nothing(name):
    text = LOCK_FILES[name]
    assert read(name, "\ufeff" + text.replace("\n", "\r\n")) == read(name, text) is not None


@pytest.mark.parametrize(("platform", "pin"), [("linux-64", "a==1"), ("linux-aarch64", "a==2")])
def test_markers_are_judged_for_the_sandboxs_machine(platform, pin):
    entry = "[[packages]]\nname = 'a'\nversion = '{}'\nmarker = \"platform_machine == '{}'\"\n"
    text = entry.format(1, "x86_64") + entry.format(2, "aarch64")
    assert read("pylock.test.toml", text).pins(12, platform) == {"a": pin}


def test_the_projects_requirements_choose_among_versions_without_markers():
    found = read("poetry.lock", uv_lock(a="1.9") + uv_lock(a="1.10"))
    wanted = ["a<1.10; python_version < '3.10'", "a>=1.10; python_version >= '3.10'"]
    assert found.pins(9, "linux-64", wanted) == {"a": "a==1.9"}
    assert found.pins(10, "linux-64", wanted) == found.pins(9, "linux-64") == {"a": "a==1.10"}


def test_python_is_one_that_the_lock_file_allows():
    metadata, day = Metadata(), date(2025, 6, 1)
    first = guess.first_guess(metadata, day, runner_named("pytest"))
    found = read("uv.lock", LOCK_FILES["uv.lock"])
    assert first.python == "3.13"
    assert guess.with_python_of_lock_file(first, found, metadata, day).python == "3.12"


@pytest.mark.parametrize(
    "text",
    [
        "<<<<<<< HEAD\n",
        "package = 1",
        f"package = {'[' * 1100}",
        uv_lock(a="9" * 4400),
        uv_lock(a="1 @ https://index.invalid/a.whl"),
        uv_lock(**{"--index-url=https://index.invalid\\na": "1"}),
    ],
    ids=["conflict", "type", "deep", "huge", "address", "option"],
)
def test_a_malformed_lock_file_gives_way_to_the_next(text):
    assert read("uv.lock", text) is None
    tree = tree_of({"uv.lock": text, "pdm.lock": LOCK_FILES["pdm.lock"]})
    assert find_lock_file(tree, ["."]).path == "pdm.lock"


@cases(600)
def test_a_damaged_lock_file_gives_only_plain_pins(rng):
    name, text = rng.choice(list(LOCK_FILES.items()))
    (reshaped,) = pyproject(misshapen(rng, tomllib.loads(text))).values()
    found = read(name, rng.choice([reshaped, damaged(rng, text)]))
    if found:
        assert found.allows(11) in (True, False)
        for package, pin in found.pins(11, "linux-64", ["forked<2"]).items():
            wanted = Requirement(pin)
            assert (wanted.name, wanted.url, wanted.marker) == (package, None, None)


def environment_of(cache, task):
    assert grade(task).proof == "gold"
    (lock,) = (lock for lock in Store.of(cache).locks() if lock.repo == task.repo)
    return lock.environment


@pytest.mark.sandbox
@pytest.mark.new_repository
def test_locked_versions_are_installed_where_needed_even_by_a_remedy(cache, tmp_path):
    locked = uv_lock(pytest="8.1.1", pluggy="1.4.0", six="1.15.0")
    locked += uv_lock(iniconfig="0.0.0.404", attrs="23.1.0")
    tests = "\ndef test_undeclared():\n    import six\n"
    task = calc_task(tmp_path / "locked", tests, ["test_undeclared"], {"uv.lock": locked})
    packages = environment_of(cache, task).packages
    # No index has that iniconfig, and nothing needs attrs.
    assert {"pytest==8.1.1", "pluggy==1.4.0", "iniconfig==2.0.0", "six==1.15.0"} <= {*packages}
    assert "attrs==23.1.0" not in packages


@pytest.mark.sandbox
@pytest.mark.new_repository
def test_a_lock_file_that_fails_the_tests_gives_way_to_the_usual_guess(cache, tmp_path):
    files = {"uv.lock": uv_lock(six="1.15.0"), "requirements.txt": "six\n"}
    tests = "\ndef test_new():\n    import six\n    assert six.__version__ != '1.15.0'\n"
    task = calc_task(tmp_path / "stale", tests, ["test_new"], files)
    environment = environment_of(cache, task)
    assert ("six==1.17.0" in environment.packages, environment.as_of) == (True, date(2025, 1, 15))
