"""`swt-audit apply`: writes a benchmark with the decisions from its audit's report."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from swt_audit.cli import options
from swt_audit.cli.output import conclude


def apply(
    decisions: Annotated[
        Path, Argument(metavar="FILE", help="The decisions that the audit's report downloads.")
    ],
    *,
    audit: Annotated[Path, Option(metavar="DIR", help="The audit's folder.")],
    split: options.Split = None,
    dataset: options.Dataset = None,
    cache: options.CacheFolder = None,
    out: options.Out = None,
) -> None:
    """Write the audited benchmark with your repairs, drops and waivers, in its own format.

    Give --split or --dataset only if the tasks have moved since the audit.

    Example: swt-audit apply decisions.json --audit swt-audit-results/sample-audit --out settled
    """
    from swt_audit.core.cache import Cache
    from swt_audit.reports.terminal.lines import print_finished
    from swt_audit.workflows.audit import triage
    from swt_audit.workflows.options import DEFAULT_FOLDER

    finished = triage.apply(
        decisions,
        audit,
        split=split,
        dataset=dataset,
        cache=Cache.open(cache),
        out=out or DEFAULT_FOLDER,
    )
    conclude(finished, print_finished, as_json=False)
