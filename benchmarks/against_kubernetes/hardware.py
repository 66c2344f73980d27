"""A dozen kinds of eight-GPU server, and the software that they run."""

from typing import NamedTuple

_X86 = """
    3dnowprefetch abm adx aes aperfmperf apic arat avx avx2 bmi1 bmi2 cat_l3 cdp_l3 clflush
    clflushopt clwb cmov constant_tsc cpuid cqm cqm_llc cqm_mbm_local cqm_mbm_total cqm_occup_llc
    cx16 cx8 de erms f16c fma fpu fsgsbase fsrm fxsr ht ibpb ibrs invpcid lahf_lm lm mba mca mce
    mmx monitor movbe msr mtrr nonstop_tsc nopl nx ospke pae pat pcid pclmulqdq pdpe1gb pge pku pni
    popcnt pse pse36 rdpid rdrand rdseed rdt_a rdtscp rep_good sep sha_ni smap smep ssbd sse sse2
    sse4_1 sse4_2 ssse3 stibp syscall tsc umip vaes vme vpclmulqdq wbnoinvd x2apic xgetbv1 xsave
    xsavec xsaveopt xsaves
"""
_AVX512 = """
    avx512_bitalg avx512_vbmi2 avx512_vnni avx512_vpopcntdq avx512bw avx512cd avx512dq avx512f
    avx512ifma avx512vbmi avx512vl flush_l1d gfni la57
"""
_INTEL = """
    acpi arch_capabilities arch_perfmon art bts cpuid_fault dca ds_cpl dtes64 dtherm dts epb ept
    ept_ad est flexpriority hwp hwp_act_window hwp_epp hwp_pkg_req ibrs_enhanced ida intel_ppin
    intel_pt md_clear pbe pconfig pdcm pebs pln pts sdbg smx split_lock_detect ss tm tm2 tme
    tpr_shadow tsc_adjust tsc_deadline_timer vmx vnmi vpid xtopology xtpr
"""
_AMX = """
    amx_bf16 amx_int8 amx_tile arch_lbr avx512_bf16 avx512_fp16 avx_vnni bus_lock_detect cldemote
    enqcmd movdir64b movdiri serialize tsxldtrk waitpkg
"""
_AMD = """
    amd_ppin avic bpext clzero cmp_legacy cpb cr8_legacy decodeassists extapic extd_apicid
    flushbyasid fxsr_opt hw_pstate ibs irperf lbrv misalignsse mmxext mwaitx npt nrip_save osvw
    overflow_recov pausefilter perfctr_core perfctr_llc perfctr_nb pfthreshold sev sev_es skinit
    smca sme sse4a succor svm svm_lock tce topoext tsc_scale v_spec_ctrl v_vmsave_vmload vgif
    vmcb_clean vmmcall wdt xsaveerptr
"""


class Processor(NamedTuple):
    model: str
    cores: int
    """In each of two sockets."""
    base_mhz: int
    max_mhz: int
    cache_kib: tuple[int, int, int]
    """A core's L1 data and L2, and a socket's L3."""
    flags: list[str]


def _flags(*groups: str) -> list[str]:
    return sorted(" ".join((_X86, *groups)).split())


_ICE_LAKE, _SAPPHIRE_RAPIDS = _flags(_INTEL, _AVX512), _flags(_INTEL, _AVX512, _AMX)
_ZEN3, _ZEN4 = _flags(_AMD), _flags(_AMD, _AVX512, "avx512_bf16")
_XEON, _EPYC = "Intel(R) Xeon(R) Platinum {}".format, "AMD EPYC {} {}-Core Processor".format

XEON_8358 = Processor(_XEON("8358 CPU @ 2.60GHz"), 32, 2600, 3400, (48, 1280, 49152), _ICE_LAKE)
XEON_8480 = Processor(_XEON("8480+"), 56, 2000, 3800, (48, 2048, 107520), _SAPPHIRE_RAPIDS)
XEON_8570 = Processor(_XEON("8570"), 56, 2100, 4000, (48, 2048, 307200), _SAPPHIRE_RAPIDS)
EPYC_7763 = Processor(_EPYC(7763, 64), 64, 2450, 3529, (32, 512, 262144), _ZEN3)
EPYC_9654 = Processor(_EPYC(9654, 96), 96, 2400, 3707, (32, 1024, 393216), _ZEN4)


