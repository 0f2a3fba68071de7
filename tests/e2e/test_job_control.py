"""To a shell or a supervisor, xtrack looks like the program. Most tests run bare too, which checks what they expect."""
import ctypes
import os
import pathlib
import pty
import re
import select
import signal
import subprocess
import sys
import unittest

from harness import XTRACK, wait_until
from test_record import Launching

PREFIXES = {"bare": [], "traced": [XTRACK, "-q", "-o", "trace"]}
STOPS = signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU, signal.SIGSTOP


def state_of(pid):
    return pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]


def own_group():
    """As a shell starts a job: unlike a new session's, this group is not orphaned, and so can be stopped."""
    os.setpgid(0, 0)
    for number in *STOPS[:-1], signal.SIGINT, signal.SIGQUIT:
        signal.signal(number, signal.SIG_DFL)


class Supervised(Launching):
    def jobs(self, *command):
        for name, prefix in PREFIXES.items():
            yield name, self.start(*prefix, *command, preexec_fn=own_group, stdin=subprocess.PIPE)

    def expect_change(self, job, kind, number):
        change = wait_until(lambda: os.waitid(os.P_PID, job.pid, kind | os.WNOHANG), f"a change by signal {number}")
        self.assertEqual(change.si_status, number)

    def test_every_catchable_signal_arrives_once(self):
        marker = signal.SIGRTMAX - 1
        numbers = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, marker, signal.SIGRTMAX})
        for name, job in self.jobs(self.subject, "echo"):
            job.stdout.readline()
            for number in numbers:
                for send in os.kill, os.killpg:
                    send(job.pid, number)
                    self.assertEqual(job.stdout.readline(), f"{int(number)} 0\n", (name, send))
                    # The lowest number is read first, so a second copy would come before this.
                    os.kill(job.pid, marker)
                    self.assertEqual(job.stdout.readline(), f"{marker} 0\n", (name, send))
            job.send_signal(signal.SIGRTMAX)
            self.assertEqual(job.wait(30), 0)

    def test_queued_signals_keep_their_values_and_order(self):
        for name, job in self.jobs(self.subject, "echo"):
            job.stdout.readline()
            for value in range(1, 101):
                self.assertEqual(ctypes.CDLL(None).sigqueue(job.pid, int(signal.SIGRTMIN), ctypes.c_void_p(value)), 0)
                os.killpg(job.pid, signal.SIGRTMIN + 1)
                os.kill(job.pid, signal.SIGRTMIN + 1)
            lines = [job.stdout.readline().split() for _ in range(300)]
            job.send_signal(signal.SIGRTMAX)
            self.assertEqual([int(value) for _, value in lines if value != "0"], list(range(1, 101)), name)
            self.assertEqual(job.stdout.read(), "", name)

    def test_a_stop_is_seen_by_the_parent_whoever_continues_it(self):
        for name, job in self.jobs(self.subject, "ready", "read", "late"):
            program = int(job.stdout.readline().split()[1])
            ways = [(program, program), (program, job.pid), (-job.pid, -job.pid), (job.pid, job.pid)]
            for number, (stopped, continued) in [*zip(reversed(STOPS), ways), (signal.SIGSTOP, ways[2])]:
                with self.subTest(name, signal=number):
                    os.kill(stopped, number)
                    self.expect_change(job, os.WSTOPPED, number)
                    os.kill(continued, signal.SIGCONT)
                    wait_until(lambda: state_of(program) != "T" != state_of(job.pid), "both to run")
            job.communicate("\n", timeout=30)
            self.assertEqual(job.returncode, 0)
        self.assertEqual(self.steps(), (0, 20))

    def test_a_job_that_is_stopped_while_the_recorder_starts(self):
        script = 'i=0; while [ $((i += 1)) -lt 2000 ]; do kill -TTIN 0; done'
        for _ in range(int(os.environ.get("XTRACK_STARTS", 5))):
            job = self.start(*PREFIXES["traced"], "sh", "-c", f"trap '' TTIN; {script}; trap - TTIN; kill -TTIN 0",
                             preexec_fn=own_group)
            self.expect_change(job, os.WSTOPPED, signal.SIGTTIN)
            os.killpg(job.pid, signal.SIGCONT)
            self.assertEqual(job.wait(30), 0)

    def test_a_program_that_is_killed_while_it_is_stopped(self):
        for _, job in self.jobs("sh", "-c", "echo $$; kill -STOP $$"):
            program = int(job.stdout.readline())
            self.expect_change(job, os.WSTOPPED, signal.SIGSTOP)
            os.kill(program, signal.SIGKILL)
            self.assertEqual(job.wait(30), -signal.SIGKILL)

    def test_the_children_of_a_stopped_program_run_on(self):
        script = "exec 3<&0; (./subject read <&3; ./subject churn; kill -CONT $$) & kill -STOP $$"
        for _, job in self.jobs("sh", "-c", script):
            self.expect_change(job, os.WSTOPPED, signal.SIGSTOP)
            job.communicate("\n", timeout=60)
            self.assertEqual(job.returncode, 0)
        self.assertEqual(self.cost("trace.zst", "churn"), 1_000_000)

    def test_a_signal_for_the_programs_parent_reaches_it(self):
        script = 'trap "echo told; kill \\$!; exit 0" USR1; "$@" sh -c \'kill -USR1 $PPID; exec sleep 20\' & wait'
        for prefix in PREFIXES.values():
            self.assertEqual(self.call("sh", "-c", script, "sh", *prefix).stdout, "told\n")

    def test_an_interrupt_for_a_command_under_system_does_not_end_the_recording(self):
        # The command outlives the interrupt until told, so that xtrack is sure to find the program in system().
        for _, job in self.jobs(self.subject, "system", "exec ./subject echo", "late"):
            command = int(job.stdout.readline().split()[1])
            os.killpg(job.pid, signal.SIGINT)
            self.assertEqual(job.stdout.readline(), "2 0\n")
            os.kill(command, signal.SIGRTMAX)
            self.assertEqual(job.wait(30), 0)
        self.assertEqual(self.steps(), (0, 20))

    def test_a_group_that_is_stopped_and_only_xtrack_continued(self):
        for name, job in self.jobs(self.subject, "early", "echo"):
            job.stdout.readline()
            # A thread in posix_spawn cannot stop while its child is stopped, so let the symbol helper start first.
            wait_until(lambda: name == "bare" or self.call("pgrep", "-P", job.pid, "xtrack_symbols", status=None).stdout,
                       "the symbol helper")
            os.killpg(job.pid, signal.SIGSTOP)
            self.expect_change(job, os.WSTOPPED, signal.SIGSTOP)
            job.send_signal(signal.SIGCONT)
            self.assertEqual(job.stdout.readline(), f"{int(signal.SIGCONT)} 0\n")
            os.killpg(job.pid, signal.SIGUSR1)
            job.send_signal(signal.SIGRTMAX)
            self.assertEqual(job.stdout.read(), f"{int(signal.SIGUSR1)} 0\n")

    def test_sockets_from_a_service_manager_are_addressed_to_the_program(self):
        for prefix in PREFIXES.values():
            self.call("sh", "-c", 'LISTEN_PID=$$ WATCHDOG_PID=1 exec "$@"', "sh", *prefix, "sh", "-c",
                      'test "$LISTEN_PID $WATCHDOG_PID" = "$$ 1"')

    def test_timers_are_the_programs(self):
        starter = "import os, signal as s, sys; s.setitimer(s.ITIMER_VIRTUAL, 0.05); os.execvp(sys.argv[1], sys.argv[1:])"
        for prefix in PREFIXES.values():
            self.call(sys.executable, "-c", starter, *prefix, "sh", "-c", "while :; do :; done", timeout=30,
                      status=-signal.SIGVTALRM)

    def test_under_nohup_a_hangup_does_not_end_the_wait_for_a_daemon(self):
        self.addCleanup((self.dir / "go").touch)
        recorder = self.start("nohup", XTRACK, "-o", "trace", self.subject, "daemon", "await", "nap", "late")
        self.read_until(recorder.stderr, "waiting for its children")
        recorder.send_signal(signal.SIGHUP)
        (self.dir / "go").touch()
        self.assertEqual((recorder.wait(30), self.steps()), (0, (0, 20)))


