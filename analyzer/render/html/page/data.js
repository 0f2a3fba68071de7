/*
 * The data that xtrack_print writes into the page, from the *_data.c files. The scripts of this folder are joined
 * into one, in the order that html_report.c gives. In a diff, costs are the trace minus the baseline.
 */

/** @typedef {[allocations: number, temporary: number, peak: number, leaked: number]} Costs */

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
 * @property {string[]} filters
 * @property {number} startedUnixMs 0 if unknown
 * @property {number} durationMs
 * @property {boolean} isDiff
 * @property {boolean} isMapped
 * @property {boolean} complete
 * @property {boolean} sampled
 * @property {boolean} windowed
 */

/**
 * @typedef {Costed & {confidencePercent: number, peakAtMs: number, leakedAllocations: number, allocatedBytes: number,
 *     suppressedBytes: number, peakRssBytes: number}} Totals
 */

/** @typedef {Costed & {frames: number[], siteDepth: number, moreCallers?: number}} CallPath innermost frame first */

/**
 * `growth` is in bytes per second. `paths` are the largest of its `pathCount` call paths.
 * @typedef {Costed & {frame: number, growth: number, change?: "new" | "vanished", pathCount: number,
 *     paths: CallPath[]}} Site
 */

/** @typedef {{site: number, liveBytes: number[]}} Growing */

/** @typedef {[timeMs: number, total: number, highest: number, rss: number, baseline: number]} ChartPoint */

/** @typedef {{points: ChartPoint[], bands: {site?: number, values: number[]}[]}} Chart */

/**
 * For each box, parents first: its depth, its frame (-1 for the root and for merged calls), its width and, in a diff,
 * its net change.
 * @typedef {number[]} Flame
 */

/** @typedef {{from: number, below: number, count: number, bytes: number}} Bucket */

/** @typedef {{id: number, name: string, ended: string, costs: Costs}} Owner a process or a thread */

/**
 * @typedef {object} Resident
 * @property {string | null} absence why there are no moments
 * @property {{label: string, meaning: string}[]} parts
 * @property {{name: string, timeMs: number, rssBytes: number, partBytes: number[]}[]} moments
 * @property {{site: number, bytes: number}[]} pinning
 * @property {{path: string, bytes: [peak: number, end: number]}[]} libraries
 * @property {string[]} explanations
 * @property {{setting: string | null, text: string}[]} advice
 * @property {string[]} caveats
 */

/**
 * Brief name, name, file and module index `texts`.
 * @typedef {[brief: number, name: number, file: number, module: number, line: number, isUser: number,
 *     isInlined: number]} PackedFrame
 */

/**
 * @typedef {object} Data
 * @property {Run} run
 * @property {Totals} totals
 * @property {{level: "incomplete" | "warning" | "note" | "hint", text: string}[]} findings
 * @property {Growing[]} growing
 * @property {number[][]} topSites for each cost, indexes into `sites`
 * @property {{live: Chart, allocations: Chart, temporary: Chart, marks: {name: string, timeMs: number}[]}} timeline
 * @property {Resident} resident
 * @property {{topDown: Flame[], bottomUp: Flame[]}} flames one for each cost
 * @property {Bucket[]} sizes
 * @property {Bucket[]} lifetimes in milliseconds
 * @property {Owner[]} processes
 * @property {Owner[]} threads
 * @property {{pattern: string, origin: string, allocations: number, bytes: number}[]} suppressions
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
	const [brief, name, file, module, line, isUser, isInlined] = data.frames[index];
	const { texts } = data;
	return {
		brief: texts[brief],
		name: texts[name],
		file: texts[file],
		module: texts[module],
		line,
		isUser: isUser !== 0,
		isInlined: isInlined !== 0,
	};
}
