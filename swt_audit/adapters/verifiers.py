"""A reward function for `verifiers`."""

from collections.abc import Awaitable, Callable
from typing import Any

import verifiers.v1 as vf

from swt_audit.adapters.client import Grades, NoReward, diff_script, grader_of, read_diff, reward_of


def reward(
    grader: Grades | str, *, workdir: str | None = None, weight: float = 1.0
) -> Callable[..., Awaitable[float]]:
    """Returns a reward method for a `vf.Task`, whose data's `id` is the task's instance id.

    The patch is in the policy's last reply, or with `workdir` in that checkout of its runtime. A
    null reward raises, so that the rollout has an error and no score.
    """
    grading = grader_of(grader)

    async def swt_audit(_: object, task: Any, trace: Any, runtime: Any = None) -> float:
        patch = trace.last_reply
        if workdir:
            if runtime is None:
                raise NoReward("the policy's runtime is gone, and with it the changes")
            script = diff_script(workdir, getattr(task, "base_commit", ""))
            ran = await runtime.run(["sh", "-c", script], {})
            patch = read_diff(ran.exit_code, ran.stdout, ran.stderr)
        return reward_of(await grading.grade_async(task.id, patch))

    marked: Callable[..., Awaitable[float]] = vf.reward(swt_audit, weight=weight)
    return marked
