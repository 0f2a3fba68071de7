"""Finds the recipes in the README, the docs and the man pages' examples, and turns each into a shell script."""
import dataclasses
import json
import re
import shlex
import textwrap

from harness import ROOT

SHELL_LANGUAGES = {"sh", "shell", "bash"}
XTRACK_COMMAND = re.compile(r"^(sudo )?xtrack(_\w+)? +(-|\./|\S+\.zst)", re.M)


@dataclasses.dataclass
class Recipe:
    place: str  # FILE:LINE
    script: str = ""
    results: tuple = ()  # patterns of files that it must leave behind
    problem: str = ""  # why it cannot be turned into a script


def from_pipeline(place, text):
    """GitHub's `run`, `checkout` and `upload-artifact`, GitLab's `script` and `paths`, and a pod's `command`."""
    lines, results = [], []
    step = r"^( *)(?:- )?(run|script|uses|paths|command): *(.*)\n((?:\1 +(?!- \w+:|name:|if:).*\n)*)"
    for _, key, value, body in re.findall(step, text, re.M):
        body = textwrap.dedent(body)
        path = re.search(r"path: *([\w./-]+)", body)
        if key == "run":
            lines.append({"|": body, ">": " ".join(body.splitlines())}.get(value, value))
        elif key == "script":
            lines.append("git init -q .; git add Makefile; git commit -qm base; git remote add origin .")
            lines.append("CI_MERGE_REQUEST_DIFF_BASE_SHA=$(git rev-parse HEAD)")
            lines += re.findall(r"^- (.*)", body, re.M)
        elif key == "command":
            lines.append(shlex.join(json.loads(value)))
        elif key == "paths":
            results += re.findall(r"[\w./-]+", value + body)
        elif "/checkout@" in value and path:
            lines.append(f"mkdir {path[1]}; cp Makefile {path[1]}")
        elif "/upload-artifact@" in value and path:
            results.append(path[1])
    return Recipe(place, "\n".join(lines), tuple(results))


def from_unit(place, text):
    """systemd's Environment= lines, around a program."""
    settings = [word for line in re.findall(r"^Environment=(.*)", text, re.M) for word in shlex.split(line)]
    if any("%" in setting.replace("%%", "") for setting in settings):
        return Recipe(place, problem="systemd takes a single % for its own; write %%")
    command = re.search(r"^ExecStart=(.*)", text, re.M)
    return preloaded(place, settings, command[1] if command else "./server", lambda word: word.replace("%%", "%"))


def from_container(place, text):
    """The variables of `docker run`, around a program, with the volumes' paths as they are outside."""
    words = shlex.split(text.replace("\\\n", " ").replace("$PWD", "."), comments=True)
    settings, volumes = ([value for flag, value in zip(words, words[1:]) if flag == wanted] for wanted in ("-e", "-v"))

    def outside(setting):
        for volume in volumes:
            host, inside = volume.split(":")[:2]
            setting = setting.replace(f"={inside}/", f"={host}/")
        return setting

    return preloaded(place, settings, "./server", outside)


def preloaded(place, settings, command, translate):
    settings = [translate(setting) for setting in settings]
    suffix = ".*.zst" if "--rotate" in " ".join(settings) else ".zst"
    results = [re.sub("%[hp]", "*", setting.split("=", 1)[1]) + suffix for setting in settings
               if setting.startswith("XTRACK_OUTPUT=")]
    return Recipe(place, f"env {shlex.join(settings)} {command}", tuple(results))


def from_block(place, language, text):
    """None for what holds no command, such as a report or C code."""
    prompted = "".join(re.findall(r"^\$ ((?:.*\\\n)*.*\n)", text, re.M))
    if prompted:
        return Recipe(place, prompted)
    if language in SHELL_LANGUAGES:
        return from_container(place, text) if text.startswith("docker run") else Recipe(place, text)
    if language in ("yaml", "ini"):
        recipe = (from_pipeline if language == "yaml" else from_unit)(place, text)
        if missed := [line for line in re.findall(r"xtrack(?:_\w+)? +\S+", text) if line not in recipe.script]:
            recipe.problem = f"recipe_support.py does not find the command `{missed[0]}` in this {language} block"
        return recipe if recipe.script or recipe.problem else None
    if XTRACK_COMMAND.search(text):
        return Recipe(place, problem="this block holds a command; mark it ```sh, or put `$ ` before the command")
    return None


def place_of(path, text, offset):
    return f"{path.relative_to(ROOT)}:{text.count(chr(10), 0, offset) + 1}"


def find_recipes():
    found = []
    for path in ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")):
        text = path.read_text()
        for block in re.finditer(r"^ *```(\w*)\n(.*?)^ *```", text, re.M | re.S):
            found.append(from_block(place_of(path, text, block.start()), block[1], textwrap.dedent(block[2])))
    for path in sorted(ROOT.glob("man/*.1")):
        text = path.read_text()
        for section in re.finditer(r"^\.SH EXAMPLES?\n.*?(?=^\.SH|\Z)", text, re.M | re.S):
            for block in re.compile(r"^\.(?:nf|EX)\n(.*?)^\.(?:fi|EE)", re.M | re.S).finditer(text, *section.span()):
                script = re.sub(r"(?m)^\..*\n", "", block[1])
                for escape, character in ("\\-", "-"), ("\\(aq", "'"), ("\\&", ""), ("\\e", "\\"):
                    script = script.replace(escape, character)
                found.append(from_block(place_of(path, text, block.start()), "sh", script))
    return [recipe for recipe in found if recipe]
