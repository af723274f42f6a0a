// Checks the names in local functions, which ONNX's inliner takes on trust.

#include "Functions/Calls.h"
#include "Graphs.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

/// `wanted` has the outputs that some call takes. ONNX's own bodies declare
/// optional ones that they do not produce.
static std::string findFaultInBody(onnx::FunctionProto &function,
                                   const llvm::StringSet<> &wanted) {
  llvm::StringSet<> inputs, results, outputs;
  for (const std::string &name : function.input())
    if (!name.empty() && !inputs.insert(name).second)
      return "has two inputs called '" + name + "'";
  for (const onnx::NodeProto &node : function.node())
    for (const std::string &name : node.output())
      if (!name.empty() &&
          (inputs.contains(name) || !results.insert(name).second))
        return "defines the value '" + name + "' twice";
  for (const std::string &name : function.output()) {
    if (wanted.contains(name) && !results.contains(name))
      return "has the output '" + name + "', which none of its nodes produces";
    if (!outputs.insert(name).second)
      return "has two outputs called '" + name + "'";
  }
  // Once inlined, such a name could be taken for one of the caller's.
  std::string fault;
  for (onnx::NodeProto &node : *function.mutable_node()) {
    auto require = [&](const std::string &name) {
      if (fault.empty() && !name.empty() && !inputs.contains(name) &&
          !results.contains(name))
        fault =
            llvm::formatv("reads '{0}' in {1} '{2}', but does not define it",
                          name, node.op_type(), getLabel(node));
    };
    llvm::for_each(node.input(), require);
    forEachCapture(node, require);
  }
  return fault;
}

std::string onnx_format::findNameFault(InlinedCalls &calls) {
  DenseMap<const onnx::FunctionProto *, llvm::StringSet<>> called;
  for (const InlinedCall &call : calls.calls) {
    const onnx::NodeProto &node = *call.site.node;
    const onnx::FunctionProto &function = *call.function;
    llvm::StringSet<> &wanted = called[&function];
    for (auto [given, name] : llvm::zip(node.output(), function.output()))
      if (!given.empty())
        wanted.insert(name);
    auto describeExcess = [&](StringRef what, int given, int most) {
      return llvm::formatv("the call '{0}' has {1} {2}, but the function '{3}' "
                           "has {4}",
                           getLabel(node), given, what, function.name(), most)
          .str();
    };
    if (node.input_size() > function.input_size())
      return describeExcess("inputs", node.input_size(), function.input_size());
    if (node.output_size() > function.output_size())
      return describeExcess("outputs", node.output_size(),
                            function.output_size());
  }
  for (onnx::FunctionProto &function : calls.functions)
    if (called.contains(&function))
      if (std::string fault = findFaultInBody(function, called[&function]);
          !fault.empty())
        return "the function '" + function.name() + "' " + fault;
  return {};
}
