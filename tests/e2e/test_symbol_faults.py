"""The symbolizer under low limits, with damaged files, and with a helper that dies, stalls or is missing."""
import os
import pathlib
import random
import shutil
import signal
import subprocess
import unittest
from collections import Counter

from harness import wait_until
from symbol_support import DRIVER, EXPECTED, HELPER, LINES, SymbolCase, commands, parse

SITES = len(EXPECTED)


def helper_of(driver):
    for status in pathlib.Path("/proc").glob("[0-9]*/stat"):
        try:
            text = status.read_text()
        except OSError:
            continue
        if "(xtrack_symbols)" in text and int(text.split()[3]) == driver.pid:
            return status.parent
    return None


def is_in_state(process, states):
    """A process that is gone is in every state."""
    try:
        return all(stat.read_text().split()[2] in states for stat in process.glob("task/*/stat"))
    except OSError:
        return True


def stop(process):
    os.kill(int(process.name), signal.SIGSTOP)
    wait_until(lambda: is_in_state(process, "T"), "the helper to stop")


class Faults(SymbolCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.built = cls.program("built")
        cls.sanitized = b"__asan_init" in HELPER.read_bytes()

    def begin(self, *options, env=None, **popen):
        """Starts the driver, and returns it and its helper once that has answered for one module."""
        driver = self.start(DRIVER, *options, stdin=subprocess.PIPE, env=env, **popen)
        driver.stdin.write("\n".join([*commands(self.built), "wait", "run echo ready", ""]))
        driver.stdin.flush()
        self.assertEqual(driver.stdout.readline(), "ready\n")
        return driver, helper_of(driver)

    def end(self, driver, lines):
        output = driver.communicate("\n".join(lines) + "\n", timeout=120)[0]
        self.assertEqual(driver.returncode, 0)
        return parse(output)

    def test_helper_inherits_nothing_and_ends_with_its_caller(self):
        with open(self.dir / "inherited", "w") as inherited:
            env = {"LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "verify_asan_link_order=0"}
            driver, helper = self.begin(env=env, pass_fds=[inherited.fileno()])
        self.assertEqual(os.getpgid(int(helper.name)), int(helper.name))
        self.assertNotIn(b"LD_PRELOAD", (helper / "environ").read_bytes())
        self.assertEqual(sorted(os.readlink(fd).split(":")[0] for fd in (helper / "fd").iterdir()),
                         ["/dev/null", "socket", "socket"])
        stop(helper)
        driver.kill()
        wait_until(lambda: is_in_state(helper, "Z"), "the helper to end")

    def test_helper_that_died_idle_is_replaced(self):
        driver, helper = self.begin()
        os.kill(int(helper.name), signal.SIGKILL)
        wait_until(lambda: is_in_state(helper, "Z"), "the helper to end")
        answers = self.end(driver, commands(self.built))
        self.assert_frames(answers.frames[SITES:])
        self.assertEqual(answers.notes, [])

    def test_module_on_which_the_helper_dies_keeps_its_functions(self):
        driver, helper = self.begin()
        stop(helper)
        answers = self.end(driver, [*commands(self.built) * 2, "pump", f"run kill -KILL {helper.name}"])
        self.assert_functions_only(answers.frames[SITES:-SITES])
        self.assert_frames(answers.frames[-SITES:])
        self.assertRegex(answers.notes[0], "Source lines are missing in .*program: xtrack_symbols died of SIGKILL")

    def test_stalled_helper_is_replaced(self):
        driver, helper = self.begin("patience=3000")
        stop(helper)
        answers = self.end(driver, commands(self.built) * 2)
        self.assertEqual(answers.frames[SITES:-SITES], [[]] * SITES)
        self.assert_frames(answers.frames[-SITES:])
        self.assertRegex(answers.notes[0], "Function names are missing in .*program: xtrack_symbols stalled")

    def test_missing_helper_is_named(self):
        (self.dir / "elsewhere/bin").mkdir(parents=True)
        driver = shutil.copy(DRIVER, self.dir / "elsewhere/bin")
        self.assert_unnamed(self.ask(commands(self.built), driver=driver), "xtrack_symbols cannot be started: No such")

    def test_file_that_changes_while_it_is_read(self):
        copy, other = self.dir / "copy", self.program("other", "-O1")
        for change in f"truncate -s 100 {copy}", f"cp {other.path} {copy}":
            with self.subTest(change):
                shutil.copy(self.built.path, copy)
                module, give, *frames = commands(self.built, copy)
                answers = self.ask([module, give, frames[-1], "wait", f"run {change}", *frames, *commands(self.built)])
                self.assertEqual(answers.frames[1:-SITES], [[]] * SITES)
                self.assert_frames(answers.frames[-SITES:])
                self.assertRegex(answers.notes[0], "copy: the file changed while it was being read")

    def test_damaged_files_do_not_affect_the_next_module(self):
        dice, lines = random.Random(1), []
        for program in self.built, self.program("compressed", "-gz"):
            whole = program.path.read_bytes()
            for _ in range(150):
                data = bytearray(whole[:dice.randrange(len(whole))] if dice.random() < 0.1 else whole)
                for _ in range(40 if data else 0):
                    data[dice.randrange(len(data) // 2, len(data))] = dice.choice([0, 0xff, dice.randrange(256)])
                path = self.dir / f"damaged{len(lines)}"
                path.write_bytes(data)
                lines += commands(program, path)
        self.assert_frames(self.ask(lines + commands(self.built)).frames[-SITES:])

    def test_debug_information_that_cannot_be_read_is_named(self):
        for section in "info", "abbrev", "line":
            for flags in [], ["--compress-debug-sections"]:
                with self.subTest(section=section, flags=flags):
                    (self.dir / "noise").write_bytes(b"\xee" * 4096)
                    self.call("objcopy", f"--update-section=.debug_{section}=noise", self.built.path, "spoilt")
                    self.call("objcopy", *flags, "spoilt")
                    answers = self.ask(commands(self.built, self.dir / "spoilt"))
                    self.assertEqual([frame[0][2] for frame in answers.frames], [0] * SITES)
                    self.assertRegex(answers.notes[0], "^Source lines are missing in .*spoilt: .* cannot be read")

    def test_missing_ranges_of_inlined_functions_are_named(self):
        self.call("objcopy", "-R", ".debug_ranges", "-R", ".debug_rnglists", self.built.path, "rangeless")
        self.assertRegex(self.ask(commands(self.built, self.dir / "rangeless")).notes[0],
                         "^Inlined functions are missing in .*rangeless: .* cannot be read")

    def test_missing_names_of_inlined_functions_are_named(self):
        self.call("objcopy", "-R", ".debug_str", self.built.path, "nameless")
        self.assertRegex(self.ask(commands(self.built, self.dir / "nameless")).notes[0],
                         "^Names of inlined functions are missing in .*nameless: .* cannot be read")

    def test_many_deleted_modules_under_low_limits(self):
        (self.dir / "many").mkdir()
        given = []
        for number in range(2000):
            module, give, frame, *_ = commands(self.built, shutil.copy(self.built.path, self.dir / f"many/{number}"))
            given += [f"root {self.dir}/many" if number % 2 else "root /", module, give, frame]
        limits = "ulimit -n 64" if self.sanitized else "ulimit -n 64 && ulimit -v 50000"
        answers = self.ask([*given, "run rm -r many"], limits=limits)
        # Counted, since unittest takes hours to show how two long lists differ.
        self.assertEqual(answers.notes[:1], [])
        self.assertEqual(Counter(answers.details), {LINES: 2000})
        self.assertEqual(Counter(map(tuple, answers.frames)), {tuple(self.ask(commands(self.built)).frames[0]): 2000})

    def test_lack_of_memory_costs_only_the_lines(self):
        if self.sanitized:
            self.skipTest("ASan does not run under ulimit -v")
        bloated = shutil.copy(self.built.path, self.dir / "bloated")
        (self.dir / "padding").write_bytes(random.Random(1).randbytes(100000) + bytes(50 << 20))
        self.call("objcopy", "--add-section=.debug_addr=padding", bloated)
        self.call("objcopy", "--compress-debug-sections", bloated)
        answers = self.ask(commands(self.built, bloated), limits="ulimit -v 40000")
        self.assert_functions_only(answers.frames)
        self.assertRegex(answers.notes[0], "Source lines are missing in .*bloated: xtrack_symbols ran out of memory")

    def test_file_larger_than_the_address_space_is_named(self):
        if self.sanitized:
            self.skipTest("ASan does not run under ulimit -v")
        large = shutil.copy(self.built.path, self.dir / "large")
        os.truncate(large, 200 << 20)
        self.assert_unnamed(self.ask(commands(self.built, large), limits="ulimit -v 100000"), "does not fit in the address space")


if __name__ == "__main__":
    unittest.main()
