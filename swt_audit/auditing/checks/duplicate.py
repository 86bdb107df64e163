"""Finds tasks that repeat another task of the same dataset, or of another one."""

from collections.abc import Iterator, Sequence

from swt_audit.auditing.check import Check
from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.drafts import DraftFinding, Reported
from swt_audit.auditing.plan import Plan
from swt_audit.auditing.static.prompt import normalized
from swt_audit.benchmarks.task import Task
from swt_audit.core.cache import Cache, digest
from swt_audit.source.patches.headers import mentioned_paths

_SHORTEST_PROMPT = 20  # words


def _fingerprints(task: Task) -> Iterator[tuple[str, str]]:
    """Yields digests that copies of a task share. Line numbers, context and spacing are ignored."""
    lines = (line for line in task.patch.splitlines() if not line.startswith(("+++", "---")))
    edits = ["".join(line.split()) for line in lines if line[:1] in "+-" and line[1:].strip()]
    patch = digest(sorted(mentioned_paths(task.patch)), edits)
    words = normalized(task.problem_statement)
    if edits and task.fail_to_pass:
        yield "gold patch and the tests", digest(patch, sorted(task.fail_to_pass))
    if edits and words:
        yield "gold patch and the prompt", digest(patch, words)
    if words.count(" ") >= _SHORTEST_PROMPT:
        yield "prompt", digest(words)


def _find_originals(tasks: Sequence[Task], plan: Plan, cache: Cache) -> dict[str, DraftFinding]:
    """Returns a finding for each task that repeats an earlier one, or one of another dataset."""
    first: dict[tuple[str, str], tuple[str, str]] = {}
    for dataset, own in [*plan.others.items(), ("", tasks)]:
        for task in own:
            for fingerprint in _fingerprints(task):
                first.setdefault(fingerprint, (dataset, task.instance_id))
    found: dict[str, DraftFinding] = {}
    for task in tasks:
        for fingerprint in _fingerprints(task):
            dataset, name = first[fingerprint]
            if dataset or name != task.instance_id:
                summary = f"it has the {fingerprint[0]} of {name}" + (
                    f" in {dataset}" if dataset else ""
                )
                # One issue can take two fixes.
                rule = "same-prompt" if fingerprint[0] == "prompt" else "same-task"
                found.setdefault(task.instance_id, DraftFinding(rule, summary, name))
    return found


def check(context: CheckContext) -> Reported:
    if finding := context.surveys.get("duplicate"):
        yield finding


CHECK = Check(
    run=check,
    description="The task is repeated.",
    method="The task was compared with the others, and with those of --against.",
    question="contamination",
    cost="none",
    lead_rules={"same-prompt"},
    survey=_find_originals,
)
