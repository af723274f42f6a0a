#include "Aliases.h"

#include "Lowering.h"
#include "OpTable.h"

namespace amp::torch {

bool isConversion(const Node &node) {
  return llvm::is_contained<ArrayRef<StringRef>>(
      {"_to_copy", "prims.convert_element_type", "to", "type_as"}, node.base);
}

bool isAssertion(const Node &node) {
  return node.base.starts_with("_assert_") ||
         node.base.starts_with("sym_constrain_range");
}

SmallVector<Item *> getHandedItems(Node &node) {
  SmallVector<Item *> items;
  for (Argument &argument : node.arguments)
    for (Item &item : argument.items)
      items.push_back(&item);
  items.erase(items.begin(),
              items.end() -
                  std::min(items.size(), node.graphs[0]->inputs.size()));
  return items;
}

/// Whether each graph takes what it is handed, and gives the node's outputs.
static bool fitsGraphs(const Node &node) {
  auto matches = [](const Variable *a, const Variable *b) {
    return !a || (b && a->isTensor == b->isTensor);
  };
  SmallVector<Item *> handed = getHandedItems(const_cast<Node &>(node));
  return llvm::all_of(node.graphs, [&](const auto &graph) {
    return llvm::equal(graph->inputs, handed,
                       [&](Variable *input, const Item *item) {
                         return matches(input, item->variable);
                       }) &&
           llvm::equal(node.outputs, graph->outputs,
                       [&](Variable *output, const Item &item) {
                         return matches(output, item.variable);
                       });
  });
}

bool isWrapper(const Node &node) {
  // Where autocast is on, PyTorch chooses types of its own.
  bool turnsAutocastOff = node.op == "higher_order.wrap_with_autocast" &&
                          node.arguments.size() > 2 &&
                          node.arguments[2].items.size() == 1 &&
                          !node.arguments[2].items[0].integer;
  return (turnsAutocastOff ||
          node.op == "higher_order.wrap_with_set_grad_enabled") &&
         node.graphs.size() == 1 && fitsGraphs(node);
}

bool isConditional(const Node &node) {
  return node.op == "higher_order.cond" && node.graphs.size() == 2 &&
         node.arguments[0].items.size() == 1 &&
         node.arguments[0].items[0].variable && fitsGraphs(node) &&
         !llvm::is_contained(node.outputs, nullptr);
}

namespace {
/// For an input, an earlier one that it may overlap.
using Twins = llvm::DenseMap<Variable *, Variable *>;

/// Both passes number the nodes alike.
class AliasFinder {
public:
  AliasFinder(std::deque<Storage> &storages, bool isLive)
      : storages(storages), isLive(isLive) {}
  void run(Graph &graph, const Twins &twins);

private:
  void findReads(Graph &graph);
  void define(Variable *variable, Variable *parent = nullptr);
  void noteWrite(Storage &storage);
  void visit(Graph &graph);
  void visitGraphs(Node &node);
  void visitClosedGraph(Node &node);
  void visitOp(Node &node);
  void judgeCopies();

