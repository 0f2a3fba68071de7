"""Where threads are too busy for their events to be stored in order, all costs but a filtered peak stay exact."""
import os
import re
import signal
import time
import unittest

from harness import XTRACK, Case, wait_until
from requirements import SLOWDOWN

THREADS, STEPS, SPIKE, PILE = 4, 200_000, 50_000_000, 50_000


class BusyThreads(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build("busy_threads.c")
        cls.trace = cls.record("--recorder-threads=8", cls.program, THREADS, STEPS, name="tallied")

    def sites(self, report):
        return {site["function"]: site for site in report["sections"]["allocations"]}

    def assert_exact(self, report, threads=THREADS, processes=1):
        sites = self.sites(report)
        self.assertEqual((report["complete"], report["missed_frees"]), (True, 0))
        self.assertEqual((sites["hand_over"]["allocations"], sites["hand_over"]["leaked_bytes"]),
                         (threads * STEPS * processes, 0))
        self.assertEqual(sites["use_briefly"]["temporary"], threads * STEPS * processes)
        self.assertEqual(sites["spike"]["peak_bytes"], SPIKE)
        self.assertEqual(sites["lose"]["leaked_bytes"], 7770 * processes)

    def load(self, trace, *flags, **options):
        return self.json(trace, "--detect-wrappers", "0", "-n", "50", *flags, **options)

    def test_any_number_of_recorder_threads_gives_the_same_costs(self):
        self.assert_exact(self.load(self.trace))
        for flags in ([], ["--recorder-threads=1"], ["--exact-order"]):
            with self.subTest(flags):
                self.assert_exact(self.load(self.record(*flags, self.program, THREADS, STEPS)))

    def test_processes_with_one_thread_are_shared_out_too(self):
        self.assert_exact(self.load(self.record("--recorder-threads=4", self.program, 1, STEPS, 3)), 1, 3)

    def test_the_leak_check_knows_the_blocks(self):
        self.assertIn(self.sites(self.load(self.trace))["lose"]["lost_bytes"], (6993, 7770))

    def test_an_unfinished_trace_has_the_same_peak(self):
        (self.dir / "cut.zst").write_bytes(self.trace.read_bytes()[:-5])
        whole, cut = self.load(self.trace), self.load("cut.zst", status=None)
        self.assertFalse(cut["complete"])
        self.assertEqual(cut["totals"]["peak_bytes"], whole["totals"]["peak_bytes"])
        self.assertEqual(self.load(self.trace, "--at", "peak")["totals"]["leaked_bytes"] // 10_000,
                         whole["totals"]["peak_bytes"] // 10_000)

    def test_a_rotating_set_adds_up(self):
        self.call(XTRACK, "--recorder-threads=3", "--rotate-every=20ms", "-o", "set", self.program, THREADS, STEPS)
        report = self.load("set")
        sites = self.sites(report)
        self.assertEqual((report["complete"], report["missed_frees"]), (True, 0))
        self.assertEqual(report["totals"]["allocations"], self.load(self.trace)["totals"]["allocations"])
        self.assertEqual(sites["use_briefly"]["temporary"], sites["use_briefly"]["allocations"])
        self.assertEqual(sites["hand_over"]["leaked_bytes"], 0)

    def test_a_thread_that_stands_still_for_several_files_loses_one_stack_at_most(self):
        stops = 8
        for number, flags in enumerate((["--recorder-threads=3"], ["--exact-order"])):
            name = f"stopped{number}"
            recorder = self.start(XTRACK, *flags, "--rotate-every=30ms", "-o", name, self.program, 1, 10**9)
            wait_until(lambda: len(list(self.dir.glob(f"{name}.*.zst"))) > 5, "the program to be busy")
            pid = int(self.call("pgrep", "-xP", recorder.pid, "busy_threads").stdout)
            for _ in range(stops):
                os.kill(pid, signal.SIGUSR1)
                time.sleep(0.2)
            os.kill(pid, signal.SIGKILL)
            recorder.wait()
            self.assertLessEqual(self.sites(self.load(name, status=None)).get("??", {"allocations": 0})["allocations"], stops)

    def test_an_export_of_single_events_has_the_same_totals(self):
        self.report(self.trace, "--export-heaptrack", "exported", "--disable-builtin-suppressions")
        ours, exported = (self.load(trace, "--disable-builtin-suppressions") for trace in (self.trace, "exported"))
        for key in ("allocations", "peak_bytes", "leaked_bytes"):
            self.assertEqual(exported["totals"][key], ours["totals"][key], key)

    @unittest.skipIf(SLOWDOWN > 1, "an emulated program may be too slow to be tallied")
    def test_a_filtered_peak_says_how_exact_it_is(self):
        flags = ["--min-size=1000", "--max-size=1000"]
        report = self.load(self.trace, *flags)
        least, unseen = report["totals"]["peak_bytes"], report["totals"]["unseen_peak_bytes"]
        self.assertLessEqual(least, PILE)
        self.assertGreater(least + unseen, PILE)
        finding, = (finding for finding in report["findings"] if finding["code"] == "peak_range")
        self.assertIn("--exact-order", finding["text"])
        self.assertIn("--exact-order", self.report(self.trace, *flags, f"--budget=peak={PILE}", status=3))
        self.report(self.trace, *flags, f"--budget=peak={least + unseen}")

        report = self.load(self.record("--exact-order", self.program, THREADS, STEPS), *flags)
        self.assertEqual((report["totals"]["peak_bytes"], report["totals"]["unseen_peak_bytes"]), (PILE, 0))
        self.assertNotIn("peak_range", [finding["code"] for finding in report["findings"]])

    def test_wrong_flags_are_refused(self):
        for flags, cause in ((["--recorder-threads=0"], "1 to 64"), (["--recorder-threads=2", "--exact-order"], "one thread")):
            self.assertRegex(self.call(XTRACK, *flags, "true", status=125).stderr, re.escape(cause))


if __name__ == "__main__":
    unittest.main()
