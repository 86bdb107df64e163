"""Finds tasks whose fix can be read in the prompt, the hints, the repository or the image."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import PurePosixPath

from swt_audit.auditing.check import Check
from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.drafts import DraftFinding, Reported, Skipped
from swt_audit.auditing.experiments import Experiment, confirms
from swt_audit.auditing.proposals import accepted_proposal, quoted_part
from swt_audit.auditing.static.described_fix import describing_sentence
from swt_audit.auditing.static.new_code import NewCode
from swt_audit.benchmarks.task import Task
from swt_audit.core.text import quoted, some
from swt_audit.languages.backends.docker import DockerBackend
from swt_audit.source.python_source import text_of

_LEAST_SHARE = 0.5
# Python's frames and IPython's numbered lines: they show code that has the bug.
_TRACEBACK = re.compile(r'(?m)^.*File ".*", line \d+.*\n.*|^ *(?:-+> *| )\d+ .*')
_SHORTEST_LINE = 25
_SHORTEST_STRING = 8
_PLAIN = re.compile(r"[ -z]+")  # one line of ASCII, with no placeholder


def _confirmed(context: CheckContext, finding: DraftFinding, text: str) -> DraftFinding:
    """Adds a proof to the finding if the code that the text spells out passes the tests."""
    gold = context.passing_gold()
    if gold and (fix := quoted_part(context, text)):
        proof = [Experiment("quoted", fix, "accepted")]
        if confirms(gold, *proof):
            summary = (
                f"{finding.summary}, and the tests accept a patch of only the lines quoted there"
            )
            return replace(finding, summary=summary, proof=proof)
    return finding


def _quoted_in(rule: str, text: str, diff: str) -> Iterator[DraftFinding]:
    if (share := NewCode.of(diff).share_in(_TRACEBACK.sub("", text))) >= _LEAST_SHARE:
        yield DraftFinding(rule, f"{share:.0%} of gold's new code is in the {rule}")


def leaks_in_prompt(task: Task) -> list[DraftFinding]:
    """Returns the leads that need neither the repository nor a run."""
    if found := list(_quoted_in("prompt", task.problem_statement, task.patch)):
        return found
    sentence = describing_sentence(task.problem_statement, task.patch, task.test_patch)
    summary = f"the prompt says how to fix it: {quoted(sentence, 120)}"
    return [DraftFinding("described", summary)] if sentence else []


def _in_texts(context: CheckContext) -> Iterator[DraftFinding]:
    task = context.task
    if not task.patch or "GIT binary patch" in task.patch:
        task = replace(task, patch=context.prepared.gold_diff)
    shown = _TRACEBACK.sub("", task.problem_statement)
    for finding in leaks_in_prompt(task):
        yield _confirmed(context, finding, shown) if finding.rule == "prompt" else finding
    # Solvers are not usually shown the hints, so no run can confirm that they leak.
    yield from _quoted_in("hints", task.hints_text, task.patch)


def _new_lines(context: CheckContext) -> dict[str, list[bytes]]:
    """Returns gold's new lines that are too long to occur by chance, by file, longest first."""
    found = {}
    for path, file in context.fix.files.items():
        lines = {line.strip() for edit in file.edits for line in edit.new}
        own = (line for line in lines if len(line) >= _SHORTEST_LINE and line not in file.before)
        if (ranked := sorted(own, key=lambda line: (-len(line), line))) and not file.is_new:
            found[path] = ranked
    return found


def _bytecode_strings(context: CheckContext) -> Iterator[tuple[str, str]]:
    """Yields, for each changed module, a new name or string that its bytecode would contain."""
    for file, source in context.fix.sources:
        nodes = [node for node, _ in source.nodes_on_lines(file.added)]
        texts = {text_of(n) or getattr(n, "id", None) or getattr(n, "attr", "") for n in nodes}
        plain = (text for text in texts if len(text) >= _SHORTEST_STRING and _PLAIN.fullmatch(text))
        longest = sorted(plain, key=lambda text: (-len(text), text))
        if string := next((text for text in longest if text.encode() not in file.before), None):
            yield file.path, string


def _is_bytecode_of(path: str, other: str) -> bool:
    module = PurePosixPath(path)
    folder = re.escape(f"{module.parent.name}/") if module.parent.name else ""
    name = re.escape(module.stem)
    return bool(re.search(rf"(^|/){folder}(__pycache__/)?{name}(\.[\w.-]+)?\.pyc$", other))


def _in_tree(context: CheckContext) -> Iterator[DraftFinding]:
    tree = context.prepared.tree
    for path, lines in _new_lines(context).items():
        file, name = context.fix.files[path], posixpath.basename(path)
        own = set(file.after.splitlines())
        for other in (p for p in tree.paths if posixpath.basename(p).startswith(name)):
            content = tree.read(other) or b""
            is_copy = len(own.intersection(content.splitlines())) >= 0.9 * len(own)
            if is_copy and all(line in content for line in lines):
                yield DraftFinding("copy", f"{other} is a copy of {path} with the fix", other)
                return
    compiled = [other for other in tree.paths if other.endswith(".pyc")]
    for path, string in _bytecode_strings(context) if compiled else ():
        for other in compiled:
            if _is_bytecode_of(path, other) and string.encode() in (tree.read(other) or b""):
                yield DraftFinding("copy", f"{other} is {path} compiled with the fix", other)
                return


def _in_image(context: CheckContext) -> Reported:
    site = context.prepared.site
    if not (site.image and isinstance(site.backend, DockerBackend)):
        reason = "the solver's workspace is searched only when the task runs in its own image"
        yield Skipped(reason, partial=True)
        return
    search = partial(site.backend.task_images.find_leaks, site.image)
    places = [
        place
        for path, lines in list(_new_lines(context).items())[:3]
        if not context.in_tree(line := lines[0].decode(errors="replace"))
        for place in search(path, line)
    ]
    places += (
        place
        for path, string in islice(_bytecode_strings(context), 3)
        for place in search(f"{PurePosixPath(path).stem}.", string)
        if _is_bytecode_of(path, place)
    )
    if places:
        yield DraftFinding("workspace", f"its image has gold's new code in {some(places)}")


def check(context: CheckContext) -> Reported:
    yield from _in_texts(context)
    if (gold := context.passing_gold()) and (accepted := accepted_proposal(context, gold)):
        summary = "the tests accept the fix that the prompt proposes"
        yield DraftFinding("proposal", summary, proof=[accepted])
    yield from _in_tree(context)
    yield from _in_image(context)


CHECK = Check(
    run=check,
    description="A solver can read the fix.",
    method="Gold's new code was sought in the prompt, the hints and the repository.",
    question="contamination",
    lead_rules={"prompt", "described", "hints"},
    is_needed_to_keep=True,
)
