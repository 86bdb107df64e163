"""How many tests a search for wrong patches runs, and how much work they may do."""

from dataclasses import replace

from swt_audit.auditing.context import CheckContext
from swt_audit.engine.fork_server import MutantBatch, WorkLimits
from swt_audit.languages.base import Feature

MOST_MUTANTS = 100
_MOST_AROUND = 60
_FEW_MUTANTS = 40
_MOST_ALONE = 30  # each is a build, and a whole run of the tests
_MOST_BESIDE_SCHEMA = 4
_TESTS_PER_MUTANT = 50  # of those that reach the mutated code
_TESTS_OF_ANY_REACH = 300  # where it is not known which do
# Python makes some four million calls a second.
_CALLS_A_SURVEY = 32_000_000
_CALLS_A_TEST = 1 << 23
_CALLS_A_MUTANT = 3_000_000
_SHORTEST_WORD = 3


def limited(context: CheckContext, batch: MutantBatch, exempt: list[str]) -> MutantBatch:
    """Returns the batch with the audit's limits. The `exempt` tests run whatever they cost."""
    effort, names = context.effort, {name.strip("_").lower() for _, name in context.fix.functions}
    work = WorkLimits(
        survey=_CALLS_A_SURVEY * effort,
        test=_CALLS_A_TEST << (effort - 1).bit_length(),
        mutant=_CALLS_A_MUTANT * effort,
        words=sorted(name for name in names if len(name) >= _SHORTEST_WORD),
        exempt=exempt,
    )
    most = _TESTS_PER_MUTANT if context.prepared.has(Feature.FORKS) else _TESTS_OF_ANY_REACH
    return replace(batch, most_tests=most * effort, work=work)


def most_around(context: CheckContext, in_fix: int) -> int:
    """Returns how many mutants may be of the code around a fix that has `in_fix` of its own."""
    if context.prepared.has(Feature.FORKS):
        return _MOST_AROUND * context.effort
    # Each takes a process, so they only make up for a small fix.
    has_schemata = context.prepared.has(Feature.SCHEMATA)
    return max(0, _FEW_MUTANTS * context.effort - in_fix) if has_schemata else 0


def most_alone(context: CheckContext, *, is_shared: bool) -> int:
    """Returns how many mutants may get a run of their own. `is_shared`: others needed none."""
    if context.prepared.has(Feature.FORKS):
        return MOST_MUTANTS * context.effort
    return (_MOST_BESIDE_SCHEMA if is_shared else _MOST_ALONE) * context.effort
