"""xtrack_serve, on the loopback, with real clients."""
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import unittest
import urllib.request

from harness import BUILD, XTRACK, Case, needs, wait_until
from pprof_support import check_for_servers

SERVE = BUILD / "bin/xtrack_serve"
FEW_STACKS = {"FEW_STACKS": "1"}
ODD_NAME = r"""
#include <stdlib.h>
#include <unistd.h>
void *volatile sink;
#line 1 "a\"b\\c\nd\xff.c"
int main(void) { sink = malloc(4321); return read(0, sink, 1); }
"""


class Serving(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build("busy_service.c")

    def serve(self, trace):
        self.server = self.start(SERVE, "--listen", "127.0.0.1:0", trace)
        self.port = int(re.search(r"http://127.0.0.1:(\d+)/", self.server.stderr.readline())[1])

    def record_live(self, name, *flags, env=FEW_STACKS):
        recorder = self.start(XTRACK, "-o", name, *flags, self.program, 600, env=env, start_new_session=True)
        self.addCleanup(self.call, "pkill", "-KILL", "-g", recorder.pid, status=None)
        return recorder

    def serve_live(self):
        name = self.id().rsplit(".", 1)[1]
        self.serve(name)
        self.assertEqual(self.ask("/metrics")[0], 503)
        self.record_live(name, "--rotate-every", "300ms", "--keep", 10, "--leak-check=500ms")
        wait_until(lambda: "steady_leak" in self.ask("/metrics")[1].decode(), "the leak")

    def ask(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        self.addCleanup(connection.close)
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()

    def metrics(self):
        text = self.ask("/metrics")[1].decode()
        return {name: int(value) for name, value in re.findall(r"^(xtrack_.*) (\d+)$", text, re.MULTILINE)}

    def test_following_gives_what_a_report_gives(self):
        for name, flags in ("whole", []), ("parts", ["--rotate-every", "100ms"]):
            with self.subTest(name):
                trace = name if flags else f"{name}.zst"
                self.serve(trace)
                model = json.loads(self.call(XTRACK, "-o", name, *flags, self.program, 1, "alone", env=FEW_STACKS).stdout)
                totals = self.json(trace, "--disable-builtin-suppressions")["totals"]
                self.assertGreater(totals["allocations"], model["allocations"])
                self.assertEqual(self.metrics()["xtrack_allocations_total"], totals["allocations"])
                self.assertEqual(check_for_servers(self, self.ask("/debug/pprof/allocs")[1])["alloc_space"],
                                 totals["allocated_bytes"])
                self.assertEqual([self.metrics()[f"xtrack_{key}"] for key in ("recording", "live_bytes", "complete")], [0, 0, 1])
                self.call(XTRACK, "-o", name, *flags, self.program, 0)
                self.assertLess(self.metrics()["xtrack_allocations_total"], 100, "a new run starts the counts again")

    def test_a_live_service(self):
        self.serve_live()
        first = wait_until(lambda: "xtrack_lost_bytes" in (found := self.metrics()) and found, "a leak check")
        self.assertEqual((first["xtrack_recording"], first["xtrack_complete"]), (1, 1))
        self.assertGreater(first["xtrack_resident_bytes"], first["xtrack_live_bytes"])
        self.assertNotIn("child_leaks", " ".join(name for name in first if "site_live" in name and first[name] > 777))
        self.assertGreater(check_for_servers(self, self.ask("/debug/pprof/heap")[1])["inuse_space"], 123456)
        self.assertGreater(check_for_servers(self, self.ask("/debug/pprof/heap?seconds=1")[1], True)["alloc_objects"], 0)
        self.assertIn(b"steady_leak", self.ask("/")[1])
        self.server.send_signal(signal.SIGTERM)
        self.assertEqual(self.server.wait(30), 0)

    @needs("go")
    def test_go_tool_pprof(self):
        self.serve_live()
        for flags in [], ["-seconds", "1"]:
            top = self.call("go", "tool", "pprof", "-top", *flags, f"http://127.0.0.1:{self.port}/debug/pprof/heap",
                            env={"PPROF_TMPDIR": str(self.dir)})
            self.assertIn("Type: inuse_space", top.stdout)
            self.assertIn("steady_leak", top.stdout)

    @needs("prometheus", "promtool")
    def test_prometheus(self):
        self.serve_live()
        checked = self.call("promtool", "check", "metrics", input=self.ask("/metrics")[1].decode())
        self.assertEqual(checked.stdout + checked.stderr, "")
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        (self.dir / "prometheus.yml").write_text(json.dumps({"scrape_configs": [
            {"job_name": "xtrack", "scrape_interval": "1s", "static_configs": [{"targets": [f"127.0.0.1:{self.port}"]}]}]}))
        self.start("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}",
                   "--log.level=error")

        def scraped():
            try:
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                        f"http://{address}/api/v1/query?query=xtrack_site_live_bytes") as answer:
                    return "steady_leak" in [row["metric"]["function"] for row in json.load(answer)["data"]["result"]]
            except OSError:
                return False

        wait_until(scraped, "Prometheus to have the leak", 90)

    def test_names_stay_text_in_labels(self):
        (self.dir / "odd.c").write_text(ODD_NAME)
        self.start(XTRACK, "-o", "odd", self.build(self.dir / "odd.c"), stdin=subprocess.PIPE)
        self.serve("odd.zst")
        name = wait_until(lambda: next((name for name, value in self.metrics().items() if value == 4321 and "{" in name), None), "it")
        self.assertRegex(name, r'^xtrack_site_live_bytes{function="main",file="a\\"b(\\\\|[ !#-\[\]-~])*\.c",line="1"}$')

    def test_guards(self):
        self.serve(self.record(self.program, 0))
        for host in "localhost", "LocalHost:80", "127.0.0.1:6060", "[::1]:6060":
            self.assertEqual(self.ask("/metrics", Host=host)[0], 200)
        for host in "example.test", "localhost.example.test", "127.0.0.1.example.test:80", "[::1]x", "10.0.0.1":
            self.assertEqual(self.ask("/metrics", Host=host)[0], 403)
        self.assertEqual([self.ask("/metrics", method)[0] for method in ("HEAD", "POST", "DELETE")], [200, 405, 405])
        self.assertEqual(self.ask("/../trace.zst")[0], 404)
        for seconds in "0", "-1", "x", "3601", "99999999999999999999", "":
            self.assertEqual(self.ask(f"/debug/pprof/heap?seconds={seconds}")[0], 400)
        with socket.create_connection(("127.0.0.1", self.port)) as large:
            try:
                large.sendall(b"GET / HTTP/1.1\r\nX: " + b"x" * 100000 + b"\r\n\r\n")
                self.assertNotIn(b" 200 ", large.recv(100))
            except ConnectionError:
                pass
        idle = [socket.create_connection(("127.0.0.1", self.port)) for _ in range(60)]
        self.assertLessEqual(len(os.listdir(f"/proc/{self.server.pid}/task")), 36)
        for connection in idle:
            connection.close()
        self.assertIn("in use", self.call(SERVE, "--listen", f"127.0.0.1:{self.port}", "trace.zst", status=2).stderr)
        self.assertIn("expected an address", self.call(SERVE, "--listen", "6060", "trace.zst", status=2).stderr)

    def test_an_export_of_very_many_stacks_keeps_its_totals(self):
        recorder = self.record_live("many", env={})
        wait_until(lambda: '"allocations"' in (text := self.report("many.zst", "--json", status=None)) and
                   json.loads(text)["totals"]["allocations"] > 30000, "stacks", 90)
        os.killpg(recorder.pid, signal.SIGTERM)
        recorder.wait()
        totals = self.json("many.zst", "--pprof", "many.pb.gz", status=None)["totals"]
        exported = check_for_servers(self, (self.dir / "many.pb.gz").read_bytes())
        self.assertEqual([exported[name] for name in ("alloc_objects", "alloc_space", "inuse_space", "peak_space")],
                         [totals[key] for key in ("allocations", "allocated_bytes", "leaked_bytes", "peak_bytes")])


if __name__ == "__main__":
    unittest.main()
