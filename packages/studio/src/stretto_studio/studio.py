"""One process's studio: its stores, and one of each service."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager, closing
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from stretto_protocols import ConfigError, install_hint
from stretto_studio.gateway.config import load_config
from stretto_studio.gateway.keys import open_keys
from stretto_studio.jobs.local import execute_locally
from stretto_studio.jobs.outbox import Handler, Outbox
from stretto_studio.launch import ModelChoice, home, open_journal
from stretto_studio.measuring import open_store
from stretto_studio.services.accounts.keys import ApiKeys
from stretto_studio.services.accounts.members import Members
from stretto_studio.services.accounts.projects import Projects
from stretto_studio.services.accounts.sessions import Sessions
from stretto_studio.services.accounts.users import Users
from stretto_studio.services.definitions.agents import Agents
from stretto_studio.services.definitions.catalog import Offerings
from stretto_studio.services.definitions.inspection import Inspection
from stretto_studio.services.definitions.service import Definitions
from stretto_studio.services.definitions.traces import Traces
from stretto_studio.services.definitions.transfer import Transfer
from stretto_studio.services.definitions.workflows import Workflows
from stretto_studio.services.measuring.bundles import Bundles
from stretto_studio.services.measuring.cases import Cases
from stretto_studio.services.measuring.datasets import Datasets
from stretto_studio.services.measuring.evaluations import Evaluations
from stretto_studio.services.measuring.evaluators import Evaluators
from stretto_studio.services.measuring.experiments import Experiments
from stretto_studio.services.measuring.optimizations import Optimizations
from stretto_studio.services.measuring.results import Results
from stretto_studio.services.measuring.setups import Setups
from stretto_studio.services.measuring.work import erase_with_projects
from stretto_studio.services.runs.service import Runs
from stretto_studio.settings import Settings
from stretto_studio.storage.database import Database

logger = logging.getLogger("stretto")


class Studio:
    """`files`, `config` and `models` are the operator's, and are trusted."""

    def __init__(
        self,
        files: Sequence[Path] = (),
        config: Path | None = None,
        models: ModelChoice | None = None,
        settings: Settings | None = None,
    ) -> None:
        self.settings = settings or Settings.from_environment()
        self.files = [Path(file).resolve() for file in files]
        self.config, self.models = load_config(config), models or ModelChoice()
        #: What executes each kind of job. Services add theirs.
        self.handlers: dict[str, Handler] = {}
        #: Loops that go on for as long as a server does. Services add theirs.
        self.chores: list[Callable[[], Awaitable[None]]] = []
        #: What the health check asks. Each raises if its part is down.
        self.checks: dict[str, Callable[[], Awaitable[object]]] = {
            "database": lambda: asyncio.to_thread(self.database.ping),
            "journal": lambda: asyncio.to_thread(self.journal.runs, limit=1),
        }
        #: Set when the server is told to stop, so that endless responses end.
        self.stopping = asyncio.Event()
        with ExitStack() as self.cleanup:
            opened = self.cleanup.enter_context
            self.database = opened(closing(Database(self.settings.database_url or home() / "studio.db")))
            self.journal = opened(open_journal())
            self.keys = opened(closing(open_keys()))
            self.outbox = Outbox(self.database)
            self._deliver = self._through_temporal() if self.settings.temporal_address else self._execute_here

            self.projects, self.members = Projects(self), Members(self)
            self.users, self.sessions, self.api_keys = Users(self), Sessions(self), ApiKeys(self)
            self.definitions = Definitions(self)
            self.agents, self.workflows, self.transfer = Agents(self), Workflows(self), Transfer(self)
            self.inspection, self.offerings, self.traces = Inspection(self), Offerings(self), Traces()
            self.runs = Runs(self)
            self.result_store = opened(open_store())
            self.datasets, self.cases, self.evaluators = Datasets(self), Cases(self), Evaluators(self)
            self.bundles, self.setups, self.results = Bundles(self), Setups(self), Results(self)
            self.evaluations, self.experiments = Evaluations(self), Experiments(self)
            self.optimizations = Optimizations(self)
            erase_with_projects(self)

            self.cleanup = self.cleanup.pop_all()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Deliver jobs and do the chores."""
        tasks = [asyncio.create_task(_persistently(chore)) for chore in (self._deliver, *self.chores)]
        try:
            yield
        finally:
            self.stopping.set()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _through_temporal(self) -> Callable[[], Awaitable[None]]:
        if not find_spec("temporalio"):
            raise ConfigError(f"STRETTO_TEMPORAL_ADDRESS needs its SDK. {install_hint('studio', 'temporal')}")
        from stretto_studio.jobs.temporal import Relay

        relay = Relay(self)
        self.checks["temporal"] = relay.check
        return relay.deliver

    async def _execute_here(self) -> None:
        await execute_locally(self.outbox, self.handlers, self.settings.max_jobs)

    def close(self) -> None:
        self.cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


async def _persistently(chore: Callable[[], Awaitable[None]]) -> None:
    """A database that is away for a while must not end it."""
    while True:
        try:
            return await chore()
        except Exception:
            logger.exception("A background task failed, and starts again.")
        await asyncio.sleep(2)
