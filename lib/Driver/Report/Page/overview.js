// What is said of the whole job: the header, and the tabs for the summary and the casts.

const nodesByName = new Map();
// A cast may have the name of the op that it follows.
for (const node of nodes)
  if (node.name && nodesByName.get(node.name)?.kind !== "op") nodesByName.set(node.name, node);

function nodeLink(name) {
  const node = nodesByName.get(name);
  return node ? button("link", () => reveal(node), name) : name;
}

function markFaults() {
  const errors = report.diagnostics.filter(({severity}) => severity === "error");
  const names = [...errors.map(({node}) => node), report.verify?.fault?.node];
  const faulty = names.map((name) => nodesByName.get(name)).filter(Boolean);
  for (const node of faulty) node.faulty = true;
  return faulty;
}

function showHeader() {
  const {summary, status} = report;
  document.title = `${report.model} - amp-opt`;
  byId("model").textContent = report.model;
  byId("status")
    .textContent = {ok: "done", missed: "tolerance or share missed", error: "failed"}[status];
  byId("status").className = status;
  if (!report.decided) return;
  const figure = (value, label) =>
    element("div", "", element("b", "", value), element("small", "", label));
  const change = (name) => ["before", "after"]
                             .map((when) => formatBytes(summary[`${name}_${when}`]))
                             .join(" → ");
  fill(
    byId("figures"),
    figure(`${formatCount(summary.low_ops)} of ${formatCount(summary.ops)}`, "ops low"),
    figure(
      nodes.some((node) => node.flops) ? formatShare(summary.low_flops_share) : "no",
      "matmul and convolution FLOPs low"),
    figure(formatCount(summary.casts), summary.casts === 1 ? "cast" : "casts"),
    figure(change("weight_bytes"), "weights"),
    figure(change("tensor_bytes"), "intermediate tensors"));
}

const describeSamples = ({samples, synthetic}) =>
  countOf(samples, synthetic ? "synthetic sample" : "sample");

const describeSource = (source) => source &&
  element("p", "source", `${source.file}:${source.line}${source.code ? `: ${source.code}` : ""}`);

function describeDiagnostic({severity, node, message, notes, source, note_sources}) {
  const describeNote = (note, index) => element(
    "div", "", element("p", note.startsWith("help: ") ? "" : "faint", note),
    describeSource(note_sources[index]));
  return element(
    "div", `note ${severity}`, element("b", "", `${severity}: `), message, describeSource(source),
    notes.map(describeNote), nodesByName.has(node) && element("p", "", nodeLink(node)));
}

function describeProof({proved, inferred, unseen, requirements}) {
  const describeRequirement = ({text, node}) =>
    element("div", "note", text, nodesByName.has(node) && element("p", "", nodeLink(node)));
  return section(
    "Shapes",
    element(
      "p", "", `${countOf(proved, "op")} proved, `,
      inferred > 0 && `${formatCount(inferred)} passed by their format's own inference, `,
      `${formatCount(unseen)} not seen into.`),
    requirements.map(describeRequirement));
}

function describeVerdict(verdict) {
  const {fault, passed} = verdict;
  const describeOutput = (output) => element(
    "div", `note ${output.passed ? "" : "error"}`, element("b", "", output.name),
    ": relative L2 error ",
    element("span", output.passed ? "" : "failed", formatNumber(output.error)),
    `, tolerance ${formatNumber(output.tolerance)}`,
    output.judged_at &&
      element(
        "p", "faint", "judged at ", nodeLink(output.judged_at),
        output.agreement !== null &&
          `; ${formatShare(output.agreement)} of its selection agrees, in any order`));
  const what =
    new Map([["inf", "an infinity"], ["nan", "a NaN"]]).get(fault?.kind) ?? "the jump in error";
  return section(
    "Verification",
    element(
      "p", passed ? "" : "failed",
      `${passed ? "Passed" : "Failed"} on ${describeSamples(verdict)}.`),
    pagedList([...verdict.outputs].sort((a, b) => a.passed - b.passed), describeOutput, 10),
    fault &&
      element("p", "", `The first op to give ${what} is ${fault.op} `, nodeLink(fault.node), "."),
    fault && facts([
      [
        "Operands in f32",
        fault.operand_ranges.map((range) => formatRange(range) ?? "unknown").join(", ")
      ],
      ["Result in f32", formatRange(fault.result_range)],
      ["Fix", fault.fix],
    ]));
}

