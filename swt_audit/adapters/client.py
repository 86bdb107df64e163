"""A client of `swt-audit serve`, and what the adapters share."""

import asyncio
import base64
import binascii
import json
import os
import shlex
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from http import HTTPStatus
from typing import Protocol

import httpx

from swt_audit.core.errors import InputError, Status, SwtAuditError
from swt_audit.grading.result import Result, result_from

_CONNECT_SECONDS = 10


class NoReward(SwtAuditError):
    """A sample could not be graded, in a framework that has no null reward."""


class Grades(Protocol):
    """A `Grader`, or a `Client` of one."""

    async def grade_async(self, instance_id: str, patch: str) -> Result: ...


@dataclass(frozen=True)
class Client:
    """Asks a service for rewards. It waits while the queue is full, and retries what may pass."""

    url: str
    token: str | None = field(default=None, repr=False)  # by default, SWT_AUDIT_TOKEN
    tries: int = 6
    pause: float = 1  # seconds before the first retry; each later one waits twice as long

    async def _once(self, http: httpx.AsyncClient, instance_id: str, patch: str) -> Result:
        def null(status: Status, reason: str, *, retryable: bool) -> Result:
            return Result(
                instance_id=instance_id,
                model="policy",
                status=status,
                reason=reason,
                retryable=retryable,
            )

        body = json.dumps({"instance_id": instance_id, "patch": patch})
        try:
            reply = await http.post("grade", content=body)
            while reply.status_code == HTTPStatus.TOO_MANY_REQUESTS:
                await asyncio.sleep(self.pause)
                reply = await http.post("grade", content=body)
        except httpx.TransportError as error:
            return null(Status.CANCELLED, f"the service did not answer: {error!r}", retryable=True)
        if reply.status_code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            return null(Status.UNSUPPORTED, "it is too large for the service", retryable=False)
        if reply.is_server_error:
            return null(Status.INTERNAL_ERROR, f"HTTP {reply.status_code}", retryable=True)
        if not reply.is_success:
            raise InputError(f"the service answers {reply.status_code}: {reply.text[:300]}")
        return result_from(reply.json())

    async def grade_async(self, instance_id: str, patch: str) -> Result:
        token = (self.token or os.environ.get("SWT_AUDIT_TOKEN", "")).strip()
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
        async with httpx.AsyncClient(
            base_url=self.url,
            headers=headers,
            timeout=timeout,
            verify=_certificates(),
            trust_env=False,
        ) as http:
            result = await self._once(http, instance_id, patch)
            for number in range(self.tries - 1):
                if not result.retryable:
                    break
                await asyncio.sleep(self.pause * 2**number)
                result = await self._once(http, instance_id, patch)
        return result


@cache
def _certificates() -> ssl.SSLContext:
    """Loading them takes longer than many grades do."""
    return httpx.create_ssl_context()


def grader_of(given: Grades | str) -> Grades:
    return Client(given) if isinstance(given, str) else given


def reward_of(result: Result) -> float:
    if result.reward is None:
        raise NoReward(f"{result.instance_id}: {result.status}: {result.reason}")
    return result.reward


def diff_script(folder: str, base: str) -> str:
    """Returns a script for the policy's own sandbox, which prints its changes in Base64.

    Where the checkout lacks `base`, they are those since its first commit. The policy can make it
    print anything, and that is then graded like any other patch.
    """
    return (
        f"set -e; cd {shlex.quote(folder)}; git() {{ command git -c safe.directory='*' \"$@\"; }}\n"
        f"[ {shlex.quote(base)} ] || [ $(git rev-list --count -n2 HEAD) = 1 ] ||"
        " { echo the sample has no base_commit >&2; exit 1; }\n"
        f"base=$(git rev-parse -q --verify {shlex.quote(base + '^{commit}')} ||"
        " git rev-list --max-parents=0 -n1 HEAD)\n"
        'own=$(mktemp -d); export GIT_INDEX_FILE="$own/index"; git read-tree "$base"\n'
        "git add -A -- . ':(exclude,glob)**/__pycache__/**'\n"
        "git diff --cached --binary --no-color --no-ext-diff --no-textconv --src-prefix=a/"
        ' --dst-prefix=b/ "$base" > "$own/diff"; base64 < "$own/diff"\n'
    )


def read_diff(exit_code: int, output: str | None, errors: str | None) -> str:
    """Returns the patch that `diff_script` printed."""
    with suppress(binascii.Error, ValueError):
        if exit_code == 0:
            return base64.b64decode(output or "").decode(errors="surrogateescape")
    raise NoReward(f"cannot read the policy's changes: {(errors or '').strip()[-300:]}")
