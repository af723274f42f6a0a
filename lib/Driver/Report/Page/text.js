// The report's data, and the pieces that every panel is built from. Text from a model only
// ever becomes a text node or a key of a Map.

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const nodes = report.nodes;
nodes.forEach((node, index) => Object.assign(node, {index, users: [], faulty: false}));
for (const node of nodes) {
  node.inputs = node.inputs.map((index) => nodes[index]);
  node.cause = nodes[node.cause] ?? null;
  node.owner = nodes[node.owner] ?? null;
  for (const input of node.inputs) input.users.push(node);
}

// Okabe and Ito's hues, which stay apart under each kind of colour blindness.
const COLOURS = new Map([
  ["f16", {fill: "#8ecdf1", line: "#0072b2"}],
  ["bf16", {fill: "#7fceb9", line: "#007a59"}],
  ["f32", {fill: "#f3c566", line: "#b36b00"}],
  ["f64", {fill: "#e2b0cc", line: "#a04a7b"}],
  ["other", {fill: "#dfe3e7", line: "#98a1aa"}],
]);
const familyOf = (node) => (COLOURS.has(node.type) ? node.type : "other");
const colourOf = (node) => COLOURS.get(familyOf(node));

/** Children may be elements, strings or lists of them; null, false and "" are left out. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  return fill(made, children);
}

function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity))
    if (child) parent.append(child);
  return parent;
}

function button(className, action, ...children) {
  const made = element("button", className, children);
  made.addEventListener("click", action);
  return made;
}

function chip(type, text = type) {
  const made = element("span", "chip", text);
  made.style.background = colourOf({type}).fill;
  return made;
}

/** A row for each [label, value] that has a value. */
function facts(rows) {
  const given = rows.filter(([, value]) => value);
  return element(
    "table", "",
    given.map(
      ([label, value]) => element("tr", "", element("th", "", label), element("td", "", value))));
}

const section = (title, ...children) => [element("h3", "", title), children];

/** Builds rows only as they are asked for, since there may be tens of thousands. */
function pagedList(items, makeRow, pageSize = 100) {
  const list = element("div", "");
  let shown = 0;
  const more = button("more", showPage);
  function showPage() {
    more.remove();
    list.append(...items.slice(shown, (shown += pageSize)).map(makeRow));
    more.textContent = `Show more (${formatCount(items.length - shown)} left)`;
    if (shown < items.length) list.append(more);
  }
  showPage();
  return list;
}

function nodeRow(node, detail = node.reason) {
  const title = node.kind === "cast" ? element("span", "chip cast", labelOf(node)) :
                                       [chip(node.type), element("b", "", node.op)];
  return button(
    "row", () => reveal(node), element("span", "", title, node.name), element("small", "", detail));
}

const labelOf = (node) => (node.kind === "cast" ? `${node.from} → ${node.type}` : node.op);
const formatCount = (count) => count.toLocaleString("en");
const countOf = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
// Rounding down keeps 100% for when it is true.
const formatShare = (share) => `${(Math.floor(share * 1000) / 10).toFixed(1)}%`;

function formatScaled(value, units) {
  let step = 0;
  for (; value >= 1000 && step + 1 < units.length; ++step) value /= 1000;
  return `${Number(value).toFixed(step ? 1 : 0)} ${units[step]}`;
}
const formatBytes = (bytes) => formatScaled(bytes, ["B", "kB", "MB", "GB"]);
const formatFlops = (flops) => formatScaled(flops, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"]);
const formatSeconds = (seconds) => formatScaled(seconds * 1e9, ["ns", "µs", "ms", "s"]);

function formatNumber(given) {
  const value = Number(given);
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "∞");
  const rounded = Number(value.toPrecision(4));
  const plain = !value || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e6);
  return plain ? String(rounded) : rounded.toExponential();
}
const formatRange = (range) => range && `[${range.map(formatNumber).join(", ")}]`;
