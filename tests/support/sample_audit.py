"""One audit of the sample. A second caller waits, and then gets its rows from the store."""

import os
import subprocess
import sys

from filelock import FileLock

from swt_audit.core.resources import SAMPLE

FIXES = SAMPLE / "predictions" / "fixes.jsonl"


def audit_sample(cache, folder):
    options = ["--split", "sample", "--fixes", FIXES, "--cutoff", "2025-06-01", "--out", folder]
    variables = os.environ | {"SWT_AUDIT_CACHE": str(cache.root)}
    command = [sys.executable, "-m", "swt_audit", "audit", "--backend", "local", *options]
    with FileLock(cache.root / "sample-audit.lock"):
        subprocess.run(command, env=variables, check=True)
    return folder
