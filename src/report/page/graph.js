// SPDX-License-Identifier: MIT
// The flame graph, root at the top. The canvas is only as tall as what is in sight.
/* global byId, changeOf, fitCanvas, Palette */
/* exported Graph */

const ROW_HEIGHT = 20;
const NARROWEST = 2; // pixels: narrower frames are drawn together, as one faint strip
const TEXT_MARGIN = 4;
const STRONG_CHANGE = 0.1; // of what is in view: less never gets the full colour

// Where room is short, the function says more than its module.
function shorten(name, kind, letters) {
	const bare = name.length > letters && kind !== "other" ? name.slice(name.indexOf("`") + 1) : name;

	return bare.length > letters ? `${bare.slice(0, letters - 1)}…` : bare;
}

class Graph {
	constructor(labels, { onSelect, onHover }) {
		Object.assign(this, { labels, onSelect, matches: null, rows: [] });
		this.pane = byId("graph");
		this.canvas = byId("frames");
		this.pane.addEventListener("scroll", () => this.draw());
		this.canvas.addEventListener("mousemove", event => {
			const node = this.nodeAt(event);

			this.canvas.style.cursor = node ? "pointer" : "";
			onHover(node, event);
		});
		this.canvas.addEventListener("mouseleave", () => onHover(null));
		this.canvas.addEventListener("click", event => {
			const node = this.nodeAt(event);

			onHover(null);
			if (node)
				this.zoomTo(node);
		});
		new ResizeObserver(() => this.view && this.layOut()).observe(this.pane);
	}

	// Stays at the same place if the new view has it.
	show(view) {
		const keepsPlace = this.view && this.view.isBottomUp === view.isBottomUp;

		this.zoom = keepsPlace ? view.follow(this.zoom) : view.root;
		this.selected = keepsPlace ? view.follow(this.selected) : view.root;
		this.view = view;
		this.layOut();
		this.select(this.selected);
	}

	zoomTo(node) {
		this.zoom = node;
		this.layOut();
		this.select(node);
	}

	select(node) {
		if (!this.boxOf(node) && node !== this.zoom) {
			this.zoomTo(node);
			return;
		}
		this.selected = node;
		this.placeCursor();
		byId("cursor").scrollIntoView({ block: "nearest" });
		this.onSelect(node);
	}

	moveUp() {
		const { parent } = this.selected;

		if (parent && parent.depth < this.zoom.depth)
			this.zoomTo(parent);
		else if (parent)
			this.select(parent);
	}

	moveDown() {
		this.select(this.view.children(this.selected)[0] || this.selected);
	}

	// To a sibling, however narrow, or else to the next frame in the row.
	moveAcross(by) {
		const node = this.selected;
		const siblings = node.parent ? this.view.children(node.parent) : [];
		const row = this.rows[node.depth].filter(box => box.node).map(box => box.node);

		this.select(siblings[siblings.indexOf(node) + by] || row[row.indexOf(node) + by] || node);
	}

	boxOf(node) {
		return (this.rows[node.depth] || []).find(box => box.node === node);
	}

	nodeAt({ offsetX, offsetY }) {
		const row = this.rows[Math.floor((offsetY + this.pane.scrollTop) / ROW_HEIGHT)] || [];
		const found = row.find(box => offsetX >= box.x && offsetX < box.x + box.width);

		return found && found.node;
	}

	layOut() {
		const width = this.pane.clientWidth;

		this.rows = [];
		for (let node = this.zoom; node; node = node.parent)
			this.rows[node.depth] = [{ node, x: 0, width }];
		for (let row = this.rows[this.zoom.depth]; (row = this.rowBelow(row, width)).length;)
			this.rows.push(row);
		byId("extent").style.height = `${this.rows.length * ROW_HEIGHT}px`;
		this.placeCursor();
		this.draw();
	}

	rowBelow(above, fullWidth) {
		const row = [];

		for (const box of above.filter(other => other.node)) {
			let x = box.x, rest = 0;

			for (const node of this.view.children(box.node)) {
				const width = fullWidth * node.share / this.zoom.share;

				if (width >= NARROWEST) {
					row.push({ node, x, width });
					x += width;
				} else {
					rest += width;
				}
			}
			if (rest >= 1)
				row.push({ node: null, x, width: rest });
		}
		return row;
	}

	placeCursor() {
		const box = this.selected.parent && this.boxOf(this.selected), cursor = byId("cursor");

		cursor.hidden = !box;
		if (box) {
			Object.assign(cursor.style, {
				left: `${box.x}px`,
				top: `${box.node.depth * ROW_HEIGHT - 1}px`,
				width: `${box.width}px`,
				height: `${ROW_HEIGHT + 1}px`,
			});
		}
	}

	draw() {
		const { clientWidth, clientHeight, scrollTop } = this.pane;
		const context = fitCanvas(this.canvas, clientWidth, clientHeight);
		const palette = new Palette();
		const end = Math.min(this.rows.length, (scrollTop + clientHeight) / ROW_HEIGHT);

		this.canvas.style.height = `${clientHeight}px`;
		context.font = `12px ${palette.plain("mono")}`;
		context.textBaseline = "middle";
		this.letterWidth = context.measureText("m").width;
		this.greatestChange = this.view.tallies.length > 1 && this.findGreatestChange();
		for (let depth = Math.floor(scrollTop / ROW_HEIGHT); depth < end; depth++) {
			for (const box of this.rows[depth])
				this.drawBox(context, palette, box, depth * ROW_HEIGHT - scrollTop);
		}
	}

	findGreatestChange() {
		return this.rows.slice(this.zoom.depth).flat().reduce(
			(most, { node }) => node ? Math.max(most, Math.abs(changeOf(node.total))) : most,
			STRONG_CHANGE * Math.max(...this.zoom.total.map(amount => amount.level)));
	}

	drawBox(context, palette, { node, x, width }, y) {
		const [name, kind] = node && node.parent ? this.labels[node.label] : ["all", "other"];
		const isDim = !node || (this.matches ? !this.matches[node.label] : node.depth < this.zoom.depth);
		const left = Math.round(x), room = Math.round(x + width) - left - 1;
		const letters = Math.floor((room - 2 * TEXT_MARGIN) / this.letterWidth);

		context.globalAlpha = isDim ? 0.35 : 1;
		if (node && this.greatestChange)
			context.fillStyle = palette.change(changeOf(node.total) / this.greatestChange);
		else
			context.fillStyle = palette.frame(kind, kind === "other" ? "" : name);
		context.fillRect(left, y, Math.max(room, 1), ROW_HEIGHT - 1);
		if (!node || letters < Math.min(3, name.length))
			return;
		context.globalAlpha = isDim ? 0.6 : 1;
		context.fillStyle = palette.plain("frame-ink");
		context.fillText(shorten(name, kind, letters), left + TEXT_MARGIN, y + ROW_HEIGHT / 2, room - TEXT_MARGIN);
	}
}
