"""Renders a `Page` as one self-contained HTML file that makes no network requests."""

import hashlib
import re
import zlib
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import asdict
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from swt_audit.core.tables import Table
from swt_audit.engine.results.folder import REPORT_MARK
from swt_audit.reports.pages.listing import Entry, Listing, Text, parts_of
from swt_audit.reports.pages.page import Page

# Control characters, bidirectional overrides and lone surrogates. They are shown as escapes.
_INVISIBLE = re.compile(
    "[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_SCRIPTS = ("common.js", "list.js", "triage.js", "report.js")


def _escape_invisible(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], value)
    return value


_templates = Environment(
    loader=PackageLoader("swt_audit.reports.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_escape_invisible,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters["parts"] = parts_of


def _compressed_view(entry: Entry) -> Markup:
    """Renders one task's view, compressed so that the browser does no work until it is opened."""
    sections = (section for section in entry.sections() if section.is_filled)
    view = _templates.get_template("task.html").render(title=entry.key, sections=sections)
    return Markup(b64encode(zlib.compress(view.encode())).decode())


def _asset(name: str) -> str:
    return (files("swt_audit.reports.pages") / "templates" / name).read_text(encoding="utf-8")


def _as_data(listing: Listing, views: dict[str, int]) -> dict[str, object]:
    """Rows are lists and not objects, since thousands of them repeat the same names."""
    columns, tags = (
        list(dict.fromkeys(name for entry in listing.entries for name in getattr(entry, field)))
        for field in ("cells", "tags")
    )
    rows = [
        [
            views[entry.key],
            [entry.title, *map(entry.cells.get, columns)],
            list(map(entry.tags.get, tags)),
            [[part.get(name, "") for name in listing.part_fields] for part in entry.parts],
            entry.words,
        ]
        for entry in listing.entries
    ]
    fields = {"columns": [listing.noun.capitalize(), *columns], "tags": tags}
    return {
        "name": listing.name,
        **fields,
        "partFields": listing.part_fields,
        "filters": listing.filters,
        "rows": rows,
    }


def _with_links(page: Page, table: Table) -> list[list[Text]]:
    headings, *lines = table.lines
    rows = (
        [
            page.linked(table.name, row, name) or text
            for name, text in zip(table.columns, line, strict=True)
        ]
        for row, line in zip(table.rows, lines, strict=True)
    )
    return [[*headings], *rows]


def as_html(page: Page) -> Iterator[str]:
    script = "".join(map(_asset, _SCRIPTS))
    listings = [one for number, one in enumerate(page.listings) if one.entries or not number]
    opened: dict[str, Entry] = {}
    for entry in (entry for listing in listings for entry in listing.entries):
        opened.setdefault(entry.key, entry)
    views = {key: number for number, key in enumerate(opened)}
    data = {
        "keys": list(opened),
        # One with no rows is here too, for the counts of 0 that link to it.
        "listings": [_as_data(listing, views) for listing in page.listings],
        "triage": page.triage
        and {
            **asdict(page.triage),
            "tasks": [[key, asdict(one)] for key, one in page.triage.tasks.items()],
        },
    }
    return _templates.get_template("report.html").generate(
        mark=REPORT_MARK,
        page=page,
        listings=listings,
        tables=[(one.title, _with_links(page, one)) for one in page.figures.tables if one.rows],
        data=data,
        views=map(_compressed_view, opened.values()),
        style=Markup(_asset("report.css")),
        script=Markup(script),
        script_digest=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
