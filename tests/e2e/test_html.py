"""The HTML report, opened from its file in headless Chromium and used with real clicks and keys."""
import itertools
import os
import random
import re
import shutil
import unittest

from harness import SCENARIOS, Case, require, wait_until

require("chromium", "chromedriver")
try:
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service
    from selenium.webdriver.common.action_chains import ActionChains
    from selenium.webdriver.common.by import By
    from selenium.webdriver.common.keys import Keys
except ModuleNotFoundError:
    raise unittest.SkipTest("needs Python's selenium") from None

BROWSER_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
                 "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage"]
browser = None


def setUpModule():
    global browser
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in BROWSER_FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    browser = webdriver.Chrome(service=Service(driver), options=options)
    unittest.addModuleCleanup(browser.quit)


def find(selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def texts(selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(element => element.textContent)"
    return browser.execute_script(script, selector)


def named(selector, text):
    return browser.find_elements(By.CSS_SELECTOR, selector)[texts(selector).index(text)]


def click(element):
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    element.click()


def press(*keys):
    ActionChains(browser).send_keys(*keys).perform()


def share_of_flame(function):
    return named(".flame > div", function).rect["width"] / find(".flame").rect["width"]


def made_up_trace(stacks, command="program", attached=False, finished=True):
    """heaptrack's text format. Each stack, outermost function first, leaks one block of its size."""
    lines, strings, places, nodes = ["v 10500 3", f"X {command}"] + ["A"] * attached, {}, {}, {}

    def define(table, key, line):
        if key not in table:
            lines.append(line)
            table[key] = len(table) + 1
        return table[key]

    def string(text):
        return define(strings, text, f"s {len(text.encode(errors='surrogateescape')):x} {text}")

    module, file = string("/app"), string("/src/app.c")
    for kind, (functions, size) in enumerate(stacks):
        node = 0
        for function in functions:
            place = define(places, function, f"i {len(places) + 1:x} {module:x} {string(function):x} {file:x} 7")
            node = define(nodes, (place, node), f"t {place:x} {node:x}")
        lines += [f"a {size:x} {node:x}", f"+ {kind:x}"] + [f"c {10 * kind + 10:x}"] * (kind < 20)
    return "\n".join(lines + ["c 1000\n" if finished else "+ "]).encode(errors="surrogateescape")


class PageCase(Case):
    serial = itertools.count()

    @classmethod
    def page(cls, *arguments, **options):
        path = cls.dir / f"report{next(cls.serial)}.html"
        cls.report(*arguments, "--html", path, **options)
        return path

    @classmethod
    def page_of_stacks(cls, stacks, status=0, **options):
        (cls.dir / "made-up").write_bytes(made_up_trace(stacks, **options))
        return cls.page("made-up", status=status)

    def open(self, path, width=1300, scheme="light", address=""):
        browser.get("about:blank")
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False})
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        browser.get(path.as_uri() + address)
        wait_until(lambda: self.assert_console_is_quiet() or texts("body.ready nav"), "the page")

    def assert_console_is_quiet(self):
        self.assertEqual(browser.get_log("browser"), [])

    def tearDown(self):
        self.assert_console_is_quiet()


