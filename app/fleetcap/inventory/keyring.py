"""The tokens that a server honours, kept in memory."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, select

from fleetcap.inventory import tables

TokenKind = Literal["admin", "read", "import", "enrolment", "agent"]


class Token(NamedTuple):
    id: str
    kind: TokenKind
    name: str
    """Of an agent's token, its host."""
    secret_hash: str
    created_at: float
    revoked_at: float | None = None


_CHANGED_SINCE = select(*(tables.tokens.c[field] for field in Token._fields)).where(
    tables.tokens.c.revision > bindparam("since")
)


class Keyring:
    def __init__(self, tokens: Iterable[Token] = ()) -> None:
        self._valid: dict[str, Token] = {}
        for token in tokens:
            self.learn(token)

    def learn(self, token: Token) -> None:
        if token.revoked_at is None:
            self._valid[token.id] = token
        else:
            self._valid.pop(token.id, None)


def read_tokens(connection: Connection, since: int = 0) -> Iterator[Token]:
    """Those made or revoked after the revision `since`."""
    return map(Token._make, connection.execute(_CHANGED_SINCE, {"since": since}))
