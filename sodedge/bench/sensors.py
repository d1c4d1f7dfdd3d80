"""Temperature, clock, throttling and power, where the system exposes them."""

import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from sodedge.bench.machine import ROOT, read_text
from sodedge.bench.results import Conditions

# Cooling devices that slow a processor, as opposed to fans.
_SLOWS_A_PROCESSOR = re.compile(r"cpufreq|devfreq|^Processor$|powerclamp|-balanced$")
_CPU_HWMONS = ("coretemp", "k10temp")
# A Jetson module has one rail for its whole input, or else these AGX rails, which add up to it.
_JETSON_INPUT_RAILS = ("VDD_IN",)
_JETSON_AGX_RAILS = ("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0")
_PI_THROTTLED_NOW = 0b1111  # Under-voltage, clock capped, throttled, soft temperature limit.


@dataclass(frozen=True)
class Reading:
    time: float
    """By `time.monotonic`, which all processes share."""
    conditions: Conditions


class Sensors:
    """Finds this machine's sensors once; `read` then samples them all."""

    def __init__(self, root: Path = ROOT) -> None:
        hwmons = {path: read_text(path / "name") for path in root.glob("sys/class/hwmon/hwmon*")}
        cpus = root / "sys/devices/system/cpu"
        self._temperatures = [
            *(  # A Jetson's PMIC zone always reads 100 °C or 50 °C.
                zone / "temp"
                for zone in root.glob("sys/class/thermal/thermal_zone*")
                if read_text(zone / "type") != "PMIC-Die"
            ),
            *(path / "temp1_input" for path, name in hwmons.items() if name in _CPU_HWMONS),
        ]
        self._clocks = list(cpus.glob("cpufreq/policy*/scaling_cur_freq"))
        self._cooling_states = [
            device / "cur_state"
            for device in root.glob("sys/class/thermal/cooling_device*")
            if _SLOWS_A_PROCESSOR.search(read_text(device / "type"))
        ]
        self._throttle_counts = [
            *cpus.glob("cpu*/thermal_throttle/*_throttle_count"),
            *root.glob("sys/class/hwmon/hwmon*/oc*_event_cnt"),  # A Jetson's over-current events.
        ]
        self._throttle_events = sum(_numbers(self._throttle_counts))
        self._vcgencmd = shutil.which("vcgencmd")

        rails = {
            read_text(label): (label.with_name(f"in{n}_input"), label.with_name(f"curr{n}_input"))
            for path, name in hwmons.items()
            for n in (1, 2, 3)
            if name == "ina3221" and (label := path / f"in{n}_label").exists()
        }
        wanted = _JETSON_INPUT_RAILS if _JETSON_INPUT_RAILS[0] in rails else _JETSON_AGX_RAILS
        self._rails = [rails[name] for name in wanted if name in rails]
        self._packages = [
            zone
            for zone in root.glob("sys/class/powercap/intel-rapl:*")
            if read_text(zone / "name").startswith("package") and read_text(zone / "energy_uj")
        ]
        self._energy = time.monotonic(), _numbers(zone / "energy_uj" for zone in self._packages)

        self.power_source: str | None = None
        self._power: Callable[[], float | None] = lambda: None
        if self._rails:
            self.power_source, self._power = "Jetson module (INA3221)", self._jetson_watts
        elif self._packages:
            self.power_source, self._power = "CPU package (RAPL)", self._rapl_watts
        elif self._pi_watts() is not None:
            self.power_source, self._power = "Raspberry Pi PMIC rails", self._pi_watts

    def read(self) -> Reading:
        temperatures, clocks = _numbers(self._temperatures), _numbers(self._clocks)
        conditions = Conditions(
            temperature_c=max(temperatures) / 1000 if temperatures else None,
            frequency_mhz=self._pi_megahertz() or (max(clocks) / 1000 if clocks else None),
            power_w=self._power(),
            throttled=self._throttled(),
        )
        return Reading(time.monotonic(), conditions)

    def _throttled(self) -> bool | None:
        signs = [state > 0 for state in _numbers(self._cooling_states)]
        if self._throttle_counts:
            earlier, self._throttle_events = (
                self._throttle_events,
                sum(_numbers(self._throttle_counts)),
            )
            signs.append(self._throttle_events > earlier)
        if flags := re.search(r"throttled=(0x[0-9a-f]+)", self._ask_pi("get_throttled")):
            signs.append(bool(int(flags[1], 16) & _PI_THROTTLED_NOW))
        return any(signs) if signs else None

    def _jetson_watts(self) -> float | None:
        pairs = [_numbers(rail) for rail in self._rails]  # Millivolts and milliamperes.
        if any(len(pair) != 2 for pair in pairs):
            return None
        return sum(volts * amperes for volts, amperes in pairs) / 1e6

    def _rapl_watts(self) -> float | None:
        """The mean since the last reading, from counters of microjoules that wrap around."""
        then, earlier = self._energy
        self._energy = time.monotonic(), _numbers(zone / "energy_uj" for zone in self._packages)
        now, counters = self._energy
        spans = _numbers(zone / "max_energy_range_uj" for zone in self._packages)
        if not len(counters) == len(earlier) == len(spans) or now == then:
            return None
        used = sum((b - a) % span for a, b, span in zip(earlier, counters, spans, strict=True))
        return used / 1e6 / (now - then)

    def _pi_watts(self) -> float | None:
        """A Pi 5 reports lines such as `VDD_CORE_A current(7)=0.83A` for each rail."""
        text = self._ask_pi("pmic_read_adc")
        amperes = dict(re.findall(r"(\w+)_A current\(\d+\)=([\d.]+)A", text))
        volts = dict(re.findall(r"(\w+)_V volt\(\d+\)=([\d.]+)V", text))
        watts = [float(amperes[rail]) * float(volts[rail]) for rail in amperes if rail in volts]
        return sum(watts) if watts else None

    def _pi_megahertz(self) -> float | None:
        """The kernel knows only the clock that it asked for, not what the firmware allows."""
        hertz = re.search(r"frequency\(\d+\)=(\d+)", self._ask_pi("measure_clock", "arm"))
        return int(hertz[1]) / 1e6 if hertz else None

    def _ask_pi(self, *arguments: str) -> str:
        if self._vcgencmd is None:
            return ""
        try:
            command = [self._vcgencmd, *arguments]
            return subprocess.run(command, capture_output=True, text=True, timeout=2).stdout
        except (OSError, subprocess.TimeoutExpired):
            self._vcgencmd = None
            return ""


def conditions_between(readings: Sequence[Reading], start: float, end: float) -> Conditions:
    """The peak temperature, mean clock and power, and whether there was any throttling."""
    seen = [reading.conditions for reading in readings if start <= reading.time <= end]
    temperatures = [c.temperature_c for c in seen if c.temperature_c is not None]
    clocks = [c.frequency_mhz for c in seen if c.frequency_mhz is not None]
    watts = [c.power_w for c in seen if c.power_w is not None]
    signs = [c.throttled for c in seen if c.throttled is not None]
    return Conditions(
        max(temperatures, default=None),
        round(fmean(clocks)) if clocks else None,
        round(fmean(watts), 2) if watts else None,
        any(signs) if signs else None,
    )


def _numbers(paths: Iterable[Path]) -> list[int]:
    return [int(text) for text in map(read_text, paths) if re.fullmatch(r"-?\d+", text)]
