"""What the end-to-end tests share: the built programs, a scratch folder, and ways to build, record and report."""
import json
import os
import pathlib
import subprocess
import tempfile
import time
import unittest

import requirements

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("XTRACK_BUILD", ROOT / "build"))
XTRACK = BUILD / "bin/xtrack"
PRINT = BUILD / "bin/xtrack_print"
SHIM = BUILD / "lib/xtrack/libxtrack_preload.so"
PROGRAMS = ROOT / "tests/programs"
SCENARIOS = ROOT / "tests/scenarios"
CHECK_ALL = requirements.CHECK_ALL


def wait_until(condition, what, timeout=30):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout * requirements.SLOWDOWN
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}")
        time.sleep(0.02)
    return result


def require(*names):
    """Skips the test, class or module that is running unless these programs and libraries are here."""
    if reason := requirements.missing(*names):
        raise unittest.SkipTest(reason)


def require_attach():
    """Skips in a build that has no --pid, which says so."""
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen("cat", stdin=subprocess.PIPE) as target:
        said = subprocess.run([XTRACK, "--pid", str(target.pid), "--duration", "1ms"], cwd=folder, capture_output=True)
    if b"--pid needs x86-64" in said.stderr:
        raise unittest.SkipTest("attaching needs x86-64 or AArch64")


def needs(*names):
    """require(), as a decorator."""
    reason = requirements.missing(*names)
    return unittest.skipIf(reason, reason)


class Case(unittest.TestCase):
    """Each class has one scratch folder, `dir`, in which its commands run."""

    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="xtrack-test-")
        cls.addClassCleanup(scratch.cleanup)
        cls.dir = pathlib.Path(scratch.name)

    @classmethod
    def call(cls, *command, status=0, env=None, timeout=120, **options):
        """Runs a command to its end and checks its exit status, unless that is None."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run([str(word) for word in command], cwd=cls.dir, env={**os.environ, **(env or {})},
                              capture_output=True, text=True, errors="replace",
                              timeout=timeout * requirements.SLOWDOWN, **options)
        if status is not None and done.returncode != status:
            raise AssertionError(f"{command} exits {done.returncode}, not {status}:\n{done.stderr[-3000:]}")
        return done

    def start(self, *command, env=None, **options):
        """Starts a command, which is killed when the test ends."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        child = subprocess.Popen([str(word) for word in command], cwd=self.dir, env={**os.environ, **(env or {})},
                                 text=True, errors="replace", **options)
        self.addCleanup(child.__exit__, None, None, None)
        self.addCleanup(child.kill)
        return child

    @classmethod
    def build(cls, source, *flags, name=None, compiler=None):
        """Compiles a path, or a file in tests/programs, and returns the program."""
        source = PROGRAMS / source
        program = cls.dir / (name or source.stem)
        compiler = compiler or ("c++" if source.suffix == ".cpp" else "cc")
        if compiler not in ("cc", "c++"):
            require(compiler)
        cls.call(compiler, "-O2", "-g", "-pthread", f"-I{ROOT / 'include'}", "-o", program, source, *flags, "-ldl")
        return program

    @classmethod
    def record(cls, *arguments, name="trace", **options):
        """Runs xtrack with these arguments and returns the trace."""
        cls.call(XTRACK, "-o", name, *arguments, **options)
        return cls.dir / f"{name}.zst"

    @classmethod
    def report(cls, *arguments, **options):
        return cls.call(PRINT, *arguments, **options).stdout

    @classmethod
    def json(cls, *arguments, **options):
        return json.loads(cls.report("--json", *arguments, **options))

    @classmethod
    def cost(cls, trace, function, metric="allocations", *flags, **options):
        """The sum of one metric over all stacks in which that text appears."""
        cls.report(trace, "-F", "folded", "--flamegraph-cost-type", metric, *flags, **options)
        rows = (line.rsplit(" ", 1) for line in (cls.dir / "folded").read_text(errors="replace").splitlines())
        return sum(int(cost) for stack, cost in rows if function in stack)
