"""Ways to change one input of a test: a literal, an item of a list, or a call that sets it up."""

import random
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from more_itertools import roundrobin, unique_everseen
from tree_sitter import Node

from swt_audit.auditing.differential.copies.cases import checker_of, whole_lines
from swt_audit.auditing.differential.copies.literals import (
    Literal,
    callee_of,
    is_expected,
    is_index,
    is_message,
    literals,
    slot_of,
)
from swt_audit.core.cache import digest
from swt_audit.source.grammars import descendants, text_of

_TOKEN = re.compile(r"(?s)\\u\{\w+\}|\\[uU][0-9A-Fa-f]+|\\x\w\w|\\\d+|\\.|\w+|\s+|.")
_BRACKETS = r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}"
_ATOM = re.compile(rf"\w+(?:{_BRACKETS})?|{_BRACKETS}")
_ITEM = re.compile(rf"(?<=[(\[{{,])(?:[^,()\[\]{{}}]|{_BRACKETS})+(?=[,)\]}}])")
_SIGN = re.compile(r"(\\[nrt\\]|[^\w\\\n]){1,3}")
_PHRASE = re.compile(r"(?=.*\w)(?=.*[^\w. -])[^\n]{4,120}")
_LISTS = ("literal_value", "array", "array_expression", "object")
_KEYED = ("keyed_element", "pair")
_LONGEST_WORD = 24
_MOST_HINTS = 4  # for one literal
_MOST_TOKENS = 12


class InputChange(NamedTuple):
    spans: Sequence[tuple[int, int]]  # each gets `new`
    old: str
    new: str


def _shuffled(seed: str, values: Iterable[str]) -> list[str]:
    ordered = sorted(set(values))
    random.Random(seed).shuffle(ordered)
    return ordered


def _plain(texts: Iterable[str]) -> list[str]:
    """Returns those that can stand in any kind of string."""
    short = {text.strip() for text in texts if 0 < len(text.strip()) <= _LONGEST_WORD}
    return sorted(text for text in short if not re.search(r"""["'`\\\n]|\$\{""", text))


def _list_slot(node: Node) -> tuple[object, ...]:
    typed = node.prev_named_sibling if node.type == "literal_value" else None
    return (text_of(typed),) if typed else slot_of(node)


@dataclass(frozen=True)
class Harvest:
    """Values to try as inputs."""

    hints: Sequence[str]  # the words and numbers of the prompt's code and of gold's literals
    by_slot: dict[tuple[object, ...], list[str]]  # the literals and keyed items of other tests
    items: Sequence[str]  # of the lists inside their strings
    atoms: Sequence[str]  # the words, numbers and brackets inside their strings
    signs: Sequence[str]  # the hints that have no word in them, such as `#` or an escape
    phrases: Sequence[str]  # the hints that have both words and signs

    @classmethod
    def of(cls, hints: Collection[str], tests: Node) -> "Harvest":
        by_slot: dict[tuple[object, ...], list[str]] = defaultdict(list)
        for one in _inputs(tests):
            by_slot[one.kind, slot_of(one.node)].append(one.code)
        for node in descendants(tests):
            if node.type in _KEYED and node.parent and not is_expected(node):
                by_slot[_list_slot(node.parent)].append(text_of(node))
        texts = [one.value for one in _inputs(tests) if one.kind == "string"]
        items, atoms = ((m[0] for t in texts for m in form.finditer(t)) for form in (_ITEM, _ATOM))
        signs = sorted(filter(_SIGN.fullmatch, set(hints)))
        phrases = sorted(filter(_PHRASE.fullmatch, set(hints)))
        return cls(_plain(hints), by_slot, _plain(items), _plain(atoms), signs, phrases)

    def like(self, text: str, seed: str) -> list[str]:
        """Returns a few hints of the text's kind: numbers, words or signs."""

        def kind(one: str) -> tuple[bool, bool]:
            return one.isdecimal(), bool(re.search(r"\w", one))

        alike = (one for one in self.hints if kind(one) == kind(text) and " " not in one)
        return _shuffled(seed, alike)[:_MOST_HINTS]


def _inputs(code: Node) -> Iterator[Literal]:
    found = (one for one in literals(code) if not (is_message(one) or is_expected(one.node)))
    return (one for one in found if one.kind != "number" or not is_index(one.node))


def _numbers(text: str, harvest: Harvest, seed: str) -> Iterator[str]:
    if len(text) > _LONGEST_WORD:
        return
    number = float(text) if "." in text else int(text)
    near = (number - 1, number + 1, 0 * number, -number or -1, number * 100)
    yield from map(str, near)
    yield from (str(int(hint)) for hint in harvest.like("0", seed))


def _items(text: str, harvest: Harvest, seed: str) -> Iterator[str]:
    """Yields the text with one item of a list in it dropped, repeated, moved or replaced."""
    found = [one for one in _ITEM.finditer(text) if one[0].strip()]
    for item in sorted(found, key=lambda one: digest(seed, one.start()))[:_MOST_TOKENS]:
        start, end = text[: item.start()], text[item.end() :]
        yield f"{start}{item[0]}, {item[0]}{end}"
        yield start.removesuffix(",") + end if start.endswith(",") else start + end.lstrip(", ")
        for other in _shuffled(f"{seed}{item.start()}", harvest.items)[:2]:
            yield from (start + other + end, f"{start}{item[0]}, {other}{end}")