class SlowLeak(PageCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.trace = cls.record(cls.build(SCENARIOS / "slow_leak.cpp"))
        cls.path = cls.page(cls.trace)

    def setUp(self):
        self.open(self.path)

    def test_the_page_loads_nothing_and_forbids_loading(self):
        self.assertEqual(browser.execute_script("return performance.getEntriesByType('resource').length"), 0)
        policy = find("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
        self.assertIn("default-src 'none'", policy)
        self.assertNotRegex(policy, r"https?:|\*|'self'")

    def test_totals_read_as_in_the_text_report(self):
        text, totals = self.report(self.trace), self.json(self.trace)["totals"]
        shown = dict(zip(texts(".total h3"), texts(".total .figure")))
        self.assertIn(f"peak heap memory consumption: {shown['Peak']}\n", text)
        self.assertIn(f"total memory leaked: {shown['Leaked']}\n", text)
        self.assertEqual(shown["Allocations"], f"{totals['allocations']:,}")
        self.assertEqual(shown["Temporary"], f"{totals['temporary']:,}")
        self.assertEqual(texts("header .badge"), [])

    def test_one_click_leads_from_the_growing_site_to_its_line(self):
        self.assertEqual(texts("#growing .function")[0], "SessionStore::remember")
        click(find("#growing a"))
        wait_until(lambda: texts(".at-site"), "the call path")
        line = (SCENARIOS / "slow_leak.cpp").read_text().splitlines().index("        tokens[id].assign(127, 's');") + 1
        self.assertEqual(find(".at-site").text, f"SessionStore::remember(long) slow_leak.cpp:{line}")
        self.assertIn("SessionStore::remember", browser.switch_to.active_element.text)
        self.assertEqual(texts(".paths details[open] .backtrace .function")[-1], "main")

        self.open(self.path, address="#" + browser.current_url.split("#")[1])
        self.assertIn("SessionStore::remember", find(".at-site").text)

    def test_the_flame_graph_zooms_and_resets(self):
        click(named("#flame button", "Leaked"))
        self.assertAlmostEqual(share_of_flame("BoundedCache::put"), 10 / 43.24, places=2)
        click(named(".flame > div", "BoundedCache::put"))
        self.assertAlmostEqual(share_of_flame("BoundedCache::put"), 1, places=2)
        self.assertNotIn("load_table", texts(".flame > div"))
        click(find(".reset"))
        self.assertAlmostEqual(share_of_flame("load_table"), 30.24 / 43.24, places=2)
        click(named("#flame button", "Allocations"))
        self.assertGreater(share_of_flame("handle_request"), 0.85)

    def test_the_flame_graph_is_searched_and_walked_by_keyboard(self):
        click(named("#flame button", "Leaked"))
        find("#flame input").send_keys("SESSIONSTORE")
        self.assertEqual(find("#flame .found").text, "3.00M (6.9%) in 1 place")
        press(Keys.ENTER)
        self.assertEqual(texts(".flame .match"), ["SessionStore::remember"])
        self.assertAlmostEqual(share_of_flame("SessionStore::remember"), 1, places=2)
        press(Keys.TAB, Keys.TAB, Keys.ESCAPE, Keys.DOWN, Keys.DOWN, Keys.RIGHT)
        self.assertEqual(texts(".flame .selected"), ["BoundedCache::put"])
        press(Keys.ENTER)
        self.assertAlmostEqual(share_of_flame("BoundedCache::put"), 1, places=2)

    def test_the_chart_stacks_sites_and_its_cursor_moves(self):
        def legend():
            return dict(zip(texts(".legend .function"), texts(".legend > div:has(a) > .cost")))

        find(".plot").send_keys(Keys.END)
        self.assertEqual(legend()["SessionStore::remember"], "3.00M")
        self.assertEqual(len(texts(".plot .rss")), 1)
        self.assertRegex(texts(".legend > div:has(.rss) > .cost")[0], r"^\d+\.\d\dM$")
        find(".plot").send_keys(Keys.HOME)
        self.assertRegex(legend()["SessionStore::remember"], "[BK]$")
        click(find("#time input"))
        self.assertEqual(texts(".plot .rss"), [])
        click(named("#time button", "Allocations"))
        find(".plot").send_keys(Keys.END)
        self.assertEqual(legend()["BoundedCache::put"], "60,000")
        click(named("#time button", "Temporary"))
        find(".plot").send_keys(Keys.END)
        self.assertEqual(texts(".legend .heading > .cost"), [f"{self.json(self.trace)['totals']['temporary']:,}"])

    def test_a_band_leads_to_its_site(self):
        click(find(".plot a .band"))
        wait_until(lambda: texts(".at-site"), "the call path")
        self.assertIn("load_table", find(".at-site").text)

    def test_sites_sort_filter_and_open(self):
        self.assertEqual(texts(".site .function")[0], "load_table")
        click(named(".sites thead button", "Allocations"))
        descending = texts(".site td[data-title=Allocations]")
        counts = [int(text.replace(",", "")) for text in descending]
        self.assertEqual(counts, sorted(counts, reverse=True))
        self.assertEqual(sum(counts), self.json(self.trace)["totals"]["allocations"])
        press(Keys.ENTER)
        self.assertEqual(texts(".site td[data-title=Allocations]"), descending[::-1])

        find("#sites input").send_keys("bounded")
        self.assertEqual(texts(".site .function"), ["BoundedCache::put"])
        click(find(".site"))
        self.assertEqual(texts(".backtrace .function"), ["BoundedCache::put(char const*)", "main"])
        click(find(".callers"))
        self.assertEqual(texts(".flame > div"), ["all", "BoundedCache::put", "main"])

    def test_sizes_and_lifetimes_account_for_every_block(self):
        def total(section):
            cells = texts(f"#{section} td:nth-child(3)")
            return sum(int(cell.replace(",", "")) for cell in cells)

        totals = self.json(self.trace, "--disable-builtin-suppressions")["totals"]
        self.assertEqual(total("sizes"), totals["allocations"])
        self.assertEqual(total("lifetimes"), totals["allocations"] - totals["leaked_allocations"])

    def test_the_theme_follows_the_system_and_the_button(self):
        def is_dark():
            return int(re.findall(r"\d+", find("body").value_of_css_property("background-color"))[0]) < 128

        self.assertFalse(is_dark())
        self.open(self.path, scheme="dark")
        self.assertTrue(is_dark())
        find("#theme").click()
        self.assertFalse(is_dark())

    def test_a_narrow_window_needs_no_sideways_scrolling(self):
        self.open(self.path, width=360)
        click(find(".site"))
        for selector in "html", "#sites .scrolls":
            self.assertEqual(find(selector).get_property("scrollWidth"), find(selector).get_property("clientWidth"))

    def test_budgets_and_sections_that_no_flag_asked_for_are_shown(self):
        self.open(self.page(self.trace, "--budget", "leaked=12345", status=1))
        self.assertEqual(texts("#budgets .worse code"), ["leaked=12345"])
        self.assertEqual(texts("#budgets a .function")[0], "load_table")
        self.assertLessEqual({"Kernel traffic", "Tunables", "Threads"}, set(texts("nav a")))

    def test_filters_are_labelled(self):
        self.open(self.page(self.trace, "--filter-bt-function", "remember"))
        self.assertEqual(texts("header .badge"), ["filtered"])
        self.assertIn("--filter-bt-function remember", texts(".facts dd"))
        self.assertEqual(texts(".site .function"), ["SessionStore::remember"])


class OtherRecordings(PageCase):
    def test_a_diff_shows_only_what_changed(self):
        before, after = (self.record(self.build(SCENARIOS / "regression.cpp", f"-D{name}", name=name), name=name)
                         for name in ("BEFORE", "AFTER"))
        self.open(self.page(after, "-d", before))
        self.assertEqual(texts("header .badge"), ["diff"])
        self.assertEqual(texts(".total .figure")[::3], ["+20,000", "+64.00K"])
        click(named("#flame button", "Leaked"))
        self.assertEqual(texts(".flame .worse"), ["all", "main", "Index::add"])
        click(named("#flame button", "Allocations"))
        self.assertIn("parse_request", texts(".flame .worse"))
        self.assertNotIn("render_reply", texts(".flame > div"))

        self.open(self.page(before, "-d", after))
        click(named("#flame button", "Leaked"))
        self.assertEqual(texts(".flame .better"), ["all", "main", "Index::add"])

        self.open(self.page(after, "-d", after))
        self.assertEqual(texts(".flame"), ["No stack changed in this cost."])

    def test_resident_memory_names_what_pins_it(self):
        self.open(self.page(self.record(self.build(SCENARIOS / "pinned_pages.c"))))
        self.assertEqual(texts("#resident .entries .function")[0], "keep_note")
        self.assertIn("mmap_threshold", " ".join(texts("#resident code")))
        parts = browser.find_elements(By.CSS_SELECTOR, "#resident .grid tr:has(td:first-child.left):has(.bar)")[:-1]
        widest = max(parts, key=lambda part: part.find_elements(By.CSS_SELECTOR, ".bar > span")[-1].rect["width"])
        self.assertIn("heap, free", widest.text)

    def test_a_finding_links_to_the_section_that_its_flag_shows(self):
        self.open(self.page(self.record(self.build(SCENARIOS / "arena_bloat.c"))))
        self.assertIn("Resident memory", texts("#findings a[href='#resident']"))

    def test_a_sampled_trace_shows_estimates(self):
        self.open(self.page(self.record("--sample", self.build(SCENARIOS / "slow_leak.cpp"), "0.2")))
        self.assertEqual(texts("header .badge"), ["sampled"])
        shown = dict(zip(texts(".total h3"), texts(".total .figure")))
        self.assertRegex(shown["Leaked"], r"^~\d")
        self.assertNotIn("Temporary", shown)
        self.assertIn("Temporaryunknown in a sampled trace", texts(".facts div"))
        self.assertRegex(texts(".total .remark")[0], r"^± \d.*confidence")
        self.assertNotIn("Temporary", texts("button"))


class MadeUpTraces(PageCase):
    def test_callers_are_those_of_the_site_and_not_of_its_namesake(self):
        self.open(self.page_of_stacks([(["main", "often", "make<int>()"], 9000), (["main", "seldom", "make<char>()"], 100)]))
        click(browser.find_elements(By.CSS_SELECTOR, ".site")[1])
        click(find(".callers"))
        self.assertIn("seldom", texts(".flame > div"))
        self.assertNotIn("often", texts(".flame > div"))

    def test_the_zoom_outlasts_a_change_of_cost_and_marks_what_it_hides(self):
        self.open(self.page_of_stacks([(["main", "a", "b", "c", "d", "deep"], 100), (["main", "other"], 100)]))
        click(named(".flame > div", "deep"))
        click(named("#flame .choice button", "Allocations"))
        self.assertEqual(texts(".flame > div"), ["all \u2026 3 more levels", "c", "d", "deep"])

    def test_more_sites_keep_the_keyboards_place(self):
        self.open(self.page_of_stacks([(["main", f"site_{number}"], 1000 - number) for number in range(20)]))
        click(named("#sites button.more", "Show more sites"))
        self.assertIn("site_15", browser.switch_to.active_element.text)

    def test_a_phone_shows_whole_names_and_figures_and_takes_taps(self):
        name = "a_function_whose_name_is_far_too_long_for_the_screen_of_any_phone"
        self.open(self.page_of_stacks([(["main", f"{name}_{number}"], 123456789) for number in range(20)]), width=400)
        cut = """return [...document.querySelectorAll("td, .frame, .function, .place, .scrolls")].filter(element =>
            element.offsetParent && (element.getBoundingClientRect().right > innerWidth ||
            (element.clientWidth && element.scrollWidth > element.clientWidth + 1))).map(element => element.textContent)"""
        self.assertEqual(browser.execute_script(cut), [])
        before = find(".plot").get_attribute("aria-valuenow")
        browser.execute_script("""const plot = arguments[0], clientX = plot.getBoundingClientRect().left + 60;
            plot.dispatchEvent(new PointerEvent("pointerdown", {clientX, pointerType: "touch"}))""", find(".plot"))
        self.assertNotEqual(find(".plot").get_attribute("aria-valuenow"), before)

    def test_names_stay_text(self):
        names = {"</script><b>": "</script><b>", "\x1b[31mred\x07": r"\x1b[31mred\x07", "bad\udcff": r"bad\xff",
                 "<!--<script>": "<!--<script>", "\"'&amp;\u202e": r""""'&amp;\xe2\x80\xae"""}
        command = "app </title><b>x</b>"
        (self.dir / "made-up").write_bytes(made_up_trace([(["main", name], 1000) for name in names], command))
        self.open(self.page("made-up", "--shorten-templates", "false"))
        self.assertEqual(find("h1").text, command)
        for row in browser.find_elements(By.CSS_SELECTOR, ".site"):
            click(row)
        self.assertCountEqual(texts(".at-site .function"), names.values())
        find("#flame input").send_keys("</script><b>", Keys.ENTER)
        self.assertEqual(texts(".details .function"), ["</script><b>"])
        self.assertEqual(texts("b"), [])
        self.assertEqual(len(texts("script")), 2)

    def test_incomplete_and_windowed_traces_are_labelled(self):
        stacks = [(["main", "work"], 100)]
        self.open(self.page_of_stacks(stacks, finished=False, status=3))
        self.assertEqual(texts("header .badge"), ["incomplete"])
        self.assertIn("Incomplete", texts("#findings .worse strong"))
        self.open(self.page_of_stacks(stacks, attached=True))
        self.assertEqual(texts("header .badge"), ["window"])

    def test_a_trace_without_allocations_makes_a_page(self):
        self.open(self.page_of_stacks([]))
        self.assertEqual(texts(".flame"), ["No stack has this cost."])
        find(".flame").send_keys(Keys.DOWN, Keys.RIGHT, Keys.ENTER)
        self.assertEqual(texts("#sites .found"), ["0 sites"])

    def test_recursion_counts_once_in_a_search_and_deep_stacks_unfold(self):
        self.open(self.page_of_stacks([(["main"] + ["descend"] * 2000 + ["leaf"], 300), (["main", "other"], 100)]))
        find("#flame input").send_keys("descend")
        self.assertEqual(find("#flame .found").text, "300B (75.0%) in 1 place")
        click(find("#flame .more"))
        self.assertEqual(texts(".flame > div")[-1], "(merged)")
        find("#flame input").clear()
        find("#flame input").send_keys("leaf")
        self.assertEqual(find("#flame .found").text, "No match, merged calls aside")
        self.assertIn("below level 512", find("#about").text)

    def test_a_large_trace_stays_small_and_says_what_it_merged(self):
        chance = random.Random(1)
        functions = [f"f{number}_" + "x" * 700 for number in range(12000)]
        stacks = [(["main", *chance.sample(functions, 5)], chance.randrange(1, 1000)) for _ in range(20000)]
        path = self.page_of_stacks(stacks + [(["main", "largest"], 5_000_000)])
        self.assertLess(path.stat().st_size, 5_000_000)
        self.open(path)
        for words in "Flame graph (top-down, peak)", "largest sites of each cost", "cut short":
            self.assertIn(words, find("#about").text)
        self.assertEqual(texts(".site .function")[0], "largest")
        total = sum(size for _, size in stacks) + 5_000_000
        self.assertAlmostEqual(share_of_flame("largest"), 5_000_000 / total, places=2)
        self.assertEqual(find(".total:last-child .cost").get_attribute("title"), f"{total:,} bytes")


if __name__ == "__main__":
    unittest.main()
