"""Datasets, their cases and their versions."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from stretto_studio.server.parameters import InProject, Paged, Services, Who
from stretto_studio.server.routes.downloads import FILE, as_file
from stretto_studio.services.measuring.models.datasets import (
    CaseEdits,
    CaseFromRun,
    CasesEdited,
    Dataset,
    DatasetCase,
    DatasetChange,
    DatasetFile,
    DatasetFormat,
    DatasetImport,
    DatasetPreview,
    DatasetVersion,
    NewCase,
    NewDataset,
)
from stretto_studio.services.paging import Page

router = APIRouter(prefix="/datasets", tags=["datasets"])

Number = Annotated[int, Path(ge=1, lt=2**31)]
Version = Annotated[int | None, Query(ge=1, lt=2**31, description="By default, the working set.")]


@router.get("")
def list_datasets(studio: Services, caller: Who, paging: Paged, project: InProject = None) -> Page[Dataset]:
    return studio.datasets.list(caller, project, paging)


@router.post("", status_code=201)
def create_dataset(studio: Services, caller: Who, new: NewDataset, project: InProject = None) -> Dataset:
    return studio.datasets.create(caller, project, new)


@router.post("/preview")
def preview_dataset_file(studio: Services, caller: Who, file: DatasetFile) -> DatasetPreview:
    """How the file would be read. Nothing is saved."""
    return studio.cases.preview(file)


@router.get("/{dataset_id}")
def get_dataset(studio: Services, caller: Who, dataset_id: str) -> Dataset:
    return studio.datasets.get(caller, dataset_id)


@router.patch("/{dataset_id}")
def change_dataset(studio: Services, caller: Who, dataset_id: str, change: DatasetChange) -> Dataset:
    return studio.datasets.change(caller, dataset_id, change)


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(studio: Services, caller: Who, dataset_id: str) -> None:
    studio.datasets.delete(caller, dataset_id)


@router.get("/{dataset_id}/cases")
def list_dataset_cases(
    studio: Services,
    caller: Who,
    dataset_id: str,
    paging: Paged,
    version: Version = None,
    search: Annotated[str, Query(max_length=200, description="Text in the key, input or answer.")] = "",
) -> Page[DatasetCase]:
    return studio.cases.list(caller, dataset_id, version, search, paging)


@router.post("/{dataset_id}/cases")
def edit_dataset_cases(studio: Services, caller: Who, dataset_id: str, edits: CaseEdits) -> CasesEdited:
    return studio.cases.edit(caller, dataset_id, edits)


@router.post("/{dataset_id}/cases/from-run", status_code=201)
def add_case_from_run(studio: Services, caller: Who, dataset_id: str, new: CaseFromRun) -> DatasetCase:
    return studio.cases.add_from_run(caller, dataset_id, new)


@router.put("/{dataset_id}/cases/{case_id}")
def replace_dataset_case(
    studio: Services, caller: Who, dataset_id: str, case_id: Number, case: NewCase
) -> DatasetCase:
    """It keeps its key, unless another is given."""
    return studio.cases.replace(caller, dataset_id, case_id, case)


@router.delete("/{dataset_id}/cases/{case_id}", status_code=204)
def delete_dataset_case(studio: Services, caller: Who, dataset_id: str, case_id: Number) -> None:
    studio.cases.delete(caller, dataset_id, case_id)


@router.post("/{dataset_id}/import")
def import_dataset_cases(studio: Services, caller: Who, dataset_id: str, new: DatasetImport) -> CasesEdited:
    return studio.cases.import_file(caller, dataset_id, new)


@router.get("/{dataset_id}/export", **FILE)
def export_dataset(
    studio: Services, caller: Who, dataset_id: str, format: DatasetFormat = "jsonl", version: Version = None
) -> Response:
    return as_file(studio.datasets.export(caller, dataset_id, format, version))


@router.get("/{dataset_id}/versions")
def list_dataset_versions(
    studio: Services, caller: Who, dataset_id: str, paging: Paged
) -> Page[DatasetVersion]:
    return studio.datasets.versions(caller, dataset_id, paging)


@router.post("/{dataset_id}/versions")
def publish_dataset(studio: Services, caller: Who, dataset_id: str) -> DatasetVersion:
    """Cases that were published before give that version again."""
    return studio.datasets.publish(caller, dataset_id)
