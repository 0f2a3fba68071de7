"""xtrack_tui, driven through tmux and judged by what is on the screen."""
import os
import re
import resource
import select
import shlex
import signal
import subprocess
import unittest

from harness import BUILD, SCENARIOS, XTRACK, Case, wait_until

TUI = BUILD / "bin/xtrack_tui"
PROMPT = "ready>"
VIEWS = ["Summary", "Bottom-Up", "Top-Down", "Caller/Callee", "Flame Graph", "Consumed", "Allocations", "Temporary",
         "Sizes", "Resident"]
SELECTED = r"(?m)^>.*"


def heaptrack_text(blocks, file="app.c"):
    """A trace in which each (stack, size, time in ms, is freed) is one block. A function's line is its number."""
    lines, functions, nodes = ["v 10200 2", "X ./app", "s app", f"s {file}"], {}, {}
    for index, (stack, size, time_ms, freed) in enumerate(blocks):
        node = 0
        for name in stack.split():
            if name not in functions:
                number = functions[name] = len(functions) + 1
                lines += [f"s {name}", f"i {number:x} 1 {number + 2:x} 2 {number:x}"]
            if (node, name) not in nodes:
                nodes[node, name] = len(nodes) + 1
                lines.append(f"t {functions[name]:x} {node:x}")
            node = nodes[node, name]
        lines += [f"c {time_ms:x}", f"a {size:x} {node:x}", f"+ {index:x}"] + [f"- {index:x}"] * freed
    return "\n".join(lines + ["c 3e8", f"# ips: {len(functions)}", ""])


SHOP = ([("main load table", 50000, 10, False), ("main serve walk walk walk leaf", 700, 20, False)]
        + [("main serve parse", 40, 30, True)] * 25 + [("main report table", 9000, 900, False)])


class Terminal(Case):
    """Each test has a tmux server of its own, with a shell in it."""

    @classmethod
    def write(cls, name, blocks, **options):
        (cls.dir / name).write_text(heaptrack_text(blocks, **options), encoding="utf-8")
        return name

    def setUp(self):
        self.socket = self.dir / f"tmux{id(self)}"
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "env", "-u", "NO_COLOR", "-u", "ENV", "-u", "LINES", "-u",
                  "COLUMNS", f"PS1={PROMPT} ", "TERM=tmux-256color", "LC_ALL=C.UTF-8", "sh", "-i")
        self.addCleanup(self.tmux, "kill-server", status=None)
        self.see(PROMPT)

    def tmux(self, *words, **options):
        return self.call("tmux", "-u", "-S", self.socket, "-f", "/dev/null", *words, env={"LC_ALL": "C.UTF-8"},
                         encoding="utf-8", **options).stdout

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def see(self, *patterns, without=None, flags=()):
        """Waits for a screen that has all the patterns, and returns it."""
        def matching_screen():
            screen = self.screen(*flags)
            if all(re.search(pattern, screen) for pattern in patterns) and not (without and re.search(without, screen)):
                return screen
        try:
            return wait_until(matching_screen, f"{patterns} without {without}")
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.screen()}") from None

    def press(self, keys):
        self.tmux("send-keys", *keys.split())

    def type(self, line):
        self.tmux("send-keys", "-l", line)
        self.press("Enter")

    def launch(self, *arguments, env=""):
        (self.dir / "launch").write_text(f"echo $$ > pid; {env} exec {shlex.join(map(str, [TUI, *arguments]))}\n")
        self.type("sh launch")

    def open(self, *arguments, **options):
        self.launch(*arguments, **options)
        self.see("1 Summary", "q quit", without=r"reading \d+%")
        return int((self.dir / "pid").read_text())


