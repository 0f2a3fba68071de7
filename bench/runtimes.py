#!/usr/bin/python3
"""Measures what Python's frames and a linked-in allocator cost, each beside its peers, interleaved.

usage: runtimes.py [--runs N] [--python PYTHON] XTRACK
memray is measured if PYTHON can import it. Needs g++ and jemalloc as a shared and a static library.
"""
import argparse
import pathlib
import statistics
import subprocess
import tempfile

from compare import SOURCES, timed


def show(title: str, commands: dict[str, list[str]], runs: int) -> None:
    walls: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            walls[name].append(timed(command)["wall"])
    native = statistics.median(next(iter(walls.values())))
    print(f"\n| {title} | wall s | times the first |\n|---|--:|--:|")
    for name, samples in walls.items():
        print(f"| {name} | {statistics.median(samples):.2f} | {statistics.median(samples) / native:.2f} |")


def python_commands(record: list[str], python: str, folder: pathlib.Path) -> dict[str, list[str]]:
    script = str(SOURCES / "compile.py")
    commands = {
        "native": [python, script],
        "xtrack --native-only": [*record, "--native-only", python, script],
        "xtrack": [*record, python, script],
        "tracemalloc, 25 frames": [python, "-X", "tracemalloc=25", script],
    }
    if subprocess.run([python, "-c", "import memray"], capture_output=True, check=False).returncode == 0:
        memray = [python, "-m", "memray", "run", "-q", "-f", "-o", str(folder / "memray.bin")]
        commands.update({"memray": [*memray, script], "memray --native": [*memray, "--native", script]})
    return commands


def allocator_commands(record: list[str], source: str, arguments: list[str], folder: pathlib.Path) -> dict[str, list[str]]:
    commands = {}
    for name, library in ("shared", "-ljemalloc"), ("linked in", "-l:libjemalloc_pic.a"):
        program = str(folder / name)
        subprocess.run(["g++" if source.endswith(".cpp") else "cc", "-O2", "-g", "-pthread", "-o", program,
                        str(SOURCES / source), "-Wl,--no-as-needed", library, "-lm", "-ldl"], check=True)
        commands[f"xtrack, {name}"] = [*record, program, *arguments]
    return commands


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--python", default="/usr/bin/python3")
    parser.add_argument("xtrack")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        record = [args.xtrack, "-q", "-o", str(folder / "trace")]
        show("python", python_commands(record, args.python, folder), args.runs)
        show("handoff on jemalloc", allocator_commands(record, "handoff.cpp", [], folder), args.runs)
        show("pairs on jemalloc", allocator_commands(record, "pairs.c", ["1", "10000000"], folder), args.runs)


if __name__ == "__main__":
    main()
