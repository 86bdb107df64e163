"""Calls from a job on a worker to objects that stay on the coordinator, over Dask's queues."""

import inspect
import io
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from typing import Any

from distributed import Client, Queue

from swt_audit.core import cancellation
from swt_audit.core.coordinator_only import CoordinatorOnly

_MOST_AT_ONCE = 256
_POLL_SECONDS = 1


class CallServer:
    """The coordinator's end. A worker's first `Proxy` stands for `root`."""

    def __init__(self, client: Client, name: str, root: CoordinatorOnly) -> None:
        self._client = client
        self._requests = Queue(name, client)
        self._objects: dict[int, object] = {0: root}
        self._cancelled = threading.Event()
        self._pool = ThreadPoolExecutor(_MOST_AT_ONCE)
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self) -> None:
        self._cancelled.set()
        with suppress(Exception):  # the scheduler may be gone
            self._requests.put(None, timeout=_POLL_SECONDS)
        self._pool.shutdown()

    def _serve(self) -> None:
        with suppress(Exception):  # the futures report a lost scheduler
            while request := self._requests.get():
                self._pool.submit(cancellation.bind(self._answer, self._cancelled), *request)
            self._requests.close()

    def _reference(self, value: object) -> int | None:
        if not isinstance(value.__self__ if inspect.ismethod(value) else value, CoordinatorOnly):
            return None
        self._objects[id(value)] = value
        return id(value)

    def _answer(self, reply_to: str, request: bytes) -> None:
        stream = io.BytesIO()
        pickler = pickle.Pickler(stream)
        pickler.persistent_id = self._reference  # type: ignore[method-assign]
        try:
            reference, attribute, arguments, keywords = pickle.loads(request)
            target: Any = self._objects[reference]
            value = getattr(target, attribute) if attribute else target(*arguments, **keywords)
            pickler.dump((value, None))
            reply = stream.getvalue()
        except Exception as error:  # raised again on the worker
            reply = pickle.dumps((None, error))
        with closing(Queue(reply_to, self._client)) as replies:
            replies.put(reply)


class Proxy:
    """A worker's handle on an object or a method of the coordinator's."""

    def __init__(self, client: Client, name: str, reference: int = 0) -> None:
        self._client, self._name, self._reference = client, name, reference

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        vars(self)[attribute] = value = self._request(attribute, (), {})
        return value

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        return self._request("", arguments, keywords)

    def _request(self, *request: object) -> Any:
        replies, reply = Queue(client=self._client), None
        try:
            message = (replies.name, pickle.dumps((self._reference, *request)))
            with closing(Queue(self._name, self._client)) as requests:
                requests.put(message)
            while reply is None:
                cancellation.check()
                with suppress(TimeoutError):
                    reply = replies.get(timeout=_POLL_SECONDS)
        finally:
            replies.close()
        unpickler = pickle.Unpickler(io.BytesIO(reply))
        unpickler.persistent_load = partial(Proxy, self._client, self._name)  # type: ignore[method-assign]
        value, error = unpickler.load()
        if error:
            raise error
        return value
