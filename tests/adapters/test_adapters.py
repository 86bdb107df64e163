"""Each adapter, in its real framework with a scripted policy.

The frameworks conflict with each other, so each is installed in an environment of its own.
"""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from uv import find_uv_bin

from helpers import CALC, FIXED, ROOT, as_row, calc_task, diff, write_files, write_lines
from service import serving
from swt_audit.sandboxes import conda
from swt_audit.source.git.repository import create_repository

pytestmark = pytest.mark.full

FRAMEWORKS = {
    "verifiers": "verifiers>=0.4,<0.5",
    "inspect": "inspect-ai>=0.3.299,<0.4",
    "harbor": "harbor>=0.26,<0.27",
    "nemo_gym": "nemo-gym>=0.4,<0.5",
}


def installed(requirement, folder, cache):
    """Returns a Python that has the framework. The adapters need little else."""
    uv, python = find_uv_bin(), conda.prefix(cache, "python 3.12.*") / "bin" / "python"
    subprocess.run([uv, "venv", "-q", "--python", python, folder], check=True)
    install = [uv, "pip", "install", "-q", "--system-certs", "--python", folder]
    subprocess.run([*install, requirement, "httpx", "packaging"], check=True)
    return folder / "bin" / "python"


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_right_patch_a_wrong_one_and_a_null(framework, tmp_path, cache):
    task = calc_task(tmp_path / "calc")
    broken = replace(task, instance_id="broken", patch="no patch")
    rollouts = []
    for number, (one, text) in enumerate([(task, FIXED), (task, "pass\n"), (broken, FIXED)]):
        (folder := tmp_path / f"work {number}").mkdir()
        create_repository(
            folder, {path: code.encode() for path, code in CALC.items()}, "2025-01-15T12:00:00Z"
        )
        write_files(folder, CALC | {"calc.py": text})
        reply = f"Here it is:\n```diff\n{diff(CALC, {'calc.py': text})}```\n"
        rollouts.append({"id": one.instance_id, "reply": reply, "folder": str(folder)})
    python = installed(FRAMEWORKS[framework], tmp_path / "venv", cache)
    script = Path(__file__).with_name("policies") / f"in_{framework}.py"
    rows = write_lines("rows.jsonl", [as_row(task), as_row(broken)])
    with serving("--dataset", rows, "--no-extra-tests") as (url, _):
        variables = os.environ | {"PYTHONPATH": str(ROOT), "HOME": str(tmp_path)}
        argv = [python, script, url, json.dumps(rollouts)]
        done = subprocess.run(argv, env=variables, stdout=subprocess.PIPE, text=True, check=True)
    ways = json.loads(done.stdout.splitlines()[-1])
    assert ways and all(rewards == [1, 0, None] for rewards in ways)
