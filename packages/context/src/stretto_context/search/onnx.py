"""Embedding and reranking on this machine, with a model from Hugging Face or from a folder."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

from stretto_context.checks import require_positive
from stretto_protocols import ConfigError, install_hint

# No token is this long, so a huge text can be cut before it is tokenised.
_CHARS_PER_TOKEN = 20
_BATCH = 8


class _OnnxModel:
    """Loaded, and downloaded if need be, at its first use. It runs no code from the model's repository."""

    def __init__(
        self, model: str | os.PathLike[str], file: str, revision: str | None, max_tokens: int
    ) -> None:
        require_positive(max_tokens=max_tokens)
        self.model, self.file, self.revision, self.max_tokens = os.fspath(model), file, revision, max_tokens
        self._lock = threading.Lock()
        self._loaded: tuple[Any, Any] | None = None

    def load(self) -> None:
        """Do now what the first use would."""
        self._parts()

    def _parts(self) -> tuple[Any, Any]:
        with self._lock:
            self._loaded = self._loaded or self._open()
            return self._loaded

    def _open(self) -> tuple[Any, Any]:
        try:
            import onnxruntime  # type: ignore[import-untyped]
            from tokenizers import Tokenizer
        except ImportError as error:
            raise ConfigError(
                f"A local model needs {error.name}. {install_hint('context', 'onnx')}"
            ) from None
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # a server has other work
        try:
            tokenizer = Tokenizer.from_file(self._find("tokenizer.json"))
            session = onnxruntime.InferenceSession(self._find(self.file), options, ["CPUExecutionProvider"])
        except Exception as error:
            raise ConfigError(
                f"Cannot load '{self.model}': {str(error)[:300]} Name a Hugging Face model, or a folder, "
                f"that has tokenizer.json and {self.file}; file= names another ONNX file."
            ) from error
        padding = tokenizer.padding or {}
        tokenizer.enable_padding(pad_id=padding.get("pad_id", 0))
        tokenizer.enable_truncation(self.max_tokens)
        return session, tokenizer

    def _find(self, name: str) -> str:
        folder = Path(self.model).expanduser()
        if folder.is_dir():
            return str(folder / name if (folder / name).exists() else folder / Path(name).name)
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached = try_to_load_from_cache(self.model, name, revision=self.revision)
        return (
            cached if isinstance(cached, str) else hf_hub_download(self.model, name, revision=self.revision)
        )

    def _run(self, texts: Sequence[str], query: str | None, read: Callable[[Any, Any], Any]) -> Any:
        """`read(output, mask)` for each text. Texts of like length go together, which saves padding."""
        import numpy as np

        session, tokenizer = self._parts()
        wanted = [each.name for each in session.get_inputs()]
        order = sorted(range(len(texts)), key=lambda at: len(texts[at]))
        results: list[Any] = [None] * len(texts)
        for start in range(0, len(order), _BATCH):
            batch = order[start : start + _BATCH]
            cut = [self._cut(texts[at]) for at in batch]
            encoded = tokenizer.encode_batch(cut if query is None else [(self._cut(query), t) for t in cut])
            inputs = {
                "input_ids": np.array([each.ids for each in encoded], np.int64),
                "attention_mask": np.array([each.attention_mask for each in encoded], np.int64),
                "token_type_ids": np.array([each.type_ids for each in encoded], np.int64),
            }
            output = session.run(None, {name: inputs[name] for name in wanted})[0]
            for at, value in zip(batch, read(output, inputs["attention_mask"]), strict=True):
                results[at] = value
        return np.array(results, np.float32)

    def _cut(self, text: str) -> str:
        return text[: self.max_tokens * _CHARS_PER_TOKEN].encode("utf-8", "replace").decode()


class OnnxEmbedder(_OnnxModel):
    """A sentence embedding model. Some are trained with `cls` pooling or with prefixes; see their cards."""

    def __init__(
        self,
        model: str | os.PathLike[str] = "Xenova/all-MiniLM-L6-v2",
        *,
        file: str = "onnx/model.onnx",
        revision: str | None = None,
        max_tokens: int = 256,
        pooling: Literal["mean", "cls"] = "mean",
        query_prefix: str = "",
        text_prefix: str = "",
    ) -> None:
        if pooling not in ("mean", "cls"):
            raise ConfigError(f"pooling is 'mean' or 'cls', not {pooling!r}.")
        super().__init__(model, file, revision, max_tokens)
        self.pooling, self.query_prefix, self.text_prefix = pooling, query_prefix, text_prefix
        self.model_id = f"onnx:{self.model}@{revision or 'main'}:{file}:{pooling}:{text_prefix}"

    def embed(self, texts: Sequence[str]) -> Any:
        return self._run([self.text_prefix + text for text in texts], None, self._pool)

    def embed_query(self, text: str) -> Any:
        return self._run([self.query_prefix + text], None, self._pool)[0]

    def _pool(self, output: Any, mask: Any) -> Any:
        if output.ndim == 2:  # the model pools by itself
            return output
        if self.pooling == "cls":
            return output[:, 0]
        return (output * mask[..., None]).sum(1) / mask.sum(1, keepdims=True).clip(1)


class OnnxReranker(_OnnxModel):
    """A cross-encoder with one output, such as `cross-encoder/ms-marco-MiniLM-L6-v2`."""

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        file: str = "onnx/model.onnx",
        revision: str | None = None,
        max_tokens: int = 384,
    ) -> None:
        super().__init__(model, file, revision, max_tokens)

    def rerank(self, query: str, texts: Sequence[str]) -> Any:
        import numpy as np

        logits = self._run(texts, query, self._logits)
        # A gentle curve: logits span about -11 to 11, and the plain one would flatten most of them to 0.
        return 0.5 + 0.5 * np.tanh(logits / 8)

    def _logits(self, output: Any, _mask: Any) -> Any:
        if output.size != len(output):
            raise ConfigError(
                f"'{self.model}' gives several numbers for a text. Use a cross-encoder that gives one."
            )
        return output.reshape(-1)
