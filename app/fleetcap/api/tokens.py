"""Tokens: how they are written, hashed, made and listed."""

import hashlib
import re
import secrets
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from fleetcap.api.base import Reply, Request
from fleetcap.profile.values import HostName

_TOKEN = re.compile(r"fleetcap_([a-z]+)_[0-9a-f]{64}")
_ID_DIGITS = 16
_ID = f"^[0-9a-f]{{{_ID_DIGITS}}}$"

IssuedKind = Literal["admin", "read", "import", "enrolment"]
TokenKind = Literal[IssuedKind, "agent"]
TokenName = Annotated[str, StringConstraints(pattern=r"^[ -~]{0,253}$")]
TokenId = Annotated[str, StringConstraints(pattern=_ID)]


def new_token(kind: TokenKind) -> str:
    return f"fleetcap_{kind}_{secrets.token_hex(32)}"


def stated_kind(token: str) -> str | None:
    """What a token says that it is. A server goes by what it has stored."""
    match = _TOKEN.fullmatch(token)
    return match[1] if match else None


def redacted(text: str) -> str:
    return _TOKEN.sub(r"fleetcap_\1_...", text)


# The hash is taken twice, so that a browser can hold the step between: that cannot be turned
# back into the token, nor made from the database. Secrets this long need no slow hash.
def session_of(token: bytes) -> bytes:
    return hashlib.sha256(token).digest()


def hash_of_session(session: bytes) -> bytes:
    return hashlib.sha256(session).digest()


def hash_of(token: str) -> bytes:
    return hash_of_session(session_of(token.encode()))


def id_of(secret_hash: bytes) -> str:
    return secret_hash.hex()[:_ID_DIGITS]


def is_id(text: str) -> bool:
    return re.fullmatch(_ID, text) is not None


class TokenRequest(Request):
    kind: IssuedKind
    name: TokenName = ""
    """Says who holds it, or what for."""


class Enrolment(Request):
    name: HostName
    """The host."""
    token: str = Field(pattern=r"^fleetcap_agent_[0-9a-f]{64}$", repr=False)
    """Made at random and stored by the agent beforehand, so that a lost reply loses nothing."""


class TokenSummary(Reply):
    id: str
    """No secret."""
    kind: TokenKind
    name: str
    """Of an agent's token, its host."""
    created_at: datetime
    revoked_at: datetime | None = None


class NewToken(TokenSummary):
    token: str = Field(repr=False)
    """Shown only this once."""


class TokenPage(Reply):
    tokens: list[TokenSummary]
    next_cursor: str | None
