// The HTML report: the files in Page/, with the job's data among them.

#include "Report.h"

using namespace amp;
using namespace amp::report;

static constexpr llvm::StringLiteral kPage =
#include "amp/Driver/ReportPage.inc"
    ;
static constexpr llvm::StringLiteral kPlaceForData = "\"DATA\"";

static const char *getName(Kind kind) {
  static constexpr std::array kNames = {"op",       "cast",  "conversion",
                                        "constant", "input", "output"};
  return kNames[llvm::to_underlying(kind)];
}

/// Nodes refer to each other by index, since names need not be unique.
static Json makeGraph(const Job &job, const Outcome &outcome) {
  Json graph = Json::array();
  for (const Node &node : outcome.nodes) {
    Json fields = makeNodeJson(job, outcome, node);
    fields["kind"] = getName(node.kind);
    fields["cause"] = node.cause ? Json(*node.cause) : Json();
    fields["owner"] = node.owner ? Json(*node.owner) : Json();
    fields["body"] = node.body.str();
    fields["inputs"] = llvm::to_vector(node.inputs);
    fields["namespace"] = node.scope;
    fields["tensors"] = llvm::to_vector(node.tensors);
    fields["gives"] = node.gives;
    fields["shape"] = node.shape;
    fields["from"] = node.from;
    fields["bytes"] = node.bytes;
    graph.push_back(std::move(fields));
  }
  return graph;
}

/// Shows control characters and invalid UTF-8 as the terminal does.
static void makeStringsPrintable(Json &value) {
  if (value.is_string())
    value = makePrintable(value.get_ref<const std::string &>());
  else if (value.is_structured())
    llvm::for_each(value, makeStringsPrintable);
}

void report::writePage(const Job &job, ExitStatus status,
                       llvm::raw_ostream &os) {
  Json data = makeOverview(job, status);
  // Where the passes failed, the model as it arrived shows the nodes at fault.
  bool decided = !job.outcome.nodes.empty();
  data["decided"] = decided;
  data["nodes"] = makeGraph(job, decided ? job.outcome : job.arrival);
  makeStringsPrintable(data);

  auto [head, tail] = kPage.split(kPlaceForData);
  os << head;
  // Without a '<', no text can end the script element or start a comment in it.
  for (char letter : data.dump(-1, ' ', /*ensure_ascii=*/true))
    if (letter == '<')
      os << "\\u003c";
    else
      os << letter;
  os << tail;
}
