"""A mutant: a copy of the gold patch with a change that is meant to make it wrong."""

from collections.abc import Callable
from dataclasses import dataclass

from swt_audit.source.changes import Changes


@dataclass(frozen=True)
class Mutant:
    operator: str
    description: str
    changes: Changes  # to the tree that has the gold patch
    place: str = ""  # `path:line`, if it changes one piece of code
    # Whether it reverts a part of gold that is more than wording. That is slow to work out.
    omits_behaviour: Callable[[], bool] = lambda: False
    is_in_fix: bool = True  # or else it changes nearby code, or takes a condition from there
