"""Commits writes in groups, and follows what other servers have committed."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, select, update
from sqlalchemy.exc import DBAPIError

from fleetcap.catalog import load_catalog
from fleetcap.errors import FleetcapError
from fleetcap.inventory import tables
from fleetcap.inventory.batch import Batch, Heard
from fleetcap.inventory.database import Database
from fleetcap.inventory.fleet import Entry, Fleet
from fleetcap.inventory.keyring import Keyring, Token, read_tokens
from fleetcap.inventory.liveness import Pulse, ServiceClock
from fleetcap.inventory.records import HostRecord, pulse_of, read_every_record, read_records

_STATE = select(tables.fleet)
_LOCKED_STATE = _STATE.with_for_update()
_SAVE_STATE = update(tables.fleet)
_CHANGED_SINCE = select(tables.changes.c.host).where(tables.changes.c.revision > bindparam("since"))
_HEARD_SINCE = select(tables.hosts).where(tables.hosts.c.revision > bindparam("since"))

logger = logging.getLogger(__name__)


class Write(NamedTuple):
    apply: Callable[[Batch], Any]
    host: str | None = None
    """The one host that it touches, so that a group can read them all at once."""


@dataclass
class News:
    """What the index has to learn."""

    fleet: Fleet | None = None
    """A whole new index."""
    keyring: Keyring | None = None
    """Comes with a whole new index."""
    tokens: list[Token] = field(default_factory=list)
    entries: dict[str, Entry | None] = field(default_factory=dict)
    pulses: dict[str, Pulse] = field(default_factory=dict)


class Store:
    """Used by one thread at a time, and never on the event loop."""

    def __init__(self, database: Database, clock: ServiceClock) -> None:
        self._database = database
        self._clock = clock
        self._catalog = load_catalog()
        self._revision = 0
        self._overlay_version: int | None = None

    def commit(self, writes: Sequence[Write], heard: Heard) -> tuple[list[Any], News]:
        """Returns each write's result, or the exception that refused it."""
        with self._database.transaction(writes=True) as connection:
            before = connection.execute(_LOCKED_STATE).one()
            if before.revision < self._revision:
                self.distrust_index()
            now, started = self._database.now(connection), time.monotonic()
            clock = self._clock.advanced(before.clock, now - before.ticked_at)
            batch = Batch(connection, self._catalog, before.revision, clock, now)
            batch.load([write.host for write in writes if write.host])
            results = [_attempt(write, batch) for write in writes]
            batch.flush(heard)
            state = {"revision": batch.revision, "clock": clock, "ticked_at": now}
            connection.execute(_SAVE_STATE, state)
        self._clock.ticked(clock, started)

        only_hosts = all(write.host for write in writes)
        if not (only_hosts and self._is_current(before)):
            return results, self.follow()
        news = News(entries={name: self._entry(record) for name, record in batch.staged.items()})
        news.tokens += batch.tokens.values()
        self._revision = batch.revision
        return results, news

    def follow(self) -> News:
        with self._database.transaction() as connection:
            # Read first: rows may then be newer than this revision, which only repeats work.
            state = connection.execute(_STATE).one()
            if self._is_current(state):
                return News()
            can_follow = state.pruned_revision <= self._revision <= state.revision
            if not can_follow or state.overlay_version != self._overlay_version:
                fleet = self._load_fleet(connection, state.overlay_version)
                news = News(fleet, Keyring(read_tokens(connection)))
            else:
                news = self._read_news(connection)
        self._revision, self._overlay_version = state.revision, state.overlay_version
        return news

    def distrust_index(self) -> None:
        """The database may have gone back in time, as in a failover, so the next news is whole."""
        self._overlay_version = None

    def _is_current(self, state: Row[Any]) -> bool:
        return (state.revision, state.overlay_version) == (self._revision, self._overlay_version)

    def _read_news(self, connection: Connection) -> News:
        since = {"since": self._revision}
        entries: dict[str, Entry | None] = dict.fromkeys(connection.scalars(_CHANGED_SINCE, since))
        for record in read_records(connection, list(entries)):
            entries[record.name] = self._entry(record)
        pulses = {row.name: pulse_of(row) for row in connection.execute(_HEARD_SINCE, since)}
        tokens = list(read_tokens(connection, self._revision))
        return News(tokens=tokens, entries=entries, pulses=pulses)

    def _load_fleet(self, connection: Connection, overlay_version: int) -> Fleet:
        try:
            self._catalog = load_catalog(read_overlay(connection, overlay_version))
        except FleetcapError as error:
            # Only a running server can replace it.
            logger.error("the stored overlay is ignored until it is corrected: %s", error)
            self._catalog = load_catalog()
        fleet = Fleet(self._catalog, overlay_version, self._clock)
        for record in read_every_record(connection):
            fleet.put(Entry.of(record, self._catalog))
        return fleet

    def _entry(self, record: HostRecord | None) -> Entry | None:
        return Entry.of(record, self._catalog) if record else None


def read_overlay(connection: Connection, version: int) -> str:
    text = select(tables.overlays.c.text).where(tables.overlays.c.version == version)
    return connection.scalar(text) or ""


def _attempt(write: Write, batch: Batch) -> Any:
    try:
        return write.apply(batch)
    except DBAPIError:
        raise
    except Exception as error:  # One bad write must not cost the rest of its group.
        return error
