"""Agents, workflows, a factory and a planner as an MCP server."""

from __future__ import annotations

import hmac
import logging
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from stretto_protocols import (
    ConfigError,
    Runnable,
    RunPaused,
    StrettoError,
    ToolError,
    describe,
    did_you_mean,
    register_secret,
    scrub,
)
from stretto_toolkit.mcp.manager import tool_name
from stretto_toolkit.tools import SchemaTool, object_schema, text

if TYPE_CHECKING:
    from mcp.server.lowlevel import Server
    from mcp.types import CallToolResult

logger = logging.getLogger("stretto")

_RUN_OPTIONS = {
    "thread": text("Calls with the same thread share a conversation."),
    "run_id": text("Only to fetch the answer of an earlier call that had to wait; give the same input."),
}


class Factory(Protocol):
    """What the server needs of an `AgentFactory`."""

    def spec_schema(self) -> dict[str, Any]: ...

    def spawn(self, spec: Mapping[str, Any], /) -> Runnable: ...


def create_stretto_server(
    workflows: Mapping[str, Runnable] | Iterable[Runnable] = (),
    *,
    factory: Factory | None = None,
    meta: Runnable | None = None,
    name: str = "stretto",
    max_agents: int = 100,
) -> Server[Any]:
    """The official SDK's server, with a tool for each workflow.

    `factory` adds `create_agent`, `run_agent` and `list_agents`, and `meta` adds `solve_goal`.
    """
    from mcp import types
    from mcp.server.lowlevel import Server

    if not isinstance(workflows, Iterable):
        raise ConfigError(
            f"The first argument is a list or dict of workflows, not a {type(workflows).__name__}. "
            "Give a factory as factory=, and a meta-orchestrator as meta=."
        )
    named = workflows.items() if isinstance(workflows, Mapping) else [(w.name, w) for w in workflows]
    offered = [_runner(tool_name(key), flow, "input", f"Run the workflow {key}.") for key, flow in named]
    if factory is not None:
        offered += _Agents(factory, max_agents).tools()
    if meta is not None:
        offered.append(
            _runner("solve_goal", meta, "goal", "Have a team of agents planned and run for a goal.")
        )
    tools = {tool.name: tool for tool in offered}
    if not tools or len(tools) < len(offered):
        raise ConfigError("A server needs workflows with distinct names, a factory or a meta-orchestrator.")

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        specs = [tool.spec for tool in offered]
        return types.ListToolsResult(
            tools=[types.Tool(name=s.name, description=s.description, input_schema=s.schema) for s in specs]
        )

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> CallToolResult:
        if params.name not in tools:
            return _failed(f"There is no tool '{params.name}'. {did_you_mean(params.name, [*tools])}")
        return await _answer(tools[params.name], params.arguments or {})

    return Server(name, on_list_tools=list_tools, on_call_tool=call_tool)


def _runner(name: str, flow: Runnable, key: str, fallback: str) -> SchemaTool:
    schema = object_schema(*_RUN_OPTIONS, **{key: text("What to do.")}, **_RUN_OPTIONS)
    return SchemaTool(name, getattr(flow, "description", "") or fallback, schema, partial(_run, flow, key))


async def _run(flow: Any, key: str, arguments: dict[str, Any]) -> dict[str, Any]:
    options = {option: arguments[option] for option in _RUN_OPTIONS if arguments.get(option)}
    result = await flow.run(arguments[key], **options)
    output = result.output if hasattr(result, "output") else result.content
    return {"status": "completed", "output": output, "run_id": result.run_id}


