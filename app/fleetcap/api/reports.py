"""What an agent and the server say to each other."""

from pydantic import BaseModel, Field

from fleetcap.api.base import Reply
from fleetcap.profile.values import Text


class Receipt(Reply):
    """The server's word that a profile is committed."""

    name: str
    digest: str
    """Opaque. Send it back in heartbeats."""
    changed: bool
    status: str
    """`conflict` when another machine reports under the same name."""
    warnings: list[str] = Field(default_factory=list)
    node_labels: dict[str, str] | None = None
    """For the host's Kubernetes node. When they change, a heartbeat is answered with 409."""


class Heartbeat(BaseModel):
    """`digest` is that of the last receipt."""

    digest: Text
    boot_id: Text | None = None
