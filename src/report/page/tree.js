// SPDX-License-Identifier: MIT
// The figures of one event over one range of time.
/* global COUNT_SIZE */
/* exported Tree, pathOf, sharesOf, weighBars */

// Ids come in runs, so looking at the last is enough to keep each once.
function groupUnder(groups, key, id) {
	const ids = groups.get(key);

	if (!ids)
		groups.set(key, [id]);
	else if (ids[ids.length - 1] !== id)
		ids.push(id);
}

// What some things counted. Values are for showing, and weights for sharing out.
class Sums {
	constructor(count) {
		this.values = new Float64Array(count);
		this.weights = new Float64Array(count);
	}

	add(id, value, weight) {
		this.values[id] += value;
		this.weights[id] += weight;
	}
}

function sumByRow({ bars, period, rowCount }, { first, last }) {
	const sums = new Sums(rowCount);

	for (let bar = first; bar <= last; bar++) {
		const counts = bars[bar];

		for (let at = 0; at < counts.length; at += COUNT_SIZE)
			sums.add(counts[at], counts[at + 1], counts[at + 1] * period + counts[at + 2]);
	}
	return sums;
}

// By bar: the sums of the rows that are marked, or without marks, of all.
function weighBars({ bars, period }, marks) {
	const sums = new Sums(bars.length);

	bars.forEach((counts, bar) => {
		for (let at = 0; at < counts.length; at += COUNT_SIZE) {
			if (!marks || marks.deepest[counts[at]])
				sums.add(bar, counts[at + 1], counts[at + 1] * period + counts[at + 2]);
		}
	});
	return sums;
}

// The same amounts, with shares of another whole.
function sharesOf(amounts, wholes) {
	return amounts.map((amount, side) => ({ ...amount, share: amount.weight / wholes[side].weight || 0 }));
}

// The nodes below the root, or below another of its ancestors, down to this one.
function pathOf(node, depth = 0) {
	const path = [];

	for (; node.depth > depth; node = node.parent)
		path.push(node);
	return path.reverse();
}

// It grows only where somebody looks.
// Its amounts come in lists, with one for each side: a comparison has two, old and new.
class Tree {
	constructor(stacks, range, shown) {
		const { event } = stacks, ids = [];
		const ranges = event.change ? [0, 1].map(side => ({ first: side, last: side })) : [range];

		Object.assign(this, { stacks, shown, labels: stacks.recording.labels });
		this.sides = ranges.map(some => sumByRow(event, some));
		this.wholes = this.sides.map(sums => sums.weights.reduce((sum, weight) => sum + weight, 0));
		for (let id = 0; id < stacks.count; id++) {
			if (this.sides.some(sums => sums.values[id] || sums.weights[id]))
				ids.push(id);
		}
		this.root = this.newNode(null, null, ids);
	}

	// A level is what a comparison compares.
	amount(side, value, weight) {
		const { change } = this.stacks.event;

		return { value, weight, share: weight / this.wholes[side] || 0, level: change && weight * change.scales[side] };
	}

	amounts(ids) {
		return this.sides.map(({ values, weights }, side) => {
			let value = 0, weight = 0;

			for (const id of ids) {
				value += values[id];
				weight += weights[id];
			}
			return this.amount(side, value, weight);
		});
	}

	newNode(parent, label, ids) {
		const total = this.amounts(ids);
		const depth = parent ? parent.depth + 1 : 0;

		return { parent, label, ids, depth, total, share: total[this.shown].share, children: null };
	}

	// Heaviest first.
	children(node) {
		if (node.children)
			return node.children;
		const groups = new Map();

		for (const id of node.ids) {
			const step = this.stacks.stepOf(id, node.depth + 1);

			if (step >= 0)
				groupUnder(groups, this.stacks.labels[step], id);
		}
		node.children = Array.from(groups, ([label, ids]) => this.newNode(node, this.labels[label], ids))
			.filter(child => child.share > 0)
			.sort((a, b) => b.share - a.share || a.label.id - b.label.id);
		return node.children;
	}

	self(node) {
		return this.amounts(node.ids.filter(
			id => node.parent && this.stacks.stepOf(id, node.depth) === this.stacks.running[id]));
	}

	// The part of a node's weight that is time off the CPU.
	offCpuPart(node) {
		if (node.offCpuPart === undefined) {
			const offCpu = this.amounts(node.ids.filter(id => this.stacks.isOffCpu(id)));

			node.offCpuPart = offCpu[this.shown].weight / node.total[this.shown].weight || 0;
		}
		return node.offCpuPart;
	}

	// As far down from a node as these tokens lead.
	follow(node, tokens) {
		for (const token of tokens) {
			const child = this.children(node).find(other => other.label.token === token);

			if (!child)
				break;
			node = child;
		}
		return node;
	}

	// The self and total of every label on the paths through a node, as shares of that node.
	functions(node) {
		const sides = this.sides.map(sums => this.sumByLabel(sums, node.ids));
		const amountsOf = (part, { id }) => sharesOf(sides.map(
			(sums, side) => this.amount(side, sums[part].values[id], sums[part].weights[id])), node.total);

		return this.labels.filter(({ id }) => sides.some(({ total }) => total.values[id] || total.weights[id]))
			.map(label => ({ label, total: amountsOf("total", label), self: amountsOf("self", label) }));
	}

	// A recursive function counts once in each path.
	sumByLabel({ values, weights }, ids) {
		const { starts, labels, running } = this.stacks;
		const self = new Sums(this.labels.length), total = new Sums(this.labels.length);
		const lastSeenIn = new Int32Array(this.labels.length).fill(-1);

		for (const id of ids) {
			self.add(labels[running[id]], values[id], weights[id]);
			for (let step = starts[id]; step < starts[id + 1]; step++) {
				if (lastSeenIn[labels[step]] !== id)
					total.add(labels[step], values[id], weights[id]);
				lastSeenIn[labels[step]] = id;
			}
		}
		return { self, total };
	}

	// The source lines of a node; or if it has no depth, of its label anywhere in those rows.
	lines({ label, ids, depth }) {
		const { stacks } = this;
		const totals = new Map(), selves = new Map();

		for (const id of ids) {
			const first = depth ? stacks.stepOf(id, depth) : stacks.starts[id];
			const end = depth ? first + 1 : stacks.starts[id + 1];

			for (let step = first; step < end; step++) {
				if (stacks.labels[step] !== label.id)
					continue;
				const line = stacks.recording.lineOf[stacks.places[step]];

				groupUnder(totals, line, id);
				if (step === stacks.running[id])
					groupUnder(selves, line, id);
			}
		}
		return Array.from(totals, ([line, held]) => (
			{ line, total: this.amounts(held), self: this.amounts(selves.get(line) || []) }));
	}
}
