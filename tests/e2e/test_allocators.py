"""Allocators that no preload reaches: linked in, collected, pooled or hidden. And shared memory."""
import unittest

from harness import PRINT, XTRACK, Case, needs, require, require_attach

JEMALLOC = ["-l:libjemalloc_pic.a", "-lm"]
PRIVATE_LIBRARY = """
#include <stddef.h>
void *private_mallocx(size_t, int), private_sdallocx(void *, size_t, int), *volatile sink;
void library_keeps(void) { private_sdallocx(private_mallocx(50, 0), 50, 0); sink = private_mallocx(700, 0); }
"""
LOADS_LIBRARY = """
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>
static void *idle(void *unused) { pause(); return unused; }
int main(void)
{
    pthread_create(&(pthread_t){ 0 }, 0, idle, 0);
    void (*keeps)(void) = dlsym(dlopen("./private.so", RTLD_NOW), "library_keeps");
    for (int i = 0; i < 1000; i++)
        keeps();
}
"""
RELOADS_PLUGIN = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#ifdef PLUGIN
void *volatile sink;
__attribute__((constructor)) void plugin_starts(void) { free(sink = realloc(calloc(1, 10), 500)); }
#else
int main(void)
{
    for (int i = 0; i < 20; i++)
        dlclose(dlmopen(LM_ID_NEWLM, "./plugin.so", RTLD_NOW));
}
#endif
"""
INLINED = """
#include <stdlib.h>
void *volatile cached;
__attribute__((noipa)) void *je_malloc_default(size_t size) { return malloc(size); }
__attribute__((noipa)) void je_free_default(void *block) { free(block); }
void *je_mallocx(size_t size, int flags) { return cached ?: je_malloc_default(size); }
void je_sdallocx(void *block, size_t size, int flags) { if (!cached) je_free_default(block); }
__attribute__((flatten)) int main(void) { je_sdallocx(je_mallocx(5, 0), 5, 0); }
"""
BUMPS = """
#include <string.h>
#include <sys/mman.h>
int main(void) { return !memset(mmap(0, 50000000, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 50000000); }
"""
SLICES = """
void *g_list_prepend(void *, void *), *volatile list;
int main(void) { for (int i = 0; i < 50000; i++) list = g_list_prepend(list, 0); }
"""


def codes(report):
    return [finding["code"] for finding in report["findings"]]


class Allocators(Case):
    def build_text(self, name, text, *flags):
        (self.dir / f"{name}.c").write_text(text)
        return self.build(self.dir / f"{name}.c", *flags, name=name)


class Patched(Allocators):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        require_attach()  # which needs the same code
        require("libjemalloc_pic.a")
        cls.jemalloc = cls.build("linked_allocator.cpp", "-fno-builtin", *JEMALLOC, name="with_jemalloc")

    def assert_counted_once(self, trace):
        report = self.json(trace)
        self.assertEqual([self.cost(trace, "pass"), self.cost(trace, "pass", "leaked")], [10000, 0])
        self.assertEqual([self.cost(trace, "lose", "leaked"), self.cost(trace, "hold(int)", "leaked")], [1000000, 300000])
        self.assertNotIn("missed_frees", codes(report))
        self.assertEqual(self.cost(trace, "", "allocations", "--ledger", "mapped"), 0)
        return report

    def test_jemalloc_with_the_leak_check(self):
        report = self.assert_counted_once(self.record(self.jemalloc))
        self.assertEqual([site["function"] for site in report["sections"]["lost"]], ["lose()"])
        self.assertGreater(report["totals"]["lost_bytes"], 900000)

    def test_other_builds(self):
        self.assert_counted_once(self.record(self.build("linked_allocator.cpp", "-fno-builtin", "-no-pie", *JEMALLOC)))
        self.assert_counted_once(self.record("--unwinder", "verify", self.jemalloc))

    @needs("libtcmalloc_minimal.a")
    def test_tcmalloc(self):
        self.assert_counted_once(self.record(self.build("linked_allocator.cpp", "-fno-builtin", "-l:libtcmalloc_minimal.a")))

    def test_in_a_forked_child_and_after_exec(self):
        self.assert_counted_once(self.record(self.jemalloc, "fork"))
        trace = self.record("sh", "-c", f"{self.jemalloc}; {self.jemalloc}")
        self.assertEqual(self.cost(trace, "lose", "leaked"), 2000000)

    def test_calls_count_after_an_exception(self):
        trace = self.record(self.jemalloc, "throw")
        self.assertEqual(self.cost(trace, "after_exception"), 50)
        self.assert_counted_once(trace)

    def test_sampled(self):
        self.assertAlmostEqual(self.cost(self.record("--sample=4K", self.jemalloc), "lose", "leaked") / 1000000, 1, delta=0.4)

    def test_after_an_attach(self):
        server = self.start(self.jemalloc, "serve")
        server.stdout.readline()
        for _ in range(2):
            report = self.json(self.record("--pid", server.pid, "--duration", "300ms"))
            site = report["sections"]["leaked"][0]
            self.assertEqual((site["function"], site["leaked_bytes"]), ("lose()", 1000 * site["allocations"]))
            self.assertGreater(self.cost("trace.zst", "pass"), 0)
        self.assertIsNone(server.poll())

    def private_jemalloc(self):
        archive = self.call("cc", "-print-file-name=libjemalloc_pic.a").stdout.strip()
        self.call("sh", "-c", f"""cp {archive} libprivate.a && ar d libprivate.a jemalloc_cpp.pic.o &&
            nm -g --defined-only libprivate.a | awk 'NF == 3 && $3 !~ /^(je_|DW)/ {{ print $3, "private_" $3 }}' | sort -u > names &&
            objcopy --redefine-syms=names libprivate.a""")
        return ["libprivate.a", "-lm"]

    def test_stripped_is_incomplete(self):
        text = PRIVATE_LIBRARY + "int main(void) { for (int i = 0; i < 1000; i++) library_keeps(); }"
        program = self.build_text("prefixed", text, "-fno-inline", *self.private_jemalloc())
        trace = self.record(program)
        self.assertEqual([self.cost(trace, "library_keeps"), self.cost(trace, "library_keeps", "leaked")], [2000, 700000])
        self.call("strip", program)
        refused = self.call(PRINT, self.record(program), "--budget", "leaked=0", status=3)
        self.assertIn("has jemalloc linked in", " ".join(refused.stdout.split()))
        self.assertNotIn("optimiser", refused.stdout)

    def test_in_a_library_that_is_loaded_beside_threads(self):
        (self.dir / "exports").write_text("{ global: library_keeps; local: *; };")
        self.build_text("private.so", PRIVATE_LIBRARY, "-shared", "-fPIC", "-Wl,--version-script=exports",
                        *self.private_jemalloc())
        # Debian's build takes static TLS, of which a library that is loaded late gets little.
        trace = self.record(self.build_text("loads", LOADS_LIBRARY), env={"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"})
        self.assertEqual(self.cost(trace, "library_keeps", "leaked"), 700000)
        self.assertIsNone(self.json(trace)["totals"]["lost_bytes"])

    def test_a_fast_path_that_is_inlined_is_incomplete(self):
        program = self.build_text("inlined", INLINED, "-fno-builtin")
        self.assertIn("the compiler inlined it into main", " ".join(self.report(self.record(program), status=3).split()))

    def test_own_malloc_keeps_the_callers_registers(self):
        program = self.build("own_allocator.c", "-fno-builtin")
        self.assertEqual(self.call(XTRACK, "-o", "own", program).stdout, self.call(program).stdout)
        site = next(site for site in self.json("own.zst")["sections"]["leaked"] if site["allocations"] == 5000)
        self.assertEqual((site["function"], site["leaked_bytes"]), ("main", 4000))

    def test_an_entry_that_cannot_be_patched_is_named(self):
        program = self.build_text("tiny", "char pool[99999], *next = pool;\n"
                                  "void *malloc(unsigned long size) { return (next += (size + 15) & -16) - ((size + 15) & -16); }\n"
                                  '__asm__(".globl free; .type free, @function; free: ret; .size free, 1");\n'
                                  "int main(void) { return !malloc(5); }\n", "-fno-builtin")
        self.assertIn("the code of free cannot be patched safely", " ".join(self.report(self.record(program), status=3).split()))

    def test_a_namespace_is_patched_before_its_constructors_each_time(self):
        self.build_text("plugin.so", RELOADS_PLUGIN, "-DPLUGIN", "-shared", "-fPIC", "-fno-builtin")
        trace = self.record(self.build_text("reloads", RELOADS_PLUGIN))
        self.assertEqual([self.cost(trace, "plugin_starts"), self.cost(trace, "plugin_starts", "leaked")], [40, 0])

    @needs("libgc.so")
    def test_boehms_collector(self):
        for library in "-lgc", "-l:libgc.a":
            with self.subTest(library=library):
                done = self.call(XTRACK, "-o", "gc", self.build("collected_blocks.c", library))
                self.assertEqual(done.stdout, "called back\n")
                self.assertEqual([self.cost("gc.zst", "keep", "leaked"), self.cost("gc.zst", "drop")], [1000000, 100000])
                self.assertLess(self.cost("gc.zst", "drop", "leaked"), 1000000)
                self.assertNotIn("missed_frees", codes(self.json("gc.zst")))


class Unpatched(Allocators):
    def test_shared_memory(self):
        trace = self.record(self.build("shared_segments.c", "-lrt"))
        for function, mappings in ("system_v", 2), ("posix", 2), ("plain_file", 0):
            self.assertEqual(self.cost(trace, function, "allocations", "--ledger", "mapped"), mappings)
            self.assertEqual(self.cost(trace, function, "leaked", "--ledger", "mapped"), mappings // 2 << 20)

    def test_memory_without_allocations_is_no_silent_zero(self):
        found = codes(self.json(self.record(self.build_text("bumps", BUMPS))))
        self.assertIn("hidden_pool", found)
        self.assertNotIn("few_allocations", found)

    @needs("libglib-2.0.so.0")
    def test_glibs_slices(self):
        program = self.build_text("slices", SLICES, "-l:libglib-2.0.so.0")
        pooled, unpooled = self.json(self.record(program)), self.json(self.record("--unpool", program))
        self.assertGreaterEqual(unpooled["totals"]["allocations"], 50000)
        self.assertNotIn("hidden_pool", codes(unpooled))
        # GLib has no such pool from 2.76 on.
        self.assertEqual("hidden_pool" in codes(pooled), pooled["totals"]["allocations"] < 50000)


if __name__ == "__main__":
    unittest.main()
