/* The flame graph. Its root is at the top, so that zooming never moves what is under the pointer out of sight. */

const FLAME_ROW_PIXELS = 20;
const FLAME_NARROWEST_PIXELS = 1.5;
const FLAME_LABEL_PIXELS = 24;
const FLAME_FIRST_LEVELS = 24;
const FLAME_ANCESTORS = 2;

/** @param {string} text */
function unitHash(text) {
	let hash = 0;
	for (let index = 0; index < text.length; index++)
		hash = (hash * 31 + text.charCodeAt(index)) % 1009;
	return hash / 1009;
}

/**
 * A class, and a number from 0 to 1 that the style sheet turns into a shade.
 * @param {FlameNode} node
 * @returns {[string, number]}
 */
function flameColour(node) {
	if (node.parent && !node.frame)
		return ["merged", 0];
	if (data.run.isDiff)
		return [changeClass(node.value) || "runtime", Math.abs(node.value) / node.width];
	return [node.frame?.isUser ? "user" : "runtime", unitHash(node.label)];
}

class FlameGraph {
	constructor() {
		const costTitles = METRICS.map(({ title }) => title);
		this.metricChoice = new Choice("Cost", costTitles, METRICS.indexOf(FIRST_METRIC), () => this.changeCost());
		this.directionChoice = new Choice("Direction", ["Top-down", "Bottom-up"], 0, () => this.load());
		this.searchInput = searchBox("Search functions", () => this.search());
		this.found = el("span", { class: "remark found", role: "status" });
		this.resetButton = button({ class: "reset" }, () => this.reset(), "Reset zoom");
		this.graph = el("div", { class: "flame", tabindex: 0, role: "application", "aria-label": "Flame graph" });
		this.deeperButton = button({ class: "more" }, () => this.showLevels(Infinity));
		this.details = el("div", { class: "details", role: "status" });
		/** @type {Map<EventTarget | null, FlameNode>} */
		this.nodeOfBox = new Map();
		/** @type {Map<FlameNode, HTMLElement>} */
		this.boxOfNode = new Map();
		this.nodes = this.unpack();
		this.zoomed = this.selected = this.nodes[0];
		this.matches = searchFlame([], "");
		this.pixels = 1;
		this.levels = FLAME_FIRST_LEVELS;
		this.element = el("div", { class: "panel" },
			el("div", { class: "tools" }, this.metricChoice.element, this.directionChoice.element, this.searchInput,
				this.found, this.resetButton),
			this.details, this.graph, this.deeperButton, flameKey());
		this.listen();
	}

	listen() {
		this.graph.addEventListener("click", (event) => {
			const node = this.nodeOfBox.get(event.target);
			if (node)
				this.zoom(node);
		});
		this.graph.addEventListener("pointermove", ({ target }) =>
			this.describe(this.nodeOfBox.get(target) ?? this.selected));
		this.graph.addEventListener("pointerleave", () => this.describe(this.selected));
		this.graph.addEventListener("keydown", (event) => {
			if (!event.altKey && !event.ctrlKey && !event.metaKey && this.pressKey(event.key))
				event.preventDefault();
		});
		this.searchInput.addEventListener("keydown", (event) => {
			const { outermost } = this.matches;
			if (event.key === "Enter" && outermost.length > 0)
				this.zoom(outermost[(outermost.indexOf(this.zoomed) + 1) % outermost.length]);
		});
		onWidthChange(this.graph, () => this.draw());
	}

	get metric() {
		return METRICS[this.metricChoice.chosen];
	}

	unpack() {
		const flames = this.directionChoice.chosen === 0 ? data.flames.topDown : data.flames.bottomUp;
		return unpackFlame(flames[this.metric.index]);
	}

	load() {
		this.nodes = this.unpack();
		this.zoomed = this.selected = this.nodes[0];
		this.levels = FLAME_FIRST_LEVELS;
		this.search();
	}

