"""The cases of a dataset's working set."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from time import time
from typing import TYPE_CHECKING, Any, TypeVar, cast

import sqlalchemy as sa
from pydantic_core import to_json

import stretto_optimization as library
from stretto_optimization import Case, DatasetError
from stretto_optimization.dataset_files import column_name, columns_in
from stretto_optimization.datasets import as_text, input_of
from stretto_protocols import ConfigError, RunRecord
from stretto_studio.services.access import Caller
from stretto_studio.services.errors import ConflictError, NotFoundError
from stretto_studio.services.measuring.models.datasets import (
    MAX_KEY_CHARS,
    CaseEdits,
    CaseFromRun,
    CasesEdited,
    DatasetCase,
    DatasetFile,
    DatasetImport,
    DatasetPreview,
    NewCase,
)
from stretto_studio.services.models import Role
from stretto_studio.services.paging import Page, Paging, paginate
from stretto_studio.storage.columns import storable
from stretto_studio.storage.measuring import WORKING_SET, dataset_cases, dataset_versions, datasets

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

T = TypeVar("T")

_COLUMNS = ("key", "input", "expected", "split")
_SEARCHED_CHARS = 2_000
_SAMPLE = 5


class Cases:
    def __init__(self, studio: Studio) -> None:
        self._studio, self._database = studio, studio.database

    def list(
        self, caller: Caller, dataset_id: str, version: int | None, search: str, paging: Paging
    ) -> Page[DatasetCase]:
        query = dataset_cases.select().where(cases_of(dataset_id, version))
        if search:
            query = query.where(dataset_cases.c.words.contains(search.casefold(), autoescape=True))
        with self._database.read() as connection:
            caller.fetch(connection, datasets, dataset_id, "dataset")
            if version:
                find_version(connection, dataset_id, version)
            return paginate(connection, query, [dataset_cases.c.position], paging, _shown, descending=False)

    def edit(self, caller: Caller, dataset_id: str, edits: CaseEdits) -> CasesEdited:
        self._editable(caller, dataset_id)
        return self._write(caller, dataset_id, read_cases(edits.cases), edits.remove)

    def import_file(self, caller: Caller, dataset_id: str, new: DatasetImport) -> CasesEdited:
        self._editable(caller, dataset_id)
        return self._write(caller, dataset_id, read_file(new.file), None if new.replace else [])

    def preview(self, file: DatasetFile) -> DatasetPreview:
        columns: Sequence[str] = []
        try:
            input_column = column_name(file.columns.get("input", "input"))
            columns = [
                *map(storable, columns_in(_content(file), Path(file.name), input_column, file.encoding))
            ]
            cases, problem = read_file(file), ""
        except DatasetError as error:
            cases, problem = [], storable(str(error))
        sample = [_case(number, case.to_dict()) for number, case in enumerate(cases[:_SAMPLE], 1)]
        return DatasetPreview(columns=[*columns], cases=len(cases), sample=sample, problem=problem)

    def add_from_run(self, caller: Caller, dataset_id: str, new: CaseFromRun) -> DatasetCase:
        dataset = self._editable(caller, dataset_id)
        project_id, run = find_run(self._studio, caller, new.run_id, "viewer")
        if project_id != dataset.project_id:
            raise NotFoundError("run")
        is_given = "expected" in new.model_fields_set
        if not is_given and run.status != "completed":
            raise ConflictError("The run has no answer yet. Say what is `expected`.")
        expected = new.expected if is_given else run.output
        (case,) = read_cases([NewCase(input=input_of(run), expected=expected, split=new.split)])
        self._write(caller, dataset_id, [case], [])
        with self._database.read() as connection:
            query = dataset_cases.select().where(cases_of(dataset_id), dataset_cases.c.key == case.key)
            return _shown(connection.execute(query).one())

    def replace(self, caller: Caller, dataset_id: str, position: int, new: NewCase) -> DatasetCase:
        with self._database.write() as connection:
            caller.fetch(connection, datasets, dataset_id, "dataset", "editor", lock=True)
            key = _key_at(connection, dataset_id, position)
            (case,) = read_cases([new.model_copy(update={"key": new.key or key})])
            if case.key != key and _positions(connection, dataset_id, [case.key]):
                raise ConflictError(f"Another case has the key '{case.key}'.")
            change = dataset_cases.update().where(cases_of(dataset_id), dataset_cases.c.position == position)
            row = connection.execute(change.values(_values(case)).returning(dataset_cases)).one()
            _touch(connection, dataset_id)
            return _shown(row)

    def delete(self, caller: Caller, dataset_id: str, position: int) -> None:
        with self._database.write() as connection:
            dataset = caller.fetch(connection, datasets, dataset_id, "dataset", "editor", lock=True)
            self.store(connection, dataset, [], [_key_at(connection, dataset_id, position)])

    def store(
        self,
        connection: sa.Connection,
        dataset: sa.Row[Any],
        cases: Sequence[Case],
        remove: Sequence[str] | None,
    ) -> CasesEdited:
        """Remove these keys (or for `None`, all), then add or replace by key. The dataset is locked."""
        deletion = dataset_cases.delete().where(cases_of(dataset.id))
        deletions = [deletion.where(dataset_cases.c.key.in_(keys)) for keys in batches(remove or ())]
        removed = sum(
            connection.execute(each).rowcount for each in ([deletion] if remove is None else deletions)
        )
        known = _positions(connection, dataset.id, [case.key for case in cases])
        added = [case.key for case in cases if case.key not in known]
        total, most = dataset.cases - removed + len(added), self._studio.settings.max_dataset_cases
        if added and total > most:
            raise ConfigError(f"That makes {total} cases, over STRETTO_MAX_DATASET_CASES={most}.")
        positions = known | {key: at for at, key in enumerate(added, dataset.last_position + 1)}
        upsert = self._database.upsert(dataset_cases)
        upsert = upsert.on_conflict_do_update(
            index_elements=list(dataset_cases.primary_key),
            set_={"data": upsert.excluded.data, "words": upsert.excluded.words},
        )
        own = {"dataset_id": dataset.id, "version": WORKING_SET}
        for batch in batches(cases):
            connection.execute(upsert, [{**own, "position": positions[c.key], **_values(c)} for c in batch])
        if removed or cases:
            _touch(connection, dataset.id, cases=total, last_position=dataset.last_position + len(added))
        return CasesEdited(added=len(added), replaced=len(known), removed=removed, cases=total)

    def _editable(self, caller: Caller, dataset_id: str) -> sa.Row[Any]:
        with self._database.read() as connection:
            return caller.fetch(connection, datasets, dataset_id, "dataset", "editor")

    def _write(
        self, caller: Caller, dataset_id: str, cases: Sequence[Case], remove: Sequence[str] | None
    ) -> CasesEdited:
        with self._database.write() as connection:
            dataset = caller.fetch(connection, datasets, dataset_id, "dataset", "editor", lock=True)
            return self.store(connection, dataset, cases, remove)


def cases_of(dataset_id: str, version: int | None = None) -> sa.ColumnElement[bool]:
    return (dataset_cases.c.dataset_id == dataset_id) & (dataset_cases.c.version == (version or WORKING_SET))


def find_version(connection: sa.Connection, dataset_id: str, number: int) -> sa.Row[Any]:
    query = dataset_versions.select().filter_by(dataset_id=dataset_id, number=number)
    if (row := connection.execute(query).first()) is None:
        raise NotFoundError("version of the dataset")
    return row


def find_run(studio: Studio, caller: Caller, run_id: str, role: Role) -> tuple[str, RunRecord]:
    """Its project, and its record in the journal."""
    row, record = studio.runs.index.current(caller, run_id, role)
    if record is None:
        raise ConflictError("The run has not begun.")
    return row.project_id, record


def read_cases(given: Sequence[NewCase]) -> Sequence[Case]:
    rows = []
    for number, case in enumerate(given, 1):
        if clash := [name for name in case.metadata if name.strip().lower() in _COLUMNS]:
            raise DatasetError(f"Case {number}: '{clash[0]}' is a column of its own, not metadata.")
        rows.append({**case.metadata, **{name: getattr(case, name) for name in _COLUMNS}})
    return _checked(library.Dataset(rows)) if rows else []


def _content(file: DatasetFile) -> bytes:
    try:
        return base64.b64decode("".join(file.content.split()), validate=True)
    except ValueError:
        raise DatasetError("The file's content must be its bytes in base64.") from None


def read_file(file: DatasetFile) -> Sequence[Case]:
    columns = cast(dict[str, str], file.columns)
    return _checked(
        library.Dataset.from_bytes(_content(file), file.name, columns=columns, encoding=file.encoding)
    )


def batches(items: Sequence[T], size: int = 1_000) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _checked(data: library.Dataset) -> Sequence[Case]:
    """A file can hold what a request cannot, and neither could a response."""
    for number, case in enumerate(data, 1):
        if len(case.key) > MAX_KEY_CHARS:
            raise DatasetError(f"Case {number}: a key has at most {MAX_KEY_CHARS} characters.")
        try:
            json.dumps(case.to_dict(), allow_nan=False)
            to_json([[[case.to_dict()]]])
        except ValueError:
            raise DatasetError(
                f"Case {number} holds NaN, an infinity or half a surrogate pair, or is nested too deeply."
            ) from None
    return data.cases


def _values(case: Case) -> dict[str, Any]:
    texts = (case.key, case.input, "" if case.expected is None else as_text(case.expected))
    words = storable("\n".join(text[:_SEARCHED_CHARS] for text in texts).casefold())
    return {"key": case.key, "words": words, "data": case.to_dict()}


def _shown(row: sa.Row[Any]) -> DatasetCase:
    return _case(row.position, row.data)


def _case(position: int, data: dict[str, Any]) -> DatasetCase:
    metadata = dict(data)
    return DatasetCase(
        id=position, **{name: metadata.pop(name, None) for name in _COLUMNS}, metadata=metadata
    )


def _positions(connection: sa.Connection, dataset_id: str, keys: Sequence[str]) -> dict[str, int]:
    query = sa.select(dataset_cases.c.key, dataset_cases.c.position).where(cases_of(dataset_id))
    found = (connection.execute(query.where(dataset_cases.c.key.in_(batch))) for batch in batches(keys))
    return {row.key: row.position for rows in found for row in rows}


def _key_at(connection: sa.Connection, dataset_id: str, position: int) -> str:
    query = sa.select(dataset_cases.c.key).where(cases_of(dataset_id), dataset_cases.c.position == position)
    if (key := connection.scalar(query)) is None:
        raise NotFoundError("case")
    return str(key)


def _touch(connection: sa.Connection, dataset_id: str, **values: int) -> None:
    connection.execute(
        datasets.update().filter_by(id=dataset_id).values(edited=True, updated=time(), **values)
    )