class Views(Terminal):
    def setUp(self):
        super().setUp()
        self.write("shop", SHOP)

    def test_digits_and_tab_reach_every_view_at_80x24(self):
        self.open("shop")
        contents = [r"59\.70K +59\.70K +28 +25", "Site, then its callers", "Function, then its callees", "Called by",
                    r"59\.70K peak, 100", r"59\.70K live", "28 allocations so far", "25 temporary so far",
                    r"32 +63 +25 +1000B", "A heaptrack file does not say"]
        for index, (name, content) in enumerate(zip(VIEWS, contents)):
            self.press(str((index + 1) % 10))
            self.see(name, content, r"0 (RSS|Resident)", r"\? help +q quit")
        self.press("Tab")
        self.see("1 Summary")
        self.press("BTab BTab")
        self.see(contents[8])

    def test_help_lists_what_the_key_bar_shows(self):
        self.open("shop")
        self.see("s source")
        self.press("?")
        self.see(r"s +show or hide the source")
        self.press("End")
        self.see(r"q +quit\n")
        self.press("Escape")
        self.see("Peak heap")

    def test_cost_and_sort_order(self):
        self.open("shop")
        self.see(r"(?s)▼Peak.*table.*leaf.*parse")
        self.press("m m")
        self.see("cost:allocations", r"(?s)▼Allocs.*parse.*table.*leaf")
        self.press("> >")
        self.see(r"(?s)Site▲.*leaf.*parse.*table")
        self.press("r")
        self.see(r"(?s)Site▼.*table.*parse.*leaf")

    def test_trees_expand_fold_and_search(self):
        self.open("shop")
        self.press("2 Enter")
        self.see(r"50\.00K .* load", r"9\.00K .* report", without="main")
        self.press("Left")
        self.see("▸ table", without="load")
        self.type("/WALK")
        self.see(SELECTED + "walk", "▾ leaf")
        self.press("3 - /")
        self.see("▸ main", "Enter finds")
        self.type("table")
        self.see(SELECTED + r"50\.00K.*table")
        self.press("n")
        self.see(SELECTED + r"9\.00K.*table")
        self.press("N")
        self.see(SELECTED + r"50\.00K.*table")
        self.type("/absent")
        self.see("Nothing in this view matches 'absent'")

    def test_callers_of_a_recursive_function_and_back(self):
        self.open("shop")
        self.press("Down c")
        self.see("Caller/Callee", SELECTED + "700B +walk")
        self.press("Enter")
        self.see(SELECTED + r"700B +700B +1 .*walk", r"700B +serve.*│", r"│.*700B +leaf")
        self.press("BSpace BSpace")
        self.see("1 Summary", SELECTED + "leaf")

    def test_flame_graph_zooms(self):
        self.open("shop")
        self.press("5 Down Down Right Right")
        self.see(r"700B peak, 1\.2%", "▏load", without="▏walk")
        self.press("Enter")
        self.see("zoomed", "▏walk", "▏leaf", without="▏load")
        self.press("Escape")
        self.see("▏load", without="zoomed")

    def test_every_view_follows_a_time_range(self):
        self.open("shop")
        self.press("6 Space PPage PPage")
        self.see(r"From \d+ms to 1\.00s")
        self.press("Space")
        self.see(r"\d+ms to end", r"9\.00K live")
        self.press("3")
        self.see("report", without="load")
        self.press("9")
        self.see("8,192 +16,383", without="32 +63 ")
        self.press("x")
        self.see("32 +63 ", without="to end")

    def test_a_band_and_a_size_lead_to_their_callers(self):
        self.open("shop")
        self.press("7 Enter")
        self.see("Bottom-Up", SELECTED + "parse", "serve", "cost:allocations")
        self.press("9 Down Down Down Down Enter")
        self.see("512B to 1.02K", SELECTED + "leaf", without="table")

    def test_the_notes_have_every_section_and_lead_to_sites(self):
        self.open("shop", "--budget", "leaked=1000")
        self.press("i")
        self.see(r"(?s)exceeded\s+budget")
        self.type("/over the limit")
        self.press("n")
        self.see("Exceeded +leaked=1000")
        self.type("/heaptrack does not record them")
        self.see(SELECTED + "Unknown")
        self.press("End")
        self.see("Kernel traffic", "Tunables")
        self.type("/parse")
        self.press("Enter")
        self.see("Bottom-Up", SELECTED + "parse")

    def test_a_table_of_a_section_sorts(self):
        self.open("shop")
        self.press("9 <")
        self.see(r"(?s)▼allocated.*50\.00K.*9\.00K.*1000B.*700B")
        self.press("r")
        self.see(r"(?s)▲allocated.*700B.*1000B.*9\.00K.*50\.00K")

    def test_a_diff_colours_growth_and_shrinkage(self):
        self.open(self.write("later", SHOP[1:] + [("main cache", 70000, 950, False)]), "-d", "shop")
        self.see("minus shop", r"\+70\.00K.*\(new\) cache", r"-50\.00K.*table", without="leaf")
        self.see(r"38;5;203m[^\n]*\+20\.00K", r"38;5;35m[^\n]*-50\.00K", flags=["-e"])

    def test_source_is_found_elsewhere_and_edited(self):
        name = "a b;$(touch hacked).c"
        (self.dir / "tree").mkdir()
        (self.dir / "tree" / name).write_text("one\r\ntwo\r\n\tthree \x1b[2J\r\n")
        (self.dir / "editor").write_text('printf "%s|" "$@" > edited\n')
        self.open(self.write("moved", SHOP, file=f"/gone/{name}"), "--source-dir", "tree", env="EDITOR='sh editor -x'")
        self.press("s e Down Up")
        self.see(r"> +3 │ +three \\x1b\[2J")
        wait_until(lambda: (self.dir / "edited").exists() and (self.dir / "edited").read_text(), "the editor")
        self.assertEqual((self.dir / "edited").read_text(), f"-x|+3|./tree/{name}|")
        self.assertFalse((self.dir / "hacked").exists())

    def test_missing_source_says_what_to_do(self):
        self.open("shop")
        self.press("s")
        self.see("app.c was not found.*--source-dir")

    def test_names_stay_text(self):
        names = ["evil\x1b[2J\x1b]0;owned\x07", "</script><b>", "分配器", "long" * 3000]
        self.open(self.write("names", [(f"main {name}", 900 - i, 10, False) for i, name in enumerate(names)]))
        screen = self.see(r"evil\\x1b\[2J", "</script>", "分配器", "longlong.*…")
        columns = {row.replace("分配器", "123456").index("app.c") for row in screen.splitlines()[:-2] if "app.c" in row}
        self.assertEqual(len(columns), 1)
        for key, name in zip("23456", VIEWS[1:]):
            self.press(key)
            self.see(name, r"evil\\x1b")
        self.assertNotIn("owned", self.tmux("display", "-p", "#{pane_title}"))

    def test_without_colour_or_utf8(self):
        self.open(self.write("plain", SHOP + [("main größe", 99, 950, False)]), env="NO_COLOR=1 LC_ALL=C")
        self.see(r"gr\\xc3\\xb6", "####")
        for key, name in zip("1234567890", VIEWS):
            self.press(key)
            self.see(name)
            screen = self.screen("-e")
            self.assertTrue(screen.isascii(), screen)
            self.assertNotRegex(screen, r"\x1b\[[34][0-8]")

    def test_resizing(self):
        self.open("shop")
        self.tmux("resize-window", "-x", 130, "-y", 40)
        self.see(" ".join(rf"\d {name}" for name in VIEWS), r"\A(.*\n){39}.*q quit")
        self.tmux("resize-window", "-x", 20, "-y", 5)
        self.see("too\\s+small")
        self.tmux("resize-window", "-x", 40, "-y", 10)
        self.press("s")
        for key, name in zip("1234567890", VIEWS):
            self.press(f"{key} Down Right")
            self.see(name, "q quit")


