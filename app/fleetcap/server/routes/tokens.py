"""Making, listing and revoking tokens."""

from fleetcap.server.parameters import v1_router

router = v1_router("tokens")
