"""A mutant: a copy of the gold patch with a change that is meant to make it wrong."""

from dataclasses import dataclass

from swt_audit.source.changes import Changes


@dataclass(frozen=True)
class Mutant:
    operator: str
    description: str
    changes: Changes  # to the tree that has the gold patch
    place: str = ""  # `path:line`, if it changes one piece of code
    omits_behaviour: bool = False  # it reverts a part of gold that is more than wording
    is_in_fix: bool = True  # or else it changes nearby code, or takes a condition from there
