// SPDX-License-Identifier: MIT
// A bar for each interval, as wide as it was long and as tall as it was busy.
/* global byId, element, fitCanvas, hideTip, Palette, showTip, spellAmount, spellOffset, spellShare, weighBars */
/* exported Timeline */

const SHORTEST_PART = 0.25; // of the mean interval: the rate in a shorter one is mostly chance
const TICK_ROOM = 80; // pixels
const TICK_STEPS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30,
	...[1, 2, 5, 10, 15, 30].map(minutes => 60 * minutes), ...[1, 2, 3, 6, 12].map(hours => 3600 * hours)];
const DAY = 86400;

// Enough to tell times apart that differ by so many seconds.
const decimalsFor = seconds => Math.min(Math.max(Math.ceil(-Math.log10(seconds) - 0.01), 0), 6);

function sumOf({ values, weights }, { first, last }) {
	const amount = { value: 0, weight: 0 };

	for (let bar = first; bar <= last; bar++) {
		amount.value += values[bar];
		amount.weight += weights[bar];
	}
	return amount;
}

class Timeline {
	// `onSelect` gets a range of bars, and the drag that it is part of.
	constructor(clock, onSelect) {
		Object.assign(this, { clock, columns: [], drag: null, canvas: byId("timeline") });
		this.meanLength = clock.edges[clock.count] / (clock.count * clock.intervalsInBar) || 1; // of an interval
		const dragTo = event => {
			const { anchor } = this.drag, column = this.columnAt(event);
			const range = { first: Math.min(anchor.first, column.first), last: Math.max(anchor.last, column.last) };

			onSelect(range, this.drag);
		};

		this.canvas.addEventListener("pointerdown", event => {
			this.canvas.setPointerCapture(event.pointerId);
			this.drag = { anchor: this.columnAt(event) };
			dragTo(event);
		});
		this.canvas.addEventListener("pointermove", event => {
			if (this.canvas.hasPointerCapture(event.pointerId))
				dragTo(event);
			else
				showTip(event, ...this.describe(this.columnAt(event)));
		});
		this.canvas.addEventListener("pointerleave", hideTip);
		new ResizeObserver(() => this.scene && this.draw()).observe(this.canvas);
	}

	columnAt({ offsetX }) {
		return this.columns.find(column => offsetX < column.x + column.width) || this.columns[this.columns.length - 1];
	}

	// To the precision that suits the `latest` edge beside it.
	spellEdge(edge, latest) {
		const { edges } = this.clock;

		return spellOffset(edges[edge], decimalsFor(this.meanLength / 1e9) + (edges[latest] < 60e9));
	}

	spellRange({ first, last }) {
		return `${this.spellEdge(first, last + 1)} to ${this.spellEdge(last + 1, last + 1)}`;
	}

	spellLength() {
		const { count, intervalsInBar } = this.clock;
		const length = `${this.spellEdge(count, count)} in all`;

		return intervalsInBar === 1 ? length : `${length}. To keep the page small, intervals are joined ` +
			`${intervalsInBar} at a time; ktally report --from and --to give a part in full`;
	}

	describe(column) {
		const { units } = this.scene.event, start = this.clock.starts[column.first];
		const all = sumOf(this.all, column), marked = this.marked && sumOf(this.marked, column);
		const lines = [spellAmount(all, units)];

		if (column.first < column.last || this.clock.intervalsInBar > 1) {
			const when = spellOffset(column.peak.offset, decimalsFor(this.meanLength / 1e9));

			lines.push(`busiest interval, at ${when}: ${spellAmount(column.peak, units)}`);
		}
		if (marked) {
			lines.push(`${this.scene.chosen ? this.scene.chosen.label.name : "matched"}: ` +
				`${spellAmount(marked, units)} (${spellShare(marked.weight / all.weight || 0)})`);
		}
		return [element("span", "name", this.spellRange(column)), " ",
			element("span", "detail", start ? new Date(start).toISOString() : ""), " ",
			element("span", "figures", lines.join("\n"))];
	}

