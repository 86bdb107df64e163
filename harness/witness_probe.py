"""Records the values that a test observes, and compares them with those under the gold patch.

swt-audit copies this file beside the tests that it writes, so it imports nothing of the harness.
"""

import contextlib
import cProfile
import dis
import hashlib
import importlib
import inspect
import io
import itertools
import json
import os
import re
import signal
import sys
import time
import types
import warnings
from collections import Counter
from typing import Any, Dict, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Set, Tuple

_THE_TEST = "the test"
_CALL = re.compile(r"call \d+ of \w+\(")
_STARTS_A_PROCESS = re.compile(r"built-in method \w+\.(fork_exec|fork|posix_spawnp?|system)>")
_LONGEST = 240
_CALLS = 8
# What depends on the run or the machine. Two runs can agree on a duration by chance.
_NOISE = re.compile(
    r"(?<= at )0x[0-9a-f]+|(?<=/tmp)/[^\s'\"]+|\b\d+\.\d+ ?(?:[mu]?s|secs?|seconds)\b"
    r"|/[\w/.-]*(?=/(?:bin|lib)/python)"
)
_EMPTY = {"None", "False", "0", "''", "b''", "[]", "{}"}
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_TESTS_FILE = re.compile(r"(^|/)(unit)?test(s|ing)?[/_.]|_tests?\.py$|/_pytest/")
_PLAIN = (bool, int, complex, str, bytes, type(None))
_FAMILIES = [(int, float), (list, tuple, types.GeneratorType), (set, frozenset)]

_now, _cpu_time = time.monotonic, time.process_time  # bound now, because tests freeze the clock


class _TooSlow(BaseException):
    pass


class Observation(NamedTuple):
    """What some code gave, raised, warned of or printed. `probe_runtime.py` has the details."""

    kind: str
    text: str
    classes: Tuple[str, ...] = ()


NO_ERROR = Observation("value", "no error")
TOO_SLOW = Observation("crash", _TooSlow.__name__)


def _spell(value: Any, depth: int) -> str:
    if isinstance(value, float):  # rounding errors are no behaviour
        return f"{value + 0:.6g}" if abs(value) < 1e6 else f"{value:.0f}"
    if isinstance(value, _PLAIN):
        return repr(value)
    if depth < 0:
        return "..."
    if isinstance(value, types.GeneratorType):
        value = list(itertools.islice(value, 100))
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(_spell(item, depth - 1) for item in value) + "]"
    if isinstance(value, (set, frozenset)):
        return "{" + ", ".join(sorted(_spell(item, depth - 1) for item in value)) + "}"
    if isinstance(value, dict):
        pairs = (_spell(k, depth - 1) + ": " + _spell(v, depth - 1) for k, v in value.items())
        return "{" + ", ".join(sorted(pairs)) + "}"
    if isinstance(value, BaseException):  # its wording is no behaviour
        return type(value).__name__
    if any("__repr__" in vars(kind) for kind in type(value).__mro__[:-1]):
        return repr(value)
    public = {k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}
    return type(value).__name__ + _spell(public, min(depth - 1, 1))


def _short(text: str) -> str:
    text = _NOISE.sub("", text).encode("ascii", "backslashreplace").decode()
    if len(text) <= _LONGEST:
        return text
    return text[:_LONGEST] + "... #" + hashlib.md5(text.encode()).hexdigest()[:8]


def describe(value: Any) -> str:
    return _short(_spell(value, 4))


def observe(value: Any) -> Observation:
    # A right fix may as well give 2.0 for 2, a tuple for a list, or a dict for a defaultdict.
    alike = next((family for family in _FAMILIES if isinstance(value, family)), ())
    own = (one for one in type(value).__mro__[:-1] if one.__module__ != "collections")
    names = (one.__name__ for one in [*(one for one in own if one not in alike), *alike])
    return Observation("value", describe(value), tuple(n for n in names if not n.startswith("_")))


def differs(gold: Observation, other: Observation) -> bool:
    """Whether a caller would notice the difference. Inputs that crash gold do not count."""
    if gold.kind in ("crash", "failure") or other == TOO_SLOW:
        return False
    if gold.kind == "raises" and other.kind in ("raises", "crash"):
        return other.kind == "crash" and gold.text != other.text
    if gold.kind != other.kind:
        return True
    if gold.kind in ("warnings", "output"):  # a right fix may reword them
        return bool(gold.text) != bool(other.text)
    # Where one gives a truth value, callers can only rely on the other's truth.
    pair = {gold.text, other.text}
    if "False" in pair and pair <= _EMPTY or "True" in pair and not pair & _EMPTY:
        return False
    return len(pair) > 1 or not set(gold.classes[:1]) <= set(other.classes)  # a subclass will do


