// SPDX-License-Identifier: MIT
// Finding frames: by a search, or as the function that was chosen in the table.
/* global quoted */
/* exported Marks, searchLabels */

const NESTED_REPEAT = /\([^()]*[+*][^()]*\)[+*{]/;

// A frame answers to its function alone too, and a kernel's to the name that the terminal gives it.
function namesOf({ name, hue, marker }, query) {
	const isInKernel = !name.includes("`") && !marker && ["kernel", "inlined", "waker"].includes(hue);

	return [name, isInKernel && /`|vmlinux/i.test(query) ? `vmlinux\`${name}` : name.slice(name.indexOf("`") + 1)];
}

// A name such as "[user]" or "operator()" means itself. Anything else is a regular expression.
// Gives the labels that match; or if there are none, the problem.
function searchLabels(recording, query) {
	const where = test => recording.labelsWhere(label => namesOf(label, query).some(test));
	const none = `No name matches ${quoted(query)}`;
	// A frame that is pasted from the terminal has an offset, and perhaps its line.
	const literal = [...new Set([query, query.replace(/(.)\+0x[\da-f]+(\W.*)?$/i, "$1")])]
		.map(text => text.toLowerCase())
		.map(text => where(name => name.toLowerCase().includes(text)))
		.find(labels => labels.includes(1));

	if (literal || /^\[[^\]]*\]$/.test(query))
		return literal ? { labels: literal } : { problem: none };
	if (NESTED_REPEAT.test(query))
		return { problem: "A repeat inside a repeat can freeze the browser: leave one of them out" };
	try {
		const pattern = new RegExp(query, "i"), labels = where(name => pattern.test(name));

		return labels.includes(1) ? { labels } : { problem: none };
	} catch (error) {
		return { problem: `${none}, and it is not a regular expression: ${error.message.split(": ").pop()}` };
	}
}

// Keeps a list in order of share, lightest first. Of equals, the earlier stays nearer the end.
function insertByShare(nodes, node) {
	let low = 0, high = nodes.length;

	while (low < high) {
		const middle = (low + high) >> 1;

		if (nodes[middle].share < node.share)
			low = middle + 1;
		else
			high = middle;
	}
	nodes.splice(low, 0, node);
}

class Marks {
	// `labels` has 1 for each that is marked.
	constructor(stacks, labels) {
		this.labels = labels;
		this.deepest = new Int32Array(stacks.count); // by row: the depth of its last mark, or 0
		for (let id = 0; id < stacks.count; id++) {
			let step = stacks.starts[id + 1];

			while (step > stacks.starts[id] && !labels[stacks.labels[step - 1]])
				step--;
			this.deepest[id] = step - stacks.starts[id];
		}
		this.isAnywhere = this.deepest.some(Boolean);
	}

	has(node) {
		return Boolean(node.label && this.labels[node.label.id]);
	}

	// Of the node's rows that have a mark anywhere.
	amounts(tree, node) {
		return tree.amounts(node.ids.filter(id => this.deepest[id]));
	}

	// The heaviest marked nodes from `top` down, heaviest first.
	nodes(tree, top, most) {
		const found = [], waiting = [top];

		while (waiting.length && found.length < most) {
			const node = waiting.pop();

			if (this.has(node))
				found.push(node);
			for (const child of tree.children(node)) {
				if (child.ids.some(id => this.deepest[id] >= child.depth))
					insertByShare(waiting, child);
			}
		}
		return found;
	}
}
