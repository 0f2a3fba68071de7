/* The charts over time: bands stacked by site, with a cursor whose values the legend shows. */

const CHART_HEIGHT = 300;
const CHART_MARGIN = { left: 50, right: 14, top: 20, bottom: 24 };
const CHART_NOTABLE_SPIKE = 0.02; // of the highest total
const CHART_DWARFING_RSS = 10; // times the heap: the line starts hidden, or the bands could not be seen
const PIXELS_PER_TIME_TICK = 110;
const VALUE_TICKS = 5;
const MARK_LABEL_PIXELS = 110;
const MARK_LABEL_LENGTH = 16;

const CHART_TIMES = data.timeline.live.points.map(([timeMs]) => timeMs);
const HIGHEST_RSS = Math.max(...data.timeline.live.points.map(([, , , rss]) => rss));

/** @typedef {{kind: string, label: string, values: number[]}} Line a value of 0 is unknown */
/** @typedef {{label: Child, colour: string, values: number[], address?: string}} Band */

/**
 * The smallest of 1, 2 or 5 times a power of ten that is at least `step`.
 * @param {number} step
 */
function roundStep(step) {
	const power = 10 ** Math.floor(Math.log10(Math.max(step, 1)));
	return power * ([1, 2, 5].find((factor) => factor * power >= step) ?? 10);
}

/**
 * The same in milliseconds, but in whole minutes or hours once those matter.
 * @param {number} step
 */
function roundTimeStep(step) {
	const [minute, hour] = [60e3, 3600e3];
	const clockSteps = [30e3, minute, 2 * minute, 5 * minute, 10 * minute, 30 * minute];
	if (step <= 20e3)
		return roundStep(step);
	return clockSteps.find((clockStep) => clockStep >= step) ?? hour * roundStep(step / hour);
}

/**
 * @param {number} step
 * @param {number} end
 */
function multiplesUpTo(step, end) {
	return Array.from({ length: Math.floor(end / step) + 1 }, (_, index) => index * step);
}

class TimeChart {
	constructor() {
		this.metrics = [PEAK, ALLOCATIONS, TEMPORARY].filter(({ isKnown }) => isKnown);
		const titles = this.metrics.map((metric) => (metric === PEAK ? "Live bytes" : metric.title));
		this.choice = new Choice("Chart", titles, 0, () => {
			this.cursor = this.highestPoint;
			this.draw();
		});
		this.rssSwitch = el("input", { type: "checkbox" });
		this.rssSwitch.checked = this.series.points.some(([, , heap]) => heap * CHART_DWARFING_RSS >= HIGHEST_RSS);
		this.rssLabel = el("label", {}, this.rssSwitch, " Show RSS");
		this.plot = el("div", {
			class: "plot",
			tabindex: 0,
			role: "slider",
			"aria-label": "Time in the chart",
			"aria-valuemin": 0,
			"aria-valuemax": CHART_TIMES.length - 1,
		});
		this.legend = el("div", { class: "legend" });
		this.cursorLine = svg("line", { class: "cursor" });
		this.cursor = this.highestPoint;
		this.endMs = Math.max(1, ...CHART_TIMES);
		this.top = 1;
		this.isTouched = false;
		/** @type {[HTMLElement, () => string][]} each figure of the legend, and its text at the cursor */
		this.readings = [];
		this.element = el("div", { class: "panel" }, el("div", { class: "tools" }, this.choice.element, this.rssLabel),
			el("div", { class: "chart" }, this.plot, this.legend));
		this.listen();
	}

	listen() {
		this.rssSwitch.addEventListener("change", () => this.draw());
		const follow = (/** @type {PointerEvent} */ event) => {
			const x = event.clientX - this.plot.getBoundingClientRect().left;
			const ms = (x - this.x(0)) / (this.x(1) - this.x(0));
			const distances = CHART_TIMES.map((time) => Math.abs(time - ms));
			this.moveCursor(distances.indexOf(Math.min(...distances)));
			this.isTouched = event.pointerType === "touch";
		};

		this.plot.addEventListener("pointermove", follow);
		this.plot.addEventListener("pointerdown", follow);
		// A tap is the only way to move the cursor, so it does not follow a band's link. The legend has those too.
		this.plot.addEventListener("click", (event) => this.isTouched && event.preventDefault());
		this.plot.addEventListener("keydown", (event) => {
			/** @type {Record<string, number | undefined>} */
			const steps = { ArrowLeft: -1, ArrowRight: 1, PageUp: -16, PageDown: 16, Home: -Infinity, End: Infinity };
			const step = steps[event.key];
			if (step === undefined || event.altKey)
				return;
			event.preventDefault();
			this.moveCursor(Math.max(0, Math.min(this.cursor + step, CHART_TIMES.length - 1)));
		});
		onWidthChange(this.plot, () => this.draw());
	}

