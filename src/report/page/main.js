// SPDX-License-Identifier: MIT
// The one loop of the page: an action or the address gives a view, the view a scene, and each part
// of the page shows that scene.
/* global Actions, Address, Controls, FunctionTable, Graph, Header, Recording, Scene, Timeline */
/* global byId, describeNode, element, hideTip, listenToKeys, quoted, showLines, showMatches, showStatus, showTip */

class Page {
	constructor(recording) {
		this.recording = recording;
		const actions = new Actions(this);

		this.header = new Header(recording);
		this.controls = new Controls(recording, actions);
		this.graph = new Graph({
			onClick: node => actions.zoomTo(node),
			onHover: (node, event) => this.showTipOf(node, event),
		});
		this.functions = new FunctionTable({
			onChoose: label => actions.choose(label),
			onSort: (name, isReversed) => actions.sortBy(name, isReversed),
		});
		this.timeline = recording.clock.count > 1 &&
			new Timeline(recording.clock, (range, drag) => actions.selectRange(range, drag));
		this.address = new Address(() => this.open(), () => this.header.showProblems(
			["The browser would not put this view in the address, so a link will open an earlier one."]));
		listenToKeys(actions);
		window.matchMedia("(prefers-color-scheme: dark)").addEventListener("change",
			() => this.show(new Scene(recording, this.scene.view)));
		this.open();
	}

	open() {
		const { view, strays } = this.address.read(), scene = new Scene(this.recording, view, this.scene);

		if (strays.length)
			scene.problems.push(`The address has ${quoted(strays[0])}, which means nothing here and is left out.`);
		this.show(scene);
		this.graph.reveal();
		// A fresh page begins at its top, with the findings; and so does one that has a notice.
		if (scene.selected.parent && !scene.problems.length)
			this.reveal();
	}

	preview(changes) {
		return new Scene(this.recording, { ...this.scene.view, ...changes }, this.scene);
	}

	// A step to another place. Back undoes it.
	step(changes, gesture) {
		this.adjust(changes, gesture);
		this.reveal();
	}

	// A step that leaves the reader where they are looking.
	adjust(changes, gesture) {
		this.show(this.preview(changes));
		this.address.step(this.scene.view, gesture);
	}

	// A step to another tree. It keeps what it can of the place, and losing the rest is no problem.
	reshape(changes) {
		this.step({ ...this.preview({ ...changes, range: "" }).nearestView, range: this.scene.view.range });
	}

	// Less than a step.
	amend(changes) {
		this.show(this.preview(changes));
		this.address.amend(this.scene.view);
		this.reveal();
	}

	// In a small window the page scrolls too, but never away from what is being typed.
	reveal() {
		this.graph.reveal();
		for (const id of ["selection", "graph", ...document.activeElement === byId("search") ? ["search"] : []])
			byId(id).scrollIntoView({ block: "nearest" });
	}

	// The graph comes last, as it takes the room that the others leave.
	show(scene) {
		this.scene = scene;
		hideTip();
		this.header.show(scene);
		this.header.showProblems(scene.problems);
		this.controls.show(scene);
		showMatches(scene);
		showStatus(scene);
		this.functions.show(scene);
		showLines(scene);
		if (this.timeline)
			this.timeline.show(scene);
		this.graph.show(scene);
	}

	showTipOf(node, event) {
		showTip(event, ...this.scene.once("tip", [node], () => [
			...describeNode(this.scene, node, "\n"),
			element("span", "meaning", node.label && node.label.meaning || "")]));
	}
}

new Page(new Recording(JSON.parse(byId("data").textContent)));
