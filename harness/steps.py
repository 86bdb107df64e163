"""Runs the steps of steps.json, which download or build a project in another language."""

import contextlib
import json
import os
import subprocess
import sys
from typing import Dict, Iterator, Optional

from . import layout


@contextlib.contextmanager
def _in_place(files: Dict[str, Optional[str]]) -> Iterator[None]:
    """Gives the tree these files, or hides those that are None, and then puts back its own."""
    aside = {path: path + ".swt-audit" for path in files if os.path.lexists(path)}
    for path, other in aside.items():
        os.rename(path, other)
    for path, text in files.items():
        if text is not None:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            with open(path, "w", encoding="utf-8", newline="") as file:
                file.write(text)
    yield
    for path in filter(os.path.lexists, files):
        os.remove(path)
    for path, other in aside.items():
        os.rename(other, path)


def main() -> int:
    with open(os.path.join(layout.INPUT, "steps.json"), encoding="utf-8") as file:
        steps = json.load(file)
    for step in steps:
        with _in_place(step["files"]):
            code = subprocess.call(["bash", "-c", step["script"]], stdout=sys.stderr)
        if code and (code < 0 or code == 137 or not step["may_fail"]):
            return code if code > 0 else 128 - code
    return 0


if __name__ == "__main__":
    sys.exit(main())
