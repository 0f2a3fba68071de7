"""xtrack_print --symbolize adds names to a trace of a stripped program, and changes nothing else."""
import unittest

from harness import PRINT, ROOT, Case

SOURCE = ROOT / "tests/cases/optimised_inlining.c"
STACK = ";".join(f"{name} ({SOURCE.name})" for name in ("main", "load_rows", "inlined_row", "inlined_cell"))


class Symbolize(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        for folder, flags in ("right", []), ("wrong", ["-O1"]):
            (cls.dir / folder).mkdir()
            cls.build(SOURCE, "-fno-builtin", "-Wl,--build-id", *flags, name=f"{folder}/app")
        cls.call("strip", "-o", "app", "right/app")
        cls.trace = cls.record("./app")

    def symbolize(self, trace, output, *flags, status=0):
        return self.call(PRINT, trace, "--symbolize", output, *flags, status=status, env={"DEBUGINFOD_URLS": ""}).stderr

    def test_names_are_added_and_costs_stay(self):
        self.assertEqual(self.cost(self.trace, "load_rows"), 0)
        self.symbolize(self.trace, "named.zst", "--debug-paths", "right")
        self.assertEqual(self.cost("named.zst", STACK), 30)
        self.assertEqual(self.cost("named.zst", STACK, "allocations", "--min-size", "2"), 30)
        before, after = self.json(self.trace), self.json("named.zst")
        for key in "complete", "totals", "processes", "duration_s":
            self.assertEqual(after[key], before[key])
        site = self.json("named.zst", "--detect-wrappers=0")["sections"]["allocations"][0]
        self.assertEqual((site["function"], site["file"], site["line"]), ("inlined_cell", str(SOURCE), 20))

    def test_a_second_pass_that_finds_less_loses_nothing(self):
        self.symbolize(self.trace, "once.zst", "--extra-paths", "right")
        self.symbolize("once.zst", "twice.zst")
        self.assertEqual((self.dir / "twice.zst").read_bytes(), (self.dir / "once.zst").read_bytes())

    def test_another_build_is_named_and_not_used(self):
        self.assertRegex(self.symbolize(self.trace, "same.zst", "--debug-paths", "wrong"), "wrong/app was not used")
        self.assertEqual((self.dir / "same.zst").read_bytes(), self.trace.read_bytes())

    def test_a_cut_trace_gains_names_and_stays_incomplete(self):
        (self.dir / "cut.zst").write_bytes(self.trace.read_bytes()[:-5])
        self.symbolize("cut.zst", "cut_named.zst", "--debug-paths", "right", status=3)
        self.assertEqual(self.cost("cut_named.zst", STACK, status=3), 30)

    def test_the_input_is_never_overwritten(self):
        before = self.trace.read_bytes()
        (self.dir / "link.zst").symlink_to(self.trace)
        self.symbolize(self.trace, "link.zst", status=2)
        self.assertEqual(self.trace.read_bytes(), before)

    def test_failures_name_the_file_and_the_cause(self):
        self.assertIn("/dev/full: No space left", self.symbolize(self.trace, "/dev/full", status=2))
        self.assertIn("app: not an xtrack trace", self.symbolize("app", "none.zst", status=2))
        self.assertFalse((self.dir / "none.zst").exists())


if __name__ == "__main__":
    unittest.main()
