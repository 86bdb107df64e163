"""`swt-audit report`: writes report.html, report.md and report.sarif into a result folder."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from swt_audit.core.errors import InputError
from swt_audit.engine.results.folder import REPORTS, RUN, is_report
from swt_audit.engine.results.folder_lock import lock
from swt_audit.engine.results.outputs import Outputs
from swt_audit.engine.results.run_file import finished_run
from swt_audit.reports.pages import of_claims, of_comparison, of_filter, of_profile, of_run
from swt_audit.reports.pages.html import as_html
from swt_audit.reports.pages.markdown import as_markdown
from swt_audit.reports.pages.of_audit import overview
from swt_audit.reports.pages.page import Page
from swt_audit.reports.pages.source import ReportSource
from swt_audit.reports.sarif import as_sarif

_PAGES: dict[str, Callable[[ReportSource], Page]] = {
    "run": of_run.page,
    "audit": overview.page,
    "profile": of_profile.page,
    "filter": of_filter.page,
    "compare": of_comparison.page,
    "claims": of_claims.page,
}


def write_reports(folder: Path, baseline: Path | None = None) -> tuple[Page, list[Path]]:
    """Returns the page, and the paths of the files that were written."""
    source = ReportSource(folder, finished_run(folder, *(["audit"] if baseline else _PAGES)))
    page = overview.page(source, baseline) if baseline else _PAGES[source.run.command](source)
    contents: list[Iterable[str]] = [as_html(page), [as_markdown(page)]]
    if source.run.command == "audit":
        contents.append([as_sarif(source)])
    names = REPORTS[: len(contents)]
    try:
        _write(folder, dict(zip(names, contents, strict=True)))
    except OSError as error:
        raise InputError(f"cannot write a report in {folder}: {error.strerror}") from error
    return page, [folder / name for name in names]


def _write(folder: Path, contents: Mapping[str, Iterable[str]]) -> None:
    held = lock(folder)  # locked for as long as this reference lives
    outputs = Outputs(folder)
    outputs.run = outputs.run_of(RUN) or ""  # so that a repeat of the run removes them
    for name in contents:
        path = folder / name
        if path.exists() and name not in outputs and not is_report(path):
            raise InputError(f"{path} is not from `swt-audit report`; move it, and try again")
    for name, text in contents.items():
        outputs.write(name, text)
    outputs.report_moved_files()
    del held
