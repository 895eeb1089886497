"""Clocks, throttling and neighbours, through NVML and amdsmi. Either may be absent."""

from collections.abc import Callable
from typing import Any

# Bits of nvmlDeviceGetCurrentClocksEventReasons. Idling and locked clocks are no throttling.
_NVML_THROTTLES = {
    0x04: "power cap",
    0x08: "hardware slowdown",
    0x20: "temperature",
    0x40: "temperature",
    0x80: "power brake",
}
# The counters behind amdsmi_get_violation_status, which itself waits between two readings.
_AMD_THROTTLES = {
    "ppt_residency_acc": "power cap",
    "prochot_residency_acc": "temperature",
    "socket_thm_residency_acc": "temperature",
    "vr_thm_residency_acc": "temperature",
    "hbm_thm_residency_acc": "temperature",
}


def open_nvml(uuid: str) -> "Nvml | None":
    try:
        import pynvml
    except ImportError:
        return None
    if _ask(pynvml.NVMLError, lambda: pynvml.nvmlInit() or True):
        for prefix in ("GPU-", "MIG-"):
            if handle := _ask(pynvml.NVMLError, pynvml.nvmlDeviceGetHandleByUUID, prefix + uuid):
                return Nvml(pynvml, handle)
    return None


def open_amdsmi(pci_address: str) -> "AmdSmi | None":
    try:
        import amdsmi

        amdsmi.amdsmi_init()
        return AmdSmi(amdsmi, amdsmi.amdsmi_get_processor_handle_from_bdf(pci_address))
    except Exception:  # without its library, importing it raises OSError or KeyError
        return None


def _ask(unsupported: type[Exception], query: Callable[..., Any], *args: Any) -> Any:
    """Virtual machines, MIG slices and older drivers each refuse some queries."""
    try:
        return query(*args)
    except unsupported:
        return None


def _known(**conditions: Any) -> dict[str, str]:
    return {name: str(value) for name, value in conditions.items() if value not in (None, "N/A")}


class Nvml:
    def __init__(self, nvml: Any, handle: Any):
        self._nvml = nvml
        self._handle = handle

    def _device(self, query: str, *args: Any) -> Any:
        function = getattr(self._nvml, f"nvmlDeviceGet{query}")
        return _ask(self._nvml.NVMLError, function, self._handle, *args)

    def throttled(self) -> str | None:
        reasons = self._device("CurrentClocksEventReasons") or 0
        return next((name for bit, name in _NVML_THROTTLES.items() if reasons & bit), None)

    def neighbours(self) -> int:
        # In a container, process ids are the host's, so ours is counted off, not looked for.
        return max(0, len(self._device("ComputeRunningProcesses") or []) - 1)

    def conditions(self) -> dict[str, str]:
        nvml = self._nvml
        return _known(
            driver=_ask(nvml.NVMLError, nvml.nvmlSystemGetDriverVersion),
            clock_mhz=self._device("ClockInfo", nvml.NVML_CLOCK_SM),
            max_clock_mhz=self._device("MaxClockInfo", nvml.NVML_CLOCK_SM),
            power_limit_mw=self._device("EnforcedPowerLimit"),
        )

    def peak(self) -> float | None:
        megahertz = self._device("MaxClockInfo", self._nvml.NVML_CLOCK_MEM)
        bits = self._device("MemoryBusWidth")
        return 2e6 * megahertz * bits / 8 if megahertz and bits else None


class AmdSmi:
    """amdsmi gives the text "N/A" for what a card does not report."""

    def __init__(self, amdsmi: Any, handle: Any):
        self._amdsmi = amdsmi
        self._handle = handle
        self._counters: dict[str, int] = {}

    def _get(self, query: str, *args: Any) -> Any:
        function = getattr(self._amdsmi, f"amdsmi_get_{query}")
        return _ask(self._amdsmi.AmdSmiException, function, self._handle, *args) or {}

    def throttled(self) -> str | None:
        metrics = self._get("gpu_metrics_info")
        before = self._counters
        self._counters = {k: metrics[k] for k in _AMD_THROTTLES if isinstance(metrics.get(k), int)}
        if not self._counters:  # before MI300
            return "power or temperature" if metrics.get("throttle_status") is True else None
        grown = (key for key, now in self._counters.items() if now > before.get(key, now))
        return next((_AMD_THROTTLES[key] for key in grown), None)

    def neighbours(self) -> int:
        # A process that only opened the driver is listed on every card, with no memory there.
        processes = self._get("gpu_process_list")
        return max(0, sum(bool(each["memory_usage"]["vram_mem"]) for each in processes) - 1)

    def conditions(self) -> dict[str, str]:
        clock = self._get("clock_info", self._amdsmi.AmdSmiClkType.GFX)
        return _known(
            driver=self._get("gpu_driver_info").get("driver_version"),
            clock_mhz=clock.get("clk"),
            max_clock_mhz=clock.get("max_clk"),
        )

    def peak(self) -> float | None:
        gigabytes = self._get("gpu_vram_info").get("vram_max_bandwidth")
        return gigabytes * 1e9 if isinstance(gigabytes, int) and gigabytes else None
