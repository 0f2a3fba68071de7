"""Kernels on which /proc/PID/mem does not override the protection of pages, as in Debian unstable."""
import unittest

from harness import XTRACK, needs, require_attach
from test_attach import AttachCase

KEEPS_IN_PROTECTED_PAGE = """
#include <stdlib.h>
#include <sys/mman.h>
void *volatile sink;
int main(void)
{
    void **page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 100; i++)
        page[i] = malloc(700);
    mprotect(page, 4096, PROT_NONE);
    for (int i = 0; i < 100; i++)
        sink = malloc(1);
    sink = NULL;
}
"""


def setUpModule():
    require_attach()


class Kernels(AttachCase):
    def each_kernel(self, check):
        imitation = self.build("protected_memory.c", "-shared", "-fPIC", "-U_FORTIFY_SOURCE")
        for mode in "ptrace", "never":
            with self.subTest(mode):
                (self.dir / "trace.zst").unlink(missing_ok=True)
                check(["env", f"LD_PRELOAD={imitation}", f"FORCE_OVERRIDE={mode}", "ASAN_OPTIONS=verify_asan_link_order=0"])

    def test_attaching_through_a_thread_that_is_not_the_main_one(self):
        program = self.build("attach_states.c")

        def check(under):
            target = self.launch(program, "with_small_stack")
            self.settle(target.pid)
            self.check_recorded_to_the_end(target, under=under)
        self.each_kernel(check)

    @needs("libjemalloc_pic.a")
    def test_a_linked_in_allocator(self):
        program = self.build("linked_allocator.cpp", "-fno-builtin", "-l:libjemalloc_pic.a", "-lm")

        def check(under):
            self.call(*under, XTRACK, "-o", "trace", program)
            self.assertEqual(self.cost("trace.zst", "lose", "leaked"), 1000000)
        self.each_kernel(check)

    def test_a_protected_page_keeps_a_block(self):
        (self.dir / "keeps.c").write_text(KEEPS_IN_PROTECTED_PAGE)
        program = self.build(self.dir / "keeps.c", "-fno-builtin", "-O0")

        def check(under):
            self.call(*under, XTRACK, "-o", "trace", program)
            self.assertIn(self.json("trace.zst")["totals"]["lost_bytes"], range(90, 101))
        self.each_kernel(check)


if __name__ == "__main__":
    unittest.main()
