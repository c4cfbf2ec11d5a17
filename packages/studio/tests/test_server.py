import asyncio
import json
import os
import signal
import sys
import time

import httpx2
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from stretto_protocols import ConfigError
from stretto_studio.storage import metadata
from stretto_studio.storage.migrations import upgrade
from stretto_studio.studio import Studio


def test_wrong_settings_are_all_named_and_never_shown(stretto, monkeypatch):
    wrong = {
        "STRETTO_DATABASE_URL": "mysql://me:swordfish@db/x",
        "STRETTO_MAX_JOBS": "swordfish",
        "STRETTO_LOG_LEVEL": "swordfish",
        "STRETTO_PUBLIC_BASE_URL": "https://host:swordfish",
        "STRETTO_OIDC_ISSUER": "http://swordfish.invalid",
    }
    for name, value in wrong.items():
        monkeypatch.setenv(name, value)
    said = stretto("serve", "--port", "0", code=2).stderr
    assert ([name for name in wrong if name not in said], "swordfish" in said) == ([], False)


def test_the_migrations_make_the_tables_and_a_newer_format_is_refused(database):
    with Studio() as studio, studio.database.write() as connection:
        metadata.drop_all(connection)
        connection.exec_driver_sql("DELETE FROM alembic_version")
        upgrade(connection)
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ConfigError, match="newer Stretto"):
        Studio()


def test_health_needs_no_key_and_names_what_is_down(serve):
    api = serve().using()
    assert api("GET /health") == {"status": "ok", "checks": {"database": "ok", "journal": "ok"}}
    with api.studio.database.write() as connection:
        connection.exec_driver_sql("DROP TABLE alembic_version")
    assert api("GET /health", status=503)["checks"]["database"] == "failed"


async def test_jobs_outlast_a_stop_and_a_failure_and_never_overlap(database):
    calls, busy = [], set()

    async def handle(subject):
        assert subject not in busy
        busy.add(subject)
        calls.append(subject)
        try:
            await asyncio.sleep(3_600 if len(calls) == 1 else 0.01)
        finally:
            busy.remove(subject)
        if len(calls) == 2:
            raise OSError("the database is away")

    for expected in (1, 4):
        with Studio() as studio:
            studio.handlers["test"] = handle
            with studio.database.write() as connection:
                studio.outbox.submit(connection, "test", "a")
            async with studio.running():
                while len(calls) < expected:
                    await asyncio.sleep(0.01)
    assert calls == ["a"] * 4


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
def test_the_dashboard_opens_a_browser_signed_in_and_logs_json(spawn, project):
    opened = project / "opened.txt"
    browser = f"{sys.executable} -c \"import sys; open('opened.txt', 'w').write(sys.argv[1])\" %s"
    process = spawn("dashboard", "desk.yaml", "--port", "0", "--json", env=os.environ | {"BROWSER": browser})
    started = json.loads("".join(iter(process.stdout.readline, "}\n")) + "}")
    while not (opened.exists() and opened.read_text()):
        time.sleep(0.02)
    for link in (opened.read_text(), started["link"]):
        with httpx2.Client(base_url=started["url"]) as http:
            page = http.get(link).headers["location"]
            assert (
                http.get(page.replace("/p/", "/api/projects/").removesuffix("/overview")).json()["name"]
                == "desk"
            )
            assert http.post("/api/projects", json={"name": "first"}).status_code == 201
    process.send_signal(signal.SIGTERM)
    log = process.communicate()[1]
    lines = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    assert {"level": "info", "path": "/api/projects", "status": 201}.items() <= lines[-1].items()
    assert (process.returncode, started["key"] in log, started["key"] in opened.read_text()) == (
        0,
        False,
        False,
    )
