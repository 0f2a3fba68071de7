/* Building elements. Text only ever goes in as text nodes and attribute values, so no name can become markup. */

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | false | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
	for (const [name, value] of Object.entries(attributes))
		if (value !== false && value !== undefined)
			element.setAttribute(name, String(value));
	for (const child of children)
		if (child)
			element.append(child);
	return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function el(tag, attributes = {}, ...children) {
	return filled(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function svg(tag, attributes = {}, ...children) {
	return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
function setChildren(element, children) {
	element.replaceChildren();
	filled(element, {}, children);
}

/**
 * @param {Attributes} attributes
 * @param {() => void} action
 * @param {Child[]} children
 */
function button(attributes, action, ...children) {
	const element = el("button", { type: "button", ...attributes }, ...children);
	element.addEventListener("click", action);
	return element;
}

/**
 * @param {string} label
 * @param {() => void} onInput
 */
function searchBox(label, onInput) {
	const input = el("input", { type: "search", placeholder: label, "aria-label": label, spellcheck: "false" });
	input.addEventListener("input", onInput);
	return input;
}

/** A row of buttons, of which one is pressed. */
class Choice {
	/**
	 * @param {string} label
	 * @param {string[]} options
	 * @param {number} chosen
	 * @param {() => void} onChange
	 */
	constructor(label, options, chosen, onChange) {
		this.chosen = chosen;
		this.buttons = options.map((option, index) =>
			button({}, () => {
				this.choose(index);
				onChange();
			}, option));
		this.element = el("div", { class: "choice", role: "group", "aria-label": label }, ...this.buttons);
		this.choose(chosen);
	}

	/** @param {number} chosen */
	choose(chosen) {
		this.chosen = chosen;
		this.buttons.forEach((option, index) => option.setAttribute("aria-pressed", String(index === chosen)));
	}
}

/**
 * Calls `draw` once the element is laid out, and again whenever its width changes.
 * @param {Element} element
 * @param {() => void} draw
 */
function onWidthChange(element, draw) {
	let width = -1;
	new ResizeObserver(() => {
		if (element.clientWidth !== width)
			requestAnimationFrame(draw); // drawing changes the height, which an observer must not do
		width = element.clientWidth;
	}).observe(element);
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child[]} children
 */
function section(id, title, ...children) {
	return el("section", { id, "aria-labelledby": `${id}-title` },
		el("h2", { id: `${id}-title` }, title), ...children);
}

/** @param {Child[]} children */
function remark(...children) {
	return el("p", { class: "remark" }, ...children);
}

/**
 * @param {number} share from 0 to 1
 * @param {string} kind
 */
function bar(share, kind) {
	const length = share > 0 ? `max(1px, ${(100 * Math.min(share, 1)).toFixed(2)}%)` : "0";
	return el("span", { class: `bar ${kind}`, "aria-hidden": "true" }, el("span", { style: `width:${length}` }));
}
