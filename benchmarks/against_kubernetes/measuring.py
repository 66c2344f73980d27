"""What an operation costs a server and its database."""

import asyncio
import statistics
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import uvloop

from benchmarks.against_kubernetes.traffic import Call, Clients, Endpoint, for_seconds

_LOADING_CLIENTS = 32
_PACED_CLIENTS = 256
_WARM_UP_SHARE = 0.2
# Longer than a server keeps heartbeats before it stores them.
_DEFERRED_WORK_S = 1.5


class Memory(NamedTuple):
    server_bytes: int
    server_peak_bytes: int
    database_bytes: int


class Cost(NamedTuple):
    """Of one operation."""

    cpu_s: float
    database_cpu_s: float
    """The database's part of `cpu_s`, where it has processes of its own."""
    median_s: float
    p99_s: float
    per_s: float


class Service(NamedTuple):
    endpoint: Endpoint
    server_pid: int
    database_pid: int | None

    def send(self, calls: Iterable[Call]) -> None:
        """As fast as the server takes them, and unmeasured."""

        async def sending() -> None:
            with closing(Clients(self.endpoint, _LOADING_CLIENTS)) as clients:
                await clients.send(calls)

        uvloop.run(sending())

    def measure(
        self, calls: Iterator[Call], seconds: float, clients: int = 1, *, reconnect: bool = False
    ) -> Cost:
        async def measuring() -> Cost:
            with closing(Clients(self.endpoint, clients, reconnect=reconnect)) as sender:
                await sender.send(for_seconds(seconds * _WARM_UP_SHARE, calls))
                await asyncio.sleep(_DEFERRED_WORK_S)
                return await self._cost(sender, for_seconds(seconds, calls))

        return uvloop.run(measuring())

    def measure_paced(self, calls: Iterable[Call], per_s: float) -> Cost:
        """Each call on a new connection, at its time, whether or not earlier ones have ended."""

        async def measuring() -> Cost:
            with closing(Clients(self.endpoint, _PACED_CLIENTS, reconnect=True)) as sender:
                return await self._cost(sender, calls, per_s)

        return uvloop.run(measuring())

    def idle_cores(self, seconds: float) -> float:
        before = sum(self._cpu_s())
        time.sleep(seconds)
        return (sum(self._cpu_s()) - before) / seconds

    def memory(self) -> Memory:
        """A database's processes share pages, so each counts for its share of them."""
        shares = 0
        for process in _family(self.database_pid):
            with suppress(psutil.NoSuchProcess):
                shares += process.memory_full_info().pss
        resident = psutil.Process(self.server_pid).memory_info().rss
        return Memory(resident, _peak_bytes(self.server_pid), shares)

    async def _cost(
        self, sender: Clients, calls: Iterable[Call], per_s: float | None = None
    ) -> Cost:
        before, started = self._cpu_s(), time.monotonic()
        latencies = sorted(await sender.send(calls, per_s))
        elapsed_s, done = time.monotonic() - started, len(latencies)
        await asyncio.sleep(_DEFERRED_WORK_S)
        server_s, database_s = (now - then for now, then in zip(self._cpu_s(), before, strict=True))
        sender.check_samples()
        return Cost(
            cpu_s=(server_s + database_s) / done,
            database_cpu_s=database_s / done,
            median_s=statistics.median(latencies),
            p99_s=latencies[done * 99 // 100],
            per_s=done / elapsed_s,
        )

    def _cpu_s(self) -> tuple[float, float]:
        return _family_cpu_s(self.server_pid), _family_cpu_s(self.database_pid)


def say(progress: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {progress}", file=sys.stderr)


def _family(pid: int | None) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)] if pid else []


def _family_cpu_s(pid: int | None) -> float:
    """A child that has ended is counted in its parent, so one that ends meanwhile is read again."""
    while True:
        family = _family(pid)
        with suppress(psutil.NoSuchProcess):
            times = [process.cpu_times() for process in family]
            if family == _family(pid):
                return sum(t.user + t.system + t.children_user + t.children_system for t in times)


def _peak_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024
