"""`stretto serve` beside LiteLLM's Python proxy: requests a second, added latency, memory, and leaks.

    uv venv /tmp/litellm && uv pip install --python /tmp/litellm 'litellm[proxy]'
    uv run tools/benchmarks/gateway.py --litellm /tmp/litellm/bin/litellm

The proxy's dependencies clash with ours, so it has an environment of its own. Each gateway is one worker
with a key and cost tracking. Ours also logs every call, and is measured again with a key that has a daily
budget, which LiteLLM has only with a database. The upstream answers at once. All of it stays on loopback,
and no measurement takes more than --seconds or --requests. It reads /proc, so it needs Linux.

On a busy machine, trust the CPU columns: the gateway's own time for a request, with 64 clients and alone.
"""

import argparse
import asyncio
import json
import os
import random
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import aiohttp
from figures import Ratio, ratio_table, table

MODEL, KEY = "gpt-4o-mini", "sk-benchmark-0123456789"
STRETTO = [sys.executable, "-c", "from stretto_studio.cli import main; main()"]
SENTENCE = "the order was sent to a wrong address and we need you to look at it again before noon"
HEAD = {"id": "chatcmpl-1", "created": 1, "model": MODEL}
USAGE = {"prompt_tokens": 20, "completion_tokens": 10, "total_tokens": 30}


