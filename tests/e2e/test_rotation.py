"""Rotating sets: each file reads alone, consecutive ones as one run, and neither disk nor memory grows."""
import json
import os
import re
import signal
import unittest

from harness import CHECK_ALL, PRINT, SHIM, XTRACK, Case, needs, wait_until

FIRST_BYTES = 123456
OWN = ["--filter-bt-function", "replace"]


class Service(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build("busy_service.c")

    @classmethod
    def files(cls, name):
        return sorted(cls.dir.glob(f"{name}.[0-9]*.zst"))

    @classmethod
    def run_service(cls, name, *words):
        return json.loads(cls.call(XTRACK, "-o", name, *words).stdout)


class OneRun(Service):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.run_service("run", "--rotate-every", "100ms", cls.program, 2)

    def test_joined_totals_are_the_models(self):
        self.assertGreater(len(self.files("run")), 5)
        for names in ["run"], ["run.zst"], self.files("run")[::-1]:
            totals = self.json(*names, *OWN)["totals"]
            self.assertEqual((totals["allocations"], totals["leaked_bytes"]), (self.model["allocations"], self.model["live"]))
        self.assertEqual(self.cost("run", "child_leaks", "leaked"), 777 * self.model["children"])
        self.assertEqual(self.cost("run", "first_leak", "leaked", "--ledger", "mapped"), 7 * 4096)
        self.assertEqual(len(self.json("run")["processes"]), 1 + self.model["children"])

    def test_each_file_reads_alone(self):
        allocations = 0
        for file in self.files("run"):
            self.assertEqual(self.cost(file, "main (busy_service.c);first_leak", "leaked"), FIRST_BYTES)
            allocations += self.json(file, *OWN)["totals"]["allocations"]
        self.assertEqual(allocations, self.model["allocations"])
        self.assertEqual(self.cost(self.files("run")[-1], "first_leak"), 0)
        self.assertIn("into the run", self.report(self.files("run")[-1]))

    def test_a_summary_agrees_with_its_events(self):
        file = self.files("run")[3]
        self.assertEqual(self.json(file)["totals"], self.json(file, "--min-size", "0", "--to", "1h")["totals"])

    def test_growth_shows_across_files(self):
        self.assertIn("steady_leak", [finding.get("function") for finding in self.json("run")["findings"]
                                      if finding["code"] == "growing"])

    def test_filters_split_the_run(self):
        self.assertEqual(self.json("run", *OWN, "--from", "half")["totals"]["allocations"], self.model["after_mark"])
        whole = self.json("run")["totals"]
        for moment in "half", "950ms":
            before, after = (self.json("run", flag, moment)["totals"] for flag in ("--to", "--from"))
            for key in "allocations", "leaked_bytes":
                self.assertEqual(before[key] + after[key], whole[key])

    def test_every_output_works_on_later_files(self):
        for names in self.files("run")[2:3], self.files("run")[2:5]:
            self.report(*names, "--html", "page.html", "--pprof", "p.pb.gz", "-M", "massif", "--export-heaptrack", "h.zst",
                        "--resident", "--disable-builtin-suppressions")
            self.assertEqual(self.json("h.zst", "--disable-builtin-suppressions")["totals"]["leaked_bytes"],
                             self.json(*names, "--disable-builtin-suppressions")["totals"]["leaked_bytes"])

    def test_a_gap_or_a_repeat_is_refused(self):
        first, _, third = self.files("run")[:3]
        self.assertIn("between them are missing", self.call(PRINT, first, third, status=2).stderr)
        self.assertIn("the same part", self.call(PRINT, first, first, status=2).stderr)
        self.assertGreater(self.json(third, "-d", first)["totals"]["leaked_bytes"], 0)

    def test_a_damaged_file_costs_only_itself(self):
        files = self.files("run")
        (self.dir / "cut.zst").write_bytes(files[2].read_bytes()[:-200])
        report = self.json(*files[:2], "cut.zst", *files[3:], *OWN, status=3)
        self.assertEqual(report["totals"]["leaked_bytes"], self.model["live"])
        self.assertIn("cut.zst is cut short", report["findings"][0]["text"])


class Recording(Service):
    def test_the_peak_is_exact(self):
        model = self.run_service("alone", "--rotate-every", "20ms", self.program, 0.5, "alone")
        self.assertEqual(self.json("alone", *OWN)["totals"]["peak_bytes"], model["peak"])
        self.assertEqual(self.json("alone", *OWN, "--at", "peak")["totals"]["leaked_bytes"], model["peak"])

    def test_keep_spans_runs(self):
        (self.dir / "kept.000001.zst").write_text("not ours")
        for _ in range(2):
            model = self.run_service("kept", "--rotate-every", "50ms", "--keep", 3, self.program, 0.5)
            self.assertEqual(len(self.files("kept")), 1 + 3)
            self.assertEqual(self.json("kept", *OWN)["totals"]["leaked_bytes"], model["live"])
        self.assertEqual((self.dir / "kept.000001.zst").read_text(), "not ours")

    def test_by_size_and_sampled(self):
        self.run_service("sized", "--rotate-size", "100K", self.program, 2)
        self.assertGreater(len(self.files("sized")), 1)
        self.assertLess(max(file.stat().st_size for file in self.files("sized")), 1000000)
        model = self.run_service("sampled", "--sample=2K", "--rotate-every", "50ms", self.program, 1)
        self.assertAlmostEqual(self.cost("sampled", "steady_leak", "leaked") / (1000 * model["turns"]), 1, delta=0.5)

    def test_through_the_environment(self):
        self.call(self.program, 0.4, env={"LD_PRELOAD": str(SHIM), "XTRACK_OUTPUT": "preloaded",
                                          "XTRACK_OPTIONS": "-q --rotate-every 50ms --keep 2"})
        self.assertEqual(len(self.files("preloaded")), 2)
        self.assertEqual(self.cost("preloaded", "first_leak", "leaked"), FIRST_BYTES)

    def test_python_lines_outlast_their_file(self):
        script = "import time\nkept = []\ndef keep(): kept.append(bytes(9000))\nfor _ in range(300): keep(); time.sleep(0.001)\n" \
                 "import os; os._exit(0)"
        self.call(XTRACK, "-o", "script", "--rotate-every", "30ms", "--keep", 1, "/usr/bin/python3", "-c", script)
        self.assertAlmostEqual(self.cost("script", ";keep (", "leaked") / (300 * 9033), 1, delta=0.01)

    def test_a_live_trace_is_told_from_a_killed_one(self):
        for name, flags in ("whole", []), ("parts", ["--rotate-every", "700ms"]):
            recorder = self.start(XTRACK, "-o", name, *flags, self.program, 60, start_new_session=True)
            self.addCleanup(self.call, "pkill", "-KILL", "-g", recorder.pid, status=None)
            trace = name if flags else f"{name}.zst"
            wait_until(lambda: "still being recorded" in self.report(trace, status=None), "the trace")
            self.assertTrue(self.json(trace, status=None)["recording"])
            self.assertIn("another xtrack", self.call(XTRACK, "-o", name, *flags, "true", status=125).stderr)
            os.killpg(recorder.pid, signal.SIGKILL)
            recorder.wait()
            wait_until(lambda: not self.json(trace, status=None)["recording"], "the lock to go")
            self.assertNotIn("still being recorded", self.report(trace, status=None))

    def test_a_kill_loses_no_finished_file(self):
        for count in 3, 8, 13:
            name = f"killed{count}"
            recorder = self.start(XTRACK, "-o", name, "--rotate-every", "10ms", self.program, 60, start_new_session=True)
            wait_until(lambda: len(self.files(name)) >= count, "files")
            os.killpg(recorder.pid, signal.SIGKILL)
            recorder.wait()
            self.assertEqual(self.cost(self.files(name)[-2], "first_leak", "leaked"), FIRST_BYTES)
            self.assertEqual(self.cost(name, "first_leak", "leaked", status=None), FIRST_BYTES)

    @needs("unshare")
    def test_a_full_disk_loses_no_finished_file(self):
        unshare = ["unshare", "--map-root-user", "--mount"]
        (self.dir / "small").mkdir()
        if self.call(*unshare, "mount", "-t", "tmpfs", "x", "small", status=None).returncode != 0:
            self.skipTest("namespaces cannot be made here")
        done = self.call(*unshare, "sh", "-c", f"mount -t tmpfs -o size=300k x small && "
                         f"{XTRACK} -o small/full --rotate-every 30ms {self.program} 2 && cp small/* .")
        self.assertIn("No space left", done.stderr)
        self.assertIn("allocations", done.stdout)
        for file in self.files("full")[:-1]:
            self.report(file)
        self.assertEqual(self.cost("full", "first_leak", "leaked", status=None), FIRST_BYTES)

    def test_contradictions_are_refused(self):
        for flags, cause in [(["--keep", "2"], "needs --rotate"), (["--rotate-every", "1s", "--keep", "0"], "at least 1"),
                             (["--rotate-size", "1M", "--max-trace-size", "1M"], "single file"), (["--tree"], "needs --pid"),
                             (["--rotate-every", "1s", "-o", "/dev/stdout"], "cannot rotate")]:
            self.assertIn(cause, self.call(XTRACK, *flags, "true", status=125).stderr)

    @needs(CHECK_ALL)
    def test_a_thousand_rotations_take_no_more_memory(self):
        recorder = self.start(XTRACK, "-o", "long", "--rotate-every", "10ms", "--keep", 5, self.program, 600,
                              start_new_session=True)
        self.addCleanup(os.killpg, recorder.pid, signal.SIGKILL)

        def anonymous_kb_at(number):
            wait_until(lambda: max([int(file.suffixes[0][1:]) for file in self.files("long")] or [0]) >= number, "files", 300)
            with open(f"/proc/{recorder.pid}/status") as status:
                return int(re.search(r"RssAnon:\s*(\d+)", status.read())[1])

        early, late = anonymous_kb_at(200), anonymous_kb_at(1000)
        self.assertLess(late, early * 1.3 + 3000)
        self.assertLessEqual(len(self.files("long")), 6)


if __name__ == "__main__":
    unittest.main()
