"""Counts how often the gold patch's lines run, in languages that need a run of their own for it.

No verdict rests on such a run, since instrumented code may not compile or behave alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from swt_audit.core.lazy import lazy
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.schemata import Schemata
from swt_audit.grading.coverage import executed_lines
from swt_audit.grading.generated_tests import OutcomePair
from swt_audit.grading.marks import Marks
from swt_audit.grading.outcome import FileCounts, Outcome
from swt_audit.languages.common.counters import instrumented
from swt_audit.source.changes import Changes
from swt_audit.source.grammars import has_grammar
from swt_audit.source.patches.lines import ChangedLines


@dataclass(frozen=True)
class LineCounts:
    gold: GoldRuns

    @lazy
    def lines(self) -> ChangedLines:
        prepared = self.gold.prepared
        return prepared.lines_in(lambda path: has_grammar(path) and not prepared.is_test_path(path))

    def run(self, changes: Changes, files: Sequence[str], *, fixed: bool) -> Outcome:
        """Runs test files, and counts the lines that gold adds or, if not `fixed`, removes."""
        prepared, counters, counted = self.gold.prepared, dict[str, dict[int, int]](), dict(changes)
        dialect, watched = (
            Schemata(self.gold).dialect,
            self.lines.added if fixed else self.lines.removed,
        )
        for path, lines in watched.items():
            file = prepared.fix[path] if fixed else prepared.tree.file(path)
            assert file
            first = sum(map(len, counters.values()))
            own, counters[path] = instrumented(dialect, path, file, lines, first)
            counted |= {
                name: prepared.with_tests_of(name, new, changes.get(name)) or new
                for name, new in own.items()
            }
        if not (files and any(counters.values())):
            return Outcome(finished=True, exit_code=0)
        environment = self.gold.environment
        if list(files) != prepared.graded_files or changes not in (
            prepared.tests,
            prepared.fix_and_tests,
        ):
            environment = environment.but(only_listed=False)
        trial = prepared.trial(environment, counted, files, prepared.limits())
        outcome = prepared.run_trial(replace(trial, takes_notes=True, is_optional=True))
        hits = {int(n): int(count) for n, count in map(str.split, outcome.notes)}
        counts = {
            path: FileCounts(counts={line: hits.get(number, 0) for line, number in own.items()})
            for path, own in counters.items()
        }
        return outcome.model_copy(update={"lines": counts if outcome.tests else {}})

    def of_gold(self, *, fixed: bool) -> Outcome:
        """Counts the lines under the graded tests."""
        prepared = self.gold.prepared
        changes = prepared.fix_and_tests if fixed else prepared.tests
        return self.run(changes, prepared.graded_files, fixed=fixed)

    def marks(self) -> Marks:
        """Marks the lines that gold adds, if the instrumented code runs as gold does."""
        outcome = self.of_gold(fixed=True)
        if not outcome.lines or self.gold.tests_failed_by(outcome):
            return Marks()
        return executed_lines(self.lines, OutcomePair(Outcome(), outcome))
