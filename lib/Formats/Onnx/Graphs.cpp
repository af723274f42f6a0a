#include "Graphs.h"

using namespace amp;

std::string onnx_format::getLabel(const onnx::NodeProto &node) {
  if (node.name().empty())
    for (const std::string &output : node.output())
      if (!output.empty())
        return output;
  return node.name();
}

std::vector<onnx::GraphProto *>
onnx_format::getSubgraphs(onnx::NodeProto &node) {
  std::vector<onnx::GraphProto *> graphs;
  for (onnx::AttributeProto &attribute : *node.mutable_attribute()) {
    if (attribute.has_g())
      graphs.push_back(attribute.mutable_g());
    for (onnx::GraphProto &graph : *attribute.mutable_graphs())
      graphs.push_back(&graph);
  }
  return graphs;
}

void onnx_format::forEachGraph(
    onnx::GraphProto &graph,
    llvm::function_ref<void(onnx::GraphProto &)> visit) {
  visit(graph);
  for (onnx::NodeProto &node : *graph.mutable_node())
    for (onnx::GraphProto *nested : getSubgraphs(node))
      forEachGraph(*nested, visit);
}

llvm::StringSet<> onnx_format::getLocalNames(const onnx::GraphProto &graph) {
  llvm::StringSet<> local = {""};
  for (const auto &input : graph.input())
    local.insert(input.name());
  for (const auto &initializer : graph.initializer())
    local.insert(initializer.name());
  for (const auto &initializer : graph.sparse_initializer())
    local.insert(initializer.values().name());
  for (const onnx::NodeProto &inner : graph.node())
    local.insert_range(inner.output());
  return local;
}

void onnx_format::forEachCapture(
    onnx::NodeProto &node, llvm::function_ref<void(std::string &)> visit) {
  for (onnx::GraphProto *graph : getSubgraphs(node)) {
    llvm::StringSet<> local = getLocalNames(*graph);
    auto mention = [&](std::string &name) {
      if (!local.contains(name))
        visit(name);
    };
    for (onnx::NodeProto &inner : *graph->mutable_node()) {
      llvm::for_each(*inner.mutable_input(), mention);
      forEachCapture(inner, mention);
    }
    for (auto &output : *graph->mutable_output())
      mention(*output.mutable_name());
  }
}

void onnx_format::sortNodes(onnx::GraphProto &graph, int first) {
  std::vector<onnx::NodeProto *> nodes(graph.mutable_node()->pointer_begin() +
                                           first,
                                       graph.mutable_node()->pointer_end());
  llvm::DenseMap<llvm::StringRef, size_t> producers;
  for (auto [index, node] : llvm::enumerate(nodes))
    for (const std::string &output : node->output())
      if (!output.empty())
        producers.try_emplace(output, index);

  enum class State : uint8_t { New, Open, Placed };
  std::vector<State> states(nodes.size(), State::New);
  auto stack = llvm::to_vector(llvm::reverse(llvm::seq(nodes.size())));
  auto next = graph.mutable_node()->pointer_begin() + first;
  while (!stack.empty()) {
    size_t index = stack.back();
    if (states[index] != State::New) {
      if (std::exchange(states[index], State::Placed) == State::Open)
        *next++ = nodes[index];
      stack.pop_back();
      continue;
    }
    states[index] = State::Open;
    auto require = [&](const std::string &name) {
      auto found = producers.find(name);
      if (found != producers.end() && states[found->second] == State::New)
        stack.push_back(found->second);
    };
    llvm::for_each(nodes[index]->input(), require);
    forEachCapture(*nodes[index], require);
  }
}
