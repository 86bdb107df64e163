"""Makes copies of a task's tests with one input changed, and writes them into their files."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, islice

from more_itertools import map_reduce, roundrobin, unique_everseen
from tree_sitter import Node

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.copies.cases import cases_of
from swt_audit.auditing.differential.copies.changes import Harvest, InputChange, input_changes
from swt_audit.auditing.differential.copies.inlining import helpers_in
from swt_audit.auditing.differential.copies.literals import (
    is_exactly_expected,
    is_message,
    literals,
)
from swt_audit.auditing.differential.copies.reassertion import reassertions, without_places
from swt_audit.auditing.differential.copies.unused import without_unused
from swt_audit.auditing.differential.found_tests import reproducing
from swt_audit.core.cache import digest
from swt_audit.core.text import describe_replacement, quoted
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.outcome import passed_ids
from swt_audit.languages.common.dialect import Dialect, TestCode
from swt_audit.languages.common.marked_code import marked
from swt_audit.source.changes import Changes, File
from swt_audit.source.grammars import lines_of, syntax_of, with_replaced

COPY = "copy"
_MOST_COPIES = 600
_MOST_LOOKED_AT = 5  # for each copy that is kept
_MOST_FALSIFIED = 24  # expected values
_MOST_DIGITS = 20
_MOST_FILES = 3
_MOST_OLD_TESTS = 12
_LONGEST_CASE = 6000  # bytes
_SHARE_OF_SLOW = 50  # one copy in this many may wait for something
_WAITS = re.compile(
    rb"Sleep|sleep|setTimeout|time\.After|\.listen\(|Listen\(|Server\(|Command(::new)?\(|cmd!|spawn"
)
# A compiler stops at the first of these, so each would cost a build.
_BAD_ESCAPE = re.compile(r"""^"(?:[^\\]|\\.)*?\\[^\\"abfnrtvxuU0-7\n]""")
_CHARACTER = re.compile(r"'(\\[nrt]|[^\w\\'])'")
_FENCED = re.compile(r"(?ms)^```\w*\r?\n(.*?)^```")
_INLINE_CODE = re.compile(r"`([^`\n]+)`")


@lru_cache(maxsize=_MOST_FILES)
def _helpers(dialect: Dialect, path: str, content: bytes) -> Mapping[str, Node]:
    root = syntax_of(path, content)
    return helpers_in(root, dialect.assertions) if root else {}


@dataclass(frozen=True)
class Original:
    """A test that passes with gold, in its file as the test patch leaves it."""

    dialect: Dialect
    path: str
    file: File
    test: TestCode
    id: str

    @property
    def helpers(self) -> Mapping[str, Node]:
        return _helpers(self.dialect, self.path, self.file.content)

    def parsed(self, code: bytes) -> TestCode | None:
        """Returns the test that the code is, if it is a whole one."""
        root = syntax_of(self.path, code)
        return next(self.dialect.tests(root), None) if root and not root.has_error else None


@dataclass(frozen=True)
class Copy:
    original: Original
    code: bytes
    change: InputChange
    failure: str | None = None  # the message after which its expected value was changed

    @property
    def description(self) -> str:
        name, old, new = self.original.test.name, self.change.old, self.change.new.strip(", \n\t")
        if old and new:
            return f"{name} with {describe_replacement(new, old)}"
        return f"{name} without {quoted(old)}" if old else f"{name} with {quoted(new)} added"

    def id_as(self, name: str) -> str:
        original = self.original
        return original.dialect.id_of_copy(original.id, original.test.name, name) or name

    def named(self, name: str) -> str:
        test = self.original.parsed(self.code)
        assert test
        return with_replaced(self.code, [(test.name_span, name)]).decode(errors="surrogateescape")

    def own_name(self) -> str:
        """Returns a name that says what was changed, and that its file does not have."""
        original, (_, old, new) = self.original, self.change
        spoken = re.sub(r"\\.", " ", re.sub(r"^-(?=\d)", "minus ", new or old))
        words = re.findall(r"[A-Za-z0-9]+", spoken)
        is_short = 0 < len(words) <= 3 and new.strip("\"'` ") != old.strip("\"'` ")
        words = ["with" if new else "without", *words] if is_short else ["with", "other", "input"]
        endings = ([str(number)] if number > 1 else [] for number in count(1))
        names = (original.dialect.test_name(original.test.name, words + end) for end in endings)
        return next(name for name in names if name.encode() not in original.file.content)

    def changed(self, change: InputChange) -> Iterator["Copy"]:
        """Yields the copy with this further change, if its syntax stays whole."""
        code = with_replaced(self.code, ((span, change.new) for span in change.spans))
        code = code if change.new else without_unused(self.original.path, code)
        if self.original.parsed(code) and not _BAD_ESCAPE.search(change.new):
            yield replace(self, code=code)

    def reasserted(self, message: str) -> Iterator["Copy"]:
        """Yields versions that expect what this message of a failure says the code gave."""
        said = without_places(message)
        test = self.original.parsed(self.code) if said != self.failure else None
        for change in reassertions(test.body, said, self.change.new) if test else ():
            yield from replace(self, failure=said).changed(change)


def search_name(copy: Copy, number: int) -> str:
    """Returns a short name. They sort by number, as some runners go by the alphabet."""
    return copy.original.dialect.test_name("Test", ["copy", f"{number:05}"])


def _extended(added: Iterable[tuple[Original, str]]) -> Iterator[tuple[Original, bytes]]:
    for pairs in map_reduce(added, lambda pair: pair[0].path).values():
        ends = (((one.test.span[1], one.test.span[1]), text) for one, text in pairs)
        first = pairs[0][0]
        yield first, first.dialect.with_imports(with_replaced(first.file.content, ends))


def for_search(copies: Mapping[int, Copy]) -> Changes:
    """Returns the test files with all these copies, each marked with its number."""
    added = []
    for number, copy in copies.items():
        code = copy.original.dialect.isolated(copy.named(search_name(copy, number)))
        added.append((copy.original, marked(COPY, number, f"\n{code}") + "\n"))
    return {
        one.path: File(one.dialect.unchecked(one.path, content), one.file.kind)
        for one, content in _extended(added)
    }


def as_test(copy: Copy) -> Changes:
    """Returns the test file with the copy under its own name, after the test that it copies."""
    original = copy.original
    before = original.file.content[: original.test.span[0]]
    indent = re.sub(rb"\S.*", b"", before.rpartition(b"\n")[2]).decode()
    gap = ("\r\n" if b"\r\n" in before else "\n") * 2 + indent
    ((_, content),) = _extended([(original, gap + copy.named(copy.own_name()))])
    return {original.path: File(content, original.file.kind)}


def originals(context: CheckContext, dialect: Dialect, ids: Sequence[str]) -> Iterator[Original]:
    """Yields the code of these tests, in the graded files."""
    prepared = context.prepared
    for path in prepared.graded_files:
        file = prepared.tests.get(path) or prepared.tree.file(path)
        own = [test for test in ids if dialect.may_hold(path, test)]
        root = syntax_of(path, file.content) if file and own else None
        for test in dialect.tests(root) if root else ():
            having = (one for one in own if test.name.strip() in one)
            found = (one for one in having if dialect.id_of_copy(one, test.name, test.name))
            yield from (
                Original(dialect, path, file, test, one) for one in islice(found, 1) if file
            )


def _hints(context: CheckContext) -> Iterator[str]:
    for block in _FENCED.findall(context.task.problem_statement):
        yield from map(str.strip, block.splitlines())
    for code in _INLINE_CODE.findall(context.task.problem_statement):
        yield from (code.strip("\"'"), *re.findall(r"\w+|[^\w\s]+", code))
    for path, file in context.fix.files.items():
        root = syntax_of(path, file.after)
        found = (one for one in literals(root) if one.kind != "boolean") if root else ()
        yield from (one.value for one in found if not file.added.isdisjoint(lines_of(one.node)))
        added = b"".join(line for edit in file.edits for line in edit.new) if root else b""
        yield from _CHARACTER.findall(added.decode(errors="replace"))


def _copies_of(original: Original, harvest: Harvest) -> Iterator[Copy]:
    def of_case(case: bytes) -> Iterator[Copy]:
        code = without_unused(original.path, case) if len(case) <= _LONGEST_CASE else b""
        test = original.parsed(code)
        for change in input_changes(code, test.body, harvest) if test else ():
            yield from Copy(original, code, change).changed(change)

    code = original.file.content[slice(*original.test.span)]
    test = original.parsed(code)
    # A fix's own cases are usually the last.
    return roundrobin(*map(of_case, reversed(list(cases_of(code, test.body)) if test else [])))


def _within(copies: Iterable[Copy], budget: int) -> Iterator[Copy]:
    slow = count(1)
    distinct = unique_everseen(islice(copies, _MOST_LOOKED_AT * budget), key=lambda one: one.code)
    most_slow = budget // _SHARE_OF_SLOW
    kept = (one for one in distinct if not _WAITS.search(one.code) or next(slow) <= most_slow)
    return islice(kept, budget)


def copies_of_tests(context: CheckContext, gold: GoldRuns, dialect: Dialect) -> list[Copy]:
    """Returns copies of the fail-to-pass tests, and fewer of the other tests in their files."""
    new = list(originals(context, dialect, reproducing(gold)))
    paths = list(dict.fromkeys(one.path for one in new))[: _MOST_FILES * context.effort]
    known = {(one.path, one.test.span) for one in new}
    passing = originals(context, dialect, passed_ids(gold.after().outcome))
    old = [one for one in passing if one.path in paths and (one.path, one.test.span) not in known]
    hints, harvests = list(_hints(context)), dict[str, Harvest]()
    for one in (one for one in new if one.path in paths and one.path not in harvests):
        root = syntax_of(one.path, one.file.content)
        assert root
        harvests[one.path] = Harvest.of(hints, root)

    def varied(tests: Iterable[Original]) -> Iterator[Copy]:
        order = sorted(tests, key=lambda one: digest(one.id))
        return roundrobin(*(_copies_of(o, harvests[o.path]) for o in order if o.path in paths))

    budget = _MOST_COPIES * context.effort
    of_old = list(_within(varied(old[-_MOST_OLD_TESTS:]), budget // 5))
    return [*_within(varied(new), budget - len(of_old)), *of_old]


def _falsified(original: Original) -> Iterator[list[Copy]]:
    """Yields, for each of the test's expected values, two copies that expect wrong ones."""
    code = original.file.content[slice(*original.test.span)]
    test = original.parsed(code) if not _WAITS.search(code) else None
    for one in literals(test.body) if test else ():
        if is_message(one) or not is_exactly_expected(one.node):
            continue
        if one.kind == "string":
            values = [f"{one.value} zq9", f"zq9 {one.value}"]
        elif one.kind == "number" and one.value.isdecimal() and len(one.value) < _MOST_DIGITS:
            # Small enough to fit the value's type.
            number = int(one.value)
            values = [str(number + step if number < 100 else number - step) for step in (3, 7)]
        else:
            continue
        changes = [InputChange([one.span], one.code, one.written(value)) for value in values]
        pair = [copy for c in changes for copy in Copy(original, code, c).changed(c)]
        if len(pair) == 2:
            yield pair


def falsified_copies(context: CheckContext, gold: GoldRuns, dialect: Dialect) -> list[Copy]:
    """Returns pairs of copies of the fail-to-pass tests, each with one wrong expected value."""
    pairs = roundrobin(*map(_falsified, originals(context, dialect, reproducing(gold))))
    return [copy for pair in islice(pairs, _MOST_FALSIFIED) for copy in pair]
