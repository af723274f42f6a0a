// A model's local functions.

#include "Convert.h"
#include "Functions/Functions.h"
#include "Graphs.h"

#include <onnx/checker.h>
#include <onnx/inliner/inliner.h>

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

static const onnx::FunctionProto *findCallee(const onnx::ModelProto &model,
                                             const onnx::NodeProto &node) {
  for (const onnx::FunctionProto &function : model.functions())
    if (function.name() == node.op_type() &&
        function.domain() == node.domain() &&
        function.overload() == node.overload())
      return &function;
  return nullptr;
}

/// Gives each call the attributes that it leaves to their defaults, which
/// ONNX's inliner would drop. Returns the number of calls.
static size_t completeCalls(onnx::ModelProto &model) {
  size_t calls = 0;
  forEachGraph(*model.mutable_graph(), [&](onnx::GraphProto &graph) {
    for (onnx::NodeProto &node : *graph.mutable_node())
      if (const onnx::FunctionProto *callee = findCallee(model, node)) {
        ++calls;
        for (const onnx::AttributeProto &attribute : callee->attribute_proto())
          if (!findAttribute(node, attribute.name()))
            *node.add_attribute() = attribute;
      }
  });
  return calls;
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

LogicalResult onnx_format::inlineFunctions(Model &model) {
  onnx::ModelProto &proto = *model.proto;
  if (proto.functions().empty())
    return success();
  try {
    onnx::checker::check_function_call_cycles(proto);
    for (onnx::FunctionProto &function : *proto.mutable_functions())
      shareOpsets(proto, function);
    // Defaults must reach the calls inside bodies too, so where there are any,
    // inline one function at a time.
    auto functions = proto.functions();
    bool hasDefaults = llvm::any_of(functions, [](const auto &function) {
      return !function.attribute_proto().empty();
    });
    for (int round = 0;
         hasDefaults && round < functions.size() && completeCalls(proto);
         ++round)
      for (const onnx::FunctionProto &function : functions) {
        completeCalls(proto);
        proto.clear_functions();
        *proto.add_functions() = function;
        onnx::inliner::InlineLocalFunctions(proto);
        *proto.mutable_functions() = functions;
      }
    onnx::inliner::InlineLocalFunctions(proto);
  } catch (const std::exception &problem) {
    return model.error() << "cannot inline the model's functions: "
                         << problem.what();
  }
  emitRemark(UnknownLoc::get(model.context),
             "inlined the model's local functions");
  return success();
}

void onnx_format::restoreFunctions(Model &model) {}
