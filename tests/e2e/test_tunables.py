"""Setting tunables through the launcher, an attach and a bare preload, and reading back what was in effect."""
import random
import signal
import subprocess
import unittest

from harness import SHIM, XTRACK, Case, needs, wait_until

MALLOC = "glibc.malloc."
LISTS_ALL = b"only malloc's are shown" not in subprocess.check_output([XTRACK, "--list-tunables"])


class Tunables(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.probe = cls.build("tunable_probe.c", "-w")

    def launch(self, *arguments, **options):
        return self.call(XTRACK, "-o", "trace", *arguments, **options)

    def changed(self, *flags, trace="trace.zst"):
        """Whatever is not at its default."""
        return {entry["name"].removeprefix(MALLOC): (entry["value"], entry["source"])
                for entry in self.json(trace, "--tunables", *flags)["tunables"] if entry["source"] != "default"}

    def test_without_settings_all_is_default_and_nothing_is_said(self):
        self.assertEqual(self.launch(self.probe, "probe").stdout, "heap 0\n")
        self.assertEqual(self.changed(), {})
        self.assertRegex(self.report("trace.zst", "--tunables"), r"glibc\.malloc\.mmap_threshold +131072 +default")
        self.assertNotIn("glibc.malloc", self.report("trace.zst"))

    def test_settings_change_malloc_and_merge_with_the_users(self):
        done = self.launch("--tunable", "M_MMAP_THRESHOLD=64K", "--tunable", "perturb=0xf0", self.probe, "probe",
                           env={"GLIBC_TUNABLES": "glibc.malloc.perturb=1:glibc.rtld.nns=5", "MALLOC_ARENA_MAX": "3"})
        self.assertEqual(done.stdout, "mapped 15\n")
        self.assertIn("glibc.malloc.mmap_threshold=65536", done.stderr)
        self.assertEqual(self.changed(), {
            "mmap_threshold": (65536, "GLIBC_TUNABLES"), "perturb": (240, "GLIBC_TUNABLES"),
            "arena_max": (3, "MALLOC_ARENA_MAX"), **({"glibc.rtld.nns": (5, "GLIBC_TUNABLES")} if LISTS_ALL else {})})
        self.assertIn("dynamic mmap threshold", " ".join(self.report("trace.zst").split()))

    def test_odd_lists_are_read_as_this_glibc_reads_them(self):
        entries = ["", "x", "a=", "a=b=c", MALLOC + "perturb"] + [f"{MALLOC}perturb={value}" for value in (5, 6, 300, "7x")]
        chance = random.Random(1)
        for _ in range(40):
            setting = ":".join(chance.choices(entries, k=chance.randint(1, 4)))
            filler = int(self.launch(self.probe, "probe", env={"GLIBC_TUNABLES": setting}).stdout.split()[1])
            self.assertEqual(self.changed().get("perturb", [0])[0], filler and filler ^ 0xff, setting)

    def test_a_bad_setting_is_refused_before_the_program_runs(self):
        for setting, message in ("arena_mx=1", "glibc.malloc.arena_max"), ("tcache_count=70000", "0 to 65535"):
            done = self.launch("--tunable", setting, self.probe, "probe", status=125)
            self.assertEqual(done.stdout, "")
            self.assertIn(message, done.stderr)

    def test_check_catches_an_overrun(self):
        self.launch(self.probe, "overrun")
        done = self.launch("--tunable", "check=3", self.probe, "overrun", status=None)
        self.assertIn(done.returncode, (-signal.SIGABRT, 128 + signal.SIGABRT))
        self.assertEqual(self.changed(), {"check": (3, "GLIBC_TUNABLES")})

    def test_the_programs_own_calls_and_mallocs_own_changes_are_seen(self):
        self.assertIn("arena_max=0 through mallopt had no effect", self.launch(self.probe, "mallopt").stderr)
        self.assertEqual(self.changed(), {"top_pad": (4096, "mallopt")})
        self.launch(self.probe, "adapt")
        changed = self.changed()
        threshold = changed["mmap_threshold"][0]
        self.assertGreater(threshold, 1 << 20)
        self.assertEqual(changed, {"mmap_threshold": (threshold, "dynamic"), "trim_threshold": (2 * threshold, "dynamic")})

    def test_a_typo_is_warned_of_and_stays_text(self):
        done = self.launch(self.probe, env={"GLIBC_TUNABLES": "glibc.malloc.arena_mx=\033[1m"})
        for text in done.stderr, self.report("trace.zst"):
            self.assertIn("did you mean glibc.malloc.arena_max?", " ".join(text.split()))
            self.assertNotIn("\033", text)
        self.assertEqual(self.changed(), {})

    @needs("libjemalloc.so")
    def test_a_setting_under_another_allocator_has_no_effect(self):
        linked = self.build("tunable_probe.c", "-w", "-ljemalloc", name="linked")
        self.assertIn("another allocator", self.launch("--tunable", "arena_max=1", linked, "adapt").stderr)
        self.assertEqual(self.changed(), {})

    def test_each_process_has_its_own_values(self):
        self.launch("sh", "-c", f"MALLOC_ARENA_MAX=2 {self.probe}; true")
        self.assertEqual(self.changed("--process", "tunable_probe"), {"arena_max": (2, "MALLOC_ARENA_MAX")})
        self.assertEqual(self.changed("--process", "sh"), {})
        self.assertRegex(self.report("trace.zst", "--tunables"), r"2 +MALLOC_ARENA_MAX +in pid \d+")

    def test_a_diff_shows_only_the_settings_that_differ(self):
        before = self.record(self.probe, "adapt", name="before", env={"MALLOC_PERTURB_": "1"})
        after = self.record("--tunable", "arena_max=2:perturb=1", self.probe, name="after")
        self.assertRegex(self.report(after, "-d", before), r"arena_max +before +0 +default\n +after +2 +GLIBC_TUNABLES\n\n")
        entries = self.json(after, "-d", before, "--tunables")["tunables"]
        self.assertEqual([(entry["name"], entry["value"], entry["baseline"][0]["value"]) for entry in entries],
                         [(MALLOC + "arena_max", 2, 0)])
        self.assertNotIn("TUNABLES", self.report(after, "-d", after))

    def test_the_listing_covers_every_namespace(self):
        listing = self.call(XTRACK, "--list-tunables").stdout
        self.assertRegex(listing, r"glibc\.malloc\.mxfast +128 +0 to 160 +\w")
        if LISTS_ALL:
            self.assertRegex(listing, r"glibc\.rtld\.nns +4 +1 to 16 +\w")

    def test_a_running_process_takes_what_mallopt_can_set(self):
        target = self.start(self.probe, "mallopt", "adapt", "wait", "probe", stdin=subprocess.PIPE)
        self.assertEqual(target.stdout.readline(), "waiting\n")
        refused = self.launch("--tunable", "tcache_count=0", "--pid", target.pid, status=125)
        self.assertIn("glibc.malloc.tcache_count cannot be changed", refused.stderr)
        self.launch("--tunable", "mmap_threshold=64K", "--duration", "100ms", "--pid", target.pid)
        self.assertEqual(target.communicate("\n", timeout=30)[0], "mapped 0\n")
        self.assertEqual(self.changed(), {"mmap_threshold": (65536, "mallopt"), "top_pad": (4096, "mallopt")})

    def test_a_bare_preload_applies_what_it_can_and_reports_the_rest(self):
        done = self.call(self.probe, "probe", env={"LD_PRELOAD": str(SHIM), "XTRACK_OUTPUT": "bare",
                                                   "XTRACK_TUNABLES": "MALLOC_MMAP_THRESHOLD_=64k:tcache_count=0"})
        self.assertEqual(done.stdout, "mapped 0\n")
        wait_until((self.dir / "bare.zst").exists, "the trace")
        self.assertEqual(self.changed(trace="bare.zst"), {"mmap_threshold": (65536, "mallopt")})
        self.assertIn("tcache_count=0 in XTRACK_TUNABLES had no effect", " ".join(self.report("bare.zst").split()))


if __name__ == "__main__":
    unittest.main()
