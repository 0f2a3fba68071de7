"""Many threads and many processes. XTRACK_FULL_SIZE=1 gives the promised sizes, and prints what was measured."""
import os
import pathlib
import sys
import time
import unittest

from fault_support import KEPT, SubjectCase
from harness import XTRACK

FULL_SIZE = os.environ.get("XTRACK_FULL_SIZE") == "1"
RING_BUDGET_BYTES = 40_000_000  # rings grow when the recorder is slow; without reuse, 3,000 threads take twice this
AT_ONCE = 1000
IN_TURN, PROCESSES = (100_000, 2000) if FULL_SIZE else (3000, 100)


class Crowds(SubjectCase):
    def added_resident_bytes(self, mode, threads):
        native = int(self.call(self.subject, mode, threads).stdout)
        traced = int(self.call(XTRACK, "-o", mode, self.subject, mode, threads, timeout=600).stdout)
        self.assertEqual(self.cost(f"{mode}.zst", "one_of_many"), threads)
        self.assertEqual(self.cost(f"{mode}.zst", "one_of_many", "leaked"), threads * 10)
        if FULL_SIZE:
            print(f"{threads} {mode} add {traced - native} bytes of RSS", file=sys.stderr)
        return traced - native

    def test_threads_at_once(self):
        self.assertLess(self.added_resident_bytes("threads-at-once", AT_ONCE) / AT_ONCE, 100_000)

    def test_threads_in_turn(self):
        self.assertLess(self.added_resident_bytes("threads-in-turn", IN_TURN), RING_BUDGET_BYTES)

    def test_processes_under_make(self):
        targets = " ".join(f"job{number}" for number in range(PROCESSES))
        (self.dir / "Makefile").write_text(f"all: {targets}\n{targets}:\n\t@./{self.subject.name} plain\n")
        trace = self.record("make", "-j4", env={"MAKEFLAGS": ""}, timeout=600)
        jobs = [process for process in self.json(trace)["processes"] if process["command"].endswith(" plain")]
        self.assertEqual([job["ended"] for job in jobs], ["exit 0"] * PROCESSES)
        self.assertEqual(self.cost(trace, "kept_blocks"), PROCESSES * KEPT)

    @unittest.skipUnless(FULL_SIZE, "a measurement")
    def test_idle_recorder_still_records(self):
        recorder, _, trace = self.start_obeying("idle")
        tasks = pathlib.Path(f"/proc/{recorder.pid}/task")
        used_ns = lambda: sum(int((task / "schedstat").read_text().split()[0]) for task in tasks.iterdir())
        time.sleep(2)
        before, seconds = used_ns(), 5
        time.sleep(seconds)
        print(f"an idle recorder takes {(used_ns() - before) / seconds / 1e7:.2f}% of a core", file=sys.stderr)
        self.order(recorder, 100)
        recorder.communicate()
        self.assertEqual(self.cost(trace, "churn"), 100)


if __name__ == "__main__":
    unittest.main()
