/* The parts that are plain tables: sizes, lifetimes, processes, threads and suppressions. */

/**
 * @param {number} value
 * @param {number} largest
 * @param {(value: number) => string} format
 */
function figureWithBar(value, largest, format) {
	return el("span", { class: "measured" }, bar(value / Math.max(largest, 1)),
		el("span", { class: value === 0 ? "cost zero" : "cost" }, estimateMark(value) + format(value)));
}

/**
 * Bucket bounds are powers of two, which powers of 1000 would hide.
 * @param {number} bytes
 */
function binarySize(bytes) {
	const unit = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
	return `${formatCount(bytes / 1024 ** unit)} ${["B", "KiB", "MiB", "GiB", "TiB"][unit]}`;
}

/**
 * Neighbours that are empty become one.
 * @param {Bucket[]} buckets
 */
function withGapsJoined(buckets) {
	const kept = buckets.filter(({ count }, index) => count !== 0 || buckets[index - 1]?.count !== 0);
	return kept.map((bucket, index) => ({ ...bucket, below: kept[index + 1]?.from ?? bucket.below }));
}

function sizesPanel() {
	const most = (/** @type {"count" | "bytes"} */ key) => Math.max(...data.sizes.map((bucket) => bucket[key]));
	const row = (/** @type {Bucket} */ { from, below, count, bytes }) => [
		below - from === 1 ? binarySize(from) : `${binarySize(from)} to < ${binarySize(below)}`,
		figureWithBar(count, most("count"), formatCount),
		figureWithBar(bytes, most("bytes"), formatBytes),
	];
	return panel("Requested size", figureTable(["Size", "Allocations", "Bytes"], withGapsJoined(data.sizes).map(row)));
}

function lifetimesPanel() {
	const most = Math.max(...data.lifetimes.map(({ count }) => count));
	const row = (/** @type {Bucket} */ { from, below, count }) => [
		`${from === 0 ? "" : `${formatDuration(from)} to `}< ${formatDuration(below)}`,
		figureWithBar(count, most, formatCount),
	];
	return data.lifetimes.length > 0 &&
		panel("Lifetime of freed blocks", figureTable(["Age", "Blocks"], withGapsJoined(data.lifetimes).map(row)));
}

function sizesSection() {
	return data.sizes.length > 0 && section("sizes", "Sizes", traceAloneRemark(),
		el("div", { class: "pair" }, sizesPanel(), lifetimesPanel()),
		data.lifetimes.length === 0 && remark("The trace holds no lifetimes of freed blocks."));
}

/**
 * @param {string} title
 * @param {Owner[]} owners
 */
function ownersPanel(title, owners) {
	const label = (/** @type {Owner} */ { id, name, ended }) => el("span", { class: "frame", title: name },
		el("span", { class: "place" }, String(id)), " ", el("span", { class: "function" }, name), " ",
		ended && el("span", { class: "place" }, ended));
	const most = (/** @type {Metric} */ { index }) => Math.max(...owners.map(({ costs }) => costs[index]));
	const row = (/** @type {Owner} */ owner) =>
		[label(owner), ...METRICS.map((each) => figureWithBar(owner.costs[each.index], most(each), each.format))];
	return owners.length > 1 && el("div", { class: "panel owners" },
		figureTable([title, ...METRICS.map((metric) => metric.title)], owners.map(row)));
}

function ownersSection() {
	const panels = [ownersPanel("Process", data.processes), ownersPanel("Thread", data.threads)];
	const title = data.processes.length > 1 ? "Processes" : "Threads";
	return panels.some(Boolean) && section("threads", title, traceAloneRemark(), ...panels);
}

function suppressionsPanel() {
	return data.suppressions.length > 0 && panel("Suppressed leaks", figureTable(["Pattern", "From", "Blocks", "Bytes"],
		data.suppressions.map(({ pattern, origin, allocations, bytes }) =>
			[el("span", { class: "function" }, pattern), origin, formatCount(allocations), formatBytes(bytes)])));
}

function aboutSection() {
	return section("about", "About this file", el("div", { class: "pair" },
		panel("What was merged", data.merged.length === 0 ? remark("Nothing was merged or left out.")
			: el("ul", { class: "omissions" }, ...data.merged.map((text) => el("li", {}, text))),
		remark(`Written by xtrack ${data.run.version}. Sizes are in powers of 1000 unless they say KiB or MiB.`)),
		suppressionsPanel()));
}
