"""Streaming is listening to an ordinary run."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from stretto_protocols import Runnable, Scope, Sink, StreamChunk, current_scope

# Behind a slow reader, text is merged into larger chunks rather than queued token by token.
_BACKLOG = 10_000
_MERGED_CHARS = 4_096

listener: ContextVar[Sink | None] = ContextVar("stretto_listener", default=None)


async def listen(start: Callable[[], Awaitable[Any]], name: str = "") -> AsyncGenerator[StreamChunk, None]:
    """Stream any run, such as `listen(lambda: flow.resume(run_id, answers))`.

    The last chunk is `final` and holds the result. Leaving early cancels the run.
    """
    loop = asyncio.get_running_loop()
    chunks: deque[StreamChunk] = deque()
    arrived: asyncio.Future[None] | None = None

    def wake(_: object = None) -> None:
        nonlocal arrived
        if arrived is not None and not arrived.done():
            arrived.set_result(None)
        arrived = None

    def sink(chunk: StreamChunk) -> None:
        if len(chunks) < _BACKLOG or not _merge(chunks[-1], chunk):
            chunks.append(chunk)
        if arrived is not None:
            wake()

    task = loop.create_task(_run_heard(start, sink))
    task.add_done_callback(wake)
    try:
        while chunks or not task.done():
            while chunks:
                yield chunks.popleft()
            if not task.done():
                arrived = loop.create_future()
                await arrived
        result = task.result()
        yield StreamChunk(text_of(result), name, "final", {}, "", result)
    finally:
        if task.cancel():
            await asyncio.wait([task])
        if not task.cancelled():
            task.exception()  # seen, so that asyncio does not log it


async def _run_heard(start: Callable[[], Awaitable[Any]], sink: Sink) -> Any:
    if current_scope() is None:
        listener.set(sink)
        return await start()
    with Scope("group", "stream") as scope:
        outer = scope.sink

        def both(chunk: StreamChunk) -> None:
            if outer:
                outer(chunk)
            sink(chunk)

        scope.sink = both
        return await start()


def _merge(last: StreamChunk, chunk: StreamChunk) -> bool:
    fits = last.chunk_type == chunk.chunk_type == "text" and len(last.content) < _MERGED_CHARS
    if fits and last.step_id == chunk.step_id:
        last.content += chunk.content
        return True
    return False


def text_of(result: Any) -> str:
    """The text of a pattern's `Result` or an agent's `Message`."""
    text = result.output if hasattr(result, "output") else getattr(result, "content", result)
    return text if isinstance(text, str) else str(text)


def stream_pattern(pattern: Runnable, task: str) -> AsyncGenerator[StreamChunk, None]:
    """The same as `pattern.stream(task)`."""
    return listen(lambda: pattern.run(task), pattern.name)
