"""Validates dataset rows against SWE-bench's columns (classic and version 5), and makes tasks."""

import contextlib
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from swt_audit.benchmarks.cells import DamagedCell, parse_cell
from swt_audit.benchmarks.dataset_format import Dataset, Row, all_formats, plain_row, unwrap
from swt_audit.benchmarks.records import Record, explain
from swt_audit.benchmarks.sizes import excess
from swt_audit.benchmarks.task import BadRow, Task
from swt_audit.benchmarks.verifiers import with_verifier
from swt_audit.core.errors import InputError

_EPOCH_COUNT = re.compile(r"\d{9,}(\.\d*)?")  # eight digits are a day
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d|\d{8}$")

_log = logging.getLogger(__name__)


def _time(value: Any) -> str:
    """Returns the time as text. pandas writes one as a count since 1970, which is converted."""
    text = str(value).strip()
    is_count = _EPOCH_COUNT.fullmatch(text)
    return str(TypeAdapter(datetime).validate_python(text.partition(".")[0])) if is_count else text


def _not_empty(patch: str) -> str:
    """Replaces pydantic's `min_length`, which refuses the surrogates of a non-UTF-8 patch."""
    if not patch:
        raise ValueError("String should have at least 1 character")
    return patch


def _one_line(name: str) -> str:
    if re.search(r"[\x00-\x1f]", name):
        raise ValueError("has a line break, a tab or another control character")
    return name


def _without_nulls(row: Row) -> Row:
    return {column: cell for column, cell in row.items() if cell is not None}


def with_prompt_sections(row: Row, headings: Mapping[str, str]) -> Row:
    """Moves each column of `headings` to the end of the problem statement, under its heading."""
    statement = str(row.get("problem_statement") or "")
    parts = [statement]
    for column, heading in headings.items():
        text = str(row.get(column) or "")
        if text.strip() not in statement:  # some copies of a dataset have it there already
            parts.append(f"{heading}:\n{text}")
    others = {column: cell for column, cell in row.items() if column not in headings}
    return others | {"problem_statement": "\n\n".join(parts)}


Name = Annotated[
    str,
    Field(min_length=1),
    AfterValidator(_one_line),
    BeforeValidator(lambda value: str(value).strip() if isinstance(value, str | int) else value),
]
_Text = Annotated[str, BeforeValidator(str)]
TestIds = Annotated[tuple[str, ...], BeforeValidator(parse_cell)]


class IssueRow(BaseModel):
    """The columns of a row other than its gold patch, gold tests and test lists."""

    instance_id: Name
    repo: Name
    base_commit: Name
    problem_statement: _Text = ""
    hints_text: _Text = ""
    created_at: Annotated[str, BeforeValidator(_time)] = ""
    version: _Text = ""
    image: str | None = None
    eval_script: str | None = None
    install_config: Annotated[
        dict[str, Any] | None, BeforeValidator(lambda v: parse_cell(v) or None)
    ] = None
    setup_patch: str = ""
    workdir: str | None = Field(None, pattern="^/")

    @model_validator(mode="before")
    @classmethod
    def _in_common_columns(cls, row: Any) -> Any:
        if not isinstance(row, dict):
            raise ValueError("is not an object with named columns")
        if fault := excess(row):
            raise ValueError(fault)
        plain, matched = unwrap(row)
        used = {*cls.model_fields, *(column for one, _ in matched for column in one.columns)}
        # No verdict rests on the hints, so a task is not lost for their length.
        for column in sorted(used - {"hints_text"}):
            if isinstance(cell := plain.get(column), DamagedCell):
                raise ValueError(f"{column}: {cell.cause}")
        row = _without_nulls(plain)
        for one, _ in matched:
            row = _without_nulls(one.convert(row))
        return row

    def blank_task(self) -> Task:
        """Returns a Task whose gold fields are empty."""
        return Task(**self.model_dump(), patch="", test_patch="", fail_to_pass=())


class _Row(IssueRow):
    patch: Annotated[str, AfterValidator(_not_empty)]
    test_patch: str
    fail_to_pass: TestIds = Field(validation_alias=AliasChoices("FAIL_TO_PASS", "fail_to_pass"))
    pass_to_pass: TestIds = Field((), validation_alias=AliasChoices("PASS_TO_PASS", "pass_to_pass"))
    eval_type: str = "pass_and_fail"
    test_command: str | None = None
    log_parser: str | None = None
    image_assets: Any = Field(None, exclude=True)

    @property
    def has_test_assets(self) -> bool:
        """Whether SWE-bench Multimodal lists binary files that the patches cannot carry."""
        try:
            assets = parse_cell(self.image_assets)
        except ValueError:
            return False
        return isinstance(assets, dict) and bool(assets.get("test_patch") or assets.get("patch"))


def _id_of(row: Any) -> Any:
    if not isinstance(row, dict):
        return None
    with contextlib.suppress(ValueError):
        row = plain_row(row)
    return row.get("instance_id")


def task_from(record: Record, beside: Path = Path()) -> Task | BadRow:
    """Reads one row. `beside` is the dataset's folder, where a format may keep more files."""
    try:
        row = _Row.model_validate(record.value)
        left_out = "the files of its image_assets" if row.has_test_assets else None
        task = Task(**row.model_dump(), left_out=left_out)
        plain, matched = unwrap(record.value)
        for one, _ in matched:
            task = one.complete(task, plain, beside)
        return with_verifier(task)
    except InputError as error:
        return BadRow(instance_id=row.instance_id, reason=f"{record.place}: {error}")
    except ValidationError as error:
        name = str(_id_of(record.value) or record.place)
        return BadRow(instance_id=name, reason=f"{record.place}: {explain(error)}")


def warn_of_dates(read: Iterable[Task | BadRow]) -> None:
    """Warns, once for the dataset, if a task's `created_at` cannot be read as a date."""
    tasks = (task for task in read if isinstance(task, Task))
    if undated := [t for t in tasks if t.created_at and not _ISO_DAY.match(t.created_at)]:
        _log.warning(
            "%s has the created_at %r, which is not YYYY-MM-DD; such tasks count as undated",
            undated[0].instance_id,
            undated[0].created_at[:40],
        )


def dataset_of_rows(records: Sequence[Record], beside: Path = Path()) -> Dataset:
    """Reads each row with `task_from`. Two rows with one id are an InputError."""
    tasks = []
    places: dict[str, str] = {}
    for record in records:
        task = task_from(record, beside)
        if task.instance_id in places:
            raise InputError(
                f"{record.place}: {task.instance_id} is already at {places[task.instance_id]}"
            )
        places[task.instance_id] = record.place
        tasks.append(task)
    for one in all_formats():
        one.warn([task for task in tasks if isinstance(task, Task)], beside)
    warn_of_dates(tasks)
    return Dataset(tasks, {t.instance_id: r.value for t, r in zip(tasks, records, strict=True)})
