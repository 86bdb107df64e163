"""Any other agent: a command of the user's, in a copy of the tree."""

import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from swt_audit.benchmarks.issues import Issue
from swt_audit.environments.lock_file import Lock
from swt_audit.errors import Cancelled, Status, TaskError
from swt_audit.evaluation.generated_tests import files_to_run
from swt_audit.generation import prompts
from swt_audit.generation.brief import Brief, Generated
from swt_audit.generation.folder_copy import changes_in, lay_out
from swt_audit.generation.zero_shot import attempt_from
from swt_audit.models.replies import Replies
from swt_audit.repositories.repository import commit_folder

_SECRET_NAME = re.compile(r"(?i)key|token|secret|password")
_ADDED_LINE = re.compile(r"(?m)^\+.*")
_SHORTEST_SECRET = 20  # a shorter one may be a word, such as "password", that code uses too
_LONGEST_LOG = 1 << 20


@dataclass(frozen=True)
class Session:
    """What `sandboxed` needs, in a process of its own."""

    issue: Issue
    offered: Lock | None
    settings: dict[str, object]
    workspace: Path


SESSION = TypeAdapter(Session)


def _without_secrets(text: str) -> str:
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, f"[{name}]")
    return text


def _sandboxed_script(brief: Brief, folder: Path, workspace: Path) -> Path:
    settings = vars(replace(brief.services.settings, environments=None, jobs=1))
    settings["cache"] = str(brief.services.cache.root)
    session, script = folder / "session.json", folder / "sandboxed"
    session.write_bytes(SESSION.dump_json(Session(brief.issue, brief.offered, settings, workspace)))
    # -P: the working folder is the task's, and must not be imported from.
    argv = [sys.executable, "-P", "-m", "swt_audit.generation.sandboxed", str(session)]
    script.write_text(f'#!/bin/sh\ncd {shlex.quote(os.getcwd())}\nexec {shlex.join(argv)} "$@"\n')
    script.chmod(0o755)
    return script


class OwnAgent:
    def __init__(self, command: str, seconds: float, replies: Replies) -> None:
        self._command, self._seconds, self._replies = command, seconds, replies
        self._running: set[int] = set()
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()
        for group in list(self._running):
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)

    def _exit_code(self, workspace: Path, variables: dict[str, str], log: Path) -> int | None:
        if self._cancelled.is_set():
            raise Cancelled
        with log.open("wb") as output:
            process = subprocess.Popen(
                ["bash", "-c", self._command],
                cwd=workspace,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self._running.add(process.pid)
        try:
            return process.wait(self._seconds)
        except subprocess.TimeoutExpired:
            return None
        finally:
            self._running.discard(process.pid)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _work(self, brief: Brief, prompt: str) -> dict[str, str]:
        with brief.services.cache.scratch({"prompt.md": prompt}) as folder:
            (workspace := folder / "workspace").mkdir()
            lay_out(brief, workspace)
            commit_folder(workspace, f"{brief.bench.tree.date}T00:00:00Z")
            variables = {
                "SWT_AUDIT_WORKSPACE": str(workspace),
                "SWT_AUDIT_PROMPT": str(folder / "prompt.md"),
                "SWT_AUDIT_INSTANCE_ID": brief.issue.instance_id,
                "SWT_AUDIT_SANDBOXED": str(_sandboxed_script(brief, folder, workspace)),
            }
            code = self._exit_code(workspace, variables, folder / "log")
            if self._cancelled.is_set():
                raise Cancelled
            patch = brief.bench.patcher.as_diff(changes := changes_in(brief, workspace))
            log = _without_secrets((folder / "log").read_text(errors="replace"))[-_LONGEST_LOG:]
        ending = (
            "ran out of --agent-timeout" if code is None else f"exited with {code}" * bool(code)
        )
        # Not stored, so that a repeat tries again: agents also end so when their model fails.
        if not patch or (ending and not files_to_run(brief.bench, changes)):
            ending = ending or "changed nothing"
            said = log.strip().rpartition("\n")[2][:200]
            raise TaskError(
                Status.MODEL_UNAVAILABLE, f"the agent {ending}: {said}".removesuffix(": "), log
            )
        patch = _ADDED_LINE.sub(lambda line: _without_secrets(line[0]), patch)
        return {"patch": patch, "log": log, "ending": ending}

    def __call__(self, brief: Brief) -> Generated:
        bench = brief.bench
        prompt = prompts.for_agent(brief)
        prompt += "\n\nRun every command as: \"$SWT_AUDIT_SANDBOXED\" 'COMMAND'"
        request = {"agent": _without_secrets(self._command), "prompt": prompt}
        request |= {"tree": bench.tree.commit}
        if (done := self._replies.find(request)) is None:
            done = self._work(brief, prompt)
            self._replies.save(request, done)
        changes = bench.patcher.carefully(done["patch"]).changes if done["patch"] else {}
        warnings = [f"the agent {done['ending']}"] * bool(done["ending"])
        return Generated(attempt_from(bench, changes, *warnings), log=done["log"])
