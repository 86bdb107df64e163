import asyncio
import json
import sys

import verifiers.v1 as vf
from verifiers.v1.errors import TaskError
from verifiers.v1.runtimes import SubprocessConfig, make_runtime
from verifiers.v1.trace import AgentInfo, TraceTask

from swt_audit.adapters.verifiers import reward

url, rollouts = sys.argv[1], json.loads(sys.argv[2])


async def scored(rollout, workdir):
    class Fixing(vf.Task):
        fixed = reward(url, workdir=workdir)

    data = vf.TaskData(id=rollout["id"])
    trace = vf.Trace(
        task=TraceTask(type="Fixing", data=data),
        agent=AgentInfo(config=vf.AgentConfig()),
        root_reply="" if workdir else rollout["reply"],
    )
    runtime = make_runtime(SubprocessConfig())
    await runtime.start()
    try:
        await Fixing(data).score(trace, runtime)
    except TaskError:
        return None
    finally:
        await runtime.stop()
    return trace.reward


ways = [[asyncio.run(scored(one, one.get(key))) for one in rollouts] for key in ("", "folder")]
print(json.dumps(ways))
