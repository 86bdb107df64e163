"""`swt-audit serve` in a process of its own, on loopback."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def serving(*arguments, **variables):
    """Gives the service's address and its process."""
    argv = [sys.executable, "-m", "swt_audit", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(
        argv, env=os.environ | variables, stderr=subprocess.PIPE, text=True
    ) as own:
        try:
            said = []
            for line in own.stderr:
                said.append(line)
                if found := re.search(r"http://\S+", line):
                    break
            else:
                raise AssertionError("".join(said))
            yield found[0], own
        finally:
            own.terminate()
