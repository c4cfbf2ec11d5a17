"""What agents know: a ledger of context, and long-term memory."""

from typing import TYPE_CHECKING

from stretto_context.compression import CompressionPolicy, ContextCompressor
from stretto_context.errors import StorageError
from stretto_context.item import ContextItem, ScoredItem, SearchResult, Sensitivity, TrustLevel
from stretto_context.ledger import ContextLedger
from stretto_context.lifecycle import ContextLifecycle
from stretto_context.memory.conformance import MemoryStoreSuite
from stretto_context.memory.context import MemoryContext
from stretto_context.memory.entries import (
    SHARED,
    MemoryEntry,
    MemoryFilter,
    MemoryPolicy,
    MemoryType,
    Skill,
    resolve_user,
)
from stretto_context.memory.local import LocalMemoryStore
from stretto_context.memory.store import MemoryStore
from stretto_context.memory.tools import memory_tools
from stretto_context.redaction import ContextRedactor
from stretto_context.rendering import render_memories
from stretto_context.retrieval import TrustAwareRetriever
from stretto_context.search.models import Embedder, Reranker
from stretto_context.search.onnx import OnnxEmbedder, OnnxReranker
from stretto_context.semantic import InMemorySemanticStore, SemanticMemoryProtocol
from stretto_context.session import SessionMemory
from stretto_context.settings import ledger_from_settings
from stretto_context.working import WorkingMemory
from stretto_protocols.lazy import lazy_names

if TYPE_CHECKING:
    from stretto_context.search.index import SearchIndex

__all__ = [
    "SHARED",
    "CompressionPolicy",
    "ContextCompressor",
    "ContextItem",
    "ContextLedger",
    "ContextLifecycle",
    "ContextRedactor",
    "Embedder",
    "InMemorySemanticStore",
    "LocalMemoryStore",
    "MemoryContext",
    "MemoryEntry",
    "MemoryFilter",
    "MemoryPolicy",
    "MemoryStore",
    "MemoryStoreSuite",
    "MemoryType",
    "OnnxEmbedder",
    "OnnxReranker",
    "Reranker",
    "ScoredItem",
    "SearchIndex",
    "SearchResult",
    "SemanticMemoryProtocol",
    "Sensitivity",
    "SessionMemory",
    "Skill",
    "StorageError",
    "TrustAwareRetriever",
    "TrustLevel",
    "WorkingMemory",
    "ledger_from_settings",
    "memory_tools",
    "render_memories",
    "resolve_user",
]

# It imports numpy, which a ledger alone does not need.
__getattr__, __dir__ = lazy_names(__name__, {"search.index": "SearchIndex"})
