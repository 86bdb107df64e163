"""`swt-audit prepare`: makes tasks ready for an RL run."""

import typer

from swt_audit.benchmarks.selection import Selection
from swt_audit.cli import options
from swt_audit.cli.output import EXIT_NOT_ALL_RUN, listening
from swt_audit.cli.settings import with_settings
from swt_audit.core.settings import Settings


@with_settings(but=("shard",))
@options.with_selection
def prepare(
    *,
    selection: Selection,
    audit: options.Repairs = None,
    settings: Settings,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Build tasks, run their gold patches and make their extra tests, ahead of an RL run.

    Example: swt-audit prepare --dataset tasks.jsonl
    """
    from swt_audit.core.text import some
    from swt_audit.reports.pages.wording import count_of
    from swt_audit.reports.terminal.run import result_line
    from swt_audit.workflows.reward.grader import Grader

    with (
        listening(result_line, as_json=as_json, verbose=verbose) as listener,
        Grader(audit=audit, settings=settings, **vars(selection)) as grader,
    ):
        total, unready, extended = len(grader.instance_ids), [], 0
        listener.begin(total, grader.describe())
        for result in grader.prepare():
            listener.row(result)
            unready += [result.instance_id] if result.reward != 1 else []
            extended += result.has_extra_tests
    ready = (
        f"{total - len(unready)} of {count_of(total, 'task')} ready, {extended} with extra tests"
    )
    typer.echo(ready, err=as_json)
    if unready:
        listener.note(f"gold gets no reward in {some(sorted(unready))}", "warning")
        raise typer.Exit(EXIT_NOT_ALL_RUN)
