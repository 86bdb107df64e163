"""Loads tasks from a named split, a file, a folder, or a dataset on the Hugging Face Hub."""

import difflib
import logging
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from swt_audit.benchmarks.dataset_format import Dataset, all_formats
from swt_audit.benchmarks.git_datasets import download_tasks
from swt_audit.benchmarks.hub import HUB_NAME, read_hub
from swt_audit.benchmarks.records import Record, read_records, read_text
from swt_audit.benchmarks.rows import dataset_of_rows
from swt_audit.benchmarks.sample import sample_tasks
from swt_audit.benchmarks.syntax import is_invisible
from swt_audit.benchmarks.tables import TABLE_SUFFIXES
from swt_audit.benchmarks.task import BadRow, Task
from swt_audit.core.cache import Cache
from swt_audit.core.errors import InputError

SWE_BENCH = {
    "lite": "SWE-bench/SWE-bench_Lite",
    "verified": "SWE-bench/SWE-bench_Verified",
    "full": "SWE-bench/SWE-bench",
}
_SWT_BENCH = {
    "swt-lite": "eth-sri/SWT-bench_Lite_bm25_27k_zsp",
    "swt-verified": "eth-sri/SWT-bench_Verified_bm25_27k_zsp",
    "swt-full": "eth-sri/SWT-bench_bm25_27k_zsp",
}
_ON_THE_HUB = SWE_BENCH | {
    "multilingual": "SWE-bench/SWE-bench_Multilingual",
    "pro": "ScaleAI/SWE-bench_Pro",
}
_ON_GITHUB = {"deepswe": "datacurve-ai/deep-swe"}
SPLITS = (*_ON_THE_HUB, *_SWT_BENCH, *_ON_GITHUB, "sample")

_log = logging.getLogger(__name__)

_HUB_ID = re.compile(HUB_NAME)
_FILE_SUFFIXES = (".json", ".jsonl", ".gz", ".zst", ".parquet", *TABLE_SUFFIXES)


def _suggestion(word: str, choices: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def refuse_unknown(instances: Iterable[str], known: Collection[str], complaint: str) -> None:
    """Raises InputError for the first id that is not known, and suggests the nearest one."""
    for instance in instances:
        if instance not in known:
            raise InputError(f"{complaint} {instance}.{_suggestion(instance, known)}")


def _read_split(split: str, cache: Cache) -> list[Record]:
    if folder := os.environ.get("SWT_AUDIT_DATA"):
        for suffix in (".jsonl", ".jsonl.gz"):
            if (path := Path(folder).expanduser() / (split + suffix)).exists():
                return read_records(path)
    if split in _ON_THE_HUB:
        return read_hub(_ON_THE_HUB[split], "test", cache)
    ids = {record.value["instance_id"] for record in read_hub(_SWT_BENCH[split], "test", cache)}
    rows = _read_split(split.removeprefix("swt-"), cache)
    return [record for record in rows if record.value.get("instance_id") in ids]


def _read_dataset(dataset: str, split: str, named: Collection[str], cache: Cache) -> Dataset:
    path, has_file_suffix = Path(dataset).expanduser(), dataset.lower().endswith(_FILE_SUFFIXES)
    if not path.exists() and _HUB_ID.fullmatch(dataset) and not has_file_suffix:
        return dataset_of_rows(read_hub(dataset, split, cache))
    if path.is_file() and any(path.name in one.entry_files for one in all_formats()):
        path = path.parent
    for one in all_formats():
        if found := one.read(path, split, named):
            return found
    return dataset_of_rows(read_records(path, split), path if path.is_dir() else path.parent)


def read_ids(path: Path) -> set[str]:
    """Reads a file with one task id a line. `#` starts a comment."""
    ids = [line.partition("#")[0].strip() for line in read_text(path).splitlines()]
    for number, one in enumerate(ids, 1):
        # Each of these would match no task, and exclude none.
        if hidden := next(filter(is_invisible, one), None):
            raise InputError(
                f"{path}, line {number}: has the invisible character U+{ord(hidden):04X}; remove it"
            )
        if set(one) & set("\"'`\u2018\u2019\u201c\u201d,;[\t "):
            raise InputError(f"{path}, line {number}: give one id a line, with no quotes or commas")
    return set(ids) - {""}


def load_tasks(
    split: str | None = None,
    *,
    dataset: str | os.PathLike[str] | None = None,
    instances: Collection[str] = (),
    exclude: Collection[str] = (),
    cache: str | os.PathLike[str] | None = None,
) -> list[Task | BadRow]:
    """Loads a named split, or a dataset: a path or an id on the Hugging Face Hub.

    With a dataset, `split` is one of the dataset's own, and defaults to `test`.
    """
    if isinstance(instances, str) or isinstance(exclude, str):
        raise InputError("instances and exclude take a list of ids, and not one string")
    folder = Cache.open(Path(cache) if cache else None)
    return load_dataset(split, dataset, instances, exclude, folder).tasks


def load_split_or_dataset(name: str) -> list[Task | BadRow]:
    """Loads the split of this name or, if there is none, the dataset."""
    return load_tasks(name) if name in SPLITS else load_tasks(dataset=name)


def load_dataset(
    split: str | None,
    dataset: str | os.PathLike[str] | None,
    instances: Collection[str],
    exclude: Collection[str],
    cache: Cache,
) -> Dataset:
    if dataset is not None:
        whole = _read_dataset(os.fspath(dataset), split or "test", instances, cache)
    elif split == "sample":
        whole = Dataset([*sample_tasks(cache)], {})
    elif split in _ON_GITHUB:
        folder = download_tasks(_ON_GITHUB[split], cache)
        whole = _read_dataset(str(folder), "test", instances, cache)
    elif split in SPLITS:
        whole = dataset_of_rows(_read_split(str(split), cache))
    elif split is None:
        raise InputError(f"name a dataset, or one of the splits {', '.join(SPLITS)}")
    else:
        raise InputError(
            f"no split is called {split}.{_suggestion(split, SPLITS)} "
            f"The splits are {', '.join(SPLITS)}."
        )
    source, tasks = dataset or split, whole.tasks
    if not tasks:
        raise InputError(f"{source}: holds no tasks")
    known = {task.instance_id for task in tasks}
    refuse_unknown(instances, known, f"{source} has no task")
    if exclude and not instances and known.isdisjoint(exclude):
        _log.warning("no task is left out: %s has no id such as %r", source, min(exclude))
    chosen = (set(instances) or known) - set(exclude)
    return replace(whole, tasks=[task for task in tasks if task.instance_id in chosen])
