#!/usr/bin/python3
"""Run suites of tests side by side, name what failed or was skipped, and end with the totals.

usage: run_suites.py BUILD_FOLDER SUITE...

A suite is unit-NAME, e2e-NAME, shared-NAME, cases-UNWINDER or cases-old-kernel. Each prints its results as TAP.
"""
import concurrent.futures
import dataclasses
import os
import pathlib
import re
import subprocess
import sys
import time

TESTS = pathlib.Path(__file__).resolve().parent
# cmocka 1 writes a skipped test as "not ok N # SKIP NAME".
RESULT = re.compile(r"^(ok|not ok) \d+(?: - (.*?))?(?: # SKIP (.*))?$", re.MULTILINE)


@dataclasses.dataclass
class Outcome:
    suite: str
    seconds: float
    output: str
    passed: int
    failed: list
    skipped: list


def command_of(suite, build):
    kind, name = suite.split("-", 1)
    python = [sys.executable, "-B"]
    cases = [*python, TESTS / "run_cases.py", "--repeat", os.environ.get("REPEAT", "1"), build / "bin/xtrack"]
    if kind == "unit":
        return [build / f"tests/unit/test_{name}"]
    if suite == "cases-old-kernel":
        return [build / "tests/old_kernel", "--no-wipe-on-fork", *cases]
    if kind == "cases":
        return [*cases, f"--flags=--unwinder {name}"]
    return [*python, TESTS / "run_unittest.py", TESTS / kind / f"test_{name}.py"]


def judge(suite, seconds, output, status):
    results = RESULT.findall(output)
    skipped = [f"{name}: {reason}" if name else reason for _, name, reason in results if reason]
    failed = [name for verdict, name, reason in results if verdict != "ok" and not reason]
    passed = len(results) - len(skipped) - len(failed)
    if not failed and (status != 0 or not results):
        failed.append(f"exits {status} after {len(results)} tests")
    return Outcome(suite, seconds, output, passed, failed, skipped)


def run(suite, build):
    env = {**os.environ, "XTRACK_BUILD": str(build), "CMOCKA_MESSAGE_OUTPUT": "TAP", "PYTHONPATH": str(TESTS / "e2e")}
    start = time.monotonic()
    done = subprocess.run(command_of(suite, build), env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace")
    return judge(suite, time.monotonic() - start, done.stdout, done.returncode)


def show(outcome):
    if outcome.failed:
        print("".join(line for line in outcome.output.splitlines(keepends=True) if not line.startswith("ok ")))
    print(f"  {'FAIL' if outcome.failed else 'ok':4} {outcome.suite} ({outcome.seconds:.0f} s)", flush=True)


def main():
    build, suites = pathlib.Path(sys.argv[1]).resolve(), sys.argv[2:]
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        running = [pool.submit(run, suite, build) for suite in suites]
        for finished in concurrent.futures.as_completed(running):
            show(finished.result())
    outcomes = [future.result() for future in running]
    skipped = [f"skipped {outcome.suite}: {test}" for outcome in outcomes for test in outcome.skipped]
    failed = [f"FAILED {outcome.suite}: {test}" for outcome in outcomes for test in outcome.failed]
    totals = f"{sum(outcome.passed for outcome in outcomes)} passed, {len(failed)} failed, {len(skipped)} skipped"
    print(*skipped, *failed, totals, sep="\n")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
