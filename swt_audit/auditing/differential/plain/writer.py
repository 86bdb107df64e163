"""Writes a plain test for a difference that a probe observed, and verifies it.

The probe's test is cut at the statement that differed, in several ways. Each cut records the parts
of its last value with gold and with the other patch, and a part that differs gives the assertion.
"""

import ast
import builtins
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from pydantic import ValidationError

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.distinguishing import DistinguishingTest, verified
from swt_audit.auditing.differential.plain.assertions import Recording, Style, expectations
from swt_audit.auditing.differential.plain.cuts import Cut, cuts_at, statements_of
from swt_audit.auditing.differential.plain.names import name_for
from swt_audit.auditing.differential.plain.prompt_test import prompt_test
from swt_audit.auditing.differential.probe_code import ObservationKey
from swt_audit.auditing.differential.probe_suite import ProbeSuite
from swt_audit.auditing.differential.probes import Probe, is_assertion, step_label, without_count
from swt_audit.auditing.findings import Difference
from swt_audit.core.lazy import lazy, memoized
from swt_audit.core.resources import HARNESS
from swt_audit.core.text import quoted
from swt_audit.source.changes import Changes
from swt_audit.source.python_source import Function
from swt_audit.source.syntax import parse

_HELPER = HARNESS / "value_parts.py"
_MOST_CUTS = 24
_MOST_TRIED = 3
_LINE_LENGTH = 88
_ENDED_EARLIER = Recording(number=-1, error="an error before that")


@dataclass(frozen=True)
class _Draft:
    """A cut with the code that checks its last statement or value. It has yet to be run."""

    cut: Cut
    check: str
    difference: Difference


def _parsed(code: str) -> list[ast.stmt]:
    return tree.body if (tree := parse(code)) else []


def _formatted(function: Function, beside: str) -> str:
    """Returns a test's code, with the quotation marks that the file `beside` it mostly has."""
    import black

    is_double = beside.count('"') > beside.count("'")
    mode = black.Mode(
        line_length=_LINE_LENGTH - function.col_offset, string_normalization=is_double
    )
    return black.format_str(ast.unparse(function), mode=mode).rstrip("\n")


