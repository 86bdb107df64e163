"""A verifier for Harbor, which grades the agent's changes outside the agent's container."""

from typing import Any

from harbor.models.verifier.result import VerifierResult
from harbor.verifier.base import BaseVerifier

from swt_audit.adapters.client import Client, diff_script, read_diff, reward_of


class Verifier(BaseVerifier):  # type: ignore[misc]
    """Asks the service at `url` for the task that is named like the task's folder.

    A null reward raises, so that the trial has an error and no score.
    """

    def __init__(self, *, url: str, **given: Any) -> None:
        super().__init__(**given)
        self._client = Client(url)

    async def verify(self) -> VerifierResult:
        config = self.task.config
        base = config.metadata.get("base_commit") or config.metadata.get("base_commit_hash", "")
        ran = await self.environment.exec(diff_script(config.environment.workdir or ".", str(base)))
        patch = read_diff(ran.return_code, ran.stdout, ran.stderr)
        result = await self._client.grade_async(self.task.paths.task_dir.name, patch)
        return VerifierResult(rewards={"reward": reward_of(result)})
