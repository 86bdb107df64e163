"""Chooses where each task runs: the local sandbox or Docker, and its own image or not."""

import logging
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from swt_audit.benchmarks.task import Task
from swt_audit.benchmarks.verifiers import (
    language_of_patches,
    runs_without_verifier,
    without_verifier,
)
from swt_audit.core.cache import Cache
from swt_audit.core.errors import InputError, SandboxError, Status, TaskError, Unreachable
from swt_audit.core.settings import Settings
from swt_audit.languages.backends.base import Backend
from swt_audit.languages.backends.base_image import default_base
from swt_audit.languages.backends.docker import DockerBackend
from swt_audit.languages.backends.local import LocalBackend
from swt_audit.languages.backends.task_images import TaskImage
from swt_audit.languages.locks import Lock
from swt_audit.sandboxes.base import Command, Completed
from swt_audit.sandboxes.bubblewrap import Bubblewrap
from swt_audit.sandboxes.docker.images import ImageUnavailable
from swt_audit.sandboxes.unconfined import Unconfined
from swt_audit.source.trees import Tree, Trees

_SANDBOX_NAMES = {"local": "bubblewrap", "none": "no sandbox"}
_MOST_PULLED_UNASKED = 3
# Published totals for the 500 images of SWE-bench Verified, which share layers, are 190 to 240 GiB.
_SHARED_GB, _GB_AN_IMAGE = 2, 0.5
WITHOUT_VERIFIER = "its listed tests were run directly, and not through its verifier"
_WITHOUT_IMAGES = "--env-source infer builds much smaller environments in place of images"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Site:
    """Where one task runs: its backend, its tree, and its own image if that is used."""

    task: Task  # without its verifier, where that cannot run there
    backend: Backend
    tree: Tree
    image: TaskImage | None = None
    warnings: tuple[str, ...] = ()

    @property
    def identity(self) -> object:
        """Everything about the site that could change a verdict."""
        if isinstance(self.backend, DockerBackend):
            return self.image or self.backend.base()
        return self.backend.name


class _NoSandbox:
    """Stands in for a sandbox in a session that only reads tasks. It refuses every command."""

    name = "none"

    def root(self, scope: Path) -> Path:
        return scope

    def run(self, command: Command) -> Completed:
        raise SandboxError("this session has no sandbox, and runs no task's code")


def _with_grading_image(task: Task) -> Task:
    """Returns the task with its verifier's image, if that has its own: grading happens there."""
    verifier = task.verifier
    if verifier and (verifier.image or verifier.dockerfile):
        return replace(task, image=verifier.image, dockerfile=verifier.dockerfile)
    return task


