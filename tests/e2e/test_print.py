"""xtrack_print on one trace: sections, flags, suppressions, outputs and failures."""
import os
import pty
import re
import subprocess
import unittest

from harness import CHECK_ALL, PRINT, ROOT, SCENARIOS, Case, needs

HEADINGS = ["MOST CALLS TO ALLOCATION FUNCTIONS", "PEAK MEMORY CONSUMERS", "MEMORY LEAKS", "MOST TEMPORARY ALLOCATIONS"]
CLOSING = re.compile(r"""^total runtime: \d+\.\d\ds\.
calls to allocation functions: \d+ \(\d+/s\)
temporary memory allocations: \d+ \(\d+/s\)
peak heap memory consumption: [\d.]+[BKM]
peak RSS \(including heaptrack overhead\): [\d.]+[BKM]
total memory leaked: 248\.00K
suppressed leaks: [\d.]+[BK]
\Z""", re.MULTILINE)


def leaks(report):
    return {site["function"]: site["leaked_bytes"] for site in report["sections"]["leaked"]}


class Report(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.trace = cls.record(cls.build("report_subject.c", "-rdynamic"))

    def test_headings_and_closing_lines_are_heaptracks(self):
        text = self.report(self.trace)
        self.assertEqual([line for line in text.splitlines() if line in HEADINGS], HEADINGS)
        self.assertRegex(text, CLOSING)
        self.assertRegex(text, r"200\.00K  make_in_worker  at \S*report_subject\.c:\d+\n.*; via pool_get\n")
        self.assertLessEqual(max(map(len, text.splitlines()[1:])), 100)

    def test_every_spelling_of_a_flag(self):
        for flags in (["-l0"], ["-l", "0"], ["--print-leaks=no"], ["--print-leaks", "OFF"], ["--print-l", "false"]):
            self.assertNotIn("MEMORY LEAKS", self.report(*flags, self.trace), flags)
        self.assertIn("MEMORY LEAKS", self.report("-l0", "-l", self.trace))
        self.assertNotIn("  make_rows  ", self.report("-n", "0", "-f", self.trace))
        self.assertRegex(self.report("-s1", "--detect-wrappers=0", self.trace), r"from 3 other places")
        self.assertRegex(self.report("-m0", self.trace), r"\n +pool_get .*\n +make_rows .*\n +main .*\n\n")

    def test_help_and_manual_list_the_same_flags(self):
        manual = (ROOT / "man/xtrack_print.1").read_text().replace("\\-", "-")
        documented = re.findall(r"--[a-z-]+", "".join(re.findall(r"^\.TP\n(.*\n)", manual, re.MULTILINE)))
        self.assertCountEqual(documented, re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", self.report("-h"), re.MULTILINE))

    def test_a_wrapper_is_detected_or_named_and_looked_through(self):
        callers = {"make_in_worker": 200000, "make_rows": 40000, "make_in_child": 5000, "make_cells": 3000}
        self.assertEqual((leaks(self.json(self.trace)), self.json(self.trace)["wrappers"]), (callers, ["pool_get"]))
        self.assertEqual(leaks(self.json(self.trace, "--thread", "worker")), {"make_in_worker": 200000})
        self.assertEqual(leaks(self.json(self.trace, "--detect-wrappers=0")), {"pool_get": 248000})
        self.assertEqual(leaks(self.json(self.trace, "--detect-wrappers=0", "--alloc-fn", "pool_*")), callers)
        self.assertIn("--alloc-fn pool matches no function", self.report(self.trace, "--alloc-fn", "pool"))

    def test_suppressions_correct_sites_threads_and_processes(self):
        (self.dir / "rules").write_bytes("# ours\r\n leak:^make_in_worker$ \r\nleak:unused\r\n".encode("utf-16"))
        report = self.json(self.trace, "--suppressions", "rules", "--threads")
        self.assertEqual(report["totals"]["leaked_bytes"], 48000)
        self.assertEqual([(p["leaked_bytes"], p["ended"]) for p in report["processes"]],
                         [(43000, "exit 0"), (5000, "exit 7")])
        self.assertEqual([(t["allocations"], t["leaked_bytes"]) for t in report["threads"] if t["name"] == "worker"],
                         [(200, 0)])
        table = self.report(self.trace, "--suppressions", "rules", "--print-suppressions").split("Suppressions used:")[1]
        self.assertRegex(table, r"1 +200\.00K \^make_in_worker\$ \(rules\)\n +1 +777B make_registry \(embedded\)")
        self.assertEqual(self.json(self.trace, "--disable-embedded-suppressions")["totals"]["leaked_bytes"], 248777)

    def test_traces_add_up(self):
        one, three = self.json(self.trace, "--histograms"), self.json(*[self.trace] * 3, "--histograms")
        self.assertEqual(three["totals"], {key: 3 * value for key, value in one["totals"].items()})
        self.assertEqual(leaks(three), {function: 3 * size for function, size in leaks(one).items()})
        self.assertEqual(len(three["processes"]), 6)
        self.assertIn({"min_bytes": 64, "max_bytes": 127, "allocations": 1200, "allocated_bytes": 120000}, three["sizes"])

    def test_filters_apply_to_totals_and_files(self):
        self.assertEqual(self.json(self.trace, "--thread", "worker")["totals"]["allocations"], 200)
        self.assertEqual(self.cost(self.trace, "", "leaked", "--min-size", "50", "--max-size", "100"), 45000)
        self.assertIn("--filter-bt-function cells", self.report(self.trace, "--filter-bt-function", "cells", "-n0")
                      .replace("\n      ", " "))

    def test_a_filter_that_keeps_nothing_is_warned_of(self):
        for flags in (["--filter-bt-function", "misspelt"], ["--from", "1h"], ["--min-size", "1G"]):
            self.assertIn("warning: No block passes the filters", self.report(self.trace, *flags))
        self.assertNotIn("No block passes", self.report(self.trace, "-d", self.trace, "--min-size", "50"))

    def test_kernel_traffic_says_that_it_ignores_sizes(self):
        flags = (self.trace, "--kernel", "--max-size", "10")
        self.assertIn("blocks of all sizes count", self.report(*flags))
        self.assertIsNone(self.json(*flags)["kernel"]["user_space_percent"])

    def test_exports_that_ignore_the_baseline_say_so(self):
        done = self.call(PRINT, self.trace, "-d", self.trace, "-H", "sizes", "-F", "stacks")
        self.assertEqual(re.findall(r"(\S+) describes the newer side alone", done.stderr), ["sizes"])

    def test_a_second_baseline_is_refused(self):
        done = self.call(PRINT, self.trace, "-d", self.trace, "-d", self.trace, status=2)
        self.assertIn("a single baseline", done.stderr)

    def test_mappings_are_shown_apart(self):
        self.assertRegex(self.report(self.trace), r"MAPPED MEMORY\n(.*\n)+ +8\.39M  map_arena ")
        self.assertEqual(leaks(self.json(self.trace, "--ledger", "mapped")), {"map_arena": 8 << 20})

    def test_folded_stacks_run_from_the_root(self):
        (self.dir / "folded").write_text("stale\n" * 10000)
        self.report(self.trace, "-F", "folded", "--flamegraph-cost-type", "leaked")
        text = (self.dir / "folded").read_text()
        self.assertEqual(text, self.report(self.trace, "-F", "-", "--flamegraph-cost-type", "leaked"))
        self.assertCountEqual(text.replace(" (report_subject.c)", "").splitlines(), [
            "main;make_rows;pool_get 40000", "main;make_cells;pool_get 3000", "main;make_in_child;pool_get 5000",
            "worker;make_in_worker;pool_get 200000"])

    def on_terminal(self, **variables):
        master, slave = pty.openpty()
        with open(master, "rb", buffering=0) as screen, open(slave, "wb") as terminal:
            subprocess.run([PRINT, "-n0", self.trace], stdout=terminal, env={**os.environ, **variables}, check=True)
            return screen.read(4096)

    def test_colour_only_on_a_terminal_that_wants_it(self):
        self.assertIn(b"\033[", self.on_terminal(TERM="xterm", NO_COLOR=""))
        self.assertNotIn(b"\033", self.on_terminal(TERM="xterm", NO_COLOR="1"))
        self.assertNotIn("\033", self.report(self.trace))

    def test_failures_exit_2_with_the_cause_and_lose_nothing(self):
        (self.dir / "empty").write_text("")
        (self.dir / "notes").write_text("leak:a\nwrong\n")
        before = self.trace.read_bytes()
        for cause, *arguments in (
                ("no trace was named",), ("absent: No such file", "absent"), ("empty: the file is empty", "empty"),
                ("notes: not a trace", "notes", "-F", "fresh"), ("absent: No such file", "absent", "-F", "notes"),
                ("notes:2: expected leak:", self.trace, "--suppressions", "notes"),
                ("also an input", self.trace, "-F", self.trace), ("share one file", self.trace, "-F", "x", "-H", "./x"),
                ("/dev/full: ", self.trace, "-F", "/dev/full"), ("no/such: No such", self.trace, "-F", "no/such"),
                ("unknown option --colour", self.trace, "--colour"), ("ambiguous", self.trace, "--print"),
                ("needs a value", self.trace, "-d"), ("needs -d", self.trace, "--budget", "peak=+5%"),
                ("expected a size", self.trace, "--min-size", "big")):
            self.assertIn(cause, self.call(PRINT, *arguments, status=2).stderr)
        self.assertEqual(self.trace.read_bytes(), before)
        self.assertEqual((self.dir / "notes").read_text(), "leak:a\nwrong\n")
        self.assertFalse((self.dir / "fresh").exists() or (self.dir / "x").exists())

    def test_names_stay_text(self):
        name = "a;b|`c`</script>\033[31m"
        (self.dir / "odd").write_text(f"v 10400 3\nX odd\ns {len(name):x} {name}\ni 1 0 1\nt 1 0\na 5 1\n+ 0\nc 1\n")
        self.assertEqual(self.json("odd")["sections"]["leaked"][0]["function"], name)
        self.assertIn("a;b|`c`</script>\\x1b[31m", self.report("odd", "-t0"))
        self.assertIn("| `a;b\\|\\x60c\\x60</script>\\x1b[31m` | 5B |", self.report("odd", "--markdown", "-t0"))
        self.assertEqual(self.report("odd", "-F", "-", "-t0"), "a:b|`c`</script>\\x1b[31m 1\n")


class Runtimes(Case):
    def test_a_clean_program_leaks_nothing(self):
        totals = self.json(self.record(self.build("clean_runtime.cpp", "-ldl"), input="a\nb\n"))["totals"]
        self.assertEqual((totals["leaked_bytes"], totals["leaked_allocations"]), (0, 0))
        self.assertGreater(totals["suppressed_bytes"], 100000)

    def test_the_users_leaks_are_never_hidden(self):
        plugin = self.build("leaks_via_runtime.c", "-DPLUGIN", "-shared", "-fPIC", name="plugin.so")
        report = self.json(self.record(self.build("leaks_via_runtime.c", "-ldl"), plugin), "-n", "99")
        for way in ("strdup", "fopen", "opendir", "realpath", "iconv", "scandir", "getaddrinfo", "vasprintf"):
            self.assertIn(f"leak_{way}", leaks(report))
        self.assertLessEqual({111, 222, 333, 444}, set(leaks(report).values()))


@needs(CHECK_ALL)
class Scenarios(Case):
    def test_only_the_leak_grows(self):
        trace = self.record(self.build(SCENARIOS / "slow_leak.cpp"), "2")
        self.assertEqual([site["function"] for site in self.json(trace)["sections"]["growing"]],
                         ["SessionStore::remember(long)"])
        self.assertRegex(self.report(trace, env={"LC_ALL": "C"}), r"GROWING MEMORY\n.*/s  SessionStore.*\n +_\S+#  ")

    def test_sampled_figures_are_labelled(self):
        trace = self.record("--sample=16KiB", self.build(SCENARIOS / "slow_leak.cpp"), "1.5")
        report = self.json(trace)
        self.assertEqual((report["sample_bytes"], report["confidence_percent"]), (16384, 95))
        self.assertIsNone(report["totals"]["temporary"])
        self.assertAlmostEqual(report["totals"]["leaked_bytes"], 41740048, delta=3 * report["totals"]["error"]["leaked_bytes"])
        self.assertEqual(report["sections"]["growing"][0]["function"], "SessionStore::remember(long)")
        for flags in ([], ["--markdown"]):
            self.assertRegex(self.report(trace, *flags), r"estimates from one sample per 16\.38K.*95%")
        self.assertIn("estimates", self.call(PRINT, trace, "-F", "-").stderr)
        self.assertIn("sampled", self.call(PRINT, trace, "--budget", "temporary=1M", status=2).stderr)

    def test_kernel_traffic_by_site(self):
        kernel = self.json(self.record(self.build(SCENARIOS / "kernel_paths.c")), "--kernel")["kernel"]
        sites = {site["function"]: site for site in kernel["sites"]}
        self.assertEqual((sites["alloc_1m"]["mmap"], sites["alloc_1m"]["mapped_bytes"]), (1, 1052672))
        self.assertEqual((sites["alloc_small"]["brk_grow"], sites["free_1m"]["munmap"]), (2, 1))
        self.assertNotIn("alloc_64k", sites)

    def test_trim_churn_comes_with_its_cure(self):
        program = self.build(SCENARIOS / "trim_churn.c")
        setting = re.search(r"GLIBC_TUNABLES=(\S+)", self.report(self.record(program), "--kernel"))[1]
        cured = self.json(self.record(program, env={"GLIBC_TUNABLES": setting}), "--kernel")
        self.assertEqual(cured["kernel"]["brk_shrink"], 0)

    def test_sites_at_any_optimisation_and_without_names(self):
        source = SCENARIOS / "regression.cpp"
        sites = self.json(self.record(self.build(source, "-DBEFORE", "-O0")))["sections"]["allocations"]
        self.assertEqual([site["function"] for site in sites[:3]], ["parse_request(int)", "render_reply()", "Index::add(int)"])
        stripped = self.record(self.build(source, "-DBEFORE", "-s"))
        self.assertRegex(self.json(stripped)["sections"]["leaked"][0]["function"], r"^regression\+0x[0-9a-f]+$")
        self.assertIn("regression is stripped", self.report(stripped))

    @needs("rustc")
    def test_rust_sites_are_the_users(self):
        source = self.dir / "words.rs"
        source.write_text("fn collect(n: usize) -> Vec<String> { (0..n).map(|i| i.to_string()).collect() }\n"
                          "fn main() { std::mem::forget(collect(1000)); println!(\"done\"); }\n")
        self.call("rustc", "-g", source)
        report = self.json(self.record("./words"))
        self.assertEqual({(site["function"].split("::")[1], site["line"]) for site in report["sections"]["leaked"]},
                         {("collect", 1)})
        self.assertEqual(report["sections"]["leaked"][0]["stacks"][0]["frames"][-1]["function"], "words::main")


if __name__ == "__main__":
    unittest.main()
