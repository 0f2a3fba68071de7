"""A trace of each format version opens whole. Never record these files again: add one for each new version."""
import re
import unittest

from harness import ROOT, Case

VERSIONS = sorted((ROOT / "tests/traces").glob("format-?.zst")) + [ROOT / "tests/traces/format-2"]  # a rotating set
TRACES = VERSIONS + [ROOT / "tests/traces/aarch64.zst"]  # the others are from x86-64


class OldTraces(Case):
    def test_there_is_one_of_the_present_version(self):
        header = (ROOT / "common/trace/format.h").read_text()
        self.assertEqual(max(map(int, re.findall(r"TRACE_VERSION\w* = (\d+)", header))), len(VERSIONS))

    def test_summary_and_events_hold_the_same_known_costs(self):
        for trace in TRACES:
            for flags in ([], ["--min-size", "1"]):
                report = self.json(trace, *flags)
                self.assertTrue(report["complete"])
                totals = [report["totals"][key] for key in ("allocations", "temporary", "peak_bytes", "leaked_bytes")]
                self.assertEqual(totals, [54, 51, 1000988, 300])
                self.assertEqual([process["ended"] for process in report["processes"]], ["exit 0", "exit 3"])
                leak, = report["sections"]["leaked"]
                self.assertEqual((leak["function"], leak["line"]), ("leak_in_child", 40))

    def test_tallies_hold_their_known_costs(self):
        """Recorded from `busy_threads 4 50000`."""
        for flags in ([], ["--min-size", "1"]):
            report = self.json(ROOT / "tests/traces/format-2-tallies.zst", *flags)
            self.assertTrue(report["complete"])
            self.assertEqual([report["totals"][key] for key in ("allocations", "temporary", "peak_bytes")],
                             [402514, 200051, 50027166])

    def test_the_other_parts_are_there(self):
        for trace in TRACES:
            report = self.json(trace, "--kernel", "--resident", "--tunables")
            self.assertEqual((report["kernel"]["mmap"], report["kernel"]["munmap"]), (1, 1))
            self.assertEqual(report["resident"]["end"]["heap_live_bytes"], 988)
            self.assertIn(("glibc.malloc.arena_max", 2), [(row["name"], row["value"]) for row in report["tunables"]])
            self.assertEqual(self.json(trace, "--from", "late")["totals"]["allocations"], 2)
            self.assertEqual(self.cost(trace, "map_and_trim", "leaked", "--ledger", "mapped"), 131072)


if __name__ == "__main__":
    unittest.main()
