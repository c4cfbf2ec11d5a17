"""Full CPython in one container per session."""

from __future__ import annotations

import asyncio
import os
import shutil
import subprocess
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any

from stretto_protocols import ConfigError, LimitExceededError, call_function, current_scope
from stretto_toolkit.sandbox.base import MAX_ERROR_CHARS, SandboxResult, SandboxUnavailableError
from stretto_toolkit.sandbox.process import ENVIRONMENT, SCRATCH_BYTES, ProcessSandbox, runner_arguments
from stretto_toolkit.tools import require_positive

_ISOLATION = (
    "--network=none --read-only --cap-drop=ALL --security-opt=no-new-privileges --user=65534:65534 "
    f"--pids-limit=512 --tmpfs=/tmp:rw,nosuid,nodev,mode=1777,size={SCRATCH_BYTES} --workdir=/tmp"
)
_ENGINE_SECONDS = 120


@dataclass
class _Container:
    name: str
    expires: float
    used: float = 0.0


class ContainerSandbox(ProcessSandbox):
    """Calls of one session share a container, and so its /tmp. A session is a thread, or else a run.

    `image` must be on the machine already, with `python` and the `packages` in it.
    """

    def __init__(
        self,
        packages: Iterable[str] = (),
        *,
        image: str = "python:3.13-slim",
        engine: str = "docker",
        memory_mb: int = 2048,
        cpus: float = 2,
        session_seconds: float = 3600,
        max_sessions: int = 32,
        **limits: Any,
    ) -> None:
        super().__init__(packages, memory_mb=memory_mb, **limits)
        require_positive(cpus=cpus, session_seconds=session_seconds, max_sessions=max_sessions)
        if not image or image.startswith("-"):
            raise ConfigError(f"'{image}' is not the name of an image.")
        found = shutil.which(engine)
        if found is None:
            raise SandboxUnavailableError(f"'{engine}' was not found. Install it, or use Sandbox().")
        self.engine, self.image, self.cpus = found, image, cpus
        self.session_seconds, self.max_sessions = session_seconds, max_sessions
        self.environment += " It has no network. Files in /tmp usually last from call to call."
        self._containers: dict[object, _Container] = {}
        self._runs: dict[object, weakref.ref[Any]] = {}
        self._lock = threading.Lock()
        weakref.finalize(self, _remove_all, found, self._containers)

    async def _launch(self, request: dict[str, Any]) -> SandboxResult:
        session: object = None
        if scope := current_scope():
            run = scope.run
            session = (run.user, "thread", run.thread) if run.thread else (run.user, "run", run.id)
            self._runs[session] = weakref.ref(run)
        name = await call_function(self._container_for, session)
        command = [self.engine, "exec", "--interactive", name, "python", *runner_arguments()]
        finished = False
        try:
            result, finished = await self._converse(command, request, None)
            return result
        finally:
            if not finished:  # killing the engine's client leaves the code running
                await asyncio.shield(call_function(self._end, session, name))

    def _container_for(self, session: object) -> str:
        with self._lock:
            soon = monotonic() + self.timeout
            for key in [key for key, each in self._containers.items() if each.expires < soon]:
                del self._containers[key]  # it removes itself
                if key != session:
                    self._runs.pop(key, None)
            if session not in self._containers:
                if len(self._containers) >= self.max_sessions:
                    self._make_room()
                self._containers[session] = self._start()
            self._containers[session].used = monotonic()
            return self._containers[session].name

    def _make_room(self) -> None:
        def is_idle(session: object) -> bool:
            run = self._runs[session]() if session in self._runs else None
            return session is not None and (run is None or run.closed or run.completed)

        idle = sorted(filter(is_idle, self._containers), key=lambda key: self._containers[key].used)
        if not idle:
            message = f"All max_sessions={self.max_sessions} containers are in use. Raise that limit."
            raise LimitExceededError(message, "max_sessions")
        self._runs.pop(idle[0], None)
        _remove(self.engine, self._containers.pop(idle[0]).name)

    def _start(self) -> _Container:
        lifetime = self.session_seconds + self.timeout
        container = _Container(f"stretto-{os.urandom(8).hex()}", monotonic() + lifetime)
        command = [self.engine, "run", "--detach", "--rm", "--pull=never", f"--name={container.name}"]
        command += [*_ISOLATION.split(), f"--cpus={self.cpus:g}"]
        command += [f"--memory={self.memory_mb}m", f"--memory-swap={self.memory_mb}m"]
        command += [f"--env={name}={value}" for name, value in ENVIRONMENT.items()]
        # It ends by itself, so that a crash of this process leaves nothing behind for long.
        command += ["--entrypoint=python", self.image, "-c", f"import time; time.sleep({lifetime})"]
        try:
            subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ENGINE_SECONDS, check=True
            )
        except subprocess.SubprocessError as error:
            reason = (getattr(error, "stderr", None) or b"no answer").decode(errors="replace").strip()
            raise SandboxUnavailableError(
                f"Cannot start a container of {self.image}: {reason[-MAX_ERROR_CHARS:]}"
            ) from None
        return container

    def _end(self, session: object, name: str) -> None:
        with self._lock:
            if (container := self._containers.get(session)) and container.name == name:
                del self._containers[session]
                self._runs.pop(session, None)
        _remove(self.engine, name)

    async def aclose(self) -> None:
        self._runs.clear()
        await call_function(_remove_all, self.engine, self._containers)


def _remove(engine: str, *names: str) -> None:
    with suppress(subprocess.TimeoutExpired):
        command = [engine, "rm", "--force", *names]
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ENGINE_SECONDS)


def _remove_all(engine: str, containers: dict[object, _Container]) -> None:
    if names := [containers.popitem()[1].name for _ in range(len(containers))]:
        _remove(engine, *names)
