"""Renders the overview of a `Page` as Markdown, short enough for a pull request's comment."""

from dataclasses import replace

from swt_audit.core.tables import Figures, escaped
from swt_audit.core.text import printable
from swt_audit.engine.results.folder import REPORT_MARK
from swt_audit.reports.pages.listing import Text, plain
from swt_audit.reports.pages.page import Page

_MOST_LINES = 12  # of the reasons, and of the first table's rows


def _text(text: Text) -> str:
    return escaped(printable(plain(text)))


def as_markdown(page: Page) -> str:
    tables = [replace(one, rows=one.rows[:_MOST_LINES]) for one in page.figures.tables[:1]]
    steps = list(map(_text, page.steps))
    if page.command:
        steps[-1] += f" `{page.command}`"
    reasons = [*page.reasons[:_MOST_LINES], *page.figures.notes]
    parts = [
        f"<!-- {REPORT_MARK} -->",  # tells our report from a user's file of the same name
        f"# {_text(page.title)}",
        f"**{_text(page.answer)}**",
        "\n".join(f"- {_text(reason)}" for reason in reasons),
        "## What to do first" if steps else "",
        "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1)),
        Figures(tables).as_markdown().strip(),
        "The rest is in `report.html`.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
