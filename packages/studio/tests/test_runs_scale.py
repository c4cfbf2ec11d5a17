"""The work that the databases do for a page does not grow with the history."""

import random

import pytest
import sqlalchemy as sa

from stretto_studio.services.runs.changes import titled
from stretto_studio.storage.runs import run_agents, run_questions, runs

FILTERS = [
    "",
    "status=failed",
    "status=running",
    "status=waiting&status=failed",
    "workflow=desk",
    "workflow=rare",
    "workflow={workflow_id}",
    "workflow=desk&version=1",
    "version={version_id}",
    "version=none",
    "agent=first",
    "agent=nobody",
    "thread=t7",
    "thread=none",
    "source=cli",
    "simulated=true",
    "evaluation=none",
    "since=1970-01-01T00:01:00Z&until=1970-01-01T00:09:00Z",
    "q=where",
    "q=nothing",
    "q=run_",
    "q=run_0001",
]


def fill(studio, like, numbers):
    rng, rows = random.Random(1), []
    shared = {name: like[name] for name in ("project_id", "workflow", "workflow_id", "source", "simulated")}
    for number in numbers:
        row = {"id": f"run_{rng.getrandbits(32):08x}{number}", "shelf": like["project_id"], "created": number}
        row |= {"status": rng.choices(["completed", "failed", "waiting"], [8, 1, 1])[0]}
        row |= {"version_id": like["pins"]["version_id"], "thread": f"t{number % 10}"}
        rows.append({**shared, **row, **titled(rng.choice(["Where is it?", "Refund me."]))})
    question = {"id": "q", "kind": "input", "prompt": "?"}
    asked = {"id": "q", "project_id": like["project_id"], "state": "open", "question": question}
    with studio.database.write() as connection:
        connection.execute(runs.insert(), rows)
        connection.execute(
            run_agents.insert(), [{**row, "run_id": row["id"], "agent": "first"} for row in rows]
        )
        waiting = [row for row in rows if row["status"] == "waiting"]
        connection.execute(
            run_questions.insert(),
            [{**asked, "run_id": row["id"], "asked": row["created"]} for row in waiting],
        )
        if studio.database.shared:  # as autovacuum would
            connection.exec_driver_sql("ANALYZE")


def work(api, path):
    """SQLite's instructions in hundreds, or the rows that PostgreSQL's plans go through."""
    database, queries = api.studio.database, []

    def note(connection, cursor, statement, parameters, *_):
        if "LIMIT" in statement and "jobs" not in statement:
            queries.append((statement, parameters))

    def rows(plan):
        own = (plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)) * plan["Actual Loops"]
        return own + sum(map(rows, plan.get("Plans", ())))

    sa.event.listen(database.engine, "before_cursor_execute", note)
    api.get(f"/api{path}").raise_for_status()
    sa.event.remove(database.engine, "before_cursor_execute", note)
    counts = []
    with database.read() as connection:
        raw = connection.connection.driver_connection
        for statement, parameters in queries:
            if database.shared:
                (plan,) = raw.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", parameters).fetchone()[0]
                counts.append(rows(plan["Plan"]))
            else:
                raw.set_progress_handler(lambda: counts.append(1), 100)
                raw.execute(statement, parameters).fetchall()
                raw.set_progress_handler(None, 0)
    assert queries
    return sum(counts)


@pytest.mark.slow
@pytest.mark.timeout(300)
def test_a_page_takes_no_more_work_in_a_long_history(database, api):
    like = api.until("/runs/" + api("POST /runs", {"workflow": "desk", "input": "hi"})["id"], "completed")
    paths = [f"/runs?{each}".format_map(like | like["pins"]) for each in FILTERS] + ["/questions?"]
    paths += [f"{path}&project={like['project_id']}" for path in paths]
    fill(api.studio, like, range(1_000))
    short = {path: work(api, path) for path in paths}
    fill(api.studio, like, range(1_000, 20_000))
    long = {path: work(api, path) for path in paths}
    assert {path: (short[path], long[path]) for path in paths if long[path] > 2 * short[path] + 100} == {}
