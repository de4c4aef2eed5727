// SPDX-License-Identifier: MIT
// A view is all that the reader has chosen, as texts. It lives after the # of the page's address.
// It goes by names, so that it still means something in a page that was written again.
/* exported Address, PLAIN_VIEW, spellView */

// Empty means the usual. A list repeats its name in the address.
const PLAIN_VIEW = {
	event: "",
	direction: "", // top-down or bottom-up
	widths: "", // old, in a difference
	group: "", // the key at the root
	key: [], // the keys to show
	hide: [],
	recursion: "", // folded
	range: "", // seconds since the start, as 10-25
	magnify: "", // the same
	search: "",
	sort: "", // self, total or name; in a difference old-self, new-total and so on
	order: "", // reversed
	function: "", // chosen in the table
	zoom: [], // the path from the root
	select: [], // the path from the zoom
};
const REST_MS = 100; // between replacements: browsers ignore a page that makes too many

function spellView(view) {
	const fields = new URLSearchParams();

	for (const name of Object.keys(PLAIN_VIEW)) {
		for (const text of [].concat(view[name] || []))
			fields.append(name, text);
	}
	return `#${fields}`;
}

// `strays` are the names in it that mean nothing.
function readView(hash) {
	// Mail and wikis leave an address escaped for HTML.
	const fields = new URLSearchParams(hash.slice(1).replace(/&amp;/g, "&"));
	const names = Object.keys(PLAIN_VIEW), view = {};

	for (const name of names)
		view[name] = Array.isArray(PLAIN_VIEW[name]) ? fields.getAll(name) : fields.get(name) || "";
	return { view, strays: [...new Set(fields.keys())].filter(name => !names.includes(name)) };
}

class Address {
	constructor(onChange, onRefusal) {
		Object.assign(this, { onRefusal, gesture: null, pending: null, timer: 0 });
		window.addEventListener("popstate", () => {
			this.gesture = this.pending = null;
			onChange();
		});
		window.addEventListener("beforeunload", () => this.flush());
	}

	read() {
		return readView(window.location.hash);
	}

	// Back undoes one step. All that is done in one gesture, such as a drag, is one step.
	step(view, gesture) {
		if (gesture && gesture === this.gesture) {
			this.amend(view);
			return;
		}
		this.flush();
		this.gesture = null;
		if (spellView(view) === (window.location.hash || "#"))
			return;
		this.gesture = gesture;
		this.write("pushState", view);
	}

	// For a change that is too small to be a step.
	amend(view) {
		this.pending = view;
		if (!this.timer)
			this.rest();
	}

	rest() {
		this.timer = this.pending && setTimeout(() => this.rest(), REST_MS);
		this.flush();
	}

	flush() {
		if (this.pending)
			this.write("replaceState", this.pending);
		this.pending = null;
	}

	write(method, view) {
		try {
			window.history[method](null, "", spellView(view));
		} catch (refusal) {
			this.onRefusal();
		}
	}
}
