/* Draws the sections that document_data.c wrote, whatever they are about. */

const FIRST_ENTRIES = 5;

/** @param {string} text */
function capitalised(text) {
	return text.charAt(0).toUpperCase() + text.slice(1);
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
 * @param {Cell} cell
 * @param {Table} table
 */
function cellContent({ tone, text, name, isFigure, bytes, site, frame, frames, series }, table) {
	if (site !== undefined)
		return siteLink(site, metricNamed(table.metric));
	if (frame !== undefined)
		return frameLabel(frameAt(frame));
	if (frames)
		return el("span", {}, ...frames.flatMap((id, depth) => [depth > 0 && " ← ", frameLabel(frameAt(id))]));
	if (series)
		return sparkline(series);
	const kind = isFigure ? "cost" : name ? "words function" : "words";
	return el("span", { class: `${kind} ${tone}`, title: bytes !== undefined && plural(bytes, "byte") }, name ?? text);
}

/** @param {Table} table */
function cards(table) {
	const main = table.columns.findIndex(({ isMain }) => isMain);
	const card = (/** @type {Row} */ { cells }) => el("div", { class: "panel total" },
		el("h3", {}, cells[0].text), el("p", { class: "figure" }, cellContent(cells[main], table)),
		cells[main].error && remark(`± ${cells[main].error} (${data.run.confidencePercent}% confidence)`),
		...cells.map(({ text }, column) =>
			column > 0 && column !== main && remark(`${table.columns[column].title} ${text}`)));
	return el("div", { class: "totals" }, ...table.rows.map(card));
}

/** @param {Table} table */
function rowsAndColumns(table) {
	const amount = (/** @type {Cell} */ { bytes, count }) => Math.abs(bytes ?? count ?? NaN);
	const columns = table.columns.map((column, index) => {
		const cells = table.rows.map((row) => row.cells[index]);
		const isWords = cells.some(({ text, name, isFigure, frame }) =>
			!isFigure && (text || name || frame !== undefined));
		const kind = isWords || (index === 0 && table.layout === "entries") ? "left" : "";
		return {
			...column,
			kind: column.isOptional && !cells[0].series ? `${kind} optional` : kind,
			hasBars: !isWords && (column.isMain || cells.some(({ tone }) => tone === "notable")),
			largest: Math.max(0, ...cells.map((cell) => amount(cell) || 0)),
		};
	});
	/** @type {(row: Row, isChild?: boolean) => HTMLElement[]} */
	const lines = ({ cells, tag, detail, rows }, isChild) => [
		el("tr", { class: isChild && "child" }, ...cells.map((cell, index) => {
			const { kind, hasBars, largest } = columns[index];
			const content = cellContent(cell, table);
			const measured = hasBars && largest > 0 && amount(cell) >= 0 &&
				el("span", { class: "measured" }, bar(amount(cell) / largest, cell.tone), content);
			return el("td", { class: kind, "data-title": columns[index].title }, measured || content,
				index === 0 && cell.site === undefined && tag && el("span", { class: "badge" }, tag));
		})),
		...(detail ? [el("tr", { class: "detail" }, el("td", { class: "left", colspan: cells.length }, remark(detail)))]
			: []),
		...rows.flatMap((child) => lines(child, true)),
	];
	const bodies = table.rows.map((row) => el("tbody", {}, ...lines(row)));
	const folded = table.layout === "entries" && bodies.length > FIRST_ENTRIES + 2 ? bodies.slice(FIRST_ENTRIES) : [];
	const fold = (/** @type {boolean} */ hidden) => {
		folded.forEach((body) => (body.hidden = hidden));
		more.textContent = hidden ? `Show ${folded.length} more` : "Show fewer";
	};
	const more = button({ class: "more" }, () => fold(!folded[0].hidden));
	const titles = columns.map(({ title, kind }) => el("th", { scope: "col", class: kind }, capitalised(title)));
	fold(true);
	return el("div", { class: "scrolls" },
		el("table", { class: table.layout }, el("thead", {}, el("tr", {}, ...titles)), ...bodies),
		folded.length > 0 && more);
}

/**
 * The page has every section, so where a sentence names one's flag, it gets a link.
 * @param {string} text
 * @returns {Child[]}
 */
function withSectionLinks(text) {
	return text.split(/(?<![\w-])(--[a-z]+)(?![\w-])/).map((piece) => {
		const part = data.sections.find(({ flag }) => flag && piece === `--${flag}`);

		return part ? el("a", { class: "link", href: `#${part.key}` }, part.title) : piece;
	});
}

/**
 * @param {Paragraph | Table} block
 * @returns {Child[]}
 */
function blockContent(block) {
	if ("rows" in block) {
		const draw = block.layout === "cards" ? cards : rowsAndColumns;
		return [block.rows.length > 0 && draw(block), block.footer && remark(capitalised(block.footer))];
	}
	const site = block.site === undefined ? undefined : data.sites[block.site];
	const metric = site && METRICS.find(({ index }) => site.costs[index] !== 0);
	const words = el("span", {}, block.code && el("code", {}, block.code), ...withSectionLinks(block.text),
		metric && " ", metric && el("a", { class: "link", href: siteAddress(block.site ?? 0, metric) }, "Call paths"));
	return [block.label ? el("p", { class: `labelled ${block.tone}` }, el("strong", {}, capitalised(block.label)), words)
		: el("p", { class: "prose" }, words)];
}

/** @param {Section} part */
function sectionTitle({ title, exactHeading }) {
	return exactHeading ? capitalised(exactHeading.toLowerCase()) : title;
}

/**
 * Cards and labelled paragraphs are boxes already, and need no panel around them.
 * @param {Section} part
 */
function sectionPanel(part) {
	const isBare = part.blocks.every((block) =>
		("rows" in block ? block.layout === "cards" : block.label || block.tone === "faint"));
	return el("div", { id: part.key, class: isBare ? "blocks" : "blocks panel" },
		!isBare && el("h3", {}, sectionTitle(part)), ...part.blocks.flatMap(blockContent));
}

/** @param {Section} part */
function wholeSection(part) {
	return section(part.key, sectionTitle(part),
		el("div", { class: "blocks panel" }, ...part.blocks.flatMap(blockContent)));
}

/** @param {Section["place"]} place */
function sectionsAt(place) {
	return data.sections.filter((part) => part.place === place);
}
