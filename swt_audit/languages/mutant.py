"""Mutants: copies of the gold patch, each with a change that is meant to make it wrong."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from more_itertools import roundrobin

from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import Edit, EditedTree


@dataclass(frozen=True)
class Mutant:
    operator: str
    description: str
    changes: Changes  # to the tree that has the gold patch
    place: str = ""  # `path:line`, if it changes one piece of code
    # Whether it reverts a part of gold that is more than wording. That is slow to work out.
    omits_behaviour: Callable[[], bool] = lambda: False
    is_in_fix: bool = True  # or else it changes nearby code, or takes a condition from there


def reverted_edits(fix: EditedTree, omits_behaviour: Callable[[Changes], bool]) -> Iterator[Mutant]:
    """Yields mutants that leave out gold's changes to one file, function or place."""

    def is_code(edit: Edit) -> bool:
        is_import = all(re.match(rb"\s*(from|import) |\s*$", line) for line in edit.old + edit.new)
        return not (is_import or edit.path.endswith((".rst", ".md", ".txt")))

    edits = list(filter(is_code, fix.edits))
    groups = {path: list(group) for path, group in groupby(edits, lambda edit: edit.path)}
    for (path, owner), group in groupby(edits, lambda edit: (edit.path, edit.owner)):
        groups.setdefault(f"{owner} of {path}" if owner else path, list(group))
    groups |= {edit.place: [edit] for edit in edits}
    for place, chosen in groups.items():
        if len(chosen) < len(edits) and (changes := fix.undoing(chosen)):
            words = f"leaves out the change to {place}"
            omits = partial(omits_behaviour, changes)
            yield Mutant("reverted edit", words, changes, omits_behaviour=omits)


def in_turn(mutants: Sequence[Mutant]) -> list[Mutant]:
    """Orders mutants round-robin by operator. Of those with equal changes, the first is kept."""
    by_operator: dict[str, list[Mutant]] = {}
    for mutant in {tuple(one.changes.items()): one for one in reversed(mutants)}.values():
        by_operator.setdefault(mutant.operator, []).insert(0, mutant)
    return list(roundrobin(*sorted(by_operator.values(), key=lambda one: mutants.index(one[0]))))