class Card(NamedTuple):
    name: str
    pci_id: str
    target: str
    """A compute capability, or AMD's gfx target."""
    memory_mib: int
    sms: int
    clock_mhz: int
    memory_mhz: int
    bus_bits: int
    watts: int
    nvlinks: int
    bf16_tflops: int

    @property
    def vendor(self) -> str:
        return "amd" if self.target.startswith("gfx") else "nvidia"

    @property
    def has_nvfp4(self) -> bool:
        return ARCHITECTURES.get(self.target) == "Blackwell"


ARCHITECTURES = {
    "8.0": "Ampere",
    "8.6": "Ampere",
    "8.9": "Ada",
    "9.0": "Hopper",
    "10.0": "Blackwell",
    "12.0": "Blackwell",
}

_RTX_6000 = "NVIDIA RTX PRO 6000 Blackwell Server Edition"
B200 = Card("NVIDIA B200", "10de:2901", "10.0", 183359, 148, 1965, 3996, 7680, 1000, 18, 2250)
RTX_6000 = Card(_RTX_6000, "10de:2bb5", "12.0", 97887, 188, 2430, 12481, 512, 600, 0, 460)
H200 = Card("NVIDIA H200", "10de:2335", "9.0", 143771, 132, 1980, 3201, 6016, 700, 18, 989)
H100 = Card("NVIDIA H100 80GB HBM3", "10de:2330", "9.0", 81559, 132, 1980, 2619, 5120, 700, 18, 989)
A100 = Card("NVIDIA A100-SXM4-80GB", "10de:20b2", "8.0", 81920, 108, 1410, 1593, 5120, 400, 12, 312)
A100_40 = A100._replace(
    name="NVIDIA A100-SXM4-40GB", pci_id="10de:20b0", memory_mib=40960, memory_mhz=1215
)
A10 = Card("NVIDIA A10", "10de:2236", "8.6", 23028, 72, 1695, 6251, 384, 150, 0, 125)
L40S = Card("NVIDIA L40S", "10de:26b9", "8.9", 46068, 142, 2520, 9001, 384, 350, 0, 362)
L4 = Card("NVIDIA L4", "10de:27b8", "8.9", 23034, 58, 2040, 6251, 192, 72, 0, 121)
MI300X = Card(
    "AMD Instinct MI300X", "1002:74a1", "gfx942", 196592, 304, 2100, 2600, 8192, 750, 0, 1307
)


class Kind(NamedTuple):
    name: str
    percent: int
    card: Card
    processor: Processor
    memory_gib: int
    rdma_ports: int
    rdma_gbps: int


KINDS = [
    Kind("b200", 3, B200, XEON_8570, 2048, 10, 400),
    Kind("rtx6000", 2, RTX_6000, EPYC_9654, 1536, 4, 400),
    Kind("h200", 10, H200, XEON_8570, 2048, 10, 400),
    Kind("h100", 22, H100, XEON_8480, 2048, 10, 400),
    Kind("h100e", 12, H100, EPYC_9654, 1536, 8, 400),
    Kind("a100", 14, A100, EPYC_7763, 2048, 10, 200),
    Kind("a100x", 6, A100, XEON_8358, 1024, 8, 200),
    Kind("a100s", 7, A100_40, EPYC_7763, 1024, 8, 200),
    Kind("l40s", 9, L40S, EPYC_9654, 768, 2, 200),
    Kind("l4", 6, L4, XEON_8480, 512, 2, 100),
    Kind("a10", 4, A10, XEON_8358, 512, 2, 100),
    Kind("mi300x", 5, MI300X, EPYC_9654, 2304, 8, 400),
]

DRIVERS = {
    # Each with the CUDA or ROCm version that goes with it.
    "nvidia": [
        ("570.124.06", "12.8"),
        ("570.148.08", "12.8"),
        ("575.57.08", "12.9"),
        ("580.65.06", "13.0"),
        ("580.95.05", "13.0"),
        ("580.105.08", "13.0"),
        ("590.44.01", "13.1"),
    ],
    "amd": [("6.10.5", "6.3.3"), ("6.12.12", "6.4.1"), ("6.14.14", "7.0.0")],
}
SYSTEMS = [
    ("Ubuntu 22.04.5 LTS", "5.15.0-131-generic"),
    ("Ubuntu 22.04.5 LTS", "5.15.0-141-generic"),
    ("Ubuntu 22.04.5 LTS", "5.15.0-157-generic"),
    ("Ubuntu 24.04.2 LTS", "6.8.0-60-generic"),
    ("Ubuntu 24.04.3 LTS", "6.8.0-85-generic"),
    ("Rocky Linux 9.5 (Blue Onyx)", "5.14.0-503.40.1.el9_5.x86_64"),
]
