"""Installs a project's packages with npm, pnpm, Yarn or Bun, and runs their scripts offline."""

import os
import re
import shlex
from pathlib import Path

import yaml

from swt_audit.languages.backends.base import Layout
from swt_audit.languages.common.files import Files, join, table
from swt_audit.languages.environment import Environment
from swt_audit.languages.installer import Step, setup_steps
from swt_audit.sandboxes.relay import cleaned
from swt_audit.source.trees import Tree

LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
# A project's other settings can name a program to run, or a host to send requests to.
_LAYOUT_SETTING = re.compile(
    r"(?m)^(?:[\w-]*(?:hoist|peer|workspace)[\w-]*(?:\[\])?|node-linker|resolution-mode)\s*=.*"
)
_YARN_SETTINGS = (
    "packageExtensions",
    "catalog",
    "catalogs",
    "compressionLevel",
    "nmHoistingLimits",
)
_RUN_BY_INSTALLERS = (".yarnrc", ".pnpmfile.cjs", ".pnpmfile.mjs", "bunfig.toml")
_USE_REGISTRY = (
    'registry=$(npm config get registry); registry="${registry%/}"\n'
    'export YARN_REGISTRY="$registry" YARN_NPM_REGISTRY_SERVER="$registry"\n'
)
# Yarn 1 fetches from the host that its lock file names, whatever registry the user has.
_RELOCATE = (
    r'''sed -E -i "s#resolved \"https?://[^/]+/((@[^/]+/)?[^/]+/-/)#resolved \"$registry/\1#"'''
    " yarn.lock"
)
_SKIP_BROWSERS = ("PUPPETEER_SKIP_DOWNLOAD", "PUPPETEER_SKIP_CHROMIUM_DOWNLOAD")


def _users_registry() -> dict[str, str]:
    given = {name.lower(): value for name, value in os.environ.items()}
    file = Path(given.get("npm_config_userconfig") or Path.home() / ".npmrc")
    text = file.read_text(errors="replace") if file.is_file() else ""
    written = dict(re.findall(r"""(?m)^\s*(registry)\s*=\s*["']?([^\s"']+)""", text))
    registry = given.get("npm_config_registry") or written.get("registry")
    names = ("npm_config_registry", "pnpm_config_registry", "BUN_CONFIG_REGISTRY")
    return dict.fromkeys(names, cleaned(registry)) if registry else {}


def _is_berry(installer: str) -> bool:
    """Whether it is Yarn 2 or later, which shares only its name with Yarn 1."""
    return installer.startswith("yarn@") and installer[5:].split(".")[0] not in ("0", "1")


def _yarn_settings(text: str) -> str:
    try:
        settings = table(yaml.safe_load(text))
    except (yaml.YAMLError, RecursionError):
        settings = {}
    return yaml.safe_dump({name: settings[name] for name in _YARN_SETTINGS if name in settings})


def _install_script(environment: Environment, files: Files) -> str:
    installer = environment.installer or "npm"
    name, _, version = installer.partition("@")
    own = [file for file, one in LOCK_FILES.items() if one == name]
    is_locked = any(join(environment.folder, file) in files for file in own)
    if name == "npm":
        before = f" --before={environment.as_of}T23:59:59Z" if environment.as_of else ""
        install = f"npm install --legacy-peer-deps{before}"
        if is_locked:
            return f"npm ci || npm ci --legacy-peer-deps || {install}"
        return f"npm install{before} || {install}"
    if name == "bun":
        return "bun install --ignore-scripts"
    package = f"@yarnpkg/cli-dist@{version}" if _is_berry(installer) else installer
    get = f"(cd / && npm install --global {package}) && "
    if name == "pnpm":
        install = "pnpm install --ignore-scripts --ignore-pnpmfile"
        return f"{get}{{ {install} --frozen-lockfile || {install} --no-frozen-lockfile; }}"
    if _is_berry(installer):
        skip = "--skip-builds" if version.startswith("2") else "--mode=skip-build"
        return f"{get}yarn install {skip}"
    relocate = f"{_RELOCATE} && " if is_locked else ""
    return f"{get}{relocate}yarn install --ignore-scripts --ignore-engines --non-interactive"


class _JavaScriptInstaller:
    def variables(self, layout: Layout) -> dict[str, str]:
        downloads = layout.at("downloads")
        settings = {
            **dict.fromkeys(("audit", "fund", "update_notifier", "engine_strict"), "false"),
            **dict.fromkeys(("verify_deps_before_run", "manage_package_manager_versions"), "false"),
            "package_manager_strict": "false",
            "offline": "true",
            "unsafe_perm": "true",
            "store_dir": str(downloads / "pnpm"),
        }
        return {
            **{f"{tool}_config_{n}": v for n, v in settings.items() for tool in ("npm", "pnpm")},
            "npm_config_prefix": str(layout.at("project")),
            "SWT_AUDIT_DOWNLOADS": str(downloads),
            "YARN_IGNORE_PATH": "1",
            "YARN_NODE_LINKER": "node-modules",
            "YARN_ENABLE_TELEMETRY": "0",
            **dict.fromkeys(_SKIP_BROWSERS, "1"),
            "CYPRESS_INSTALL_BINARY": "0",
            "HUSKY": "0",
        }

    def download_variables(self) -> dict[str, str]:
        online = {"npm_config_offline": "false", "pnpm_config_offline": "false"}
        return online | _users_registry()

    def downloads(self, tree: Tree, environment: Environment) -> list[Step]:
        own, folder = Files(tree), environment.folder
        # An installer may rewrite its lock file, which the tree's own copy then replaces.
        locks = (join(folder, name) for name in LOCK_FILES if name != "bun.lockb")
        files: dict[str, str | None] = {path: own.text(path) or None for path in locks}
        for path in tree.paths:
            name = path.rpartition("/")[2]
            if name == ".npmrc":
                files[path] = "\n".join(_LAYOUT_SETTING.findall(own.text(path)))
            elif name == ".yarnrc.yml":
                files[path] = _yarn_settings(own.text(path))
            elif name in _RUN_BY_INSTALLERS:
                files[path] = None
        script = (
            # Before version 11, npm runs a linked package's `prepare` script despite the option.
            "export npm_config_script_shell=/bin/true\n"
            "export npm_config_ignore_scripts=true YARN_ENABLE_SCRIPTS=0 "
            "YARN_ENABLE_IMMUTABLE_INSTALLS=0\n"
            'export npm_config_cache="$SWT_AUDIT_DOWNLOADS/npm" '
            'BUN_INSTALL_CACHE_DIR="$SWT_AUDIT_DOWNLOADS/bun"\n'
            f"{_USE_REGISTRY}cd {shlex.quote(f'./{folder}')} && {_install_script(environment, own)}"
        )
        return [Step(script, files | environment.manifests)]

    def build(self, environment: Environment) -> list[Step]:
        is_pnpm = (environment.installer or "").startswith("pnpm")
        rebuild = "pnpm rebuild --pending --recursive" if is_pnpm else "npm rebuild"
        script = (
            'export npm_config_nodedir="$(dirname "$(dirname "$(command -v node)")")"\n'
            f"cd {shlex.quote(f'./{environment.folder}')} && {rebuild}"
        )
        return [Step(script, may_fail=True), *setup_steps(environment)]


INSTALLER = _JavaScriptInstaller()
