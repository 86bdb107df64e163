"""What code that is shared between languages needs to know of one language's syntax."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tree_sitter import Node

from swt_audit.languages.common.assertions import Assertions
from swt_audit.source.changes import Changes

# Both hold the number of the mutant that is switched on. The file also reaches a program that a
# test starts with an empty environment. Each sandbox has a /tmp of its own.
MUTANT_VARIABLE = "SWT_AUDIT_MUTANT"
MUTANT_FILE = "/tmp/swt-audit-mutant"
HITS_FILE = "/tmp/swt-audit-hits"


class TestCode(NamedTuple):
    """One test in a file."""

    name: str
    name_span: tuple[int, int]  # in bytes, as are the others
    span: tuple[int, int]  # with its attributes
    body: Node


class Dialect(ABC):
    assertions: Assertions

    # Mutant schemata

    @abstractmethod
    def can_switch(self, node: Node) -> bool:
        """Whether the node is a function that can choose between copies of its body."""

    @abstractmethod
    def switch(self, function: Node, bodies: Mapping[int, str]) -> tuple[int, str]:
        """Returns an offset, and code for it that runs the body of the mutant that is on."""

    # Line counts

    @abstractmethod
    def can_count(self, node: Node) -> bool:
        """Whether the node is a statement that another can be put in front of."""

    @abstractmethod
    def counter(self, number: int) -> str:
        """Returns a statement that appends a line with this number to `HITS_FILE`."""

    # Both

    def helpers(self, path: str, content: bytes) -> Changes:
        """Returns the other files that a file with switches or counters needs."""
        return {}

    def unchecked(self, path: str, content: bytes) -> bytes:
        """Returns the file with its types no longer checked, if the language allows that."""
        return content

    # Tests

    @abstractmethod
    def tests(self, root: Node) -> Iterator[TestCode]:
        """Yields the tests that can be copied under another name."""

    @abstractmethod
    def id_of_copy(self, test: str, name: str, new_name: str) -> str | None:
        """Returns the id of a test's renamed copy, or None if `test` is not the id of `name`."""

    @abstractmethod
    def test_name(self, name: str, words: Sequence[str]) -> str:
        """Returns a test's name with these words added, in the language's own style."""

    def may_hold(self, path: str, test: str) -> bool:
        """Whether the file must be run for the test of that id to run."""
        return True

    def with_imports(self, content: bytes) -> bytes:
        """Returns a test file with the imports that written assertions need."""
        return content

    def isolated(self, code: str) -> str:
        """Returns a test's code, changed so that a crash in it ends no other test."""
        return code
