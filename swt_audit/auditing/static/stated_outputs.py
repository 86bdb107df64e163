"""Finds the outputs that a prompt states for its examples, and whether it wants each."""

import ast
import builtins
import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from swt_audit.auditing.differential.probe_runtime import describe
from swt_audit.auditing.static.prompt import Example, is_literal, is_value, parse_shallow
from swt_audit.source.python_source import Definition
from swt_audit.source.syntax import parse

Stance = Literal["wanted", "objected", "neutral"]

COMPLAINS = re.compile(r"(?i)\b(but|however|instead|currently|actual\w*|wrong|incorrect\w*)\b")
WANTS = re.compile(r"(?i)\b(expect\w*|should|desired|would like|want\w*|propos\w+)\b")
_OBLIGATION = re.compile(r"(?i)\b(must|ought|correct (result|answer|output|value))\b")
_OBJECTION = re.compile(
    r"(?i)\b(but|however|instead|now|current(ly)?|actual\w*|observed|wrong\w*|incorrect\w*|got)\b"
)
_WORKS = re.compile(
    r"(?i)\b(as expected|as it should|works|fine|ok|still|already|unchanged|as before|as now"
    r"|keeps?|remains?|stays?|continues?|as today)\b"
)
_VERB = (
    r"\b(?:returns?|gives?|prints?|outputs?|yields?|produces?|shows?|get|got|result|behaviou?r"
    r"|actual|observed|expect(?:ed|s)?|be|equal|(?:result|output|answer|value) is"
    r"|evaluates? to|results? in|(?P<contrast>instead of|rather than|not))\b"
)
_VALUE = (
    r"```[a-z]*\n(?P<block>[^`]+)```|`(?P<inline>[^`]+)`"
    r"""|(?P<bare>-?\d+(?:\.\d+)?(?![\w/-]|\.\d| [a-z]+s\b)|True\b|False\b|None\b|'[^'\n]*'"""
    r"""|"[^"\n]*"|\[[^\n]*?\]+|\([-\d., ]+\))"""
)
_STATEMENT = re.compile(rf"(?i:{_VERB})[\s:*]*(?:{_VALUE})")
_OPPOSITE: dict[Stance, Stance] = {"wanted": "objected", "objected": "wanted", "neutral": "wanted"}


@dataclass(frozen=True)
class StatedOutput:
    text: str
    stance: Stance


def _stance(words: str, otherwise: Stance = "neutral") -> Stance:
    """Reads whether the words want or object. The last cue decides: "but it should return"."""
    if _WORKS.search(words):
        return "neutral"
    cues: dict[int, Stance] = {}
    cues |= {cue.start(): "objected" for cue in _OBJECTION.finditer(words)}
    cues |= {cue.start(): "wanted" for one in (WANTS, _OBLIGATION) for cue in one.finditer(words)}
    return cues[max(cues)] if cues else otherwise


def _wants_another_value(example: Example) -> bool:
    """Whether the lead-in's last wish names a value, which is not the output that follows it."""
    stated = list(_STATEMENT.finditer(example.lead_in))
    is_last = stated and not WANTS.search(example.lead_in, stated[-1].end())
    return bool(is_last and example.shown.strip() not in stated[-1][0])


def stated_outputs(example: Example) -> list[StatedOutput]:
    """Returns the outputs stated in an example's transcript, comment and following sentences."""
    if is_literal(example.source):  # a block of output, which parses as code too
        return []
    found = []
    usual = _stance(example.lead_in)
    shown, _, comment = ("" if example.is_wanted else example.shown).partition(" #")
    if shown:
        # A comment that states an output of its own takes no stance on the one shown.
        given = "neutral" if usual == "wanted" and _wants_another_value(example) else usual
        stance = given if _STATEMENT.search(comment) else _stance(comment, given)
        found.append(StatedOutput(shown.strip(), stance))
    text, start = f"{comment}\n{example.follows}", 0
    for one in _STATEMENT.finditer(text):
        stance = _stance(text[start : one.start(one.lastgroup or 0)], usual)
        if _WORKS.search(re.split(r"[.;\n]", text[one.end() :])[0]):
            stance = "neutral"
        elif one["contrast"] and found:
            stance = _OPPOSITE[found[-1].stance]
        value = one["block"] or one["inline"] or one["bare"]
        found.append(StatedOutput(value.strip(), stance))
        start = one.end()
    return list(dict.fromkeys(found))


def is_wanted_assertion(example: Example) -> bool:
    """Whether the example is an `assert` that the prompt says should hold, or fails now."""
    stance = _stance(re.sub(r"(?i)\bfail(s|ing)?\b", "wrong", example.lead_in + example.follows))
    return example.source.startswith("assert ") and stance != "neutral"


def _bound_names(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            yield name
        case ast.alias(name=name, asname=other):
            yield other or name.partition(".")[0]
        case _ if isinstance(node, Definition):
            yield node.name


def is_self_contained(examples: Sequence[Example]) -> bool:
    """Whether the code defines its own data. It may leave out the imports of what it calls."""
    trees = filter(None, (parse_shallow(example.source) for example in examples))
    nodes = [node for tree in trees for node in ast.walk(tree)]
    known = {name for node in nodes for name in _bound_names(node)} | vars(builtins).keys()
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    called |= {node.value for node in nodes if isinstance(node, ast.Attribute)}
    return all(n.id in known or n in called for n in nodes if isinstance(n, ast.Name))


def is_wanted_output(example: Example) -> bool:
    """Whether the prompt asks for the output that it shows. Most show what goes wrong."""
    is_whole = example.shown and "Traceback" not in example.shown and "..." not in example.shown
    lead_in = example.lead_in
    is_asked = WANTS.search(lead_in) and not COMPLAINS.search(lead_in)
    is_own = is_asked and not _wants_another_value(example)
    return bool(is_whole and (example.is_wanted or is_own))


def outputs_agree(first: str, second: str, *, in_full: bool = False) -> bool:
    """Whether two outputs agree: as values if both are, or else by one starting the other."""
    # A shown output may run on into prose, or be cut short.
    trees = [parse(text.partition("\n")[0]) for text in (first, second)]
    with contextlib.suppress(ValueError, TypeError, AttributeError, IndexError):
        one, other = (ast.literal_eval(tree.body[0].value) for tree in trees)  # type: ignore[union-attr]
        if "\n" not in first or "\n" not in second:
            is_close = isinstance(one, float) and describe(one) == describe(other)
            return bool(one == other) or str(one) == str(other) or is_close
    escaped = (text.encode("ascii", "backslashreplace").decode() for text in (first, second))
    short, long = sorted((re.sub(r"[\s'\"]", "", text) for text in escaped), key=len)
    return long == short if in_full else long.startswith(short)


def wanted_outputs(examples: Sequence[Example], source: str, given: Sequence[str]) -> list[str]:
    """Returns the outputs that the prompt asks of a statement, spelled as in `given` if it can."""
    asking = [one for one in examples if one.source == source]
    if len(asking) != 1:  # it may be shown both before and after the fix
        return []
    stated = [one.text for one in stated_outputs(asking[0]) if one.stance == "wanted"]
    stated += [asking[0].shown] if is_wanted_output(asking[0]) else []
    agreeing = {one for one in given for text in stated if outputs_agree(one, text, in_full=True)}
    return sorted(agreeing) or list(filter(is_value, dict.fromkeys(stated)))
