"""Do runs finish rightly while workers are killed and frozen at random?

    uv run tools/chaos/check.py DATABASE_URL TEMPORAL_ADDRESS --runs 1000

It starts a server and three workers on that empty PostgreSQL database, and disturbs the workers for as
long as it submits runs. Each run calls an idempotent tool, and two in three then make a payment, which
world.py counts. A run may wait only if its worker was hit during that payment. The check then answers as
a person would, from the bank's records, and every run must end with the right output and one payment.
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import re
import secrets
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import aiohttp
from world import TOLD_OF_PAYMENT, World, owed, receipt, right_output

BLUEPRINT = Path(__file__).with_name("shop.yaml")
WORKERS = 3
READY = re.compile(r"Listening on \S+(?=\n)|The worker is ready")


class Cluster:
    def __init__(self, options, world, folder):
        self.options, self.world, self.folder = options, world, folder
        self.key, self.queue = secrets.token_hex(24), f"chaos-{secrets.token_hex(4)}"
        self.processes, self.healthy, self.numbers = {}, [], itertools.count(1)
        self.killed, self.frozen = [], []

    async def start(self, name, *words):
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("STRETTO_")}
        environment = inherited | {
            "STRETTO_HOME": str(self.folder / name),
            "STRETTO_API_KEY": self.key,
            "STRETTO_DATABASE_URL": self.options.database_url,
            "STRETTO_TEMPORAL_ADDRESS": self.options.temporal_address,
            "STRETTO_TEMPORAL_TASK_QUEUE": self.queue,
            "STRETTO_TAKEOVER_SECONDS": str(self.options.takeover),
            "OPENAI_BASE_URL": f"{self.world.url}/{name}/v1",
            "OPENAI_API_KEY": "none",
        }
        log, command = (
            self.folder / f"{name}.log",
            (sys.executable, "-m", "stretto_studio", *words, BLUEPRINT),
        )
        with log.open("w") as output:
            process = await asyncio.create_subprocess_exec(
                *command, env=environment, stdout=output, stderr=output
            )
        self.processes[name] = process
        while not (said := READY.search(log.read_text())):
            if process.returncode is not None:
                raise RuntimeError(f"{name} did not start:\n{log.read_text()}")
            await asyncio.sleep(0.2)
        return said[0]

    async def start_server(self):
        return (await self.start("server", "serve", "--port", "0")).split()[-1]

    async def start_worker(self):
        name = f"worker-{next(self.numbers)}"
        await self.start(name, "worker")
        self.healthy.append(name)

    async def kill(self, name):
        self.killed.append(name)
        self.processes[name].kill()
        await self.start_worker()

    async def freeze(self, name, seconds):
        self.frozen.append(name)
        self.processes[name].send_signal(signal.SIGSTOP)
        await asyncio.sleep(seconds)
        self.processes[name].send_signal(signal.SIGCONT)
        self.healthy.append(name)

    async def disturb(self, submitting):
        """Ends when every worker is back. Most freezes outlast the takeover time."""
        rng, faults = random.Random(self.options.seed), []
        deadline = time.monotonic() + self.options.patience
        async with asyncio.TaskGroup() as group:
            while not submitting.done() or not (self.killed and self.frozen):
                await asyncio.sleep(rng.uniform(2, 6))
                # A fault should meet a run, so it spares idle workers while work is still to come.
                busy = [name for name in self.healthy if self.world.in_flight[name]]
                is_late = submitting.done() and (self.world.calls or time.monotonic() > deadline)
                if not (targets := busy or (self.healthy if is_late else [])):
                    continue
                faults = faults or rng.sample(["kill", "freeze"], 2)
                self.healthy.remove(name := rng.choice(targets))
                seconds = rng.uniform(0.5, 2.5) * self.options.takeover
                group.create_task(self.kill(name) if faults.pop() == "kill" else self.freeze(name, seconds))

    async def stop(self):
        for process in self.processes.values():
            if process.returncode is None:
                process.kill()
            await process.wait()


class Api:
    def __init__(self, session):
        self.session, self.orders, self.slots = session, {}, asyncio.Semaphore(4)

    async def __call__(self, method, path, **options):
        async with self.slots, self.session.request(method, f"/api{path}", **options) as response:
            if not response.ok:
                raise RuntimeError(f"{method} {path}: {response.status} {await response.text()}")
            return await response.json()

    async def submit(self, count, rate):
        began = time.monotonic()

        async def submit(order):
            await asyncio.sleep(began + order / rate - time.monotonic())
            run = await self("POST", "/runs", json={"workflow": "settle", "input": str(order)})
            self.orders[run["id"]] = order

        await asyncio.gather(*map(submit, range(count)))

    async def settled(self, seconds):
        """Each order's run, once none is under way or the time is up."""
        deadline, active = time.monotonic() + seconds, {"status": ["queued", "running"], "limit": 1}
        while (await self("GET", "/runs", params=active))["items"] and time.monotonic() < deadline:
            await asyncio.sleep(1)
        runs = await asyncio.gather(*[self("GET", f"/runs/{run_id}") for run_id in self.orders])
        return dict(zip(self.orders.values(), runs, strict=True))


