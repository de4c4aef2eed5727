// SPDX-License-Identifier: MIT
// The figures of one frame, under the graph and in the tooltip; and those of a search.
/* global byId, element, MOST_MATCHES, sharesOf, spellAmounts, spellShare */
/* exported describeNode, showMatches, showStatus */

const NOISE = "Colours show every change, chance ones too: the text of ktally diff says which are noise.";

function describe({ label, total, self }, event, more, separator) {
	const figures = [`total ${spellAmounts(total, event)}`];

	if (self.some(amount => amount.value || amount.weight))
		figures.push(`self ${spellAmounts(self, event)}`);
	return [element("span", "name", label ? label.name : "all"), " ",
		element("span", "detail", label ? label.detail : ""), " ",
		element("span", "figures", figures.concat(more).join(separator))];
}

function describeNode({ tree, event }, node, separator) {
	const offCpu = event.change ? 0 : tree.offCpuPart(node);

	return describe({ ...node, self: tree.self(node) }, event,
		offCpu > 0 ? [`${spellShare(offCpu)} off the CPU`] : [], separator);
}

function explain({ recording, event, chosen, subject, tree }) {
	if (!subject.label)
		return event.change ? NOISE : "";
	if (chosen && !chosen.total[tree.shown].weight && event.change)
		return `It has no width in the ${tree.shown ? "new" : "old"} profile: switch to ${tree.shown ? "Old" : "New"}.`;
	const isCode = !["other", "lost"].includes(subject.label.hue);

	return subject.label.meaning || (isCode && event.couldHaveLines && !event.change && !recording.lines.length ?
		"This page has no source lines: write it with -L for those." : "");
}

function showStatus(scene) {
	const { chosen, selected, subject, zoom, event } = scene;
	const scope = zoom.parent ? `wherever it is under ${scene.nameOf(zoom)}` : "wherever it is";

	byId("status").replaceChildren(
		...chosen ? describe(chosen, event, [scope], " · ") : describeNode(scene, selected, " · "));
	byId("about").textContent = explain(scene);
	byId("copy-name").disabled = byId("hide").disabled = !subject.label;
	byId("copy-stack").disabled = !scene.hasStack;
}

function spellMatched({ matches, tree, zoom, event }) {
	const inAll = spellAmounts(matches.amounts(tree, tree.root), event);

	if (!zoom.parent)
		return `Matched ${inAll}`;
	return `Matched ${spellAmounts(sharesOf(matches.amounts(tree, zoom), zoom.total), event)} ` +
		`under the zoom; ${inAll} in all`;
}

function spellPosition(scene) {
	const { matches, matchingNodes: nodes, selected } = scene, position = nodes.indexOf(selected) + 1;
	const count = `${nodes.length}${nodes.length < MOST_MATCHES ? "" : "+"}`;

	if (!nodes.length)
		return matches ? `None to show ${scene.zoom.parent ? "under the zoom" : scene.whereabouts()}` : "";
	return position ? `${position} of ${count}` : `${count} frame${nodes.length === 1 ? "" : "s"}`;
}

function showMatches(scene) {
	const { search, matches, matchingNodes } = scene;

	byId("matched").textContent = matches ? spellMatched(scene) : search.problem || "";
	byId("matched").className = search.problem ? "problem" : "";
	byId("steps").hidden = !matchingNodes.length;
	byId("position").textContent = spellPosition(scene);
}
