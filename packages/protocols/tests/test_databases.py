import signal
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from stretto_protocols import ConfigError, DatabaseError, Tables, database_url, open_database

TABLES = Tables("test", 1, ["CREATE TABLE counts (user TEXT PRIMARY KEY, n INT)"], "context")

COUNTER = f"""
import sys
from stretto_protocols import Tables, open_database
db = open_database(sys.argv[1], Tables("test", 1, {TABLES.statements}, "context"))
if sys.argv[2] == "freeze":
    import os, signal
    from stretto_protocols.databases import pool
    pool.FROZEN_SECONDS = 0.5
else:
    print(flush=True)
    sys.stdin.readline()
for _ in range(20):
    with db.transaction("ana") as query:
        n = sum(n for (n,) in query("SELECT n FROM counts")) + 1
        query("INSERT INTO counts VALUES ('ana', ?) ON CONFLICT (user) DO UPDATE SET n = excluded.n", n)
        if sys.argv[2] == "freeze":
            print(flush=True)
            os.kill(os.getpid(), signal.SIGSTOP)
"""


def counter(location, mode):
    command, pipe = [sys.executable, "-c", COUNTER, location, mode], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe)


def test_processes_that_start_at_once_make_the_tables_once_and_take_turns(either_database):
    processes = [counter(either_database, "count") for _ in range(4)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    for process in processes:
        with process:
            assert process.wait() == 0
    with closing(open_database(either_database, TABLES)) as db:
        assert db.query("SELECT n FROM counts")[0][0] == 80


def test_a_failed_transaction_leaves_nothing_and_another_format_is_refused(either_database):
    with closing(open_database(either_database, TABLES)) as db:
        insert = "INSERT INTO counts VALUES (?, 1)"
        with pytest.raises(DatabaseError, match="Cannot use"), db.transaction() as query:
            [query(insert, "ana") for _ in range(2)]
        assert db.query("SELECT * FROM counts") == []
    with pytest.raises(DatabaseError, match="has format 1, and this Stretto reads 2"):
        open_database(either_database, replace(TABLES, version=2)).connect()


def test_any_text_comes_back_as_it_was(either_database):
    texts = ["\0", "\1", "\1\0\2", "\1\1", "\1\2", "?", "counts'; --", "é☕"]
    with closing(open_database(either_database, TABLES)) as db:
        for text in texts:
            db.query("INSERT INTO counts VALUES (?, 0)", text)
        assert sorted(user for (user,) in db.query("SELECT user FROM counts")) == sorted(texts)


def test_a_frozen_process_loses_its_lock_and_its_writes(postgres_url):
    with counter(postgres_url, "freeze") as frozen:
        try:
            frozen.stdout.readline()
            with open_database(postgres_url, TABLES).transaction("ana") as query:
                assert query("SELECT * FROM counts") == []
        finally:
            frozen.send_signal(signal.SIGKILL)


def test_many_threads_and_stores_use_few_connections(postgres_url):
    def backend(_):
        return open_database(postgres_url, TABLES).query("SELECT pg_backend_pid(), pg_sleep(0.01)")[0][0]

    with ThreadPoolExecutor(30) as threads:
        assert len(set(threads.map(backend, range(90)))) <= 6


def test_a_call_waits_out_a_restart(postgres_server, postgres_url):
    db = open_database(postgres_url, TABLES)
    db.query("INSERT INTO counts VALUES ('ana', 1)")
    with ThreadPoolExecutor(1) as thread:
        postgres_server.stop()
        answer = thread.submit(db.query, "SELECT n FROM counts")
        postgres_server.start()
        assert answer.result()[0][0] == 1


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://nobody:hunter2@{}/absent",
        "postgresql://{}/absent?user=nobody&password=hunter2",
        "postgresql://nobody:x@hunter2@{}/absent",
        "postgresql://nobody:hunter2/x@{}/absent",
        "postgresql://nobody:hunter2%zz@{}/absent",
        "postgresql://nobody:hunter2@{}/absent?unknown=1",
        "mysql://nobody:hunter2@{}/absent",
    ],
)
def test_no_error_shows_the_password(url, postgres_server):
    with pytest.raises((ConfigError, DatabaseError)) as raised:
        open_database(url.format(f"127.0.0.1:{postgres_server.port}"), TABLES).connect()
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_the_variable_has_to_be_a_url(monkeypatch):
    assert database_url() is None
    monkeypatch.setenv("STRETTO_DATABASE_URL", "host=db password=hunter2")
    with pytest.raises(ConfigError, match=r"^STRETTO_DATABASE_URL must begin with postgresql://\.$"):
        database_url()
