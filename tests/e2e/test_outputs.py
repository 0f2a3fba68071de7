"""Where xtrack and xtrack_print write: descriptors, pipes, and files that hold something already."""
import fcntl
import os
import select
import signal
import subprocess
import unittest

from fault_support import limited
from harness import PRINT, XTRACK, wait_until
from test_record import Launching


class Names(Launching):
    def shell(self, script, **options):
        return self.call("bash", "-c", script, XTRACK, **options)

    def test_a_name_may_be_that_of_a_folder(self):
        (self.dir / "old").mkdir()
        self.assertEqual(self.steps(trace=self.record(self.subject, "early", name="old")), (10, 0))

    def test_a_trace_that_the_program_removes_or_moves_is_not_lost(self):
        for change, place in (("rm -r out", "out/t.zst"), ("mv out/t.zst moved", "moved"),
                              ("rm out/t.zst; echo other >out/t.zst", "out/t.zst.*")):
            with self.subTest(change):
                done = self.call(XTRACK, "-o", "out/t", "sh", "-c", f"./subject early; {change}")
                (trace,) = self.dir.glob(place)
                self.assertEqual(self.steps(trace=trace), (10, 0))
                self.assertIn(f"xtrack_print {trace}\n", done.stderr)
        self.assertEqual((self.dir / "out/t.zst").read_text(), "other\n")

    def test_a_descriptor_takes_the_trace_and_the_programs_output_stays_out_of_it(self):
        (self.dir / "link").symlink_to("/dev/stdout")
        for name, redirection, stream in (("/dev/stdout", ">trace.zst", "stderr"), ("link", ">>trace.zst", "stderr"),
                                          ("/dev/fd/1", "| cat >trace.zst", "stderr"),
                                          ("/proc/self/fd/7", "7>trace.zst", "stdout")):
            with self.subTest(name):
                self.setUp()
                done = self.shell(f'"$0" -o {name} ./subject early ready {redirection}')
                self.assertRegex(getattr(done, stream), r"(?m)^ready \d+$")
                self.assertEqual(self.steps(), (10, 0))

    def test_a_descriptor_that_cannot_take_it_is_refused(self):
        (self.dir / "log").write_text("kept")
        for words, cause in (("/dev/fd/3 true", "not open"), ("/dev/fd/3 true 3<log", "reading only"),
                             ("/dev/stdout true >>log", "in that file already"),
                             ("/dev/stdout true >&2", "stderr goes there too")):
            self.assertIn(cause, self.shell(f'"$0" -o {words}', status=125).stderr)
        self.assertEqual((self.dir / "log").read_text(), "kept")


class Pipes(Launching):
    def make_pipe(self, name):
        os.mkfifo(self.dir / name)
        return self.dir / name

    def test_the_wait_for_a_reader_can_be_ended(self):
        recorder = self.start(XTRACK, "-o", self.make_pipe("unread"), self.subject, "ready")
        self.read_until(recorder.stderr, "waiting for a reader")
        recorder.terminate()
        self.assertEqual((recorder.wait(30), recorder.stdout.read()), (-signal.SIGTERM, ""))

    def test_a_late_and_slow_reader_gets_it_all(self):
        recorder = self.start(XTRACK, "-o", self.make_pipe("slow"), self.subject, "churn")
        self.call("sh", "-c", "exec <slow; sleep 0.5; cat >trace.zst")
        self.assertEqual((recorder.wait(60), self.cost("trace.zst", "churn")), (0, 1_000_000))

    def test_a_reader_that_has_stalled_does_not_keep_a_signal_from_ending_it(self):
        reader = os.open(self.make_pipe("stalled"), os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        fcntl.fcntl(reader, 1031, 4096)  # F_SETPIPE_SZ
        recorder = self.start(XTRACK, "-o", "stalled", self.subject, "churn", "ready", "await")
        select.select([recorder.stdout], [], [], 10)  # on a slow machine the program waits for the pipe before "ready"
        recorder.terminate()
        self.assertEqual(recorder.wait(30), -signal.SIGTERM)
        self.assertIn("takes no more data", recorder.stderr.read())


class EarlierFiles(Launching):
    def setUp(self):
        super().setUp()
        self.trace = self.record(self.subject, "early")
        self.earlier = self.trace.read_bytes()

    def test_a_refused_attach_leaves_the_trace(self):
        static = self.build("launch_subject.c", "-static", name="static")
        target = self.start(static, "ready", "read", stdin=subprocess.PIPE)
        target.stdout.readline()
        self.call(XTRACK, "-o", "trace", "--pid", target.pid, "--duration", "100ms", status=125)
        self.assertEqual(self.trace.read_bytes(), self.earlier)

    def test_a_program_that_does_not_start_leaves_the_trace(self):
        (self.dir / "empty.c").write_text("int unused;\n")
        library = self.build(self.dir / "empty.c", "-shared", name="libgone.so")
        unloadable = self.build("launch_subject.c", "-Wl,--no-as-needed", library, name="unloadable")
        library.unlink()
        for program, said in (unloadable, "earlier run"), (self.script("script", "#!/absent\n"), "interpreter"):
            self.assertIn(said, self.call(XTRACK, "-o", "trace", program, status=127).stderr)
            self.assertEqual(self.trace.read_bytes(), self.earlier)
            self.call(XTRACK, "-o", "none", program, status=127)
            self.assertFalse((self.dir / "none.zst").exists())

    def test_a_trace_is_replaced_in_place_before_the_program_is_under_way(self):
        os.link(self.trace, self.dir / "linked.zst")
        self.trace.chmod(0o644)
        recorder = self.launch(self.subject, "late", "ready", "read", stdin=subprocess.PIPE)
        recorder.stdout.readline()
        wait_until(lambda: self.call(PRINT, self.trace, status=None).returncode == 3, "a trace in progress")
        recorder.communicate("\n", timeout=60)
        self.assertEqual((self.steps(trace="linked.zst"), self.trace.stat().st_mode & 0o777), ((0, 20), 0o600))

    def test_an_export_that_fails_leaves_the_earlier_one(self):
        export = self.dir / "export"
        for flag in "--html", "-F", "--symbolize", "--export-heaptrack", "--print-massif":
            with self.subTest(flag):
                export.write_text("earlier\n" * 100000)
                self.call("sh", "-c", 'trap "" XFSZ; exec "$@"', "sh", *limited("-f 0", PRINT, self.trace, flag, export),
                          status=2)
                self.assertEqual(export.read_text(), "earlier\n" * 100000)
                self.report(self.trace, flag, export)
                self.report(self.trace, flag, f"fresh{flag}")
                self.assertEqual(export.stat().st_size, (self.dir / f"fresh{flag}").stat().st_size)


if __name__ == "__main__":
    unittest.main()
