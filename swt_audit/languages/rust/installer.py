"""Downloads a Cargo workspace's crates."""

import os
import shlex
import tomllib
from pathlib import Path

from swt_audit.core.errors import InputError
from swt_audit.languages.backends.base import Layout
from swt_audit.languages.common.files import join, table
from swt_audit.languages.environment import Environment
from swt_audit.languages.installer import Step, setup_steps
from swt_audit.sandboxes.relay import cleaned
from swt_audit.source.trees import Tree


def _users_mirror() -> str | None:
    """Returns the index with which the user's Cargo settings replace the default registry."""
    file = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo") / "config.toml"
    try:
        settings = tomllib.loads(file.read_text("utf-8-sig")) if file.is_file() else {}
    except ValueError as error:
        raise InputError(f"{file}: {error}") from error
    name = str(table(settings, "source", "crates-io").get("replace-with"))
    index = table(settings, "source", name).get("registry")
    index = index or table(settings, "registries", name).get("index")
    return cleaned(index) if isinstance(index, str) else None


class _CargoInstaller:
    def variables(self, layout: Layout) -> dict[str, str]:
        return {
            "CARGO_HOME": str(layout.at("downloads") / "cargo"),
            "CARGO_NET_OFFLINE": "true",
            "CARGO_BUILD_JOBS": "4",
            # Debug information would make every trial link and hold several times as much.
            "CARGO_PROFILE_DEV_DEBUG": "0",
            "CARGO_PROFILE_TEST_DEBUG": "0",
            "CARGO_TERM_COLOR": "never",
            "RUST_TEST_THREADS": "2",
        }

    def download_variables(self) -> dict[str, str]:
        return {"CARGO_NET_OFFLINE": "false"}

    def downloads(self, tree: Tree, environment: Environment) -> list[Step]:
        # Offline builds find the crates under the index's name, so the mirror stays configured.
        mirror = _users_mirror()
        settings = "[source.crates-io]\nreplace-with = 'mirror'\n[source.mirror]\nregistry = '{}'\n"
        text = shlex.quote(settings.format(mirror) if mirror else "")
        configure = f'mkdir -p "$CARGO_HOME" && printf %s {text} >"$CARGO_HOME/config.toml"'
        # Started outside the tree, Cargo does not read its settings, which can name a program.
        path = shlex.quote(join(environment.folder, "Cargo.toml"))
        start, manifest = "tree=$PWD; cd / && ", f'--manifest-path "$tree"/{path}'
        fetch = f"{start}cargo fetch {manifest}"
        steps = [Step(configure)]
        if join(environment.folder, "Cargo.lock") not in tree.entries and environment.as_of:
            dated = f"-Zunstable-options --publish-time {environment.as_of}T23:59:59Z"
            lock = f"{start}RUSTC_BOOTSTRAP=1 cargo generate-lockfile {dated} {manifest}"
            steps.append(Step(lock, may_fail=True))
        steps.append(Step(fetch))
        return [*steps, Step(fetch, environment.manifests)] if environment.manifests else steps

    def build(self, environment: Environment) -> list[Step]:
        return setup_steps(environment)


INSTALLER = _CargoInstaller()
