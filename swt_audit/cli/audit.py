"""`swt-audit audit`: finds flaws in tasks."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from swt_audit.benchmarks.selection import Selection
from swt_audit.cli import options
from swt_audit.cli.endpoint import with_endpoint
from swt_audit.cli.output import EXIT_GATE, conclude, listening, note
from swt_audit.cli.settings import with_settings
from swt_audit.core.settings import Settings
from swt_audit.core.text import some
from swt_audit.models.endpoint import Endpoint


@with_settings()
@with_endpoint
@options.with_selection
def audit(
    *,
    selection: Selection,
    static: Annotated[bool, Option("--static", help="Only checks that run no tests.")] = False,
    checks: Annotated[
        list[str] | None,
        Option(metavar="KIND,...", help="Only these checks, such as weak,leak. Default: all."),
    ] = None,
    budget: options.Budget = None,
    effort: Annotated[
        int, Option(metavar="N", min=1, max=1000, help="Try N times as many mutants and inputs.")
    ] = 1,
    fixes: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Models' predictions, to use as evidence and to check their verdicts; repeatable.",
        ),
    ] = None,
    solved_by: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Who solves each task: rows of instance_id and solved_by, a list of models.",
        ),
    ] = None,
    against: Annotated[
        list[str] | None,
        Option(metavar="DATASET", help="Also look for duplicates in this benchmark; repeatable."),
    ] = None,
    cutoff: options.Cutoff = None,
    sample: Annotated[
        int, Option(metavar="N", min=0, help="Draw N kept tasks at random, for you to review.")
    ] = 30,
    fail_on: Annotated[
        list[str] | None,
        Option(
            metavar="WHAT,...",
            help="For CI: exit with 1 on these findings. Takes any, witnessed (proven by a run), "
            "suspected, or kinds such as weak,leak.",
        ),
    ] = None,
    baseline: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="An earlier audit, for --fail-on to ignore and the report to compare.",
        ),
    ] = None,
    waivers: Annotated[
        Path | None, Option(metavar="FILE", help="A TOML file of findings that you accept.")
    ] = None,
    review: Annotated[
        bool, Option("--review", help="Have --model review tasks and propose patches.")
    ] = False,
    endpoint: Endpoint,
    settings: Settings,
    out: options.Out = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Find flaws in tasks, with proof. These include weak tests, strict tests and leaked fixes.

    Example: swt-audit audit --split sample
    """
    from swt_audit.reports.terminal.audit import audit_line, print_audit
    from swt_audit.workflows.audit import api

    with listening(audit_line, as_json=as_json, verbose=verbose) as listener:
        finished = api.audit(
            static=static,
            checks=checks,
            budget=budget,
            effort=effort,
            fixes=fixes,
            solved_by=solved_by,
            against=against,
            cutoff=cutoff,
            sample=sample,
            fail_on=fail_on,
            baseline=baseline,
            waivers=waivers,
            review=review,
            out=out,
            settings=settings,
            listener=listener,
            **vars(selection),
            **vars(endpoint),
        )
    status = conclude(finished, print_audit, as_json=as_json)
    if finished.tripped:
        note(f"--fail-on is tripped by {some(list(finished.tripped))}", "error")
    raise typer.Exit(EXIT_GATE if finished.tripped else status)