@dataclass(frozen=True)
class _Writer:
    context: CheckContext
    suite: ProbeSuite
    key: ObservationKey
    fix: Changes
    difference: Difference

    @property
    def _probe(self) -> Probe:
        return self.suite.probes[self.key.probe]

    @lazy
    def _style(self) -> Style:
        return Style.of(self.suite.file.source, self._probe.original, self._probe.owner)

    @lazy
    def _is_about_type(self) -> bool:
        return self.suite.expected()[self.key].is_like(self.suite.differing(self.fix)[self.key])

    def _targets(self, label: str) -> tuple[Function, list[ast.stmt]]:
        """Returns the probe's test, and the statements at which the difference may show."""
        probe = self._probe
        if probe.origin == "prompt":
            stable = self.suite.stable()
            own = (key for key in stable if key.probe == self.key.probe)
            failing = {key.label for key in own if stable[key].is_error}
            sources = [one.source for one in probe.examples]
            earlier = sources[: sources.index(label)] if label in sources else []
            usable = [*(code for code in earlier if code not in failing), label]
            changed = {file.path: source for file, source in self.context.fix.sources}
            function = prompt_test(usable, self._style.names, changed, bool(probe.owner))
            return function, function.body[-1:] if label in sources else []
        statements = list(statements_of(probe.function.body))
        labelled = [node for node in statements if step_label(node) == label]
        # Otherwise the test as a whole ended differently.
        is_raised = self.suite.expected()[self.key].is_error
        return probe.function, labelled or [n for n in statements if is_assertion(n) != is_raised]

    @memoized
    def cuts(self) -> list[Cut]:
        label, turn = without_count(self.key.label)
        function, targets = self._targets(label)
        changed = self._probe.varied[1] if self._probe.varied else None
        cuts = (cut for target in targets for cut in cuts_at(function, target, turn, changed))
        distinct = {ast.dump(cut.function) + ast.dump(cut.last): cut for cut in cuts}
        return list(islice(distinct.values(), _MOST_CUTS))

    def _beside(self, codes: Sequence[str]) -> list[tuple[Function, str]]:
        test, owner, file = self._probe.original, self._probe.owner, self.suite.file
        return [(test, file.indented_like(test, owner, code)) for code in codes]

    def _recordings(self, fix: Changes, seed: int = 0) -> Mapping[int, Recording]:
        """Returns what each cut records, unless the classes that inherit it disagree."""
        codes = []
        for number, cut in enumerate(self.cuts()):
            last = ast.unparse(cut.last)
            last = f"seen_.append(({last}))" if isinstance(cut.last, ast.expr) else last
            opening = f"with value_parts.recording({number}, dict(globals(), **locals())) as seen_:"
            block = _parsed(f"{opening}\n " + last.replace("\n", "\n "))
            codes.append(ast.unparse(cut.filled(f"test_cut_{number}", block or [ast.Pass()])))
        file, found = self.suite.file, []
        tests = file.extended(self._beside(codes), alone=True, helper=_HELPER)
        trial = replace(file.trial(fix, tests, len(codes), seed), takes_notes=True)
        for line in file.gold.prepared.run_trial(trial).notes:
            with suppress(ValidationError):  # it was cut short
                found.append(Recording.model_validate_json(line))
        by_number = {one.number: one for one in found}
        varying = {one.number for one in found if one != by_number[one.number]}
        return {number: one for number, one in by_number.items() if number not in varying}

    def _is_known(self, recording: Recording) -> bool:
        """Whether a solver could know the exception's class, as it is not gold's invention."""
        name, context = recording.error, self.context
        return name in (*dir(builtins), *context.prompt.names) or context.in_tree(
            name, as_name=True
        )

    def _checks(
        self, cut: Cut, gold: Recording, again: Recording, other: Recording
    ) -> Iterator[tuple[str, str, Difference]]:
        """Yields each check that should pass with gold alone, with its path and its difference."""
        code, difference = ast.unparse(cut.last), self.difference
        is_check = isinstance(cut.last, ast.stmt) and is_assertion(cut.last)
        if gold.error:
            is_expected = difference.expected == f"raises {gold.error}" and not is_check
            if is_expected and again.error == gold.error != other.error and self._is_known(gold):
                yield self._style.raising(gold, code), "{}", difference
        elif is_check and other.error and not again.error:
            yield code, "{}", difference
        for one in expectations(gold, again, other):
            if one.is_of_type != self._is_about_type:
                continue
            part = ast.unparse(ast.parse(one.path.replace("{}", f"({code})", 1)))
            if one.got and not (
                other.error
                or one.is_of_type
                or (one.path == "{}" and self._probe.is_prompt_as_given)
            ):
                where = f"{self._probe.place}, {quoted(part)}"
                difference = replace(
                    self.difference, input=where, got=one.got, expected=one.expected
                )
            yield self._style.comparing(part, one.how, one.expected), one.path, difference

    def drafts(self) -> Iterator[_Draft]:
        """Yields a draft for each cut on which the oracle still sides with gold."""
        gold_fix, oracle = self.suite.gold.prepared.fix, self.difference.oracle
        of_gold = self._recordings(gold_fix)
        again, of_fix = self._recordings(gold_fix, seed=1), self._recordings(self.fix)
        before = self._recordings({}) if oracle in ("regression", "unfixed") else {}
        for number, cut in enumerate(self.cuts()):
            if number not in of_gold or number not in again:
                continue
            gold, other = of_gold[number], of_fix.get(number, _ENDED_EARLIER)
            unfixed = before.get(number, _ENDED_EARLIER)
            for check, path, difference in self._checks(cut, gold, again[number], other):
                is_sided = {
                    "regression": unfixed.at(path) == gold.at(path),
                    "unfixed": unfixed.at(path) == other.at(path),
                    "crash": bool(other.error),
                }
                if is_sided.get(oracle or "", True):
                    yield _Draft(cut, check, difference)
                    break

    def tried(self, draft: _Draft) -> DistinguishingTest | None:
        """Returns the draft as a test, if it passes with gold and fails with the other patch."""
        file, check = self.suite.file, _parsed(draft.check)
        taken = {node.name for _, node in file.source.definitions}
        name = name_for(self._probe, draft.cut.last, taken)
        function = draft.cut.filled(name, check or [ast.Pass()])
        code = _formatted(function, file.source.content.decode(errors="replace"))
        added = self._beside([code if self._probe.owner else f"\n{code}"])
        tests = file.extended(added, alone=False)
        return verified(file, name, self._probe.origin, draft.difference, self.fix, tests)


def plain_test(
    context: CheckContext, test: DistinguishingTest, fix: Changes
) -> DistinguishingTest | None:
    """Returns a plain test that shows what the probe's test shows, if one can be written."""
    if test.observed is None or test.origin == "call":
        return None
    suite, key = test.observed
    if suite.expected()[key].is_side_effect:
        return None
    writer = _Writer(context, suite, key, fix, test.difference)
    with suppress(SyntaxError, ValueError, RecursionError):  # on code that we fail to rewrite
        drafts = islice(writer.drafts(), _MOST_TRIED) if writer.cuts() else ()
        return next(filter(None, map(writer.tried, drafts)), None)
    return None
