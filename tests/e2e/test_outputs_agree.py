"""Every format has every section, with the same figures, and asking for one output changes no other."""
import json
import re
import unittest

from harness import ROOT, SCENARIOS, Case

ALL = ("--threads", "--histograms", "--kernel", "--resident", "--tunables", "--print-suppressions", "--budget", "peak=1T")
FIGURE = r"[-+]?\d[\d,.]*[BKMGT]?"
# By JSON's key for the section: its heading in text, its title in Markdown, and the key of its figure.
RANKINGS = {"allocations": ("MOST CALLS TO ALLOCATION FUNCTIONS", "Allocations", "allocations"),
            "peak": ("PEAK MEMORY CONSUMERS", "Peak", "peak_bytes"),
            "leaked": ("MEMORY LEAKS", "Leaked", "leaked_bytes"),
            "temporary": ("MOST TEMPORARY ALLOCATIONS", "Temporary", "temporary"),
            "growing": ("GROWING MEMORY", "Growing", "growth_bytes_per_s")}
# The same for tables: where JSON has the rows, and which column shows which key.
TABLES = {"threads": ("THREADS", "Threads", {0: "tid", 1: "allocations", 3: "peak_bytes", 4: "leaked_bytes"}),
          "sizes": ("ALLOCATION SIZES", "Allocation sizes", {0: "min_bytes", 2: "allocations", 3: "allocated_bytes"})}


def text_section(text, heading):
    found = re.search(rf"(?ms)^{heading}[^\n]*\n(.*?)\n\n(?=\S)", text)
    return found[1] if found else ""


def markdown_rows(markdown, title):
    found = re.search(rf"(?ms)^### {title}\n(.*?)(?=^###|\Z)", markdown)
    return [line[2:-2].split(" | ") for line in found[1].splitlines() if line.startswith("| ")][1:] if found else []


class Agreement(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        program = cls.build("growing_sites.c", "-O1")
        cls.growing = cls.record(program, name="growing")
        sampled = cls.record("--sample=16K", program, name="sampled")
        other = cls.record(cls.build(SCENARIOS / "kernel_paths.c"), name="other")
        cls.inputs = {"exact": [cls.growing], "sampled": [sampled], "diff": [cls.growing, "-d", other],
                      "savings": [other, "-d", cls.growing], "sampled diff": [sampled, "-d", other],
                      "sum": [other, cls.growing], "filtered": [cls.growing, "--from", "200ms"],
                      "format 1": [ROOT / "tests/traces/format-1.zst"]}

    def assert_shown(self, words, values):
        """Counts are exact, and sizes are rounded to two decimals."""
        self.assertEqual(len(words), len(values), (words, values))
        for word, value in zip(words, values):
            figure = re.search(FIGURE, word)[0].replace(",", "")
            unit = 1000 ** max("BKMGT".find(figure[-1]), 0)
            self.assertAlmostEqual(float(figure.rstrip("BKMGT")) * unit, value, delta=unit * 0.00501, msg=word)

    def test_text_and_markdown_show_the_figures_of_json(self):
        for name, words in self.inputs.items():
            with self.subTest(name):
                data, text = self.json(*words, *ALL), self.report(*words, *ALL, "-n", "10")
                markdown = self.report(*words, *ALL, "--markdown")
                self.assertTrue(data["sections"]["allocations"] and data["sizes"] and data["threads"])
                for key, (heading, title, figure) in RANKINGS.items():
                    values = [site[figure] for site in data["sections"][key]]
                    self.assert_shown(re.findall(rf"(?m)^ {{0,10}}(~?{FIGURE}(?:/s)?)  ", text_section(text, heading)), values)
                    self.assert_shown([row[-1] for row in markdown_rows(markdown, title)], values)
                    if data["totals"].get(figure) is not None:
                        self.assert_shown(re.findall(rf"(?m)^\| {title} .*?([^|]*)\|$", markdown)[:1], [data["totals"][figure]])
                for key, (heading, title, columns) in TABLES.items():
                    entries = sorted(data[key], key=lambda entry: entry[columns[0]])
                    for rows in ([line.split() for line in text_section(text, heading).splitlines()[1:]],
                                 markdown_rows(markdown, title)):
                        rows.sort(key=lambda row: int(row[0].replace(",", "")))
                        for column, figure in columns.items():
                            self.assert_shown([row[column] for row in rows], [entry[figure] for entry in entries])
                for finding in data["findings"]:
                    self.assertIn(finding["text"], " ".join(text.split()))
                    self.assertIn(finding["text"], re.sub(r"\\(.)", r"\1", markdown))

    def test_the_page_holds_the_figures_of_json(self):
        for name, words in self.inputs.items():
            with self.subTest(name):
                data = self.json(*words, "-n", "20", "--html", "page.html")
                page = json.loads(re.search(r'application/json">(.*?)</script>', (self.dir / "page.html").read_text(), re.S)[1])
                tables = {section["key"]: section["blocks"][0] for section in page["sections"]}
                for key, (_, _, figure) in RANKINGS.items():
                    table = tables.get(key, {"rows": [], "columns": []})
                    shown = [cell["text"] for row in table["rows"]
                             for cell, column in zip(row["cells"], table["columns"]) if column["isMain"]]
                    self.assert_shown(shown, [site[figure] for site in data["sections"][key]])

    def test_a_detailed_timeline_changes_no_conclusion(self):
        for name, words in self.inputs.items():
            with self.subTest(name):
                self.assertEqual(self.json(*words, "--html", "page.html"), self.json(*words))
                self.assertEqual(self.report(*words, "-M", "massif"), self.report(*words))

    def test_markdown_has_each_section_that_is_asked_for(self):
        titles = re.findall(r"(?m)^### (.*)", self.report(self.growing, *ALL, "--markdown"))
        self.assertEqual(titles, ["Threads", "Lost", "Allocations", "Peak", "Leaked", "Temporary", "Growing",
                                  "Allocation sizes", "Lifetimes of freed blocks", "Lifetimes by site", "Kernel traffic",
                                  "Resident memory", "Tunables", "Suppressions used"])

    def test_a_finding_about_a_site_says_where_it_is(self):
        data = self.json(self.growing)
        finding = next(finding for finding in data["findings"] if finding["code"] == "growing")
        for key in ("function", "file", "line"):
            self.assertEqual(finding[key], data["sections"]["growing"][0][key])

    def test_the_manual_lists_every_code(self):
        codes = re.findall(r'\[FOUND_\w+\] = \{ "(\w+)"', (ROOT / "analyzer/model/findings.c").read_text())
        listed = re.search(r"(?s)\.SH FINDINGS\n(.*?)\.SH", (ROOT / "man/xtrack_print.1").read_text())[1]
        self.assertCountEqual(re.findall(r"\.TP\n\.B (\w+)\n", listed), codes)


if __name__ == "__main__":
    unittest.main()
