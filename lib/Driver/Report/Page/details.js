// The panel for what is selected: a node's decision, or what a group holds.

const nodeList = (title, list, detail) =>
  list.length > 0 && section(title, pagedList(list, (node) => nodeRow(node, detail(node)), 12));

function describeRanges({bounds, measured}) {
  return [
    bounds && `proved within ${formatRange(bounds)}`,
    measured && `measured ${formatRange(measured)}`
  ];
}

function describeNode(node) {
  const causes = new Set();
  for (let cause = node.cause; cause && !causes.has(cause); cause = cause.cause) causes.add(cause);
  const isFloatOp = node.kind === "op" && familyOf(node) !== "other";
  const shapeOf = (it) => it.shape;
  return [
    element(
      "h2", "", `${node.op} `,
      node.kind === "cast" ? element("span", "chip cast", labelOf(node)) : chip(node.type)),
    element("p", "name", node.name),
    node.reason && section("Reason", element("p", "reason", node.reason)),
    node.help && element("p", "faint", `help: ${node.help}`),
    facts([
      ["Scope", node.namespace && node.scopes.join(".")],
      ["Line", node.source && `${node.source.file}:${node.source.line}`],
      ["Code", node.source?.code],
      ["List", node.list],
      ["Hazard", node.hazard],
      ["Proved range", isFloatOp && (formatRange(node.bounds) ?? "no bound is known")],
      ["Measured range", formatRange(node.measured)],
      ["Shape", node.shape],
      ["Work", node.flops && formatFlops(node.flops)],
      [node.from ? "Moves" : "Size", node.bytes && formatBytes(node.bytes)],
      [
        "Inside",
        node.owner && button("link", () => reveal(node.owner), node.owner.name || node.owner.op)
      ],
    ]),
    nodeList(
      "Causes, down to the root", [...causes],
      (cause) => [cause.reason, ...describeRanges(cause)].filter(Boolean).join("; ")),
    nodeList("Reads", node.inputs, shapeOf),
    nodeList("Read by", node.users, shapeOf),
  ];
}

function describeGroup(group) {
  const inside = leavesOf(group).map(({node}) => node);
  const wide = inside.filter(({kind, type}) => kind === "op" && (type === "f32" || type === "f64"));
  const counts = [...COLOURS.keys()].filter((family) => group.types.has(family));
  return [
    element("h2", "", group.label),
    element("p", "", `${countOf(group.ops, "op")} and ${countOf(group.casts, "cast")}`),
    facts(counts.map((family) => [chip(family), formatCount(group.types.get(family))])),
    nodeList("Wide ops", wide, (node) => node.reason),
  ];
}

const describeControls = () =>
  [element("p", "", "Select an op to see why it has its type."),
   facts([
     ["Click a group", "unfold it; its title folds it"],
     ["Drag or scroll", "pan"],
     ["Ctrl + scroll", "zoom"],
     ["Enter in search", "go to the next match"],
   ]),
   element(
     "p", "faint",
     "The bar under a folded group shows its ops' types, and an edge has the colour of its " +
       "tensor. Constants are not drawn; an op lists those that it reads."),
];

/** `subject` is a node, a group or null. */
function showDetails(subject) {
  const describe = !subject ? describeControls : subject.children ? describeGroup : describeNode;
  fill(byId("details"), describe(subject)).scrollTop = 0;
}
