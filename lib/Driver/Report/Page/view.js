// The window on the graph: panning, zooming, folding and picking.

const DRAG_THRESHOLD = 4;
const LARGEST_SCALE = 4;

class View {
  /** `onPick` is given the item that was clicked, or null. */
  constructor(canvas, root, onPick) {
    // A point of the drawing is at `point * scale + (x, y)` on the canvas.
    Object.assign(this, {canvas, root, onPick, x: 0, y: 0, scale: 1, selected: null});
    this.listen();
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  get width() {
    return this.canvas.clientWidth;
  }
  get height() {
    return this.canvas.clientHeight;
  }
  get scaleToFit() {
    return Math.min(
      1.2, this.width / (this.root.width + 20), this.height / (this.root.height + 20));
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      const {canvas, x, y, scale, selected} = this;
      const ratio = devicePixelRatio;
      [canvas.width, canvas.height] = [this.width * ratio, this.height * ratio];
      const pen = canvas.getContext("2d");
      pen.setTransform(scale * ratio, 0, 0, scale * ratio, x * ratio, y * ratio);
      const [left, top] = [-x / scale, -y / scale];
      const [right, bottom] = [left + this.width / scale, top + this.height / scale];
      drawItem(
        pen, this.root, {left, top, right, bottom, scale, selected: selected && shownAs(selected)});
    });
  }

  /** Puts a point of the drawing at a point of the canvas. */
  place(left, top, x, y, scale = this.scale) {
    Object.assign(this, {x: x - left * scale, y: y - top * scale, scale});
    this.redraw();
  }

  /** Some of the drawing always stays in view. */
  pan(dx, dy) {
    const clamp = (at, size, room) => Math.min(room - 40, Math.max(40 - size * this.scale, at));
    this.x = clamp(this.x + dx, this.root.width, this.width);
    this.y = clamp(this.y + dy, this.root.height, this.height);
    this.redraw();
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const scale = Math.min(LARGEST_SCALE, Math.max(this.scaleToFit / 2, this.scale * factor));
    this.place((x - this.x) / this.scale, (y - this.y) / this.scale, x, y, scale);
    this.pan(0, 0);
  }

  fit() {
    this.place(
      this.root.width / 2, this.root.height / 2, this.width / 2, this.height / 2, this.scaleToFit);
  }

  /** Lays out afresh, and shows the whole graph if it can be read, or else its start. */
  reset() {
    layOut(this.root);
    if (this.scaleToFit >= 0.7) return this.fit();
    const scale = Math.max(0.7, Math.min(1, this.width / this.root.width));
    let first = this.root;
    while (first.open && first.width * scale > this.width)
      first = first.children.reduce((a, b) => (b.top < a.top ? b : a));
    this.place(
      first.left + first.width / 2, first.top, this.width / 2, first.parent ? 40 : -20, scale);
  }

  /** The group's title stays where it is. */
  toggle(group) {
    const {x, y} = this.locate(group);
    group.open = !group.open;
    layOut(this.root);
    this.place(group.left + group.width / 2, group.top + TITLE_HEIGHT / 2, x, y);
  }

  /** Opens the groups around an item, and brings it to the middle. */
  show(item) {
    if (shownAs(item) !== item) {
      for (let group = item.parent; group; group = group.parent) group.open = true;
      layOut(this.root);
    }
    const middle = item.top + (item.open ? 0 : item.height / 2);
    this.place(
      item.left + item.width / 2, middle, this.width / 2, this.height / 2,
      Math.max(this.scale, 0.9));
  }

  /** Where on the canvas an item's title is. */
  locate(item) {
    return {
      x: (item.left + item.width / 2) * this.scale + this.x,
      y: (item.top + TITLE_HEIGHT / 2) * this.scale + this.y,
    };
  }

  /** The box under the pointer. Of an open group only the title counts. */
  pick({offsetX, offsetY}) {
    const [x, y] = [(offsetX - this.x) / this.scale, (offsetY - this.y) / this.scale];
    const holds = (it) =>
      x >= it.left && x <= it.left + it.width && y >= it.top && y <= it.top + it.height;
    let item = this.root;
    while (item?.open && (!item.parent || y > item.top + TITLE_HEIGHT))
      item = item.children.find(holds);
    return item ?? null;
  }

  listen() {
    const canvas = this.canvas;
    let press = null;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button || !event.isPrimary) return;
      press = {x: event.clientX, y: event.clientY, dragging: false};
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!event.isPrimary) return;
      if (!press) {
        const item = this.pick(event);
        canvas.style.cursor = item ? "pointer" : "";
        canvas.title =
          item?.node ? [item.node.name, item.node.reason].join("\n").trim() : item?.label ?? "";
        return;
      }
      const [dx, dy] = [event.clientX - press.x, event.clientY - press.y];
      if (!press.dragging && Math.hypot(dx, dy) < DRAG_THRESHOLD) return;
      press = {x: event.clientX, y: event.clientY, dragging: true};
      this.pan(dx, dy);
    });
    canvas.addEventListener("pointerup", (event) => {
      if (press && !press.dragging) this.onPick(this.pick(event));
      press = null;
    });
    canvas.addEventListener("pointercancel", () => (press = null));
    // A pinch on a touchpad arrives as the wheel with Ctrl.
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 32;
      const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
      if (event.ctrlKey || event.metaKey)
        this.zoom(Math.exp(-Math.max(-40, Math.min(40, dy)) / 120), event.offsetX, event.offsetY);
      else
        this.pan(-dx, -dy);
    }, {passive: false});
    const keys = new Map([
      ["ArrowLeft", () => this.pan(80, 0)],
      ["ArrowRight", () => this.pan(-80, 0)],
      ["ArrowUp", () => this.pan(0, 80)],
      ["ArrowDown", () => this.pan(0, -80)],
      ["+", () => this.zoom(1.5)],
      ["=", () => this.zoom(1.5)],
      ["-", () => this.zoom(1 / 1.5)],
      ["0", () => this.fit()],
    ]);
    canvas.addEventListener("keydown", (event) => {
      if (!keys.has(event.key) || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      keys.get(event.key)();
    });
  }
}
