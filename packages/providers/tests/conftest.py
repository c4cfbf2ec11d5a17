import asyncio
import socket
import threading
from functools import cache

import pytest

from stretto_providers import Price, model

from .api_server import KEY, Server


@pytest.fixture(scope="session")
def _server_loop():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


def _serve(loop):
    server = Server()
    asyncio.run_coroutine_threadsafe(server.start(), loop).result()
    yield server
    asyncio.run_coroutine_threadsafe(server.runner.cleanup(), loop).result()
    assert not server.refused


@pytest.fixture
def server(_server_loop):
    yield from _serve(_server_loop)


@pytest.fixture
def backup_server(_server_loop):
    yield from _serve(_server_loop)


class Running:
    """A gateway under uvicorn on a loopback port, with one key."""

    def __init__(self, gateway, loop):
        import uvicorn

        self.gateway, self.key = gateway, gateway.keys.create(f"caller{len(gateway.keys.list_keys())}")
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url, self._loop = f"http://127.0.0.1:{listener.getsockname()[1]}", loop
        self._server = uvicorn.Server(uvicorn.Config(gateway, log_config=None))
        self._server.config.load()
        self._server.lifespan = self._server.config.lifespan_class(self._server.config)
        asyncio.run_coroutine_threadsafe(self._server.startup([listener]), loop).result()

    def stop(self):
        """Without uvicorn's pauses, which would take longer than the tests."""

        async def stop():
            self._server.servers[0].close()
            for connection in list(self._server.server_state.connections):
                connection.transport.abort()
            await self._server.lifespan.shutdown()

        asyncio.run_coroutine_threadsafe(stop(), self._loop).result()
        self.gateway.keys.close()

    def openai(self, key=None):
        import openai

        return openai.OpenAI(
            base_url=f"{self.url}/v1", api_key=key or self.key, max_retries=0, http_client=_http()
        )

    def anthropic(self, key=None):
        import anthropic

        return anthropic.Anthropic(
            base_url=self.url, api_key=key or self.key, max_retries=0, http_client=_http()
        )

    def request(self, method, path, body=None, key=None, headers=None, **options):
        headers = {"authorization": f"Bearer {key or self.key}", **(headers or {})}
        return _http().request(method, self.url + path, json=body, headers=headers, **options)

    def ask(self, dialect, model, text="Hi", /, key=None, headers=None, **fields):
        path, body = self.question(dialect, model, text)
        return self.request("POST", path, body | fields, key, headers)

    @staticmethod
    def question(dialect, model, text="Hi"):
        messages = [{"role": "user", "content": text}]
        return {
            "chat": ("/v1/chat/completions", {"model": model, "messages": messages}),
            "responses": ("/v1/responses", {"model": model, "input": text}),
            "messages": ("/v1/messages", {"model": model, "messages": messages, "max_tokens": 2000}),
        }[dialect]


@cache
def _http():
    import httpx2

    return httpx2.Client(trust_env=False, timeout=30, limits=httpx2.Limits(max_keepalive_connections=0))


@pytest.fixture
def gateway(_server_loop, server, tmp_path):
    """Starts gateways whose models `chat`, `responses` and `messages` are the server's three APIs."""
    from stretto_providers import Gateway, KeyStore

    started = []

    def start(models=None, keys=tmp_path / "keys.db", **options):
        own = {"base_url": server.url, "api_key": KEY, "price": Price(3, 15, 0.3, 3.75)}
        names = {"chat": "chat", "responses": "responses", "messages": "anthropic"}
        models = {name: model(BACKENDS[backend], **own) for name, backend in names.items()} | (models or {})
        started.append(Running(Gateway(KeyStore(keys), models, **options), _server_loop))
        return started[-1]

    yield start
    for running in started:
        running.stop()


@pytest.fixture
def dead_url():
    """A port of ours on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


BACKENDS = {
    "chat": "openai:my-model",
    "responses": "openai-responses:gpt-5-mini",
    "anthropic": "anthropic:claude-sonnet-4-6",
    "gemini": "gemini:gemini-3.5-flash",
    "ollama": "ollama:qwen3:8b",
    "litellm-openai": "litellm:openai/my-model",
    "litellm-anthropic": "litellm:anthropic/claude-sonnet-4-6",
}


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def make(backend, server):
    """Builds the backend's provider, pointed at the server."""

    def make(url=server.url, **options):
        url += "/v1" if backend == "litellm-openai" else ""
        return model(
            BACKENDS[backend], **{"base_url": url, "api_key": KEY, "max_retry_wait": 0.05, **options}
        )

    return make
