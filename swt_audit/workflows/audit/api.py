"""`swt_audit.audit`: reads an audit's options and files, and runs it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from swt_audit.auditing.findings import GRADER, TaskAudit
from swt_audit.auditing.plan import Plan
from swt_audit.auditing.waivers import Waiver, read_waivers, waivers_beside
from swt_audit.benchmarks.predictions import load_predictions
from swt_audit.benchmarks.task import BadRow, Prediction, Task
from swt_audit.core.cache import digest
from swt_audit.core.errors import InputError
from swt_audit.core.settings import Settings
from swt_audit.core.text import some
from swt_audit.engine.budget import budget_seconds
from swt_audit.engine.pipeline import Listener, execute
from swt_audit.engine.session import Session
from swt_audit.models.client import Model
from swt_audit.models.endpoint import Endpoint
from swt_audit.workflows.audit.export import Export
from swt_audit.workflows.audit.gate import FailOn, read_words
from swt_audit.workflows.audit.inputs import (
    known_findings,
    read_baseline,
    read_other_datasets,
    read_solvers,
)
from swt_audit.workflows.audit.workflow import Audit, AuditOutput, AuditWorkflow
from swt_audit.workflows.options import (
    DEFAULT_FOLDER,
    AnyPath,
    DefaultFolder,
    Options,
    as_list,
    result_folder,
    take_fields,
)

_MOST_GUESSERS = 4


def _warnings(plan: Plan, names: set[str], *, is_subset: bool) -> Iterator[str]:
    strays = {one.instance_id for one in plan.waivers if one.instance_id} - names - {GRADER}
    if strays and not is_subset:
        yield f"--waivers names tasks that are not here, such as {min(strays)}"
    given = {"--fixes": {one.instance_id for one in plan.attempts}, "--solved-by": plan.solvers}
    for option, own in given.items():
        if own and names.isdisjoint(own):
            yield f"{option} has nothing for any of these tasks"
    if plan.attempts and plan.is_static:
        yield "--fixes are evidence only when they are run, and --static runs nothing"


def _waivers(given: AnyPath | None, dataset: AnyPath | None, listener: Listener) -> list[Waiver]:
    waivers = read_waivers(Path(given)) if given else []
    beside = waivers_beside(Path(dataset).expanduser().absolute()) if dataset else None
    if beside and beside.is_file() and (own := read_waivers(beside)):
        listener.note(f"findings are waived by {beside}")
        waivers += own
    return waivers


def audit(
    tasks: Iterable[Task | BadRow] | None = None,
    *,
    static: bool = False,
    checks: str | Iterable[str] | None = None,
    budget: str | float | None = None,
    effort: int = 1,
    fixes: AnyPath | Iterable[AnyPath | Prediction] | None = None,
    solved_by: AnyPath | None = None,
    against: str | Iterable[str] | None = None,
    cutoff: date | str | None = None,
    sample: int = 30,
    fail_on: str | Iterable[str] | None = None,
    baseline: AnyPath | None = None,
    waivers: AnyPath | None = None,
    review: bool = False,
    out: AnyPath | DefaultFolder | None = None,
    on_result: Callable[[TaskAudit], object] | None = None,
    settings: Settings | None = None,
    session: Session | None = None,
    listener: Listener | None = None,
    **options: Any,
) -> Audit:
    """Finds flaws in tasks, as `swt-audit audit` does. Its options are keywords here.

    Witnesses are files, so a result folder is always written: by default, the command's.
    """
    endpoint = Endpoint(**take_fields(Endpoint, options))
    if not review and endpoint != Endpoint():
        raise InputError("--model and its options go with --review")
    if effort < 1 or sample < 0:
        raise InputError("effort is 1 or more, and sample is 0 or more")
    chosen, listener = Options(settings, session, options), listener or Listener(on_result)
    checks, fixes, against = as_list(checks), as_list(fixes), as_list(against)
    earlier = read_baseline(Path(baseline)) if baseline else []
    gate = FailOn.read(as_list(fail_on), known_findings(earlier), is_static=static)
    seconds = None if budget is None else budget_seconds(budget)
    day = date.fromisoformat(str(cutoff)[:10]) if cutoff else None
    solvers = read_solvers(Path(solved_by)) if solved_by else {}
    plan = Plan(
        kinds=read_words("--checks", checks),
        is_static=static,
        effort=effort,
        attempts=[
            p
            for one in fixes
            for p in ([one] if isinstance(one, Prediction) else load_predictions(one))
        ],
        solvers={name: sorted(models) for name, models in solvers.items()},
        few_solvers=min(_MOST_GUESSERS, max(map(len, solvers.values()), default=0) // 10),
        others=read_other_datasets(against),
        waivers=_waivers(waivers, chosen.selection.dataset, listener),
    )
    loaded = chosen.load(tasks)
    files = [one for one in fixes if not isinstance(one, Prediction)]
    origin = chosen.origin(also_read=[*against, *files, solved_by, waivers])
    # A narrow audit must not replace the witnesses of a whole one.
    narrowing = (chosen.instances, sorted(chosen.excluded), checks, budget is not None)
    words = [
        "audit",
        *(["static"] if static else []),
        *([digest(narrowing)[:6]] if any(narrowing) else []),
    ]
    folder = result_folder(out or DEFAULT_FOLDER, chosen.folder_name(*words), origin).absolute()
    if baseline and folder.resolve() in (Path(baseline).resolve(), Path(baseline).resolve().parent):
        raise InputError(f"this audit would replace its baseline, {baseline}; choose another --out")
    plan = replace(plan, reviewer=Model(endpoint, folder) if review else None)
    by_name = {task.instance_id: task for task in loaded.tasks}
    for warning in _warnings(plan, set(by_name), is_subset=chosen.is_subset):
        listener.note(warning, "warning")
    output = AuditOutput(
        export=Export(by_name, loaded.originals, chosen.source, folder),
        origin=origin.including(replace(plan, waivers=()).deciding()),
        cutoff=day,
        sample=sample,
        split=(chosen.selection.split or "") if chosen.selection.dataset else "",
        baseline=earlier,
    )
    with chosen.session(sandbox=not static) as opened:
        finished = execute(
            AuditWorkflow(loaded.tasks, plan, seconds, opened, output), opened, listener
        )
    if plan.reviewer:
        listener.note(str(plan.reviewer.spending))
    if unchecked := gate.unchecked_in(finished.results):
        listener.note(
            f"--fail-on cannot trip on {some(unchecked)}: no task was checked for it", "warning"
        )
    return replace(finished, tripped=gate.tripped_by([*finished.results, finished.shared]))
