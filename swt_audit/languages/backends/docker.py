"""The Docker backend: every environment and every build is a layer in the engine."""

import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from swt_audit.core.cache import Cache, digest
from swt_audit.core.errors import SandboxError, Unreachable
from swt_audit.core.urls import hide_credentials
from swt_audit.languages.backends import with_installer
from swt_audit.languages.backends.base import Build, Layout, boot
from swt_audit.languages.backends.base_image import base_image
from swt_audit.languages.backends.task_images import TaskImages
from swt_audit.languages.environment import Environment, ImageEnvironment
from swt_audit.languages.python.install import bytecode, project, uv
from swt_audit.languages.python.install.interpreter import CondaPrefixes, conda_specs
from swt_audit.languages.python.install.offline_builds import (
    BUILD_FOLDER,
    BUILT_WHEELS,
    INTERPRETERS,
    NO_PYTHON,
    OfflineBuilds,
)
from swt_audit.sandboxes import conda
from swt_audit.sandboxes.base import GNU_PATCH_LIMITS, Access, Command, Completed, Mount
from swt_audit.sandboxes.docker.containers import ContainerSandbox
from swt_audit.sandboxes.docker.engine import Engine
from swt_audit.sandboxes.docker.images import SHARE_CREDENTIALS_VARIABLE, Images, shares_credentials
from swt_audit.sandboxes.network import UV_VARIABLES, network_access, with_credentials
from swt_audit.source.trees import Tree, Trees

_PLATFORMS = {"amd64": "linux-64", "arm64": "linux-aarch64"}
_WORK = Path("/opt/work")
_UV = "/opt/tools/uv"
_DOWNLOADS = "/opt/downloads"
_NEEDS_A_BUILD = re.compile(r"(?i)building[\w ]+ is disabled|no usable wheels|no binary distrib")


def _prefix(specs: tuple[str, ...]) -> Path:
    return Path("/opt/conda", digest(specs)[:12])


