"""What the tests of symbols share: a program with known call sites, and the driver that names addresses."""
import collections
import re

from harness import BUILD, PROGRAMS, Case

DRIVER = BUILD / "tests/name_addresses"
HELPER = BUILD / "lib/xtrack/xtrack_symbols"
SOURCE = PROGRAMS / "call_sites.cpp"
NO_NAMES, EXPORTS_ONLY, FUNCTIONS, LINES = range(4)

Answers = collections.namedtuple("Answers", "frames details notes")
Program = collections.namedtuple("Program", "path build_id sites")

# For each call site, from the inside out: a pattern for the function, and the comment that marks the line.
PUT = (r"store::Shelf::put\(char const\*\)", "put")
LAMBDA = r"store::closures(\(\))?::(\{lambda.*\}|\$_\d)::operator\(\)(\(\) const)?"
EXPECTED = {
    "nested": [PUT, (r"store::\(anonymous namespace\)::hidden(\(\))?", "hidden"), (r"store::local\(int\)", "local")],
    "merged": [PUT, (LAMBDA, "merged"), (r"store::closures\(\)", "closures")],
    "apart": [PUT, (LAMBDA, "apart")],
    "library": [PUT, (r"from_library\(\)", "from_library")],
}


def line_of(mark):
    return next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if line.endswith(f"// {mark}"))


def parse(output):
    rows = [line.split("\t") for line in output.split("\n")]
    return Answers([list(zip(row[1::3], row[2::3], map(int, row[3::3]))) for row in rows if row[0] == "frame"],
                   [int(row[1]) for row in rows if row[0] == "detail"], [row[1] for row in rows if row[0] == "note"])


def commands(program, path=None, give=True):
    path = path or program.path
    return [f"module {program.build_id} {path}", *[f"give {path}"] * give, *(program.sites[site] for site in EXPECTED)]


class SymbolCase(Case):
    @classmethod
    def build_id(cls, path):
        found = re.search(r"Build ID: (\w+)", cls.call("readelf", "-n", path, env={"LC_ALL": "C"}).stdout)
        return found[1] if found else "-"

    @classmethod
    def program(cls, name, *flags, compiler="g++", library_compiler=None):
        """Builds call_sites.cpp in a folder of that name, and runs it to learn its call sites."""
        (cls.dir / name).mkdir()
        flags = ["-O2", "-g", "-Wl,--build-id", "-w", *flags]
        cls.call(library_compiler or compiler, *flags, "-DLIBRARY", "-c", SOURCE, "-o", f"{name}/library.o")
        cls.call(compiler, *flags, "-c", SOURCE, "-o", f"{name}/main.o")
        path = cls.dir / name / "program"
        cls.call(compiler, *flags, f"{name}/library.o", f"{name}/main.o", "-o", path)
        return Program(path, cls.build_id(path), dict(line.split() for line in cls.call(path).stdout.splitlines()))

    @classmethod
    def ask(cls, lines, *options, limits=":", driver=DRIVER, env=None):
        done = cls.call("sh", "-c", f'{limits} && exec "$@"', "sh", driver, *options, input="\n".join(lines) + "\n",
                        env={"DEBUGINFOD_URLS": "", **(env or {})})
        return parse(done.stdout)

    def assert_frames(self, frames):
        self.assertEqual([[symbol[1:] for symbol in frame] for frame in frames],
                         [[(str(SOURCE), line_of(mark)) for _, mark in site] for site in EXPECTED.values()])
        for frame, site in zip(frames, EXPECTED.values()):
            for symbol, (pattern, _) in zip(frame, site):
                self.assertRegex(symbol[0], f"^{pattern}$")

    def assert_exact(self, answers):
        self.assertEqual((answers.notes, answers.details), ([], [LINES]))
        self.assert_frames(answers.frames)

    def assert_functions_only(self, frames):
        self.assertEqual(len(frames), len(EXPECTED))
        for frame, site in zip(frames, EXPECTED.values()):
            self.assertEqual([symbol[1:] for symbol in frame], [("", 0)])
            self.assertRegex(frame[0][0], site[-1][0])

    def assert_unnamed(self, answers, *note):
        self.assertEqual(answers.frames, [[]] * len(EXPECTED))
        self.assertEqual(len(answers.notes), len(note), answers.notes)
        for text, pattern in zip(answers.notes, note):
            self.assertRegex(text, pattern)
