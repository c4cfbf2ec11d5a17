"""What the server offers: building blocks, models, trace files and its manual."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.responses import FileResponse

from stretto_studio.server.parameters import InProject, Services, Starter, Who
from stretto_studio.services.definitions import manual
from stretto_studio.services.definitions.views import (
    Catalog,
    DocIndex,
    DocPage,
    HealthQuestion,
    ModelHealth,
    Providers,
    Trace,
    TraceFile,
    TraceQuestion,
)
from stretto_studio.services.paging import Page

router = APIRouter(tags=["catalog"])

InManual = Annotated[str, Query(max_length=300, description="Relative to the manual.")]


@router.get("/catalog")
async def get_catalog(studio: Services, caller: Who, project: InProject = None) -> Catalog:
    """What the caller may build with, in the project."""
    return await studio.offerings.catalog(caller, project)


@router.get("/providers")
async def get_providers(studio: Services, caller: Who, project: InProject = None) -> Providers:
    return await studio.offerings.providers(caller, project)


@router.post("/providers/health")
async def check_model(
    studio: Services, caller: Starter, question: HealthQuestion, project: InProject = None
) -> ModelHealth:
    """Makes one call of a few tokens."""
    return await studio.offerings.health(caller, project, question.model)


@router.get("/traces")
def list_trace_files(studio: Services, caller: Who) -> Page[TraceFile]:
    """For admins: the server's `--trace`, and the JSONL files in its home folder."""
    return studio.traces.files(caller)


@router.post("/traces")
def read_trace(studio: Services, caller: Who, question: TraceQuestion) -> Trace:
    """Nothing is stored."""
    return studio.traces.read(caller, question)


@router.get("/docs")
def list_docs(
    q: Annotated[str | None, Query(max_length=200, description="Words to find.")] = None,
) -> DocIndex:
    return manual.index(q)


@router.get("/docs/page")
def get_doc(path: InManual) -> DocPage:
    return manual.page(path)


@router.get("/docs/image", response_class=FileResponse, responses={200: {"content": {"image/*": {}}}})
def get_doc_image(path: InManual) -> FileResponse:
    return FileResponse(manual.image(path), headers={"content-security-policy": "sandbox"})
