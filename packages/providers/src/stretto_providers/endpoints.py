"""Where a vendor's API is, and which key goes there."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from stretto_protocols import ConfigError, register_secret, scrub


@dataclass(frozen=True)
class Vendor:
    name: str
    url: str
    url_variable: str
    key_variables: tuple[str, ...]
    needs_key: bool = True


OPENAI = Vendor("openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",))
ANTHROPIC = Vendor(
    "anthropic",
    "https://api.anthropic.com",
    "ANTHROPIC_BASE_URL",
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
)
GEMINI = Vendor(
    "gemini",
    "https://generativelanguage.googleapis.com/v1beta/openai",
    "GEMINI_BASE_URL",
    ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
)
OLLAMA = Vendor(
    "ollama", "http://127.0.0.1:11434/v1", "OLLAMA_BASE_URL", ("OLLAMA_API_KEY",), needs_key=False
)
#: LiteLLM finds addresses and keys by itself.
LITELLM = Vendor("litellm", "", "", (), needs_key=False)


def key_variable(vendor: Vendor) -> str | None:
    """The environment variable that holds this vendor's key, if any does."""
    return next((name for name in vendor.key_variables if os.environ.get(name, "").strip()), None)


@dataclass(frozen=True)
class Endpoint:
    vendor: Vendor
    url: str
    key: str | None = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    query: dict[str, str] = field(repr=False)

    @classmethod
    def resolve(
        cls, vendor: Vendor, base_url: str | None, api_key: str | None, headers: Mapping[str, str] | None
    ) -> Endpoint:
        """Arguments first, then the environment, then the vendor's own address."""
        if api_key is None and (variable := key_variable(vendor)):
            api_key = os.environ[variable]
        key = (api_key or "").strip() or None
        headers = dict(headers or {})
        if not all(value.isascii() and value.isprintable() for value in (key or "", *headers.values())):
            raise ConfigError(f"The {vendor.name} key or a header has a line break or a non-ASCII character.")
        address = base_url or os.environ.get(vendor.url_variable) or _ollama_host(vendor) or vendor.url
        url, query = _normalise(address, vendor) if address else ("", {})
        endpoint = cls(vendor, url, key, headers, query)
        for secret in endpoint._secrets:
            register_secret(secret)
        return endpoint

    @property
    def is_default(self) -> bool:
        return self.url == self.vendor.url

    @property
    def lacks_key(self) -> bool:
        """A private server may need no key; the vendor's own always does."""
        return self.vendor.needs_key and self.is_default and not self._secrets

    @property
    def _secrets(self) -> list[str]:
        credentials = [
            value.rpartition(" ")[2]
            for name, value in (*self.headers.items(), *self.query.items())
            if any(word in name.lower() for word in ("auth", "key", "token", "secret", "cookie"))
        ]
        return [self.key, *credentials] if self.key else credentials

    def scrub(self, text: str) -> str:
        """Remove every known key, and this server's own even if it is too plain to remove everywhere."""
        text = scrub(text)
        for secret in self._secrets:
            if len(secret) >= 5 and secret != self.vendor.name:
                text = text.replace(secret, "[secret]")
        return text


def _ollama_host(vendor: Vendor) -> str | None:
    host = os.environ.get("OLLAMA_HOST") if vendor is OLLAMA else None
    if not host or "://" in host:
        return host
    return f"http://{host}" if host.rpartition(":")[2].isdigit() else f"http://{host}:11434"


def _normalise(address: str, vendor: Vendor) -> tuple[str, dict[str, str]]:
    try:
        parts = urlsplit(address.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    # The address is not quoted: a mistaken one may hold a password, or be the key itself.
    if not valid:
        raise ConfigError("base_url must be an http or https address, such as http://127.0.0.1:8080.")
    if "@" in parts.netloc:
        raise ConfigError("base_url must not hold a password; pass api_key= or headers= instead.")
    path = parts.path.rstrip("/")
    if vendor is ANTHROPIC:
        path = path.removesuffix("/v1")
    elif not path and vendor is not LITELLM:
        path = urlsplit(vendor.url).path if parts.hostname == urlsplit(vendor.url).hostname else "/v1"
    return f"{parts.scheme}://{parts.netloc}{path}", dict(parse_qsl(parts.query))
