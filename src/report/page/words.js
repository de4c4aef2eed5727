// SPDX-License-Identifier: MIT
// Figures as text. units.c says what each event counts.
/* exported changeOf, figuresOf, quoted, spellAmount, spellAmounts, spellChange, spellCount */
/* exported spellDuration, spellLevel, spellOffset, spellShare */

const LONGEST_QUOTE = 60;
const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

const spellCount = count => grouped.format(count);

function quoted(text) {
	return `“${text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text}”`;
}

function spellDuration(ns) {
	for (const [unit, size] of [["s", 1e9], ["ms", 1e6], ["µs", 1e3]]) {
		const amount = ns / size, decimals = (amount < 9.995) + (amount < 99.95);

		if (amount >= 0.9995)
			return `${decimals ? amount.toFixed(decimals) : spellCount(amount)} ${unit}`;
	}
	return `${Math.round(ns)} ns`;
}

// A time since the run began: "12.50 s", or from a minute on, "1:02:03".
function spellOffset(ns, decimals) {
	const seconds = Number((ns / 1e9).toFixed(decimals));
	const minutes = String(Math.floor(seconds / 60) % 60).padStart(2, "0");
	const rest = (seconds % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");

	return seconds < 60 ? `${seconds.toFixed(decimals)} s` : `${Math.floor(seconds / 3600)}:${minutes}:${rest}`;
}

function spellShare(share) {
	return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

// What was counted, and then what that stands for. Each has its words before and after.
function figuresOf({ value, weight }, units) {
	const figures = [units.isTime ? ["", spellDuration(value), ""] :
		["", spellCount(value), value === 1 ? units.one : units.many]];

	if (units.nsPerWeight)
		figures.push(["", spellDuration(weight * units.nsPerWeight), ""]);
	if (units.nsPerSample)
		figures.push(["about", spellDuration(value * units.nsPerSample), ""]);
	if (units.eventsPerWeight)
		figures.push(["about", spellCount(weight * units.eventsPerWeight), units.events]);
	return figures;
}

// "3,000 page faults", or "1,204 samples, 1.21 s".
function spellAmount(amount, units) {
	return figuresOf(amount, units).map(words => words.join(" ").trim()).join(", ");
}

function changeOf([before, after]) {
	return after.level - before.level;
}

function spellLevel(level, { decimals }) {
	return level.toFixed(decimals).replace(/^\d+/, whole => spellCount(Number(whole)));
}

function spellChange(amounts, change) {
	const size = spellLevel(Math.abs(changeOf(amounts)), change);

	return /[1-9]/.test(size) ? `${changeOf(amounts) > 0 ? "+" : "−"}${size}` : size;
}

function spellRatio([before, after]) {
	if (!before.level || !after.level)
		return before.level ? "gone" : after.level ? "new" : "none";
	const percent = Math.round(100 * changeOf([before, after]) / before.level);

	return `${percent > 0 ? "+" : percent ? "−" : ""}${spellCount(Math.abs(percent))}%`;
}

// "3,000 page faults (61.3%)", or "403.1 → 80.1 ms of cpu-clock a second (−323.0, −80%)".
function spellAmounts(amounts, { units, change }) {
	if (!change)
		return `${spellAmount(amounts[0], units)} (${spellShare(amounts[0].share)})`;
	return `${amounts.map(amount => spellLevel(amount.level, change)).join(" → ")} ${change.unit} ` +
		`(${spellChange(amounts, change)}, ${spellRatio(amounts)})`;
}
