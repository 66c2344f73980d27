"""A host's devices as its page shows them: twins together, and each with its plot."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fleetcap.api.hardware import GpuDetail
from fleetcap.profile import RdmaPort
from fleetcap.roofline.devices import DeviceRoofline
from fleetcap.roofline.plot import Roof
from fleetcap.units import format_quantity, format_size, plural


class Rating(NamedTuple):
    rows: Sequence[DeviceRoofline]
    """Of the dtypes in which a device has the same peak."""
    roof: Roof | None


class Ratings(NamedTuple):
    rated: list[Rating]
    """The highest peak first."""
    unrated: list[DeviceRoofline]


class Twins(NamedTuple):
    gpu: GpuDetail
    devices: list[str]
    slices: str
    ratings: Ratings


def twins_among(gpus: Sequence[GpuDetail], rows: Sequence[DeviceRoofline]) -> list[Twins]:
    groups: dict[str, Twins] = {}
    for gpu in gpus:
        key = gpu.model_dump_json(exclude={"device"})
        if key not in groups:
            sizes = (piece.memory_bytes for piece in gpu.slices or ())
            slices = _tally(format_size(size) if size else "size unknown" for size in sizes)
            groups[key] = Twins(gpu, [], slices, ratings_of(gpu.device, rows))
        groups[key].devices.append(gpu.device)
    return list(groups.values())


def ratings_of(device: str, rows: Sequence[DeviceRoofline]) -> Ratings:
    by_peak: defaultdict[float, list[DeviceRoofline]] = defaultdict(list)
    for row in rows:
        if row.device == device:
            # Peaks that read the same share a line, which would otherwise hide another.
            by_peak[float(f"{row.peak_flops_per_s or 0:.3g}")].append(row)
    unrated = by_peak.pop(0, [])
    return Ratings([_rating(peak, by_peak[peak]) for peak in sorted(by_peak)[::-1]], unrated)


def said_once(sentences: Iterable[str]) -> list[str]:
    """One broken driver is one line, however many GPUs it has."""
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for sentence in sentences:
        alike[re.sub(r"^gpu:\d+ ", "", sentence)].append(sentence)
    return [
        f"{first} (and so for {plural(len(rest), 'other GPU')})" if rest else first
        for first, *rest in alike.values()
    ]


def tally_ports(ports: Sequence[RdmaPort]) -> str:
    return _tally(map(_port, ports))


def _port(port: RdmaPort) -> str:
    rate = format_quantity(port.rate_bits_per_s, "b/s") if port.rate_bits_per_s else None
    return " ".join(filter(None, [rate, port.link_layer, port.state])) or port.name


def _tally(things: Iterable[str]) -> str:
    return ", ".join(f"{count} × {thing}" for thing, count in Counter(things).items())


def _rating(peak: float, alike: Sequence[DeviceRoofline]) -> Rating:
    dtypes, bandwidth = ", ".join(str(row.dtype) for row in alike), alike[0].bytes_per_s
    return Rating(alike, Roof(dtypes, peak, bandwidth) if bandwidth else None)
