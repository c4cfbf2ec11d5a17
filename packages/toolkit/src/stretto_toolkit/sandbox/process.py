"""Sandboxes that start a CPython process for each call."""

from __future__ import annotations

import asyncio
import json
import math
import os
import signal
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from stretto_protocols import ConfigError, call_function
from stretto_toolkit.sandbox.base import (
    MAX_ERROR_CHARS,
    BaseSandbox,
    SandboxResult,
    SandboxUnavailableError,
    failure,
    require_opt_in,
)
from stretto_toolkit.sandbox.packages import package_files, require_installed
from stretto_toolkit.tools import require_positive

_STARTED = b"\0started\n"
_START_SECONDS = 60
#: The most that one file, or a sandbox's whole /tmp, may hold.
SCRATCH_BYTES = 64 * 2**20
#: Numerical libraries otherwise reserve memory for a thread on each core.
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


@cache
def runner_arguments() -> list[str]:
    program = Path(__file__).with_name("runner.py").read_text(encoding="utf-8")
    return ["-I", "-B", "-u", "-X", "utf8", "-c", program]


class ProcessSandbox(BaseSandbox):
    packages: tuple[str, ...]

    def __init__(self, packages: Iterable[str] = (), *, max_concurrency: int = 8, **limits: Any) -> None:
        super().__init__(**limits)
        require_positive(max_concurrency=max_concurrency)
        self.packages, self.max_concurrency = tuple(packages), max_concurrency
        if isinstance(packages, str) or not all(name.isidentifier() for name in self.packages):
            raise ConfigError(f"packages is a list of names to import, such as ['yaml']; not {packages!r}.")
        self.environment = (
            f"It is Python 3, and can import {', '.join(['its standard library', *self.packages])}."
        )
        self._slots: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()

    async def _execute(self, source: str, args: str) -> SandboxResult:
        limits = {
            "RLIMIT_AS": int(self.memory_mb * 2**20),
            "RLIMIT_CPU": math.ceil(self.timeout) + 2,  # for when this process is killed meanwhile
            "RLIMIT_FSIZE": SCRATCH_BYTES,
            "RLIMIT_CORE": 0,
        }
        loop = asyncio.get_running_loop()
        async with self._slots.setdefault(loop, asyncio.Semaphore(self.max_concurrency)):
            return await self._launch({"source": source, "args": args, "limits": limits, "path": []})

    async def _launch(self, request: dict[str, Any]) -> SandboxResult:
        raise NotImplementedError

    async def _converse(
        self,
        command: Sequence[str],
        request: dict[str, Any],
        environment: Mapping[str, str] | None = ENVIRONMENT,
        folder: str | None = None,
    ) -> tuple[SandboxResult, bool]:
        """Start the runner with `command`. Returns its result, and whether it finished by itself."""
        loop = asyncio.get_running_loop()
        try:
            transport, child = await loop.subprocess_exec(
                lambda: _Child(self.max_output_bytes),
                *command,
                env=environment,
                cwd=folder,
                start_new_session=True,
            )
        except OSError as error:
            raise SandboxUnavailableError(f"Cannot start {command[0]}: {error}") from None
        try:
            stdin: Any = transport.get_pipe_transport(0)
            stdin.write(json.dumps(request).encode())
            stdin.write_eof()
            await asyncio.wait(
                [child.started, child.over], timeout=_START_SECONDS, return_when="FIRST_COMPLETED"
            )
            if child.started.done():
                await asyncio.wait([child.over], timeout=self.timeout)
            in_time = child.over.done()
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(transport.get_pid(), signal.SIGKILL)
            try:
                await child.exited
            finally:
                transport.close()
        said = child.channel.decode(errors="replace")
        if not child.started.done():
            reason = said.strip()[-MAX_ERROR_CHARS:] or "it gave no reason"
            raise SandboxUnavailableError(f"{type(self).__name__} could not start Python: {reason}")
        stdout = child.stdout[: self.max_output_bytes].decode(errors="replace")
        if child.overflowed or not in_time:
            return (self._too_loud(stdout) if child.overflowed else self._too_slow(stdout)), False
        return self._read_answer(said, stdout), bool(said)

    def _read_answer(self, said: str, stdout: str) -> SandboxResult:
        if said.startswith("="):
            return self._returned(said[1:], stdout)
        if said == "M":
            return self._too_large(stdout)
        return failure(said[1:] or "The interpreter ended without a result.", stdout)


class _Child(asyncio.SubprocessProtocol):
    """Collects a runner's output, up to a limit."""

    def __init__(self, most: int) -> None:
        loop = asyncio.get_running_loop()
        self.started, self.over, self.exited = (loop.create_future() for _ in range(3))
        self.most, self.stdout, self.channel = most, bytearray(), bytearray()
        self.overflowed = False

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if self.overflowed:
            return
        (self.stdout if fd == 1 else self.channel).extend(data)
        if not self.started.done() and _STARTED in self.channel:
            self.channel = self.channel.partition(_STARTED)[2]
            self.started.set_result(None)
        if len(self.stdout) > self.most or len(self.channel) > self.most + MAX_ERROR_CHARS:
            self.overflowed = True
            _settle(self.over)

    def process_exited(self) -> None:
        _settle(self.exited)

    def connection_lost(self, exc: Exception | None) -> None:
        _settle(self.over)


def _settle(future: asyncio.Future[Any]) -> None:
    if not future.done():
        future.set_result(None)


class SubprocessSandbox(ProcessSandbox):
    """A plain process with resource limits and an empty environment. It does not isolate."""

    def __init__(self, packages: Iterable[str] = (), *, unsafe: bool = False, **limits: Any) -> None:
        require_opt_in(self, unsafe)
        super().__init__(packages, **limits)
        require_installed(self.packages)

    async def _launch(self, request: dict[str, Any]) -> SandboxResult:
        files = await call_function(package_files, self.packages)
        request["path"] = sorted({str(path.parent) for path in files})
        with tempfile.TemporaryDirectory(prefix="stretto-", ignore_cleanup_errors=True) as folder:
            command = [sys.executable, "-S", *runner_arguments()]
            return (await self._converse(command, request, folder=folder))[0]
