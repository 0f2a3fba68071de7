/* Resident memory: what it is made of, why, and what to do about it. */

/** @param {number} part an index into data.resident.parts, whose last is "other" */
function partColour(part) {
	return part === data.resident.parts.length - 1 ? "var(--series-other)" : `var(--series-${part})`;
}

function partBars() {
	const { parts, moments } = data.resident;
	const largest = Math.max(1, ...moments.map(({ rssBytes }) => rssBytes));
	const segment = (/** @type {number} */ bytes, /** @type {number} */ part) => bytes > 0 && el("span", {
		style: `flex:${bytes};background:${partColour(part)}`,
		title: `${parts[part].label}: ${formatBytes(bytes)}`,
	});
	return el("div", { class: "moments" }, ...moments.flatMap(({ name, timeMs, rssBytes, partBytes }) => [
		el("span", {}, name, " ", el("span", { class: "remark" }, `at ${formatDuration(timeMs)}`)),
		el("div", { class: "parts", style: `width:${(100 * rssBytes) / largest}%` }, ...partBytes.map(segment)),
	]));
}

/** @param {number} bytes */
function bytesSpan(bytes) {
	return el("span", { class: bytes === 0 ? "cost zero" : "cost", title: plural(bytes, "byte") }, formatBytes(bytes));
}

function partTable() {
	const { parts, moments } = data.resident;
	return figureTable(["Part", ...moments.map(({ name }) => name)], [
		...parts.map(({ label, meaning }, part) => [
			el("span", {}, swatch(partColour(part)), label, " ", el("span", { class: "remark meaning" }, meaning)),
			...moments.map(({ partBytes }) => bytesSpan(partBytes[part])),
		]),
		[el("strong", {}, "RSS"), ...moments.map(({ rssBytes }) => el("strong", {}, bytesSpan(rssBytes)))],
	]);
}

function residentWords() {
	const { explanations, advice, caveats } = data.resident;
	return findingList([
		...explanations.map((text) => finding("note", "Why", text)),
		...advice.map(({ setting, text }) =>
			finding("hint", "Try", setting && el("code", {}, `GLIBC_TUNABLES=${setting}`), text)),
		...caveats.map((text) => finding("warning", "Caveat", text)),
	]);
}

function pinningPanel() {
	const { pinning } = data.resident;
	return pinning.length > 0 && panel("Sites whose live blocks pin free heap", el("ol", { class: "ranking" },
		...pinning.map(({ site, bytes }) =>
			el("li", {}, siteLink(site, LEAKED), bar(bytes / pinning[0].bytes), bytesSpan(bytes)))));
}

function librariesPanel() {
	const { libraries } = data.resident;
	const rows = libraries.map(({ path, bytes }) =>
		[el("span", { class: "frame function", title: path }, baseName(path)), ...bytes.map(bytesSpan)]);
	return rows.length > 0 && panel("Mapped files", figureTable(["File", "Peak", "End"], rows));
}

function residentSection() {
	const { absence } = data.resident;
	if (absence)
		return section("resident", "Resident memory", remark(absence));
	return section("resident", "Resident memory", el("div", { class: "panel" }, partBars(), partTable()),
		residentWords(), el("div", { class: "pair" }, pinningPanel(), librariesPanel()));
}
