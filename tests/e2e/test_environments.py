"""Recording under other users, limits, paths and preloads. What cannot be recorded there is reported."""
import os
import pathlib
import re
import struct
import unittest

from fault_support import AS_NOBODY, KEPT, SubjectCase, limited
from harness import PRINT, XTRACK

# Says hello to the recorder at argv[1] with the bytes in argv[2], and prints how many descriptors come back.
CLIENT = """
import socket, sys
link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
link.connect("\\0" + sys.argv[1])
link.send(bytes.fromhex(sys.argv[2]))
print(len(socket.recv_fds(link, 4096, 4)[1]))
"""

WRAPPER = """
#include <dlfcn.h>
#include <stddef.h>
static int calls;
void *malloc(size_t size) { calls += size == 10; return ((void *(*)(size_t))dlsym(RTLD_NEXT, "malloc"))(size); }
int puts(const char *text) { int printf(const char *, ...); return printf("%s after %d\\n", text, calls); }
"""


class Environments(SubjectCase):
    def twice(self):
        return "sh", "-c", f"{self.subject} plain; env -i {self.subject} plain"

    def check_twice(self, *recorder, name, **options):
        done = self.call(*recorder, "-q", "-o", name, *self.twice(), **options)
        self.assertEqual((done.stdout, done.stderr), ("done\ndone\n", ""))
        self.assertEqual(self.cost(f"{name}.zst", "kept_blocks"), 2 * KEPT)

    def test_ordinary_user(self):
        self.open_to_others()
        self.check_twice(self.install("public"), name="nobody", **AS_NOBODY)

    def test_dropped_privileges(self):
        self.open_to_others()
        self.call(self.install("public"), "-o", "dropped", self.subject, "drop-privileges", self.subject, "plain")
        self.assertEqual(self.cost("dropped.zst", "kept_blocks"), 3 * KEPT)

    def test_dropped_privileges_put_the_library_out_of_reach(self):
        self.open_to_others()
        done = self.call(self.install("private", 0o700), "-o", "hid", self.subject, "drop-privileges",
                         self.subject, "plain")
        self.assertEqual(done.stdout, "done\n")
        self.assertIn("cannot read xtrack's library", done.stderr)
        self.assertNotIn("ld.so", done.stderr)
        self.assertEqual(self.cost("hid.zst", "kept_blocks"), 2 * KEPT)

    def test_address_space_limit(self):
        self.check_twice(*limited("-v 200000", XTRACK), name="small")

    def test_threads_start_with_little_address_space_left(self):
        for kilobytes in 400, 600, 3000:
            with self.subTest(kilobytes):
                trace = self.record(self.subject, "squeeze", kilobytes, 3)
                complete = self.json(trace, status=None)["complete"]
                self.assertEqual(complete, self.cost(trace, "one_of_many", status=None) == 3)
        self.assertTrue(complete)

    def check_exact_or_reported(self, trace):
        if self.json(trace, status=None)["complete"]:
            self.assertEqual(self.cost(trace, "kept_blocks"), KEPT)

    def test_descriptor_limit(self):
        self.check_twice(*limited("-n 32", XTRACK), name="few")

    def test_more_processes_than_descriptors(self):
        script = f"for i in $(seq 60); do {self.subject} child-dies 0 <&3 & done 3< <(sleep 1); wait"
        self.call(*limited("-n 32", XTRACK, "-o", "many", "bash", "-c", script))
        self.assertEqual(self.cost("many.zst", "kept_blocks"), 60 * KEPT)

    def test_program_with_hardly_a_free_descriptor(self):
        for free in 1, 2, 3:
            with self.subTest(free):
                done = self.call(XTRACK, "-o", "starved", self.subject, "starve", free, self.subject, "plain")
                self.assertEqual(done.stdout, "done\n")
                self.check_exact_or_reported("starved.zst")
        self.assertEqual(self.cost("starved.zst", "kept_blocks"), KEPT)

    def test_other_network_namespace_without_dev_shm_is_reported(self):
        apart = "unshare", "-Urnm", "sh", "-c", 'mount -t tmpfs -o ro none /dev/shm && exec "$@"', "-"
        self.need(*apart, "true")
        done = self.call(XTRACK, "-o", "cut-off", *apart, self.subject, "plain")
        self.assertEqual(done.stdout, "done\n")
        self.assertIn("could not reach the recorder", self.call(PRINT, "cut-off.zst", status=3).stderr)

    def test_other_pid_namespace(self):
        self.need("unshare", "-Urpf", "true")
        self.assertEqual(self.cost(self.record("unshare", "-Urpf", *self.twice()), "kept_blocks"), 2 * KEPT)

    def test_path_with_spaces(self):
        self.check_twice(self.install("my tools/x track"), name="with space")

    def test_users_own_preload(self):
        (self.dir / "wrapper.c").write_text(WRAPPER)
        library = self.build(self.dir / "wrapper.c", "-shared", "-fPIC", "-fno-builtin", "-D_GNU_SOURCE", name="w.so")
        for command in [self.subject, "plain"], ["sh", "-c", f"LD_PRELOAD={library} {self.subject} plain"]:
            done = self.call(XTRACK, "-o", "beside", *command, env={"LD_PRELOAD": str(library)})
            self.assertEqual(done.stdout, f"done after {KEPT}\n")
            self.assertEqual(self.cost("beside.zst", "kept_blocks", "allocations", "--max-size", 10), KEPT)

    def test_another_user_can_neither_read_nor_feed(self):
        self.open_to_others()
        recorder, pid, trace = self.start_obeying("guarded")
        environment = pathlib.Path(f"/proc/{pid}/environ").read_text()
        name, token = re.search(r"XTRACK_RECORDER=([^:]+):([^:]+)", environment).groups()

        def descriptors_for(shown):
            hello = struct.pack("<II32sI?", 2, 0, shown.encode(), 0, False) + b"client\0"
            return int(self.call("/usr/bin/python3", "-c", CLIENT, name, hello.hex(), **AS_NOBODY).stdout)

        for wrong in "", "-" * 32, token[:-1] + "x":
            self.assertEqual(descriptors_for(wrong), 0)
        self.call("cat", trace, status=1, **AS_NOBODY)
        self.assertEqual(descriptors_for(token), 2, "the token alone made the difference")
        recorder.communicate()
        commands = [process["command"] for process in self.json(trace, status=None)["processes"]]
        self.assertEqual(commands.count("client"), 1)

    def test_token_is_on_no_command_line(self):
        """Every user can read those."""
        self.need("strace", "-o", os.devnull, "true")
        self.call("strace", "-f", "-v", "-s", "4096", "-e", "trace=execve", "-o", "calls", XTRACK, "-o", "hidden",
                  self.subject, "shell-after-clearenv", f"{self.subject} plain")
        calls = (self.dir / "calls").read_text()
        token = re.search(r"XTRACK_RECORDER=[^:]+:(\w+)", calls)[1]
        for line in calls.splitlines():
            self.assertNotIn(token, line.split('"], [')[0])
        self.assertEqual(self.cost("hidden.zst", "kept_blocks"), KEPT)


if __name__ == "__main__":
    unittest.main()
