"""xtrack --pid: what it records, that the target is left as it was, and that it refuses where it must."""
import ctypes
import os
import pathlib
import platform
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
import unittest

from harness import BUILD, CHECK_ALL, SCENARIOS, SHIM, XTRACK, Case, needs, require, require_attach, wait_until
from requirements import SLOWDOWN

CYCLES = int(os.environ.get("XTRACK_ATTACH_CYCLES", 8))
KILL_STRIDE = int(os.environ.get("XTRACK_ATTACH_KILL_STRIDE", 7))
SOAK_ATTACHES = int(os.environ.get("XTRACK_ATTACH_SOAK", 0))
ALLOCATORS = "", "libjemalloc.so.2", "libmimalloc.so", "libtcmalloc_minimal.so.4"
OLD_KERNEL = BUILD / "tests/old_kernel"
AFTER_ATTACH_BYTES = 7000
NOBODY = 65534
IS_AARCH64 = platform.machine() == "aarch64"
IS_ROOT = os.geteuid() == 0


def proc(pid, name):
    return pathlib.Path(f"/proc/{pid}/{name}").read_text()


def status(pid, field):
    return next(line.split()[1] for line in proc(pid, "status").splitlines() if line.startswith(field + ":"))


def threads(pid):
    return [int(tid) for tid in os.listdir(f"/proc/{pid}/task")]


def can_read_seccomp_filters():
    cap_sys_admin = 1 << 21
    return (int(status("self", "CapEff"), 16) & cap_sys_admin and status("self", "Seccomp") == "0"
            and proc("self", "uid_map").split()[2] == str(2**32 - 1))


def can_forbid_the_stamp_counter():
    pr_get_tsc = 25
    return ctypes.CDLL(None).prctl(pr_get_tsc, ctypes.byref(ctypes.c_int()), 0, 0, 0) == 0


def setUpModule():
    require_attach()


class AttachCase(Case):
    def launch(self, *command, **options):
        """Starts a target, and waits until it is in its state."""
        target = self.start(*command, stdin=subprocess.PIPE, **options)
        self.assertEqual(target.stdout.readline(), "ready\n")
        return target

    def settle(self, pid):
        wait_until(lambda: all(status(tid, "State") in "SZ" for tid in threads(pid)), "the target to block")

    def attach(self, pid, *flags, name="trace", under=()):
        recorder = self.start(*under, XTRACK, "-o", name, "--pid", pid, *flags)
        said = ""
        while "attached to process" not in said:
            line = recorder.stderr.readline()
            self.assertTrue(line, said)
            said += line
        recorder.pause_ms = float(re.search(r"paused for ([\d.]+)ms", said)[1])
        return recorder

    def attach_and_signal(self, target, killer, step, how):
        """xtrack gets the signal just before its ptrace call of that number."""
        return self.call(XTRACK, "-o", "killed", "--pid", target.pid, "--duration", "1ms", status=None,
                         env={"LD_PRELOAD": str(killer), "STEP": str(step), "STEP_SIGNAL": str(int(how)),
                              "ASAN_OPTIONS": "verify_asan_link_order=0"})

    def finish(self, process, text=None):
        """Lets a process end, checks that it does so well, and returns its output."""
        output, errors = process.communicate(text, timeout=60)
        self.assertEqual(process.returncode, 0, errors)
        return output

    def detach(self, recorder, how=signal.SIGINT):
        recorder.send_signal(how)
        self.finish(recorder)

    def check_recorded_to_the_end(self, target, *flags, pid=None, **options):
        recorder = self.attach(pid or target.pid, *flags, **options)
        output = self.finish(target, "x")
        self.finish(recorder)
        self.assertEqual(self.cost("trace.zst", "after_attach", "leaked"), AFTER_ATTACH_BYTES)
        return output

    def check_refused(self, pid, *words, xtrack=XTRACK, **options):
        name = f"refused-{pid}"
        message = self.call(xtrack, "-o", name, "--pid", pid, "--duration", "100ms", status=125, **options).stderr
        for word in words:
            self.assertIn(word, message)
        self.assertFalse((self.dir / f"{name}.zst").exists())


