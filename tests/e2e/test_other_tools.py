"""Debuggers and checkers work under xtrack as they do alone, and what they hide from it is named."""
import unittest

from fault_support import KEPT, SubjectCase
from harness import CHECK_ALL, PRINT, XTRACK, needs

MISUSE = """#include <stdlib.h>
int main(int count, char **words) { char *p = reallocarray(0, 10, 10); p[98 + count] = 1; free(p); }"""
LAUNCHER = "#include <unistd.h>\nint main(int count, char **words) { return execv(words[1], words + 1); }"


class OtherTools(SubjectCase):
    @needs("valgrind")
    def test_memcheck_finds_the_programs_errors_and_no_others(self):
        self.call("cc", "-D_GNU_SOURCE", "-o", "misuse", "-xc", "-", input=MISUSE)
        command = XTRACK, "-o", "checked", "valgrind", "-q", "--leak-check=full", "--show-leak-kinds=all", \
            "--errors-for-leak-kinds=all", "--error-exitcode=9", "./misuse"
        done = self.call(*command)
        report = self.call(PRINT, "checked.zst")
        for text in done.stderr, report.stdout + report.stderr:
            self.assertRegex(" ".join(text.split()), "misuse was not traced: it runs under valgrind")
            self.assertNotIn("statically linked", text)
        self.assertIn("ERROR SUMMARY: 1 errors", self.call(*command[:4], *command[5:], "beyond", status=9).stderr)

    @needs("valgrind")
    def test_tool_that_leaves_malloc_alone_is_no_obstacle(self):
        done = self.call(XTRACK, "-o", "none", "valgrind", "-q", "--tool=none", self.subject, "plain")
        self.assertNotIn("not traced", done.stderr)
        self.assertEqual(self.cost("none.zst", "kept_blocks"), KEPT)

    @needs("libc.a", "libasan.so", "libtsan.so")
    def test_sanitized_child_of_a_static_program(self):
        self.call("cc", "-static", "-o", "launcher", "-xc", "-", input=LAUNCHER)
        for sanitizer in "address", "thread":
            with self.subTest(sanitizer):
                self.call("cc", "-D_GNU_SOURCE", f"-fsanitize={sanitizer}", "-o", sanitizer, "-xc", "-", input=MISUSE)
                self.need(self.dir / sanitizer)
                done = self.call(XTRACK, "-o", "sanitized", "env", "./launcher", f"./{sanitizer}")
                self.assertRegex(done.stderr, f"{sanitizer} was not traced: .*sanitizer")
        done = self.call(XTRACK, "-o", "sanitized", "env", "./launcher", "./address", "beyond", status=1)
        self.assertIn("heap-buffer-overflow", done.stderr)

    @needs("strace")
    def test_strace(self):
        self.need("strace", "-o", "/dev/null", "true")
        trace = self.record("strace", "-f", "-o", "calls", self.subject, "plain")
        self.assertEqual(self.cost(trace, "kept_blocks"), KEPT)

    @needs("gdb", CHECK_ALL)
    def test_gdb(self):
        gdb = "gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "break kept_blocks", "-ex", "run"
        if "Breakpoint 1, " not in self.call(*gdb, "--args", self.subject, "plain", status=None).stdout:
            self.skipTest("needs ptrace")
        done = self.call(XTRACK, "--raw", "-o", "debugged", *gdb, "-ex", "continue",
                         "--args", self.subject, "plain")
        self.assertRegex(done.stdout, r"(?s)Breakpoint 1, .*done\n.*exited normally")
        self.assertGreaterEqual(self.cost("debugged.zst", self.subject.name, "allocations"), KEPT)


if __name__ == "__main__":
    unittest.main()
