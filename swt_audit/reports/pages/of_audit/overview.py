"""The overview and the figures of an audit's report."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from swt_audit.auditing.check import all_kinds
from swt_audit.auditing.decisions import decisive_findings, is_lead
from swt_audit.core.cache import digest
from swt_audit.core.estimates import Estimate
from swt_audit.core.tables import Figures, Row, Table
from swt_audit.core.text import percent
from swt_audit.reports.pages import plots
from swt_audit.reports.pages.listing import Sentence, Text, joined
from swt_audit.reports.pages.of_audit.audited import Audited
from swt_audit.reports.pages.of_audit.legend import legend
from swt_audit.reports.pages.of_audit.listings import Listings
from swt_audit.reports.pages.of_audit.task_view import can_be_waived, finding_name
from swt_audit.reports.pages.page import Page, Triage, Undecided
from swt_audit.reports.pages.plots import Plot, Point
from swt_audit.reports.pages.source import ReportSource
from swt_audit.reports.pages.wording import command
from swt_audit.reports.terminal.audit import FALSE_ACCEPTS, FALSE_REJECTS, review_line
from swt_audit.workflows.audit.triage import repair_digest

_FLAWED = {"Flawed": "yes"}
_TAGS = {
    "witnessed": "Witnessed flaw",
    "not_checked": "Not checked for",
    "partly_checked": "Partly checked for",
    "leads": "Only a lead",
}
_VERDICTS = {"before": "Verdict", "after": "After the repair"}


def _answer(lists: Listings) -> Sentence:
    tasks, holes = lists.tasks, lists.holes.counted({"Standing": "deciding"})
    kept, unknown = (tasks.number({"Decision": word}) for word in ("keep", "unknown"))
    whole, flawed = tasks.counted({}), tasks.number(_FLAWED)
    answer = Sentence(
        "{} of {} can be kept. Flawed: {}. Unknown: {}.", kept, whole, flawed, unknown
    )
    if unknown.number and not kept.number:
        answer = Sentence(
            "Flaws were found in {} of {}. The rest could not be judged.", flawed, whole
        )
    return Sentence("{} Their grader has {}.", answer, holes) if holes.number else answer


def _steps(lists: Listings) -> Iterator[Text]:
    tasks, summary = lists.tasks, lists.audited.summary
    yield from lists.holes.step(
        "Close {} in the grader that the tasks share.", {"Standing": "deciding"}
    )
    yield from tasks.step("Drop {}.", {"Decision": "drop"}, "broken or repeated task")
    for repair, advice in {
        "verified": "Read and adopt the verified repairs of {}.",
        "partial": "Adopt the partial repairs of {}, and mend the rest by hand.",
        "": "Mend {} by hand.",
    }.items():
        yield from tasks.step(advice, {"Decision": "fix", "Repair": repair})
    yield from tasks.step("See why {} could not be judged.", {"Decision": "unknown"})
    if text := review_line(summary):
        yield tasks.link(text, len(summary.review.tasks), {"Review": "drawn"})


def _on_tasks(lists: Listings) -> Iterator[Text]:
    tasks, rows = lists.tasks, lists.audited.tasks
    flawed, unknown = tasks.number(_FLAWED), [row for row in rows if row.decision == "unknown"]
    if rows and not unknown:
        yield Sentence("Flawed: {}.", tasks.in_words(_FLAWED, {}))
    elif flawed.number:
        # One check can flag a task, but keeping it takes all, so decided tasks are a biased sample.
        yield f"Flawed, if none of the unknown tasks is: {percent(flawed.number / len(rows))}."
    if flawed.number:
        shown = tasks.number({**_FLAWED, "Has a witness": "yes"})
        yield Sentence("Flawed tasks with a witness to replay: {} of {}.", shown, flawed)
    gaps = Counter(
        r
        for row in unknown
        for r in dict.fromkeys(g.reason for g in row.not_checked if not g.partial)
    )
    for reason, _ in gaps.most_common(1):
        yield f"The commonest reason why an unknown task was not checked: {reason}."
    if tasks.size({"Decision": "keep"}):
        yield "A kept task passed the checks that ran, which does not make it flawless."
    if (shared := tasks.counted({"Standing": "in the grader"})).number:
        said = "The holes make {} exploitable. That changes no task's decision: mend the grader."
        yield Sentence(said, shared)
    for tag, words in {
        "Only a lead": "Tasks with only a lead, which counts as no flaw: {}.",
        "Partly checked for": "Tasks on which only some rules ran: {}.",
    }.items():
        counts = {kind: tasks.number({tag: kind}) for kind in all_kinds()}
        if named := [Sentence("{} {}", kind, one) for kind, one in counts.items() if one.number]:
            yield Sentence(words, joined(named))


def _reasons(lists: Listings) -> Iterator[Text]:
    yield from _on_tasks(lists)
    for verdict, words in {"resolved": FALSE_ACCEPTS, "unresolved": FALSE_REJECTS}.items():
        if lists.fixes.size(among := {"Verdict": verdict}):
            yield Sentence("{}: {}.", words, lists.fixes.in_words({"Audit": "doubted"}, among))
    if lists.audited.baseline:
        kinds = dict.fromkeys(str(entry.cells["What"]) for entry in lists.changes.entries)
        counts = [Sentence("{} {}", what, lists.changes.number({"What": what})) for what in kinds]
        yield Sentence("Since the baseline: {}.", joined(counts or ["nothing has changed"]))
    dates = lists.audited.summary.time
    if dates.first:
        dated = lists.tasks.counted({"Dated": "yes"})
        yield Sentence("The dates of {} are from {}.", dated, f"{dates.first} to {dates.last}")
    if dates.first and dates.cutoff:
        early = lists.tasks.in_words({"By the cutoff": "yes"}, {"Dated": "yes"})
        yield Sentence("No later than {}: {}.", dates.cutoff, early)


def _figures(audited: Audited) -> Figures:
    kinds: list[Row] = [
        {"question": question, "finding": kind, **vars(rates)}
        for question, found in audited.summary.questions.items()
        for kind, rates in found.items()
    ]
    scores = audited.summary.scores

    def ranked(model: str, when: str) -> Row:
        values = {name: getattr(score, when).value for name, score in scores.items()}
        rank = 1 + sum(value > values[model] for value in values.values())
        return {when: getattr(scores[model], when), f"rank_{when}": rank}

    best_first = sorted(scores, key=lambda name: -(scores[name].before.value or 0))
    leaders: list[Row] = [
        {"model": m, **ranked(m, "before"), **ranked(m, "after")} for m in best_first
    ]
    return Figures(
        [
            Table("findings", "Findings, by the question that they answer", kinds),
            Table(
                "leaderboard",
                "The supplied fixes that resolve, before and after the repairs",
                leaders,
            ),
        ]
    )


def _linked(lists: Listings, table: str, row: Row, column: str) -> Text | None:
    cell, tasks = row[column], lists.tasks
    if table == "leaderboard" and isinstance(cell, Estimate):
        among = {"Model": str(row["model"]), "Scored": "yes"}
        return lists.fixes.rate(cell, {_VERDICTS[column]: "resolved"}, among)
    if isinstance(cell, Estimate):
        kind = str(row["finding"])
        return tasks.rate(cell, {"Flaw": kind}, {"Checked for": kind})
    if column in _TAGS and isinstance(cell, int):
        return tasks.link(f"{cell:,}", cell, {_TAGS[column]: str(row["finding"])})
    return None


def _plots(lists: Listings, figures: Figures) -> Iterator[Plot | None]:
    findings, leaders = (table.rows for table in figures.tables)
    points = (
        Point(str(r["finding"]), "", r["found"], _linked(lists, "findings", r, "found"))
        for r in findings
    )
    yield plots.rates("Tasks with a flaw, of those checked", points)
    found = Counter(
        (str(entry.cells["Repository"]), kind)
        for kind in all_kinds()
        for entry in lists.tasks.entries
        if lists.audited.answers[entry.key][kind].is_flawed
    )
    cells = {
        (repo or "unknown", kind): lists.tasks.link(f"{n:,}", n, {"Repository": repo, "Flaw": kind})
        for (repo, kind), n in found.items()
    }
    yield plots.matrix("Tasks with a flaw, by repository and kind", cells, "Repository")
    scores = (
        Point(str(row["model"]), when, row[when], _linked(lists, "leaderboard", row, when))
        for row in leaders
        for when in _VERDICTS
    )
    yield plots.rates("The leaderboard, before and after the repairs", scores)


def _triage(audited: Audited) -> Triage:
    tasks = {}
    for row in audited.rows:
        findings: dict[str, bool] = {}
        for one in decisive_findings(row.findings):
            findings[finding_name(one)] = findings.get(finding_name(one), True) and bool(one.repair)
        leads = [finding_name(one) for one in row.findings if can_be_waived(one) and is_lead(one)]
        if findings or leads:
            seen = repair_digest(row) if row.instance_id in audited.repaired else ""
            tasks[row.instance_id] = Undecided(seen, findings, leads)
    source = audited.source
    # The same for a later audit of these tasks, so that its report starts where this one was left.
    store = digest(source.name, source.run.dataset)[:16]
    folder = os.path.relpath(source.folder)
    return Triage(store, command("apply", "decisions.json", "--audit", folder), tasks)


def page(source: ReportSource, baseline: Path | None = None) -> Page:
    audited = Audited(source, baseline)
    lists, figures = Listings(audited), _figures(audited)
    return Page(
        title=f"Audit: {source.name}",
        answer=_answer(lists),
        reasons=[*_reasons(lists)],
        steps=[*_steps(lists)],
        plots=[*_plots(lists, figures)],
        figures=figures,
        linked=lambda *cell: _linked(lists, *cell),
        listings=[lists.tasks, lists.holes, lists.fixes, lists.changes],
        legend=legend(),
        triage=_triage(audited),
    )
