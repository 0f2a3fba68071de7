"""
Runs every block of commands in the README, the docs and the man pages' examples, each as one test.

A recipe may name any ./PROGRAM, any pid and any trace or input file that it does not make itself: stand-ins are put
there. Durations are shortened, and absolute paths lead into the scratch folder. Every command must succeed.
"""
import os
import pty
import re
import select
import shutil
import subprocess
import sys
import unittest

from harness import BUILD, PRINT, ROOT, Case, require
from recipe_support import find_recipes

# All that a recipe can run besides xtrack's programs, so that none can change the machine.
TOOLS = "cat cc cp env g++ gcc git grep head jq mkdir sh sleep sort tail wc zstd".split()
# What those start in turn.
HELPERS = "as ld git-upload-pack".split()

THIS_FILE = os.path.abspath(__file__)
WRAPPERS = {
    "sudo": 'exec "$@"',
    # The project's own targets install and build, so here they only have to exist. Other tests run them.
    "make": f'''case "$*" in *-C*|*CFLAGS=*) exec {shutil.which("make")} "$@" ;; esac
for word; do
    case $word in *=*|-*) continue ;; esac
    grep -qE "^([a-z-]+ )*$word( [a-z-]+)*:" "{ROOT}"/Makefile "{ROOT}"/*/*.mk ||
        {{ echo "no target $word" >&2; exit 2; }}
done''',
    # A server never ends, and here it may not listen beyond loopback. test_serve.py looks at what it serves.
    "xtrack_serve": f'exec {shutil.which("timeout")} --preserve-status 3 "{BUILD}/bin/xtrack_serve" "$@" -l 127.0.0.1:0',
    "xtrack_tui": f'exec "{sys.executable}" -B "{THIS_FILE}" --on-terminal "{BUILD}/bin/xtrack_tui" "$@"',
}


def show_and_quit(command):
    """Runs a full-screen program until it has drawn its line of keys, and returns its exit status."""
    terminal, device = pty.openpty()
    child = subprocess.Popen(command, stdin=device, stdout=device, env={**os.environ, "TERM": "xterm"})
    shown = b""
    while child.poll() is None:
        if select.select([terminal], [], [], 0.05)[0]:
            shown += os.read(terminal, 65536)
        elif b"allocations" in shown.lower():
            os.write(terminal, b"q")
    return child.returncode


