"""How the studio's pages open and scroll in Chromium, with little data and with much.

    uv run tools/benchmarks/web_ui.py [FOLDER] [--runs 100000] [--steps 10000]

FOLDER keeps the data between calls. The long run is a real one, of agents on a mock model. The long
history is a few real runs whose rows in the studio's index are copied, since lists read nothing else.
Times to the first rows are medians of cold loads, each in a new browser profile, taken in turn. A long
animation frame is one of 50 ms or more. Chromium draws without a GPU here, on the server's own cores, so
the CPU time of the page's thread is given too: other work on the machine does not change it much.
"""

import argparse
import asyncio
import json
import os
import secrets
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from stretto_patterns import Agent, MockLLM, Pipeline, ToolCall, tool
from stretto_trace import Journal

KEY = secrets.token_hex(16)
FEW, FRAMES = 20, 200
ROWS = {"runs": "tbody tr[aria-rowindex]", "run": "[role=treeitem]"}
SCROLLERS = {"runs": ".table-scroll", "run": "[role=tree]"}

WATCH = """
window.longFrames = [];
new PerformanceObserver((list) => longFrames.push(...list.getEntries().map((each) => each.duration)))
  .observe({type: "long-animation-frame"});
new MutationObserver(() => {
  if (document.querySelector(%s)) window.firstRows ??= performance.now();
  if (window.firstRows && !document.querySelector("[data-loading=true]"))
    window.allRows ??= performance.now();
}).observe(document, {childList: true, subtree: true, attributeFilter: ["data-loading"]});
"""

SCROLL = """async ([selector, frames, pixels]) => {
  const box = document.querySelector(selector);
  longFrames.length = 0;
  for (let frame = 0; frame < frames; frame++) {
    box.scrollTop += pixels;
    await new Promise(requestAnimationFrame);
  }
  await new Promise((done) => setTimeout(done, 300));
  return [box.scrollTop, longFrames];
}"""

SCRIPT_BYTES = """() => {
  const scripts = performance.getEntriesByType("resource").filter((each) => each.name.endsWith(".js"));
  return ["decodedBodySize", "encodedBodySize"].map((size) => scripts.reduce((n, each) => n + each[size], 0));
}"""


@tool(idempotent=True)
async def look_up(order: int) -> str:
    """Look an order up."""
    return f"Order {order} left the warehouse on Tuesday, and should arrive within three days."


def desk(steps):
    """Each agent takes five steps: three model calls and two tool calls."""
    script = [ToolCall("look_up", {"order": 1}), ToolCall("look_up", {"order": 2}), "Both are on their way."]
    agents = [Agent(f"clerk-{n}", MockLLM(script, price=(3, 15)), tools=[look_up]) for n in range(steps // 5)]
    return Pipeline(agents, name="desk")


async def record(home, steps):
    with closing(Journal(home / "runs.db")) as journal:
        await desk(steps).set_journal(journal).run("Where are my orders?", run_id="measured")
        for number in range(FEW - 1):
            await desk(5).set_journal(journal).run(f"Where is order {number}?")


def copy_rows(home, total):
    with closing(sqlite3.connect(home / "studio.db", timeout=30)) as database, database:
        while (count := database.execute("SELECT count(*) FROM runs").fetchone()[0]) < FEW:
            time.sleep(0.2)  # the server is still indexing the journal
        columns = [row[1] for row in database.execute("PRAGMA table_info(runs)")]
        changed = {"id": "lower(hex(randomblob(8)))", "created": "created - n * 20"}
        database.execute(
            f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count) "
            f"INSERT INTO runs SELECT {', '.join(changed.get(name, name) for name in columns)} "
            f"FROM numbers, (SELECT * FROM runs WHERE id != 'measured' LIMIT 1) WHERE n <= :count",
            {"count": total - count},
        )


@contextmanager
def serving(home, runs, steps):
    if not home.exists():
        home.mkdir(parents=True)
        asyncio.run(record(home, steps))
    command = [sys.executable, "-m", "stretto_studio", "serve", "--port", "0", "--json"]
    variables = os.environ | {"STRETTO_HOME": str(home), "STRETTO_API_KEY": KEY}
    with subprocess.Popen(
        command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            announced = b""
            while not announced.endswith(b"\n}\n"):
                announced += server.stdout.readline() or sys.exit("The server did not start.")
            copy_rows(home, runs)
            yield json.loads(announced)["url"]
        finally:
            server.terminate()


@contextmanager
def opened(browser, url, path, ready):
    with browser.new_context(base_url=url, viewport={"width": 1440, "height": 900}) as context:
        context.request.post("/api/session", data={"token": KEY})
        page = context.new_page()
        tools = context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.cpu_ms = lambda: next(
            each["value"] * 1000
            for each in tools.send("Performance.getMetrics")["metrics"]
            if each["name"] == "TaskDuration"
        )
        page.add_init_script(WATCH % json.dumps(ready))
        page.goto(f"/p/default/{path}")
        page.wait_for_selector(ready)
        page.wait_for_selector("[data-loading=true]", state="detached", timeout=120_000)
        yield page


def measure(browser, servers, name, path, rounds):
    times = {size: [] for size in servers}
    for _ in range(rounds):
        for size, url in servers.items():
            with opened(browser, url, path, ROWS[name]) as page:
                times[size].append([*page.evaluate("[firstRows, allRows]"), page.cpu_ms()])
    for size, samples in times.items():
        first, whole, cpu = (statistics.median(each) for each in zip(*samples, strict=True))
        rest = f", all steps after {whole:.0f} ms" if name == "run" else ""
        print(f"{name}, {size}: first rows after {first:.0f} ms{rest}; {cpu:.0f} ms of CPU")
    with opened(browser, servers["large"], path, ROWS[name]) as page:
        for pixels in (60, 400):
            before = page.cpu_ms()
            top, long = page.evaluate(SCROLL, [SCROLLERS[name], FRAMES, pixels])
            cpu = (page.cpu_ms() - before) / FRAMES
            worst = f", the longest {max(long):.0f} ms" if long else ""
            print(
                f"  {FRAMES} frames of {pixels} px, down to {top:,.0f} px: {cpu:.1f} ms of CPU each;", end=" "
            )
            print(f"{len(long)} long frames{worst}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = options.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sizes = {"small": (FEW, FEW), "large": (options.runs, options.steps)}
        servers = {
            size: stack.enter_context(serving(folder / f"{runs}-{steps}", runs, steps))
            for size, (runs, steps) in sizes.items()
        }
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        print(f"small: {FEW} runs, {FEW} steps. large: {options.runs:,} runs, {options.steps:,} steps.")
        measure(browser, servers, "runs", "runs", options.rounds)
        measure(browser, servers, "run", "runs/measured", options.rounds)
        for path in ("runs", "runs/measured", "inbox", "simulate", "traces", "costs"):
            with opened(browser, servers["small"], path, "main h1") as page:
                page.wait_for_timeout(1_000)
                plain, sent = page.evaluate(SCRIPT_BYTES)
                print(f"script of /{path}: {plain / 1000:.0f} kB, {sent / 1000:.0f} kB as sent")


if __name__ == "__main__":
    main()
