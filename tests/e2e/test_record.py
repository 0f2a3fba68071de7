"""The launcher as its users meet it: names, messages, exit status, signals, limits, and figures against other tools."""
import ctypes
import os
import pathlib
import pty
import re
import signal
import socket
import subprocess
import time
import unittest

from harness import BUILD, CHECK_ALL, PRINT, ROOT, SCENARIOS, SHIM, XTRACK, Case, needs, wait_until

OLD_KERNEL = BUILD / "tests/old_kernel"


class Launching(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.subject = cls.build("launch_subject.c", "-O1", name="subject")

    def setUp(self):
        (self.dir / "go").unlink(missing_ok=True)
        (self.dir / "trace.zst").unlink(missing_ok=True)

    def launch(self, *arguments, **options):
        return self.start(XTRACK, "-o", "trace", *arguments, **options)

    def script(self, name, text):
        (self.dir / name).write_text(text)
        (self.dir / name).chmod(0o755)
        return f"./{name}"

    def steps(self, *flags, trace="trace.zst"):
        """How many allocations the steps `early` and `late` made, in a trace that must be complete."""
        sites = self.json(trace, "-n", "1000", *flags)["sections"]["allocations"]
        return tuple(sum(site["allocations"] for site in sites if site["function"] == name) for name in ("early", "late"))

    def endings(self):
        return [process["ended"] for process in self.json("trace.zst")["processes"]]

    def read_until(self, stream, text):
        for line in stream:
            if text in line:
                return line
        self.fail(f"no line with {text!r}")


class CommandLine(Launching):
    def test_the_default_name_and_the_banners(self):
        done = self.call(XTRACK, "./subject", "early", "ready")
        trace = self.dir.resolve() / f"xtrack.subject.{done.stdout.split()[1]}.zst"
        totals = self.json(trace, "--disable-builtin-suppressions")["totals"]
        self.assertIn(f'xtrack output will be written to "{trace}"\n', done.stderr)
        for label, key in ("", "allocations"), ("leaked ", "leaked_allocations"), ("temporary ", "temporary"):
            self.assertRegex(done.stderr, rf"\n\t{label}allocations:\s+{totals[key]}\n")
        self.assertTrue(done.stderr.endswith(f"xtrack_print {trace}\n"))
        self.assertEqual(trace.stat().st_mode & 0o777, 0o600)

    def test_the_forms_of_an_output_name(self):
        for flags, name in ((["-o", "a.zst"], "a.zst"), (["-ob"], "b.zst"), (["--output=c d"], "c d.zst"),
                            (["--output-file", "new/folder/%h.%p%n"], f"new/folder/{socket.gethostname()}.PID%n.zst")):
            pid = self.call(XTRACK, *flags, "--", self.subject, "early", "ready").stdout.split()[1]
            self.assertEqual(self.steps(trace=name.replace("PID", pid)), (10, 0))

    def test_a_pipe_takes_the_trace_under_its_own_name(self):
        self.call("bash", "-c", '"$0" -o >(cat >piped.zst) ./subject early && wait $!', XTRACK)
        self.assertEqual(self.steps(trace="piped.zst"), (10, 0))

    def test_an_unwritable_output_fails_before_the_program_starts(self):
        (self.dir / "folder").mkdir()
        for name, cause in ("subject/trace", "Not a directory"), ("folder/.", "a folder"), ("folder/", "folder/trace"):
            done = self.call(XTRACK, "-o", name, self.subject, "ready", status=125)
            self.assertEqual(done.stdout, "")
            self.assertIn(cause, done.stderr)

    def test_a_trace_in_progress_is_not_overwritten(self):
        first = self.launch(self.subject, "early", "ready", "read", stdin=subprocess.PIPE)
        first.stdout.readline()
        self.assertIn("another xtrack", self.call(XTRACK, "-o", "trace", self.subject, status=125).stderr)
        first.communicate("\n", timeout=60)
        self.assertEqual(self.steps(), (10, 0))

    def test_quiet_and_debug(self):
        self.assertEqual(self.call(XTRACK, "-q", "--record-only", "--use-inject", "-o", "trace", self.subject).stderr, "")
        said = self.call(XTRACK, "-o", "trace", self.subject, env={"XTRACK_DEBUG": "1"}).stderr
        self.assertRegex(said, r"debug: shim: \S+ joined")
        self.assertRegex(said, r"debug: process \d+: exit 0")

    def test_wrong_usage_names_the_word(self):
        for words, hint in (([], "no program"), (["--bogus", "true"], "--bogus"), (["-o"], "-o needs"),
                            (["--duration", "soon", "true"], "soon"), (["--sample=0", "true"], "--sample"),
                            (["-p", "x"], '"x"'), (["-d", "true"], "gdb"), (["--quiet=1", "true"], "no value"),
                            (["--max-trace-size", "1", "true"], "10K"), (["-a"], "no trace"),
                            (["-p", "11,12"], "11,12")):
            self.assertIn(hint, self.call(XTRACK, *words, status=125).stderr)
        self.assertIn("--sample=64K", self.call(XTRACK, "--sample", "64K", "true", status=125).stderr)

    def test_options_end_at_the_program(self):
        for words in (["-qr", "-otrace"], ["--qui", "--output=trace", "--sample"], ["-q", "-o", "trace", "--"]):
            done = self.call(XTRACK, *words, "echo", "-h", "--", "--bogus")
            self.assertEqual((done.stdout, done.stderr), ("-h -- --bogus\n", ""))
        self.assertIn("No space", self.call("sh", "-c", '"$0" -h >/dev/full', XTRACK, status=125).stderr)

    def test_help_and_the_manual_list_the_same_options(self):
        manual = (ROOT / "man/xtrack.1").read_text().replace("\\-", "-")
        options = re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", self.call(XTRACK, "--help").stdout, re.M)
        self.assertGreater(len(options), 10)
        self.assertEqual([option for option in options if option not in manual], [])
        self.assertRegex(self.call(XTRACK, "-v").stdout, r"^xtrack \d+\.\d+\.\d+\n$")

    def test_what_cannot_be_recorded_says_why_and_costs_no_earlier_trace(self):
        self.record(self.subject, "early")
        (self.dir / "plain").write_text("")
        static = self.build("launch_subject.c", "-static", name="static")
        no_pid = pathlib.Path("/proc/sys/kernel/pid_max").read_text().strip()
        for words, status, cause in ((["./absent"], 127, "no such program"), (["subject"], 127, "./subject"),
                                     (["./plain"], 126, "chmod"), ([self.dir], 126, "folder"),
                                     ([static, "ready"], 125, "static"), (["-p", no_pid], 125, "no such process")):
            with self.subTest(words):
                done = self.call(XTRACK, "-o", "trace", *words, status=status)
                self.assertEqual(done.stdout, "")
                self.assertIn(cause, done.stderr)
                self.assertEqual(self.steps(), (10, 0))
        (self.dir / "closed").mkdir(0)
        self.call(XTRACK, "absent", env={"PATH": "closed"}, status=127)
        self.call(XTRACK, "plain", env={"PATH": "closed:."}, status=126)
        orphan = self.script("orphan", "#!/absent/interpreter\n")
        self.assertIn("interpreter", self.call(XTRACK, "-o", "none", orphan, status=127).stderr)
        self.assertFalse((self.dir / "none.zst").exists())

    def test_input_output_and_status_are_the_programs(self):
        done = self.call(XTRACK, "-q", "-o", "trace", "sh", "-c", "cat; echo oops >&2; exit 7", input="text\n", status=7)
        self.assertEqual((done.stdout, done.stderr), ("text\n", "oops\n"))
        self.call(XTRACK, "-o", "trace", "sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)
        self.assertEqual(self.endings(), ["signal USR1"])

    def test_descriptors_and_signal_settings_are_inherited_as_they_are(self):
        for probe in "ls /proc/self/fd", "grep -E Sig(Blk|Ign) /proc/self/status", "cat /proc/self/limits":
            native, traced = (self.call("sh", "-c", 'trap "" HUP; ulimit -Sn 200; exec "$@" <&- 7>&1', "sh", *prefix,
                                        *probe.split()).stdout for prefix in ([], [XTRACK, "-o", "trace"]))
            self.assertEqual(traced, native)

    def test_raw_interpret_and_analyze(self):
        self.record("-r", self.subject, "early", name="bare.raw")
        self.assertEqual(self.steps(trace="bare.raw.zst"), (0, 0))
        self.call(XTRACK, "-i", "bare.raw.zst", "--debug-paths", ".", self.dir)
        self.assertEqual(self.steps(trace="bare.zst"), (10, 0))
        self.assertEqual(self.call(XTRACK, "-a", "bare.zst", "-n", "1").stdout, self.report("bare.zst", "-n", "1"))
        self.assertEqual(self.call(XTRACK, "bare.zst").stdout, self.report("bare.zst"))


class Families(Launching):
    def test_a_wrapper_is_followed_unless_that_is_declined(self):
        wrapper = self.script("wrapper.sh", "#!/bin/sh\n./subject early\nexec ./subject late\n")
        self.record(wrapper)
        self.assertEqual(self.steps(), (10, 20))
        self.record("--no-follow", wrapper)
        self.assertEqual((self.steps(), self.endings()), ((0, 20), ["exec", "exit 0"]))

    def test_a_daemon_is_waited_for_by_name_and_holds_no_pipe(self):
        self.addCleanup((self.dir / "go").touch)
        recorder = self.launch(self.subject, "early", "daemon", "await", "late")
        self.assertEqual(recorder.stdout.read(), "")
        self.read_until(recorder.stderr, "waiting for its children")
        self.assertIn("subject early daemon", recorder.stderr.readline())
        (self.dir / "go").touch()
        self.assertEqual(recorder.wait(60), 0)
        self.assertEqual(self.steps(), (10, 20))

    def test_a_daemon_is_recorded_even_if_its_parent_is_gone_before_it_first_runs(self):
        self.record(self.subject, "orphan", "late")
        self.assertEqual(self.steps(), (0, 20))

    def test_a_copy_of_a_closed_pidfd_does_not_end_the_next_process(self):
        """The recorder's symbol helper has such copies while it starts."""
        self.addCleanup((self.dir / "go").touch)
        recorder = self.launch("sh", "-c", "./subject await; for i in 1 2 3 4 5; do ./subject late; done")
        folder = pathlib.Path(f"/proc/{recorder.pid}/fdinfo")

        def watching_subject():
            try:
                return [int(entry.name) for entry in folder.iterdir()
                        for pid in re.findall(r"(?m)^Pid:\s(\d+)", entry.read_text())
                        if "libxtrack" in pathlib.Path(f"/proc/{pid}/maps").read_text()
                        and pathlib.Path(f"/proc/{pid}/comm").read_text() == "subject\n"]
            except OSError:
                return []

        pidfd_open, pidfd_getfd = 434, 438
        owner = ctypes.CDLL(None).syscall(pidfd_open, recorder.pid, 0)
        if owner < 0:
            self.skipTest("needs pidfd_open")
        self.addCleanup(os.close, owner)
        wait_until(watching_subject, "the recorder to watch the first child")
        time.sleep(0.2)  # the watch is renewed after exec
        copy = ctypes.CDLL(None).syscall(pidfd_getfd, owner, watching_subject()[0], 0)
        if copy < 0:
            self.skipTest("needs pidfd_getfd")
        self.addCleanup(os.close, copy)
        (self.dir / "go").touch()
        self.assertEqual(recorder.wait(60), 0)
        self.assertEqual(self.steps(), (0, 5 * 20))

    def test_an_orphan_takes_init_for_its_parent_and_its_end_is_recorded(self):
        for way in "daemon", "orphan":
            self.record(self.subject, way, "init", "late", timeout=30)
            self.assertEqual((self.steps(), self.endings()), ((0, 20), ["exit 0", "exit 0"]))
        recorder = self.launch(self.subject, "parent")
        self.assertEqual(recorder.communicate(timeout=60)[0], f"parent {recorder.pid}\n")

    def test_a_burst_of_forks_does_not_outrun_the_recorder(self):
        # On one CPU, since a child that waits for its turn on a busy one lingers without xtrack too.
        done = self.call(XTRACK, "-o", "trace", self.subject, "burst",
                         preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]))
        self.assertLess(int(done.stdout), 40)
        self.assertEqual(self.endings(), ["exit 0"] * 201)

    def test_children_that_xtrack_inherited_are_not_waited_for(self):
        self.call("bash", "-c", 'exec "$0" -o trace ./subject daemon nap late 2> >(cat)', XTRACK, timeout=30)
        self.assertEqual(self.steps(), (0, 20))

    def test_a_program_that_is_told_to_end_takes_xtrack_with_it(self):
        self.addCleanup((self.dir / "go").touch)
        recorder = self.launch("sh", "-c", "./subject early ready await; true")
        recorder.stdout.readline()
        recorder.terminate()
        self.assertEqual(recorder.wait(30), -signal.SIGTERM)
        self.assertEqual((self.steps(), self.endings()[0], self.endings()[-1]), ((10, 0), "signal TERM", "detached"))

    def test_the_wait_for_a_daemon_can_be_ended(self):
        recorder = self.launch(self.subject, "daemon", "late", "await")
        self.read_until(recorder.stderr, "waiting for its children")
        daemon = int(recorder.stderr.readline().split()[1])
        recorder.terminate()
        self.assertEqual(recorder.wait(60), 0)
        os.kill(daemon, signal.SIGKILL)
        self.assertEqual(self.endings(), ["exit 0", "detached"])