def neighbours(value: Any, hints: Sequence[Any] = ()) -> List[Any]:
    """Returns nearby values of the same type. `hints` are constants from the prompt and gold."""
    found: List[Any] = []
    alike = [hint for hint in hints if type(hint) is type(value)]
    if type(value) is bool:
        found = [not value]
    elif type(value) in (int, float):
        found = [value + 1, 0 * value, -value, value - 1, 2 * value + 1, *alike[:3]]
    elif type(value) is str:
        found = [value.swapcase(), "", value * 2, value + " ", " " + value, value[:-1], *alike[:3]]
        for mark in [hint for hint in alike if len(hint) <= 2][:3]:
            found += [value + mark, mark + value]
        found += [value + "\n", value + "\xe9"]
    elif type(value) in (list, tuple):
        found = [value[:0], value[1:], value[:-1], value[::-1], value + value[:1]]
    elif type(value) in (dict, set):
        found = [type(value)()]
    distinct = {describe(other): other for other in found}
    distinct.pop(describe(value), None)
    return list(distinct.values())


def module_of(path: str) -> str:
    return re.sub(r"^(src|lib)/|(/__init__)?\.py$", "", path).replace("/", ".")


@contextlib.contextmanager
def _hang_limit(limits: Optional[Sequence[float]]) -> Iterator[None]:
    """Ends code that uses more CPU seconds than the first limit, or idles for the second.

    Waiting for a busy machine's CPU is neither, so load does not end it.
    """
    if limits is None:
        yield
        return
    cpu, idle = limits
    used = [_cpu_time()]

    def stop(*_: Any) -> None:
        raise _TooSlow

    def stop_if_idle(*_: Any) -> None:
        used.append(_cpu_time())
        if used[-1] - used[-2] < idle / 200:
            raise _TooSlow

    timers = [
        (signal.ITIMER_PROF, signal.SIGPROF, stop, cpu),
        (signal.ITIMER_REAL, signal.SIGALRM, stop_if_idle, idle),
        # Compiled code runs no handler of Python's, so its process must end.
        (signal.ITIMER_VIRTUAL, signal.SIGVTALRM, signal.SIG_DFL, 10 * cpu),
    ]
    with contextlib.ExitStack() as stack:
        for timer, number, handler, seconds in timers:
            stack.callback(signal.signal, number, signal.signal(number, handler))  # type: ignore[arg-type]
            stack.callback(signal.setitimer, timer, 0)
            signal.setitimer(timer, seconds, seconds)
        yield


@contextlib.contextmanager
def fails_if_hung(limits: Sequence[float]) -> Iterator[None]:
    try:
        with _hang_limit(limits):
            yield
    except _TooSlow:
        raise AssertionError("the test hangs") from None


def _call_again(frame: Any, arguments: Dict[str, Any]) -> Any:
    def cell(value: Any) -> Any:
        return (lambda: value).__closure__[0]  # type: ignore[index]

    code, named = frame.f_code, dict(arguments)
    cells = tuple(cell(frame.f_locals.get(name)) for name in code.co_freevars)
    function = types.FunctionType(code, frame.f_globals, closure=cells)
    _, star, stars, _ = inspect.getargvalues(frame)
    positional = [named.pop(name) for name in code.co_varnames[: code.co_argcount]]
    positional += named.pop(star) if star else []
    named.update(named.pop(stars) if stars else {})
    return function(*positional, **named)


class _Tee:
    """A stream that keeps a copy of what it passes on, since the test may capture that too."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.written: List[str] = []

    def write(self, text: str) -> Any:
        self.written.append(str(text))
        return self._stream.write(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    __class__ = property(lambda self: self._stream.__class__)


@contextlib.contextmanager
def _classes_warned() -> Iterator[Set[str]]:
    """Collects the names of warnings' classes, and passes each on to whoever else records them."""
    names: Set[str] = set()
    with warnings.catch_warnings():
        show = warnings.showwarning

        def note(message: Any, category: Any, *rest: Any, **named: Any) -> None:
            names.add(category.__name__)
            show(message, category, *rest, **named)

        warnings.showwarning = note
        yield names


