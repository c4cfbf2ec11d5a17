"""Running the gateway under uvicorn."""

from __future__ import annotations

import gc
import math
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from stretto_protocols import ConfigError
from stretto_providers.gateway.extra import require
from stretto_providers.gateway.limits import GatewayLimits

if TYPE_CHECKING:
    from starlette.types import ASGIApp


def serve(
    app: ASGIApp,
    host: str = "127.0.0.1",
    port: int = 8080,
    *,
    on_listen: Callable[[str], object] | None = None,
    on_stop: Callable[[], object] | None = None,
) -> None:
    """Serve until SIGINT or SIGTERM, then let calls finish for the gateway's `drain_seconds`.

    `on_listen` gets the server's address, which tells what port 0 became. `on_stop` is called on the
    event loop before the wait for calls begins.
    """
    uvicorn = require("uvicorn")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=4096
        )
    except (OSError, OverflowError) as error:
        raise ConfigError(f"Cannot listen on {host}:{port}: {error}. Choose another host or port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    limits: GatewayLimits = getattr(app, "limits", GatewayLimits())
    config = uvicorn.Config(
        app,
        lifespan="on",
        access_log=False,
        log_config=None,
        log_level="warning",
        server_header=False,
        proxy_headers="FORWARDED_ALLOW_IPS" in os.environ,  # uvicorn's own list of trusted proxies
        backlog=4096,
        timeout_keep_alive=75,  # longer than clients and load balancers keep an idle connection
        timeout_graceful_shutdown=math.ceil(limits.drain_seconds),
    )
    server = uvicorn.Server(config)
    drain = server.shutdown

    async def shutdown(sockets: list[socket.socket] | None = None) -> None:
        if on_stop:
            on_stop()
        await drain(sockets)

    server.shutdown = shutdown
    _allow_more_files()
    # uvicorn raises the signal again when it has drained. Dying of it would skip the budgets' last writes.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.freeze()  # what has been imported need not be searched for cycles again
    with listener, suppress(KeyboardInterrupt):
        if on_listen:
            on_listen(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        server.run([listener])


def _allow_more_files() -> None:
    """Each stream takes two sockets, and the usual soft limit is 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (max(soft, 65_536 if hard < 0 else min(hard, 65_536)), hard)
            )
