"""Finds rejected fixes that fail only on something that the prompt leaves open.

The task's new tests are relaxed, so that they no longer ask for that. A fix is doubted if it then
passes them, does what the prompt's code shows, and breaks nothing.
"""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.added_tests import is_test
from swt_audit.auditing.differential.evidence import Evidence
from swt_audit.auditing.differential.found_tests import find_tests, reproducing
from swt_audit.auditing.differential.oracles import ORACLES
from swt_audit.auditing.drafts import DraftFinding, said_in_prompt
from swt_audit.auditing.experiments import Experiment, run_tests
from swt_audit.auditing.findings import Oracle
from swt_audit.auditing.static.prompt import normalized, stems
from swt_audit.auditing.static.unstated_names import (
    names_hint,
    required_names,
    required_wordings,
    wording_hint,
)
from swt_audit.core.text import some
from swt_audit.engine.gold import GoldRuns
from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import EditedFile, EditedTree
from swt_audit.source.python_source import (
    Function,
    Located,
    called_name,
    last_name,
    names_in,
    text_of,
)

RULE = "rejected-fix"
_LACKS_NAME = re.compile(r"(Import|Attribute|Type|Name|ModuleNotFound)Error")
# Each operator's symbol, and the name of the method or class that implements it.
_OPERATORS: dict[type, tuple[str, str]] = {
    ast.Add: ("+", "add"),
    ast.Sub: ("-", "sub"),
    ast.Mult: ("*", "mul"),
    ast.Div: ("/", "truediv"),
    ast.Mod: ("%", "mod"),
    ast.Pow: ("**", "pow"),
    ast.MatMult: ("@", "matmul"),
}

# A fix leaves unfixed whatever was dropped from the tests, so only harm speaks against it.
_OF_HARM = ORACLES - {"unfixed", "crash"}

_Edit = tuple[EditedFile, Located, str]  # a node of a test file, and the code to replace it


@dataclass(frozen=True)
class _Relaxation:
    left_open: str  # what the tests no longer ask for
    edits: Sequence[_Edit]
    oracles: frozenset[Oracle | None]  # those that can still show a fix to be wrong
    hint: str = ""  # a sentence for the prompt, after which it is no longer open

    def tests(self, context: CheckContext) -> Changes:
        changes: Changes = {}
        for file, source in context.tests.sources:
            own = [(source.span(node), code) for one, node, code in self.edits if one is file]
            if own:
                changes = {**changes, **context.tests.rewritten(file.path, source.replaced(own))}
        return changes


def _raised(patch: EditedTree) -> list[str]:
    """Returns the classes of the exceptions that a patch's new lines raise."""
    raises = (node.exc for _, node, _ in patch.new_nodes() if isinstance(node, ast.Raise))
    names = dict.fromkeys(called_name(one) or last_name(one) for one in raises if one)
    return [name for name in names if name[:1].isupper()]


def _any_error(context: CheckContext, patch: EditedTree) -> Iterator[_Relaxation]:
    """Lets the tests take the fix's own exception and wording in place of gold's."""
    own, wordings = _raised(patch), required_wordings(context)
    # An exception that the code raised before is one that callers may catch.
    known = {*context.prompt.names, *own, *re.findall(r"\w+", context.fix.old_text)}
    of_gold = set(_raised(context.fix)) - known if own else set()
    kinds: list[_Edit] = []
    texts: list[_Edit] = []
    for file, node, above in context.tests.new_nodes():
        if not isinstance(node, ast.expr):
            continue
        if last_name(node) in of_gold and "raises" in called_name(above[-1]).lower():
            kinds.append((file, node, own[0] if hasattr(builtins, own[0]) else "Exception"))
        elif any(one.phrase in normalized(text_of(node) or "") for one in wordings):
            texts.append((file, node, "''"))
    if kinds or texts:
        part = "type" if kinds else "wording"
        left_open = f"the {part} of an error, which the prompt leaves open"
        hints = [f"Raise `{name}`." for name in sorted({last_name(node) for _, node, _ in kinds})]
        hints += [wording_hint([one.text for one in wordings])] if texts else []
        yield _Relaxation(left_open, kinds + texts, ORACLES, "\n".join(hints))


def _unmentioned(context: CheckContext, patch: EditedTree) -> set[str]:
    """Returns the functions and classes that gold changes, and neither prompt nor fix is about."""
    of_fix = {(path, part) for path, dotted in patch.owners for part in dotted.split(".")}

    def is_open(path: str, name: str) -> bool:
        return (path, name) not in of_fix and not stems(name) <= context.prompt.stems

    owners = [(path, dotted.split(".")) for path, dotted in context.fix.owners]
    # A test cannot reach a method without naming its class.
    needed = {part for path, parts in owners if not is_open(path, parts[-1]) for part in parts}
    return {part for path, parts in owners for part in parts if is_open(path, part)} - needed


def _used(code: ast.AST, names: Iterable[str], prompt: str) -> set[str]:
    """Returns those of the names that some code uses, by name or through an operator."""
    spelled = set(map(last_name, ast.walk(code)))
    found = (_OPERATORS.get(type(node)) for node in ast.walk(code))
    operators = {name for symbol, name in filter(None, found) if symbol not in prompt}
    return {name for name in names if name in spelled or name.strip("_").lower() in operators}


def _reported_calls(context: CheckContext) -> set[str]:
    return set(re.findall(r"(\w+)\(", context.prompt.text)) - set(dir(builtins))


