"""Functions, files, lines and inlined frames, from what the different compilers and linkers write."""
import re
import shutil
import unittest

from harness import ROOT, needs, require
from symbol_support import EXPORTS_ONLY, FUNCTIONS, SymbolCase, commands

GCC_BUILDS = {
    "dwarf5": [],
    "dwarf4": ["-gdwarf-4"],
    "dwarf2": ["-gdwarf-2"],
    "dwarf64": ["-gdwarf64"],
    "unoptimised": ["-O0"],
    "fixed_address": ["-fno-pie", "-no-pie"],
    "lto": ["-flto"],
    "lto_compressed": ["-flto", "-gz"],
    "compressed": ["-gz"],
    "zdebug": ["-gz=zlib-gnu"],
    "discarded_code": ["-ffunction-sections", "-Wl,--gc-sections"],
    "type_units": ["-fdebug-types-section"],
    "split5": ["-gsplit-dwarf"],
    "split4": ["-gsplit-dwarf", "-gdwarf-4"],
}
CLANG_BUILDS = {
    "clang": [],
    "clang4": ["-gdwarf-4"],
    "clang_discarded_code": ["-ffunction-sections", "-Wl,--gc-sections"],
    "clang_split5": ["-gsplit-dwarf"],
    "clang_split4": ["-gsplit-dwarf", "-gdwarf-4"],
}
UNIT = """void sink(int);
struct { int MEMBERS; } largeNUMBER;
static inline __attribute__((always_inline)) void innerNUMBER(void) { sink(NUMBER); __asm__ volatile(""); }
void outerNUMBER(void) { sink(0); innerNUMBER(); }
""".replace("MEMBERS", ", ".join(f"member{number}" for number in range(800)))


class Compilers(SymbolCase):
    def check_builds(self, builds, compiler):
        for name, flags in builds.items():
            with self.subTest(name):
                if name == "dwarf64" and "-gdwarf64" not in self.call(compiler, "--help=common").stdout:
                    self.skipTest("needs gcc 11 for -gdwarf64")
                self.assert_exact(self.ask(commands(self.program(name, *flags, compiler=compiler))))

    def test_gcc(self):
        self.check_builds(GCC_BUILDS, "g++")

    @needs("clang++")
    def test_clang(self):
        self.check_builds(CLANG_BUILDS, "clang++")

    @needs("clang++")
    def test_units_that_the_address_index_leaves_out(self):
        self.assert_exact(self.ask(commands(self.program("mixed", library_compiler="clang++"))))

    def test_zstd_sections(self):
        program = self.program("zstd")
        if self.call("objcopy", "--compress-debug-sections=zstd", program.path, status=None).returncode:
            self.skipTest("needs binutils 2.40")
        self.assert_exact(self.ask(commands(program)))

    def test_packages_of_split_dwarf(self):
        for packer, compiler, version in ("dwp", "g++", "-gdwarf-4"), ("llvm-dwp", "clang++", "-gdwarf-5"):
            with self.subTest(packer):
                require(packer, compiler)
                program = self.program(packer, "-gsplit-dwarf", version, compiler=compiler)
                parts = list(program.path.parent.glob("*.dwo"))
                self.call(packer, "-o", f"{program.path}.dwp", *parts)
                for part in parts:
                    part.unlink()
                self.assert_exact(self.ask(commands(program)))

    def test_split_dwarf_from_another_build_is_not_used(self):
        program, other = self.program("mine", "-gsplit-dwarf"), self.program("other", "-gsplit-dwarf", "-O0")
        shutil.copy(other.path.parent / "main.dwo", program.path.parent)
        answers = self.ask(commands(program))
        self.assertEqual([len(frame) for frame in answers.frames], [1, 1, 1, 2])
        self.assertRegex(answers.notes[0], r"mine/main.dwo was not used .* another build")

    def calls_in(self, program):
        """Names every call instruction."""
        calls = re.findall(r"^ *([0-9a-f]+):\s+(?:call|bl\s)", self.call("objdump", "-d", "--no-show-raw-insn", program).stdout, re.M)
        return calls, self.ask([f"module - {program}", f"give {program}", *calls]).frames

    def test_lines_of_real_code_equal_those_of_addr2line(self):
        sources = [ROOT / "symbols" / name for name in ("locate.c", "dwarf/lines.c", "symbolizer.c")]
        library = self.build(sources[0], *sources[1:], "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{ROOT}", "-gdwarf-4", "-gz")
        calls, frames = self.calls_in(library)
        theirs = self.call("addr2line", "-aie", library, *calls).stdout
        lines = [[int(line) for line in re.findall(r":([1-9]\d*)", block)] for block in re.split(r"^0x\w+\n", theirs, flags=re.M)[1:]]
        self.assertGreater(sum(len(frame) > 1 for frame in frames), 50)
        self.assertEqual([[line for _, _, line in frame if line] for frame in frames], lines)

    def test_many_units_give_the_same_in_every_form(self):
        """A compressed file is read in growing parts, which references cross. Split units fill several images."""
        for number in range(24):
            (self.dir / f"unit{number}.c").write_text(UNIT.replace("NUMBER", str(number)))
        sources = sorted(self.dir.glob("unit*.c"))
        for name, flags in ("apart", []), ("joined", ["-flto"]), ("split", ["-gsplit-dwarf"]):
            with self.subTest(name):
                library = self.build(*sources, "-shared", "-fPIC", *flags, name=name)
                self.call("objcopy", "--compress-debug-sections", library)
                calls = self.calls_in(library)[0]
                one_by_one = [line for call in calls for line in (call, "wait")]
                answers = self.ask([f"module - {library}", f"give {library}", *one_by_one])
                self.assertEqual(answers.notes, [])
                self.assertCountEqual([frame for frame in answers.frames if len(frame) > 1],
                                      [[(f"inner{source.stem[4:]}", str(source), 3), (f"outer{source.stem[4:]}", str(source), 4)]
                                       for source in sources])

    def test_lines_of_discarded_code_are_not_mixed_in(self):
        """The linker moves them to address 0, from where they reach over the code that is kept."""
        (self.dir / "kept.c").write_text("void sink(int);\nvoid discarded(void) {\n" + "sink(1);\n" * 2000 + "}\n"
                                         "__attribute__((visibility(\"default\"))) void kept(void) {\n" + "sink(2); " * 50 + "}\n")
        library = self.build(self.dir / "kept.c", "-shared", "-fPIC", "-fvisibility=hidden", "-ffunction-sections",
                             "-fno-optimize-sibling-calls", "-Wl,--gc-sections")
        frames = [frame for frame in self.calls_in(library)[1] if frame and frame[0][0] == "kept"]
        self.assertEqual([frame[0][2] for frame in frames], [2005] * 50)

    def test_huge_template_names_keep_the_function(self):
        program = self.build(ROOT / "tests/cases/long_template_symbols.cpp", "-O1")
        names = {symbol[0] for frame in self.calls_in(program)[1] for symbol in frame}
        self.assertIn("void long_when_demangled<Branch<Branch<...>, Branch<...> > >()", names)
        self.assertTrue(any(name.startswith("void long_when_mangled<0, 1, 2, ") for name in names))

    @needs("rustc")
    def test_rust(self):
        source = ROOT / "tests/cases/rust_symbol_names.rs"
        rustc = ["rustc", "--edition", "2021", "-O", "-g", source]
        self.call(*rustc, "--cfg", "plugin", "--crate-type", "rlib", "--crate-name", "depot", "-C", "symbol-mangling-version=v0")
        self.call(*rustc, "--crate-name", "shop", "--extern", "depot=libdepot.rlib")
        symbols = {symbol[:2] for frame in self.calls_in(self.dir / "shop")[1] for symbol in frame}
        for name in "depot::warehouse::stack_pallet", "shop::storefront::fill_shelf", \
                "<shop::shipping::Courier as shop::shipping::Carrier>::deliver":
            self.assertIn((name, str(source)), symbols)
        self.assertEqual([name for name, _ in symbols if re.search(r"^_ZN|^_R[NI]|::h[0-9a-f]{16}$", name)], [])