def work_of(profile: cProfile.Profile) -> Tuple[int, int]:
    """Returns how many calls were counted, and how many of them started a process."""
    entries: Any = profile.getstats()
    built_in = (one for one in entries if isinstance(one.code, str))
    starts = (one for one in built_in if _STARTS_A_PROCESS.search(one.code))
    return sum(one.callcount for one in entries), sum(one.callcount for one in starts)


class Probe:
    """A context manager for a test's body. It fails if an observation is not as `expected`.

    `hang_limits` are for the search for inputs. A test that judges a patch has none, and must
    also reach each step that it expects.
    """

    def __init__(
        self,
        name: str,
        case: Any = None,
        changed: Sequence[Tuple[str, str]] = (),
        expected: Optional[Dict[str, Dict[str, Any]]] = None,
        hang_limits: Optional[Sequence[float]] = None,
    ) -> None:
        parameters = re.search(r"\[.*\]", os.environ.get("PYTEST_CURRENT_TEST", ""))
        self.name = name
        self.owner = "" if case is None else type(case).__name__
        self.case = self.owner + (parameters[0] if parameters else "")
        self.changed = changed  # files and functions
        self.expected = None if expected is None else expected.get(self.case, {})
        self.hang_limits = hang_limits
        self.seen: Dict[str, Observation] = {}
        self.counts: Dict[str, int] = Counter()
        self.namespace: Dict[str, Any] = {}
        self.stack = contextlib.ExitStack()
        self.profile = cProfile.Profile()

    def __enter__(self) -> "Probe":
        self.stack.enter_context(_hang_limit(self.hang_limits))
        self.warned = self.stack.enter_context(_classes_warned())
        self.output = _Tee(sys.stdout)
        self.stack.enter_context(contextlib.redirect_stdout(self.output))
        self.started = _cpu_time(), _now()
        return self

    def __exit__(self, kind: Any, error: Any, trace: Any) -> bool:
        self.stack.close()
        sys.setprofile(None)
        ending = self.seen[_THE_TEST] = self._ending(error) if error else NO_ERROR
        if all(seen.kind == "value" for seen in self.seen.values()):
            self._note_side_effects()
        notes = os.environ.get("SWT_AUDIT_NOTES")
        if notes:
            seconds = [_cpu_time() - self.started[0], _now() - self.started[1]]
            note = [self.name, self.case, self.seen, seconds, work_of(self.profile)]
            with open(notes, "a") as file:
                file.write(json.dumps(note) + "\n")
        for key, fields in (self.expected or {}).items():
            gold, seen = Observation(*fields), self.seen.get(key)
            if seen and differs(gold, seen):
                raise AssertionError(f"{key}: {seen}, in place of {gold}")
            # Another right fix need not call the functions that gold calls.
            if not seen and self.hang_limits is None and (error or not _CALL.match(key)):
                raise AssertionError(f"{key} was not reached; the test ended with: {ending.text}")
        return True

    def _note_side_effects(self) -> None:
        # A ResourceWarning comes whenever the garbage collector happens to run.
        classes = self.warned - {"ResourceWarning"}
        self.seen["its warnings"] = Observation("warnings", ", ".join(sorted(classes)))
        self.seen["its output"] = Observation(
            "output", _short("".join(self.output.written).strip())
        )

    def count_work(self) -> None:
        """Counts the test's calls, which unlike its time do not depend on the machine."""
        with contextlib.suppress(ValueError):  # another profiler is running
            self.stack.callback(self.profile.disable)
            self.profile.enable()

    def _is_changed(self, code: Any) -> bool:
        return any(code.co_name == n and code.co_filename.endswith(p) for p, n in self.changed)

    def _ending(self, error: BaseException) -> Observation:
        trace: Any = error.__traceback__
        while trace.tb_next:
            trace = trace.tb_next
        code = trace.tb_frame.f_code
        is_raise = dis.opname[code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"
        is_failure = isinstance(error, AssertionError) or type(error).__name__ == "Failed"
        if is_failure and _TESTS_FILE.search(code.co_filename) and not self._is_changed(code):
            return Observation("failure", _short(str(error)))
        kind = "raises" if is_raise and self._is_changed(code) else "crash"
        return Observation(kind, type(error).__name__)

    def _note(self, label: str, seen: Observation) -> None:
        self.counts[label] += 1
        count = self.counts[label]
        self.seen[f"{label} (#{count})" if count > 1 else label] = seen

    @contextlib.contextmanager
    def step(self, label: str) -> Iterator[List[Any]]:
        """Replaces an assertion: records the values put in the list, or else the exception."""
        values: List[Any] = []
        try:
            yield values
            seen = observe(values[0]) if values else NO_ERROR
            if len(values) > 1:
                seen = seen._replace(text=describe(values))
        except _TooSlow:
            raise
        except BaseException as error:
            seen = self._ending(error)
        self._note(label, seen)

    def _changed_modules(self) -> Dict[str, Any]:
        """Returns the changed modules' globals, since a prompt often leaves its imports out."""
        names: Dict[str, Any] = {}
        for path, _ in self.changed:
            with contextlib.suppress(Exception):
                names.update(vars(importlib.import_module(module_of(path))))
        return names

    def prints(self, source: str, namespace: Dict[str, Any]) -> None:
        """Runs a statement as the interactive interpreter does, and sees what it shows."""
        self.namespace = self.namespace or {**self._changed_modules(), **namespace}
        shown, hook, sys.displayhook = io.StringIO(), sys.displayhook, sys.__displayhook__
        try:
            with contextlib.redirect_stdout(shown):
                exec(compile(source + "\n", "<prompt>", "single"), self.namespace)
            self._note(source, Observation("value", _short(shown.getvalue().strip())))
        except (Exception, SystemExit) as error:
            self._note(source, self._ending(error))
        finally:
            sys.displayhook = hook

    def watch(self, hints: Sequence[Any] = ()) -> None:
        """Repeats each later call of a changed function with other arguments."""
        names = {name for _, name in self.changed}
        calls: Dict[str, int] = Counter()

        def on_event(frame: Any, event: str, _: Any) -> None:
            code = frame.f_code
            if event != "call" or code.co_name not in names or not self._is_changed(code):
                return
            is_resumed = frame.f_lineno > code.co_firstlineno and code.co_flags & _RESUMABLE
            calls[code.co_name] += not is_resumed
            call = f"call {calls[code.co_name]} of {code.co_name}("
            is_wanted = self.expected is None or any(key.startswith(call) for key in self.expected)
            if is_wanted and not is_resumed and calls[code.co_name] <= _CALLS:
                left = signal.setitimer(signal.ITIMER_REAL, 0)  # waiting for the fork is not idling
                self.seen.update(self._in_fork(frame, call, hints))
                signal.setitimer(signal.ITIMER_REAL, *left)

        sys.setprofile(on_event)

    def _in_fork(self, frame: Any, call: str, hints: Sequence[Any]) -> Dict[str, Observation]:
        """Repeats a call in a fork, so that its side effects do not reach the test."""
        reading, writing = os.pipe()
        child = os.fork()
        if child == 0:
            try:
                left = {key for key in self.expected or () if key.startswith(call)}
                for key, seen in self._repeated(frame, call, hints):
                    os.write(writing, json.dumps([key, seen]).encode() + b"\n")
                    if left == {key}:  # a later call may be one that hangs
                        break
                    left.discard(key)
            finally:
                os._exit(0)
        os.close(writing)
        with io.FileIO(reading) as pipe:
            lines = pipe.readall().splitlines()
        os.waitpid(child, 0)
        pairs = map(json.loads, lines)
        return {key: Observation(kind, text) for key, (kind, text, _) in pairs}

    def _repeated(
        self, frame: Any, call: str, hints: Sequence[Any]
    ) -> Iterator[Tuple[str, Observation]]:
        with _hang_limit(self.hang_limits):
            names, star, stars, values = inspect.getargvalues(frame)
            given = {name: values[name] for name in [*names, star, stars] if name}
            changes = [{name: other} for name in names for other in neighbours(given[name], hints)]
            shown = ", ".join(f"{name}={describe(value)[:80]}" for name, value in given.items())
            for change in [{}, *changes]:
                key = f"{call}{shown})"
                key += "".join(f", but with {k}={describe(v)[:80]}" for k, v in change.items())
                try:
                    result = _call_again(frame, dict(given, **change))
                    yield key, Observation("value", describe(result))
                except Exception as error:
                    yield key, self._ending(error)
