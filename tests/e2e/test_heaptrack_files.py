"""Recordings that heaptrack itself has just made."""
import unittest

from harness import PRINT, Case, needs


@needs("heaptrack")
class HeaptrackFiles(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build("export_sample.c")
        cls.trace = cls.record_with_heaptrack("old")

    @classmethod
    def record_with_heaptrack(cls, name, *flags, program=None):
        # From release 1.5 on, heaptrack opens its GUI afterwards unless told not to.
        no_gui = ["--record-only"] if "--record-only" in cls.call("heaptrack", "--help").stdout else []
        cls.call("heaptrack", *no_gui, "-o", name, *flags, program or cls.program)
        return next(cls.dir.glob(f"{name}.*"))

    def test_costs_are_those_of_heaptrack_print(self):
        for metric in ("allocations", "temporary", "peak", "leaked"):
            flags = ("--flamegraph-cost-type", metric, "--disable-builtin-suppressions")
            self.call("heaptrack_print", "-f", self.trace, "-F", "theirs", *flags)
            theirs = sum(int(line.split()[-1]) for line in (self.dir / "theirs").read_text().splitlines())
            self.assertEqual(self.cost(self.trace, "", metric, flags[-1]), theirs, metric)
        self.assertEqual(self.cost(self.trace, "leak_table", "leaked"), 70000)

    def test_it_serves_as_the_baseline_of_an_xtrack_trace(self):
        sections = self.json(self.record(self.program), "-d", self.trace)["sections"]
        changed = {site["function"] for sites in sections.values() for site in sites}
        self.assertEqual(changed & {"churn", "spike", "grow", "leak_table", "leak_note"}, set())

    def test_functions_without_linkage_names_match_in_a_diff(self):
        theirs = self.record_with_heaptrack("short", program=self.build("inlined_names.cpp"))
        ours = self.record(self.build("inlined_names.cpp", "-DEDITED", name="edited"))
        self.assertEqual([self.cost(trace, "inlined_names.cpp") for trace in (theirs, ours)], [10, 10])
        for traces in (ours, "-d", theirs), (theirs, "-d", ours):
            sites = self.json(*traces)["sections"]["allocations"]
            self.assertEqual([site["function"] for site in sites if "inlined_names" in (site["file"] or "")], [])

    def test_mappings_are_not_passed_as_none(self):
        ours = self.record(self.program)
        for traces in ([self.trace], [ours, self.trace], [ours, "-d", self.trace]):
            done = self.call(PRINT, *traces, "--ledger", "mapped", "--budget", "peak=1G", status=2)
            self.assertIn(f"{self.trace}: heaptrack does not record mappings", done.stderr)

    def test_kernel_traffic_of_a_mixed_sum_is_labelled(self):
        kernel = self.json(self.record(self.program), self.trace, "--kernel")["kernel"]
        self.assertIn("only the other traces count", kernel["partial_because"])
        self.assertIsNone(kernel["user_space_percent"])

    def test_a_raw_recording_is_refused(self):
        raw = self.record_with_heaptrack("raw", "--raw")
        self.assertIn("a raw heaptrack recording", self.call(PRINT, raw, status=2).stderr)


if __name__ == "__main__":
    unittest.main()
