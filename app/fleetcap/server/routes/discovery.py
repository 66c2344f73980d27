"""Prometheus service discovery."""

from fleetcap.server.parameters import v1_router

router = v1_router("discovery")