	/** Zooms to the same calls, or as far towards them as the new cost goes. */
	changeCost() {
		/** @type {FlameNode[]} */
		const path = [];

		for (let node = this.zoomed; node.parent; node = node.parent)
			path.unshift(node);
		this.load();
		for (const { frame } of path) {
			const same = this.zoomed.children.find((child) => isSameFunction(child.frame, frame));
			const exact = this.zoomed.children.find((child) => isSamePlace(child.frame, frame));

			if (!same)
				break;
			this.zoomed = this.selected = exact ?? same;
		}
		this.draw();
	}

	/**
	 * Shows everything that calls a site's function.
	 * @param {Frame} frame
	 * @param {Metric} metric
	 */
	showCallers(frame, metric) {
		this.metricChoice.choose(METRICS.indexOf(metric));
		this.directionChoice.choose(1);
		this.load();
		const node = this.nodes[0].children.find((child) => isSamePlace(child.frame, frame));
		this.searchInput.value = node ? "" : frame.name;
		this.search();
		this.zoom(node ?? this.nodes[0]);
		this.element.parentElement?.scrollIntoView();
		this.graph.focus({ preventScroll: true });
	}

	search() {
		this.matches = searchFlame(this.nodes, this.searchInput.value);
		const { outermost, mayMiss } = this.matches;
		const value = outermost.reduce((sum, node) => sum + node.value, 0);
		const share = data.run.isDiff ? "" : ` (${formatShare(value, this.nodes[0].value)})`;
		const found = outermost.length === 0 ? "No match"
			: `${costText(this.metric, value)}${share} in ${plural(outermost.length, "place")}`;
		this.found.textContent = this.searchInput.value.trim() && found + (mayMiss ? ", merged calls aside" : "");
		this.draw();
	}

	reset() {
		this.zoom(this.nodes[0]);
		this.graph.focus({ preventScroll: true });
	}

	/** @param {FlameNode} node */
	zoom(node) {
		this.zoomed = this.selected = node;
		this.draw();
		this.boxOfNode.get(node)?.scrollIntoView({ block: "nearest" });
	}

	/** @param {number} levels */
	showLevels(levels) {
		this.levels = levels;
		this.draw();
		this.graph.focus({ preventScroll: true });
	}

	/**
	 * @param {string} key
	 * @returns {boolean} whether it means something here
	 */
	pressKey(key) {
		const { selected, zoomed } = this;
		/** @type {Record<string, (() => void) | undefined>} */
		const actions = {
			ArrowUp: () => this.select(selected.parent ?? selected),
			ArrowDown: () => this.select(selected.children[0] ?? selected),
			ArrowLeft: () => this.select(flameNeighbour(selected, -1, zoomed)),
			ArrowRight: () => this.select(flameNeighbour(selected, 1, zoomed)),
			Enter: () => this.zoom(selected),
			Escape: () => this.reset(),
			"/": () => this.searchInput.focus(),
		};
		actions[key]?.();
		return key in actions;
	}

	/** @param {FlameNode} node */
	select(node) {
		if (node.depth - this.zoomed.depth >= this.levels)
			this.showLevels(Infinity);
		if (node.depth < this.zoomed.depth)
			this.zoom(node);
		else if (!this.boxOfNode.has(node))
			this.zoom(node.parent && node.parent !== this.zoomed ? node.parent : node);
		this.boxOfNode.get(this.selected)?.classList.remove("selected");
		this.selected = node;
		this.boxOfNode.get(node)?.classList.add("selected");
		this.boxOfNode.get(node)?.scrollIntoView({ block: "nearest" });
		this.describe(node);
	}

	/** @param {FlameNode} node */
	describe(node) {
		const { metric } = this;
		const { frame, value, width } = node;
		const rise = (width + value) / 2;
		const goesBothWays = Math.abs(value) !== width;
		const parts = goesBothWays && `${costText(metric, rise)} and ${costText(metric, value - rise)}`;
		const unnamed = node.parent ? "Calls that are too small or too deep to keep in this file" : metric.meaning;
		setChildren(this.details, [
			el("div", {}, el("span", { class: `cost ${changeClass(value)}` }, costText(metric, value)), " ",
				el("span", { class: "remark" }, data.run.isDiff ? parts : formatShare(value, this.nodes[0].value)), " ",
				el("span", { class: "function" }, frame?.name ?? node.label)),
			el("div", { class: "remark" }, frame ? fullPlace(frame) : unnamed),
		]);
	}

