// SPDX-License-Identifier: MIT
// The keyboard.
/* global byId, focusGraph, hideTip */
/* exported listenToKeys */

function searchKeys(actions, { shiftKey }) {
	return {
		Enter: () => actions.stepToMatch(shiftKey ? -1 : 1),
		ArrowDown: () => {
			focusGraph();
			actions.page.reveal();
		},
		Escape: () => {
			actions.clearSearch();
			focusGraph();
		},
	};
}

// A key that is held down is one `gesture`.
function pageKeys(actions, gesture) {
	const { event, recording, isBottomUp, side, selected } = actions.scene;

	return {
		ArrowUp: () => actions.moveUp(),
		ArrowDown: () => actions.moveDown(),
		ArrowLeft: () => actions.moveAcross(-1),
		ArrowRight: () => actions.moveAcross(1),
		Enter: () => actions.zoomTo(selected),
		Escape: () => actions.backOut(),
		"/": () => {
			byId("search").focus();
			byId("search").select();
		},
		n: () => actions.stepToMatch(1),
		N: () => actions.stepToMatch(-1),
		c: () => actions.copyName(),
		C: () => actions.copyStack(),
		h: () => actions.hide(),
		r: () => actions.toggleRecursion(),
		b: () => actions.turn(!isBottomUp),
		...recording.events.length > 1 && { e: () => actions.nextEvent() },
		...event.keys.length > 1 && { g: () => actions.nextGroup() },
		...event.change && { o: () => actions.showSide(1 - side) },
		...recording.clock.count > 1 && {
			"[": () => actions.stepInTime(-1, gesture),
			"]": () => actions.stepInTime(1, gesture),
			"{": () => actions.widen(-1, gesture),
			"}": () => actions.widen(1, gesture),
			m: () => actions.magnify(),
		},
	};
}

function listenToKeys(actions) {
	let gesture = {};

	document.addEventListener("keydown", event => {
		const { key, target } = event, isTyping = target === byId("search");
		const isChord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
		// A closed menu has only Enter and Space, which open it. An open one has every key.
		const isTargetsOwn = target.matches("option") || (key === "Enter" && target.matches("a, button, select, tr"));

		gesture = event.repeat ? gesture : {};
		const act = (isTyping ? searchKeys(actions, event) : pageKeys(actions, gesture))[key];

		if (!act || isChord || isTargetsOwn || event.isComposing)
			return;
		event.preventDefault();
		hideTip();
		if (!isTyping)
			focusGraph();
		act();
	});
}
