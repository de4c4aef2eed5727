// SPDX-License-Identifier: MIT
// The buttons, menus and search box.
/* global button, byId, element, focusGraph */
/* exported Controls */

function option(value, text) {
	return Object.assign(element("option", "", text), { value });
}

class Controls {
	constructor(recording, actions) {
		const hasTimeline = recording.clock.count > 1;

		Object.assign(this, { recording, actions, typing: {} });
		byId("event").append(...recording.events.map(event => option(event.name, event.name)));
		byId("event").hidden = byId("event-keys").hidden = recording.events.length < 2;
		byId("side").hidden = byId("side-keys").hidden = !recording.isComparison;
		byId("time").hidden = byId("time-keys").hidden = !hasTimeline;
		this.listenToButtons();
		this.listenToFields();
	}

	listenToButtons() {
		const { actions } = this;
		const clicks = {
			"top-down": () => actions.turn(false),
			"bottom-up": () => actions.turn(true),
			old: () => actions.showSide(0),
			new: () => actions.showSide(1),
			fold: () => actions.toggleRecursion(),
			reset: () => actions.zoomTo(actions.scene.tree.root),
			previous: () => actions.stepToMatch(-1),
			next: () => actions.stepToMatch(1),
			magnify: () => actions.magnify(),
			whole: () => actions.showWholeRun(),
			"copy-name": () => actions.copyName(),
			"copy-stack": () => actions.copyStack(),
			hide: () => actions.hide(),
		};

		for (const [id, act] of Object.entries(clicks))
			byId(id).addEventListener("click", act);
		// After the mouse, Enter should zoom rather than press the same thing again.
		document.addEventListener("click", ({ detail, target }) => {
			if (detail && target.closest("button, a, tr[tabindex]"))
				focusGraph();
		});
	}

	listenToFields() {
		const { actions, recording } = this;
		const menus = {
			event: menu => actions.showEvent(recording.events[menu.selectedIndex]),
			group: menu => actions.groupBy(menu.value),
		};

		for (const [id, act] of Object.entries(menus)) {
			byId(id).addEventListener("change", () => {
				act(byId(id));
				focusGraph();
			});
		}
		// All that is typed in one visit to the box is one step.
		byId("search").addEventListener("focus", () => (this.typing = {}));
		byId("search").addEventListener("input", () => actions.search(byId("search").value, this.typing));
	}

	show(scene) {
		const { view, isBottomUp, side } = scene;
		const pressed = {
			"top-down": !isBottomUp, "bottom-up": isBottomUp, old: !side, new: side, fold: view.recursion,
		};

		for (const [id, isPressed] of Object.entries(pressed))
			byId(id).setAttribute("aria-pressed", Boolean(isPressed));
		byId("event").value = scene.event.name;
		byId("reset").disabled = !view.zoom.length;
		if (byId("search").value !== view.search)
			byId("search").value = view.search;
		this.showKeys(scene);
		this.showHidden(scene);
	}

	showKeys(scene) {
		const { event, view } = scene;
		const shown = event.keys.filter(key => key === view.group || scene.keys.includes(key));

		scene.once("keyControls", [event], () => {
			byId("group").replaceChildren(option("", "nothing"), ...event.keys.map(key => option(key, key)));
			byId("keys").replaceChildren(
				...event.keys.map(key => button(key, () => this.actions.toggleKey(key), "small")));
		});
		for (const id of ["group", "group-label", "group-keys", "keys", "keys-label"])
			byId(id).hidden = event.keys.length < 2;
		byId("group").value = view.group;
		event.keys.forEach((key, i) => {
			const toggle = byId("keys").children[i];

			toggle.setAttribute("aria-pressed", shown.includes(key));
			toggle.disabled = key === view.group || (scene.keys.length === 1 && shown.includes(key));
		});
	}

	showHidden(scene) {
		const { hide } = scene.view;
		const chip = token => Object.assign(button(token, () => this.actions.unhide(token), "small"),
			{ title: "Show it again" });

		byId("hidden-label").hidden = !hide.length;
		scene.once("hiddenControls", [JSON.stringify(hide)], () => byId("hidden").replaceChildren(...hide.map(chip)));
	}
}
