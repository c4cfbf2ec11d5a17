"""The kinds of entry under `tools:` that stretto-toolkit and stretto-context provide."""

from __future__ import annotations

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

KINDS = ("mcp", "discovery", "sandbox", "writer", "ui", "memory")


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"This is no valid regular expression: {error}") from None
    return pattern


Patterns = list[Annotated[str, AfterValidator(_compiles)]]


class _Options(BaseModel):
    """What is left out takes the default of the class that it configures."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


class MCPServerSpec(_Options):
    type: Literal["stdio", "http", "sse"] | None = None
    command: str | None = None
    args: list[str] | None = None
    env: dict[str, str] | None = None
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] | None = None
    timeout_seconds: float | None = Field(None, gt=0)
    allow: Patterns | None = None
    approval: Patterns | Literal["writes"] | bool | None = None
    idempotent: Patterns | None = None
    read_only: Patterns | None = None

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("Give either 'command' or 'url'")
        if self.type and (self.type == "stdio") != bool(self.command):
            raise ValueError("'command' goes with the type stdio, and 'url' with http or sse")
        return self


class DiscoverySpec(_Options):
    registries: list[str] | None = None
    hosts: list[str] | None = None
    allow: Patterns = Field(min_length=1)
    servers: Patterns | None = None

    @model_validator(mode="after")
    def _has_source(self) -> Self:
        if not self.registries and not self.hosts:
            raise ValueError("Give 'registries' or 'hosts'; there is no default")
        return self


class SandboxSpec(_Options):
    tier: Literal["monty", "bubblewrap", "container"] = "monty"
    packages: list[str] | None = None
    image: str | None = None
    engine: str | None = None
    timeout_seconds: float | None = Field(None, gt=0)
    memory_mb: int | None = Field(None, ge=1)
    max_output_bytes: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _fits_tier(self) -> Self:
        if self.packages is not None and self.tier == "monty":
            raise ValueError("'packages' needs the tier bubblewrap or container")
        if (self.image, self.engine) != (None, None) and self.tier != "container":
            raise ValueError("'image' and 'engine' need the tier container")
        return self


class WriterSpec(_Options):
    """Tools are written by the model of the agent that has this entry."""

    sandbox: SandboxSpec | None = None
    max_repairs: int | None = Field(None, ge=0)
    keep: bool = False
    promote_after: int | None = Field(None, ge=1)
    #: Whose tools they are, in a run that names no user.
    user: str | None = None


class UISpec(_Options):
    components: list[str] | None = None


class MemoryToolsSpec(_Options):
    """The tools `remember` and `recall`, on the long-term memory of the run's user."""

    #: One user for every run, in place of the run's own.
    user: str | None = Field(None, min_length=1)
    k: int | None = Field(None, ge=1)
    can_forget: bool | None = None
    #: An ONNX model's name or folder.
    embedder: str | None = None
