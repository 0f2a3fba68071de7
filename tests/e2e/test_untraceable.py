"""What cannot be traced is named, with its cause, whether it is the program or one of its children."""
import os
import platform
import shutil
import unittest

from fault_support import KEPT, NOBODY, SubjectCase
from harness import PRINT, PROGRAMS, XTRACK, require

SOURCE = PROGRAMS / "fault_subject.c"
EXIT_32 = ".globl _start\n_start: movl $1, %eax\nxorl %ebx, %ebx\nint $0x80\n"
RUNTIMES = {"-static": "libc.a", "-static-pie": "libc.a", "-fsanitize=address": "libasan.so",
            "-fsanitize=thread": "libtsan.so", "-fsanitize=undefined": "libubsan.so"}


class Untraceable(SubjectCase):
    def variant(self, name, compiler, *flags):
        require(compiler, *(RUNTIMES[flag] for flag in flags if flag in RUNTIMES and compiler != "clang"))
        self.call(compiler, "-D_GNU_SOURCE", "-pthread", *flags, "-o", name, SOURCE)
        self.need(self.dir / name, "plain")
        return self.dir / name

    def check_child(self, program, cause, **options):
        """It runs as usual, its neighbours are recorded, and both xtrack and the report name it."""
        native = self.call(program, "plain", **options)
        done = self.call(XTRACK, "-o", "child", "sh", "-c", f"{program} plain 2>errors && {self.subject} plain",
                         **options)
        self.assertEqual(done.stdout, native.stdout + "done\n")
        self.assertEqual((self.dir / "errors").read_text(), "")
        report = self.call(PRINT, "child.zst")
        for text in done.stderr, report.stdout + report.stderr:
            self.assertRegex(" ".join(text.split()), f"{program.name} .*{cause}")
        self.assertEqual(self.cost("child.zst", "kept_blocks"), KEPT)

    def check_refused(self, program, cause):
        done = self.call(XTRACK, "-q", "-o", "refused", program, "plain", status=125)
        self.assertRegex(done.stderr, f"{program.name} cannot be traced: .*{cause}")
        self.assertFalse((self.dir / "refused.zst").exists())
        self.check_child(program, cause)

    def check_sanitizer(self, program):
        done = self.call(XTRACK, "-q", "-o", "sanitized", program, "plain", 4, status=4)
        self.assertEqual(done.stdout, "done\n")
        self.assertRegex(done.stderr, "cannot be traced: .*sanitizer")
        self.assertFalse((self.dir / "sanitized.zst").exists())
        self.check_child(program, "sanitizer")

    def setUp(self):
        os.environ.update(ASAN_OPTIONS="detect_leaks=0", LSAN_OPTIONS="detect_leaks=0")

    def test_static(self):
        self.check_refused(self.variant("static", "cc", "-static"), "statically linked")

    def test_static_pie(self):
        self.check_refused(self.variant("static-pie", "cc", "-static-pie", "-fPIE"), "statically linked")

    def test_script_with_a_static_interpreter(self):
        script = self.dir / "script"
        script.write_text(f"#!{self.variant('interpreter', 'cc', '-static')} plain\n")
        script.chmod(0o755)
        self.check_refused(script, "statically linked")

    def test_musl(self):
        self.check_refused(self.variant("on-musl", "musl-gcc"), "musl")

    @unittest.skipUnless(platform.machine() == "x86_64", "is written for x86-64")
    def test_32_bit(self):
        (self.dir / "narrow.s").write_text(EXIT_32)
        self.call("cc", "-m32", "-nostdlib", "-static", "-o", "narrow", "narrow.s")
        self.need("sh", "-c", "./narrow")
        self.check_refused(self.dir / "narrow", "32-bit")

    def test_set_uid(self):
        self.open_to_others()
        program = self.dir / "changes-user"
        shutil.copy(shutil.which("id"), program)
        os.chown(program, NOBODY, NOBODY)
        program.chmod(0o4755)
        if self.call(program, "-u").stdout != f"{NOBODY}\n":
            self.skipTest("set-uid has no effect here")
        program.write_bytes(self.subject.read_bytes())
        program.chmod(0o4755)
        self.check_refused(program, "set-uid")

    def test_address_sanitizer_as_a_library(self):
        self.check_sanitizer(self.variant("gcc-asan", "gcc", "-fsanitize=address"))

    def test_address_sanitizer_linked_in(self):
        self.check_sanitizer(self.variant("clang-asan", "clang", "-fsanitize=address"))

    def test_thread_sanitizer(self):
        self.check_sanitizer(self.variant("gcc-tsan", "gcc", "-fsanitize=thread"))

    def test_undefined_behaviour_sanitizer_is_no_obstacle(self):
        trace = self.record(self.variant("ubsan", "gcc", "-fsanitize=undefined"), "plain")
        self.assertEqual(self.cost(trace, "kept_blocks"), KEPT)

    def test_preloaded_sanitizer_still_runs(self):
        runtime = self.call("gcc", "-print-file-name=libasan.so").stdout.strip()
        command = "env", f"LD_PRELOAD={runtime}", self.subject, "plain"
        if not os.path.isabs(runtime):
            self.skipTest("needs libasan.so")
        self.need(*command)
        done = self.call(XTRACK, "-o", "preloaded", *command)
        self.assertEqual(done.stdout, "done\n")
        self.assertRegex(done.stderr, "not traced: .*sanitizer")
        done = self.call(*command[:2], XTRACK, "-o", "preloaded", *command[2:])
        self.assertEqual(done.stdout, "done\n")
        self.assertRegex(done.stderr, "cannot be traced: .*sanitizer")

    def test_own_malloc(self):
        program = self.build("own_malloc.c", "-fno-builtin")
        done = self.call(XTRACK, "-q", "-o", "own", program)
        self.assertEqual(done.stdout, "done\n")
        for text in done.stderr, self.call(PRINT, "own.zst", status=3).stderr:
            self.assertIn("defines its own malloc", text)
        self.check_child(program, "defines its own malloc")


if __name__ == "__main__":
    unittest.main()
