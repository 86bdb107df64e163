"""`swt-audit serve`: gives rewards over HTTP."""

import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from swt_audit.benchmarks.selection import Selection
from swt_audit.cli import options
from swt_audit.cli.output import interruptible
from swt_audit.cli.settings import with_settings
from swt_audit.core.errors import InputError
from swt_audit.core.settings import Settings


@with_settings(but=("shard",))
@options.with_selection
def serve(
    *,
    selection: Selection,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a token in SWT_AUDIT_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8000,
    audit: options.Repairs = None,
    extra_tests: Annotated[
        bool, Option(help="Give the reward only to fixes that also pass the extra tests.")
    ] = True,
    queue: Annotated[
        int, Option(metavar="N", min=1, help="Answer 429 while this many requests are in hand.")
    ] = 256,
    request_mb: Annotated[
        float, Option(metavar="MB", min=0, max=1024, help="Answer 413 to a larger request.")
    ] = 4,
    details: Annotated[
        bool, Option("--details", help="Give whole rows, which name and quote the hidden tests.")
    ] = False,
    folders: Annotated[
        Path | None,
        Option(metavar="DIR", exists=True, help="Also grade working folders under this one."),
    ] = None,
    settings: Settings,
    verbose: options.Verbose = False,
) -> None:
    """Give rewards for patches over HTTP, for an RL run.

    Example: swt-audit serve --dataset tasks.jsonl --port 8000
    """
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
        raise InputError(
            "the service needs more packages: install swt-audit with its extra `serve`"
        )
    from swt_audit.workflows.reward import service
    from swt_audit.workflows.reward.grader import Grader

    given = service.ServiceOptions(
        host=host,
        port=port,
        token=os.environ.get(service.TOKEN_VARIABLE, "").strip(),
        queue=queue,
        request_mb=request_mb,
        details=details,
        folders=folders,
    )
    given.check(settings)
    with (
        interruptible(verbose=verbose) as errors,
        Grader(
            audit=audit, settings=settings, extra_tests=extra_tests, **vars(selection)
        ) as grader,
        suppress(KeyboardInterrupt),  # the usual way to end it
    ):
        errors.print(f"Backend: {grader.describe()}")
        service.serve(grader, given, lambda url: errors.print(f"Serving rewards at {url}"))
