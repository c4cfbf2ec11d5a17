"""A small MCP server of the handshake era, with no imports to wait for. It logs its calls in argv[1]."""

import json
import os
import sys

OBJECT = {"type": "object", "properties": {"text": {"type": "string"}}}
READ_ONLY = {"annotations": {"readOnlyHint": True}}
PAGES = [
    [{"name": "read", **READ_ONLY}, {"name": "pid", **READ_ONLY}, {"name": "env", **READ_ONLY}],
    [{"name": name} for name in ("delete_thread", "fail", "die", "hang", "files.list", "picture")],
]


def call(name, text):
    with open(sys.argv[1], "a") as log:
        log.write(f"{name}\n")
    if name == "die":
        os._exit(1)
    if name == "picture":
        return {"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]}
    answer = {"pid": str(os.getpid()), "env": os.environ.get(text, "unset")}.get(name, f"{name} {text}")
    return {"content": [{"type": "text", "text": answer}], "isError": name == "fail"}


for line in sys.stdin:
    message = json.loads(line)
    method, params = message.get("method"), message.get("params") or {}
    if "id" not in message or params.get("name") == "hang":
        continue
    if method == "initialize":
        info = {"serverInfo": {"name": "small", "version": "1"}, "capabilities": {"tools": {}}}
        reply = {"result": {"protocolVersion": "2025-06-18", **info}}
    elif method == "tools/list":
        page = int(params.get("cursor") or 0)
        tools = [{"inputSchema": OBJECT, **tool} for tool in PAGES[page]]
        reply = {"result": {"tools": tools, **({} if page else {"nextCursor": "1"})}}
    elif method == "tools/call":
        reply = {"result": call(params["name"], (params.get("arguments") or {}).get("text", ""))}
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
