/* Numbers as text. Sizes and durations read as they do in the text report. */

/** @param {number} bytes */
function formatBytes(bytes) {
	let value = Math.abs(bytes);
	let unit = 0;
	for (; value > 1000 && unit < 4; unit++)
		value /= 1000;
	const digits = unit === 0 ? String(Math.round(value)) : (Math.floor(value * 100 + 0.5) / 100).toFixed(2);
	return (bytes < 0 ? "-" : "") + digits + "BKMGT"[unit];
}

/** @param {number} count */
function formatCount(count) {
	return Math.round(count).toLocaleString("en-US");
}

/** @param {number} ms */
function formatDuration(ms) {
	const seconds = Math.floor(ms / 1000);
	const twoDigits = (/** @type {number} */ value) => String(value % 60).padStart(2, "0");
	if (ms < 1000)
		return `${Math.round(ms)}ms`;
	if (seconds < 120)
		return `${(ms / 1000).toFixed(2)}s`;
	if (seconds < 7200)
		return `${Math.floor(seconds / 60)}m${twoDigits(seconds)}s`;
	return `${Math.floor(seconds / 3600)}h${twoDigits(Math.floor(seconds / 60))}m`;
}

/** @param {number} unixMs */
function formatDate(unixMs) {
	const text = new Date(unixMs).toJSON(); // null if it is out of range
	return text ? `${text.slice(0, 16).replace("T", " ")} UTC` : "";
}

/**
 * For axes: "20M" for "20.00M", "1.5s" for "1.50s".
 * @param {string} text
 */
function withoutTrailingZeros(text) {
	return text.replace(/(\.\d*?)0*([a-zA-Z]*)$/, (_, kept, unit) => (kept === "." ? "" : kept) + unit);
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
	const percent = whole === 0 ? 0 : (100 * part) / whole;
	return percent !== 0 && Math.abs(percent) < 0.1 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
function plural(count, noun) {
	return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} path */
function baseName(path) {
	return path.slice(path.lastIndexOf("/") + 1);
}
