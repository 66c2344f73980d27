"""`fleetcap demo`."""

import os
import shutil
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from fleetcap.cli.output import say, working
from fleetcap.units import plural

_DEFAULT_PORT = 8470

TOUR = (
    ("Who has NVFP4?", 'hosts "nvfp4 and block_scaled_mma"'),
    ("What do we own?", "hosts --by gpu.model"),
    ("What is unwell?", 'hosts "health == degraded or status in [stale, conflict]"'),
    ("Why not this one?", 'explain "count(nvfp4) >= 8" b200-02'),
    ("What is in it?", "show a100-01"),
    ("What changed?", "history --since 7d"),
    ("What is fastest?", "predict gemm m=8192 n=8192 k=8192 dtype=fp8"),
)


def demo(
    hosts: Annotated[int, typer.Option(min=25, max=200_000, help="The fleet's size.")] = 200,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On this machine only. 0 takes a free one.")
    ] = _DEFAULT_PORT,
) -> None:
    """Serve a simulated fleet, to try everything without a GPU.

    Its database is temporary, and is removed when it stops. Set FLEETCAP_ADMIN_TOKEN to try it
    with auth on.

    `fleetcap demo`

    `fleetcap demo --hosts 100000 --port 8471`
    """
    from fleetcap.cli.simulation.store import store_fleet
    from fleetcap.server import process
    from fleetcap.server.settings import Settings, read_admin_token

    settings = Settings(read_admin_token(None), simulated=True)
    _stop_tidily_on_signals()
    with TemporaryDirectory(prefix="fleetcap-demo-") as folder:
        location = str(Path(folder) / "fleet.db")
        with working("Making up a fleet") as doing:
            store_fleet(location, hosts, lambda done: doing(f"Made {done:,} of {hosts:,} hosts"))
        say(f"Loading {plural(hosts, 'simulated host')}. None of them is a real machine.")
        process.serve("127.0.0.1", port, location, settings, on_ready=_print_tour)


def _stop_tidily_on_signals() -> None:
    """Left to their defaults, these would leave the database behind."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))


def _print_tour(url: str) -> None:
    server = "" if url.endswith(f":{_DEFAULT_PORT}") else f" --server {url}"
    if os.environ.get("FLEETCAP_SERVER"):  # Or the tour would be of a real fleet.
        server = f" --server {url}"
    say()
    say(f"The dashboard is at {url}, and the API at {url}/docs", bold=True)
    say()
    say("In another terminal, try:")
    for question, command in TOUR:
        say(f"  {question:<19}{_program()}{server} {command}")
    say()
    say("Ctrl-C stops it, and removes its database.")


def _program() -> str:
    """As the user typed it, since it may not be on their PATH."""
    typed = Path(sys.argv[0])
    if typed.stem != "fleetcap" or shutil.which("fleetcap"):
        return "fleetcap"
    return os.path.relpath(typed) if typed.is_relative_to(Path.cwd()) else str(typed)
