"""`swt-audit report`: writes the reports of a result folder."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", help="The results of run, audit, filter, compare, profile or claims."
        ),
    ],
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="An earlier audit: show what has changed since."),
    ] = None,
) -> None:
    """Write HTML and Markdown reports into a result folder. An audit also gets report.sarif.

    Example: swt-audit report swt-audit-results/sample-audit
    """
    from swt_audit.core.text import printable
    from swt_audit.reports.pages.listing import plain
    from swt_audit.reports.writing import write_reports

    page, paths = write_reports(folder, baseline)
    for line in (plain(page.answer), *(f"Wrote {path}" for path in paths)):
        typer.echo(printable(line))
