"""A scorer for Inspect."""

from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import TaskState
from inspect_ai.util import sandbox

from swt_audit.adapters.client import Grades, NoReward, diff_script, grader_of, read_diff


def reward(grader: Grades | str, *, workdir: str | None = None) -> Scorer:
    """Returns a scorer for samples whose ids are instance ids. A null reward is unscored.

    The patch is in the model's last reply, or with `workdir` in that checkout of its sandbox.
    """
    grading = grader_of(grader)

    async def patch_of(state: TaskState) -> str:
        if workdir is None:
            return str(state.output.completion)
        script = diff_script(workdir, str(state.metadata.get("base_commit", "")))
        ran = await sandbox().exec(["sh", "-c", script])
        return read_diff(ran.returncode, ran.stdout, ran.stderr)

    async def score(state: TaskState, target: Target) -> Score:
        try:
            result = await grading.grade_async(str(state.sample_id), await patch_of(state))
        except NoReward as error:
            return Score.unscored(explanation=str(error))
        said = {"explanation": result.reason, "metadata": result.to_json()}
        if result.reward is None:
            return Score.unscored(reason=str(result.status), **said)
        return Score(value=result.reward, **said)

    # It takes no argument, as Inspect would write those into its log.
    return scorer(metrics=[mean(), stderr()], name="swt_audit")(lambda: score)()
