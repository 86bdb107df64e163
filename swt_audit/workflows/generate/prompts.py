"""The prompts that ask a model or an agent for a reproduction test."""

from swt_audit.core.errors import Status, TaskError
from swt_audit.languages.common.files import Files
from swt_audit.models.prompt_parts import BLOCK_FORMAT, listed, tagged
from swt_audit.workflows.generate.generator import GeneratorInput

_GOAL = (
    "Write a test that reproduces this issue. It must fail on the code as it is, for the reason "
    "that the issue gives, and pass once the issue is fixed. Do not fix the issue, and change "
    "only test files. Follow the style of the repository's own tests."
)
AS_DIFF = """\
Answer with one unified diff that `git apply` accepts, without the line numbers, in this form:

```diff
--- a/tests/test_shapes.py
+++ b/tests/test_shapes.py
@@ -8,2 +8,6 @@
 def test_square():
     assert area(Square(2)) == 4
+
+
+def test_empty_square():
+    assert area(Square(0)) == 0
```"""
AS_BLOCKS = f"Answer with one or more blocks. {BLOCK_FORMAT}"


def _task(brief: GeneratorInput) -> list[str]:
    hints, parts = brief.hints, [tagged("issue", brief.issue.problem_statement)]
    if hints.fix:  # the same words for a right fix and a wrong one, or they would tell which
        parts += ["This fix was proposed, and is not applied:", tagged("fix", hints.fix)]
    where = f" Put it in {' or '.join(hints.test_files)}." if hints.test_files else ""
    return [*parts, _GOAL + where]


def for_one_reply(brief: GeneratorInput, form: str) -> str:
    opening = "Here are some files of a repository, with numbered lines, and an issue about it."
    return "\n\n".join([opening, *listed(brief.files), *_task(brief), form])


def for_agent(brief: GeneratorInput) -> str:
    if brief.prepared.setup:
        reason = "its image holds the code without the planted bug; pass --env-source infer"
        raise TaskError(Status.UNSUPPORTED, reason)
    example = brief.near_tests[0] if brief.near_tests else "tests/test_issue.py"
    files = Files(brief.prepared.tree)
    command = brief.prepared.language.plain_command(brief.environment(), files, example)
    parts = ["The working folder holds a repository, with this issue.", *_task(brief)]
    if brief.hints.files:
        parts.append(f"The fix will change {', '.join(brief.hints.files)}.")
    return "\n\n".join([*parts, f"Run your test before you finish. One file runs with: {command}"])