class Leaving(Terminal):
    def setUp(self):
        super().setUp()
        self.write("shop", SHOP)
        self.modes = self.terminal_state()

    def terminal_state(self):
        tty, *flags = self.tmux("display", "-p", "#{pane_tty} #{alternate_on} #{cursor_flag} #{keypad_flag}").split()
        return flags, self.call("stty", "-g", "-F", tty).stdout

    def expect_shell(self, status):
        wait_until(lambda: self.terminal_state() == self.modes, "the terminal to be restored")
        self.see(PROMPT + r"\s*\Z")
        self.type("echo status $?")
        screen = self.see(f"status {status}\n")
        self.type("clear")
        self.see(rf"\A{PROMPT}\s*\Z")
        return screen

    def test_quitting_and_signals(self):
        for keys, status in ("q", 0), ("C-c", 130):
            self.open("shop")
            self.assertNotEqual(self.terminal_state(), self.modes)
            self.press(keys)
            self.expect_shell(status)
        for number in signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGABRT:
            os.kill(self.open("shop", env="ulimit -c 0;"), number)
            self.expect_shell(128 + number)

    def test_suspend_and_resume(self):
        self.open("shop")
        self.press("C-z")
        self.expect_shell(128 + signal.SIGTSTP)
        self.type("fg")
        self.see("1 Summary")
        self.press("9")
        self.see("32 +63 ")

    def test_it_ends_with_its_terminal_even_under_nohup(self):
        ended = os.pidfd_open(self.open("shop", env="trap '' HUP;"))
        self.addCleanup(os.close, ended)
        self.tmux("kill-server")
        self.assertTrue(select.select([ended], [], [], 30)[0])

    @unittest.skipIf(b"__asan_init" in TUI.read_bytes(), "the sanitizer has its own allocator")
    def test_out_of_memory(self):
        blocks = [(f"main a{i % 200} b{i // 200}", 8, 10, False) for i in range(40000)]
        resource.prlimit(self.open(self.write("large", blocks)), resource.RLIMIT_DATA, (4096, 4096))
        self.press("6 Space Home Right Space")
        self.assertIn("xtrack_tui: out of memory", self.expect_shell(2))

    def test_what_cannot_be_shown_is_explained(self):
        (self.dir / "junk").write_text("junk\n")
        for trace, env, message in (("junk", "", "junk: not a trace"), ("absent", "", "absent: No such file"),
                                    ("shop", "TERM=dumb", "terminal of type 'dumb'")):
            self.launch(trace, env=env)
            self.see(message)
            self.expect_shell(2)

    def test_without_a_terminal_it_points_to_xtrack_print(self):
        done = self.call(TUI, "shop", status=2)
        self.assertEqual(done.stdout, "")
        self.assertRegex(done.stderr, "needs a terminal.*xtrack_print shop\n")


