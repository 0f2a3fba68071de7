"""--sample at launch. The bounds are so wide that chance alone breaks them less than once in a million runs."""
import ctypes.util
import unittest

from harness import SCENARIOS, XTRACK, Case

# Allocations and leaked bytes.
TRUTH = {"keep_small": (100_000, 10_000_000), "keep_huge": (1, 10_000_000), "before_resize": (100_000, 0),
         "resize": (100_000, 20_000_000), "for_other_threads": (100_000, 0), "in_thread": (100_000, 8_000_000),
         "in_child": (100_000, 6_000_000)}
ERRORS_ALLOWED = 3.5


class Sampling(Case):
    def check_estimates(self, *flags):
        report = self.json(self.record("--sample=4KiB", self.build("sampling_subject.c", "-O1", *flags)), "-n", "100")
        sites = {site["function"]: site for site in report["sections"]["allocations"]}
        self.assertEqual((report["sample_bytes"], report["totals"]["temporary"]), (4096, None))
        for function, truths in TRUTH.items():
            for key, truth in zip(("allocations", "leaked_bytes"), truths):
                estimate, error = sites[function][key], sites[function]["error"][key]
                self.assertAlmostEqual(estimate, truth, delta=ERRORS_ALLOWED * error, msg=(function, key))
                self.assertLessEqual(error, truth / 10, (function, key))

    def test_estimates_are_within_their_error(self):
        self.check_estimates()

    @unittest.skipUnless(ctypes.util.find_library("jemalloc"), "jemalloc is not installed")
    def test_the_same_under_jemalloc(self):
        self.check_estimates("-l:" + ctypes.util.find_library("jemalloc"))

    @unittest.skipUnless(ctypes.util.find_library("mimalloc"), "mimalloc is not installed")
    def test_the_same_under_mimalloc(self):
        self.check_estimates("-l:" + ctypes.util.find_library("mimalloc"))

    @unittest.skipUnless(ctypes.util.find_library("tcmalloc_minimal"), "tcmalloc is not installed")
    def test_the_same_under_tcmalloc(self):
        self.check_estimates("-l:" + ctypes.util.find_library("tcmalloc_minimal"))

    def test_the_banner_says_that_it_estimates(self):
        said = self.call(XTRACK, "--sample", "-o", "trace", "true").stderr
        self.assertRegex(said, r"(?s)estimated.*temporary allocations:\sunknown")
        self.assertEqual(self.json("trace.zst")["sample_bytes"], 512 * 1024)

    def test_a_slow_leak_is_still_found(self):
        trace = self.record("--sample=8KiB", self.build(SCENARIOS / "slow_leak.cpp", "-O1"))
        self.assertEqual(self.json(trace)["sections"]["growing"][0]["function"], "SessionStore::remember(long)")


if __name__ == "__main__":
    unittest.main()
