"""Removes secrets and home folders from a developer's words, with detect-secrets' detectors."""

import re
from collections.abc import Iterator, Mapping
from functools import cache

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.plugins.base import BasePlugin, RegexBasedDetector
from detect_secrets.plugins.high_entropy_strings import (
    Base64HighEntropyString,
    HexHighEntropyString,
)
from detect_secrets.plugins.keyword import KeywordDetector

REMOVED = "[secret removed]"

_KEY_BLOCK = re.compile(
    r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]+-----|\Z)"
)
# The scanner expects quotes and code, and people paste secrets bare, or into a sentence.
_PASSWORD = r"(?:pass(?:word|wd|phrase)|pwd|(?<=_)pass)"
_KEYWORD = rf"(?:{_PASSWORD}|secret|token|key|credentials?)(?![a-z])\w*[\"'`]?"
_VALUE = r"[\"'`]?([^\s\"'`]{4,}?)[\"'`]?[.,;)]*(?=\s|$)"
_ASSIGNED = re.compile(rf"(?i){_PASSWORD}[\"']? *[:=] *{_VALUE}")
_SAID = re.compile(
    rf"(?i)(?:{_KEYWORD}(?: *[:=] *|(?: (?:for|of|to) \S+)? is:? +| +)|\b(?:bearer|basic) +"
    rf"|(?<!\S)(?:-u|--user) +\S+?:|\b(?:mysql|mariadb)\w* .*?-p){_VALUE}"
)
_CODE = re.compile(
    r"(?i)none|null|true|false|string|bytes|optional.*|[$<{\[].*|[\w.]+[(\[][\w, ]*[)\]]?"
    r"(?<!\(\d\w)|[a-z_]+(\.[a-z_]+)+|.*password.*"
)
_SETTING = re.compile(
    r"(?m)://[^\s/:@]*:([^\s/]+)@|"
    r"\b[A-Z_]*(?:SECRET|TOKEN|_KEY)(?![A-Z])[A-Z_]*=[\"']?([^\s\"'$<]{4,})"
    r"|(?i:\bpass(?:word|phrase)(?::| is:?) +[\"'`]([^\"'`\n]+))"
)
_TOKEN = re.compile(r"[A-Za-z0-9+/_-]{20,}={0,2}")
_PATH = re.compile(r"(?<![\w/+-])/?(?:[\w.-]+/){2,}[\w-]+\.[a-z]{1,4}\b")
_TOKEN_PART = r"[\w+/=.-]*"
_HOME = re.compile(
    r"(?<![\w.~-])(?<!GET )(?<!POST )"
    r"(?:(?:/mnt/[a-z]|/[a-z]|/var|/data|/export)?/(?:home|Users)/[^/\s\"'`:,;)]+|/root(?![\w.-])"
    r"|(?i:[a-z]:(?:\\{1,2}|/)users)(?:\\{1,2}|/)(?:[^\\/\n\"'`]{1,40}(?=[\\/])|[^\\/\s\"'`]+))"
    r"|\\home\\[^\\\s]+|(?<=/)-(?:home|Users)-[^-/\s]+"  # the last is Claude Code's name for one
)
_SHORTEST_MIXED = 8
_LEAST_ENTROPY = 3.5  # bits a character, for a token that also mixes letters and digits


@cache
def _vendors_patterns() -> list[re.Pattern[str]]:
    classes: Mapping[str, type[BasePlugin]] = get_mapping_from_secret_type_to_class()
    kinds = (one for one in classes.values() if issubclass(one, RegexBasedDetector))
    return [p for kind in kinds if "IP" not in kind.__name__ for p in kind().denylist]


def vendors_secrets(text: str) -> Iterator[str]:
    """Yields what has the form of a known service's key. Such a form is rarely chance."""
    yield from _KEY_BLOCK.findall(text)
    for line in text.split("\n"):
        for found in (one for pattern in _vendors_patterns() for one in pattern.finditer(line)):
            # Some patterns end before the token does.
            rest = re.match(_TOKEN_PART, line[found.end() :])
            is_url = found[0].startswith("://")
            yield found[1] if is_url else found[0].strip() + (rest[0] if rest else "").rstrip(".")


def _is_random(token: str) -> bool:
    if re.fullmatch(r"[0-9a-fA-F-]{32,}", token):
        return bool(HexHighEntropyString().calculate_shannon_entropy(token) > 3)
    # A name or a path is made of words, so its kinds of character seldom alternate.
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", token)
    is_mixed = len(runs) > 5 and len(token) < 3.5 * len(runs) and re.search(r"\d|[A-Z]{2}", token)
    entropy = Base64HighEntropyString().calculate_shannon_entropy(token)
    return bool(is_mixed and entropy > _LEAST_ENTROPY)


def _is_no_word(value: str) -> bool:
    is_mixed = re.search(r"[A-Za-z]", value) and re.search(r"[\d!@#%^&*]", value)
    return bool(is_mixed and len(value) >= _SHORTEST_MIXED and not _CODE.fullmatch(value))


def secrets_in(text: str) -> list[str]:
    """Returns the secrets, the longest first."""
    found = {*vendors_secrets(text), *filter(_is_random, _TOKEN.findall(_PATH.sub("", text)))}
    found.update(one for one in _ASSIGNED.findall(text) if not _CODE.fullmatch(one))
    found.update(filter(_is_no_word, _SAID.findall(text)))
    found.update(map("".join, _SETTING.findall(text)))
    for line in text.split("\n"):
        found.update(one for one in KeywordDetector().analyze_string(line) if len(one) > 3)
    return sorted(filter(None, found), key=lambda one: (-len(one), one))


def redacted(text: str) -> str:
    for secret in secrets_in(text):
        text = text.replace(secret, REMOVED)
    return _HOME.sub("~", text)
