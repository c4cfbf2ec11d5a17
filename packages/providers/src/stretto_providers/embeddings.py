"""Embeddings from OpenAI, Gemini, Ollama, or any server with OpenAI's `/embeddings`."""

from __future__ import annotations

import base64
import json
import struct
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, Unpack

from stretto_protocols import ConfigError, Message, ModelReply, ModelRequest, ModelSettings, Price, Usage
from stretto_providers.endpoints import GEMINI, OLLAMA, OPENAI
from stretto_providers.limits import require_positive
from stretto_providers.options import ModelOptions
from stretto_providers.prices import Listing
from stretto_providers.remote import _Attempt
from stretto_providers.sdk_providers import OpenAIProvider, _object
from stretto_providers.wire.common import Emit, Json

_VENDORS = {"openai": OPENAI, "gemini": GEMINI, "ollama": OLLAMA}


class EmbeddingModel:
    """An embedder for a name such as `openai:text-embedding-3-small`, with the options of `model()`.

    Each request is a model step: reserved, priced, retried and journaled. It has at most `batch_size`
    texts, each cut to `max_bytes`; the default is within 8,192 tokens in any language.
    """

    def __init__(
        self,
        name: str,
        *,
        dimensions: int | None = None,
        batch_size: int = 32,
        max_bytes: int = 8_000,
        **options: Unpack[ModelOptions],
    ) -> None:
        prefix, _, model = name.partition(":")
        if prefix not in _VENDORS:
            raise ConfigError(
                f"An embedding model's name starts with openai:, gemini: or ollama:, unlike '{name}'. "
                "For another server with OpenAI's API, use openai: and base_url=."
            )
        require_positive(dimensions=dimensions, batch_size=batch_size, max_bytes=max_bytes)
        self._endpoint = _Endpoint(model, vendor=_VENDORS[prefix], **options)
        self.batch_size, self.max_bytes = batch_size, max_bytes
        self.model_id = f"{name}/{dimensions}" if dimensions else name
        # A budget wants an output limit, and one token is the least that it can hold.
        self._settings = ModelSettings(max_tokens=1, extra={"dimensions": dimensions} if dimensions else {})

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        if isinstance(texts, str):
            raise ConfigError("embed() takes a list of texts.")
        cut = [text.encode("utf-8", "replace")[: self.max_bytes].decode("utf-8", "ignore") for text in texts]
        vectors = []
        for start in range(0, len(cut), self.batch_size):
            messages = [Message.user(text or " ") for text in cut[start : start + self.batch_size]]
            reply = await self._endpoint.generate(ModelRequest(messages, settings=self._settings))
            for packed in map(base64.b64decode, reply.message.metadata["embeddings"]):
                vectors.append(list(struct.unpack(f"<{len(packed) // 4}f", packed)))
        return vectors


class _EmbeddingStep(_Attempt):
    def closing(self, value: ModelReply) -> dict[str, Any]:
        return {**super().closing(value), "message": Message.assistant("")}  # vectors would swamp a trace


class _Endpoint(OpenAIProvider):
    """Takes each message as a text to embed, and answers with the vectors in its metadata."""

    step_type = _EmbeddingStep

    def _set_model(self, model: str, facts: ModelOptions) -> None:
        super()._set_model(model, facts)
        # The price list knows an embedding model only at its vendor's address.
        self._listing = Listing(model, self.endpoint.vendor.url)

    def price_for(self, input_tokens: int) -> Price | None:
        entry = None if self.price else self._listing.entry.get()
        rate: Any = entry and entry.get_prices(datetime.now(UTC)).input_mtok
        return self.price if rate is None else Price(float(getattr(rate, "base", rate)), 0)

    async def _exchange(self, request: ModelRequest, emit: Emit | None, alive: Callable[[], None]) -> Json:
        body = {"model": self.model, "input": [message.content for message in request.messages]}
        content = json.dumps({**body, **(request.settings.extra or {})}).encode()
        return _object((await self._post("/embeddings", content, False)).content)

    def _decode(self, body: Json, request: ModelRequest) -> ModelReply:
        rows = [row["embedding"] for row in sorted(body["data"], key=lambda row: row.get("index") or 0)]
        if len(rows) != len(request.messages):
            raise ValueError(f"{len(rows)} vectors for {len(request.messages)} texts")
        packed = [base64.b64encode(struct.pack(f"<{len(row)}f", *row)).decode() for row in rows]
        tokens = (body.get("usage") or {}).get("prompt_tokens")
        usage = Usage(tokens or 0, estimated=not tokens)
        return ModelReply(
            Message("assistant", "", None, {"embeddings": packed}), usage, "stop", self.model_id
        )
