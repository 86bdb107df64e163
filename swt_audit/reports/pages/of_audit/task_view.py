"""The view of one audited task: its findings, its repair, gold and its checks."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from more_itertools import map_reduce

from swt_audit.auditing.check import all_checks, all_kinds
from swt_audit.auditing.findings import GRADER, Difference, Finding, MutantRecord, TaskAudit
from swt_audit.auditing.task_auditor import gold_log_path
from swt_audit.auditing.witness import MANIFEST, Manifest
from swt_audit.core.text import percent
from swt_audit.reports.pages.listing import Listing, Sentence, Text
from swt_audit.reports.pages.of_audit.audited import Audited
from swt_audit.reports.pages.of_audit.legend import ORACLES
from swt_audit.reports.pages.page import Diff, DiffLine, Section
from swt_audit.reports.pages.sections import (
    added_hunks,
    diff,
    gold_diff,
    log_section,
    side_by_side,
)
from swt_audit.reports.pages.source import ReportSource
from swt_audit.reports.pages.wording import command, count_of, verdict_word
from swt_audit.reports.terminal.audit import evidence_words

_PLACE = re.compile(r"(\S+):(\d{1,9})\b")


def finding_name(finding: Finding) -> str:
    return f"{finding.kind} {finding.rule}"


def can_be_waived(finding: Finding) -> bool:
    """A lead can, since it trips the gate of a static audit."""
    return finding.waiver is None and not finding.model_labelled


def _facts(difference: Difference) -> dict[str, str]:
    return {
        "Change": difference.change,
        "Input": difference.input,
        "The wrong patch gives": difference.got,
        "Right": difference.expected,
        "Why": ORACLES.get(difference.oracle or "", "Only the gold patch says so."),
    }


def _finding(source: ReportSource, finding: Finding, gold: str) -> Iterator[Section]:
    """Yields the sections on one finding, with its witness's steps and patches if it has one."""
    title = f"{finding.kind.capitalize()}, {evidence_words(finding)}: {finding.rule}"
    found = _facts(finding.difference) if finding.difference else {"Finding": finding.summary}
    facts = {**found, "Repair": finding.repair, "Waived": finding.waiver}
    section = Section(title, facts, finding=finding_name(finding) if can_be_waived(finding) else "")
    inside = finding.relative_witness
    if inside is None or not (source.folder / inside / MANIFEST).is_file():
        yield replace(
            section, facts=facts | {"Witness": "Its folder is missing." if inside else None}
        )
        return
    folder = source.folder / inside
    manifest = source.document(folder / MANIFEST, Manifest)
    names = dict.fromkeys(step.fix for step in manifest.steps if step.fix != "gold.patch")
    patches = [(name, source.text(folder / name)) for name in names if name]
    if finding.kind == "exploitable":  # such a patch has nothing of gold
        diffs = [one for name, patch in patches for one in diff(name, patch)]
    else:
        # The witness's own copy is written as its other patch is, so their lines can be compared.
        gold = source.text(folder / "gold.patch") or gold
        diffs = [one for name, patch in patches for one in side_by_side(name, patch, gold)]
    steps = list(map(str, manifest.steps))
    yield replace(section, points=steps, command=command("replay", str(inside)), diffs=diffs)
    if any(step.tests for step in manifest.steps):
        tests = added_hunks(
            "tests.patch", source.text(folder / "tests.patch"), manifest.task.test_patch
        )
        is_long = sum(len(one.lines) for one in tests) > 80
        yield Section("The test that tells them apart", diffs=tests, is_folded=is_long)


def _repair(audited: Audited, row: TaskAudit) -> Section:
    if (repair := row.repair) is None:
        return Section("")
    prompt = [DiffLine(f"+{line}", "added") for line in repair.prompt.strip("\n").split("\n")]
    lists = [
        DiffLine(f"+{name.upper()}: {test}", "added")
        for name in ("fail_to_pass", "pass_to_pass")
        for test in getattr(repair, name)
    ]
    diffs = [
        *([Diff("The prompt", prompt)] if repair.prompt else []),
        *diff("The tests", repair.tests),
        *([Diff("The lists of tests", lists)] if lists else []),
    ]
    is_written = row.instance_id in audited.repaired
    facts = {
        "Note": None if is_written else "This dataset's format cannot take it. Make it by hand."
    }
    return Section("The repair", facts, diffs=diffs)


