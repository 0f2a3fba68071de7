"""A budget that is met says what it leaves out, and only the runtimes' one-off blocks are hidden from it."""
import pathlib
import re
import unittest

from harness import CHECK_ALL, PRINT, PROGRAMS, Case, needs

CAVEAT = "but a child process could not be traced"


class UntracedChildren(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        (cls.dir / "idle.c").write_text("int main(void) { return 0; }\n")
        cls.whole = cls.record("sh", "-c", f"{cls.build(cls.dir / 'idle.c')}; :", name="whole")

    def check_verdicts(self, *traces, cause):
        arguments = *traces, "--budget", "peak=1G"
        done = self.call(PRINT, *arguments)
        self.assertRegex(" ".join(done.stdout.split()), f"BUDGETS met peak=1G: [^:]*{CAVEAT}")
        self.assertRegex(done.stderr, f"budget peak=1G met: .*{CAVEAT}")
        self.assertRegex(self.report(*arguments, "--markdown"), f"(?s)^## [^\n]*{CAVEAT}\n.*\n- Met [^\n]*{CAVEAT}\n")
        (budget,) = self.json(*arguments)["budgets"]
        self.assertEqual(budget["verdict"], "met")
        self.assertRegex("\n".join(budget["untraced"]), cause)

    def test_a_static_child_on_either_side(self):
        child = self.build(self.dir / "idle.c", "-static", name="static")
        trace = self.record("sh", "-c", f"{child}; :")
        self.check_verdicts(trace, cause="static was not traced")
        self.check_verdicts(self.whole, trace, cause="static was not traced")
        self.check_verdicts(self.whole, "-d", trace, cause="^Baseline: .*static was not traced")
        self.assertNotIn(CAVEAT, self.report(trace, "--budget", "peak=0", status=1))

    def test_a_child_with_its_own_malloc(self):
        child = self.build("own_malloc.c")
        self.check_verdicts(self.record("sh", "-c", f"{child}; :"), cause="own_malloc defines its own malloc")

    def test_no_caveat_when_all_were_traced(self):
        done = self.call(PRINT, self.whole, "--budget", "peak=1G", "--markdown")
        self.assertNotIn(CAVEAT, done.stdout)
        self.assertEqual(done.stderr, "")
        self.assertEqual(self.json(self.whole, "--budget", "peak=1G")["budgets"][0]["untraced"], [])


class NoSampleHit(Case):
    def test_a_total_of_zero_has_a_bound_and_the_verdict_is_an_estimate(self):
        (self.dir / "idle.c").write_text("int main(void) { return 0; }\n")
        trace = self.record("--sample=1M", self.build(self.dir / "idle.c"))
        arguments = trace, "--budget", "leaked=0"
        text = self.report(*arguments)
        self.assertIn("total memory leaked: 0B (estimated, +/-3.00M)", text)
        self.assertIn("leaked=0: leaked is 0B (estimated, +/-3.00M)", text)
        self.assertIn(": budgets met (estimated)\n", self.report(*arguments, "--markdown"))
        report = self.json(*arguments)
        self.assertEqual(report["budgets"][0]["error"], 3000000)
        self.assertEqual(set(report["totals"]["error"].values()), {3000000})
        (increase,) = self.json(trace, "-d", trace, "--budget", "leaked=+0")["budgets"]
        self.assertGreater(increase["error"], 3000000)


def leaks(report):
    found = {}
    for site in report["sections"]["leaked"]:
        found[site["function"]] = found.get(site["function"], 0) + site["leaked_bytes"]
    return found


class LibcCalls(Case):
    """With the system's libc, whether or not its debug symbols are installed."""
    environment = {}

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.build("runtime_calls.c", "-DPLUGIN", "-shared", "-fPIC", name="plugin.so")
        cls.subject = cls.build("runtime_calls.c", "-O1", "-rdynamic", "-ldl", "-Wl,--enable-new-dtags")

    def trace(self, count, calls, *flags, name="trace"):
        return self.record(*flags, self.subject, count, *calls.split(), name=name, env=self.environment)

    def leaks(self, count, calls):
        return leaks(self.json(self.trace(count, calls), "-n", "99", "--alloc-fn", "start"))

    def test_what_is_cached_is_hidden_however_often_it_is_used(self):
        self.assertEqual(self.leaks(300, "use_setenv use_stdio use_locales use_zones use_names use_plugin"), {})
        self.assertEqual(self.leaks(300, "use_exit_handler use_detached use_quick_end"), {})
        self.assertEqual(self.leaks(200, "use_crowd"), {})

    def test_a_start_up_is_hidden(self):
        self.assertEqual(self.leaks(3, "keep_setenv keep_large_setenv keep_unjoined keep_plugin keep_zone"), {})
        self.assertEqual(self.leaks(60, "keep_running keep_fork_handler"), {})

    def test_each_process_has_its_own_limit(self):
        self.assertEqual(self.leaks(80, "use_children"), {})
        self.assertEqual(leaks(self.json(*[self.trace(40, "keep_setenv")] * 3)), {})

    def test_what_grows_with_the_calls_is_shown(self):
        for count, call, least_each in ((100, "keep_setenv", 108), (10, "keep_large_setenv", 9000),
                                        (30, "keep_unjoined", 256), (200, "keep_running", 256),
                                        (100, "keep_plugin", 1000), (1000, "keep_zone", 16),
                                        (5000, "keep_fork_handler", 32), (10, "keep_stream", 4096),
                                        (10000, "keep_resolver", 8), (5000, "keep_destructor", 32)):
            with self.subTest(call):
                found = self.leaks(count, f"use_stdio {call}")
                self.assertGreaterEqual(found.get(call, 0), count * least_each)
                self.assertNotIn("use_stdio", found)
        self.assertEqual(self.leaks(30, "keep_unjoined_locals").get("touch_scratch"), 30 * 10000)

    def test_a_result_is_shown_from_the_first_call(self):
        calls = "keep_stream keep_pattern keep_locale keep_converter keep_addresses"
        self.assertEqual(set(self.leaks(1, calls)), set(calls.split()))

    def test_only_the_process_beyond_the_limit_leaks(self):
        few, many = self.trace(2, "keep_setenv", name="few"), self.trace(100, "keep_setenv", name="many")
        alone, both = self.json(many), self.json(few, many)
        self.assertEqual([process["leaked_bytes"] for process in both["processes"]],
                         [0, alone["totals"]["leaked_bytes"]])
        self.assertEqual(leaks(both), leaks(alone))
        self.assertEqual(leaks(self.json(many, "-d", few)), leaks(alone))
        (self.dir / "rules").write_text("leak:keep_setenv\n")
        hidden = self.json(few, many, "--suppressions", "rules")
        self.assertEqual([owner["leaked_bytes"] for owner in (hidden["totals"], *hidden["processes"])], [0, 0, 0])

    def test_a_hint_says_why_the_runtime_keeps_them(self):
        self.assertIn("never frees a value", str(self.json(self.trace(100, "keep_setenv"))["findings"]))
        self.assertNotIn("never frees a value", str(self.json(self.trace(2, "keep_setenv"))["findings"]))

    def test_a_raw_trace_leaks_the_same(self):
        for count, calls in ((1, "use_stdio use_zones use_locales keep_pattern"), (100, "use_stdio keep_setenv")):
            named, raw = (self.json(self.trace(count, calls, *flags))["totals"] for flags in ([], ["--raw"]))
            self.assertEqual(raw["leaked_bytes"], named["leaked_bytes"])
            self.assertEqual(raw["suppressed_bytes"], named["suppressed_bytes"])


@needs(CHECK_ALL)
class LibcCallsWithoutDebugSymbols(LibcCalls):
    """With a copy of libc under another build-id, for which there are none."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        original = pathlib.Path(re.search(r"libc\.so\.6 => (\S+)", cls.call("ldd", cls.subject).stdout)[1])
        build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", cls.call("readelf", "-n", original).stdout)[1])
        cls.libc = cls.dir / "libc.so.6"
        cls.libc.write_bytes(original.read_bytes().replace(build_id, build_id[::-1]))
        cls.environment = {"LD_LIBRARY_PATH": str(cls.dir)}

    def test_a_raw_trace_from_elsewhere_hides_no_more(self):
        calls = "use_stdio keep_pattern keep_unjoined"
        named, raw = self.trace(30, calls, name="named"), self.trace(30, calls, "--raw", name="raw")
        self.addCleanup(self.libc.rename(self.dir / "moved").rename, self.libc)
        report = self.json(raw)
        self.assertGreaterEqual(report["totals"]["leaked_bytes"], self.json(named)["totals"]["leaked_bytes"])
        self.assertIn("not found by build-id", str(report["findings"]))


class OtherRuntimes(Case):
    def leaked(self, *command, **options):
        return self.json(self.record(*command, **options))["totals"]["leaked_bytes"]

    def check(self, program, leak=100, **options):
        self.assertEqual(self.leaked(program, **options), 0)
        self.assertEqual(self.leaked(program, "leak", **options), leak)

    def test_libgomp(self):
        self.check(self.build("clean_openmp.c", "-fopenmp"), leak=400)

    @needs("clang", "libomp.so.5")
    def test_libomp(self):
        self.check(self.build("clean_openmp.c", "-fopenmp", compiler="clang"), leak=400)

    @needs("gfortran")
    def test_fortran(self):
        self.check(self.build("clean_runtime.f90", compiler="gfortran"))

    @needs("rustc")
    def test_rust(self):
        self.call("rustc", "-O", "-o", "rust", PROGRAMS / "clean_runtime.rs")
        self.check(self.dir / "rust", env={"RUST_BACKTRACE": "1"})

    def test_libstdcxx_in_a_stripped_module(self):
        program = self.build("linked_in_runtime.cpp", "-s", "-static-libstdc++")
        self.check(program, leak=72000 + 72704 + 73728 + 8192)
        library = self.build("linked_in_runtime.cpp", "-s", "-static-libstdc++", "-shared", "-fPIC", name="pool.so")
        self.assertEqual(self.leaked(self.build("linked_in_runtime.cpp", "-Wl,--no-as-needed", library)), 0)

    def test_a_linked_in_cxx_runtime(self):
        self.assertEqual(self.leaked(self.build("clean_runtime.cpp", "-static-libstdc++", "-static-libgcc", "-ldl")), 0)

    def test_namesakes_of_libcs_functions_are_the_users(self):
        (self.dir / "gconv").mkdir()
        program = self.build("namesakes.c", "-fno-builtin", name="gconv/libc-2.app")
        names = "start_thread", "_start", "strndup", "tzset_internal", "nss_load", "setlocale", "GOMP_parallel"
        self.assertEqual(leaks(self.json(self.record(program))), {name: 101 + i for i, name in enumerate(names)})


if __name__ == "__main__":
    unittest.main()
