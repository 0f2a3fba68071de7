/* How costs, frames and sites are shown wherever they appear. */

/** @typedef {Data["metrics"][number] & {format: (value: number) => string}} Metric */

/** @type {Metric[]} */
const ALL_METRICS = data.metrics.map((metric) => ({ ...metric, format: metric.isBytes ? formatBytes : formatCount }));
const METRICS = ALL_METRICS.filter(({ isKnown }) => isKnown);

/** @param {string} name */
function metricNamed(name) {
	return ALL_METRICS[ALL_METRICS.findIndex((metric) => metric.name === name)];
}

/** Those that a view treats in a way of their own. */
const [PEAK, LEAKED, ALLOCATIONS, TEMPORARY] = ["peak", "leaked", "allocations", "temporary"].map(metricNamed);

/** What the flame graph and the table start with. In a diff, it is the cost that moved most. */
const FIRST_METRIC = METRICS.reduce((best, metric) => (relativeChange(metric) > relativeChange(best) ? metric : best));

/** @param {Metric} metric */
function relativeChange({ index }) {
	const { costs, before } = data.totals;
	return before ? Math.abs(costs[index]) / Math.max(before[index], 1) : 0;
}

/** @param {number} value */
function estimateMark(value) {
	return data.run.sampled && value !== 0 ? "~" : "";
}

/**
 * With its sign in a diff, and marked if it is an estimate.
 * @param {Metric} metric
 * @param {number} value
 */
function costText(metric, value) {
	return estimateMark(value) + (data.run.isDiff && value > 0 ? "+" : "") + metric.format(value);
}

/** @param {number} value */
function changeClass(value) {
	if (!data.run.isDiff || value === 0)
		return "";
	return value > 0 ? "worse" : "better";
}

/**
 * @param {Metric} metric
 * @param {Costed} owner
 */
function costSpan(metric, { costs, before, errors }) {
	const { index, format } = metric;
	const value = costs[index];
	const exact = [
		format === formatBytes ? plural(value, "byte") : formatCount(value),
		errors && `± ${format(errors[index])}`,
		before && `(${format(before[index])} → ${format(before[index] + value)})`,
	];
	const kind = value === 0 ? "zero" : changeClass(value);
	return el("span", { class: `cost ${kind}`, title: exact.filter(Boolean).join(" ") }, costText(metric, value));
}

/**
 * "file.c:12", or else the module unless the name says it already.
 * @param {Frame} frame
 */
function shortPlace(frame) {
	const module = baseName(frame.module);
	if (frame.file)
		return baseName(frame.file) + (frame.line ? `:${frame.line}` : "");
	return frame.name.startsWith(`${module}+0x`) ? "" : module;
}

/** @param {Frame} frame */
function fullPlace(frame) {
	const source = frame.file && frame.file + (frame.line ? `:${frame.line}` : "");
	return [source, frame.module && `in ${frame.module}`].filter(Boolean).join(" ");
}

/** @param {Frame} frame */
function frameLabel(frame) {
	return el("span", { class: "frame", title: `${frame.name}\n${fullPlace(frame)}` },
		el("span", { class: "function" }, frame.brief), " ", el("span", { class: "place" }, shortPlace(frame)));
}

/** @param {Site} site */
function changeBadge(site) {
	return site.change && el("span", { class: `badge ${site.change === "new" ? "worse" : "better"}` }, site.change);
}

/**
 * Leads to the site's call paths in the table, sorted by that cost.
 * @param {number} id an index into data.sites
 * @param {Metric} metric
 */
function siteLink(id, metric) {
	const site = data.sites[id];
	return el("a", { class: "site-link", href: siteAddress(id, metric) },
		frameLabel(frameAt(site.frame)), changeBadge(site));
}

/**
 * @param {number} id
 * @param {Metric} metric
 */
function siteAddress(id, metric) {
	return `#site-${id}-${metric.name}`;
}
