"""Loads one fleet into fleetcap and into kube-apiserver, and prints what each operation costs.

python -m benchmarks.against_kubernetes --help
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from benchmarks.against_kubernetes import tables
from benchmarks.against_kubernetes.fleetcap_side import Setup
from benchmarks.against_kubernetes.runs import Bench, Load, Run
from benchmarks.against_kubernetes.traffic import WrongAnswerError

_DATABASES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
_FEWEST_HOSTS = 100
_SCALE = 10
_PARTS = ("names", "hosts", "report", "heartbeat", "predict", "scale", "tls", "worst")


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.against_kubernetes", description=__doc__.partition("\n")[0]
    )
    add = parser.add_argument
    add("--hosts", type=int, default=10_000, help="10,000; `scale` has ten times as many")
    add("--database", nargs="+", choices=_DATABASES, default=list(_DATABASES), help="both")
    add("--parts", nargs="+", choices=_PARTS, default=_PARTS, help="all; memory is always shown")
    add("--alone", action="store_true", help="leave Kubernetes out")
    add("--seconds", type=float, default=10, help="10, for each measurement")
    add("--clients", type=int, default=16, help="16: writes go one at a time, then this many")
    add("--keep", type=Path, metavar="FOLDER", help="keep loaded databases here, and reuse them")
    chosen = parser.parse_args()
    if chosen.hosts < _FEWEST_HOSTS or not 0 < chosen.clients < chosen.hosts / 4:
        parser.error(f"it takes at least {_FEWEST_HOSTS} hosts, and over four for each client")
    if not 0 < chosen.seconds <= 40:
        parser.error("--seconds is at most 40, or hosts would go stale during a measurement")
    return chosen


def loads_by_part(clients: int) -> dict[str, list[Load]]:
    """What each part measures on the usual fleet. The last three compare another with that."""
    names, hosts = Load("names"), Load("hosts")
    reports = [Load("report"), Load("report", clients)]
    heartbeats = [Load("heartbeat"), Load("heartbeat", clients)]
    rankings = [Load("gemm"), Load("llm")]
    return {
        "names": [names],
        "hosts": [hosts],
        "report": reports,
        "heartbeat": heartbeats,
        "predict": [Load("empty"), *rankings],
        "scale": [names],
        "tls": [names, reports[0], heartbeats[0], Load("heartbeat", reconnect=True)],
        "worst": [names, hosts, reports[0], heartbeats[0], *rankings],
    }


def sections(bench: Bench, chosen: argparse.Namespace) -> Iterator[str]:
    parts = {
        part: loads for part, loads in loads_by_part(chosen.clients).items() if part in chosen.parts
    }
    compared = [load for part in tables.LESS_CPU for load in parts.get(part, ())]
    theirs = None
    if not chosen.alone:
        kubernetes = bench.kubernetes(chosen.hosts, compared)
        theirs = kubernetes.cheapest
        yield f"## Kubernetes, {chosen.hosts:,} Nodes"
        yield tables.forms(kubernetes)
    for database in chosen.database:
        yield f"## fleetcap on {_DATABASES[database]}, {chosen.hosts:,} hosts"
        yield from on_one_database(bench, Setup(database, chosen.hosts), parts, compared, theirs)


def on_one_database(
    bench: Bench,
    setup: Setup,
    parts: dict[str, list[Load]],
    compared: list[Load],
    theirs: Run | None,
) -> Iterator[str]:
    usual = bench.fleetcap(setup, dict.fromkeys(load for part in parts.values() for load in part))
    ours = usual.measured
    yield tables.against_kubernetes(compared, ours, theirs)
    yield tables.memory(ours, theirs)
    yield tables.idle(ours, theirs)
    if "predict" in parts:
        yield tables.predictions(ours)
    if loads := parts.get("scale"):
        large = setup._replace(hosts=setup.hosts * _SCALE)
        run = bench.fleetcap(large, loads, minute=True)
        yield tables.at_scale(run, large.hosts, ours, setup.hosts)
    if loads := parts.get("tls"):
        run = bench.fleetcap(setup, loads, tls=True)
        yield tables.variant("With TLS", run, usual, with_size=False)
    if loads := parts.get("worst"):
        run = bench.fleetcap(setup._replace(all_differ=True), loads)
        yield tables.variant("Every host differs", run, usual, with_size=True)


def main() -> None:
    chosen = options()
    with TemporaryDirectory() as scratch:
        kept = (chosen.keep or Path(scratch)).resolve()
        kept.mkdir(parents=True, exist_ok=True)
        try:
            for section in filter(None, sections(Bench(kept, chosen.seconds), chosen)):
                print(section, end="\n\n", flush=True)
        except WrongAnswerError as error:
            advice = "\nIf fleetcap has changed since it was loaded, empty the --keep folder."
            sys.exit(f"{error}{advice if chosen.keep else ''}")
        except pytest.skip.Exception as lack:
            sys.exit(f"The benchmark {lack.msg}. See docs/performance.md")


if __name__ == "__main__":
    main()
