"""The API's routes, all under /api. Each parses a request and calls one service."""

from stretto_studio.server.routes import (
    accounts,
    agents,
    blueprints,
    catalog,
    datasets,
    evaluations,
    evaluators,
    experiments,
    health,
    optimizations,
    projects,
    runs,
    sessions,
    workflows,
)

#: They are tried in this order, so the busiest is first.
ROUTERS = [
    runs.router,
    health.router,
    sessions.router,
    accounts.router,
    projects.router,
    agents.router,
    workflows.router,
    blueprints.router,
    catalog.router,
    datasets.router,
    evaluators.router,
    evaluations.router,
    experiments.router,
    optimizations.router,
]
