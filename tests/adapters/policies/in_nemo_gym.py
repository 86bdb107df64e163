import json
import sys

import httpx
from nemo_gym.base_resources_server import (
    BaseSeedSessionResponse,
    BaseVerifyRequest,
    BaseVerifyResponse,
)

url, rollouts = sys.argv[1], json.loads(sys.argv[2])


def scored(rollout):
    text = {"type": "output_text", "text": rollout["reply"], "annotations": []}
    message = {"id": "m", "type": "message", "role": "assistant", "content": [text]}
    response = {"id": "r", "created_at": 0, "model": "scripted", "object": "response"}
    response |= {"parallel_tool_calls": False, "tool_choice": "auto", "tools": []}
    request = BaseVerifyRequest(
        responses_create_params={"input": "Fix it.", "metadata": {"instance_id": rollout["id"]}},
        response=response | {"output": [message]},
    ).model_dump(mode="json")
    BaseSeedSessionResponse.model_validate(httpx.post(f"{url}/seed_session", json=request).json())
    reply = httpx.post(f"{url}/verify", json=request, timeout=None).json()
    reward = BaseVerifyResponse.model_validate(reply).reward
    return None if reply["mask_sample"] else reward


print(json.dumps([list(map(scored, rollouts))]))
