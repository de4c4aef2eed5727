// SPDX-License-Identifier: MIT
// What a view shows of the recording. Whatever a view asks for that does not exist is replaced by
// the nearest thing that does, and is named in `problems`. Nothing here touches the page.
/* global Marks, pathOf, quoted, searchLabels, Stacks, Tree */
/* exported MOST_MATCHES, Scene, tokensOf */

const MOST_MATCHES = 200; // to step through
const ANSWER_KEYS = ["finding", "execname", "ustack", "stack", "wstack"]; // the rest are for asking
const SORTS = ["self", "total", "name"];
const CHANGE_SORTS = [...SORTS, "old-self", "new-self", "old-total", "new-total"];

const tokensOf = nodes => nodes.map(node => node.label.token);

// A magnified timeline widens to keep the range in sight.
function widened(magnified, range, clock) {
	return clock.isWhole(range) ? magnified :
		{ first: Math.min(magnified.first, range.first), last: Math.max(magnified.last, range.last) };
}

class Scene {
	// What is costly is taken over from the previous scene, if it has the same causes.
	constructor(recording, wanted, previous) {
		Object.assign(this, { recording, view: { ...wanted }, problems: [] });
		this.known = previous ? previous.known : new Map();
		this.event = recording.events.find(event => event.name === wanted.event) || recording.events[0];
		this.check("event", recording.events.map(event => event.name));
		this.checkChoices();
		this.range = this.readRange("range");
		this.magnified = widened(this.readRange("magnify"), this.range, recording.clock);
		this.grow();
		this.find();
		this.mark();
	}

	once(name, causes, make) {
		const known = this.known.get(name);

		if (!known || known.causes.some((cause, i) => cause !== causes[i]))
			this.known.set(name, { causes, value: make() });
		return this.known.get(name).value;
	}

	// Drops from the view whatever is not one of the choices.
	check(field, choices, noun = field) {
		const wanted = [...new Set([].concat(this.view[field] || []))];
		const kept = wanted.filter(text => choices.includes(text));
		const wrong = wanted.find(text => !kept.includes(text));

		if (wrong !== undefined)
			this.problems.push(`This page has no ${noun} ${quoted(wrong)}, so that part of the address is left out.`);
		this.view[field] = Array.isArray(this.view[field]) ? kept : kept[0] || "";
	}

	checkChoices() {
		const { recording, event, view } = this;
		const tokens = this.once("tokens", [], () => recording.labels.map(label => label.token));

		this.check("direction", ["top-down", "bottom-up"]);
		this.check("widths", event.change ? ["old", "new"] : []);
		this.check("group", event.keys, "key");
		this.check("key", event.keys);
		this.check("hide", tokens, "frame");
		this.check("recursion", ["folded"], "way to show recursion");
		this.check("sort", event.change ? CHANGE_SORTS : SORTS, "column");
		this.check("order", ["reversed"]);
		this.check("function", tokens);
		this.isBottomUp = view.direction ? view.direction === "bottom-up" : recording.isBottomUp;
		this.side = event.change && view.widths !== "old" ? 1 : 0;
		this.usualKeys = event.keys.filter(key => !recording.answer || ANSWER_KEYS.includes(key));
		this.keys = view.key.length ? view.key : this.usualKeys;
	}

	readRange(field) {
		const { clock } = this.recording, text = this.view[field];

		if (!text)
			return clock.whole;
		const range = clock.read(text);

		if (!range.isExact) {
			this.view[field] = clock.spell(range);
			this.problems.push(`The run has no range ${quoted(text)}, in seconds, so this shows ` +
				`${clock.isWhole(range) ? "all of it" : "the nearest"}.`);
		}
		return range;
	}

