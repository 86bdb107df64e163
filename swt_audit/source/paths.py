"""How near one path of a tree is to others."""

from collections.abc import Iterable, Sequence
from os.path import commonprefix


def shared_depth(path: str, others: Iterable[str]) -> int:
    """Returns the most leading names that the path has in common with one of the others."""
    parts = path.split("/")
    return max((len(commonprefix([parts, other.split("/")])) for other in others), default=0)


def nearest(paths: Iterable[str], others: Sequence[str]) -> list[str]:
    """Returns the paths that share the most folders with one of the others."""
    depths = {path: shared_depth(path, others) for path in paths}
    most = max(depths.values(), default=0)
    return [path for path, depth in depths.items() if depth == most]
