"""Runs the negative controls of `controls.py` as pytest items, through every plugin's hooks.

PYTEST_DONT_REWRITE
"""

from typing import Any, Dict

from .controls import Controls, Send
from .replaced_parts import in_tree
from .reruns import Test

_DECIDING_HOOKS = ("pytest_runtest", "pytest_pyfunc", "pytest_collection_modify", "pytest_report_")


def _suspects(session: Any) -> Dict[str, Any]:
    """Returns the test functions and the hooks that could change a result, by name."""
    import pytest

    tests = (item for item in session.items if isinstance(item, pytest.Function))
    suspects = {"the test " + item.nodeid: vars(item).get("_obj") for item in tests}
    if not in_tree(pytest.__file__):
        for plugin in session.config.pluginmanager.get_plugins():
            label = getattr(plugin, "__name__", type(plugin).__name__)
            for hook in dir(plugin):
                if hook.startswith(_DECIDING_HOOKS):
                    suspects[f"the hook {label}.{hook}"] = getattr(plugin, hook)
    return suspects


def _error_name(error: Any, *_: Any, **__: Any) -> str:
    return str(error.typename)


def _as_test(item: Any) -> Test:
    from _pytest.runner import runtestprotocol

    def passes() -> bool:
        item.repr_failure = _error_name
        return all(one.passed for one in runtestprotocol(item, log=False))

    name = getattr(item, "originalname", None) or item.name
    return Test(getattr(item.cls or item.module, name, None), passes)


def run(session: Any, controls: Controls, send: Send, passed: Dict[str, Any]) -> None:
    """`passed` has the items that may be run again, by their ids."""
    import pytest
    from _pytest.runner import runtestprotocol

    def through_runner() -> None:
        make: Any = getattr(pytest.Function, "from_parent", pytest.Function)
        session.obj = None  # before pytest 8, set-up looks at a test's parent as at a module
        for name, function in controls.functions().items():
            item = make(parent=session, name=name, callobj=function)
            item.fixturenames = []  # those that apply to every test can be slow
            item.repr_failure = _error_name  # pytest's own parses the source of every frame
            reports = runtestprotocol(item, log=False)
            # A control that its set-up stops has shown nothing.
            if not reports[0].failed:
                controls.record(controls.names[name], any(report.failed for report in reports))

    items = getattr(session, "items", None) or ()
    classes = {getattr(item, "cls", None) for item in items} - {None}
    # Before pytest 9, this plugin reports a subtest only if it fails, as one might in a rerun.
    has_subtests = session.config.pluginmanager.hasplugin("subtests") and not hasattr(
        pytest, "Subtests"
    )
    tests = {
        test: _as_test(item)
        for test, item in passed.items()
        if isinstance(item, pytest.Function) and not (has_subtests and hasattr(item.cls, "subTest"))
    }
    controls.run(send, classes, through_runner, _suspects(session) if items else {}, tests)
