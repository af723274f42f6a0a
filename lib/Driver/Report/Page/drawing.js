// Paints the part of the laid-out graph that is in view. A canvas stays quick with ten
// thousand boxes, where as many elements would not.

const INK = "#1c232b";
const FAULT = "#b3261e";
const MATCH = "#f0e442";
// Below this scale text cannot be read, and costs the most.
const LEGIBLE = 0.35;

function traceLink(pen, {points, from, to}, left, top) {
  pen.moveTo(left + points[0], top + points[1]);
  for (let at = 2; at < points.length; at += 2) {
    const [x0, y0] = [left + points[at - 2], top + points[at - 1]];
    const [x1, y1] = [left + points[at], top + points[at + 1]];
    if (y1 < y0) {
      // It goes back up, so it goes around the side.
      const side = left + Math.max(from.x + from.width, to.x + to.width) + 8;
      pen.bezierCurveTo(x0, y0 + 14, side, y0 + 14, side, y0);
      pen.lineTo(side, y1);
      pen.bezierCurveTo(side, y1 - 16, x1, y1 - 16, x1, y1);
    } else {
      pen.bezierCurveTo(x0, (y0 + y1) / 2, x1, (y0 + y1) / 2, x1, y1);
    }
  }
  if (to.open || to.isExit) return;
  const [x, y] = [left + points.at(-2), top + points.at(-1)];
  pen.moveTo(x - 3.5, y - 5);
  pen.lineTo(x, y);
  pen.lineTo(x + 3.5, y - 5);
}

function drawLinks(pen, group, scene) {
  for (const link of group.links) {
    const touchesSelection = link.ends.has(scene.selected);
    pen.strokeStyle = COLOURS.get(link.family).line;
    pen.lineWidth = touchesSelection ? 3 : Math.max(1.2, 0.5 / scene.scale);
    pen.beginPath();
    traceLink(pen, link, group.left + group.inset, group.top + TITLE_HEIGHT);
    pen.stroke();
  }
}

function drawBox(pen, item, radius, fillStyle, strokeStyle, scene) {
  const outline = (grow, style, lineWidth) => {
    pen.beginPath();
    pen.roundRect(
      item.left - grow, item.top - grow, item.width + 2 * grow, item.height + 2 * grow,
      radius + grow);
    Object.assign(pen, {strokeStyle: style, lineWidth});
    pen.stroke();
  };
  // Marks keep their size on the screen, to be found from afar.
  const unit = 1 / Math.min(scene.scale, 1);
  if (item.matches && !item.open) outline(3 * unit, MATCH, 7 * unit);
  if (item.faulty && !item.open) outline(4 * unit, FAULT, 3 * unit);
  if (item === scene.selected) outline(unit, INK, 3 * unit);
  outline(0, strokeStyle, 2);
  pen.fillStyle = fillStyle;
  pen.fill();
}

function drawText(pen, text, font, x, y, textAlign) {
  Object.assign(pen, {font, textAlign, fillStyle: INK});
  pen.fillText(text, x, y);
}

function drawLeaf(pen, item, scene) {
  const {kind} = item.node;
  const {fill, line} = colourOf(item.node);
  if (kind === "cast")
    drawBox(pen, item, 10, "white", INK, scene);
  else
    drawBox(pen, item, kind === "input" || kind === "output" ? 18 : 4, fill, line, scene);
  if (scene.scale < LEGIBLE) return;
  const {title, subtitle} = item.caption;
  const middle = item.left + item.width / 2;
  drawText(pen, title, FONTS.bold, middle, item.top + (subtitle ? 15 : 14), "center");
  drawText(pen, subtitle, FONTS.small, middle, item.top + 29, "center");
}

/** The bar along its foot shows the types of the ops inside. */
function drawFolded(pen, item, scene) {
  drawBox(pen, item, 4, "white", "#6f7a86", scene);
  const height = scene.scale < LEGIBLE ? item.height : 11;
  let left = item.left;
  for (const [family, {fill}] of COLOURS) {
    const width = (item.width * (item.types.get(family) ?? 0)) / (item.ops || 1);
    pen.fillStyle = fill;
    pen.fillRect(left, item.top + item.height - height, width, height);
    left += width;
  }
  if (scene.scale < LEGIBLE) return;
  drawText(pen, "+", FONTS.bold, item.left + 12, item.top + 15, "center");
  drawText(pen, item.caption.title, FONTS.bold, item.left + 23, item.top + 15, "left");
  drawText(pen, item.caption.subtitle, FONTS.small, item.left + 23, item.top + 29, "left");
}

function drawItem(pen, item, scene) {
  const inView = item.left < scene.right && item.left + item.width > scene.left &&
    item.top < scene.bottom && item.top + item.height > scene.top;
  if (!inView) return;
  if (item.node) return drawLeaf(pen, item, scene);
  if (!item.open) return drawFolded(pen, item, scene);
  if (item.parent) drawBox(pen, item, 6, item.depth % 2 ? "white" : "#f4f6f8", "#c3cad2", scene);
  drawLinks(pen, item, scene);
  if (item.parent && scene.scale >= LEGIBLE) {
    pen.fillStyle = item.depth % 2 ? "#ffffffd0" : "#f4f6f8d0";
    pen.fillRect(item.left + 4, item.top + 3, measure(item.caption.title, FONTS.bold) + 22, 17);
    drawText(pen, "−", FONTS.bold, item.left + 12, item.top + 15, "center");
    drawText(pen, item.caption.title, FONTS.bold, item.left + 23, item.top + 15, "left");
  }
  for (const child of item.children) drawItem(pen, child, scene);
}
