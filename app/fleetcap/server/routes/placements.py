"""The best hosts for a job."""

from fleetcap.server.parameters import v1_router

router = v1_router("placements")
