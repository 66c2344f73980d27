"""Each run starts one server, measures it alone, and stops it."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from benchmarks.against_kubernetes.fleet import REPORT_INTERVAL_S
from benchmarks.against_kubernetes.fleetcap_side import Fleetcap, Setup, running_fleetcap
from benchmarks.against_kubernetes.kubernetes_side import running_kubernetes
from benchmarks.against_kubernetes.measuring import Cost, Memory, say

OPERATIONS = {
    "names": "Every matching name",
    "hosts": "Every match's capabilities",
    "report": "A changed report",
    "heartbeat": "A heartbeat",
    "empty": "An empty request",
    "gemm": "Top ten for a matrix product",
    "llm": "Top ten for a language model",
}


class Load(NamedTuple):
    operation: str
    clients: int = 1
    reconnect: bool = False

    def __str__(self) -> str:
        how = f", {self.clients} at once" if self.clients > 1 else ""
        return OPERATIONS[self.operation] + how + (", new connection" if self.reconnect else "")


class Run(NamedTuple):
    costs: dict[Load, Cost]
    memory_before: Memory
    memory_after: Memory
    idle_cores: float


class KubernetesRun(NamedTuple):
    cheapest: Run
    forms: dict[Load, dict[str, Cost]]


class FleetcapRun(NamedTuple):
    measured: Run
    start_s: float
    minute: Cost | None
    """Of a heartbeat, while every host sends one a minute."""


class Bench(NamedTuple):
    kept: Path
    seconds: float

    def kubernetes(self, hosts: int, loads: Iterable[Load]) -> KubernetesRun:
        forms: dict[Load, dict[str, Cost]] = {}
        with running_kubernetes(self.kept, hosts) as kubernetes:
            service = kubernetes.service
            idle_cores, before = service.idle_cores(self.seconds), service.memory()
            for load in loads:
                kubernetes.fetch(load.operation)
                forms[load] = {}
                for form, calls in kubernetes.forms(load.operation).items():
                    cost = forms[load][form] = service.measure(calls, self.seconds, load.clients)
                    say(f"Kubernetes: {load} ({form}): {cost.cpu_s * 1e3:.3f} ms of CPU")
            cheapest = {load: min(costs.values()) for load, costs in forms.items()}
            return KubernetesRun(Run(cheapest, before, service.memory(), idle_cores), forms)

    def fleetcap(
        self, setup: Setup, loads: Iterable[Load], *, tls: bool = False, minute: bool = False
    ) -> FleetcapRun:
        with running_fleetcap(self.kept, setup, tls=tls) as fleetcap:
            service, title = fleetcap.service, f"{setup}{' with TLS' if tls else ''}"
            say(f"{title}: started in {fleetcap.start_s:.1f} s, as process {service.server_pid}")
            idle_cores, before = service.idle_cores(self.seconds), service.memory()
            paced = _one_minute(fleetcap, setup.hosts) if minute else None
            costs = {}
            for load in loads:
                fleetcap.keep_online()
                calls = fleetcap.calls(load.operation)
                cost = service.measure(calls, self.seconds, load.clients, reconnect=load.reconnect)
                costs[load] = cost
                say(f"{title}: {load}: {cost.cpu_s * 1e3:.3f} ms of CPU")
            measured = Run(costs, before, service.memory(), idle_cores)
            return FleetcapRun(measured, fleetcap.start_s, paced)


def _one_minute(fleetcap: Fleetcap, hosts: int) -> Cost:
    fleetcap.keep_online()
    return fleetcap.service.measure_paced(fleetcap.heartbeat_of_each(), hosts / REPORT_INTERVAL_S)
