/*
 * The data that xtrack_print writes into the page, from the *_data.c files. The scripts of this folder are joined
 * into one, in the order that html_report.c gives. In a diff, costs are the trace minus the baseline.
 */

/** @typedef {number[]} Costs by the index of each metric */

/**
 * @typedef {object} Costed
 * @property {Costs} costs
 * @property {Costs} [before] in the baseline
 * @property {Costs} [errors] half the width of each estimate's confidence interval
 */

/**
 * @typedef {object} Run
 * @property {string} version
 * @property {string} command
 * @property {string[]} traces
 * @property {string | null} baseline
 * @property {string} filters
 * @property {number} startedUnixMs 0 if unknown
 * @property {Record<string, string>} facts
 * @property {number} confidencePercent
 * @property {boolean} isDiff
 * @property {boolean} isMapped
 * @property {boolean} complete
 * @property {boolean} sampled
 * @property {boolean} windowed
 */

/** @typedef {Costed & {frames: number[], siteDepth: number, moreCallers?: number}} CallPath innermost frame first */

/**
 * `growth` is in bytes per second. `paths` are the largest of its `pathCount` call paths.
 * @typedef {Costed & {frame: number, growth: number, change?: "new" | "vanished", pathCount: number,
 *     holder?: string, paths: CallPath[]}} Site
 */

/** @typedef {[timeMs: number, total: number, highest: number, rss: number, baseline: number]} ChartPoint */

/** @typedef {{points: ChartPoint[], bands: {site?: number, values: number[]}[]}} Chart */

/**
 * For each box, parents first: its depth, its frame (-1 for the root and for merged calls), its width and, in a diff,
 * its net change.
 * @typedef {number[]} Flame
 */

/**
 * `text` is xtrack's own, and `name` the traced program's. `site` indexes `sites`; `frame` and `frames` index `frames`.
 * @typedef {{tone: string, text?: string, name?: string, isFigure?: boolean, bytes?: number, count?: number,
 *     error?: string, site?: number, frame?: number, frames?: number[], series?: number[]}} Cell
 */

/** @typedef {{cells: Cell[], tag: string | null, detail: string | null, rows: Row[]}} Row */

/**
 * @typedef {{layout: "grid" | "entries" | "cards", columns: {title: string, isMain: boolean, isOptional: boolean}[],
 *     metric: string, footer: string | null, rows: Row[]}} Table
 */

/** @typedef {{tone: string, label: string | null, code: string | null, text: string, site?: number}} Paragraph */

/**
 * @typedef {{key: string, title: string, flag: string | null, exactHeading: string | null,
 *     place: "summary" | "rankings" | "body", blocks: (Paragraph | Table)[]}} Section
 */

/**
 * Brief name, name, file and module index `texts`.
 * @typedef {[brief: number, name: number, file: number, module: number, line: number, isUser: number,
 *     isInlined: number, functionId: number]} PackedFrame
 */

/**
 * @typedef {object} Data
 * @property {Run} run
 * @property {{index: number, name: string, title: string, meaning: string, isBytes: boolean,
 *     isKnown: boolean}[]} metrics in the order of columns
 * @property {Costed} totals
 * @property {Section[]} sections
 * @property {{live: Chart, allocations: Chart, temporary: Chart, marks: {name: string, timeMs: number}[]}} timeline
 * @property {{topDown: Flame[], bottomUp: Flame[]}} flames one for each cost
 * @property {Site[]} sites
 * @property {PackedFrame[]} frames
 * @property {string[]} texts
 * @property {string[]} merged what was left out to keep the file small
 */

/** @type {Data} */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");

/** @typedef {ReturnType<typeof frameAt>} Frame */

/** @param {number} index into data.frames */
function frameAt(index) {
	const [brief, name, file, module, line, isUser, isInlined, functionId] = data.frames[index];
	const { texts } = data;
	return {
		brief: texts[brief],
		name: texts[name],
		file: texts[file],
		module: texts[module],
		line,
		functionId,
		isUser: isUser !== 0,
		isInlined: isInlined !== 0,
	};
}