	/**
	 * @param {FlameNode} node
	 * @param {number} row
	 */
	box(node, row) {
		const { zoomed, matches } = this;
		const isAncestor = node.depth < zoomed.depth;
		const left = isAncestor ? 0 : (node.start - zoomed.start) / zoomed.width;
		const width = isAncestor ? 1 : node.width / zoomed.width;
		const hidden = node.parent ? 0 : zoomed.depth - FLAME_ANCESTORS - 1;
		const [colour, shade] = flameColour(node);
		const searched = matches.all.size > 0 && (matches.all.has(node) ? "match" : "faded");
		const classes = [colour, searched, isAncestor && "ancestor", node === this.selected && "selected"];
		const place = `top:${row * FLAME_ROW_PIXELS}px;left:${100 * left}%;width:${100 * width}%`;
		const box = el("div", {
			class: classes.filter(Boolean).join(" "),
			style: `${place};--shade:${shade.toFixed(2)}`,
		}, width * this.pixels >= FLAME_LABEL_PIXELS && node.label,
		hidden > 0 && ` \u2026 ${plural(hidden, "more level")}`);
		this.nodeOfBox.set(box, node);
		this.boxOfNode.set(node, box);
		return box;
	}

	/** The root, the zoomed node's nearest ancestors, that node, and what is wide enough beneath it. */
	visibleRows() {
		const { zoomed } = this;
		const narrowest = (zoomed.width * FLAME_NARROWEST_PIXELS) / this.pixels;
		/** @type {FlameNode[][]} */
		const above = [];
		for (let node = zoomed.parent; node; node = node.parent)
			if (above.length < FLAME_ANCESTORS || !node.parent)
				above.unshift([node]);
		const beneath = [];
		const wideChildren = (/** @type {FlameNode} */ node) => node.children.filter(({ width }) => width >= narrowest);
		for (let row = [zoomed]; row.length > 0; row = row.flatMap(wideChildren))
			beneath.push(row);
		return { rows: [...above, ...beneath.slice(0, this.levels)], hiddenLevels: beneath.length - this.levels };
	}

	draw() {
		this.pixels = Math.max(this.graph.clientWidth, 1);
		const isEmpty = this.nodes[0].width === 0;
		const { rows, hiddenLevels } = isEmpty ? { rows: [], hiddenLevels: 0 } : this.visibleRows();
		this.nodeOfBox.clear();
		this.boxOfNode.clear();
		setChildren(this.graph, rows.flatMap((row, index) => row.map((node) => this.box(node, index))));
		if (isEmpty)
			this.graph.append(remark(data.run.isDiff ? "No stack changed in this cost." : "No stack has this cost."));
		this.graph.style.height = isEmpty ? "" : `${rows.length * FLAME_ROW_PIXELS}px`;
		this.deeperButton.hidden = hiddenLevels <= 0;
		this.deeperButton.textContent = `Show ${plural(Math.max(hiddenLevels, 0), "deeper level")}`;
		this.resetButton.disabled = !this.zoomed.parent;
		this.describe(this.selected);
	}
}

function flameKey() {
	const colours = data.run.isDiff ? [["worse", "grew"], ["better", "shrank"]]
		: [["user", "the program and its libraries"], ["runtime", "allocators and runtime"]];
	return el("p", { class: "remark key" },
		...colours.map(([kind, meaning]) => el("span", {}, el("span", { class: `swatch ${kind}` }), meaning)),
		data.run.isDiff && el("span", {}, "Width is the size of the change."),
		el("span", { class: "keys" },
			"Click or Enter zooms, arrows move, Esc resets. Enter in the search box goes to the next match."));
}
