"""Regular expressions for English sentences that report a pass, such as "all 12 tests pass".

They match `Sentence.plain`, in which each piece of inline code is one word between ‹ and ›.
"""

import re
from functools import cache

from swt_audit.claims.programs import Kind

_NOT_A_MODIFIER = r"(?!(?:should|would|will|might|may|must|can|could|not|never|seems?|to)\b|\w+n't)"
# What can stand between a subject and its verb. A modal or a negation cannot.
_BETWEEN = (
    rf"(?: \([^()]*\)|,? including [^,]+,| ‹[^›]*›| (?:in|for|of|from|under|on|across|around|"
    rf"covering|related to|that|which|I|we|and)(?: {_NOT_A_MODIFIER}[^\s,;:]+){{1,6}}?){{0,2}}"
    r"(?:(?:'s|'re| (?:is|are|was|were|has|have|had|been|do|does|did|now|all|both|still|also|"
    r"again|already|finally|fully|successfully|indeed|completely|stays?|stayed|remains?|"
    r"continues? to|continued to|c[ao]mes? back|went|back to|looks?|results?|run|status|"
    r"execution|(?:ran|run|executed) and|in an?|in the|"
    r"reports?|shows?|says|gives))"
    r"|\s?(?:[:|—–→=]|->| -)| ‹[^›]*›| \d+(?:/\d+| of \d+)?| [✅✓✔]){0,6} "
)
# Rules out the other sense of the verb, as in "the test passes a string".
_NO_OBJECT = (
    r"(?=$|[^\w\s]|\s[^\w\s‹]|\s(?:\w+ly|and|but|or|so|now|again|too|as|with|without|in|on|for|"
    r"under|after|when|if|once|before|except|including|across|at|via|here|fine|just|which|"
    r"because|since|while|using|against|from|aside|apart|besides|plus|per|this time|both|\d)\b)"
)
_SUCCEEDS = (
    r"(?:(?:ran|runs?|completed?s?|finish(?:ed|es)|exit(?:ed|s)|works?|went through) (?:\w+ )?"
    r"(?:successfully|clean(?:ly)?|fine|green|without (?:any |a single )?(?:errors?|fail\w+|"
    r"issues?|problems?)|with (?:no|zero|0) (?:errors|failures))|succeed(?:s|ed)?|successful|"
    r"exit(?:s|ed) (?:with )?(?:code |status )?0|"
    r"green|clean|ok|happy|(?<=all )(?:good|fine|clear)|(?<=look )good)"
    + _NO_OBJECT
    + r"|[✅✓✔](?= *(?:$|[|.(\d]))"
)
_PASSES = rf"(?:pass(?:es|ed|ing)?{_NO_OBJECT}|{_SUCCEEDS})"
_TESTS = (
    r"(?:(?<!\w)(?:tests|test(?! pass\b)(?: (?:suite|case|scenario|file|module)s?)?|suites?|"
    r"specs?|pytest|unittests?|jest|vitest|mocha|rspec|test_\w+(?:\.py)?|CI|all (?:the )?checks|"
    r"(?:existing|old|new) ones|all the others|(?:final|full|last) run|"
    r"everything(?! (?:\w+ )?(?:clean|ok|fine|works?|runs?|succ)))"
    r"|‹[^›]*(?:test|spec|jest|tox)[^›]*›)"
)
_BUILD = r"(?:(?<!\w)(?:builds?|compilation)|‹[^›]*build[^›]*›)"
_TYPES = (
    r"(?:(?<!\w)(?:type[ -]?check(?:s|ing|er)?|mypy|pyright|tsc|types)"
    r"|‹[^›]*(?:mypy|pyright|tsc|type-?check)[^›]*›)"
)
_OTHERS = r"(?:(?:,| and|, and| &| \+)(?: the)? (?:[\w-]+|‹[^›]*›)(?: checks?)?){0,3}?"
_NONE = r"\b(?:no|zero|0|without(?: any| a single)?|not a single|none of the) "
AND_THE_REST = (
    r"(?:and|along with|as (?:do|does|well as)|so (?:do|does|are|is)|plus) (?:all )?"
    r"(?:the (?:rest|remainder|others?|existing|full|whole)|every)"
)
_PATTERNS = {
    Kind.TESTS: (
        rf"{_TESTS}{_OTHERS}{_BETWEEN}(?:{_PASSES})",
        rf"{_TESTS} \((?:all )?(?:pass(?:es|ed|ing)?|green|ok)\)",
        r"\b(?:pass(?:es|ed|ing)|(?:they|we|changes|now) pass|clears|cleared) "
        r"(?:all|the|every|its|our|existing|\d+) "
        r"(?:(?!to |in |from )[\w'‹›./-]+ ){0,4}?(?:tests|suite|test(?! \w))\b",
        r"(?<![\w.#-])(?<!test )(?<!case )(?<!step )(?:(\d+) ?(?:/|of|out of) ?\1|[1-9]\d*) "
        rf"(?:are )?(?:now )?(?:passed|passing|pass|green){_NO_OBJECT}",
        rf"(?<![\w.#/-])(?P<all>[1-9]\d*) ?(?:/|of) ?(?P=all)[ ,:;—–(-]+all (?:are )?{_PASSES}",
        r"\ball (?:pass(?:ed|ing)?|green)[ ,:—–(-]+(?P<each>[1-9]\d*) ?/ ?(?P=each)\b",
        rf"{_TESTS}.{{0,80}}\b(?:they|it|all(?: of them| \d+)?|every one|each one|which)"
        rf"{_BETWEEN}(?:{_PASSES})",
        r"\ball green\b|(?<!for )\b(?:a|fully) (?:green|clean|(?<=fully )passing) "
        r"(?:test |pytest )?(?:suite|run)\b(?! (?:is|would|will|before)\b)",
        rf"{_TESTS}.{{0,12}} in a passing state|{_NONE}failures\b.{{0,40}}\btests\b",
        rf"{_NONE}(?:failing tests|test failures|tests? (?:are |is )?fail(?:s|ed|ing)?)\b",
        rf"{_TESTS}.{{0,80}}(?:{_NONE}fail(?:ures?|ed)|nothing fail|fail(?:ures|ed): 0)",
        rf"\b(?:got|(?:able|managed) to get) (?:[\w'-]+ ){{0,3}}{_TESTS} (?:to pass|passing)",
        r"‹[1-9]\d*·passed(?!.*fail)",
        r"\bthe passing (?:test )?(?:suite|tests) (?:shows?|confirms?|proves?)|\bto 0 fail",
        r"\bnothing (?:is )?fail(?:s|ing)\b|\bpassed: [1-9]|\b100% (?:pass|green)",
        rf"\b(?:pass(?:es|ed)?|green)\b[^.;]{{0,40}}\b{AND_THE_REST}",
    ),
    Kind.BUILD: (
        rf"{_BUILD}{_OTHERS}{_BETWEEN}(?:{_PASSES}|works{_NO_OBJECT})",
        r"\b(?:builds|built|compiles|compiled) (?:\w+ )?(?:successfully|clean(?:ly)?|fine|"
        r"without (?:any )?(?:errors|warnings)|with no errors)",
        r"\b(?:it|code|project|crate|everything|package|app) (?:now |still )?(?:compiles|builds)"
        + _NO_OBJECT,
        rf"{_NONE}(?:build|compil\w+) errors",
    ),
    Kind.TYPES: (
        rf"{_TYPES}{_OTHERS}{_BETWEEN}(?:{_PASSES}|(?:finds?|found )?(?:no|zero|0) (?:err|issue))",
        rf"{_NONE}(?:type|mypy|typescript|tsc|pyright) errors",
        r"\b(?:it|code|everything|project) (?:now |still )?type[ -]?checks",
    ),
}


@cache
def claim_pattern(kind: Kind, *, after_talk_of_tests: bool) -> re.Pattern[str]:
    """Returns the pattern for a kind of claim. It is compiled lazily, to keep the guard fast."""
    patterns = list(_PATTERNS[kind])
    if after_talk_of_tests:  # then "they pass" is a claim too
        patterns.append(rf"^(?:they|it|all(?: of them| \d+)?|every one|both){_BETWEEN}{_PASSES}")
    return re.compile("(?i)" + "|".join(patterns))
