// Inlines a model's local functions. ONNX's inliner names the nodes, and saved
// policies hold those names.

#include "Convert.h"
#include "Functions/Calls.h"
#include "Functions/Functions.h"
#include "Graphs.h"
#include "amp/Formats/OnnxOpset.h"

#include <onnx/checker.h>
#include <onnx/inliner/inliner.h>

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

/// Gives each call the attributes that it leaves to their defaults, which
/// ONNX's inliner would drop. Returns the functions that are called.
static DenseSet<const onnx::FunctionProto *>
completeCalls(onnx::GraphProto &graph, const FunctionIndex &index) {
  DenseSet<const onnx::FunctionProto *> called;
  forEachNode(*graph.mutable_node(), [&](onnx::NodeProto &node) {
    const onnx::FunctionProto *callee = index.find(node);
    if (!callee)
      return;
    called.insert(callee);
    for (const onnx::AttributeProto &attribute : callee->attribute_proto())
      if (!findAttribute(node, attribute.name()))
        *node.add_attribute() = attribute;
  });
  return called;
}

/// Defaults must reach the calls inside bodies too, so each round takes only
/// functions that do not call each other.
static void inlineWithDefaults(onnx::ModelProto &proto) {
  FunctionList functions;
  functions.Swap(proto.mutable_functions());
  FunctionIndex index(functions);
  auto called = completeCalls(*proto.mutable_graph(), index);
  for (int round = 0; round < functions.size() && !called.empty(); ++round) {
    DenseSet<const onnx::FunctionProto *> inner;
    for (onnx::FunctionProto &function : functions)
      if (called.contains(&function))
        forEachNode(*function.mutable_node(), [&](onnx::NodeProto &node) {
          inner.insert(index.find(node));
        });
    for (const onnx::FunctionProto &function : functions)
      if (called.contains(&function) && !inner.contains(&function))
        *proto.add_functions() = function;
    onnx::inliner::InlineLocalFunctions(proto);
    proto.clear_functions();
    called = completeCalls(*proto.mutable_graph(), index);
  }
}

/// The bodies will use the model's opsets. ONNX demands that their operators
/// mean the same there, which checking the function confirms.
static void shareOpsets(onnx::ModelProto &model,
                        onnx::FunctionProto &function) {
  std::unordered_map<std::string, int> own, shared;
  for (auto &opset : *function.mutable_opset_import()) {
    auto found = llvm::find_if(model.opset_import(), [&](const auto &other) {
      return other.domain() == opset.domain();
    });
    own[opset.domain()] = static_cast<int>(opset.version());
    if (found == model.opset_import().end())
      *model.add_opset_import() = opset;
    else
      opset.set_version(found->version());
    shared[opset.domain()] = static_cast<int>(opset.version());
  }
  onnx::checker::CheckerContext context;
  context.set_opset_imports(own);
  for (const onnx::NodeProto &node : function.node())
    onnx::checker::check_opset_compatibility(node, context, own, shared);
}

/// The nodes of a call then stay together, and no other comes between them.
static void sortAll(NodeList &nodes) {
  onnx::GraphProto holder;
  holder.mutable_node()->Swap(&nodes);
  forEachGraph(holder, [](onnx::GraphProto &graph) { sortNodes(graph); });
  holder.mutable_node()->Swap(&nodes);
}

LogicalResult onnx_format::inlineFunctions(Model &model) {
  onnx::ModelProto &proto = *model.proto;
  if (proto.functions().empty())
    return success();
  if (failed(checkExpansion(model)))
    return failure();
  auto calls = std::make_shared<InlinedCalls>();
  forEachGraph(*proto.mutable_graph(),
               [](onnx::GraphProto &graph) { sortNodes(graph); });
  for (onnx::FunctionProto &function : *proto.mutable_functions()) {
    sortAll(*function.mutable_node());
    calls->hasDefaults |= !function.attribute_proto().empty();
  }
  calls->functions = proto.functions();
  calls->opsetCount = proto.opset_import_size();
  calls->plan(proto.graph());
  if (std::string fault = findNameFault(*calls); !fault.empty())
    return model.error() << fault;
  try {
    onnx::checker::check_function_call_cycles(proto);
    for (onnx::FunctionProto &function : *proto.mutable_functions())
      shareOpsets(proto, function);
    if (calls->hasDefaults)
      inlineWithDefaults(proto);
    else
      onnx::inliner::InlineLocalFunctions(proto);
  } catch (const std::exception &problem) {
    return model.error() << "cannot inline the model's functions: "
                         << problem.what();
  }
  proto.clear_functions();
  calls->opset = getOnnxOpset(model);
  calls->markAll(*proto.mutable_graph());
  model.calls = std::move(calls);
  return success();
}