class Backends:
    """A session's backends. It connects to Docker only when something needs it."""

    def __init__(self, settings: Settings, cache: Cache, *, sandbox: bool = True) -> None:
        if not sandbox:
            settings = replace(settings, backend="none", env_source="auto")
        self._settings, self._has_sandbox = settings, sandbox
        self._cache = cache
        self.trees = Trees(cache)
        self._docker: DockerBackend | SandboxError | None = None  # a failure is remembered too
        self._connecting = threading.Lock()
        self._wants_images = settings.env_source == "image"
        if self._wants_images and settings.backend in ("local", "none"):
            raise InputError("--env-source image needs the Docker backend")
        self._asks_for_images = self._wants_images or settings.backend == "docker"
        self._unasked: set[str] = set()  # the images that were pulled although nobody asked
        self._why_not_local = ""
        self.default = self._choose() if sandbox else LocalBackend(cache, _NoSandbox(), self.trees)

    def _choose(self) -> Backend:
        name, cache = self._settings.backend, self._cache
        network = self._settings.builds_use_network
        if name == "none":
            return LocalBackend(cache, Unconfined(cache), self.trees, build_network=network)
        if name == "docker" or self._wants_images:
            return self.docker()
        try:
            return LocalBackend(cache, Bubblewrap(cache), self.trees, build_network=network)
        except SandboxError as error:
            if name == "local":
                raise
            self._why_not_local = f" Or mend the local sandbox, which needs no image: {error}"
            try:
                return self.docker()
            except SandboxError as second:
                raise SandboxError(f"{error} Docker would serve too, but {second}") from second

    def docker(self) -> DockerBackend:
        with self._connecting:
            if self._docker is None:
                cache, network = self._cache, self._settings.builds_use_network
                base = self._settings.base_image or default_base()
                try:
                    self._docker = DockerBackend(cache, self.trees, base, build_network=network)
                except SandboxError as error:
                    self._docker = error
        if isinstance(self._docker, SandboxError):
            raise self._docker
        return self._docker

    @property
    def docker_in_use(self) -> DockerBackend | None:
        return self._docker if isinstance(self._docker, DockerBackend) else None

    def describe(self) -> str:
        if isinstance(self.default, DockerBackend):
            engine = self.default.engine
            return f"docker (engine {engine.version}, {engine.cpu})"
        return (
            f"{self.default.name} ({_SANDBOX_NAMES[self.default.name]})"
            if self._has_sandbox
            else ""
        )

    def _why_no_image(self, task: Task, *, is_locked: bool) -> str | None:
        """Returns why the task's image will not be used, judging by settings and machine alone."""
        settings = self._settings
        if not (task.image or task.dockerfile):
            return "it names none"
        if settings.env_source == "infer" or (is_locked and not self._wants_images):
            return "another environment was asked for"
        if not task.verifier and language_of_patches(task) not in (None, "python"):
            return "only a Python task's image can be used without its verifier"
        if not (self.default.name == "docker" or (settings.backend == "auto" and task.verifier)):
            return "pass --backend docker"
        try:
            self.docker()
        except SandboxError as error:
            return str(error)
        return None

    def announce_pulls(self, tasks: Iterable[tuple[object, Lock | None]]) -> None:
        """Logs how many images these tasks would pull, and refuses many unless asked for."""
        placed = ((_with_grading_image(t), lock) for t, lock in tasks if isinstance(t, Task))
        names = {
            task.image
            for task, lock in placed
            if task.image and self._why_no_image(task, is_locked=bool(lock)) is None
        }
        count = 0
        for name in names:
            with suppress(Unreachable):  # a name that the engine rejects ends only its own task
                if self.docker().engine.inspect(name) is None:
                    count += 1
        size = f"{count} to pull, roughly {_SHARED_GB + count * _GB_AN_IMAGE:.0f} GB or more"
        if count > _MOST_PULLED_UNASKED and not self._asks_for_images:
            raise InputError(
                f"these tasks would run in their own Docker images: {size}. Pass --backend docker "
                f"to pull them; {_WITHOUT_IMAGES}.{self._why_not_local}"
            )
        if count:
            _log.warning("the tasks' own Docker images: %s; %s", size, _WITHOUT_IMAGES)

    def _count_pull(self, name: str) -> None:
        """Limits pulls for callers that cannot use `announce_pulls`, such as Dask workers."""
        if self._asks_for_images or name in self._unasked or self.docker().engine.inspect(name):
            return
        with self._connecting:
            if len(self._unasked) >= _MOST_PULLED_UNASKED:
                raise ImageUnavailable(
                    "it is one of many images to pull, which --backend docker allows"
                )
            self._unasked.add(name)

    def site(self, task: Task, *, is_locked: bool) -> Site:
        """Returns where a task runs. A user's lock (`is_locked`) comes before the task's image."""
        task = _with_grading_image(task)
        has_image = bool(task.image or task.dockerfile)
        if self._wants_images and not has_image:
            raise TaskError(Status.UNSUPPORTED, "it names no image, which --env-source asks for")
        if why := self._why_no_image(task, is_locked=is_locked):
            warnings = []
            if has_image and self.default.name == "docker":
                warnings.append(f"built for {self.default.platform} in place of its image")
            elif isinstance(self._docker, SandboxError) and why == str(self._docker):
                warnings.append(f"its image was not used: {why}")
            return self._site_without_image(task, why, *warnings)
        docker = self.docker()
        try:
            if task.image:
                self._count_pull(task.image)
            image = docker.task_images.obtain(task, task.image, emulate=self._settings.emulate)
        except ImageUnavailable as error:
            raise ImageUnavailable(f"{error}; {_WITHOUT_IMAGES}", error.log) from error
        tree = docker.task_images.tree(image, task.repo or task.instance_id)
        emulated = f"its image is for another CPU, and was emulated on {docker.engine.cpu}"
        return Site(task, docker, tree, image, (emulated,) if image.is_emulated else ())

    def _site_without_image(self, task: Task, why: str, *warnings: str) -> Site:
        if runs_without_verifier(task):
            task = without_verifier(task)
            warnings += (WITHOUT_VERIFIER,)
        elif task.verifier and task.verifier.needs_image:
            raise TaskError(Status.UNSUPPORTED, f"its verifier needs its image: {why}")
        return Site(task, self.default, self.tree_of(task), None, warnings)

    def tree_of(self, task: Task) -> Tree:
        try:
            return self.trees.at(task.repo, task.base_commit)
        except TaskError:
            if not task.setup_patch:
                raise
            return self.trees.at(task.repo, "HEAD")  # the patch then plants the bug
