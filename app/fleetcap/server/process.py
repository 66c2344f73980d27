"""Starts a server: checks where it may listen, opens the database, and serves until stopped."""

import errno
import logging
import os
import socket
from contextlib import closing

import uvicorn

from fleetcap.errors import FleetcapError
from fleetcap.inventory.database import Database
from fleetcap.inventory.service import Inventory
from fleetcap.server.app import create_app
from fleetcap.server.auth import Access, is_loopback
from fleetcap.server.settings import Settings
from fleetcap.units import plural

_SHUTDOWN_WAIT_S = 20

logger = logging.getLogger(__name__)


def serve(host: str, port: int, location: str, *, allow_unauthenticated: bool) -> None:
    access = _access(host, allow_unauthenticated)
    # The port comes first, so that a server that cannot start leaves the database alone.
    with _listen(host, port) as listener, closing(Database(location)) as database:
        inventory = Inventory(database)
        logger.info(
            "serving %s from %s at %s, with auth %s",
            plural(len(inventory.fleet), "host"),
            database.description,
            _address(host, listener),
            "on" if access.admin_token else "off",
        )
        config = uvicorn.Config(
            create_app(inventory, Settings(access.admin_token, allow_unauthenticated)),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_SHUTDOWN_WAIT_S,
        )
        uvicorn.Server(config).run([listener])


def _access(host: str, allow_unauthenticated: bool) -> Access:
    token = os.environ.get("FLEETCAP_ADMIN_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        message = "FLEETCAP_ADMIN_TOKEN should be printable ASCII, as `openssl rand -hex 32` gives"
        raise FleetcapError("settings.invalid", message)
    if not (token or is_loopback(host) or allow_unauthenticated):
        raise FleetcapError(
            "settings.auth_needed",
            f"on {host}, anyone who can reach this machine could read and change the fleet. "
            "Set FLEETCAP_ADMIN_TOKEN, or pass --allow-unauthenticated",
        )
    return Access(token or None, loopback_only=not allow_unauthenticated)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            message = f"port {port} is in use on {host}. Stop what has it, or choose another --port"
        else:
            message = f"cannot listen on {host}:{port}: {error}. Check --host and --port"
        raise FleetcapError("server.cannot_listen", message) from None
    # Accepted sockets inherit this. Without it, a reply in two writes waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _address(host: str, listener: socket.socket) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
