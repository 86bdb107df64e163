"""Undoes a fix's rewording of a message that the prompt quotes, since the prompt may ask for it."""

import ast
from collections.abc import Iterator
from difflib import get_close_matches

from swt_audit.auditing.context import CheckContext
from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import EditedFile, EditedTree
from swt_audit.source.python_source import Source, Span, text_of

_FEWEST_WORDS = 3


def _strings(source: Source | None) -> dict[str, ast.expr]:
    nodes = (node for node in ast.walk(source.tree) if isinstance(node, ast.expr)) if source else ()
    return {text: node for node in nodes if (text := text_of(node))}


def _old_wordings(
    context: CheckContext, file: EditedFile, new: Source
) -> Iterator[tuple[Span, str]]:
    """Yields the place of each reworded message, with its code before the fix."""
    kept, of_gold = _strings(new), context.fix.files.get(file.path)
    with_gold = _strings(of_gold.source if of_gold else file.old_source)
    nodes = (node for node, _ in new.nodes_on_lines(file.added) if isinstance(node, ast.expr))
    added = {text: node for node in nodes if (text := text_of(node))}
    for text, old in _strings(file.old_source).items():
        is_lost_message = text in with_gold and text not in kept
        if is_lost_message and len(text.split()) >= _FEWEST_WORDS and context.prompt.quotes(text):
            for similar in get_close_matches(text, added, n=1):
                yield new.span(added.pop(similar)), f"({ast.unparse(old)})"


def with_old_wording(context: CheckContext, fix: Changes) -> Changes:
    """Returns the fix, but with the quoted messages that gold leaves alone as they were."""
    patch, restored = EditedTree(context.prepared.tree, fix), dict(fix)
    for file, source in patch.sources:
        if wordings := list(_old_wordings(context, file, source)):
            restored |= patch.rewritten(file.path, source.replaced(wordings))
    return restored
