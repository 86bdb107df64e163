"""The paths of the tree and of the harness's files, as seen from inside a sandbox."""

import os

# Not read from a variable, because tests start subprocesses with an empty environment.
ROOT = os.path.abspath(os.path.join(__file__, "..", "..", "..", ".."))
PROJECT = os.path.join(ROOT, "opt", "project")


def _built_tree() -> str:
    try:
        with open(os.path.join(PROJECT, "tree"), encoding="utf-8") as file:
            return file.read()
    except OSError:
        return os.path.join(ROOT, "testbed")


TREE = os.environ.get("SWT_AUDIT_TREE") or _built_tree()
INPUT = os.path.join(ROOT, "opt", "input")
CHOSEN = os.path.join(INPUT, "chosen.json")  # exists if only some tests are to run
DECISIVE = os.path.join(INPUT, "decisive.json")  # exists if a failure may end the run
OUTPUT = os.path.join(ROOT, "opt", "output")
STATE = os.path.join(ROOT, "opt", "state")
LINE_PLAN = os.path.join(STATE, "lines.plan")
LINE_COUNTS = os.path.join(STATE, "lines.counts")
NOTES = os.path.join(STATE, "notes")  # the values that probes recorded
MUTANTS = os.path.join(STATE, "mutants")  # exists if the runner is to be a fork server
