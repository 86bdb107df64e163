"""Run SWE-bench and SWT-Bench style tasks, and know which verdicts to trust.

The names in `__all__` are the public API. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swt_audit.api import Run, run
    from swt_audit.benchmarks.predictions import load_predictions
    from swt_audit.benchmarks.sources import load_tasks
    from swt_audit.benchmarks.task import BadRow, Prediction, Task
    from swt_audit.errors import InputError, SandboxError, Status, SwtAuditError
    from swt_audit.grading.lists import Difference, Mismatch
    from swt_audit.grading.result import Result
    from swt_audit.grading.transitions import Transitions
    from swt_audit.reports.summary import Estimate, Summary
    from swt_audit.settings import Settings

__all__ = [
    "BadRow",
    "Difference",
    "Estimate",
    "InputError",
    "Mismatch",
    "Prediction",
    "Result",
    "Run",
    "SandboxError",
    "Settings",
    "Status",
    "Summary",
    "SwtAuditError",
    "Task",
    "Transitions",
    "load_predictions",
    "load_tasks",
    "run",
]

# Imported on first use, so that the command line starts quickly.
_MODULES = {
    "api": ("Run", "run"),
    "benchmarks.predictions": ("load_predictions",),
    "benchmarks.sources": ("load_tasks",),
    "benchmarks.task": ("BadRow", "Prediction", "Task"),
    "errors": ("InputError", "SandboxError", "Status", "SwtAuditError"),
    "grading.lists": ("Difference", "Mismatch"),
    "grading.result": ("Result",),
    "grading.transitions": ("Transitions",),
    "reports.summary": ("Estimate", "Summary"),
    "settings": ("Settings",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"swt_audit.{module}"), name)
        raise AttributeError(f"module 'swt_audit' has no attribute {name!r}")