async def _answer(tool: SchemaTool, arguments: dict[str, Any]) -> CallToolResult:
    try:
        tool.validate(arguments)
    except ValueError as error:
        return _failed(f"Invalid arguments: {error}")
    try:
        data = await tool.invoke(arguments)
    except RunPaused as pause:
        # The caller is usually a model, so it is given no way to answer for a person.
        pending = [{"id": each.id, "kind": each.kind, "prompt": each.prompt} for each in pause.pending]
        asked = " ".join(each.prompt for each in pause.pending)
        message = (
            f"Not done: the run waits for a person. {asked}\nOnce they have answered where this server "
            f"runs, call again with the same arguments and run_id '{pause.run_id}'."
        )
        return _result(message, {"status": "waiting", "run_id": pause.run_id, "pending": pending}, True)
    except StrettoError as error:
        return _failed(str(error), code=error.code, run_id=error.run_id)
    except Exception as error:
        logger.exception("The MCP tool '%s' failed.", tool.name)
        return _failed(f"It failed with a {type(error).__name__}. The server's log has the details.")
    return _result(data.get("output", describe(data)), data, False)


def _failed(message: str, **details: Any) -> CallToolResult:
    return _result(scrub(message), {"status": "failed", "error": scrub(message), **details}, True)


def _result(shown: str, data: dict[str, Any], is_error: bool) -> CallToolResult:
    from mcp.types import CallToolResult, TextContent

    return CallToolResult(content=[TextContent(text=shown)], structured_content=data, is_error=is_error)


class _Agents:
    """The agents that clients have created. They last as long as the server."""

    def __init__(self, factory: Factory, most: int) -> None:
        self.factory, self.most = factory, most
        self.agents: dict[str, Runnable] = {}

    def tools(self) -> list[SchemaTool]:
        task = {"name": text("The agent's name."), "input": text("What to do.")}
        run = object_schema(*_RUN_OPTIONS, **task, **_RUN_OPTIONS)
        return [
            SchemaTool(
                "create_agent", "Define an agent for run_agent.", self.factory.spec_schema(), self.create
            ),
            SchemaTool("run_agent", "Give a task to an agent from create_agent.", run, self.run),
            SchemaTool("list_agents", "List the agents from create_agent.", object_schema(), self.listing),
        ]

    async def create(self, spec: dict[str, Any]) -> dict[str, Any]:
        agent = self.factory.spawn(spec)
        if agent.name in self.agents:
            raise ToolError(f"There is an agent '{agent.name}' already. Choose another name.")
        if len(self.agents) >= self.most:
            raise ToolError(f"The server has max_agents={self.most} agents.")
        self.agents[agent.name] = agent
        return {"created": agent.name}

    async def run(self, arguments: dict[str, Any]) -> dict[str, Any]:
        name = arguments["name"]
        if name not in self.agents:
            raise ToolError(f"There is no agent '{name}'. {did_you_mean(name, [*self.agents])}")
        return await _run(self.agents[name], "input", arguments)

    async def listing(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {"agents": list(self.agents)}


async def serve_stdio(server: Server[Any]) -> None:
    """Serve on this process's stdin and stdout, until the client leaves."""
    from mcp.server.stdio import stdio_server

    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def mcp_http_app(server: Server[Any], api_key: str, *, host: str = "127.0.0.1") -> Any:
    """An ASGI app that serves streamable HTTP at `/mcp` to those who send `Authorization: Bearer KEY`."""
    from starlette.responses import JSONResponse

    if not api_key:
        raise ConfigError("An MCP server on HTTP needs an api_key.")
    register_secret(api_key)
    inner, expected = server.streamable_http_app(stateless_http=True, host=host), f"Bearer {api_key}".encode()

    async def app(scope: Any, receive: Any, send: Any) -> None:
        given = dict(scope.get("headers", ())).get(b"authorization", b"")
        if scope["type"] == "lifespan" or hmac.compare_digest(given, expected):
            await inner(scope, receive, send)
        else:
            error = {"code": -32600, "message": "Send the server's key as Authorization: Bearer KEY."}
            refusal = JSONResponse(
                {"jsonrpc": "2.0", "id": None, "error": error}, 401, {"www-authenticate": "Bearer"}
            )
            await refusal(scope, receive, send)

    return app
