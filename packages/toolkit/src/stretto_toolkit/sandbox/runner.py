"""The program that a CPython sandbox starts. It is passed as text, and needs only the standard library.

The request comes on stdin. What the code prints goes to stdout. Stderr carries a line that says that
the program started, and then `=` and the result, `!` and an error, or `M` for a lack of memory.
"""

import json
import os
import sys
from typing import Any


def call(source: str, args: str, namespace: dict[str, Any]) -> str:
    try:
        exec(compile(source, "<code>", "exec"), namespace)
        return "=" + json.dumps(namespace["main"](json.loads(args)), allow_nan=False, ensure_ascii=False)
    except MemoryError:
        return "M"
    except BaseException as error:
        where, frame = "", error.__traceback__
        while frame:
            if frame.tb_frame.f_code.co_filename == "<code>":
                where = ", in: " + source.split("\n")[frame.tb_lineno - 1].strip()
            frame = frame.tb_next
        return f"!{type(error).__name__}: {str(error)[:1000]}{where}"


def serve() -> None:
    import resource

    request = json.load(sys.stdin)
    for name, most in request["limits"].items():
        kind = getattr(resource, name)
        ceiling = resource.getrlimit(kind)[1]
        limit = most if ceiling == resource.RLIM_INFINITY else min(most, ceiling)
        resource.setrlimit(kind, (limit, limit))
    sys.path += request["path"]
    with os.fdopen(os.dup(2), "wb") as channel:
        os.dup2(1, 2)
        channel.write(b"\0started\n")
        channel.flush()
        channel.write(call(request["source"], request["args"], {"__name__": "code"}).encode(errors="replace"))
    os._exit(0)  # without waiting for threads that the code left running


if __name__ == "__main__":
    serve()