  std::deque<Storage> &storages;
  bool isLive;
  size_t position = 0;
  /// The conversions that copy, each with its position.
  std::vector<std::pair<Node *, size_t>> copies;
};
} // namespace

void AliasFinder::findReads(Graph &graph) {
  for (Node &node : graph.nodes) {
    ++position;
    for (Item *item : node.getTensors())
      if (!isAssertion(node) && !node.base.starts_with("sym_"))
        item->variable->lastRead = position;
    if (isWrapper(node) || isConditional(node))
      for (auto &inner : node.graphs)
        findReads(*inner);
  }
  ++position;
  for (Item &output : graph.outputs)
    if (output.variable)
      output.variable->lastRead = position;
}

void AliasFinder::define(Variable *variable, Variable *parent) {
  if (!variable || !variable->isTensor)
    return;
  variable->parent = parent;
  Storage &storage =
      parent ? *parent->storage : storages.emplace_back(variable);
  variable->storage = &storage;
  storage.lastRead = std::max(storage.lastRead, variable->lastRead);
}

void AliasFinder::noteWrite(Storage &storage) {
  storage.writtenAt.push_back(position);
  storage.isShared |= storage.isInput || storage.lastRead > position;
}

static bool isOfAnotherLibrary(const Node &node) {
  return node.base.empty() && !node.op.starts_with("higher_order.");
}

static SmallVector<Variable *, 0> findWritten(Node &node, bool isKnown) {
  SmallVector<Variable *, 0> written;
  // An unknown op that gives nothing of use is there for what it writes.
  bool writesAll =
      !isKnown && !isAssertion(node) &&
      llvm::none_of(node.outputs, [&](Variable *output) {
        return output && (output->isRead || !isOfAnotherLibrary(node));
      });
  for (Argument &argument : node.arguments)
    for (Item &item : argument.items)
      if (item.isTensor() &&
          (writesAll ||
           (node.isInPlace && &argument == node.arguments.data()) ||
           (argument.name == "out" &&
            StringRef(node.overload).ends_with("out"))))
        written.push_back(item.variable);
  return written;
}

/// Whether an op that copies only if it has to is sure not to.
static bool staysInPlace(Node &node, const Variable &from, const Variable &to) {
  const Item *copy = node.findItem("copy"), *train = node.findItem("train");
  if (train)
    return !train->integer;
  bool keepsLayout = (from.isContiguous && to.isContiguous) ||
                     (isConversion(node) && !node.findItem("memory_format"));
  return keepsLayout && from.element == to.element &&
         from.device == to.device && !(copy && copy->integer);
}

void AliasFinder::visitOp(Node &node) {
  Aliasing aliasing = getAliasing(node.base);
  bool isKnown = findLowerer(node.base) || findOpRule(node.base);
  node.written = findWritten(node, isKnown);
  for (Variable *target : node.written) {
    Storage &storage = *target->storage;
    noteWrite(storage);
    storage.isExact &= node.written.size() == 1 && node.outputs.size() == 1 &&
                       aliasing == Aliasing::Never && !isOfAnotherLibrary(node);
  }
  // A file does not say which arguments another library's op writes to.
  if (!isLive && isOfAnotherLibrary(node) && node.written.empty())
    for (Item *item : node.getTensors())
      noteWrite(*item->variable->storage);
  Variable *self = node.getSelf();
  if (Variable *result = node.outputs.size() == 1 ? node.outputs[0] : nullptr;
      self && result && result->isTensor && isConversion(node) &&
      node.written.empty() &&
      (result->element != self->element || node.base == "_to_copy" ||
       (node.findItem("copy") && node.findItem("copy")->integer))) {
    copies.emplace_back(&node, position);
    ++self->storage->copies;
    return define(result);
  }
  if (self && aliasing == Aliasing::ByLayout)
    self->storage->isShared = true;
  Variable *parent =
      !node.written.empty() ? node.written.front()
      : aliasing != Aliasing::Never || (!isKnown && node.base.empty())
          ? self
          : nullptr;
  for (Variable *output : node.outputs) {
    define(output, parent);
    if (!output || !output->parent || !node.written.empty())
      continue;
    output->view = &node;
    output->mayBeCopy =
        aliasing != Aliasing::Always && (aliasing != Aliasing::Perhaps ||
                                         !staysInPlace(node, *parent, *output));
  }
}

void AliasFinder::visitGraphs(Node &node) {
  SmallVector<Item *> handed = getHandedItems(node);
  for (auto &graph : node.graphs) {
    for (auto [input, item] : llvm::zip(graph->inputs, handed))
      define(input, item->variable);
    visit(*graph);
  }
  for (auto [output, item] : llvm::zip(node.outputs, node.graphs[0]->outputs))
    define(output, node.graphs.size() == 1 ? item.variable : nullptr);
}

/// The graph is not imported, but what it writes to and gives views of counts.
void AliasFinder::visitClosedGraph(Node &node) {
  Graph &graph = *node.graphs.front();
  AliasFinder(storages, isLive).run(graph, Twins());
  llvm::DenseMap<Storage *, Variable *> outer;
  for (auto [input, item] : llvm::zip(graph.inputs, getHandedItems(node))) {
    if (!input || !input->isTensor)
      continue;
    outer[input->storage] = item->variable;
    if (input->storage->isShared) {
      Storage &storage = *item->variable->storage;
      noteWrite(storage);
      storage.isShared = true;
      storage.isExact = false;
      node.written.push_back(item->variable);
    }
  }
  for (auto [output, item] : llvm::zip(node.outputs, graph.outputs)) {
    if (!output || !output->isTensor)
      continue;
    define(output, outer.lookup(item.variable->storage));
    output->mayBeCopy = true;
  }
}

void AliasFinder::visit(Graph &graph) {
  for (Node &node : graph.nodes) {
    ++position;
    if (isWrapper(node) || isConditional(node))
      visitGraphs(node);
    else if (node.op == "higher_order.wrap_with_autocast" &&
             node.graphs.size() == 1 && fitsGraphs(node))
      visitClosedGraph(node);
    else
      visitOp(node);
  }
  ++position;
}

/// The passes may remove a conversion, merge it with another, or move it to its
/// first reader. Where that is safe, its source takes on its reads and writes.
void AliasFinder::judgeCopies() {
  for (auto [node, at] : llvm::reverse(copies)) {
    Storage &from = *node->getSelf()->storage, &to = *node->outputs[0]->storage;
    bool sourceChanges =
        llvm::any_of(from.writtenAt, [&, at = at](size_t write) {
          return write > at && write <= to.lastRead;
        });
    bool isTakenOver = !from.isInput && !from.isShared && from.lastRead <= at &&
                       from.copies == 1;
    node->mustCopy = sourceChanges ||
                     ((to.isShared || !to.writtenAt.empty()) && !isTakenOver);
    if (node->mustCopy)
      continue;
    from.lastRead = std::max(from.lastRead, to.lastRead);
    llvm::append_range(from.writtenAt, to.writtenAt);
  }
}

void AliasFinder::run(Graph &graph, const Twins &twins) {
  findReads(graph);
  position = 0;
  for (Variable *input : graph.inputs) {
    define(input, twins.lookup(input));
    if (!input || !input->storage)
      continue;
    input->storage->isInput = true;
    input->mayBeCopy = input->parent;
  }
  visit(graph);
  judgeCopies();
}

void findAliases(Program &program, const Weights &weights,
                 std::deque<Storage> &storages) {
  // Tensors that are stored in one file are loaded into one storage.
  llvm::StringMap<Variable *> byFile;
  Twins twins;
  for (Variable *input : program.graph.inputs) {
    if (!input || !input->isTensor || !input->isRead)
      continue;
    std::string file = weights.getFile(program.inputs.lookup(input->name).key);
    if (!file.empty() && !byFile.try_emplace(file, input).second)
      twins[input] = byFile[file];
  }
  AliasFinder(storages, program.isLive).run(program.graph, twins);
  for (Variable *input : program.graph.inputs)
    if (input && input->storage)
      input->storage->isUpdated |= program.inputs.lookup(input->name).isUpdated;
}

} // namespace amp::torch
