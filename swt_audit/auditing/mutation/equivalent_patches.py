"""Makes equivalent patches: gold with other names, wording, order or exception types."""

import ast
import copy
import re
from collections.abc import Callable, Sequence

from swt_audit.auditing.experiments import finished_run
from swt_audit.auditing.static.unstated_names import Wording
from swt_audit.engine.gold import GoldRuns
from swt_audit.languages.python.messages import is_message
from swt_audit.source.changes import Changes, File
from swt_audit.source.patches.edits import EditedFile, EditedTree
from swt_audit.source.python_source import text_of

_SYNONYMS = {
    "must": "has to",
    "should": "has to",
    "cannot": "may not",
    "requires": "needs",
    "required": "needed",
    "invalid": "bad",
    "only": "solely",
    "expected": "wanted",
    "supported": "allowed",
    "allowed": "permitted",
    "use": "employ",
    "when": "where",
}
_PLAIN_WORD = re.compile(r"(?<!\S)[A-Za-z]+(?!\S)")  # so no part of a placeholder


def renamed(fix: EditedTree, names: Sequence[str]) -> Changes:
    """Appends "2" to each use of the names. They are new, so every use is the patch's own."""
    pattern = rf"(?<![^\W_])(?<!_)({'|'.join(map(re.escape, names))})(?!\w)"
    changes: dict[str, File | None] = {}
    for path, file in fix.files.items():
        content = re.sub(pattern.encode(), rb"\g<1>2", file.after)
        moved = re.sub(pattern, r"\g<1>2", path) if file.is_new else path
        if moved != path:
            changes |= {path: None, moved: File(content)}
        elif content != file.after:
            changes |= fix.rewritten(path, content)
    return changes


def with_expression(fix: EditedTree, file: EditedFile, node: ast.expr, form: str) -> Changes:
    """Replaces an expression with `form`, in which `{}` stands for the old code."""
    assert file.source
    code = form.format(file.source.text(node))
    return fix.rewritten(file.path, file.source.replaced([(file.source.span(node), code)]))


def with_other_error(fix: EditedTree, raises: Sequence[tuple[EditedFile, ast.expr]]) -> Changes:
    """Replaces each of these exception types with `ValueError`."""
    changes: dict[str, File | None] = {}
    for file, source in fix.sources:
        if edits := [(source.span(node), "ValueError") for own, node in raises if own is file]:
            changes |= fix.rewritten(file.path, source.replaced(edits))
    return changes


def fails_only_new_tests(gold: GoldRuns, fix: Changes) -> bool:
    """Whether the fix fails only fail-to-pass tests. A solver can read what the others need."""
    lost = gold.tests_failed_by(finished_run(gold, fix))
    return set(lost) <= set(gold.graded_task().fail_to_pass)


def reworded(fix: EditedTree, wording: Wording) -> Changes | None:
    """Replaces one word of the phrase with a synonym or, failing that, writes it in capitals."""
    source, words = wording.file.source, wording.phrase.split()
    assert source
    gap = r"[^\w\\]+(?:[fr]['\"]\W*)?"  # a long string comes in pieces
    found = re.search(gap.join(f"({re.escape(w)})" for w in words), source.text(wording.node), re.I)
    if found is None:
        return None
    plain = [n for n, word in enumerate(words, 1) if word.isalpha() and found[n] == word]
    if not plain:
        return None
    chosen = next((n for n in plain if found[n] in _SYNONYMS), plain[-1])
    other = _SYNONYMS.get(found[chosen], found[chosen].upper())
    text = found.string[: found.start(chosen)] + other + found.string[found.end(chosen) :]
    return fix.rewritten(wording.file.path, source.replaced([(source.span(wording.node), text)]))


def _in_capitals(text: ast.expr) -> str:
    """Returns the code of a string or an f-string, with its plain words in capitals."""
    text = copy.deepcopy(text)
    for part in getattr(text, "values", [text]):
        if isinstance(part, ast.Constant) and isinstance(part.value, str):
            part.value = _PLAIN_WORD.sub(lambda word: word[0].upper(), part.value)
    return ast.unparse(text)


def harmless_rewrite(fix: EditedTree, is_required: Callable[[str], bool]) -> Changes:
    """Returns gold's files with its new messages in capitals and its new private names changed."""
    private = set(re.findall(r"(?<![\w}])_[a-z]\w*", fix.new_text))
    names = [name for name in sorted(private) if not is_required(name)]
    changes: dict[str, File | None] = {}
    for file, source in fix.sources:
        edits = [
            (source.span(node), f"({_in_capitals(node)})")
            for node, above in source.nodes_on_lines(file.added)
            if isinstance(node, ast.expr) and " " in (text_of(node) or "")
            if any(is_message(parent) or isinstance(parent, ast.Raise) for parent in above)
        ]
        content = source.replaced(edits)
        for name in names:
            content = re.sub(rb"(?<![\w}])%b(?!\w)" % name.encode(), name.encode() + b"2", content)
        if content != file.after:
            changes |= fix.rewritten(file.path, content)
    return changes
