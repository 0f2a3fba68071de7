#!/usr/bin/python3
"""Runs real programs under xtrack and under Memcheck, and compares the blocks that each finds lost.

usage: beside_valgrind.py FOLDER_OF_XTRACK_PROGRAMS [NAME ...]

Sites are matched by what both tools can tell without names: the bytes that each stack lost, with those that
they lead to. Programs that are not installed are left out.
"""
import collections
import json
import pathlib
import shutil
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ElementTree

ROOT = pathlib.Path(__file__).resolve().parent.parent
SQL = "create table t(a,b); insert into t values(1,'x'),(2,'y'); select sum(a), group_concat(b) from t;"
PROGRAMS = {
    "git": ["git", "-C", str(ROOT), "log", "-p", "-n", "3"],
    "git-status": ["git", "-C", str(ROOT), "-c", "core.preloadIndex=false", "status"],
    "perl": ["perl", "-MData::Dumper", "-e", "print Dumper({map { $_ => [1..$_] } 1..30})"],
    "python3": ["/usr/bin/python3", "-c", "import json, ssl, decimal; print(json.dumps(list(range(99))))"],
    "sqlite3": ["sqlite3", ":memory:", SQL],
    "clang": ["clang", "-fsyntax-only", str(ROOT / "samples/session_leak.c")],
    "ffmpeg": ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "testsrc=duration=0.2:size=64x48", "-f", "null", "-"],
    "gio": ["gio", "info", "/"],
    "rg": ["rg", "-c", "alloc", str(ROOT / "recorder")],
    "bash": ["bash", "-c", "for i in 1 2 3; do declare -A a; a[$i]=$i; done; echo ${a[@]}"],
    "awk": ["awk", "{ count[$1]++ } END { print length(count) }", str(ROOT / "README.md")],
    "make": ["make", "-n", "-f", "/dev/null", "-p"],
    "tar": ["tar", "cf", "/dev/null", str(ROOT / "docs")],
    "sort": ["sort", str(ROOT / "README.md")],
    "objdump": ["objdump", "-d", "/bin/true"],
    "ld": ["ld", "--verbose"],
    "openssl": ["openssl", "sha256", str(ROOT / "README.md")],
}


def run(command: list[str]) -> None:
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)


def memcheck(command: list[str], folder: pathlib.Path) -> list[int]:
    """The bytes of each definitely lost record, with those lost through it."""
    report = folder / "memcheck.xml"
    run(["valgrind", "--xml=yes", f"--xml-file={report}", "--leak-check=full", "--undef-value-errors=no",
         "--num-callers=60", "--run-libc-freeres=no", "--run-cxx-freeres=no", "--child-silent-after-fork=yes", *command])
    return [int(error.findtext("xwhat/leakedbytes", "0"))
            for error in ElementTree.parse(report).iter("error") if error.findtext("kind") == "Leak_DefinitelyLost"]


def xtrack(command: list[str], programs: pathlib.Path, folder: pathlib.Path) -> list[int]:
    """The lost bytes of each stack."""
    run([str(programs / "xtrack"), "--leak-check", "--no-follow", "-o", str(folder / "trace"), *command])
    report = json.loads(subprocess.check_output(
        [programs / "xtrack_print", folder / "trace.zst", "--json", "-n", "100000", "-s", "100000",
         "--disable-builtin-suppressions", "--disable-embedded-suppressions"]))
    if report["totals"]["lost_bytes"] is None:
        sys.exit(f"{command[0]} was not checked: {report['findings']}")
    return [stack["lost_bytes"] for site in report["sections"]["lost"] for stack in site["stacks"]]


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(f"{'':12}{'Memcheck':>10}{'records':>9}{'xtrack':>10}{'stacks':>8}{'matched':>9}")
    for name in sys.argv[2:] or PROGRAMS:
        if not shutil.which(PROGRAMS[name][0]):
            continue
        with tempfile.TemporaryDirectory() as folder:
            theirs = memcheck(PROGRAMS[name], pathlib.Path(folder))
            ours = xtrack(PROGRAMS[name], pathlib.Path(sys.argv[1]), pathlib.Path(folder))
        matched = sum((collections.Counter(theirs) & collections.Counter(ours)).values())
        print(f"{name:12}{sum(theirs):10}{len(theirs):9}{sum(ours):10}{len(ours):8}{matched:9}", flush=True)


if __name__ == "__main__":
    main()
