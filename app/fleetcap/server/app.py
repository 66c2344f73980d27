"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from fleetcap import __version__
from fleetcap.api.problems import PROBLEM_MEDIA_TYPE, Problem
from fleetcap.inventory.retention import retaining
from fleetcap.inventory.service import Inventory
from fleetcap.server.auth import Gate
from fleetcap.server.dashboard import pages
from fleetcap.server.metrics import instrument
from fleetcap.server.problems import handle_problems
from fleetcap.server.routes import (
    catalog,
    discovery,
    exports,
    health,
    history,
    hosts,
    imports,
    kubernetes,
    placements,
    predictions,
    queries,
    reports,
    sessions,
    targets,
    tokens,
)
from fleetcap.server.settings import Settings
from fleetcap.server.shortcuts import Shortcuts

# Routes are tried in order, so the busiest come first.
_ROUTES = (
    health,
    reports,
    queries,
    predictions,
    kubernetes,
    placements,
    hosts,
    history,
    imports,
    exports,
    discovery,
    targets,
    catalog,
    tokens,
    sessions,
    pages,
)


def create_app(inventory: Inventory, settings: Settings) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="fleetcap",
        summary="Knows what every machine in a fleet can do, and how fast.",
        version=__version__,
        lifespan=lambda _app: _running(inventory, settings),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        responses={"default": {"model": Problem, "description": "A problem document"}},
    )
    app.state.inventory = inventory
    app.state.settings = settings
    for module in _ROUTES:
        app.include_router(module.router)
    handle_problems(app)
    # The last to be added is the first to see a request.
    app.add_middleware(Shortcuts, inventory=inventory, settings=settings)
    app.add_middleware(Gate, inventory=inventory, settings=settings)
    instrument(app, inventory)
    _finish_spec(app)
    return app


@asynccontextmanager
async def _running(inventory: Inventory, settings: Settings) -> AsyncIterator[None]:
    retention = retaining(
        inventory, history_days=settings.history_days, retire_after_days=settings.retire_after_days
    )
    async with inventory.running(), retention:
        yield


def _finish_spec(app: FastAPI) -> None:
    """Adds what FastAPI cannot see: the token that Gate wants, and the media type of errors."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        spec = generate()
        spec["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        spec["security"] = [{"token": []}, {}]
        for operations in spec["paths"].values():
            for operation in operations.values():
                errors = operation["responses"]["default"]
                errors["content"] = {PROBLEM_MEDIA_TYPE: next(iter(errors["content"].values()))}
        return spec

    app.openapi = openapi  # type: ignore[method-assign]
