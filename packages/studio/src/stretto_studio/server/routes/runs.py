"""Runs, their steps and events, the questions that they ask, and what they cost."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, Path, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import AwareDatetime, Field

from stretto_studio.server.parameters import InProject, Paged, Services, Starter, Who
from stretto_studio.services.access import Caller
from stretto_studio.services.paging import Page, Paging
from stretto_studio.services.runs.events import ProjectEvent, RunEvent
from stretto_studio.services.runs.models import (
    Again,
    Answers,
    Component,
    Label,
    NewFork,
    NewRun,
    Run,
    RunExport,
    RunFilter,
    RunQuestion,
    RunStep,
    RunSummary,
    StartedRun,
    StepDetail,
    Thread,
    UsageReport,
)

router = APIRouter(tags=["runs"])


class RunQuery(RunFilter):
    cursor: str | None = Field(default=None, max_length=1_000, description="The last page's `next`.")
    limit: int = Field(default=50, ge=1, le=1_000)


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, frames: AsyncIterator[str], status_code: int = 200) -> None:
        super().__init__(frames, status_code, {"x-accel-buffering": "no"})


def _events(model: type) -> dict[int | str, dict[str, Any]]:
    """Describes the `data` of each event."""
    return {200: {"model": model, "content": {EventStream.media_type: {"schema": {"type": "object"}}}}}


async def _identify_again(request: Request, studio: Services, caller: Who) -> Any:
    if token := caller.key is None and request.app.state.cookie.read(request):
        return lambda: studio.sessions.caller_in_session(token)
    return lambda: caller if caller.key and studio.keys.with_id(caller.key.id) else None


WhoNow = Annotated[Callable[[], Caller | None], Depends(_identify_again)]
Wait = Annotated[float, Query(ge=0, le=300, description="Seconds to wait while it is queued or running.")]
LastEventId = Annotated[str | None, Header(max_length=100)]
After = Annotated[str | None, Query(max_length=100, description="An event's id, if not sent as a header.")]


@router.post("/runs", status_code=201)
async def start_run(
    studio: Services,
    caller: Starter,
    new: NewRun,
    project: InProject = None,
    idempotency_key: Annotated[Label | None, Header()] = None,
) -> StartedRun:
    """Queues the run, once its input has passed the workflow's guards."""
    new.idempotency_key = new.idempotency_key or idempotency_key
    return await studio.runs.starting.start(caller, new, project)


@router.get("/runs")
def list_runs(studio: Services, caller: Who, query: Annotated[RunQuery, Query()]) -> Page[RunSummary]:
    """The newest first."""
    return studio.runs.history.list(caller, query, Paging(cursor=query.cursor, limit=query.limit))


@router.get("/runs/{run_id}")
async def get_run(studio: Services, caller: Who, run_id: str, wait: Wait = 0) -> Run:
    return await studio.runs.streams.settled(caller, run_id, wait)


@router.delete("/runs/{run_id}", status_code=204)
def delete_run(studio: Services, caller: Who, run_id: str) -> None:
    """Erases it, its forks, and what it added to its thread."""
    studio.runs.control.delete(caller, run_id)


@router.get("/runs/{run_id}/steps")
def list_steps(
    studio: Services,
    caller: Who,
    run_id: str,
    cursor: Annotated[int, Query(ge=0, lt=2**31, description="The `seq` after which to begin.")] = 0,
    limit: Annotated[int, Query(ge=1, le=5_000)] = 200,
) -> Page[RunStep]:
    return studio.runs.reading.steps(caller, run_id, cursor, limit)


@router.get("/runs/{run_id}/steps/{seq}")
def get_step(
    studio: Services, caller: Who, run_id: str, seq: Annotated[int, Path(ge=1, lt=2**31)]
) -> StepDetail:
    return studio.runs.reading.step(caller, run_id, seq)


@router.get("/runs/{run_id}/components")
def list_components(studio: Services, caller: Who, run_id: str) -> Page[Component]:
    """The generative UI that the run shows now."""
    return studio.runs.reading.components(caller, run_id)


@router.get("/runs/{run_id}/events", response_class=EventStream, responses=_events(RunEvent))
def follow_run(
    studio: Services,
    caller: Who,
    now: WhoNow,
    run_id: str,
    last_event_id: LastEventId = None,
    after: After = None,
) -> EventStream:
    """Server-Sent Events, until the run is over. A step's `seq` also serves as `after`."""
    return EventStream(studio.runs.streams.of_run(caller, now, run_id, last_event_id or after))


@router.get("/runs/{run_id}/export")
def export_run(studio: Services, caller: Who, run_id: str, content: bool = False) -> RunExport:
    """Prompts, answers and arguments are redacted, unless `content` is true."""
    return studio.runs.reading.export(caller, run_id, content)


@router.post("/runs/{run_id}/cancel")
def cancel_run(studio: Services, caller: Who, run_id: str) -> RunSummary:
    return studio.runs.control.cancel(caller, run_id)


@router.post("/runs/{run_id}/resume")
def resume_run(studio: Services, caller: Starter, run_id: str, again: Again | None = None) -> RunSummary:
    """Goes on with a run that failed or was cancelled. No finished step runs again."""
    return studio.runs.control.resume(caller, run_id, again or Again())


@router.post("/runs/{run_id}/retry", status_code=201)
def retry_run(studio: Services, caller: Starter, run_id: str, again: Again | None = None) -> StartedRun:
    """A new run of the same version and input. It asks before it repeats a side effect."""
    return studio.runs.starting.retry(caller, run_id, again or Again())


@router.post("/runs/{run_id}/fork", status_code=201)
async def fork_run(studio: Services, caller: Starter, run_id: str, new: NewFork | None = None) -> StartedRun:
    """A new run with one step changed. What the change does not reach costs nothing."""
    return await studio.runs.starting.fork(caller, run_id, new or NewFork())


@router.post("/runs/{run_id}/answers")
def answer_run(studio: Services, caller: Who, run_id: str, given: Answers) -> RunSummary:
    return studio.runs.control.answer(caller, run_id, given.answers)


@router.get("/questions")
def list_questions(
    studio: Services, caller: Who, paging: Paged, project: InProject = None
) -> Page[RunQuestion]:
    """The questions that wait for a person, the oldest first."""
    return studio.runs.history.questions(caller, project, paging)


@router.get("/threads")
def list_threads(
    studio: Services,
    caller: Who,
    paging: Paged,
    project: InProject = None,
    workflow: Annotated[Label | None, Query(description="A workflow's id or name.")] = None,
    simulated: bool | None = None,
) -> Page[Thread]:
    """The most recently used first."""
    return studio.runs.history.threads(caller, project, workflow, simulated, paging)


@router.get("/events", response_class=EventStream, responses=_events(ProjectEvent))
def follow_runs(
    studio: Services,
    caller: Who,
    now: WhoNow,
    project: InProject = None,
    last_event_id: LastEventId = None,
    after: After = None,
) -> EventStream:
    """Server-Sent Events for each run that begins or changes from now on."""
    return EventStream(studio.runs.streams.of_projects(caller, now, project, last_event_id or after))


@router.get("/usage")
def get_usage(
    studio: Services,
    caller: Who,
    project: InProject = None,
    since: Annotated[AwareDatetime | None, Query(description="Left out, 30 days or 48 hours ago.")] = None,
    until: AwareDatetime | None = None,
    interval: Literal["hour", "day"] = "day",
    workflow: Annotated[Label | None, Query(description="A workflow's name.")] = None,
) -> UsageReport:
    return studio.runs.spending.report(caller, project, since, until, interval, workflow)
