"""The options that several commands share: which tasks to take, and where results go."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Option

from swt_audit.benchmarks.selection import Selection
from swt_audit.cli.groups import with_group

Split = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The benchmark: lite, verified, full, multilingual or pro (SWE-bench); swt-lite, "
        "swt-verified or swt-full (SWT-Bench); deepswe; or the built-in sample. With --dataset: a "
        "split of that dataset, test by default.",
    ),
]
Dataset = Annotated[
    str | None,
    Option(
        metavar="PATH_OR_HUB_ID",
        help="Other tasks: JSON, JSONL, CSV, Parquet, a saved dataset, task folders or a Hub id.",
    ),
]
LiveRepo = Annotated[
    str | None,
    Option(metavar="PATH_OR_NAME", help="Work on one issue in this repo, with no dataset."),
]
LiveCommit = Annotated[
    str | None, Option(metavar="REV", help="With --repo: the base commit. Default: HEAD.")
]
Instances = Annotated[
    list[str] | None, Option("--instance", "-i", metavar="ID", help="Only this task; repeatable.")
]
ExcludeIds = Annotated[
    Path | None, Option(metavar="FILE", help="Skip the instance ids in this file, one per line.")
]
Script = Annotated[
    str | None,
    Option(metavar="NAME", help="With --tests: run this file as a reproduction script."),
]
Cutoff = Annotated[
    datetime | None,
    Option(
        formats=["%Y-%m-%d"],
        metavar="YYYY-MM-DD",
        help="A model's training cutoff: tasks up to this day are counted apart.",
    ),
]
Budget = Annotated[
    str | None,
    Option(metavar="30m", help="Start no task after this long. Repeat the command to go on."),
]
Repairs = Annotated[
    Path | None,
    Option("--audit", metavar="DIR", help="An audit's folder, whose repairs count for the reward."),
]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="The result folder. Default: under swt-audit-results/.")
]
CacheFolder = Annotated[Path | None, Option("--cache", metavar="DIR", help="The cache's folder.")]
Json = Annotated[
    bool, Option("--json", help="Print only the rows on standard output, as JSON Lines.")
]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Log each environment that is tried.")]


def _selection(
    split: Split = None,
    dataset: Dataset = None,
    instances: Instances = None,
    exclude_ids: ExcludeIds = None,
) -> Selection:
    ids = instances or ()
    return Selection(split=split, dataset=dataset, instances=ids, exclude_ids=exclude_ids)


with_selection = with_group("selection", _selection)
