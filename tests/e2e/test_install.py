"""Installing and packaging, and the samples."""
import os
import re
import shlex
import subprocess
import tarfile
import unittest

from harness import BUILD, CHECK_ALL, ROOT, XTRACK, Case, needs

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


class Project(Case):
    @classmethod
    def make(cls, *arguments):
        return cls.call("make", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", *arguments,
                        env={"MAKEFLAGS": "", "MAKELEVEL": "0"}, timeout=600).stdout


class Install(Project):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.dir.chmod(0o777)
        cls.subject = cls.build("launch_subject.c", "-O1", name="subject")
        cls.subject.chmod(0o755)
        cls.version = cls.call(XTRACK, "--version").stdout.split()[1]

    def check_programs(self, prefix):
        def run(program, *arguments, **options):
            return self.call(prefix / "bin" / program, *arguments, **options, **NOBODY).stdout

        run("xtrack", "-o", prefix.name, self.subject, "early")
        self.assertRegex(run("xtrack_print", f"{prefix.name}.zst"), r"launch_subject\.c:\d+")
        self.assertIn("early", run("xtrack", "-a", f"{prefix.name}.zst"))
        self.assertIn(self.version, run("xtrack_tui", "--version"))
        self.assertIn(self.version, run("xtrack_tune", "--version"))
        loaded = self.start("sh", "-c", "echo; read line", stdin=subprocess.PIPE, **NOBODY)
        loaded.stdout.readline()
        self.assertRegex(run("xtrack_meminfo", loaded.pid), r"/libc[.-]")
        self.call(self.subject, "late", **NOBODY,
                  env={"LD_PRELOAD": "libxtrack_preload.so", "LD_LIBRARY_PATH": str(prefix / "lib/xtrack"),
                       "XTRACK_OUTPUT": f"{prefix.name}-bare"})
        self.assertEqual(self.cost(f"{prefix.name}-bare.zst", "late"), 20)

    def test_install_and_uninstall(self):
        where = [f"DESTDIR={self.dir}/stage", "PREFIX=/opt/my tools"]
        prefix = self.dir / "stage/opt/my tools"
        self.make("install", *where)
        self.check_programs(prefix)
        for program in (prefix / "bin").iterdir():
            self.assertTrue((prefix / f"share/man/man1/{program.name}.1").exists(), program)
        (self.dir / "plain").symlink_to(prefix)  # older versions of pkgconf do not quote a space in their own path
        found = self.call("pkg-config", "--cflags", "xtrack", env={"PKG_CONFIG_PATH": f"{self.dir}/plain/share/pkgconfig"})
        self.call("cc", "-E", "-xc", "-", *shlex.split(found.stdout), input="#include <xtrack.h>\n")
        self.make("uninstall", *where)
        self.assertEqual([path for path in prefix.rglob("*") if path.is_file() or "xtrack" in path.name], [])

    @needs("dpkg-shlibdeps", CHECK_ALL)
    def test_the_debian_package(self):
        self.make("deb")
        package = BUILD / f"xtrack_{self.version}_{self.call('dpkg', '--print-architecture').stdout.strip()}.deb"
        self.assertRegex(self.call("dpkg-deb", "--field", package, "Depends").stdout, r"libc6 .*libzstd1")
        self.call("dpkg-deb", "--extract", package, "unpacked")
        self.check_programs(self.dir / "unpacked/usr")

    @unittest.skipUnless((ROOT / ".git").exists(), "not a git checkout")
    @needs("git")
    def test_the_source_archive(self):
        self.make("dist")
        with tarfile.open(BUILD / f"xtrack-{self.version}.tar.gz") as archive:
            self.assertLess({f"xtrack-{self.version}/{name}" for name in ("Makefile", "LICENSE", "include/xtrack.h")},
                            set(archive.getnames()))

    def test_bash_completion(self):
        script = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _xtrack "$1" "${@: -1}" "${@: -2:1}"; '
                  'echo "${COMPREPLY[@]}"')
        for line, offers in (("xtrack --no-f", "--no-follow"), ("xtrack --unwinder v", "verify"),
                             ("xtrack --tunable glibc.malloc.arena_m", "glibc.malloc.arena_max="),
                             ("xtrack -q -o name xtrack_pr", "xtrack_print"), ("xtrack ls --no", ""),
                             ("xtrack_print trace.zst --mark", "--markdown"), ("xtrack_print --budget p", "peak=")):
            done = self.call("bash", "-c", script, ROOT / "packaging/completion.bash", *line.split(),
                             env={"PATH": f"{XTRACK.parent}:/usr/bin:/bin"})
            self.assertEqual(" ".join(sorted(set(done.stdout.split()))), offers, line)


class Samples(Project):
    def test_the_demo_points_at_the_leak(self):
        self.assertRegex(self.make("demo"), r"GROWING MEMORY\n.* open_session +at .*samples/session_leak\.c:34")

    def test_each_fault_is_where_its_comment_says(self):
        for name, function in (("needless_copies", "lower_case_copy"), ("session_leak", "open_session"),
                               ("whole_file_peak", "read_row")):
            source = ROOT / f"samples/{name}.c"
            section, compile_it = re.search(r'Find it under "(\w+)": (.*) && xtrack', source.read_text()).groups()
            (self.dir / source.name).symlink_to(source)
            self.call(*compile_it.split())
            self.assertEqual(self.json(self.record(f"./{name}"))["sections"][section][0]["function"], function)


if __name__ == "__main__":
    unittest.main()