	show(scene) {
		const { event, range, magnified } = scene, marks = scene.choice || scene.matches;
		const { clock } = this, isWhole = clock.isWhole(range);

		this.scene = scene;
		this.all = scene.once("bars", [event], () => weighBars(event));
		this.marked = scene.once("markedBars", [marks], () => marks && weighBars(event, marks));
		byId("range").textContent = isWhole ? "Drag across the bars to select a range" :
			`${this.spellRange(range)}: ${spellAmount(scene.tree.root.total[0], event.units)}`;
		byId("whole").hidden = isWhole && clock.isWhole(magnified);
		byId("magnify").hidden = isWhole || (range.first === magnified.first && range.last === magnified.last);
		byId("end").textContent = this.spellLength();
		this.draw();
	}

	xOf(ns) {
		const { edges } = this.clock, { first, last } = this.scene.magnified;

		return Math.round((ns - edges[first]) / (edges[last + 1] - edges[first] || 1) * this.width);
	}

	// The busiest interval in a bar.
	peakOf(bar) {
		const { edges } = this.clock, { peaks } = this.scene.event;
		const [offset, value, weight] = peaks ? peaks[bar] : [edges[bar], this.all.values[bar], this.all.weights[bar]];

		return { offset, value, weight, ns: peaks ? this.meanLength : edges[bar + 1] - edges[bar] };
	}

	// Bars that are narrower than a pixel share a column.
	findColumns() {
		const { edges } = this.clock, { first, last } = this.scene.magnified, columns = [];
		const rateOf = (weight, ns) => weight / Math.max(ns, SHORTEST_PART * this.meanLength);

		for (let start = first, bar = first, peak = null; bar <= last; bar++) {
			const x = this.xOf(edges[start]), width = this.xOf(edges[bar + 1]) - x, own = this.peakOf(bar);

			peak = peak && peak.weight >= own.weight ? peak : own;
			if (!width && bar < last)
				continue;
			const column = { first: start, last: bar, x, width, peak, highest: rateOf(peak.weight, peak.ns) };
			const rateIn = sums => sums ? rateOf(sumOf(sums, column).weight, edges[bar + 1] - edges[start]) : 0;

			columns.push({ ...column, all: rateIn(this.all), marked: rateIn(this.marked) });
			[start, peak] = [bar + 1, null];
		}
		return columns;
	}

	draw() {
		const { clientWidth, clientHeight } = this.canvas, { range, magnified } = this.scene;
		const context = fitCanvas(this.canvas, clientWidth, clientHeight), palette = new Palette();

		this.width = clientWidth;
		this.columns = this.scene.once("columns", [this.all, this.marked, magnified.first, magnified.last, this.width],
			() => this.findColumns());
		const tallest = Math.max(...this.columns.map(column => Math.max(column.highest, column.all))) || 1;

		context.fillStyle = palette.plain("panel");
		context.fillRect(0, 0, clientWidth, clientHeight);
		for (const { first, last, x, width, highest, all, marked } of this.columns) {
			context.globalAlpha = last >= range.first && first <= range.last ? 1 : 0.3;
			// One busy second must show in a day, so the tallest bar stands faintly behind the mean.
			for (const [rate, color] of [[highest, "rule"], [all, "time"], [marked, "accent"]]) {
				const height = Math.ceil(rate / tallest * (clientHeight - 4));

				context.fillStyle = palette.plain(color);
				context.fillRect(x, clientHeight - height, Math.max(width - (width > 3), 1), height);
			}
		}
		context.globalAlpha = 1;
		context.strokeStyle = palette.plain("ink");
		if (!this.clock.isWhole(range)) {
			const [left, right] = [range.first, range.last + 1].map(edge => this.xOf(this.clock.edges[edge]));

			context.strokeRect(left + 0.5, 0.5, Math.max(right - left - 1, 1), clientHeight - 1);
		}
		this.showTicks();
	}

	showTicks() {
		const { first, last } = this.scene.magnified;
		const [from, to] = [first, last + 1].map(edge => this.clock.edges[edge] / 1e9);
		const least = (to - from) * TICK_ROOM / Math.max(this.width, TICK_ROOM);
		const step = TICK_STEPS.find(seconds => seconds >= least) || DAY * Math.ceil(least / DAY);
		const end = to - least / 2, ticks = []; // the last needs room for its words

		for (let i = Math.ceil(from / step); i * step < end; i++) {
			const tick = element("span", "", spellOffset(1e9 * i * step, decimalsFor(step)));

			tick.style.left = `${this.xOf(1e9 * i * step)}px`;
			ticks.push(tick);
		}
		byId("ticks").replaceChildren(...ticks);
	}
}
