"""A profile as Kubernetes would hold it: a Node with its labellers' labels, and a Lease.

The keys are those of Node Feature Discovery and NVIDIA's GPU Feature Discovery. What else a real
Node carries, such as its list of images, is left out.
"""

import re
from ipaddress import IPv4Address

from benchmarks.against_kubernetes.fleet import Facts, kind_of

NVFP4, GPU_MEMORY, RACK = "example.com/nvfp4", "nvidia.com/gpu.memory", "example.com/rack"

_NFD = "feature.node.kubernetes.io"
_SINCE = "2026-06-01T12:00:00Z"
# NFD leaves out the flags that every CPU has.
_NOTABLE_FLAGS = re.compile(
    "adx|aes|amx|avx|f16c|fma|fsrm|fxsr|gfni|ib[pr]|movbe|movdir|sev|sha|stibp|vaes|vmx|svm|vpcl|xs"
)
_CONDITIONS = [
    ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID"),
    ("Ready", "True", "KubeletReady"),
]


def node(number: int, profile: Facts) -> Facts:
    room = {
        "cpu": str(profile["cpu"]["threads"]),
        "memory": f"{profile['memory_bytes'] // 1024}Ki",
        "pods": "110",
        f"{profile['gpus'][0]['vendor']}.com/gpu": str(len(profile["gpus"])),
    }
    labels = _site_labels(profile) | _nfd_labels(profile) | _gfd_labels(profile)
    if kind_of(number).card.has_nvfp4:
        labels[NVFP4] = "true"
    times = {"lastHeartbeatTime": _SINCE, "lastTransitionTime": _SINCE}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": profile["name"], "labels": labels},
        "status": {
            "capacity": room,
            "allocatable": room,
            "addresses": [
                {"type": "InternalIP", "address": str(IPv4Address("10.64.0.0") + number)},
                {"type": "Hostname", "address": profile["name"]},
            ],
            "conditions": [
                {"type": kind, "status": status, "reason": reason} | times
                for kind, status, reason in _CONDITIONS
            ],
            "nodeInfo": {
                "architecture": "amd64",
                "bootID": profile["boot_id"],
                "kernelVersion": profile["kernel"],
                "machineID": profile["machine_id"],
                "operatingSystem": profile["os"],
                "osImage": profile["distribution"],
            },
        },
    }


def lease(name: str) -> Facts:
    renewed = _SINCE.replace("Z", ".000000Z")
    return {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": name},
        "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": renewed},
    }


def driver_labels(profile: Facts) -> dict[str, str]:
    """Those that a driver upgrade changes."""
    gpu = profile["gpus"][0]
    versions = {
        "driver": (gpu["driver_version"], ("major", "minor", "revision")),
        "runtime": (gpu.get("cuda_version") or gpu["rocm_version"], ("major", "minor")),
    }
    return {
        f"nvidia.com/cuda.{subject}-version.{part}": value
        for subject, (version, parts) in versions.items()
        for part, value in zip(("full", *parts), (version, *version.split(".")), strict=False)
    }


def _site_labels(profile: Facts) -> dict[str, str]:
    return {
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/hostname": profile["name"],
        "kubernetes.io/os": profile["os"],
        **{f"example.com/{key}": value for key, value in profile["labels"].items()},
    }


def _nfd_labels(profile: Facts) -> dict[str, str]:
    cpu, kernel = profile["cpu"], profile["kernel"]
    major, minor, revision = kernel.partition("-")[0].split(".")
    present = [f"cpu-cpuid.{flag.upper()}" for flag in filter(_NOTABLE_FLAGS.match, cpu["flags"])]
    present += ["cpu-hardware_multithreading", "memory-numa", "rdma.available", "rdma.capable"]
    present += [f"pci-{profile['gpus'][0]['pci_id'][:4]}.present", "pci-15b3.present"]
    labels = dict.fromkeys(present, "true") | {
        "cpu-model.vendor_id": "Intel" if cpu["vendor"] == "GenuineIntel" else "AMD",
        "kernel-version.full": kernel,
        "kernel-version.major": major,
        "kernel-version.minor": minor,
        "kernel-version.revision": revision,
        "system-os_release.ID": profile["distribution"].split()[0].lower(),
    }
    return {f"{_NFD}/{key}": value for key, value in labels.items()}


def _gfd_labels(profile: Facts) -> dict[str, str]:
    """AMD's GPUs get the same keys, so that one selector serves the whole fleet."""
    gpu = profile["gpus"][0]
    major, _, minor = gpu.get("compute_capability", "0.0").partition(".")
    return driver_labels(profile) | {
        "nvidia.com/gpu.compute.major": major,
        "nvidia.com/gpu.compute.minor": minor,
        "nvidia.com/gpu.count": str(len(profile["gpus"])),
        "nvidia.com/gpu.family": gpu.get("architecture", "cdna").lower(),
        "nvidia.com/gpu.present": "true",
        "nvidia.com/gpu.product": gpu["name"].replace(" ", "-"),
        GPU_MEMORY: str(gpu["memory_bytes"] // 2**20),
    }
