#!/usr/bin/python3
"""Measure start-up beside heaptrack, the recorder's ceiling and its serial part, and how memory grows with events and live blocks.

usage: scale.py XTRACK HEAPTRACK
"""
import contextlib
import dataclasses
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time

LOADS = [("churn", 10_000_000, 1), ("churn", 100_000_000, 1), ("hold", 10_000_000, 1), ("churn", 10_000_000, 64),
         ("pass", 10_000_000, 64)]
SPREAD_LOADS = [("churn", 100_000_000, 16), ("churn", 100_000_000, 64), ("pass", 50_000_000, 16), ("pass", 50_000_000, 64)]
RECORDER_THREADS = 8
START_UP_RUNS = 21
REPORT_RUNS = 9


@dataclasses.dataclass
class Usage:
    wall_s: float
    own_cpu_s: float = 0
    own_peak_mb: float = 0
    thread_cpu_s: dict[tuple[str, str], float] = dataclasses.field(default_factory=dict)  # by name and id


def read_threads(folder: pathlib.Path, usage: Usage) -> None:
    for task in (folder / "task").iterdir():
        with contextlib.suppress(OSError):
            name = (task / "comm").read_text().strip()
            usage.thread_cpu_s[name, task.name] = int((task / "schedstat").read_text().split()[0]) / 1e9


def watch(command: list[str]) -> Usage:
    """Samples the first thread of the command's own process, since rusage would add the traced program."""
    usage = Usage(0)
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        folder = pathlib.Path(f"/proc/{child.pid}")
        while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            for line in (folder / "status").read_text().splitlines():
                if line.startswith("VmHWM:"):
                    usage.own_peak_mb = int(line.split()[1]) * 1024 / 1e6
            read_threads(folder, usage)
            time.sleep(0 if time.perf_counter() - start < 0.05 else 0.02)
        usage.wall_s = time.perf_counter() - start
        usage.own_cpu_s = int((folder / "schedstat").read_text().split()[0]) / 1e9
    if child.returncode != 0:
        sys.exit(f"failed: {command}")
    return usage


def compare_start_up(recorders: dict[str, list[str]], trace: str) -> None:
    samples: dict[str, list[float]] = {name: [] for name in recorders}
    for _ in range(START_UP_RUNS):
        for name, recorder in recorders.items():
            start = time.perf_counter()
            subprocess.run([*recorder, "-o", trace, "/bin/true"], capture_output=True, check=True)
            samples[name].append(time.perf_counter() - start)
    for name, times in samples.items():
        print(f"{name} /bin/true: {statistics.median(times) * 1000:.1f} ms")


def measure_loads(xtrack: str, program: str, trace: str) -> None:
    print("| load | native s | traced s | M events/s | per CPU second of draining | recorder MB | report MB | replay MB |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for mode, allocations, threads in LOADS:
        command = [program, mode, str(allocations), str(threads)]
        native, traced = watch(command), watch([xtrack, "-q", "-o", trace, *command])
        # A report can be over before it has been looked at.
        report = max((watch([xtrack + "_print", trace]) for _ in range(REPORT_RUNS)), key=lambda run: run.own_peak_mb)
        replay = watch([xtrack + "_print", "--min-size", "1", trace])
        events = 2 * allocations / 1e6
        print(f"| {mode} {allocations:,} x{threads} | {native.wall_s:.2f} | {traced.wall_s:.2f} "
              f"| {events / traced.wall_s:.1f} | {events / traced.own_cpu_s:.1f} | {traced.own_peak_mb:.0f} "
              f"| {report.own_peak_mb:.0f} | {replay.own_peak_mb:.0f} |", flush=True)


def measure_serial_part(xtrack: str, program: str, trace: str) -> None:
    """The recorder's first thread only waits while the workers run, so all its CPU time is serial."""
    print(f"| load, on {RECORDER_THREADS} recorder threads | serial ns/event | workers' ns/event | each worker's CPU s "
          "| projected M events/s: with a core for each | with any number | recorder MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for mode, allocations, threads in SPREAD_LOADS:
        usage = watch([xtrack, "-q", f"--recorder-threads={RECORDER_THREADS}", "-o", trace,
                       program, mode, str(allocations), str(threads)])
        workers = [cpu_s for (name, _), cpu_s in usage.thread_cpu_s.items() if name == "xtrack-worker"]
        serial_ns, shared_ns = (cpu_s / (2 * allocations) * 1e9 for cpu_s in (usage.own_cpu_s, sum(workers)))
        print(f"| {mode} {allocations:,} x{threads} | {serial_ns:.1f} | {shared_ns:.1f} "
              f"| {min(workers):.2f} to {max(workers):.2f} | {1000 / (serial_ns + shared_ns / RECORDER_THREADS):.0f} "
              f"| {1000 / serial_ns:.0f} | {usage.own_peak_mb:.0f} |", flush=True)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    xtrack, heaptrack = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        program, source = f"{folder}/scale", pathlib.Path(__file__).with_name("scale.c")
        subprocess.run(["cc", "-O2", "-g", "-pthread", "-o", program, source], check=True)
        compare_start_up({"heaptrack": [heaptrack, "--record-only"], "xtrack": [xtrack]}, f"{folder}/start")
        measure_loads(xtrack, program, f"{folder}/trace.zst")
        measure_serial_part(xtrack, program, f"{folder}/trace.zst")


if __name__ == "__main__":
    main()
