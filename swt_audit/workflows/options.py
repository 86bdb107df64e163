"""The options that every command over tasks has: which tasks, where they run, where results go."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from swt_audit.benchmarks.dataset_format import Dataset
from swt_audit.benchmarks.selection import Selection
from swt_audit.benchmarks.sources import load_dataset, read_ids, refuse_unknown
from swt_audit.benchmarks.task import BadRow, Task
from swt_audit.benchmarks.verifiers import with_verifier
from swt_audit.core.cache import Cache
from swt_audit.core.errors import InputError
from swt_audit.core.settings import Settings, read_shard
from swt_audit.engine.pipeline import Listener
from swt_audit.engine.results.folder import default_folder
from swt_audit.engine.results.origin import RunInputs
from swt_audit.engine.session import Session
from swt_audit.languages.locks import LockFile

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class DefaultFolder:
    """Stands for a result folder under `swt-audit-results/`, named after the inputs."""

    name: str = ""  # in place of the command's own choice


DEFAULT_FOLDER = DefaultFolder()
Out = AnyPath | DefaultFolder | None


def result_folder(out: AnyPath | DefaultFolder, name: str, origin: RunInputs) -> Path:
    return default_folder(out.name or name, origin) if isinstance(out, DefaultFolder) else Path(out)


def take_fields(cls: type, options: dict[str, Any]) -> dict[str, Any]:
    """Removes and returns the options that are fields of a dataclass."""
    return {one.name: options.pop(one.name) for one in fields(cls) if one.name in options}


def as_list(given: Any) -> list[Any]:
    """Returns a repeatable option as a list, given several values, one or None."""
    return [given] if isinstance(given, str | os.PathLike) else list(given or ())


class Options:
    """Reads a call's keywords: the fields of `Selection` and of `Settings`."""

    def __init__(
        self, settings: Settings | None, session: Session | None, options: dict[str, Any]
    ) -> None:
        self.selection = Selection(**take_fields(Selection, options))
        changes = take_fields(Settings, options)
        if options:
            raise TypeError(f"unexpected keyword argument {min(options)!r}")
        if isinstance(changes.get("shard"), str):
            changes["shard"] = read_shard(changes["shard"])
        self.settings = replace(
            settings or (session.settings if session else Settings()), **changes
        )
        self._session = session
        self.instances = as_list(self.selection.instances)
        file = self.selection.exclude_ids
        self.excluded = read_ids(Path(file)) if file else set()
        self.is_subset = bool(self.instances or self.excluded)
        self.source = os.fspath(self.selection.dataset or self.selection.split or "")

    def load(self, tasks: Iterable[Task | BadRow] | None = None) -> Dataset:
        """Returns the chosen ones of these tasks, or else of the split or dataset."""
        split, dataset, cache = self.selection.split, self.selection.dataset, self.settings.cache
        if tasks is None:
            opened = Cache.open(Path(cache) if cache else None)
            return load_dataset(split, dataset, self.instances, self.excluded, opened)
        if self.source:
            raise InputError("give tasks, or a split or dataset, but not both")
        if isinstance(tasks, str | os.PathLike):
            raise InputError(f"{str(tasks)!r} is no list of tasks; give it as split= or dataset=")
        given = [with_verifier(task) if isinstance(task, Task) else task for task in tasks]
        ids = Counter(task.instance_id for task in given)
        for name, count in ids.items():
            if count > 1:
                raise InputError(f"task {name} is given {count} times")
        refuse_unknown(self.instances, set(ids), "these tasks do not include")
        chosen = set(self.instances or ids) - self.excluded
        return Dataset([task for task in given if task.instance_id in chosen], {})

    def origin(
        self, *sources: AnyPath | None, also_read: Iterable[AnyPath | None] = ()
    ) -> RunInputs:
        selection = self.selection
        return RunInputs.of(
            *(selection.dataset, selection.split, *sources),
            chosen=[self.instances, self.excluded],
            also_read=[*also_read, selection.exclude_ids, self.settings.environments],
        )

    def folder_name(self, *words: str, repo: str | None = None) -> str:
        """Returns a default folder's name, such as `lite-audit-1-of-4`."""
        source = Path(repo).resolve().name if repo else Path(self.source or "tasks").name
        shard = ["{}-of-{}".format(*self.settings.shard)] if self.settings.shard else []
        return "-".join([source.split(".")[0], *words, *shard])

    @contextmanager
    def session(self, *, sandbox: bool = True) -> Iterator[Session]:
        """Gives the caller's session, or one that is closed afterwards."""
        if self._session:
            yield self._session.with_settings(self.settings)
        else:
            with Session(self.settings, sandbox=sandbox) as session:
                yield session


def locks_without_gold(settings: Settings, listener: Listener) -> LockFile:
    """Returns `--environments` for a command that may learn nothing from a gold patch."""
    locks, refused = LockFile.given(settings.environments).without_gold_proofs()
    if refused:
        listener.note(f"left out {refused} of --environments, which a gold patch proved", "warning")
    return locks
