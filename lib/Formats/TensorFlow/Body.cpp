#include "Body.h"

#include "amp/Support/Limits.h"

using namespace mlir;

namespace amp::tf {

static constexpr unsigned kMostOutputs = 1 << 16;

Body::Body(const Graph &graph, const Functions &functions) {
  addNodes(graph.node(), functions);
  for (Entry &entry : entries)
    connect(entry);
}

Body::Body(const Function &function, const Functions &functions)
    : function(&function) {
  addNodes(function.node_def(), functions);
  for (const Prototype::Argument &argument : function.signature().input_arg()) {
    // An edge tells an argument from a node of the same name by its form.
    if (!names.try_emplace(":" + argument.name(), entries.size()).second)
      problem = "two of its arguments are called '" + argument.name() + "'";
    entries.push_back({.readers = {0}});
  }
  for (Entry &entry : MutableArrayRef(entries).take_front(nodeCount))
    connect(entry);
  llvm::StringMap<StringRef> returned;
  for (const Function::Binding &binding : function.ret())
    returned[binding.key()] = binding.value();
  for (const Prototype::Argument &result : function.signature().output_arg())
    if (std::optional<Port> port = read(returned.lookup(result.name())))
      returns.push_back(*port);
    else
      problem = "nothing produces its result '" + result.name() + "'";
  for (const Function::Binding &binding : function.control_ret())
    if (std::optional<unsigned> node = find(binding.value()))
      controlReturns.push_back(*node);
}

bool Body::addPorts(size_t count) {
  extraPorts += static_cast<int64_t>(count);
  if (nodeCount + extraPorts <= limits::kNodes)
    return true;
  problem = llvm::formatv("it is over the limit of {0} nodes, counting one for "
                          "each output",
                          limits::kNodes);
  return false;
}

void Body::addNodes(const Nodes &nodes, const Functions &functions) {
  nodeCount = nodes.size();
  if (!addPorts(0)) {
    nodeCount = 0;
    return;
  }
  for (const Node &node : nodes) {
    if (!names.try_emplace(node.name(), entries.size()).second)
      problem = "two nodes are called '" + node.name() + "'";
    if (node.name().empty() || node.op().empty())
      problem = "a node lacks its name or its op";
    Entry &entry = entries.emplace_back(&node);
    const Function *callee = functions.lookup(node.op());
    if (nodeCount + extraPorts > limits::kNodes)
      continue;
    entry.sites = callee ? findSites(callee->signature())
                         : findSites(node, entry.problem);
    if (!entry.sites)
      continue;
    entry.readers.resize(entry.sites->outputs.size());
    addPorts(std::max<size_t>(entry.readers.size(), 1) - 1 +
             std::max<int64_t>(
                 std::ssize(entry.sites->inputs) - node.input_size(), 0));
  }
}

void Body::connect(Entry &entry) {
  for (StringRef input : entry.node->input()) {
    bool isControl = input.consume_front("^");
    if (std::optional<unsigned> node = isControl ? find(input) : std::nullopt)
      entry.controls.push_back(*node);
    else if (std::optional<Port> port = isControl ? std::nullopt : read(input))
      entry.inputs.push_back(*port);
    else if (entry.problem.empty() && !(isControl && find((":" + input).str())))
      entry.problem = ("reads '" + input + "', which nothing produces").str();
  }
  if (entry.problem.empty() && entry.sites &&
      entry.sites->inputs.size() != entry.inputs.size())
    entry.problem =
        llvm::formatv("has {0} inputs, but needs {1}", entry.inputs.size(),
                      entry.sites->inputs.size());
}

std::optional<unsigned> Body::find(StringRef name) const {
  auto found = names.find(name);
  return found == names.end() ? std::nullopt : std::optional(found->second);
}

unsigned Body::getWrittenIndex(Port port) const {
  auto found = writtenIndices.find(port);
  return found == writtenIndices.end() ? port.index : found->second;
}

std::optional<Port> Body::read(StringRef tensor) {
  auto [name, rest] = tensor.split(':');
  std::optional<unsigned> number =
      find(function && rest.empty() ? (":" + name).str() : name.str());
  StringRef output;
  if (function)
    std::tie(output, rest) = rest.split(':');
  unsigned index = 0;
  if (!number || (!rest.empty() && rest.getAsInteger(10, index)) ||
      index >= kMostOutputs)
    return std::nullopt;
  Entry &entry = entries[*number];
  if (entry.sites) {
    auto *first = llvm::find_if(entry.sites->outputs, [&](const Site &site) {
      return !function || site.name.empty() || site.name == output;
    });
    index += first - entry.sites->outputs.begin();
  } else if (entry.node) {
    if (unsigned written = index; function) {
      index = unknownOutputs
                  .try_emplace({*number, output, index}, entry.readers.size())
                  .first->second;
      writtenIndices[{*number, index}] = written;
    }
    if (size_t known = entry.readers.size();
        index >= known && addPorts(index + 1 - std::max<size_t>(known, 1)))
      entry.readers.resize(index + 1);
  }
  if (index >= entry.readers.size())
    return std::nullopt;
  ++entry.readers[index];
  return Port{*number, index};
}

Body::Order Body::sort(ArrayRef<unsigned> roots,
                       const DenseSet<unsigned> &stops) const {
  enum State : uint8_t { Unseen, Open, Done };
  std::vector<State> states(nodeCount, Unseen);
  Order order;
  SmallVector<unsigned> starts(roots);
  SmallVector<std::pair<unsigned, size_t>> path;
  auto enter = [&](unsigned node) {
    if (node >= nodeCount || entries[node].is({"Assert", "PrintV2"}))
      return;
    if (states[node] == Open)
      order.cycle = node;
    if (states[node] == Unseen) {
      states[node] = Open;
      path.emplace_back(node, 0);
    }
  };
  for (size_t i = 0; i < starts.size() && !order.cycle; ++i)
    for (enter(starts[i]); !path.empty() && !order.cycle;) {
      unsigned node = path.back().first;
      size_t edge = path.back().second++;
      const Entry &entry = entries[node];
      size_t data = entry.inputs.size();
      if (edge == data + entry.controls.size() || stops.contains(node)) {
        states[node] = Done;
        order.nodes.push_back(node);
        path.pop_back();
      } else if (edge >= data) {
        enter(entry.controls[edge - data]);
      } else if (unsigned source = entry.inputs[edge].entry;
                 entry.is({"Merge"}) && entries[source].is({"NextIteration"})) {
        starts.push_back(source);
      } else {
        enter(source);
      }
    }
  return order;
}

} // namespace amp::tf
