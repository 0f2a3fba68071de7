"""--unwinder libunwind, which asks the library once about each return address."""
import unittest

from fault_support import SubjectCase
from harness import ROOT, SCENARIOS, XTRACK, needs, require_attach


class Libunwind(SubjectCase):
    def folded_stacks(self, unwinder, program):
        trace = self.record("--unwinder", unwinder, program, name=unwinder)
        self.report(trace, "-F", "folded", "--flamegraph-cost-type", "allocations")
        return sorted((self.dir / "folded").read_text().splitlines())

    def test_the_stacks_are_those_of_the_default(self):
        require_attach()  # a portable build has no other unwinder
        for flags in ["-O0"], ["-O2", "-fomit-frame-pointer"]:
            program = self.build(SCENARIOS / "slow_leak.cpp", *flags)
            stacks = self.folded_stacks("libunwind", program)
            self.assertGreater(len(stacks), 3)
            self.assertEqual(stacks, self.folded_stacks("cached", program))

    def locks_taken(self, unwinder, program, rounds):
        """The shim blocks signals for each lock that it takes."""
        self.call(XTRACK, "-o", "locks", "--unwinder", unwinder, "strace", "-f", "-o", "calls", "-e", "rt_sigprocmask",
                  program, 1, rounds)
        return (self.dir / "calls").read_text().count("rt_sigprocmask(")

    @needs("strace")
    def test_only_a_new_return_address_takes_the_lock(self):
        require_attach()
        self.need("strace", "-o", "/dev/null", "true")
        program = self.build(ROOT / "bench/workloads/pairs.c", "-O2")
        few, many = (self.locks_taken("libunwind", program, rounds) for rounds in (100, 10_000))
        self.assertGreater(few, self.locks_taken("cached", program, 100))
        self.assertLess(many, few + 100)


if __name__ == "__main__":
    unittest.main()
