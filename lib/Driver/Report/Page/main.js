// Joins the panels and the graph, and runs the search.

const SHOWN_AT_FIRST = 70;

const faults = markFaults();
const tree = buildTree();
const view = new View(byId("canvas"), tree, (item) => {
  if (item?.children) view.toggle(item);
  select(item, item?.node ?? item);
});

function select(item, subject) {
  view.selected = item;
  view.redraw();
  showDetails(subject);
}

/** A constant is not drawn, so the graph goes to its first reader. */
function reveal(node) {
  const leaf = node.leaf ?? node.users[0]?.leaf;
  if (leaf) view.show(leaf);
  select(node.leaf ?? null, node);
}

const tabs = [...document.querySelectorAll("[role=tab]")];

function showTab(name) {
  for (const tab of tabs) {
    tab.setAttribute("aria-selected", tab.dataset.panel === name);
    byId(tab.dataset.panel).hidden = tab.dataset.panel !== name;
  }
}

/** Every word must occur. Exact names come first, then names, then types and reasons. */
function findMatches(query, family) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const holdsAll = (text) => words.every((word) => text.includes(word));
  const matches = nodes.filter((node) => {
    node.words ??= [
      node.name, node.op, node.type, node.reason, node.tag, node.scopes?.join("."), ...node.tensors
    ].join(" ").toLowerCase();
    return (words.length || node.kind === "op") && (!family || familyOf(node) === family) &&
      holdsAll(node.words);
  });
  const rankOf = (node) => 2 *
      (node.name === query                 ? 0 :
         holdsAll(node.name.toLowerCase()) ? 1 :
                                             2) +
    (node.kind !== "op");
  return words.length ? matches.sort((a, b) => rankOf(a) - rankOf(b)) : matches;
}

function markMatches(item, matched) {
  item.matches = item.node ?
    Number(matched.has(item.node)) :
    item.children.reduce((sum, child) => sum + markMatches(child, matched), 0);
  return item.matches;
}

const found = {
  matches: [],
  next: 0
};

function search() {
  const [query, family, order] = ["search", "type", "order"].map((id) => byId(id).value.trim());
  const matches = findMatches(query, family);
  if (order) matches.sort((a, b) => b[order] - a[order]);
  Object.assign(found, {matches, next: 0});
  byId("count").textContent =
    query ? `${formatCount(matches.length)} found` : countOf(matches.length, "op");
  fill(byId("matches"), pagedList(matches, (node) => nodeRow(node)));
  byId("ops").scrollTop = 0;
  markMatches(tree, new Set(query || family ? matches : []));
  view.redraw();
}

function searchFor(query) {
  byId("search").value = query;
  byId("type").value = "";
  showTab("ops");
  search();
}

function showLegend() {
  const present = new Set(nodes.filter((node) => node.leaf).map(familyOf));
  const families = [...COLOURS.keys()].filter((family) => present.has(family));
  const nameOf = (family) => (family === "other" ? "not float" : family);
  fill(
    byId("legend"), families.map((family) => chip(family, nameOf(family))),
    element("span", "chip cast", "cast"));
  for (const family of families) byId("type").add(new Option(nameOf(family), family));
}

function setFolding(open) {
  setAllOpen(tree, open);
  view.reset();
}

const on = (id, event, action) => byId(id).addEventListener(event, action);
for (const tab of tabs) tab.addEventListener("click", () => showTab(tab.dataset.panel));
on("unfold", "click", () => setFolding(true));
on("fold", "click", () => setFolding(false));
on("fit", "click", () => view.fit());
on("zoom-in", "click", () => view.zoom(1.5));
on("zoom-out", "click", () => view.zoom(1 / 1.5));
on("type", "change", search);
on("order", "change", search);
on("search", "input", () => {
  showTab("ops");
  search();
});
on("search", "keydown", ({key}) => {
  if (key === "Enter" && found.matches.length)
    reveal(found.matches[found.next++ % found.matches.length]);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").select();
});

showHeader();
showLegend();
showSummary();
showCasts();
showDetails(null);
showTab("summary");
search();
openWithin(tree, SHOWN_AT_FIRST);
view.reset();
if (faults.length) reveal(faults[0]);

// For the browser's console, and for tests.
window.ampReport = {
  nodes,
  tree,
  view
};
