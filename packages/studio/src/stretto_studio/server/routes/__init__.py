"""The API's routes, all under /api. Each parses a request and calls one service."""

from stretto_studio.server.routes import (
    accounts,
    datasets,
    evaluations,
    evaluators,
    experiments,
    health,
    optimizations,
    projects,
    runs,
    sessions,
)

ROUTERS = [
    health.router,
    sessions.router,
    accounts.router,
    projects.router,
    runs.router,
    datasets.router,
    evaluators.router,
    evaluations.router,
    experiments.router,
    optimizations.router,
]