class DockerBackend:
    name = "docker"

    def __init__(
        self, cache: Cache, trees: Trees, base: str, *, build_network: bool = False
    ) -> None:
        self._build_network = build_network
        self.engine = Engine()
        if self.engine.cpu not in _PLATFORMS:
            raise SandboxError(f"the Docker engine's CPU is {self.engine.cpu}, not amd64 or arm64")
        self.engine.sweep()
        self.platform = _PLATFORMS[self.engine.cpu]
        self.images = Images(self.engine, cache)
        self.task_images = TaskImages(self.images, cache, build_network=build_network)
        self._cache = cache
        self._trees = trees
        self._chosen_base = base
        self._base_failure: Unreachable | None = None
        self._making_base = threading.Lock()

    def base(self) -> str:
        with self._making_base:
            if self._base_failure:  # each task would wait for the same refusal
                raise self._base_failure
            try:
                return base_image(self.images, self._cache, self._chosen_base, self.platform)
            except Unreachable as failure:
                self._base_failure = failure
                raise

    def identity(self, environment: Environment) -> str:
        if isinstance(environment, ImageEnvironment):
            return f"{self.name} {environment.image} {environment.workdir}"
        return f"{self.name} {self.base()}"

    def _with_programs(self, below: str, specs: tuple[str, ...]) -> str:
        def make(tag: str) -> None:
            listing = uv.as_file(["@EXPLICIT", *conda.addresses(self._cache, specs, self.platform)])
            argv = ["sh", "/opt/tools/conda.sh", str(_prefix(specs))]
            sandbox = ContainerSandbox(self.engine, below, save_as=tag)
            done = self._install_step(sandbox, argv, {"explicit.txt": listing}, {})
            if not done.succeeded:
                raise Unreachable(f"cannot install {', '.join(specs)} in Docker", done.log)

        return self.images.made("tool", (below, specs), make)

    def toolchain(self, environment: Environment, *, compilers: bool) -> tuple[str, CondaPrefixes]:
        image = self.base()
        for specs in conda_specs(environment, compilers=compilers):
            image = self._with_programs(image, specs)
        return image, CondaPrefixes.placed(environment, _prefix, compilers=compilers)

    def _install_step(
        self,
        sandbox: ContainerSandbox,
        argv: list[str],
        inputs: dict[str, str],
        variables: dict[str, str],
    ) -> Completed:
        """Runs a command with the network and the user's credentials, so it must be trusted."""
        mounts, access = network_access()
        access |= with_credentials()
        with self._cache.scratch(inputs) as scratch:
            mounts.append(Mount(scratch, _WORK))
            done = sandbox.run(Command(argv, _WORK, mounts, access | variables, network=True))
        return replace(done, log=hide_credentials(done.log))

    def _in_downloads(self, sandbox: ContainerSandbox, *patterns: str) -> list[Path]:
        """Returns the paths in uv's cache that match these glob patterns."""
        globs = " ".join(f"{_DOWNLOADS}/{pattern}" for pattern in patterns)
        script = f'for path in {globs}; do if [ -e "$path" ]; then echo "$path"; fi; done'
        done = sandbox.run(Command(["sh", "-c", script], Path("/")))
        done.raise_if_interrupted("listing uv's cache")
        return list(map(Path, done.stdout.decode(errors="replace").splitlines()))

    def _with_uv(
        self,
        tree: Tree,
        environment: Environment,
        arguments: list[str],
        inputs: dict[str, str],
        save_as: str | None = None,
    ) -> Completed:
        """Runs uv. With `save_as`, it installs into a new layer of that name."""
        downloads = {self.images.volume(tree.repository.name): _DOWNLOADS}
        python = str(CondaPrefixes.placed(environment, _prefix).python)
        # A container cannot reach a relay on this machine, so no build script may run in it.
        guarded = [] if shares_credentials() else list(with_credentials())

        def attempt(compilers: bool) -> Completed:
            image, tools = self.toolchain(environment, compilers=compilers or tree.is_compiled)
            variables = tools.compiler_variables() | UV_VARIABLES | {"PATH": tools.path()}
            variables |= {"UV_CACHE_DIR": _DOWNLOADS, "UV_LINK_MODE": "copy"}
            plain = ContainerSandbox(self.engine, image, volumes=downloads)

            def online(words: Sequence[str], files: dict[str, str]) -> Completed:
                sandbox, own, argv = plain, variables, [_UV, *words, "--python", python]
                if save_as and "--target" not in words:  # that would be a package's build tools
                    sandbox = replace(plain, save_as=save_as)
                    argv = ["sh", "/opt/tools/environment.sh", python, *words]
                if not (self._build_network or guarded):
                    hidden = dict.fromkeys(map(str, self._in_downloads(plain, INTERPRETERS)), "rw")
                    hidden[f"{_DOWNLOADS}/{BUILD_FOLDER}"] = "ro"
                    sandbox = replace(sandbox, tmpfs=hidden)
                    own = variables | {"PYTHONHOME": NO_PYTHON}
                return self._install_step(sandbox, argv, files, own)

            def offline(words: Sequence[str], files: dict[str, str]) -> Completed:
                mounts, access = network_access()
                argv, own = [_UV, *words, "--python", python], {"UV_OFFLINE": "1"}
                with self._cache.scratch(files) as scratch:
                    mounts.append(Mount(scratch, _WORK))
                    return plain.run(Command(argv, _WORK, mounts, access | variables | own))

            if guarded:
                done = online([*arguments, "--only-binary=:all:"], inputs)
                if not done.succeeded and _NEEDS_A_BUILD.search(" ".join(done.log.split())):
                    raise Unreachable(
                        f"a package has no wheel, and its build script would see the password in "
                        f"{guarded[0]}. Use the local sandbox, or set "
                        f"{SHARE_CREDENTIALS_VARIABLE}=1.",
                        done.log,
                    )
                return done
            if self._build_network:
                return online(arguments, inputs)
            wheels = partial(self._in_downloads, plain, *BUILT_WHEELS)
            builds = OfflineBuilds(wheels, online, offline, set(environment.packages))
            return builds.run(arguments, inputs)

        return uv.run_or_raise(attempt)

    def run_uv(
        self, tree: Tree, environment: Environment, arguments: list[str], inputs: dict[str, str]
    ) -> Completed:
        return self._with_uv(tree, environment, arguments, inputs)

    def install(self, tree: Tree, environment: Environment) -> str:
        arguments, inputs = uv.installation(environment)
        inputs["swt_audit.pth"] = boot()
        key = (tree.repository.name, tree.is_compiled, environment.packages_key, environment.conda)
        return self.images.made(
            "environment",
            (self.base(), *key),
            lambda tag: self._with_uv(tree, environment, arguments, inputs, tag),
        )

    def gnu_patch(self, arguments: list[str], folder: Path) -> bool:
        image = self._with_programs(self.base(), ("patch",))
        argv = [str(_prefix(("patch",)) / "bin" / "patch"), *arguments]
        command = Command(
            argv, _WORK, [Mount(folder, _WORK, Access.WRITE)], limits=GNU_PATCH_LIMITS
        )
        return ContainerSandbox(self.engine, image).run(command).succeeded

    def build(self, tree: Tree, environment: Environment) -> Build:
        if isinstance(environment, ImageEnvironment):
            return self.task_images.build(tree, environment)
        if environment.installer:
            return self._build_with_installer(tree, environment)
        tools = CondaPrefixes.placed(environment, _prefix, compilers=tree.is_compiled)
        packages = self.install(tree, environment)
        layout = Layout.under(Path("/"), environment.workdir)
        build = Build(
            sandbox=ContainerSandbox(self.engine, packages),
            layout=layout,
            python=layout.python,
            variables=project.trial_variables(layout, tools, environment),
            mounts=layout.mounts(),
            rebuild_variables=project.build_variables(layout, tree, environment)
            | tools.compiler_variables(layout.at("objects")),
        )

        def make(tag: str) -> None:
            saving = replace(build, sandbox=ContainerSandbox(self.engine, packages, save_as=tag))
            self._make(saving, tree, environment)

        key = (project.BUILD_VERSION, packages, tree.key, environment.build_key)
        image = self.images.made("task", key, make)
        return replace(build, sandbox=ContainerSandbox(self.engine, image))

    def _build_with_installer(self, tree: Tree, environment: Environment) -> Build:
        programs, tools = self.toolchain(environment, compilers=False)
        layout = Layout.under(Path("/"), environment.workdir)

        def on(image: str, *mounts: Mount, save_as: str | None = None) -> Build:
            return Build(
                sandbox=ContainerSandbox(self.engine, image, save_as=save_as),
                layout=layout,
                python=tools.python,
                python_options=with_installer.PYTHON_OPTIONS,
                variables=with_installer.variables(layout, tools, environment),
                mounts=[*layout.mounts(), *mounts],
            )

        def download(tag: str) -> None:
            with self._cache.scratch() as folder:
                with_installer.check_out(tree, self._trees, folder)
                files = Mount(folder / "tree", layout.tree, Access.THROWAWAY)
                empty = (Mount(None, layout.at(n)) for n in ("project", "downloads", "objects"))
                build = on(programs, files, *empty, save_as=tag)
                with_installer.download(build, tree, environment, self._cache)

        key = (project.BUILD_VERSION, programs, tree.key, environment.build_key)
        packages = self.images.made("environment", key, download)

        def set_up(tag: str) -> None:
            build = on(packages, save_as=tag)
            with_installer.set_up(build, environment, self._cache, self._build_network)

        return on(self.images.made("task", packages, set_up))

    def _make(self, build: Build, tree: Tree, environment: Environment) -> None:
        layout = build.layout
        sources = [layout.tree / path for path in project.sources_to_compile(tree)]
        targets = {path: bytecode.cached_name(path, environment.minor) for path in sources}
        with self._cache.scratch() as folder:
            tree.check_out(folder / "tree", self._trees)
            project.prepare(folder, layout, tree, environment)
            (folder / "manifest").write_bytes(bytecode.manifest(targets))
            mounts = [
                *layout.mounts(),
                Mount(folder / "tree", layout.tree, Access.THROWAWAY),
                Mount(folder / "project", layout.at("project"), Access.THROWAWAY),
                Mount(folder / "manifest", _WORK / "manifest"),
            ]
            argv = build.harness("build", "--bytecode", str(_WORK / "manifest"))
            project.run_build(build, environment, argv, mounts, self._build_network)
