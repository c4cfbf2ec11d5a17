"""Responses that a browser saves as a file."""

from __future__ import annotations

from typing import Any

from starlette.responses import Response

from stretto_studio.services.measuring.models.work import Download

#: The arguments of a route that returns one.
FILE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"description": "A file.", "content": {"*/*": {"schema": {}}}}},
}


def as_file(download: Download) -> Response:
    headers = {"content-disposition": f'attachment; filename="{download.name}"'}
    return Response(download.text.encode(errors="replace"), 200, headers, download.media_type)