def frame(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return (
        f"data: {json.dumps({**HEAD, 'object': 'chat.completion.chunk', 'choices': [choice]})}\n\n".encode()
    )


async def upstream(port):
    """Whole answers come at once. A stream sends a word, and its end only when /release is asked for."""
    choice = {"index": 0, "message": {"role": "assistant", "content": "word " * 10}, "finish_reason": "stop"}
    whole = json.dumps({**HEAD, "object": "chat.completion", "choices": [choice], "usage": USAGE}).encode()
    streams = set()

    def reply(data):
        return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (
            len(data),
            data,
        )

    async def handle(reader, writer):
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                if head.startswith(b"get"):
                    writer.write(reply(b"%d" % len(streams)))
                    for stream in list(streams) if b"/release" in head else ():
                        stream.write(frame({}, "stop") + b"data: [DONE]\n\n")
                        stream.close()
                    continue
                body = await reader.readexactly(int(head.split(b"content-length:")[1].split(b"\r")[0]))
                if len(body) < 1000 and json.loads(body).get("stream"):
                    streams.add(writer)
                    writer.write(
                        b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n"
                        + frame({"content": "word"})
                    )
                else:
                    writer.write(reply(whole))
        except (asyncio.IncompleteReadError, ConnectionError):
            streams.discard(writer)
            writer.close()

    await (await asyncio.start_server(handle, "127.0.0.1", port, backlog=4096, limit=2**20)).serve_forever()


def prompt(tokens):
    """A conversation in turns of up to 500 words. Each of these words is one token."""
    chance = random.Random(tokens)
    turns = [
        " ".join(chance.choices(SENTENCE.split(), k=min(500, tokens))) for _ in range(max(1, tokens // 500))
    ]
    roles = ["user", "assistant"]
    return [{"role": roles[(len(turns) - 1 - n) % 2], "content": text} for n, text in enumerate(turns)]


class Target:
    def __init__(self, port, key=KEY, pid=None):
        self.port, self.key, self.pid = port, key, pid

    def cpu_seconds(self):
        # The id that clock_getcpuclockid gives on Linux. /proc counts only hundredths of a second.
        return time.clock_gettime(~self.pid << 3 | 2)

    def megabytes(self):
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * resource.getpagesize() / 2**20

    def files(self):
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    async def load(self, path, body, clients, seconds, requests):
        """Each request's seconds, and the whole time. The client is bare, to leave the CPU to the gateway."""
        head = f"POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer {self.key}\r\n"
        data = f"{head}content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n".encode() + body
        times, began = [], time.perf_counter()

        async def client():
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            while (sent := time.perf_counter()) < began + seconds and len(times) < requests:
                writer.write(data)
                answer = (await reader.readuntil(b"\r\n\r\n")).lower()
                text = await reader.readexactly(int(answer.split(b"content-length:")[1].split(b"\r")[0]))
                assert answer.startswith(b"http/1.1 200"), text
                assert b"word word" in text
                times.append(time.perf_counter() - sent)
            writer.close()

        async with asyncio.timeout(seconds + 120):
            await asyncio.gather(*[client() for _ in range(clients)])
        return times, time.perf_counter() - began


@contextmanager
def started(command, folder, **environment):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment |= {"PATH": os.environ["PATH"], "HOME": folder, "STRETTO_HOME": folder}
    log = Path(folder, f"{port}.log")
    with log.open("wb") as output:
        process = subprocess.Popen(
            [*command, "--port", str(port)], cwd=folder, env=environment, stdout=output, stderr=output
        )
    try:
        for _ in range(9000):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0 or process.poll() is not None:
                    break
            time.sleep(0.02)
        assert process.poll() is None, log.read_text()
        yield Target(port, pid=process.pid)
    finally:
        process.kill()
        process.wait()


async def compare(direct, gateways, options):
    path = {"chat": "/v1/chat/completions", "messages": "/v1/messages"}[options.dialect]
    shown, ratios = [], []
    for label, tokens in (("short", 20), ("50,000 tokens", 50_000)):
        body = json.dumps({"model": MODEL, "max_tokens": 100, "messages": prompt(tokens)}).encode()
        rows = {}
        for name, target in gateways.items():
            await target.load(path, body, 4, 60, 20)  # its first calls import what they need
            floor, _ = await direct.load(path, body, 1, options.seconds / 4, 300)
            before = target.cpu_seconds()
            alone, _ = await target.load(path, body, 1, options.seconds, 500)
            cpu_alone = (target.cpu_seconds() - before) / len(alone) * 1000
            before = target.cpu_seconds()
            times, seconds = await target.load(path, body, 64, options.seconds, options.requests)
            cpu = (target.cpu_seconds() - before) / len(times) * 1000
            added = (statistics.median(alone) - statistics.median(floor)) * 1000
            rows[name] = row = (len(times) / seconds, added, cpu, cpu_alone, target.megabytes())
            shown.append([label, name, *row])
        if peer := rows.pop("LiteLLM", None):
            for name, row in rows.items():
                case = label + name.removeprefix("Stretto")
                ratios.append(Ratio(f"Requests a second, {case}", "LiteLLM", row[0] / peer[0], 10))
                ratios.append(Ratio(f"Added latency, {case}", "LiteLLM", peer[1] / row[1], 10))
            ours = max(row[4] for row in rows.values())
            ratios.append(Ratio(f"Memory, {label}", "LiteLLM", peer[4] / ours, 3))
    heads = ["Requests/s, 64 clients", "Added p50, ms", "CPU ms a request", "With one client", "Memory, MB"]
    table(["Prompt", "Gateway", *heads], shown, labels=2)
    if ratios:
        print(ratio_table(ratios))


async def leaks(direct, ours, options):
    """Rounds of open streams, half of them abandoned. After the first round, nothing should grow."""
    body = {"model": MODEL, "messages": prompt(20), "stream": True}
    url, half = f"http://127.0.0.1:{ours.port}/v1/chat/completions", options.streams // 2
    rows = []
    for number in range(1, options.rounds + 1):
        connector = aiohttp.TCPConnector(limit=0, force_close=True)
        async with asyncio.timeout(60), aiohttp.ClientSession(connector=connector) as http:

            async def upstream_holds(count, then="count"):
                while int(await (await http.get(f"http://127.0.0.1:{direct.port}/count")).text()) != count:
                    await asyncio.sleep(0.05)
                await (await http.get(f"http://127.0.0.1:{direct.port}/{then}")).read()

            headers = {"authorization": f"Bearer {ours.key}"}
            streams = await asyncio.gather(
                *[http.post(url, json=body, headers=headers) for _ in range(2 * half)]
            )
            await upstream_holds(2 * half)
            peak = ours.megabytes()
            for stream in streams[:half]:
                stream.close()
            await upstream_holds(half, "release")
            assert all([(await stream.text()).endswith("[DONE]\n\n") for stream in streams[half:]])
            await upstream_holds(0)
        await asyncio.sleep(0.3)
        rows.append([number, peak, ours.megabytes(), ours.files()])
    heads = [
        f"Round of {2 * half:,} streams, half abandoned",
        "MB while open",
        "MB after",
        "Open files after",
    ]
    table(heads, rows)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--litellm", help="the proxy's program; without it, only ours is measured")
    parser.add_argument(
        "--dialect", choices=["chat", "messages"], default="chat", help="messages is translated"
    )
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--port", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    if options.port:
        return asyncio.run(upstream(options.port))

    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        direct = stack.enter_context(started([sys.executable, os.path.abspath(__file__)], folder))
        url = f"http://127.0.0.1:{direct.port}/v1"
        ours = stack.enter_context(
            started([*STRETTO, "serve"], folder, STRETTO_API_KEY=KEY, OPENAI_BASE_URL=url)
        )
        create = [
            *STRETTO,
            "keys",
            "create",
            "capped",
            "--daily-usd",
            "100000",
            "--rpm",
            "1000000",
            "--home",
            folder,
        ]
        key = subprocess.run(create, capture_output=True, text=True, check=True).stdout.strip()
        gateways = {"Stretto": ours, "Stretto, budget": Target(ours.port, key, ours.pid)}
        if options.litellm:
            backend = {"model": f"openai/{MODEL}", "api_base": url, "api_key": "none"}
            config = {
                "model_list": [{"model_name": MODEL, "litellm_params": backend}],
                "general_settings": {"master_key": KEY},
                "litellm_settings": {
                    "telemetry": False,
                    "use_chat_completions_url_for_anthropic_messages": True,
                },
            }
            Path(folder, "litellm.yaml").write_text(json.dumps(config))
            command = [
                options.litellm,
                "--config",
                "litellm.yaml",
                "--host",
                "127.0.0.1",
                "--telemetry",
                "False",
            ]
            offline = {
                f"LITELLM_LOCAL_{name}": "True"
                for name in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS", "POLICY_TEMPLATES")
            }
            gateways["LiteLLM"] = stack.enter_context(
                started(command, folder, LITELLM_MODE="PRODUCTION", LITELLM_LOG="ERROR", **offline)
            )
        asyncio.run(compare(direct, gateways, options))
        asyncio.run(leaks(direct, gateways["Stretto, budget"], options))
    return None


if __name__ == "__main__":
    main()
