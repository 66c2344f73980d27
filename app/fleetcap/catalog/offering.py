"""The GPUs and slices that a scheduler could hand to a job on a host.

A query asks whether some GPU will do. A scheduler picks the host and leaves the choice of GPU to
chance, so what it is promised has to hold on all of these.
"""

from collections.abc import Sequence
from typing import NamedTuple

from fleetcap.catalog.capabilities import GpuCapabilities, Unit
from fleetcap.catalog.usability import doubt_about, why_unusable

_OUT_OF_REACH = frozenset({"lost", "passthrough"})
_SILICON_IS_CERTAIN = frozenset({"ready", "faulty"})


class Offering(NamedTuple):
    gpus: tuple[GpuCapabilities, ...] = ()
    """Those that a job could get. A faulty one is among them, since its driver still lists it."""
    units: tuple[Unit, ...] = ()
    """Each distinct whole GPU or slice of those. Empty where none of them works."""
    working: tuple[GpuCapabilities, ...] = ()
    """The physical GPUs to count."""
    doubt: str | None = None
    """Why nothing can be promised of the GPUs, if nothing can."""


def offering(gpus: Sequence[GpuCapabilities] | None) -> Offering:
    """Leaves out GPUs that are cordoned, out of the driver's reach, or integrated extras."""
    if gpus is None:
        return Offering(doubt="its GPUs are not known")
    allowed = [gpu for gpu in gpus if not gpu.cordoned]
    # Before the lost ones go, so that an integrated GPU never takes their place.
    main = [gpu for gpu in allowed if not gpu.whole.kind.unified_memory] or allowed
    offered = tuple(gpu for gpu in main if gpu.whole.kind.state not in _OUT_OF_REACH)
    working = tuple(gpu for gpu in offered if not why_unusable(gpu))
    doubts = (
        f"a GPU is in doubt: {doubt_about(gpu)}"
        for gpu in offered
        if gpu.whole.kind.state not in _SILICON_IS_CERTAIN
    )
    units = dict.fromkeys(unit for gpu in offered for unit in gpu.slices or (gpu.whole,))
    return Offering(offered, tuple(units) if working else (), working, next(doubts, None))
