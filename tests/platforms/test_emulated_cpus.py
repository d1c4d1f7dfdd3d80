import os
import sys

import pytest

from sodedge.weights import SHIPPED

ARMV8 = "fp asimd evtstrm crc32 cpuid"
ARM_CORES = {
    "cortex-a72": ("0xd08", ARMV8),
    "cortex-a76": ("0xd0b", f"{ARMV8} aes pmull sha1 sha2 atomics fphp asimdhp asimdrdm asimddp"),
}


def int8_students(*backends):
    return [{"model": m, "backend": b, "precision": "int8"} for m in SHIPPED for b in backends]


def board_root(folder, system, core):
    """The arm64 system with the board's /proc/cpuinfo: the runtimes crash on reading the host's."""
    part, features = ARM_CORES[core]
    (folder / "proc").mkdir(parents=True)
    for name in ("lib", "usr"):
        (folder / name).symlink_to(system / name)
    (folder / "proc/cpuinfo").write_text(
        "".join(
            f"processor\t: {index}\nBogoMIPS\t: 108.00\nFeatures\t: {features}\n"
            f"CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\n"
            f"CPU part\t: {part}\nCPU revision\t: 1\n\n"
            for index in range(os.cpu_count())
        )
    )
    return folder


@pytest.mark.parametrize("core", ARM_CORES)
def test_a_raspberry_pi_gives_the_x86_mask(core, installs, elsewhere, tmp_path):
    system = installs / "arm64_root"
    root = board_root(tmp_path / "root", system, core)
    qemu = [installs / "qemu/usr/bin/qemu-aarch64-static", "-cpu", core, "-L", root]
    facts = elsewhere(
        [*qemu, system / "usr/bin/python3.11"],
        {"PYTHONPATH": f"{installs / 'installed'}:{installs / 'arm64_packages'}"},
        int8_students("litert", "onnxruntime"),
        package=installs / "installed",
        photos=2,
    )
    assert facts["machine"] == "aarch64"
    assert facts["cpu"]["ASIMDDP"] == (core == "cortex-a76")
    assert set(facts["placements"]) == {"CPU (XNNPACK)", "CPUExecutionProvider"}


def test_int8_does_not_saturate_on_x86_without_vnni(installs, elsewhere):
    facts = elsewhere(
        [installs / "qemu/usr/bin/qemu-x86_64-static", "-cpu", "Haswell", sys.executable],
        {"PYTHONPATH": str(installs / "installed")},
        int8_students("onnxruntime", "openvino"),
        package=installs / "installed",
    )
    assert facts["cpu"]["AVX2"]
    assert not facts["cpu"]["AVX512VNNI"]
