"""`swt-audit mine`: makes tasks from a repository's history."""

from datetime import datetime
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from swt_audit.cli import options
from swt_audit.cli.endpoint import with_endpoint
from swt_audit.cli.output import conclude, listening
from swt_audit.cli.settings import with_settings
from swt_audit.core.settings import Settings
from swt_audit.models.endpoint import Endpoint

_DAY = ["%Y-%m-%d"]


class Format(StrEnum):
    SWE_BENCH = "swe-bench"
    HARBOR = "harbor"


@with_settings(but=("env_source", "emulate"))
@with_endpoint
def mine(
    repo: Annotated[str, Argument(help="A path, a URL, or an owner/name on GitHub.")],
    *,
    since: Annotated[
        datetime | None, Option(formats=_DAY, metavar="YYYY-MM-DD", help="Skip older commits.")
    ] = None,
    until: Annotated[
        datetime | None, Option(formats=_DAY, metavar="YYYY-MM-DD", help="Skip newer commits.")
    ] = None,
    limit: Annotated[
        int | None, Option(metavar="N", min=1, help="Stop after N tasks, newest first.")
    ] = None,
    branch: Annotated[str, Option(metavar="REV", help="The branch to mine.")] = "HEAD",
    commits: Annotated[
        list[str] | None, Option("--commit", metavar="REV", help="Only this commit; repeatable.")
    ] = None,
    transcripts: Annotated[
        list[str] | None,
        Option(
            metavar="PATH", help="Make tasks from the requests in these transcripts; repeatable."
        ),
    ] = None,
    redact: Annotated[
        bool, Option(help="With --transcripts: remove secrets and home folders from requests.")
    ] = True,
    refresh: Annotated[
        Path | None,
        Option(metavar="DIR", help="An earlier result of mine: keep its tasks, and add new ones."),
    ] = None,
    retire_before: Annotated[
        datetime | None,
        Option(
            formats=_DAY, metavar="YYYY-MM-DD", help="Leave out older tasks, also of --refresh."
        ),
    ] = None,
    github: Annotated[
        bool, Option(help="Take problem statements from GitHub issues. Reads GITHUB_TOKEN.")
    ] = True,
    form: Annotated[
        Format, Option("--format", help="harbor also writes a Harbor folder for each task.")
    ] = Format.SWE_BENCH,
    then_audit: Annotated[bool, Option("--then-audit", help="Also audit the new tasks.")] = False,
    endpoint: Endpoint,
    settings: Settings,
    out: options.Out = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Make new SWE-bench style tasks from a repository's history.

    Example: swt-audit mine pallets/click --since 2026-01-01 --limit 20
    """
    from swt_audit.engine.session import Session
    from swt_audit.reports.terminal.audit import audit_line, print_audit
    from swt_audit.reports.terminal.lines import mined_line, print_finished
    from swt_audit.workflows.audit.api import audit
    from swt_audit.workflows.mine import workflow
    from swt_audit.workflows.mine.changes import HistorySpan
    from swt_audit.workflows.mine.folder import ROWS
    from swt_audit.workflows.options import DEFAULT_FOLDER

    span = HistorySpan(
        branch=branch,
        since=since and since.date(),
        until=until and until.date(),
        commits=commits or (),
        limit=limit,
        transcripts=transcripts or (),
        redact=redact,
        refresh=refresh,
        retire_before=retire_before and retire_before.date(),
    )
    with Session(settings) as session:
        line_of = partial(mined_line, verbose=verbose)
        with listening(line_of, as_json=as_json, verbose=verbose) as listener:
            mined = workflow.mine(
                repo,
                span,
                session,
                github=github,
                for_harbor=form is Format.HARBOR,
                endpoint=None if endpoint == Endpoint() else endpoint,
                out=out or DEFAULT_FOLDER,
                listener=listener,
            )
        status = conclude(mined, print_finished, as_json=as_json)
        if then_audit and mined.results and (folder := mined.folder):
            with listening(audit_line, as_json=False, verbose=False) as listener:
                rows, out = folder / ROWS, folder / "audit"
                audited = audit(
                    dataset=rows, out=out, session=session, listener=listener, shard=None
                )
            status = max(status, conclude(audited, print_audit, as_json=as_json))
    raise typer.Exit(status)
