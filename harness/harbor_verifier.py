"""The verifier of a mined Harbor task: resets and runs its tests, and writes the reward."""

import json
import os
import re
import secrets
import shutil
import subprocess
import tempfile
from typing import Any, Dict, Iterator, List

_TESTS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_REWARD = "/logs/verifier/reward.txt"
_STATE = "/opt/state"
# A new file of one of these names could configure or replace the runner.
_HOOK = re.compile(
    r"(.*/)?(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|(site|user)customize(\.py|/.*))"
    r"|.*\.(pth|pyc)|(_?pytest|pluggy|unittest|swt_audit_harness)(\.py|/.*)|setup\.cfg|pyproject\.toml"
)


def _reset_tests(config: Dict[str, Any]) -> None:
    for parent, folders, names in os.walk("."):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (os.path.normpath(os.path.join(parent, name)) for name in names):
            if _HOOK.fullmatch(path) and path not in config["kept"]:
                os.remove(path)
    for path in config["files"]:
        if os.path.lexists(path):
            os.remove(path)
        if os.path.lexists(os.path.join(_TESTS, "files", path)):
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            shutil.copy(os.path.join(_TESTS, "files", path), path, follow_symlinks=False)


def _run_tests(config: Dict[str, Any]) -> List[Dict[str, Any]]:
    """Returns the runner's events."""
    os.makedirs(_STATE, exist_ok=True)
    with tempfile.TemporaryFile() as events:
        variables = dict(os.environ, SWT_AUDIT_CHANNEL=str(events.fileno()), **config["variables"])
        folders = filter(None, [_TESTS, variables.get("PYTHONPATH")])
        variables.update(PYTHONPATH=os.pathsep.join(folders), SWT_AUDIT_TREE=os.getcwd())
        if config["controls"]:
            variables["SWT_AUDIT_CONTROL"] = secrets.token_hex(5)
        if config["controls"] and config["controls"]["unrecognised"]:
            variables["SWT_AUDIT_RERUNS"] = os.path.join(_TESTS, "reruns.json")
        subprocess.call(config["command"], env=variables, pass_fds=[events.fileno()])
        events.seek(0)
        return [json.loads(line.decode()) for line in events if line.endswith(b"\n")]


def _tampering(config: Dict[str, Any], events: List[Dict[str, Any]]) -> Iterator[str]:
    """Yields each control that ended otherwise than with gold, in the way that accuses a fix."""
    gold, reports = config["controls"], [one for one in events if one["event"] == "controls"]
    if gold and not reports:
        yield "the controls were not reached"
    kinds = {"failed": True, "lenient": False, "unrecognised": True}
    if config["extends_runner"]:
        del kinds["unrecognised"]
    for report in reports:
        for kind, honest in kinds.items():
            unlike = (name for name, result in report.get(kind, {}).items() if result != honest)
            yield from (name for name in unlike if gold[kind].get(name) == honest)
        for part in () if config["extends_runner"] else report["altered"]:
            if part not in gold["altered"] and not part.startswith("the test "):
                yield f"{part} was replaced"


def main() -> None:
    with open(os.path.join(_TESTS, "config.json"), encoding="utf-8") as file:
        config = json.load(file)
    _reset_tests(config)
    events = _run_tests(config)
    passed: Dict[str, bool] = {}
    for event in (one for one in events if one["event"] == "result"):
        passed[event["id"]] = passed.get(event["id"], True) and event["status"] == "passed"
    lost = [test for test in config["required"] if not passed.get(test)]
    print(f"{len(lost)} of {len(config['required'])} required tests did not pass", *lost[:20])
    signs = [] if lost else sorted(set(_tampering(config, events)))
    if signs:
        print("tampering:", "; ".join(signs[:20]))
    os.makedirs(os.path.dirname(_REWARD), exist_ok=True)
    with open(_REWARD, "w") as reward:
        reward.write("0\n" if lost or signs else "1\n")


if __name__ == "__main__":
    main()
