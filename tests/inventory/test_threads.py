"""Threads switch more often only while a job runs long."""

import asyncio
import sys
from threading import Event

from fleetcap.inventory.threads import Threads


def test_a_long_job_shortens_the_switch_interval_until_it_ends():
    usual, finish = sys.getswitchinterval(), Event()

    async def watch():
        with Threads() as threads:
            threads.submit(finish.wait)
            await asyncio.sleep(0.2)
            meanwhile = sys.getswitchinterval()
            finish.set()
        return meanwhile

    assert asyncio.run(watch()) < usual
    assert sys.getswitchinterval() == usual
