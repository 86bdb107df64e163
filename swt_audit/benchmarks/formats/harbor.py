"""Harbor's task folders (`task.toml`, `tests/test.sh`), including DeepSWE's and SWE-rebench's."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from swt_audit.benchmarks.dataset_format import Dataset, Format
from swt_audit.benchmarks.recipe import Recipe, read_recipe
from swt_audit.benchmarks.records import explain, read_document
from swt_audit.benchmarks.rows import TestIds
from swt_audit.benchmarks.scripts import added_scripts, instructions
from swt_audit.benchmarks.syntax import parse_toml
from swt_audit.benchmarks.task import BadRow, Task, Verifier
from swt_audit.benchmarks.task_folders import TaskFolder, dataset_of_folders, name_of, task_folders
from swt_audit.core.errors import InputError

_PATCH_FILE = "/logs/artifacts/model.patch"
_GRADERS = ("test.sh", "grader.py", "grade.py")
_RUN = "if [ -x {0} ]; then {0}; else bash {0}; fi"
_COMMENT = re.compile(r"^\s*#.*", re.MULTILINE)
_FROM_HOST = re.compile(r"\$\{\w+(?::-(.*))?\}")


class _Environment(BaseModel):
    docker_image: str | None = None
    workdir: str | None = Field(default=None, pattern="^/")
    os: str = "linux"
    env: dict[str, Any] = {}


class _Verifier(BaseModel):
    timeout_sec: float = Field(default=600, gt=0, allow_inf_nan=False)
    env: dict[str, Any] = {}
    environment: _Environment | None = None
    environment_mode: Literal["shared", "separate"] | None = None
    collect: list[Any] = []

    @property
    def is_separate(self) -> bool:
        """Whether it runs in a container of its own, which gets only the task's artifacts."""
        return self.environment_mode == "separate" or self.environment is not None


class _Artifact(BaseModel):
    source: str
    exclude: list[str] = []


class _Settings(BaseModel):
    artifacts: list[str | _Artifact] = []
    environment: _Environment = _Environment()
    verifier: _Verifier = _Verifier()
    metadata: dict[str, Any] = {}
    steps: list[Any] = []


class _Tests(BaseModel):
    """The fields of `tests/config.json`, which `[metadata]` in task.toml may also give."""

    fail_to_pass: TestIds = Field((), validation_alias=AliasChoices("f2p_node_ids", "FAIL_TO_PASS"))
    pass_to_pass: TestIds = Field((), validation_alias=AliasChoices("p2p_node_ids", "PASS_TO_PASS"))
    repo: str = Field("", validation_alias=AliasChoices("repo", "repository_url"))
    commit: str = Field("", validation_alias=AliasChoices("base_commit", "base_commit_hash"))
    test_patch: str = ""


def _takes_patch_file(folder: TaskFolder) -> bool:
    """Whether the verifier takes the fix as a file, model.patch, and applies it itself."""
    scripts = _COMMENT.sub("", "\n".join(folder.text(f"tests/{name}") for name in _GRADERS))
    # An older layout makes that file itself, from the tree.
    return "model.patch" in scripts and not re.search(r"git .*diff.*>.*(?i:model.patch)", scripts)


def _variables(*tables: dict[str, Any]) -> dict[str, str]:
    """Merges `env` tables. `${NAME:-x}` gives x, as no task gets the user's own variables."""
    values = {
        name: str(value).lower() if isinstance(value, bool) else str(value)  # as TOML spells it
        for table in tables
        for name, value in table.items()
    }
    templates = {name: _FROM_HOST.fullmatch(value) for name, value in values.items()}
    filled = {name: found[1] if found else values[name] for name, found in templates.items()}
    return {name: value for name, value in filled.items() if value is not None}


def _only_adds_tests(dockerfile: str, image: str | None) -> bool:
    """Whether it is the task's image with /tests copied in, which a mount does as well."""
    return all(
        (keyword == "FROM" and rest.strip() == image)
        or (keyword == "COPY" and re.search(r"\s/tests(/\S*)?\s*$", rest))
        or (keyword == "RUN" and re.fullmatch(r"chmod \S+( /tests/\S+)+\s*", rest))
        for keyword, rest in instructions(dockerfile)
    )


def _verifiers_image(folder: TaskFolder, settings: _Settings) -> tuple[str | None, str | None]:
    """Returns the name or Dockerfile of a separate verifier's image, if not the task's."""
    own, image = settings.verifier.environment, settings.environment.docker_image
    if own and own.docker_image:
        return (None if own.docker_image == image else own.docker_image), None
    if settings.verifier.is_separate and not _only_adds_tests(
        folder.text("tests/Dockerfile"), image
    ):
        return None, str(folder.find("tests/Dockerfile"))
    return None, None


def _artifacts(settings: _Settings) -> dict[str, tuple[str, ...]]:
    artifacts = (
        _Artifact(source=one) if isinstance(one, str) else one for one in settings.artifacts
    )
    return {artifact.source: tuple(artifact.exclude) for artifact in artifacts}


