"""Reads a project's settings for Hatch: its environments, and what its build hooks need."""

from dataclasses import dataclass

from swt_audit.languages.common.files import join, table
from swt_audit.languages.python.inference.toml_files import Table, read_toml, strings
from swt_audit.source.trees import Tree


@dataclass(frozen=True)
class HatchEnvironment:
    dependencies: list[str]  # as written, so some may be paths
    groups: list[str]  # the project's extras and dependency groups
    runs_pytest: bool


def build_requirements(pyproject: Table) -> list[str]:
    """Returns what a wheel's build needs besides `build-system.requires`."""
    build = table(pyproject, "tool", "hatch", "build")
    wheel = table(build, "targets", "wheel")
    hooks = (table(hook) for one in (build, wheel) for hook in table(one, "hooks").values())
    enabled = (hook for hook in hooks if hook.get("enable-by-default", True))
    return [line for one in (build, wheel, *enabled) for line in strings(one.get("dependencies"))]


def _with_inherited(name: str, environments: Table) -> Table:
    """Returns an environment's options, over those of its templates."""
    options: Table = {}
    seen = set()
    while name not in seen:
        seen.add(name)
        own = table(environments, name)
        options = own | options
        # Hatch's built-in environments, such as hatch-test, do not start from the default one.
        usual = name if name.startswith("hatch-") else "default"
        name = name if own.get("detached") else str(own.get("template", usual))
    return options


def read_environments(tree: Tree, folder: str, pyproject: Table) -> dict[str, HatchEnvironment]:
    """Returns the environments by name. Those in hatch.toml replace those in pyproject.toml."""
    settings = table(pyproject, "tool", "hatch") | read_toml(tree, join(folder, "hatch.toml"))
    environments, found = table(settings, "envs"), {}
    for name in environments:
        options = _with_inherited(name, environments)
        scripts = (line for one in table(options, "scripts").values() for line in strings(one))
        found[name] = HatchEnvironment(
            strings(options.get("dependencies")) + strings(options.get("extra-dependencies")),
            strings(options.get("features")) + strings(options.get("dependency-groups")),
            any("pytest" in line for line in scripts),
        )
    return found
