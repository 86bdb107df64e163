"""The `swt-audit` command. Commands import what they need when they run, to keep --help quick."""

import io
import signal
import sys
from typing import Annotated

import typer

from swt_audit.cli import (
    apply,
    audit,
    cache,
    claims,
    compare,
    compat,
    doctor,
    env,
    filter,
    generate,
    guard,
    merge,
    mine,
    prepare,
    probe,
    profile,
    replay,
    report,
    run,
    serve,
)
from swt_audit.cli.output import EXIT_BAD_INPUT, EXIT_NOT_ALL_RUN, note
from swt_audit.core.errors import DiskFull, InputError, SwtAuditError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run.run)
app.command()(audit.audit)
app.command()(apply.apply)
app.command()(replay.replay)
app.command("filter")(filter.filter_fixes)
app.command()(compare.compare)
app.command()(profile.profile)
app.command()(claims.claims)
app.command()(report.report)
app.command()(generate.generate)
app.command()(probe.probe)
app.command()(mine.mine)
app.command()(prepare.prepare)
app.command()(serve.serve)
app.command()(merge.merge)
app.command()(doctor.doctor)
app.add_typer(guard.app, name="guard")
app.add_typer(env.app, name="env")
app.add_typer(cache.app, name="cache")
app.add_typer(compat.app, name="compat")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print("swt-audit", version("swt-audit"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Run SWE-bench and SWT-Bench style tasks, and find out which verdicts to trust."""


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an ASCII terminal has no arrows
    try:
        app(prog_name="swt-audit")
    except SwtAuditError as error:
        note(str(error), "error")
        sys.exit(EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_NOT_ALL_RUN)
    except ImportError as error:
        if "git executable" not in str(error):  # GitPython's, when it is imported
            raise
        note("Git is not on the PATH; install it", "error")
        sys.exit(EXIT_NOT_ALL_RUN)
    except Exception as error:
        if not DiskFull.is_shown_by(error):
            raise
        note(str(DiskFull()), "error")
        sys.exit(EXIT_NOT_ALL_RUN)
