"""Compares what probes observed with each candidate fix, and with none."""

from collections.abc import Mapping
from dataclasses import dataclass

from swt_audit.auditing.differential.oracles import is_behaviour, is_left_open
from swt_audit.auditing.differential.probe_code import ObservationKey, Observations, ProbeCode
from swt_audit.auditing.differential.probe_runtime import TOO_SLOW, Observation, differs
from swt_audit.auditing.static.stated_outputs import wanted_outputs
from swt_audit.workflows.filter.matrix import ERROR, NO_VALUE, NOT_REACHED, RAISED, Input

# The results of assertions that allow several values, such as any text with some word in it.
_OLD_VALUE = "the value from before the fix"
_NEW_VALUE = "another value"


@dataclass(frozen=True)
class Comparison:
    given: Input
    results: Mapping[str, str]  # by fix

    @property
    def split(self) -> object:
        """Is equal for inputs that divide the fixes in the same way."""
        values = [*NO_VALUE, self.given.before, *self.results.values()]
        return *self.given.wanted, *map(values.index, values)


def result_at(
    code: ProbeCode, unfixed: Observations, observed: Observations, key: ObservationKey
) -> str:
    """Returns an observation without what right fixes may differ in, such as the kind of error."""
    value = observed.get(key)
    if value is None:
        return NOT_REACHED
    if value.has_failed:
        return ERROR
    if value.is_error:
        return RAISED
    if is_left_open(code.probes[key.probe], key.label):
        return _OLD_VALUE if value.is_like(unfixed.get(key)) else _NEW_VALUE
    return value.text


def _look_alike(one: str, other: str) -> bool:
    return not differs(Observation("value", one), Observation("value", other))


def _compared(
    code: ProbeCode, unfixed: Observations, fixed: Mapping[str, Observations], key: ObservationKey
) -> Comparison:
    probe, before = code.probes[key.probe], result_at(code, unfixed, unfixed, key)
    results = {fix: result_at(code, unfixed, observed, key) for fix, observed in fixed.items()}
    wanted = wanted_outputs(probe.examples, key.label, list(results.values()))
    # Values that no caller could tell apart, such as `False` and `None`, get one spelling.
    values = [one for one in (before, *results.values()) if one not in NO_VALUE]
    for fix, own in results.items():
        if own in values and not wanted:
            results[fix] = next(one for one in values if _look_alike(one, own))
    return Comparison(Input(f"{probe.place}, {key.label}", before, wanted), results)


def comparisons(
    code: ProbeCode, unfixed: Observations, fixed: Mapping[str, Observations]
) -> dict[ObservationKey, Comparison]:
    """Returns each input whose result some fix changes, or the prompt states."""
    runs = [unfixed, *fixed.values()]
    slow = {key.probe for observed in runs for key in observed if observed[key] == TOO_SLOW}
    # Generated tests print much, such as the wording of errors, in which right fixes differ.
    given = {key for observed in runs for key in observed if not observed[key].is_side_effect}
    keys = sorted(key for key in given if key.probe not in slow)
    visible = (key for key in keys if is_behaviour(code.probes[key.probe], key.label))
    found = {key: _compared(code, unfixed, fixed, key) for key in visible}
    return {
        key: one
        for key, one in found.items()
        if one.given.wanted or set(one.results.values()) != {one.given.before}
    }
