"""A pytest plugin that sends each test's result down the channel.

PYTEST_DONT_REWRITE
"""

import os
from typing import Any, Dict, Iterator, List

from . import layout
from .channel import Channel
from .chosen import chosen_tests

# Workers of pytest-xdist load this plugin too, but only their controller has the channel.
_channel = Channel.inherited() if "SWT_AUDIT_CHANNEL" in os.environ else None
os.environ.pop("PYTEST_PLUGINS", None)  # runs that the tests start do not need this one
_wants_controls = "SWT_AUDIT_CONTROL" in os.environ
if _wants_controls:
    from . import controls, controls_in_pytest  # noqa: F401  (before a test can mock imports)
_start_in = os.environ.get("SWT_AUDIT_START_IN")
_configs: List[Any] = []
_may_rerun: Dict[str, bool] = {}  # by test id
_FOR_WORKERS = "swt_audit_controls"


def _message(report: Any) -> str:
    details = report.longrepr
    if details is None:
        return ""
    if isinstance(details, tuple):
        return str(details[-1])
    crash = getattr(details, "reprcrash", None)
    return str(crash.message)[:1000] if crash else str(details)


def _status(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return "xfailed" if report.skipped else "xpassed"
    if report.failed:
        return "failed" if report.when == "call" else "error"
    return str(report.outcome)


def pytest_configure(config: Any) -> None:
    _configs.append(config)


def pytest_collection() -> None:
    # pytest has noted where it was started, so its arguments and ids still begin at the root.
    if _start_in:
        os.chdir(os.path.join(layout.TREE, _start_in))


def pytest_collection_modifyitems(items: List[Any]) -> None:
    chosen = chosen_tests()
    if chosen is not None:
        items[:] = [item for item in items if _id(item) in chosen]


def pytest_collection_finish(session: Any) -> None:
    if os.environ.pop("SWT_AUDIT_REVERSE", None):
        session.items.reverse()


def _id(report: Any) -> str:
    # As pytest prints it: from the working folder, wherever the settings file is.
    test = str(_configs[0].cwd_relative_nodeid(report.nodeid)) if report.nodeid else ""
    return test.replace("::()::", "::")  # pytest 3 names the instance too


def pytest_collectreport(report: Any) -> None:
    if _channel and not report.passed:
        status = "error" if report.failed else "skipped"
        _channel.result(_id(report), status, "collect", _message(report))


def pytest_runtest_logreport(report: Any) -> None:
    is_subtest = hasattr(report, "context")
    is_final = report.passed or report.failed or report.skipped  # plugins add others, like rerun
    # A subtest reports itself, so a rerun could not be kept out of the results.
    is_plain_pass = report.passed and not is_subtest
    _may_rerun[report.nodeid] = is_plain_pass and _may_rerun.get(report.nodeid, True)
    if not _channel or not is_final or (is_subtest and not report.failed):
        return
    if report.when == "call" or not report.passed:
        _channel.result(_id(report), _status(report), report.when, _message(report))


def _run_controls(session: Any, request: Any, send: Any, *, is_worker: bool) -> None:
    from . import controls, controls_in_pytest

    own = controls.Controls(*request)
    own.reruns.may_edit_files = not is_worker  # other workers may still be reading them
    wanted, items = set(own.reruns.wanted), getattr(session, "items", None) or ()
    passed = {_id(one): one for one in items if _may_rerun.get(one.nodeid) and _id(one) in wanted}
    controls_in_pytest.run(session, own, send, passed)


def pytest_runtestloop(session: Any) -> Iterator[None]:
    if _channel and os.path.exists(layout.MUTANTS):
        from .forked_runners import serve_pytest

        serve_pytest(_channel, session, _id)
    yield
    config = session.config
    if _channel and _wants_controls:
        _run_controls(session, controls.REQUEST, _channel.send, is_worker=False)
    elif _FOR_WORKERS in getattr(config, "workerinput", ()):

        def send(_: str, **fields: Any) -> None:
            config.workeroutput[_FOR_WORKERS] = fields

        _run_controls(session, config.workerinput[_FOR_WORKERS], send, is_worker=True)


def pytest_configure_node(node: Any) -> None:
    """pytest-xdist runs the tests in workers, so the controls must run there too."""
    if _channel and _wants_controls:
        name, reruns = controls.REQUEST
        node.workerinput[_FOR_WORKERS] = (name + node.gateway.id, reruns)


def pytest_testnodedown(node: Any) -> None:
    fields = getattr(node, "workeroutput", {}).get(_FOR_WORKERS)
    if _channel and fields:
        _channel.send("controls", **fields)


# What `pytest.hookimpl` does, in every version.
pytest_runtestloop.pytest_impl = {"hookwrapper": True}  # type: ignore[attr-defined]
pytest_configure_node.pytest_impl = {"optionalhook": True}  # type: ignore[attr-defined]
pytest_testnodedown.pytest_impl = {"optionalhook": True}  # type: ignore[attr-defined]


def pytest_sessionfinish(exitstatus: int) -> None:
    # 0, 1 and 5: all passed, some failed, none found. The others cut the session short.
    if _channel and exitstatus in (0, 1, 5):
        _channel.send("finished")