	grow() {
		const { recording, event, view, keys, isBottomUp, range, side } = this;
		const shape = JSON.stringify([keys, view.group, view.hide, view.recursion, isBottomUp]);

		this.stacks = this.once("stacks", [event, shape], () => new Stacks(recording, event, {
			keys,
			group: view.group,
			hidden: recording.labelsWhere(label => view.hide.includes(label.token)),
			foldsRecursion: view.recursion,
			isBottomUp,
		}));
		this.tree = this.once("tree", [this.stacks, range.first, range.last, side],
			() => new Tree(this.stacks, range, side));
	}

	// The view keeps the paths that it wants, so that they come back in a range that has them.
	find() {
		const { tree, view } = this;

		this.zoom = tree.follow(tree.root, view.zoom);
		this.selected = this.zoom.depth < view.zoom.length ? this.zoom : tree.follow(this.zoom, view.select);
		const missing = view.zoom.concat(view.select)[this.selected.depth];

		if (missing !== undefined && tree.root.ids.length) {
			this.problems.push(`There is no ${quoted(missing)} under ${quoted(this.nameOf(this.selected))} ` +
				`${this.whereabouts()}, so this shows the nearest frame.`);
		}
		this.functions = this.once("functions", [this.zoom], () => tree.functions(this.zoom));
		this.chosen = view.function && this.functions.find(row => row.label.token === view.function);
		if (view.function && !this.chosen && tree.root.ids.length)
			this.problems.push(`There is no ${quoted(view.function)} ${this.whereabouts()}.`);
	}

	whereabouts() {
		if (this.event.change)
			return `in the ${this.side ? "new" : "old"} profile`;
		return this.view.range ? "in this range" : "in this profile";
	}

	mark() {
		const { recording, stacks, chosen } = this, query = this.view.search.trim();

		this.search = this.once("search", [query, stacks], () => query ? this.searchFor(query) : {});
		this.matches = this.search.marks;
		this.choice = this.once("choice", [stacks, chosen && chosen.label],
			() => chosen && new Marks(stacks, recording.labelsWhere(label => label === chosen.label)));
	}

	// Gives the marks; or if there are none, the problem, since a share of 0 would be no answer.
	searchFor(query) {
		const { labels, problem } = searchLabels(this.recording, query);
		const marks = labels && new Marks(this.stacks, labels);

		return marks && marks.isAnywhere ? { marks } : { problem: problem || this.whyLeftOut(labels) };
	}

	whyLeftOut(labels) {
		const { recording, event, view, keys } = this;
		const hasMatch = key => new Marks(new Stacks(recording, event, { keys: [key], hidden: [] }), labels).isAnywhere;
		const key = event.keys.find(hasMatch);

		if (!key)
			return `Nothing in ${event.name} matches`;
		if (!keys.includes(key))
			return `The matches are in the level ${key}, which is off`;
		return view.hide.length ? "The matches are hidden" : "The matches are left out of bottom-up";
	}

	get matchingNodes() {
		const { matches, tree, zoom } = this;

		return this.once("matchingNodes", [matches, zoom],
			() => matches ? matches.nodes(tree, zoom, MOST_MATCHES) : []);
	}

	// What the status line is about: a row of the table, or else a node. The root has no label.
	get subject() {
		return this.chosen || this.selected;
	}

	// A function that was chosen has none if it has no frame in the graph.
	get hasStack() {
		return Boolean(this.subject.label) && this.selected.label === this.subject.label;
	}

	nameOf(node) {
		return node.label ? node.label.name : "all";
	}

	// The fields of a view that select this node, and keep the zoom if the node is under it.
	selecting(node) {
		const path = pathOf(node);
		const depth = !this.zoom.parent || path[this.zoom.depth - 1] === this.zoom ? this.zoom.depth : node.depth;

		return { zoom: tokensOf(path.slice(0, depth)), select: tokensOf(path.slice(depth)) };
	}

	// The view of just what is shown.
	get nearestView() {
		return { ...this.view, ...this.selecting(this.selected), function: this.chosen ? this.view.function : "" };
	}
}
