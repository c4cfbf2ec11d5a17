"""The model and the bank, on loopback. They keep their own count of what happened to each order."""

import asyncio
import json
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from aiohttp import web

#: How far an order has come: the model is asked, a tool is called, and so on.
LOOKING_UP, ASKED_TO_PAY, PAYING, TOLD_OF_PAYMENT = 1, 2, 3, 4


def owed(order):
    """A third of the orders need only the idempotent tool."""
    return order % 3 and 100 + order


def receipt(order):
    return f"receipt {order}-{owed(order)}"


def right_output(order):
    return f"Order {order}: {receipt(order) if owed(order) else 'nothing to pay'}"


@dataclass
class Order:
    payments: list = field(default_factory=list)
    stage: int = 0
    #: The workers that the model has told to pay.
    payers: set = field(default_factory=set)
    #: The workers that made a call which had already finished.
    repeaters: set = field(default_factory=set)


class World:
    def __init__(self, seed):
        self.orders, self.calls, self._random = defaultdict(Order), 0, random.Random(seed)
        #: How many calls each worker has under way.
        self.in_flight = Counter()

    async def start(self):
        app = web.Application()
        for path, handler in (
            ("chat/completions", self._model),
            ("look_up", self._look_up),
            ("pay", self._pay),
        ):
            app.router.add_post(f"/{{worker}}/v1/{path}", handler)
        self.runner = web.AppRunner(app, shutdown_timeout=1)
        await self.runner.setup()
        await web.TCPSite(self.runner, "127.0.0.1", 0, backlog=4096).start()
        self.url = f"http://127.0.0.1:{self.runner.addresses[0][1]}"

    async def _work_on(self, request, number, stage, seconds):
        order, worker = self.orders[number], request.match_info["worker"]
        if stage < order.stage:
            order.repeaters.add(worker)
        if stage == ASKED_TO_PAY:
            order.payers.add(worker)
        order.stage = max(order.stage, stage)
        self.calls += 1
        self.in_flight[worker] += 1
        try:
            await asyncio.sleep(self._random.uniform(0, seconds))
        finally:
            self.in_flight[worker] -= 1

    async def _look_up(self, request):
        order = (await request.json())["order"]
        await self._work_on(request, order, LOOKING_UP, 1)
        return web.Response(text=str(owed(order)))

    async def _pay(self, request):
        body = await request.json()
        self.orders[body["order"]].payments.append(body["cents"])
        await self._work_on(request, body["order"], PAYING, 1)
        return web.Response(text=receipt(body["order"]))

    async def _model(self, request):
        body = await request.json()
        order = int(next(message["content"] for message in body["messages"] if message["role"] == "user"))
        results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
        await self._work_on(request, order, 2 * len(results), 3)
        if not results:
            message = _tool_call("look_up", order=order)
        elif results == ["0"]:
            message = {"content": f"Order {order}: nothing to pay"}
        elif len(results) == 1:
            message = _tool_call("pay", order=order, cents=int(results[0]))
        else:
            message = {"content": f"Order {order}: {results[-1]}"}
        streamed = body.get("stream")
        choice = {
            "delta" if streamed else "message": {"role": "assistant", **message},
            "finish_reason": "stop",
        }
        reply = {"choices": [{"index": 0, **choice}], "usage": {"prompt_tokens": 50, "completion_tokens": 10}}
        if streamed:
            events = f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n"
            return web.Response(text=events, content_type="text/event-stream")
        return web.json_response(reply)


def _tool_call(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"index": 0, "id": f"call_{name}", "type": "function", "function": function}]}
