"""The signs of a change's kind, in its description and in its diff."""

import re
from collections.abc import Iterator, Sequence

from more_itertools import map_reduce

from swt_audit.source.patches.line_changes import LineChanges
from swt_audit.workflows.profile.files import role_of

_IN_TITLE = {
    "mends": r"\b(fix\w*|correct\w*|bugs?|repair\w*|restore|work ?around|regression|resolve)\b",
    "guards": r"^\W*(\w+ )?(avoid|prevent|ensure|handle|don't|do not|stop|guard|preserve|respect|"
    r"keep|skip|ignore|escape|reject|validate|check|never|always|only|make sure|honou?r)\b",
    "symptom": r"\b(crash\w*|fail\w*|wrong\w*|incorrect\w*|broken|breaks?|missing|invalid|leak\w*|"
    r"properly|\w*errors?|exceptions?|race|hang\w*|overflow|panic\w*|unexpected\w*|doesn't|"
    r"does not|not work\w*|cannot|can't|issues?|instead of|inconsistent|raises?|ignore[sd])\b",
    "condition": r"\b(when|if|after|empty|none|null|undefined|before|with no)\b",
    "adds": r"^\W*(\w+: )?(add\w*|implement\w*|introduc\w*|new|create|provide|expose|build)\b",
    "enables": r"\b(support\w*|allow\w*|enable\w*|options?|ability|feature|custom\w*|"
    r"configurable|optional|api)\b",
    "reshapes": r"\b(refactor\w*|renam\w*|move[sd]?|moving|extract\w*|simplif\w*|clean\w*|unused|"
    r"reorgani[sz]\w*|split|dead code|deprecat\w*|consolidat\w*|dedup\w*|lint\w*|format\w*|"
    r"redundant|unnecessary|reuse|internal\w*|typ(ing|e hints?|e annotations?))\b",
    "asks to refactor": r"^\W*(\w+ )?(refactor|restructure|reorgani[sz]e|clean ?up)\b",
    "speeds": r"\b(perf\w*|faster|speed\w*|optimi[sz]\w*|cach\w+|lazy|lazily)\b",
    "of docs": r"\b(docs?|docstrings?|document\w*|readme|typos?|comments?|examples?|links?|"
    r"spelling|wording|clarif\w*|guide)\b",
}
_IN_BODY = {
    "report": r"traceback \(most|steps to reproduce|to reproduce|"
    r"expected (behaviou?r|result|output)|describe the bug|bug (report|summary)|\bregression\b",
    "wish": r"feature request|would be (nice|useful|great|helpful)|\bpropos(al|ed?)\b|"
    r"\b(add|adds|adding|implement) (an? |the )?(new |support|option)",
    "fault": r"\b(bug|crash\w*|fail(s|ed|ing)?|wrong\w*|incorrect\w*|caus(ed|es|ing)|"
    r"fix(es|ed)?)\b",
}
_IN_RELEASE_NOTE = {
    "noted feature": r"minor|feature|enhancement|\badd",
    "noted fix": r"patch\b|fix",
}
_TITLE_CUES, _BODY_CUES, _NOTE_CUES = (
    {name: re.compile(pattern, re.IGNORECASE) for name, pattern in cues.items()}
    for cues in (_IN_TITLE, _IN_BODY, _IN_RELEASE_NOTE)
)
_DEFINES = re.compile(
    r"\s*(?:(?:export|default|pub|async|public|static) )*"
    r"(?:def|class|func(?: \([^)]*\))?|function|fn|struct|enum|interface|type|trait) ([A-Za-z]\w*)"
)
_PROSE = re.compile(
    r"\s*(#|//|/\*|\*|\"\"\"|>>>|\.\.\.? |:\w+.*:|-{3,}$|\w+ : |$)"
    r"|\s*(\S+ ){0,2}(?!.*[=;{}]|.*[(:,]$)"
    r"(?!(if|for|return|import|from|raise|assert|and|or|not|elif|while|with) )([A-Za-z`'.,-]+ ){3}"
)
_BRANCHES = re.compile(r"\s*(\} *)?(if|elif|else if|except|catch|try)\b")
_LONGEST_TITLE = 200
_FEW, _MANY = 12, 80  # lines


def _defined(lines: Sequence[str]) -> set[str]:
    return {found[1] for found in map(_DEFINES.match, lines) if found}


def _words(lines: Sequence[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(lines)))


def _of_source(files: Sequence[LineChanges]) -> dict[str, bool]:
    added = [line for file in files for line in file.added if line.strip()]
    removed = [line for file in files for line in file.removed if line.strip()]
    size, new = len(added) + len(removed), _defined(added) - _defined(removed)
    moved = set(map(str.strip, added)) & set(map(str.strip, removed))
    branches = (sum(bool(_BRANCHES.match(line)) for line in side) for side in (added, removed))
    return {
        "prose": sum(bool(_PROSE.match(line)) for line in (*added, *removed)) > 0.8 * size,
        "new words": len(_words(added) - _words(removed)) > 2 * _FEW,
        "few new words": len(_words(added) - _words(removed)) < 3,
        "small": size <= _FEW,
        "large": size >= _MANY,
        "grows": len(added) >= max(_FEW, 3 * len(removed)),
        "moves": len(moved) > 0.3 * len(added),
        "defines": bool(new),
        "undefines": bool(_defined(removed) - _defined(added)),
        "branches": next(branches) > next(branches),
        "new file": any(file.is_new for file in files),
    }


def cues_of(text: str, files: Sequence[LineChanges]) -> Iterator[str]:
    """Yields the name of each sign that is present. `text` has no commit prefix."""
    title, _, body = text.strip().partition("\n")
    yield from (name for name, cue in _TITLE_CUES.items() if cue.search(title[:_LONGEST_TITLE]))
    yield from (name for name, cue in _BODY_CUES.items() if cue.search(body))
    by_role = map_reduce(files, lambda file: role_of(file.path))
    yield from (f"with {role}" for role in ("tests", "docs") if role in by_role)
    tests = by_role.get("tests", [])
    if sum(len(file.added) - 2 * len(file.removed) for file in tests) > 3:
        yield "new tests"
    notes = (file for file in by_role.get("generated", []) if file.size < _FEW)
    noted = " ".join(line for file in notes for line in (file.path, *file.added))
    yield from (name for name, cue in _NOTE_CUES.items() if cue.search(noted))
    if source := by_role.get("source"):
        yield from (name for name, is_present in _of_source(source).items() if is_present)
