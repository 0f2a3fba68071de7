"""The check that `make lint` runs on the direction of includes."""
import sys

from harness import ROOT, Case

HEADERS = ("common/base/a.h", "common/protocol/a.h", "analyzer/model/a.h", "analyzer/render/a.h", "gui-tui/tui/a.h")


class Includes(Case):
    def check(self, source, line, status):
        for path, text in {**dict.fromkeys(HEADERS, ""), source: line + "\n"}.items():
            (self.dir / path).parent.mkdir(parents=True, exist_ok=True)
            (self.dir / path).write_text(text)
        try:
            return self.call(sys.executable, ROOT / "scripts/check_includes.py", self.dir, status=status).stderr
        finally:
            (self.dir / source).unlink()

    def test_an_include_of_a_lower_layer_passes(self):
        self.check("analyzer/render/html/b.c", '#include "analyzer/model/a.h"', 0)
        self.check("preload/hooks/b.c", '#include "common/protocol/a.h"', 0)

    def test_an_include_in_the_wrong_direction_is_named(self):
        for source, header in (("analyzer/model/b.c", '"analyzer/render/a.h"'), ("analyzer/model/b.h", '"../render/a.h"'),
                               ("analyzer/b_main.c", '"gui-tui/tui/a.h"'), ("preload/hooks/b.c", "<common/base/a.h>"),
                               ("common/protocol/b.c", '"common/base/a.h"')):
            self.assertRegex(self.check(source, "#include " + header, 1), rf"^{source}:1: \S+ may not include \S+/a.h\n$")

    def test_a_new_folder_of_common_needs_a_layer(self):
        self.assertIn("in no layer", self.check("common/new/b.c", "", 1))
