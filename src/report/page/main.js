// SPDX-License-Identifier: MIT
// The state of the page, and the controls that change it.
/* global byId, element, FunctionTable, Graph, Palette, showLines, Stacks, swatch, Timeline, View */
/* global spellAmounts, spellDuration */

const KIND_NAMES = {
	kernel: "kernel",
	module: "module",
	user: "user",
	inlined: "inlined",
	generated: "BPF or JIT",
	lost: "lost",
};
const TIP_GAP = 14;

// A name such as "[user]" or "operator()" means itself. Anything else is a regular expression.
function matchLabels(labels, query) {
	const wanted = query.toLowerCase();
	const literal = Uint8Array.from(labels, ([name]) => name.toLowerCase().includes(wanted));

	if (literal.includes(1))
		return literal;
	try {
		const pattern = new RegExp(query, "i");

		return /^\[.*\]$/.test(query) ? literal : Uint8Array.from(labels, ([name]) => pattern.test(name));
	} catch (notYetAPattern) {
		return literal;
	}
}

class Page {
	constructor(data) {
		Object.assign(this, { data, eventIndex: 0, isBottomUp: data.isBottomUp, found: null });
		this.side = data.isComparison ? 1 : 0;
		this.hasTimeline = !data.isComparison && data.durations.length > 1;
		this.stacks = new Stacks(data);
		this.graph = new Graph(data.labels, {
			onSelect: node => this.choose(node, this.view.self(node)),
			onHover: (node, event) => this.showTip(node, event),
		});
		this.functions = new FunctionTable(data.labels, row => this.choose(row, row.self));
		this.timeline = new Timeline(data.durations, () => this.update());
		this.showOrigin();
		this.listen();
		this.update();
	}

	get event() {
		return this.data.events[this.eventIndex];
	}

	showOrigin() {
		const { origin, command, events, isComparison } = this.data;

		document.title = `${events[0].title} · ${origin || "ktally"}`;
		byId("origin").textContent = origin;
		byId("command").textContent = byId("command").title = command;
		byId("event").append(...events.map(event => element("option", "", event.title)));
		byId("event").hidden = byId("event-keys").hidden = events.length < 2;
		byId("side").hidden = byId("side-keys").hidden = !isComparison;
		byId("time").hidden = byId("time-keys").hidden = !this.hasTimeline;
	}

