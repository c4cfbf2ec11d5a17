"""What every sandbox shares: the contract, the limits and the step."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Mapping
from dataclasses import asdict, dataclass, replace
from time import perf_counter
from typing import Any, Protocol, Self

from stretto_protocols import ConfigError, ToolError, step
from stretto_toolkit.host import submit
from stretto_toolkit.sandbox.source import as_function
from stretto_toolkit.tools import Approval, SchemaTool, object_schema, require_positive, text

MAX_ERROR_CHARS = 2_000


class SandboxUnavailableError(ConfigError):
    """The sandbox cannot start here. Nothing ran, and no weaker sandbox is tried."""

    code = "sandbox_unavailable"


@dataclass(frozen=True, slots=True)
class SandboxResult:
    """`output` is what the code returned, as JSON data. `error` says why there is no `success`."""

    success: bool
    output: Any = None
    error: str | None = None
    stdout: str = ""
    duration_ms: float = 0.0

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> SandboxResult:
        return cls(**data)


class SandboxProtocol(Protocol):
    def run(self, code: str, args: Mapping[str, Any] | None = None, /) -> Awaitable[SandboxResult]:
        """Run the body of a function that reads the dict `args`. Whatever the code does is a result."""


def failure(error: str, stdout: str = "") -> SandboxResult:
    return SandboxResult(False, None, error[:MAX_ERROR_CHARS], stdout)


class BaseSandbox:
    """Implement `_execute`. Inside a run each call is one step, so a resume does not run it again."""

    #: What a model needs to know to write code for it.
    environment = "Python"
    #: The packages beyond the standard library that code may import; `None` leaves that to the interpreter.
    packages: tuple[str, ...] | None = None
    #: Whether code can leave nothing behind, so that running it twice is harmless.
    is_pure = False

    def __init__(
        self,
        *,
        timeout: float = 5.0,
        memory_mb: int = 128,
        max_output_bytes: int = 1_000_000,
        max_code_chars: int = 100_000,
    ) -> None:
        require_positive(
            timeout=timeout,
            memory_mb=memory_mb,
            max_output_bytes=max_output_bytes,
            max_code_chars=max_code_chars,
        )
        self.timeout, self.memory_mb = timeout, memory_mb
        self.max_output_bytes, self.max_code_chars = int(max_output_bytes), max_code_chars

    async def run(self, code: str, args: Mapping[str, Any] | None = None) -> SandboxResult:
        if not isinstance(code, str) or not isinstance(args, Mapping | None):
            raise TypeError("run() takes the code as text, and its args as a mapping.")
        try:
            encoded = json.dumps(dict(args or {}), allow_nan=False)
        except (TypeError, ValueError) as error:
            raise TypeError(f"A sandbox's args must be JSON data: {error}") from None
        return await step("sandbox", self._run, code, encoded, returns=SandboxResult)

    async def _run(self, code: str, args: str) -> SandboxResult:
        if len(code) > self.max_code_chars:
            return failure(f"The code is longer than max_code_chars={self.max_code_chars}.")
        try:
            source = as_function(code, self.packages)
        except ValueError as error:
            return failure(str(error))
        began = perf_counter()
        result = await self._execute(source, args)
        return replace(result, duration_ms=(perf_counter() - began) * 1000)

    async def _execute(self, source: str, args: str) -> SandboxResult:
        """Run `source`, which defines `main(args)`, on `args` as JSON text."""
        raise NotImplementedError

    def _too_slow(self, stdout: str) -> SandboxResult:
        return failure(f"The code ran longer than timeout={self.timeout:g} s.", stdout)

    def _too_large(self, stdout: str) -> SandboxResult:
        return failure(f"The code needed more than memory_mb={self.memory_mb}.", stdout)

    def _too_loud(self, stdout: str) -> SandboxResult:
        return failure(f"The code's output is over max_output_bytes={self.max_output_bytes}.", stdout)

    def _returned(self, encoded: str, stdout: str) -> SandboxResult:
        if len(encoded.encode(errors="replace")) > self.max_output_bytes:
            return self._too_loud(stdout)
        try:
            output = json.loads(encoded)
            json.dumps(output, allow_nan=False, ensure_ascii=False).encode()  # as a journal must store it
        except (ValueError, RecursionError) as error:
            return failure(f"The result is not valid JSON data: {error}", stdout)
        return SandboxResult(True, output, None, stdout)

    def as_tool(self, name: str = "run_python", *, approval: Approval = False) -> SchemaTool:
        """A tool through which an agent runs code."""

        async def run_python(arguments: dict[str, Any]) -> dict[str, Any]:
            result = await self.run(arguments["code"])
            printed = {"stdout": result.stdout} if result.stdout else {}
            if not result.success:
                tail = f"\nIts last output:\n{result.stdout[-MAX_ERROR_CHARS:]}" if printed else ""
                raise ToolError(f"{result.error}{tail}")
            return {"output": result.output, **printed}

        description = (
            f"Run code and get what it returns and prints. Variables do not last. {self.environment}"
        )
        schema = object_schema(code=text("The body of a function. Return JSON data."))
        return SchemaTool(name, description, schema, run_python, idempotent=self.is_pure, approval=approval)

    def get_all_tools(self) -> list[SchemaTool]:
        return [self.as_tool()]

    async def aclose(self) -> None:
        """Release what it keeps between calls. It can be used again afterwards."""

    def close(self) -> None:
        """`aclose`, for code that is not async."""
        submit(self.aclose()).result()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()


def require_opt_in(sandbox: BaseSandbox, unsafe: bool) -> None:
    if unsafe is not True:
        raise ConfigError(
            f"{type(sandbox).__name__} does not isolate: code can read your files and use the network. "
            "Use Sandbox() or BubblewrapSandbox(), or pass unsafe=True for code that you trust."
        )