	get metric() {
		return this.metrics[this.choice.chosen];
	}

	get series() {
		const { live, allocations, temporary } = data.timeline;
		if (this.metric === PEAK)
			return live;
		return this.metric === ALLOCATIONS ? allocations : temporary;
	}

	get totals() {
		return this.series.points.map(([, total]) => total);
	}

	get highestPoint() {
		return this.totals.lastIndexOf(Math.max(...this.totals));
	}

	/** @returns {Line[]} */
	lines() {
		const { points } = this.series;
		const highest = points.map(([, , value]) => value);
		let lastRss = 0; // the last sample comes a little before the end
		const lines = [
			{ kind: "rss", label: "RSS", values: points.map(([, , , rss]) => (lastRss = rss || lastRss)) },
			{ kind: "baseline", label: "baseline", values: points.map(([, , , , baseline]) => baseline) },
		];
		const notable = Math.max(...highest) * CHART_NOTABLE_SPIKE;
		if (this.totals.some((total, index) => highest[index] - total > notable))
			lines.unshift({ kind: "highest", label: "highest since the point before", values: highest });
		return lines.filter(({ values }) => values.some((value) => value > 0));
	}

	/** @param {number} ms */
	x(ms) {
		const { left, right } = CHART_MARGIN;
		return left + ((this.plot.clientWidth - left - right) * Math.min(ms, this.endMs)) / this.endMs;
	}

	/** @param {number} value */
	y(value) {
		const { top, bottom } = CHART_MARGIN;
		return top + (CHART_HEIGHT - top - bottom) * (1 - value / this.top);
	}

	/** @param {number[]} values */
	points(values) {
		return values.map((value, index) => `${this.x(CHART_TIMES[index]).toFixed(1)},${this.y(value).toFixed(1)}`);
	}

	/** @returns {Band[]} from the bottom up */
	bands() {
		return this.series.bands.map(({ site, values }, index) => {
			if (site === undefined)
				return { label: "other sites", colour: "var(--series-other)", values };
			const address = siteAddress(site, this.metric);
			return { label: siteLink(site, this.metric), colour: `var(--series-${index})`, values, address };
		});
	}

	/** @param {number} valueStep */
	axes(valueStep) {
		const timeStep = roundTimeStep((this.endMs * PIXELS_PER_TIME_TICK) / Math.max(this.plot.clientWidth, 1));
		const valueText = (/** @type {number} */ value) => {
			const size = withoutTrailingZeros(formatBytes(value + 0.1)); // "1M", where 1,000,000 gives "1000K"
			return this.metric === PEAK && value > 0 ? size : size.replace("B", "");
		};
		const valueTick = (/** @type {number} */ value) => [
			svg("line", { class: "grid", x1: this.x(0), x2: this.x(this.endMs), y1: this.y(value), y2: this.y(value) }),
			svg("text", { x: this.x(0) - 8, y: this.y(value) + 4, "text-anchor": "end" }, valueText(value)),
		];
		const timeTick = (/** @type {number} */ ms) =>
			svg("text", { x: this.x(ms), y: CHART_HEIGHT - 6, "text-anchor": "middle" },
				ms === 0 ? "0" : withoutTrailingZeros(formatDuration(ms)));
		return [
			...multiplesUpTo(valueStep, this.top).flatMap(valueTick),
			...multiplesUpTo(timeStep, this.endMs).map(timeTick),
		];
	}

	/** @param {Band[]} bands */
	areas(bands) {
		let floor = CHART_TIMES.map(() => 0);
		return bands.map(({ colour, values, address }) => {
			const ceiling = floor.map((below, index) => below + values[index]);
			const outline = [`${this.x(0)},${this.y(0)}`, ...this.points(ceiling), ...this.points(floor).reverse()];
			const area = svg("polygon", { class: "band", style: `fill:${colour}`, points: outline.join(" ") });
			floor = ceiling;
			return address ? svg("a", { href: address, tabindex: -1 }, area) : area;
		});
	}

