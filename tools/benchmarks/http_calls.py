"""Client CPU for an agent's model call over loopback HTTP, beside Agno, Agent Framework and LangChain.

    uv run --with agno --with agent-framework-openai --with langchain --with langchain-openai \
        tools/benchmarks/http_calls.py

Every framework runs its own agent class on its default OpenAI Chat Completions client. The server is
another process, so its work is not counted. Each call gets a history that has never been sent before.
A chunk's cost is the difference between a long stream and a short one, each written in one burst.
"""

import argparse
import asyncio
import itertools
import json
import os
import statistics
import subprocess
import sys
import time

from figures import beside_best, ratio_table, table

MODEL, KEY, PROMPT = "gpt-4o-mini", "not-a-key", "You are a helpful assistant."
SHORT_STREAM, LONG_STREAM = 10, 1010
TARGETS = {"short call": 2, "50 messages": 3, "streamed chunk": 5}


def reply(words, streamed):
    base = {"id": "chatcmpl-1", "created": 1, "model": MODEL, "system_fingerprint": "fp_1"}
    usage = {"prompt_tokens": 20, "completion_tokens": words, "total_tokens": 20 + words}
    if not streamed:
        choice = {"index": 0, "message": {"role": "assistant", "content": "word " * words}}
        body = {**base, "object": "chat.completion", "choices": [{**choice, "finish_reason": "stop"}]}
        data = json.dumps({**body, "usage": usage}).encode()
        return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (
            len(data),
            data,
        )
    base["object"] = "chat.completion.chunk"
    deltas = [{"role": "assistant", "content": ""}, *[{"content": "word "}] * words, {}]
    events = [
        {**base, "choices": [{"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}]}
        for delta in deltas
    ]
    texts = [*map(json.dumps, [*events, {**base, "choices": [], "usage": usage}]), "[DONE]"]
    lines = [f"data: {text}\n\n".encode() for text in texts]
    head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
    return head + b"".join(b"%x\r\n%b\r\n" % (len(line), line) for line in [*lines, b""])


async def serve():
    replies = {
        (n, streamed): reply(n, streamed) for n in (SHORT_STREAM, LONG_STREAM) for streamed in (False, True)
    }

    async def handle(reader, writer):
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                body = await reader.readexactly(int(head.split(b"content-length:")[1].split(b"\r")[0]))
                words = LONG_STREAM if b"at length" in body else SHORT_STREAM
                writer.write(replies[words, bool(json.loads(body).get("stream"))])
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    server = await asyncio.start_server(handle, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


# Each contender gives `call(turns) -> text` and `stream(text)`, which yields the pieces of the answer.


def stretto(url):
    from stretto_patterns import Agent, Message
    from stretto_providers import model

    agent = Agent("assistant", model(f"openai:{MODEL}", base_url=url, api_key=KEY), PROMPT)

    async def call(turns):
        return (await agent.run([Message(role, text) for role, text in turns])).content

    async def stream(text):
        async for chunk in agent.stream(text):
            if chunk.chunk_type == "text":
                yield chunk.content

    return call, stream


def agno(url):
    from agno.agent import Agent
    from agno.models.message import Message
    from agno.models.openai import OpenAIChat

    agent = Agent(model=OpenAIChat(id=MODEL, base_url=url, api_key=KEY), instructions=PROMPT, telemetry=False)

    async def call(turns):
        return (await agent.arun([Message(role=role, content=text) for role, text in turns])).content

    async def stream(text):
        async for event in agent.arun(text, stream=True):
            yield event.content or ""

    return call, stream


def agent_framework(url):
    from agent_framework import Agent, Message
    from agent_framework_openai import OpenAIChatCompletionClient

    agent = Agent(client=OpenAIChatCompletionClient(MODEL, base_url=url, api_key=KEY), instructions=PROMPT)

    async def call(turns):
        return (await agent.run([Message(role, [text]) for role, text in turns])).text

    async def stream(text):
        async for update in agent.run(text, stream=True):
            yield update.text

    return call, stream


def langgraph(url):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    agent = create_agent(ChatOpenAI(model=MODEL, base_url=url, api_key=KEY), system_prompt=PROMPT)

    async def call(turns):
        return (await agent.ainvoke({"messages": turns}))["messages"][-1].content

    async def stream(text):
        async for message, _ in agent.astream({"messages": [("user", text)]}, stream_mode="messages"):
            yield message.content

    return call, stream


def langchain_model_alone(url):
    from langchain_openai import ChatOpenAI

    llm = ChatOpenAI(model=MODEL, base_url=url, api_key=KEY)

    async def call(turns):
        return (await llm.ainvoke([("system", PROMPT), *turns])).content

    async def stream(text):
        async for chunk in llm.astream([("system", PROMPT), ("user", text)]):
            yield chunk.content

    return call, stream


CONTENDERS = {
    "Stretto": stretto,
    "Agno": agno,
    "Agent Framework": agent_framework,
    "LangGraph": langgraph,
    "LangChain's model alone": langchain_model_alone,
}
serial = itertools.count()


def history(length):
    filler = "My order has not arrived, and I would like to know where it is. " * 3
    return [
        ("assistant" if (length - n) % 2 == 0 else "user", f"{next(serial)}: {filler}") for n in range(length)
    ]


async def measure(call, stream, calls):
    async def per_call(length):
        histories = [history(length) for _ in range(calls)]
        started = time.process_time()
        for turns in histories:
            assert await call(turns) == "word " * SHORT_STREAM
        return (time.process_time() - started) / calls

    async def per_stream(text, words):
        started = time.process_time()
        for _ in range(3):
            assert "".join([piece async for piece in stream(text)]) == "word " * words
        return (time.process_time() - started) / 3

    extra = await per_stream("Answer at length.", LONG_STREAM) - await per_stream("Answer.", SHORT_STREAM)
    return await per_call(1), await per_call(50), extra / (LONG_STREAM - SHORT_STREAM)


async def compare(url, rounds, calls):
    contenders = {name: make(url) for name, make in CONTENDERS.items()}
    samples = {name: [] for name in contenders}
    # Taking turns spreads any drift of the machine over all of them. The first round warms up.
    for _ in range(rounds + 1):
        for name, contender in contenders.items():
            samples[name].append(await measure(*contender, calls))
    medians = {
        name: [statistics.median(column) * 1e6 for column in zip(*rows[1:], strict=True)]
        for name, rows in samples.items()
    }
    table(["CPU µs", *map(str.capitalize, TARGETS)], [[name, *row] for name, row in medians.items()])
    ours = medians.pop("Stretto")
    ratios = [
        beside_best(what.capitalize(), ours[n], {name: row[n] for name, row in medians.items()}, target)
        for n, (what, target) in enumerate(TARGETS.items())
    ]
    print(ratio_table(ratios))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--calls", type=int, default=100)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        asyncio.run(serve())
        return
    os.environ.update(
        AGNO_TELEMETRY="false",
        LANGSMITH_TRACING="false",
        LANGCHAIN_TRACING_V2="false",
        ENABLE_INSTRUMENTATION="false",
    )
    with subprocess.Popen([sys.executable, __file__, "--serve"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
            asyncio.run(compare(url, arguments.rounds, arguments.calls))
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
