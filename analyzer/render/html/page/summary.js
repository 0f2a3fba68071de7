/* The top of the page: what ran, how far the figures can be trusted, the totals, and the sites to look at first. */

const FINDING_TITLES = { incomplete: "Incomplete", warning: "Warning", note: "Note", hint: "Hint" };

/** The words that qualify every figure. They stay in sight in the navigation bar. */
function runLabels() {
	const { run } = data;
	/** @type {[boolean, string, string, string][]} */
	const labels = [
		[!run.complete, "worse", "incomplete", "Part of the run is missing from the figures"],
		[run.sampled, "caution", "sampled", "The figures are estimates"],
		[run.windowed, "caution", "window", "The recording began after the program did: older blocks are unknown"],
		[run.filters.length > 0, "caution", "filtered", run.filters.join(" ")],
		[run.isDiff, "", "diff", "Each cost is the trace minus the baseline"],
		[run.isMapped, "", "mapped", "The program's own mmap and brk, in place of the heap"],
	];
	return labels.filter(([applies]) => applies)
		.map(([, kind, text, title]) => el("span", { class: `badge ${kind}`, title }, text));
}

function runFacts() {
	const { run, processes } = data;
	/** @type {[string, string | false | null][]} */
	const facts = [
		["Trace", run.traces.join(", ")],
		["Minus baseline", run.baseline],
		["Filters", run.filters.join(" ")],
		["Recorded", run.startedUnixMs > 0 && formatDate(run.startedUnixMs)],
		["Duration", formatDuration(run.durationMs)],
		["Ended", processes.length === 1 && processes[0].ended !== "unknown" && processes[0].ended],
	];
	return el("dl", { class: "facts" }, ...facts.map(([name, value]) =>
		value && el("div", {}, el("dt", {}, name), el("dd", {}, value))));
}

/**
 * @param {string} title
 * @param {string} meaning
 * @param {Child} figure
 * @param {Child[]} details
 */
function totalCard(title, meaning, figure, details) {
	return el("div", { class: "panel total", title: meaning }, el("h3", {}, title),
		el("p", { class: "figure" }, figure), ...details.map((detail) => detail && remark(detail)));
}

/** @param {Metric} metric */
function totalDetail(metric) {
	const { costs, before, peakAtMs, leakedAllocations, allocatedBytes, suppressedBytes } = data.totals;
	if (before) {
		const [was, change] = [before[metric.index], costs[metric.index]];
		const share = was !== 0 && change !== 0 ? ` (${withSign(change, formatShare(change, was))})` : "";
		if (change === 0)
			return `still ${metric.format(was)}`;
		return `${metric.format(was)} → ${metric.format(was + change)}${share}`;
	}
	switch (metric) {
	case PEAK:
		return `at ${formatDuration(peakAtMs)}`;
	case LEAKED:
		return `in ${plural(leakedAllocations, "block")}` +
			(suppressedBytes ? `; ${formatBytes(suppressedBytes)} suppressed` : "");
	case ALLOCATIONS:
		return `${formatBytes(allocatedBytes)} in all`;
	default:
		return `${formatShare(costs[TEMPORARY.index], costs[ALLOCATIONS.index])} of allocations`;
	}
}

function totalCards() {
	const { errors, peakRssBytes, confidencePercent } = data.totals;
	const rss = formatBytes(peakRssBytes);
	return el("div", { class: "totals" },
		...METRICS.map((metric) => totalCard(metric.title, metric.meaning, costSpan(metric, data.totals), [
			errors && `± ${metric.format(errors[metric.index])} (${confidencePercent}% confidence)`,
			totalDetail(metric),
		])),
		data.run.sampled && totalCard(TEMPORARY.title, TEMPORARY.meaning, "unknown", ["sampling cannot see them"]),
		peakRssBytes !== 0 && totalCard("Peak RSS", "The most memory that was resident",
			data.run.isDiff ? withSign(peakRssBytes, rss) : rss, ["the tracer's share included"]));
}

/**
 * @param {string} level
 * @param {string} title
 * @param {Child[]} content
 */
function finding(level, title, ...content) {
	return el("li", { class: level }, el("strong", {}, title), el("span", {}, ...content));
}

/** @param {Child[]} findings */
function findingList(findings) {
	return findings.length > 0 && el("ul", { class: "findings" }, ...findings);
}

/** @param {number[]} values */
function sparkline(values) {
	const highest = Math.max(1, ...values);
	const points = values.map((value, index) => `${index},${(1 - value / highest).toFixed(3)}`).join(" ");
	const last = Math.max(values.length - 1, 1);
	const viewBox = `0 0 ${last} 1`;
	return svg("svg", { class: "sparkline", viewBox, preserveAspectRatio: "none", "aria-hidden": "true" },
		svg("polygon", { points: `0,1 ${points} ${last},1` }), svg("polyline", { points }));
}

/**
 * @param {string} title
 * @param {string} meaning
 */
function explainedHeading(title, meaning) {
	return el("h3", {}, `${title} `, el("span", { class: "remark" }, meaning));
}

function growingPanel() {
	const row = (/** @type {Growing} */ { site, liveBytes }) => el("li", {}, siteLink(site, LEAKED),
		sparkline(liveBytes), el("span", { class: "cost worse" }, growthText(data.sites[site].growth)));
	return data.growing.length > 0 && el("div", { class: "panel growing" },
		explainedHeading("Growing", "Live bytes keep rising through the later part of the run"),
		el("ol", { class: "ranking" }, ...data.growing.map(row)));
}

/** @param {Metric} metric */
function topSitesPanel(metric) {
	const ids = data.topSites[metric.index];
	const size = (/** @type {number} */ id) => Math.abs(data.sites[id].costs[metric.index]);
	const whole = data.run.isDiff ? Math.max(...ids.map(size)) : data.totals.costs[metric.index];
	const row = (/** @type {number} */ id) => el("li", {}, siteLink(id, metric),
		bar(size(id) / whole, changeClass(data.sites[id].costs[metric.index])), costSpan(metric, data.sites[id]));
	const none = data.run.isDiff ? "No change." : "None.";
	return el("div", { class: "panel" }, explainedHeading(metric.title, metric.meaning),
		ids.length > 0 ? el("ol", { class: "ranking" }, ...ids.map(row)) : remark(none));
}

function summarySection() {
	return el("section", { id: "summary" },
		el("h1", { title: data.run.command }, data.run.command || data.run.traces.join(", ")), runFacts(),
		totalCards(), findingList(data.findings.map(({ level, text }) => finding(level, FINDING_TITLES[level], text))),
		growingPanel());
}

function topSitesSection() {
	return section("top-sites", "Top sites", el("div", { class: "pair" }, ...METRICS.map(topSitesPanel)));
}