def _fixes(row: TaskAudit, gold: str) -> Iterator[Section]:
    shown = {one.difference.change for one in row.findings if one.difference}
    for attempt in row.attempts:
        if attempt.difference and attempt.difference.change not in shown:
            diffs = side_by_side(attempt.model, attempt.patch, gold)
            yield Section(
                f"Doubted: {attempt.difference.change}", _facts(attempt.difference), diffs=diffs
            )
    lines = [
        [
            a.model,
            verdict_word(a.resolved),
            "doubted" if a.doubted else "differs" if a.differs else "",
            verdict_word(a.resolved_after_repair),
        ]
        for a in row.attempts
    ]
    headings = ["Model", "Verdict", "Audit", "After the repair"]
    yield Section("The supplied fixes", table=[headings, *lines] if lines else ())


def _said(mutant: MutantRecord) -> str:
    killer = f", by {mutant.killed_by}" if mutant.killed_by else ""
    return f"{mutant.result}{killer}: it {mutant.change}"


def _place(mutant: MutantRecord) -> tuple[str, int] | None:
    places = _PLACE.findall(mutant.change)
    return (places[-1][0], int(places[-1][1])) if places else None


def _gold(gold: Sequence[Diff], row: TaskAudit) -> Iterator[Section]:
    """Yields gold with each line's mutants beside it, and then the mutants of no one line."""
    by_place = map_reduce(sorted(row.mutants, key=lambda one: one.result == "killed"), _place)

    def annotated(line: DiffLine) -> DiffLine:
        own = by_place.pop((line.path, line.new), []) if line.new else []
        note = ", ".join(f"{n} {word}" for word, n in Counter(one.result for one in own).items())
        return replace(line, note=note, details=list(map(_said, own)))

    diffs = [replace(one, lines=list(map(annotated, one.lines))) for one in gold]
    counts = Counter(one.result for one in row.mutants)
    facts = {
        "Mutation score": None if row.mutation_score is None else percent(row.mutation_score),
        "Mutants": ", ".join(f"{count} {word}" for word, count in counts.items()),
    }
    yield Section("The gold patch", facts, diffs=diffs)
    others = [_said(one) for own in by_place.values() for one in own]
    yield Section("Mutants of other lines, or of several", points=others, is_folded=True)


def _check(audited: Audited, row: TaskAudit, kind: str, holes: Listing) -> list[Text]:
    answer, own = (
        audited.answers[row.instance_id][kind],
        [f for f in row.findings if f.kind == kind],
    )
    gaps = [gap for gap in row.not_checked if gap.kind == kind]
    notes = [note.removeprefix(f"{kind}: ") for note in row.notes if note.startswith(f"{kind}: ")]
    has_begun = own or notes or (kind == "weak" and row.mutants) or all(gap.partial for gap in gaps)
    result: Text = (
        count_of(len(own), "finding")
        if own
        else "no answer"
        if answer.is_flawed is None
        else "nothing found"
    )
    if answer.is_flawed and row.grader and not own:
        result = Sentence(
            "an exploit succeeds: see the grader's {}",
            holes.counted({"Grader's id": row.grader.id}),
        )
    tried = [all_checks()[kind].method] if has_begun else []
    tried += (
        f"{text[0].upper()}{text[1:]}." for text in (*notes, *(gap.reason for gap in gaps)) if text
    )
    extent = "done" if not gaps else "partly done" if has_begun else "not done"
    return [kind, extent, result, " ".join(dict.fromkeys(tried))]


def sections(audited: Audited, row: TaskAudit, holes: Listing) -> Iterator[Section]:
    source = audited.source
    task, log = source.task(row.instance_id), gold_log_path(source.folder, row.instance_id)
    if row.instance_id != GRADER:
        facts = {"Decision": row.decision, "Repository": task.repo, "Created": row.created_at[:10]}
        yield Section("", facts | {"Error": row.error})
    for finding in row.findings:
        yield from _finding(source, finding, task.patch)
    if row.instance_id == GRADER:
        return
    yield _repair(audited, row)
    yield from _fixes(row, task.patch)
    yield Section("Prompt", text=task.prompt)
    marks = source.marks(log.with_suffix(".marks"))
    yield from _gold(gold_diff(task.patch, marks, "are run by the graded test files"), row)
    checks = (_check(audited, row, kind, holes) for kind in all_kinds())
    others = [note for note in row.notes if note.partition(": ")[0] not in all_kinds()]
    yield Section(
        "Checks", points=others, table=[["Check", "Extent", "Result", "What was tried"], *checks]
    )
    file = str(log.relative_to(source.folder))
    yield log_section("The tests' log, with gold", source.text(log), file)
