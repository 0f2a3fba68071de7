"""Each export, as its real consumer reads it: heaptrack_print, ms_print and pprof."""
import collections
import os
import re
import unittest

from harness import BUILD, PRINT, ROOT, Case, needs, require

PPROF = BUILD / "tests/pprof"
LEAKED = 70000 + 33
PEAK = LEAKED + 3000000

# A terminal escape, invalid UTF-8, and characters that mean something in one of the formats.
ODD_NAME = b"odd::{lambda()#1}\x1b[2J\xff\rn0: 1"
ODD_NAME_ESCAPED = r"odd::{lambda()#1}\x1b[2J\xff\x0dn0: 1"
ODD_TRACE = b"v 10100 2\nX run\n+ 0\nI 1000 1\ns " + ODD_NAME + b"\ni 10 0 1\nt 1 0\na 40 1\n+ 0\nc 5\n"
CLOSING = b"# ips: 1\n"

Snapshot = collections.namedtuple("Snapshot", "time bytes kind tree")


class ExportCase(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build("export_sample.c")
        cls.trace = cls.record(cls.program)
        cls.sampled = cls.record("--sample=4096", cls.program, name="sampled")
        cls.odd = cls.dir / "odd"
        cls.odd.write_bytes(ODD_TRACE + CLOSING)
        cls.cut = cls.dir / "cut"
        cls.cut.write_bytes(ODD_TRACE + b"+ ")


@needs("heaptrack_print")
class Heaptrack(ExportCase):
    def read_back(self, path, *flags):
        """heaptrack_print's exact totals, from its folded stacks."""
        totals = {}
        for metric in ("allocations", "peak", "leaked"):
            done = self.call("heaptrack_print", "-f", path, "-F", "theirs", "--flamegraph-cost-type", metric, *flags)
            self.assertEqual(done.stderr, "")
            totals[metric] = sum(int(line.split()[-1]) for line in (self.dir / "theirs").read_text().splitlines())
        return totals

    def assert_same_totals(self, path, *flags):
        ours = self.json(self.trace, "--export-heaptrack", path, *flags)["totals"]
        expected = {"allocations": ours["allocations"], "peak": ours["peak_bytes"], "leaked": ours["leaked_bytes"]}
        self.assertEqual(self.read_back(path), expected)
        return expected

    def test_totals_agree_in_each_container(self):
        for name, magic in (("out.gz", b"\x1f\x8b"), ("out.zst", b"\x28\xb5\x2f\xfd"), ("out.txt", b"v 10400 3\n")):
            with self.subTest(name):
                self.assertEqual(self.assert_same_totals(name), {"allocations": 200004, "peak": PEAK, "leaked": LEAKED})
                self.assertTrue((self.dir / name).read_bytes().startswith(magic))

    def test_filters_apply(self):
        self.assertEqual(self.assert_same_totals("small", "--max-size", "99")["peak"], 33)
        self.assertEqual(self.assert_same_totals("none", "--min-size", "1G")["allocations"], 0)

    def test_suppressed_leaks_stay_hidden(self):
        (self.dir / "rules").write_text("leak:leak_table\n")
        self.assertEqual(self.assert_same_totals("out", "--suppressions", "rules")["leaked"], 33)
        self.assertGreater(self.assert_same_totals("out", "--disable-builtin-suppressions")["leaked"], LEAKED)

    def test_a_baseline_is_left_out(self):
        self.report(self.trace, "-d", self.odd, "--export-heaptrack", "out")
        self.assertEqual(self.read_back("out"), {"allocations": 200004, "peak": PEAK, "leaked": LEAKED})

    def test_frames_keep_their_inlining_and_lines(self):
        self.report(self.trace, "--export-heaptrack", "out")
        text = self.call("heaptrack_print", "-f", "out", "-l", "1").stdout
        self.assertRegex(text, r"70.00K leaked over 1 calls from\ngrow\n  at \S*export_sample.c:15\n"
                               r"  in \S*export_sample\nleak_table\n  at \S*export_sample.c:20\n")

    def test_xtrack_reads_it_back(self):
        before = self.json(self.trace, "--export-heaptrack", "out.zst")
        after = self.json("out.zst")
        self.assertEqual(after["duration_s"], before["duration_s"])
        for key in ("allocations", "peak_bytes", "leaked_bytes", "peak_rss_bytes"):
            self.assertEqual(after["totals"][key], before["totals"][key], key)

    def test_ended_processes_keep_their_leaks_with_a_warning_about_the_peak(self):
        family = self.record(self.program, "children", name="family")
        done = self.call(PRINT, family, "--export-heaptrack", "out")
        self.assertIn("13.07M instead of 5.00M", " ".join(done.stderr.split()))
        self.assertEqual(self.read_back("out")["leaked"], LEAKED + 10000000)

    def test_what_the_format_cannot_hold_is_refused(self):
        mapped = self.record(self.build(ROOT / "tests/cases/mapped_regions.c"), name="mapped")
        for arguments, cause in (([self.sampled], "sampled"), ([self.trace, self.trace], "one run"),
                                 ([mapped, "--ledger", "mapped"], "unmapped in parts")):
            self.assertIn(cause, self.call(PRINT, *arguments, "--export-heaptrack", "refused", status=2).stderr)
            self.assertFalse((self.dir / "refused").exists())

    def test_an_incomplete_trace_stays_incomplete(self):
        self.report(self.cut, "--export-heaptrack", "out", status=3)
        self.assertRegex((self.dir / "out").read_text(), "\n# xtrack: .*cut short")
        self.assertFalse(self.json("out", status=3)["complete"])

    def test_names_stay_text(self):
        self.report(self.odd, "--export-heaptrack", "out")
        self.assertEqual(self.read_back("out"), {"allocations": 1, "peak": 64, "leaked": 64})
        self.assertIn(ODD_NAME_ESCAPED, (self.dir / "theirs").read_text())


@needs("valgrind")
class Massif(ExportCase):
    def export(self, *arguments, status=0):
        """Returns what ms_print prints, and the snapshots."""
        self.report(*arguments, "-M", "massif", status=status)
        done = self.call("ms_print", "--threshold=0", "massif")
        self.assertEqual(done.stderr, "")
        found = re.findall(r"time=(\d+)\nmem_heap_B=(\d+)\n.*\n.*\nheap_tree=(\w+)\n((?: *n\d+: .*\n)*)",
                           (self.dir / "massif").read_text())
        return done.stdout, [Snapshot(int(time), int(size), kind, tree) for time, size, kind, tree in found]

    def test_a_short_peak_is_exact_and_the_trees_add_up(self):
        text, snapshots = self.export(self.trace, "--massif-detailed-freq", "1")
        self.assertRegex(text, r"97.72% \(3,000,000B\) 0x\w+: spike \(export_sample.c:43\)")
        self.assertRegex(text, r"\(70,000B\) 0x\w+: grow .*\n.*\(70,000B\) 0x\w+: leak_table .*\n.*: main ")
        self.assertEqual([snapshot.bytes for snapshot in snapshots if snapshot.kind == "peak"], [PEAK])
        self.assertIn(LEAKED, [snapshot.bytes for snapshot in snapshots])
        self.assertEqual([snapshot.time for snapshot in snapshots], sorted(snapshot.time for snapshot in snapshots))
        for snapshot in snapshots[1:]:
            callers = [int(size) for size in re.findall(r"^ n\d+: (\d+)", snapshot.tree, re.M)]
            self.assertEqual(sum(callers), snapshot.bytes)
            self.assertEqual(callers, sorted(callers, reverse=True))

    def test_the_threshold_collapses_small_places(self):
        text, _ = self.export(self.trace, "--massif-threshold", "2.5")
        self.assertIn("(70,033B) in 2 places, all below massif's threshold (2.50%)", text)
        self.assertIn("leak_note", self.export(self.trace, "--massif-threshold", "0")[0])

    def test_the_frequency_picks_the_trees(self):
        _, snapshots = self.export(self.trace, "--massif-detailed-freq", "3")
        for number, snapshot in enumerate(snapshots[1:], 1):
            wanted = number % 3 == 0 or number == len(snapshots) - 1 or snapshot.kind == "peak"
            self.assertEqual(bool(snapshot.tree), wanted, number)
        _, snapshots = self.export(self.trace, "--massif-detailed-freq", "0")
        self.assertEqual({snapshot.kind for snapshot in snapshots}, {"empty"})

    def test_filters_apply(self):
        for filters, peak in ((["--filter-bt-function", "leak_"], LEAKED), (["--min-size", "1G"], 0)):
            self.assertEqual(max(snapshot.bytes for snapshot in self.export(self.trace, *filters)[1]), peak)

    def test_estimates_and_gaps_are_labelled(self):
        self.assertRegex(self.export(self.sampled)[0], "Massif arguments: .*estimate")
        self.assertRegex(self.export(self.cut, status=3)[0], "Massif arguments: .*cut short")

    def test_names_stay_text(self):
        self.assertIn(ODD_NAME_ESCAPED.replace("#", "\N{FULLWIDTH NUMBER SIGN}"), self.export(self.odd)[0])


@needs("go")
class Pprof(ExportCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if not PPROF.exists():
            environment = {"GO111MODULE": "off", "GOPATH": os.environ.get("PPROF_GOPATH", "/usr/share/gocode"),
                           "GOCACHE": str(cls.dir / "go-cache"), "GOFLAGS": "", "CGO_ENABLED": "0"}
            if not os.path.isdir(environment["GOPATH"] + "/src/github.com/google/pprof"):
                raise unittest.SkipTest("needs pprof's source under PPROF_GOPATH")
            cls.call("go", "build", "-o", PPROF, "github.com/google/pprof", env=environment, timeout=600)

    def pprof(self, *flags):
        done = self.call(PPROF, *flags, "profile")
        self.assertEqual(done.stderr, "")
        return done.stdout

    def flat(self, sample_type):
        unit = ["-unit=B"] if sample_type.endswith("space") else []
        text = self.pprof("-top", "-nodefraction=0", f"-sample_index={sample_type}", *unit)
        rows = re.findall(r"^ *(-?\d+)B? +\S+% +\S+% +\S+ +\S+% +(.*)$", text, re.M)
        return {name: int(value) for value, name in rows if int(value)}

    def test_each_sample_type(self):
        self.report(self.trace, "--pprof", "profile")
        self.assertEqual(self.flat("alloc_objects")["churn"], 200000)
        self.assertEqual(self.flat("alloc_space")["churn"], 20000000)
        self.assertEqual(self.flat("inuse_objects"), {"grow (inline)": 1, "leak_note": 1})
        self.assertEqual(self.flat("inuse_space"), {"grow (inline)": 70000, "leak_note": 33})
        self.assertEqual(self.flat("peak_space"), {"spike": 3000000, "grow (inline)": 70000, "leak_note": 33})
        self.assertEqual(self.flat("temporary_objects"), {"churn": 200000, "spike": 1})
        self.assertRegex(self.pprof("-top"), r"File: export_sample\nBuild ID: \w+\n(.*\n)*Type: peak_space")
        self.assertRegex(self.pprof("-traces", "-lines"),
                         r"grow \S*export_sample.c:15 \(inline\)\n +leak_table \S*export_sample.c:20\n +main ")

    def test_filters_and_baselines_apply(self):
        self.report(self.trace, "--pprof", "profile", "--max-size", "99")
        self.assertEqual(self.flat("alloc_space"), {"leak_note": 33})
        self.report(self.odd, "-d", self.trace, "--pprof", "profile")
        self.assertEqual(self.flat("alloc_objects")["churn"], -200000)

    def test_estimates_are_scaled_and_labelled_like_gaps(self):
        self.report(self.sampled, "--pprof", "profile")
        self.assertAlmostEqual(self.flat("alloc_objects")["churn"], 200000, delta=30000)
        self.assertIn("estimate", self.pprof("-comments"))
        self.assertNotIn("temporary_objects", self.pprof("-raw"))
        self.report(self.cut, "--pprof", "profile", status=3)
        self.assertIn("cut short", self.pprof("-top"))

    def test_names_stay_text(self):
        self.report(self.odd, "--pprof", "profile")
        self.assertEqual(self.flat("inuse_space"), {ODD_NAME_ESCAPED: 64})


class Histogram(ExportCase):
    def export(self, *arguments):
        self.report(*arguments, "-H", "sizes")
        return (self.dir / "sizes").read_text()

    def test_it_is_what_heaptrack_print_writes(self):
        require("heaptrack_print")
        ours = self.export(self.trace, "--export-heaptrack", "out")
        self.call("heaptrack_print", "-f", "out", "-H", "theirs")
        self.assertEqual(ours, (self.dir / "theirs").read_text())
        self.assertRegex(ours, r"\A33\t1\n100\t200000\n\d+\t1\n70000\t1\n3000000\t1\n\Z")

    def test_traces_add_up_under_filters_and_a_baseline_is_left_out(self):
        self.assertEqual(self.export(self.trace, self.odd, self.trace, "--max-size", "64"), "33\t2\n64\t1\n")
        self.assertEqual(self.export(self.odd, "-d", self.trace), "64\t1\n")

    def test_a_sampled_trace_is_scaled(self):
        counts = dict(line.split("\t") for line in self.export(self.sampled).splitlines())
        self.assertAlmostEqual(int(counts["100"]), 200000, delta=30000)
        self.assertEqual(counts["3000000"], "1")

    def test_every_export_reports_a_failed_write(self):
        for flag in ("-H", "-M", "--pprof", "--export-heaptrack"):
            self.assertIn("/dev/full: No space", self.call(PRINT, self.trace, flag, "/dev/full", status=2).stderr)


if __name__ == "__main__":
    unittest.main()