class Signals(Launching):
    def in_terminal(self, *steps):
        """Starts xtrack as a terminal's foreground job, and returns it and the terminal once the subject is ready."""
        terminal, device = pty.openpty()
        self.addCleanup(os.close, terminal)
        recorder = self.start("setsid", "--ctty", "env", "--default-signal", XTRACK, "-o", "trace", self.subject, *steps,
                              stdin=device)
        os.close(device)
        pid = int(recorder.stdout.readline().split()[1])
        return recorder, terminal, pid

    def test_ctrl_c_ends_the_program_and_completes_the_trace(self):
        for steps in [], ["lead"]:
            recorder, terminal, _ = self.in_terminal(*steps, "early", "ready", "await")
            os.write(terminal, b"\x03")
            self.assertEqual(recorder.wait(30), -signal.SIGINT)
            self.assertEqual((self.steps(), self.endings()), ((10, 0), ["signal INT"]))

    def test_each_signal_is_delivered_once_however_it_is_sent(self):
        recorder, terminal, _ = self.in_terminal("signals")
        queued = signal.SIGRTMIN + 1
        os.write(terminal, b"\x03")
        self.assertEqual(recorder.stdout.readline(), "got 2, 1 so far\n")
        for count, send in enumerate((os.kill, os.killpg, os.kill, os.killpg), 1):
            send(recorder.pid, queued)
            self.assertEqual(recorder.stdout.readline(), f"got {queued}, {count} so far\n")
            # Signals pass through xtrack in order, so a second copy would come before this one.
            recorder.send_signal(queued + 1)
            self.assertEqual(recorder.stdout.readline(), f"got {queued + 1}, {count} so far\n")
        recorder.send_signal(signal.SIGRTMAX)
        self.assertEqual((recorder.stdout.read(), recorder.wait(30)), ("", 0))

    def test_a_script_stops_its_background_job(self):
        script = '"$0" -o trace ./subject $2 early ready await 2>said & read line; kill -$1 $!; wait $!; echo $?'
        self.addCleanup((self.dir / "go").touch)
        for name, step, status, ending in (("TERM", "", 143, "signal TERM"), ("INT", "hear", 130, "signal INT"),
                                           ("INT", "", 0, "detached")):
            shell = self.start("sh", "-c", script, XTRACK, name, step, stdin=subprocess.PIPE)
            pid = int(shell.stdout.readline().split()[1])
            print(file=shell.stdin, flush=True)
            self.assertEqual(int(shell.stdout.readline()), status)
            self.assertEqual((self.steps(), self.endings()), ((10, 0), [ending]))
        self.assertIn(f"runs on untraced as process {pid}", (self.dir / "said").read_text())
        os.kill(pid, signal.SIGKILL)


