"""Who may ask: the holder of the admin token or, without one, programs on this machine."""

import hmac
import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from fleetcap.errors import FleetcapError
from fleetcap.inventory.service import Inventory
from fleetcap.server.problems import problem_response
from fleetcap.server.settings import Settings

_OPEN_PATHS = frozenset({"/healthz", "/readyz", "/openapi.json", "/docs"})
_OPEN_FOLDER = "/static-offline-docs/"


@dataclass(frozen=True)
class Access:
    admin_token: str | None = None
    loopback_only: bool = True

    def refusal(self, headers: Headers) -> FleetcapError | None:
        if self.admin_token:
            return _check_token(headers.get("authorization", ""), self.admin_token)
        if self._comes_from_a_web_page(headers):
            message = "without auth, this server answers only at its own loopback address, and "
            message += "not to other sites' pages. Set FLEETCAP_ADMIN_TOKEN to reach it otherwise"
            return FleetcapError("auth.foreign_origin", message)
        return None

    def _comes_from_a_web_page(self, headers: Headers) -> bool:
        """A page can post across sites, and can point a name of its own at 127.0.0.1."""
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        if origin is not None and origin.partition("://")[2] != host:
            return True
        return self.loopback_only and not is_loopback(_without_port(host))


class Gate:
    """Plain ASGI, which costs a heartbeat far less than a dependency or `@app.middleware`."""

    def __init__(self, app: ASGIApp, inventory: Inventory, settings: Settings) -> None:
        self._app = app
        self._access = Access(settings.admin_token, not settings.allow_unauthenticated)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http" and not _is_open(scope["path"]):
            refusal = self._access.refusal(Headers(scope=scope))
        await (problem_response(refusal) if refusal else self._app)(scope, receive, send)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _is_open(path: str) -> bool:
    return path in _OPEN_PATHS or path.startswith(_OPEN_FOLDER)


def _without_port(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _check_token(authorization: str, expected: str) -> FleetcapError | None:
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        message = "this server needs a token: set FLEETCAP_TOKEN, or send Authorization: Bearer"
        return FleetcapError("auth.required", message)
    if not hmac.compare_digest(token.strip().encode(), expected.encode()):
        return FleetcapError("auth.invalid", "the server refused this token; check FLEETCAP_TOKEN")
    return None