class SymbolTables(SymbolCase):
    CODE = r"""
        void __real_name(void) {}
        void public_name(void) __attribute__((weak, alias("__real_name")));
        static void local_name(void) __attribute__((used, alias("__real_name")));
        static __attribute__((used)) void secret(void) {}
        void old_body(void) {}
        __asm__(".symver old_body, named@V1");
        __asm__(".text\n .type sizeless, STT_FUNC\n sizeless: nop\n nop\n nop\n nop");
    """

    def names(self, *strip):
        (self.dir / "table.c").write_text(self.CODE)
        (self.dir / "versions").write_text("V1 { global: *; };")
        library = self.build(self.dir / "table.c", "-O0", "-g0", "-shared", "-fPIC", "-Wl,--version-script=versions")
        rows = (line.split() for line in self.call("nm", "--defined-only", library).stdout.splitlines())
        addresses = {name: int(address, 16) for address, _, name in rows}
        if strip:
            self.call(*strip, library)
        answers = self.ask([f"module - {library}", f"give {library}",
                            *(f"{addresses[name] + 1:x}" for name in ("local_name", "secret", "old_body", "sizeless"))])
        return [frame[0][0] if frame else None for frame in answers.frames], answers.details

    def test_the_public_alias_wins_and_loses_its_version(self):
        self.assertEqual(self.names(), (["public_name", "secret", "named", "sizeless"], [FUNCTIONS]))

    def test_an_export_names_only_what_lies_within_it(self):
        self.assertEqual(self.names("strip"), (["public_name", None, "named", None], [EXPORTS_ONLY]))

    def test_exports_from_memory_stand_in_for_a_file_that_is_gone(self):
        answers = self.ask(["module - gone.so", "export 1000 20 _ZN4shop4openEv", "1010", "1020"])
        self.assertEqual(answers, ([[("shop::open()", "", 0)], []], [EXPORTS_ONLY], []))


if __name__ == "__main__":
    unittest.main()
