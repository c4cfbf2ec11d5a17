"""What the tests of the gateway share."""

import json
import socket
import time
from urllib.parse import urlsplit

import pytest

DIALECTS = ("chat", "responses", "messages")
by_dialect = pytest.mark.parametrize("dialect", DIALECTS)
by_upstream = pytest.mark.parametrize("upstream", DIALECTS)
NAMES = {"chat": "openai:m", "responses": "openai-responses:m", "messages": "anthropic:m"}


class Events(list):
    emit = list.append

    def payloads(self, kind):
        return [event.payload for event in self if event.event_type == kind]


def events_of(reply):
    lines = [line[6:] for line in reply.text.splitlines() if line.startswith("data: {")]
    return [json.loads(line) for line in lines]


def until(condition):
    for _ in range(2000):
        if condition():
            return
        time.sleep(0.005)
    pytest.fail("it never happened")


def raw_request(running, path, body=b"", length=None):
    address = urlsplit(running.url)
    client = socket.create_connection((address.hostname, address.port), 10)
    length = length or len(body)
    head = f"POST {path} HTTP/1.1\r\nhost: x\r\nx-api-key: {running.key}\r\ncontent-length: {length}"
    client.sendall(f"{head}\r\n\r\n".encode() + body)
    return client
