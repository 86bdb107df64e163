"""`swt-audit profile`: compares benchmarks with a team's own work."""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from swt_audit.cli import options
from swt_audit.cli.output import conclude, interruptible, note


def profile(
    benchmarks: Annotated[
        list[str], Argument(metavar="BENCHMARK...", help="Splits, such as verified, or datasets.")
    ],
    *,
    repos: Annotated[
        list[str] | None,
        Option("--repo", metavar="PATH_OR_NAME", help="Real work: this history; repeatable."),
    ] = None,
    transcripts: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="Real work: the requests in these transcripts; repeatable."),
    ] = None,
    reference: Annotated[
        list[str] | None,
        Option(metavar="SPLIT_OR_DATASET", help="Real work: these tasks; repeatable."),
    ] = None,
    since: Annotated[
        datetime | None,
        Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Leave out older real work."),
    ] = None,
    limit: Annotated[
        int, Option(metavar="N", min=1, help="The most changes of each repository.")
    ] = 500,
    results: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Models' results, as for compare, to reweight; repeatable."),
    ] = None,
    only_predicted: Annotated[
        bool, Option("--only-predicted", help="Leave out tasks for which any model has no patch.")
    ] = False,
    audit: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="An audit's folder, for the tasks' flaws; repeatable."),
    ] = None,
    outcomes: Annotated[
        Path | None,
        Option(metavar="FILE", help="A CSV of `model` and its `outcome` in real use."),
    ] = None,
    subset: Annotated[
        int | None,
        Option(
            metavar="N", min=1, help="Write N tasks of each benchmark that match the real work."
        ),
    ] = None,
    cache: options.CacheFolder = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Show how benchmarks differ from your own work, and reweight scores to it.

    Example: swt-audit profile verified deepswe --repo . --results run-a --results run-b
    """
    from swt_audit.core.cache import Cache
    from swt_audit.reports.terminal.console import print_json_lines
    from swt_audit.reports.terminal.lines import print_finished
    from swt_audit.workflows.options import DEFAULT_FOLDER
    from swt_audit.workflows.profile import workflow
    from swt_audit.workflows.profile.inputs import Reference

    real = Reference(
        repos=repos or (),
        transcripts=transcripts or (),
        datasets=reference or (),
        since=since and since.date(),
        limit=limit,
    )
    runs = workflow.Runs(
        results=results or (), only_predicted=only_predicted, audits=audit or (), outcomes=outcomes
    )
    with interruptible(verbose=False):
        finished = workflow.profile(
            benchmarks,
            real,
            runs,
            subset=subset,
            cache=Cache.open(cache),
            out=out or DEFAULT_FOLDER,
            warn=partial(note, kind="warning"),
        )
    if as_json:
        print_json_lines(finished.results)
    conclude(finished, print_finished, as_json=as_json)
