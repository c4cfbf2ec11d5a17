"""The default sandbox."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING

from stretto_toolkit.sandbox.base import BaseSandbox, SandboxResult, failure

if TYPE_CHECKING:
    from pydantic_monty import AsyncMonty, MontyError, ResourceLimits

# The result is cut inside, so that a huge one never reaches this process.
_CALL = "\nimport json\njson.dumps(main(json.loads(encoded)), allow_nan=False, ensure_ascii=False)[:most + 1]"


class Sandbox(BaseSandbox):
    """A subset of Python in pydantic-monty's worker processes, with no files, network or environment."""

    is_pure = True
    environment = (
        "It is a subset of Python without files, network, yield, del or exception classes of your own. "
        "It can import math, statistics, decimal, random, re, json, csv, datetime, collections, itertools, "
        "functools, bisect, base64, hashlib, unicodedata and dataclasses."
    )

    #: With the id of the process that owns it, since a forked child must not share its workers.
    _pool: tuple[int, AsyncMonty] | None = None

    async def _workers(self) -> AsyncMonty:
        if self._pool is None or self._pool[0] != os.getpid():
            from pydantic_monty import AsyncMonty

            # Workers start on demand, so a pool that loses a race to get here has none to leak.
            pool = await AsyncMonty(min_processes=0).__aenter__()
            if self._pool is None or self._pool[0] != os.getpid():
                self._pool = (os.getpid(), pool)
        return self._pool[1]

    async def _execute(self, source: str, args: str) -> SandboxResult:
        from pydantic_monty import MontyError

        limits: ResourceLimits = {
            "max_feed_duration_secs": self.timeout,
            "max_total_sleep_secs": self.timeout,
            "max_memory": int(self.memory_mb * 2**20),
        }
        inputs = {"encoded": args, "most": self.max_output_bytes}
        printed = bytearray()

        def collect(stream: str, text: str) -> None:
            if len(printed) <= self.max_output_bytes:
                printed.extend(text.encode(errors="replace"))
                if len(printed) > self.max_output_bytes and not deadline.expired():
                    deadline.reschedule(0)  # Monty's own cap lets the code run on until its time is up

        workers = await self._workers()
        outcome: str | MontyError | None = None
        try:
            async with (
                workers.checkout(limits=limits, os_policy={"sleep_system_max": float("inf")}) as session,
                # Monty times sleeping and computing apart. This clock adds them, once a worker is free.
                asyncio.timeout(self.timeout + 0.25) as deadline,
            ):
                outcome = str(await session.feed_run(source + _CALL, inputs=inputs, print_callback=collect))
        except TimeoutError:
            pass
        except MontyError as error:
            outcome = error
        stdout = printed[: self.max_output_bytes].decode(errors="replace")
        if len(printed) > self.max_output_bytes:
            return self._too_loud(stdout)
        if isinstance(outcome, MontyError):
            return self._failed(outcome, source, stdout)
        return self._too_slow(stdout) if outcome is None else self._returned(outcome, stdout)

    def _failed(self, error: MontyError, source: str, stdout: str) -> SandboxResult:
        message = str(error)
        if getattr(error, "timed_out", False) or (
            message.startswith("TimeoutError") and "limit exceeded" in message
        ):
            return self._too_slow(stdout)
        if message.startswith("MemoryError"):
            return self._too_large(stdout)
        lines = source.split("\n")
        frames = error.traceback() if hasattr(error, "traceback") else []
        own = [lines[frame.line - 1].strip() for frame in frames if 1 < frame.line <= len(lines)]
        return failure(f"{message}, in: {own[-1]}" if own else message, stdout)

    async def aclose(self) -> None:
        owned, self._pool = self._pool, None
        if owned and owned[0] == os.getpid():
            await owned[1].__aexit__(None, None, None)
