"""Names the slip behind a syntax error in JSON or TOML, where the parser only gives its place."""

import json
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from swt_audit.core.errors import InputError

_SLIPS = {
    "```": "a Markdown fence; remove it",
    "[\u2018\u2019\u201c\u201d]": "a curly quotation mark; use a straight one",
    "<{7}|={7}": "a marker of a merge conflict",
    r"version https://git-lfs\b": "a Git LFS pointer; run `git lfs pull`",
}
_JSON_SLIPS = _SLIPS | {
    r"//|/\*|#": "a comment, which JSON does not allow",
    "'": "a single quotation mark; JSON needs double ones",
    r"(True|False|None)\b": "a word of Python's; JSON has true, false and null",
}
_TOML_SLIPS = _SLIPS | {r"\r": "a line that ends in a carriage return alone"}
_TOML_PLACE = re.compile(r"\(at line (\d+), column (\d+)\)$")


def is_invisible(character: str) -> bool:
    """Whether it looks like a space or like nothing, and is not in ASCII."""
    return not character.isascii() and unicodedata.category(character) in ("Zs", "Cf")


def _slip(text: str, position: int, slips: dict[str, str]) -> str | None:
    rest = text[position : position + 40]
    if rest and is_invisible(rest[0]):
        return f"the invisible character U+{ord(rest[0]):04X}; remove it"
    return next((slip for start, slip in slips.items() if re.match(start, rest)), None)


def json_fault(error: json.JSONDecodeError) -> str:
    """Returns what is wrong at the error's position, in a few words."""
    text, position = error.doc, error.pos
    around = text[max(0, position - 200) : position].rstrip()[-1:] + text[position : position + 1]
    if around in (",]", ",}"):
        return "a comma after the last item; remove it"
    if position == len(text):
        return "it ends too soon"
    own = error.msg.removesuffix(" at").removesuffix(" starting")
    return _slip(text, position, _JSON_SLIPS) or own


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    """Parses the text of the file at `path`, or raises InputError."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        if place := _TOML_PLACE.search(str(error)):
            line = text.replace("\r\n", "\n").split("\n")[int(place[1]) - 1]
            if slip := _slip(line, int(place[2]) - 1, _TOML_SLIPS):
                raise InputError(f"{path}, line {place[1]}: not valid TOML ({slip})") from error
        raise InputError(f"{path}: not valid TOML ({error})") from error
