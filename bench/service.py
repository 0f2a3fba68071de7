#!/usr/bin/python3
"""Measures a sampled, rotating and served redis beside a native one, early in the run and after ten times as long.

usage: service.py [--seconds N] BIN
Short bursts of requests go to the two servers in turn, so that the machine's changes of speed hit both alike.
Needs redis-server and redis-benchmark.
"""
import argparse
import contextlib
import pathlib
import re
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator

PAGES = "/metrics", "/debug/pprof/heap"


@contextlib.contextmanager
def running(*command: object) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def redis(socket: pathlib.Path) -> list[object]:
    return ["redis-server", "--port", 0, "--unixsocket", socket, "--save", "", "--maxmemory", "50mb",
            "--maxmemory-policy", "allkeys-lru"]


def burst(socket: pathlib.Path) -> float:
    start = time.perf_counter()
    subprocess.run(["redis-benchmark", "-s", str(socket), "-t", "set", "-n", "5000", "-r", "1000000", "-d", "200",
                    "-c", "8", "-P", "4"], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def scrape_ms(url: str) -> float:
    start = time.perf_counter()
    with urllib.request.urlopen(url) as response:
        response.read()
    return (time.perf_counter() - start) * 1000


def measure(folder: pathlib.Path, url: str, seconds: float) -> str:
    """One row of the table: the median ratio of the bursts, and each page's median and longest scrape."""
    ratios: list[float] = []
    scrapes: dict[str, list[float]] = {page: [] for page in PAGES}
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for order in [("native", "sampled"), ("sampled", "native")] * 8:
            took = {name: burst(folder / name) for name in order}
            ratios.append(took["sampled"] / took["native"])
        for page in PAGES:
            scrapes[page].append(scrape_ms(url + page))
    pages = " | ".join(f"{statistics.median(times):.0f} / {max(times):.0f}" for times in scrapes.values())
    return f"{len(ratios)} | {statistics.median(ratios):.3f} | {pages}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("bin", type=pathlib.Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = pathlib.Path(name)
        stack.enter_context(running(*redis(folder / "native")))
        stack.enter_context(running(args.bin / "xtrack", "-q", "-o", folder / "trace", "--sample", "--rotate-every", "5s",
                                    "--keep", 3, *redis(folder / "sampled")))
        time.sleep(1)
        server = stack.enter_context(running(args.bin / "xtrack_serve", "--listen", "127.0.0.1:0", folder / "trace"))
        assert server.stderr
        url = re.findall(r"http://[\d.:]+", server.stderr.readline())[0]
        print(f"| Until | Pairs of bursts | Times native | {' | '.join(f'{page} ms, median / longest' for page in PAGES)} |")
        print("|---|--:|--:|--:|--:|")
        print(f"| {args.seconds:g} s | {measure(folder, url, args.seconds)} |")
        measure(folder, url, 8 * args.seconds)
        print(f"| {10 * args.seconds:g} s | {measure(folder, url, args.seconds)} |")


if __name__ == "__main__":
    main()
