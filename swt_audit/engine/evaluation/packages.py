"""Tells when a fix asks for other packages than the environment has, which has gold's."""

import re
from collections.abc import Sequence

from swt_audit.core.text import some
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.languages.common.files import Files
from swt_audit.source.changes import Changes


def why_unsuited(prepared: PreparedTask, fix: Changes, errors: Sequence[str]) -> str | None:
    """Returns why the environment cannot judge the fix. `errors` are those of a fix that failed."""
    base, own, gold = (
        prepared.language.declared_packages(Files(prepared.tree, changes))
        for changes in ({}, fix, prepared.fix_and_tests)
    )
    text = "\n".join(errors)
    added = {name for (path, name), versions in own.items() if gold.get((path, name)) != versions}
    if lacking := [n for n in sorted(added) if re.search(rf"""['"]{re.escape(n)}['"/]""", text)]:
        return f"it needs {some(lacking)}, which cannot be added here"
    upgraded = (key for key in base.keys() & gold.keys() if base[key] != gold[key])
    if other := sorted({key[1] for key in upgraded if own.get(key, gold[key]) != gold[key]}):
        return f"gold's version of {some(other)} is installed, and it asks for another"
    return None
