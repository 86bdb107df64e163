"""Writes an audit's findings as SARIF 2.1.0, the format of GitHub's code scanning."""

import json
import logging
import re
from collections import Counter
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from swt_audit.auditing.check import all_checks, all_kinds
from swt_audit.auditing.decisions import decisive_findings
from swt_audit.auditing.findings import Finding
from swt_audit.core.cache import digest
from swt_audit.engine.results.folder import REPORT_MARK
from swt_audit.reports.pages.of_audit.audited import Audited
from swt_audit.reports.pages.source import ReportSource
from swt_audit.reports.pages.wording import command

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = ("error", "warning", "note")
_MOST_RESULTS = 25_000  # GitHub refuses a run with more
_LONGEST_SUMMARY = 1_000
_ID = re.compile(rb'(?<!\\)"instance_id"\s*:\s*("(?:[^"\\]|\\.)*")')

_log = logging.getLogger(__name__)


def _uri(path: Path) -> str:
    """Returns a path from the working folder if possible: in CI that is the repository's root."""
    whole, here = path.resolve(), Path.cwd().resolve()
    return quote(bytes(whole.relative_to(here))) if whole.is_relative_to(here) else whole.as_uri()


def _lines_of_tasks(file: Path) -> dict[bytes, int]:
    """Maps each instance id in a JSON file, still quoted as it is there, to its line number."""
    if PurePath(file).suffix not in (".json", ".jsonl") or not file.is_file():
        return {}
    with file.open("rb") as lines:
        return {name: n for n, line in enumerate(lines, 1) for name in _ID.findall(line)}


def _result(name: str, finding: Finding, fingerprint: str, file: str, line: int) -> dict[str, Any]:
    text = f"{name}: {finding.summary[:_LONGEST_SUMMARY]}."
    if inside := finding.relative_witness:
        text += f" In the result folder: {command('replay', str(inside))}"
    # Brackets would make a link, and braces a placeholder.
    text = re.sub(r"[\\\[\]]", r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")
    level = "error" if finding.evidence == "witnessed" else "warning"
    physical = {"artifactLocation": {"uri": file}, "region": {"startLine": line}}
    return {
        "ruleId": finding.kind,
        "level": level if decisive_findings([finding]) else "note",
        "message": {"text": text.encode(errors="backslashreplace").decode()},
        "locations": [{"physicalLocation": physical, "logicalLocations": [{"name": name}]}],
        "partialFingerprints": {
            "primaryLocationLineHash": fingerprint,  # the only kind that GitHub reads
            "finding/v1": digest(name, finding.kind, finding.rule),
        },
        "suppressions": [],
        "properties": {"rule": finding.rule, "evidence": finding.evidence},
    }


def _places(source: ReportSource) -> dict[bytes, tuple[str, int]]:
    """Maps each task to its file and line: in the dataset if possible, or else in the results."""
    files = (source.folder / "shared.jsonl", source.folder / "results.jsonl")
    places: dict[bytes, tuple[str, int]] = {}
    for file in (*files, Path(source.run.dataset)):
        uri = _uri(file)
        places |= {name: (uri, line) for name, line in _lines_of_tasks(file).items()}
    return places


def as_sarif(source: ReportSource) -> str:
    """Returns the file's text. Waived findings go in `properties`: GitHub ignores suppressions."""
    places, fallback = _places(source), (_uri(source.folder / "results.jsonl"), 1)
    results, waived, seen = [], [], Counter[str]()
    for row in Audited(source).rows:
        name = row.instance_id
        for finding in row.findings:
            # GitHub's default hashes the line's text, but many rows start alike, and rows move.
            key = digest(name, finding.kind, finding.rule)[:16]
            seen[key] += 1
            if finding.waiver is None:
                place = places.get(json.dumps(name).encode(), fallback)
                results.append(_result(name, finding, f"{key}:{seen[key]}", *place))
            else:
                about = {"instance_id": name, "kind": finding.kind, "rule": finding.rule}
                waived.append(about | {"reason": finding.waiver})
    if len(results) > _MOST_RESULTS:
        _log.warning("report.sarif has the %d gravest of %d findings", _MOST_RESULTS, len(results))
        results = sorted(results, key=lambda one: _LEVELS.index(one["level"]))[:_MOST_RESULTS]
    rules = []
    for kind in all_kinds():
        text = {"text": all_checks()[kind].description}
        rules.append({"id": kind, "shortDescription": text, "fullDescription": text, "help": text})
    driver = {"name": "swt-audit", "version": source.run.swt_audit, "rules": rules}
    run = {"tool": {"driver": driver}, "results": results, "properties": {"waived": waived}}
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    return json.dumps({"properties": {"comment": REPORT_MARK}, **log}, indent=1) + "\n"
