"""The shim keeps to the system calls that docs/guarantees.md lists, and to any filter that it sees installed."""
import os
import platform
import re
import signal
import subprocess
import unittest

from harness import PRINT, ROOT, SHIM, XTRACK, Case, needs, wait_until
from requirements import SLOWDOWN

KEPT, CHURN, THREADS = 1000, 100000, 40
BUSY = "threads,coroutine,signals,library,mappings"
# What the subject and libc need for themselves. The shim's own code is not allowed these.
OWN_CALLS = """read write brk mmap munmap mremap mprotect madvise futex getrandom exit exit_group clone clone3 rseq
    set_robust_list rt_sigaction rt_sigprocmask rt_sigreturn setitimer openat fstat newfstatat close getcwd wait4 execve
    prctl lseek pread64 set_tid_address prlimit64""".split()
OWN_CALLS += ["access", "arch_prctl"] if platform.machine() == "x86_64" else ["faccessat", "uname"]
PLUGIN = "void *malloc(unsigned long); void *plugin_block(void) { return malloc(50); }"


def documented_stages():
    """The calls of each stage in the documentation, each with those of the stages before it."""
    table = (ROOT / "docs/guarantees.md").read_text().split("| Stage | Calls |\n|---|---|\n")[1].split("\n\n")[0]
    stages = []
    for row in table.splitlines():
        stages.append(set(re.findall(r"`(\w+)`", row)).union(*stages))
    return stages


RUNNING, JOINING, STARTING, UNLOCKING, SHARING = documented_stages()


