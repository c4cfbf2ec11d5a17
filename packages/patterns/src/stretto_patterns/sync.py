"""The door from synchronous code into a run."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from stretto_protocols import ConfigError, current_scope

T = TypeVar("T")

_lock = threading.Lock()


@cache
def _background_loop(pid: int) -> asyncio.AbstractEventLoop:
    """One lasting loop per process: it works under a notebook's loop, and keeps connections open."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="stretto-loop", daemon=True).start()
    return loop


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine and wait for it. From a sync tool or stage it joins the run that called that."""
    if scope := current_scope():
        loop = scope.run.loop
    else:
        with _lock:
            loop = _background_loop(os.getpid())
    with suppress(RuntimeError):  # no loop is running in this thread, which is the usual case
        if asyncio.get_running_loop() is loop:
            work.close()
            raise ConfigError(
                "run_sync() would block the run that called it. In async code, use await run()."
            )
    ended: Future[asyncio.Task[T]] = Future()
    tasks: list[asyncio.Task[T]] = []

    def start() -> None:
        tasks.append(loop.create_task(_contain(work)))
        tasks[0].add_done_callback(ended.set_result)

    loop.call_soon_threadsafe(start)
    try:
        task = ended.result()
    except KeyboardInterrupt:
        # Let the run close its spans and its record before the process goes.
        loop.call_soon_threadsafe(lambda: tasks[0].cancel())
        ended.result()
        raise
    try:
        return task.result()
    except _Exit as wrapped:
        raise wrapped.args[0] from None


class _Exit(Exception):
    """Carries an exit to the caller's thread; raised in the loop's, it would stop the loop for good."""


async def _contain(work: Coroutine[Any, Any, T]) -> T:
    try:
        return await work
    except (SystemExit, KeyboardInterrupt) as error:
        raise _Exit(error) from None
