"""One workload on many hosts. The model runs once for each distinct device."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, lru_cache
from statistics import fmean
from typing import NamedTuple

from fleetcap.catalog.capabilities import CpuKind, GpuCapabilities, GpuKind
from fleetcap.catalog.vocabulary import Target
from fleetcap.roofline.estimates import Estimate, estimate, rating_for
from fleetcap.roofline.formats import FORMATS
from fleetcap.roofline.hardware import CPU, Device, cpu_of, gpus_of
from fleetcap.roofline.llm import Llm
from fleetcap.roofline.parameters import Model
from fleetcap.roofline.tensors import ANY_DEVICE
from fleetcap.roofline.timings import DeviceTimings, Run, Timings
from fleetcap.roofline.work import Work
from fleetcap.roofline.workloads import Counts, Gemm, Workload
from fleetcap.units import format_size, plural

Gpus = tuple[GpuCapabilities, ...] | None

# Calibrations whose balance of compute and memory agrees to half a percent share one model run.
_BALANCE_STEP = 0.005
_COPY = 3  # the distance of a copy, beyond that of any product
_REMEMBERED = 4096  # a ceiling from a calibration makes a device unlike any other
_LISTED_MEMORY_SLACK = 1.1  # a card may have more than its target, as it does with ECC off


class Machine(NamedTuple):
    """As much of a host as a prediction depends on."""

    cpu: CpuKind | None
    """None for a catalog GPU, which stands alone."""
    memory_bytes: int | None
    gpus: Gpus
    timings: Timings | None = None


class Choice(NamedTuple):
    time_s: float
    labels: tuple[str, ...]
    """Of the devices that share the work."""
    device: Device
    """The slowest of them."""
    estimate: Estimate
    phases_s: tuple[float, ...]
    """Only their proportions count."""
    calibrated: bool


class Refusal(NamedTuple):
    labels: tuple[str, ...]
    reason: str


Outcome = Choice | tuple[Refusal, ...]

_Member = tuple[Choice, str]


class Predictor:
    """Make one for each request: it remembers the devices that it has seen."""

    def __init__(
        self, workload: Workload, model: Model, targets: Mapping[str, Target] | None = None
    ) -> None:
        """The catalog's `targets` bound the memory of a GPU that reports none."""
        self.workload = workload
        self.work = workload.count()
        self._model = model
        self._targets = targets or {}
        self._estimate = lru_cache(_REMEMBERED)(self._estimate_afresh)
        self._phases_s = lru_cache(_REMEMBERED)(Estimate.phases_s)
        self._yardstick = lru_cache(_REMEMBERED)(self._yardstick_afresh)
        self._on_device = lru_cache(_REMEMBERED)(self._on_device_afresh)
        self._on_plain_gpus = cache(lambda gpus: self._on_gpus(gpus, None))

    def best(self, machine: Machine) -> Outcome:
        """The fastest way to run on `machine`, or why each of its devices cannot."""
        cpu, memory_bytes, gpus, timings = machine
        on_gpus = self._on_gpus(gpus, timings) if timings else self._on_plain_gpus(gpus)
        work = self.work
        if cpu is None and work.device.endswith("cpu"):
            return (Refusal((), "it is not a CPU"),)
        needs_a_gpu = work.device.startswith("cuda") or work.gpus > 1 or work.engine == "trtllm"
        if cpu is None or needs_a_gpu:
            return on_gpus
        device = cpu_of(cpu, memory_bytes, timings)
        if isinstance(on_gpus, Choice) and on_gpus.time_s <= self._least_s(device):
            return on_gpus
        on_cpu = self._on_device(device)
        if isinstance(on_cpu, str):
            return on_gpus if isinstance(on_gpus, Choice) else (*on_gpus, Refusal((CPU,), on_cpu))
        is_beaten = isinstance(on_gpus, Choice) and on_gpus.time_s <= on_cpu.time_s
        return on_gpus if is_beaten else on_cpu._replace(labels=(CPU,))

    def _least_s(self, device: Device) -> float:
        """No time is below the plain roofline, which is far quicker to tell than an estimate."""
        rating = rating_for(self.work, device.ceilings)
        if isinstance(rating, str):
            return math.inf
        return max(self.work.flops / rating.peak.per_s, self.work.bytes / rating.bandwidth.per_s)

    def _on_gpus(self, gpus: Gpus, timings: Timings | None) -> Outcome:
        if self.work.device.endswith("cpu"):
            return ()
        labels_of: defaultdict[Device, list[str]] = defaultdict(list)
        for label, device in self._addressed(gpus_of(gpus, timings)).items():
            labels_of[device].append(label)
        if not labels_of:
            wanted = "GPU" if self.work.device == ANY_DEVICE else self.work.device
            return (
                Refusal((), "its GPUs are not known" if gpus is None else f"it has no {wanted}"),
            )
        refusals: list[Refusal] = []
        twins: defaultdict[object, list[_Member]] = defaultdict(list)
        for device, labels in labels_of.items():
            outcome = self._on_device(device)
            if isinstance(outcome, str):
                refusals.append(Refusal(tuple(labels), outcome))
            else:
                model = device.name, outcome.estimate.rating.peak.per_s
                twins[model] += [(outcome, label) for label in labels]
        needed = self.work.gpus
        if teams := [_team(team, needed) for team in twins.values() if len(team) >= needed]:
            return min(teams, key=lambda team: team.time_s)
        if twins:
            most = plural(max(map(len, twins.values())), "usable GPU")
            refusals.append(Refusal((), f"it has {most} of one model, and needs {needed}"))
        return tuple(refusals)

    def _addressed(self, gpus: dict[str, Device]) -> dict[str, Device]:
        """CUDA numbers only NVIDIA's GPUs."""
        if self.work.device == ANY_DEVICE:
            return gpus
        ordinal = int(self.work.device.removeprefix("cuda:"))
        nvidia = [(label, gpu) for label, gpu in gpus.items() if gpu.kind.vendor == "nvidia"]
        return dict(nvidia[ordinal : ordinal + 1])

    def _on_device_afresh(self, device: Device) -> Choice | str:
        """With no labels yet. Or else why it cannot."""
        kind, ceilings = device.kind, device.ceilings
        if ceilings is not kind.ceilings:
            kind = replace(kind, ceilings=ceilings)
        found = device.unusable or self._estimate(kind)
        if isinstance(found, str):
            return found
        if shortage := self._shortage(device):
            return shortage
        slowdown = self._slowdown(kind, device.timings, found.rating.dtype)
        compute, memory = slowdown or (1, 1)
        # All of the time stretches as the products did, but for the memory's part in it.
        balance = round(math.log(compute / memory) / _BALANCE_STEP) * _BALANCE_STEP
        phases_s = self._phases_s(found, math.exp(balance))
        # Only a benchmark that rereads its operands from L2 beats the bound.
        time_s = max(compute * sum(phases_s), found.bound_s)
        return Choice(time_s, (), device, found, phases_s, slowdown is not None)

    def _estimate_afresh(self, kind: CpuKind | GpuKind) -> Estimate | str:
        work = self.work
        if work.engine == "trtllm" and kind.vendor != "nvidia":
            return "TensorRT-LLM runs only on NVIDIA's GPUs"
        if work.gpus > 1 and isinstance(kind, GpuKind) and kind.share != 1:
            return "tensor parallelism needs whole GPUs"
        if work.device == "beam_cpu" and isinstance(kind, CpuKind):
            bandwidth = kind.portable.bandwidth or kind.ceilings.bandwidth  # or a calibration's
            kind = replace(kind, ceilings=replace(kind.portable, bandwidth=bandwidth))
        rating = rating_for(work, kind.ceilings)
        return rating if isinstance(rating, str) else estimate(work, kind, rating, self._model)

    def _listed_memory_bytes(self, kind: CpuKind | GpuKind) -> int | None:
        """An integrated GPU has whatever its host was built with."""
        if isinstance(kind, CpuKind) or kind.unified_memory:
            return None
        target = self._targets.get(kind.model or "")
        gpus = target.capabilities.gpus if target else None
        return gpus[0].whole.memory_bytes if gpus else None

    def _shortage(self, device: Device) -> str | None:
        needed = self.work.memory_bytes
        size = device.memory_bytes or self._listed_memory_bytes(device.kind)
        if not size or needed <= size * (1 if device.memory_bytes else _LISTED_MEMORY_SLACK):
            return None
        has = "it has" if device.memory_bytes else "its model has about"
        reason = f"{has} {format_size(size)} of memory, and the work needs {format_size(needed)}"
        if isinstance(self.workload, Llm) and (batch := self.workload.largest_batch(size)):
            return f"{reason} (a batch of {batch} would fit)"
        return reason

    def _slowdown(
        self, kind: CpuKind | GpuKind, timings: DeviceTimings, dtype: str
    ) -> tuple[float, float] | None:
        """Measured over predicted, on the calibration's nearest products and on its copies."""
        if not timings.runs or self.work.device == "beam_cpu":
            return None
        if not (yardsticks := self._yardstick(kind, timings.runs, dtype)):
            return None
        compute, memory = (
            math.exp(fmean([math.log(timings.times_s[i] / time_s) for i, time_s in expected]))
            for expected in yardsticks
        )
        return compute, memory

    def _yardstick_afresh(
        self, kind: CpuKind | GpuKind, runs: tuple[Run, ...], dtype: str
    ) -> tuple[list[tuple[int, float]], ...]:
        """For compute and for memory, which of `runs` count, and how long each should take."""
        nearest: dict[int, list[tuple[int, float]]] = {}
        for position, run in enumerate(runs):
            if expected_s := self._expected_s(kind, run):
                nearest.setdefault(_distance(run.dtype, dtype), []).append((position, expected_s))
        if not nearest:
            return ()
        compute = nearest[min(nearest)]
        return compute, nearest.get(_COPY, compute)

    def _expected_s(self, kind: CpuKind | GpuKind, run: Run) -> float | None:
        work = _calibration_work(run)
        rating = rating_for(work, kind.ceilings)
        if isinstance(rating, str):
            return None
        found = estimate(work, kind, rating, self._model)
        return max(sum(found.phases_s()), found.bound_s)


def _distance(measured: str | None, wanted: str) -> int:
    """How little a run in one dtype says about arithmetic in another."""
    if measured is None:
        return _COPY
    return (measured != wanted) + (FORMATS[measured].kin != FORMATS[wanted].kin)


@lru_cache(maxsize=256)
def _calibration_work(run: Run) -> Work:
    if run.dtype is None:
        return Counts(flops=0, bytes=run.sizes[0], dtype="f32").count()
    m, n, k = run.sizes
    return Gemm(m=m, n=n, k=k, dtype=run.dtype).count()


def _team(twins: list[_Member], size: int) -> Choice:
    """The fastest `size` of them, who all wait for the slowest."""
    members = sorted(twins, key=lambda member: member[0].time_s)[:size]
    return members[-1][0]._replace(labels=tuple(label for _, label in members))
