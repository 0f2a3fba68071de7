"""Attaching to a whole service: several processes, their descendants, and the programs that they start."""
import os
import pathlib
import signal
import subprocess
import unittest

from harness import XTRACK, Case, needs, require_attach


class Trees(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        require_attach()
        cls.program = cls.build("worker_tree.c")
        cls.child = cls.build("busy_service.c")

    def start_master(self, *under):
        master = self.start(*under, self.program, stdin=subprocess.PIPE)
        self.assertEqual(master.stdout.readline(), "ready\n")
        return master

    def attach(self, master):
        recorder = self.start(XTRACK, "-o", "trace", "--pid", master.pid)
        while "attached to" not in (line := recorder.stderr.readline()):
            self.assertTrue(line)
        return recorder

    def have_run(self, master, command):
        print(command, file=master.stdin, flush=True)
        self.assertEqual(master.stdout.readline(), "0\n")

    def detach(self, recorder):
        recorder.send_signal(signal.SIGINT)
        self.assertEqual(recorder.wait(30), 0)

    def test_the_tree_is_recorded_or_mentioned(self):
        master = self.start_master()
        self.assertIn("add --tree", self.report(self.record("--pid", master.pid, "--duration", "50ms")))
        report = self.json(self.record("--pid", master.pid, "--tree", "--duration", "300ms"))
        self.assertEqual(sorted(process["allocations"] > 0 for process in report["processes"]), [False, True, True])
        self.assertNotIn("--tree", self.report("trace.zst"))

    def test_several_pids(self):
        masters = [self.start_master() for _ in range(2)]
        flags = [word for master in masters + masters for word in ("--pid", master.pid)]
        report = self.json(self.record(*flags, "--duration", "50ms"))
        self.assertEqual([process["pid"] for process in report["processes"]], [master.pid for master in masters])

    def test_one_that_fails_leaves_the_others_running(self):
        master, stopped = self.start_master(), self.start("sleep", "60")
        stopped.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, stopped.pid, os.WSTOPPED)
        self.assertIn("stopped", self.call(XTRACK, "-o", "none", "--pid", master.pid, "--pid", stopped.pid, status=125).stderr)
        self.have_run(master, "true")

    def test_the_header_works(self):
        trace = self.record("--pid", self.start_master().pid, "--tree", "--duration", "300ms")
        self.assertGreater(self.cost(trace, "serve", "allocations", "--max-size", "33"), 0)

    def test_exec_is_followed_only_while_attached(self):
        master = self.start_master()
        recorder = self.attach(master)
        self.have_run(master, f"{self.child} 0 > /dev/null")
        self.detach(recorder)
        self.assertEqual(self.cost("trace.zst", "first_leak", "leaked"), 123456)
        self.have_run(master, '! env | grep -i "xtrack_recorder\\|libxtrack"')

    @needs("unshare")
    def test_children_in_another_network_namespace(self):
        unshare = ["unshare", *([] if os.geteuid() == 0 else ["--map-root-user"]), "--net"]
        if self.call(*unshare, "true", status=None).returncode != 0:
            self.skipTest("namespaces cannot be made here")
        self.assertGreater(self.cost(self.record(*unshare, self.child, 0.1), "child_leaks"), 0)
        master = self.start_master(*unshare)
        recorder = self.attach(master)
        self.have_run(master, f"{self.child} 0 > /dev/null && echo $XTRACK_RECORDER > address")
        socket = pathlib.Path("/dev/shm") / (self.dir / "address").read_text().split(":")[0]
        self.assertTrue(socket.is_socket())
        self.detach(recorder)
        self.assertEqual(self.cost("trace.zst", "first_leak", "leaked"), 123456)
        self.assertFalse(socket.exists())


if __name__ == "__main__":
    unittest.main()
