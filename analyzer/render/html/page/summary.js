/* The two ends of the page: what ran and how far the figures can be trusted, and what the file leaves out. */

/** The words that qualify every figure. They stay in sight in the navigation bar. */
function runLabels() {
	const { run } = data;
	/** @type {[boolean, string, string, string][]} */
	const labels = [
		[!run.complete, "worse", "incomplete", "Part of the run is missing from the figures"],
		[run.sampled, "caution", "sampled", "The figures are estimates"],
		[run.windowed, "caution", "window", "The recording began after the program did: older blocks are unknown"],
		[run.filters.length > 0, "caution", "filtered", run.filters],
		[run.isDiff, "", "diff", "Each cost is the trace minus the baseline"],
		[run.isMapped, "", "mapped", "The program's own mmap and brk, in place of the heap"],
	];
	return labels.filter(([applies]) => applies)
		.map(([, kind, text, title]) => el("span", { class: `badge ${kind}`, title }, text));
}

function runFacts() {
	const { run } = data;
	/** @type {[string, string | false | null][]} */
	const facts = [
		["Trace", run.traces.join(", ")],
		["Minus baseline", run.baseline],
		["Filters", run.filters],
		["Recorded", run.startedUnixMs > 0 && formatDate(run.startedUnixMs)],
		...Object.entries(run.facts),
	];
	return el("dl", { class: "facts" }, ...facts.map(([name, value]) =>
		value && el("div", {}, el("dt", {}, name), el("dd", {}, value))));
}

function summarySection() {
	return el("section", { id: "summary" },
		el("h1", { title: data.run.command }, data.run.command || data.run.traces.join(", ")), runFacts(),
		...sectionsAt("summary").map(sectionPanel));
}

function aboutSection() {
	return section("about", "About this file", el("div", { class: "panel" }, el("h3", {}, "What was merged"),
		data.merged.length === 0 ? remark("Nothing was merged or left out.")
			: el("ul", { class: "omissions" }, ...data.merged.map((text) => el("li", {}, text))),
		remark(`Written by xtrack ${data.run.version}. Sizes are in powers of 1000.`)));
}
