"""Each program in tests/questions is recorded as a user would, and the first screen must give its header's answer.

Header lines, after // or #:
  needs: NAME ...         programs and libraries without which it is skipped
  build: COMMAND          run by sh; {src} and {exe} are filled in
  run: COMMAND            the program to record (default {exe})
  record: FLAGS           for xtrack
  attach: SECONDS         start the program, and attach to it after so long
  print: FLAGS            for xtrack_print
  finds: CODE REGEX       a finding has this code and such a text, and it is on the text report's first screen
  never: CODE REGEX       no finding has this code and such a text (CODE * is any)
  site: SECTION REGEX     the first site of this JSON section is in such a function
  total: KEY=N KEY<N ...  figures of JSON's totals
"""
import operator
import os
import re
import shlex
import signal
import time
import unittest

from harness import ROOT, XTRACK, Case, require, require_attach

SCREEN_LINES = 24
COMPARE = {"=": operator.eq, "<": operator.lt, ">": operator.gt}


class Questions(Case):
    def header(self, key):
        lines = re.findall(rf"^(?://|#) {key}: *(.*?) *$", self.source.read_text(), re.MULTILINE)
        return [line.replace("{src}", str(self.source)).replace("{exe}", f"./{self.source.stem}") for line in lines]

    def words(self, key):
        return shlex.split(" ".join(self.header(key)))

    def pairs(self, key):
        return [line.split(None, 1) for line in self.header(key)]

    def record_question(self):
        require(*self.words("needs"))
        for command in self.header("build"):
            self.call("sh", "-c", command)
        program = self.words("run") or [f"./{self.source.stem}"]
        record = [XTRACK, "-q", "-o", self.source.stem, *self.words("record")]
        if self.header("attach"):
            require_attach()
            target = self.start(*program, start_new_session=True)
            self.addCleanup(os.killpg, target.pid, signal.SIGKILL)
            time.sleep(float(self.header("attach")[0]))
            program = ["--pid", target.pid]
        self.call(*record, *program)
        return f"{self.source.stem}.zst"

    def answer(self, source):
        self.source = source
        arguments = [self.record_question(), *self.words("print")]
        report = self.json(*arguments)
        screen = "\n".join(self.report(*arguments).splitlines()[:SCREEN_LINES])

        def found(code, pattern):
            return [finding["text"] for finding in report["findings"]
                    if code in ("*", finding["code"]) and re.search(pattern, finding["text"])]

        for code, pattern in self.pairs("finds"):
            self.assertTrue(found(code, pattern), f"no {code} finding matches {pattern}:\n{screen}")
            self.assertRegex(" ".join(screen.split()), pattern)
        for code, pattern in self.pairs("never"):
            self.assertEqual(found(code, pattern), [])
        for section, pattern in self.pairs("site"):
            self.assertRegex(report["sections"][section][0]["function"], pattern)
        for key, sign, number in re.findall(r"(\w+)([=<>])(\d+)", " ".join(self.header("total"))):
            value = report["totals"][key]
            self.assertTrue(value is not None and COMPARE[sign](value, int(number)), f"{key} is {value}")


for path in sorted((ROOT / "tests/questions").iterdir()):
    setattr(Questions, f"test_{path.stem}", lambda self, source=path: self.answer(source))

if __name__ == "__main__":
    unittest.main()
