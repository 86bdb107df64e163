"""How near one path of a tree is to others."""

from collections.abc import Iterable
from os.path import commonprefix


def shared_depth(path: str, others: Iterable[str]) -> int:
    """Returns the most leading names that the path has in common with one of the others."""
    parts = path.split("/")
    return max((len(commonprefix([parts, other.split("/")])) for other in others), default=0)
