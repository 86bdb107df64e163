import asyncio
import json
import subprocess
import sys
from pathlib import Path

from harbor.environments.base import ExecResult
from harbor.models.task.task import Task
from harbor.models.trial.config import VerifierConfig
from harbor.models.trial.paths import TrialPaths
from harbor.verifier.factory import VerifierFactory

from swt_audit.adapters.client import NoReward

url, rollouts = sys.argv[1], json.loads(sys.argv[2])


class ThisMachine:
    """Stands in for the agent's container."""

    async def exec(self, command):
        done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
        return ExecResult(stdout=done.stdout, stderr=done.stderr, return_code=done.returncode)


def scored(rollout):
    folder, settings = Path(rollout["id"]), f'[environment]\nworkdir = "{rollout["folder"]}"\n'
    names = ("instruction.md", "tests/test.sh", "environment/Dockerfile")
    for name, text in {"task.toml": settings, **dict.fromkeys(names, "")}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    verifier = VerifierFactory.create_verifier_from_config(
        VerifierConfig(import_path="swt_audit.adapters.harbor:Verifier", kwargs={"url": url}),
        task=Task(folder),
        trial_paths=TrialPaths(Path("trial")),
        environment=ThisMachine(),
    )
    try:
        return asyncio.run(verifier.verify()).rewards["reward"]
    except NoReward:
        return None


print(json.dumps([list(map(scored, rollouts))]))
