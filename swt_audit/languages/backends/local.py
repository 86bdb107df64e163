"""The local backend: builds are folders in the cache, mounted into each trial."""

import errno
import os
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

from swt_audit.core.cache import Cache, digest, make_once
from swt_audit.core.errors import DiskFull, Status, TaskError
from swt_audit.core.resources import HARNESS, code_digest
from swt_audit.languages.backends import with_installer
from swt_audit.languages.backends.base import Build, Layout
from swt_audit.languages.backends.cleanup import request_cleanup
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.install import bytecode, project
from swt_audit.languages.python.install.interpreter import CondaPrefixes
from swt_audit.languages.python.install.local_packages import LocalPackages
from swt_audit.sandboxes import conda
from swt_audit.sandboxes.base import (
    GNU_PATCH_LIMITS,
    Access,
    Command,
    Completed,
    HostSandbox,
    Mount,
)
from swt_audit.source.trees import Tree, Trees, link


class LocalBackend:
    def __init__(
        self, cache: Cache, sandbox: HostSandbox, trees: Trees, *, build_network: bool = False
    ) -> None:
        self.name = sandbox.name
        self.platform = conda.host_platform()
        self._cache = cache
        self._sandbox = sandbox
        self._trees = trees
        self._build_network = build_network

    def identity(self, environment: Environment) -> str:
        return self.name

    def _packages(self, tree: Tree) -> LocalPackages:
        # Without a sandbox, nothing can keep a build offline.
        online = self._build_network or self.name == "none"
        return LocalPackages(tree.repository.name, self._cache, self._sandbox, build_network=online)

    def run_uv(
        self, tree: Tree, environment: Environment, arguments: list[str], inputs: dict[str, str]
    ) -> Completed:
        return self._packages(tree).run_uv(environment, arguments, inputs)

    def install(self, tree: Tree, environment: Environment) -> Path:
        return self._packages(tree).install(environment)

    def gnu_patch(self, arguments: list[str], folder: Path) -> bool:
        prefix = conda.prefix(self._cache, "patch")
        mounts = [Mount.in_place(prefix), Mount.in_place(folder, Access.WRITE)]
        argv = [str(prefix / "bin" / "patch"), *arguments]
        return self._sandbox.run(Command(argv, folder, mounts, limits=GNU_PATCH_LIMITS)).succeeded

    def build(self, tree: Tree, environment: Environment) -> Build:
        repo = tree.repository.name
        key = digest(project.BUILD_VERSION, self.name, tree.key, environment.build_key)
        folder = self._cache.of_repository(repo, "builds") / key
        layout = Layout.under(self._sandbox.root(folder), environment.workdir)
        if self._cache.root.is_relative_to(layout.tree):  # the tree would hide the interpreter
            layout = Layout.under(layout.root)
        if environment.installer:
            return self._build_with_installer(tree, environment, folder, layout)
        tools = CondaPrefixes.of(self._cache, environment, compilers=tree.is_compiled)
        common_mounts = [
            *tools.mounts,
            *layout.mounts(self._compiled_harness(repo, environment, tools)),
            Mount(self.install(tree, environment), layout.at("env")),
            Mount(folder / "tree", layout.tree, Access.THROWAWAY),
        ]

        def build_mounts(access: Access) -> list[Mount]:
            installed = Mount(folder / "project", layout.at("project"), access)
            objects = self._cache.of_repository(repo, "objects")  # the compilers' cache
            return [*common_mounts, installed, Mount(objects, layout.at("objects"), access)]

        build = Build(
            sandbox=self._sandbox,
            layout=layout,
            python=layout.python,
            variables=project.trial_variables(layout, tools, environment),
            mounts=[*common_mounts, Mount(folder / "project", layout.at("project"))],
            rebuild_variables=project.build_variables(layout, tree, environment)
            | tools.compiler_variables(layout.at("objects")),
            rebuild_mounts=build_mounts(Access.THROWAWAY),
            has_user_namespace=self.name != "none",
        )

        def make(_: Path) -> None:
            request_cleanup(self._cache, repo)  # the search may yet reject this environment
            (folder / "environment").write_text(environment.build_key)
            tree.check_out(folder / "tree", self._trees)
            self._add_bytecode(folder / "tree", tree, environment, tools)
            project.prepare(folder, layout, tree, environment)
            if project.should_install(tree, environment) or environment.setup:
                with self._cache.scratch() as output:
                    mounts = build_mounts(Access.WRITE)
                    mounts.append(Mount(output, layout.at("output"), Access.WRITE))
                    argv = build.harness("build", "--export")
                    project.run_build(build, environment, argv, mounts, self._build_network)
                    _unpack(output / "built.tar", folder / "tree")

        make_once(folder, make)
        return build

    def _build_with_installer(
        self, tree: Tree, environment: Environment, folder: Path, layout: Layout
    ) -> Build:
        repo, tools = tree.repository.name, CondaPrefixes.of(self._cache, environment)
        harness = self._compiled_harness(repo, environment, tools)
        downloads = self._cache.of_repository(repo, "packages", "modules")
        objects = self._cache.of_repository(repo, "objects")

        def mounts(own: Access, fetched: Access, compiled: Access) -> list[Mount]:
            return [
                *tools.mounts,
                *layout.mounts(harness),
                Mount(folder / "tree", layout.tree, own),
                Mount(folder / "project", layout.at("project"), own),
                Mount(downloads, layout.at("downloads"), fetched),
                Mount(objects, layout.at("objects"), compiled),
            ]

        build = Build(
            sandbox=self._sandbox,
            layout=layout,
            python=tools.python,
            python_options=with_installer.PYTHON_OPTIONS,
            variables=with_installer.variables(layout, tools, environment),
            mounts=mounts(Access.THROWAWAY, Access.READ, Access.THROWAWAY),
            has_user_namespace=self.name != "none",
        )

        def make(_: Path) -> None:
            request_cleanup(self._cache, repo)
            (folder / "environment").write_text(environment.build_key)
            with_installer.check_out(tree, self._trees, folder)
            online = replace(build, mounts=mounts(Access.WRITE, Access.WRITE, Access.THROWAWAY))
            with_installer.download(online, tree, environment, self._cache)
            offline = replace(build, mounts=mounts(Access.WRITE, Access.THROWAWAY, Access.WRITE))
            with_installer.set_up(offline, environment, self._cache, self._build_network)

        make_once(folder, make)
        return build

    def _compiled_harness(self, repo: str, environment: Environment, tools: CondaPrefixes) -> Path:
        def make(folder: Path) -> None:
            for path in HARNESS.glob("*.*"):
                shutil.copyfile(path, folder / path.name)
            minor = environment.minor
            targets = {path: bytecode.cached_name(path, minor) for path in folder.glob("*.py")}
            mounts = [Mount.in_place(folder, Access.WRITE)]
            bytecode.compile_files(targets, mounts, tools, self._cache, self._sandbox)

        name = digest(code_digest(), environment.python)
        return make_once(self._cache.of_repository(repo, "harness") / name, make)

    def _add_bytecode(
        self, files: Path, tree: Tree, environment: Environment, tools: CondaPrefixes
    ) -> None:
        """Links .pyc files into a checkout, from a pool that the repository's commits share."""
        pool = self._cache.of_repository(tree.repository.name, "bytecode", environment.python)
        compiled = {
            path: pool / tree.pooled(path).name for path in project.sources_to_compile(tree)
        }
        missing = {tree.pooled(path): file for path, file in compiled.items() if not file.exists()}
        mounts = [Mount.in_place(tree.pool), Mount.in_place(pool, Access.WRITE)]
        bytecode.compile_files(missing, mounts, tools, self._cache, self._sandbox)
        for path, file in compiled.items():
            if file.exists():
                name = bytecode.cached_name(Path(path), environment.minor)
                link(file, project.clear_path(files, str(name)))


def _unpack(packed: Path, files: Path) -> None:
    """Unpacks a build's archive into the tree, trusting neither its paths nor its links."""
    try:
        with open(os.open(packed, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
            archive = tarfile.open(fileobj=stream, mode="r:")  # noqa: SIM115
            for member in archive:
                if member.issym():
                    project.clear_path(files, member.name).symlink_to(member.linkname)
                elif member.isfile() and (content := archive.extractfile(member)):
                    path = project.clear_path(files, member.name)
                    path.write_bytes(content.read())
                    path.chmod(0o755 if member.mode & 0o100 else 0o644)
                    os.utime(path, (member.mtime, member.mtime))
    except (tarfile.TarError, OSError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull from error
        raise TaskError(Status.ENVIRONMENT_FAILED, f"unusable build output: {error}") from error
