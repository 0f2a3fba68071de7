"""Python's lines in stacks, for the system's Python and for those that XTRACK_TEST_PYTHONS names."""
import json
import os
import re
import subprocess
import unittest

from harness import PROGRAMS, XTRACK, Case, require_attach

PYTHONS = os.environ.get("XTRACK_TEST_PYTHONS", "/usr/bin/python3").split()
WHOLE_STACKS = ["-n", "1000", "-s", "1000"]
BETWEEN = """
import ctypes, threading
library = ctypes.CDLL("./extension.so")
def inner():
    library.native_leaf()
def middle():
    inner()
def outer():
    for _ in range(3000):
        library.native_between(ctypes.CFUNCTYPE(None)(middle))
threads = [threading.Thread(target=outer) for _ in range(2)]
[thread.start() for thread in threads]
outer()
[thread.join() for thread in threads]
"""
SAME_NATIVE_STACK = """
import os
KEPT = []
def first(): KEPT.append(bytes(1000))
def second(): KEPT.append(bytes(3000))
for turn in range(30000):
    (second if turn % 3 else first)()
os._exit(0)
"""
DAEMONS = """
import ctypes, threading, time
library = ctypes.CDLL("./extension.so")
def down(depth):
    return down(depth - 1) if depth else library.native_churn()
for _ in range(4):
    threading.Thread(target=down, args=(600,), daemon=True).start()
time.sleep(0.05)
"""
SERVER = """
import time
KEPT = []
def serve():
    KEPT.append(bytes(5000))
print("ready", flush=True)
while True:
    serve()
    time.sleep(0.001)
"""


class Lines:
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.build("python_extension.c", "-shared", "-fPIC", name="extension.so")
        cls.is_free_threaded = cls.call(cls.python, "-c", "import sys; print('t' in sys.abiflags)").stdout == "True\n"

    def run_script(self, text, *flags):
        (self.dir / "script.py").write_text(text)
        return self.record(*flags, self.python, "script.py")

    def stacks(self, trace):
        return [stack for site in self.json(trace, *WHOLE_STACKS)["sections"]["leaked"] for stack in site["stacks"]]

    def require_malloc(self):
        if self.is_free_threaded:
            self.skipTest("a free-threaded Python's objects never come from malloc")

    def test_lines_are_tracemallocs(self):
        self.require_malloc()
        expected = json.loads(self.call(XTRACK, "-o", "lines", self.python, PROGRAMS / "python_stacks.py").stdout)
        wanted = {}
        for number, stack in enumerate(expected, 1):
            wanted[json.dumps(stack)] = wanted.get(json.dumps(stack), 0) + number
        found = {}
        for stack in self.stacks("lines.zst"):
            lines = [[frame["file"], frame["line"]] for frame in stack["frames"] if not frame["module"]]
            if stack["leaked_bytes"] >= 1000000 and stack["frames"][0]["function"] == "keep":
                found[json.dumps(lines)] = found.get(json.dumps(lines), 0) + stack["leaked_bytes"] // 1000000
        self.assertEqual(found, wanted)
        self.assertGreaterEqual(self.cost("lines.zst", "größe_Ω (python_stacks.py);keep", "leaked"), 1000000)

    def test_native_frames_stay_between_lines_without_the_gil(self):
        for flags in [], ["--unwinder", "libunwind"], ["--unwinder", "verify"]:
            with self.subTest(flags=flags):
                trace = self.run_script(BETWEEN, *flags)
                total = 0
                for stack in self.stacks(trace):
                    if stack["frames"][0]["function"] != "native_leaf":
                        continue
                    total += stack["allocations"]
                    own = [f"{frame['function']}:{frame['line']}" if not frame["module"] else frame["function"]
                           for frame in stack["frames"] if re.search(r"script\.py|_extension\.c", frame["file"] or "")]
                    self.assertEqual(own[:5], ["native_leaf", "inner:5", "middle:7", "native_between", "outer:10"])
                    self.assertNotIn("_PyEval_EvalFrameDefault", [frame["function"] for frame in stack["frames"]])
                self.assertEqual(total, 9000)

    def test_equal_native_stacks_are_told_apart(self):
        self.require_malloc()
        trace = self.run_script(SAME_NATIVE_STACK)
        self.assertAlmostEqual(self.cost(trace, ";first (script.py)", "leaked") / (10000 * 1033), 1, delta=0.03)
        self.assertAlmostEqual(self.cost(trace, ";second (script.py)", "leaked") / (20000 * 3033), 1, delta=0.03)

    def test_native_only(self):
        trace = self.run_script(BETWEEN, "--native-only")
        self.assertEqual(self.cost(trace, "middle"), 0)
        self.assertGreaterEqual(self.cost(trace, "_PyEval_EvalFrameDefault"), 9000)

    def test_daemon_threads_allocate_while_it_ends(self):
        for _ in range(3):
            self.assertGreater(self.cost(self.run_script(DAEMONS), "down (script.py);down"), 0)

    def test_deep_recursion_is_cut(self):
        trace = self.run_script('import ctypes, sys\nsys.setrecursionlimit(9000)\n'
                                'def down(n): return down(n - 1) if n else ctypes.CDLL("./extension.so").native_leaf()\n'
                                'down(4000)\n')
        stack = next(stack for stack in self.stacks(trace) if stack["frames"][0]["function"] == "native_leaf")
        self.assertEqual(stack["frames"][-1]["function"], "[stack cut]")
        self.assertEqual(stack["frames"][-2]["function"], "down")

    def test_after_an_attach(self):
        require_attach()
        self.require_malloc()
        (self.dir / "server.py").write_text(SERVER)
        server = self.start(self.python, "server.py")
        server.stdout.readline()
        for _ in range(2):
            site = self.json(self.record("--pid", server.pid, "--duration", "300ms"))["sections"]["leaked"][0]
            self.assertEqual((site["function"], site["line"]), ("serve", 5))
        self.assertIsNone(server.poll())

    def test_small_objects(self):
        script = "import os\nkept = [str(n) for n in range(1000000)]\nos._exit(0)\n"
        pooled = self.json(self.run_script(script))
        self.assertIn("hidden_pool", [finding["code"] for finding in pooled["findings"]])
        unpooled = self.json(self.run_script(script, "--unpool"))
        if not self.is_free_threaded:
            self.assertNotIn("hidden_pool", [finding["code"] for finding in unpooled["findings"]])
            self.assertEqual(unpooled["sections"]["leaked"][0]["line"], 2)
            self.assertGreaterEqual(unpooled["sections"]["leaked"][0]["leaked_allocations"], 999990)


