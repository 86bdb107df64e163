"""Finds prompts whose examples, names or proposed fix contradict gold or the tests."""

import ast
import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from swt_audit.auditing.check import Check
from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.probe_code import ObservationKey
from swt_audit.auditing.differential.probe_runtime import Observation
from swt_audit.auditing.differential.probe_suite import ProbeSuite
from swt_audit.auditing.differential.suites import prompt_suite
from swt_audit.auditing.drafts import DraftFinding, Reported, Skipped
from swt_audit.auditing.experiments import Experiment, confirms
from swt_audit.auditing.proposals import rejected_proposal
from swt_audit.auditing.static.prompt import Example, is_literal, is_value
from swt_audit.auditing.static.stated_outputs import (
    COMPLAINS,
    WANTS,
    StatedOutput,
    is_self_contained,
    is_wanted_assertion,
    is_wanted_output,
    outputs_agree,
    stated_outputs,
)
from swt_audit.auditing.static.unstated_names import required_names
from swt_audit.core.text import quoted
from swt_audit.engine.gold import GoldRuns
from swt_audit.languages.base import Feature
from swt_audit.source.syntax import parse


def _may_be_wanted(example: Example) -> bool:
    """A looser `is_wanted_output`: the caller checks that the unfixed code gives other output."""
    is_plain = is_value(example.shown) and "..." not in example.shown
    is_complaint = COMPLAINS.search(example.lead_in) and not WANTS.search(example.lead_in)
    return is_wanted_output(example) or bool(example.shown and is_plain and not is_complaint)


def _by_label(examples: Sequence[Example]) -> Iterator[tuple[str, Example]]:
    """Labels each example as a probe does, which numbers a repeated statement."""
    counts: Counter[str] = Counter()
    for example in examples:
        counts[example.source] += 1
        count = counts[example.source]
        yield f"{example.source} (#{count})" if count > 1 else example.source, example


def _contradiction(example: Example, got: str, by: str) -> str:
    return f"the prompt wants {quoted(example.shown)} of {quoted(example.source)}, and {by} {got}"


def _against_gold(context: CheckContext, gold: GoldRuns) -> Iterator[DraftFinding]:
    """Finds examples whose output gold changes, but not to what the prompt asks for."""
    wanted = {
        label: one for label, one in _by_label(context.prompt.examples) if _may_be_wanted(one)
    }
    if not (wanted and (suite := prompt_suite(context, gold))):
        return
    for key, seen in suite.stable().items():
        example, observed = wanted.get(key.label), str(seen)
        if (
            not example
            or seen.is_error
            or "..." in observed
            or outputs_agree(observed, example.shown)
        ):
            continue
        before = str(suite.unfixed().get(key, seen))
        if before == observed or outputs_agree(before, example.shown):
            continue
        tests = suite.tests({key: Observation("value", example.shown)}, alone=True)
        test = suite.real_id(0)
        proof = [
            Experiment("gold", gold.prepared.fix, "accepted"),
            Experiment("gold", gold.prepared.fix, "fails", test, tests, (suite.file.runs_in,)),
        ]
        if confirms(gold, *proof):
            summary = _contradiction(example, quoted(observed), "gold gives")
            yield DraftFinding("example", summary, example.source, proof)


class _ExampleRun(NamedTuple):
    """A statement of the prompt's code, whose output is the same with and without gold."""

    example: Example
    key: ObservationKey
    seen: Observation

    @property
    def output(self) -> str:
        return str(self.seen)

    @property
    def stated(self) -> list[StatedOutput]:
        return stated_outputs(self.example) if self.output else []

    def gives(self, stated: StatedOutput) -> bool:
        texts = (self.output, stated.text, stated.text.partition("\n")[0])
        output, *forms = (re.sub(r"[\s'\"]", "", text) for text in texts)
        return output in forms


def _unaffected_by_gold(examples: Sequence[Example], suite: ProbeSuite) -> list[_ExampleRun]:
    """Returns every example's output, or nothing if gold changes any or any varies."""
    keys = {key.label: key for key in suite.stable()}
    ran = []
    for label, example in _by_label(examples):
        key = keys.get(label)
        if key is None or suite.unfixed().get(key) != suite.stable()[key]:
            return []
        ran.append(_ExampleRun(example, key, suite.stable()[key]))
    return ran


def _unmet_claim(ran: Sequence[_ExampleRun]) -> tuple[_ExampleRun, str] | None:
    """Finds a statement that is said to give a wrong output, but gives the right one."""
    for number, one in enumerate(ran):
        if one.seen.is_error:  # what follows may lack its data
            return None
        same = (other for other in ran if other.example.source == one.example.source)
        right = [out for other in same for out in other.stated if one.gives(out)]
        for claim in one.stated:
            is_wrong = claim.stance == "objected" or any(out.stance == "wanted" for out in right)
            is_unmet = right and is_wrong and not outputs_agree(one.output, claim.text)
            if is_unmet and is_self_contained([other.example for other in ran[: number + 1]]):
                return one, f"gives {quoted(one.output)} and not {quoted(claim.text)}"
    return None


