"""Commands work under `ulimit -v`, as on a cluster's login node."""

import json
import subprocess
import sys

import pytest

from helpers import ROOT, write_files

RELEASED = json.loads((ROOT / "tests" / "released" / "format-1.json").read_text())


@pytest.mark.parametrize(
    ("arguments", "said"),
    [("report audit", "report.html"), ("profile sample --reference sample", "No difference")],
)
def test_a_command_works_within_8_gb(arguments, said):
    write_files(".", RELEASED)
    limited = ["sh", "-c", 'ulimit -v 8000000 && exec "$@"', "sh"]
    command = [*limited, sys.executable, "-m", "swt_audit", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert said in done.stdout + done.stderr
