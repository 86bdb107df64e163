"""One task's results, as candidate fixes by tests. It is all that a policy sees.

It holds no model's name, so no policy can favour a model.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from swt_audit.core.lazy import lazy

# The results of inputs that end in an exception, whose type and wording may be any.
RAISED = "an exception that a changed function raises"
ERROR = "a crash"
NOT_REACHED = "no result"  # the test ended earlier, or went another way
NO_VALUE = (RAISED, ERROR, NOT_REACHED)


@dataclass(frozen=True)
class Input:
    """Some code whose result a fix changes, or the prompt states."""

    code: str
    before: str  # its result with no fix
    wanted: Sequence[str] = ()  # the results that the prompt allows, if it says


@dataclass(frozen=True, kw_only=True)
class Fix:
    fault: str = ""  # why it cannot be right, whatever the tests say
    essence: str = ""  # a digest that equivalent fixes share; matrix.jsonl has it by this name
    size: int = 0  # changed lines
    overlap: float = 0  # the mean share of another fix's changed lines that it has too
    passed: frozenset[str] = frozenset()  # the generated tests that pass with it
    broken: frozenset[str] = frozenset()  # the repository's tests that it breaks
    reached: bool = False  # the repository's own tests ran a changed line
    results: tuple[str, ...] = ()  # for each of the matrix's inputs, if it was run on them

    @lazy
    def behaviour(self) -> tuple[str, ...]:
        """Is equal for fixes that no input told apart."""
        return tuple(ERROR if result == RAISED else result for result in self.results)


@dataclass(frozen=True)
class Matrix:
    fixes: Sequence[Fix]
    # Whether each generated test passes with no fix. None: it is skipped, or not there.
    before: Mapping[str, bool | None] = field(default_factory=dict)
    flaky: frozenset[str] = frozenset()
    error: str | None = None  # why no test could be run
    is_cut_short: bool = False  # the error may not recur, so no fix is kept
    warnings: Sequence[str] = ()
    inputs: Sequence[Input] = ()

    @lazy
    def viable(self) -> Sequence[Fix]:
        return [fix for fix in self.fixes if not fix.fault]

    @lazy
    def _votes_by_digest(self) -> Counter[str]:
        return Counter(fix.essence for fix in self.viable)

    @lazy
    def results_by_input(self) -> Sequence[Counter[str]]:
        """How many viable fixes give each result, for each input."""
        ran = (fix.results for fix in self.viable if fix.results)
        return list(map(Counter, zip(*ran, strict=True)))

    def votes(self, fix: Fix) -> int:
        """Counts the viable fixes that are equivalent to this one, itself included."""
        return self._votes_by_digest[fix.essence]

    def fixed_by(self, fix: Fix) -> frozenset[str]:
        """Returns the generated tests that the fix turns from failing to passing."""
        return frozenset(test for test in fix.passed if self.before[test] is False)

    def steadily_fixed_by(self, fix: Fix) -> frozenset[str]:
        """Returns the tests that the fix turns from failing to passing, without flaky ones."""
        return self.fixed_by(fix) - self.flaky

    def group_of(self, fix: Fix) -> frozenset[str]:
        """Returns the steady tests that the fix passes. Fixes agree if these are the same."""
        return fix.passed - self.flaky
