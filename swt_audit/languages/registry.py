"""Chooses the `Language` of a task."""

from collections import Counter

from swt_audit.benchmarks.task import Task
from swt_audit.benchmarks.verifiers import language_of_patches
from swt_audit.core.cache import Cache
from swt_audit.languages.base import Language
from swt_audit.languages.go.language import Go
from swt_audit.languages.javascript.language import JavaScript
from swt_audit.languages.javascript.scripted import javascript_of
from swt_audit.languages.own_verifier.language import OwnVerifier
from swt_audit.languages.python.language import Python
from swt_audit.languages.rust.language import Rust
from swt_audit.source.roles import language_of_file
from swt_audit.source.trees import Tree

_LANGUAGES: dict[str | None, type[Language]] = {"go": Go, "javascript": JavaScript, "rust": Rust}
_MANIFESTS = {
    **dict.fromkeys(("setup.py", "setup.cfg", "pyproject.toml"), "python"),
    "go.mod": "go",
    "package.json": "javascript",
    "Cargo.toml": "rust",
}


def _language_of_tree(tree: Tree) -> str | None:
    """Returns the language with the most files, of those that have a manifest."""
    declared = {_MANIFESTS.get(path.rpartition("/")[2]) for path in tree.paths}
    at_root = {_MANIFESTS[name] for name in _MANIFESTS if name in tree.entries}
    counts = Counter(map(language_of_file, tree.paths))
    # A Python application needs no manifest. It comes first, so that it wins a tie.
    return max(["python", *sorted(at_root or filter(None, declared))], key=counts.__getitem__)


def language_of(task: Task, cache: Cache, tree: Tree | None = None) -> Language:
    """Returns the task's language. For a task with no patches, only `tree` can tell."""
    if task.verifier:
        return OwnVerifier(task, cache, task.verifier)
    has_patches = task.patch or task.test_patch
    name = language_of_patches(task) if has_patches or not tree else _language_of_tree(tree)
    if name == "javascript" and tree:
        return javascript_of(task, cache, tree)
    return _LANGUAGES.get(name, Python)(task, cache)