	/** @param {Line} line */
	polyline({ kind, values }) {
		const known = this.points(values).filter((_, index) => values[index] > 0);
		return svg("polyline", { class: kind, points: known.join(" ") });
	}

	marks() {
		let freeX = 0;
		return data.timeline.marks.map(({ name, timeMs }) => {
			const x = this.x(timeMs);
			const anchor = x + MARK_LABEL_PIXELS > this.x(this.endMs) ? "end" : "start";
			const label = x >= freeX &&
				svg("text", { x, y: CHART_MARGIN.top - 7, "text-anchor": anchor }, name.slice(0, MARK_LABEL_LENGTH));
			freeX = label ? x + MARK_LABEL_PIXELS : freeX;
			return svg("g", { class: "mark" }, svg("title", {}, `${name} at ${formatDuration(timeMs)}`),
				svg("line", { x1: x, x2: x, y1: CHART_MARGIN.top - 4, y2: this.y(0) }), label);
		});
	}

	/**
	 * @param {Band[]} bands
	 * @param {Line[]} lines
	 */
	drawLegend(bands, lines) {
		const text = (/** @type {number} */ value) => estimateMark(value) + this.metric.format(value);
		const reading = (/** @type {() => string} */ read) => {
			const figure = el("span", { class: "cost" });
			this.readings.push([figure, read]);
			return figure;
		};
		const row = (/** @type {Attributes} */ swatch, /** @type {Child} */ label, /** @type {() => string} */ read) =>
			el("div", {}, el("span", { ...swatch, "aria-hidden": "true" }), el("span", { class: "label" }, label),
				reading(read));
		this.readings = [];
		setChildren(this.legend, [
			el("div", { class: "heading" },
				el("span", { class: "label" }, this.metric === PEAK ? "Live at " : "Total by ",
					reading(() => formatDuration(CHART_TIMES[this.cursor]))),
				reading(() => text(this.totals[this.cursor]))),
			...bands.map(({ colour, label, values }) => row({ class: "swatch", style: `background:${colour}` }, label,
				() => text(values[this.cursor]))),
			...lines.map(({ kind, label, values }) => row({ class: `swatch ${kind}` }, label,
				() => (values[this.cursor] > 0 ? this.metric.format(values[this.cursor]) : "–"))),
		]);
	}

	draw() {
		const bands = this.bands();
		const lines = this.lines().filter(({ kind }) => kind !== "rss" || this.rssSwitch.checked);
		const largest = Math.max(1, ...this.totals, ...lines.flatMap(({ values }) => values));
		const valueStep = roundStep(largest / VALUE_TICKS);
		this.top = Math.ceil(largest / valueStep) * valueStep;
		this.rssLabel.hidden = !this.lines().some(({ kind }) => kind === "rss");
		const canvas = { width: this.plot.clientWidth, height: CHART_HEIGHT, "aria-hidden": "true" };
		this.plot.replaceChildren(svg("svg", canvas,
			...this.axes(valueStep), ...this.areas(bands), ...lines.map((line) => this.polyline(line)),
			...this.marks(), this.cursorLine));
		this.drawLegend(bands, this.lines());
		this.moveCursor(this.cursor);
	}

	/** @param {number} cursor */
	moveCursor(cursor) {
		const ms = CHART_TIMES[cursor];
		this.cursor = cursor;
		filled(this.cursorLine, { x1: this.x(ms), x2: this.x(ms), y1: this.y(this.top), y2: this.y(0) }, []);
		filled(this.plot, {
			"aria-valuenow": cursor,
			"aria-valuetext": `${formatDuration(ms)}: ${this.metric.format(this.totals[cursor])}`,
		}, []);
		for (const [figure, read] of this.readings)
			figure.textContent = read();
	}
}

function timeSection() {
	return section("time", "Over time", data.run.isDiff && remark("The trace, with the baseline's total as a line."),
		CHART_TIMES.length > 1 ? new TimeChart().element : remark("The run was too short for a chart."));
}
