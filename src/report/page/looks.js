// SPDX-License-Identifier: MIT
// Colours and elements. Text enters the page only as text nodes, never as markup.
/* exported byId, button, element, swatch, fitCanvas, focusGraph, Palette, showTip, hideTip, copyText */

const TIP_GAP = 14;

const byId = id => document.getElementById(id);
const focusGraph = () => byId("graph").focus({ preventScroll: true });

function element(tag, className, ...contents) {
	const made = document.createElement(tag);

	made.className = className;
	made.append(...contents);
	return made;
}

function button(text, act, className = "") {
	const made = element("button", className, text);

	made.addEventListener("click", act);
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
	frame(hueName, name) {
		const [hue, saturation, light] = this.plain(hueName).split(" ").map(Number);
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

// Beside the pointer, and inside the window.
function showTip({ clientX, clientY }, ...contents) {
	const tip = byId("tip");

	tip.replaceChildren(...contents);
	tip.hidden = false;
	tip.style.left = "0";
	const rightmost = Math.max(window.innerWidth - tip.offsetWidth - TIP_GAP, 0);
	const fitsBelow = clientY + TIP_GAP + tip.offsetHeight <= window.innerHeight;

	tip.style.left = `${Math.min(clientX + TIP_GAP, rightmost)}px`;
	tip.style.top = `${fitsBelow ? clientY + TIP_GAP : Math.max(clientY - TIP_GAP - tip.offsetHeight, 0)}px`;
}

function hideTip() {
	byId("tip").hidden = true;
}

// Not navigator.clipboard, which a page that is served by plain HTTP does not have.
function copyText(text) {
	const focused = document.activeElement, field = element("textarea", "offstage", text);

	document.body.append(field);
	field.select();
	const isCopied = document.execCommand("copy");

	field.remove();
	focused.focus({ preventScroll: true });
	return isCopied;
}
