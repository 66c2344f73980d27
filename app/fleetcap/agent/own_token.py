"""The token that an agent makes for itself, and keeps in its state folder."""

import logging
from pathlib import Path

from fleetcap.agent.state import write_secret
from fleetcap.api.tokens import new_token, stated_kind
from fleetcap.errors import FleetcapError

log = logging.getLogger(__name__)


def kept_token(state_dir: Path, name: str) -> str | None:
    try:
        token = _path(state_dir, name).read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError:
        return None
    return token if stated_kind(token) == "agent" else None


def make_token(state_dir: Path, name: str) -> str:
    """It is on disk before any server hears of it, so no crash can lose one that is in force."""
    token = new_token("agent")
    try:
        write_secret(_path(state_dir, name), f"{token}\n")
    except FleetcapError as error:
        log.warning("%s. Until then, a restart cannot report before this host is stale", error)
    return token


def _path(state_dir: Path, name: str) -> Path:
    # By name, since a cloned image brings along the folder of the host that it was made from.
    return state_dir / "tokens" / name
