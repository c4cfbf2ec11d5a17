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
        from pydantic_monty import CollectString, MontyError

        limits: ResourceLimits = {
            "max_feed_duration_secs": self.timeout,
            "max_total_sleep_secs": self.timeout,
            "max_memory": int(self.memory_mb * 2**20),
        }
        printed = CollectString(self.max_output_bytes)
        inputs = {"encoded": args, "most": self.max_output_bytes}
        try:
            # Monty times sleeping and computing apart. This clock adds them, once a worker is free.
            async with (
                (await self._workers()).checkout(
                    limits=limits, os_policy={"sleep_system_max": float("inf")}
                ) as session,
                asyncio.timeout(self.timeout + 0.25),
            ):
                encoded = await session.feed_run(source + _CALL, inputs=inputs, print_callback=printed)
        except TimeoutError:
            return self._too_slow(printed.output)
        except MontyError as error:
            return self._failed(error, source, printed.output)
        return self._returned(str(encoded), printed.output)

    def _failed(self, error: MontyError, source: str, stdout: str) -> SandboxResult:
        message = str(error)
        if getattr(error, "timed_out", False) or (message.startswith("TimeoutError") and "limit" in message):
            return self._too_slow(stdout)
        if message.startswith("MemoryError"):
            is_output = message.endswith(f"> {self.max_output_bytes} bytes")
            return self._too_loud(stdout) if is_output else self._too_large(stdout)
        lines = source.split("\n")
        frames = error.traceback() if hasattr(error, "traceback") else []
        own = [lines[frame.line - 1].strip() for frame in frames if 1 < frame.line <= len(lines)]
        return failure(f"{message}, in: {own[-1]}" if own else message, stdout)

    async def aclose(self) -> None:
        owned, self._pool = self._pool, None
        if owned and owned[0] == os.getpid():
            await owned[1].__aexit__(None, None, None)
