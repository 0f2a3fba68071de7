"""The program, the recorder, the disk or the trace comes to harm."""
import os
import pathlib
import random
import signal
import struct
import subprocess
import unittest
import zlib

from fault_support import KEPT, SubjectCase, limited
from harness import PRINT, XTRACK, Case, wait_until

DEATHS = {"kill": (-signal.SIGKILL, "signal KILL"), "segv": (-signal.SIGSEGV, "signal SEGV"),
          "abort": (-signal.SIGABRT, "signal ABRT"), "_exit": (5, "exit 5"), "6": (6, "exit 6"), "0": (0, "exit 0")}
MORE_THAN_A_RING = 1_000_000


class Deaths(SubjectCase):
    def test_program(self):
        for way, (status, ending) in DEATHS.items():
            with self.subTest(way):
                trace = self.record(self.subject, "die", way, status=status)
                self.assertEqual([process["ended"] for process in self.json(trace)["processes"]], [ending])
                self.assertEqual(self.cost(trace, "kept_blocks"), KEPT)
                if status < 0:
                    self.assertIn(ending.split()[1], self.report(trace))

    def test_child(self):
        for way, (_, ending) in DEATHS.items():
            with self.subTest(way):
                recorder = self.start(XTRACK, "-o", "child", self.subject, "child-dies", way, stdin=subprocess.PIPE,
                                      env={"XTRACK_DEBUG": "1"})
                next(line for line in recorder.stderr if "records in" in line)
                recorder.communicate()
                report = self.json("child.zst")
                self.assertEqual([process["ended"] for process in report["processes"]], ["exit 0", ending])
                self.assertEqual(report["processes"][1]["allocations"], KEPT)


class Recorder(SubjectCase):
    def test_killed(self):
        recorder, _, trace = self.start_obeying("killed")
        self.order(recorder, 5000)
        wait_until(lambda: "churn" in self.report(trace, status=None) and self.cost(trace, "churn", status=3) == 5000,
                   "the growing trace")
        recorder.kill()
        recorder.wait()
        self.order(recorder, MORE_THAN_A_RING)
        self.order(recorder, f"{self.subject} plain >/dev/null")
        recorder.stdin.close()
        self.assertEqual(recorder.stdout.read(), "")
        self.assertEqual(self.cost(trace, "kept_blocks", status=3), KEPT)
        self.assertIn("cut short", self.call(PRINT, trace, status=3).stderr)

    def fill_ring(self, recorder, pid):
        """Stops the recorder, and returns when the program is waiting for it."""
        recorder.send_signal(signal.SIGSTOP)
        print(MORE_THAN_A_RING, file=recorder.stdin, flush=True)
        status = pathlib.Path(f"/proc/{pid}/status")
        switches = lambda: int(status.read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0])
        before = switches()
        wait_until(lambda: switches() > before + 3, "a full ring")

    def test_killed_while_the_program_waits_for_it(self):
        recorder, pid, _ = self.start_obeying("waiting")
        self.fill_ring(recorder, pid)
        recorder.kill()
        self.assertEqual(recorder.communicate(timeout=60)[0], "ok\n")

    def test_stopped_and_continued(self):
        recorder, pid, trace = self.start_obeying("stopped")
        self.fill_ring(recorder, pid)
        recorder.send_signal(signal.SIGCONT)
        self.assertEqual((recorder.communicate(timeout=60)[0], recorder.returncode), ("ok\n", 9))
        self.assertEqual(self.cost(trace, "churn"), MORE_THAN_A_RING)

    def test_stopped_while_the_program_dies(self):
        recorder, pid, trace = self.start_obeying("late")
        recorder.send_signal(signal.SIGSTOP)
        self.order(recorder, 100)
        os.kill(pid, signal.SIGKILL)
        recorder.send_signal(signal.SIGCONT)
        self.assertEqual(recorder.wait(60), -signal.SIGKILL)
        self.assertEqual(self.cost(trace, "churn"), 100)

    def check_out_of_room(self, done, cause, trace):
        self.assertEqual(done.stdout.split()[1:], ["ok"] * 2)
        self.assertRegex(done.stderr, f"cannot write .*: {cause}")
        self.assertIn("cut short", self.call(PRINT, trace, status=3).stderr)
        self.assertEqual(self.cost(trace, "kept_blocks", status=3), KEPT)

    def test_disk_fills(self):
        (self.dir / "small").mkdir()
        self.need("unshare", "-Urm", "mount", "-t", "tmpfs", "none", "small")
        script = 'mount -t tmpfs -o size=256k none small && "$@"; status=$?; cp small/full.zst .; exit $status'
        done = self.call("unshare", "-Urm", "sh", "-c", script, "sh", XTRACK, "-o", "small/full", self.subject, "obey",
                         input=f"sleep 1\n{MORE_THAN_A_RING}\n", status=9)
        self.check_out_of_room(done, "No space left", "full.zst")

    def test_file_size_limit(self):
        done = self.call(*limited("-f 256", XTRACK, "-o", "capped", self.subject, "obey"),
                         input=f"sleep 1\n{MORE_THAN_A_RING}\n", status=9)
        self.check_out_of_room(done, "File too large", "capped.zst")

    def test_scribbling_harms_neither_side(self):
        noticed = 0
        for seed, share in enumerate([256, 256, 128, 32, 8, 2]):
            for name in "xtrack-rings", "xtrack-control":
                with self.subTest(name, seed=seed):
                    done = self.call(XTRACK, "-o", "scribbled", self.subject, "scribble", name, seed, share)
                    self.assertEqual(done.stdout, "done\n")
                    status = self.call(PRINT, "scribbled.zst", status=None).returncode
                    self.assertIn(status, (0, 3))
                    if status == 0:
                        self.assertEqual(self.cost("scribbled.zst", "churn"), 200000)
                    noticed += status == 3
        self.assertGreater(noticed, 0)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def zstd_frame(content, zeros=0, stated=None):
    """The content as it is, then so many zeros, which take almost no room."""
    step = 1 << 17
    blocks = [(0, len(content[at:at + step]), content[at:at + step]) for at in range(0, len(content), step)]
    blocks += [(1, min(step, zeros - at), b"\0") for at in range(0, zeros, step)]
    return b"\x28\xb5\x2f\xfd\xe0" + struct.pack("<Q", stated or len(content) + zeros) + b"".join(
        (size << 3 | kind << 1 | (index == len(blocks) - 1)).to_bytes(3, "little") + data
        for index, (kind, size, data) in enumerate(blocks))


