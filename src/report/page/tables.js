// SPDX-License-Identifier: MIT
// The table of functions, and that of one function's source lines.
/* global byId, changeOf, element, Palette, spellChange, spellShare, spellValue, swatch */
/* exported FunctionTable, showLines */

const ROWS_AT_A_TIME = 100;

function shareCell(share) {
	const cell = element("td", "share", spellShare(share));

	cell.style.setProperty("--share", `${100 * share}%`);
	return cell;
}

// A column has a title, a rank to sort by, and the cells that it spans.
function figureColumns(isComparison, unit) {
	return [["self", "Self"], ["total", "Total"]].flatMap(([part, title]) => {
		if (!isComparison) {
			return {
				title,
				span: 2,
				rank: row => row[part][0].share,
				cells: ({ [part]: [amount] }) => [
					element("td", "amount", spellValue(amount.value, unit)), shareCell(amount.share)],
			};
		}
		const side = (name, i) => ({
			title: name,
			rank: row => row[part][i].share,
			cells: row => [element("td", "amount", spellShare(row[part][i].share))],
		});

		return [{
			title: `${title} change`,
			rank: row => Math.abs(changeOf(row[part])),
			cells: row => [element("td", "", spellChange(row[part]))],
		}, side("Old", 0), side("New", 1)];
	});
}

function heading(column, content) {
	return Object.assign(element("th", column.className || "", content), { colSpan: column.span || 1 });
}

function tableRow(columns, row) {
	return element("tr", "", ...columns.flatMap(column => column.cells(row)));
}

class FunctionTable {
	constructor(labels, onChoose) {
		Object.assign(this, { labels, onChoose, sortedBy: 0, isAscending: false, chosen: -1 });
		this.table = byId("functions");
		byId("more").addEventListener("click", () => this.addRows());
	}

	show(view, unit) {
		this.rows = view.functions();
		this.columns = [...figureColumns(view.tallies.length > 1, unit), {
			title: "Function",
			className: "wide",
			rank: row => this.labels[row.label][0],
			cells: row => [this.nameCell(...this.labels[row.label])],
		}];
		this.table.tHead.replaceChildren(element("tr", "", ...this.columns.map((column, i) => {
			const button = element("button", "", column.title);

			button.addEventListener("click", () => this.sortBy(i));
			return heading(column, button);
		})));
	}

	nameCell(name, kind, detail) {
		return Object.assign(
			element("td", "wide name", swatch(this.palette.frame(kind)), name,
				element("span", "detail", detail)),
			{ title: name });
	}

	sortBy(index) {
		this.isAscending =
			index === this.sortedBy ? !this.isAscending : index === this.columns.length - 1;
		this.sortedBy = index;
		this.list(this.matches);
	}

	// Only the labels marked in `matches`, unless that is null.
	list(matches) {
		const { rank } = this.columns[this.sortedBy], sign = this.isAscending ? 1 : -1;

		this.matches = matches;
		this.palette = new Palette();
		this.waiting = this.rows.filter(row => !matches || matches[row.label]).sort((a, b) =>
			sign * ((rank(a) > rank(b)) - (rank(a) < rank(b))) || b.total[0].share - a.total[0].share);
		this.table.querySelectorAll("th").forEach((cell, i) => {
			const order = this.isAscending ? "ascending" : "descending";

			cell.setAttribute("aria-sort", i === this.sortedBy ? order : "none");
		});
		this.table.tBodies[0].replaceChildren();
		this.addRows();
	}

	addRows() {
		for (const row of this.waiting.splice(0, ROWS_AT_A_TIME)) {
			const line = this.table.tBodies[0].appendChild(tableRow(this.columns, row));

			line.tabIndex = 0;
			line.dataset.label = row.label;
			line.addEventListener("click", () => this.onChoose(row));
			line.addEventListener("keydown", event => event.key === "Enter" && this.onChoose(row));
		}
		this.mark(this.chosen);
		byId("more").hidden = !this.waiting.length;
		byId("more").textContent = `Show more (${spellValue(this.waiting.length)} left)`;
	}

	mark(label) {
		this.chosen = label;
		for (const line of this.table.tBodies[0].rows)
			line.classList.toggle("chosen", Number(line.dataset.label) === label);
	}
}

// `rows` are a view's lines, and `lines` the data that they refer to.
function showLines(rows, lines, view, unit) {
	const isComparison = view.tallies.length > 1;
	const heat = row => row.total[view.shown].share;
	const columns = [...figureColumns(isComparison, unit).slice(isComparison ? 3 : 0), {
		title: "Line",
		className: "left",
		cells: row => [element("td", "left name place", row.line < 0 ? "unknown" : lines[row.line][0])],
	}, {
		title: "Source",
		className: "wide",
		cells: row => {
			const text = row.line >= 0 && lines[row.line][1] || "";

			return [Object.assign(element("td", "wide name", text), { title: text })];
		},
	}];

	byId("source").hidden = !rows.some(row => row.line >= 0);
	byId("lines").tHead.replaceChildren(
		element("tr", "", ...columns.map(column => heading(column, column.title))));
	byId("lines").tBodies[0].replaceChildren(
		...rows.sort((a, b) => heat(b) - heat(a) || a.line - b.line).map(row => tableRow(columns, row)));
}
