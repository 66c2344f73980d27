"""A host, as a query sees it."""

import sys
from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple, TypeVar

from fleetcap.catalog import Catalog
from fleetcap.catalog.answers import Finding
from fleetcap.catalog.capabilities import Capabilities, CpuKind, GpuCapabilities
from fleetcap.profile import Profile
from fleetcap.profile.devices import health_problems

Status = Literal["online", "stale", "conflict", "imported"]
Health = Literal["ok", "degraded"]

GPU = "gpu"
"""The part that a condition on one GPU reads. Every other part belongs to the host."""

LABEL = "label."

_Value = TypeVar("_Value", bound=Hashable)


class System(NamedTuple):
    """Facts that whole racks have in common."""

    os: str | None
    kernel: str | None
    distribution: str | None
    cuda_toolkit: str | None
    rdma_ports: int | None
    rdma_bytes_per_s: float | None
    backend: str | None
    claims: tuple[tuple[str, Finding], ...]


class Host(NamedTuple):
    name: str
    status: Status
    health: Health
    cordoned: bool
    memory_bytes: int | None
    cpu: CpuKind
    system: System
    labels: Mapping[str, str]
    gpus: tuple[GpuCapabilities, ...] | None

    @classmethod
    def of(cls, profile: Profile, capabilities: Capabilities) -> "Host":
        return cls(
            name=sys.intern(profile.name),  # The host's token holds it too.
            status="imported",
            health="degraded" if health_problems(profile) else "ok",
            cordoned=bool(profile.cordoned),
            memory_bytes=capabilities.memory_bytes,
            cpu=capabilities.cpu,
            system=_shared(_system(profile, capabilities)),
            labels={_shared(key): _shared(text) for key, text in (profile.labels or {}).items()},
            gpus=capabilities.gpus and _shared(tuple(map(_shared, capabilities.gpus))),
        )

    @classmethod
    def unknown(cls, catalog: Catalog) -> "Host":
        blank = Profile(name="unknown")
        return cls.of(blank, catalog.derive(blank))

    def with_status(self, status: Status, unknown: "Host") -> "Host":
        """In a conflict the hardware may be either machine's, so it is that of `unknown`."""
        if status != "conflict":
            return self if status == self.status else self._replace(status=status)
        return unknown._replace(
            name=self.name,
            status=status,
            health=self.health,
            cordoned=self.cordoned,
            labels=self.labels,
        )

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            cpu=self.cpu,
            memory_bytes=self.memory_bytes,
            gpus=self.gpus,
            claims=dict(self.system.claims),
            backend=self.system.backend,
        )

    def part(self, name: str) -> Hashable:
        """What a condition on the part `name` is tested on. A missing label is None."""
        if name.startswith(LABEL):
            wanted = name.removeprefix(LABEL)
            found = [text for key, text in self.labels.items() if key.lower() == wanted]
            return found[-1] if found else None
        value: Hashable = getattr(self, name)
        return value


def _system(profile: Profile, capabilities: Capabilities) -> System:
    ports = [port for port in profile.rdma or () if port.state in (None, "active")]
    rates = [port.rate_bits_per_s / 8 for port in ports if port.rate_bits_per_s is not None]
    ports_known = profile.rdma is not None
    return System(
        os=profile.os,
        kernel=profile.kernel,
        distribution=profile.distribution,
        cuda_toolkit=profile.cuda_toolkit,
        rdma_ports=len(ports) if ports_known else None,
        rdma_bytes_per_s=max(rates, default=0) if ports_known and (rates or not ports) else None,
        backend=capabilities.backend,
        claims=tuple(capabilities.claims.items()),
    )


def _shared(value: _Value) -> _Value:
    """An equal value that another host already holds, so that twins cost one copy."""
    return _first_seen(value)  # type: ignore[return-value]


@lru_cache(maxsize=16384)
def _first_seen(value: Hashable) -> Hashable:
    return value
