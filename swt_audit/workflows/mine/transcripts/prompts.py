"""Makes a task's statement from the requests that a change was traced to."""

from collections.abc import Mapping, Sequence

from swt_audit.claims.requests import Request
from swt_audit.source.patches.line_changes import line_changes
from swt_audit.workflows.mine.drop_reasons import Dropped, DropReason
from swt_audit.workflows.mine.transcripts.secrets import redacted, secrets_in, vendors_secrets
from swt_audit.workflows.mine.transcripts.tracing import Trace, in_order

_MOST_EARLIER = 3  # turns


def _with_earlier_turns(request: Request, elsewhere: Mapping[Request, bool]) -> list[Request]:
    chain = [request]
    while True:
        last = chain[-1]
        unseen = {
            "an image": last.has_image,
            "a slash command": last.is_command,
            "what the agent said": last.cites_the_agent,
        }
        for what in filter(unseen.get, unseen):
            raise Dropped(DropReason.NEEDS_CONTEXT, f"turn {last.turn} refers to {what}")
        if not last.is_follow_up:
            return chain
        if last.previous is None or len(chain) > _MOST_EARLIER:
            raise Dropped(DropReason.NEEDS_CONTEXT, f"turn {request.turn} does not say what to do")
        if elsewhere.get(last.previous):
            why = f"turn {last.turn} follows on from a request for another change"
            raise Dropped(DropReason.NEEDS_CONTEXT, why)
        chain.append(last.previous)


class Prompts:
    def __init__(self, traces: Sequence[Trace], *, redact: bool) -> None:
        self._traces = {trace.change.sha: trace for trace in traces}
        self._traced = {request for trace in traces for request in trace.requests}
        self._redact = redact

    def requests_of(self, sha: str) -> list[Request]:
        """Returns the requests for a change, with the turns that they need. Raises `Dropped`."""
        trace = self._traces[sha]
        if not trace.written:
            raise Dropped(DropReason.UNTRACED)
        if trace.is_reverted or trace.is_split:
            why = "it was reverted" if trace.is_reverted else "its request has other commits too"
            raise Dropped(DropReason.UNTRACED, why)
        own = trace.requests
        elsewhere = {request: request not in own for request in self._traced}
        return in_order({one for last in own for one in _with_earlier_turns(last, elsewhere)})

    def text_of(self, sha: str, patches: str) -> str:
        """Returns the developer's words. Raises `Dropped` if a secret would stay in the patches."""
        text = "\n\n".join(request.text for request in self.requests_of(sha))
        if not self._redact:
            return text
        added = "\n".join(line for file in line_changes(patches) for line in file.added)
        if any(vendors_secrets(added)) or any(secret in patches for secret in secrets_in(text)):
            raise Dropped(DropReason.SECRET)
        return redacted(text)
