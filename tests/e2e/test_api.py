"""Programs that talk to xtrack through xtrack.h or heaptrack_api.h."""
import itertools
import unittest

from harness import Case, needs

STRICT = ["-O1", "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror"]
LANGUAGES = [("cc", ["-std=c99"]), ("c++", ["-std=c++11"]), ("clang", ["-std=c99"])]
LAYOUTS = [["-fPIE", "-pie"], ["-fno-pie", "-no-pie"], ["-fPIE", "-no-pie"]]


class Api(Case):
    def costs(self, trace, function, *flags):
        totals = self.json(trace, "--filter-bt-function", function, *flags)["totals"]
        return totals["allocations"], totals["leaked_bytes"]

    def test_every_kind_of_build_works_with_and_without_xtrack(self):
        for (compiler, standard), layout in itertools.product(LANGUAGES, LAYOUTS):
            with self.subTest(compiler=compiler, layout=layout):
                program = self.build("api_subject.c", *STRICT, *standard, *layout, compiler=compiler)
                self.assertEqual(self.call(program).stdout, "evaluated 0, errno kept\n")
                trace = self.record(program)
                self.assertEqual(self.costs(trace, "use_pool"), (4, 70))
                self.assertEqual(self.costs(trace, "across_pause"), (1, 0))

    def test_disabled_it_is_nothing(self):
        program = self.build("api_subject.c", *STRICT, "-O0", "-std=c99", "-DXTRACK_DISABLE")
        self.assertNotIn("xtrack", self.call("nm", program).stdout)

    def test_marks_select_exactly(self):
        trace = self.record(self.build("api_subject.c", "-O1"))
        for flags, count in ((["--to", "request"], 1), (["--from", "request"], 14), (["--from", "end"], 8),
                             (["--from", "request", "--to", "request"], 2), (["--from", "request", "--to", "end"], 6)):
            self.assertEqual(self.costs(trace, "leak", *flags), (count, count * 1000), flags)

    def test_a_pool_is_counted_beside_its_memory_and_can_be_looked_through(self):
        trace = self.record(self.build("api_subject.c", "-O1"))
        leaks = [(site["function"], site["leaked_bytes"])
                 for site in self.json(trace, "--alloc-fn", "pool_get")["sections"]["leaked"]]
        self.assertEqual(leaks, [("leak", 15000), ("main", 4096), ("use_pool", 40), ("use_pool", 30)])

    @needs("heaptrack")
    def test_a_program_built_for_heaptrack_works_unchanged(self):
        for flags in [], ["-DHEAPTRACK_API_DLSYM", "-D_GNU_SOURCE", "-ldl"]:
            with self.subTest(flags):
                program = self.build("api_subject.c", "-O1", "-DWITH_HEAPTRACK_API", *flags, compiler="c++")
                self.call(program)
                self.assertEqual(self.costs(self.record(program), "use_pool"), (4, 70))


if __name__ == "__main__":
    unittest.main()