class Recipes(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.subject = cls.build("recipe_subject.c", "-fno-builtin")
        cls.trace = cls.record(cls.subject)
        cls.report(cls.trace, "--export-heaptrack", "heaptrack.zst")
        cls.tools = cls.dir / "tools"
        cls.tools.mkdir()
        for name, script in WRAPPERS.items():
            (cls.tools / name).write_text(f"#!/bin/sh\n{script}\n")
            (cls.tools / name).chmod(0o755)
        for path in [*(BUILD / "bin").iterdir(), *filter(None, map(shutil.which, TOOLS + HELPERS))]:
            if not (link := cls.tools / os.path.basename(path)).exists():
                link.symlink_to(path)

    def running_process(self, _=None):
        process = self.start(self.subject, "--stay")
        process.stdout.readline()
        return str(process.pid)

    def localise(self, text, folder):
        text = re.sub(r"/usr(/local)?/lib/xtrack/", "@BUILD@/lib/xtrack/", text)
        text = re.sub(r"""(?<![^\s='">])/(?!dev/(null|std|fd/))(?=\w)""", f"{folder}/root/", text)
        return text.replace("@BUILD@", str(BUILD)).replace("~/", f"{folder}/")

    def shorten(self, script):
        script = re.sub(r"(--duration[ =])\S+", r"\g<1>100ms", script)
        script = re.sub(r"(?m)^((?:sudo )?xtrack )(?![^#\n]*--duration)(?=[^#\n]*(--pid|-p)\b)", r"\1--duration 100ms ",
                        script)
        return re.sub(r"(?m)(?:(?<=--pid[ =])|(?<= -p ))(\d+|PID)\b|^xtrack_meminfo .*",
                      lambda found: re.sub(r"(?<![^ ])(\d{3,}|PID)\b", self.running_process, found[0]), script)

    def provide(self, script, folder):
        """Puts in place what the script uses but does not make. Returns the traces that it says it makes."""
        made = set(re.findall(r"(?:(?:cc|g\+\+) .*-o|--symbolize|--export-heaptrack|--html|>) *([\w./-]+)", script))
        traces = {name if name.endswith(".zst") else f"{name}.zst" for name in
                  re.findall(r"\bxtrack\b[^#\n]* -o +(?!/dev/)([\w./-]+)\s", script)}
        if "--rotate" in script:
            traces = {name.replace(".zst", ".*.zst") for name in traces}
        (folder / "Makefile").write_text(f"server:\n\tcp {self.subject} server\n")
        for word in set(re.findall(r"[\w./*-]+", re.sub(r"#.*", "", script))):
            name, path = word[2:] if word.startswith("./") else word, folder / word.replace("*", "1")
            if {name, word} & (made | traces) or folder not in path.parents or ".." in word:
                continue
            if word.endswith(".zst"):
                source = self.dir / "heaptrack.zst" if path.name.startswith("heaptrack.") else self.trace
            elif word.startswith("./"):
                source = self.subject
            elif (ROOT / word).is_file() and "/" in word:
                source = ROOT / word
            elif word.endswith((".supp", ".json")):
                source = os.devnull
            else:
                if word.endswith("/"):
                    path.mkdir(parents=True, exist_ok=True)
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(source, "rb") as content:
                path.write_bytes(content.read())
            path.chmod(0o755 if source == self.subject else 0o644)
        return traces

    def follow(self, recipe):
        self.assertFalse(recipe.problem, f"{recipe.place}: {recipe.problem}")
        require(*(tool for tool in TOOLS if re.search(rf"(?m)(^|[|;&] *){re.escape(tool)} ", recipe.script)))
        folder = self.dir / re.sub(r"\W", "_", recipe.place)
        folder.mkdir()
        script = self.shorten(self.localise(recipe.script, folder))
        results = [*self.provide(script, folder), *(self.localise(result, folder) for result in recipe.results)]
        identity = {f"GIT_{role}_{key}": "recipe" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
        done = self.call(shutil.which("bash"), "-exo", "pipefail", "-c", f'cd "$HOME"\n{script}\nwait', status=None,
                         env={"PATH": str(self.tools), "HOME": str(folder), "GITHUB_STEP_SUMMARY": "summary.md",
                              "MAKEFLAGS": "", **identity})
        hint = "\nA tool that a recipe may use is listed in TOOLS, in this test." if done.returncode == 127 else ""
        self.assertEqual(done.returncode, 0, f"the recipe at {recipe.place} fails:\n{done.stderr[-2000:]}{hint}")
        for pattern in results:
            paths = list(folder.glob(os.path.relpath(folder / pattern, folder)))
            self.assertTrue(paths, f"the recipe at {recipe.place} does not make {pattern}")
            if pattern.endswith(".zst"):
                self.call(PRINT, *paths)

    def test_recipes_of_every_kind_are_found(self):
        scripts = "\n".join(f"{recipe.place} {recipe.script}" for recipe in find_recipes())
        for text in "README.md", "man/xtrack_print.1", "$GITHUB_STEP_SUMMARY", "git worktree", "XTRACK_OUTPUT=./traces":
            self.assertIn(text, scripts)


for each in find_recipes():
    setattr(Recipes, "test_" + re.sub(r"\W", "_", each.place), lambda self, recipe=each: self.follow(recipe))

if __name__ == "__main__":
    if sys.argv[1:2] == ["--on-terminal"]:
        sys.exit(show_and_quit(sys.argv[2:]))
    unittest.main()
