#include "Functions/Calls.h"

#include "Functions/Functions.h"
#include "Graphs.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

/// The key of a node's last metadata entry, which holds its place in `origins`.
static constexpr const char *kMarkKey = "amp.origin";

static std::string makeKey(StringRef domain, StringRef name,
                           StringRef overload) {
  return ((domain == "ai.onnx" ? "" : domain) + "::" + name +
          (overload.empty() ? "" : "::") + overload)
      .str();
}

FunctionIndex::FunctionIndex(const FunctionList &list) {
  for (const onnx::FunctionProto &function : list)
    functions[makeKey(function.domain(), function.name(),
                      function.overload())] = &function;
}

const onnx::FunctionProto *
FunctionIndex::find(const onnx::NodeProto &node) const {
  return functions.lookup(
      makeKey(node.domain(), node.op_type(), node.overload()));
}

void onnx_format::forEachNode(NodeList &nodes,
                              function_ref<void(onnx::NodeProto &)> visit) {
  for (onnx::NodeProto &node : nodes) {
    visit(node);
    for (onnx::GraphProto *graph : getSubgraphs(node))
      forEachNode(*graph->mutable_node(), visit);
  }
}

/// Whether it is a tensor whose bytes are in another file.
static bool isExternal(const onnx::AttributeProto &attribute) {

  return liesOutside(attribute.t()) ||
         llvm::any_of(attribute.tensors(), liesOutside);
}

void InlinedCalls::plan(const NodeList &nodes, CallId call, bool isDirect,
                        const FunctionIndex &index) {
  for (const onnx::NodeProto &node : nodes) {
    const onnx::FunctionProto *function = index.find(node);
    if (!function) {
      origins.push_back({call == kNoCall ? nullptr : &node, call, isDirect});
      for (const onnx::AttributeProto &attribute : node.attribute()) {
        plan(attribute.g().node(), call, false, index);
        for (const onnx::GraphProto &graph : attribute.graphs())
          plan(graph.node(), call, false, index);
      }
      continue;
    }
    InlinedCall inner{
        {call == kNoCall ? &sites.emplace_back(node) : &node, call, isDirect},
        function};
    for (const onnx::AttributeProto &attribute : inner.site.node->attribute())
      if (const onnx::AttributeProto *value =
              attribute.ref_attr_name().empty() || call == kNoCall
                  ? &attribute
                  : calls[call].attributes.lookup(attribute.ref_attr_name()))
        inner.attributes[attribute.name()] = value;
    for (const onnx::AttributeProto &attribute : function->attribute_proto())
      inner.attributes.try_emplace(attribute.name(), &attribute);
    auto id = static_cast<CallId>(calls.size());
    calls.push_back(std::move(inner));
    plan(function->node(), id, true, index);
  }
}

void InlinedCalls::plan(const onnx::GraphProto &graph) {
  plan(graph.node(), kNoCall, false, FunctionIndex(functions));
}

void InlinedCalls::markAll(onnx::GraphProto &graph) {
  std::vector<onnx::NodeProto *> nodes;
  forEachNode(*graph.mutable_node(),
              [&](onnx::NodeProto &node) { nodes.push_back(&node); });
  // The plan does not follow a graph that a call passes as an attribute.
  bool isPlanned = nodes.size() == origins.size();
  for (auto [id, call] : llvm::enumerate(calls))
    for (const auto &entry : call.attributes) {
      isPlanned &= !entry.second->has_g() && entry.second->graphs().empty();
      if (isExternal(*entry.second))
        keepInlined(static_cast<CallId>(id));
    }
  std::vector<NodeOrigin> planned = std::exchange(origins, {});
  for (InlinedCall &call : calls)
    call.staysInlined |= !isPlanned;
  for (auto [index, node] : llvm::enumerate(nodes)) {
    unmark(*node);
    if (!isPlanned || !planned[index].node)
      continue;
    mark(*node, planned[index]);
    if (!planned[index].isDirect && node->op_type() == "Cast" &&
        node->output_size() == 1)
      innerCasts[node->output(0)] = planned[index];
  }
}

void InlinedCalls::mark(onnx::NodeProto &node, const NodeOrigin &origin) {
  onnx::StringStringEntryProto &entry = *node.add_metadata_props();
  entry.set_key(kMarkKey);
  entry.set_value(std::to_string(origins.size()));
  origins.push_back(origin);
}

static bool isMarked(const onnx::NodeProto &node) {
  return !node.metadata_props().empty() &&
         node.metadata_props().rbegin()->key() == kMarkKey;
}

NodeOrigin InlinedCalls::getOrigin(const onnx::NodeProto &node) const {
  size_t index = 0;
  return isMarked(node) &&
                 llvm::to_integer(node.metadata_props().rbegin()->value(),
                                  index) &&
                 index < origins.size()
             ? origins[index]
             : NodeOrigin();
}

void InlinedCalls::unmark(onnx::NodeProto &node) {
  while (isMarked(node))
    node.mutable_metadata_props()->RemoveLast();
}

void InlinedCalls::keepInlined(CallId id) {
  for (; id != kNoCall; id = calls[id].site.call)
    calls[id].staysInlined = true;
}

void onnx_format::addToCallOf(Model &model, const onnx::NodeProto &node,
                              onnx::NodeProto &added) {
  if (!model.calls)
    return;
  if (NodeOrigin origin = model.calls->getOrigin(node); origin.call != kNoCall)
    model.calls->mark(added, {nullptr, origin.call, origin.isDirect});
}
