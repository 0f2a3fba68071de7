"""Names for generated code, from perf maps."""
import os
import pathlib
import platform
import unittest

from harness import CHECK_ALL, XTRACK, Case, needs

JAVA = """
import java.util.*;
import java.util.zip.Deflater;
public class Leak {
    static final List<Deflater> kept = new ArrayList<>();
    static void compressReply() { kept.add(new Deflater()); }
    public static void main(String[] args) {
        System.out.println("/tmp/perf-" + ProcessHandle.current().pid() + ".map");
        for (int i = 0; i < 200; i++)
            compressReply();
    }
}
"""
NODE = """
const kept = [];
function keepBuffer() { kept.push(Buffer.alloc(300000)); }
for (let i = 0; i < 200; i++) keepBuffer();
console.log(`/tmp/perf-${process.pid}.map`);
process.exit();
"""


class Maps(Case):
    def run_and_report(self, *command, env=None):
        path = pathlib.Path(self.call(XTRACK, "-o", "jit", *command, env=env).stdout.strip())
        self.addCleanup(path.unlink, missing_ok=True)
        return self.json("jit.zst")


@unittest.skipUnless(platform.machine() in ("x86_64", "aarch64"), "the program makes code for x86-64 or AArch64")
class Files(Maps):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build("generated_code.c")

    def names(self, *command):
        sites = self.run_and_report(*command)["sections"]["leaked"]
        frames = {stack["leaked_bytes"]: stack["frames"][0] for site in sites for stack in site["stacks"]}
        return [frames[size]["function"] for size in (1000, 2000)]

    def test_forms_of_lines(self):
        for text, names in [
                ("%1$p 10 void A.first()\n%2$p 0x10 B.second(int)\n", ["void A.first()", "B.second(int)"]),
                ("\r\nnonsense\r\n%1$lX 10 JS:*first /a b/c.js:3:9\r\n%2$lx 10 JS:~ /c.js:1:1\r\n", ["first", "(anonymous)"]),
                ("%1$lx 100 Old.one()\n%2$lx 10 void [A] B::New()[Tier1]\n0 0 none\n", ["Old.one()", "void [A] B::New()"])]:
            with self.subTest(text=text):
                self.assertEqual(self.names(self.program, text), names)

    def test_names_that_come_late(self):
        self.assertEqual(self.names(self.program, "%1$lx 10 a()\n%2$lx 10 b()\n", "late"), ["a()", "b()"])

    def test_names_stay_text(self):
        self.run_and_report(self.program, "%1$lx 100 evil\033[2J()\n")
        self.assertIn("evil", self.report("jit.zst"))
        self.assertNotIn("\033", self.report("jit.zst"))

    @needs("unshare")
    @unittest.skipUnless(os.geteuid() == 0, "needs root")
    def test_in_a_container(self):
        if self.call("unshare", "-pfm", "true", status=None).returncode != 0:
            self.skipTest("namespaces cannot be made here")
        script = f"exec 3< {self.program} && mount -t tmpfs none /tmp && exec /dev/fd/3 '%1$lx 10 a()\n%2$lx 10 b()\n'"
        self.call(XTRACK, "-o", "jit", "unshare", "-pfm", "--mount-proc", "sh", "-c", script)
        self.assertEqual(self.cost("jit.zst", ";b", "leaked"), 2000)


class Runtimes(Maps):
    @needs("node", CHECK_ALL)
    def test_node(self):
        (self.dir / "keep.js").write_text(NODE)
        site = self.run_and_report("node", "--perf-basic-prof", "--interpreted-frames-native-stack", "keep.js")["sections"]["peak"][0]
        self.assertEqual((site["function"], os.path.basename(site["file"]), site["line"]), ("keepBuffer", "keep.js", 3))
        self.run_and_report("node", "--interpreted-frames-native-stack", "keep.js")
        self.assertIn("--perf-basic-prof", self.report("jit.zst", "--summary"))

    @needs("javac", CHECK_ALL)
    def test_java(self):
        (self.dir / "Leak.java").write_text(JAVA)
        self.call("javac", "Leak.java")
        report = self.run_and_report("java", "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
                                     "-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:-Inline", "Leak")
        self.assertIn("Leak.compressReply", report["sections"]["leaked"][0]["function"])
        self.assertEqual([site for site in report["sections"]["allocations"] if "StubRoutines" in site["function"]], [])
        self.run_and_report("java", "Leak")
        self.assertIn("-XX:+DumpPerfMapAtExit", self.report("jit.zst", "--summary"))


if __name__ == "__main__":
    unittest.main()
