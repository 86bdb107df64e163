"""Downloads a Go module's dependencies, and fills the build cache."""

import os
import re
import shlex

from platformdirs import user_config_path

from swt_audit.languages.backends.base import Layout
from swt_audit.languages.environment import Environment
from swt_audit.languages.installer import Step, setup_steps
from swt_audit.sandboxes.relay import cleaned
from swt_audit.source.trees import Tree

_SETTINGS = ("GOPROXY", "GOSUMDB", "GONOSUMDB", "GOINSECURE")
# Go touches a cached file that is over an hour old, which would copy it in each trial's overlay.
_KEEP_FRESH = 'find "$GOCACHE" -type f ! -newermt 2099-01-01 -exec touch -d 2100-01-01 {} +'


def _users_settings() -> dict[str, str]:
    """Returns the settings of the user's environment, or else those that `go env -w` wrote."""
    file = user_config_path("go") / "env"
    text = file.read_text(errors="replace") if file.is_file() else ""
    written = dict(re.findall(r"(?m)^(\w+)=(.*?)\s*$", text))
    found = {name: os.environ.get(name) or written.get(name) for name in _SETTINGS}
    return {
        name: re.sub(r"[^,|]+", lambda part: cleaned(part[0]), value)
        for name, value in found.items()
        if value
    }


class _GoInstaller:
    def variables(self, layout: Layout) -> dict[str, str]:
        return {
            "GOPATH": str(layout.at("project")),
            "GOMODCACHE": str(layout.at("downloads") / "go"),
            "GOCACHE": str(layout.at("objects") / "go"),
            "GOFLAGS": "-modcacherw -p=4",
            "GOTOOLCHAIN": "local",
            "GOPROXY": "off",
            "CC": "gcc",
            "CXX": "g++",
        }

    def download_variables(self) -> dict[str, str]:
        # An empty GOPROXY is Go's own default.
        return {"GOPROXY": "", "GOVCS": "*:off", **_users_settings()}

    def downloads(self, tree: Tree, environment: Environment) -> list[Step]:
        folder = shlex.quote(environment.folder)
        is_vendored = f"{environment.folder}/vendor/modules.txt".removeprefix("./") in tree.entries
        work = "GOWORK=off " if environment.variables.get("GOWORK") == "off" else ""
        script = f"cd ./{folder} && {work}go mod download"
        # It may add lines to go.sum, which the tree's own copy then replaces.
        sums = {p: tree.text(p) for p in tree.paths if p.endswith(("go.sum", "go.work.sum"))}
        steps = [Step(script, sums, may_fail=is_vendored)]
        if environment.manifests:
            steps.append(Step(script, sums | environment.manifests, may_fail=is_vendored))
        # Without cgo, compiling a program runs none of its code.
        install = "cd / && CGO_ENABLED=0 GOWORK=off go install -- {}"
        programs = map(shlex.quote, environment.programs)
        return [*steps, *(Step(install.format(one), may_fail=True) for one in programs)]

    def build(self, environment: Environment) -> list[Step]:
        # Go's images have this folder, and some tests write to it.
        return [
            Step('mkdir -p "$GOPATH/bin"'),
            *setup_steps(environment),
            Step(_KEEP_FRESH, may_fail=True),
        ]


INSTALLER = _GoInstaller()
