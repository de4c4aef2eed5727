// SPDX-License-Identifier: MIT
// What the reader can do, by mouse and by key alike. Each is a change to the view.
/* global byId, copyText, pathOf, pushFolded, tokensOf */
/* exported Actions */

const following = (choices, current) => choices[(choices.indexOf(current) + 1) % choices.length];

function folded(tokens) {
	const path = [];

	for (const token of tokens)
		pushFolded(path, 0, token, (one, other) => one === other);
	return path;
}

class Actions {
	constructor(page) {
		this.page = page;
		this.clock = page.recording.clock;
	}

	get scene() {
		return this.page.scene;
	}

	// ---- The place in the graph ----

	zoomTo(node) {
		this.page.step({ zoom: tokensOf(pathOf(node)), select: [], function: "" });
	}

	// Moving within the zoom is no step that Back should have to undo.
	select(node) {
		if (!node)
			return;
		const changes = { ...this.scene.selecting(node), function: "" };

		if (node.depth > this.scene.zoom.depth || node === this.scene.zoom)
			this.page.amend(changes);
		else
			this.page.step(changes);
	}

	moveUp() {
		this.select(this.scene.selected.parent);
	}

	moveDown() {
		this.select(this.scene.tree.children(this.scene.selected)[0]);
	}

	moveAcross(by) {
		this.select(this.page.graph.beside(this.scene.selected, by));
	}

	// The fields that select the heaviest frame with a mark, or else the zoom.
	heaviest(marks) {
		const { tree, zoom } = this.scene;

		return this.scene.selecting(marks && marks.nodes(tree, zoom, 1)[0] || zoom);
	}

	choose(label) {
		const changes = { function: label.token };

		this.page.step({ ...changes, ...this.heaviest(this.page.preview(changes).choice) });
	}

	backOut() {
		const { view } = this.scene;

		if (view.zoom.length || view.select.length || view.function)
			this.zoomTo(this.scene.tree.root);
		else if (view.search)
			this.clearSearch();
		else
			this.showWholeRun();
	}

	// ---- Searching ----

	search(text, gesture) {
		const changes = { search: text, function: "" };

		this.page.step({ ...changes, ...this.heaviest(this.page.preview(changes).matches) }, gesture);
	}

	// What was found stays selected.
	clearSearch() {
		this.page.step({ search: "" });
	}

	stepToMatch(by) {
		const { matchingNodes: nodes, selected } = this.scene, position = nodes.indexOf(selected);
		const next = position < 0 ? Math.min(by, 0) : position + by;

		this.select(nodes[(next + nodes.length) % nodes.length]);
	}

	// ---- The shape of the graph ----

	showEvent(event) {
		this.page.reshape({ event: event === this.page.recording.events[0] ? "" : event.name });
	}

	nextEvent() {
		this.showEvent(following(this.page.recording.events, this.scene.event));
	}

	// A path means something else from its other end. Only a group is at the root either way.
	turn(isBottomUp) {
		const { view } = this.scene, name = isBottomUp ? "bottom-up" : "top-down";

		if (isBottomUp === this.scene.isBottomUp)
			return;
		this.page.reshape({
			direction: isBottomUp === this.page.recording.isBottomUp ? "" : name,
			zoom: view.zoom.slice(0, view.group ? 1 : 0),
			select: [],
			function: "",
		});
	}

	groupBy(group) {
		this.page.reshape({ group, zoom: [], select: [] });
	}

	nextGroup() {
		this.groupBy(following(["", ...this.scene.event.keys], this.scene.view.group));
	}

	toggleKey(toggled) {
		const { event, keys, usualKeys } = this.scene;
		const key = event.keys.filter(name => keys.includes(name) !== (name === toggled));

		this.page.reshape({ key: String(key) === String(usualKeys) ? [] : key });
	}

	hide() {
		const { view, subject: { label } } = this.scene;
		const without = tokens => tokens.filter(token => token !== label.token);

		if (!label)
			return;
		this.page.reshape(
			{ hide: [...view.hide, label.token], zoom: without(view.zoom), select: without(view.select) });
	}

	unhide(token) {
		this.page.reshape({ hide: this.scene.view.hide.filter(other => other !== token) });
	}

	toggleRecursion() {
		const { recursion, zoom, select } = this.scene.view, top = folded(zoom);

		this.page.reshape(recursion ? { recursion: "" } :
			{ recursion: "folded", zoom: top, select: folded(zoom.concat(select)).slice(top.length) });
	}

	showSide(side) {
		this.page.adjust({ widths: side ? "" : "old" });
	}

	sortBy(sort, isReversed) {
		this.page.adjust({ sort, order: isReversed ? "reversed" : "" });
	}

	// ---- Time ----

	selectRange({ first, last }, gesture) {
		const range = this.clock.spell({ first, last });

		if (first >= 0 && last < this.clock.count && range !== this.scene.view.range)
			this.page.adjust({ range }, gesture);
	}

	stepInTime(by, gesture) {
		const { range } = this.scene, edge = by > 0 ? range.first : range.last;

		this.selectRange(this.clock.isWhole(range) ? { first: edge, last: edge } :
			{ first: range.first + by, last: range.last + by }, gesture);
	}

	widen(by, gesture) {
		const { first, last } = this.scene.range;

		this.selectRange({ first: first + Math.min(by, 0), last: last + Math.max(by, 0) }, gesture);
	}

	magnify() {
		this.page.adjust({ magnify: this.scene.view.range });
	}

	showWholeRun() {
		this.page.adjust({ range: "", magnify: "" });
	}

	// ---- Copying ----

	copy(text, what) {
		byId("about").textContent = copyText(text) ? `Copied the ${what}.` : `The browser would not copy the ${what}.`;
	}

	copyName() {
		const { label } = this.scene.subject;

		if (label)
			this.copy(label.name, "name");
	}

	// As ktally prints stacks: innermost first, and then the waker's likewise.
	copyStack() {
		const { selected, hasStack, isBottomUp } = this.scene, labels = pathOf(selected).map(node => node.label);
		const at = labels.findIndex(label => label.marker === "[woken by]");
		const stacks = at < 0 ? [labels] : [labels.slice(0, at), [labels[at]], labels.slice(at + 1)];
		const lines = stacks.flatMap(stack => isBottomUp ? stack : stack.reverse())
			.map(({ name, isInlined }) => isInlined ? `${name} [inlined]\n` : `${name}\n`);

		if (hasStack)
			this.copy(lines.join(""), "stack");
	}
}