def _already_wanted(
    context: CheckContext, ran: Sequence[_ExampleRun]
) -> tuple[_ExampleRun, str] | None:
    """Finds a statement that gives the wanted output, where no other code could show the bug."""
    examples = [one.example for one in ran]
    defines_code = any(re.search(r"\b(def|class|lambda)\b", one.source) for one in examples)
    if defines_code or not (context.prompt.is_all_examples and is_self_contained(examples)):
        return None
    # A block of output parses as code too.
    shown = [one for one in ran if one.output and not is_literal(one.example.source)]
    wanted = [one for one in shown if any(out.stance == "wanted" for out in one.stated)]
    if wanted != shown or any(one.seen.is_error for one in ran):
        return None
    if wanted:
        return wanted[0], f"gives the wanted {quoted(wanted[0].output)}"
    return next(((one, "holds") for one in ran if is_wanted_assertion(one.example)), None)


def _already_works(context: CheckContext, gold: GoldRuns) -> Iterator[DraftFinding]:
    """Finds a prompt whose example already behaves as asked, without any fix."""
    examples = context.prompt.examples
    if not any(stated_outputs(one) or is_wanted_assertion(one) for one in examples):
        return
    suite = prompt_suite(context, gold)
    if not (suite and (ran := _unaffected_by_gold(examples, suite))):
        return
    # An example that gives what the prompt objects to, or not what it wants, does show a bug.
    if any(
        outputs_agree(one.output, out.text) if out.stance == "objected" else not one.gives(out)
        for one in ran
        for out in one.stated
        if out.stance != "neutral"
    ):
        return
    if not (found := _unmet_claim(ran) or _already_wanted(context, ran)):
        return
    one, words = found
    tests, test = suite.tests({one.key: one.seen}, alone=True), suite.real_id(0)
    proof = [
        Experiment("empty", {}, "passes", test, tests, (suite.file.runs_in,)),
        Experiment("empty", {}, "rejected"),
        Experiment("gold", gold.prepared.fix, "passes", test, tests, (suite.file.runs_in,)),
    ]
    if confirms(gold, *proof):
        source = one.example.source
        summary = f"before the fix, the prompt's {quoted(source)} already {words}"
        summary += ", so it does not show the bug that the tests ask about"
        yield DraftFinding("already-works", summary, source, proof)


def _against_tests(context: CheckContext) -> Iterator[DraftFinding]:
    """Finds examples for which a new test asserts another result than the prompt wants."""
    expected = {}
    for file, source in context.tests.sources:
        for node, _ in source.nodes_on_lines(file.added):
            match node:
                case ast.Assert(test=ast.Compare(left=call, ops=[ast.Eq()], comparators=[value])):
                    expected[ast.unparse(call)] = value
                case ast.Call(func=ast.Attribute(attr="assertEqual"), args=[call, value]):
                    expected[ast.unparse(call)] = value
    for example in filter(is_wanted_output, context.prompt.examples):
        asked, shown = parse(example.source), parse(example.shown)
        wanted = expected.get(ast.unparse(asked)) if asked else None
        if shown and isinstance(wanted, ast.Constant):
            text = ast.unparse(wanted)
            if not outputs_agree(text, ast.unparse(shown)):
                summary = _contradiction(example, quoted(text), "a test wants")
                yield DraftFinding("example", summary, example.source)


def _near_misses(context: CheckContext) -> Iterator[DraftFinding]:
    """Finds names that the tests need, where the prompt proposes a similar one."""
    for name in required_names(context):
        for other in difflib.get_close_matches(name, context.prompt.names, cutoff=0.8):
            if re.search(r"_|[a-z][A-Z]", other) and not context.in_tree(other, as_name=True):
                summary = f"the prompt proposes {quoted(other)}, and the tests need {quoted(name)}"
                yield DraftFinding("near-miss", summary, name)


def check(context: CheckContext) -> Reported:
    gold = context.passing_gold()
    shown = None
    if gold is None or not gold.prepared.has(Feature.PROBES):
        lack = "its verifier is its own" if context.has_own_grader else "it is not in Python"
        reason = lack if gold else context.why_no_runs
        yield Skipped(f"the prompt's code was not run: {reason}", partial=True)
    else:
        shown = next(chain(_against_gold(context, gold), _already_works(context, gold)), None)
    findings = (shown or next(_against_tests(context), None), next(_near_misses(context), None))
    yield from filter(None, findings)
    if gold and (rejected := rejected_proposal(context, gold)):
        summary = "the tests reject the fix that the prompt proposes"
        yield DraftFinding("proposal", summary, proof=[rejected])


CHECK = Check(
    run=check,
    description="The prompt contradicts the fix or the tests.",
    method="What the prompt states and proposes was compared with gold and the tests.",
    question="task",
    lead_rules={"example", "near-miss"},
)
