// SPDX-License-Identifier: MIT
// What stands above the graph: the origin, the findings, the accounts, and what went wrong.
/* global byId, element, Palette, PLAIN_VIEW, spellView, swatch */
/* exported Header */

const listOf = texts => texts.map(text => element("li", "", text));

class Header {
	constructor(recording) {
		const { origin, command, answer } = recording;

		this.recording = recording;
		byId("origin").textContent = byId("origin").title = origin;
		byId("command").textContent = byId("command").title = command;
		if (answer) {
			byId("findings").append(...answer.findings.map(finding => this.findingItem(finding)));
			byId("verdict").textContent = [answer.verdict, ...answer.notes].join(" ");
			byId("findings").hidden = byId("verdict").hidden = false;
		}
	}

	// Its link shows the keys that the answer's own "See:" would, above the stacks.
	findingItem({ title, share, summary, advice, evidence, keys }) {
		const wanted = [...keys.split(","), "ustack", "stack"], token = `finding:${title}`;
		const key = this.recording.events[0].keys.filter(name => wanted.includes(name));
		const link = element("a", "", element("b", "", `${(100 * share).toFixed(0)}%`), element("span", "", summary));
		const item = element("li", "", link, element("ul", "",
			...evidence.map(line => element("li", "name", line)), ...listOf(advice ? [advice] : [])));

		link.href = spellView({ ...PLAIN_VIEW, group: "finding", key, zoom: [token] });
		item.dataset.token = token;
		return item;
	}

	show(scene) {
		const { answer, origin } = this.recording, { event } = scene;

		document.title = `${answer ? answer.heading : event.name} · ${origin || "ktally"}`;
		byId("summary").textContent = answer ? `${answer.heading}\n${answer.breakdown}`.trim() : event.summary;
		for (const item of byId("findings").children)
			item.classList.toggle("current", item.dataset.token === scene.view.zoom[0]);
		this.showNotes(scene);
		this.showLegend(scene);
	}

	showProblems(problems) {
		byId("notice").replaceChildren(...listOf(problems));
		byId("notice").hidden = !problems.length;
	}

	// By label: 1 if it is on the CPU in some row, and 2 if it is off.
	statesOf(scene) {
		const { stacks } = scene;

		return scene.once("states", [stacks], () => {
			const states = new Uint8Array(this.recording.labels.length);

			for (let id = 0; id < stacks.count; id++) {
				const state = stacks.isOffCpu(id) ? 2 : 1;

				for (let step = stacks.starts[id]; step < stacks.starts[id + 1]; step++)
					states[stacks.labels[step]] |= state;
			}
			return states;
		});
	}

	showNotes(scene) {
		const { event } = scene, isEmpty = !scene.tree.root.ids.length;

		byId("notes").replaceChildren(...listOf(event.notes));
		byId("notes").hidden = !event.rowCount;
		document.querySelector("main").hidden = isEmpty;
		byId("empty").hidden = !isEmpty;
		byId("empty").textContent = !event.rowCount && event.notes.join(" ") ||
			`Nothing was counted ${scene.whereabouts()}.`;
	}

	showLegend(scene) {
		const { labels, hues } = this.recording, palette = new Palette(), states = this.statesOf(scene);
		const isUsed = hue => labels.some(
			label => (states[label.id] & 1 && label.hue === hue) || (states[label.id] & 2 && label.offHue === hue));
		const entries = scene.event.change ?
			[[palette.change(-1), "shrank"], [palette.change(0), "same"], [palette.change(1), "grew"]] :
			scene.once("hues", [states], () => Object.keys(hues).filter(isUsed))
				.map(hue => [palette.frame(hue), hues[hue]]);
		const cut = labels.find(label => label.marker === "[cut]" && states[label.id]);

		byId("legend").replaceChildren(...entries.map(([color, name]) => element("li", "", swatch(color), name)));
		if (cut)
			byId("legend").appendChild(element("li", "", "[cut]: frames are missing")).title = cut.meaning;
	}
}
