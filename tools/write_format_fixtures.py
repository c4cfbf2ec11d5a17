"""Write a sample of each stored format's current version to integration-tests/formats/NAME/VERSION.

    uv run tools/write_format_fixtures.py [NAME ...] [--force]

A sample that exists is kept, unless you give --force. A NAME also stands for NAME-postgres, which needs
initdb, pg_ctl and pg_dump on PATH, and pgvector.
"""

import argparse
import asyncio
import os
import re
import runpy
import shutil
import sqlite3
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, chdir, closing
from pathlib import Path

from stored_formats import FORMATS

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "integration-tests" / "formats"
#: Stands for the folder in which a sample was written.
FOLDER = "/SAMPLE"
_PRAGMAS = ("application_id", "user_version", "journal_mode")
_TRANSIENT = ("-wal", "-shm", "lock")


def dump_sqlite(path):
    with closing(sqlite3.connect(path)) as db:
        pragmas = [f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};" for name in _PRAGMAS]
        text = "\n".join([*pragmas, *db.iterdump(), ""])
    return re.sub(r"(?<=[(,])X'([0-9A-F]+)'(?=[,)])", _readable, text)


def _readable(blob):
    text = bytes.fromhex(blob[1]).decode("utf-8", "surrogateescape").replace("'", "''")
    return f"CAST('{text}' AS BLOB)" if text.isprintable() else blob[0]


def dump_postgres(url):
    """Plain statements that any driver can send to any supported server."""
    command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", "--no-comments", url]
    variables = {**os.environ, "PGOPTIONS": "-c bytea_output=escape"}
    text = subprocess.run(command, env=variables, check=True, capture_output=True, encoding="utf-8").stdout
    noise = r"^(--\n-- .*\n--\n|-- Dumped .*\n|\\(un)?restrict .*\n|SET transaction_timeout .*\n)"
    return re.sub(r";\n\n+", ";\n", re.sub(noise, "", text, flags=re.MULTILINE)).lstrip()


def contents(folder, url=None):
    """The text of each file in the folder, with databases as SQL."""
    files = {"postgres.sql": dump_postgres(url)} if url else {}
    for path in sorted(folder.iterdir()):
        if path.suffix == ".db":
            files[f"{path.stem}.sql"] = dump_sqlite(path)
        elif path.is_file() and not path.name.endswith(_TRANSIENT):
            files[path.name] = path.read_text(encoding="utf-8")
    return files


def write(format, target, url):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["STRETTO_HOME"] = folder = os.getcwd()
        asyncio.run(format.write(url) if url else format.write())
        files = {name: text.replace(folder, FOLDER) for name, text in contents(Path(folder), url).items()}
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    for name, text in files.items():
        (target / name).write_text(text, encoding="utf-8")
    print(f"{target.relative_to(ROOT)}: {sum(map(len, files.values())):,} characters")


def new_database(server):
    import psycopg

    name = f"sample_{uuid.uuid4().hex}"
    with psycopg.connect(server.url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server.url.rpartition('/')[0]}/{name}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is every format")
    parser.add_argument("--force", action="store_true", help="only for a version that was never released")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - FORMATS.keys():
        parser.error(f"There is no format {min(unknown)}. Choose from: {', '.join(FORMATS)}.")
    tests = runpy.run_path(str(ROOT / "conftest.py"))  # it also takes keys out of the environment
    with ExitStack() as cleanup:
        server = None
        for name, format in FORMATS.items():
            target = FIXTURES / name / format.version
            chosen = not arguments.names or {name, name.removesuffix("-postgres")} & set(arguments.names)
            if not chosen or (target.exists() and not arguments.force):
                continue
            if format.on_postgres and not server:
                if not shutil.which("initdb"):
                    parser.error(f"{name} needs initdb, pg_ctl and pg_dump on PATH.")
                server = tests["PostgresServer"](cleanup.enter_context(tempfile.TemporaryDirectory()))
                server.start()
                cleanup.callback(server.stop)
            write(format, target, new_database(server) if format.on_postgres else None)


if __name__ == "__main__":
    main()
