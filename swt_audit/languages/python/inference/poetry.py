"""Converts Poetry's own notation for versions and dependencies to standard requirements."""

import re

from swt_audit.core.requirements import valid
from swt_audit.languages.common.files import table
from swt_audit.languages.python.inference.toml_files import Table, strings, tables

_CLAUSE = re.compile(r"([~^<>=!]*)\s*(\d[\w.*+!-]*)")
_RELEASE = re.compile(r"\d{1,20}(?:\.\d{1,20})*(?!\d)")


def _clauses(wanted: str) -> list[tuple[str, str]]:
    """Returns the standard operators and versions that a range such as `^1.2, !=1.3` stands for."""
    found = []
    for sign, version in _CLAUSE.findall(wanted):
        if sign not in ("^", "~"):
            found.append(("==" if sign in ("", "=") else sign, version))
        elif release := _RELEASE.match(version):
            parts = [int(part) for part in release[0].split(".")]
            first_nonzero = next((n for n, part in enumerate(parts) if part), len(parts))
            fixed = min(1 if sign == "~" else first_nonzero, len(parts) - 1)
            limit = ".".join(map(str, [*parts[:fixed], parts[fixed] + 1]))
            found += [(">=", version.removesuffix(".*")), ("<", limit)]
    return found


def specifiers(wanted: str) -> list[str]:
    """Returns a standard specifier for each of a range's alternatives, which `||` separates."""
    return [",".join(map("".join, _clauses(part))) for part in re.split(r"\|\|?", wanted)]


def specifier(wanted: object) -> str:
    """Returns a range as a standard specifier, or "" if there is none for it."""
    found = specifiers(wanted) if isinstance(wanted, str) else []
    return found[0] if len(found) == 1 else ""


def _marker(details: Table) -> str:
    conditions = [f"({marker})" for marker in strings(details.get("markers"))]
    conditions += [f"sys_platform == '{name}'" for name in strings(details.get("platform"))]
    if specifier(details.get("python")):
        for sign, version in _clauses(details["python"]):
            variable = "python_full_version" if version.count(".") > 1 else "python_version"
            conditions.append(f"{variable} {sign} '{version}'")
    return f"; {' and '.join(conditions)}" if conditions else ""


def _requirements(dependencies: Table, *, optional: bool = False) -> list[str]:
    lines = []
    for name, wanted in dependencies.items():
        for details in tables(wanted) or [{"version": wanted}]:
            if name != "python" and bool(details.get("optional")) == optional:
                extras = ",".join(strings(details.get("extras")))
                line = f"{name}[{extras}]{specifier(details.get('version'))}{_marker(details)}"
                lines += valid([line]) or valid([name])
    return lines


def dependency_tables(poetry: Table) -> list[Table]:
    """Returns every table of dependencies under `tool.poetry`."""
    groups = (table(group, "dependencies") for group in table(poetry, "group").values())
    return [table(poetry, "dependencies"), table(poetry, "dev-dependencies"), *groups]


def groups(poetry: Table) -> dict[str, list[object]]:
    """Returns the dependency groups under `tool.poetry`, in the form of PEP 735."""
    found: dict[str, list[object]] = {}
    for name, group in table(poetry, "group").items():
        included = strings(table(group).get("include-groups"))
        found[name] = [*_requirements(table(group, "dependencies"))]
        found[name] += ({"include-group": other} for other in included)
    found.setdefault("dev", []).extend(_requirements(table(poetry, "dev-dependencies")))
    return found


def declarations(poetry: Table) -> Table:
    """Returns what `tool.poetry` declares but for its groups, with the keys of `setup()`."""
    dependencies = table(poetry, "dependencies")

    def of_extra(names: object) -> list[str]:
        named = {name: dependencies.get(name, {"optional": True}) for name in strings(names)}
        return _requirements(named, optional=True)

    return {
        "name": poetry.get("name"),
        "python_requires": specifier(dependencies.get("python")),
        "classifiers": poetry.get("classifiers"),
        "install_requires": _requirements(dependencies),
        "extras_require": {name: of_extra(one) for name, one in table(poetry, "extras").items()},
    }
