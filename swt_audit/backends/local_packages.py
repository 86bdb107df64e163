"""Virtual environments in the cache, installed by uv inside the sandbox."""

import shutil
import uuid
from pathlib import Path

from uv import find_uv_bin

from swt_audit.backends.base import boot
from swt_audit.cache import Cache, make_once
from swt_audit.environments import bytecode, uv
from swt_audit.environments.environment import Environment
from swt_audit.environments.network import UV_VARIABLES, network_access
from swt_audit.environments.toolchain import Toolchain
from swt_audit.errors import Status, TaskError
from swt_audit.sandboxes.base import Access, Command, Completed, Mount, Sandbox


class LocalPackages:
    """The package sets of one repository."""

    def __init__(self, repo: str, cache: Cache, sandbox: Sandbox) -> None:
        self._environments = cache.of_repository(repo, "packages", "environments")
        self._downloads = cache.of_repository(repo, "packages", "downloads")
        self._cache = cache
        self._sandbox = sandbox

    def install(self, environment: Environment) -> Path:
        """The virtual environment, which can be mounted anywhere."""
        folder = self._environments / environment.packages_key
        return make_once(folder, lambda _: self._install(environment, folder))

    def _install(self, environment: Environment, folder: Path) -> None:
        # Made among the downloads, to share their files; then moved out of later installs' reach.
        staged = self._downloads / f"staged-{uuid.uuid4().hex}"
        try:
            self.run_uv(environment, ["venv", "--relocatable", str(staged)], {})
            self.run_uv(environment, *uv.installation(environment), python=staged)
            staged.replace(folder)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        site = folder / "lib" / f"python3.{environment.minor}" / "site-packages"
        if site.resolve() != site:
            raise TaskError(
                Status.ENVIRONMENT_FAILED, "an install script tampered with the environment"
            )
        with (site / "swt_audit.pth").open("x") as file:
            file.write(boot())
        sources = (
            path for path in site.rglob("*.py") if "tests" not in path.relative_to(site).parts
        )
        targets = {path: bytecode.cached_name(path, environment.minor) for path in sources}
        mounts = [Mount.in_place(folder, Access.WRITE)]
        tools = Toolchain.of(self._cache, environment)
        bytecode.compile_files(targets, mounts, tools, self._cache, self._sandbox)

    def run_uv(
        self,
        environment: Environment,
        arguments: list[str],
        inputs: dict[str, str],
        python: Path | None = None,
    ) -> Completed:
        program = Path(find_uv_bin()).resolve()

        def attempt(compilers: bool) -> Completed:
            tools = Toolchain.of(self._cache, environment, compilers=compilers)
            mounts, variables = network_access()
            variables |= tools.compiler_variables() | UV_VARIABLES | {"PATH": tools.path()}
            variables |= {"UV_CACHE_DIR": str(self._downloads), "UV_LINK_MODE": "hardlink"}
            with self._cache.scratch(inputs) as scratch:
                mounts += [Mount.in_place(self._downloads, Access.WRITE), Mount.in_place(scratch)]
                mounts += [Mount.in_place(program), *tools.mounts]
                argv = [str(program), *arguments, "--python", str(python or tools.python)]
                return self._sandbox.run(Command(argv, scratch, mounts, variables, network=True))

        return uv.succeed(attempt)
