// SPDX-License-Identifier: MIT
// The figures. Nothing here touches the page. html.c describes the data that it reads.
/* exported Stacks, View */

const STACK_HEADER = 3;
const ROW_SIZE = 3;

// Every distinct stack, root first, end to end in one array.
class Stacks {
	constructor(data) {
		const coded = data.stacks;
		const starts = [0];

		for (let at = 0; at < coded.length; at += STACK_HEADER + coded[at + 1])
			starts.push(starts[starts.length - 1] + coded[at] + coded[at + 1]);
		this.count = starts.length - 1;
		this.starts = Int32Array.from(starts);
		this.running = new Int32Array(this.count);
		this.places = new Int32Array(starts[this.count]);
		for (let id = 0, at = 0; id < this.count; id++) {
			const shared = coded[at], start = starts[id];

			this.running[id] = start + coded[at + 2];
			if (shared)
				this.places.copyWithin(start, starts[id - 1], starts[id - 1] + shared);
			at += STACK_HEADER;
			for (let step = start + shared; step < starts[id + 1]; step++)
				this.places[step] = coded[at++];
		}
		this.labelOf = Int32Array.from(data.places, place => place[0]);
		this.lineOf = Int32Array.from(data.places, place => place[1]);
		this.labelCount = data.labels.length;
	}

	labelAt(step) {
		return this.labelOf[this.places[step]];
	}

	// 1 for each stack that holds one of the labels, which are marked likewise.
	holding(labels) {
		const found = new Uint8Array(this.count);

		for (let id = 0; id < this.count; id++) {
			for (let step = this.starts[id]; step < this.starts[id + 1] && !found[id]; step++)
				found[id] = labels[this.labelAt(step)];
		}
		return found;
	}
}

// What each stack counted in some intervals. Values are for showing, and weights for sharing out.
class Tally {
	constructor(stacks, intervals) {
		this.values = new Float64Array(stacks.count);
		this.weights = new Float64Array(stacks.count);
		this.whole = 0;
		this.scale = 0; // from a weight to a level, which is what a comparison compares
		for (const rows of intervals) {
			for (let at = 0; at < rows.length; at += ROW_SIZE) {
				this.values[rows[at]] += rows[at + 1];
				this.weights[rows[at]] += rows[at + 2];
				this.whole += rows[at + 2];
			}
		}
	}

	amount(ids) {
		let value = 0, weight = 0;

		for (const id of ids) {
			value += this.values[id];
			weight += this.weights[id];
		}
		return { value, share: this.whole > 0 ? weight / this.whole : 0, level: weight * this.scale };
	}
}

// One event over one range of time, as a tree that grows only where somebody looks.
// Its amounts come in lists, with one for each side: a comparison has two, old and new.
class View {
	constructor(stacks, sides, { scales, shown, isBottomUp }) {
		const ids = [];

		this.stacks = stacks;
		this.tallies = sides.map(intervals => new Tally(stacks, intervals));
		if (scales)
			this.scaleToOldTotal(scales);
		this.shown = shown;
		this.isBottomUp = isBottomUp;
		for (let id = 0; id < stacks.count; id++) {
			if (this.tallies.some(tally => tally.values[id] || tally.weights[id]))
				ids.push(id);
		}
		this.root = this.newNode(null, -1, ids);
	}

	scaleToOldTotal(scales) {
		const [before, after] = this.tallies.map((tally, side) => tally.whole * scales[side]);

		this.tallies.forEach((tally, side) => (tally.scale = scales[side] / (before || after || 1)));
	}

	amounts(ids) {
		return this.tallies.map(tally => tally.amount(ids));
	}

	newNode(parent, label, ids) {
		const total = this.amounts(ids);
		const depth = parent ? parent.depth + 1 : 0;

		return { parent, label, ids, depth, total, share: total[this.shown].share, children: null };
	}

