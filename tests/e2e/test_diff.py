"""Diffs and budgets, on three builds of one program."""
import shutil
import unittest

from harness import PRINT, SCENARIOS, Case

METRICS = {"allocations": "allocations", "temporary": "temporary", "peak": "peak_bytes", "leaked": "leaked_bytes"}


def changes(report, section):
    return [(site["function"], site[METRICS[section]], site["change"]) for site in report["sections"][section]]


class Diff(Case):
    @classmethod
    def version(cls, name, *flags):
        folder = cls.dir / f"{name}-source"
        folder.mkdir()
        source = shutil.copy(SCENARIOS / "regression.cpp", folder)
        return cls.record(cls.build(source, *flags, name=name), name=name)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.before, cls.after = cls.version("before", "-DBEFORE"), cls.version("after", "-DAFTER")
        cls.shifted = cls.version("shifted", "-DSHIFTED")

    def test_moved_code_is_no_difference(self):
        report = self.json(self.shifted, "-d", self.before)
        self.assertEqual([report["sections"][section] for section in (*METRICS, "growing")], [[]] * 5)
        self.assertEqual([process["allocations"] for process in report["processes"]], [0])
        self.assertEqual(self.report(self.shifted, "-d", self.before, "-n", "10").count("no difference"), 4)
        brief = self.report(self.shifted, "-d", self.before)
        self.assertIn("ok: No site differs", brief)
        self.assertLessEqual(len(brief.splitlines()), 12)
        self.assertEqual(self.report(self.shifted, "-d", self.before, "-F", "-"), "")

    def test_only_the_planted_sites_differ(self):
        report = self.json(self.after, "-d", self.before)
        self.assertEqual(changes(report, "allocations"), [("parse_request(int)", 20000, "kept")])
        self.assertEqual(changes(report, "leaked"), [("Index::add(int)", 64000, "kept")])
        self.assertEqual(changes(self.json(self.before, "-d", self.after), "leaked"), [("Index::add(int)", -64000, "kept")])

    def test_a_site_points_at_the_line_that_was_added(self):
        lines = (SCENARIOS / "regression.cpp").read_text().splitlines()
        shift = 40 - (lines.index("#line 40") + 1)
        added = lines.index("    std::string needless_copy = query;") + shift
        self.assertEqual(self.json(self.after, "-d", self.before)["sections"]["allocations"][0]["line"], added)

    def test_regressions_come_first_and_new_and_vanished_sites_are_marked(self):
        renamed = self.version("renamed", "-DAFTER", "-Dload_config=read_config")
        self.assertEqual(changes(self.json(renamed, "-d", self.before), "leaked"),
                         [("Index::add(int)", 64000, "kept"), ("read_config()", 4096, "new"),
                          ("load_config()", -4096, "vanished")])
        self.assertRegex(self.report(renamed, "-d", self.before), r"-4\.10K  load_config\(\).*\n +\[vanished\]")

    def test_different_builds_add_up_by_function(self):
        leaked = self.json(self.before, self.shifted)["sections"]["leaked"]
        self.assertEqual([(site["function"], site["leaked_bytes"]) for site in leaked],
                         [("Index::add(int)", 64000), ("load_config()", 8192)])

    def test_budgets_hold_to_the_byte(self):
        for budget, status in (("allocations=+20000", 0), ("allocations=+19999", 1), ("leaked=+64K", 0),
                               ("leaked=+63999", 1), ("leaked=100096", 0), ("leaked=100095", 1),
                               ("leaked=+177.4%", 0), ("leaked=+177.3%", 1), ("peak=1MiB", 0)):
            self.report(self.after, "-d", self.before, "--budget", budget, status=status)
        self.report(self.before, "-d", self.after, "--budget", "leaked=+0", "--budget", "allocations=+0%")

    def test_an_exceeded_budget_names_its_cause_everywhere(self):
        arguments = (self.after, "-d", self.before, "--budget", "leaked=+1K", "--budget", "peak=1G")
        done = self.call(PRINT, *arguments, status=1)
        self.assertRegex(done.stdout, r"EXCEEDED .* \+64\.00K, over the limit of \+1000B\n +\+64\.00K  Index::add")
        self.assertRegex(done.stderr, r"leaked=\+1K exceeded.*Index::add")
        self.assertEqual([(budget["verdict"], [site["function"] for site in budget["sites"]])
                          for budget in self.json(*arguments, status=1)["budgets"]],
                         [("exceeded", ["Index::add(int)"]), ("met", [])])
        markdown = self.report(*arguments, "--markdown", status=1)
        self.assertIn("## Memory changes: budget exceeded\n", markdown)
        self.assertIn("| Leaked | 36.10K | 100.10K | +64.00K (+177.3%) |\n", markdown)

    def test_an_incomplete_trace_is_never_green(self):
        (self.dir / "cut.zst").write_bytes(self.after.read_bytes()[:-5])
        for sides in (("cut.zst", "-d", self.before), (self.before, "-d", "cut.zst"), (self.before, "cut.zst")):
            report = self.json(*sides, "--budget", "peak=1G", status=3)
            self.assertEqual((report["complete"], report["budgets"][0]["verdict"]), (False, "unproven"))
        self.assertIn("incomplete: ", self.report("cut.zst", "--budget", "allocations=0", status=1))
        self.assertIn("## Memory profile: incomplete", self.report("cut.zst", "--markdown", status=3))


if __name__ == "__main__":
    unittest.main()
