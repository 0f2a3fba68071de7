#!/usr/bin/python3
"""Name the same addresses with xtrack and with plain libdwfl, and print the median CPU times.

usage: symbols.py BUILD MODULE:WHAT ...
WHAT is a number of call sites to pick at random, or exported functions with commas between them.
The last column counts the addresses for which the two give different lines.
"""
import random
import re
import resource
import statistics
import subprocess
import sys

RUNS = 5


def output_of(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, errors="replace", check=True,
                          env={"PATH": "/usr/bin:/bin"}).stdout


def addresses_in(module: str, what: str) -> list[str]:
    if what.isdigit():
        calls = re.findall(r"^ *(\w+):\s+(?:call|bl\s)", output_of("objdump", "-d", "--no-show-raw-insn", module), re.M)
        return random.Random(1).sample(calls, min(int(what), len(calls)))
    exports = {name: address for address, name in re.findall(r"^(\w+) \w (\w+)", output_of("nm", "-D", module), re.M)}
    return [exports[name] for name in what.split(",")]


def timed(command: list[str], lines: list[str]) -> tuple[float, str]:
    """CPU milliseconds, with those of the helper, and the output."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = output_of(*command, text="\n".join(lines) + "\n")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime), output


def measure(build: str, module: str, what: str) -> None:
    addresses = addresses_in(module, what)
    jobs = [([f"{build}/tests/name_addresses"], [f"module - {module}", f"give {module}", *addresses]),
            ([f"{build}/bench/libdw_names", module, "lines"], addresses),
            ([f"{build}/bench/libdw_names", module], addresses)]
    rounds = [[timed(*job) for job in jobs] for _ in range(RUNS)]
    times = (statistics.median(ms for ms, _ in column) for column in zip(*rounds))
    (_, ours), (_, theirs), _ = rounds[0]
    lines = [(row.split("\t")[3:] or ["0"])[0] for row in ours.splitlines() if row.startswith("frame")]
    print(module, len(addresses), *(f"{ms:.0f} ms" for ms in times), sum(a != b for a, b in zip(lines, theirs.split())),
          sep=" | ", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    print("module | addresses | xtrack | libdwfl, lines only | libdwfl | other lines")
    for argument in sys.argv[2:]:
        measure(sys.argv[1], *argument.rsplit(":", 1))
