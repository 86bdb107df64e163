import json
import math
import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.solver import solver

from swt_audit.adapters.inspect import reward

url, rollouts = sys.argv[1], json.loads(sys.argv[2])


@solver
def replying(text):
    async def solve(state, generate):
        state.output = ModelOutput.from_content("scripted", text)
        return state

    return solve


def scored(rollout, workdir):
    policy, scorer = replying("" if workdir else rollout["reply"]), reward(url, workdir=workdir)
    task = Task(
        [Sample("Fix it.", id=rollout["id"])], solver=policy, scorer=scorer, sandbox="local"
    )
    (log,) = eval(task, model="mockllm/model", display="none")
    assert log.status == "success", log.error
    value = log.samples[0].scores["swt_audit"].value
    return None if math.isnan(value) else value


print(json.dumps([[scored(one, one.get(key)) for one in rollouts] for key in ("", "folder")]))