@unittest.skipUnless(platform.machine() in ("x86_64", "aarch64"), "needs x86-64 or AArch64")
class Confined(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.subject = cls.build("confined_subject.c", "-O1", "-fno-builtin", "-D_GNU_SOURCE", "-ldl")
        cls.call("cc", "-shared", "-fPIC", "-Wl,--build-id=none", "-o", "plugin.so", "-xc", "-", input=PLUGIN)
        macros = cls.call("cc", "-E", "-dM", "-xc", "-", input="#include <sys/syscall.h>").stdout
        cls.numbers = {"clone3": "435", "rseq": "334", **dict(re.findall(r"#define __NR_(\w+) (\d+)", macros))}

    def command(self, way, action, work, shim_calls, *flags):
        lists = (",".join(self.numbers[name] for name in names) for names in (shim_calls, OWN_CALLS))
        return XTRACK, "-o", "trace", *flags, self.subject, way, action, work, *lists

    def run_confined(self, *arguments, status=0, output="done\n"):
        done = self.call(*self.command(*arguments), status=status)
        self.assertEqual(done.stdout, output)
        return done

    def costs(self, status=0):
        """Allocations by a pattern of the stack. `status` is 3 for a trace that is incomplete."""
        self.report("trace.zst", "-F", "folded", "--flamegraph-cost-type", "allocations", status=status)
        rows = [line.rsplit(" ", 1) for line in (self.dir / "folded").read_text().splitlines()]
        return lambda pattern: sum(int(cost) for stack, cost in rows if re.search(pattern, stack))

    def check_main_thread(self, status=0):
        cost = self.costs(status)
        self.assertEqual((cost("main.*descend.*kept_blocks"), cost("main.*churn")), (KEPT, CHURN))
        return cost

    def check_told(self, done, pattern):
        """Both xtrack and the report say so, and the trace is incomplete."""
        report = self.call(PRINT, "trace.zst", status=3)
        for text in done.stderr, report.stdout + report.stderr:
            self.assertRegex(" ".join(text.split()), pattern)


class DocumentedCalls(Confined):
    """The filter is one that the shim cannot see, and kills."""

    def check_busy(self, *flags):
        self.run_confined("raw", "kill", BUSY, RUNNING, *flags)
        cost = self.check_main_thread()
        patterns = "in_thread.*thread_block", "coroutine.*descend", "plugin_block"
        self.assertEqual([cost(pattern) for pattern in patterns], [THREADS, 1, 1])

    def test_running(self):
        self.check_busy()

    def test_running_with_libunwind(self):
        self.check_busy("--unwinder", "libunwind")

    def test_running_while_sampling(self):
        self.run_confined("raw", "kill", BUSY, RUNNING, "--sample=1000")
        self.assertGreater(self.costs()("churn"), CHURN / 2)

    def test_joining(self):
        self.run_confined("raw", "kill", "fork", JOINING, output="child: 0\ndone\n")
        self.assertEqual(self.costs()("run_child.*kept_blocks"), KEPT)

    def test_starting_a_program(self):
        self.run_confined("raw", "kill", "exec", STARTING, output="child: 0\ndone\n")
        self.assertEqual(self.costs()("kept_blocks"), 2 * KEPT)

    def start_waiting(self):
        recorder = self.start(*self.command("raw", "kill", "wait," + BUSY, RUNNING), stdin=subprocess.PIPE)
        self.assertEqual(recorder.stdout.readline(), "ready\n")
        return recorder

    def test_full_ring(self):
        recorder = self.start_waiting()
        with open(f"/proc/{recorder.pid}/task/{recorder.pid}/children") as children:
            subject = next(pid for pid in children.read().split() if os.path.samefile(f"/proc/{pid}/exe", self.subject))

        def waits():
            with open(f"/proc/{subject}/wchan") as channel:
                return "futex" in channel.read()

        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        wait_until(waits, "the subject to wait")
        recorder.send_signal(signal.SIGCONT)
        self.assertEqual(recorder.communicate(timeout=60)[0], "done\n")
        self.check_main_thread()

    def test_recorder_dies(self):
        recorder = self.start_waiting()
        recorder.kill()
        recorder.wait()
        self.assertEqual(recorder.communicate("\n", timeout=60)[0], "done\n")

    def test_shims_table_is_the_documented_one(self):
        rows = re.findall(r"CALL\((\w+), (CALLS_[^,]*),", (ROOT / "common/protocol/shim_calls.c").read_text())
        for documented, stages in ((RUNNING, "RUNNING"), (JOINING, "RUNNING|JOINING"),
                                   (STARTING, "RUNNING|JOINING|STARTING"), (UNLOCKING, "RUNNING|JOINING|STARTING|UNLOCKING"),
                                   (SHARING, "CALLS")):
            self.assertEqual({name for name, stage in rows if re.search(stages, stage)}, documented)


class UnseenFilters(Confined):
    def test_death_in_the_shim_names_the_call(self):
        for call in "mremap", "rt_sigprocmask", "tgkill", "getpid":
            with self.subTest(call):
                done = self.call(*self.command("raw", "kill", "threads", RUNNING - {call}), status=None)
                self.assertIn(done.returncode, (-signal.SIGSYS, 128 + signal.SIGSYS))
                self.check_told(done, f"killed by SIGSYS while xtrack's library was calling {call}, .*Allow that call")

    def test_death_in_the_program_is_not_blamed_on_the_shim(self):
        done = self.call(*self.command("raw", "kill", "forbidden", RUNNING), status=None)
        self.assertIn("killed by SIGSYS, but not in a system call of xtrack's", done.stderr)
        self.check_main_thread()

    def test_child_dies_while_it_joins(self):
        done = self.run_confined("raw", "kill", "fork", JOINING - {"socket"},
                                 output=f"child: {signal.SIGSYS:d}\ndone\n")
        self.assertRegex(done.stderr, "child was not traced: it died while .* calling socket")

    def test_child_cannot_join(self):
        done = self.run_confined("raw", "fail", "fork", RUNNING, output="child: 0\ndone\n")
        self.check_told(done, "child was not traced: .* forbids socket")

    def test_program_cannot_be_inspected(self):
        done = self.run_confined("raw", "fail", "exec", STARTING - {"faccessat"}, output="child: 0\ndone\n")
        self.check_told(done, "child was not traced: .* forbids faccessat")

    def test_every_call_fails(self):
        self.run_confined("raw", "fail", "deep,library", [])
        cost = self.check_main_thread()
        self.assertEqual((cost("use_library.*plugin_block"), cost("main.*descend.*thread_block")), (1, 1))
        self.assertRegex(" ".join(self.report("trace.zst").split()),
                         "refused .*mremap.* lost no events" if SLOWDOWN == 1 else "refused .* lost no events")


class NoticedFilters(Confined):
    def test_no_call_is_needed(self):
        for way, action in ("prctl", "kill"), ("seccomp", "trap"), ("strict", "kill"):
            with self.subTest(way):
                self.run_confined(way, action, "", [])
                self.check_main_thread()

    def test_any_one_call_can_be_done_without(self):
        for call in sorted(RUNNING - {"futex"}):
            with self.subTest(call):
                self.run_confined("prctl", "kill", "threads,coroutine,library,mappings", RUNNING - {call})
                self.assertEqual(self.check_main_thread()("in_thread.*thread_block"), THREADS)

    def test_handlers_jump_out_while_signals_cannot_be_blocked(self):
        self.run_confined("prctl", "kill", "signals,library", RUNNING - {"rt_sigprocmask"})

    def test_filter_for_all_threads(self):
        self.run_confined("all_threads", "kill", "neighbour", [])
        self.assertEqual(self.check_main_thread()("until_confined.*churn"), CHURN)

    def test_one_threads_filter_leaves_older_threads_free(self):
        self.run_confined("thread", "kill", "exec", [], output="child: 0\ndone\n")
        self.assertEqual(self.costs()("kept_blocks"), 2 * KEPT)

    def test_more_threads_than_rings_set_aside(self):
        done = self.run_confined("prctl", "kill", "threads", RUNNING - {"mremap", "tgkill"})
        self.check_told(done, "are lost: its seccomp filter refused mremap, tgkill")
        self.check_main_thread(status=3)

    def test_stack_that_cannot_be_checked(self):
        done = self.run_confined("prctl", "kill", "coroutine", RUNNING - {"futex"})
        self.check_told(done, "lack their callers: its seccomp filter refuses futex")
        self.assertEqual(self.check_main_thread(status=3)("coroutine_block"), 1)

    def test_children_that_would_be_killed_run_untraced(self):
        for work, allowed, call in ("fork", JOINING, "recvmsg"), ("exec", STARTING, "prlimit64"):
            with self.subTest(work):
                done = self.run_confined("prctl", "kill", work, allowed - {call}, output="child: 0\ndone\n")
                self.check_told(done, f"child was not traced: .* forbids {call}\\.")

    def test_child_is_traced_or_named_whichever_call_fails(self):
        for call in sorted(STARTING - set(OWN_CALLS)):
            with self.subTest(call):
                done = self.run_confined("prctl", "fail", "exec", STARTING - {call}, output="child: 0\ndone\n")
                if "warning" in done.stderr:
                    self.check_told(done, f"child was not traced: .* forbids {call}\\.")
                    self.assertEqual(done.stderr.count("warning"), 1)
                else:
                    self.assertEqual(self.costs()("kept_blocks"), 2 * KEPT)

    def test_strict_mode_with_several_rings(self):
        done = self.run_confined("strict", "kill", "joined", [])
        if "are lost" in done.stderr:
            self.check_told(done, "time stamp counter")
        else:
            self.check_main_thread()


class Hooks(Case):
    @needs("objdump")
    @unittest.skipUnless(platform.machine() == "x86_64", "needs x86-64")
    def test_syscall_leaves_the_stack_alone(self):
        listing = self.call("objdump", "-d", "--no-show-raw-insn", SHIM).stdout
        body = re.search(r"<(hook_)?syscall>:\n(.*?)\n\n", listing, re.DOTALL).group(2)
        self.assertRegex(body, r"jmpq? +\*")
        self.assertNotRegex(body, r"%rsp|\t(push|call|ret)")


if __name__ == "__main__":
    unittest.main()