class OldKernel(Launching):
    """Without pidfd_open and close_range."""

    def test_deaths_and_endings_are_noticed(self):
        script = "./subject early; ./subject late; (sh -c 'sleep 0.2; kill -9 $$' &); exit 3"
        self.call(OLD_KERNEL, XTRACK, "-o", "trace", "sh", "-c", script, status=3)
        self.assertEqual(self.steps(), (10, 20))
        self.assertEqual(set(self.endings()) - {"exec"}, {"exit 3", "exit 0", "signal KILL"})

    def test_processes_in_turn_do_not_add_up(self):
        self.call(OLD_KERNEL, XTRACK, "-o", "trace", "sh", "-c", "for i in 1 2 3 4 5 6; do ./subject late; done")
        self.assertEqual(self.json("trace.zst", "--filter-bt-function", "late")["totals"]["peak_bytes"], 20000)

    def test_pipes_reach_their_end_while_a_daemon_is_recorded(self):
        by_hand = ["env", f"LD_PRELOAD={SHIM}", "XTRACK_OUTPUT=trace"]
        for recorder in [XTRACK, "-o", "trace"], by_hand:
            with self.subTest(recorder[0]):
                self.setUp()
                self.addCleanup((self.dir / "go").touch)
                run = self.start(OLD_KERNEL, "sh", "-c", 'exec "$@" 7>&1', "sh", *recorder, "bash", "-c",
                                 "exec ./subject early daemon await late 7>&-")
                self.assertEqual(run.stdout.read(), "")
                if recorder is by_hand:
                    run.stderr.read()
                self.assertEqual(self.call(PRINT, "trace.zst", status=None).returncode, 3)
                (self.dir / "go").touch()
                wait_until(lambda: self.call(PRINT, "trace.zst", status=None).returncode == 0, "a complete trace")
                self.assertEqual(self.steps(), (10, 20))


