"""Locates the bundled data folders: inside the wheel, or beside the package in a checkout."""

import hashlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent

HARNESS = _DATA / "harness"
IMAGES = _DATA / "images"
SAMPLE = _DATA / "tasks"


@cache
def code_digest() -> str:
    """Returns a hash of all code that a verdict depends on, equal for a checkout and its wheel."""
    files = sorted(path for path in _PACKAGE.rglob("*.py") if _PACKAGE / "data" not in path.parents)
    files += sorted(path for kind in ("py", "sh", "cjs") for path in HARNESS.glob(f"*.{kind}"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
