"""Compiling for the Ethos-U NPU with Arm's Vela."""

import csv
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from sodedge.errors import ModelError
from sodedge.files import write_atomic
from sodedge.vendors import require

ACCELERATOR = "ethos-u65-256"


@dataclass(frozen=True)
class VelaReport:
    npu_operators: int
    cpu_operators: int
    sram_kib: float
    dram_kib: float
    estimate_ms: float

    def lines(self) -> list[str]:
        total = self.npu_operators + self.cpu_operators
        return [
            f"Vela, {ACCELERATOR}: {self.npu_operators} of {total} operators on the NPU "
            f"({self.npu_operators / total:.1%}), {self.cpu_operators} on the CPU",
            f"Memory: {self.sram_kib:.0f} KiB of SRAM, {self.dram_kib:.0f} KiB of DRAM",
            f"Vela's estimate for the NPU's part, not a measurement: {self.estimate_ms:.1f} ms",
        ]


def compile_with_vela(path: Path, output: Path) -> VelaReport:
    require("ethosu.vela", "export")
    with tempfile.TemporaryDirectory() as folder:
        arguments = [
            str(path.absolute()),
            "--accelerator-config",
            ACCELERATOR,
            "--output-dir",
            folder,
        ]
        run = subprocess.run(
            [sys.executable, "-m", "ethosu.vela", *arguments], capture_output=True, text=True
        )
        counts = dict(re.findall(r"(CPU|NPU) operators = (\d+)", run.stdout))
        if run.returncode or not int(counts.get("NPU", 0)):
            raise ModelError(f"Vela could not map {path.name}: {(run.stdout + run.stderr)[-500:]}")
        summary = next(csv.DictReader(next(Path(folder).glob("*.csv")).read_text().splitlines()))
        write_atomic(output, next(Path(folder).glob("*_vela.tflite")).read_bytes())
    return VelaReport(
        int(counts["NPU"]),
        int(counts["CPU"]),
        float(summary["sram_memory_used"]),
        float(summary["dram_memory_used"]),
        1000 * float(summary["inference_time"]),
    )
