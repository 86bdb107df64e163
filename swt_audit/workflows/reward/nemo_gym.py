"""The request and the reply of a NeMo Gym resources server's `POST /verify`."""

from typing import Any

from pydantic import BaseModel

from swt_audit.core.errors import InputError
from swt_audit.grading.result import Result


class _Part(BaseModel):
    text: str = ""


class _Item(BaseModel):
    role: str = ""
    content: list[_Part] | str | None = None


class _Response(BaseModel):
    output: list[_Item] = []


class _Parameters(BaseModel):
    metadata: dict[str, Any] | None = None


class VerifyRequest(BaseModel):
    """The fields of a rollout that are read. Its dataset's row may add any others."""

    responses_create_params: _Parameters
    response: _Response
    instance_id: str | None = None

    def task(self) -> str:
        found = self.instance_id or (self.responses_create_params.metadata or {}).get("instance_id")
        if not isinstance(found, str):
            raise InputError("give instance_id in the row, or in responses_create_params.metadata")
        return found

    def diff(self) -> str:
        """Returns the policy's last message, in which the patch is."""
        replies = [item.content or "" for item in self.response.output if item.role == "assistant"]
        last = replies[-1] if replies else ""
        return last if isinstance(last, str) else "".join(part.text for part in last)


def verify_reply(request: dict[str, Any], result: Result) -> dict[str, Any]:
    """Gym needs a number, so a null reward is 0 with `mask_sample`, which drops its gradient."""
    verdict = {"reward": result.reward or 0.0, "mask_sample": result.reward is None}
    return request | verdict | {"swt_audit": result.to_json()}
