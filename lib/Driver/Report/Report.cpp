// The JSON report. docs/reports.md describes its fields.

#include "Report.h"

using namespace amp;
using namespace amp::report;

static constexpr int kReportVersion = 1;

/// JSON has no such numbers. Python's float() and JavaScript's Number() read
/// these strings.
static Json makeNumber(double value) {
  if (std::isfinite(value))
    return value;
  return std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
}

/// A count that is a double only because it could overflow.
static Json makeCount(double value) {
  return value < 0x1p63 ? Json(static_cast<int64_t>(value)) : makeNumber(value);
}

static Json makeRange(std::optional<Interval> range) {
  if (!range || *range == Interval() || range->lo > range->hi)
    return nullptr;
  return {makeNumber(range->lo), makeNumber(range->hi)};
}

static Json makeText(llvm::StringRef text) {
  return text.empty() ? Json() : Json(text.str());
}

static Json makeSource(const std::optional<SourceLine> &source) {
  if (!source)
    return nullptr;
  return {{"file", source->file},
          {"line", source->line},
          {"code", makeText(source->code)}};
}

static const char *getName(Ground ground) {
  switch (ground) {
  case Ground::List:
    return "list";
  case Ground::UserList:
    return "user_list";
  case Ground::Unlisted:
    return "unlisted";
  case Ground::NoLowForm:
    return "no_low_form";
  case Ground::Pin:
    return "pin";
  case Ground::UnfitConstant:
    return "unfit_constant";
  case Ground::Guard:
    return "guard";
  case Ground::FedFromWide:
    return "fed_from_wide";
  case Ground::FedFromAllow:
    return "fed_from_allow";
  case Ground::NotFed:
    return "not_fed";
  case Ground::Casts:
    return "casts";
  case Ground::Roofline:
    return "roofline";
  case Ground::Region:
    return "region";
  }
  llvm_unreachable("every ground has a name");
}

Json report::makeNodeJson(const Job &job, const Outcome &outcome,
                          const Node &node) {
  return {
      {"name", node.name},
      {"op", node.op},
      {"list", node.list},
      {"type", node.type},
      {"reason", node.reason},
      {"ground", node.ground ? Json(getName(*node.ground)) : Json()},
      {"hazard", makeText(node.hazard)},
      {"cause", node.cause ? Json(outcome.nodes[*node.cause].name) : Json()},
      {"bounds", makeRange(node.bounds)},
      {"measured", makeRange(getMeasuredRange(job, node))},
      {"flops", makeCount(node.flops)},
      {"source", makeSource(node.line)},
      {"help", makeText(findRemedy(job, node))}};
}

static Json makeCasts(const Outcome &outcome) {
  std::vector<const Node *> casts;
  for (const Node &node : outcome.nodes)
    if (node.kind == Kind::Cast)
      casts.push_back(&node);
  llvm::stable_sort(
      casts, [](const Node *a, const Node *b) { return a->bytes > b->bytes; });
  Json list = Json::array();
  for (const Node *cast : casts) {
    Json readers = Json::array();
    for (Outcome::Index user : cast->users)
      readers.push_back(outcome.nodes[user].name);
    list.push_back(
        {{"source",
          cast->inputs.empty() ? "" : outcome.nodes[cast->inputs[0]].name},
         {"readers", std::move(readers)},
         {"from", cast->from},
         {"to", cast->type},
         {"bytes", makeCount(cast->bytes)}});
  }
  return list;
}

static Json makeEstimate(const std::optional<Estimate> &estimate) {
  if (!estimate)
    return nullptr;
  return {{"basis", "an estimate from a roofline model; nothing was measured"},
          {"gpu", estimate->gpu},
          {"target", "sm_" + std::to_string(estimate->sm)},
          {"f32_seconds", makeNumber(estimate->wideSeconds)},
          {"mixed_seconds", makeNumber(estimate->mixedSeconds)},
          {"islands_put_back", estimate->islandsPutBack}};
}

