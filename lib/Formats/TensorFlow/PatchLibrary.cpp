// Gives each instance of a function its place in the library: the function's
// own, or a copy's.

#include "../UniqueNames.h"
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
static bool keepsInterface(const EditIndex &edits, const Instance &instance) {
  auto isKept = [&](ValueId now, const Prototype::Argument &argument) {
    DataType type = edits.getFloatType(now);
    return type == DT_INVALID || argument.type() == DT_RESOURCE ||
           (argument.type() == DT_VARIANT ? !edits.isRetyped(now)
                                          : type == argument.type());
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

namespace {
class LibraryPatcher {
public:
  LibraryPatcher(Model &model, const Edits &all)
      : model(model), edits(model, all),
        graph(*model.meta->mutable_graph_def()) {
    names.insert_range(model.functions.keys());
  }
  LogicalResult run();

private:
  /// What became of a function whose instances could not be patched in place.
  struct Fate {
    /// By their bytes, so that instances which end alike share one.
    std::map<std::string, std::string> copies;
    /// An instance needs the function as it was, or has another signature.
    bool needsOriginal = false;
  };

  DenseSet<const Instance *> findUnshared() const;
  void addCopy(const Instance &instance, Function copy);
  void placeCopies();

  Model &model;
  EditIndex edits;
  Graph &graph;
  llvm::StringSet<> names;
  llvm::StringMap<Fate> fates;
  /// Each copy, with the name of its original.
  std::vector<std::pair<Function, std::string>> added;
  /// The callees of an instance that have become copies.
  DenseMap<const Instance *,
           SmallVector<std::pair<const Instance *, std::string>, 0>>
      renamed;
};
} // namespace

/// The instances that may change their function itself. A SavedModel's objects
/// may call any of its functions, so those keep their signatures.
DenseSet<const Instance *> LibraryPatcher::findUnshared() const {
  llvm::StringMap<int> references = countReferences(graph);
  DenseMap<const Function *, int> uses;
  for (const Instance &instance : model.instances)
    ++uses[instance.body->function];
  DenseSet<const Instance *> unshared = {&model.instances.front()};
  for (const Instance &instance : llvm::drop_begin(model.instances)) {
    const Function *function = instance.body->function;
    bool isPrivate = !model.isFolder() &&
                     references[function->signature().name()] == 1 &&
                     unshared.contains(instance.caller);
    if (uses[function] == 1 && (isPrivate || keepsInterface(edits, instance)))
      unshared.insert(&instance);
  }
  return unshared;
}

void LibraryPatcher::addCopy(const Instance &instance, Function copy) {
  const Function &original = *instance.body->function;
  const std::string &name = original.signature().name();
  std::string bytes = copy.SerializeAsString();
  bool isSame = bytes == original.SerializeAsString();
  Fate &fate = fates[name];
  fate.needsOriginal |= isSame || !keepsInterface(edits, instance);
  if (isSame)
    return;
  auto [entry, isNew] = fate.copies.try_emplace(std::move(bytes));
  if (isNew) {
    entry->second = makeUnique(names, name + "_mixed", /*first=*/1);
    copy.mutable_signature()->set_name(entry->second);
    added.emplace_back(std::move(copy), name);
  }
  renamed[instance.caller].emplace_back(&instance, entry->second);
}

static void renameCallees(Nodes &nodes,
                          const llvm::StringMap<std::string> &names) {
  auto rename = [&](std::string &name) {
    if (auto found = names.find(name); found != names.end())
      name = found->second;
  };
  for (Node &node : nodes) {
    rename(*node.mutable_op());
    for (Attr &attr : *node.mutable_attr()) {
      if (attr.value().has_func())
        rename(*attr.mutable_value()->mutable_func()->mutable_name());
      for (int i = 0; i < attr.value().list().func_size(); ++i)
        rename(*attr.mutable_value()
                    ->mutable_list()
                    ->mutable_func(i)
                    ->mutable_name());
    }
  }
}

/// A copy that serves every call takes its original's place after all.
void LibraryPatcher::placeCopies() {
  llvm::StringMap<std::string> restored;
  llvm::StringSet<> replaced;
  for (auto &[copy, name] : added) {
    if (const Fate &fate = fates[name];
        fate.copies.size() == 1 && !fate.needsOriginal) {
      restored[copy.signature().name()] = name;
      copy.mutable_signature()->set_name(name);
      *const_cast<Function *>(model.functions.at(name)) = std::move(copy);
      continue;
    }
    // TensorFlow would take the original for another implementation, and run
    // that.
    for (StringRef key : {"api_implements", "api_preferred_device",
                          "backward_function_name", "forward_function_name"})
      eraseAttr(*copy.mutable_attr(), key);
    *graph.mutable_library()->add_function() = std::move(copy);
    replaced.insert(name);
  }
  if (!restored.empty()) {
    renameCallees(*graph.mutable_node(), restored);
    for (Function &function : *graph.mutable_library()->mutable_function())
      renameCallees(*function.mutable_node_def(), restored);
  }
  if (!model.isFolder() && !replaced.empty())
    dropReplaced(graph, replaced);
}

LogicalResult LibraryPatcher::run() {
  DenseSet<const Instance *> unshared = findUnshared();
  // Callees come first, since a caller has to know their names.
  for (const Instance &instance : llvm::reverse(model.instances)) {
    auto *function = const_cast<Function *>(instance.body->function);
    std::optional<Function> copy;
    if (!unshared.contains(&instance))
      function = &copy.emplace(*function);
    Nodes &nodes =
        function ? *function->mutable_node_def() : *graph.mutable_node();
    for (const auto &[callee, name] : renamed.lookup(&instance))
      redirect(nodes[static_cast<int>(callee->callNode)], *callee, name);
    if (failed(patchBody(model, edits, instance, nodes, function)))
      return failure();
    if (copy)
      addCopy(instance, std::move(*copy));
  }
  placeCopies();
  return success();
}

LogicalResult patch(Model &model, const Edits &edits) {
  return LibraryPatcher(model, edits).run();
}

} // namespace amp::tf
