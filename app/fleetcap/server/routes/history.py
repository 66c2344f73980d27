"""What changed, and when."""

from fleetcap.server.parameters import v1_router

router = v1_router("history")
