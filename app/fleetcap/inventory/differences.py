"""What a write changed about a host."""

from typing import NamedTuple

from fleetcap.catalog.capabilities import Capabilities
from fleetcap.profile.layers import Document


class Snapshot(NamedTuple):
    document: Document
    """The merged profile."""
    capabilities: Capabilities


def stored_differences(before: Snapshot | None, after: Snapshot | None) -> str | None:
    """For the `differences` column. None where nothing shows."""
    return None if before == after else "[]"
