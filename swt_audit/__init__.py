"""Run SWE-bench and SWT-Bench style tasks, and know which verdicts to trust.

The names in `__all__` are the public API. Every submodule is private, but for `adapters`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swt_audit.auditing.findings import Finding, TaskAudit
    from swt_audit.benchmarks.predictions import load_predictions
    from swt_audit.benchmarks.sources import load_tasks
    from swt_audit.benchmarks.task import BadRow, Prediction, Task
    from swt_audit.core.errors import InputError, SandboxError, Status, SwtAuditError
    from swt_audit.core.estimates import Estimate
    from swt_audit.core.settings import Settings
    from swt_audit.engine.session import Session
    from swt_audit.grading.listed_tests import Difference, Mismatch
    from swt_audit.grading.result import Result
    from swt_audit.grading.summary import Summary
    from swt_audit.grading.transitions import Transitions
    from swt_audit.workflows.audit.api import audit
    from swt_audit.workflows.audit.workflow import Audit
    from swt_audit.workflows.filter.api import filter_fixes
    from swt_audit.workflows.filter.contest import FixDecision
    from swt_audit.workflows.finished import Finished
    from swt_audit.workflows.reward.grader import Grader
    from swt_audit.workflows.run.workflow import Run, run

__all__ = [
    "Audit",
    "BadRow",
    "Difference",
    "Estimate",
    "Finding",
    "Finished",
    "FixDecision",
    "Grader",
    "InputError",
    "Mismatch",
    "Prediction",
    "Result",
    "Run",
    "SandboxError",
    "Session",
    "Settings",
    "Status",
    "Summary",
    "SwtAuditError",
    "Task",
    "TaskAudit",
    "Transitions",
    "audit",
    "filter_fixes",
    "load_predictions",
    "load_tasks",
    "run",
]

# Imported on first use, so that the command line starts quickly.
_MODULES = {
    "auditing.findings": ("Finding", "TaskAudit"),
    "benchmarks.predictions": ("load_predictions",),
    "benchmarks.sources": ("load_tasks",),
    "benchmarks.task": ("BadRow", "Prediction", "Task"),
    "core.errors": ("InputError", "SandboxError", "Status", "SwtAuditError"),
    "core.estimates": ("Estimate",),
    "core.settings": ("Settings",),
    "engine.session": ("Session",),
    "grading.listed_tests": ("Difference", "Mismatch"),
    "grading.result": ("Result",),
    "grading.summary": ("Summary",),
    "grading.transitions": ("Transitions",),
    "workflows.audit.api": ("audit",),
    "workflows.audit.workflow": ("Audit",),
    "workflows.filter.api": ("filter_fixes",),
    "workflows.filter.contest": ("FixDecision",),
    "workflows.finished": ("Finished",),
    "workflows.reward.grader": ("Grader",),
    "workflows.run.workflow": ("Run", "run"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"swt_audit.{module}"), name)
        raise AttributeError(f"module 'swt_audit' has no attribute {name!r}")
