"""Recording without the launcher: LD_PRELOAD and XTRACK_OUTPUT."""
import os
import signal
import subprocess
import unittest

from harness import PRINT, SHIM, wait_until
from test_record import Launching


class Preload(Launching):
    def preloaded(self, *command, shim=SHIM, options=""):
        return ["env", f"LD_PRELOAD={shim}", "XTRACK_OUTPUT=trace", f"XTRACK_OPTIONS={options}", *command]

    def run_to_exit(self, *command):
        """Waits for the process alone, not for the end of its output, and returns that output."""
        with open(self.dir / "output", "w+") as output:
            self.assertEqual(self.start(*command, stdout=output, stderr=subprocess.DEVNULL).wait(60), 0)
        return (self.dir / "output").read_text()

    def wait_for_trace(self):
        wait_until(lambda: self.call(PRINT, "trace.zst", status=None).returncode == 0, "a complete trace")

    def check_unseen_and_whole_at_exit(self, *prefix):
        self.assertEqual(self.run_to_exit(*prefix, *self.preloaded(self.subject, "early", "children")), "no children\n")
        self.assertEqual((self.steps(), self.endings()), ((10, 0), ["exit 0"]))

    def test_the_recorder_is_no_child_and_the_trace_is_whole_at_exit(self):
        self.check_unseen_and_whole_at_exit()

    def test_the_same_in_a_subreaper(self):
        self.check_unseen_and_whole_at_exit(self.subject, "subreaper")

    def test_the_same_in_a_containers_first_process(self):
        unshare = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
        if self.call(*unshare, "true", status=None).returncode != 0:
            self.skipTest("namespaces are not allowed here")
        self.check_unseen_and_whole_at_exit(*unshare)
        self.run_to_exit(*unshare, *self.preloaded("sh", "-c", "./subject early; exec ./subject late"))
        self.assertEqual(self.steps(), (10, 20))

    def test_a_wrapper_and_all_it_starts_make_one_trace(self):
        self.run_to_exit(*self.preloaded("sh", "-c", "./subject early; exec ./subject system './subject late'"))
        self.assertEqual(self.steps(), (10, 20))
        self.assertEqual([path.name for path in self.dir.glob("*.zst")], ["trace.zst"])

    def test_a_daemon_is_followed_and_no_pipe_is_held_open(self):
        self.addCleanup((self.dir / "go").touch)
        self.call(*self.preloaded(self.subject, "early", "daemon", "await", "late"), timeout=30)
        (self.dir / "go").touch()
        self.wait_for_trace()
        self.assertEqual(self.steps(), (10, 20))

    def test_a_killed_program_leaves_a_complete_trace(self):
        program = self.start(*self.preloaded(self.subject, "early", "ready", "await"), start_new_session=True)
        program.stdout.readline()
        os.killpg(program.pid, signal.SIGKILL)
        self.wait_for_trace()
        self.assertEqual((self.steps(), self.endings()), ((10, 0), ["signal KILL"]))

    def test_options_reach_the_recorder(self):
        done = self.call(*self.preloaded(self.subject, "system", "./subject late", options="-q --sample=1K  --no-follow"))
        self.assertEqual(done.stderr, "")
        self.assertEqual((self.json("trace.zst")["sample_bytes"], self.endings()), (1000, ["exit 0"]))

    def test_a_child_after_the_end_does_not_overwrite_the_trace(self):
        program = self.start(*self.preloaded(self.subject, "early", "ready", "read", "system", "./subject late",
                                             options="--duration 1s"), stdin=subprocess.PIPE)
        self.read_until(program.stderr, "To see the report")
        finished = (self.dir / "trace.zst").read_bytes()
        program.communicate("\n", timeout=60)
        self.assertEqual([path.read_bytes() for path in self.dir.glob("*.zst")], [finished])

    def test_a_mistake_is_said_once_and_the_program_runs(self):
        for options, cause in ("--bogus", "--bogus"), ("-o subject/trace", "Not a directory"):
            done = self.call(*self.preloaded("sh", "-c", "./subject ready; exit 4", options=options), status=4)
            self.assertIn("ready", done.stdout)
            self.assertEqual(done.stderr.count(cause), 1, done.stderr)

    def test_the_library_may_be_behind_symbolic_links(self):
        (self.dir / "first.so").symlink_to(SHIM)
        (self.dir / SHIM.name).symlink_to("first.so")
        self.run_to_exit(*self.preloaded(self.subject, "early", shim=self.dir / SHIM.name))
        self.assertEqual(self.steps(), (10, 0))


if __name__ == "__main__":
    unittest.main()