def _unsupported_environment(folder: TaskFolder, settings: _Settings) -> str | None:
    if settings.steps:
        return "it has several steps"
    if settings.environment.os.lower() != "linux":
        return f"it is for {settings.environment.os}"
    if folder.find("environment/docker-compose.yaml", "environment/docker-compose.yml"):
        return "it needs Docker Compose"
    return None


def _unsupported_verifier(folder: TaskFolder, settings: _Settings) -> str | None:
    if settings.verifier.is_separate and folder.find("tests/docker-compose.yaml"):
        return "its verifier needs Docker Compose"
    if settings.verifier.is_separate and not _takes_patch_file(folder):
        if any(_verifiers_image(folder, settings)):
            return "its verifier runs in another image"
        if settings.verifier.collect:
            return "its separate verifier reads what [[verifier.collect]] commands write"
    return None


def _refuse(folder: TaskFolder, reason: str | None) -> None:
    if reason:
        raise InputError(f"{folder.path} is a Harbor task that is not supported: {reason}")


def _read_settings(folder: TaskFolder) -> tuple[_Settings, _Tests]:
    file = folder.path / "task.toml"
    try:
        settings = _Settings.model_validate(parse_toml(folder.text(file.name), file))
    except ValidationError as error:
        raise InputError(f"{file}: {explain(error)}") from error
    # Harbor has no schema for [metadata] or config.json, so a task may keep anything in them.
    facts = {
        key: value for key, value in settings.metadata.items() if isinstance(value, str | list)
    }
    config = read_document(path) if (path := folder.find("tests/config.json")) else None
    try:
        tests = _Tests.model_validate(facts | config if isinstance(config, dict) else facts)
    except ValidationError as error:
        raise InputError(f"{folder.path / 'tests/config.json'}: {explain(error)}") from error
    return settings, tests


def _verifier_variables(settings: _Settings) -> dict[str, str]:
    environment = settings.verifier.environment or settings.environment
    return _variables(environment.env, settings.verifier.env)


def _base_task(folder: TaskFolder, settings: _Settings, tests: _Tests) -> Task:
    """Returns the task without its solution and verifier. Any file in `tests/` may be missing."""
    test_patch = folder.text("tests/test.patch") or tests.test_patch
    dockerfiles = [folder.text("environment/Dockerfile")]
    if _verifiers_image(folder, settings)[1]:
        dockerfiles.append(folder.text("tests/Dockerfile"))
    scripts = [*added_scripts(test_patch), folder.text("tests/test.sh")]
    workdir = settings.environment.workdir
    recipe = read_recipe(dockerfiles, scripts, _verifier_variables(settings), workdir)
    dockerfile = folder.find("environment/Dockerfile")
    return Task(
        instance_id=name_of(folder.path),
        repo=tests.repo,
        base_commit=tests.commit,
        patch="",
        test_patch=test_patch,
        fail_to_pass=tests.fail_to_pass,
        pass_to_pass=tests.pass_to_pass,
        problem_statement=folder.text("instruction.md"),
        image=settings.environment.docker_image,
        install_config=recipe.as_install_config() if recipe != Recipe() else None,
        dockerfile=str(dockerfile) if dockerfile else None,
        workdir=workdir,
    )


def _without_gold(folder: TaskFolder) -> Task:
    settings, tests = _read_settings(folder)
    _refuse(folder, _unsupported_environment(folder, settings))
    return _base_task(folder, settings, tests)


def _task(folder: TaskFolder) -> Task:
    settings, tests = _read_settings(folder)
    if not folder.find("tests/test.sh"):
        raise InputError(f"{folder.path} has no tests/test.sh")
    _refuse(folder, _unsupported_environment(folder, settings))
    _refuse(folder, _unsupported_verifier(folder, settings))
    patch = folder.text("solution/solution.patch", "solution/gold.patch")
    solves = not patch and folder.find("solution/solve.sh")
    if not (patch or solves):
        raise InputError(f"{folder.path} has no solution/solve.sh, so nothing shows that it works")
    own_image, own_dockerfile = _verifiers_image(folder, settings)
    verifier = Verifier(
        command=_RUN.format("/tests/test.sh"),
        folders={"/tests": str(folder.find("tests"))},
        variables=_verifier_variables(settings),
        seconds=settings.verifier.timeout_sec,
        needs_image=True,
        brings_tests=True,
        gives_reward=True,
        patch_file=_PATCH_FILE if _takes_patch_file(folder) else None,
        solution=str(folder.find("solution")) if solves else None,
        image=own_image,
        dockerfile=own_dockerfile,
        artifacts=_artifacts(settings) if settings.verifier.is_separate else None,
    )
    return replace(_base_task(folder, settings, tests), patch=patch, verifier=verifier)


def _read(root: Path, split: str, named: Collection[str]) -> Dataset | None:
    tasks: dict[Path, Task | BadRow] = {}
    for path in task_folders(root, "task.toml"):
        try:
            tasks[path] = _task(TaskFolder(path, root))
        except InputError as error:
            tasks[path] = BadRow(instance_id=name_of(path), reason=str(error))
    return dataset_of_folders(root, tasks, _without_gold) if tasks else None


FORMAT = Format(read=_read, entry_files=("task.toml",))
