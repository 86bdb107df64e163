"""The HTTP service in front of a `Grader`."""

import asyncio
import json
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any

import prometheus_client as prometheus
import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field

from swt_audit.core.errors import InputError
from swt_audit.core.settings import Settings
from swt_audit.grading.result import Result
from swt_audit.workflows.reward.gate import Gate, is_loopback
from swt_audit.workflows.reward.grader import Grader, Patch
from swt_audit.workflows.reward.nemo_gym import VerifyRequest, verify_reply
from swt_audit.workflows.reward.redaction import redacted

TOKEN_VARIABLE = "SWT_AUDIT_TOKEN"
_CLIENT_LEFT = 499
_SECONDS = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)


@dataclass(frozen=True, kw_only=True)
class ServiceOptions:
    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = None
    queue: int = 256
    request_mb: float = 4
    details: bool = False
    folders: Path | None = None

    def check(self, settings: Settings) -> None:
        """Raises if strangers, or the code under test, could use the service."""
        if self.token:
            return
        if not is_loopback(self.host):
            raise InputError(
                f"set {TOKEN_VARIABLE} to listen on {self.host}, which is not loopback"
            )
        if settings.builds_use_network or settings.backend == "none":
            raise InputError(f"set {TOKEN_VARIABLE}: with the network, tests can reach the service")


class GradeRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    instance_id: str
    patch: Any = Field(None, description="A diff.", json_schema_extra={"type": "string"})
    folder: str | None = Field(None, description="A working folder under --folders, in its place.")
    deadline: Annotated[float, Field(gt=0, le=1e6)] | None = Field(None, description="In seconds.")
    share: bool = Field(False, description="Run every graded test, to give `passed_share`.")


class _Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        # As ASCII, since a patch's text may hold half of a surrogate pair.
        return json.dumps(content).encode()


class _Metrics:
    def __init__(self) -> None:
        self.registry = own = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=own)
        self.grades = prometheus.Counter(
            "swt_audit_grades", "Graded patches.", ["status", "reward"], registry=own
        )
        self.seconds = prometheus.Histogram(
            "swt_audit_grade_seconds", "From request to reply.", buckets=_SECONDS, registry=own
        )
        self.refusals = prometheus.Counter(
            "swt_audit_refusals", "Requests that were turned away.", ["code"], registry=own
        )
        self.waiting = prometheus.Gauge("swt_audit_waiting", "Requests in hand.", registry=own)


def _patch_of(given: GradeRequest, root: Path | None) -> Patch:
    if given.folder is None:
        # Not checked by pydantic, which refuses a string with half of a surrogate pair.
        if not isinstance(given.patch, str):
            raise InputError("give patch as a string, or folder")
        return given.patch
    if given.patch is not None:
        raise InputError("give patch or folder, not both")
    with suppress(ValueError, OSError, RuntimeError):
        if root and (folder := (root / given.folder).resolve()).is_relative_to(root.resolve()):
            return folder
    raise InputError("a folder must be under the one that --folders names")


async def _until_gone(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def make_app(grader: Grader, options: ServiceOptions) -> FastAPI:
    app = FastAPI(title="swt-audit", redoc_url=None, default_response_class=_Json)
    metrics, known = _Metrics(), set(grader.instance_ids)
    app.add_middleware(
        Gate,
        token=options.token or None,
        most_waiting=options.queue,
        most_bytes=round(options.request_mb * (1 << 20)),
        on_refusal=lambda code: metrics.refusals.labels(int(code)).inc(),
        on_load=metrics.waiting.set,
    )

    @app.exception_handler(InputError)
    @app.exception_handler(RequestValidationError)
    def refuse(_: Request, error: Exception) -> Response:
        faults = error.errors() if isinstance(error, RequestValidationError) else ()
        said = "; ".join(f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in faults)
        return _Json({"detail": said or str(error)}, HTTPStatus.UNPROCESSABLE_ENTITY)

    async def graded(request: Request, task: str, patch: Patch, **how: Any) -> Result:
        if task not in known:
            raise HTTPException(HTTPStatus.NOT_FOUND, f"{task!a} is not one of the served tasks")
        started = time.monotonic()
        grading = asyncio.ensure_future(grader.grade_async(task, patch, **how))
        leaving = asyncio.ensure_future(_until_gone(request))
        try:
            await asyncio.wait([grading, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not grading.done():
                raise HTTPException(_CLIENT_LEFT, "the client has gone")
            result = grading.result()
        finally:
            grading.cancel()
            leaving.cancel()
        metrics.grades.labels(result.status, json.dumps(result.reward)).inc()
        metrics.seconds.observe(time.monotonic() - started)
        return result if options.details else redacted(result)

    @app.post("/grade")
    async def grade(given: GradeRequest, request: Request) -> Response:
        """Returns the patch's row. Its `reward` is 1, 0, or null if it could not be graded."""
        patch, how = (
            _patch_of(given, options.folders),
            given.model_dump(include={"deadline", "share"}),
        )
        return _Json((await graded(request, given.instance_id, patch, **how)).to_json())

    @app.post("/verify")
    async def verify(rollout: VerifyRequest, request: Request) -> Response:
        """Grades a NeMo Gym rollout, whose last message has the patch."""
        result = await graded(request, rollout.task(), rollout.diff())
        return _Json(verify_reply(await request.json(), result))

    @app.post("/seed_session")
    async def seed_session() -> dict[str, str]:
        """Does nothing. NeMo Gym's agents call it before each rollout."""
        return {}

    @app.get("/health")
    async def health() -> dict[str, str | int]:
        return {"status": "ok", "tasks": len(known)}

    @app.get("/metrics")
    async def read_metrics() -> Response:
        """Returns counts and times, in Prometheus's format."""
        text = prometheus.generate_latest(metrics.registry)
        return Response(text, media_type=prometheus.CONTENT_TYPE_LATEST)

    return app


class _Server(uvicorn.Server):
    grader: Grader

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Answers the waiting requests with a null, rather than wait for a patch that hangs."""
        for server in self.servers:
            server.close()
        await asyncio.to_thread(self.grader.close)
        await super().shutdown(sockets)


def serve(grader: Grader, options: ServiceOptions, announce: Callable[[str], object]) -> None:
    """Serves until a signal ends it. `announce` gets the address, once it listens."""
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        listening = socket.create_server((options.host, options.port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(f"cannot listen on {options.host}:{options.port}: {error}") from error
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    host = f"[{options.host}]" if ":" in options.host else options.host
    config = uvicorn.Config(make_app(grader, options), log_level="warning", timeout_keep_alive=120)
    server = _Server(config)
    server.grader = grader
    with listening:
        announce(f"http://{host}:{listening.getsockname()[1]}")
        server.run([listening])
