"""Recognises the shell calls that edit code, revert the agent's work, or reapply it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from swt_audit.claims.programs import unwrapped
from swt_audit.claims.shell import Call
from swt_audit.claims.transcripts.builder import patch_edits
from swt_audit.claims.transcripts.model import Edit

# Every call that could change a file has one of these, so most commands need no parsing.
MAY_CHANGE = re.compile(r"git|sed|perl|>|tee|patch|mv|cp|rm|python")
_CODE = re.compile(
    r".*\.(py[xi]?|pxd|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|groovy|rb|php|cs|swift|exs?|"
    r"[ch](pp|xx)?|cc|toml|cfg|ini|gradle|sql|html|jinja2?)|(.*/)?(package|tsconfig)\.json"
)
_SCRATCH = re.compile(
    r"/(var/)?tmp/[^/]*|(/[^/]+/)?(repro|debug|scratch|te?mp[_.]|verif|demo|check_|try_)[^/]*"
)
_TEST_FILE = re.compile(r"(^|/)(tests?/|test_[^/]*$)|[._](test|spec)\.\w+$")
_EARLIER_COMMIT = re.compile(r"(origin/)?(main|master)|HEAD[~^].*|[0-9a-f]{7,40}")
_WRITES_FILES = re.compile(r"""open\(.{0,500}["'][wa]b?\+?["']|\.write_text\(|writeFileSync""")
_QUOTED_PATH = re.compile(r"""["']([\w./-]+\.\w+)["']""")
_TAIL = 300  # characters; only the end of a message announces the next step
_REVERTING = re.compile(
    r"(?i)\b(?:revert(?:ing|ed)?|undo(?:ing)?|stash(?:ing)?|back(?:ing)? out|roll(?:ing)? back)"
    r"(?= (?:my|the|this|these|that|it|our|all|to|changes|and)\b|[,.])|on purpose|deliberately"
    r"|\bwithout (?:my|the|our|this|these) (?:\w+ )?(?:change|fix|patch|edit|modification)"
    r"|\b(?:on|against|to|restor\w+) the (?:original|unmodified|unpatched|unchanged)\b"
    r"|\btemporarily (?:remov|disabl|comment)"
)
_REAPPLYING = re.compile(
    r"(?i)\b(?:re-?appl(?:y|ying|ied)|redo|re-?add|put(?:ting)? .{0,20}back|(?:restor|apply)\w* "
    r"(?:my|the|our) (?:fix|change|patch)|(?:revert|undo)\w* (?:the|my) rever)"
)


class ChangeKind(Enum):
    EDIT = auto()
    REVERT = auto()
    REAPPLY = auto()


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    edit: Edit  # its path is empty if the files are unknown, as with `git stash`
    is_stash: bool = False

    @property
    def is_of_tests(self) -> bool:
        return bool(_TEST_FILE.search(self.edit.path))

    @property
    def is_scratch(self) -> bool:
        return bool(_SCRATCH.fullmatch(self.edit.path.removeprefix("./")))

    @property
    def is_of_code(self) -> bool:
        """Whether it may touch the project's code, and not just notes or a scratch script."""
        path = self.edit.path.removeprefix("./")
        is_new_at_root = self.edit.old is None and "/" not in path
        return not path or bool(_CODE.fullmatch(path) and not (is_new_at_root or self.is_scratch))


def announces_revert(text: str) -> bool:
    """Whether a message says that the agent is about to revert its work.

    The last statement decides, so "I reverted it. Now I reapply it" does not. A plan in one
    sentence, "I will revert it and then reapply it", does.
    """
    text = text[-_TAIL:]
    reverts, reapplies = (list(pattern.finditer(text)) for pattern in (_REVERTING, _REAPPLYING))
    if not (reverts and reapplies):
        return bool(reverts)
    revert, reapply = reverts[-1], reapplies[-1]
    is_plan = not re.search(r"[.!?\n]\s", text[revert.end() : reapply.start()])
    return revert.start() >= reapply.end() or (is_plan and revert.end() <= reapply.start())


def _operands(words: Sequence[str]) -> list[str]:
    return [word for word in words if not word.startswith("-")]


def _of_git(words: Sequence[str]) -> Iterator[Change]:
    words = words[2:] if words[:1] == ("-C",) else words
    verb, *rest = _operands(words) or [""]
    any_file = Edit("", "")
    if verb == "stash" and rest[:1] not in (["list"], ["show"], ["drop"], ["clear"]):
        kind = ChangeKind.REAPPLY if rest[:1] in (["pop"], ["apply"]) else ChangeKind.REVERT
        yield Change(kind, any_file, is_stash=True)
    elif verb == "apply" and not {"--check", "--stat"}.intersection(words):
        is_reversed = "-R" in words or "--reverse" in words
        yield Change(ChangeKind.REVERT if is_reversed else ChangeKind.EDIT, any_file)
    elif verb == "rm":
        yield from (Change(ChangeKind.EDIT, Edit(path, is_removal=True)) for path in rest)
    elif verb in ("checkout", "switch") and words[-1] == "-":
        yield Change(ChangeKind.REAPPLY, any_file)
    elif (
        (verb in ("checkout", "switch") and _EARLIER_COMMIT.fullmatch(words[-1]))
        or (verb == "reset" and "--hard" in words)
        or (verb, *rest[:1]) == ("worktree", "add")
    ):
        yield Change(ChangeKind.REVERT, any_file)
    elif verb in ("checkout", "restore") and not {"-b", "--staged"}.intersection(words):
        paths = ("" if path == "." or path.endswith("/") else path for path in rest)
        yield from (Change(ChangeKind.REVERT, Edit(path, "")) for path in paths)


def scripted_edits(script: str) -> list[Edit]:
    """Guesses which files a Python or Node script writes, from the paths that it quotes."""
    paths = dict.fromkeys(_QUOTED_PATH.findall(script)) if _WRITES_FILES.search(script) else ()
    return [Edit(path, "") for path in paths]


def _edits(call: Call, name: str, words: Sequence[str]) -> Iterator[Edit]:
    operands = _operands(words)
    yield from (Edit(path, None, call.heredoc) for path in call.output_files)
    if name in ("sed", "perl") and any(re.match(r"-[a-zA-Z0]*i|--in-place", w) for w in words):
        script = "\n".join(word for word in operands if not _CODE.fullmatch(word))
        deletes_lines = re.search(r"[/\d]d\b", script)
        old, new = (script, "") if deletes_lines else ("", script)
        yield from (Edit(path, old, new) for path in operands[1:])
    elif name == "tee":
        yield from (Edit(path, None, call.heredoc) for path in operands)
    elif name in ("cp", "mv") and len(operands) == 2:
        yield Edit(operands[1], "")
    elif name == "rm":
        yield from (Edit(path, is_removal=True) for path in operands)
    elif name == "apply_patch":
        yield from patch_edits("\n".join([call.heredoc, *words]))
    elif re.fullmatch(r"python[\d.]*|node", name):
        yield from scripted_edits("\n".join([call.heredoc, *words]))


def changes_of(call: Call) -> Iterator[Change]:
    program, *rest = unwrapped(call.words) or ("",)
    name, words = program.rpartition("/")[2], tuple(rest)
    if name == "git":
        yield from _of_git(words)
        if words[:1] == ("show",):
            yield from (Change(ChangeKind.REVERT, Edit(path, "")) for path in call.output_files)
    elif name == "patch" and "--dry-run" not in words:
        yield Change(ChangeKind.REVERT if "-R" in words else ChangeKind.EDIT, Edit("", ""))
    else:
        yield from (Change(ChangeKind.EDIT, edit) for edit in _edits(call, name, words))
