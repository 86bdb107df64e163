"""Makes the mutants of a gold patch in Go, JavaScript, TypeScript or Rust.

The grammars name their nodes alike, so the operators are shared. A mutant keeps the code that it
switches off, since Go refuses a variable that is no longer used.
"""

import re
from collections.abc import Iterator, Set
from itertools import islice

from tree_sitter import Node

from swt_audit.core.cache import digest
from swt_audit.core.text import describe_replacement
from swt_audit.languages.mutant import Mutant, in_turn, reverted_edits
from swt_audit.source.grammars import ancestors, descendants, lines_of, syntax_of, text_of
from swt_audit.source.inline_tests import inline_tests
from swt_audit.source.patches.edits import EditedFile, EditedTree

_BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_OPPOSITES = {"==": "!=", "!=": "==", "===": "!==", "!==": "===", "+": "-", "-": "+"}
_NEUTRAL = {"&&": "true || ", "||": "false && "}
_SIBLINGS = {
    "min": "max",
    "max": "min",
    "some": "every",
    "every": "some",
    "any": "all",
    "all": "any",
    "startsWith": "includes",
    "endsWith": "includes",
    "replaceAll": "replace",
    "starts_with": "contains",
    "ends_with": "contains",
    "rfind": "find",
    "HasPrefix": "Contains",
    "HasSuffix": "Contains",
    "LastIndex": "Index",
    "lastIndexOf": "indexOf",
    "trim": "trimStart",
}
# They give back the kind of value that they get, so a solver can forget them.
_TIDYING = re.compile(
    r"(?i)trim\w*|to_?(ascii_)?(lower|upper)\w*|\w*(clone|copy|escape|normali[sz]e|clean)\w*"
    r"|abs|filter|sort\w*|rev(erse)?|slice|floor|ceil|round|min|max"
)
_PACKAGE = r"Math|strings|bytes|math|path|filepath|slices|maps|url|html|(std::)?cmp"
_NUMBERS = {"int_literal", "integer_literal", "number"}
_LOOPS = {"for_statement", "for_clause", "while_statement", "while_expression", "do_statement"}
_LOOPS |= {"for_in_statement", "for_expression"}
_STATEMENTS = {"expression_statement", "assignment_statement"}
_HAS_EFFECT = re.compile(r"call_expression|await_expression|\w*assignment\w*")
# A right fix may word these differently, or leave them out.
_MESSAGE = re.compile(
    r"(?i)(\w+\.)*(log|logger|console|tracing)\b|(fmt|errors)\.(Errorf|New|Print)|throw\b"
    r"|(e?println|panic|unreachable|(debug_)?assert\w*|debug|trace|info|warn|error)!"
)

_NEARBY_LINES = 25

_Replacement = tuple[str, Node, str]  # the operator, the old code and the new


def _is_left_alone(node: Node) -> bool:
    """Whether it is in a message, or in a loop's heading, where a mutant would mostly hang."""
    for one in (node, *ancestors(node)):
        is_call = one.type in ("call_expression", "macro_invocation", "throw_statement")
        body = one.child_by_field_name("body") if one.type in _LOOPS else None
        if (is_call and _MESSAGE.match(text_of(one))) or (
            body and node.end_byte <= body.start_byte
        ):
            return True
    return False


def _of_operation(node: Node) -> Iterator[_Replacement]:
    left, operator, right = map(node.child_by_field_name, ("left", "operator", "right"))
    if not (left and operator and right):
        return
    sign = text_of(operator)
    if sign in _NEUTRAL:
        for side in (left, right):
            yield "dropped operand", side, f"({_NEUTRAL[sign]}({text_of(side)}))"
    if sign == "??":
        yield "over-broad", node, f"(({text_of(left)}) || ({text_of(right)}))"
    is_text = any("string" in side.type for side in (left, right))
    if (other := _BOUNDARIES.get(sign) or _OPPOSITES.get(sign)) and not is_text:
        name = "off by one" if sign in _BOUNDARIES else "opposite operator"
        yield name, node, f"{text_of(left)} {other} {text_of(right)}"


def _of_call(node: Node) -> Iterator[_Replacement]:
    callee, given = map(node.child_by_field_name, ("function", "arguments"))
    if not (callee and given):
        return
    name = [callee, *callee.named_children][-1]
    if sibling := _SIBLINGS.get(text_of(name)):
        yield "mix-up", name, sibling
    if _TIDYING.fullmatch(text_of(name)) and node.parent and node.parent.type not in _STATEMENTS:
        owners = callee.named_children[:1]
        is_of_package = not owners or re.fullmatch(_PACKAGE, text_of(owners[0]))
        for value in given.named_children[:1] if is_of_package else owners:
            yield "unwrapped call", node, text_of(value)


def _of_loop(node: Node) -> Iterator[_Replacement]:
    if (body := node.child_by_field_name("body")) and text_of(body).endswith("}"):
        yield "one case only", body, f"{{ {text_of(body)}; break; }}"


