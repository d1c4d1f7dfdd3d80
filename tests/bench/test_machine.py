"""Boards that CI lacks are stood in for by the files and commands that they expose."""

import os
import subprocess
import sys
import time

import pytest

from sodedge.bench.machine import CpuUse, describe_machine
from sodedge.bench.measure import NOISY_SHARE
from sodedge.bench.results import Conditions
from sodedge.bench.sensors import Reading, Sensors, conditions_between

VCGENCMD = """#!/bin/sh
case $1 in
get_throttled) echo "throttled=$PI_FLAGS";;
measure_clock) echo "frequency(0)=1500000000";;
pmic_read_adc) echo "   3V3_SYS_A current(1)=0.10000000A
  VDD_CORE_A current(7)=2.00000000A
   3V3_SYS_V volt(9)=3.30000000V
  VDD_CORE_V volt(15)=0.85000000V
     EXT5V_V volt(24)=5.10000000V";;
esac
"""


@pytest.fixture
def board(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
            (tmp_path / name).chmod(0o755)
        return tmp_path

    return write


def test_a_raspberry_pi(board, monkeypatch):
    root = board(
        {
            "bin/vcgencmd": VCGENCMD,
            "proc/cpuinfo": "Features\t: fp asimd aes asimddp\nCPU implementer\t: 0x41\n"
            "CPU part\t: 0xd0b\nSerial\t\t: 10000000cafe",
            "sys/firmware/devicetree/base/model": "Raspberry Pi 5 Model B Rev 1.0\0",
            "sys/devices/system/cpu/cpufreq/policy0/scaling_governor": "ondemand",
            "sys/devices/system/cpu/cpufreq/policy0/scaling_cur_freq": 2_400_000,
            "sys/class/thermal/thermal_zone0/temp": 85_300,
        }
    )
    machine = describe_machine(root=root)
    assert (machine.name, machine.cpu) == ("Raspberry Pi 5 Model B Rev 1.0", "Cortex-A76")
    assert (machine.cpu_features, machine.governor) == (["asimd", "asimddp"], "ondemand")
    assert "cafe" not in repr(machine)
    monkeypatch.setenv("PI_FLAGS", "0xe0006")
    assert Sensors(root).read().conditions == Conditions(85.3, 1500, pytest.approx(2.03), True)
    monkeypatch.setenv("PI_FLAGS", "0x50000")  # Only at some time since it was switched on.
    assert Sensors(root).read().conditions.throttled is False


def test_a_jetson(board):
    monitor, thermal = "sys/class/hwmon/hwmon1", "sys/class/thermal"
    root = board(
        {
            "etc/nv_tegra_release": "# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic",
            "var/lib/nvpmodel/status": "pmode:0002",
            f"{monitor}/name": "ina3221",
            f"{monitor}/in1_label": "VDD_IN",
            f"{monitor}/in1_input": 5000,
            f"{monitor}/curr1_input": 1500,
            f"{monitor}/in2_label": "VDD_CPU_GPU_CV",
            f"{monitor}/in2_input": 5000,
            f"{monitor}/curr2_input": 600,
            f"{thermal}/thermal_zone0/temp": 61_000,
            f"{thermal}/thermal_zone1/type": "PMIC-Die",
            f"{thermal}/thermal_zone1/temp": 100_000,
            f"{thermal}/thermal_zone2/temp": "",
            f"{thermal}/cooling_device0/type": "pwm-fan",
            f"{thermal}/cooling_device0/cur_state": 2,
            f"{thermal}/cooling_device1/type": "cpufreq-cpu0",
            f"{thermal}/cooling_device1/cur_state": 0,
        }
    )
    machine, sensors = describe_machine(root=root), Sensors(root)
    assert (machine.versions["Jetson Linux"], machine.power_mode) == ("36.4.3", "nvpmodel 2")
    assert sensors.read().conditions == Conditions(61, None, 7.5, False)
    board({f"{thermal}/cooling_device1/cur_state": 3})
    assert sensors.read().conditions.throttled


def test_rapl_counts_each_package_once_and_survives_wrapping(board, monkeypatch):
    zone, events = "sys/class/powercap/intel-rapl:0", "sys/devices/system/cpu/cpu0/thermal_throttle"
    root = board(
        {
            f"{zone}/name": "package-0",
            f"{zone}/max_energy_range_uj": 100_000_000,
            f"{zone}/energy_uj": 90_000_000,
            f"{zone}:0/name": "core",
            f"{zone}:0/energy_uj": 0,
            f"{events}/core_throttle_count": 7,
        }
    )
    monkeypatch.setattr(time, "monotonic", lambda: 10.0)
    sensors = Sensors(root)
    board({f"{zone}/energy_uj": 20_000_000, f"{zone}:0/energy_uj": 9_000_000})
    monkeypatch.setattr(time, "monotonic", lambda: 12.0)
    assert sensors.read().conditions == Conditions(None, None, 15, False)
    board({f"{events}/core_throttle_count": 8})
    assert sensors.read().conditions.throttled


def test_a_machine_without_sensors_reports_none(board):
    assert Sensors(board({})).read().conditions == Conditions()


def test_only_readings_from_the_timed_stretch_count():
    readings = [Reading(t, Conditions(40 + t, None, t, t == 9)) for t in range(10)]
    assert conditions_between(readings, 2, 4) == Conditions(44, None, 3, False)


def test_another_program_on_our_cpu_is_noise():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        before = CpuUse.now()
        spin = "import time\nwhile time.process_time() < 0.3: pass"
        subprocess.run([sys.executable, "-c", spin], check=True)
        assert CpuUse.now().others_share_since(before) > NOISY_SHARE
    finally:
        os.sched_setaffinity(0, allowed)


def test_our_own_work_is_not_noise():
    assert CpuUse(busy=20, own=19.9, wall=10, cpus=2).others_share_since(CpuUse(0, 0, 0, 2)) < 0.01