def catalog(frame, stated=None):
    """A frame of the catalog, under its label."""
    checked = struct.pack("<IB", stated or len(frame), 1) + frame
    return struct.pack("<III", 0x184d2a58, 9, zlib.crc32(checked)) + checked


def section(tag, content):
    return varint(tag) + varint(len(content)) + content


class Files(SubjectCase):
    NAMES, STACK_PARENTS, STACK_FRAMES = 0, 8, 9

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        trace = cls.record(cls.subject, "obey", input="2000\nsleep 0.6\n2000\n", status=9)
        cls.whole, cls.allocations = trace.read_bytes(), cls.json(trace)["totals"]["allocations"]
        cls.labels = [cls.whole.index(b"\x58\x2a\x4d\x18")]
        while cls.labels[-1] < len(cls.whole):
            length, _, size = struct.unpack_from("<III", cls.whole, cls.labels[-1] + 4)
            cls.labels.append(cls.labels[-1] + 8 + length + size)

    def read(self, content, *flags):
        (self.dir / "bad.zst").write_bytes(content)
        return self.call(*limited("-v 300000", PRINT, *flags, "bad.zst"), status=None, timeout=30)

    def test_cut(self):
        counts = []
        for size in sorted({0, 3, 20, len(self.whole) - 1} | {at + by for at in self.labels[:-1] for by in (0, 9, 18)}):
            with self.subTest(size):
                done = self.read(self.whole[:size])
                self.assertEqual(done.returncode, 2 if size < self.labels[1] else 3, done.stderr)
                self.assertRegex(done.stderr, "bad.zst" if done.returncode == 2 else "cut short.* is missing")
                if done.returncode == 3:
                    report = self.json("bad.zst", status=3)
                    self.assertFalse(report["complete"])
                    counts.append(report["totals"]["allocations"])
        self.assertEqual(counts, sorted(counts))
        self.assertEqual(counts[-1], self.allocations)

    def test_damaged(self):
        places = random.Random(1).sample(range(self.labels[1], len(self.whole)), 15)
        for at in places + [label + 12 for label in self.labels[1:-1]]:
            with self.subTest(at):
                done = self.read(self.whole[:at] + bytes([self.whole[at] ^ 16]) + self.whole[at + 1:])
                self.assertEqual(done.returncode, 3)
                self.assertRegex(done.stderr, "(damaged at byte|cut short).* is missing")

    def test_newer_format(self):
        done = self.read(zstd_frame(b"xtrack trace\n" + varint(1000)) + self.whole[self.labels[0]:])
        self.assertEqual(done.returncode, 2)
        self.assertRegex(done.stderr, "bad.zst.*newer")

    def test_past_the_limits(self):
        many = 15 << 20
        deep = section(self.STACK_PARENTS, bytes(3000)) + section(self.STACK_FRAMES, bytes(3000))
        for cause, frames in [
            ("16 MiB", catalog(zstd_frame(b"", zeros=1 << 30))),
            ("16 MiB", catalog(zstd_frame(b"x", stated=1 << 40))),
            ("16 MiB", catalog(zstd_frame(b"x"), stated=1 << 31)),
            ("16 KiB", catalog(zstd_frame(section(self.NAMES, b"n" * 16385 + b"\0")))),
            ("2,?048", catalog(zstd_frame(deep))),
            ("limit for a file of its size", catalog(zstd_frame(varint(self.NAMES) + varint(many), zeros=many)) * 200),
        ]:
            for intact, status in (0, 2), (1, 3):
                with self.subTest(cause, intact=intact):
                    done = self.read(self.whole[:self.labels[intact]] + frames)
                    self.assertEqual(done.returncode, status, done.stderr)
                    self.assertRegex(done.stderr, cause)


class SecondThread(Case):
    def test_it_announces_a_module_while_the_first_is_in_mid_event(self):
        source = "second_thread_announces.c"
        libraries = [self.build(source, "-shared", "-fPIC", f"-DTHROUGH={name}", name=f"{name}.so")
                     for name in ("outer", "middle", "inner")]
        trace = self.record(self.build(source, *libraries))
        self.assertEqual([self.cost(trace, "outer"), self.cost(trace, "inner")], [1, 2])


if __name__ == "__main__":
    unittest.main()