class States(AttachCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build("attach_states.c", "-Wl,-z,now,-z,relro")

    def check_twice(self, mode, waits=True, **options):
        """The first attach maps the shim; the second finds it there, and a system call that was restarted once."""
        target = self.launch(self.program, mode, **options)
        if waits:
            self.settle(target.pid)
        self.detach(self.attach(target.pid))
        self.check_recorded_to_the_end(target)

    def test_a_blocked_call_goes_on_without_eintr(self):
        for call in "read", "stdio", "epoll_wait", "epoll_pwait", "poll", "sigtimedwait", "timed_receive", "sleep":
            with self.subTest(call):
                self.check_twice(f"in_{call}")

    def test_a_signal_during_the_pause_ends_the_wait(self):
        killer = self.build("attach_kill_tracer.c", "-shared", "-fPIC")
        for step in 3, 15:
            target = self.launch(self.program, "in_epoll_wait_for_signal")
            self.settle(target.pid)
            self.call(XTRACK, "-o", "signalled", "--pid", target.pid, "--duration", "1ms", status=None,
                      env={"LD_PRELOAD": str(killer), "STEP": str(step), "STEP_SIGNAL": str(int(signal.SIGUSR1)),
                           "STEP_PID": str(target.pid), "ASAN_OPTIONS": "verify_asan_link_order=0"})
            self.finish(target)

    def test_a_sleep_does_not_start_again(self):
        target = self.launch(self.program, "in_sleep")
        self.settle(target.pid)
        self.detach(self.attach(target.pid))
        self.settle(target.pid)
        restart_syscall = "128" if IS_AARCH64 else "219"
        self.assertEqual(proc(target.pid, "syscall").split()[0], restart_syscall)
        self.finish(target, "x")

    def test_registers_red_zone_and_errno_of_a_computing_thread_survive(self):
        self.check_twice("computing", waits=False)

    def test_a_thread_that_only_copies(self):
        self.check_twice("copying", waits=False)

    def test_threads_that_are_nearly_always_in_the_allocator(self):
        for library in ALLOCATORS:
            with self.subTest(library):
                require(*library.split())
                self.check_twice("allocating", waits=False, env={"LD_PRELOAD": library})

    def test_no_signal_is_lost(self):
        self.check_twice("signalled", waits=False)

    def test_signals_that_are_caught_or_pending_are_left_alone(self):
        self.check_twice("with_idle_signals_taken")

    def test_a_write_in_progress_is_not_cut_short(self):
        self.check_twice("beside_a_writer")

    def test_a_thread_with_the_smallest_stack(self):
        self.check_twice("with_small_stack")

    def test_a_process_whose_main_thread_has_exited(self):
        self.check_twice("without_main_thread")

    def test_every_way_of_linking_is_redirected(self):
        for flags in ["-Wl,-z,lazy"], ["-fno-plt", "-Wl,-z,now"], ["-no-pie", "-fno-pie", "-Wl,--hash-style=sysv"]:
            with self.subTest(flags):
                program = self.build("attach_states.c", *flags, name="linked")
                self.check_recorded_to_the_end(self.launch(program, "in_read"))

    def test_a_library_that_is_loaded_later_is_recorded(self):
        for binding in "lazy", "now":
            with self.subTest(binding):
                library = self.build("attach_library.c", "-shared", "-fPIC", f"-Wl,-z,{binding}", name=f"{binding}.so")
                target = self.launch(self.program, "loading_later", env={"LIBRARY": str(library)})
                self.check_recorded_to_the_end(target)
                self.assertEqual(self.cost("trace.zst", "allocate_in_library", "leaked"), 1500)

    def test_a_process_that_is_still_starting(self):
        for _ in range(5):
            target = self.start("env", "env", "env", self.program, "in_read", stdin=subprocess.PIPE)
            self.record("--pid", target.pid, "--duration", "1ms")
            self.finish(target, "x")

    def test_a_libc_that_was_replaced_on_disk(self):
        libc = next(line.split()[-1] for line in proc("self", "maps").splitlines() if re.search(r"/libc[-.]", line))
        folder = self.dir / "upgraded"
        folder.mkdir()
        copy = pathlib.Path(shutil.copy(libc, folder / "libc.so.6"))
        target = self.launch(self.program, "in_read", env={"LD_LIBRARY_PATH": str(folder)})
        copy.unlink()
        copy.write_text("another release")
        self.check_recorded_to_the_end(target)

    def test_a_container_with_symbols(self):
        unshare = ["unshare", *([] if IS_ROOT else ["--map-root-user"]), "--mount", "--pid", "--net", "--kill-child"]
        if self.call(*unshare, "true", status=None).returncode:
            self.skipTest("no namespaces here")
        (self.dir / "inside").mkdir()
        script = 'set -e; mount -t tmpfs x inside; cp "$1" inside/app; mount -t tmpfs x "$2"; exec inside/app in_read'
        target = self.launch(*unshare, "sh", "-c", script, "sh", self.program, BUILD / "lib")
        self.check_recorded_to_the_end(target, pid=int(proc(target.pid, f"task/{target.pid}/children")))
        site = self.json("trace.zst")["sections"]["leaked"][0]
        self.assertEqual((site["function"], pathlib.Path(site["file"]).name), ("after_attach", "attach_common.h"))

    @unittest.skipUnless(IS_ROOT, "needs root")
    def test_a_root_folder_with_nothing_in_it(self):
        (self.dir / "empty").mkdir()
        self.check_twice("in_empty_root")

    @unittest.skipUnless(IS_ROOT, "needs root")
    def test_a_process_of_another_user(self):
        self.check_twice("as_nobody")

    def test_a_process_that_has_the_preloaded_library(self):
        self.check_twice("in_read", env={"LD_PRELOAD": str(SHIM)})

    def test_a_kernel_without_pidfd_getfd_as_in_docker(self):
        target = self.launch(OLD_KERNEL, self.program, "with_small_stack")
        self.check_recorded_to_the_end(target, under=[OLD_KERNEL])

    def test_the_thread_restores_itself_wherever_xtrack_is_killed(self):
        killer = self.build("attach_kill_tracer.c", "-shared", "-fPIC")

        def is_killed_at(step, mode):
            target = self.launch(self.program, mode)
            if mode != "computing":  # after this, the kernel no longer shows which call it waits in
                self.settle(target.pid)
                target.send_signal(signal.SIGSTOP)
                wait_until(lambda: status(target.pid, "State") == "T", "the target to stop")
                target.send_signal(signal.SIGCONT)
                self.settle(target.pid)
            recorder = self.attach_and_signal(target, killer, step, signal.SIGKILL)
            wait_until(lambda: status(target.pid, "SigBlk") == "0000000000000800", "the thread to restore itself")
            self.check_recorded_to_the_end(target)
            return recorder.returncode == -signal.SIGKILL

        for first_step, mode in enumerate(("computing", "in_poll", "in_sleep", "in_timed_lock")):
            with self.subTest(mode):
                step = 1 + 2 * first_step % KILL_STRIDE
                while is_killed_at(step, mode):
                    step += KILL_STRIDE
                self.assertGreater(step, 20)

    def test_ctrl_c_waits_until_the_thread_is_back(self):
        killer = self.build("attach_kill_tracer.c", "-shared", "-fPIC")
        target = self.launch(self.program, "in_epoll_wait")
        self.attach_and_signal(target, killer, 15, signal.SIGINT)
        self.finish(target, "x")


class Calls(AttachCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build("attach_calls.c", "-fno-builtin")

    def check_counts(self, *flags, **options):
        self.check_recorded_to_the_end(self.launch(self.program, "counting", **options), *flags)
        for site, count in {"through_stored_pointers": 200, "freed_by_libc": 200, "nested_in_the_allocator": 500,
                            "on_short_thread": 10}.items():
            self.assertEqual((site, self.cost("trace.zst", site), self.cost("trace.zst", site, "leaked")),
                             (site, count, 0))
        self.assertEqual(self.cost("trace.zst", "in_child", "leaked"), 123)
        report = self.json("trace.zst", "--threads")
        self.assertEqual((report["complete"], len(report["threads"])), (True, 12))
        return report

    def test_each_call_is_seen_once_even_through_a_pointer_from_before(self):
        for library in ALLOCATORS:
            with self.subTest(library):
                require(*library.split())
                self.check_counts(env={"LD_PRELOAD": library})

    def test_only_the_programs_own_mappings_are_seen(self):
        self.check_counts()
        costs = [self.cost("trace.zst", "mapping", metric, "--ledger", "mapped") for metric in ("allocations", "leaked")]
        self.assertEqual(costs, [100, 0])

    def test_the_other_unwinders(self):
        for unwinder in "libunwind", "verify":
            with self.subTest(unwinder):
                report = self.check_counts("--unwinder", unwinder)
                self.assertNotIn("unwinder", str(report["findings"]))

    def test_a_nested_call_gets_no_second_chance_to_be_sampled(self):
        target = self.launch(self.program, "sampling")
        recorder = self.attach(target.pid, "--sample=4096")
        self.finish(target, "x")
        self.finish(recorder)
        self.assertAlmostEqual(self.cost("trace.zst", "resizing_nothing") / 200000, 1, delta=0.15)

    def test_exceptions_cancellation_and_backtraces_get_past_the_hooks(self):
        for flags in [], ["-static-libgcc"]:
            program = self.build("attach_unwinding.cpp", *flags)
            for library in "", "libjemalloc.so.2":
                with self.subTest(flags=flags, library=library):
                    require(*library.split())
                    target = self.launch(program, env={"LD_PRELOAD": library})
                    recorder = self.attach(target.pid)
                    self.finish(target, "x")
                    self.finish(recorder)
                    self.assertIn("main;new_throws", self.folded_stack_of("on_exhaustion"))

    def folded_stack_of(self, function):
        self.assertGreater(self.cost("trace.zst", function), 0)
        stack = next(line for line in (self.dir / "folded").read_text().splitlines() if function in line)
        return re.sub(r" ?\([^;]*\)", "", stack)

    def test_a_calloc_of_another_library_that_calls_malloc(self):
        (self.dir / "calloc.c").write_text("#include <stdlib.h>\n#include <string.h>\n"
                                           "void *calloc(size_t a, size_t b) { return memset(malloc(a * b), 0, a * b); }")
        library = self.build(self.dir / "calloc.c", "-shared", "-fPIC", "-fno-builtin")
        self.check_counts(env={"LD_PRELOAD": str(library)})

    def launch_with_unpatchable(self, name):
        library = self.build("attach_unpatchable.c", "-shared", "-fPIC", f"-DUNPATCHABLE={name}", name=f"{name}.so")
        return self.launch(self.program, "counting", env={"LD_PRELOAD": str(library)})

    def test_a_function_that_cannot_be_patched_makes_the_report_incomplete(self):
        target = self.launch_with_unpatchable("realloc")
        recorder = self.attach(target.pid)
        self.finish(target, "x")
        self.finish(recorder)
        self.assertIn("Calls to realloc are missing", " ".join(self.report("trace.zst", status=3).split()))

    def test_a_free_that_cannot_be_patched_is_refused(self):
        target = self.launch_with_unpatchable("free")
        self.check_refused(target.pid, "its free cannot be patched")
        self.finish(target, "x")


class Effects(AttachCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build("attach_effects.c", "-fno-builtin", "-lutil")

    def report_text(self):
        return " ".join(self.report("trace.zst").split())

    def test_an_exec_is_followed(self):
        for mode in "exec", "fexecve":
            with self.subTest(mode):
                target = self.launch(self.program, f"by_{mode}")
                recorder = self.attach(target.pid)
                self.finish(target, "x")
                self.finish(recorder)
                before, after = self.json("trace.zst")["processes"]
                self.assertEqual((before["ended"], after["pid"], after["ended"]), ("exec", target.pid, "exit 0"))
                self.assertNotIn("not traced", self.report_text())

    def test_a_raw_exec_is_named_and_ends_the_recording(self):
        for mode, name in ("syscall", "/bin/cat"), ("instruction", "A program"):
            with self.subTest(mode):
                target = self.launch(self.program, f"by_{mode}")
                recorder = self.attach(target.pid)
                target.stdin.write("x")
                target.stdin.flush()
                self.finish(recorder)
                self.finish(target)
                self.assertEqual(self.report_text().count(" was not traced: "), 1)
                self.assertIn(f"{name} was not traced: ", self.report_text())
                self.assertIn("exec", self.json("trace.zst")["processes"][0].values())

    def test_a_short_program_after_a_raw_exec_is_not_missed_in_silence(self):
        target = self.launch(self.program, "briefly_by_instruction")
        recorder = self.attach(target.pid)
        target.stdin.write("x")
        target.stdin.flush()
        self.finish(recorder)  # first, since before Linux 6.15 only a zombie shows how it ended
        self.finish(target)
        self.assertIn("A program was not traced: ", self.report_text())

    def test_each_program_that_is_started_is_recorded(self):
        self.check_recorded_to_the_end(self.launch(self.program, "starting_children"))
        started = {process["command"].split()[0].split("/")[-1] for process in self.json("trace.zst")["processes"]}
        self.assertLessEqual({"sh", "true", "echo", "uname"}, started)
        self.assertNotIn("not traced", self.report_text())

    def test_a_failed_exec_is_not_named(self):
        self.check_recorded_to_the_end(self.launch(self.program, "failing_to_start"))
        self.assertNotIn("not traced", self.report_text())

    def test_a_preloaded_library_follows_programs_into_a_later_recording(self):
        stale = {"LD_PRELOAD": str(SHIM), "XTRACK_RECORDER": f"{'x' * 24}:{'0' * 32}:0"}
        self.check_recorded_to_the_end(self.launch(self.program, "starting_children", env=stale))
        self.assertIn("uname", [process["command"] for process in self.json("trace.zst")["processes"]])

    def test_a_read_with_a_minimum_is_not_cut_short(self):
        for mode in "reading_a_terminal", "reading_a_socket":
            for under in (), (OLD_KERNEL,):
                with self.subTest(mode=mode, under=under):
                    target = self.launch(self.program, mode)
                    self.settle(target.pid)
                    self.check_recorded_to_the_end(target, under=under)

    def test_the_library_is_listed_like_any_other_module(self):
        self.check_recorded_to_the_end(self.launch(self.program, "listing_modules"))

    @unittest.skipUnless(can_forbid_the_stamp_counter(), "needs PR_SET_TSC, which AArch64 has from Linux 6.12")
    def test_a_process_without_the_stamp_counter(self):
        self.check_recorded_to_the_end(self.launch(self.program, "without_counter"))
        target = self.launch(self.program, "without_counter_on_one_thread")
        self.settle(target.pid)
        recorder = self.attach(target.pid)
        self.finish(target, "x")
        self.finish(recorder)
        if not self.json("trace.zst", status=None)["complete"]:
            self.assertIn("time stamp counter", " ".join(self.report("trace.zst", status=3).split()))
        else:
            self.assertEqual(self.cost("trace.zst", "after_attach", "leaked"), AFTER_ATTACH_BYTES)

    def test_the_signal_that_kills_a_target_in_mid_attach_is_named(self):
        killer = self.build("attach_kill_tracer.c", "-shared", "-fPIC")
        target = self.launch(self.program, "failing_to_start")
        self.check_refused(target.pid, "killed by SIGKILL",
                           env={"LD_PRELOAD": str(killer), "STEP": "15", "STEP_SIGNAL": str(int(signal.SIGKILL)),
                                "STEP_PID": str(target.pid), "ASAN_OPTIONS": "verify_asan_link_order=0"})

    def test_more_threads_than_the_first_table_holds(self):
        self.check_recorded_to_the_end(self.launch(self.program, "with_a_crowd"))
        self.assertEqual([self.cost("trace.zst", "in_crowd", metric) for metric in ("allocations", "leaked")], [1100, 0])

    @unittest.skipUnless(IS_ROOT or resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] >= 8 << 20, "needs ulimit -l 8192")
    def test_little_of_xtracks_memory_is_locked(self):
        def locked_kb(text):
            return int(re.search(r"VmLck:\s*(\d+)", text)[1])

        alone = locked_kb(self.call(self.program, "locking", input="x").stdout)
        launched = self.call(XTRACK, "-o", "launched", self.program, "locking", input="x").stdout
        attached = self.check_recorded_to_the_end(self.launch(self.program, "locking"))
        for text in launched, attached:
            self.assertLess(locked_kb(text) - alone, 1024 + IS_AARCH64 * 64 * 8)  # for segments aligned to 64K


@needs(CHECK_ALL)
class Turmoil(AttachCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build("attach_turmoil.c", "-fexceptions")
        cls.library = cls.build("attach_library.c", "-shared", "-fPIC")

    def launch_fresh(self, number):
        return self.launch(self.program, env={"LIBRARY": str(self.library), "MALLOC_ARENA_MAX": str(1 + number % 2 * 7)})

    def test_first_attaches_do_no_harm(self):
        pauses_ms = []
        for number in range(SOAK_ATTACHES or 10):
            target = self.launch_fresh(number)
            recorder = self.attach(target.pid, "--duration", "10ms")
            self.finish(recorder)
            self.finish(target, "x")
            self.doCleanups()
            pauses_ms.append(recorder.pause_ms)
        if SOAK_ATTACHES:
            pauses_ms.sort()
            print(f"# {len(pauses_ms)} first attaches; pauses: median {pauses_ms[len(pauses_ms) // 2]} ms, 99% "
                  f"{pauses_ms[len(pauses_ms) * 99 // 100]} ms, longest {pauses_ms[-1]} ms; load {os.getloadavg()}",
                  file=sys.stderr)
            self.assertLess(pauses_ms[-1], 100)

    @needs(CHECK_ALL)
    def test_xtrack_is_killed_in_mid_attach(self):
        killer = self.build("attach_kill_tracer.c", "-shared", "-fPIC")
        for number in range(SOAK_ATTACHES // 10 or 4):
            target = self.launch_fresh(number)
            self.attach_and_signal(target, killer, 8 + number * 5 % 29, signal.SIGKILL)
            self.finish(self.attach(target.pid, "--duration", "10ms"))
            self.finish(target, "x")
            self.doCleanups()

    def test_of_several_attaches_at_once_one_wins(self):
        for number in range(SOAK_ATTACHES // 10 or 5):
            target = self.launch_fresh(number)
            recorders = [self.start(XTRACK, "-o", name, "--pid", target.pid) for name in "abc"]
            outcomes = [next(line for line in recorder.stderr if re.search(r" process \d", line))
                        for recorder in recorders]
            self.assertEqual(sum("attached to" in line for line in outcomes), 1, outcomes)
            for line in outcomes:
                self.assertRegex(line, "attached to|already recording|already traced")
            self.finish(target, "x")
            self.assertEqual(sorted(recorder.wait() for recorder in recorders), [0, 125, 125])
            self.doCleanups()

    def test_a_tracer_that_lets_go_is_not_taken_for_a_lack_of_permission(self):
        env = {"LD_PRELOAD": str(self.build("attach_rival_tracer.c", "-shared", "-fPIC")),
               "ASAN_OPTIONS": "verify_asan_link_order=0"}
        target = self.launch_fresh(0)
        self.check_refused(target.pid, "no permission", env=env)
        for refusals in range(1, 6):
            done = self.call(XTRACK, "-o", "rival", "--pid", target.pid, "--duration", "1ms", status=None,
                             env={**env, "REFUSALS": str(refusals)})
            self.assertRegex(done.stderr, "attached to" if refusals == 1 else "attached to|already traced", refusals)
        self.finish(target, "x")


class Endings(AttachCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build(SCENARIOS / "busy_server.c", "-Wl,-z,now,-z,relro")

    def setUp(self):
        self.server = self.launch(self.program)

    def tearDown(self):
        self.assertEqual({status(tid, "TracerPid") for tid in threads(self.server.pid)}, {"0"})
        self.server.terminate()
        self.finish(self.server)

    def let_it_tick(self):
        ticker = sorted(threads(self.server.pid))[1]
        wanted = int(status(ticker, "voluntary_ctxt_switches")) + 50
        wait_until(lambda: int(status(ticker, "voluntary_ctxt_switches")) > wanted, "the server to leak")

    def check_trace(self):
        report = self.json("trace.zst")
        self.assertEqual((report["complete"], report["lost_events"]), (True, 0))
        self.assertEqual(report["processes"][0]["ended"], "detached")
        return report

    def cycle(self, how=signal.SIGINT):
        recorder = self.attach(self.server.pid)
        self.let_it_tick()
        self.detach(recorder, how)
        leaks = {site["function"]: site for site in self.check_trace()["sections"]["leaked"]}
        self.assertEqual(leaks["leak_per_tick"]["leaked_bytes"], 100 * leaks["leak_per_tick"]["allocations"])

    def footprint(self):
        """Descriptors, and the bytes mapped, less the heap that the server's own leak fills."""
        maps = proc(self.server.pid, "maps").splitlines()
        spans = (line.split()[0].split("-") for line in maps if "[heap]" not in line)
        return os.listdir(f"/proc/{self.server.pid}/fd"), sum(int(end, 16) - int(start, 16) for start, end in spans)

    def test_many_cycles_find_the_leak_and_leave_nothing_behind(self):
        footprints = []
        for number in range(CYCLES):
            self.cycle(signal.SIGTERM if number % 2 else signal.SIGINT)
            self.let_it_tick()
            footprints.append(self.footprint())
        descriptors, sizes = zip(*footprints)
        self.assertEqual(descriptors[-1], descriptors[0])
        # The shim keeps one state for each thread that it has run on, and any thread may be the borrowed one.
        # On a slow machine, a thread also needs its memo and its larger ring only in a later cycle.
        least_rise = 64 << 10 if SLOWDOWN > 1 else 0
        lasting = [min(sizes[number:]) for number in range(CYCLES)]
        rises = sum(after - before > least_rise for before, after in zip(lasting, lasting[1:]))
        self.assertLess(rises, len(threads(self.server.pid)), sizes)

    def test_duration_ends_the_recording(self):
        started = time.monotonic()
        self.record("--pid", self.server.pid, "--duration", "300ms")
        self.assertGreaterEqual(time.monotonic() - started, 0.3)
        self.assertGreater(self.check_trace()["totals"]["allocations"], 0)

    def test_the_server_outlives_a_killed_xtrack_and_can_be_attached_again(self):
        recorder = self.attach(self.server.pid)
        self.let_it_tick()
        recorder.kill()
        recorder.wait()
        self.let_it_tick()
        self.cycle()

    def test_a_second_xtrack_is_refused_and_the_first_goes_on(self):
        recorder = self.attach(self.server.pid)
        self.check_refused(self.server.pid, "already recording")
        self.detach(recorder)
        self.check_trace()

    def test_sampling(self):
        recorder = self.attach(self.server.pid, "--sample=4096")
        self.let_it_tick()
        self.detach(recorder)
        report = self.check_trace()
        self.assertEqual(report["sample_bytes"], 4096)
        self.assertIn(report["sections"]["allocations"][0]["function"],
                      ["handle_request", *["leak_per_tick"] * (SLOWDOWN > 1)])

    def test_a_thread_id_is_refused_with_its_process(self):
        self.check_refused(max(set(threads(self.server.pid)) - {self.server.pid}), f"--pid {self.server.pid}")


class Refusals(AttachCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build("attach_obstacles.c", "-Wl,-z,now")
        cls.own_malloc = cls.build("attach_own_malloc.c", "-s")
        cls.env = {"LIBRARY": str(cls.build("attach_library.c", "-shared", "-fPIC"))}

    def check_unharmed(self, command, *words, **options):
        target = self.launch(*command, env=self.env)
        self.settle(target.pid)
        self.check_refused(target.pid, *words, **options)
        self.settle(target.pid)
        self.finish(target, "x")

    def test_no_lock_of_the_targets_is_needed(self):
        for mode in ("in_allocator", "beside_the_allocator", "in_fork", "in_constructor", "beside_a_constructor",
                     "in_object_walk", "in_signal_handler"):
            with self.subTest(mode):
                self.check_recorded_to_the_end(self.launch(self.program, mode, env=self.env))

    def test_a_thread_on_a_coroutines_stack(self):
        killer = self.build("attach_kill_tracer.c", "-shared", "-fPIC")
        for mode in "in_coroutine", "in_coroutine_after_deep_calls":
            with self.subTest(mode):
                target = self.launch(self.program, mode)
                self.detach(self.attach(target.pid))
                self.attach_and_signal(target, killer, 12, signal.SIGKILL)
                self.check_recorded_to_the_end(target)

    @needs(CHECK_ALL)
    def test_no_safe_point(self):
        self.check_unharmed([self.program, "out_of_stack"], "no safe point", "too little stack")

    def test_an_allocator_of_the_programs_own_is_never_entered_and_is_patched_or_said_to_be_missed(self):
        for mode in "waiting_inside", "mostly_inside":
            with self.subTest(mode):
                target = self.launch(self.own_malloc, mode)
                self.detach(self.attach(target.pid))
                self.finish(target, "x")
                # Its free is one instruction, which on x86-64 is too short to patch.
                self.assertEqual(self.json("trace.zst", status=None)["complete"], IS_AARCH64)

    def test_seccomp_never_gets_the_target_killed(self):
        for mode in "killing_filter", "killing_filter_on_one_thread", "filter_against_restart":
            with self.subTest(mode):
                self.check_unharmed([self.program, mode], "seccomp")

    @unittest.skipUnless(status("self", "Seccomp") == "0", "a filtered process cannot enter strict mode")
    def test_strict_seccomp(self):
        self.check_unharmed([self.program, "strict_seccomp"], "strict seccomp")

    @unittest.skipUnless(can_read_seccomp_filters(), "needs CAP_SYS_ADMIN")
    def test_filters_that_do_not_kill_are_no_obstacle(self):
        for mode in "harmless_filter", "filter_against_threads", "filter_against_mprotect":
            with self.subTest(mode):
                self.check_recorded_to_the_end(self.launch(self.program, mode))
        self.check_unharmed([self.program, "refusing_filter"], "mremap")

    @unittest.skipUnless(can_read_seccomp_filters(), "needs CAP_SYS_ADMIN")
    def test_a_process_that_cannot_connect_offers_a_socket(self):
        self.check_recorded_to_the_end(self.launch(self.program, "filter_against_connecting"))

    def test_a_filter_that_comes_after_the_attach_is_obeyed(self):
        self.check_recorded_to_the_end(self.launch(self.program, "filter_after_the_attach"))

    def test_locked_code_is_patched_too(self):
        self.check_recorded_to_the_end(self.launch(self.program, "with_locked_memory"))

    def test_code_that_a_probe_has_changed(self):
        self.check_unharmed([self.program, "with_changed_code"], "probe")

    def test_a_target_that_is_out_of_descriptors(self):
        self.check_unharmed([self.program, "out_of_descriptors"], "descriptors")

    def test_no_such_process(self):
        self.check_refused(int(proc("sys", "kernel/pid_max")), "no such process")

    def test_a_zombie(self):
        child = self.start("true")
        wait_until(lambda: status(child.pid, "State") == "Z", "the child to exit")
        self.check_refused(child.pid, "zombie")

    def test_a_stopped_process_stays_stopped(self):
        target = self.launch(self.program, "in_fork")
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: status(target.pid, "State") == "T", "the target to stop")
        self.check_refused(target.pid, "stopped", "kill -CONT")
        self.assertEqual(status(target.pid, "State"), "T")

    def test_a_process_that_is_traced(self):
        self.check_unharmed([self.program, "traced"], "already traced")

    def test_no_permission(self):
        installed = self.dir / "installed"
        for part in "bin", "lib":
            shutil.copytree(BUILD / part, installed / part)
        self.dir.chmod(0o777)
        self.check_unharmed([self.program, "undumpable"], "no permission", "CAP_SYS_PTRACE",
                            xtrack=installed / "bin/xtrack", user=NOBODY if IS_ROOT else None)

    def test_a_static_program(self):
        for flag in "-static", "-static-pie":
            with self.subTest(flag):
                program = self.build("attach_own_malloc.c", flag, name="alone")
                self.check_unharmed([program, "waiting_inside"], "statically linked")

    @needs("musl-gcc")
    def test_a_musl_program(self):
        program = self.build("attach_own_malloc.c", name="other-libc", compiler="musl-gcc")
        self.check_unharmed([program, "waiting_inside"], "uses musl")

    @unittest.skipIf(IS_AARCH64, "is written for x86-64")
    def test_a_32_bit_program(self):
        (self.dir / "pause.s").write_text(".globl _start\n_start: mov $29, %eax\nint $0x80\n")
        self.call("cc", "-m32", "-nostdlib", "-static", "-o", "pause", "pause.s")
        try:
            target = self.start(self.dir / "pause")
        except OSError:
            self.skipTest("the kernel runs no 32-bit programs")
        self.settle(target.pid)
        self.check_refused(target.pid, "32-bit")


if __name__ == "__main__":
    unittest.main()
