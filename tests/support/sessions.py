"""Scripted sessions with requests and edits, in Claude Code's and Codex's formats.

A turn is (time, request, steps). A step is a shell command, or (path, old text, new text), where
an old text of None writes the whole file.
"""

import json

ROOT = "/home/dana/project"


def _claude_call(step):
    if isinstance(step, str):
        return "Bash", {"command": step}
    path, old, new = step
    if old is None:
        return "Write", {"file_path": f"{ROOT}/{path}", "content": new}
    return "Edit", {"file_path": f"{ROOT}/{path}", "old_string": old, "new_string": new}


def claude_code(turns):
    for when, request, steps in turns:

        def line(kind, content, when=when):
            message = {"role": kind, "content": content}
            return {"type": kind, "timestamp": when, "cwd": ROOT, "message": message}

        yield line("user", request)
        for number, step in enumerate(steps):
            name, given = _claude_call(step)
            key = f"{when}-{number}"
            yield line("assistant", [{"type": "tool_use", "id": key, "name": name, "input": given}])
            yield line("user", [{"type": "tool_result", "tool_use_id": key, "content": "ok"}])
        yield line("assistant", [{"type": "text", "text": "Done."}])


def _codex_call(step):
    if isinstance(step, str):
        arguments = json.dumps({"command": ["bash", "-lc", step]})
        return {"type": "function_call", "name": "shell", "arguments": arguments}
    path, old, new = step
    lines = [f"*** Add File: {path}"] if old is None else [f"*** Update File: {path}", "@@"]
    lines += [f"-{line}" for line in (old or "").splitlines()]
    lines += [f"+{line}" for line in new.splitlines()]
    patch = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
    return {"type": "custom_tool_call", "name": "apply_patch", "input": patch}


def codex(turns):
    yield {"type": "session_meta", "payload": {"cwd": ROOT}}
    for when, request, steps in turns:

        def line(payload, kind="response_item", when=when):
            return {"timestamp": when, "type": kind, "payload": payload}

        def said(role, text):
            return line({"type": "message", "role": role, "content": [{"text": text}]})

        yield line({"type": "task_started"}, "event_msg")
        yield said("user", f"<environment_context><cwd>{ROOT}</cwd></environment_context>")
        yield said("user", request)
        for number, step in enumerate(steps):
            call, key = _codex_call(step), f"{when}-{number}"
            yield line({**call, "call_id": key})
            yield line({"type": call["type"] + "_output", "call_id": key, "output": "ok"})
        yield said("assistant", "Done.")


def write_session(path, form, turns):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in form(turns)))
