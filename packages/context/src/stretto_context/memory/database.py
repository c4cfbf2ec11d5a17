"""The SQLite side of `LocalMemoryStore`. Its methods block, and take turns."""

from __future__ import annotations

import json
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from time import sleep, time
from typing import TYPE_CHECKING

from stretto_context.errors import StorageError
from stretto_context.memory.entries import MemoryEntry, MemoryFilter, MemoryPolicy, MemoryType
from stretto_context.sqlite import connect, storage_errors
from stretto_protocols import canonical, digest

if TYPE_CHECKING:
    from stretto_context.search.index import Floats, SearchIndex

FORMAT = 1
# How many entries are indexed before other calls get a turn.
_PART = 250

# `seq` is never reused and an entry's text never changes under it, so a search index only has to catch up.
# `identity` is what makes two entries the same; `writes` remembers the steps of runs that already wrote.
_SCHEMA = """
CREATE TABLE entries (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL, id TEXT NOT NULL, identity TEXT NOT NULL,
    kind TEXT NOT NULL, expires REAL, data TEXT NOT NULL, embedder TEXT, vector BLOB, UNIQUE (user, id)
);
CREATE INDEX in_order ON entries (user, seq);
CREATE INDEX by_identity ON entries (user, identity, seq);
CREATE INDEX by_expiry ON entries (user, expires) WHERE expires IS NOT NULL;
CREATE INDEX events ON entries (user, seq) WHERE kind = 'episodic';
CREATE TABLE sizes (user TEXT PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID;
CREATE TRIGGER added AFTER INSERT ON entries BEGIN
    INSERT INTO sizes VALUES (new.user, 1) ON CONFLICT (user) DO UPDATE SET size = size + 1;
END;
CREATE TRIGGER removed AFTER DELETE ON entries BEGIN
    UPDATE sizes SET size = size - 1 WHERE user = old.user;
    DELETE FROM sizes WHERE user = old.user AND size = 0;
END;
CREATE TABLE writes (
    user TEXT NOT NULL, step TEXT NOT NULL, seq INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    PRIMARY KEY (user, step)
) WITHOUT ROWID;
CREATE INDEX by_entry ON writes (seq)
"""
_IS_LATEST = (
    "NOT EXISTS (SELECT 1 FROM entries WHERE user = e.user AND identity = e.identity AND seq > e.seq)"
)
_GROUPS = {str(kind): number for number, kind in enumerate(MemoryType)}

Hits = list[tuple[MemoryEntry, float]]


@dataclass(slots=True)
class _Loaded:
    """One user's entries in a search index, by `seq`."""

    index: SearchIndex
    last_seq: int
    unembedded: dict[int, None]


