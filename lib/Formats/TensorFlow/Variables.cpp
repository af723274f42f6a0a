// Finds each variable's value, by following what a SavedModel runs to restore
// it.

#include "Checkpoint.h"
#include "Model.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace amp::tf {

/// The key in the checkpoint that a value is restored from, or empty.
static StringRef findKey(const Body &body, Port port) {
  for (size_t step = 0; step < body.nodeCount; ++step) {
    const Body::Entry &entry = body.entries[port.entry];
    if (entry.is({"RestoreV2"}) && entry.inputs.size() == 3) {
      const Node *names = body.entries[entry.inputs[1].entry].node;
      const Tensor &keys =
          (names ? getAttr(*names, "value") : AttrValue::default_instance())
              .tensor();
      int index = static_cast<int>(body.getWrittenIndex(port));
      return index < keys.string_val_size() ? keys.string_val(index)
                                            : StringRef();
    }
    if (!entry.is({"Identity"}) || entry.inputs.empty())
      break;
    port = entry.inputs.front();
  }
  return {};
}

/// `arguments` are the graph's nodes that a function is given.
static void findKeys(Model &model, const Body &body, ArrayRef<unsigned> nodes,
                     ArrayRef<std::optional<unsigned>> arguments,
                     unsigned depth, DenseMap<unsigned, StringRef> &keys) {
  static constexpr unsigned kMostDepth = 2;
  auto toGraph = [&](Port port) -> std::optional<unsigned> {
    if (!body.function)
      return port.entry;
    size_t index = port.entry - body.nodeCount;
    return port.entry >= body.nodeCount && index < arguments.size()
               ? arguments[index]
               : std::nullopt;
  };
  for (unsigned node : nodes) {
    const Body::Entry &entry = body.entries[node];
    if (entry.is({"Assign", "AssignVariableOp"}) && entry.inputs.size() == 2) {
      std::optional<unsigned> variable = toGraph(entry.inputs[0]);
      if (StringRef key = findKey(body, entry.inputs[1]);
          variable && !key.empty())
        keys[*variable] = key;
    } else if (const Function *callee = model.functions.lookup(
                   getAttr(*entry.node, "f").func().name());
               callee && isCall(*entry.node) && depth < kMostDepth) {
      const Body &inner = model.getBody(*callee);
      findKeys(model, inner, llvm::to_vector(llvm::seq(inner.nodeCount)),
               llvm::map_to_vector(entry.inputs, toGraph), depth + 1, keys);
    }
  }
}

static bool writesVariables(const Model &model, ArrayRef<unsigned> needed) {
  SmallVector<const Node *> pending;
  for (unsigned node : needed)
    pending.push_back(model.graph->entries[node].node);
  DenseSet<const Function *> seen;
  auto follow = [&](StringRef name) {
    if (const Function *callee = model.functions.lookup(name);
        callee && seen.insert(callee).second)
      llvm::append_range(pending, llvm::make_pointer_range(callee->node_def()));
  };
  while (!pending.empty()) {
    const Node &node = *pending.pop_back_val();
    if (isVariableWriter(node.op()))
      return true;
    follow(node.op());
    forEachFunctionName(node, follow);
  }
  return false;
}

LogicalResult loadVariables(Model &model) {
  const Body &graph = *model.graph;
  std::optional<unsigned> restore = graph.find(
      StringRef(model.meta->saver_def().restore_op_name()).split(':').first);
  SmallVector<unsigned> roots = model.targets;
  for (const Endpoint &output : model.outputs)
    roots.push_back(output.port.entry);
  std::vector<unsigned> needed = graph.sort(roots).nodes;
  // Once one is written, what a read gives depends on when it runs.
  if (!restore || writesVariables(model, needed))
    return success();
  DenseMap<unsigned, StringRef> keys;
  findKeys(model, graph, graph.sort(*restore).nodes, {}, 0, keys);
  llvm::erase_if(needed, [&](unsigned node) {
    return !keys.contains(node) ||
           !graph.entries[node].is({"VarHandleOp", "VariableV2"});
  });
  if (needed.empty())
    return success();
  FailureOr<Checkpoint> checkpoint =
      Checkpoint::open(model.folder + "/variables/variables", model.context);
  if (failed(checkpoint))
    return failure();
  for (unsigned number : needed) {
    const Node &node = *graph.entries[number].node;
    FailureOr<ElementsAttr> value = checkpoint->read(keys[number], node.name());
    if (failed(value))
      return failure();
    if (*value &&
        value->getElementType() ==
            importElement(getAttr(node, "dtype").type(), model.context))
      model.variables[number] = *value;
  }
  return success();
}

} // namespace amp::tf
