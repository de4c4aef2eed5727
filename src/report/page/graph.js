// SPDX-License-Identifier: MIT
// The flame graph, root at the top. The canvas is only as tall as what is in sight.
/* global byId, changeOf, fitCanvas, hideTip, Palette, pathOf */
/* exported Graph */

const ROW_HEIGHT = 20;
const NARROWEST = 2; // pixels: narrower frames are drawn together, as one faint strip
const NARROWEST_CURSOR = 6;
const TEXT_MARGIN = 4;
const STRONG_CHANGE = 0.1; // of what is in view: less never gets the full colour
const ROOT_LABEL = { name: "all", hue: "other", offHue: "other" };

// Where room is short, the function says more than its module.
function shorten({ name, hue }, letters) {
	const bare = name.length > letters && hue !== "other" ? name.slice(name.indexOf("`") + 1) : name;

	return bare.length > letters ? `${bare.slice(0, letters - 1)}…` : bare;
}

class Graph {
	constructor({ onClick, onHover }) {
		this.rows = [];
		this.pane = byId("graph");
		this.canvas = byId("frames");
		this.pane.addEventListener("scroll", () => {
			hideTip();
			this.draw();
		});
		this.canvas.addEventListener("mousemove", event => {
			const node = this.nodeAt(event);

			this.canvas.style.cursor = node ? "pointer" : "";
			if (node)
				onHover(node, event);
			else
				hideTip();
		});
		this.canvas.addEventListener("mouseleave", hideTip);
		this.canvas.addEventListener("click", event => this.nodeAt(event) && onClick(this.nodeAt(event)));
		new ResizeObserver(() => this.scene && this.show(this.scene)).observe(this.pane);
	}

	show(scene) {
		this.scene = scene;
		this.layOut();
		this.placeCursor();
		this.draw();
	}

	// Scrolls to the selection, with a few of the frames under it.
	reveal() {
		const { scrollTop, clientHeight } = this.pane, top = this.scene.selected.depth * ROW_HEIGHT;
		const highest = top + Math.min(3 * ROW_HEIGHT, clientHeight) - clientHeight;

		if (top < scrollTop - ROW_HEIGHT || highest > scrollTop + 2 * ROW_HEIGHT)
			this.pane.scrollTop = top - clientHeight / 3;
		else
			this.pane.scrollTop = Math.min(Math.max(scrollTop, highest), top);
		this.draw();
	}

	// A sibling, however narrow, or else the next frame in the row.
	beside(node, by) {
		const siblings = node.parent ? this.scene.tree.children(node.parent) : [];
		const row = this.rows[node.depth].filter(box => box.node).map(box => box.node);

		return siblings[siblings.indexOf(node) + by] || row[row.indexOf(node) + by];
	}

	nodeAt({ offsetX, offsetY }) {
		const row = this.rows[Math.floor((offsetY + this.pane.scrollTop) / ROW_HEIGHT)] || [];
		const found = row.find(box => offsetX >= box.x && offsetX < box.x + box.width);

		return found && found.node;
	}

	layOut() {
		const { zoom, selected } = this.scene, width = this.pane.clientWidth;
		const pinned = new Set(pathOf(selected));

		this.rows = [];
		for (let node = zoom; node; node = node.parent)
			this.rows[node.depth] = [{ node, x: 0, width }];
		for (let row = this.rows[zoom.depth]; (row = this.rowBelow(row, width / zoom.share, pinned)).length;)
			this.rows.push(row);
		byId("extent").style.height = `${this.rows.length * ROW_HEIGHT}px`;
	}

	// The frames that lead to the selection are there however narrow they are.
	rowBelow(above, scale, pinned) {
		const row = [];

		for (const box of above.filter(other => other.node)) {
			let x = box.x, rest = 0;

			for (const node of this.scene.tree.children(box.node)) {
				const width = scale * node.share;

				if (width >= NARROWEST || pinned.has(node))
					row.push({ node, x: x + rest, width });
				if (width >= NARROWEST)
					x += width;
				else
					rest += width;
			}
			if (rest >= 1)
				row.push({ node: null, x, width: rest });
		}
		return row;
	}

	placeCursor() {
		const { selected } = this.scene, cursor = byId("cursor");
		const box = this.rows[selected.depth].find(other => other.node === selected);
		const width = Math.max(box.width, NARROWEST_CURSOR);

		cursor.hidden = !selected.parent;
		Object.assign(cursor.style, {
			left: `${Math.min(box.x, this.pane.clientWidth - width)}px`,
			top: `${selected.depth * ROW_HEIGHT - 1}px`,
			width: `${width}px`,
			height: `${ROW_HEIGHT + 1}px`,
		});
	}

	draw() {
		const { clientWidth, clientHeight, scrollTop } = this.pane;
		const context = fitCanvas(this.canvas, clientWidth, clientHeight);
		const palette = new Palette();
		const end = Math.min(this.rows.length, (scrollTop + clientHeight) / ROW_HEIGHT);

		this.canvas.style.height = `${clientHeight}px`;
		context.font = `12px ${palette.plain("mono")}`;
		context.textBaseline = "middle";
		context.strokeStyle = palette.plain("accent");
		this.letterWidth = context.measureText("m").width;
		this.greatestChange = this.scene.event.change && this.findGreatestChange();
		for (let depth = Math.floor(scrollTop / ROW_HEIGHT); depth < end; depth++) {
			for (const box of this.rows[depth])
				this.drawBox(context, palette, box, depth * ROW_HEIGHT - scrollTop);
		}
	}

	findGreatestChange() {
		const { zoom } = this.scene;

		return this.rows.slice(zoom.depth).flat().reduce(
			(most, { node }) => node ? Math.max(most, Math.abs(changeOf(node.total))) : most,
			STRONG_CHANGE * Math.max(...zoom.total.map(amount => amount.level)));
	}

	// From the top down, each with its height. Time off the CPU has as much of that as of the frame.
	layersOf(node, palette) {
		const { name, hue, offHue } = node && node.label || ROOT_LABEL, height = ROW_HEIGHT - 1;

		if (node && this.greatestChange)
			return [[palette.change(changeOf(node.total) / this.greatestChange), height]];
		const off = hue === offHue ? 0 : Math.round(height * this.scene.tree.offCpuPart(node));

		return [[palette.frame(hue, hue === "other" ? "" : name), height - off], [palette.frame(offHue, name), off]];
	}

	drawBox(context, palette, { node, x, width }, y) {
		const { choice, matches, zoom } = this.scene, marks = choice || matches;
		const label = node && node.label || ROOT_LABEL;
		const isDim = !node || (marks ? !marks.has(node) : node.depth < zoom.depth);
		const left = Math.round(x), room = Math.max(Math.round(x + width) - left - 1, 1);
		const letters = Math.floor((room - 2 * TEXT_MARGIN) / this.letterWidth);
		let top = y;

		context.globalAlpha = isDim ? 0.35 : 1;
		for (const [color, height] of this.layersOf(node, palette)) {
			context.fillStyle = color;
			context.fillRect(left, top, room, height);
			top += height;
		}
		if (choice && !isDim)
			context.strokeRect(left + 0.5, y + 0.5, room - 1, ROW_HEIGHT - 2);
		if (!node || letters < Math.min(3, label.name.length))
			return;
		context.globalAlpha = isDim ? 0.6 : 1;
		context.fillStyle = palette.plain("frame-ink");
		context.fillText(shorten(label, letters), left + TEXT_MARGIN, y + ROW_HEIGHT / 2, room - TEXT_MARGIN);
	}
}
