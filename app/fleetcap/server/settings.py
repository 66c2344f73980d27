"""What an operator chooses about a server's behaviour."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Settings:
    admin_token: str | None = field(default=None, repr=False)
    allow_unauthenticated: bool = False
    requests_per_s: float = 500
    """For each token but an admin's. 0 is no limit."""
    history_days: float = 90
    """0 keeps it for good."""
    retire_after_days: float = 0
    """How long a host may be stale before it is forgotten. 0 is for good."""
    label_prefix: str = "fleetcap.io"
    extender_include: frozenset[str] = frozenset()
    """Which of `stale` and `imported` hosts the extender may offer to a pod with requirements."""
    simulated: bool = False
    """The fleet is the demo's."""
