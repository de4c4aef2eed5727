// SPDX-License-Identifier: MIT
// Words, colours and elements. Text enters the page only as text nodes, never as markup.
/* exported byId, element, swatch, fitCanvas, Palette, changeOf */
/* exported spellAmounts, spellChange, spellDuration, spellShare, spellValue */

const byId = id => document.getElementById(id);

function element(tag, className, ...contents) {
	const made = document.createElement(tag);

	made.className = className;
	made.append(...contents);
	return made;
}

function swatch(color) {
	const made = element("span", "swatch");

	made.style.background = color;
	return made;
}

// Clears the canvas, and returns a context that draws in CSS pixels.
function fitCanvas(canvas, width, height) {
	const context = canvas.getContext("2d"), scale = window.devicePixelRatio;

	canvas.width = Math.round(width * scale);
	canvas.height = Math.round(height * scale);
	context.scale(scale, scale);
	return context;
}

class Palette {
	constructor() {
		this.style = getComputedStyle(document.documentElement);
		this.known = new Map();
	}

	plain(name) {
		if (!this.known.has(name))
			this.known.set(name, this.style.getPropertyValue(`--${name}`).trim());
		return this.known.get(name);
	}

	// A function has one shade wherever it is, which sets it off from its neighbours.
	frame(kind, name) {
		const [hue, saturation, light] = this.plain(kind).split(" ").map(Number);
		let hash = 0;

		for (let i = 0; name && i < name.length; i++)
			hash = (hash * 31 + name.charCodeAt(i)) % 1009;
		const shift = name ? hash % 9 - 4 : 0;

		return `hsl(${hue + shift}, ${saturation}%, ${light + shift}%)`;
	}

	// From -1, which shrank the most, through grey, to 1.
	change(strength) {
		const part = Math.round(100 * Math.sqrt(Math.min(Math.abs(strength), 1)));
		const [hue, saturation, light] =
			this.plain(strength > 0 ? "grew" : "shrank").split(" ").map(Number);
		const greyLight = Number(this.plain("other").split(" ")[2]);

		return `hsl(${hue}, ${saturation * part / 100}%, ${greyLight + (light - greyLight) * part / 100}%)`;
	}
}

const grouped = new Intl.NumberFormat("en-US");

function spellDuration(ns) {
	for (const [unit, size] of [["s", 1e9], ["ms", 1e6], ["µs", 1e3]]) {
		const amount = ns / size;

		if (amount >= 0.9995)
			return `${amount.toFixed((amount < 9.995) + (amount < 99.95))} ${unit}`;
	}
	return `${ns} ns`;
}

function spellValue(value, unit) {
	return unit === "ns" ? spellDuration(value) : grouped.format(value);
}

function spellShare(share) {
	return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

function changeOf([before, after]) {
	return after.level - before.level;
}

function spellChange(amounts) {
	const percent = (100 * Math.abs(changeOf(amounts))).toFixed(1);

	return Number(percent) ? `${changeOf(amounts) > 0 ? "+" : "−"}${percent}%` : `${percent}%`;
}

// "1,204 samples (61.3%)", or two of those and their difference.
function spellAmounts(amounts, unit) {
	const spelt = amounts.map(({ value, share }) => {
		const noun = unit === "sample" ? ` sample${value === 1 ? "" : "s"}` : "";

		return `${spellValue(value, unit)}${noun} (${spellShare(share)})`;
	});

	return spelt.length === 1 ? spelt[0] : `${spelt.join(" → ")}, change ${spellChange(amounts)}`;
}
