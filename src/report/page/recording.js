// SPDX-License-Identifier: MIT
// The data in the page, unpacked. html.c and the page_*.c files beside it describe its members.
/* exported Recording, COUNT_SIZE, ROW_OFF_CPU, ROW_MARKER */

const PART_HEADER = 3;
const COUNT_SIZE = 3;
const ROW_OFF_CPU = 1;
const ROW_MARKER = 2;

// The places of every part, end to end in one array.
function unpackParts(coded) {
	const starts = [0], nearness = [];

	for (let at = 0; at < coded.length; at += PART_HEADER + coded[at + 1]) {
		starts.push(starts[nearness.length] + coded[at] + coded[at + 1]);
		nearness.push(coded[at + 2]);
	}
	const places = new Int32Array(starts[nearness.length]);

	for (let id = 0, at = 0; id < nearness.length; id++) {
		const shared = coded[at], start = starts[id];

		if (shared)
			places.copyWithin(start, starts[id - 1], starts[id - 1] + shared);
		at += PART_HEADER;
		for (let step = start + shared; step < starts[id + 1]; step++)
			places[step] = coded[at++];
	}
	return { starts, nearness, places };
}

// Only ktally's own markers have a meaning, so no task or function can pass for one.
function unpackLabel([name, hue, offHue, detail, meaning], id) {
	const token = detail ? `${detail}:${name}` : name, marker = meaning ? name : null;

	return { id, name, hue, offHue, detail, meaning, token, marker, isInlined: detail.startsWith("inlined") };
}

// An address goes by names, so each must be different.
function numberRepeats(names) {
	return names.map((name, i) => {
		const earlier = names.slice(0, i).filter(other => other === name).length;

		return earlier ? `${name} (${earlier + 1})` : name;
	});
}

// The bars of the timeline, end to end, so that captures from different days need no acres between them.
class Clock {
	constructor({ durations, starts, intervalsInBar }) {
		let elapsed = 0, start = 0;

		this.count = durations.length;
		this.intervalsInBar = intervalsInBar;
		this.edges = [0].concat(durations.map(duration => (elapsed += duration)));
		this.starts = starts.map(gap => (start += gap));
		this.whole = { first: 0, last: Math.max(this.count - 1, 0) };
	}

	isWhole({ first, last }) {
		return first === this.whole.first && last === this.whole.last;
	}

	// How many bars have their middle before this time.
	countBefore(seconds) {
		let low = 0, high = this.count;

		while (low < high) {
			const bar = (low + high) >> 1;

			if (this.edges[bar] + this.edges[bar + 1] < 2e9 * seconds)
				low = bar + 1;
			else
				high = bar;
		}
		return low;
	}

	// From "10-25", in seconds. As with --from and --to, a bar goes where its middle is.
	// A range that is not in the run gives the nearest that is, and says so.
	read(text) {
		const [, from, to] = (/^(\d+\.?\d*)-(\d+\.?\d*)$/.exec(text) || []).map(Number);

		if (!(from < to) || this.count < 2)
			return { ...this.whole, isExact: false };
		const first = this.countBefore(from), end = this.countBefore(to);
		const nearest = Math.min(first - (1e9 * to <= this.edges[first]), this.count - 1);
		const length = this.edges[this.count];

		if (first === end)
			return { first: nearest, last: nearest, isExact: false };
		return { first, last: end - 1, isExact: 1e9 * to < length + Math.max(length / this.count, 1e9) };
	}

	// With as few decimals as will lead back to it.
	spell({ first, last }) {
		let text = "";

		for (let decimals = 0; !this.isWhole({ first, last }) && decimals <= 9; decimals++) {
			text = [first, last + 1].map(edge => (this.edges[edge] / 1e9).toFixed(decimals)).join("-");
			const found = this.read(text);

			if (found.isExact && found.first === first && found.last === last)
				break;
		}
		return text;
	}
}

class Recording {
	constructor(data) {
		const { origin, command, answer, hues, isBottomUp, lines, gaps, events } = data;
		const names = numberRepeats(events.map(event => event.title));

		Object.assign(this, { origin, command, answer, hues, isBottomUp, lines, gaps });
		this.labels = data.labels.map(unpackLabel);
		this.labelOf = Int32Array.from(data.places, place => place[0]);
		this.lineOf = Int32Array.from(data.places, place => place[1]);
		this.parts = unpackParts(data.parts);
		this.clock = new Clock(data);
		this.isComparison = events.some(event => event.change);
		this.events = events.map((event, i) => {
			const rowSize = 1 + Math.max(event.keys.length, 1);

			return {
				...event,
				name: names[i],
				keys: numberRepeats(event.keys),
				rowSize,
				rowCount: event.rows.length / rowSize,
			};
		});
	}

	// 1 for each label that passes the test.
	labelsWhere(test) {
		return Uint8Array.from(this.labels, label => test(label) ? 1 : 0);
	}
}
