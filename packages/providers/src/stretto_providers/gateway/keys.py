"""The keys that callers present, stored as hashes, and what each has used."""

from __future__ import annotations

import hashlib
import logging
import math
import os
import re
import secrets
import threading
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Literal, get_args

from stretto_protocols import (
    ConfigError,
    CostRecorder,
    DatabaseError,
    Tables,
    Usage,
    did_you_mean,
    open_database,
    register_secret,
    stretto_home,
)
from stretto_providers.gateway.payloads import parse, render

logger = logging.getLogger("stretto")

_TABLES = Tables(
    "gateway",
    1,
    (
        "CREATE TABLE keys (hash BLOB PRIMARY KEY, id TEXT UNIQUE, name TEXT UNIQUE, data BLOB) "
        "WITHOUT ROWID",
        "CREATE TABLE usage (key_id TEXT, day TEXT, model TEXT, calls INT, input_tokens INT, "
        "output_tokens INT, cost REAL, unpriced INT, PRIMARY KEY (key_id, day, model)) WITHOUT ROWID",
        "CREATE TABLE secrets (name TEXT PRIMARY KEY, value BLOB)",
    ),
    "providers",
    application_id=0x5374724B,
)
_SUMS = ("calls", "input_tokens", "output_tokens", "cost", "unpriced")
_ADD_USAGE = (
    "INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (key_id, day, model) DO UPDATE SET "
    + ", ".join(f"{name} = usage.{name} + excluded.{name}" for name in _SUMS)
)
_FLUSH_SECONDS = 1.0

Role = Literal["viewer", "editor", "owner"]


@dataclass(frozen=True)
class ApiKey:
    """Who is calling, and what they may do. It never holds the secret."""

    id: str
    name: str
    #: Names or glob patterns, such as `openai:*`.
    models: tuple[str, ...] = ("*",)
    #: The most that its calls may take in one UTC day.
    daily_usd: float | None = None
    daily_tokens: int | None = None
    requests_per_minute: int | None = None
    #: Whether it may use the routes that manage the server.
    admin: bool = False
    created: float = 0.0
    #: The studio project that it belongs to, and what it may do there.
    project: str | None = None
    role: Role | None = None
    created_by: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not re.fullmatch(r"\w[\w.@-]{0,99}", self.name):
            raise ConfigError(f"A key's name is 1 to 100 letters, digits and . _ @ -, not {self.name!r:.60}.")
        if not self.models or not all(isinstance(pattern, str) and pattern for pattern in self.models):
            raise ConfigError("A key's models are one or more names or patterns, such as 'openai:*'.")
        if self.role not in (None, *get_args(Role)):
            raise ConfigError(f"A key's role is viewer, editor or owner, not {self.role!r:.60}.")
        for label, kind, least in (
            ("daily_usd", int | float, 0),
            ("daily_tokens", int, 0),
            ("requests_per_minute", int, 1),
        ):
            value = getattr(self, label)
            if value is not None and not (isinstance(value, kind) and least <= value < math.inf):
                raise ConfigError(
                    f"{label} must be a {'whole ' * (kind is int)}number, {least} or more, not {value!r}."
                )

    @property
    def has_budget(self) -> bool:
        return self.daily_usd is not None or self.daily_tokens is not None

    def allows(self, model: str) -> bool:
        return any(model == pattern or fnmatchcase(model, pattern) for pattern in self.models)


