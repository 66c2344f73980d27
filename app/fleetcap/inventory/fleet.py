"""One server's view of every host, kept in memory."""

import heapq
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pyroaring import BitMap

from fleetcap.catalog import Catalog
from fleetcap.inventory.batch import host_not_found
from fleetcap.inventory.index import Index, Selection
from fleetcap.inventory.liveness import Pulse, ServiceClock, patience_s
from fleetcap.inventory.records import HostRecord
from fleetcap.profile import Calibration
from fleetcap.query.host import Host, Status
from fleetcap.query.parser import Language
from fleetcap.query.tree import Query
from fleetcap.roofline.predictor import Machine


@dataclass(slots=True)
class Entry:
    """What a server keeps of a host. The profile itself stays in the database."""

    host: Host
    """As queries see it."""
    reported: Host
    """As it is once any conflict has ended."""
    pulse: Pulse
    patience_s: float
    report_digest: str | None
    updated_at: float
    calibration: Calibration | None
    aliases: Mapping[str, str] | None
    review_clock: float = math.inf
    """When its status must next be looked at."""

    @classmethod
    def of(cls, record: HostRecord, catalog: Catalog) -> "Entry":
        profile = record.profile
        host = Host.of(profile, catalog.derive(profile))
        return cls(
            host=host,
            reported=host,
            pulse=record.pulse,
            patience_s=patience_s(profile.report_interval_s),
            report_digest=record.report_digest,
            updated_at=record.updated_at,
            calibration=profile.calibration,
            aliases=profile.aliases,
        )

    @property
    def machine(self) -> Machine:
        return Machine(self.host.cpu, self.host.memory_bytes, self.host.gpus, self.calibration)

    def name_in(self, scheduler: str) -> str:
        return (self.aliases or {}).get(scheduler, self.host.name)


class Fleet:
    """Not thread-safe: once it is built, only the event loop touches it."""

    def __init__(self, catalog: Catalog, overlay_version: int, clock: ServiceClock) -> None:
        self.catalog = catalog
        self.overlay_version = overlay_version
        self.language = Language(catalog)
        self._unknown_host = Host.unknown(catalog)
        self._clock = clock
        self._entries: dict[str, Entry] = {}
        self._aliased: dict[tuple[str, str], Entry] = {}
        self._index = Index()
        self._reviews: list[tuple[float, str]] = []

    def __len__(self) -> int:
        return len(self._entries)

    def find(self, name: str) -> Entry | None:
        return self._entries.get(name)

    def entry(self, name: str) -> Entry:
        if (entry := self.find(name)) is None:
            raise host_not_found(name)
        return entry

    def known_as(self, scheduler: str, name: str) -> Entry | None:
        """A host that has an alias in `scheduler` goes by nothing else there."""
        name = name.lower()
        entry = self._aliased.get((scheduler, name)) or self.find(name)
        return entry if entry and entry.name_in(scheduler).lower() == name else None

    def select(self, query: Query) -> Selection:
        return self._index.select(query)

    def names(self, slots: BitMap) -> list[str]:
        return sorted(self._index.names(slots))

    def entries(self, slots: BitMap) -> Iterator[Entry]:
        """In no order."""
        return map(self._entries.__getitem__, self._index.names(slots))

    def holds(self, slots: BitMap, name: str) -> bool:
        return self._index.slot_of(name) in slots

    def digest_for(self, report_digest: str | None) -> str:
        """Holds the catalog's version, so that agents report afresh when it changes."""
        return f"{report_digest}-{self.catalog.version}"

    def host_of(self, record: HostRecord, status: Status) -> Host:
        """Reads only the catalog, so any thread may call it."""
        host = Host.of(record.profile, self.catalog.derive(record.profile))
        return host.with_status(status, self._unknown_host)

    def liveness_of(self, record: HostRecord) -> tuple[Status, float | None]:
        """The status of a record that may be newer than the index, and when it was last heard."""
        entry = self.find(record.name)
        pulse = _latest(record.pulse, entry.pulse) if entry else record.pulse
        status, _ = pulse.status(self._clock.now(), patience_s(record.profile.report_interval_s))
        return status, pulse.heard_at

    def put(self, entry: Entry) -> None:
        if old := self.find(entry.host.name):
            self.remove(old.host.name)
            entry.pulse, entry.review_clock = _latest(entry.pulse, old.pulse), old.review_clock
        self._entries[entry.host.name] = entry
        self._aliased |= dict.fromkeys(_alias_keys(entry), entry)
        entry.host = self._reviewed(entry)
        self._index.add(entry.host)

    def remove(self, name: str) -> None:
        if entry := self._entries.pop(name, None):
            self._index.remove(entry.host)
            for key in _alias_keys(entry):
                # Its next holder may have come first in the same news.
                if self._aliased.get(key) is entry:
                    del self._aliased[key]

    def set_pulse(self, name: str, pulse: Pulse) -> None:
        if entry := self.find(name):
            entry.pulse = _latest(pulse, entry.pulse)
            self._review(entry)

    def review_statuses(self) -> None:
        """Marks the hosts that have been silent for too long."""
        now = self._clock.now()
        while self._reviews and self._reviews[0][0] <= now:
            due, name = heapq.heappop(self._reviews)
            if (entry := self.find(name)) and entry.review_clock == due:
                entry.review_clock = math.inf
                self._review(entry)

    def _review(self, entry: Entry) -> None:
        host = self._reviewed(entry)
        if host is not entry.host:
            self._index.remove(entry.host)
            self._index.add(host)
            entry.host = host

    def _reviewed(self, entry: Entry) -> Host:
        status, until = entry.pulse.status(self._clock.now(), entry.patience_s)
        # A heartbeat only puts the deadline off, so it leaves the heap alone.
        if until < entry.review_clock:
            entry.review_clock = until
            heapq.heappush(self._reviews, (until, entry.host.name))
        if status == entry.host.status:
            return entry.host
        return entry.reported.with_status(status, self._unknown_host)


def _alias_keys(entry: Entry) -> list[tuple[str, str]]:
    return [(scheduler, alias.lower()) for scheduler, alias in (entry.aliases or {}).items()]


def _latest(stored: Pulse, held: Pulse) -> Pulse:
    """This server may have taken a heartbeat that the database has yet to hear of."""
    if stored.heard_at is None or held.heard_at is None:
        return stored
    return stored.heard(held.heard_clock, held.heard_at)
