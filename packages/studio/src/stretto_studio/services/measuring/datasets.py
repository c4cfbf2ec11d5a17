"""Datasets and their versions."""

from __future__ import annotations

from collections.abc import Sequence
from time import time
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

import stretto_optimization as library
from stretto_studio.services.access import Caller
from stretto_studio.services.errors import ConflictError
from stretto_studio.services.measuring.cases import cases_of, find_version, read_cases, read_file
from stretto_studio.services.measuring.downloads import download
from stretto_studio.services.measuring.models.datasets import (
    Dataset,
    DatasetChange,
    DatasetFormat,
    DatasetVersion,
    NewDataset,
)
from stretto_studio.services.measuring.models.work import Download
from stretto_studio.services.measuring.pins import require_unpinned
from stretto_studio.services.paging import FIRST_PAGE, Page, Paging, paginate
from stretto_studio.storage.columns import new_id
from stretto_studio.storage.measuring import dataset_cases, dataset_versions, datasets, measurement_pins

if TYPE_CHECKING:
    from stretto_studio.studio import Studio


class StoredDataset(library.Dataset):
    def publish(self, store: library.Store) -> str:
        """The studio's database has its cases, so the store needs no copy."""
        return self.version


class Datasets:
    def __init__(self, studio: Studio) -> None:
        self._studio, self._database = studio, studio.database

    def create(self, caller: Caller, project_id: str | None, new: NewDataset) -> Dataset:
        with self._database.read() as connection:
            project_id = self._studio.projects.choose(connection, caller, project_id).id
        cases = {
            case.key: case for case in (*(read_file(new.file) if new.file else ()), *read_cases(new.cases))
        }
        with self._database.write() as connection:
            values = {"project_id": project_id, "name": new.name, "description": new.description}
            dataset_id = self.insert(connection, values, list(cases.values()))
        return self.get(caller, dataset_id)

    def insert(self, connection: sa.Connection, values: dict[str, Any], cases: Sequence[library.Case]) -> str:
        row = connection.execute(
            datasets.insert().values(id=new_id("ds"), **values).returning(datasets)
        ).one()
        self._studio.cases.store(connection, row, cases, [])
        return str(row.id)

    def list(self, caller: Caller, project_id: str | None, paging: Paging = FIRST_PAGE) -> Page[Dataset]:
        query = datasets.select().where(caller.sees(datasets.c.project_id, project_id))
        with self._database.read() as connection:
            return paginate(
                connection, query, (datasets.c.created, datasets.c.id), paging, Dataset.model_validate
            )

    def get(self, caller: Caller, dataset_id: str) -> Dataset:
        with self._database.read() as connection:
            return Dataset.model_validate(caller.fetch(connection, datasets, dataset_id, "dataset"))

    def change(self, caller: Caller, dataset_id: str, change: DatasetChange) -> Dataset:
        with self._database.write() as connection:
            caller.fetch(connection, datasets, dataset_id, "dataset", "editor")
            values = change.model_dump(exclude_none=True)
            connection.execute(datasets.update().filter_by(id=dataset_id).values(updated=time(), **values))
        return self.get(caller, dataset_id)

    def delete(self, caller: Caller, dataset_id: str) -> None:
        with self._database.write() as connection:
            caller.fetch(connection, datasets, dataset_id, "dataset", "editor", lock=True)
            versions = sa.select(dataset_versions.c.id).filter_by(dataset_id=dataset_id)
            require_unpinned(connection, measurement_pins.c.dataset_version_id, versions)
            connection.execute(datasets.delete().filter_by(id=dataset_id))

    def versions(self, caller: Caller, dataset_id: str, paging: Paging = FIRST_PAGE) -> Page[DatasetVersion]:
        query = dataset_versions.select().filter_by(dataset_id=dataset_id)
        with self._database.read() as connection:
            caller.fetch(connection, datasets, dataset_id, "dataset")
            return paginate(
                connection, query, [dataset_versions.c.number], paging, DatasetVersion.model_validate
            )

    def publish(self, caller: Caller, dataset_id: str) -> DatasetVersion:
        with self._database.read() as connection:
            before = caller.fetch(connection, datasets, dataset_id, "dataset", "editor")
            if not before.edited:
                return DatasetVersion.model_validate(find_version(connection, dataset_id, before.version))
        # Hashed before the transaction, which would hold up other writers meanwhile.
        data = self.load(dataset_id, None, before.name)
        same = dataset_versions.select().filter_by(dataset_id=dataset_id, hash=data.version)
        splits = {name: len(cases) for name, cases in data.splits.items()}
        with self._database.write() as connection:
            if caller.fetch(connection, datasets, dataset_id, "dataset", lock=True).updated != before.updated:
                raise ConflictError("The dataset was edited while it was being published. Try again.")
            if (row := connection.execute(same).first()) is None:
                values = {
                    "hash": data.version,
                    "cases": len(data),
                    "splits": splits,
                    "created_by": caller.name,
                }
                row = _snapshot(connection, dataset_id, values)
            connection.execute(
                datasets.update().filter_by(id=dataset_id).values(version=row.number, edited=False)
            )
        return DatasetVersion.model_validate(row)

    def export(self, caller: Caller, dataset_id: str, format: DatasetFormat, version: int | None) -> Download:
        dataset = self.get(caller, dataset_id)
        text = self.load(dataset_id, version, dataset.name).to_text(format)
        return download(f"{dataset.name}-v{version}" if version else dataset.name, format, text)

    def load(self, dataset_id: str, version: int | None, name: str) -> library.Dataset:
        """A version, or the working set. Whoever asks has checked the caller."""
        query = sa.select(dataset_cases.c.data).where(cases_of(dataset_id, version))
        with self._database.read() as connection:
            if version:
                find_version(connection, dataset_id, version)
            rows = connection.scalars(query.order_by(dataset_cases.c.position)).all()
        return StoredDataset(rows, name)


def _snapshot(connection: sa.Connection, dataset_id: str, values: dict[str, Any]) -> sa.Row[Any]:
    latest = sa.select(sa.func.max(dataset_versions.c.number)).filter_by(dataset_id=dataset_id)
    number = (connection.scalar(latest) or 0) + 1
    copied = [column for column in dataset_cases.c if column.name != "version"]
    working_set = sa.select(*copied, sa.literal(number)).where(cases_of(dataset_id))
    connection.execute(dataset_cases.insert().from_select([*copied, dataset_cases.c.version], working_set))
    new = dataset_versions.insert().values(id=new_id("dsv"), dataset_id=dataset_id, number=number, **values)
    return connection.execute(new.returning(dataset_versions)).one()
