"""`stretto mcp`."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stretto_studio.cli import options

if TYPE_CHECKING:
    from stretto_blueprint import RuntimeGraph
    from stretto_patterns import Result
    from stretto_studio.launch import Launch
    from stretto_trace import BaseJournal


def mcp(
    file: options.File,
    workflows: Annotated[
        list[str] | None, typer.Argument(metavar="WORKFLOW", help="Serve only these. Default: all.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            "--port", min=0, max=65_535, help="Serve HTTP on loopback, not stdio. 0 takes a free one."
        ),
    ] = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Run on stand-ins.")] = False,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    price: options.Price = None,
    budget: options.Budget = None,
    home: options.Home = None,
) -> None:
    """Serve a blueprint's workflows as MCP tools."""
    import asyncio
    import sys
    from contextlib import ExitStack, redirect_stdout, suppress

    from stretto_studio.cli.terminal import session
    from stretto_studio.launch import Launch, open_journal
    from stretto_toolkit import create_stretto_server, serve_stdio

    with session(False, home), ExitStack() as stack:
        mode: Any = "simulated" if simulate else "real"
        launch = Launch(str(file), "", mode, options.model_choice(model, base_url, price), budget)
        spec = launch.load()
        with redirect_stdout(sys.stderr):  # what a module prints as it is imported must miss the wire
            graph = stack.enter_context(launch.compile(spec, workflows or list(spec.workflows)))
        graph.wire_journal(journal := stack.enter_context(open_journal()))
        served: dict[str, Any] = {
            name: _Workflow(replace(launch, workflow=name), graph, journal)
            for name in workflows or spec.workflows
        }
        server = create_stretto_server(served, name=spec.metadata.name)
        with suppress(KeyboardInterrupt):
            asyncio.run(serve_stdio(server) if port is None else _serve_http(server, port))


@dataclass
class _Workflow:
    """Its runs are stored as those of `stretto run` are, so `stretto runs` can answer and resume them."""

    launch: Launch
    graph: RuntimeGraph
    journal: BaseJournal

    @property
    def description(self) -> str:
        metadata = self.graph.spec.metadata
        label = "[simulated] " if self.launch.mode == "simulated" else ""
        what = f"{label}Run the workflow {self.launch.workflow} of {metadata.name}."
        return f"{what} {metadata.description}".strip()

    async def run(self, input: str, run_id: str | None = None, thread: str | None = None) -> Result:
        launch, spec = self.launch, self.graph.spec
        if run_id:
            launch.continues(spec, self.journal, run_id)
        if thread and launch.mode == "simulated":
            thread = f"simulated:{thread}"
        labels = launch.labels(spec)
        return await self.graph.run(launch.workflow, input, run_id=run_id, thread=thread, labels=labels)


async def _serve_http(server: Any, port: int) -> None:
    import secrets
    import socket

    import uvicorn

    from stretto_blueprint.cli.terminal import say
    from stretto_protocols import ConfigError
    from stretto_toolkit import mcp_http_app

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise ConfigError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from None
    given = os.environ.get("STRETTO_API_KEY", "").strip()
    key = given or secrets.token_urlsafe(24)
    say(f"Listening on http://127.0.0.1:{listener.getsockname()[1]}/mcp")
    say(f"Send the header Authorization: Bearer {'STRETTO_API_KEY' if given else key}")
    config = uvicorn.Config(mcp_http_app(server, key), log_level="warning", ws="none")
    await uvicorn.Server(config).serve([listener])
