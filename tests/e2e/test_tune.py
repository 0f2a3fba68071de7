"""xtrack_tune on real programs. Its statistics are tested on simulated ones, in tests/unit."""
import json
import os
import pathlib
import signal
import subprocess
import unittest

from harness import BUILD, CHECK_ALL, Case, needs, wait_until

TUNE = BUILD / "bin/xtrack_tune"


def is_running(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


@needs(CHECK_ALL)
class Tune(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.subject = cls.build("tune_subject.c")

    def tune(self, *arguments, **options):
        return json.loads(self.call(TUNE, "--json", *arguments, **options).stdout)

    def script(self, text, *flags, **options):
        return self.tune("--goal", "memory", *flags, "sh", "-c", text, **options)

    def test_it_finds_the_setting_that_frees_pinned_pages_in_a_child(self):
        found = self.script(f"{self.subject} pinned; true", env={"GLIBC_TUNABLES": "glibc.rtld.nns=5"})
        baseline, best = found["settings"][0], found["best"]
        self.assertRegex(best["env"], r"^GLIBC_TUNABLES=glibc\.rtld\.nns=5:.*glibc\.malloc\.mmap_threshold=16384")
        self.assertGreater(baseline["peak_rss_bytes"], 16 << 20)
        self.assertLess(best["mean_rss_bytes"], baseline["mean_rss_bytes"] * 0.8)
        self.assertGreaterEqual(best["runs"], 7)

    def test_with_no_memory_to_save_it_saves_time_and_ends_with_the_line_to_export(self):
        done = self.call(TUNE, "sh", "-c", 'case $GLIBC_TUNABLES in *tcache_count=4096) echo new;; *) sleep 0.1;; esac')
        self.assertIn("Best for time: tcache_count=4096", done.stdout)
        self.assertIn("output changed", done.stdout)
        self.assertEqual(done.stdout.splitlines()[-1], "export GLIBC_TUNABLES=glibc.malloc.tcache_count=4096")
        self.assertIn("confirming, round 5 of 5", done.stderr)

    def test_it_counts_the_page_faults_that_a_setting_avoids(self):
        rows = {row["name"]: row for row in self.tune("--goal", "time", self.subject, "churn")["settings"]}
        self.assertLess(rows["trim_threshold=64M"]["page_faults"] * 10, rows["as it is"]["page_faults"])

    def test_it_recommends_nothing_where_nothing_helps_and_keeps_the_programs_output_out(self):
        done = self.call(TUNE, "-q", "--json", "--goal", "memory", "sh", "-c", "echo out; echo err >&2")
        self.assertIsNone(json.loads(done.stdout)["best"])
        self.assertEqual(done.stderr, "")

    def test_a_setting_that_fails_or_hangs_is_ruled_out_and_leaves_nothing_running(self):
        found = self.script("""case $GLIBC_TUNABLES in
            *arena_max=1) exit 3;;
            *tcache_count=0*) kill -SEGV $$;;
            *arena_max=2) setsid sleep 600 & echo $! > stray; sleep 600;;
            esac""")
        failures = {row["name"]: row["failure"].split(" at ")[0] for row in found["settings"] if "failure" in row}
        self.assertEqual(failures, {"arena_max=1": "exit 3", "tcache_count=0:mxfast=0": "signal SEGV",
                                    "arena_max=2": "timed out"})
        self.assertIsNone(found["best"])
        self.assertFalse(is_running((self.dir / "stray").read_text().strip()))

    def test_every_run_reads_the_same_input(self):
        text, check = "line\n" * 50_000, 'test "$(wc -l)" = 50000'
        (self.dir / "input").write_text(text)
        with open(self.dir / "input") as file:
            for found in self.script(check, stdin=file), self.script(check, input=text):
                self.assertEqual([row for row in found["settings"] if "failure" in row], [])

    def test_a_pipe_that_never_closes_does_not_hold_it_up(self):
        read_end, write_end = os.pipe()
        self.addCleanup(os.close, read_end)
        self.addCleanup(os.close, write_end)
        self.assertTrue(self.script("true", stdin=read_end)["complete"])

    def test_an_interrupt_ends_the_program_and_recommends_nothing(self):
        tune = self.start(TUNE, "--json", "sh", "-c", "trap '' INT; sleep 600 & echo $! > tmp; mv tmp sleeper; wait")
        wait_until((self.dir / "sleeper").exists, "the program to start")
        tune.send_signal(signal.SIGINT)
        found = json.loads(tune.communicate(timeout=30)[0])
        self.assertEqual((tune.returncode, found["complete"], found["best"]), (-signal.SIGINT, False, None))
        self.assertFalse(is_running((self.dir / "sleeper").read_text().strip()))

    def test_it_leaves_alone_a_child_that_it_was_started_with(self):
        self.call("sh", "-c", f"sleep 600 >&- 2>&- & echo $! > elder; exec {TUNE} --goal memory true")
        elder = int((self.dir / "elder").read_text())
        self.assertTrue(is_running(elder))
        os.kill(elder, signal.SIGKILL)

    def test_a_program_that_fails_untuned_is_reported_with_its_last_words(self):
        done = self.call(TUNE, "sh", "-c", r"printf 'no \033[1mconfig\n' >&2; exit 4", status=1)
        self.assertIn("exit 4\n  | no \\x1b[1mconfig\n", done.stderr)
        self.assertIn("timed out", self.call(TUNE, "--timeout", "50ms", "sleep", "600", status=1).stderr)

    def test_wrong_usage_and_unwritable_output(self):
        for arguments, status, message in [([], 2, "no program"), (["--goal", "fame", "true"], 2, "memory or time"),
                                           (["--runs", "2", "true"], 2, "5 to 50"), (["--nope"], 2, "--nope"),
                                           (["--goal"], 2, "needs a value"), (["./absent"], 127, "./absent"),
                                           ([self.dir], 126, "Permission denied")]:
            self.assertIn(message, self.call(TUNE, *arguments, status=status).stderr)
        with open("/dev/full", "w") as full:
            self.assertEqual(subprocess.call([TUNE, "--help"], stdout=full, stderr=subprocess.DEVNULL), 2)


if __name__ == "__main__":
    unittest.main()