for index, path in enumerate(PYTHONS):
    version = subprocess.run([path, "-c", "import sys; print(*sys.version_info[:2], sys.abiflags, sep='_')"],
                             capture_output=True, text=True, check=True).stdout.strip()
    name = f"Lines{index}_{version}"
    globals()[name] = type(name, (Lines, Case), {"python": path})


class Others(Case):
    def test_an_unknown_version_says_so(self):
        (self.dir / "future.c").write_text("#include <stdlib.h>\nconst unsigned long Py_Version = 0x036300f0;\n"
                                           "void *volatile sink;\nvoid PyGILState_GetThisThreadState(void) { abort(); }\n"
                                           "int main(void) { sink = malloc(1234); }\n")
        program = self.build(self.dir / "future.c", "-rdynamic")
        trace = self.record(program)
        self.assertIn("no Python lines", " ".join(self.report(trace).split()))
        self.assertEqual(self.cost(trace, "main", "leaked"), 1234)
        self.assertNotIn("Python", self.report(self.record("--native-only", program)))

    def test_a_diff_matches_lines_that_have_moved(self):
        for name, blank_lines in ("before", 0), ("after", 5):
            (self.dir / "edited.py").write_text("\n" * blank_lines + SAME_NATIVE_STACK)
            self.record("/usr/bin/python3", "edited.py", name=name)
        sites = self.json("after.zst", "--diff", "before.zst")["sections"]["leaked"]
        self.assertEqual([site["function"] for site in sites if abs(site["leaked_bytes"]) > 100000], [])

    def test_unpool_keeps_the_users_value_and_needs_a_launch(self):
        printed = self.call(XTRACK, "-o", "env", "--unpool", "env", env={"PYTHONMALLOC": "debug"}).stdout.splitlines()
        self.assertIn("PYTHONMALLOC=debug", printed)
        self.assertIn("G_SLICE=always-malloc", printed)
        self.assertIn("PYTHONMALLOC=malloc", self.call(XTRACK, "--unpool", "--pid", "1", status=125).stderr)


if __name__ == "__main__":
    unittest.main()
