/* The table of sites. A row opens to the site's largest call paths. */

const SITES_FIRST_ROWS = 15;
const SITES_MORE_ROWS = 100;
const PATH_FIRST_FRAMES = 12;

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [meaning]
 * @property {Metric} metric orders the call paths while the table is sorted by this column
 * @property {(a: Site, b: Site) => number} compare for the order that a first click gives
 * @property {(site: Site) => Child[]} cell
 */

/**
 * Largest first. In a diff, the largest savings follow the regressions, and what did not change comes last.
 * @param {number} a
 * @param {number} b
 */
function compareCosts(a, b) {
	return Number(a === 0) - Number(b === 0) || Math.sign(b) - Math.sign(a) || Math.abs(b) - Math.abs(a);
}

/**
 * @param {Metric} metric
 * @returns {Column}
 */
function costColumn(metric) {
	const { index } = metric;
	const largest = data.sites.reduce((most, site) => Math.max(most, Math.abs(site.costs[index])), 1);
	return {
		title: metric.title,
		meaning: metric.meaning,
		metric,
		compare: (a, b) => compareCosts(a.costs[index], b.costs[index]),
		cell: (site) => [
			costSpan(metric, site),
			bar(Math.abs(site.costs[index]) / largest, changeClass(site.costs[index])),
		],
	};
}

/** @returns {Column[]} */
function siteColumns() {
	/** @type {Column} */
	const name = {
		title: "Site",
		metric: FIRST_METRIC,
		compare: (a, b) => frameAt(a.frame).brief.localeCompare(frameAt(b.frame).brief),
		cell: (site) => [frameLabel(frameAt(site.frame)), changeBadge(site)],
	};
	/** @type {Column} */
	const growth = {
		title: data.run.isDiff ? "Newer grows" : "Growth",
		meaning: data.run.isDiff ? "Growth in the newer run: not a difference" : "Live bytes that keep rising",
		metric: LEAKED,
		compare: (a, b) => b.growth - a.growth,
		cell: (site) => [site.growth > 0 &&
			el("span", { class: data.run.isDiff ? "cost" : "cost worse" }, `${formatBytes(site.growth)}/s`)],
	};
	return [name, ...METRICS.map(costColumn), ...(data.sites.some((site) => site.growth > 0) ? [growth] : [])];
}

/** @param {CallPath} path */
function backtrace({ frames, siteDepth, moreCallers = 0 }) {
	const line = (/** @type {number} */ id, /** @type {number} */ depth) => {
		const frame = frameAt(id);
		const kind = depth === siteDepth ? "at-site" : !frame.isUser && "runtime";
		return el("li", { class: kind, title: fullPlace(frame) },
			el("span", { class: "function" }, frame.name), " ",
			el("span", { class: "place" }, shortPlace(frame), frame.isInlined && " (inlined)"));
	};
	const list = el("ol", { class: "backtrace", tabindex: -1 });
	const showAll = () => {
		show(frames.length);
		list.focus({ preventScroll: true });
	};
	/** @type {(count: number) => void} */
	const show = (count) => {
		const folded = frames.length - count;
		const last = folded > 0 ? button({ class: "more" }, showAll, `Show ${plural(folded, "more frame")}`)
			: moreCallers > 0 && remark(`${plural(moreCallers, "outer frame")} not in this file`);
		setChildren(list, [...frames.slice(0, count).map(line), last && el("li", {}, last)]);
	};
	show(siteDepth + PATH_FIRST_FRAMES);
	return list;
}

/**
 * Tells a folded path from the site's others: what the site calls, who calls it, and the caller at which the most
 * similar path turns off.
 * @param {CallPath} path
 * @param {CallPath[]} paths
 */
function pathLabel(path, paths) {
	const callee = (/** @type {CallPath} */ { frames, siteDepth }) => frames[siteDepth - 1];
	const callers = (/** @type {CallPath} */ { frames, siteDepth }) => frames.slice(siteDepth + 1);
	const label = (/** @type {number} */ id) => frameLabel(frameAt(id));
	const own = callers(path);
	const fork = Math.max(0, ...paths.map(callers).map((other) => own.findIndex((id, depth) => id !== other[depth])));
	const showsCallee = path.siteDepth > 0 && paths.some((other) => callee(other) !== callee(path));
	return [
		...(showsCallee ? ["in ", label(callee(path)), " "] : []),
		...(own.length > 0 ? ["from ", label(own[0])] : []),
		...(fork > 0 ? [fork > 1 ? " ← … ← " : " ← ", label(own[fork])] : []),
	];
}

/**
 * @param {Site} site
 * @param {Metric} metric
 * @param {FlameGraph} flame
 */
