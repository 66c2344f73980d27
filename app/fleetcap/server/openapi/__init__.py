"""The OpenAPI spec: what FastAPI derives from the routes, finished for client generators."""

from copy import deepcopy
from typing import Any

from fleetcap.server.openapi.operations import TAGS, finish_operations
from fleetcap.server.openapi.schemas import finish_schemas


def finished(derived: dict[str, Any]) -> dict[str, Any]:
    spec = deepcopy(derived)
    spec["tags"] = [{"name": name, "description": text} for name, text in TAGS.items()]
    finish_operations(spec)
    finish_schemas(spec)
    return spec
