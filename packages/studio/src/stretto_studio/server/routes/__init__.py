"""The API's routes, all under /api. Each parses a request and calls one service."""

from stretto_studio.server.routes import accounts, health, projects, sessions

ROUTERS = [
    health.router,
    sessions.router,
    accounts.router,
    projects.router,
]