@needs(CHECK_ALL)
class Limits(Launching):
    @needs(CHECK_ALL)
    def test_the_recorders_own_cpu_limit_ends_the_trace_but_not_the_program(self):
        script = "ulimit -St unlimited; until [ -e go ]; do ./subject churn; done; exit 3"
        self.addCleanup((self.dir / "go").touch)
        recorder = self.start("sh", "-c", 'ulimit -St 1; exec "$@"', "sh", XTRACK, "-o", "trace", "sh", "-c", script)
        self.read_until(recorder.stderr, "limit of CPU time")
        (self.dir / "go").touch()
        self.assertEqual((recorder.wait(60), self.endings()[0]), (3, "detached"))

    def test_delay_skips_the_start(self):
        recorder = self.launch("--delay", "2s", self.subject, "early", "ready", "read", "late", stdin=subprocess.PIPE)
        recorder.stdout.readline()
        wait_until(lambda: self.json("trace.zst", status=None)["duration_s"] > 2.1, "the delay to pass")
        recorder.communicate("\n", timeout=60)
        self.assertEqual(self.steps(), (0, 20))
        self.assertIn("nothing was recorded", self.call(XTRACK, "-o", "trace", "--delay", "1h", self.subject).stderr)

    def test_duration_ends_the_trace_but_not_the_program(self):
        recorder = self.launch("--duration", "1s", "sh", "-c", "read line; ./subject late ready; exit 3",
                               stdin=subprocess.PIPE)
        self.read_until(recorder.stderr, "To see the report")
        self.assertEqual(self.endings(), ["detached"])
        self.assertIn("ready", recorder.communicate("\n", timeout=60)[0])
        self.assertEqual((recorder.returncode, self.steps()), (3, (0, 0)))

    def test_a_trace_ends_near_its_size_limit_and_not_above(self):
        compiler = ["c++", "-fsyntax-only", ROOT / "bench/workloads/templates.cpp"]
        for command, limit in ([self.subject, "churn"], 50_000), ([self.subject, "churn"], 1_000_000), (compiler, 300_000):
            with self.subTest(command=command, limit=limit):
                trace = self.record("--max-trace-size", limit, *command)
                self.assertIn("--max-trace-size", self.report(trace))
                self.assertLessEqual(trace.stat().st_size, limit)
                self.assertGreater(trace.stat().st_size, limit / 2)


