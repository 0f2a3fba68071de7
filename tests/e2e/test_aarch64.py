"""What only AArch64 has: signed return addresses, SVE, SME and memory tags."""
import os
import pathlib
import platform
import re
import unittest

from harness import ROOT, XTRACK, Case
from test_attach import AttachCase

OLD_LIBUNWIND = "/aarch64/old-libunwind/lib"  # see tests/aarch64/prepare
FEATURES = re.findall(r"\w+", pathlib.Path("/proc/cpuinfo").read_text())


@unittest.skipUnless(platform.machine() == "aarch64", "needs AArch64")
class Extensions(Case):
    def stacks(self, program, *flags, **options):
        self.cost(self.record(*flags, program, **options), "")
        return sorted((self.dir / "folded").read_text().splitlines())

    def frame_shapes(self, protection):
        source, flags = ROOT / "tests/cases/frame_shapes.c", ["-fno-builtin", f"-mbranch-protection={protection}"]
        return self.build(source, *flags, self.build(source, *flags, "-c", "-DBARE", name="bare.o"))

    @unittest.skipUnless("paca" in FEATURES, "needs pointer authentication")
    def test_every_way_of_signing_gives_the_same_stacks(self):
        wanted = self.stacks(self.frame_shapes("none"))
        self.assertEqual(self.cost("trace.zst", "main"), 9000)
        for protection in "standard", "pac-ret+leaf+b-key":
            program = self.frame_shapes(protection)
            for unwinder in "cached", "libunwind":
                with self.subTest(protection=protection, unwinder=unwinder):
                    self.assertEqual(self.stacks(program, "--unwinder", unwinder), wanted)

    @unittest.skipUnless(os.path.isdir(OLD_LIBUNWIND), "needs libunwind 1.6")
    def test_a_libunwind_that_knows_no_signatures_is_set_aside(self):
        program = self.frame_shapes("standard")
        wanted = self.stacks(program)
        for unwinder in "libunwind", "verify":
            with self.subTest(unwinder):
                options = {"env": {"LD_LIBRARY_PATH": OLD_LIBUNWIND}, "status": None}
                self.assertEqual(self.stacks(program, "--unwinder", unwinder, **options), wanted)
                self.assertIn("cannot follow signed return addresses", " ".join(self.report("trace.zst").split()))

    def test_an_allocation_during_lazy_binding(self):
        (self.dir / "lazy.c").write_text("#include <stdlib.h>\nvoid *volatile kept; static void chosen(void) {}\n"
                                         "static void *choose(void) { kept = malloc(7); return chosen; }\n"
                                         'void bound(void) __attribute__((ifunc("choose")));')
        (self.dir / "user.c").write_text("void bound(void); __attribute__((noinline)) int use(void) { bound(); return 0; }\n"
                                         "int main(void) { volatile int status = use(); return status; }")
        library = self.build(self.dir / "lazy.c", "-shared", "-fPIC", name="lazy.so")
        stack, = self.stacks(self.build(self.dir / "user.c", library, "-Wl,-z,lazy", "-fno-ipa-cp"))
        self.assertRegex(stack, r"main[^;]*;use[^;]*;ld-linux.*choose")

    @unittest.skipUnless("bti" in FEATURES, "needs BTI")
    def test_a_linked_allocators_function_without_a_landing_pad(self):
        program = self.build("aarch64_no_landing_pad.c", "-fno-builtin", "-fno-optimize-sibling-calls",
                             "-mbranch-protection=standard")
        self.assertIn("BTI", self.call("readelf", "-n", program).stdout)
        self.assertEqual(self.call(XTRACK, "-o", "pad", program).stdout, "the child has ended with 0\n")
        self.assertEqual(self.cost("pad.zst", "in_child"), 1)

    @unittest.skipUnless("sve" in FEATURES, "needs SVE")
    def test_a_frame_that_holds_sve_vectors(self):
        for pointer in "-fomit-frame-pointer", "-fno-omit-frame-pointer":
            program = self.build("aarch64_vectors.c", "-march=armv8.2-a+sve", pointer)
            for unwinder in "cached", "libunwind":
                with self.subTest(pointer=pointer, unwinder=unwinder):
                    stack, = self.stacks(program, "--unwinder", unwinder)
                    self.assertRegex(stack, r"main.*;outer.*;with_vectors.*;innermost.* 2000$")

    @unittest.skipUnless("mte" in FEATURES, "needs memory tagging")
    def test_blocks_with_memory_tags(self):
        env = {"GLIBC_TUNABLES": "glibc.mem.tagging=3"}
        (self.dir / "tag.c").write_text("#include <stdlib.h>\nint main(void) { return !((long)malloc(1) >> 56); }")
        if self.call(self.build(self.dir / "tag.c", "-fno-builtin"), env=env, status=None).returncode != 0:
            self.skipTest("this glibc tags no memory")
        program = self.build("heap_graph.c")
        for words in ["1"], ["2", "thread"]:
            printed = self.call(XTRACK, "-o", "graph", program, *words, env=env).stdout
            report = self.json("graph.zst")
            self.assertEqual((report["complete"], report["missed_frees"]), (True, 0))
            self.assertEqual("lost: {lost_bytes} {lost_allocations}\n".format(**report["totals"]), printed)
        trace = self.record("--sample=1000", self.build("busy_threads.c"), 2, 20000, env=env)
        self.assertGreater(self.cost(trace, "hand_over"), 20000)
        self.assertEqual(self.cost(trace, "hand_over", "leaked"), 0)


@unittest.skipUnless("sme" in FEATURES, "needs SME")
class Matrix(AttachCase):
    def test_a_thread_that_uses_it_is_not_borrowed(self):
        target = self.launch(self.build("aarch64_matrix.c"), "alone")
        self.check_refused(target.pid, "is using the matrix extension")
        self.finish(target, "x")

    def test_its_state_survives_an_attach_and_the_pause_of_a_leak_check(self):
        target = self.launch(self.build("aarch64_matrix.c"), "beside_another_thread")
        self.detach(self.attach(target.pid, "--leak-check=1h"))
        self.assertEqual(self.json("trace.zst")["totals"]["lost_bytes"], 0)
        self.check_recorded_to_the_end(target)


if __name__ == "__main__":
    unittest.main()
