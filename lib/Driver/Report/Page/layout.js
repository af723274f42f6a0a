// Lays out the open groups, each on its own and the innermost first. An edge that crosses a
// group's border goes through a port on it, and so is a link in each group on its way.

const TITLE_HEIGHT = 24;
const MARGIN = 16;
// Further values share one port, which bounds the work on a densely connected graph.
const MOST_PORTS = 16;

const FONTS = {
  bold: "600 12px system-ui, sans-serif",
  small: "11px system-ui, sans-serif"
};
const ruler = document.createElement("canvas").getContext("2d");

function measure(text, font) {
  ruler.font = font;
  return Math.ceil(ruler.measureText(text).width);
}

const shorten = (text, most) =>
  text.length > most ? `${text.slice(0, most / 2 - 1)}…${text.slice(-most / 2)}` : text;

/** The two lines in an item's box, and the width that they need. */
function captionOf(item) {
  if (item.caption) return item.caption;
  const node = item.node;
  const [title, subtitle] = !node ?
    [item.label, countOf(item.ops, "op") + (item.casts ? `, ${countOf(item.casts, "cast")}` : "")] :
    node.kind === "cast" ? [labelOf(node), ""] :
                           [`${shorten(node.op, 28)}  ${shorten(node.type, 10)}`, item.label];
  const caption = {title: shorten(title, 42), subtitle: shorten(subtitle, 28)};
  caption.width = (node ? 18 : 36) +
    Math.max(measure(caption.title, FONTS.bold), measure(caption.subtitle, FONTS.small));
  return (item.caption = caption);
}

function resetGroups(group) {
  Object.assign(group, {links: [], linked: new Map(), entries: new Map(), exits: new Map()});
  for (const child of group.children) {
    child.serial = resetGroups.serial++;
    if (child.open) resetGroups(child);
  }
}
resetGroups.serial = 0;

/** The item that stands for a leaf: its outermost folded group, or itself. */
function shownAs(leaf) {
  let shown = leaf;
  for (let item = leaf; item; item = item.parent)
    if (item.children && !item.open) shown = item;
  return shown;
}

function portOf(ports, value, role) {
  const key = ports.has(value) || ports.size < MOST_PORTS ? value : "the rest";
  if (!ports.has(key))
    ports.set(key, {width: 0, height: 0, serial: resetGroups.serial++, [role]: true});
  return ports.get(key);
}

/** An end is an item of the group or one of its ports, and for an open item a port of that. */
function addLink(group, from, to, edge) {
  const [start, end] = [from.port ?? from.item, to.port ?? to.item];
  const key = `${start.serial} ${end.serial}`;
  if (!group.linked.has(key)) {
    const link = {from: from.item, to: to.item, fromPort: from.port, toPort: to.port, value: start};
    group.linked.set(key, Object.assign(link, {family: "other", ends: new Set()}));
    group.links.push(link);
  }
  const link = group.linked.get(key);
  link.ends.add(edge.source).add(edge.target);
  if (link.family === "other") link.family = edge.family;
}

/** Climbs from both ends to the group that holds both. */
function addEdge(edge) {
  let [from, to] = [{item: edge.source}, {item: edge.target}];
  while (from.item.parent !== to.item.parent) {
    if (from.item.depth >= to.item.depth) {
      const group = from.item.parent;
      const port = portOf(group.exits, edge.source, "isExit");
      addLink(group, from, {item: port}, edge);
      from = {item: group, port};
    } else {
      const group = to.item.parent;
      const port = portOf(group.entries, edge.source, "isEntry");
      addLink(group, {item: port}, to, edge);
      to = {item: group, port};
    }
  }
  addLink(from.item.parent, from, to, edge);
}

function layOutItem(item) {
  const caption = captionOf(item);
  if (!item.open) {
    item.width = Math.max(caption.width, 64);
    item.height = item.children ? 46 : caption.subtitle ? 36 : 20;
    return;
  }
  item.children.forEach(layOutItem);
  const vertices = [...item.entries.values(), ...item.children, ...item.exits.values()];
  const size = arrange(vertices, item.links, MARGIN);
  item.width = Math.max(size.width, caption.width);
  item.height = size.height + TITLE_HEIGHT;
  // Where the title is the wider, the content is centred under it.
  item.inset = (item.width - size.width) / 2;
  const offset = (end, port) => (port ? port.x + end.inset : end.width / 2);
  for (const link of item.links) {
    link.fromOffset = offset(link.from, link.fromPort);
    link.toOffset = offset(link.to, link.toPort);
    link.points = route(link);
    if (link.from.isEntry) link.points[1] -= TITLE_HEIGHT;
  }
}

/** Gives each shown item its place on the whole drawing. */
function placeItem(item, left, top) {
  Object.assign(item, {left, top});
  if (item.open)
    for (const child of item.children)
      placeItem(child, left + item.inset + child.x, top + TITLE_HEIGHT + child.y);
}

function layOut(root) {
  resetGroups(root);
  for (const node of nodes)
    for (const input of node.leaf ? node.inputs : []) {
      if (!input.leaf) continue;
      const [source, target] = [shownAs(input.leaf), shownAs(node.leaf)];
      // A comparison works in a float type, but that is not what it gives.
      if (source !== target) addEdge({source, target, family: familyOf({type: input.gives})});
    }
  if (root.children.length)
    layOutItem(root);
  else
    Object.assign(root, {width: 1, height: 1, inset: 0});
  placeItem(root, 0, 0);
}
