"""Trusted code in this very process."""

from __future__ import annotations

import io
from typing import Any

from stretto_protocols import call_function
from stretto_toolkit.sandbox.base import BaseSandbox, SandboxResult, failure, require_opt_in
from stretto_toolkit.sandbox.runner import call


class InProcessSandbox(BaseSandbox):
    """No isolation, and no limit on time or memory, since a thread can be held to neither."""

    environment = "It is Python 3."

    def __init__(self, *, unsafe: bool = False, max_output_bytes: int = 1_000_000) -> None:
        require_opt_in(self, unsafe)
        super().__init__(max_output_bytes=max_output_bytes)

    async def _execute(self, source: str, args: str) -> SandboxResult:
        printed = io.StringIO()

        def capture(*values: Any, **options: Any) -> None:
            print(*values, **{"file": printed, **options})
            if printed.tell() > self.max_output_bytes:
                raise SystemExit

        said = await call_function(call, source, args, {"__name__": "code", "print": capture})
        stdout = printed.getvalue()
        if len(stdout) > self.max_output_bytes:
            return self._too_loud(stdout[: self.max_output_bytes])
        if said.startswith("="):
            return self._returned(said[1:], stdout)
        return failure(said[1:] or "MemoryError", stdout)
