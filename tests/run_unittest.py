#!/usr/bin/python3
"""Run the unittest tests of one file, and print their results as TAP. usage: run_unittest.py FILE"""
import importlib
import itertools
import pathlib
import re
import sys
import traceback
import unittest


class TapResult(unittest.TestResult):
    numbers = itertools.count(1)

    def say(self, verdict, test, suffix="", trouble=None):
        name = " ".join(re.sub(r"\btest_\w+\.", "", test.id(), count=1).split())  # without the module, on one line
        print(f"{verdict} {next(self.numbers)} - {name}{suffix}", flush=True)
        for entry in traceback.format_exception(*trouble) if trouble else ():
            if not entry.startswith(f'  File "{pathlib.Path(unittest.__file__).parent}'):
                print("".join(f"# {line}\n" for line in entry.splitlines()), end="", flush=True)

    def addSuccess(self, test):
        self.say("ok", test)

    def addSkip(self, test, reason):
        self.say("ok", test, f" # SKIP {' '.join(reason.split()) or 'no reason given'}")

    def addFailure(self, test, trouble):
        self.say("not ok", test, trouble=trouble)

    addError = addFailure

    def addSubTest(self, test, subtest, trouble):
        if trouble:
            self.say("not ok", subtest, trouble=trouble)


def main():
    path = pathlib.Path(sys.argv[1])
    sys.path.insert(0, str(path.parent))
    try:
        module = importlib.import_module(path.stem)
    except unittest.SkipTest as reason:
        print(f"ok 1 - all # SKIP {reason}")
        return
    unittest.defaultTestLoader.loadTestsFromModule(module).run(TapResult())


if __name__ == "__main__":
    main()
