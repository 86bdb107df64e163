"""Which of a runner's tests are to run."""

import json
import os
from typing import Optional, Set

from . import layout


def chosen_tests() -> Optional[Set[str]]:
    """Their ids, or None for all."""
    if not os.path.exists(layout.CHOSEN):
        return None
    with open(layout.CHOSEN, encoding="ascii") as file:
        return set(json.load(file))
