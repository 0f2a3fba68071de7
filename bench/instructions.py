#!/usr/bin/python3
"""Counts the instructions that recording adds to an allocation and its free: the shim's, the recorder's and the kernel's.

usage: instructions.py XTRACK
It must run on an emulated machine whose clock counts instructions: `make bench-aarch64`. Each workload runs at two sizes,
so that what starting and ending take drops out.
"""
import json
import pathlib
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable

TREES = "local function build(n) return n == 0 and {} or { build(n - 1), build(n - 1) } end for _ = 1, %d do build(10) end"
ROWS = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
          SELECT count(DISTINCT upper(printf('item %%x', i))) FROM n"""


def children_cpu_ns() -> int:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return round((usage.ru_utime + usage.ru_stime) * 1e9)


def instructions(command: list[str]) -> int:
    """From CPU time, since the clock also runs while the machine is idle."""
    before = children_cpu_ns()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return children_cpu_ns() - before


def measure(xtrack: str, trace: str, command_of: Callable[[int], list[str]]) -> list[float]:
    """Per allocation: what the program takes alone, then what each unwinder adds."""
    sizes = 1, 3
    instructions([xtrack, "-q", "--unwinder", "libunwind", "-o", trace, *command_of(0)])  # reads the files
    small, large = (instructions(command_of(size)) for size in sizes)
    figures = []
    for unwinder in "cached", "libunwind", "verify":
        totals, counts = [], []
        for size in sizes:
            totals.append(instructions([xtrack, "-q", "--no-leak-check", "--unwinder", unwinder, "-o", trace,
                                        *command_of(size)]))
            report = subprocess.run([f"{xtrack}_print", "--json", trace], capture_output=True, check=True).stdout
            counts.append(json.loads(report)["totals"]["allocations"])
        allocations = counts[1] - counts[0]
        figures.append((totals[1] - totals[0] - (large - small)) / allocations)
    return [(large - small) / allocations, *figures]


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        pairs = f"{folder}/pairs"
        subprocess.run(["cc", "-O2", "-g", "-pthread", "-o", pairs, pathlib.Path(__file__).parent / "workloads/pairs.c"],
                       check=True)
        workloads: dict[str, Callable[[int], list[str]]] = {
            "pairs": lambda size: [pairs, "1", str(1 + 40_000 * size)],
            "lua": lambda size: ["lua5.4", "-e", TREES % (10 * size)],
            "sqlite": lambda size: ["sqlite3", ":memory:", ROWS % (8_000 * size)],
        }
        print("| workload | native | added: cached | libunwind | verify |\n|---|--:|--:|--:|--:|")
        for name, command_of in workloads.items():
            figures = measure(sys.argv[1], f"{folder}/trace.zst", command_of)
            print(f"| {name} |", " | ".join(f"{figure:,.0f}" for figure in figures), "|", flush=True)


if __name__ == "__main__":
    main()