def _replacements(node: Node, path: str) -> Iterator[_Replacement]:
    has_brackets = not path.endswith((".go", ".rs"))
    if node.type in ("if_statement", "if_expression", "ternary_expression"):
        condition = node.child_by_field_name("condition")
        if condition and not condition.type.startswith("let_"):
            if condition.type == "parenthesized_expression":
                condition = condition.named_children[0]
            for forcing in ("false && ", "true || "):
                yield "forced condition", condition, f"{forcing}({text_of(condition)})"
    elif node.type == "binary_expression":
        yield from _of_operation(node)
    elif node.type == "call_expression":
        yield from _of_call(node)
    elif node.type in _LOOPS:
        yield from _of_loop(node)
    elif text_of(node).rstrip(";") == "continue" and node.type.startswith("continue"):
        yield "one case only", node, text_of(node).replace("continue", "break")
    elif node.type in _NUMBERS and text_of(node).isdecimal():
        yield "off by one", node, str(int(text_of(node)) + 1)
    elif node.type == "boolean_literal" or node.type in ("true", "false"):
        yield "opposite constant", node, "false" if text_of(node) == "true" else "true"
    elif node.type in _STATEMENTS and node.parent and re.search("block|list", node.parent.type):
        kind = node.named_children[0].type if node.type == "expression_statement" else node.type
        if _HAS_EFFECT.fullmatch(kind) and not _MESSAGE.match(text_of(node)):
            never = "(false)" if has_brackets else "false"
            yield "dropped statement", node, f"if {never} {{ {text_of(node)} }}"


def _on_lines(fix: EditedTree, file: EditedFile, lines: Set[int]) -> Iterator[Mutant]:
    root = syntax_of(file.path, file.after)
    tests = inline_tests(file.after) if file.path.endswith(".rs") else []
    spans = [range(start := file.after.index(test), start + len(test)) for test in tests]
    for node in descendants(root) if root else ():
        if lines.isdisjoint(lines_of(node)) or any(node.start_byte in one for one in spans):
            continue
        for operator, old, new in _replacements(node, file.path):
            is_in_fix = not file.added.isdisjoint(lines_of(old))
            if lines.isdisjoint(lines_of(old)) or _is_left_alone(old):
                continue
            content = file.after[: old.start_byte] + new.encode() + file.after[old.end_byte :]
            place = f"{file.path}:{lines_of(old).start}"
            words = f"has {describe_replacement(new, text_of(old))} at {place}"
            changes = fix.rewritten(file.path, content)
            yield Mutant(operator, words, changes, place, is_in_fix=is_in_fix)


def _is_generated(file: EditedFile) -> bool:
    return bool(re.search(rb"(?i)generated\b.*do not (edit|modify)|@generated", file.after[:2000]))


def _is_worth_a_run(fix: EditedTree, mutant: Mutant) -> bool:
    """Whether it changes code that is not generated, and leaves its syntax and tests whole."""
    for path, file in mutant.changes.items():
        root, gold = syntax_of(path, file.content if file else b""), fix.files[path]
        if not (file and root) or _is_generated(gold):
            return False
        if root.has_error and not (syntax_of(path, gold.after) or root).has_error:
            return False
        if path.endswith(".rs") and inline_tests(file.content) != inline_tests(gold.after):
            return False
    return True


def mutants_of(fix: EditedTree, most: int) -> list[Mutant]:
    """Returns mutants, round-robin by operator."""
    found = [*reverted_edits(fix, lambda _: False)]
    found += (mutant for file in fix.files.values() for mutant in _on_lines(fix, file, file.added))
    if len(found) > most:  # or only the start of a large fix would be mutated
        found.sort(key=lambda mutant: digest(mutant.description))
    return list(islice((one for one in in_turn(found) if _is_worth_a_run(fix, one)), most))


def _distances(file: EditedFile) -> dict[int, int]:
    """Returns how far each other line of a changed function is from the nearest edit in it."""
    root = syntax_of(file.path, file.after)
    edited = {line for edit in file.edits for line in edit.lines or [edit.line]}
    found: dict[int, int] = {}
    for node in descendants(root) if root else ():
        is_function = node.child_by_field_name("parameters") and node.child_by_field_name("body")
        if is_function and (own := edited.intersection(lines_of(node))):
            found |= {line: min(abs(line - one) for one in own) for line in lines_of(node)}
    near = {line: far for line, far in found.items() if far < _NEARBY_LINES}
    return {line: far for line, far in near.items() if line not in file.added}


def mutants_around(fix: EditedTree, most: int) -> list[Mutant]:
    """Returns mutants of the other lines of the changed functions, the nearest to the fix first."""
    found: list[tuple[int, Mutant]] = []
    for file in fix.files.values() if most else ():
        distances = _distances(file)
        by_place = {f"{file.path}:{line}": far for line, far in distances.items()}
        others = (one for one in _on_lines(fix, file, distances.keys()) if not one.is_in_fix)
        found += ((by_place.get(one.place, _NEARBY_LINES), one) for one in others)
    nearest = (one for _, one in sorted(found, key=lambda pair: pair[0]))
    return list(islice((one for one in nearest if _is_worth_a_run(fix, one)), most))
