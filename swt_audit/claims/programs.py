"""Recognises the commands that run tests, a build or a type check, also behind wrappers."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    TESTS = "tests"
    BUILD = "build"
    TYPES = "types"


@dataclass(frozen=True)
class Check:
    """A call of a program that runs, or may run, tests, a build or a type check."""

    program: str
    arguments: tuple[str, ...]
    kinds: frozenset[Kind]  # empty for an unknown script, which may still start a test runner
    may_test: bool = False  # it counts as a test run only if it prints a runner's summary
    runs_no_tests: bool = False  # it only lists or compiles them
    hints_at_tests: bool = False  # an unknown script or task with a name such as "ci" or "check"


Words = tuple[str, ...]

# Every call that could be a check has one of these, so most commands need no parsing.
MAY_CHECK = re.compile(
    r"test|spec|python|py3|node|npm|yarn|bun|deno|go |cargo|mvn|gradle|sbt|make|just|task|tox|nox|"
    r"jest|mocha|ava|tap|jasmine|karma|cypress|trial|nose|phpunit|tsc|mypy|pyright|pyre|ty |flow|"
    r"cov|unit|commit|check|verify|build|ninja|javac|rustc|gcc|g\+\+|"
    r"clang|dotnet|bazel|turbo|nx|lerna|rake|ruby|tsx|sh\b|\./"
)
_WRAPPERS = {
    *("env", "time", "timeout", "sudo", "nice", "nohup", "stdbuf", "exec", "command", "xvfb-run"),
    *("npx", "bunx", "pnpx", "uvx", "cross-env", "c8", "nyc", "xargs", "unbuffer", "corepack"),
}
_WRAPPERS_WITH_VERB = {
    "run": {"uv", "poetry", "pipenv", "pdm", "hatch", "rye", "pixi", "pipx", "coverage"}
    | {"conda", "mamba", "micromamba"},
    "exec": {"npm", "pnpm", "yarn", "bundle"},
    "dlx": {"pnpm", "yarn"},
}
_CONTAINER = re.compile(r"(docker|podman)([- ]compose)? (exec|run)\b")
_TAKES_A_VALUE = {
    *("--with", "--extra", "--group", "--python", "--project", "--directory", "--package"),
    *("--from", "--name", "--prefix", "--filter", "--workspace", "--cwd", "--dir", "--source"),
    *("--rcfile", "--signal", "--env", "--workdir", "--user", "--volume", "--manifest-path"),
    *("--env-file", "--with-requirements", "--network", "-p", "-e", "-u", "-k", "-C", "-F", "-f"),
}
_TEST_RUNNERS = {
    *("pytest", "py.test", "unittest", "nose", "nose2", "nosetests", "trial", "twisted.trial"),
    *("tox", "nox", "stestr", "jest", "vitest", "mocha", "_mocha", "ava", "tap", "jasmine"),
    *("karma", "gotestsum", "ctest", "rspec", "phpunit"),
}
_TYPE_CHECKERS = {"mypy", "dmypy", "pyright", "basedpyright", "pyre", "pyrefly", "ty", "flow"}
_COMPILERS = {"javac", "rustc", "gcc", "g++", "clang", "clang++", "ninja", "webpack", "build"}
JVM_TOOLS = {"mvn", "mvnw", "gradle", "gradlew", "ant"}
_TASK_RUNNERS = {"npm", "yarn", "pnpm", "bun", "deno", "make", "gmake", "just", "task", "rake"}
_TASK_RUNNERS |= {"turbo", "nx", "lerna"}
_WITH_SUBCOMMANDS = {
    *("go", "cargo", "dotnet", "bazel", "swift", "mix", "sbt", "playwright", "ng", "hatch"),
    *("manage.py", "django", "django-admin", "django-admin.py", "setup.py", "react-scripts"),
    *("vite", "next", "cypress"),
}
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|node|tsx|ts-node|ruby|(ba|z)?sh")
_TEST_SCRIPT = re.compile(r"run[-_]?(all[-_]?)?tests?(\.\w+)?|tests?\.sh")
_SCRIPT_NAMED_TEST = re.compile(r"\w.*/test$|\./.*\btest$")  # such as SymPy's bin/test
_TASKS = {
    Kind.TYPES: re.compile(r"(.*[:_-])?(type[:_-]?check|check[:_-]?types|types|tsc|mypy|pyright)"),
    Kind.TESTS: re.compile(
        r"t|(?!.*(clean|gen|lint|build|deps|setup|install|[:_-](db|up|down|data)\b))"
        r"(.*[:_-])?(unit|py)?tests?([:_-].*)?"
    ),
    Kind.BUILD: re.compile(r"(build|compile|all)([:_-].*)?"),
}
_SOUNDS_LIKE_TESTS = re.compile(
    r"(?i)(?<![a-z])(?:(?:py|vi|unit)?tests?|jest|junit|ci|check|verify|pre-commit|cov)(?![a-z])"
)
# These only read, move or install files, so "test" in their arguments means nothing.
_FILE_TOOLS = re.compile(
    r"cat|head|tail|[ef]?grep|rg|sed|awk|less|nl|wc|diff|echo|printf|tee|ls|find|tree|cd|pushd|git|"
    r"gh|rm|cp|mv|mkdir|touch|chmod|which|type|test|\[|export|source|sort|cut|jq|curl|wget|p?kill|"
    r"ps|pgrep|pip[\d.]*|uv|apt(-get)?|conda|command|patch|apply_patch|perl|stat|file|ruff|black|"
    r"flake8|pylint|eslint|prettier|biome|isort|tar|unzip|open|search_\w+|find_file|poetry|docker"
)
_SHELL_WORDS = {"set", "true", "false", "sleep", "exit", "popd", "uniq", "tr", "bat", "more"}
_INFO_FLAGS = {"--help", "-h", "--version", "--dry-run", "--init", "--showConfig", "--fixtures"}
_LISTING_FLAGS = {"--collect-only", "--co", "--list", "-list", "--listTests", "--no-run"}
_NO_GO_TEST = re.compile(r"(^| )(-c|--?(test\.)?run[= ]\^?\$?\^?)( |$)")
_SKIPS_TESTS = re.compile(r"-DskipTests(?!=false)|-Dmaven\.test\.skip|-x test|--exclude-task test")
_TESTS, _BUILD, _TYPES = (frozenset([kind]) for kind in Kind)


def _skip_options(words: Words, also_with_value: Container[str] = ()) -> Words:
    at = 0
    while at < len(words) and re.match(r"[-+]|\w+=|[\d.]+[smh]?$", words[at]):
        at += 2 if words[at] in _TAKES_A_VALUE or words[at] in also_with_value else 1
    return words[at:]


def _program_name(word: str) -> str:
    return re.sub(r"(?<=.)@.*|\.(exe|cmd|c?js)$", "", word.rpartition("/")[2])


def unwrapped(words: Words) -> Words:
    """Strips wrappers such as `timeout 60`, `uv run` and `docker exec NAME` from a call."""
    while words:
        name, rest = _program_name(words[0]), _skip_options(words[1:])
        if name in _WRAPPERS and words[:2] != ("command", "-v"):
            words = rest
        elif rest and name in _WRAPPERS_WITH_VERB.get(rest[0], ()):
            words = _skip_options(rest[1:], ("-n",))
        elif start := _CONTAINER.match(" ".join(words[:3])):
            words = _skip_options(words[len(start[0].split()) :], ("-v", "-w"))[1:]
        elif name == "yarn" and rest[:1] == ("workspace",):
            words = ("yarn", *rest[2:])
        else:
            break
    return words


def _unknown(name: str, arguments: Words, called: str) -> Check:
    words = re.split(r"[\s/:.]", called)
    hints = any(map(_SOUNDS_LIKE_TESTS.fullmatch, words)) and not re.search("clean|gen|db", called)
    return Check(name, arguments, frozenset(), may_test=True, hints_at_tests=hints)


def _of_task_runner(name: str, arguments: Words) -> Check | None:
    rest = _skip_options(arguments, ("-w",) if name == "npm" else ())
    while rest[:1] in (("run",), ("run-script",), ("task",), ("workspaces",), ("foreach",)):
        rest = _skip_options(rest[1:])
    is_make = name.endswith("make")
    if is_make and "-n" in arguments:
        return None
    if not rest:
        return Check(name, (), _BUILD) if is_make else None
    if _program_name(rest[0]) in _TEST_RUNNERS | _TYPE_CHECKERS | {"tsc", "playwright"}:
        return check_of(rest)
    for task in rest if is_make else rest[:1]:
        kind = next((kind for kind, pattern in _TASKS.items() if pattern.fullmatch(task)), None)
        if kind and (kind is Kind.TESTS or task == rest[-1] or not is_make):
            return Check(name, rest[1:], frozenset([kind]))
    is_chore = rest[0] in ("install", "i", "add", "remove", "view", "info", "ls", "clean", "why")
    return None if is_chore else _unknown(name, rest[1:], " ".join(rest))


def _of_subcommand(name: str, arguments: Words) -> Check | None:
    verb, *rest = _skip_options(arguments) or ("",)
    if name == "sbt" and any(re.match(r"(\w+/)?test", word) for word in arguments):
        verb, rest = "test", []
    compiles = _BUILD if name in ("go", "cargo", "dotnet", "swift", "sbt", "bazel") else frozenset()
    if verb in ("test", "t", "nextest") or (name, verb) == ("cypress", "run"):
        is_empty = name == "go" and bool(_NO_GO_TEST.search(" ".join(rest)))
        return Check(name, tuple(rest), _TESTS | compiles, runs_no_tests=is_empty)
    if verb in ("build", "compile", "build_ext") or (compiles and verb == "check"):
        return Check(name, tuple(rest), _BUILD | _TYPES if compiles else _BUILD)
    return _unknown(name, (), " ".join(rest[:1] + [verb])) if compiles and verb != "vet" else None


def _of_jvm_tool(name: str, arguments: Words) -> Check | None:
    goals = [word.rpartition(":")[2] for word in arguments if not word.startswith("-")]
    tests = any(re.fullmatch(r"test|\w+Test|test\w*UnitTest", goal) for goal in goals)
    whole = any(goal in ("verify", "install", "package", "build", "check") for goal in goals)
    if _SKIPS_TESTS.search(" ".join(arguments)):
        return Check(name, arguments, _BUILD)
    if tests or whole or any(re.search("(?i)compile|assemble|classes", goal) for goal in goals):
        return Check(name, arguments, _BUILD | _TESTS if tests or whole else _BUILD)
    return None


def _of_interpreter(name: str, arguments: Words) -> Check | None:
    for at, word in enumerate(arguments):
        if word == "-m":
            module = arguments[at + 1 :]
            is_tool = module[:1] in (("pip",), ("venv",), ("json.tool",), ("py_compile",))
            return None if is_tool else check_of(module) or _unknown(name, module, "")
        if word == "--test":
            return Check(name, arguments[at + 1 :], _TESTS)
        if word in ("-c", "-e", "-"):
            break
        if not word.startswith("-") and arguments[at - 1 : at] not in (("-W",), ("-X",)):
            return check_of((f"./{word}", *arguments[at + 1 :]))
    return Check(name, (), frozenset(), may_test=True)


def _of_program(path: str, arguments: Words) -> Check | None:
    name = _program_name(path)
    if name in _TEST_RUNNERS or _TEST_SCRIPT.fullmatch(name) or _SCRIPT_NAMED_TEST.match(path):
        if name in ("tox", "nox") and re.search(r"lint|flake8|docs|mypy|typ", " ".join(arguments)):
            return Check(name, arguments, frozenset(), may_test=True)
        return Check(name, arguments, _TESTS)
    if name in ("tsc", "vue-tsc"):
        return Check(name, arguments, _TYPES if "--noEmit" in arguments else _TYPES | _BUILD)
    if name in _TYPE_CHECKERS:
        return Check(name, arguments, _TYPES)
    if name in _COMPILERS or (name == "cmake" and "--build" in arguments):
        return Check(name, arguments, _BUILD)
    if name in _TASK_RUNNERS:
        return _of_task_runner(name, arguments)
    if name in _WITH_SUBCOMMANDS:
        return _of_subcommand(name, arguments)
    if name in JVM_TOOLS:
        return _of_jvm_tool(name, arguments)
    if _INTERPRETER.fullmatch(name):
        return _of_interpreter(name, arguments)
    if path.startswith("./") or name.endswith((".py", ".sh")):
        own = (path.removeprefix("./"), *arguments)
        return _unknown(name, own, path if name.endswith(".sh") and "/" in own[0] else "")
    called = " ".join((name, *arguments))[:300]
    is_possible = _SOUNDS_LIKE_TESTS.search(called) and not _FILE_TOOLS.fullmatch(name)
    return _unknown(name, (), called) if is_possible else None


def as_own_runner(words: Sequence[str]) -> Check | None:
    """Returns a call as a test run, unless its program only shows files or runs inline code."""
    path, *arguments = unwrapped(tuple(words)) or ("",)
    name = _program_name(path)
    is_inline = not {"-c", "-e", "-"}.isdisjoint(arguments[:2])
    is_chore = name in _TASK_RUNNERS | _WITH_SUBCOMMANDS | JVM_TOOLS and not check_of(words)
    is_tool = not name or _FILE_TOOLS.fullmatch(name) or name in _SHELL_WORDS
    if is_inline or is_chore or is_tool or (_INFO_FLAGS | _LISTING_FLAGS).intersection(arguments):
        return None
    return Check(name, tuple(arguments), _TESTS)


def check_of(words: Sequence[str]) -> Check | None:
    """Classifies one call by its words. Returns None if it is no check."""
    path, *arguments = unwrapped(tuple(words)) or ("",)
    if _INFO_FLAGS.intersection(arguments):
        return None
    try:
        check = _of_program(path, tuple(arguments))
    except RecursionError:  # a model that is stuck writes "python -m" hundreds of times
        return None
    if check and _LISTING_FLAGS.intersection(arguments):
        return Check(check.program, check.arguments, check.kinds, runs_no_tests=True)
    return check
