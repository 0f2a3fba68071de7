"""What the tests of faults share: tests/programs/fault_subject.c, and ways to run it in hard places."""
import os
import shutil
import subprocess

from harness import BUILD, XTRACK, Case

KEPT = 1000  # blocks that kept_blocks() allocates
NOBODY = 65534
AS_NOBODY = dict(user=NOBODY, group=NOBODY, extra_groups=[])


def limited(limit, *command):
    """The command under a ulimit, such as "-v 1000"."""
    return "bash", "-c", f'ulimit {limit} && exec "$@"', "bash", *command


class SubjectCase(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.subject = cls.build("fault_subject.c", "-O1", "-fno-builtin", "-D_GNU_SOURCE")

    def need(self, *command):
        """Skips the test unless the kernel lets this command work. Not for compiling."""
        if not shutil.which(command[0]) or self.call(*command, status=None).returncode != 0:
            self.skipTest(f"needs {' '.join(map(str, command))}")

    def open_to_others(self):
        """Lets another user work in the scratch folder. Skips the test unless we can become one."""
        if os.geteuid() != 0:
            self.skipTest("needs root")
        self.dir.chmod(0o1777)
        self.subject.chmod(0o755)
        try:
            self.call(self.subject, "plain", **AS_NOBODY)
        except OSError:
            self.skipTest("needs another user who can reach the scratch folder")

    def install(self, name, mode=0o755):
        """Copies xtrack into the scratch folder, and returns the program."""
        prefix = self.dir / name
        shutil.copytree(BUILD / "lib", prefix / "lib", dirs_exist_ok=True)
        (prefix / "bin").mkdir(exist_ok=True)
        shutil.copy(XTRACK, prefix / "bin")
        self.call("chmod", "-R", "a+rX", prefix)
        prefix.chmod(mode)
        return prefix / "bin/xtrack"

    def start_obeying(self, name, *before):
        """Records the subject, which then waits for order(). Returns the recorder, the subject's pid and the trace."""
        recorder = self.start(*before, XTRACK, "-o", name, self.subject, "obey", stdin=subprocess.PIPE)
        return recorder, int(recorder.stdout.readline()), self.dir / f"{name}.zst"

    def order(self, recorder, line):
        print(line, file=recorder.stdin, flush=True)
        self.assertEqual(recorder.stdout.readline(), "ok\n")
