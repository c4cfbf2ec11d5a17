"""The API as a FastAPI app, and its OpenAPI document."""

from __future__ import annotations

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from stretto_blueprint.errors import dotted
from stretto_protocols import StrettoError
from stretto_studio.server.errors import ErrorBody, as_response, refusal
from stretto_studio.server.guard import PUBLIC
from stretto_studio.server.routes import ROUTERS
from stretto_studio.services.models import Issue


class Api(FastAPI):
    def __init__(self) -> None:
        super().__init__(
            title="Stretto",
            version=version("stretto-studio"),
            openapi_url="/api/openapi.json",
            docs_url=None,  # these pages load their scripts from another host
            redoc_url=None,
            redirect_slashes=False,
            generate_unique_id_function=lambda route: route.name,
            responses={"4XX": {"model": ErrorBody}, "5XX": {"model": ErrorBody}},
            exception_handlers=dict.fromkeys((StrettoError, HTTPException, RequestValidationError), _refuse),
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        )
        for router in ROUTERS:
            self.include_router(router, prefix="/api")

    def build_middleware_stack(self) -> Any:
        # The outermost layer would answer an unexpected error in plain text. The guard does that in JSON.
        return super().build_middleware_stack().app  # type: ignore[attr-defined]

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                operation["security"] = [] if path in PUBLIC else [{"key": []}]
        return document


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        # Only places and reasons: a value might be a password.
        issues = [Issue(path=dotted(each["loc"][1:]), message=each["msg"]) for each in error.errors()]
        summary = " ".join(f"{each.path or 'The body'}: {each.message}." for each in issues[:5])
        return refusal(422, "invalid_request", summary, issues)
    return as_response(error)
