// SPDX-License-Identifier: MIT
// The table of functions, and that of one function's source lines.
/* global button, byId, changeOf, element, figuresOf, Palette, sharesOf, swatch */
/* global spellAmount, spellChange, spellCount, spellLevel, spellShare */
/* exported FunctionTable, showLines */

const ROWS_AT_A_TIME = 100;
const PARTS = [["self", "Self"], ["total", "Total"]];

function shareCell(share) {
	const cell = element("td", "share", spellShare(share));

	cell.style.setProperty("--share", `${100 * share}%`);
	return cell;
}

// A column has a title, a rank to sort by, and the cells that it spans.
function amountColumns({ units }) {
	// Events that are estimated from samples say more than the samples do.
	const shown = amount => figuresOf(amount, units).slice(-2).map(([about, figure]) => about ? `≈${figure}` : figure);

	return PARTS.map(([part, title]) => ({
		name: part,
		title,
		span: shown({ value: 0, weight: 0 }).length + 1,
		rank: row => row[part][0].share,
		cells: ({ [part]: [amount] }) => [
			...shown(amount).map(figure => element("td", "amount", figure)), shareCell(amount.share)],
	}));
}

function changeColumns({ change }) {
	return PARTS.flatMap(([part, title]) => [{
		name: part,
		title: `${title} change`,
		orders: ["growth first", "shrinkage first"],
		rank: row => changeOf(row[part]),
		cells: row => [element("td", "", spellChange(row[part], change))],
	}, ...["Old", "New"].map((side, i) => ({
		name: `${side.toLowerCase()}-${part}`,
		title: side,
		className: "amount",
		rank: row => row[part][i].level,
		cells: row => [element("td", "amount", spellLevel(row[part][i].level, change))],
	}))]);
}

function heading(column, content) {
	const cell = element("th", column.className || "", content);

	cell.colSpan = column.span || 1;
	cell.style.setProperty("--span", cell.colSpan);
	return cell;
}

function tableRow(columns, row) {
	return element("tr", "", ...columns.flatMap(column => column.cells(row)));
}

// Says what the figures are of.
function spellScope(scene) {
	const { event, zoom } = scene;
	const zoomed = zoom.parent ? `under the zoom, ${scene.nameOf(zoom)}` : "";

	if (event.change)
		return `${zoomed && ` ${zoomed}`}, in ${event.change.unit}`;
	return `${zoomed && ` ${zoomed}`}. Shares are of ${zoomed ? "its " : ""}${spellAmount(zoom.total[0], event.units)}`;
}

class FunctionTable {
	constructor({ onChoose, onSort }) {
		Object.assign(this, { onChoose, onSort, table: byId("functions") });
		byId("more").addEventListener("click", () => this.addRows());
	}

	show(scene) {
		const { functions, matches, view } = scene;

		this.scene = scene;
		scene.once("table", [functions, matches, view.sort, view.order], () => this.list());
		this.markChoice();
	}

	list() {
		const { event, view, matches, functions } = this.scene;

		this.palette = new Palette();
		this.columns = [...(event.change ? changeColumns : amountColumns)(event), {
			name: "name",
			title: "Function",
			className: "wide",
			rank: row => row.label.name,
			cells: row => [this.nameCell(row.label)],
		}];
		const sorted = this.columns.find(column => column.name === view.sort) || this.columns[0];
		const { rank, orders } = sorted, sign = (sorted.name === "name") === !view.order ? 1 : -1;

		this.showHeadings(sorted, sign);
		byId("functions-caption").textContent = `${matches ? "Matching functions" : "Functions"}` +
			`${spellScope(this.scene)}${orders ? `; ${orders[view.order ? 1 : 0]}` : ""}.`;
		this.waiting = functions.filter(row => !matches || matches.has(row)).sort((a, b) =>
			sign * ((rank(a) > rank(b)) - (rank(a) < rank(b))) || b.total[0].share - a.total[0].share);
		this.table.tBodies[0].replaceChildren();
		this.table.parentNode.scrollTop = 0;
		this.addRows();
	}

	// A heading that has the focus keeps it.
	showHeadings(sorted, sign) {
		const { tHead } = this.table, isReversed = Boolean(this.scene.view.order);
		const focused = [...tHead.querySelectorAll("button")].indexOf(document.activeElement);

		tHead.replaceChildren(element("tr", "", ...this.columns.map(column => {
			const cell = heading(column,
				button(column.title, () => this.onSort(column.name, column === sorted && !isReversed)));

			cell.setAttribute("aria-sort", column !== sorted ? "none" : sign > 0 ? "ascending" : "descending");
			return cell;
		})));
		if (focused >= 0)
			tHead.querySelectorAll("button")[focused].focus();
	}

	nameCell({ name, hue, detail, meaning }) {
		return Object.assign(
			element("td", "wide name", swatch(this.palette.frame(hue)), name, element("span", "detail", detail)),
			{ title: meaning ? `${name}\n${meaning}` : name });
	}

	addRows() {
		for (const row of this.waiting.splice(0, ROWS_AT_A_TIME)) {
			const line = this.table.tBodies[0].appendChild(tableRow(this.columns, row));

			line.tabIndex = 0;
			line.dataset.label = row.label.id;
			line.addEventListener("click", () => this.onChoose(row.label));
			line.addEventListener("keydown", event => event.key === "Enter" && this.onChoose(row.label));
		}
		this.markChoice();
		byId("more").hidden = !this.waiting.length;
		byId("more").textContent = `Show more (${spellCount(this.waiting.length)} left)`;
	}

	markChoice() {
		const { label } = this.scene.subject;

		for (const line of this.table.tBodies[0].rows)
			line.classList.toggle("chosen", Boolean(label) && Number(line.dataset.label) === label.id);
	}
}

function lineColumns({ event, recording }) {
	const textOf = (row, field) => row.line >= 0 && recording.lines[row.line][field] || "";

	return [...event.change ? changeColumns(event).slice(3) : amountColumns(event), {
		title: "Line",
		className: "left",
		cells: row => [Object.assign(element("td", "left name place", textOf(row, 0).split("/").pop() || "unknown"),
			{ title: textOf(row, 0) })],
	}, {
		title: "Source",
		className: "wide",
		cells: row => [Object.assign(element("td", "wide name", textOf(row, 1)), { title: textOf(row, 1) })],
	}];
}

// Of the selected frame, or of the chosen function over all its callers.
function showLines(scene) {
	const { recording, tree, zoom, chosen, selected, subject } = scene;
	const place = chosen ? { label: chosen.label, ids: zoom.ids } : selected;
	const rows = recording.lines.length && subject.label ? tree.lines(place) : [];
	const gaps = new Set(rows.map(({ line }) => line >= 0 && recording.gaps[recording.lines[line][2]]).filter(Boolean));
	const columns = lineColumns(scene), heat = row => row.total[tree.shown].share;

	byId("source").hidden = !rows.some(row => row.line >= 0);
	byId("lines-caption").textContent = `Lines of ${scene.nameOf(subject)}${spellScope(scene)}.`;
	byId("gaps").replaceChildren(...Array.from(gaps, gap => element("li", "", gap)));
	byId("lines").tHead.replaceChildren(element("tr", "", ...columns.map(column => heading(column, column.title))));
	byId("lines").tBodies[0].replaceChildren(...rows.sort((a, b) => heat(b) - heat(a) || a.line - b.line)
		.map(({ line, self, total }) => tableRow(columns,
			{ line, self: sharesOf(self, zoom.total), total: sharesOf(total, zoom.total) })));
}
