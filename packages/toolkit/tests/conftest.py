import socket
import sys
import threading
import time
from pathlib import Path

import pytest


class Bus(list):
    def emit(self, event):
        self.append(event)

    def of(self, *kinds):
        return [event for event in self if event.event_type in kinds]


@pytest.fixture
def bus():
    return Bus()


@pytest.fixture
def calls(tmp_path):
    """The file in which the small server lists the calls that it got."""
    (path := tmp_path / "calls").touch()
    return path


@pytest.fixture
def small(calls):
    """The small server's entry in a configuration."""
    program = Path(__file__).with_name("stdio_server.py")
    return {"command": sys.executable, "args": ["-S", str(program), str(calls)]}


class Served:
    """An ASGI app on loopback."""

    def __init__(self, app, port=0):
        import uvicorn

        listener = socket.create_server(("127.0.0.1", port))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=0.01)
        self.server = uvicorn.Server(config)
        self.thread = threading.Thread(target=self.server.run, args=([listener],), daemon=True)
        self.thread.start()
        while not self.server.started and self.thread.is_alive():
            time.sleep(0.005)

    def stop(self):
        self.server.should_exit = True
        self.thread.join()


@pytest.fixture
def serve():
    from sse_starlette.sse import AppStatus

    started = []

    def start(app, port=0):
        AppStatus.should_exit = False  # global, and set when any server of this process stops
        started.append(Served(app, port))
        return started[-1]

    yield start
    for each in started:
        each.server.should_exit = True
    for each in started:
        each.stop()


@pytest.fixture
def official():
    """Makes a server of the official SDK. `official.log` lists the calls of all of them."""
    from mcp.server.mcpserver import MCPServer

    def make():
        server = MCPServer("weather", log_level="WARNING")

        @server.tool()
        def read(city: str) -> str:
            """Read the forecast."""
            make.log.append(city)
            return f"sunny in {city}"

        @server.tool()
        def delete_thread() -> str:
            make.log.append("deleted")
            return "deleted"

        return server

    make.log = []
    return make
