"""`stretto worker`."""

from __future__ import annotations

from typing import Annotated

import typer

from stretto_studio.cli import options


def worker(
    blueprints: options.Served = None,
    config: options.Config = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    price: options.Price = None,
    concurrency: Annotated[
        int | None,
        typer.Option("--concurrency", metavar="N", min=1, help="Jobs at a time. Default: STRETTO_MAX_JOBS."),
    ] = None,
    grace: Annotated[
        float,
        typer.Option(
            "--grace", metavar="SECONDS", min=0, max=86_400, help="How long jobs get to end on a stop."
        ),
    ] = 30,
    home: options.Home = None,
) -> None:
    """Execute a server's runs and other jobs, through Temporal. Give it the server's files and options."""
    import asyncio
    import logging
    import signal

    from stretto_protocols import ConfigError
    from stretto_studio.cli.terminal import session
    from stretto_studio.server.logs import start_logging
    from stretto_studio.settings import Settings
    from stretto_studio.studio import Studio

    async def work(studio: Studio) -> None:
        from stretto_studio.jobs.temporal_worker import JobWorker

        def ready() -> None:
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(jobs.stop))
            facts = {"task_queue": settings.temporal_task_queue, "concurrency": settings.max_jobs}
            logging.getLogger("stretto.jobs").info("The worker is ready.", extra={"facts": facts})

        jobs, loop = JobWorker(studio), asyncio.get_running_loop()
        await jobs.run(grace, ready)

    with session(False, home):
        settings = Settings.from_environment()
        if not settings.temporal_address:
            raise ConfigError(
                "A worker needs STRETTO_TEMPORAL_ADDRESS and STRETTO_DATABASE_URL, the same as its server. "
                "Without them, `stretto serve` executes runs itself."
            )
        settings = settings.model_copy(update={"max_jobs": concurrency or settings.max_jobs})
        models = options.model_choice(model, base_url, price)
        if models.model:
            models.provider()  # a wrong one is refused now, where it would otherwise fail every run
        with Studio(blueprints or (), config, models, settings) as studio:
            start_logging(settings)
            asyncio.run(work(studio))
