"""Reads the tally that a project's own test runner prints, such as "217/220 passed"."""

import re
from collections.abc import Iterator

from swt_audit.claims.summaries import Summary

_TAIL = 3000  # characters; a tally comes last, or before a short list of failures
_DIGITS = r"(\d{1,3}(?:,\d{3})+|\d{1,9})"
_NUMBER = rf"(?<![\w./-]){_DIGITS}"
_RATIO = rf"{_NUMBER} ?(?:/|of|out of) ?{_DIGITS}(?![\w/]|\.\d)"
_UNIT = r"(?: (?:test cases|tests?|cases?|checks?|specs?|assertions?|scenarios?|values?))?"
_PASSED, _FAILED = r"pass(?:ed|es|ing)?|succeeded", r"fail(?:ed|ures?|ing|s)?|errors?"
_SKIPPED = r"skip(?:ped|s)?|ignored|pending|xfail(?:ed)?|todo"
_SHARE = re.compile(
    rf"(?i){_RATIO}{_UNIT}[ ,:-]+(?:all )?(?:{_PASSED}|(?-i:FAILURES DETECTED))\b"
    rf"|\b(?:{_PASSED})[:= ]+{_RATIO}"
)


def _count(words: str, line: str) -> int | None:
    """Returns the number in "Passed: 3" or "3 passed"."""
    after = re.search(rf"(?i)\b(?:{words}) ?[:=] *{_NUMBER}(?![\w/]|\.\d)", line)
    found = after or re.search(rf"(?i){_NUMBER}{_UNIT} (?:{words})\b", line)
    return int(found[1].replace(",", "")) if found else None


def has_tally_words(output: str) -> bool:
    """A quick test, which spares most commands from being parsed."""
    return bool(re.search(r"(?i)\d.{0,20}(pass|succeeded|failures)|pass.{0,9}\d", output[-_TAIL:]))


def _tallies(tail: str) -> Iterator[tuple[str, int, int]]:
    """Yields each tally's text, with its passes and its failures."""
    # "Passed: 217" and "Failed: 3" may each have a line.
    text = re.sub(rf"(?im)^(\W*(?:{_PASSED}) ?: *\d+) *\n(?=\W*(?:{_FAILED}) ?:)", r"\1 ", tail)
    for line in (line.strip() for line in text.split("\n") if len(line) < 200):
        passes, failures = _count(_PASSED, line), _count(_FAILED, line)
        if share := _SHARE.search(line):
            passes, total = (int(number.replace(",", "")) for number in share.groups() if number)
            missing = total - passes - (_count(_SKIPPED, tail) or 0)
            failures = max(missing, failures or 0) if passes <= total else None
        if passes is not None and failures is not None:
            yield line.strip("=-*# "), passes, failures


def tally_in(output: str, exit_code: int | None) -> Summary | None:
    """Returns the last tally, or the last with a failure. `exit_code` is the runner's, if known."""
    found = list(_tallies(output[-_TAIL:]))
    for line, passes, failures in ([one for one in found if one[2]] or found)[-1:]:
        # A runner that fails with a clean tally stopped for some other reason.
        is_incomplete = not failures and bool(exit_code or not passes)
        return Summary(line, None if is_incomplete else bool(failures), passes)
    return None
