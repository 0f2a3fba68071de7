"""The first screen's size and order, the short report, moments, titles, twins, and xtrack's closing summary."""
import os
import pty
import re
import subprocess
import unittest

from harness import XTRACK, Case, needs

SCREEN_LINES, COLUMNS, REPORT_LINES = 24, 100, 150


def many_sites():
    """Forty sites of like size, each with several deep callers, and one that is tiny."""
    lines = ["#include <stdlib.h>", "#define F __attribute__((noinline)) void", "void *volatile kept;"]
    for site in range(40):
        lines.append(f"F site_{site}(void) {{ free(kept = malloc(64)); kept = malloc({9000 + site}); }}")
        for caller in range(4):
            lines.append(f"F inner_{site}_{caller}(void) {{ site_{site}(); }}")
            lines.append(f"F outer_{site}_{caller}(void) {{ inner_{site}_{caller}(); }}")
    calls = "".join(f"outer_{site}_{caller}();" for site in range(40) for caller in range(4))
    return "\n".join([*lines, "F tiny(void) { kept = malloc(1); }", f"int main(void) {{ tiny(); {calls} }}"])


PHASES = """
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include "xtrack.h"
void *volatile kept;
__attribute__((noinline)) void load(void) { kept = malloc(5000); }
__attribute__((noinline)) void serve(void) { kept = malloc(700); }
__attribute__((noinline)) void brief(void) { free(kept = malloc(30)); }
__attribute__((noinline)) void lasting(void) { void *block = kept = malloc(40); usleep(100000); brief(); free(block); }
int main(int argc, char **argv)
{
    load();
    xtrack_mark("loaded");
    serve();
    xtrack_mark("served");
    lasting();
    if (fork() == 0) {
        strcpy(argv[0], "worker: idle");
        serve();
        return 0;
    }
    wait(NULL);
}
"""

TWINS = """
#include <stdlib.h>
void *volatile kept;
__attribute__((noinline)) void make_order(void) { kept = malloc(64); }
void make_invoice(void) __attribute__((alias("make_order")));
void __make_order(void) __attribute__((alias("make_order")));
int main(void) { make_invoice(); }
"""


class FirstScreen(Case):
    @classmethod
    def compile(cls, name, source, *flags):
        (cls.dir / f"{name}.c").write_text(source)
        return cls.build(cls.dir / f"{name}.c", "-fno-optimize-sibling-calls", *flags)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.many = cls.record(cls.compile("many", many_sites()), "x" * 300, name="many")
        cls.phased = cls.compile("phases_with_a_long_name", PHASES)
        cls.phases = cls.record(cls.phased, name="phases")

    def test_it_fits_however_many_findings_there_are(self):
        flags = [word for limit in range(20) for word in ("--budget", f"leaked={limit}")]
        screen = self.report(self.many, "--summary", *flags, status=1)
        self.assertLessEqual(len(screen.splitlines()), SCREEN_LINES)
        self.assertLessEqual(max(map(len, screen.splitlines())), COLUMNS)
        self.assertRegex(screen, r"(?s)warning: site_39 at many\.c:\d+ .*leaked=\d+.*more in the full report.*largest sites")
        whole = " ".join(self.report(self.many, *flags, status=1).split())
        self.assertEqual(whole.count("of the exceeded budget"), 20)
        self.assertIn("Debuggee command was: ", whole)
        self.assertIn("x" * 300, whole)

    def test_a_healthy_program_is_called_so(self):
        healthy = self.record(self.compile("healthy", TWINS))
        self.assertIn("ok: Nothing looks wrong: what leaked is still reachable", self.report(healthy, "--summary"))
        self.assertIn("ok: Every budget is met", self.report(healthy, "--summary", "--budget", "peak=1M"))
        self.assertNotIn("ok: ", self.report(self.phases, "--summary"))

    def test_the_report_is_short_unless_more_is_asked_for(self):
        brief, full = self.report(self.many), self.report(self.many, "-n", "100")
        self.assertLessEqual(len(brief.splitlines()), REPORT_LINES)
        self.assertRegex(brief, r"and [\d.]+M in \d+ more sites, which -n 41 shows")
        self.assertNotIn("tiny", brief)
        self.assertRegex(full, r"1B  tiny")

    def test_moments(self):
        def leaks(*flags):
            sites = self.json(self.phases, *flags)["sections"]["leaked"]
            return {site["function"]: site["leaked_bytes"] for site in sites}

        self.assertEqual(leaks("--at", "loaded"), {"load": 5000})
        self.assertEqual(leaks("--at", "served", "--baseline-at", "loaded"), {"serve": 700})
        self.assertEqual(leaks("--baseline-at", "loaded"), {"serve": 1400})
        self.assertEqual(leaks("--at", "1h"), leaks())
        self.assertEqual(len(self.json(self.phases, "--at", "served")["processes"]), 1)
        self.assertIn("'later' is neither a time", self.call(XTRACK.with_name("xtrack_print"), self.phases, "--at", "later",
                                                            status=2).stderr)

    def test_processes_are_told_apart_by_their_titles(self):
        self.assertRegex(self.report(self.phases), r"sums over 2 processes, all of which have exited(?s:.*)worker: idle")
        self.assertEqual(self.json(self.phases, "--process", "worker")["totals"]["leaked_bytes"], 700)

    def test_lifetimes_by_site(self):
        sites = {site["function"]: site for site in self.json(self.phases, "--histograms")["site_lifetimes"]}
        self.assertEqual((sites["brief"]["freed_allocations"], sites["lasting"]["first_tick_percent"]), (1, 0))
        self.assertGreaterEqual(sites["lasting"]["median_under_ms"], 100)

    def test_own_code_moves_the_site(self):
        program = self.compile("zipper", "#include <zstd.h>\nint main(void) { return !ZSTD_createDCtx(); }", "-lzstd")
        trace = self.record(program)
        site = self.json(trace)["sections"]["peak"][0]
        self.assertEqual(site["function"], "main")
        self.assertIn("libzstd", self.json(trace, "--own-code", "libzstd")["sections"]["peak"][0]["module"])
        self.assertIn("--own-code nowhere matches no", self.report(trace, "--own-code", "nowhere"))

    def test_twins_are_named(self):
        trace = self.record(self.compile("twins", TWINS))
        self.assertRegex(self.report(trace), r"make_(order or make_invoice|invoice or make_order)  at")

    @needs("libjemalloc.so.2")
    def test_an_allocators_mappings_are_not_the_programs(self):
        trace = self.record(self.compile("with_jemalloc", TWINS, "-ljemalloc"))
        self.assertEqual(self.json(trace, "--ledger", "mapped")["totals"]["allocations"], 0)

    def on_terminal(self, *flags):
        master, slave = pty.openpty()
        self.addCleanup(os.close, master)
        done = subprocess.run([XTRACK, "-o", self.dir / "shown", *flags, "sh", "-c", "exit 7"], stderr=slave,
                              stdout=subprocess.PIPE, timeout=60, check=False)
        os.write(slave, b"END")
        os.close(slave)
        shown = b""
        while not shown.endswith(b"END"):
            shown += os.read(master, 65536)
        self.assertEqual((done.returncode, done.stdout), (7, b""))
        return re.sub(r"\x1b\[[\d;]*m", "", shown.decode())

    def test_xtrack_ends_with_it_on_a_terminal(self):
        self.assertIn("largest sites", self.on_terminal())
        self.assertEqual(self.on_terminal("-q"), "END")
        self.assertNotIn("largest sites", self.call(XTRACK, "-o", "piped", "true").stderr)


if __name__ == "__main__":
    unittest.main()
