"""A budget that is met means something: what it leaves out is said, and only the runtimes' one-off blocks are hidden."""
import unittest

from harness import PRINT, Case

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


if __name__ == "__main__":
    unittest.main()
