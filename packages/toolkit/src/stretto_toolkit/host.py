"""The thread in which connections live, so that any task, loop or thread can use and close them."""

from __future__ import annotations

import asyncio
import contextvars
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

_starting = threading.Lock()


@cache
def _loop(pid: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="stretto-toolkit", daemon=True).start()
    return loop


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    with _starting:
        # In an empty context: a connection outlives the run that happened to open it.
        loop = contextvars.Context().run(_loop, os.getpid())
    return contextvars.Context().run(asyncio.run_coroutine_threadsafe, work, loop)


async def hosted(work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(submit(work))
