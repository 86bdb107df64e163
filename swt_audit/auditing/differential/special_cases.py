"""The oracle for a fix that gives the tested values, and mends no input that gives another."""

import re
from collections.abc import Iterator

from swt_audit.auditing.differential.oracles import is_behaviour, is_left_open
from swt_audit.auditing.differential.probe_code import ObservationKey
from swt_audit.auditing.differential.probe_suite import ProbeSuite
from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import EditedTree

FEWEST_SIBLINGS = 3
_LITERAL = re.compile(r"""(?<![\w.])\d+(?:\.\d+)?(?![\w.])|"[^"\n]+"|'[^'\n]+'""")
_LOOKUP = (
    r"(==|\b(in|is|case)\b|\.has|includes)[^=\n]{{0,40}}(?<![\w.]){0}(?![\w.])"
    r"|(?<![\w.]){0}[)\]]?\s*(==|=>|:)"
)


def _varied_values(suite: ProbeSuite) -> Iterator[ObservationKey]:
    """Yields what the copies of fail-to-pass tests observed with gold, given a changed input."""
    for key, gold in suite.stable().items():
        probe = suite.probes[key.probe]
        is_exact = is_behaviour(probe, key.label) and not is_left_open(probe, key.label)
        if probe.varied and probe.fixed_results and gold.kind == "value" and is_exact:
            yield key


def unmended_siblings(suite: ProbeSuite, fix: Changes) -> set[ObservationKey]:
    """Returns the inputs that gold mends, if the fix gives only old or tested values on them all.

    Gold may do more than the prompt asks, so the bug must show on most inputs like the tested one.
    """
    gold, before, other = suite.stable(), suite.unfixed(), suite.observations(fix)
    siblings, unaffected = set[ObservationKey](), list[ObservationKey]()
    for key in filter(other.__contains__, _varied_values(suite)):
        tested = suite.probes[key.probe].fixed_results
        if any(map(gold[key].is_like, tested)):
            continue
        if gold[key].is_like(before.get(key)):
            unaffected.append(key)
        elif other[key].is_like(before.get(key)) or any(map(other[key].is_like, tested)):
            siblings.add(key)
        else:
            return set()
    is_general = len({gold[key] for key in siblings}) >= FEWEST_SIBLINGS
    return siblings if is_general and len(siblings) >= len(unaffected) else set()


def _literals(text: str) -> set[str]:
    return {one.strip("\"'") for one in _LITERAL.findall(text)}


def looks_up_tested_value(fix: EditedTree, gold: EditedTree, tests: EditedTree) -> bool:
    """Whether the fix compares something with a constant that the new tests have and gold lacks.

    It is only a reason to look closer.
    """
    known = _literals(gold.new_text) | _literals(fix.old_text) | {"0", "1"}
    shared = _literals(fix.new_text) & _literals(tests.new_text) - known
    spelled = (rf"""["']?{re.escape(one)}["']?""" for one in shared)
    return any(re.search(_LOOKUP.format(one), fix.new_text) for one in spelled)
