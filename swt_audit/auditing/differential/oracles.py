"""Oracles: what, besides the gold patch, shows which of two results is the right one."""

import ast
import re
from dataclasses import dataclass
from typing import get_args

from swt_audit.auditing.differential.probe_runtime import Observation
from swt_audit.auditing.differential.probes import Probe, asserted_values, assertions_labelled
from swt_audit.auditing.findings import Oracle
from swt_audit.auditing.static.stated_outputs import is_wanted_output
from swt_audit.source.python_source import called_name, names_in

ORACLES: frozenset[Oracle | None] = frozenset(get_args(Oracle))
ANY_DIFFERENCE = ORACLES | {None}

_PRIVATE = re.compile(r"\._[A-Za-z]")
_CATCHES = re.compile(r"(?i)raises|warn|logs")
_WARNS = re.compile(r"\bwarn\(")
_PRINTS = re.compile(r"\b(print|write\w*)\(")
_INEXACT = re.compile(r"assert_?(In|NotIn|IsNot|IsNotNone|Regex|(Not|Less|Greater)\w*)")


@dataclass(frozen=True)
class Results:
    """What a probe observed at one label."""

    gold: Observation
    other: Observation
    before: Observation | None  # with no fix
    is_tolerated: bool = False  # the patch changes the test's own values too, and passes it
    is_reported: bool = False  # the patch crashes with an exception that the prompt names

    @property
    def differ_only_in_type(self) -> bool:
        return self.gold.is_like(self.other)


def _hidden_variables(probe: Probe) -> set[str]:
    """Returns the test's variables that hold a private attribute, or a message that it caught."""
    hidden: set[str] = set()
    nodes = (node for node in ast.walk(probe.function) if isinstance(node, ast.stmt))
    for node in sorted(nodes, key=lambda node: node.lineno):
        if isinstance(node, ast.Try):
            hidden.update(handler.name for handler in node.handlers if handler.name)
        elif isinstance(node, ast.With):
            catching = (one for one in node.items if _CATCHES.search(called_name(one.context_expr)))
            hidden.update(name for one in catching for name in names_in(one, ast.Store))
        elif isinstance(node, ast.Assign):
            is_private = isinstance(node.value, ast.Attribute) and node.value.attr.startswith("_")
            if is_private or names_in(node.value) & hidden:
                hidden |= names_in(node, ast.Store)
    return hidden


def is_behaviour(probe: Probe, label: str) -> bool:
    """Whether a user could rely on the value: it is neither private nor a message's wording."""
    words = set(re.findall(r"(?<![\w.])\w+", label))
    return not (_PRIVATE.search(label) or words & _hidden_variables(probe))


def is_left_open(probe: Probe, label: str) -> bool:
    """Whether the test asserts less than equality there, and so allows several values."""
    for node in assertions_labelled(probe.function, label):
        if isinstance(node, ast.Assert) and isinstance(node.test, ast.Compare):
            return not all(isinstance(op, ast.Eq | ast.Is) for op in node.test.ops)
        if isinstance(node, ast.Expr) and asserted_values(node):
            return bool(_INEXACT.fullmatch(called_name(node.value)))
    return False


def _adds_an_unknown_keyword(probe: Probe, results: Results) -> bool:
    """Whether the input uses a parameter that only gold has. Another fix may name it otherwise."""
    match probe.varied:
        case ast.Call(keywords=old), ast.Call(keywords=new):
            refused = Observation("crash", "TypeError")
            return len(new) > len(old) and results.before == results.other == refused
    return False


def _is_blank_for_empty(probe: Probe) -> bool:
    """Whether white space stands for a tested empty string. A fix may take either for no text."""
    match probe.varied:
        case ast.Constant(value=""), ast.Constant(value=str(text)):
            return text.isspace()
    return False


def _crashes(results: Results, patch_text: str) -> bool:
    """Whether the patch fails where gold returns, other than by a `raise` that it added."""
    kind = re.escape(results.other.text)
    is_deliberate = re.search(rf"\braise\s+[\w.]*\b{kind}\b", patch_text)
    return results.other.kind == "crash" and not (results.gold.is_error or is_deliberate)


def _of_prompt(probe: Probe, label: str, results: Results, patch_text: str) -> Oracle | None:
    # The prompt's code is there to show the bug, so what it gave before the fix is no standard.
    wanted = {one.shown for one in probe.examples if one.source == label and is_wanted_output(one)}
    if wanted & {str(results.gold), str(results.other)}:
        return "prompt" if str(results.gold) in wanted else None
    if results.before == results.other:
        return "unfixed"
    return "crash" if _crashes(results, patch_text) else None


def _of_side_effect(probe: Probe, results: Results, patch_text: str, removed: str) -> Oracle | None:
    """A right fix may add warnings and output, or avoid a library's. It keeps the project's own."""
    if probe.origin == "prompt":
        is_unfixed = results.before == results.other and results.gold == Observation("warnings", "")
        return "unfixed" if is_unfixed and probe.is_prompt_as_given else None
    call = _WARNS if results.gold.kind == "warnings" else _PRINTS
    is_lost = results.gold.text and call.search(removed) and not call.search(patch_text)
    return "regression" if is_lost and results.before == results.gold else None


def oracle_for(
    probe: Probe, label: str, results: Results, patch_text: str, removed: str = ""
) -> Oracle | None:
    """Returns the strongest oracle that sides with gold, given the patch's new and removed code."""
    if not is_behaviour(probe, label) or _adds_an_unknown_keyword(probe, results):
        return None
    if results.gold.is_side_effect:
        return _of_side_effect(probe, results, patch_text, removed)
    if probe.is_prompt_as_given:
        return _of_prompt(probe, label, results, patch_text)
    gold, other = results.gold, results.other
    has_failed = other.kind != "value"
    if not has_failed and (results.is_tolerated or is_left_open(probe, label)):
        return None
    if _is_blank_for_empty(probe) and any(map(other.is_like, probe.fixed_results)):
        return None
    is_as_before = gold.is_like(results.before) and probe.origin != "prompt"
    if results.differ_only_in_type:
        return "regression" if is_as_before and results.before == gold else None
    if is_as_before:
        return "regression"
    # Gold may do more than the prompt asks, so not every input that it changes shows the bug.
    shows_the_bug = has_failed or any(map(gold.is_like, probe.fixed_results))
    if other.is_like(results.before):
        is_sibling = (probe.fixed_results and shows_the_bug) or results.is_reported
        return "unfixed" if is_sibling else None
    return "crash" if _crashes(results, patch_text) else None