function describeEstimate(estimate) {
  return section(
    "Roofline estimate",
    element(
      "p", "faint",
      `From a model of the ${estimate.gpu} (${estimate.target}). Nothing was measured.`),
    facts([
      ["In f32", formatSeconds(estimate.f32_seconds)],
      ["Converted", formatSeconds(estimate.mixed_seconds)],
      ["Islands put back in f32", formatCount(estimate.islands_put_back)],
    ]));
}

function describeCalibration(calibration) {
  return section("Calibration", facts([
                   ["Data", describeSamples(calibration)],
                   ["Pinned for range", countOf(calibration.pinned_for_range, "op")],
                   ["Pinned for error", countOf(calibration.pinned_for_error, "op")],
                   ["Runs of the model", formatCount(calibration.runs)],
                 ]));
}

const GROUNDS = new Map([
  ["list", "by its list"],
  ["user_list", "by your list entry"],
  ["unlisted", "on no list, or f64"],
  ["no_low_form", "no low form"],
  ["pin", "pinned"],
  ["unfit_constant", "a constant does not fit"],
  ["guard", "guarded"],
  ["fed_from_wide", "fed from a wide op"],
  ["fed_from_allow", "fed from an allow op"],
  ["not_fed", "no allow op feeds it"],
  ["casts", "the cheaper type, casts included"],
  ["region", "the program asks for f32"],
  ["roofline", "its casts cost more than it gains"],
]);

/** A row for each type and kind of reason, which leads to its ops. */
function describeDecisions() {
  const tallies = new Map();
  for (const node of nodes.filter(({ground}) => ground)) {
    node.tag = `is:${[node.type, node.ground, node.hazard].filter(Boolean).join(":")};`;
    if (!tallies.has(node.tag)) tallies.set(node.tag, {node, count: 0});
    tallies.get(node.tag).count += 1;
  }
  const makeRow = ({node, count}) => button(
    "row", () => searchFor(node.tag),
    element(
      "span", "", chip(node.type), GROUNDS.get(node.ground), node.hazard && `: ${node.hazard}`,
      element("span", "amount", formatCount(count))));
  const ranked = [...tallies.values()].sort(
    (a, b) => a.node.type.localeCompare(b.node.type) || b.count - a.count);
  return ranked.length > 0 && section("Decisions", ranked.map(makeRow));
}

function showSummary() {
  const {diagnostics, shapes, summary, verify, estimate, calibration} = report;
  const isError = ({severity}) => severity === "error";
  const [errors, others] = [diagnostics.filter(isError), diagnostics.filter((it) => !isError(it))];
  const describeNote = ({text, help}) =>
    element("div", "note", text, help && element("p", "faint", `help: ${help}`));
  const wide = nodes.filter((node) => node.flops && (node.type === "f32" || node.type === "f64"));
  fill(
    byId("summary"),
    errors.length > 0 && section("Errors", pagedList(errors, describeDiagnostic, 20)),
    !report.decided && nodes.length > 0 &&
      element("p", "faint", "The graph shows the model as it arrived."),
    shapes && describeProof(shapes), verify && describeVerdict(verify),
    summary.notes.length > 0 && section("Notes", summary.notes.map(describeNote)),
    describeDecisions(), calibration && describeCalibration(calibration),
    estimate && describeEstimate(estimate),
    others.length > 0 && section("Warnings and repairs", pagedList(others, describeDiagnostic, 20)),
    report.decided && wide.length > 0 &&
      section(
        "Wide matmuls and convolutions, by FLOPs",
        pagedList(wide.sort((a, b) => b.flops - a.flops), (node) => nodeRow(node), 5)));
  if (!byId("summary").firstChild)
    fill(byId("summary"), element("p", "faint", "There is nothing to note."));
}

function showCasts() {
  const casts = nodes.filter((node) => node.kind === "cast").sort((a, b) => b.bytes - a.bytes);
  const total = casts.reduce((sum, cast) => sum + cast.bytes, 0);
  const makeRow = (cast) => {
    const [first, ...others] = cast.users;
    const row = nodeRow(
      cast,
      first && `for ${first.op} ${first.name}${others.length ? ` and ${others.length} more` : ""}`);
    const bar = element("span", "bar");
    bar.style.width = `${(100 * cast.bytes) / (casts[0].bytes || 1)}%`;
    row.firstChild.append(element("span", "amount", formatBytes(cast.bytes)));
    row.append(bar);
    return row;
  };
  fill(
    byId("casts"),
    element(
      "p", "faint",
      `${countOf(casts.length, "cast")}: ${
        formatBytes(total)} read and written. A dynamic size counts as 64.`),
    pagedList(casts, makeRow));
}
