"""The settings that all commands share: sandbox, limits, cache and distribution."""

import os
import re
from dataclasses import dataclass
from typing import Literal

from swt_audit.core.errors import InputError

_CHOICES = {
    "backend": ("auto", "local", "docker", "none"),
    "env_source": ("auto", "infer", "image"),
    "patch_types": ("vanilla", "custom", "fuzzy"),
}
# These affect a row only through its task's environment and lock.
_EXECUTION_ONLY = {
    *("backend", "env_source", "base_image", "environments", "retry_partial"),
    *("jobs", "cache", "cache_limit_gb", "scheduler", "shard"),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    backend: Literal["auto", "local", "docker", "none"] = "auto"
    """`none` runs tasks with no sandbox, as the user."""
    jobs: int | None = None
    """Trials at a time; by default, one a core. With a scheduler, on each worker."""
    timeout: float | None = None
    """Seconds for each run of the tests; by default, scaled from the gold patch's run."""
    memory_mb: int = 8192
    network: bool = False
    """Let tests and builds reach the network."""
    build_network: bool = False
    """Let a project's own build and install commands reach the network, and not its tests."""
    environments: str | os.PathLike[str] | None = None
    """A lock file, as `swt-audit env export` writes."""
    retry_partial: bool = False
    """Search again for environments that were only partly proven."""
    official: bool = True
    """Run the further trials that only the official verdict needs."""
    coverage: bool = True
    extra_tests: bool | None = None
    """Whether a fix's reward counts extra tests. By default it does in a `Grader`, and in `run` for
    a fix that looks up a tested value."""
    cache: str | os.PathLike[str] | None = None
    cache_limit_gb: float | None = None
    """Remove the least recently used images and builds, to stay under this."""
    env_source: Literal["auto", "infer", "image"] = "auto"
    """Whether a task that names an image runs in it; `auto` does so on the Docker backend."""
    base_image: str | None = None
    """What the Docker backend builds on; by default, SWT_AUDIT_BASE_IMAGE or else Debian."""
    emulate: bool = False
    """Run images that were made for another CPU."""
    script: str | None = None
    """Grade generated tests as a reproduction script, the file of this name in each patch."""
    patch_types: tuple[str, ...] = ("vanilla", "custom")
    """The formats of generated tests that the official verdict accepts; `fuzzy` is the third."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then run the tasks."""
    shard: tuple[int, int] | None = None
    """`(k, n)`: run only the k-th of n shares of the tasks, counting from 1."""

    @property
    def builds_use_network(self) -> bool:
        return self.build_network or self.network

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            given = getattr(self, name)
            for value in given if name == "patch_types" else [given]:
                if value not in choices:
                    raise InputError(f"{name} cannot be {value}; it is one of {', '.join(choices)}")
        for name in ("jobs", "timeout", "memory_mb", "cache_limit_gb"):
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise InputError(f"{name} must be above 0")
        if self.shard and not 1 <= self.shard[0] <= self.shard[1]:
            raise InputError("in shard K/N, K goes from 1 to N")


def deciding(settings: Settings) -> dict[str, object]:
    """Returns the settings that can change a row, wherever it is computed."""
    return {name: value for name, value in vars(settings).items() if name not in _EXECUTION_ONLY}


def read_shard(text: str) -> tuple[int, int]:
    numbers = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", text)
    if numbers is None:
        raise InputError(f"--shard takes K/N, such as 2/8, and not {text!r}")
    return int(numbers[1]), int(numbers[2])