class Recordings(Terminal):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.subject = cls.build("tui_subject.c", "-D_GNU_SOURCE")

    def test_three_keys_from_the_rising_line_to_the_leak(self):
        self.open(self.record(self.build(SCENARIOS / "slow_leak.cpp"), 2))
        self.see("SessionStore::remember at .* keeps growing")
        self.press("6")
        self.see(r"live +─ RSS \d", SELECTED + "SessionStore::remember")
        self.press("Enter s")
        self.see("Bottom-Up", SELECTED + r"tokens\[id\]\.assign")

    def test_every_view_follows_a_thread_or_process(self):
        self.open(self.record(self.subject))
        self.see("leak_in_main", "leak_in_thread", "leak_in_child")
        self.press("t")
        self.type("/worker")
        self.press("Enter")
        self.see(r"thread \d+", "leak_in_thread", without="leak_in_main|leak_in_child")
        self.press("x t")
        self.see(r"(?s)Processes.*1\.50K.*Threads")
        self.press("Home Right Up Enter 3")
        self.see(r"process \d+", "leak_in_child", without="leak_in_main|leak_in_thread")

    def test_it_follows_a_growing_trace_and_keeps_the_selection(self):
        recorder = self.start(XTRACK, "-o", "live", self.subject, stdin=subprocess.PIPE)
        wait_until(lambda: "leak_in_thread" in self.report("live.zst", status=None), "the first events")
        self.open("live.zst")
        self.press("2")
        self.type("/leak_in_thread")
        self.press("Enter")
        for total in r"500\.00K", r"1000\.00K":
            recorder.stdin.write("x")
            recorder.stdin.flush()
            self.see("LIVE", total + ".*leak_on_request", SELECTED + "▾ leak_in_thread")
        recorder.stdin.close()
        self.see("leak_on_request", without="LIVE|INCOMPLETE")

    def test_a_cut_trace_is_labelled(self):
        trace = self.record(self.subject, name="cut")
        os.truncate(trace, trace.stat().st_size - 1)
        os.utime(trace, (0, 0))
        self.open(trace)
        self.press("5")
        self.see("Flame Graph", "INCOMPLETE")
        self.press("i")
        self.see("Incomplete +The trace is")

    def test_a_sampled_trace_is_labelled(self):
        self.open(self.record("--sample=1000", self.subject, input="xx"))
        self.see("SAMPLED", r"~\d", "n/a")

    def test_a_windowed_trace_is_labelled(self):
        self.open(self.record("--delay", "10ms", "sh", "-c", "sleep 0.2; ls"))
        self.see("WINDOWED")

    def test_resident_memory_leads_to_the_site_that_pins_it(self):
        self.open(self.record(self.build(SCENARIOS / "pinned_pages.c")))
        self.press("0")
        self.see("Resident memory", "heap, free")
        self.press("Right")
        self.see(SELECTED + "keep_note")
        self.press("Right")
        self.see(r"libc[.-]")
        self.press("Left Enter")
        self.see("Bottom-Up", SELECTED + "keep_note")


if __name__ == "__main__":
    unittest.main()