def _only_what_is_asked(context: CheckContext, patch: EditedTree) -> Iterator[_Relaxation]:
    """Drops the new statements that call gold's code directly, where the prompt never does."""
    unmentioned, reported = _unmentioned(context, patch), _reported_calls(context)
    prompt, used = context.prompt.text, set[str]()
    edits: list[_Edit] = []
    undefined: dict[ast.AST, set[str]] = {}  # by test: the variables of dropped statements
    for file, node, above in context.tests.new_nodes():
        functions = [one for one in above if isinstance(one, Function)]
        is_in_test = functions == [above[-1]] and is_test(above[-1])
        if not (isinstance(node, ast.stmt) and is_in_test and node.lineno in file.added):
            continue
        names = unmentioned - names_in(above[-1], ast.Store)
        gone = undefined.setdefault(above[-1], set())
        if (own := _used(node, names, prompt)) or names_in(node) & gone:
            used |= own
            gone |= names_in(node, ast.Store)
            asked = (call for call in ast.walk(node) if called_name(call) in reported)
            if any(_used(call, names, prompt) or names_in(call) & gone for call in asked):
                return  # it only makes the input for a call that the prompt is about
            edits.append((file, node, "pass"))
    if edits:
        left_open = f"direct tests of {some(sorted(used))}, which the prompt never mentions"
        yield _Relaxation(left_open, edits, _OF_HARM)


def _only_reported_calls(
    context: CheckContext, gold: GoldRuns, patch: EditedTree
) -> Iterator[_Relaxation]:
    """Empties the fail-to-pass tests that make none of the prompt's calls, if others make some.

    This is only for a fix in other functions than gold's. One in the same place is incomplete.
    """
    reported, tests = _reported_calls(context), find_tests(context, reproducing(gold))
    others = [t for t in tests if reported.isdisjoint(map(called_name, ast.walk(t.function)))]
    edited = [(context.tests.files.get(test.path), test.function) for test in others]
    edits = [(file, node, "pass") for file, function in edited if file for node in function.body]
    if edits and len(others) < len(tests) and set(patch.owners).isdisjoint(context.fix.owners):
        names = some([test.function.name for test in others])
        yield _Relaxation(f"{names}, where none of the prompt's calls is made", edits, _OF_HARM)


def fails_on_golds_choices(context: CheckContext, gold: GoldRuns, fix: Changes) -> bool:
    """Whether each test that the fix fails does so for a name or words that gold alone chose."""
    names, wordings = required_names(context), required_wordings(context)
    if not (names or wordings):
        return False
    outcome = run_tests(gold, fix)
    view = gold.view(outcome)

    def is_on_choice(test: str) -> bool:
        now, before = (one.deciding(test) for one in (view, gold.before()))
        message = now.message if now else ""
        if _LACKS_NAME.search(message) and any(name in message for name in names):
            return True
        is_new_message = before is None or before.message != message
        return is_new_message and any(wording.phrase in normalized(message) for wording in wordings)

    lost = gold.tests_failed_by(outcome)
    return bool(lost) and all(map(is_on_choice, lost))


def _proof(evidence: Evidence, fix: Changes, tests: Changes) -> list[Experiment]:
    """Returns runs which show that the fix passes the relaxed tests, and mends something."""
    gold = evidence.gold
    outcome = run_tests(gold, fix, tests=tests)
    if not outcome.finished or gold.tests_failed_by(outcome):
        return []
    unfixed = gold.view(run_tests(gold, {}, tests=tests))
    reports = (unfixed.deciding(test) for test in gold.tests_failed_by(unfixed.outcome))
    for test in [report.id for report in reports if report and report in unfixed.outcome.tests][:1]:
        return [
            Experiment("empty", {}, "fails", test, tests),
            Experiment("right", fix, "passes", test, tests),
        ]
    return evidence.proof_by_prompt("right", fix) or []


def false_rejection(evidence: Evidence, model: str, fix: Changes) -> DraftFinding | None:
    """Returns the finding for a rejected fix that may be right."""
    context = evidence.context
    patch, rejected = EditedTree(context.prepared.tree, fix), Experiment("right", fix, "rejected")
    relaxations = chain(
        _any_error(context, patch),
        _only_what_is_asked(context, patch),
        _only_reported_calls(context, evidence.gold, patch),
    )
    for relaxation in relaxations:
        if proof := _proof(evidence, fix, relaxation.tests(context)):
            if evidence.shows_wrong(fix, relaxation.oracles):
                return None
            summary = f"the fix of {model} fails only on {relaxation.left_open}"
            repair = said_in_prompt(relaxation.hint)
            return DraftFinding(RULE, summary, model, [rejected, *proof], repair, kind="strict")
    if not fails_on_golds_choices(context, evidence.gold, fix):
        return None
    # No test of the new behaviour ran, so only the prompt's code can confirm that it is there.
    proof_by_prompt = evidence.proof_by_prompt("right", fix)
    if proof_by_prompt == [] or evidence.shows_wrong(fix, _OF_HARM):
        return None
    summary = f"the fix of {model} fails only on gold's own names or wording"
    proof = [rejected, *proof_by_prompt] if proof_by_prompt else []
    names, texts = required_names(context), [one.text for one in required_wordings(context)]
    repair = said_in_prompt(
        names_hint(names) if names else "", wording_hint(texts) if texts else ""
    )
    return DraftFinding(RULE, summary, model, proof, repair, kind="strict")
