// How large inlining would make a model. A few functions that each call the
// next twice stand for billions of nodes.

#include "Functions/Calls.h"
#include "amp/Support/Limits.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

/// Each call gets a copy of the constants in its function.
static constexpr double kMostGigabytes = 4;

namespace {
/// The counts are floats so that they cannot overflow.
struct Extent {
  /// Calls count as nodes here, since an empty function takes time too.
  double nodes = 0, bytes = 0;
  /// The attributes that take their value from the caller.
  double references = 0;
  int callDepth = 0, graphDepth = 0;

  void add(const Extent &other, double times = 1) {
    // Beyond every limit, but products of two stay finite.
    static constexpr double kMost = 1e30;
    nodes = std::min(nodes + other.nodes * times, kMost);
    bytes = std::min(bytes + other.bytes * times, kMost);
    references = std::min(references + other.references * times, kMost);
    callDepth = std::max(callDepth, other.callDepth);
    graphDepth = std::max(graphDepth, other.graphDepth);
  }
};

class ExpansionMeter {
public:
  explicit ExpansionMeter(const FunctionList &functions) : index(functions) {}

  Extent measure(const NodeList &nodes);

  /// Why the measuring stopped early, if it did.
  std::string fault;

private:
  Extent measure(const onnx::AttributeProto &attribute);
  Extent measure(const onnx::FunctionProto &function);

  FunctionIndex index;
  DenseMap<const onnx::FunctionProto *, Extent> known;
  SmallVector<const onnx::FunctionProto *> callers;
};
} // namespace

static std::string describeDepth(StringRef what) {
  return llvm::formatv("{0} would nest more than {1} deep, which is the limit",
                       what, limits::kNesting);
}

/// Fills in the graphs that a function is given wherever it may use them.
static void pass(const Extent &given, double uses, Extent &callee) {
  int callDepth = callee.callDepth + given.callDepth;
  int graphDepth = callee.graphDepth + given.graphDepth;
  callee.add(given, uses);
  callee.callDepth = callDepth;
  callee.graphDepth = graphDepth;
}

Extent ExpansionMeter::measure(const onnx::AttributeProto &attribute) {
  Extent extent;
  if (attribute.has_g())
    extent.add(measure(attribute.g().node()));
  for (const onnx::GraphProto &graph : attribute.graphs())
    extent.add(measure(graph.node()));
  extent.graphDepth += attribute.has_g() || !attribute.graphs().empty();
  return extent;
}

Extent ExpansionMeter::measure(const onnx::FunctionProto &function) {
  if (auto found = known.find(&function); found != known.end())
    return found->second;
  if (llvm::is_contained(callers, &function))
    fault = "the function '" + function.name() + "' calls itself";
  else if (callers.size() >= limits::kNesting)
    fault = describeDepth("calls");
  if (!fault.empty())
    return {};
  callers.push_back(&function);
  Extent extent = measure(function.node()), defaults;
  for (const onnx::AttributeProto &attribute : function.attribute_proto())
    defaults.add(measure(attribute));
  pass(defaults, extent.references, extent);
  callers.pop_back();
  extent.bytes += static_cast<double>(function.ByteSizeLong());
  extent.callDepth += 1;
  return known[&function] = extent;
}

Extent ExpansionMeter::measure(const NodeList &nodes) {
  Extent total;
  for (const onnx::NodeProto &node : nodes) {
    if (!fault.empty())
      break;
    Extent graphs;
    double references = 0;
    for (const onnx::AttributeProto &attribute : node.attribute()) {
      graphs.add(measure(attribute));
      references += !attribute.ref_attr_name().empty();
    }
    const onnx::FunctionProto *function = index.find(node);
    Extent own = function ? measure(*function) : Extent();
    double uses = function ? own.references : 1;
    own.references = references * uses;
    pass(graphs, uses, own);
    own.nodes += 1;
    total.add(own);
  }
  return total;
}

LogicalResult onnx_format::checkExpansion(const Model &model) {
  ExpansionMeter meter(model.proto->functions());
  Extent extent = meter.measure(model.proto->graph().node());
  std::string fault = meter.fault;
  if (fault.empty() && extent.callDepth > limits::kNesting)
    fault = describeDepth("calls");
  if (fault.empty() && extent.graphDepth > limits::kNesting)
    fault = describeDepth("control flow");
  if (fault.empty() && extent.nodes > limits::kNodes)
    fault =
        llvm::formatv("it would have more than {0} nodes, which is the limit",
                      limits::kNodes);
  if (fault.empty() && extent.bytes > kMostGigabytes * 1e9)
    fault = llvm::formatv("their copies would take more than {0:F0} GB, which "
                          "is the limit",
                          kMostGigabytes);
  if (fault.empty())
    return success();
  return model.error() << "cannot inline the model's functions: " << fault;
}
