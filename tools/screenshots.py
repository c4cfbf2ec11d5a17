"""Captures every page of the web UI, empty and full, on a server with a scripted model.

    uv run tools/screenshots.py FOLDER [--dark] [--phone] [--only PATTERN]

It needs `chromium` on PATH. STRETTO_UI_DIR shows a build other than the installed one.
"""

import argparse
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx2
from playwright.sync_api import Browser, Page, sync_playwright
from screenshot_desk import ScriptedModel, fill, write_files

AREAS = [
    *("overview", "inbox", "agents", "workflows", "simulate", "diff", "runs", "traces", "costs"),
    *("datasets", "evaluators", "evaluations", "experiments", "optimizations"),
    *("evaluations/new", "experiments/new", "optimizations/new", "governance", "providers", "members"),
]
NEXT = "role=button[name='Next']"
BILLING = "data-testid=rf__node-billing"
MODEL_CALL = "role=treeitem[name=/large/] >> nth=1"

# A shot is an address (in the project, unless it begins with a slash), and then what to click.
SHOTS: dict[str, list[str]] = {
    **{f"empty-{area.replace('/', '-')}": [f"/p/{{empty}}/{area}"] for area in AREAS},
    **{area.replace("/", "-"): [area] for area in AREAS},
    "agent": ["agents/{agent}"],
    "builder": ["workflows/{support}"],
    "builder-node": ["workflows/{support}", BILLING],
    "builder-wire": ["workflows/{support}", "svg text:has-text('billing')"],
    "builder-yaml": ["workflows/{support}?tab=yaml"],
    "builder-history": ["workflows/{classify}?tab=history"],
    "builder-pattern": ["workflows/{router}"],
    "builder-run": ["workflows/{support}", "role=button[name='Run']"],
    "builder-publish": ["workflows/{support}", "role=button[name='Publish']"],
    "builder-read-only": ["/p/{file}/workflows/{served}"],
    "workflows-new": ["workflows", "role=button[name='New workflow']"],
    "workflows-import": ["workflows", "role=button[name=/Import/]"],
    "simulate-chat": ["simulate?workflow={support}&mode=live&thread=chat"],
    "diff-versions": ["diff?workflow={classify}"],
    **{f"run-{state}": [f"runs/{{{state}}}"] for state in ("completed", "waiting", "failed", "running")},
    "run-step": ["runs/{completed}", MODEL_CALL],
    "run-graph": ["runs/{completed}?view=graph"],
    "run-fork": ["runs/{completed}", MODEL_CALL, "role=button[name='Fork from here']"],
    "dataset": ["datasets/{dataset}"],
    "evaluators-new": ["evaluators", "role=button[name='New evaluator']"],
    "evaluation": ["evaluations/{baseline}"],
    "evaluations-compare": ["evaluations/compare?baseline={baseline}&candidate={candidate}"],
    "experiment": ["experiments/{experiment}"],
    "optimization": ["optimizations/{optimization}"],
    "optimization-candidates": ["optimizations/{optimization}?tab=candidates"],
    "optimization-timeline": ["optimizations/{optimization}?tab=timeline"],
    "optimizations-plan": ["optimizations/new?workflow={classify}", NEXT, NEXT, NEXT, NEXT],
    "providers-keys": ["providers?tab=keys"],
    "palette": ["overview"],
    "projects": ["/projects"],
    "users": ["/users"],
    "docs": ["/docs"],
    "docs-page": ["/docs/studio"],
    "not-found": ["/nowhere"],
    "builder-conflict": ["workflows/{router}", ".react-flow__node:has-text('triage')"],
    "sign-in": ["/sign-in"],
}


@contextmanager
def serve() -> Iterator[tuple[str, str, dict[str, str]]]:
    """Gives the address and key of a server that has the support desk, and the ids of what is in it."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        model = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel))
        threading.Thread(target=model.serve_forever, daemon=True).start()
        stack.callback(model.shutdown)
        write_files(folder, f"http://127.0.0.1:{model.server_port}/v1")

        key = secrets.token_hex(16)
        # Only these, so that your own database and vendors' keys stay out of it.
        kept = {name: os.environ[name] for name in ("PATH", "STRETTO_UI_DIR") if name in os.environ}
        words = ["serve", "desk.yaml", "--config", "server.yaml", "--port", "0", "--json", "--quiet"]
        server = subprocess.Popen(
            [sys.executable, "-m", "stretto_studio", *words],
            cwd=folder,
            env=kept | {"STRETTO_API_KEY": key},
            stdout=subprocess.PIPE,
        )
        stack.enter_context(server)
        stack.callback(server.kill)
        printed = b""
        for line in server.stdout or ():
            printed += line
            if line == b"}\n":
                break
        if b'"url":' not in printed:
            sys.exit(f"The server did not start: {printed.decode()}")
        url = json.loads(printed)["url"]
        client = stack.enter_context(httpx2.Client(headers={"authorization": f"Bearer {key}"}, timeout=120))

        def api(route: str, body: Any = None) -> Any:
            method, path = route.split()
            response = client.request(method, f"{url}/api{path}", json=body)
            if not response.is_success:
                sys.exit(f"{route}: {response.text}")
            return response.json()

        yield url, key, fill(api)


def settle(page: Page) -> None:
    """Live pages hold a stream open, so the network is never idle: wait until the page stops changing."""
    page.locator("h1").first.wait_for()
    before = None
    for _ in range(40):
        page.wait_for_timeout(300)
        now = page.locator("body").inner_text()
        if now == before and not page.locator(".loading").count():
            return
        before = now


def clash(page: Page, workflow: str) -> None:
    """Edits a draft that has just been changed elsewhere."""
    path = f"/api/workflows/{workflow}/draft"
    draft = page.request.get(path).json()
    page.request.put(path, data={"yaml": draft["yaml"] + "# Elsewhere.\n", "revision": draft["revision"]})
    page.get_by_label("Prompt", exact=True).fill("Sort the ticket.")
    page.get_by_text("was changed elsewhere").wait_for()


def capture(browser: Browser, url: str, key: str, ids: dict[str, str], options: argparse.Namespace) -> None:
    context = browser.new_context(
        base_url=url,
        viewport={"width": 390, "height": 844} if options.phone else {"width": 1440, "height": 900},
        color_scheme="dark" if options.dark else "light",
        reduced_motion="reduce",
        locale="en-US",
    )
    context.request.post("/api/session", data={"token": key})
    page = context.new_page()
    page.on("dialog", lambda dialog: dialog.accept())
    for name, (address, *clicks) in SHOTS.items():
        if not re.search(options.only, name):
            continue
        if name == "sign-in":
            context.clear_cookies()
        page.goto((address if address.startswith("/") else f"/p/{{project}}/{address}").format(**ids))
        settle(page)
        for selector in clicks:
            page.locator(selector).first.click()
            settle(page)
        if name == "palette":
            page.keyboard.press("Control+k")
            settle(page)
        if name == "builder-conflict":
            clash(page, ids["router"])
        path = options.folder / f"{name}{'-dark' * options.dark}{'-phone' * options.phone}.png"
        page.screenshot(path=path)
        print(path, flush=True)
    context.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dark", action="store_true", help="use the dark theme")
    parser.add_argument("--phone", action="store_true", help="use a phone's width")
    parser.add_argument("--only", default="", metavar="PATTERN", help="take the shots whose names match")
    options = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH.")
    with serve() as (url, key, ids), sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        capture(playwright.chromium.launch(executable_path=chromium, args=quiet), url, key, ids, options)


if __name__ == "__main__":
    main()
