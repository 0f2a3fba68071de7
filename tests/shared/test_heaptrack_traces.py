"""Other people's heaptrack recordings, which are kept outside the project, against their known totals."""
import csv
import os
import pathlib
import sys
import unittest

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
from harness import PRINT, ROOT, Case

TRACES = pathlib.Path(os.environ.get("XTRACK_SHARED", ROOT.parent / "shared")) / "traces"
UNSUPPRESSED = ("--disable-builtin-suppressions", "--disable-embedded-suppressions")


class RealTraces(Case):
    def totals(self, *arguments):
        totals = self.json(*arguments, *UNSUPPRESSED)["totals"]
        return [totals[key] for key in ("allocations", "temporary", "peak_bytes", "leaked_bytes")]

    def test_totals_also_after_an_export(self):
        rows = list(csv.DictReader((TRACES / "expected.tsv").read_text().splitlines(), delimiter="\t"))
        self.assertTrue(rows)
        for row in rows:
            with self.subTest(row["file"]):
                expected = [int(row[key]) for key in ("allocations", "temporary", "peak", "leaked")]
                self.assertEqual(self.totals(TRACES / row["file"], "--export-heaptrack", "again.zst"), expected)
                self.assertEqual(self.totals("again.zst"), expected)

    def test_diff(self):
        newer, older = (TRACES / f"heaptrack.heaptrack_gui.{pid}.zst" for pid in (99529, 99454))
        self.assertEqual(self.totals(newer, "-d", older), [36721, 5290, 52617921, -1002])

    def test_embedded_suppressions(self):
        trace = TRACES / "heaptrack.embedded_lsan_suppressions.84207.zst"
        self.assertEqual(self.json(trace)["totals"]["leaked_bytes"], 5)

    def test_rust_names_are_tidied(self):
        self.report(TRACES / "heaptrack.lelouch.88322.zst", "-F", "folded", "-t", "0")
        folded = (self.dir / "folded").read_text()
        self.assertIn("alloc::raw_vec::RawVec<T,A>::grow_one", folded)
        self.assertNotRegex(folded, r"\$LT\$|_ZN|::h[0-9a-f]{16}")

    def test_the_raw_file_is_refused(self):
        self.assertIn("--interpret", self.call(PRINT, TRACES / "heaptrack.test_sysroot.raw", status=2).stderr)

    def test_a_cut_file_gives_its_first_part(self):
        for name, allocations in (("heaptrack.david.18594.gz", 2896), ("heaptrack.heaptrack_gui.99454.zst", 278534)):
            whole = (TRACES / name).read_bytes()
            (self.dir / "cut").write_bytes(whole[:len(whole) // 2])
            report = self.json("cut", status=3)
            self.assertFalse(report["complete"])
            self.assertTrue(0 < report["totals"]["allocations"] < allocations)


if __name__ == "__main__":
    unittest.main()
