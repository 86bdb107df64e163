"""Carry out a filter for a person at a terminal."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from rich.text import Text

from swt_audit.benchmarks.facts import Texts
from swt_audit.cli.running import EXIT_NOT_ALL_RUN, stopping_aloud
from swt_audit.comparison.field import counted
from swt_audit.reports.folder import TEXTS
from swt_audit.reports.tables import Figures
from swt_audit.reports.terminal import Progress, make_console, printable
from swt_audit.selection.filtering import Contest, Filter
from swt_audit.selection.folder import FilterFolder
from swt_audit.selection.policies import POLICIES
from swt_audit.selection.verdicts import Verdicts


def _word(row: dict[str, Any]) -> str:
    return "kept" if row["kept"] else "abstained" if row["abstained"] else "rejected"


def _details(contest: Contest, rows: Sequence[dict[str, Any]]) -> Text:
    text = Text(f": {printable(contest.matrix.error)}" if contest.matrix.error else "", "dim")
    for fix, row in sorted(zip(contest.candidates, rows, strict=True), key=lambda p: p[1]["rank"]):
        line = f"{row['rank']}. {fix.name}, {_word(row)}: {row['reason']}"
        text.append(f"\n    {printable(line)}")
    return text.append("".join(f"\n    {printable(one)}" for one in contest.matrix.warnings))


def _gaps(job: Filter, contests: Sequence[Contest]) -> dict[str, list[str]]:
    ran = [contest for contest in contests if contest.matrix.viable and not contest.matrix.error]
    return {
        "without_fixes": job.without_fixes,
        "without_generated_tests": [one.instance_id for one in ran if not one.matrix.before],
        "not_run": [one.instance_id for one in contests if one.matrix.error],
    }


def filter_aloud(
    job: Filter,
    policy: str,
    folder: FilterFolder,
    verdicts_of: Callable[[], Verdicts] | None,
    *,
    as_json: bool,
    verbose: bool,
) -> int:
    """Returns the exit status."""
    folder.write_by_task(TEXTS, map(Texts.of, job.issues.values()))
    finished: dict[str, Contest] = {}
    with (
        stopping_aloud(verbose=verbose) as errors,
        Progress(errors, len(job.issues)) as progress,
        closing(job.contests(progress.start)) as stream,
    ):
        for contest in stream:
            name, own = contest.instance_id, contest.rows(POLICIES[policy])
            finished[name] = contest
            word = "kept" if any(row["kept"] for row in own) else "none kept"
            progress.count(name, name, word, _details(contest, own))
            for row in own:
                folder.append(row)
                if as_json:
                    print(json.dumps(row), flush=True)
    contests = [finished[name] for name in job.issues]
    rows = [row for contest in contests for row in contest.rows(POLICIES[policy])]
    counts = {word: [*map(_word, rows)].count(word) for word in ("kept", "rejected", "abstained")}
    gaps, tables = _gaps(job, contests), []
    notes = [
        f"{gap.replace('_', ' ').capitalize()}: {counted(gaps[gap])}." for gap in gaps if gaps[gap]
    ]
    if verdicts_of:
        from swt_audit.selection.assessment import assess  # SciPy is slow to import

        verdicts = verdicts_of()
        tables = assess(contests, policy, verdicts)
        known = [verdicts.get((c.instance_id, fix.name)) for c in contests for fix in c.candidates]
        if unknown := known.count(None):
            notes.append(f"{unknown} of the fixes have no verdict, and are in no figure.")
    tally = ", ".join(f"{count} {word}" for word, count in counts.items())
    total = f"{len(rows)} {'fix' if len(rows) == 1 else 'fixes'}"
    figures = Figures(tables, [*notes, f"{total}, by the policy {policy}: {tally}."])
    folder.finish(contests, rows, {"fixes": counts, "tasks": gaps, **figures.to_json()})
    console = errors if as_json else make_console(stderr=False)
    figures.print(console)
    console.print(f"Results, with kept.jsonl and best.jsonl: {folder.path}")
    return EXIT_NOT_ALL_RUN if gaps["not_run"] else 0