def _tokens(text: str, harvest: Harvest, seed: str) -> Iterator[Iterable[str]]:
    """Yields, for each of some tokens, the text with that token changed."""
    tokens = _TOKEN.findall(text)
    places = [str(n) for n, token in enumerate(tokens) if token.strip()]
    for place in map(int, _shuffled(seed, places)[:_MOST_TOKENS]):
        token, start, end = tokens[place], "".join(tokens[:place]), "".join(tokens[place + 1 :])
        own = f"{seed}{place}"
        if token.isdecimal():
            others = [*_numbers(token, harvest, own), *_shuffled(own, harvest.atoms)[:3]]
        elif token.isalnum():
            others = ["", token.swapcase(), *harvest.like(token, own)]
            others += _shuffled(own, harvest.atoms)[:2]
        else:
            others = ["", token * 2, f" {token} ", *harvest.like(token, own)[:1]]
        yield [start + other + end for other in _shuffled(own, others)]


def _insertions(text: str, harvest: Harvest, seed: str) -> Iterator[str]:
    """Yields the text with a sign that gold or the prompt has, at an end or between two tokens."""
    ends = [0, *accumulate(map(len, _TOKEN.findall(text)))]
    chooser = random.Random(seed)
    for sign in _shuffled(seed, harvest.signs)[:_MOST_TOKENS]:
        place = chooser.choice([len(text), *chooser.choices(ends, k=3)])
        yield text[:place] + sign + text[place:]


def _phrases(text: str, harvest: Harvest, seed: str) -> Iterator[str]:
    """Yields the prompt's code that shares most tokens with the text, in its place or a line's."""
    tokens = {token for token in _TOKEN.findall(text) if token.strip()}
    shared = {one: len(tokens & {*_TOKEN.findall(one)}) for one in _shuffled(seed, harvest.phrases)}
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    for phrase in sorted(shared, key=lambda one: -shared[one])[:_MOST_HINTS]:
        if shared[phrase] > 1:
            yield text.replace(_shuffled(seed + phrase, lines)[0], phrase)


def _strings(text: str, harvest: Harvest, seed: str) -> Iterator[str]:
    """Yields other strings. Most keep this one's form, which may be that of a language."""
    cased = text if "\\" in text else text.swapcase()
    whole = ["", f"{text} ", f" {text}", text + text, cased, *harvest.like("a", seed)]
    tokens = roundrobin(*_tokens(text, harvest, seed))
    groups = [_items(text, harvest, seed), tokens, tokens, iter(_shuffled(seed, whole))]
    groups += _insertions(text, harvest, seed), _phrases(text, harvest, seed)
    turn = int(seed, 16) % len(groups)  # or every test would begin with the same kind
    return roundrobin(*groups[turn:], *groups[:turn])


def _of_literal(
    literal: Literal, every: Sequence[Literal], harvest: Harvest, seed: str
) -> Iterator[InputChange]:
    old = literal.code
    if literal.kind == "boolean":
        values: Iterable[str] = ["false" if old == "true" else "true"]
    elif literal.kind == "number":
        values = _numbers(old, harvest, seed)
    else:
        values = _strings(literal.value, harvest, seed)
    borrowed = _shuffled(seed, harvest.by_slot.get((literal.kind, slot_of(literal.node)), ()))
    # The test may expect to get its input back.
    equal = [one.span for one in every if one.code == old]
    for new in unique_everseen(roundrobin(map(literal.written, values), borrowed[:_MOST_HINTS])):
        if new != old:
            is_repeated = equal[1:] and literal.kind == "string"
            yield from [InputChange(equal, old, new)] if is_repeated else ()
            yield InputChange([literal.span], old, new)


def _of_list(node: Node, harvest: Harvest, seed: str) -> Iterator[InputChange]:
    items = [one for one in node.named_children if "comment" not in one.type]
    own = {text_of(one.named_children[0]) for one in items if one.type in _KEYED}
    is_keyed = node.type == "object" or len(own) == len(items)
    borrowed = _shuffled(seed, harvest.by_slot.get(_list_slot(node), ())) if is_keyed else []
    start = node.start_byte + 1
    added = (
        InputChange([(start, start)], "", f"{item}, ")
        for item in borrowed
        if item.partition(":")[0] not in own and "\n" not in item
    )
    spans = (
        (one, after.end_byte if (after := one.next_sibling) and after.type == "," else one.end_byte)
        for one in items
        if not any(map(is_expected, descendants(one)))
    )
    dropped = (InputChange([(one.start_byte, end)], text_of(one), "") for one, end in spans)
    repeated = (InputChange([(start, start)], "", f"{text_of(one)}, ") for one in items[-1:])
    return roundrobin(added, dropped, () if own else repeated)


def _of_statement(code: bytes, node: Node) -> Iterator[InputChange]:
    start, end = whole_lines(code, node)
    yield InputChange([(start, end)], text_of(node), "")
    yield InputChange([(end, end)], "", code[start:end].decode(errors="replace"))


def input_changes(code: bytes, body: Node, harvest: Harvest) -> Iterator[InputChange]:
    """Yields changes to the test's inputs, taking each input in turn."""
    every, groups = list(literals(body)), {}
    for one in _inputs(body):
        seed = digest(code, one.node.start_byte)
        groups[seed] = _of_literal(one, every, harvest, seed)
    for node in descendants(body):
        seed = digest(code, node.byte_range)
        if node.type in _LISTS and not is_expected(node):
            groups[seed] = _of_list(node, harvest, seed)
        elif node.type == "expression_statement" and not checker_of(node):
            callee = callee_of(node.named_children[0])
            if callee and not re.match(r"[tb]\.|console\.|\w*print", callee):
                groups[seed] = _of_statement(code, node)
    return roundrobin(*(groups[seed] for seed in sorted(groups)))
