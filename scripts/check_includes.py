#!/usr/bin/env python3
"""Checks that includes point one way. Usage: check_includes.py [ROOT]"""
import os
import pathlib
import re
import sys
from typing import Iterator

# Each layer, and those that it builds on. It may include these and all that they may include. Since it can name only
# layers above it in this table, there is no cycle. A folder belongs to the nearest layer that holds it.
LAYERS: dict[str, list[str]] = {
    "include": [],
    "common/protocol": [],
    "preload": ["common/protocol"],
    "common/base": ["common/protocol"],
    "common/trace": ["common/base"],
    "common/tunables": ["common/trace"],
    "symbols": ["common/trace"],
    "tools": ["common/tunables"],
    "recorder": ["symbols", "common/tunables"],
    "analyzer/read": ["symbols", "common/tunables"],
    "analyzer/model": ["analyzer/read"],
    "analyzer/views": ["analyzer/model"],
    "analyzer/export": ["analyzer/model"],
    "analyzer/sections": ["analyzer/views"],
    "analyzer/render": ["analyzer/sections"],
    "analyzer/cli": ["analyzer/render", "analyzer/export"],
    "analyzer": ["analyzer/cli"],
    "gui-tui": ["analyzer/cli"],
    "tools/serve": ["analyzer/cli"],
}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def allowed_layers() -> dict[str, set[str]]:
    allowed: dict[str, set[str]] = {}
    for layer, bases in LAYERS.items():
        allowed[layer] = {layer}.union(*(allowed[base] for base in bases))
    return allowed


def layer_of(path: str) -> str:
    return max((layer for layer in LAYERS if path.startswith(layer + "/")), key=len, default="")


def violations(root: pathlib.Path) -> Iterator[str]:
    allowed = allowed_layers()
    for top in sorted({layer.split("/")[0] for layer in LAYERS}):
        for file in sorted((root / top).rglob("*.[ch]")):
            path = os.path.relpath(file, root)
            layer = layer_of(path)
            if not layer:
                yield f"{path}: its folder is in no layer"
                continue
            for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
                names = INCLUDE.match(line)
                for header in (file.parent / names[1], root / names[1]) if names else ():
                    target = os.path.relpath(header, root)
                    if header.is_file() and layer_of(target) not in allowed[layer]:
                        yield f"{path}:{number}: {layer} may not include {target}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(pathlib.Path(sys.argv[1] if len(sys.argv) > 1 else "."))) or None)
