// Finds each variable's value, by following what a SavedModel runs to restore
// it.

#include "Checkpoint.h"
#include "Model.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/SaveAndRestore.h"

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

namespace {
/// Finds the entries of a body whose variables may be written.
struct WriteFinder {
  Model &model;
  /// By argument. Nothing while the function is being searched.
  std::map<const Function *, std::optional<llvm::BitVector>> functions;
  unsigned depth = 0;

  llvm::SetVector<unsigned> find(const Body &body, ArrayRef<unsigned> nodes);
  bool writes(const Body::Entry &entry, size_t input);
};
} // namespace

bool WriteFinder::writes(const Body::Entry &entry, size_t input) {
  bool isWritten = !input && isVariableWriter(entry.node->op());
  auto follow = [&](StringRef name) {
    const Function *callee = model.functions.lookup(name);
    if (!callee)
      return;
    auto [known, isNew] = functions.try_emplace(callee);
    if (isNew && depth < kMostCallDepth) {
      llvm::SaveAndRestore inside(depth, depth + 1);
      const Body &body = model.getBody(*callee);
      llvm::BitVector arguments(body.entries.size() - body.nodeCount);
      for (unsigned each :
           find(body, llvm::to_vector(llvm::seq(body.nodeCount))))
        if (each >= body.nodeCount)
          arguments.set(each - body.nodeCount);
      known->second = std::move(arguments);
    }
    // A function's arguments are its node's last inputs.
    size_t fromEnd = entry.inputs.size() - input;
    const std::optional<llvm::BitVector> &arguments = known->second;
    isWritten |= !arguments || (fromEnd <= arguments->size() &&
                                arguments->test(arguments->size() - fromEnd));
  };
  follow(entry.node->op());
  forEachFunctionName(*entry.node, follow);
  return isWritten;
}

llvm::SetVector<unsigned> WriteFinder::find(const Body &body,
                                            ArrayRef<unsigned> nodes) {
  llvm::SetVector<unsigned> written;
  auto mayBeVariable = [](const Body::Entry &entry, size_t input) {
    return !entry.sites || !entry.problem.empty() ||
           entry.sites->inputs[input].type == DT_RESOURCE;
  };
  for (unsigned node : nodes)
    for (auto [index, input] : llvm::enumerate(body.entries[node].inputs))
      if (mayBeVariable(body.entries[node], index) &&
          writes(body.entries[node], index))
        written.insert(input.entry);
  // Back through whatever hands a variable on.
  for (size_t i = 0; i < written.size(); ++i)
    for (auto [index, input] : llvm::enumerate(body.entries[written[i]].inputs))
      if (mayBeVariable(body.entries[written[i]], index))
        written.insert(input.entry);
  return written;
}

LogicalResult loadVariables(Model &model) {
  const Body &graph = *model.graph;
  std::optional<unsigned> restore = graph.find(
      StringRef(model.meta->saver_def().restore_op_name()).split(':').first);
  SmallVector<unsigned> roots = model.targets;
  for (const Endpoint &output : model.outputs)
    roots.push_back(output.port.entry);
  std::vector<unsigned> needed = graph.sort(roots).nodes;
  if (!restore)
    return success();
  // What a read of one of these gives depends on when it runs.
  llvm::SetVector<unsigned> written = WriteFinder{model}.find(graph, needed);
  DenseMap<unsigned, StringRef> keys;
  findKeys(model, graph, graph.sort(*restore).nodes, {}, 0, keys);
  llvm::erase_if(needed, [&](unsigned node) {
    return !keys.contains(node) || written.contains(node) ||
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
