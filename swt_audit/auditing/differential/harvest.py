"""Varies a test's calls with the arguments and methods that other code uses with the same calls."""

import ast
import builtins
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

from swt_audit.auditing.differential.input_change import InputChange
from swt_audit.auditing.differential.inputs import inputs_in_body
from swt_audit.auditing.differential.probes import ASSERTING, Probe, is_wait
from swt_audit.source.python_source import called_name, names_bound, names_in

_LONGEST_CODE = 100
_MOST_USES = 200  # of one callee
_MOST_FOR_A_CALL = 12
_MOST_WRAPPERS = 2
_SUSPENDING = ast.Await | ast.Yield | ast.YieldFrom  # they suit only their own kind of function
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]+")


def words_in(code: str) -> set[str]:
    """Returns the words of the code's names and strings, in lower case."""
    return {word.lower() for word in _WORD.findall(code)}


class _Option(NamedTuple):
    call: ast.Call  # a test's call, changed
    borrowed: ast.AST  # the part of it that came from another call
    is_alike: bool  # both calls start from the same name, so the part is likely to fit


def _root(node: ast.AST) -> str:
    """Returns `a` for a chain such as `a.b().c[0]()`."""
    while isinstance(node, ast.Call | ast.Attribute | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", "")


class Harvest:
    """The calls in some code, such as a test file and the prompt's examples, by callee."""

    def __init__(self, modules: Iterable[ast.AST], global_names: Set[str]) -> None:
        self._globals = {*global_names, *dir(builtins), "self"}
        self._calls: dict[str, list[ast.Call]] = defaultdict(list)
        self._on_results: dict[str, list[ast.Call]] = defaultdict(list)
        # The functions that turn a constant into another kind of argument, such as `Path("a")`.
        self._wrappers: dict[type, Counter[str]] = defaultdict(Counter)
        for node in (node for module in modules for node in ast.walk(module)):
            if isinstance(node, ast.Call):
                self._note_wrappers(node)
                self._calls[called_name(node)].append(node)
                if isinstance(node.func, ast.Attribute):
                    self._on_results[called_name(node.func.value)].append(node)

    def _note_wrappers(self, call: ast.Call) -> None:
        for argument in () if ASSERTING.fullmatch(called_name(call)) else call.args:
            match argument:
                case ast.Call(func=ast.Name(id=name), args=[ast.Constant(value=value)]):
                    self._wrappers[type(value)][name] += 1

    def _wrapped(self, call: ast.Call) -> Iterator[_Option]:
        for place, argument in enumerate(call.args):
            if isinstance(argument, ast.Constant):
                for name, _ in self._wrappers[type(argument.value)].most_common(_MOST_WRAPPERS):
                    wrapped = ast.Call(ast.Name(name, ast.Load()), [argument], [])
                    arguments = [*call.args[:place], wrapped, *call.args[place + 1 :]]
                    yield _Option(ast.Call(call.func, arguments, call.keywords), wrapped, True)

    def _options(self, call: ast.Call) -> Iterator[_Option]:
        name, root = called_name(call), _root(call)
        yield from self._wrapped(call)
        for other in self._calls[name][:_MOST_USES]:
            is_alike = _root(other) == root
            for keyword in other.keywords:
                if keyword.arg:
                    rest = [one for one in call.keywords if one.arg != keyword.arg]
                    changed = ast.Call(call.func, call.args, [*rest, keyword])
                    yield _Option(changed, keyword, is_alike)
            for place, argument in enumerate(other.args[: len(call.args) + 1]):
                arguments = [*call.args[:place], argument, *call.args[place + 1 :]]
                yield _Option(ast.Call(call.func, arguments, call.keywords), argument, is_alike)
        for other in self._on_results[name][:_MOST_USES]:
            method = called_name(other)
            chained = ast.Call(ast.Attribute(call, method), other.args, other.keywords)
            borrowed = ast.Call(ast.Attribute(ast.Name("self"), method), other.args, other.keywords)
            yield _Option(chained, borrowed, _root(other) == root)

    def _best(self, call: ast.Call, known: Set[str], aims: Set[str]) -> list[ast.Call]:
        """Returns changed calls. Those that bring in a rare word of `aims` come first."""
        own, options = ast.unparse(call), dict[str, _Option]()
        for option in self._options(call):
            suspends = any(isinstance(node, _SUSPENDING) for node in ast.walk(option.borrowed))
            if names_in(option.borrowed) <= known and not suspends:
                code = ast.unparse(option.borrowed)
                if len(code) <= _LONGEST_CODE and code not in own:
                    options[code] = (
                        options[code] if code in options and not option.is_alike else option
                    )
        words = {code: words_in(code) - words_in(own) for code in options}
        uses = Counter(word for found in words.values() for word in found)

        def promise(code: str) -> float:
            rarity = (1 / math.log2(1 + uses[word]) for word in words[code] & aims)
            return max(rarity, default=0) + options[code].is_alike / 2 - len(code) / 1000

        best = sorted(options, key=promise, reverse=True)[:_MOST_FOR_A_CALL]
        return [options[code].call for code in best]

    def changes(self, base: Probe, aims: Set[str]) -> list[list[InputChange]]:
        """Returns the changes to each of the test's calls. `aims` are words of a patch's code."""
        function, groups = base.function, []
        statements = [node for node in ast.walk(function) if isinstance(node, ast.stmt)]
        for node in inputs_in_body(function):
            name = called_name(node)
            if (
                isinstance(node, ast.Call)
                and name
                and not (ASSERTING.fullmatch(name) or is_wait(node))
            ):
                earlier = (one for one in statements if (one.end_lineno or 0) < node.lineno)
                known = self._globals.union(
                    (one.arg for one in function.args.args), *map(names_bound, earlier)
                )
                groups.append(
                    [InputChange(base, node, new) for new in self._best(node, known, aims)]
                )
        return groups