	// Where a stack's frame at this depth of the tree lies, or -1 if the stack has ended.
	stepOf(id, depth) {
		const start = this.stacks.starts[id], end = this.stacks.starts[id + 1];

		if (depth > end - start)
			return -1;
		return this.isBottomUp ? end - depth : start + depth - 1;
	}

	// Heaviest first.
	children(node) {
		if (node.children)
			return node.children;
		const groups = new Map();

		for (const id of node.ids) {
			const step = this.stepOf(id, node.depth + 1);

			if (step >= 0)
				groupUnder(groups, this.stacks.labelAt(step), id);
		}
		node.children = Array.from(groups, ([label, ids]) => this.newNode(node, label, ids))
			.filter(child => child.share > 0)
			.sort((a, b) => b.share - a.share || a.label - b.label);
		return node.children;
	}

	self(node) {
		return this.amounts(node.ids.filter(
			id => node.parent && this.stepOf(id, node.depth) === this.stacks.running[id]));
	}

	// This view's nearest counterpart to a node of another.
	follow(stranger) {
		const labels = [];
		let node = this.root;

		for (; stranger.parent; stranger = stranger.parent)
			labels.push(stranger.label);
		for (const label of labels.reverse()) {
			const child = this.children(node).find(other => other.label === label);

			if (!child)
				break;
			node = child;
		}
		return node;
	}

	// The self and total of every label. A recursive function counts once in each stack.
	functions() {
		const sides = this.tallies.map(tally => this.sumByLabel(tally));
		const rows = [];

		for (let label = 0; label < this.stacks.labelCount; label++) {
			const total = sides.map(side => side.total.amount([label]));

			if (total.some(amount => amount.value || amount.share))
				rows.push({ label, total, self: sides.map(side => side.self.amount([label])) });
		}
		return rows;
	}

	sumByLabel(tally) {
		const { stacks } = this;
		const byLabel = () => Object.assign(new Tally({ count: stacks.labelCount }, []),
			{ whole: tally.whole, scale: tally.scale });
		const self = byLabel(), total = byLabel();
		const lastSeenIn = new Int32Array(stacks.labelCount).fill(-1);

		for (const id of this.root.ids) {
			const value = tally.values[id], weight = tally.weights[id];
			const running = stacks.labelAt(stacks.running[id]);

			self.values[running] += value;
			self.weights[running] += weight;
			for (let step = stacks.starts[id]; step < stacks.starts[id + 1]; step++) {
				const label = stacks.labelAt(step);

				if (lastSeenIn[label] === id)
					continue;
				lastSeenIn[label] = id;
				total.values[label] += value;
				total.weights[label] += weight;
			}
		}
		return { self, total };
	}

	// The source lines of a node, or of a label wherever it is. Line -1 is the unknown one.
	lines({ label, ids, depth }) {
		const { stacks } = this;
		const totals = new Map(), selves = new Map();

		for (const id of ids || this.root.ids) {
			const first = ids ? this.stepOf(id, depth) : stacks.starts[id];
			const end = ids ? first + 1 : stacks.starts[id + 1];

			for (let step = first; step < end; step++) {
				if (stacks.labelAt(step) !== label)
					continue;
				const line = stacks.lineOf[stacks.places[step]];

				groupUnder(totals, line, id);
				if (step === stacks.running[id])
					groupUnder(selves, line, id);
			}
		}
		return Array.from(totals, ([line, held]) => (
			{ line, total: this.amounts(held), self: this.amounts(selves.get(line) || []) }));
	}

	// Of one interval's rows, the weight of all and of the stacks marked in `found`.
	static weigh(rows, found) {
		let all = 0, matched = 0;

		for (let at = 0; at < rows.length; at += ROW_SIZE) {
			all += rows[at + 2];
			matched += found && found[rows[at]] ? rows[at + 2] : 0;
		}
		return { all, matched };
	}
}

// Ids come in runs, so looking at the last is enough to keep each once.
function groupUnder(groups, key, id) {
	const ids = groups.get(key);

	if (!ids)
		groups.set(key, [id]);
	else if (ids[ids.length - 1] !== id)
		ids.push(id);
}
