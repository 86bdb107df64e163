"""Loads `witness_probe.py`, which runs in the sandbox, to compare values by its rules here too."""

import importlib.util
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from swt_audit.core.resources import HARNESS

PATH = HARNESS / "witness_probe.py"

_spec = importlib.util.spec_from_file_location("witness_probe", PATH)
assert _spec and _spec.loader
_module = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_module)

# The words with which these kinds of observation start, as text.
OPENINGS = {"raises": "raises ", "crash": "crashes with ", "failure": "a failure: "}


class Observation(NamedTuple):
    """What some code gave, raised, warned of or printed, as a probe reports it."""

    # Only the changed code's own `raise` is "raises". A "failure" is of a test's assertion.
    kind: Literal["value", "raises", "crash", "failure", "warnings", "output"]
    text: str  # the value, the class of the exception or of each warning, or the message
    classes: tuple[str, ...] = ()  # the value's class and its bases

    def __str__(self) -> str:
        if self.is_side_effect:
            return repr(self.text) if self.text else "none"
        return OPENINGS.get(self.kind, "") + self.text

    def is_like(self, other: "Observation | None") -> bool:
        """Whether the two are equal, their classes apart."""
        return other is not None and (self.kind, self.text) == (other.kind, other.text)

    @property
    def is_error(self) -> bool:
        return self.kind in ("raises", "crash")

    @property
    def has_failed(self) -> bool:
        """Whether it is a crash or a failed assertion. With gold, that sets no standard."""
        return self.kind in ("crash", "failure")

    @property
    def is_side_effect(self) -> bool:
        return self.kind in ("warnings", "output")


TOO_SLOW = Observation(*_module.TOO_SLOW)
describe: Callable[[object], str] = _module.describe
differs: Callable[[Observation, Observation], bool] = _module.differs
module_of: Callable[[str], str] = _module.module_of
neighbours: Callable[[object, Sequence[object]], list[object]] = _module.neighbours
