"""A scripted Chat Completions server on this machine, for testing adapters."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from stretto_protocols import ToolCall


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    body: dict[str, Any]

    def text(self, *roles: str) -> str:
        """The text of its messages in these roles."""
        contents = [each.get("content") for each in self.body.get("messages", ()) if each["role"] in roles]
        return "\n".join(
            content if isinstance(content, str) else "".join(part["text"] for part in content or ())
            for content in contents
        )

    @property
    def prompt(self) -> str:
        return self.text("system", "developer")


@dataclass
class CutOff:
    """An answer that reached the length limit."""

    text: str


#: Text, tool calls, a cut answer, or the status of an HTTP error.
Reply = str | list[ToolCall] | CutOff | int


@dataclass
class LoopbackModel:
    """Answers each request with what `script` gives for it, and keeps the `requests`."""

    script: Callable[[Request], Reply]
    requests: list[Request] = field(default_factory=list)

    def __enter__(self) -> Self:
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                is_chat = self.path == "/v1/chat/completions"
                headers = {key.lower(): value for key, value in self.headers.items()}
                request = Request(self.path, headers, json.loads(content) if is_chat else {})
                model.requests.append(request)
                status, data = _completion(model.script(request) if is_chat else 404, len(model.requests))
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(data).encode())

            do_GET = do_POST

            def log_message(self, *_: Any) -> None:
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


def _completion(reply: Reply, number: int) -> tuple[int, dict[str, Any]]:
    if isinstance(reply, int):
        return reply, {"error": {"message": "The script refuses this request."}}
    message: dict[str, Any] = {"role": "assistant", "content": None}
    if isinstance(reply, list):
        reason, message["tool_calls"] = "tool_calls", []
        for index, call in enumerate(reply):
            arguments = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
            function = {"name": call.name, "arguments": arguments}
            message["tool_calls"].append(
                {"id": f"c{number}_{index}", "type": "function", "function": function}
            )
    else:
        reason, message["content"] = ("length", reply.text) if isinstance(reply, CutOff) else ("stop", reply)
    return 200, {
        "id": f"completion-{number}",
        "object": "chat.completion",
        "created": 1,
        "model": "loopback",
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
    }
