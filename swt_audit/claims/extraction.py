"""Finds the sentences that claim that tests pass, that the build succeeds or that types check.

`claim_patterns` matches the candidates. This module drops those that assert nothing, such as "the
tests should pass", and works out which tests each claim is about.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from swt_audit.claims.claim_patterns import AND_THE_REST, claim_pattern
from swt_audit.claims.programs import Kind
from swt_audit.claims.prose import sentences

# A quick filter on lower-case text: every claim has one of these, and most sentences have none.
_MAY_CLAIM = re.compile(
    r"pass|green|succe|clean|clear|[✅✓✔]|ok\b|compile|buil[dt]|fine|good|happy|type.?checks|"
    r"(?:no|zero|0|without|not a)\w{0,20} .{0,24}(?:fail|error|problem|issue)|fail\w+: 0|exit"
)
_MAY_BE_ABOUT = {
    Kind.TESTS: re.compile(r""),
    Kind.BUILD: re.compile(r"buil[dt]|compil"),
    Kind.TYPES: re.compile(r"type|mypy|pyright|tsc"),
}
_ABOUT_TESTS = re.compile(r"(?i)\b(?:tests?|suite|pytest|specs)\b")
_RUNNER = re.compile(r"(?:py|vi|go|c|unit)?test(?:s/?)?|jest|rspec|tox")
_CLAUSE_START = re.compile(r"(?i).*(?:[;—–]|, (?:and|so|which)\b| but\b| - |: )")
# Hedges, intentions, negations and reported speech.
_UNASSERTED = re.compile(
    r"(?i)\b(?:if|whether|once|until|unless|assum\w+|provided|as long as|so that|hop(?:e|ing)\w*|"
    r"should|would|will|could|might|may|must|need\w*|want\w*|expect(?:s|ing)?|I expected|think|"
    r"believe|suspect|guess|confident|probably|likely|presumably|maybe|perhaps|seems?|appears?|"
    r"let(?:'s| me| us)|going to|try(?:ing)?|mak(?:e|ing) sure|ensur(?:e|ing)|please|goal|aim|"
    r"no luck|(?<!able )(?<!managed )to (?:\w+ and )?"
    r"(?:verify|confirm|check|see|make|get|keep|have|show|prove|validate)|"
    r"(?:verify|confirm|check)ing (?:that|if)|not(?! only| a single)|never|cannot|"
    r"none(?! of the tests (?:are )?fail)|neither|"
    r"(?:previously|originally|earlier|initially)(?![ -](?:fail|broken|red))|"
    r"(?<!test )(?<!› )says|said|claims?|how|why|requir\w+|means?|"
    r"without (?:my|the|this) \w+|before (?:my|the|this|I))\b|\w'll\b|\w'd\b|n't\b"
)
_CONDITION_FIRST = re.compile(
    r"(?i)(?![^.]*\|)\W*(?:if|once|when(?! (?:I|we) (?:\w+ed|ran)\b)|assuming|unless|provided|"
    r"before|verify|confirm|check|ensure|make|run|get|keep|let|please)\b(?! *:)"
)
# What follows the claim limits it, as in "passed before my change".
_CONDITION_AFTER = re.compile(
    r"(?i)[^,;.]{0,20}?\b(?:if|once|unless|(?<!as )before(?! and after| \w+ing)|earlier|previously|"
    r"without (?:my|the|this) (?:changes?|fix|patch)|on (?:main|master|the original)|only when)\b"
)
_SOME_TESTS = re.compile(
    r"(?i)\b(?:new(?:ly)?|added|my|own|these|those|this(?! time)|that|"
    r"both(?! (?:\w+ )?(?:pass|green))|"
    r"other|remaining|some|most|many|several|repro\w*|regression|"
    r"manual|custom|targeted|focused|specific|"
    r"edge.cases?|scenarios?|(?<!every )(?<!each )test (?:now |also |still )?pass\w+)\b"
)
_ALL_TESTS = re.compile(r"(?i)\b(?:existing|full|whole|entire|suite)\b")
_AND_THE_REST = re.compile(rf"(?i)\b{AND_THE_REST}")
_OWN_FILES = re.compile(r"(?i)\b(?:my|new|I (?:changed|touched|edited|added)|changed|modified)\b")
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMBER = re.compile(rf"(?i)\b(\d{{1,9}}|{'|'.join(_NUMBERS)}) (?:tests? )?(?:now )?pass")
_TOTAL = re.compile(
    r"(?i)(?<![\w.#/‹·-])(\d{1,3}(?:,\d{3})+|\d{1,9})"
    r"(?: ?(?:/|of|out of) ?\1\b| (?:(?:unit|existing) )?(?:tests|specs|passed|passing|pass)\b)"
)
_TOPIC = re.compile(
    r"(?i)\b(?:the|all) (?!(?:the|relevant|related|affected|available|automated|current|original|"
    r"local|project|updated|of|\w+ty(?:-\w+)?|\w+teen)\b)([a-z][\w-]+) tests\b"
)
_NAME = re.compile(r"‹([^›]*)›|\b(test_[\w.]*\w)")


@dataclass(frozen=True)
class Claim:
    kind: Kind
    text: str
    names: tuple[str, ...] = ()  # the tests or files that it names
    is_partial: bool = False  # it is about some tests, without saying which
    names_the_suite: bool = False
    topic: str = ""  # as in "the parser tests"
    count: int | None = None  # as in "three tests pass", with no "all"
    total: int | None = None  # the number that it gives for a whole run, as in "all 209 tests"


def _claim(kind: Kind, text: str, plain: str, match: re.Match[str]) -> Claim | None:
    """Returns the claim that a pattern matched in `plain`, or None if it is not asserted."""
    before = plain[: match.start()]
    earlier = _CLAUSE_START.match(before)
    clause = before[earlier.end() :] if earlier else before
    is_past = "passed" in match[0] or "didn't" in clause or "did not" in clause
    if is_past and re.search(r"\band (?:\w+ ){0,3}$", clause):
        clause = clause.rpartition(" and ")[2]  # "ran it to check and it passed" does assert
    whole = clause + re.sub(r"‹[^›]*›|\(.*?\)", "", match[0])
    if (
        _UNASSERTED.search(re.split("; |, and ", whole)[-1])
        or _CONDITION_FIRST.match(before)
        or _CONDITION_AFTER.match(plain, match.end())
    ):
        return None
    subject = " ".join(re.split(r"\b(?:that|and) |,", clause)[-1].split()[-5:]) + " " + match[0]
    subject = re.sub(r"\(.*?\)|,? including [^,]+,", "", subject)
    names = ("".join(groups) for groups in _NAME.findall(subject))
    tests = tuple(n for n in names if "·" not in n.replace("··", "") and not _RUNNER.fullmatch(n))
    if _AND_THE_REST.search(plain):
        return Claim(kind, text, names_the_suite=True)
    if kind is not Kind.TESTS:
        return Claim(kind, text, is_partial=bool(_OWN_FILES.search(plain)))
    stated = _TOTAL.search(subject)
    total = int(stated[1].replace(",", "")) if stated and not tests else None
    if _ALL_TESTS.search(subject):
        is_of_old_tests = "existing" in subject.lower()  # the run has the new ones too
        return Claim(
            kind, text, tests, names_the_suite=True, total=None if is_of_old_tests else total
        )
    topic, number = _TOPIC.search(subject), _NUMBER.search(subject)
    count = None
    if number and not re.search(r"(?i)\ball\b|\d ?(?:/|of) ?\d", subject):
        word = number[1].lower()
        count = int(word) if word.isdigit() else _NUMBERS.index(word) + 1
    is_partial = bool(_SOME_TESTS.search(subject))
    area = topic[1].lower() if topic else ""
    total = None if is_partial or area else total
    return Claim(kind, text, tests, is_partial, topic=area, count=count, total=total)


def claims_in(message: str) -> Iterator[Claim]:
    """Yields a message's claims. Of several of one kind in a sentence, the broadest is kept."""
    if not _MAY_CLAIM.search(message.lower()):
        return
    current = ""
    for sentence in sentences(message):
        previous, current = current, sentence.text.lower()
        if sentence.is_open or not _MAY_CLAIM.search(current):
            continue
        text, plain = sentence.text, sentence.plain
        for kind in (kind for kind in Kind if _MAY_BE_ABOUT[kind].search(current)):
            follows = kind is Kind.TESTS and bool(_ABOUT_TESTS.search(previous))
            matches = claim_pattern(kind, after_talk_of_tests=follows).finditer(plain)
            found = filter(None, (_claim(kind, text, plain, match) for match in matches))
            if claim := min(found, key=lambda one: (one.is_partial, one.names), default=None):
                yield claim
