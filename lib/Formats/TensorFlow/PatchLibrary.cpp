// Gives each instance of a function its place in the library: the function's
// own, or a copy's.

#include "Patch.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace amp::tf {

/// How often each function is named, as an op or in an attribute.
static llvm::StringMap<int> countReferences(const Graph &graph) {
  llvm::StringMap<int> counts;
  auto count = [&](const Nodes &nodes) {
    for (const Node &node : nodes) {
      ++counts[node.op()];
      forEachFunctionName(node, [&](StringRef name) { ++counts[name]; });
    }
  };
  count(graph.node());
  for (const Function &function : graph.library().function()) {
    count(function.node_def());
    for (StringRef key : {"backward_function_name", "forward_function_name"})
      if (const AttrValue *partner = findAttr(function.attr(), key))
        ++counts[partner->s()];
  }
  for (const Library::Gradient &entry : graph.library().gradient()) {
    ++counts[entry.function_name()];
    ++counts[entry.gradient_func()];
  }
  for (const Library::RegisteredGradient &entry :
       graph.library().registered_gradients())
    ++counts[entry.gradient_func()];
  return counts;
}

static void redirect(Node &call, const Instance &callee,
                     const std::string &name) {
  if (callee.attribute.empty())
    call.set_op(name);
  else if (AttrValue &value = editAttr(call, callee.attribute); callee.position)
    value.mutable_list()->mutable_func(*callee.position)->set_name(name);
  else
    value.mutable_func()->set_name(name);
}

/// Whether a caller of the one may call the other. A list's type is not in a
/// signature.
static bool keepsInterface(const Model &model, const EditIndex &edits,
                           const Instance &instance) {
  auto isKept = [&](ValueId now, const Prototype::Argument &argument) {
    DataType type = edits.getFloatType(now);
    return type == DT_INVALID || argument.type() == DT_RESOURCE ||
           type == (argument.type() == DT_VARIANT
                        ? exportElement(model.elements[now])
                        : argument.type());
  };
  const Prototype &prototype = instance.body->function->signature();
  for (auto [argument, imported] :
       llvm::zip(prototype.input_arg(),
                 llvm::drop_begin(instance.entries, instance.body->nodeCount)))
    if (!isKept(imported.results[0], argument))
      return false;
  return llvm::all_of(
      llvm::zip(prototype.output_arg(), instance.returns), [&](auto pair) {
        return isKept(edits.getFinal(std::get<1>(pair)), std::get<0>(pair));
      });
}

/// A function that only copies replace is no longer needed.
static void dropReplaced(Graph &graph, const llvm::StringSet<> &replaced) {
  auto &functions = *graph.mutable_library()->mutable_function();
  for (int size = -1;
       std::exchange(size, functions.size()) != functions.size();) {
    llvm::StringMap<int> references = countReferences(graph);
    functions.erase(std::remove_if(functions.begin(), functions.end(),
                                   [&](const Function &function) {
                                     const std::string &name =
                                         function.signature().name();
                                     return replaced.contains(name) &&
                                            !references.contains(name);
                                   }),
                    functions.end());
  }
}

LogicalResult patch(Model &model, const Edits &all) {
  EditIndex edits(model, all);
  Graph &graph = *model.meta->mutable_graph_def();
  llvm::StringMap<int> references = countReferences(graph);
  DenseMap<const Function *, int> uses;
  for (const Instance &instance : model.instances)
    ++uses[instance.body->function];
  // A SavedModel's objects may call any of its functions.
  DenseSet<const Instance *> inPlace = {&model.instances.front()};
  for (const Instance &instance : llvm::drop_begin(model.instances))
    if (const Function *function = instance.body->function;
        uses[function] == 1 &&
        (keepsInterface(model, edits, instance) ||
         (!model.isFolder() && references[function->signature().name()] == 1 &&
          inPlace.contains(instance.caller))))
      inPlace.insert(&instance);

  // Callees come first, since a caller has to know their names.
  DenseMap<const Instance *,
           SmallVector<std::pair<const Instance *, std::string>, 0>>
      renamed;
  std::map<std::string, std::string> copies;
  std::vector<Function> added;
  llvm::StringSet<> names, replaced;
  names.insert_range(model.functions.keys());
  for (const Instance &instance : llvm::reverse(model.instances)) {
    const Function *original = instance.body->function;
    Function copy;
    Function *function = inPlace.contains(&instance)
                             ? const_cast<Function *>(original)
                             : &(copy = *original);
    Nodes &nodes =
        function ? *function->mutable_node_def() : *graph.mutable_node();
    for (const auto &[callee, name] : renamed.lookup(&instance))
      redirect(nodes[static_cast<int>(callee->callNode)], *callee, name);
    if (failed(patchBody(model, edits, instance, nodes, function)))
      return failure();
    if (function != &copy)
      continue;
    std::string bytes = copy.SerializeAsString();
    if (bytes == original->SerializeAsString())
      continue;
    auto [entry, isNew] = copies.try_emplace(std::move(bytes));
    for (int number = 0;
         isNew && (!number || !names.insert(entry->second).second); ++number)
      entry->second = original->signature().name() + "_mixed" +
                      (number ? "_" + std::to_string(number) : "");
    if (isNew) {
      copy.mutable_signature()->set_name(entry->second);
      added.push_back(std::move(copy));
    }
    replaced.insert(original->signature().name());
    renamed[instance.caller].emplace_back(&instance, entry->second);
  }
  for (Function &function : added)
    *graph.mutable_library()->add_function() = std::move(function);
  if (!model.isFolder() && !replaced.empty())
    dropReplaced(graph, replaced);
  return success();
}

} // namespace amp::tf
