"""xtrack_meminfo against the kernel's own figures."""
import json
import os
import pathlib
import re
import subprocess
import unittest

from harness import BUILD, ROOT, Case, wait_until

MEMINFO = BUILD / "bin/xtrack_meminfo"
COLUMNS = ("not_resident_kib", "swapped_kib", "exclusive_kib", "shared_kib")


def sleeps(pid):
    return pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "S"


class Meminfo(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.sample = cls.build(ROOT / "samples/unused_library.c", "-Wl,--no-as-needed", "-lcrypto")

    def start_sample(self):
        """Returns the arguments that the sample suggests, which end with its pid and its child's."""
        arguments = self.start(self.sample, stdin=subprocess.PIPE).stdout.readline().split()[1:]
        wait_until(lambda: all(sleeps(pid) for pid in arguments[-2:]), "the sample to wait")
        return arguments

    def processes(self, *arguments):
        return json.loads(self.call(MEMINFO, "--json", *arguments).stdout)["processes"]

    def test_totals_are_the_kernels(self):
        pid = self.start_sample()[-2]
        process, = self.processes("--mappings", pid)
        smaps = pathlib.Path(f"/proc/{pid}/smaps").read_text()
        for key, field in (("size_kib", "Size"), ("resident_kib", "Rss"), ("swapped_kib", "Swap")):
            self.assertEqual(process["totals"][key], sum(map(int, re.findall(rf"^{field}: +(\d+)", smaps, re.M))))
        self.assertEqual(len(process["mappings"]), smaps.count("\nRss:"))
        for rows in process["libraries"], process["mappings"]:
            for key, total in process["totals"].items():
                self.assertEqual(sum(row[key] for row in rows), total, key)
            for row in rows:
                self.assertEqual(sum(row[key] for key in COLUMNS), row["size_kib"])
                self.assertTrue(row["exclusive_kib"] <= row["proportional_kib"] <= row["resident_kib"])

    def test_unused_library_has_code_in_the_parent_only(self):
        arguments = self.start_sample()
        parent, child = self.processes(*arguments)
        code = [next(row for row in side["mappings"] if row["permissions"] == "r-xp") for side in (parent, child)]
        self.assertGreater(code[0]["resident_kib"], 0)
        self.assertEqual(code[1]["resident_kib"], 0)
        self.assertEqual([row["name"] for row in parent["libraries"]], [code[0]["name"]])
        self.assertLess(parent["matched"]["size_kib"], parent["totals"]["size_kib"])

        line, = (line for line in self.call(MEMINFO, *arguments).stdout.splitlines() if "r-xp" in line)
        self.assertEqual(line.split("|")[1].split(), [str(code[1]["size_kib"]), "0", "0", "0", "0", code[1]["name"]])

    def test_a_library_that_one_side_lacks_has_dashes(self):
        table = self.call(MEMINFO, self.start_sample()[-2], os.getpid()).stdout
        self.assertRegex(table, r"\d +\|( +-){5} +/.*/unused_library\n")
        self.assertRegex(table, r"\d +\|( +\d+){5} +/.*/libc[.-].*\n")

    def test_odd_deleted_file_after_the_main_thread_has_gone(self):
        name = "odd \x1b[31m\nname"
        subject = self.start(self.build("meminfo_subject.c"), name, stdin=subprocess.PIPE)
        self.assertEqual(subject.stdout.readline(), "ready\n")
        wait_until(lambda: not pathlib.Path(f"/proc/{subject.pid}/maps").read_bytes(), "the main thread to exit")
        row, = self.processes("-m", "-f", "odd ", subject.pid)[0]["mappings"]
        self.assertEqual((row["name"], row["deleted"]), (str(self.dir.resolve() / name), True))
        self.assertEqual((row["permissions"], row["offset"]), ("rw-p", 65536))
        self.assertEqual(int(row["end"], 16) - int(row["start"], 16), 1 << 20)
        self.assertEqual([row[key] for key in (*COLUMNS, "proportional_kib")], [768, 0, 256, 0, 256])
        table = self.call(MEMINFO, subject.pid).stdout
        self.assertNotIn("\x1b", table)
        self.assertRegex(table, r"768 +0 +256 +0 +256 +/.*odd \\x1b\[31m\\x0aname \(deleted\)\n")

    def test_a_filter_that_matches_nothing_says_so(self):
        self.assertIn("no mapping's name contains 'nonesuch'", self.call(MEMINFO, "-f", "nonesuch", os.getpid()).stderr)

    def test_processes_without_memory(self):
        ended = self.start("true")
        os.waitid(os.P_PID, ended.pid, os.WEXITED | os.WNOWAIT)
        self.assertIn("has exited", self.call(MEMINFO, ended.pid, status=1).stderr)
        missing = self.call(MEMINFO, os.getpid(), 2**31 - 1, status=1)
        self.assertEqual(missing.stdout, "")
        self.assertIn("2147483647: no such process", missing.stderr)

    def test_wrong_usage(self):
        for arguments in [], ["12x"], ["0"], [""], [2**32 + os.getpid()], [os.getpid()] * 3, ["--nonesuch"], ["-f"]:
            self.assertIn("--help", self.call(MEMINFO, *arguments, status=2).stderr)

    def test_a_wrong_option_is_named_and_escaped(self):
        cases = ("--\x1b[31m", r"option --\x1b[31m"), ("-\x1bm", r"option -\x1b"), ("-f", "-f needs a value")
        for word, message in cases:
            self.assertIn(message, self.call(MEMINFO, word, status=2).stderr)

    def test_a_full_disk_is_an_error(self):
        self.assertIn("No space", self.call("sh", "-c", '"$0" $$ >/dev/full', MEMINFO, status=1).stderr)


if __name__ == "__main__":
    unittest.main()
