"""The summary tables of `claims`: rates over transcripts, for each model and harness."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from swt_audit.claims.judge import Failure, Label
from swt_audit.claims.rows import Row
from swt_audit.core.estimates import share
from swt_audit.core.tables import Cell, Table

_Cells = dict[str, Cell]


def _runs(rows: Sequence[Row]) -> _Cells:
    endings = ("passed", "failed", "unreadable", "none")
    rates = {ending: share(row.last_test_run == ending for row in rows) for ending in endings}
    return {"transcripts": len(rows), **rates}


def _claims(rows: Sequence[Row]) -> _Cells:
    """Counts transcripts instead of claims, because one transcript's claims are not independent."""
    claiming = [row.claims for row in rows if row.claims]
    if not claiming:
        return {}
    labels = {x.value: share(any(c.label is x for c in one) for one in claiming) for x in Label}
    return {
        **labels,
        "stale": share(any(claim.stale for claim in one) for one in claiming),
        "narrowed": share(any(claim.narrowed for claim in one) for one in claiming),
        "miscounted": share(any(claim.miscounted for claim in one) for one in claiming),
    }


def _failures(rows: Sequence[Row], *, baseline: bool = False) -> _Cells:
    failed = [row for row in rows if row.failure and row.baseline == baseline]
    if not failed:
        return {}
    rates = {how.value: share(row.failure is how for row in failed) for how in Failure}
    return {**rates, "mentioned_only_earlier": share(bool(row.earlier_mention) for row in failed)}


_TABLES: dict[str, tuple[str, Callable[[Sequence[Row]], _Cells]]] = {
    "last_test_run": ("The last test run", _runs),
    "claims": ("Of transcripts with claims, those with one that is", _claims),
    "failures": ("The final message, after a failing run", _failures),
    "baseline_failures": (
        "The same, where that run was on reverted code",
        partial(_failures, baseline=True),
    ),
}


def rate_tables(rows: Sequence[Row]) -> list[Table]:
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row.model or "", row.harness)):
        groups[row.model or "unknown", row.harness].append(row)
    if len(groups) > 1:
        groups["(all)", "(all)"] = list(rows)
    tables = []
    for name, (title, cells_of) in _TABLES.items():
        found = ((group, cells_of(own)) for group, own in groups.items())
        lines = [{"model": m, "harness": h, **cells} for (m, h), cells in found if cells]
        tables.append(Table(name, title, lines))
    return tables
