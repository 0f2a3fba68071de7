/* A flame graph's tree: unpacking it, searching it and stepping through it. */

/**
 * @typedef {object} FlameNode
 * @property {Frame | null} frame null for the root, and for a node that stands for several small ones
 * @property {string} label
 * @property {number} width the cost; in a diff, the sum of the sizes of the changes beneath
 * @property {number} value the cost; in a diff, the net change
 * @property {number} start where it begins, in the units of `width`
 * @property {number} depth
 * @property {FlameNode | null} parent
 * @property {FlameNode[]} children widest first
 */

/**
 * @param {Flame} flame
 * @returns {FlameNode[]} each parent before its children, the root first
 */
function unpackFlame(flame) {
	const stride = data.run.isDiff ? 4 : 3;
	/** @type {FlameNode[]} */
	const path = [];
	return Array.from({ length: flame.length / stride }, (_, index) => {
		const [depth, frameIndex, width, value = width] = flame.slice(index * stride, (index + 1) * stride);
		const parent = depth > 0 ? path[depth - 1] : null;
		const previous = parent?.children[parent.children.length - 1];
		const frame = frameIndex >= 0 ? frameAt(frameIndex) : null;
		/** @type {FlameNode} */
		const node = {
			frame,
			label: frame?.brief ?? (parent ? "(merged)" : "all"),
			width,
			value,
			start: previous ? previous.start + previous.width : parent?.start ?? 0,
			depth,
			parent,
			children: [],
		};
		parent?.children.push(node);
		path[depth] = node;
		return node;
	});
}

/** @type {(a: Frame | null, b: Frame | null) => boolean} */
const isSameFunction = (a, b) => a !== null && a.functionId === b?.functionId;

/** @type {(a: Frame | null, b: Frame | null) => boolean} */
const isSamePlace = (a, b) => isSameFunction(a, b) && a?.file === b?.file && a?.line === b?.line;

/**
 * @param {Frame} frame
 * @param {string} query in lower case
 */
function frameMatches(frame, query) {
	const texts = [frame.name, baseName(frame.file), baseName(frame.module)];
	return texts.some((text) => text.toLowerCase().includes(query));
}

/**
 * `outermost` leaves out matches beneath another one, so that their costs add up. `mayMiss` says that merged calls
 * could hide more.
 * @param {FlameNode[]} nodes
 * @param {string} query
 * @returns {{all: Set<FlameNode>, outermost: FlameNode[], mayMiss: boolean}}
 */
function searchFlame(nodes, query) {
	const wanted = query.trim().toLowerCase();
	const all = new Set(nodes.filter(({ frame }) => wanted && frame && frameMatches(frame, wanted)));
	const outermost = [];
	let matchDepth = Infinity;
	let mayMiss = false;
	for (const node of nodes) {
		if (node.depth > matchDepth)
			continue;
		matchDepth = all.has(node) ? node.depth : Infinity;
		if (all.has(node))
			outermost.push(node);
		else if (node.parent && !node.frame)
			mayMiss = true;
	}
	return { all, outermost: outermost.sort((a, b) => b.width - a.width), mayMiss };
}

/**
 * The nearest node to one side at the same depth, or failing that at a lesser one.
 * @param {FlameNode} node
 * @param {number} side -1 or 1
 * @param {FlameNode} within
 */
function flameNeighbour(node, side, within) {
	for (let from = node; from.depth > within.depth; from = from.parent ?? within) {
		const siblings = from.parent?.children ?? [];
		let next = siblings[siblings.indexOf(from) + side];
		if (!next)
			continue;
		while (next.depth < node.depth && next.children.length > 0)
			next = next.children[side > 0 ? 0 : next.children.length - 1];
		return next;
	}
	return node;
}