static Json makeCalibration(const std::optional<Calibration> &calibration) {
  if (!calibration)
    return nullptr;
  return {{"samples", calibration->samples},
          {"synthetic", calibration->synthetic},
          {"pinned_for_range", calibration->pinnedForRange},
          {"pinned_for_error", calibration->pinnedForError},
          {"runs", calibration->runs}};
}

static Json makeFault(const std::optional<Verdict::Fault> &fault) {
  if (!fault)
    return nullptr;
  Json operands = Json::array();
  for (Interval range : fault->operandRanges)
    operands.push_back(makeRange(range));
  return {{"node", fault->node},
          {"op", fault->op},
          {"kind", fault->kind},
          {"operand_ranges", std::move(operands)},
          {"result_range", makeRange(fault->resultRange)},
          {"fix", fault->fix}};
}

static Json makeVerdict(const std::optional<Verdict> &verdict) {
  if (!verdict)
    return nullptr;
  Json outputs = Json::array();
  for (const Verdict::Output &output : verdict->outputs)
    outputs.push_back(
        {{"name", output.name},
         {"passed", output.error <= output.tolerance},
         {"error", makeNumber(output.error)},
         {"tolerance", makeNumber(output.tolerance)},
         {"judged_at", makeText(output.judgedAt)},
         {"agreement",
          output.agreement ? makeNumber(*output.agreement) : Json()}});
  return {{"passed", verdict->passed},
          {"samples", verdict->samples},
          {"synthetic", verdict->synthetic},
          {"outputs", std::move(outputs)},
          {"fault", makeFault(verdict->fault)}};
}

static Json makeSummary(const Job &job) {
  const Outcome &after = job.outcome;
  // A job that only checks records the model once.
  bool transformed = !job.arrival.nodes.empty();
  Json notes = Json::array();
  if (transformed && !after.nodes.empty())
    for (const Note &note : makeNotes(job))
      notes.push_back({{"text", note.text}, {"help", makeText(note.help)}});
  return {{"ops", after.summary.ops},
          {"low_ops", after.summary.lowOps},
          {"casts", after.summary.casts},
          {"low_flops_share", after.summary.getLowShare()},
          {"weight_bytes_before", job.before.weightBytes},
          {"weight_bytes_after", after.summary.weightBytes},
          {"tensor_bytes_before",
           makeCount((transformed ? job.arrival : after).tensorBytes)},
          {"tensor_bytes_after", makeCount(after.tensorBytes)},
          {"notes", std::move(notes)}};
}

Json report::makeOverview(const Job &job, ExitStatus status) {
  Json diagnostics = Json::array();
  for (const Message &message : job.diagnostics.getMessages())
    diagnostics.push_back(
        {{"severity", message.severity},
         {"kind", message.isShapeError ? Json("shape") : Json()},
         {"node", message.node},
         {"place", message.place},
         {"message", message.text},
         {"notes", message.notes},
         {"source", makeSource(message.source)},
         {"note_sources",
          llvm::map_to_vector<0>(message.noteSources, makeSource)}});
  return {{"version", kReportVersion},
          {"status", status == ExitStatus::Done     ? "ok"
                     : status == ExitStatus::Missed ? "missed"
                                                    : "error"},
          {"model", job.options.path},
          {"dtype", job.policy.dtype},
          {"diagnostics", std::move(diagnostics)},
          {"shapes", makeProofJson(job.proof)},
          {"summary", makeSummary(job)},
          {"ops", Json::array()},
          {"casts", Json::array()},
          {"estimate", makeEstimate(job.paintLog.estimate)},
          {"calibration", makeCalibration(job.findings.calibration)},
          {"verify", makeVerdict(job.findings.verdict)}};
}

void amp::writeReport(const Job &job, ExitStatus status, llvm::StringRef path,
                      llvm::raw_ostream &os) {
  if (isHtml(path))
    return writePage(job, status, os);
  Json report = makeOverview(job, status);
  for (const Node &node : job.outcome.getOps())
    report["ops"].push_back(makeNodeJson(job, job.outcome, node));
  report["casts"] = makeCasts(job.outcome);
  os << report.dump(2, ' ', /*ensure_ascii=*/true,
                    Json::error_handler_t::replace)
     << "\n";
}
