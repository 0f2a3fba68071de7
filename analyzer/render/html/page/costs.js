/* How costs, frames and sites are shown wherever they appear. */

/**
 * @typedef {object} Metric
 * @property {number} index into a Costs
 * @property {string} title
 * @property {string} meaning
 * @property {(value: number) => string} format
 */

/** @type {Metric} */
const PEAK = { index: 2, title: "Peak", meaning: "Bytes live when the total was highest", format: formatBytes };
/** @type {Metric} */
const LEAKED = {
	index: 3,
	title: "Leaked",
	meaning: data.run.windowed ? "Bytes allocated during the recording and live at its end"
		: "Bytes still live when their process ended",
	format: formatBytes,
};
/** @type {Metric} */
const ALLOCATIONS = { index: 0, title: "Allocations", meaning: "Calls that returned a block", format: formatCount };
/** @type {Metric} */
const TEMPORARY = {
	index: 1,
	title: "Temporary",
	meaning: "Blocks freed before their thread allocated again",
	format: formatCount,
};

/** Those that the trace knows: sampling cannot see temporaries. */
const METRICS = data.run.sampled ? [PEAK, LEAKED, ALLOCATIONS] : [PEAK, LEAKED, ALLOCATIONS, TEMPORARY];

/** What the flame graph and the table start with. In a diff, it is the cost that moved most. */
const FIRST_METRIC = METRICS.reduce((best, metric) => (relativeChange(metric) > relativeChange(best) ? metric : best));

/** @param {Metric} metric */
function relativeChange({ index }) {
	const { costs, before } = data.totals;
	return before ? Math.abs(costs[index]) / Math.max(before[index], 1) : 0;
}

/** @param {number} value */
function estimateMark(value) {
	return data.run.sampled && value !== 0 ? "≈" : "";
}

/**
 * With its sign in a diff, and marked if it is an estimate.
 * @param {Metric} metric
 * @param {number} value
 */
function costText(metric, value) {
	const text = metric.format(value);
	return estimateMark(value) + (data.run.isDiff ? withSign(value, text) : text);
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
	return `#site-${id}-${metric.title.toLowerCase()}`;
}

/** @param {number} bytesPerSecond */
function growthText(bytesPerSecond) {
	return `+${formatBytes(bytesPerSecond)}/s`;
}

/** For the parts of a diff that are not differences. */
function traceAloneRemark() {
	return data.run.isDiff && remark("The trace alone, without the baseline.");
}
