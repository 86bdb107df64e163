"""Reads the commands of a Dockerfile or a shell script, without running them."""

import contextlib
import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?:\[[@*]\])?(?::?-([^}]*))?\})")
_HERE_DOCUMENT = re.compile(r"<<-?['\"]?([A-Za-z_]\w*)")
_LONGEST_VALUE = 10_000  # a variable that doubles itself must not fill the memory


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    folder: str
    variables: dict[str, str]  # the exported ones, and those assigned in front of the command
    span: tuple[int, int] = field(default=(0, 0), compare=False)  # its bytes in the script


class Shell:
    """Lists a script's commands, following `cd` and variables. It reads every branch, in order."""

    def __init__(self, folder: str = "/", variables: dict[str, str] | None = None) -> None:
        self.folder = folder
        self.exported = dict(variables or {})
        self.local: dict[str, str] = {}

    def expand(self, text: str) -> str:
        known = {"PWD": self.folder, **self.exported, **self.local}
        text = text.replace("$(pwd)", self.folder)
        expanded = _VARIABLE.sub(lambda m: known.get(m[1] or m[2]) or m[3] or "", text)
        return expanded[:_LONGEST_VALUE]

    def change_folder(self, path: str) -> None:
        self.folder = posixpath.normpath(posixpath.join(self.folder, path))

    def _words(self, node: Node) -> list[str]:
        text = (node.text or b"").decode(errors="replace")
        if node.type == "raw_string":
            return [text[1:-1]]
        if node.type == "array":
            text = text[1:-1]
        if re.fullmatch(r'"\$\{\w+\[@\]\}"', text):
            text = text[1:-1]
        try:
            return shlex.split(self.expand(text).replace("\\\n", ""), comments=node.type == "array")
        except ValueError:
            return []

    def _assigned(self, node: Node) -> dict[str, str]:
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        if name is None or value is None or not name.text:
            return {}
        join = shlex.join if value.type == "array" else " ".join
        return {name.text.decode(errors="replace"): join(self._words(value))}

    def _assignments(self, node: Node) -> dict[str, str]:
        children = (child for child in node.children if child.type == "variable_assignment")
        return {name: value for child in children for name, value in self._assigned(child).items()}

    def commands(self, script: str) -> Iterator[Command]:
        parser = Parser(Language(tree_sitter_bash.language()))
        waiting = [parser.parse(script.encode(errors="replace")).root_node]
        while waiting:
            node = waiting.pop()
            if node.type == "variable_assignment":
                self.local |= self._assigned(node)
            elif node.type == "declaration_command":
                table = self.exported if node.children[0].type == "export" else self.local
                table |= self._assignments(node)
            elif node.type == "command":
                parts = [*node.children_by_field_name("name")]
                parts += node.children_by_field_name("argument")
                words = tuple(word for part in parts for word in self._words(part))
                if words[:1] == ("cd",) and words[1:] and "$(" not in words[1]:
                    self.change_folder(words[1])
                elif words:
                    variables = self.exported | self._assignments(node)
                    yield Command(words, self.folder, variables, node.byte_range)
            else:
                waiting += reversed(node.named_children)

    def follow(self, keyword: str, rest: str) -> Iterator[Command]:
        """Applies one of a Dockerfile's instructions, and yields the commands of a RUN."""
        if keyword == "WORKDIR":
            self.change_folder(self.expand(rest).strip("\"' "))
        elif keyword == "ENV":
            self.exported |= assignments(self.expand(rest))
        elif keyword == "ARG":
            self.local |= assignments(self.expand(rest))
        elif keyword == "RUN":
            shell = Shell(self.folder, self.exported)
            shell.local |= self.local
            yield from shell.commands(rest)


def instructions(dockerfile: str) -> Iterator[tuple[str, str]]:
    """Yields each Dockerfile instruction's keyword and arguments, with any here-document."""
    text = re.sub(r"(?m)^[ \t]*#.*\n", "", dockerfile.replace("\r\n", "\n"))
    lines = iter(re.sub(r"\\[ \t]*\n", "", text).splitlines())
    for line in filter(str.strip, lines):
        keyword, *others = line.split(maxsplit=1)
        rest = re.sub(r"^(--\S+\s+)+", "", "".join(others))
        if document := _HERE_DOCUMENT.search(rest):
            body = []
            for following in lines:
                if following.strip() == document[1]:
                    break
                body.append(following)
            rest = "\n".join(body if document.start() == 0 else [rest, *body, document[1]])
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            rest = shlex.join(json.loads(rest)) if rest.startswith("[") else rest
        yield keyword.upper(), rest


def assignments(text: str) -> dict[str, str]:
    """Parses the arguments of an ENV or ARG instruction: `A=1 B=2`, or `A 1`."""
    try:
        words = shlex.split(text)
    except ValueError:
        return {}
    if words and "=" not in words[0]:
        return {words[0]: " ".join(words[1:])}
    return {name: value for name, _, value in (word.partition("=") for word in words)}


def added_scripts(patch: str) -> list[str]:
    """Returns the lines that a patch adds to each shell script."""
    parts = re.split(r"(?m)^\+\+\+ (.*)\n", patch)
    return [
        "\n".join(re.findall(r"(?m)^\+(.*)", hunks))
        for name, hunks in zip(parts[1::2], parts[2::2], strict=True)
        if name.strip().endswith(".sh")
    ]
