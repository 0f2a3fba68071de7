"""The leak check: what is lost, what holds the rest, and that unchecked never passes for none."""
import re
import signal
import unittest

from harness import PRINT, ROOT, XTRACK, Case, needs, require, require_attach


def lost(report):
    return {site["function"]: (site["lost_bytes"], site["lost_allocations"]) for site in report["sections"]["lost"]}


def finding(report, code):
    return next(finding["text"] for finding in report["findings"] if finding["code"] == code)


class RandomGraphs(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build("heap_graph.c")

    def agree(self, seeds, *words, library=""):
        for seed in seeds:
            with self.subTest(seed=seed, words=words, library=library):
                printed = self.call(XTRACK, "-o", "graph", self.program, str(seed), *words, env={"LD_PRELOAD": library})
                totals = self.json("graph.zst")["totals"]
                self.assertEqual(f"lost: {totals['lost_bytes']} {totals['lost_allocations']}\n", printed.stdout)

    def test_with_glibc(self):
        self.agree(range(12))

    def test_built_by_a_thread_that_has_ended(self):
        self.agree(range(20, 24), "thread")

    def test_built_by_a_forked_child(self):
        self.agree(range(30, 34), "fork")

    def test_with_other_allocators(self):
        for library in "libjemalloc.so.2", "libmimalloc.so", "libtcmalloc_minimal.so.4":
            require(library)
            self.agree(range(40, 43), library=library)


class Shapes(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build("leak_shapes.c", "-fno-optimize-sibling-calls")
        cls.list = cls.record(cls.program, "list", name="list")
        cls.clean = cls.record(cls.program, name="clean")

    def assert_unchecked(self, trace, reason=None):
        report = self.json(trace)
        self.assertEqual((report["totals"]["lost_bytes"], report["totals"]["lost_allocations"]), (None, None))
        self.assertNotRegex(self.report(trace), r"\b0B lost")
        self.assertIn("lost is ", self.call(PRINT, trace, "--budget", "lost=0", status=3).stderr)
        if reason:
            self.assertIn(reason, finding(report, "not_checked"))

    def test_blocks_that_lost_ones_point_to_count_for_the_first(self):
        report = self.json(self.list)
        self.assertEqual(lost(report), {"make_node": (3 * 1016, 6), "lose_record": (100, 1)})
        self.assertEqual((report["findings"][0]["code"], report["findings"][0]["function"]), ("lost", "make_node"))
        self.assertEqual(report["totals"]["leaked_bytes"], 3 * 1016 + 100)

    def test_it_is_a_metric_everywhere(self):
        self.assertIn("make_node", self.call(PRINT, self.list, "--budget", "lost=3K", status=1).stderr)
        self.report(self.clean, "--budget", "lost=0")
        self.report(self.list, "-d", self.list, "--budget", "lost=+0")
        self.assertEqual(self.json(self.list, "-d", self.clean)["totals"]["lost_bytes"], 3148)
        self.assertEqual(self.json(self.list, self.list)["totals"]["lost_allocations"], 14)
        self.assertEqual(lost(self.json(self.list, "--min-size", "50")), {"lose_record": (100, 1)})
        self.assertIn("lose_record (leak_shapes.c) 100", self.report(self.list, "-F", "-", "--flamegraph-cost-type", "lost"))
        self.assertIn("### Lost", self.report(self.list, "--markdown"))
        (self.dir / "rules").write_text("leak:make_node\n")
        self.assertEqual(lost(self.json(self.list, "--suppressions", "rules")), {"lose_record": (100, 1)})

    def test_what_holds_the_rest(self):
        require_attach()
        trace = self.record("--leak-check", self.program, "held")
        report = self.json(trace, "-n", "20")
        holders = {site["function"]: site.get("held_by") for site in report["sections"]["leaked"]}
        self.assertEqual(report["totals"]["lost_bytes"], 0)
        self.assertEqual((holders["make_name"]["name"], [site["function"] for site in holders["make_name"]["through"]]),
                         ("registry", ["make_node"]))
        self.assertEqual(holders["keep_in_tls"]["name"], "the TLS of the main thread")
        self.assertRegex(holders["keep_in_register"]["name"], r"the stack of thread \d+")
        self.assertRegex(holders["keep_in_protected_page"]["name"], "keep_in_protected_page .* mapped")
        self.assertRegex(self.report(trace), r"held by registry, through make_node at leak_shapes\.c:\d+")

    def test_a_daemon_keeps_blocks_through_inherited_ones(self):
        self.assertEqual(lost(self.json(self.record(self.program, "inherited"))), {"lose_record": (100, 1)})

    def test_a_server_that_is_killed_has_its_last_check(self):
        require_attach()
        self.assert_unchecked(self.record(self.program, "serve", status=-signal.SIGKILL), "ended by a signal")
        report = self.json(self.record("--leak-check=100ms", self.program, "serve", status=-signal.SIGKILL))
        self.assertEqual(list(lost(report)), ["lose_record"])
        self.assertRegex(finding(report, "leak_check"), r"paused the program for .*ms.* as of the last")

    def test_unchecked_is_never_none(self):
        self.assert_unchecked(self.record("--no-leak-check", self.program, "list"), "--no-leak-check")
        self.assert_unchecked(self.record("--sample", self.program, "list"))
        self.assert_unchecked(ROOT / "tests/traces/format-1.zst")
        trace = self.record(self.program, "killed-child")
        # Before Linux 6.15, the child's ending is lost if its parent reaps it first.
        self.assert_unchecked(trace, self.json(trace)["processes"][1]["ended"] != "unknown" and "ended by a signal")
        self.assertEqual([process["lost_bytes"] for process in self.json(trace)["processes"]], [0, None])
        self.assertIn("--sample", self.call(XTRACK, "--sample", "--leak-check", "true", status=125).stderr)
        self.assertIn("--leak-check=5s", self.call(XTRACK, "--leak-check", "5s", "true", status=125).stderr)

    def test_a_shell_in_between_does_not_matter(self):
        self.report(self.record("sh", "-c", f"{self.program}; exec {self.program}"), "--budget", "lost=0")

    @needs("valgrind")
    def test_valgrind_agrees(self):
        said = self.call("valgrind", "--leak-check=full", self.program, "list").stderr.replace(",", "")
        sizes = [int(re.search(rf"{kind} lost: (\d+)", said)[1]) for kind in ("definitely", "indirectly")]
        self.assertEqual(self.json(self.list)["totals"]["lost_bytes"], sum(sizes))


if __name__ == "__main__":
    unittest.main()
