"""The tools that the workers run. Their effects happen in world.py."""

import os

import aiohttp


async def _call(tool: str, **arguments: int) -> str:
    async with aiohttp.request("POST", f"{os.environ['OPENAI_BASE_URL']}/{tool}", json=arguments) as response:
        response.raise_for_status()
        return await response.text()


async def look_up(order: int) -> str:
    """What is owed on an order."""
    return await _call("look_up", order=order)


async def pay(order: int, cents: int) -> str:
    """Pay an order."""
    return await _call("pay", order=order, cents=cents)
