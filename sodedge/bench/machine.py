"""Facts about this machine, read from Linux's /proc and /sys. Elsewhere they are unknown."""

import os
import platform
import re
import time
from dataclasses import dataclass
from datetime import datetime, timezone
from importlib import metadata
from pathlib import Path

from sodedge.bench.results import Machine
from sodedge.runtime.selection import default_threads

ROOT = Path("/")
_PACKAGES = re.compile(
    r"sodedge|numpy|scipy|scikit.image|pillow|opencv.*|ai.edge.litert|tflite.runtime|"
    r"onnxruntime.*|openvino|tensorrt",
    re.IGNORECASE,
)
# The vector and dot-product extensions, which decide the kernels that a runtime can use.
_FEATURES = re.compile(r"sse4_2|avx.*|fma|f16c|amx.*|neon|vfpv4|asimd.*|fphp|i8mm|bf16|sve.*|sme2?")
# Arm's own cores, by part number. A 64-bit Arm kernel gives no model name.
_ARM_CORES = {
    "0xd03": "Cortex-A53",
    "0xd05": "Cortex-A55",
    "0xd07": "Cortex-A57",
    "0xd08": "Cortex-A72",
    "0xd09": "Cortex-A73",
    "0xd0b": "Cortex-A76",
    "0xd41": "Cortex-A78",
    "0xd42": "Cortex-A78AE",
}


def read_text(path: Path) -> str:
    """A kernel file's text, or nothing if it is absent, forbidden or switched off."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:  # Not `Path.read_text`: it takes a sleeping sensor's EAGAIN for a type error.
            return b"".join(iter(lambda: os.read(descriptor, 65536), b"")).decode().strip("\0\n ")
        finally:
            os.close(descriptor)
    except (OSError, UnicodeDecodeError):
        return ""


def describe_machine(name: str | None = None, root: Path = ROOT) -> Machine:
    """The name defaults to the board's or the CPU's. Host names and serials are never recorded."""
    cpuinfo = read_text(root / "proc/cpuinfo")
    parts = _values(cpuinfo, "CPU part") if "0x41" in _values(cpuinfo, "CPU implementer") else []
    cores = [_ARM_CORES.get(part, f"Arm part {part}") for part in parts]
    cpu = " + ".join(cores or _values(cpuinfo, "model name")) or platform.machine()
    board = read_text(root / "sys/firmware/devicetree/base/model")
    product = [read_text(root / "sys/class/dmi/id" / key) for key in ("sys_vendor", "product_name")]
    features = " ".join(_values(cpuinfo, "flags|Features")).split()
    governors = root.glob("sys/devices/system/cpu/cpufreq/policy*/scaling_governor")
    versions = {"python": platform.python_version()} | dict(
        sorted((d.name, d.version) for d in metadata.distributions() if _is_recorded(d.name))
    )
    if jetson := re.match(
        r"# R(\d+) .*?REVISION: ([\d.]+)", read_text(root / "etc/nv_tegra_release")
    ):
        versions["Jetson Linux"] = f"{jetson[1]}.{jetson[2]}"
    power_mode = re.search(r"pmode:(\d+)", read_text(root / "var/lib/nvpmodel/status"))
    return Machine(
        name or board or cpu,
        started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        board=board or " ".join(product).strip() or None,
        cpu=cpu,
        cpus=default_threads(),
        cpu_features=sorted({feature for feature in features if _FEATURES.fullmatch(feature)}),
        memory_mb=_megabytes(root / "proc/meminfo", "MemTotal"),
        system=platform.platform(),
        governor=", ".join(sorted({read_text(path) for path in governors})) or None,
        power_mode=f"nvpmodel {int(power_mode[1])}" if power_mode else None,
        versions=versions,
    )


def peak_memory_mb() -> float | None:
    """This process's peak resident memory. `ru_maxrss` would start from its parent's."""
    return _megabytes(ROOT / "proc/self/status", "VmHWM")


@dataclass(frozen=True)
class CpuUse:
    """Counters of seconds spent on the CPUs that this process may use."""

    busy: float
    """By anyone, including what a hypervisor took."""
    own: float
    wall: float
    cpus: int

    @classmethod
    def now(cls) -> "CpuUse | None":
        lines = re.findall(r"^cpu(\d+) (.*)", read_text(ROOT / "proc/stat"), re.MULTILINE)
        if not lines:
            return None
        allowed = os.sched_getaffinity(0)
        ticks = [[int(n) for n in text.split()] for cpu, text in lines if int(cpu) in allowed]
        busy = sum(sum(counts[:8]) - sum(counts[3:5]) for counts in ticks)  # Less idle and iowait.
        seconds = busy / os.sysconf("SC_CLK_TCK")
        return cls(seconds, time.process_time(), time.monotonic(), len(allowed))

    def others_share_since(self, earlier: "CpuUse") -> float:
        """The share of the CPUs' time that went to other programs."""
        rounding = 0.02 * self.cpus  # The kernel counts user and system time in hundredths.
        others = (self.busy - earlier.busy) - (self.own - earlier.own) - rounding
        return min(1.0, max(0.0, others / (self.cpus * (self.wall - earlier.wall))))


def _is_recorded(package: str | None) -> bool:
    return bool(package and _PACKAGES.fullmatch(package))


def _values(text: str, key: str) -> list[str]:
    """The distinct values of the lines `key: value`."""
    return list(dict.fromkeys(re.findall(rf"^(?:{key})[ \t]*:[ \t]*(.+)", text, re.MULTILINE)))


def _megabytes(path: Path, key: str) -> float | None:
    values = _values(read_text(path), key)
    return round(int(values[0].split()[0]) * 1024 / 1e6, 1) if values else None