	listen() {
		const clicks = {
			"top-down": () => this.update({ isBottomUp: false }),
			"bottom-up": () => this.update({ isBottomUp: true }),
			old: () => this.update({ side: 0 }),
			new: () => this.update({ side: 1 }),
			reset: () => this.graph.zoomTo(this.view.root),
			whole: () => this.timeline.selectAll(),
		};

		for (const [id, act] of Object.entries(clicks)) {
			byId(id).addEventListener("click", event => {
				act();
				// After the mouse, Enter should zoom rather than press this again.
				if (event.detail)
					byId("graph").focus();
			});
		}
		byId("event").addEventListener("change",
			() => this.update({ eventIndex: byId("event").selectedIndex }));
		byId("search").addEventListener("input", () => this.search());
		document.addEventListener("keydown", event => this.press(event));
		window.matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.update());
	}

	press(event) {
		const { key, target } = event;
		const isChord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
		const act = target === byId("search") ? this.searchKeys()[key] : this.pageKeys()[key];
		const isTargetsOwn = target.matches("select") ? key !== "/" :
			key === "Enter" && target.matches("button, tr");

		if (act && !isChord && !isTargetsOwn) {
			event.preventDefault();
			act();
		}
	}

	searchKeys() {
		return {
			Enter: () => byId("graph").focus(),
			Escape: () => {
				this.clearSearch();
				byId("graph").focus();
			},
		};
	}

	pageKeys() {
		const { graph, timeline, data } = this;
		const onGraph = act => () => {
			byId("graph").focus();
			act();
		};

		return {
			ArrowUp: onGraph(() => graph.moveUp()),
			ArrowDown: onGraph(() => graph.moveDown()),
			ArrowLeft: onGraph(() => graph.moveAcross(-1)),
			ArrowRight: onGraph(() => graph.moveAcross(1)),
			Enter: () => graph.zoomTo(graph.selected),
			Escape: () => this.backOut(),
			"/": () => {
				byId("search").focus();
				byId("search").select();
			},
			b: () => this.update({ isBottomUp: !this.isBottomUp }),
			e: () => this.update({ eventIndex: (this.eventIndex + 1) % data.events.length }),
			...data.isComparison && { o: () => this.update({ side: 1 - this.side }) },
			...this.hasTimeline && {
				"[": () => timeline.step(-1),
				"]": () => timeline.step(1),
				"{": () => timeline.widen(-1),
				"}": () => timeline.widen(1),
			},
		};
	}

	backOut() {
		if (this.graph.selected.parent)
			this.graph.zoomTo(this.view.root);
		else if (this.found)
			this.clearSearch();
		else
			this.timeline.selectAll();
	}

	update(changes) {
		Object.assign(this, changes);
		const { rows, unit, scales } = this.event, { first, last } = this.timeline;
		const sides = this.data.isComparison ? rows.map(side => [side]) : [rows.slice(first, last + 1)];

		this.view = new View(this.stacks, sides, { scales, shown: this.side, isBottomUp: this.isBottomUp });
		this.showControls();
		this.showAccounts();
		this.showLegend();
		this.functions.show(this.view, unit);
		this.graph.show(this.view);
		this.showMatches();
	}

	showControls() {
		const pressed = {
			"top-down": !this.isBottomUp, "bottom-up": this.isBottomUp, old: !this.side, new: !!this.side,
		};

		for (const [id, isPressed] of Object.entries(pressed))
			byId(id).setAttribute("aria-pressed", isPressed);
		byId("event").selectedIndex = this.eventIndex;
		byId("whole").hidden = this.timeline.isWhole;
	}

	showAccounts() {
		const { summary, notes, rows, unit } = this.event, { edges, first, last, isWhole } = this.timeline;
		const isEmpty = !this.view.root.ids.length, wasNeverFilled = rows.every(some => !some.length);
		const seconds = ns => (ns / 1e9).toFixed(2);
		const amount = spellAmounts(this.view.root.total, unit).replace(/ \(.*/, "");

		byId("summary").textContent = summary;
		byId("notes").replaceChildren(...notes.map(note => element("li", "", note)));
		byId("notes").hidden = wasNeverFilled;
		document.querySelector("main").hidden = isEmpty;
		byId("empty").hidden = !isEmpty;
		byId("empty").textContent = wasNeverFilled && notes.join(" ") || "Nothing was counted here.";
		byId("range").textContent = isWhole ? "Drag across the bars to select a range" :
			`${seconds(edges[first])} s to ${seconds(edges[last + 1])} s: ${amount}`;
		byId("end").textContent = spellDuration(edges[edges.length - 1]);
	}

	showLegend() {
		const palette = new Palette(), kinds = new Set(this.data.labels.map(label => label[1]));
		const entries = this.data.isComparison ?
			[[palette.change(-1), "shrank"], [palette.change(0), "same"], [palette.change(1), "grew"]] :
			Object.keys(KIND_NAMES).filter(kind => kinds.has(kind))
				.map(kind => [palette.frame(kind), KIND_NAMES[kind]]);

		byId("legend").replaceChildren(
			...entries.map(([color, name]) => element("li", "", swatch(color), name)));
	}

	clearSearch() {
		byId("search").value = "";
		this.search();
	}

	search() {
		const query = byId("search").value;

		this.graph.matches = query ? matchLabels(this.data.labels, query) : null;
		this.found = query ? this.stacks.holding(this.graph.matches) : null;
		this.graph.draw();
		this.showMatches();
	}

	showMatches() {
		const { view, found, event } = this;
		const matched = found && view.amounts(view.root.ids.filter(id => found[id]));

		byId("matched").textContent = found ? `Matched ${spellAmounts(matched, event.unit)}` : "";
		this.functions.list(this.graph.matches);
		if (this.hasTimeline)
			this.timeline.show(event.rows, found);
	}

	// `item` is a node of the graph, or a row of the table: a function wherever it is.
	describe(item, self, separator) {
		const [name, , detail] = this.data.labels[item.label] || ["all", "", ""], { unit } = this.event;
		const hasSelf = self.some(amount => amount.value || amount.share);
		const figures = [`total ${spellAmounts(item.total, unit)}`];

		if (hasSelf)
			figures.push(`self ${spellAmounts(self, unit)}`);
		return [element("span", "name", name), " ", element("span", "detail", detail), " ",
			element("span", "figures", figures.join(separator))];
	}

	choose(item, self) {
		const hasLines = this.data.lines.length && item.label >= 0;

		byId("status").replaceChildren(...this.describe(item, self, " · "));
		byId("reset").disabled = !this.graph.zoom.parent;
		this.functions.mark(item.label);
		showLines(hasLines ? this.view.lines(item) : [], this.data.lines, this.view, this.event.unit);
	}

	showTip(node, event) {
		const tip = byId("tip");

		tip.hidden = !node;
		if (!node)
			return;
		if (node !== this.hovered)
			tip.replaceChildren(...this.describe(node, this.view.self(node), "\n"));
		this.hovered = node;
		tip.style.left = "0";
		const rightmost = Math.max(window.innerWidth - tip.offsetWidth - TIP_GAP, 0);

		tip.style.left = `${Math.min(event.clientX + TIP_GAP, rightmost)}px`;
		tip.style.top = `${event.clientY + TIP_GAP}px`;
	}
}

new Page(JSON.parse(byId("data").textContent));
