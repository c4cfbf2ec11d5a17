"""Chromium on a real `stretto serve`. STRETTO_UI_DIR tests a build other than the installed one."""

import json
import os
import secrets
import shutil
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from ..conftest import Api

HERE = Path(__file__).parent
AXE = HERE.parents[1] / "web/node_modules/axe-core/axe.min.js"
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

# Only a failure waits this long, and on a busy machine a server's first answer can take many seconds.
PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.slow)
    item.add_marker(pytest.mark.timeout(600))


# Not for the session: while Playwright is open it holds the thread's event loop, which async tests need.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if program is None:
        missing = pytest.fail if os.environ.get("STRETTO_SERVICES_REQUIRED") == "1" else pytest.skip
        missing("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def launch(spawn, tmp_path):
    """`launch(*words, **variables)` starts a server as a process. It gives that, and what it announced."""

    def start(*words, **variables):
        log = tmp_path / "server.log"
        with log.open("a") as errors:
            process = spawn(*words, "--json", env=os.environ | variables, stderr=errors)
        printed = ""
        for line in process.stdout:
            printed += line
            if line == "}\n":
                break
        if '"url":' not in printed:
            pytest.fail(f"The server did not start:\n{printed}{log.read_text()}", pytrace=False)
        return process, json.loads(printed)

    return start


@pytest.fixture
def serve(launch, server):
    """`serve(*arguments, **variables)` starts `stretto serve` as a process, and gives an admin's client.

    Every agent's model is on the loopback `server`. The `api` fixture is `serve("desk.yaml")`.
    """
    key = secrets.token_hex(16)

    def start(*arguments, model=True, **variables):
        choice = ["--model", "openai-chat:gpt-4o-mini", "--base-url", server.url] if model else []
        process, announced = launch(
            "serve", "--port", "0", *arguments, *choice, **{"STRETTO_API_KEY": key} | variables
        )
        client = Api(base_url=announced["url"], headers={"authorization": f"Bearer {key}"}, timeout=60)
        client.url, client.key, client.process = announced["url"], key, process
        client.studio, client.cleanup = None, cleanup
        return cleanup.enter_context(client)

    with ExitStack() as cleanup:
        yield start


@pytest.fixture
def visit(browser):
    """`visit(api)` gives a signed-in page of that server. Other options go to Playwright's `new_context`.

    A console error or a request to another host fails the test. If the test provokes an error, it says so
    with `page.expected_errors.append("status of 409")`.
    """
    pages, problems = [], []

    def open_page(api, signed_in=True, **options):
        defaults = {"base_url": api.url, "viewport": {"width": 1440, "height": 900}, "locale": "en-US"}
        context = browser.new_context(**defaults | options)
        context.set_default_timeout(PATIENCE_MS)
        if signed_in:
            assert context.request.post("/api/session", data={"token": api.key}).ok
        page = context.new_page()
        page.expected_errors = []

        def report(text):
            if not any(part in text for part in page.expected_errors):
                problems.append(text)

        def is_elsewhere(url):
            parts = urlsplit(url)
            return parts.scheme in ("http", "https") and parts.netloc != urlsplit(api.url).netloc

        def refuse(route):
            report(f"A request to another host: {route.request.url}")
            route.abort()

        context.route(is_elsewhere, refuse)
        page.on("pageerror", lambda error: report(f"Uncaught: {error.stack or error.message}"))
        page.on(
            "console", lambda line: line.type == "error" and report(f"{line.text} {line.location['url']}")
        )
        pages.append(page)
        return page

    yield open_page
    found = list(problems)
    for page in pages:
        page.context.close()
    assert not found, "\n".join(found)


@pytest.fixture
def page(api, visit):
    """A signed-in page of the server that has desk.yaml."""
    return visit(api)


@pytest.fixture
def accessible():
    """`accessible(page)` fails on axe's serious and critical findings."""
    assert AXE.exists(), "Run `npm ci` in packages/studio/web."

    def check(page):
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE.read_text())
        # Text that is fading in has too little contrast.
        page.add_style_tag(content="* { animation: none !important }")
        results = page.evaluate("axe.run({resultTypes: ['violations'], iframes: false, preload: false})")
        found = [
            f"{violation['id']} at {node['html'][:200]}\n{node['failureSummary']}"
            for violation in results["violations"]
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"]
        ]
        assert not found, "\n".join([page.url, *found])

    return check
