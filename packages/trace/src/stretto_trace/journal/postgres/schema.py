"""The journal's tables, in the schema `stretto_journal`. Text may hold NUL, so it is `bytea`."""

from __future__ import annotations

from stretto_protocols import JournalError
from stretto_protocols.databases.pool import Connection

#: Advisory locks, as the two numbers that name each.
SCHEMA_LOCK, TAKING_LOCK, NUMBERING_LOCK = (f"{int.from_bytes(b'Strj')}, {each}" for each in range(3))

_FORMAT_1 = f"""
CREATE SCHEMA IF NOT EXISTS stretto_journal;
SET LOCAL search_path = stretto_journal;
CREATE TABLE format (version int NOT NULL);
INSERT INTO format VALUES (0);

CREATE SEQUENCE run_keys;
CREATE TABLE runs (
    key bigint PRIMARY KEY, epoch bigint NOT NULL, status bytea NOT NULL, updated float8 NOT NULL,
    id bytea NOT NULL UNIQUE, name bytea NOT NULL, thread bytea, "user" bytea, parent bytea,
    body bytea NOT NULL, crc bigint NOT NULL,
    executor bigint DEFAULT current_setting('stretto.executor')::bigint);
CREATE INDEX ON runs (status, key);
CREATE INDEX ON runs (thread, key) WHERE thread IS NOT NULL;
CREATE INDEX ON runs ("user", key) WHERE "user" IS NOT NULL;
CREATE INDEX ON runs (parent) WHERE parent IS NOT NULL;

CREATE TABLE entries (slot bigint PRIMARY KEY, body bytea NOT NULL, crc bigint NOT NULL, hides bigint);
CREATE INDEX ON entries (hides) WHERE hides IS NOT NULL;

CREATE TABLE threads (
    key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name bytea NOT NULL UNIQUE, holder bigint,
    length bigint NOT NULL);
CREATE TABLE messages (
    slot bigint PRIMARY KEY, run bytea NOT NULL, "user" bytea, body bytea NOT NULL, crc bigint NOT NULL);
CREATE INDEX ON messages (run);
CREATE INDEX ON messages ("user") WHERE "user" IS NOT NULL;

-- Writers commit in any order, so a number that one of them drew could turn up behind a cursor.
-- They leave the number empty, and readers take turns at numbering what has been committed.
CREATE SEQUENCE change_numbers;
CREATE TABLE changes (id bytea PRIMARY KEY, number bigint UNIQUE);
CREATE FUNCTION note_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO stretto_journal.changes VALUES (coalesce(new.id, old.id))
    ON CONFLICT (id) DO UPDATE SET number = NULL;
    RETURN NULL;
END $$;
CREATE TRIGGER changed AFTER INSERT OR UPDATE OF body OR DELETE ON runs
FOR EACH ROW EXECUTE FUNCTION note_change();

CREATE FUNCTION number_changes() RETURNS void LANGUAGE plpgsql SET search_path = stretto_journal AS $$ BEGIN
    IF EXISTS (SELECT FROM changes WHERE number IS NULL) THEN
        PERFORM pg_advisory_xact_lock({NUMBERING_LOCK});
        -- Never below the clock, so that a cursor from before a restore lies before all that follows.
        PERFORM setval('change_numbers', greatest(
            nextval('change_numbers'), (extract(epoch FROM clock_timestamp()) * 1e6)::bigint));
        UPDATE changes SET number = nextval('change_numbers') WHERE id = ANY (ARRAY(
            SELECT id FROM changes WHERE number IS NULL LIMIT 10000 FOR UPDATE SKIP LOCKED));
    END IF;
END $$;
"""

#: Each brings the one before it up to date.
_FORMATS = (_FORMAT_1,)


def upgrade(connection: Connection, place: str) -> None:
    execute = connection.execute
    execute(f"BEGIN; SELECT pg_advisory_xact_lock({SCHEMA_LOCK})")
    version = 0
    if execute("SELECT to_regclass('stretto_journal.format')").fetchall() != [(None,)]:
        [(version,)] = execute("SELECT version FROM stretto_journal.format").fetchall()
    if version > len(_FORMATS):
        raise JournalError(
            f"The journal {place} has format {version}, and this release reads format {len(_FORMATS)}. "
            "Upgrade stretto-trace."
        )
    for script in _FORMATS[version:]:
        execute(f"{script}; UPDATE stretto_journal.format SET version = version + 1")
    execute("COMMIT")
