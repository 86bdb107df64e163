"""The lists of an audit's report: tasks, holes in their grader, fixes, and changes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from swt_audit.auditing.decisions import decisive_findings, is_lead
from swt_audit.auditing.findings import GRADER, Attempt, Finding, TaskAudit
from swt_audit.benchmarks.facts import day_of
from swt_audit.core.lazy import lazy
from swt_audit.reports.pages.listing import Entry, Listing, Value, Where
from swt_audit.reports.pages.of_audit.audited import Audited
from swt_audit.reports.pages.of_audit.task_view import sections
from swt_audit.reports.pages.page import Section
from swt_audit.reports.pages.wording import verdict_word
from swt_audit.source.patches.headers import changed_paths
from swt_audit.workflows.profile.files import language_of

_MOST_URGENT_FIRST = ("drop", "fix", "unknown", "keep")
_IN_THE_GRADER = {"Findings": "exploitable", "Evidence": "witnessed", "Standing": "in the grader"}


def _standing(finding: Finding) -> str:
    if finding.model_labelled or is_lead(finding):
        return "model-labelled" if finding.model_labelled else "lead"
    return "deciding" if finding.waiver is None else "waived"


def _part(finding: Finding) -> Where:
    return {"Findings": finding.kind, "Evidence": finding.evidence, "Standing": _standing(finding)}


def _words(row: TaskAudit) -> str:
    texts = (text for one in row.findings for text in (one.rule, one.summary, one.waiver))
    return " ".join(filter(None, [*texts, row.error]))


def _yes(is_so: object) -> str:
    return "yes" if is_so else "no"


@dataclass(frozen=True)
class Listings:
    audited: Audited

    def _opening(self, row: TaskAudit, title: str, cells: dict[str, Value]) -> Entry:
        return Entry(row.instance_id, title, cells, lambda: sections(self.audited, row, self.holes))

    def _tags(self, row: TaskAudit) -> dict[str, Value]:
        """Returns what the summary's figures count."""
        answers, cutoff = self.audited.answers[row.instance_id], self.audited.source.run.cutoff
        gaps, day = {gap.kind for gap in row.not_checked}, day_of(row.created_at)
        checked = [kind for kind, one in answers.items() if one.is_flawed is not None]
        return {
            "Flaw": [kind for kind, one in answers.items() if one.is_flawed],
            "Witnessed flaw": [kind for kind, one in answers.items() if one.is_witnessed],
            "Only a lead": [kind for kind, one in answers.items() if one.has_lead],
            "Checked for": checked,
            "Not checked for": [kind for kind in answers if kind not in checked],
            "Partly checked for": [kind for kind in checked if kind in gaps],
            "Flawed": _yes(row.decision in ("fix", "drop")),
            "Has a witness": _yes(any(one.witness for one in decisive_findings(row.findings))),
            "Dated": _yes(day),
            "By the cutoff": _yes(day and cutoff and day <= cutoff),
        }

    def _task(self, row: TaskAudit, drawn: set[str]) -> Entry:
        task, counted = self.audited.source.task(row.instance_id), decisive_findings(row.findings)
        parts, tags = list(map(_part, row.findings)), self._tags(row)
        names = (
            p["Findings"] + ("" if p["Standing"] == "deciding" else f" ({p['Standing']})")
            for p in parts
        )
        is_exploitable = self.audited.answers[row.instance_id]["exploitable"].is_flawed
        is_shared = is_exploitable and all(one.kind != "exploitable" for one in row.findings)
        repaired = sum(bool(one.repair) for one in counted)
        cells: dict[str, Value] = {
            "Repository": task.repo,
            "Language": sorted(set(filter(None, map(language_of, changed_paths(task.patch))))),
            "Decision": row.decision,
            "Findings": sorted(set(names)),
            "Evidence": max((finding.evidence for finding in counted), default=""),
            "Repair": "verified" if 0 < repaired == len(counted) else "partial" if repaired else "",
            "Triage": "",
        }
        tags["Review"] = "drawn" if row.instance_id in drawn else ""
        parts += [_IN_THE_GRADER] if is_shared else []
        opening = self._opening(row, row.instance_id, cells)
        return replace(opening, tags=tags, parts=parts, words=_words(row))

    @lazy
    def tasks(self) -> Listing:
        rows = sorted(self.audited.tasks, key=lambda row: _MOST_URGENT_FIRST.index(row.decision))
        drawn = set(self.audited.summary.review.tasks)
        filters = (
            "Repository",
            "Language",
            "Decision",
            "Findings",
            "Evidence",
            "Standing",
            "Repair",
        )
        return Listing("task", [self._task(row, drawn) for row in rows], (*filters, "Triage"))

    @lazy
    def holes(self) -> Listing:
        tried = dict.fromkeys(row.grader for row in self.audited.tasks if row.grader)

        def entry(row: TaskAudit, hole: Finding) -> Entry:
            cells: dict[str, Value] = {"Grader": hole.about, "Finding": hole.summary}
            graders = [one.id for one in tried if hole.rule in (one.holes or ())]
            opening = self._opening(row, hole.rule, cells | {"Standing": _standing(hole)})
            return replace(opening, tags={"Grader's id": graders})

        return Listing(
            "hole", [entry(row, one) for row in self.audited.shared for one in row.findings]
        )

    @lazy
    def fixes(self) -> Listing:
        def entry(row: TaskAudit, fix: Attempt) -> Entry:
            cells: dict[str, Value] = {
                "Model": fix.model,
                "Verdict": verdict_word(fix.resolved),
                "Audit": "doubted" if fix.doubted else "differs" if fix.differs else "",
                "After the repair": verdict_word(fix.resolved_after_repair),
                "Scored": _yes(None not in (fix.resolved, fix.resolved_after_repair)),
            }
            return self._opening(row, row.instance_id, cells)

        entries = [entry(row, fix) for row in self.audited.tasks for fix in row.attempts]
        return Listing("fix", entries, ("Model", "Verdict", "Audit", "After the repair"), "fixes")

    def _changes(self) -> Iterator[Entry]:
        rows = {row.instance_id: row for row in self.audited.rows}
        earlier = {row.instance_id: row for row in self.audited.baseline or ()}
        for name in dict.fromkeys([*rows, *earlier]):
            row, old = rows.get(name), earlier.get(name)
            now, then = (
                {(f.kind, f.rule) for f in one.findings} if one else set() for one in (row, old)
            )
            rests_on = self.audited.tasks if name == GRADER else [row] if row else []
            unchecked = {gap.kind for one in rests_on for gap in one.not_checked if not gap.partial}
            changes = [("new finding", f"{kind}: {rule}") for kind, rule in sorted(now - then)]
            if name == GRADER or row:
                # A check that did not finish has not shown its finding to be gone.
                changes += (
                    (
                        "not checked again" if kind in unchecked else "finding gone",
                        f"{kind}: {rule}",
                    )
                    for kind, rule in sorted(then - now)
                )
            if name != GRADER and not (row and old):
                changes.append(("new task" if row else "task gone", ""))
            elif name != GRADER and row and old and old.decision not in (None, row.decision):
                changes.append(("other decision", f"{old.decision} to {row.decision}"))
            for change, what in changes:
                cells: dict[str, Value] = {"What": change, "Detail": what}
                gone = Entry(
                    name, name, cells, lambda: [Section("", {"Note": "Only the baseline has it."})]
                )
                yield self._opening(row, name, cells) if row else gone

    @lazy
    def changes(self) -> Listing:
        return Listing("change", list(self._changes()) if self.audited.baseline else [], ["What"])
