"""What differs between the supported versions of glibc and Linux."""
import ctypes
import re
import unittest

from fault_support import KEPT, SubjectCase
from harness import BUILD, SHIM, XTRACK

OLD_KERNEL = BUILD / "tests/old_kernel"

# Starts its arguments with an empty environment. It looks the function up, as Rust's library does.
PIDFD_SPAWNER = """
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
int main(int count, char **words) {
    int (*spawn)(int *, char *, void *, void *, char **, char **) = dlsym(RTLD_DEFAULT, "pidfd_spawn");
    int fd, error = spawn ? spawn(&fd, words[1], NULL, NULL, words + 1, words + count) : ENOSYS;
    if (error == ENOSYS)
        puts("not here");
    return error ? error != ENOSYS : wait(NULL) < 0;
}
"""


class Systems(SubjectCase):
    def test_the_shim_needs_only_libc_and_nothing_new_of_it(self):
        dynamic = self.call("readelf", "--wide", "--dynamic", "--version-info", SHIM).stdout
        self.assertEqual([name for name in re.findall(r"NEEDED.*\[(.*)\]", dynamic) if not name.startswith("ld-")],
                         ["libc.so.6"])
        versions = re.findall(r"Name: GLIBC_(\S+)", dynamic)
        self.assertTrue(versions)
        self.assertEqual([version for version in versions if not re.match(r"2\.(\d|1[0-7])\b", version)], [])

    def test_a_child_of_pidfd_spawn_is_traced_where_glibc_has_that(self):
        (self.dir / "spawner.c").write_text(PIDFD_SPAWNER)
        spawner = self.build(self.dir / "spawner.c", "-D_GNU_SOURCE", "-ldl")
        native = self.call(spawner, self.subject, "plain").stdout
        self.assertEqual(self.call(XTRACK, "-o", "spawned", spawner, self.subject, "plain").stdout, native)
        if not hasattr(ctypes.CDLL(None), "pidfd_spawn"):
            self.assertEqual(native, "not here\n")
        self.assertEqual(self.cost("spawned.zst", "kept_blocks"), 0 if native == "not here\n" else KEPT)

    def test_a_tree_is_recorded_and_named_on_an_old_kernel(self):
        for flags in [], ["--no-wipe-on-fork"]:
            script = f"({self.subject} plain); {self.subject} plain | cat; exit 7"
            done = self.call(OLD_KERNEL, *flags, XTRACK, "-o", "old", "sh", "-c", script, status=7)
            self.assertEqual(done.stdout, "done\ndone\n")
            self.assertEqual(self.cost("old.zst", "kept_blocks (fault_subject.c"), 2 * KEPT)
            self.assertEqual({process["ended"] for process in self.json("old.zst")["processes"]} - {"exec"},
                             {"exit 0", "exit 7"})

    def test_a_kernel_that_cannot_tell_of_forks_is_named_as_the_cause(self):
        done = self.call(OLD_KERNEL, "--no-wipe-on-fork", "--no-dont-fork", XTRACK, "-o", "none", self.subject, "plain")
        self.assertEqual(done.stdout, "done\n")
        self.assertIn("MADV_WIPEONFORK", done.stderr)
        self.assertFalse((self.dir / "none.zst").exists())


if __name__ == "__main__":
    unittest.main()
