// SPDX-License-Identifier: MIT
// Each row of an event as a path from the root. path.c and simplify.c do the same, and must agree.
/* global ROW_MARKER, ROW_OFF_CPU */
/* exported Stacks, pushFolded */

const LONGEST_CYCLE = 32;
const PLACE_NONE = 0;
const PLACE_HIDDEN = 1;
const NEAR_STAND_IN = 1;

// Adds a frame to the stack that begins at `start`. If that repeats a cycle, the inner turn stays.
function pushFolded(list, start, frame, isSame) {
	const end = list.push(frame);

	for (let length = 1; length <= LONGEST_CYCLE && 2 * length <= end - start; length++) {
		let same = 0;

		while (same < length && isSame(list[end - 1 - same], list[end - 1 - same - length]))
			same++;
		if (same === length) {
			list.splice(end - 2 * length, length);
			return;
		}
	}
}

// The parts without the labels marked in `hidden`, or what was inlined into those.
function simplify({ parts, labels, labelOf }, hidden, foldsRecursion) {
	const starts = [0], nearness = parts.nearness.slice(), places = [];
	const isSame = (one, other) => labelOf[one] === labelOf[other];

	for (let id = 0; id < nearness.length; id++) {
		let isInHidden = false;

		for (let step = parts.starts[id]; step < parts.starts[id + 1]; step++) {
			const place = parts.places[step], label = labelOf[place];

			isInHidden = labels[label].isInlined ? isInHidden : hidden[label];
			if (isInHidden || hidden[label])
				continue;
			if (foldsRecursion)
				pushFolded(places, starts[id], place, isSame);
			else
				places.push(place);
		}
		if (places.length === starts[id] && parts.starts[id] < parts.starts[id + 1]) {
			places.push(PLACE_HIDDEN);
			nearness[id] = Math.min(nearness[id], NEAR_STAND_IN);
		}
		starts.push(places.length);
	}
	return { starts, nearness, places };
}

// The paths lie end to end in `places`. A row's id is its position in the event's rows.
class Stacks {
	// `keys` are the names of the levels, and `group` is one that comes first, or "".
	constructor(recording, event, { keys, group, hidden, foldsRecursion, isBottomUp }) {
		const levels = event.keys.filter(key => key !== group && keys.includes(key));
		const columnOf = key => 1 + event.keys.indexOf(key);

		Object.assign(this, { recording, event, isBottomUp, count: event.rowCount, end: 0 });
		this.parts = hidden.includes(1) || foldsRecursion ?
			simplify(recording, hidden, foldsRecursion) : recording.parts;
		this.first = group ? [columnOf(group)] : [];
		this.columns = this.first.concat(levels.map(columnOf));
		this.upwards = levels.map(columnOf).reverse();
		this.waker = levels.includes("wstack") ? columnOf("wstack") : 0;
		this.starts = new Int32Array(this.count + 1);
		this.running = new Int32Array(this.count); // the step whose own samples these are
		this.places = new Int32Array(this.roomNeeded());
		for (let id = 0; id < this.count; id++)
			this.addRow(id);
		this.labels = this.places.map(place => recording.labelOf[place]);
	}

	partOf(id, column) {
		return this.event.rows[id * this.event.rowSize + column];
	}

	lengthOf(part) {
		return this.parts.starts[part + 1] - this.parts.starts[part];
	}

	isOffCpu(id) {
		return this.partOf(id, 0) === ROW_OFF_CPU;
	}

	roomNeeded() {
		let room = this.count;

		for (let id = 0; id < this.count; id++) {
			for (const column of this.columns)
				room += this.lengthOf(this.partOf(id, column));
		}
		return room;
	}

	// The column whose part ends in what was running, or 0 if all are empty.
	runningColumn(id) {
		let found = 0, nearest = 0;

		for (const column of this.columns) {
			const part = this.partOf(id, column);

			if (this.lengthOf(part) && this.parts.nearness[part] >= nearest)
				[found, nearest] = [column, this.parts.nearness[part]];
		}
		return found;
	}

	addRow(id) {
		const isMarker = this.partOf(id, 0) === ROW_MARKER;
		const running = isMarker ? 0 : this.runningColumn(id);

		this.running[id] = this.end;
		if (isMarker)
			this.addPart(this.partOf(id, 1));
		else if (!running)
			this.places[this.end++] = PLACE_NONE;
		for (const column of !running ? [] : this.isBottomUp ? this.columnsUp(id, running) : this.columns) {
			const start = this.end;

			this.addPart(this.partOf(id, column));
			if (column === running)
				this.running[id] = this.isBottomUp ? start : this.end - 1;
		}
		this.starts[id + 1] = this.end;
	}

	// Neither [user] nor a waker may come before the function that was running.
	columnsUp(id, running) {
		const nearnessOf = column => this.parts.nearness[this.partOf(id, column)];
		const last = this.waker && nearnessOf(running) ? [this.waker] : [];

		return this.first.concat(this.upwards.filter(column => column === running ||
			(column !== last[0] && nearnessOf(column) !== NEAR_STAND_IN)), last);
	}

	addPart(part) {
		const { starts, places } = this.parts, { labels, labelOf } = this.recording;
		let first = starts[part], end = starts[part + 1];

		if (first < end && labels[labelOf[places[first]]].marker === "[woken by]")
			this.places[this.end++] = places[first++];
		while (first < end)
			this.places[this.end++] = places[this.isBottomUp ? --end : first++];
	}

	// Where a path's frame at this depth of the tree lies, or -1 if the path has ended.
	stepOf(id, depth) {
		const step = this.starts[id] + depth - 1;

		return step < this.starts[id + 1] ? step : -1;
	}
}
