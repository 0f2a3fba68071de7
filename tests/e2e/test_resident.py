"""`xtrack_print --resident` on programs whose resident memory is known, and whether its advice works."""
import os
import pathlib
import re
import signal
import subprocess
import time
import unittest

from harness import SCENARIOS, XTRACK, Case

MIB = 1 << 20


def printed_rss(run):
    return int(re.search(r"VmRSS:\s+(\d+)", run.stderr)[1]) * 1024


def settings(resident):
    return [advice["glibc_tunables"] for advice in resident["advice"] if advice["glibc_tunables"]]


class Resident(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.shapes = cls.build("resident_shapes.c")

    def resident(self, trace, *flags):
        resident = self.json("--resident", trace, *flags)["resident"]
        for moment in "peak", "end":
            parts = dict(resident[moment])
            self.assertEqual(parts.pop("rss_bytes"), sum(parts.values()))
            self.assertEqual(sum(row[f"{moment}_bytes"] for row in resident["libraries"]), parts["file_bytes"])
        return resident

    def of(self, *command, **options):
        return self.resident(self.record(*command, **options))

    def assert_setting_works(self, resident, name, limit, *command):
        setting = settings(resident)[0]
        self.assertIn(name, setting)
        self.assertLess(printed_rss(self.call(*command, env={"GLIBC_TUNABLES": setting})), limit)

    def test_pinned_pages(self):
        program = self.build(SCENARIOS / "pinned_pages.c")
        run = self.call(XTRACK, "-o", "pinned", program)
        resident = self.resident("pinned.zst")
        end = resident["end"]
        self.assertAlmostEqual(end["rss_bytes"], printed_rss(run), delta=4 * MIB)
        self.assertAlmostEqual(end["heap_live_bytes"], 281600, delta=8192)
        self.assertAlmostEqual(end["heap_free_bytes"], 288358400, delta=3 * MIB)
        self.assertEqual(resident["pinning"][0]["function"], "keep_note")
        self.assertGreater(resident["pinning"][0]["pinned_bytes"], 0.98 * end["heap_free_bytes"])
        self.assertGreater(end["tracer_bytes"], 0)
        self.assertFalse([row for row in resident["libraries"] if "xtrack_preload" in row["path"]])
        self.assertEqual(resident["caveats"], [])
        self.assertNotIn("clean-up", str(resident["explanations"]))
        self.assert_setting_works(resident, "mmap_threshold", 20 * MIB, program)
        self.assertRegex(self.report("--resident", "pinned.zst"),
                         r"(?s)RESIDENT MEMORY.*M  keep_note +at .*GLIBC_TUNABLES=glibc.malloc.mmap_threshold.*libc[.-]")

    def test_arena_bloat(self):
        program = self.build(SCENARIOS / "arena_bloat.c")
        resident = self.of(program)
        self.assertEqual(resident["arenas"], 9)
        self.assertGreater(resident["end"]["heap_free_bytes"], 120 * MIB)
        self.assertEqual(resident["pinning"][0]["function"], "keep_result")
        self.assert_setting_works(resident, "arena_max", 30 * MIB, program)

    def of_merged(self, step):
        for _ in range(20):
            said = self.call(XTRACK, "-o", "merged", self.shapes, step).stderr
            if "no guard markers" in said:
                self.skipTest("this kernel has no guard markers")
            if "the place is taken" not in said:
                return self.resident(self.dir / "merged.zst")
        self.fail("the place below the heap is always taken")

    def test_a_thread_heap_that_has_merged_with_the_mapping_below(self):
        self.assertEqual(self.of_merged("merged-heap")["arenas"], 2)

    def test_stacks_that_have_merged_with_a_thread_heap(self):
        resident = self.of_merged("merged-stacks")
        self.assertEqual(resident["arenas"], 2)
        self.assertIn("(5 of them)", str(resident))  # with those of the two real threads

    def test_only_touched_bytes_count_and_each_in_its_part(self):
        resident = self.of(self.shapes, "neighbours", "sparse", "static", "stack")
        for part, size in ("heap_live", 8), ("heap_free", 0), ("mapped", 7), ("stack", 3), ("other", 12):
            self.assertAlmostEqual(resident["end"][f"{part}_bytes"], size * MIB, delta=MIB / 2, msg=part)
        self.assertIn("static variables", " ".join(resident["explanations"]))
        self.assertEqual((resident["pinning"], resident["advice"]), ([], []))

    def test_stacks_of_threads_that_never_allocate(self):
        self.assertAlmostEqual(self.of(self.shapes, "silent-threads")["end"]["stack_bytes"], 6 * MIB, delta=MIB / 2)

    def test_one_arena_of_several_heaps(self):
        resident = self.of(self.shapes, "long-arena")
        self.assertEqual(resident["arenas"], 2)
        self.assertEqual(resident["pinning"][0]["function"], "keep_last")
        self.assertGreater(resident["pinning"][0]["pinned_bytes"], 99e6)
        self.assertEqual(settings(resident), [])
        self.assertIn("malloc_trim", resident["advice"][0]["text"])
        self.assertLess(self.of(self.shapes, "long-arena", "trim")["end"]["heap_free_bytes"], 3 * MIB)

    def test_no_setting_is_offered_for_scattered_survivors(self):
        resident = self.of(self.shapes, "scattered")
        self.assertAlmostEqual(resident["end"]["heap_free_bytes"], 93750 * 208, delta=MIB / 2)
        self.assertEqual(settings(resident), [])
        self.assertNotIn("malloc_trim", str(resident["advice"]))
        self.assertGreater(resident["pinning"][0]["pinned_bytes"], 18e6)

    def test_a_threshold_that_rose_is_held_down(self):
        resident = self.of(self.shapes, "raised-threshold")
        self.assert_setting_works(resident, "mmap_threshold=131072", 10 * MIB, self.shapes, "raised-threshold")

    def test_the_peak_is_kept_after_the_fall(self):
        resident = self.of(self.shapes, "burst")
        self.assertGreater(resident["peak"]["heap_live_bytes"], 45 * MIB)
        self.assertLess(resident["end"]["heap_live_bytes"], MIB)
        self.assertLess(resident["peak_at_s"], resident["end_at_s"])

    def killed_after(self, seconds):
        recorder = self.start(XTRACK, "-o", "killed", self.shapes, "burst", "scattered", "wait", stdin=subprocess.PIPE)
        self.assertEqual(recorder.stdout.readline(), "ready\n")
        time.sleep(seconds)
        children = pathlib.Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
        os.kill(next(int(pid) for pid in children if os.path.samefile(f"/proc/{pid}/exe", self.shapes)), signal.SIGKILL)
        recorder.wait(30)
        return self.resident("killed.zst")

    def test_a_killed_process_has_a_recent_end(self):
        for seconds in 1, 5, 20:  # on a slow machine, snapshots are further apart
            resident = self.killed_after(seconds)
            if abs(resident["end"]["heap_live_bytes"] - 6250 * 200) <= 65536:
                break
        self.assertAlmostEqual(resident["end"]["heap_live_bytes"], 6250 * 200, delta=65536)
        self.assertIn("before it ended", resident["caveats"][-1])

    def test_the_largest_process_is_shown_unless_one_is_named(self):
        trace = self.record("sh", "-c", '"$0" scattered; true', self.shapes)
        self.assertGreater(self.resident(trace)["end"]["heap_free_bytes"], 18e6)
        self.assertLess(self.resident(trace, "--process", "sh")["end"]["heap_free_bytes"], MIB)

    def test_inherited_blocks_are_not_called_free(self):
        trace = self.record(self.shapes, "scattered", "fork")
        child = self.json(trace)["processes"][1]["pid"]
        resident = self.resident(trace, "--process", child)
        self.assertLess(resident["end"]["heap_free_bytes"], 100000 * 208 - 6250 * 200 + MIB / 2)
        self.assertIn("inherited", resident["caveats"][0])

    def test_a_sampled_heap_is_split_by_its_estimate(self):
        resident = self.of("--sample=4K", self.shapes, "scattered")
        self.assertAlmostEqual(resident["end"]["heap_live_bytes"], 6250 * 200, delta=MIB / 2)
        self.assertGreater(resident["end"]["heap_free_bytes"], 15e6)
        self.assertEqual(resident["pinning"], [])
        self.assertIn("sampled", resident["caveats"][0])

    def test_another_allocator_is_labelled(self):
        resident = self.of(self.build("resident_shapes.c", "-ljemalloc", name="with_jemalloc"), "scattered")
        self.assertAlmostEqual(resident["end"]["heap_live_bytes"], 6250 * 200, delta=MIB / 4)
        self.assertGreater(resident["end"]["heap_free_bytes"], 15e6)
        self.assertIn("jemalloc", resident["caveats"][0])
        self.assertEqual(settings(resident), [])

    def test_a_diff_shows_both_sides(self):
        before = self.record(self.shapes, "long-arena", name="before")
        after = self.record(self.shapes, "long-arena", "trim", name="after")
        self.assertGreater(self.resident(after, "-d", before)["baseline"]["end"]["heap_free_bytes"], 99e6)
        self.assertRegex(self.report("--resident", after, "-d", before), r"heap, free .* -\d\d\d?\.\d\dM\n")


if __name__ == "__main__":
    unittest.main()