class Database:
    def __init__(
        self,
        path: Path | None,
        policies: dict[str, MemoryPolicy],
        new_index: Callable[[], SearchIndex],
        embedder: str | None,
        max_entries: int,
        max_indexed: int,
    ) -> None:
        self._path, self._policies, self._new_index = path, policies, new_index
        self._embedder, self._max_entries, self._max_indexed = embedder, max_entries, max_indexed
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        #: The most recently searched come last.
        self._loaded: dict[str, _Loaded] = {}
        #: Whose indexes lost an entry in the current transaction.
        self._shrunk: set[str] = set()

    @contextmanager
    def _open(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        with self._lock, storage_errors(self._path):
            if self._db is None:
                self._db = connect(self._path, _SCHEMA, FORMAT)
                self._db.execute("PRAGMA foreign_keys=ON")
            try:
                with self._db:
                    self._db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                    yield self._db
            except BaseException:
                for user in self._shrunk:  # their indexes lack what the rollback brought back
                    self._loaded.pop(user, None)
                raise
            finally:
                self._shrunk.clear()

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
            self._db = None
            self._loaded.clear()

    def store(
        self, entries: Sequence[MemoryEntry], vectors: Sequence[Floats | None], step: str | None
    ) -> list[MemoryEntry]:
        stored = []
        with self._open(writing=True) as db:
            for number, (entry, vector) in enumerate(zip(entries, vectors, strict=True)):
                mark = step and f"{step}.{number}"
                if not (kept := _written(db, entry.user, mark)):
                    seq, kept = self._store(db, entry, vector)
                    _mark(db, entry.user, mark, seq)
                stored.append(kept)
        return stored

    def _store(
        self, db: sqlite3.Connection, entry: MemoryEntry, vector: Floats | None
    ) -> tuple[int, MemoryEntry]:
        policy, identity, user = self._policies[entry.memory_type], _identity(entry), str(entry.user)
        if entry.expires_at is None and policy.ttl_seconds:
            entry = replace(entry, expires_at=entry.created_at + policy.ttl_seconds)
        seq, old = _one(db, "user = ? AND identity = ? ORDER BY seq DESC", user, identity)
        if old and not old.is_expired and _repeats(old, entry):
            if old.id != entry.id:
                self._delete(db, user, "id = ?", entry.id)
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
            db.execute(
                "UPDATE entries SET data = ?, expires = ? WHERE seq = ?",
                (again.to_json(), again.expires_at, seq),
            )
            return seq, again
        if old and old.skill and entry.skill:
            version = max(entry.skill.version, old.skill.version + 1)
            entry = replace(entry, structured_content=replace(entry.skill, version=version))
        if old and not (entry.skill and entry.key is None and policy.keep_versions):
            self._delete(db, user, "identity = ?", identity)
        self._delete(db, user, "id = ?", entry.id)
        self._free_a_place(db, user)
        embedded = (None, None) if vector is None else (self._embedder, _pack(vector))
        row = (user, entry.id, identity, str(entry.memory_type), entry.expires_at, entry.to_json(), *embedded)
        return db.execute(
            "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row
        ).lastrowid or 0, entry

    def _free_a_place(self, db: sqlite3.Connection, user: str) -> None:
        """At the limit, expired entries go and then the oldest events. Nothing else is ever dropped."""
        if _size(db, user) < self._max_entries:
            return
        self._delete(db, user, "expires <= ?", time())
        oldest = "seq IN (SELECT seq FROM entries WHERE user = ? AND kind = 'episodic' ORDER BY seq LIMIT ?)"
        excess = _size(db, user) + 1 - self._max_entries
        if excess > 0 and self._delete(db, user, oldest, user, excess) < excess:
            raise StorageError(
                f"This user's memory is full at max_entries={self._max_entries}. Forget some, or raise it."
            )

    def _delete(self, db: sqlite3.Connection, user: str, condition: str, *values: object) -> int:
        gone = db.execute(
            f"DELETE FROM entries WHERE user = ? AND {condition} RETURNING seq", (user, *values)
        ).fetchall()
        if loaded := self._loaded.get(user):
            for (seq,) in gone:
                loaded.index.remove(seq)
                self._shrunk.add(user)
        return len(gone)

    def lookup(self, user: str, key: str) -> list[MemoryEntry]:
        with self._open() as db:
            _, entry = _one(db, "user = ? AND identity = ?", user, _key_identity(key))
        return [entry] if entry and not entry.is_expired else []

    def forget(self, user: str, entry_id: str | None, key: str | None) -> bool:
        with self._open(writing=True) as db:
            if key is not None:
                return bool(self._delete(db, user, "identity = ?", _key_identity(key)))
            return bool(self._delete(db, user, "id = ?", entry_id))

    def update_reliability(self, user: str, entry_id: str, success: bool, step: str | None) -> float | None:
        with self._open(writing=True) as db:
            seq, entry = _one(db, "user = ? AND id = ?", user, entry_id)
            if entry is None or success or _written(db, user, step):
                return entry.reliability_score if entry else None
            policy = self._policies[entry.memory_type]
            entry.reliability_score *= policy.decay_on_failure
            if entry.reliability_score < policy.prune_below:
                self._delete(db, user, "seq = ?", seq)
                return None
            db.execute("UPDATE entries SET data = ? WHERE seq = ?", (entry.to_json(), seq))
            _mark(db, user, step, seq)
            return entry.reliability_score

    def count(self, user: str) -> int:
        with self._open() as db:
            live = "SELECT count(*) FROM entries WHERE user = ? AND (expires IS NULL OR expires > ?)"
            return int(db.execute(live, (user, time())).fetchone()[0])

    def delete_user(self, user: str) -> int:
        with self._open(writing=True) as db:
            self._loaded.pop(user, None)
            count = self._delete(db, user, "TRUE")
        with self._lock, storage_errors(self._path):
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # or the text would live on in the log
        return count

    def prune_expired(self) -> int:
        with self._open(writing=True) as db:
            now = time()
            users = db.execute("SELECT DISTINCT user FROM entries WHERE expires <= ?", (now,)).fetchall()
            return sum([self._delete(db, user, "expires <= ?", now) for (user,) in users])

    def newest(self, user: str, filters: MemoryFilter, count: int) -> list[MemoryEntry]:
        with self._open() as db:
            rows = db.execute(
                f"SELECT data FROM entries e WHERE user = ? AND kind = coalesce(?, kind) "
                f"AND (? OR {_IS_LATEST}) ORDER BY seq DESC",
                (user, filters.memory_type and str(filters.memory_type), filters.all_versions),
            )
            found = list(islice(filter(filters.matches, (_read(data) for (data,) in rows)), count))
            rows.close()
            return found

    def search(
        self, user: str, filters: MemoryFilter, vector: Floats | None, count: int
    ) -> tuple[Hits, float]:
        """The best entries by their match times their reliability, and how much their order counted."""
        hits: Hits = []
        self._warm(user)
        with self._open() as db:
            index = self._catch_up(db, user).index
            for seq, score in index.search(filters.query, vector, _GROUPS.get(filters.memory_type or "")):
                if len(hits) == count and score <= hits[-1][1]:
                    break
                row = db.execute(f"SELECT data, {_IS_LATEST} FROM entries e WHERE seq = ?", (seq,)).fetchone()
                if (row[1] or filters.all_versions) and filters.matches(entry := _read(row[0])):
                    hits.append((entry, score * entry.reliability_score))
                    hits.sort(key=lambda hit: -hit[1])
                    del hits[count:]
            return hits, index.neighbours

    def backlog(self, user: str) -> tuple[int, list[tuple[int, str]]]:
        """How many entries the user has, and those that the embedder has yet to see."""
        waiting = []
        self._warm(user)
        with self._open() as db:
            loaded = self._catch_up(db, user)
            for seq in list(loaded.unembedded):
                _, entry = _one(db, "seq = ?", seq)
                if entry and entry.may_reach_model:
                    waiting.append((seq, entry.text))
                else:
                    del loaded.unembedded[seq]
            return len(loaded.index), waiting

    def keep_vectors(self, user: str, seqs: Sequence[int], vectors: Floats) -> None:
        with self._open(writing=True) as db:
            loaded = self._catch_up(db, user)
            for seq, vector in zip(seqs, vectors, strict=True):
                loaded.index.set_vector(seq, vector)
                loaded.unembedded.pop(seq, None)
                db.execute(
                    "UPDATE entries SET embedder = ?, vector = ? WHERE seq = ?",
                    (self._embedder, _pack(vector), seq),
                )

    def _warm(self, user: str) -> None:
        """Build most of a large index in parts, so that other calls do not wait for all of it."""
        with self._open() as db:
            loaded = self._loaded.get(user)
            missing = _size(db, user) - (len(loaded.index) if loaded and not loaded.index.is_wasteful else 0)
        for _ in range(missing // _PART):
            with self._open() as db:
                self._catch_up(db, user, _PART)
            sleep(0.001)  # a lock is not fair: without a pause this thread would take it again

    def _catch_up(self, db: sqlite3.Connection, user: str, limit: int = -1) -> _Loaded:
        import numpy as np

        loaded = self._loaded.pop(user, None)
        if loaded is None or loaded.index.is_wasteful:
            loaded = _Loaded(self._new_index(), 0, {})
        before = len(loaded.index) if loaded.last_seq else -1
        rows = db.execute(
            "SELECT seq, data, iif(embedder = ?, vector, NULL) FROM entries "
            "WHERE user = ? AND seq > ? ORDER BY seq LIMIT ?",
            (self._embedder, user, loaded.last_seq, limit),
        )
        for loaded.last_seq, data, vector in rows:
            entry = _read(data)
            loaded.index.add(loaded.last_seq, entry.text, entry.source_agent, _GROUPS[entry.memory_type])
            if vector:
                loaded.index.set_vector(loaded.last_seq, np.frombuffer(vector, "<f4"))
            elif self._embedder:
                loaded.unembedded[loaded.last_seq] = None
        if len(loaded.index) > _size(db, user):  # another process deleted some
            present = {seq for (seq,) in db.execute("SELECT seq FROM entries WHERE user = ?", (user,))}
            for seq in set(loaded.index) - present:
                loaded.index.remove(seq)
        if len(loaded.index) != before:
            self._make_room(len(loaded.index))
        self._loaded[user] = loaded
        return loaded

    def _make_room(self, wanted: int) -> None:
        # Even an empty index takes room, or many users with nothing stored would fill the RAM.
        sizes = {user: len(loaded.index) + 100 for user, loaded in self._loaded.items()}
        excess = sum(sizes.values()) + wanted - self._max_indexed
        for user, size in sizes.items():
            if excess <= 0:
                return
            del self._loaded[user]
            excess -= size


def _read(data: str) -> MemoryEntry:
    return MemoryEntry.from_dict(json.loads(data))


def _one(db: sqlite3.Connection, condition: str, *values: object) -> tuple[int, MemoryEntry | None]:
    row = db.execute(f"SELECT seq, data FROM entries WHERE {condition} LIMIT 1", values).fetchone()
    return (row[0], _read(row[1])) if row else (0, None)


def _size(db: sqlite3.Connection, user: str) -> int:
    return int(db.execute("SELECT total(size) FROM sizes WHERE user = ?", (user,)).fetchone()[0])


def _written(db: sqlite3.Connection, user: str | None, step: str | None) -> MemoryEntry | None:
    """The entry that this step wrote before a crash kept the journal from hearing of it."""
    if step is None:
        return None
    return _one(db, "seq = (SELECT seq FROM writes WHERE user = ? AND step = ?)", user, step)[1]


def _mark(db: sqlite3.Connection, user: str | None, step: str | None, seq: int) -> None:
    if step is not None:
        db.execute("INSERT INTO writes VALUES (?, ?, ?)", (user, step, seq))


def _pack(vector: Floats) -> bytes:
    return vector.astype("<f4").tobytes()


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