class KeyStore:
    """Keys in the SQLite file `path` (`keys.db` in `STRETTO_HOME`), or at a `postgresql://` URL.

    Other processes see a change at once. `owner_key` is an admin key, named `owner`, that is accepted
    without being stored. If it `is_remote`, async code calls all but `add_usage` in a thread.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, *, owner_key: str | None = None) -> None:
        location = path or stretto_home() / "keys.db"
        # In a file, look-ups have a connection of their own, so they never wait for a write.
        self._db, self._reader = open_database(location, _TABLES), open_database(location, _TABLES)
        self._reader.connect()
        self.path, self.is_remote = self._db.path, self._db.is_remote
        self._url = str(location) if self.is_remote else None
        self._flushing = threading.Lock()
        self._owner = _hash(owner_key) if owner_key else None
        register_secret(owner_key)
        self._unsaved: dict[tuple[str, str, str], list[float]] = {}
        self._unsaved_lock = threading.Lock()
        self._timer: threading.Timer | None = None

    def create(
        self,
        name: str,
        *,
        models: Iterable[str] = ("*",),
        daily_usd: float | None = None,
        daily_tokens: int | None = None,
        requests_per_minute: int | None = None,
        admin: bool = False,
        project: str | None = None,
        role: Role | None = None,
        created_by: str | None = None,
    ) -> str:
        """Make a key, and return its secret. This is the only time that the secret is known."""
        patterns = (models,) if isinstance(models, str) else tuple(models)
        key = ApiKey(
            f"key_{secrets.token_hex(8)}",
            name,
            patterns,
            daily_usd,
            daily_tokens,
            requests_per_minute,
            admin,
            time.time(),
            project,
            role,
            created_by,
        )
        if name == _OWNER.name:
            raise ConfigError(f"The name '{name}' is kept for the server's own key. Choose another.")
        # The secret is 256 random bits, so a fast hash is as safe as a slow one.
        secret = f"stretto-{secrets.token_urlsafe(32)}"
        insert = "INSERT INTO keys VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING id"
        if not self._db.query(insert, _hash(secret), key.id, name, render(asdict(key))):
            raise ConfigError(f"There is a key named '{name}' already. Revoke it, or choose another name.")
        return secret

    def find(self, secret: str) -> ApiKey | None:
        """The key with this secret."""
        hashed = _hash(secret)
        if hashed == self._owner:
            return _OWNER
        rows = self._reader.query("SELECT data FROM keys WHERE hash = ?", hashed)
        return _decode(rows[0][0]) if rows else None

    def get(self, name: str) -> ApiKey:
        keys = {key.name: key for key in self.list_keys()}
        if name not in keys:
            raise ConfigError(f"There is no key named '{name}'. {did_you_mean(name, list(keys))}")
        return keys[name]

    def with_id(self, key_id: str) -> ApiKey | None:
        """The key with this id, unless it was revoked."""
        if key_id == _OWNER.id:
            return _OWNER
        rows = self._reader.query("SELECT data FROM keys WHERE id = ?", key_id) if key_id.isascii() else []
        return _decode(rows[0][0]) if rows else None

    def list_keys(self) -> list[ApiKey]:
        stored = [_decode(data) for (data,) in self._reader.query("SELECT data FROM keys ORDER BY name")]
        return [_OWNER, *stored] if self._owner else stored

    def revoke(self, name: str) -> None:
        """Refuse the key from now on. Calls that it has begun still finish."""
        key = self.get(name)
        if key is _OWNER:
            raise ConfigError("The owner's key is not stored. Start the server with another one.")
        self._db.query("DELETE FROM keys WHERE id = ?", key.id)

    def usage(self, key: ApiKey, since: str = "") -> dict[str, Usage]:
        """What the key has used of each model, ever or from the UTC day `since` (YYYY-MM-DD)."""
        self.flush()
        query = (
            "SELECT model, sum(input_tokens), sum(output_tokens), sum(cost), sum(unpriced), sum(calls) "
            "FROM usage WHERE key_id = ? AND day >= ? GROUP BY model"
        )
        return {
            model: Usage(int(inputs), int(outputs), cost=None if unpriced else cost, calls=int(calls))
            for model, inputs, outputs, cost, unpriced, calls in self._reader.query(query, key.id, since)
        }

    def meter(self, key: ApiKey) -> CostRecorder:
        """A cost tracker that adds to the key's usage."""
        return _Meter(self, key)

    def add_usage(
        self, key: ApiKey, model: str, input_tokens: int, output_tokens: int, cost: float | None
    ) -> None:
        """Count a call. It is saved within a second."""
        group = (key.id, time.strftime("%Y-%m-%d", time.gmtime()), model[:500])
        with self._unsaved_lock:
            self._add(group, (1, input_tokens, output_tokens, cost or 0.0, cost is None))
            if self._timer is None:
                self._timer = threading.Timer(_FLUSH_SECONDS, self.flush)
                self._timer.start()

    def _add(self, group: tuple[str, str, str], amounts: Iterable[float]) -> None:
        sums = self._unsaved.setdefault(group, [0, 0, 0, 0.0, 0])
        for position, amount in enumerate(amounts):
            sums[position] += amount

    def flush(self) -> None:
        with self._flushing:
            with self._unsaved_lock:
                unsaved, timer, self._unsaved, self._timer = self._unsaved, self._timer, {}, None
            if timer:
                timer.cancel()
            if not unsaved:
                return
            try:
                with self._db.transaction() as query:
                    for group in sorted(unsaved):  # in one order everywhere, or two processes could deadlock
                        query(_ADD_USAGE, *group, *unsaved[group])
            except DatabaseError as error:
                logger.warning("The keys' latest usage is kept to be saved with the next. %s", error)
                with self._unsaved_lock:
                    for group, sums in unsaved.items():
                        self._add(group, sums)

    def signing_secret(self) -> bytes:
        """Random bytes that stay the same for this store, to sign what callers are given to send back."""
        insert = "INSERT INTO secrets VALUES ('signing', ?) ON CONFLICT DO NOTHING"
        self._db.query(insert, secrets.token_bytes(32))
        return bytes(self._db.query("SELECT value FROM secrets WHERE name = 'signing'")[0][0])

    def beside(self, name: str) -> str | Path:
        """Where another store goes: in the file `name` of the same folder, or in the same database."""
        return self.path.with_name(name) if self.path else self._url or ":memory:"

    def close(self) -> None:
        self.flush()
        self._reader.close()
        self._db.close()


class _Meter:
    def __init__(self, keys: KeyStore, key: ApiKey) -> None:
        self._keys, self._key = keys, key

    def record(
        self, pattern: str, agent: str, model: str, inputs: int, outputs: int, cost: float | None, /
    ) -> None:
        self._keys.add_usage(self._key, model, inputs, outputs, cost)


_OWNER = ApiKey("owner", "owner", admin=True)


def _hash(secret: str) -> bytes:
    return hashlib.sha256(secret.encode("utf-8", "replace")).digest()


@lru_cache(maxsize=4096)
def _decode(data: bytes) -> ApiKey:
    fields = parse(data)
    return ApiKey(**{**fields, "models": tuple(fields["models"])})
