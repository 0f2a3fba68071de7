"""Where debug files are found, and which are refused."""
import http.server
import os
import pathlib
import tempfile
import threading
import unittest

from harness import BUILD, needs
from symbol_support import DRIVER, FUNCTIONS, SymbolCase, commands, line_of


class DebugFiles(SymbolCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.built, cls.other = cls.program("built"), cls.program("other", "-O1")
        cls.by_id = f".build-id/{cls.built.build_id[:2]}/{cls.built.build_id[2:]}.debug"

    def setUp(self):
        self.home = pathlib.Path(tempfile.mkdtemp(dir=self.dir))
        self.app = self.home / "bin/app"

    def copy(self, program, option, target):
        target = self.home / target
        target.parent.mkdir(parents=True, exist_ok=True)
        self.call("objcopy", option, program.path, target)
        return target

    def install(self, debug_path=None, program=None, link=False):
        """Puts the stripped program at self.app, and its debug file elsewhere."""
        program = program or self.built
        self.copy(program, "--strip-all", self.app)
        debug = debug_path and self.copy(program, "--only-keep-debug", debug_path)
        if link:
            self.call("objcopy", f"--add-gnu-debuglink={debug}", self.app)
        return commands(program, self.app)

    def test_build_id_folder(self):
        self.assert_exact(self.ask(self.install(f"debug/{self.by_id}"), f"debug=/nowhere:{self.home}/debug"))

    def test_flat_folder_without_the_binary(self):
        self.copy(self.built, "--only-keep-debug", "debug/app.debug")
        self.assert_exact(self.ask(commands(self.built, self.app, give=False), f"extra={self.home}/debug"))

    def test_unstripped_copy_in_a_folder(self):
        self.copy(self.built, "--compress-debug-sections", "debug/app")
        self.assert_exact(self.ask(self.install(), f"debug={self.home}/debug"))

    def test_debuglink(self):
        self.assert_exact(self.ask(self.install("bin/.debug/symbols", link=True)))

    def test_debuglink_without_a_build_id_goes_by_checksum(self):
        lines = self.install("bin/symbols", self.program("anonymous", "-Wl,--build-id=none"), link=True)
        self.assert_exact(self.ask(lines))
        with open(self.home / "bin/symbols", "ab") as debug:
            debug.write(b"x")
        self.assert_unnamed(self.ask(lines), "bin/symbols was not used .* checksum differs")

    def test_debug_file_of_another_build_is_refused(self):
        self.copy(self.other, "--only-keep-debug", f"debug/{self.by_id}")
        self.assert_unnamed(self.ask(self.install(), f"debug={self.home}/debug"), "debug was not used .* build-id differs")

    def test_binary_of_another_build_is_refused(self):
        for give in True, False:
            self.assert_unnamed(self.ask(commands(self.built, self.other.path, give)), "build-id differs")

    def test_a_path_alone_proves_nothing_later_on(self):
        lines = commands(self.program("unmarked", "-Wl,--build-id=none"), give=False)
        self.assert_exact(self.ask(lines))
        self.assert_unnamed(self.ask(lines, "strict=1"), "without a build-id")

    def test_sysroot(self):
        self.install(f"usr/lib/debug/{self.by_id}")
        self.assert_exact(self.ask(commands(self.built, "/bin/app", give=False), f"sysroot={self.home}"))

    def test_root_of_a_container_holds_its_absolute_links(self):
        self.install("store/symbols")
        link = self.home / "usr/lib/debug" / self.by_id
        link.parent.mkdir(parents=True)
        link.symlink_to("/shelf/./symbols")
        (self.home / "shelf").symlink_to("../../usr/../store")
        (self.home / "bin/app.debug").symlink_to("/bin/app.debug")
        module, *frames = commands(self.built, "/bin/app", give=False)
        lines = [f"root {self.home}", module, f"give {self.app}", *frames]
        self.assert_exact(self.ask(lines))
        with self.subTest("without openat2"):
            self.assert_exact(self.ask(lines, DRIVER, driver=BUILD / "tests/old_kernel"))

    def test_pipe_in_the_place_of_a_debug_file_is_passed_over(self):
        lines = self.install("bin/.debug/app.debug")
        os.mkfifo(self.home / "bin/app.debug")
        self.assert_exact(self.ask(lines))

    def test_deleted_file(self):
        self.copy(self.built, "--compress-debug-sections", self.app)
        self.assert_exact(self.ask([*commands(self.built, self.app), f"run rm {self.app}"]))

    def check_dwz(self, compress):
        lines = self.install("bin/app.debug")
        files = [self.home / "bin/app.debug", self.copy(self.built, "--only-keep-debug", "bin/twin.debug")]
        shared = self.home / "unpacked/.dwz/shared"
        shared.parent.mkdir(parents=True)
        self.call("dwz", "-m", shared, "-M", "../debug/.dwz/shared", *files)
        for path in (files[0], shared) if compress else ():
            self.call("objcopy", "--compress-debug-sections", path)
        self.assertRegex(self.ask(lines).notes[0], "inlined functions are missing .*/.dwz/shared was not found")
        self.assert_exact(self.ask(lines, f"debug={self.home}/unpacked"))
        (self.home / "unpacked").rename(self.home / "debug")
        self.assert_exact(self.ask(lines))

    @needs("dwz")
    def test_dwz(self):
        self.check_dwz(compress=True)

    @needs("dwz")
    def test_dwz_read_in_place(self):
        self.check_dwz(compress=False)

    @needs("dwz")
    def test_supplementary_file_gives_no_wrong_names(self):
        if "--dwarf-5" not in self.call("dwz", "--help", status=None).stdout:
            self.skipTest("needs dwz 0.14")
        lines = self.install("bin/app.debug")
        files = [self.home / "bin/app.debug", self.copy(self.built, "--only-keep-debug", "bin/twin.debug")]
        self.call("dwz", "--dwarf-5", "-m", self.home / "shared", *files)
        answers = self.ask(lines)
        self.assertEqual([frame[0][::2] for frame in answers.frames], [("", line_of("put"))] * len(answers.frames))
        self.assertRegex(answers.notes[0], "inlined functions are missing .* supplementary files")

    @needs("xz")
    def test_minidebuginfo(self):
        lines = self.install("mini")
        self.call("objcopy", "--strip-debug", self.home / "mini")
        self.call("xz", self.home / "mini")
        self.call("objcopy", f"--add-section=.gnu_debugdata={self.home}/mini.xz", self.app)
        answers = self.ask(lines)
        self.assert_functions_only(answers.frames)
        self.assertEqual(answers.details, [FUNCTIONS])

    def serve(self, body):
        """Starts a debuginfod server on loopback. Returns the environment for it, and the list of requests."""
        requests = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(self.path)
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1",
                "DEBUGINFOD_CACHE_PATH": str(self.home / "cache")}, requests

    @needs("debuginfod-find")
    def test_debuginfod_is_asked_only_on_request(self):
        env, requests = self.serve(self.built.path.read_bytes())
        self.assert_unnamed(self.ask(self.install(), env=env))
        self.assertEqual(requests, [])
        self.assert_exact(self.ask(self.install(), "debuginfod=1", env=env))
        self.assertEqual(requests, [f"/buildid/{self.built.build_id}/debuginfo"])

    @needs("debuginfod-find")
    def test_wrong_file_from_debuginfod_is_refused(self):
        env, _ = self.serve(self.other.path.read_bytes())
        self.assert_unnamed(self.ask(self.install(), "debuginfod=1", env=env), "debuginfod .* build-id differs")

    def test_debuginfod_without_a_server_says_so(self):
        self.assert_unnamed(self.ask(self.install(), "debuginfod=1"), "DEBUGINFOD_URLS names no server")


if __name__ == "__main__":
    unittest.main()
