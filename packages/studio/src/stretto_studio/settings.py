"""The settings of a server or a worker. Each is the variable `STRETTO_` and its name in capitals."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    FilePath,
    ValidationError,
    model_validator,
)

from stretto_protocols import ConfigError, register_secret

_THIS_MACHINE = ("127.0.0.1", "localhost", "::1")


def _host_of(url: str, schemes: tuple[str, ...]) -> str | None:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:  # its message may quote a password
        raise ValueError("It is not a URL") from None
    if parts.scheme not in schemes:
        raise ValueError(f"It must start with {schemes[0]}://")
    register_secret(parts.password)
    return parts.hostname


def _database_url(url: str) -> str:
    _host_of(url, ("postgresql", "postgres"))
    return url


def _address(address: str) -> str:
    if not re.fullmatch(r"[^\s/@]+:\d{1,5}", address):
        raise ValueError("It must be HOST:PORT")
    return address


def _public_url(url: str) -> str:
    if not _host_of(url, ("https", "http")) or urlsplit(url).path.strip("/"):
        raise ValueError("It must be a scheme, a host and perhaps a port, with no path")
    return url.rstrip("/")


def _issuer(url: str) -> str:
    if _host_of(url, ("https", "http")) not in _THIS_MACHINE and not url.startswith("https:"):
        raise ValueError("It must start with https://")
    return url


def _words(value: Any) -> Any:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


Words = Annotated[tuple[str, ...], BeforeValidator(_words)]
AnyCase = BeforeValidator(lambda value: str(value).lower())


class Settings(BaseModel, frozen=True, extra="forbid"):
    #: Where everything is stored. Without it, in SQLite files in `STRETTO_HOME`.
    database_url: Annotated[str, AfterValidator(_database_url)] | None = Field(default=None, repr=False)
    #: With it, workers execute the jobs. Without it, the server does.
    temporal_address: Annotated[str, AfterValidator(_address)] | None = None
    temporal_namespace: str = "default"
    #: Each database needs one of its own.
    temporal_task_queue: str = "stretto"
    temporal_api_key: str | None = Field(default=None, repr=False)
    #: Left out, it is on if there is an API key or a certificate.
    temporal_tls: bool | None = None
    temporal_tls_ca: FilePath | None = None
    temporal_tls_cert: FilePath | None = None
    temporal_tls_key: FilePath | None = None
    #: How long a silent process keeps its runs and jobs.
    takeover_seconds: float = Field(default=15, ge=2, le=3_600)

    #: The address that people open, if it is not this machine's.
    public_base_url: Annotated[str, AfterValidator(_public_url)] | None = None
    #: Other names that the server answers to.
    allowed_hosts: Words = ()

    oidc_issuer: Annotated[str, AfterValidator(_issuer)] | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = Field(default=None, repr=False)
    #: People with a verified address at these domains get an account when they first sign in.
    oidc_domains: Words = ()
    session_days: float = Field(default=14, gt=0, le=365)

    #: Jobs that one process executes at a time.
    max_jobs: int = Field(default=2_000, ge=1)
    #: How long a shutdown waits for a tool, whose outcome a person would otherwise have to find out.
    tool_grace_seconds: float = Field(default=5, ge=0, le=86_400)
    #: The most that one run may do. The seconds are those of one execution, and the budget is in dollars.
    run_max_seconds: float = Field(default=6 * 3_600, gt=0, le=1e9)
    run_max_steps: int = Field(default=100_000, ge=1, le=1_000_000)
    run_max_model_calls: int = Field(default=20_000, ge=1)
    run_max_tool_calls: int = Field(default=20_000, ge=1)
    run_budget: float | None = Field(default=None, gt=0, le=1e9)

    #: The most cases in one dataset.
    max_dataset_cases: int = Field(default=100_000, ge=1)
    #: The most that one evaluation, experiment or optimization may ask for.
    max_case_runs: int = Field(default=1_000_000, ge=1)
    max_case_repeats: int = Field(default=100, ge=1)
    max_case_concurrency: int = Field(default=64, ge=1)
    max_candidates: int = Field(default=64, ge=1)

    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
    #: `auto` is text at a terminal, and JSON elsewhere.
    log_format: Annotated[Literal["auto", "json", "text"], AnyCase] = "auto"
    #: Serve the web UI from this folder, in place of the one that is installed.
    ui_dir: Path | None = None

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        register_secret(self.oidc_client_secret)
        if self.temporal_address and not self.database_url:
            raise ValueError("STRETTO_TEMPORAL_ADDRESS needs STRETTO_DATABASE_URL, which the workers share")
        register_secret(self.temporal_api_key)
        if bool(self.temporal_tls_cert) != bool(self.temporal_tls_key):
            raise ValueError("STRETTO_TEMPORAL_TLS_CERT and STRETTO_TEMPORAL_TLS_KEY need each other")
        if bool(self.oidc_issuer) != bool(self.oidc_client_id):
            raise ValueError("STRETTO_OIDC_ISSUER and STRETTO_OIDC_CLIENT_ID need each other")
        return self

    @property
    def logs_json(self) -> bool:
        return self.log_format == "json" or (self.log_format == "auto" and not sys.stderr.isatty())

    @classmethod
    def from_environment(cls, variables: Mapping[str, str] = os.environ) -> Self:
        """Raises a `ConfigError` that names every wrong variable, and none of their values."""
        given = {name: variables.get(f"STRETTO_{name.upper()}", "").strip() for name in cls.model_fields}
        try:
            return cls.model_validate({name: value for name, value in given.items() if value})
        except ValidationError as error:
            problems = [
                "".join(f"STRETTO_{str(name).upper()}: " for name in problem["loc"][:1])
                + f"{problem['msg'].removeprefix('Value error, ')}."
                for problem in error.errors()
            ]
            raise ConfigError("\n".join(problems)) from None
