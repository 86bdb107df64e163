"""Test requirements in dependency groups and in Hatch's environments."""

import pytest

from fuzzing import tree_of
from swt_audit.languages.python.inference.metadata import read_metadata

PROJECT = "[project]\nname = 'calc'\n[project.optional-dependencies]\nFast_Mode = ['six']\n"
WAYS = {
    "PEP 735": "[dependency-groups]\ntest = ['pytest', {include-group = 'My.Base'}]\n"
    "my_base = ['six']\ndocs = ['sphinx']",
    "a group of any name": "[dependency-groups]\ndocs = ['sphinx']\nci = ['pytest', 'six']",
    "Poetry": "[tool.poetry.group.test]\ninclude-groups = ['base']\ndependencies.pytest = '*'\n"
    "[tool.poetry.group.base.dependencies]\nsix = '*'",
    "Poetry's extras": "[tool.poetry]\nextras.test = ['pytest', 'six']\n"
    "[tool.poetry.dependencies]\npytest.optional = true\nsix = {version = '*', optional = true}",
    "PDM": "[tool.pdm.dev-dependencies]\ntest = ['pytest', '-e ./other', 'six']\ndoc = ['sphinx']",
    "uv": "[tool.uv]\ndev-dependencies = ['pytest', 'ruff']\ndefault-groups = ['tools']\n"
    "[dependency-groups]\ntools = ['six']",
    "Hatch's default": "[tool.hatch.envs.default]\ndependencies = ['pytest']\n"
    "features = ['fast-mode']\n[tool.hatch.envs.docs]\ndependencies = ['sphinx']",
    "Hatch's template": "[tool.hatch.envs]\ndefault.dependencies = ['sphinx']\n"
    "base = {dependencies = ['pytest'], template = 'test'}\n"
    "test = {template = 'base', extra-dependencies = ['six']}",
    "hatch-test": "[dependency-groups]\nbase = ['six']\n[tool.hatch.envs]\n"
    "default.dependencies = ['sphinx']\n"
    "hatch-test = {extra-dependencies = ['pytest'], dependency-groups = ['base']}",
}


@pytest.mark.parametrize("text", WAYS.values(), ids=WAYS)
def test_each_way_to_declare_test_requirements(text):
    metadata = read_metadata(tree_of({"pyproject.toml": PROJECT + text}))
    assert (metadata.runtime, metadata.tests) == ([], ["pytest", "six"])


def test_hatchs_own_file_is_read():
    settings = "[envs.default]\ndependencies = ['six']\nscripts.check = ['pytest {args}']"
    assert read_metadata(tree_of({"hatch.toml": settings})).tests == ["six"]


def test_a_build_needs_what_hatchs_enabled_hooks_need():
    text = "[tool.hatch.build]\nhooks.a.dependencies = ['six']\n[tool.hatch.build.targets.wheel]\n"
    text += "hooks.b = {dependencies = ['mypy'], enable-by-default = false}\n"
    assert read_metadata(tree_of({"pyproject.toml": text})).build == ["six"]


def test_poetrys_extras_conditions_and_several_constraints():
    text = """
        [tool.poetry.dependencies]
        a = {version = ">=1.2 <2", extras = ["x"], platform = "linux"}
        b = [{version = "^0.0.3", python = "<3.9"}, {version = "1.*", markers = "os_name == 'nt'"}]
        c = "^1 || ^2"
    """
    assert read_metadata(tree_of({"pyproject.toml": text})).runtime == [
        'a[x]<2,>=1.2; sys_platform == "linux"',
        'b<0.0.4,>=0.0.3; python_version < "3.9"',
        'b==1.*; os_name == "nt"',
        "c",
    ]
