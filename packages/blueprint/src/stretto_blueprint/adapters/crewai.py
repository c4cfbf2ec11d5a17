"""CrewAI: an `Agent` for each blueprint agent, run by CrewAI's `AgentExecutor`."""

from __future__ import annotations

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Any, ClassVar

from pydantic import create_model

from stretto_blueprint.adapters.base import Capability
from stretto_blueprint.adapters.engine import EngineAdapter
from stretto_blueprint.adapters.turns import AgentSetup, Turn, current_turn
from stretto_protocols import ConfigError, Schema


class CrewAIAdapter(EngineAdapter):
    name = "crewai"
    capabilities = Capability.NATIVE_TOOL_CALLING | Capability.SYNC_EXECUTION
    requires = ("crewai",)
    environment: ClassVar = {
        "CREWAI_DISABLE_TELEMETRY": "true",
        "CREWAI_DISABLE_TRACKING": "true",
        "CREWAI_DISABLE_VERSION_CHECK": "true",
        "CREWAI_TRACING_ENABLED": "false",
        # Without it, a machine's first run is traced anyway, and CrewAI then asks whether to upload it.
        "CREWAI_TESTING": "true",
    }

    def build_agent(self, setup: AgentSetup) -> Any:
        crewai = _import_crewai()
        from crewai.llms.providers.openai.completion import OpenAICompletion
        from crewai.utilities.string_utils import sanitize_tool_name

        if len({sanitize_tool_name(spec.name) for spec in setup.tools}) < len(setup.tools):
            raise ConfigError(
                f"CrewAI cannot tell two tools of '{setup.name}' apart: their names differ only in case, "
                "_ or -. Rename one."
            )
        llm = OpenAICompletion(model=setup.model, **setup.connection)
        # Its `client_params` go to both of its SDK clients, and no HTTP client suits both.
        llm._client = llm._client.with_options(http_client=setup.http_client(sync=True))
        return crewai.Agent(
            role=setup.name,
            goal=setup.description or setup.name,
            backstory=setup.prompt or setup.name,
            llm=llm,
            tools=[_tool(setup, spec) for spec in setup.tools],
        )

    async def answer(self, agent: Any, turn: Turn) -> str:
        # The executor blocks, so in a shared pool a few agents would hold every thread.
        pool = ThreadPoolExecutor(1, "crewai")
        try:
            return await asyncio.wrap_future(pool.submit(copy_context().run, _execute, agent, turn))
        finally:
            pool.shutdown(wait=False)


def _execute(agent: Any, turn: Turn) -> str:
    """As `Agent.kickoff`, which would also reword the prompt and fetch spreadsheets that the input names."""
    from crewai.agents.agent_executor import AgentExecutor
    from crewai.utilities.agent_utils import parse_tools
    from crewai.utilities.prompts import StandardPromptResult

    setup = turn.setup
    # CrewAI would rename the tools, and make each optional parameter a required one.
    body = turn.body | ({"tools": setup.tool_definitions} if setup.tools else {})
    executor = AgentExecutor(
        agent=agent,
        llm=agent.llm.model_copy(update={"additional_params": {"extra_body": body}}),
        prompt=StandardPromptResult(prompt="{input}"),
        tools=parse_tools(agent.tools),
        original_tools=agent.tools,
        max_iter=setup.max_turns + 1,
        respect_context_window=False,
        use_better_compaction=False,
    )
    # With no tools it would read answers as commands: obey "Action:", and cut at "Final Answer:".
    vars(executor).update(_check_native_tool_support=lambda: True, _openai_tools=None)
    *earlier, last = turn.messages
    history = [{"role": "system", "content": setup.prompt}, *earlier] if setup.prompt else earlier
    # Each placeholder stands for itself, so that an input which holds one stays as it is.
    result = executor.invoke(
        {"input": last["content"], "history": history, "tools": "{tools}", "tool_names": "{tool_names}"}
    )
    return str(result["output"])


def _tool(setup: AgentSetup, spec: Schema) -> Any:
    from crewai.tools import BaseTool

    class BlueprintTool(BaseTool):  # type: ignore[misc]
        def _run(self, /, **arguments: Any) -> str:
            if turn := current_turn.get():
                return turn.call_tool_from_thread(spec.name, arguments)
            return asyncio.run(setup.call_tool(spec.name, arguments))

    # A schema with no fields lets the arguments through to the tool's own validation.
    return BlueprintTool(name=spec.name, description=spec.description, args_schema=create_model("Arguments"))


@cache
def _import_crewai() -> Any:
    """Importing it would load a `.env` file into the environment, keys and addresses included."""
    name = "PYTHON_DOTENV_DISABLED"
    before, os.environ[name] = os.environ.get(name), "1"
    try:
        import crewai
    finally:
        del os.environ[name]
        os.environ.update({} if before is None else {name: before})
    return crewai
