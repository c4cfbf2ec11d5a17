"""Memories in SQLite, searched through an index in RAM. The connection's lock guards that index too."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from time import sleep
from typing import TYPE_CHECKING

from stretto_context.errors import StorageError
from stretto_context.memory.database import (
    FORMAT,
    GROUPS,
    IS_LATEST,
    Hits,
    Memories,
    Settings,
    best_hits,
    one_entry,
    read_entry,
    size_of,
    statements,
)
from stretto_context.memory.entries import MemoryEntry, MemoryFilter
from stretto_protocols import Query, Tables, open_database

if TYPE_CHECKING:
    from stretto_context.search.index import Floats, SearchIndex

# How many entries are indexed before other calls get a turn.
_PART = 250
_TABLES = Tables(
    "memory",
    FORMAT,
    (
        *statements("vector BLOB"),
        "CREATE TRIGGER added AFTER INSERT ON entries BEGIN "
        "INSERT INTO sizes VALUES (new.user, 1) ON CONFLICT (user) DO UPDATE SET size = size + 1; END",
        "CREATE TRIGGER removed AFTER DELETE ON entries BEGIN "
        "UPDATE sizes SET size = size - 1 WHERE user = old.user; "
        "DELETE FROM sizes WHERE user = old.user AND size = 0; END",
    ),
    "context",
    StorageError,
    pragmas=("synchronous = FULL", "secure_delete = ON", "foreign_keys = ON"),
)


@dataclass(slots=True, eq=False)
class _Loaded:
    """One user's entries in a search index, by `seq`."""

    index: SearchIndex
    last_seq: int
    unembedded: dict[int, None]
    is_spoilt: bool = False


class SqliteMemories(Memories):
    def __init__(self, path: str | os.PathLike[str], settings: Settings) -> None:
        super().__init__(open_database(path, _TABLES), settings)
        #: The most recently searched come last.
        self._loaded: dict[str, _Loaded] = {}
        #: The indexes that lost an entry in the current transaction.
        self._shrunk: set[_Loaded] = set()

    @contextmanager
    def _writing(self, *users: str) -> Iterator[Query]:
        shrunk: set[_Loaded] = set()
        try:
            with self.db.transaction() as query:
                self._shrunk = shrunk
                yield query
        except BaseException:
            for loaded in shrunk:  # they lack what the rollback brought back
                loaded.is_spoilt = True
            raise

    def close(self) -> None:
        self.db.close()
        self._loaded = {}

    def _insert(
        self, query: Query, row: tuple[object, ...], entry: MemoryEntry, vector: Floats | None
    ) -> int:
        insert = "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING seq"
        return int(query(insert, *row, None if vector is None else _pack(vector))[0][0])

    def _removed(self, query: Query, user: str, seqs: list[int]) -> None:
        if not size_of(query, user):
            self._loaded.pop(user, None)
        elif loaded := self._loaded.get(user):
            self._shrunk.add(loaded)
            for seq in seqs:
                loaded.index.remove(seq)

    def delete_user(self, user: str) -> int:
        count = super().delete_user(user)
        self.db.query("PRAGMA wal_checkpoint(TRUNCATE)")  # or the text would live on in the log
        return count

    def search(
        self, user: str, filters: MemoryFilter, vector: Floats | None, count: int
    ) -> tuple[Hits, float]:
        self._warm(user)
        with self.db.reading() as query:
            index = self._catch_up(query, user).index
            ranked = index.search(filters.query, vector, GROUPS.get(filters.memory_type or ""))
            row = f"SELECT data, {IS_LATEST} FROM entries e WHERE seq = ?"
            return best_hits(ranked, lambda seq: query(row, seq)[0], filters, count), index.neighbours

    def backlog(self, user: str) -> tuple[int, list[tuple[int, str]]]:
        waiting = []
        self._warm(user)
        with self.db.reading() as query:
            loaded = self._catch_up(query, user)
            for seq in list(loaded.unembedded):
                _, entry = one_entry(query, "seq = ?", seq)
                if entry and entry.may_reach_model:
                    waiting.append((seq, entry.text))
                else:
                    del loaded.unembedded[seq]
            return len(loaded.index), waiting

    def keep_vectors(self, user: str, seqs: Sequence[int], vectors: Floats) -> None:
        with self._writing(user) as query:
            loaded = self._catch_up(query, user)
            for seq, vector in zip(seqs, vectors, strict=True):
                loaded.index.set_vector(seq, vector)
                loaded.unembedded.pop(seq, None)
                update = "UPDATE entries SET embedder = ?, vector = ? WHERE seq = ?"
                query(update, self._settings.embedder, _pack(vector), seq)

    def _warm(self, user: str) -> None:
        """Build most of a large index in parts, so that other calls do not wait for all of it."""
        with self.db.reading() as query:
            loaded = self._loaded.get(user)
            missing = size_of(query, user) - (
                len(loaded.index) if loaded and not loaded.index.is_wasteful else 0
            )
        for _ in range(missing // _PART):
            with self.db.reading() as query:
                self._catch_up(query, user, _PART)
            sleep(0.001)  # a lock is not fair: without a pause this thread would take it again

    def _catch_up(self, query: Query, user: str, limit: int = -1) -> _Loaded:
        import numpy as np

        loaded = self._loaded.pop(user, None)
        if loaded is None or loaded.is_spoilt or loaded.index.is_wasteful:
            loaded = _Loaded(self._settings.new_index(), 0, {})
        before = len(loaded.index) if loaded.last_seq else -1
        rows = query(
            "SELECT seq, data, iif(embedder = ?, vector, NULL) FROM entries "
            "WHERE user = ? AND seq > ? ORDER BY seq LIMIT ?",
            *(self._settings.embedder, user, loaded.last_seq, limit),
        )
        for loaded.last_seq, data, vector in rows:
            entry = read_entry(data)
            loaded.index.add(loaded.last_seq, entry.text, entry.source_agent, GROUPS[entry.memory_type])
            if vector:
                loaded.index.set_vector(loaded.last_seq, np.frombuffer(vector, "<f4"))
            elif self._settings.embedder:
                loaded.unembedded[loaded.last_seq] = None
        if len(loaded.index) > size_of(query, user):  # another process deleted some
            present = {seq for (seq,) in query("SELECT seq FROM entries WHERE user = ?", user)}
            for seq in set(loaded.index) - present:
                loaded.index.remove(seq)
        if len(loaded.index) != before:
            self._make_room(len(loaded.index))
        self._loaded[user] = loaded
        return loaded

    def _make_room(self, wanted: int) -> None:
        # Even an empty index takes room, or many users with nothing stored would fill the RAM.
        sizes = {user: len(loaded.index) + 100 for user, loaded in self._loaded.items()}
        excess = sum(sizes.values()) + wanted - self._settings.max_indexed
        for user, size in sizes.items():
            if excess <= 0:
                return
            del self._loaded[user]
            excess -= size


def _pack(vector: Floats) -> bytes:
    return vector.astype("<f4").tobytes()