@needs(CHECK_ALL)
class Figures(Launching):
    def test_filters_choose_blocks(self):
        self.record("sh", "-c", "./subject early threads nap late; true")
        threads = {thread["name"]: thread for thread in self.json("trace.zst", "--threads")["threads"]}
        self.assertEqual((threads["reader"]["allocations"], threads["writer"]["allocations"]), (3, 5))
        for flags, allocations in ((["--thread", "reader"], 3), (["--thread", threads["writer"]["tid"]], 5),
                                   (["--filter-bt-function", "named_"], 8),
                                   (["--process", "subject", "--min-size", "7", "--max-size", "7"], 8)):
            self.assertEqual(self.json("trace.zst", *flags)["totals"]["allocations"], allocations, flags)
        before_late = f'{round(self.json("trace.zst", "--filter-bt-function", "late")["peak_at_s"] * 1000) - 200}ms'
        for flags, steps in ((["--process", "sh"], (0, 0)), (["--process", threads["reader"]["pid"]], (10, 20)),
                             (["--min-size", "1K"], (0, 20)), (["--max-size", "999"], (10, 0)),
                             (["--from", before_late], (0, 20)), (["--to", before_late], (10, 0))):
            self.assertEqual(self.steps(*flags), steps, flags)
        for flag in "--process", "--thread", "--from":
            self.assertIn("'nobody'", self.call(PRINT, "trace.zst", flag, "nobody", status=2).stderr)

    @needs("valgrind", "sqlite3")
    def test_counts_equal_valgrinds_and_the_summary_equals_a_replay(self):
        command = ["sqlite3", "-init", "/dev/null", ":memory:",
                   "create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 500)"
                   " select i, printf('%d', i * i) as s from n; create index x on t(s); select count(distinct s) from t"]
        said = self.call("valgrind", "--undef-value-errors=no", "--read-inline-info=no", *command).stderr
        usage = re.search(r"total heap usage: (\d+) allocs \d+ frees (\d+) bytes", said.replace(",", ""))
        summary = self.json(self.record(*command))
        self.assertEqual(summary["totals"]["allocations"], int(usage[1]))
        self.assertEqual(summary["totals"]["allocated_bytes"], int(usage[2]))
        replay = self.json("trace.zst", "--max-size", "1000G")
        self.assertEqual((replay["totals"], replay["sections"]), (summary["totals"], summary["sections"]))

    @needs("strace")
    def test_kernel_traffic_equals_straces(self):
        for source, arguments in ("kernel_paths.c", []), ("trim_churn.c", ["20"]):
            program = self.build(SCENARIOS / source)
            calls = self.call("strace", "-e", "trace=brk,mmap,munmap", program, *arguments).stderr
            calls = calls[calls.rindex("brk(NULL)"):]
            breaks = [int(address, 16) for address in re.findall(r"brk\(\w+\) += (\w+)", calls)]
            moves = [after - before for before, after in zip(breaks, breaks[1:])]
            sizes = {"brk_grow": [move for move in moves if move > 0], "brk_shrink": [-move for move in moves if move < 0],
                     **{call: [int(size) for size in re.findall(rf"{call}\(\w+, (\d+)", calls)] for call in ("mmap", "munmap")}}
            kernel = self.json(self.record(program, *arguments), "--kernel")["kernel"]
            self.assertEqual({call: (kernel[call], kernel["bytes"][call]) for call in sizes},
                             {call: (len(each), sum(each)) for call, each in sizes.items()})


if __name__ == "__main__":
    unittest.main()
