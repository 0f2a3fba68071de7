/* Puts the page together. */

function themeButton() {
	const prefersDark = matchMedia("(prefers-color-scheme: dark)");
	const { classList } = document.documentElement;
	const toggle = button({ id: "theme" }, () => setDark(!classList.contains("dark")));
	const setDark = (/** @type {boolean} */ dark) => {
		classList.toggle("dark", dark);
		toggle.textContent = dark ? "Light" : "Dark";
		toggle.setAttribute("aria-label", `Switch to the ${dark ? "light" : "dark"} theme`);
	};
	prefersDark.addEventListener("change", () => setDark(prefersDark.matches));
	setDark(prefersDark.matches);
	return toggle;
}

/** @param {HTMLElement[]} sections */
function navigationBar(sections) {
	const link = (/** @type {HTMLElement} */ part) =>
		el("a", { href: `#${part.id}` }, part.querySelector("h2")?.textContent ?? "Summary");
	return el("header", {}, el("div", {}, el("strong", {}, "xtrack"), el("span", { class: "labels" }, ...runLabels()),
		el("nav", { "aria-label": "Sections" }, ...sections.map(link)), themeButton()));
}

/**
 * A site has an address, so that Back returns from it and a bug report can point at it.
 * @param {SiteTable} table
 */
function followAddresses(table) {
	const follow = () => {
		const [, id, cost] = location.hash.match(/^#site-(\d+)-(\w+)$/) ?? [];
		const site = data.sites[Number(id)];
		const metric = METRICS.find(({ name }) => name === cost);
		if (site && metric)
			table.reveal(site, metric);
	};
	addEventListener("hashchange", follow);
	addEventListener("click", ({ target }) => {
		if (target instanceof Element && target.closest("a")?.getAttribute("href") === location.hash)
			follow();
	});
	// The charts get their heights in the frame after the first layout.
	requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(() => {
		document.getElementById(location.hash.slice(1))?.scrollIntoView();
		follow();
		document.body.classList.add("ready");
	})));
}

function main() {
	const flame = new FlameGraph();
	const table = new SiteTable(flame);
	const topSites = section("top-sites", "Top sites",
		el("div", { class: "pair" }, ...sectionsAt("rankings").map(sectionPanel)));
	const sections = [
		summarySection(),
		...(data.run.isDiff ? [topSites, timeSection()] : [timeSection(), topSites]),
		section("flame", "Flame graph", flame.element),
		section("sites", "Sites", table.element),
		...sectionsAt("body").map(wholeSection),
		aboutSection(),
	];
	document.title = `${baseName(data.run.command.split(" ")[0]) || "Report"} · xtrack`;
	document.body.append(navigationBar(sections), el("main", {}, ...sections));
	followAddresses(table);
}

main();
