"""`swt-audit run`: grades predictions, or checks the gold patches."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from swt_audit.benchmarks.selection import Selection
from swt_audit.cli import options
from swt_audit.cli.output import conclude, listening
from swt_audit.cli.settings import with_settings
from swt_audit.core.errors import InputError
from swt_audit.core.settings import Settings

_PREDICTIONS = "A predictions file, or `gold`; repeatable."


@with_settings()
@options.with_selection
def run(
    *,
    selection: Selection,
    tests: Annotated[
        list[str] | None,
        Option(metavar="FILE", help=f"Grade tests, as SWT-Bench does. {_PREDICTIONS}"),
    ] = None,
    fixes: Annotated[
        list[str] | None,
        Option(metavar="FILE", help=f"Grade fixes, as SWE-bench does. {_PREDICTIONS}"),
    ] = None,
    script: options.Script = None,
    settings: Settings,
    retry_partial: Annotated[
        bool,
        Option(
            "--retry-partial",
            help="Infer an environment again if gold reproduced only part of the task's "
            "FAIL_TO_PASS and PASS_TO_PASS in it.",
        ),
    ] = False,
    official: Annotated[
        bool, Option(help="Also give the official harness's verdict; may take more runs.")
    ] = True,
    coverage: Annotated[
        bool, Option(help="With --tests: measure coverage of the gold patch's lines.")
    ] = True,
    extra_tests: Annotated[
        bool | None,
        Option(
            help="With --fixes: count extra tests in every reward, or in none. By default they "
            "run for a fix that looks up a tested value."
        ),
    ] = None,
    out: options.Out = None,
    official_out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also write reports and logs in the official layout."),
    ] = None,
    run_id: Annotated[str, Option(metavar="NAME", help="The run_id for --official-out.")] = "run",
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Grade fixes or generated tests. With neither, check that the gold patches pass.

    Example: swt-audit run --split lite --fixes predictions.jsonl
    """
    from swt_audit.reports.terminal.run import print_run, result_line
    from swt_audit.workflows.options import DEFAULT_FOLDER
    from swt_audit.workflows.run import workflow
    from swt_audit.workflows.run.official_files import OfficialFiles

    if tests and fixes:
        raise InputError("give --tests or --fixes, not both")
    if official_out and not official:
        raise InputError("--official-out needs the trials that --no-official leaves out")
    settings = replace(
        settings, retry_partial=retry_partial, official=official, coverage=coverage, script=script
    )
    settings = replace(settings, extra_tests=extra_tests)
    files = None
    if official_out:
        source = str(selection.dataset or selection.split or "")
        files = OfficialFiles(root=official_out, run_id=run_id, dataset=source)
    with listening(result_line, as_json=as_json, verbose=verbose) as listener:
        finished = workflow.run(
            fixes=fixes or None,
            tests=tests or None,
            settings=settings,
            out=out or DEFAULT_FOLDER,
            keep_logs=False,
            listener=listener,
            official_files=files,
            **vars(selection),
        )
    raise typer.Exit(conclude(finished, print_run, as_json=as_json))
