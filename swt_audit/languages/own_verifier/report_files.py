"""Reads test results from the JUnit XML and CTRF reports that a task's own verifier writes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from swt_audit.grading.outcome import FAILING, Report, TestStatus
from swt_audit.languages.events import read_json

_SEPARATORS = ("::", ".", " ", " > ", " - ", " | ", "/", "#")
_JUNIT = {"failure": TestStatus.FAILED, "error": TestStatus.ERROR, "skipped": TestStatus.SKIPPED}
# GoogleTest and CTest mark a skipped test with an attribute, and not with an element.
_NOT_RUN = {"notrun", "disabled", "skipped", "suppressed"}
_WORDS = {
    **{status.value: status for status in TestStatus},
    "pending": TestStatus.SKIPPED,
    "xfail": TestStatus.XFAILED,
}


def status_of(word: object) -> TestStatus:
    return _WORDS.get(str(word).lower(), TestStatus.ERROR)


def _report(name: str, owners: list[list[str]], status: TestStatus, message: str) -> Report:
    """Returns a report with many aliases: datasets join a name to its owners in many ways."""
    owners = [owner for owner in owners if owner and all(owner)]
    joined = [separator.join([*owner, name]) for owner in owners for separator in _SEPARATORS]
    aliases = tuple(dict.fromkeys([*joined, name]))
    return Report(id=aliases[0], status=status, message=message[:1000], aliases=aliases[1:])


def _result(case: Element) -> tuple[TestStatus, str]:
    ending = next((found for tag in _JUNIT for found in case.iter(tag)), None)
    if ending is None:
        has_run = _NOT_RUN.isdisjoint((case.get("status"), case.get("result")))
        return TestStatus.PASSED if has_run else TestStatus.SKIPPED, ""
    is_expected = ending.tag == "skipped" and ending.get("type") == "pytest.xfail"
    status = TestStatus.XFAILED if is_expected else _JUNIT[ending.tag]
    return status, ending.get("message") or ending.text or ""


def _junit(element: Element, suites: list[str]) -> Iterator[Report]:
    for child in element:
        if child.tag == "testsuites":
            yield from _junit(child, suites)
        elif child.tag == "testsuite":
            yield from _junit(child, [*suites, child.get("name", "")])
        elif child.tag == "testcase":
            owner, file = child.get("classname", ""), child.get("file", "")
            parts = owner.split(".")
            # pytest writes a file and its classes as one dotted name.
            as_files = [["/".join(parts[:n]) + ".py", *parts[n:]] for n in (len(parts), -1)]
            yield _report(
                child.get("name", ""),
                [[owner], suites, [file], [file, *suites], *(as_files if owner else ())],
                *_result(child),
            )


def _json(document: Any) -> Iterator[Report]:
    """Reads CTRF, or a bare list under `tests` as SWE-bench Pro's parsers write it."""
    results = document.get("results", document) if isinstance(document, dict) else None
    tests = results.get("tests") if isinstance(results, dict) else None
    for test in tests if isinstance(tests, list) else ():
        if isinstance(test, dict) and "name" in test and "status" in test:
            suite = test.get("suite") or []
            suites = list(map(str, suite)) if isinstance(suite, list) else [str(suite)]
            owners = [suites, [str(test.get("filePath") or "")]]
            status, message = status_of(test["status"]), str(test.get("message") or "")
            yield _report(str(test["name"]), owners, status, message)


def read_reports(path: str, content: bytes) -> list[Report]:
    """Returns the results in a file, or none if it is not a test report."""
    try:
        if path.endswith(".json"):
            return list(_json(read_json(content)))
        root = ElementTree.fromstring(content)
        if root.tag not in ("testsuites", "testsuite"):
            return []
        return list(_junit(root, [root.get("name", "")] if root.tag == "testsuite" else []))
    except (ValueError, LookupError, ParseError, DefusedXmlException, RecursionError):
        return []


def _precedence(report: Report) -> tuple[bool, bool]:
    return report.status in FAILING, report.status is TestStatus.PASSED


def one_result_per_test(reports: Iterable[Report]) -> list[Report]:
    """Returns one result for each test: a failure if it has one, and else a pass before a skip."""
    tests: dict[tuple[str, ...], Report] = {}
    for report in reports:
        names = (report.id, *report.aliases)
        tests[names] = max(tests.get(names, report), report, key=_precedence)
    # Some reporters give every test the same class, so that only its suite or file tells it apart.
    uses = Counter(name for names in tests for name in names)
    ids = Counter(names[0] for names in tests)
    distinct = []
    for names, report in tests.items():
        own = names[0] if ids[names[0]] == 1 else min(names, key=uses.__getitem__)
        others = tuple(name for name in names if name != own)
        distinct.append(report.model_copy(update={"id": own, "aliases": others}))
    return distinct
