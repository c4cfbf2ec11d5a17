"""Memories in PostgreSQL: a full-text index of their terms, and pgvector for their embeddings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from stretto_context.errors import StorageError
from stretto_context.memory.database import FORMAT, Hits, Memories, Settings, read_entry, size_of, statements
from stretto_context.memory.entries import MemoryEntry, MemoryFilter
from stretto_context.search.words import shared_analyzer
from stretto_protocols import Query, Tables, digest, open_database

if TYPE_CHECKING:
    from stretto_context.search.index import Floats

#: The most that pgvector indexes. Longer vectors are all compared at each search.
MAX_INDEXED_DIMENSIONS = 4_000
# A tsvector holds a megabyte.
_MAX_TERMS = 50_000

_TABLES = Tables(
    "memory",
    FORMAT,
    (
        *statements("terms tsvector NOT NULL"),
        # Each search reads all that is pending.
        "CREATE INDEX by_term ON entries USING gin (terms) WITH (gin_pending_list_limit = 64)",
        "CREATE INDEX by_embedder ON entries (user, coalesce(embedder, ''))",
    ),
    "context",
    StorageError,
)
# Apart, so that a store without an embedder needs no extension.
_VECTORS = Tables(
    "embeddings",
    FORMAT,
    (
        "CREATE EXTENSION IF NOT EXISTS vector",
        "CREATE TABLE stretto_memory_vectors (seq INT PRIMARY KEY REFERENCES stretto_memory_entries "
        "ON DELETE CASCADE, user TEXT NOT NULL, kind TEXT NOT NULL, embedder TEXT NOT NULL, "
        "dimensions INT NOT NULL, embedding vector NOT NULL)",
        "CREATE INDEX stretto_memory_vectors_by_user ON stretto_memory_vectors (user, seq)",
    ),
    "context",
    StorageError,
)


class PostgresMemories(Memories):
    def __init__(self, url: str, settings: Settings) -> None:
        super().__init__(open_database(url, _TABLES), settings)
        self._vectors = open_database(url, _VECTORS)
        self._prepared: set[int] = set()

    def store(
        self, entries: Sequence[MemoryEntry], vectors: Sequence[Floats | None], step: str | None
    ) -> list[MemoryEntry]:
        for vector in vectors:
            self._prepare_for(vector)
        return super().store(entries, vectors, step)

    def search(
        self, user: str, filters: MemoryFilter, vector: Floats | None, count: int
    ) -> tuple[Hits, float]:
        from stretto_context.memory.candidates import Search

        self._prepare_for(vector)
        with self.db.reading() as query:
            return Search(query, self._settings, user, filters, vector).best(count)

    def backlog(self, user: str) -> tuple[int, list[tuple[int, str]]]:
        embedder = self._settings.embedder
        # Two ranges, since an index cannot find what is unequal.
        others = "coalesce(embedder, '') < ? OR coalesce(embedder, '') > ?"
        with self.db.reading() as query:
            size = size_of(query, user)
            rows = query(
                f"SELECT seq, data FROM entries WHERE user = ? AND ({others})", user, embedder, embedder
            )
        entries = [(seq, data, read_entry(data)) for seq, data in sorted(rows)]
        if withheld := [(seq, data) for seq, data, entry in entries if not entry.may_reach_model]:
            with self._writing(user) as query:  # or every search would read them again
                for seq, data in withheld:
                    query("UPDATE entries SET embedder = ? WHERE seq = ? AND data = ?", embedder, seq, data)
        return size, [(seq, entry.text) for seq, _, entry in entries if entry.may_reach_model]

    def keep_vectors(self, user: str, seqs: Sequence[int], vectors: Floats) -> None:
        self._prepare_for(vectors[0])
        with self._writing(user) as query:
            for seq, vector in zip(seqs, vectors, strict=True):
                query("UPDATE entries SET embedder = ? WHERE seq = ?", self._settings.embedder, seq)
                query("DELETE FROM stretto_memory_vectors WHERE seq = ?", seq)
                _add_vector(query, seq, vector)

    def _insert(
        self, query: Query, row: tuple[object, ...], entry: MemoryEntry, vector: Floats | None
    ) -> int:
        user = str(entry.user)
        terms = list(dict.fromkeys(shared_analyzer(self._settings.language).terms(entry.text)))[:_MAX_TERMS]
        ((seq,),) = query(
            "WITH counted AS (INSERT INTO sizes VALUES (?, 1) "
            "ON CONFLICT (user) DO UPDATE SET size = sizes.size + 1) "
            "INSERT INTO entries VALUES (DEFAULT, ?, ?, ?, ?, ?, ?, ?, ?::tsvector) RETURNING seq",
            *(user, *row, " ".join([lexeme(user, term) for term in terms])),
        )
        if vector is not None:
            _add_vector(query, seq, vector)
        return int(seq)

    def _removed(self, query: Query, user: str, seqs: list[int]) -> None:
        query("UPDATE sizes SET size = size - ? WHERE user = ?", len(seqs), user)
        query("DELETE FROM sizes WHERE user = ? AND size = 0", user)

    def _prepare_for(self, vector: Floats | None) -> None:
        """Vectors of each length have an index, which is made before the first of them is stored."""
        if vector is None or (size := len(vector)) in self._prepared:
            return
        self.db.connect()
        name = f"stretto_memory_vectors_of_{size}"
        with self._vectors.transaction(name) as query:
            if size <= MAX_INDEXED_DIMENSIONS and query("SELECT to_regclass(?) IS NULL", name)[0][0]:
                query(
                    f"CREATE INDEX IF NOT EXISTS {name} ON stretto_memory_vectors "
                    f"USING hnsw ((embedding::halfvec({size})) halfvec_ip_ops) WHERE dimensions = {size}"
                )
        self._prepared.add(size)


def lexeme(user: str, term: str) -> str:
    """A term as it is indexed. It is one user's, so that a search never passes over other users' entries."""
    return digest(f"{user}\0{term}", 6)


def as_text(vector: Floats) -> str:
    return f"[{','.join([f'{number:.7g}' for number in vector.tolist()])}]"


def _add_vector(query: Query, seq: int, vector: Floats) -> None:
    query(
        "INSERT INTO stretto_memory_vectors SELECT seq, user, kind, embedder, ?, ?::vector "
        "FROM entries WHERE seq = ?",
        *(len(vector), as_text(vector), seq),
    )
