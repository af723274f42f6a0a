// The tree that the graph folds along. An item is a leaf, which has a node, or a group,
// which has children: a name scope, a control-flow op, one of its bodies, or a run of
// neighbours in a scope that is too large to read.

const DEEPEST_SCOPE = 16;
const MOST_CHILDREN = 80;
const LONGEST_RUN = 40;

/** "a/b/op" is in a/b, and so is "a.b.op". One dot is more often a serial number. */
function splitName(name) {
  const separator = name.includes("/") ? "/" : ".";
  const parts = name.split(separator).filter(Boolean);
  if (separator === "." && parts.length < 3) return {scopes: [], base: name};
  return {scopes: parts.slice(0, -1).slice(0, DEEPEST_SCOPE), base: parts.at(-1) ?? name};
}

/** PyTorch writes "model: Net/model.fc: Linear/linear_1: aten.linear" for the scope model/fc. */
function splitNamespace(namespace) {
  const parts = namespace.split("/");
  if (parts.at(-1).includes(": ")) parts.pop();
  const names = parts.map((part) => part.split(": ")[0]).filter(Boolean).slice(0, DEEPEST_SCOPE);
  return names.map(
    (name, at) =>
      (at && name.startsWith(`${names[at - 1]}.`) ? name.slice(names[at - 1].length + 1) : name));
}

function sharedStart(a, b) {
  const differs = a.findIndex((scope, at) => scope !== b[at]);
  return differs < 0 ? a : a.slice(0, differs);
}

/** Gives each drawn node its `scopes`, and the `base` name that it has there. */
function assignScopes(drawn) {
  const isBorder = ({kind}) => kind === "input" || kind === "output";
  const isCast = ({kind}) => kind === "cast" || kind === "conversion";
  let before = [];
  let unplaced = [];
  for (const node of drawn) {
    // A cast may be named for its operand, and belongs beside it.
    const unscoped = isBorder(node) || (isCast(node) && node.inputs.some(isBorder));
    Object.assign(node, unscoped ? {scopes: [], base: node.name} : splitName(node.name));
    if (unscoped || node.scopes.length) continue;
    if (node.namespace) {
      node.scopes = splitNamespace(node.namespace);
      // An exporter's optimiser makes nodes that have none. They go with their neighbours.
      for (const between of unplaced) between.scopes = sharedStart(before, node.scopes);
      [before, unplaced] = [node.scopes, []];
    } else if (isCast(node) && node.inputs[0]?.namespace) {
      node.scopes = node.inputs[0].scopes;
    } else {
      unplaced.push(node);
    }
  }
}

const makeGroup = (label, isScope = false) =>
  ({label, isScope, children: [], scopes: new Map(), open: false});

function enter(group, label) {
  if (!group.scopes.has(label)) {
    group.scopes.set(label, makeGroup(label, true));
    group.children.push(group.scopes.get(label));
  }
  return group.scopes.get(label);
}

/** Constants are not drawn: there is one for nearly every op, and its panel lists them. */
function gatherScopes() {
  const root = makeGroup("");
  const owners = new Set(nodes.map((node) => node.owner));
  const drawn = nodes.filter(({kind}) => kind !== "constant");
  assignScopes(drawn);
  for (const node of drawn) {
    const {scopes, base} = node;
    let group = root;
    if (node.owner) {
      group = enter(node.owner.bodies, node.body);
      group.isScope = false;
    }
    group = scopes.reduce(enter, group);
    if (owners.has(node)) {
      node.bodies = makeGroup(`${node.op} ${base}`);
      group.children.push(node.bodies);
      group = node.bodies;
    }
    node.leaf = {node, label: base};
    group.children.push(node.leaf);
  }
  return root;
}

/** A scope that holds one thing says nothing, so it gives way to it. */
function simplify(item) {
  if (!item.children) return item;
  item.children = item.children.map(simplify);
  const [only, second] = item.children;
  if (!only || second) return item;
  if (item.isScope) {
    only.label = `${item.label}/${only.label}`;
    return only;
  }
  if (only.isScope) {
    item.label = item.label ? `${item.label}: ${only.label}` : only.label;
    item.children = only.children;
  }
  return item;
}

function leavesOf(item, found = []) {
  if (item.node)
    found.push(item);
  else
    for (const child of item.children) leavesOf(child, found);
  return found;
}

/** For each place between two items, how many values pass it on their way to a later one. */
function countCrossings(items) {
  const places = new Map();
  items.forEach((item, place) => leavesOf(item).forEach(({node}) => places.set(node, place)));
  const crossings = new Array(items.length + 1).fill(0);
  for (const [node, place] of places) {
    crossings[place + 1] += 1;
    crossings[node.users.reduce((last, it) => Math.max(last, places.get(it) ?? 0), place) + 1] -= 1;
  }
  for (let place = 1; place < crossings.length; ++place) crossings[place] += crossings[place - 1];
  return crossings;
}

/** Cuts where the graph is narrowest, which tends to be between its blocks. */
function foldIntoRuns(items) {
  const crossings = countCrossings(items);
  const length = Math.min(LONGEST_RUN, Math.ceil(2 * Math.sqrt(items.length)));
  const runs = [];
  for (let start = 0, end; start < items.length; start = end) {
    end = Math.min(start + length, items.length);
    for (let place = end; end < items.length && place > start + length / 2; --place)
      if (crossings[place] < crossings[end]) end = place;
    const children = items.slice(start, end);
    const [first, last] = [children[0], children.at(-1)];
    const ends = [first.ends?.[0] ?? first.label, last.ends?.[1] ?? last.label];
    runs.push(first === last ? first : {...makeGroup(ends.join(" … ")), children, ends});
  }
  return runs;
}

/** Bounds each group's size, links it to its parent, and adds up what it holds. */
function finish(item, parent) {
  const node = item.node;
  Object.assign(item, {parent, depth: parent ? parent.depth + 1 : 0, types: new Map()});
  Object.assign(item, {ops: 0, casts: 0, faulty: false, matches: 0});
  if (node) {
    item.ops = Number(node.kind === "op");
    item.casts = Number(node.kind === "cast");
    item.faulty = node.faulty;
    if (item.ops) item.types.set(familyOf(node), 1);
    return item;
  }
  while (item.children.length > MOST_CHILDREN) item.children = foldIntoRuns(item.children);
  for (const child of item.children) {
    finish(child, item);
    item.ops += child.ops;
    item.casts += child.casts;
    item.faulty ||= child.faulty;
    for (const [type, count] of child.types)
      item.types.set(type, (item.types.get(type) ?? 0) + count);
  }
  return item;
}

function buildTree() {
  const root = finish(simplify(gatherScopes()), null);
  root.open = true;
  return root;
}

function setAllOpen(group, open) {
  for (const child of group.children)
    if (child.children) {
      child.open = open;
      setAllOpen(child, open);
    }
}

/** Opens one level after another for as long as at most `budget` items show. */
function openWithin(root, budget) {
  let shown = root.children.length;
  for (let level = root.children;;) {
    const groups = level.filter((item) => item.children);
    level = groups.flatMap((group) => group.children);
    shown += level.length - groups.length;
    if (!groups.length || shown > budget) return;
    for (const group of groups) group.open = true;
  }
}