def may_wait(run, order, cluster):
    asked = [(question["kind"], question["tool"]) for question in run["pending"]]
    was_hit = order.payers.intersection(cluster.killed + cluster.frozen)
    return asked == [("unknown_outcome", "pay")] and order.stage < TOLD_OF_PAYMENT and was_hit


def faults_of(number, run, order, cluster):
    if (run["status"], run["output"]) != ("completed", right_output(number)):
        yield f"is {run['status']} with {run['output']!r} ({run['error']})"
    if order.payments != ([owed(number)] if owed(number) else []):
        yield f"has the payments {order.payments}"
    # A frozen worker still sends the request that it was in the middle of.
    if repeaters := order.repeaters.difference(cluster.frozen):
        yield f"had a finished call repeated by {', '.join(repeaters)}"


async def exercise(options, world, cluster, api):
    began = time.monotonic()
    submitting = asyncio.create_task(api.submit(options.runs, options.rate))
    await asyncio.gather(submitting, cluster.disturb(submitting))
    runs, faults, paid = await api.settled(options.patience), [], Counter()
    seconds = round(time.monotonic() - began)
    first = Counter(run["status"] for run in runs.values())
    for number, run in runs.items():
        if run["status"] == "waiting":
            order = world.orders[number]
            if not may_wait(run, order, cluster):
                faults.append(f"Order {number} waits without cause: {run['pending']}")
            paid[bool(order.payments)] += 1
            answer = (
                {"decision": "result", "value": receipt(number)}
                if order.payments
                else {"decision": "approve"}
            )
            await api("POST", f"/runs/{run['id']}/answers", json={"answers": [answer]})
    for number, run in (await api.settled(options.patience)).items():
        faults += [
            f"Order {number} {fault}" for fault in faults_of(number, run, world.orders[number], cluster)
        ]
    ended = [name for name, process in cluster.processes.items() if process.returncode is not None]
    faults += [f"{name} ended by itself" for name in ended if name not in cluster.killed]
    return {
        "runs": len(runs),
        "kills": len(cluster.killed),
        "freezes": len(cluster.frozen),
        "before_answers": first,
        "waited_and_had_paid": paid[True],
        "waited_and_had_not_paid": paid[False],
        "payments": sum(len(order.payments) for order in world.orders.values()),
        "payments_due": sum(bool(owed(number)) for number in runs),
        "calls_made_again": world.calls - sum(5 if owed(number) else 3 for number in runs),
        "seconds_before_answers": seconds,
        "faults": faults,
    }


async def check(options, folder):
    # So that no worker is left behind, frozen.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    world = World(options.seed)
    await world.start()
    cluster = Cluster(options, world, folder)
    try:
        url, *_ = await asyncio.gather(
            cluster.start_server(), *[cluster.start_worker() for _ in range(WORKERS)]
        )
        async with aiohttp.ClientSession(url, headers={"authorization": f"Bearer {cluster.key}"}) as session:
            return await exercise(options, world, cluster, Api(session))
    finally:
        await cluster.stop()
        await world.runner.cleanup()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("database_url")
    parser.add_argument("temporal_address")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--rate", type=float, default=12, help="runs submitted each second")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--takeover", type=float, default=15, help="STRETTO_TAKEOVER_SECONDS")
    parser.add_argument("--patience", type=float, default=300, help="seconds to wait for the last run")
    parser.add_argument("--logs", type=Path, help="a folder in which to keep the processes' logs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="stretto-chaos-") as scratch:
        folder = options.logs or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        report = asyncio.run(check(options, folder))
    print(json.dumps(report, indent=2))
    return bool(report["faults"])


if __name__ == "__main__":
    sys.exit(main())