class Shell:
    """An interactive bash on a terminal of its own."""

    def __init__(self, test):
        self.test, self.unread, self.shown = test, "", ""
        self.terminal, device = pty.openpty()
        self.process = test.start("setsid", "--ctty", "bash", "--norc", "--noediting", "-i",
                                  stdin=device, stdout=device, stderr=device,
                                  env={"PS1": "prompt> ", "HISTFILE": "/dev/null", "LC_ALL": "C"},
                                  preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        os.close(device)
        test.addCleanup(os.close, self.terminal)
        self.type("", "prompt> ")

    def type(self, keys, *awaited):
        os.write(self.terminal, keys.encode())
        for pattern in awaited:
            while not (found := re.search(pattern, self.unread)):
                if not select.select([self.terminal], [], [], 30)[0]:
                    self.test.fail(f"no {pattern!r} after {keys!r} on this terminal:\n{self.shown}")
                text = os.read(self.terminal, 4096).decode(errors="replace")
                self.unread, self.shown = self.unread + text, self.shown + text
            self.unread = self.unread[found.end():]

    def expect_status(self, status):
        self.type("", "prompt> ")
        self.type("echo status=$?\n", rf"status={status}\s", "prompt> ")


class Typed(Launching):
    def shells(self):
        for prefix in PREFIXES.values():
            yield Shell(self), " ".join(map(str, prefix))

    def test_a_program_that_stops_itself(self):
        for shell, xtrack in self.shells():
            shell.type(f"{xtrack} sh -c 'kill -TSTP $$; exit 4'\n")
            shell.expect_status(148)
            shell.type("fg\n")
            shell.expect_status(4)

    def test_ctrl_z_bg_fg_and_ctrl_c_also_in_a_group_of_the_programs_own(self):
        for shell, xtrack in self.shells():
            for wrapper in "", "timeout 100":
                shell.type(f"{xtrack} {wrapper} sh -c 'echo $$ >reader; exec sed -u s/ask/answer/'\nask1\n", "answer1")
                shell.type("\x1a")
                # The shell does not wait for it to stop, and it could still take a key that is meant for the shell.
                wait_until(lambda: state_of(int((self.dir / "reader").read_text())) == "T", "the reader to stop")
                shell.expect_status(148)
                shell.type("fg\nask2\n", "answer2")
                shell.type("\x03")
                shell.expect_status(130)
            shell.type(f"{xtrack} sed -u s/ask/answer/ & wait; jobs -l\n", r"Stopped \(tty input\)", "prompt> ")
            shell.type("bg; wait; fg\nask3\n", "answer3")
            shell.type("\x04")
            shell.expect_status(0)

    def test_a_program_that_reads_as_soon_as_it_leads_a_group(self):
        for shell, xtrack in self.shells():
            shell.type(f"{xtrack} ./subject lead read ready\nline\n", r"ready \d+")
            shell.expect_status(0)

    def test_a_pager_keeps_the_terminal_beside_such_a_program(self):
        for shell, xtrack in self.shells():
            pager = "(read _; read word </dev/tty; echo got $word; >go)"
            shell.type(f"{xtrack} timeout 100 ./subject ready await | {pager}\nthis\n", "got this")
            shell.expect_status(0)
            (self.dir / "go").unlink()

    def test_a_shell_with_jobs_of_its_own(self):
        for shell, xtrack in self.shells():
            shell.type(f"PS1='inner> ' {xtrack} bash --norc --noediting -i\n", "inner> .*\n", "inner> ")
            shell.type("./subject ready read\n", r"ready \d+")
            shell.type("\x1a", "Stopped", "inner> ")
            shell.type("suspend\n")
            shell.expect_status(147)
            shell.type("fg\n", "inner> .*\n", "inner> ")
            shell.type("fg; exit 5\nline\n")
            shell.expect_status(5)


if __name__ == "__main__":
    unittest.main()
