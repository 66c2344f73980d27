"""What `make run` does: a server and an agent on this machine, until Ctrl-C."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

FLEETCAP = Path(sys.executable).with_name("fleetcap")
DATA = Path(".run").absolute()
READY = "serving"


@contextmanager
def background(*arguments: str, log: Path) -> Iterator["subprocess.Popen[bytes]"]:
    with (
        log.open("w") as output,
        subprocess.Popen([FLEETCAP, *arguments], stderr=output) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


def fleetcap(*arguments: str, check: bool = True) -> None:
    if subprocess.run([FLEETCAP, *arguments]).returncode and check:
        sys.exit(1)


def main(port: str) -> None:
    url, log = f"http://127.0.0.1:{port}", DATA / "server.log"
    DATA.mkdir(exist_ok=True)
    os.environ["FLEETCAP_SERVER"] = url
    os.environ["FLEETCAP_STATE_DIR"] = str(DATA / "agent")
    os.environ["FLEETCAP_TOKEN"] = os.environ.get("FLEETCAP_ADMIN_TOKEN", "")

    with background("serve", "--port", port, "--db", str(DATA / "fleet.db"), log=log) as server:
        # The log, not the port: another server may be answering there.
        while READY not in log.read_text():
            if server.poll() is not None:
                sys.exit(f"{log.read_text()}For another port: make run PORT=8471")
            time.sleep(0.1)
        fleetcap("calibrate", "--cpu", "--seconds", "2", check=False)
        fleetcap("agent", "--once")
        print(flush=True)
        fleetcap("detect", "--cached")
        print(flush=True)
        fleetcap("hosts")
        command = os.path.relpath(FLEETCAP)
        server_flag = "" if port == "8470" else f" --server {url}"
        print(f"\nfleetcap is serving, and keeps its data in {DATA.name}/. Ctrl-C stops it.")
        print(f"  Dashboard  {url}")
        print(f"  API        {url}/docs")
        print(f'  Ask        {command}{server_flag} hosts "avx2 or neon"')
        print(f"  No GPU?    {command} demo --port 0   # a simulated fleet", flush=True)
        with background("agent", log=DATA / "agent.log"):
            server.wait()
    sys.exit(log.read_text())


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        main(sys.argv[1])
