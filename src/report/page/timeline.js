// SPDX-License-Identifier: MIT
// A bar for each interval, as wide as it was long and as tall as it was busy.
/* global byId, fitCanvas, Palette, View */
/* exported Timeline */

const SHORTEST_PART = 0.25; // of the mean interval: the rate in a shorter one is mostly chance

class Timeline {
	constructor(durations, onSelect) {
		let elapsed = 0;

		// End to end, so that captures from different days need no acres between them.
		this.edges = [0, ...durations.map(duration => (elapsed += duration))];
		Object.assign(this, { onSelect, first: 0, last: durations.length - 1, bars: [] });
		this.count = durations.length;
		this.canvas = byId("timeline");
		this.canvas.addEventListener("pointerdown", event => {
			this.canvas.setPointerCapture(event.pointerId);
			this.anchor = this.intervalAt(event);
			this.select(this.anchor, this.anchor);
		});
		this.canvas.addEventListener("pointermove", event => {
			if (this.canvas.hasPointerCapture(event.pointerId))
				this.select(this.anchor, this.intervalAt(event));
		});
		new ResizeObserver(() => this.draw()).observe(this.canvas);
	}

	get isWhole() {
		return this.last - this.first === this.count - 1;
	}

	intervalAt({ offsetX }) {
		const time = offsetX / this.canvas.clientWidth * this.edges[this.count];
		const after = this.edges.findIndex(edge => edge > time);

		return after < 0 ? this.count - 1 : Math.max(after - 1, 0);
	}

	select(one, other) {
		const first = Math.max(Math.min(one, other), 0);
		const last = Math.min(Math.max(one, other), this.count - 1);

		if (first > last || (first === this.first && last === this.last))
			return;
		Object.assign(this, { first, last });
		this.onSelect();
	}

	selectAll() {
		this.select(0, this.count - 1);
	}

	step(by) {
		const edge = by > 0 ? 0 : this.count - 1;

		if (this.isWhole)
			this.select(edge, edge);
		else if (this.first + by >= 0 && this.last + by < this.count)
			this.select(this.first + by, this.last + by);
	}

	widen(by) {
		this.select(this.first + Math.min(by, 0), this.last + Math.max(by, 0));
	}

	// `found` marks the stacks that the search matched, or is null.
	show(rowsByInterval, found) {
		const shortest = SHORTEST_PART * this.edges[this.count] / this.count || 1;

		this.bars = rowsByInterval.map((rows, i) => {
			const { all, matched } = View.weigh(rows, found);
			const duration = Math.max(this.edges[i + 1] - this.edges[i], shortest);

			return { all: all / duration, matched: matched / duration };
		});
		this.draw();
	}

	draw() {
		const { clientWidth, clientHeight } = this.canvas;
		const context = fitCanvas(this.canvas, clientWidth, clientHeight);
		const palette = new Palette();
		const tallest = this.bars.reduce((most, bar) => Math.max(most, bar.all), 0) || 1;
		const xOf = i => Math.round(this.edges[i] / this.edges[this.count] * clientWidth);
		const fill = (i, rate, color) => {
			const width = xOf(i + 1) - xOf(i), height = Math.ceil(rate / tallest * (clientHeight - 4));

			context.fillStyle = color;
			context.fillRect(xOf(i), clientHeight - height, Math.max(width - (width > 3), 1), height);
		};

		context.fillStyle = palette.plain("panel");
		context.fillRect(0, 0, clientWidth, clientHeight);
		this.bars.forEach((bar, i) => {
			context.globalAlpha = i >= this.first && i <= this.last ? 1 : 0.3;
			fill(i, bar.all, palette.plain("time"));
			fill(i, bar.matched, palette.plain("accent"));
		});
		context.globalAlpha = 1;
		context.strokeStyle = palette.plain("ink");
		if (!this.isWhole) {
			context.strokeRect(xOf(this.first) + 0.5, 0.5, xOf(this.last + 1) - xOf(this.first) - 1,
				clientHeight - 1);
		}
	}
}