function siteDetails(site, metric, flame) {
	const frame = frameAt(site.frame);
	const paths = [...site.paths].sort((a, b) => compareCosts(a.costs[metric.index], b.costs[metric.index]));
	const flameMetric = [metric, ...METRICS].find(({ index }) => site.costs[index] !== 0);
	const costs = (/** @type {CallPath} */ path) => METRICS.map((each) => path.costs[each.index] !== 0 &&
		el("span", { class: "path-cost" }, costSpan(each, path), " ",
			each === ALLOCATIONS && Math.abs(path.costs[each.index]) === 1 ? "allocation" : each.title.toLowerCase()));
	const count = plural(site.pathCount, data.run.isDiff ? "changed call path" : "call path");
	return el("div", { class: "paths" },
		el("p", { class: "remark" }, fullPlace(frame)),
		site.holder && el("p", { class: "prose" }, `${capitalised(site.holder)}.`),
		...paths.map((path, index) => el("details", { open: index === 0 && "" },
			el("summary", {}, ...costs(path), el("span", { class: "remark" }, ...pathLabel(path, paths))),
			backtrace(path))),
		el("p", { class: "remark" },
			paths.length < site.pathCount ? `This file holds ${paths.length} of its ${count}. ` : `${count}. `,
			flameMetric && button({ class: "more callers" }, () => flame.showCallers(frame, flameMetric),
				"Show callers in the flame graph")));
}

class SiteTable {
	/** @param {FlameGraph} flame */
	constructor(flame) {
		this.flame = flame;
		this.columns = siteColumns();
		this.sortedBy = this.columnOf(FIRST_METRIC);
		this.reversed = false;
		this.shownRows = SITES_FIRST_ROWS;
		/** @type {Set<Site>} */
		this.opened = new Set();
		/** @type {Map<Site, HTMLElement>} */
		this.toggles = new Map();
		this.filterInput = searchBox("Filter by function, file or library", () => this.draw());
		this.count = el("span", { class: "remark found", role: "status" });
		this.headings = this.columns.map((column) =>
			el("th", { scope: "col" },
				button({ title: column.meaning }, () => this.sort(column), column.title)));
		this.body = el("tbody");
		this.moreButton = button({ class: "more" }, () => {
			const firstNew = this.selection()[this.shownRows];

			this.shownRows += SITES_MORE_ROWS;
			this.draw();
			this.toggles.get(firstNew)?.focus();
		}, "Show more sites");
		this.element = el("div", { class: "panel" }, el("div", { class: "tools" }, this.filterInput, this.count),
			el("div", { class: "scrolls" },
				el("table", { class: "sites" }, el("thead", {}, el("tr", {}, ...this.headings)), this.body)),
			this.moreButton);
		this.draw();
	}

	/** @param {Metric} metric */
	columnOf(metric) {
		return this.columns[1 + METRICS.indexOf(metric)];
	}

	/** @param {Column} column */
	sort(column) {
		this.reversed = column === this.sortedBy && !this.reversed;
		this.sortedBy = column;
		this.draw();
	}

	/**
	 * Opens a site and moves to it.
	 * @param {Site} site
	 * @param {Metric} metric
	 */
	reveal(site, metric) {
		this.filterInput.value = "";
		this.sortedBy = this.columnOf(metric);
		this.reversed = false;
		this.opened = new Set([site]);
		this.shownRows = Math.max(this.shownRows, this.selection().indexOf(site) + 1);
		this.draw();
		this.toggles.get(site)?.scrollIntoView();
		this.toggles.get(site)?.focus({ preventScroll: true });
	}

	selection() {
		const query = this.filterInput.value.trim().toLowerCase();
		const sign = this.reversed ? -1 : 1;
		return data.sites.filter((site) => frameMatches(frameAt(site.frame), query))
			.sort((a, b) => sign * this.sortedBy.compare(a, b));
	}

	/** @param {Site} site */
	rowsOf(site) {
		const [name, ...costs] = this.columns;
		const toggle = el("button", { type: "button", class: "toggle" }, ...name.cell(site));
		const row = el("tr", { class: "site" }, el("th", { scope: "row" }, toggle),
			...costs.map((column) => el("td", { "data-title": column.title }, ...column.cell(site))));
		const detailCell = el("td", { colspan: this.columns.length });
		const detailRow = el("tr", { class: "opened" }, detailCell);
		const update = () => {
			const isOpen = this.opened.has(site);
			toggle.setAttribute("aria-expanded", String(isOpen));
			detailRow.hidden = !isOpen;
			setChildren(detailCell, [isOpen && siteDetails(site, this.sortedBy.metric, this.flame)]);
		};
		row.addEventListener("click", () => {
			if (!this.opened.delete(site))
				this.opened.add(site);
			update();
		});
		update();
		this.toggles.set(site, toggle);
		return [row, detailRow];
	}

	draw() {
		const sites = this.selection();
		const shown = sites.slice(0, this.shownRows);
		const ascending = this.reversed !== (this.sortedBy === this.columns[0]);
		this.toggles.clear();
		setChildren(this.body, shown.flatMap((site) => this.rowsOf(site)));
		this.headings.forEach((heading, index) => heading.setAttribute("aria-sort",
			this.columns[index] !== this.sortedBy ? "none" : ascending ? "ascending" : "descending"));
		const count = plural(sites.length, "site");
		this.count.textContent = shown.length < sites.length ? `${shown.length} of ${count}` : count;
		this.moreButton.hidden = shown.length === sites.length;
	}
}
