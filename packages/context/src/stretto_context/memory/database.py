"""What `LocalMemoryStore` does in either database. Its methods block."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from time import time
from typing import TYPE_CHECKING

from stretto_context.errors import StorageError
from stretto_context.memory.entries import MemoryEntry, MemoryFilter, MemoryPolicy, MemoryType
from stretto_protocols import Database, Query, canonical, digest

if TYPE_CHECKING:
    from stretto_context.search.index import Floats, SearchIndex

FORMAT = 1

# `seq` is never reused and an entry's text never changes under it, so a search index only has to catch up.
# `identity` is what makes two entries the same; `writes` remembers the steps of runs that already wrote.
_STATEMENTS = """
CREATE TABLE entries (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL, id TEXT NOT NULL, identity TEXT NOT NULL,
    kind TEXT NOT NULL, expires REAL, data TEXT NOT NULL, embedder TEXT, {}, UNIQUE (user, id)
);
CREATE INDEX in_order ON entries (user, seq);
CREATE INDEX by_identity ON entries (user, identity, seq);
CREATE INDEX by_expiry ON entries (user, expires) WHERE expires IS NOT NULL;
CREATE INDEX events ON entries (user, seq) WHERE kind = 'episodic';
CREATE TABLE sizes (user TEXT PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE writes (
    user TEXT NOT NULL, step TEXT NOT NULL, seq INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    PRIMARY KEY (user, step)
) WITHOUT ROWID;
CREATE INDEX by_entry ON writes (seq)
"""
IS_LATEST = "NOT EXISTS (SELECT 1 FROM entries WHERE user = e.user AND identity = e.identity AND seq > e.seq)"
GROUPS = {str(kind): number for number, kind in enumerate(MemoryType)}

Hits = list[tuple[MemoryEntry, float]]


def statements(search_column: str) -> list[str]:
    return _STATEMENTS.format(search_column).split(";")


@dataclass(frozen=True)
class Settings:
    policies: dict[str, MemoryPolicy]
    language: str
    neighbours: float | None
    #: The id of the embedding model, if there is one.
    embedder: str | None
    max_entries: int
    max_indexed: int

    def new_index(self) -> SearchIndex:
        from stretto_context.search.index import SearchIndex

        return SearchIndex(language=self.language, neighbours=self.neighbours)


class Memories(ABC):
    """A subclass searches them, and keeps `sizes` and what its search needs up to date."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self.db, self._settings = db, settings

    @abstractmethod
    def search(
        self, user: str, filters: MemoryFilter, vector: Floats | None, count: int
    ) -> tuple[Hits, float]:
        """The best entries by their match times their reliability, and how much their order counted."""

    @abstractmethod
    def backlog(self, user: str) -> tuple[int, list[tuple[int, str]]]:
        """How many entries the user has, and those that the embedder has yet to see."""

    @abstractmethod
    def keep_vectors(self, user: str, seqs: Sequence[int], vectors: Floats) -> None: ...

    @abstractmethod
    def _insert(
        self, query: Query, row: tuple[object, ...], entry: MemoryEntry, vector: Floats | None
    ) -> int:
        """Add the columns from `user` to `embedder` with its own, and return the `seq`."""

    @abstractmethod
    def _removed(self, query: Query, user: str, seqs: list[int]) -> None: ...

    def _writing(self, *users: str) -> AbstractContextManager[Query]:
        return self.db.transaction(*users)

    def close(self) -> None:
        self.db.close()

    def store(
        self, entries: Sequence[MemoryEntry], vectors: Sequence[Floats | None], step: str | None
    ) -> list[MemoryEntry]:
        stored = []
        with self._writing(*{str(entry.user) for entry in entries}) as query:
            for number, (entry, vector) in enumerate(zip(entries, vectors, strict=True)):
                mark = step and f"{step}.{number}"
                if not (kept := _written(query, entry.user, mark)):
                    seq, kept = self._store(query, entry, vector)
                    _mark(query, entry.user, mark, seq)
                stored.append(kept)
        return stored

    def _store(self, query: Query, entry: MemoryEntry, vector: Floats | None) -> tuple[int, MemoryEntry]:
        policy, identity, user = self._settings.policies[entry.memory_type], _identity(entry), str(entry.user)
        if entry.expires_at is None and policy.ttl_seconds:
            entry = replace(entry, expires_at=entry.created_at + policy.ttl_seconds)
        seq, old = one_entry(query, "user = ? AND identity = ? ORDER BY seq DESC", user, identity)
        if old and not old.is_expired and _repeats(old, entry):
            if old.id != entry.id:
                self._delete(query, user, "id = ?", entry.id)
            # Hearing it again neither clears its failures nor makes it less sensitive.
            again = replace(
                entry,
                content=old.content,
                structured_content=old.structured_content,
                id=old.id,
                created_at=old.created_at,
                metadata=old.metadata | entry.metadata,
                reliability_score=min(old.reliability_score, entry.reliability_score),
                sensitivity=max(old.sensitivity, entry.sensitivity),
            )
            again = entry if old.id == entry.id and old.text == entry.text else again
            query(
                "UPDATE entries SET data = ?, expires = ? WHERE seq = ?",
                again.to_json(),
                again.expires_at,
                seq,
            )
            if again.may_reach_model and not old.may_reach_model:  # the embedder has yet to see it
                query("UPDATE entries SET embedder = NULL WHERE seq = ?", seq)
            return seq, again
        if old and old.skill and entry.skill:
            version = max(entry.skill.version, old.skill.version + 1)
            entry = replace(entry, structured_content=replace(entry.skill, version=version))
        if old and not (entry.skill and entry.key is None and policy.keep_versions):
            self._delete(query, user, "identity = ?", identity)
        self._delete(query, user, "id = ?", entry.id)
        self._free_a_place(query, user)
        embedder = None if vector is None else self._settings.embedder
        row = (user, entry.id, identity, str(entry.memory_type), entry.expires_at, entry.to_json(), embedder)
        return self._insert(query, row, entry, vector), entry

    def _free_a_place(self, query: Query, user: str) -> None:
        """At the limit, expired entries go and then the oldest events. Nothing else is ever dropped."""
        max_entries = self._settings.max_entries
        if size_of(query, user) < max_entries:
            return
        self._delete(query, user, "expires <= ?", time())
        oldest = "seq IN (SELECT seq FROM entries WHERE user = ? AND kind = 'episodic' ORDER BY seq LIMIT ?)"
        excess = size_of(query, user) + 1 - max_entries
        if excess > 0 and self._delete(query, user, oldest, user, excess) < excess:
            raise StorageError(
                f"This user's memory is full at max_entries={max_entries}. Forget some, or raise it."
            )

    def _delete(self, query: Query, user: str, condition: str, *values: object) -> int:
        gone = query(f"DELETE FROM entries WHERE user = ? AND {condition} RETURNING seq", user, *values)
        if gone:
            self._removed(query, user, [seq for (seq,) in gone])
        return len(gone)

    def lookup(self, user: str, key: str) -> list[MemoryEntry]:
        with self.db.reading() as query:
            _, entry = one_entry(query, "user = ? AND identity = ?", user, _key_identity(key))
        return [entry] if entry and not entry.is_expired else []

    def forget(self, user: str, entry_id: str | None, key: str | None) -> bool:
        with self._writing(user) as query:
            if key is not None:
                return bool(self._delete(query, user, "identity = ?", _key_identity(key)))
            return bool(self._delete(query, user, "id = ?", entry_id))

    def update_reliability(self, user: str, entry_id: str, success: bool, step: str | None) -> float | None:
        with self._writing(user) as query:
            seq, entry = one_entry(query, "user = ? AND id = ?", user, entry_id)
            if entry is None or success or _written(query, user, step):
                return entry.reliability_score if entry else None
            policy = self._settings.policies[entry.memory_type]
            entry.reliability_score *= policy.decay_on_failure
            if entry.reliability_score < policy.prune_below:
                self._delete(query, user, "seq = ?", seq)
                return None
            query("UPDATE entries SET data = ? WHERE seq = ?", entry.to_json(), seq)
            _mark(query, user, step, seq)
            return entry.reliability_score

    def count(self, user: str) -> int:
        with self.db.reading() as query:
            live = "SELECT count(*) FROM entries WHERE user = ? AND (expires IS NULL OR expires > ?)"
            return int(query(live, user, time())[0][0])

    def delete_user(self, user: str) -> int:
        with self._writing(user) as query:
            return self._delete(query, user, "TRUE")

    def prune_expired(self) -> int:
        now = time()
        users = [
            user for (user,) in self.db.query("SELECT DISTINCT user FROM entries WHERE expires <= ?", now)
        ]
        with self._writing(*users) as query:
            return sum([self._delete(query, user, "expires <= ?", now) for user in users])

    def newest(self, user: str, filters: MemoryFilter, count: int) -> list[MemoryEntry]:
        page = (
            "SELECT seq, data FROM entries e WHERE user = ? AND seq < ? AND kind = coalesce(?, kind) "
            f"AND (? OR {IS_LATEST}) ORDER BY seq DESC LIMIT ?"
        )
        found: list[MemoryEntry] = []
        before, kind, size = 2**63 - 1, filters.memory_type and str(filters.memory_type), min(count, 1_000)
        with self.db.reading() as query:
            while len(found) < count and (
                rows := query(page, user, before, kind, filters.all_versions, size)
            ):
                found += filter(filters.matches, (read_entry(data) for _, data in rows))
                before, size = rows[-1][0], min(size * 4, 1_000)
        return found[:count]


def best_hits(
    ranked: Iterable[tuple[int, float]],
    row_of: Callable[[int], tuple[str, bool]],
    filters: MemoryFilter,
    count: int,
) -> Hits:
    """`ranked` has each `seq` and its match, best first. A row is its data, and whether it is the latest."""
    hits: Hits = []
    for seq, score in ranked:
        if len(hits) == count and score <= hits[-1][1]:
            break
        data, is_latest = row_of(seq)
        if (is_latest or filters.all_versions) and filters.matches(entry := read_entry(data)):
            hits.append((entry, score * entry.reliability_score))
            hits.sort(key=lambda hit: -hit[1])
            del hits[count:]
    return hits


def read_entry(data: str) -> MemoryEntry:
    return MemoryEntry.from_dict(json.loads(data))


def one_entry(query: Query, condition: str, *values: object) -> tuple[int, MemoryEntry | None]:
    rows = query(f"SELECT seq, data FROM entries WHERE {condition} LIMIT 1", *values)
    return (rows[0][0], read_entry(rows[0][1])) if rows else (0, None)


def size_of(query: Query, user: str) -> int:
    return sum(size for (size,) in query("SELECT size FROM sizes WHERE user = ?", user))


def _written(query: Query, user: str | None, step: str | None) -> MemoryEntry | None:
    """The entry that this step wrote before a crash kept the journal from hearing of it."""
    if step is None:
        return None
    return one_entry(query, "seq = (SELECT seq FROM writes WHERE user = ? AND step = ?)", user, step)[1]


def _mark(query: Query, user: str | None, step: str | None, seq: int) -> None:
    if step is not None:
        query("INSERT INTO writes VALUES (?, ?, ?)", user, step, seq)


def _key_identity(key: str) -> str:
    return digest(f"key\0{key}")


def _identity(entry: MemoryEntry) -> str:
    if entry.key is not None:
        return _key_identity(entry.key)
    if entry.skill:
        return digest(f"skill\0{entry.skill.name}")
    return digest(f"event\0{entry.id}" if entry.memory_type == MemoryType.EPISODIC else _substance(entry))


def _repeats(old: MemoryEntry, new: MemoryEntry) -> bool:
    """Under a key or an id, any change of the text is meant: it may be a password, or code."""
    is_named = new.key is not None or new.id == old.id
    return _substance(old) == _substance(new) and (old.content == new.content or not is_named)


def _substance(entry: MemoryEntry) -> str:
    """What it says, whatever its spacing, final full stop or version. Case counts: it does in a code."""
    data = replace(entry.skill, version=1) if entry.skill else entry.structured_content
    text = " ".join(entry.content.split()).removesuffix(".")
    return canonical([entry.memory_type, text[:1].lower() + text[1:], data])
